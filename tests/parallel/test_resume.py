"""Finished parts are used again exactly when nothing that went into them has changed."""

import errno
import hashlib
import json
import re
import shlex
import subprocess
import sys
import threading
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import caudate as cd
from caudate.core.hashing import digest
from caudate.experiment.simulation import plan
from caudate.games.duels import duel
from caudate.games.players import RandomPlayer
from caudate.parallel import resume


@pytest.fixture
def reused(tmp_path):
    """Makes a call with `resume`, checks that it gives what it does without, and counts the parts that it reused."""

    def count(function, *arguments, **options):
        store = resume.PartialResults(tmp_path / "parts")
        resumed = function(*arguments, **{"workers": 2, **options}, resume=store)
        plain = function(*arguments, **options)
        assert resumed.to_json() == plain.to_json()
        assert all(table.equals(plain.tables()[name]) for name, table in resumed.tables().items())
        return store.reused

    return count


def sweep(learner="q-learning", task="t-maze", params=None, **options):
    return cd.simulate(learner, task, params or {"alpha": [0.1, 0.2]}, **{"steps": 50, "runs": 4, **options})


def test_a_sweep_reuses_only_its_own_parts(reused):
    assert [reused(sweep), reused(sweep)] == [0, 2]
    others = [
        {"seed": 1},
        {"steps": 51},
        {"runs": 5},
        {"points": 7},
        {"record": True},
        {"policy": "random"},
        {"params": {"alpha": [0.1, 0.3]}},
        {"params": {"alpha": [0.1, "0.2:0.1"]}},
        {"task": cd.load_task("t-maze", time_limit=1)},
        {"task": "random-walk"},
        {"cohort": True},
    ]
    assert [reused(sweep, **each) for each in others] == [0] * len(others)
    assert [reused(sweep, **each) for each in others] == [2] * len(others)


@pytest.mark.slow
def test_an_environments_settings_count(reused):
    def blackjack(natural):
        return reused(sweep, task=gymnasium.make("Blackjack-v1", natural=natural))

    assert [blackjack(False), blackjack(True), blackjack(False)] == [0, 0, 2]


@pytest.mark.parametrize("method", ["ml", "eb"])
@pytest.mark.slow
def test_a_fit_reuses_only_its_own_parts(reused, tmp_path, method):
    table = cd.simulate("delta", "reversal-bandit", episodes=60, runs=6, record=True).steps[["run", "action", "reward"]]

    def fit(table=table, **options):
        return cd.fit("delta", cd.read_trials(table, subject="run", choice="action"), method, **options)

    assert reused(fit) == 0
    assert reused(fit) == len(list(tmp_path.glob("parts/*"))) >= 4
    assert reused(fit, bounds={"beta": (0, 7)}) == 0
    edited = table.assign(reward=np.where(table.index == 5, 1 - table["reward"], table["reward"]))
    assert reused(fit, table=edited) == {"ml": 2, "eb": 1}[method], "the half of the subjects that has not changed"


@pytest.mark.slow
def test_recovery_and_duels_resume(reused, tmp_path):
    def recover(**options):
        return cd.recover("delta", "reversal-bandit", subjects=4, trials=40, method="map", **options)

    assert reused(recover) == 0
    assert reused(recover) == len(list(tmp_path.glob("parts/*")))
    player = cd.load_player("tic-tac-toe")
    assert [reused(duel, "tic-tac-toe", player, "random", games=1000) for _ in range(2)] == [0, 2]
    player.network.weights[0] += 1
    assert reused(duel, "tic-tac-toe", player, "random", games=1000) == 0


@pytest.mark.slow
def test_an_edit_to_a_users_learner_is_noticed(reused, own_file):
    trials = cd.read_trials(cd.simulate("delta", "reversal-bandit", episodes=40, runs=2, record=True))

    def both():
        return reused(sweep, "mine.py:Optimist", "mine.py:Coins", params={"rate": 0.3}), reused(
            cd.fit, "mine.py:Optimist", trials
        )

    assert [both(), both()] == [(0, 0), (2, 4)]
    own_file.write_text(own_file.read_text().replace("BONUS = 0.25", "BONUS = 0.26"))
    assert both() == (0, 0)


@pytest.mark.slow
def test_an_edit_to_a_users_task_is_noticed(reused, own_file):
    own = "mine.py:Optimist", "mine.py:Coins", {"rate": 0.3}
    assert [reused(sweep, *own) for _ in range(2)] == [0, 2]
    own_file.write_text(own_file.read_text().replace("() < (", "() > ("))
    assert reused(sweep, *own) == 0


def test_another_version_reuses_nothing(reused, monkeypatch):
    reused(sweep)
    monkeypatch.setattr(resume, "FORMAT_VERSION", 2)
    assert reused(sweep) == 0
    newer = resume.installation() | {"caudate": "9.9"}
    monkeypatch.setattr(resume, "installation", lambda: newer)
    assert reused(sweep) == 0


def test_a_long_sweep_is_cut_alike_for_any_number_of_workers(reused, monkeypatch):
    monkeypatch.setattr(plan, "_STEPS_IN_A_PART", 100)
    assert [reused(sweep, runs=100, workers=workers) for workers in (1, 2, 3)] == [0, 25, 25]


class Trap:
    def __reduce__(self):
        return Path("unpickled").touch, ()


def _flip_a_byte(file, other):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


def _rewrite(**changes):
    return lambda file, other: np.savez(file, **dict(np.load(file)) | changes)


DAMAGE = {
    "cut short": lambda file, other: file.write_bytes(file.read_bytes()[:500]),
    "empty": lambda file, other: file.write_bytes(b""),
    "one bit": _flip_a_byte,
    "another part": lambda file, other: file.write_bytes(other.read_bytes()),
    "another format": _rewrite(format_version=2),
    "a pickle": _rewrite(**{"arrays/memory": np.array([Trap()])}),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_part_is_made_again(reused, tmp_path, monkeypatch, damage):
    monkeypatch.chdir(tmp_path)
    reused(sweep)
    DAMAGE[damage](*tmp_path.glob("parts/*"))
    assert [reused(sweep), reused(sweep)] == [1, 2]
    assert not Path("unpickled").exists()


def test_a_full_disk_leaves_no_half_part_and_the_study_goes_on(reused, tmp_path, monkeypatch):
    def fill(file, **arrays):
        file.write_bytes(b"PK")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez", fill)
    with pytest.warns(UserWarning, match="could not be resumed.*No space left"):
        reused(sweep)
    assert not list(tmp_path.glob("parts/*"))


def test_a_player_that_hides_its_state_is_never_reused(reused):
    player = RandomPlayer(cd.games.load_game("tic-tac-toe"))
    player.lock = threading.Lock()
    with pytest.warns(UserWarning, match="could not be resumed"):
        assert [reused(duel, "tic-tac-toe", player, "random", games=4) for _ in range(2)] == [0, 0]


def test_the_hash_tells_apart_what_differs():
    def scaled(factor):
        return lambda x: factor * x

    record = np.zeros(2, np.dtype([("a", "?"), ("b", "f8")], align=True))
    values = [1, 1.0, True, "1", b"1", [1], (1,), {1}, [[1], 2], [[1, 2]], {"a": 1}, {"b": 1}, range(1), None, record]
    values += [np.zeros(2), np.zeros((2, 1)), np.zeros(2, int), scaled(1), scaled(2), np.random.default_rng(0)]
    values += [np.random.default_rng(1), np.exp, np.log, min, max]
    assert len(set(map(digest, values))) == len(values)
    padded = record.copy()
    padded.view(np.uint8)[3] = 7
    assert digest(padded, scaled(1)) == digest(record, scaled(1))


_STOPPED_AFTER_THREE_PARTS = """
import os, signal, sys
from caudate.cli import main, study
from caudate.parallel.resume import PartialResults

def save_then_stop(self, key, part, save=PartialResults.save):
    save(self, key, part)
    if len(self.files()) == 3:
        signal.raise_signal(signal.SIGINT) if sys.argv[1] == "Ctrl-C" else os._exit(9)

signal.signal(signal.SIGINT, signal.default_int_handler)
study.GRACE_SECONDS, PartialResults.save = 0, save_then_stop
sys.exit(main(sys.argv[2:]))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "stop", "folder"),
    [
        ("duel tic-tac-toe shipped random --games 4000 --out out", "Ctrl-C", "out/.parts"),
        (
            "recover mine.py:Optimist --task mine.py:Coins --subjects 5 --trials 40 --resume kept",
            "kill",
            "kept",
        ),
    ],
)
def test_the_same_command_goes_on_after_an_interruption(cli, own_file, line, stop, folder):
    words = [*line.split(), "--workers", "1", "--json"]
    program = [sys.executable, "-c", _STOPPED_AFTER_THREE_PARTS, stop, *words]
    ended = subprocess.run(program, capture_output=True, text=True)
    assert ended.returncode == (130 if stop == "Ctrl-C" else 9)
    assert (f"The finished parts are in {Path(folder)}" in ended.stderr) == (stop == "Ctrl-C")
    resumed = cli(*words)
    assert f"Used 3 finished parts from {Path(folder)}" in resumed.err
    assert json.loads(resumed.out) == cli.json(*line.split()[:-2])
    assert Path(folder).exists() == (folder == "kept")


def test_a_folder_that_will_not_do_is_refused_at_once(cli):
    Path("file").touch()
    line = ["run", "q-learning", "t-maze", "--steps", "1e15", "--resume"]
    assert "is a file, not a folder" in cli.refuses(*line, "file")
    assert "must lie outside --out" in cli.refuses(*line, "out/parts", "--out", "out")
    with pytest.raises(cd.InputError, match="resume must name a folder"):
        sweep(resume=True)


@pytest.mark.slow
def test_the_record_holds_a_hash_of_the_users_files(cli, own_file):
    def hashed(name):
        return {name: hashlib.sha256(Path(name).read_bytes()).hexdigest()}

    cli.succeeds("run", "mine.py:Optimist", "mine.py:Coins", "--steps", 20, "--out", "out")
    settings = json.loads(Path("out/run.json").read_text())["settings"]
    assert settings["learner_files"] == settings["task"]["task_files"] == hashed("mine.py")
    Path("maze.txt").write_text("S.G\n")
    assert cli.json("solve", "maze.txt")["settings"]["task_files"] == hashed("maze.txt")
    trials = cd.read_trials(cd.simulate("delta", "reversal-bandit", episodes=40, runs=2, record=True))
    assert cd.fit("mine.py:Optimist", trials).settings["learner_files"] == hashed("mine.py")
    assert cd.condition("mine.py:Optimist", "2A+").settings["learner_files"] == hashed("mine.py")
    assert "_files" not in sweep().to_json()


@pytest.mark.slow
def test_the_manuals_examples(cli):
    page = (Path(__file__).parents[2] / "docs" / "commands.md").read_text(encoding="utf-8").split("## Resuming")[1]
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert list(Path("parts").glob("*.npz"))
    cli.succeeds(*shlex.split(re.search(r"^caudate (recover .*)", page, re.MULTILINE)[1].replace("5000", "5")))
    assert Path("recovery/run.json").exists()
    assert not Path("recovery/.parts").exists()
