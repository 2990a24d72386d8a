"""Users' text files, as Windows, macOS and Excel save them."""

import re
from pathlib import Path

from caudate.core.errors import InputError, check_memory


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
    # Tables and drawings look nothing like prose, so how odd a reading looks must not count: valid Unicode wins.
    matches = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=99)
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None or "\0" in (text := str(match)):
        raise InputError(f"{path} is not plain text in a known encoding; save it as UTF-8")
    return re.sub("\r\n?", "\n", text.removeprefix("\ufeff"))
