"""Columns of times, whose names may say their unit, as "onset_ms" and "Time (s)" do."""

import re
from collections.abc import Collection

import numpy as np

from caudate.tables.cells import MISSING
from caudate.tables.table import Table

UNITS_IN_A_SECOND = {"s": 1.0, "ms": 1000.0}

_SPELLINGS = {"s": ("s", "sec", "seconds"), "ms": ("ms", "msec", "milliseconds")}
_FORMS = ("{}_{}", "{} ({})", "{}({})", "{} [{}]", "{}[{}]")
_UNITS = {spelt: unit for unit, spellings in _SPELLINGS.items() for spelt in spellings}
# "times" and "onsets" are plurals, so a bare "s" needs something between it and the name.
_ENDS_IN_UNIT = re.compile(
    rf"(?i)(.*?)(?:[\W_]+|(?:(?<=rt)|(?<=time)|(?<=timestamp)|(?<=onset)|(?<=duration))(?!s\b))({'|'.join(_UNITS)})\W*"
)


def with_unit(unit: str, *names: str) -> tuple[str, ...]:
    """The usual ways to write these names with the unit "s" or "ms"."""
    return tuple(form.format(name, spelt) for name in names for spelt in _SPELLINGS[unit] for form in _FORMS)


def name_and_unit(column: str) -> tuple[str, str | None]:
    """From "tone_time (ms)", "tone_time" and "ms". The unit is None where the name says none."""
    found = _ENDS_IN_UNIT.fullmatch(column)
    return (found[1], _UNITS[found[2].lower()]) if found else (column, None)


def units_per_second(column: str, unit: str | None = None) -> float:
    """By the `unit` that the user gave; without one, 1000 if the column's name says milliseconds, and otherwise 1."""
    return UNITS_IN_A_SECOND[unit or name_and_unit(column)[1] or "s"]


def seconds(table: Table, column: str, unit: str | None = None, *, missing: Collection[str] = MISSING) -> np.ndarray:
    """A column of times, in seconds."""
    return table.numbers(column, missing=missing) / units_per_second(column, unit)
