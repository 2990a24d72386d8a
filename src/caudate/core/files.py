"""Paths as users give them, and writing files so that a kill or a full disk never leaves half of one."""

import errno
import functools
import glob
import os
import re
import shutil
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath

from caudate.core.checks import check_memory
from caudate.core.errors import InputError

WINDOWS = sys.platform == "win32"
_DEVICE = re.compile(r"(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[1-9¹²³]) *(\..*)?", re.IGNORECASE)
_IN_USE = 32  # Windows's ERROR_SHARING_VIOLATION.
_CLOSE_IT = "another program has it open, so nothing was replaced; close it there"
_RETRY_SECONDS = 1.0


class FileInUseError(PermissionError):
    """Windows will not move or replace a file that a program has open."""


class OwnFileError(InputError):
    """A save would replace a file that the result was made from."""


def user_path(given: object) -> Path:
    """A path with ~ expanded to the home folder. A name such as Excel's ~$data.xlsx stays as it is."""
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"a file or a folder is given by its name, not as a {type(given).__name__}")
    if WINDOWS and Path(given).parts[:1] != ("~",):  # There, Python takes any ~NAME for a user's folder.
        return Path(given)
    return Path(os.path.expanduser(given))  # noqa: PTH111 (Path's raises for an unknown user)


def real_path(given: object) -> Path:
    """The absolute path of something to be saved, with links followed."""
    path = user_path(given)
    check_windows_name(path, f"cannot save as {path}")  # Resolving a name such as CON would open the device.
    return path.resolve()


def check_windows_name(path: Path, refusal: str) -> None:
    """On Windows, refuse a name that it forbids, in a message that begins with `refusal`."""
    if WINDOWS and (objection := windows_objection(PureWindowsPath(path))):
        raise InputError(f"{refusal}: {objection}")


def matching(pattern: Path) -> list[Path]:
    """What a pattern names. Brackets are part of a name, as in "pilot [2024]", if a file has them."""
    folder = next((each for each in pattern.parents if os.path.isdir(each)), Path())  # noqa: PTH112 (Path's may raise)
    rest = str(pattern.relative_to(folder)) if pattern.is_relative_to(folder) else str(pattern)
    search = functools.partial(glob.glob, root_dir=folder, recursive=True)
    found = [folder / name for name in search(rest.replace("[", "[[]")) or search(rest)]
    # Excel keeps a ~$ file beside an open workbook.
    return [each for each in found if each.exists() and not each.name.startswith("~$")]


def name_order(name: str) -> list[int | str]:
    """A sort key in which "s2" comes before "s10"."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]+)", name.casefold()))]


def windows_objection(path: PureWindowsPath) -> str | None:
    """Why Windows would refuse this name, or quietly write somewhere else."""
    for part in path.parts[bool(path.anchor) :]:
        if sign := re.search(r'[<>:"|?*\x00-\x1f]', part):
            return f"Windows allows no {sign[0]!r} in a name"
        if _DEVICE.fullmatch(part):
            return f"Windows keeps the name {part} for a device"
        if part != ".." and part.endswith((".", " ")):
            return "Windows allows no name that ends in a dot or a space"
    return f"{path} is a device" if path.drive.startswith("\\\\.\\") else None


def check_replaceable(file: Path) -> None:
    """Refuse a file that Windows would not replace. Other systems replace a file even while it is open."""
    if not (WINDOWS and file.is_file()):
        return
    if not os.access(file, os.W_OK):
        raise InputError(f"{file} is read-only, so it cannot be replaced")
    move(file, file)


def move(source: Path, target: Path) -> None:
    """Rename a file, replacing any `target`. A virus scanner or an indexer gets a moment to close either."""
    target.parent.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + _RETRY_SECONDS
    while True:
        try:
            source.replace(target)
            return
        except PermissionError as error:
            if not WINDOWS:
                raise
            if time.monotonic() < deadline:
                time.sleep(0.05)
            elif getattr(error, "winerror", None) == _IN_USE:
                raise FileInUseError(errno.EACCES, _CLOSE_IT, str(source)) from None
            elif target.is_file() and os.access(target, os.W_OK):  # An open target gives only "access denied".
                raise FileInUseError(errno.EACCES, _CLOSE_IT, str(target)) from None
            else:
                raise


def draft_name() -> str:
    return f".draft-{uuid.uuid4().hex[:8]}"


@contextmanager
def saving_to(path: Path) -> Iterator[None]:
    """Add `path` to an OSError that names no file, such as that of a full disk."""
    try:
        yield
    except OSError as error:
        if error.errno and not error.filename:
            error.filename = str(path)
        raise


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary file to write to, which replaces `path` atomically once it is complete."""
    path = Path(os.path.realpath(path)) if path.is_symlink() else path
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_of(path)
    try:
        with saving_to(path):
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(path, draft)  # What was private stays so.
        move(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def draft_of(path: Path) -> Path:
    """Returns a new hidden name beside `path`, for a file or folder that is needed while it is written."""
    return path.with_name(f".{uuid.uuid4().hex[:8]}-{path.name}")


def remove_drafts(path: Path) -> None:
    """Remove what processes that were killed while writing `path` have left."""
    for draft in path.parent.glob(f".{'[0-9a-f]' * 8}-{glob.escape(path.name)}"):
        if draft.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
        else:
            draft.unlink(missing_ok=True)


def check_readable(path: Path, expansion: int) -> None:
    """Refuse a file that is absent, or that would not fit in memory at `expansion` times its size."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file")
    if not path.exists():
        raise InputError(f"there is no file {path}")
    check_memory(f"reading {path}", expansion * path.stat().st_size)


def read_text(path: Path) -> str:
    """The text of a UTF-8, UTF-16 or Windows-1252 file, with every kind of line end turned into a newline."""
    from charset_normalizer import from_bytes

    check_readable(path, 12)
    # Tables and mazes look nothing like prose, so no chunk is scored for plausibility: the first valid encoding wins.
    encodings = ["utf_8", "utf_16", "cp1252"]
    content = path.read_bytes()
    match = from_bytes(content, steps=1, chunk_size=0, cp_isolation=encodings, preemptive_behaviour=False).best()
    if match is None or "\0" in (text := str(match)):
        raise InputError(f"{path} is not plain text in a known encoding; save it as UTF-8")
    return re.sub("\r\n?", "\n", text.removeprefix("\ufeff"))
