"""Saving a folder of results, with a record of how they were made, without harming what is already there."""

import json
import os
import platform
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from caudate.core.errors import InputError
from caudate.core.files import saving_to, user_path
from caudate.core.formats import to_json
from caudate.core.sources import file_digest

FORMAT_VERSION = 1
RECORD = "run.json"
_ALWAYS_USED = ("caudate", "numpy", "numba", "scipy", "pandas")
_SOMETIMES_USED = ("gymnasium", "torch", "nutpie", "cmaes", "dask")
_HOW_TO_REPLACE = "choose another name, or pass --overwrite (overwrite=True in Python)"

Writer = Callable[[Path], object]


def check_folder(folder: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
    """Refuse, before any work is done, a folder that cannot be written to or that already holds files."""
    path = user_path(folder)
    _check_writable(path)
    if path.exists() and not overwrite and any(not entry.name.startswith(".") for entry in path.iterdir()):
        raise InputError(f"the folder {path} already holds files; {_HOW_TO_REPLACE}")
    return path


def check_file(file: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
    """Refuse, before any work is done, a file that cannot be written or that already exists."""
    path = user_path(file)
    _check_writable(path.parent)
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file")
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists; {_HOW_TO_REPLACE}")
    return path


def save_folder(
    folder: str | os.PathLike[str],
    writers: Mapping[str, Writer],
    kind: str,
    settings: Mapping[str, Any],
    *,
    overwrite: bool = False,
) -> Path:
    """Write every file aside, and move them into `folder` only once all are whole.

    Files of an earlier result that this one does not replace are removed, unless they have been edited since.
    """
    path = check_folder(folder, overwrite=overwrite)
    path.mkdir(parents=True, exist_ok=True)
    with saving_to(path), tempfile.TemporaryDirectory(prefix=".draft-", dir=path) as aside:
        digests = {name: _write(Path(aside), name, writer) for name, writer in writers.items()}
        record = {"format_version": FORMAT_VERSION, "kind": kind, "seed": settings.get("seed"), "settings": settings}
        text = to_json(record | {"versions": versions(), "files": digests}, indent=2)
        _write(Path(aside), RECORD, lambda file: file.write_text(text + "\n"))
        check_folder(path, overwrite=overwrite)  # Another process may have saved here meanwhile.
        stale = untouched_files(path) - set(writers)
        for name in [*writers, RECORD]:
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            Path(aside, name).replace(path / name)
    for name in stale:
        (path / name).unlink()
    return path


def untouched_files(folder: Path, kind: str | None = None) -> set[str]:
    """The files that caudate saved in `folder`, for a result of this `kind`, and that nobody has changed."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
        if record["format_version"] != FORMAT_VERSION or kind not in (None, record["kind"]):
            return set()
        saved = [name for name in record["files"] if _inside(folder, name) and (folder / name).is_file()]
        return {name for name in saved if file_digest(folder / name) == record["files"][name]}
    except (OSError, ValueError, LookupError, TypeError):
        return set()


def versions() -> dict[str, str]:
    """The versions of Python and of the libraries that numbers can depend on."""
    from importlib.metadata import version

    used = [*_ALWAYS_USED, *(name for name in _SOMETIMES_USED if sys.modules.get(name))]
    return {"python": platform.python_version()} | {name: version(name) for name in used}


def _check_writable(folder: Path) -> None:
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not nearest.is_dir():
        raise InputError(f"cannot save in {folder}: {nearest} is a file, not a folder")
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"cannot save in {folder}: {error.strerror}") from None


def _write(folder: Path, name: str, writer: Writer) -> str:
    if not _inside(folder, name):
        raise InputError(f"cannot save a file named {name!r}, which lies outside the folder")
    file = folder / name
    file.parent.mkdir(parents=True, exist_ok=True)
    writer(file)
    with file.open("rb+") as written:
        os.fsync(written.fileno())
    return file_digest(file)


def _inside(folder: Path, name: str) -> bool:
    return (folder / name).resolve().is_relative_to(folder.resolve())
