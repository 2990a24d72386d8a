"""Exchanging a folder for a new one in a single system call, which not even a kill can cut in two."""

import contextlib
import ctypes
import os
import shutil
import sys
from collections.abc import Collection
from pathlib import Path

PARTS = ".parts"
"""The folder inside a result's that holds a study's finished parts."""

_MAX_OTHER_FILES = 1000
_CURRENT_FOLDER, _EXCHANGE = -100, 2  # AT_FDCWD; Linux's RENAME_EXCHANGE and macOS's RENAME_SWAP.


def exchange_folder(new: Path, names: Collection[str], leaving: Collection[str]) -> bool:
    """Make the draft `new` take the place of the folder that it is in. False, with nothing changed, if it cannot.

    Files that are not `leaving` stay the same files, by hard links. A folder cannot be linked, so there must be no
    other than the result's own.
    """
    folder = new.parents[1].resolve()
    draft, beside = folder / new.parent.name, folder.parent / new.parent.name
    if sys.platform not in ("linux", "darwin") or (others := _other_files(folder, draft, leaving)) is None:
        return False
    staged = beside / new.name
    try:
        # Only this can show that the parent is writable and on the same file system.
        draft.rename(beside)
    except OSError:
        return False
    try:
        for name in others:
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            os.link(folder / name, staged / name, follow_symlinks=False)
        for inner in {parent for name in [*names, *others] for parent in Path(name).parents}:
            if (folder / inner).is_dir():
                _copy_access(folder / inner, staged / inner)
        _exchange(staged, folder)
    except (OSError, AttributeError, NotImplementedError):
        for name in others:
            (staged / name).unlink(missing_ok=True)
        beside.rename(draft)
        return False
    for name in _files(staged):
        if name not in leaving and not _is_same(staged / name, folder / name):  # It came while the links were made.
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).replace(folder / name)
    shutil.rmtree(beside, ignore_errors=True)
    return True


def _other_files(folder: Path, draft: Path, leaving: Collection[str]) -> list[str] | None:
    """The files that must stay, or None if the folder itself must."""
    own = {folder / parent for name in leaving for parent in Path(name).parents} | {folder / PARTS}
    others = []
    for root, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if Path(root, name) != draft]
        if any(Path(root, name) not in own or Path(root, name).is_symlink() for name in folders):
            return None
        others += [name for file in files if (name := Path(root, file).relative_to(folder).as_posix()) not in leaving]
    return None if len(others) > _MAX_OTHER_FILES or _is_working_folder(folder) else others


def _is_working_folder(folder: Path) -> bool:
    """A shell or a notebook that is working there would be left in a deleted folder."""
    import psutil

    try:
        places = [process.info["cwd"] for process in psutil.process_iter(["cwd"])]
    except (OSError, IndexError):  # A sandbox may have no /proc, or an empty one, so any folder could be.
        return True
    return any(place and Path(place).is_relative_to(folder) for place in places)


def _copy_access(source: Path, target: Path) -> None:
    old, new = source.stat(), target.stat()
    if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid) and sys.platform != "win32":
        os.chown(target, old.st_uid, old.st_gid)
    shutil.copystat(source, target)
    os.utime(target)


def _exchange(one: Path, other: Path) -> None:
    library, paths = ctypes.CDLL(None, use_errno=True), (os.fsencode(one), os.fsencode(other))
    if sys.platform == "darwin":
        failed = library.renamex_np(*paths, _EXCHANGE)
    else:
        failed = library.renameat2(_CURRENT_FOLDER, paths[0], _CURRENT_FOLDER, paths[1], _EXCHANGE)
    if failed:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _files(folder: Path) -> list[str]:
    return [Path(root, name).relative_to(folder).as_posix() for root, _, names in os.walk(folder) for name in names]


def _is_same(one: Path, other: Path) -> bool:
    with contextlib.suppress(OSError):
        return os.path.samestat(one.lstat(), other.lstat())
    return False
