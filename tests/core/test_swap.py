"""A save replaces all of a result or none of it."""

import errno
import itertools
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from caudate import InputError
from caudate.core import exchange
from caudate.core.files import replacing
from caudate.core.saving import check_file, check_folder, save_folder

OLD, NEW = ["a.csv", "b.csv", "gone/c.tsv"], ["a.csv", "b.csv", "added/d.tsv"]
RENAMES = 9  # The journal, four files out and four in.


def save(folder, names, text):
    return save_folder(folder, dict.fromkeys(names, lambda file: file.write_text(text)), text, {}, overwrite=True)


def contents(folder):
    return {each.relative_to(folder).as_posix(): each.is_file() and each.read_bytes() for each in folder.rglob("*")}


def with_users_files(folder):
    """A folder of the user's own inside it means that files are moved one by one."""
    (folder / "notes.txt").write_text("mine")
    (folder / "mine").mkdir()
    return folder


@pytest.fixture
def folder(tmp_path):
    return with_users_files(save(tmp_path / "out [1]", OLD, "old"))


@pytest.fixture
def new(tmp_path):
    return contents(with_users_files(save(tmp_path / "expected", NEW, "new")))


def before_rename(monkeypatch, number, action):
    replace, count = Path.replace, itertools.count()

    def watched(source, target):
        if source != target and next(count) == number:
            action()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", watched)


@pytest.mark.parametrize("number", range(RENAMES))
def test_a_rename_that_fails_leaves_all_old(folder, monkeypatch, number):
    def fail():
        raise OSError(errno.EIO, "the disk failed")

    old = contents(folder)
    before_rename(monkeypatch, number, fail)
    with pytest.raises(OSError, match="the disk failed"):
        save(folder, NEW, "new")
    assert contents(folder) == old


@pytest.mark.parametrize("number", range(RENAMES))
def test_ctrl_c_between_renames_leaves_all_new(folder, new, monkeypatch, number):
    before_rename(monkeypatch, number, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        save(folder, NEW, "new")
    assert contents(folder) == new


def kill_after_rename(folder, number):
    program = f"""
import itertools, os, pathlib, sys
from caudate.core.saving import save_folder
replace, count = pathlib.Path.replace, itertools.count()
pathlib.Path.replace = lambda a, b: (replace(a, b), a != b and next(count) == {number} and os._exit(9))
save_folder(sys.argv[1], dict.fromkeys({NEW}, lambda file: file.write_text("new")), "new", {{}}, overwrite=True)
"""
    assert subprocess.run([sys.executable, "-c", program, folder]).returncode == 9


@pytest.mark.parametrize("number", range(RENAMES))
def test_a_kill_never_mixes_two_results_and_the_next_command_finds_a_whole_one(folder, number):
    old = contents(folder)
    kill_after_rename(folder, number)
    tables = [(folder / name).read_text() for name in {*OLD, *NEW} if (folder / name).exists()]
    assert len(set(tables)) <= 1
    assert len(tables) == 3 or not (folder / "run.json").exists()
    assert (folder / "notes.txt").read_text() == "mine"

    check_folder(folder, overwrite=True)
    if number < RENAMES - 1:
        assert contents(folder) == old
    else:
        assert set(contents(folder)) == {*NEW, "added", "run.json", "notes.txt", "mine"}
        assert [(folder / name).read_text() for name in NEW] == ["new"] * 3


def test_a_file_edited_after_a_kill_is_kept(folder):
    kill_after_rename(folder, 6)
    (folder / "a.csv").write_text("edited")
    check_folder(folder, overwrite=True)
    assert [(folder / name).read_text() for name in OLD] == ["edited", "old", "old"]


def test_a_save_that_is_under_way_is_not_undone_by_another_process(folder, new, monkeypatch):
    def look():
        program = "import sys; from caudate.core.saving import check_folder; check_folder(sys.argv[1], overwrite=True)"
        ended = subprocess.run([sys.executable, "-c", program, folder], capture_output=True)
        assert b"another process is saving" in ended.stderr

    before_rename(monkeypatch, 6, look)
    assert contents(save(folder, NEW, "new")) == new


def test_a_users_folder_with_a_tables_name_is_not_replaced(folder):
    (folder / "a.csv").unlink()
    (folder / "a.csv").mkdir()
    (folder / "a.csv" / "mine.txt").write_text("mine")
    old = contents(folder)
    with pytest.raises(InputError, match="a folder has that name"):
        save(folder, NEW, "new")
    assert contents(folder) == old


def test_a_name_that_changes_only_its_case_keeps_the_new_file(tmp_path):
    save(tmp_path, ["sub-A.tsv"], "old")
    save(tmp_path, ["sub-a.tsv"], "new")
    assert {file.name: file.read_text() for file in tmp_path.glob("*.tsv")} == {"sub-a.tsv": "new"}


@pytest.fixture
def plain(tmp_path):
    """A result with a file of the user's beside it, on a file system that can exchange folders."""
    folder = save(tmp_path / "results" / "out", OLD, "old")
    before = folder.stat().st_ino
    if save(folder, OLD, "old").stat().st_ino == before:
        pytest.skip("this file system cannot exchange folders")
    (folder / "notes.txt").write_text("mine")
    return folder


def visible(folder):
    return {name: data for name, data in contents(folder).items() if not name.startswith(".")}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "age"), [("os.fsync", "old"), ("os.link", "old"), ("exchange._exchange", "new"), ("shutil.rmtree", "old")]
)
def test_a_kill_leaves_a_whole_result_where_folders_can_be_exchanged(plain, call, age):
    program = f"""
import os, shutil, sys
from caudate.core import exchange, saving
real = {call}
{call} = lambda *given, **named: (real(*given, **named), os._exit(9))
saving.save_folder(sys.argv[1], dict.fromkeys({NEW}, lambda file: file.write_text("new")), "new", {{}}, overwrite=True)
"""
    assert subprocess.run([sys.executable, "-c", program, plain]).returncode == 9
    files = {name: data for name, data in visible(plain).items() if data}
    assert f'"kind": "{age}"'.encode() in files.pop("run.json")
    assert files == dict.fromkeys(NEW if age == "new" else OLD, age.encode()) | {"notes.txt": b"mine"}
    check_folder(plain, overwrite=True)
    assert not list(plain.parent.rglob(".draft-*"))


def test_an_exchange_keeps_users_files_and_permissions(plain, monkeypatch):
    def late(*folders):
        (plain / "late.txt").write_text("just in time")
        real(*folders)

    real, notes = exchange._exchange, (plain / "notes.txt").stat().st_ino
    monkeypatch.setattr(exchange, "_exchange", late)
    plain.chmod(0o700)
    (plain / "a.csv").chmod(0o600)
    save(plain, NEW, "new")
    assert set(contents(plain)) == {*NEW, "added", "run.json", "notes.txt", "late.txt"}
    assert (plain / "notes.txt").stat().st_ino == notes
    assert [each.stat().st_mode & 0o777 for each in (plain, plain / "a.csv")] == [0o700, 0o600]
    assert list(plain.parent.iterdir()) == [plain]


def test_a_file_system_that_refuses_the_exchange_gets_the_files_one_by_one(plain, monkeypatch):
    def refuse(*folders):
        raise OSError(errno.EINVAL, "not supported")

    monkeypatch.setattr(exchange, "_exchange", refuse)
    assert set(contents(save(plain, NEW, "new"))) == {*NEW, "added", "run.json", "notes.txt"}
    assert list(plain.parent.iterdir()) == [plain]


def test_the_working_folder_and_a_link_to_a_folder_stay_what_they_are(plain, tmp_path, monkeypatch):
    (tmp_path / "latest").symlink_to(plain)
    save(tmp_path / "latest", NEW, "linked")
    assert (tmp_path / "latest").is_symlink()
    assert (plain / "a.csv").read_text() == "linked"
    monkeypatch.chdir(plain)
    save(".", NEW, "here")
    assert Path("a.csv").read_text() == (plain / "a.csv").read_text() == "here"


@pytest.mark.parametrize("name", ["a.csv", "gone/c.tsv"])
def test_a_file_that_was_read_is_neither_replaced_nor_removed(folder, name):
    (folder / "a.csv").write_text("my trials")
    before, writers = contents(folder), dict.fromkeys(NEW, Path.touch)
    with pytest.raises(InputError, match="which was read"):
        save_folder(folder, writers, "fit", {"data": {"files": [str(folder / name)]}}, overwrite=True)
    assert contents(folder) == before


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX links, permissions and pipes")
def test_a_single_file_keeps_its_link_and_its_permissions(tmp_path):
    (file := tmp_path / "games.txt").write_text("old")
    file.chmod(0o600)
    (tmp_path / "latest.txt").symlink_to(file)
    with replacing(tmp_path / "latest.txt") as draft:
        draft.write_text("new")
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("new", 0o600)
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="a device or a pipe"):
        check_file(tmp_path / "pipe", overwrite=True)


def test_a_command_that_would_destroy_its_input_saves_beside_the_folder(cli):
    save("out", ["maze.txt"], "S.G\n")
    assert "so the new result is in" in cli("solve", "out/maze.txt", "--out", "out", "--overwrite").err
    assert Path("out/maze.txt").read_text() == "S.G\n"
    assert Path("out-2/values.csv").exists()


def test_a_users_file_whose_name_is_needed_is_kept_under_another(folder):
    for text in ("annotated", "annotated again"):
        (folder / "a.csv").write_text(text)
        save(folder, NEW, "new")
    texts = [(folder / name).read_text() for name in ("a.csv", "a.csv.kept", "a.csv.kept.kept")]
    assert texts == ["new", "annotated", "annotated again"]


@pytest.mark.parametrize("error", [FileNotFoundError, IndexError])
def test_a_result_is_saved_where_processes_cannot_be_listed(error, tmp_path, monkeypatch):
    """psutil raises the first where /proc is missing, and the second where it is empty."""

    def unlisted(fields):
        raise error

    monkeypatch.setattr("psutil.process_iter", unlisted)
    for text in ("old", "new"):
        save_folder(tmp_path / "out", {"a.txt": lambda file, text=text: file.write_text(text)}, "x", {}, overwrite=True)
        assert (tmp_path / "out" / "a.txt").read_text() == text
