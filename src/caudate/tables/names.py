"""The names of columns, events and the like, as users give them."""

from collections.abc import Iterable
from typing import Any

from caudate.core.errors import unknown_name
from caudate.tables.cells import key


def as_names(given: Any) -> list[str]:
    """None, one name or several, as a list."""
    if given is None:
        return []
    return list(map(str, given)) if isinstance(given, Iterable) and not isinstance(given, str) else [str(given)]


def named(kind: str, name: str, known: Any) -> str:
    """The one of `known` that `name` stands for, whatever its letter case and spacing."""
    found = [each for each in known if each == name] or [each for each in known if key(each) == key(name)]
    if not found:
        raise unknown_name(kind, name, known)
    return found[0]
