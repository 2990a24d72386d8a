"""What the text in a cell means: a number, a truth value, a name, or nothing."""

import re
import unicodedata
from functools import lru_cache

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", ".", "[]"})

NUMBER = r"^[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?$"
GROUPED = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
"""1,234 and 1.234: the mark may be a decimal mark or a thousands separator."""
LISTED_ITEM = re.compile(r"[^\s,;|/()\[\]'\"]+")
"""One of the items that a cell lists, as in "A, B", "A|B" or "[1 2]"."""
_WHOLE = re.compile(r"(-?[0-9]+)[.,]0{1,2}")


def is_number(cell: str) -> bool:
    return re.match(NUMBER, cell.strip()) is not None


def as_number(cell: str) -> float:
    """A cell for which `is_number` holds. A comma is its decimal mark."""
    return float(cell.replace(",", "."))


def key(name: object) -> str:
    """A name without letter case or spacing: "Next State" and "next_state" have the same key."""
    return _key(str(name))


@lru_cache(maxsize=4096)
def _key(name: str) -> str:
    plain = unicodedata.normalize("NFKC", name).casefold().strip()
    return re.sub(r"(?<=[^\W\d])[\s_.-]+(?=\w)", "", plain)


def folded(name: str) -> str:
    """A name in lower case and ordinary-width letters, without a final full stop: "Left." is "left"."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"(?<=[^\W\d])\.$", "", plain) if "." in plain else plain


def label(cell: str) -> str:
    """A cell as a name. 1.0 is 1, since programs write whole numbers either way, but 007 is not 7."""
    plain = unicodedata.normalize("NFC", cell)
    whole = _WHOLE.fullmatch(plain)
    return whole[1] if whole else plain
