"""Saving a folder of results, with a record of how they were made, without harming what is already there."""

import itertools
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from caudate.core.errors import InputError
from caudate.core.export import to_json
from caudate.core.files import (
    WINDOWS,
    OwnFileError,
    check_replaceable,
    check_windows_name,
    draft_name,
    saving_to,
    user_path,
)
from caudate.core.provenance import file_digest, versions
from caudate.core.swap import drafting, is_inside, recover, swap_in, taking_turns

FORMAT_VERSION = 1
RECORD = "run.json"
_HOW_TO_REPLACE = "choose another name, or pass overwrite=True"
_LONGEST_NAME = "n" * 32  # Room for the name of any table.
_LONGEST_WINDOWS_PATH = 248

Writer = Callable[[Path], object]


def check_folder(folder: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
    """Refuse, before any work is done, a folder that cannot be written to or that already holds files."""
    path = user_path(folder)
    _check_writable(path, path / _LONGEST_NAME)
    recover(path)
    if path.exists() and not overwrite and any(not entry.name.startswith(".") for entry in path.iterdir()):
        raise InputError(f"the folder {path} already holds files; {_HOW_TO_REPLACE}")
    for name in [*_saved_files(path), RECORD]:
        check_replaceable(path / name)
    return path


def check_file(file: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
    """Refuse, before any work is done, a file that cannot be written or that already exists."""
    path = user_path(file)
    _check_writable(path, path)
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a device or a pipe; give the name of a file")
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists; {_HOW_TO_REPLACE}")
    check_replaceable(path)
    return path


def save_folder(
    folder: str | os.PathLike[str],
    writers: Mapping[str, Writer],
    kind: str,
    settings: Mapping[str, Any],
    *,
    overwrite: bool = False,
) -> Path:
    """Write every file to a draft folder, and move them all into `folder`, or none.

    Files of an earlier result that this one does not replace are removed, unless they have been edited since. A
    file that is edited or the user's own, and whose name is needed, stays as NAME.kept.
    """
    path = check_folder(folder, overwrite=overwrite)
    check_not_inputs(path, set(writers) ^ untouched_files(path), settings)
    with drafting(path) as draft:
        digests = {name: _write(draft, name, writer) for name, writer in writers.items()}
        record = {"format_version": FORMAT_VERSION, "kind": kind, "seed": settings.get("seed"), "settings": settings}
        text = to_json(record | {"versions": versions(), "files": digests}, indent=2)
        _write(draft, RECORD, lambda file: file.write_bytes(f"{text}\n".encode()))
        with taking_turns(path):
            check_folder(path, overwrite=overwrite)  # Another process may have saved here meanwhile.
            earlier = untouched_files(path)
            kept = [_keep(path, draft, name) for name in writers if name not in earlier and (path / name).is_file()]
            swap_in(draft, [*kept, *writers, RECORD], sorted(earlier - set(writers)))
    return path


def save_files(
    folder: str | os.PathLike[str], writers: Mapping[str, Writer], *, overwrite: bool = False, record: str | None = None
) -> list[Path]:
    """Add these files to `folder`, which may hold others: all of them, or none.

    With `record`, the name of a file that lists them, they are a set: it replaces the whole of the earlier one.
    """
    path = user_path(folder)
    _check_writable(path, path / _LONGEST_NAME)
    recover(path)
    files = [check_file(path / name, overwrite=overwrite) for name in writers]
    stale = sorted(untouched_files(path, record=record) - set(writers)) if record else []
    if stale and not overwrite:
        raise InputError(f"{path / stale[0]} is from an earlier call, and would go with it; {_HOW_TO_REPLACE}")
    for name in stale:
        check_replaceable(path / name)
    with drafting(path) as draft:
        for name, writer in writers.items():
            with saving_to(path / name):
                _write(draft, name, writer)
        if record is not None:
            digests = {name: file_digest(draft / name) for name in writers}
            text = to_json({"format_version": FORMAT_VERSION, "kind": "files", "files": digests}, indent=2)
            _write(draft, record, lambda file: file.write_bytes(f"{text}\n".encode()))
        with taking_turns(path):
            swap_in(draft, [*writers, *filter(None, [record])], stale)
    return files


def check_not_inputs(folder: Path, names: Iterable[str], inputs: Any) -> None:
    """Refuse to destroy a file that was read, whatever `overwrite` says. Any text in `inputs` may name one."""
    present = {(folder / name).resolve() for name in names if (folder / name).is_file()}
    for file in _texts(inputs) if present else ():
        if os.path.isfile(file) and any(map(Path(file).samefile, present)):  # noqa: PTH113 (Path's may raise)
            raise OwnFileError(f"saving in {folder} would destroy {file}, which was read; choose another folder")


def _texts(settings: Any) -> Iterator[str]:
    if isinstance(settings, str | os.PathLike):
        yield os.fspath(settings)
    elif isinstance(settings, Mapping | list | tuple):
        for each in settings.values() if isinstance(settings, Mapping) else settings:
            yield from _texts(each)


def untouched_files(folder: Path, kind: str | None = None, record: str = RECORD) -> set[str]:
    """The files that caudate saved in `folder`, for a result of this `kind`, and that nobody has changed."""
    return {name for name, digest in _saved_files(folder, kind, record).items() if _digest(folder / name) == digest}


def _saved_files(folder: Path, kind: str | None = None, name: str = RECORD) -> dict[str, str]:
    """The files that the folder's record lists, with their digests."""
    try:
        record = json.loads((folder / name).read_bytes())
        if record["format_version"] != FORMAT_VERSION or kind not in (None, record["kind"]):
            return {}
        return {name: str(record["files"][name]) for name in record["files"] if is_inside(folder, name)}
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def _keep(folder: Path, draft: Path, name: str) -> str:
    """Copy a file of `folder` to the draft, under a name that is free, and return that name."""
    spare = next(each for n in itertools.count(1) if not os.path.lexists(folder / (each := name + ".kept" * n)))
    shutil.copy2(folder / name, draft / spare)
    return spare


def _digest(file: Path) -> str | None:
    try:
        return file_digest(file) if file.is_file() else None
    except OSError:
        return None


def _check_writable(given: Path, file: Path) -> None:
    """Try creating `file` and its folders inside a hidden folder, since file systems differ in the names they allow."""
    refusal = f"cannot save {'as' if given == file else 'in'} {given}"
    check_windows_name(given, refusal)
    target = Path(os.path.realpath(file.parent), file.name or _LONGEST_NAME)
    nearest = next((parent for parent in target.parents if os.path.lexists(parent)), None)
    if nearest is None:
        raise InputError(f"{refusal}: there is no drive {target.drive}")
    if not nearest.is_dir():
        raise InputError(f"{refusal}: {nearest} is a file, not a folder")
    # Not from `tempfile`, which on Windows tries a forbidden folder again and again.
    hidden = nearest / draft_name()
    probe = hidden / target.relative_to(nearest)
    try:
        probe.parent.mkdir(parents=True)
        probe.touch()
    except OSError as error:
        too_long = WINDOWS and len(str(probe)) >= _LONGEST_WINDOWS_PATH
        raise InputError(f"{refusal}: {'the path is too long for Windows' if too_long else error.strerror}") from None
    finally:
        shutil.rmtree(hidden, ignore_errors=True)


def _write(folder: Path, name: str, writer: Writer) -> str:
    if not is_inside(folder, name):
        raise InputError(f"cannot save a file named {name!r}, which lies outside the folder")
    file = folder / name
    file.parent.mkdir(parents=True, exist_ok=True)
    writer(file)
    with file.open("rb+") as written:
        os.fsync(written.fileno())
    return file_digest(file)
