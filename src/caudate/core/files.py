"""Paths as users give them, and writing files so that a kill or a full disk never leaves half of one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from caudate.core.errors import InputError


def user_path(given: object) -> Path:
    """With ~ as the home folder. A name such as Excel's ~$data.xlsx stays as it is, where `Path`'s method raises."""
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"a file or a folder is given by its name, not as a {type(given).__name__}")
    return Path(os.path.expanduser(given))  # noqa: PTH111


@contextmanager
def saving_to(path: Path) -> Iterator[None]:
    """Name the place of a failure that names none, as that of a full disk does not."""
    try:
        yield
    except OSError as error:
        if error.errno and not error.filename:
            error.filename = str(path)
        raise


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write to, which takes the place of `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        with saving_to(path):
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
