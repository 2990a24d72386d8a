"""Small helpers for text: spelling names, quoting commands, counting and aligning."""

import contextlib
import math
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from caudate.core.errors import InputError
from caudate.core.files import WINDOWS

TRUTHS = dict.fromkeys(("1", "true", "yes", "t", "y"), True) | dict.fromkeys(("0", "false", "no", "f", "n"), False)
"""The words, in lower case, that tables and settings may use for true and false."""


def dashed(name: object) -> str:
    """A name as the catalogues spell it: "Q_learning" is "q-learning"."""
    return str(name).strip().casefold().replace("_", "-")


def quoted(word: object) -> str:
    """A word of a command to paste into bash, cmd or PowerShell. Where no form suits all three, this system's."""
    text = str(word)
    if re.fullmatch(r"[\w+=:./-]+", text):
        return text
    if WINDOWS:
        return '"' + text.replace('"', '""') + '"'
    return shlex.quote(text) if re.search(r'["$`\\]|!(?![ =])', text) else f'"{text}"'


def counted(number: Any, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def parsed(text: str) -> bool | int | float | str:
    """A typed word as a number, true or false, or else text."""
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def bracketed_settings(text: str) -> tuple[str, dict[str, Any]]:
    """From "ucb(epsilon=0, c=1, 2)", the name "ucb" and {"epsilon": 0, "c": [1, 2]}."""
    if not (match := re.fullmatch(r"(.+?)\s*\(([^()]*)\)\s*", text)):
        if re.fullmatch(r"[\w-]+\s*\([^()]*=[^()]*", text):
            raise InputError(f"in {text!r}, the bracket is not closed")
        return text, {}
    settings = {}
    for setting in re.split(r",(?=[^,]*=)", match[2]):
        name, _, listed = setting.partition("=")
        values = [parsed(value.strip()) for value in listed.split(",")]
        if not name.strip() or "" in values or name.strip() in settings:
            raise InputError(f'in {text!r}, brackets hold NAME=VALUE, once for each name, as in "sarsa(alpha=0.5)"')
        settings[name.strip()] = values if len(values) > 1 else values[0]
    return match[1], settings


class TableLine(str):
    """A line of an aligned table. It keeps its cells, from which a report makes a real table."""

    cells: Sequence[str]


class Summary(str):
    """Text that keeps the lines that it was joined from."""

    lines: Sequence[str]


def aligned(rows: Iterable[Sequence[str]], pad: Callable[[str, int], str] = str.rjust, gap: int = 2) -> list[str]:
    """The lines of a table, each column as wide as its widest cell. The first row is the header."""
    table = list(rows)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return [table_line((" " * gap).join(map(pad, row, widths)).rstrip(), row) for row in table]


def aligned_frame(frame: Any, number_format: str, **formats: str) -> list[str]:
    """As `aligned`, for a DataFrame. Floats take `number_format`, or their column's own, and NaN is left blank."""

    def cell(name: str, value: Any) -> str:
        if value is None or isinstance(value, float):
            return "" if value is None or math.isnan(value) else format(value, formats.get(name, number_format))
        return str(value)

    names = list(map(str, frame.columns))
    return aligned([names, *(list(map(cell, names, row)) for row in frame.itertuples(index=False, name=None))])


def table_line(text: str, cells: Sequence[str]) -> str:
    line = TableLine(text)
    line.cells = cells
    return line


def joined(lines: Iterable[str]) -> str:
    """The lines as one text, without empty ones at its end. A report can still find the tables in it."""
    parts = [part for line in lines for part in (line.lines if isinstance(line, Summary) else [line])]
    while parts and not parts[-1]:
        parts.pop()
    summary = Summary("\n".join(parts))
    summary.lines = parts
    return summary
