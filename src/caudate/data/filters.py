"""The row filters that `where=` takes."""

import operator
import re
from collections.abc import Sequence

import numpy as np

from caudate.core.errors import InputError, unknown_name
from caudate.core.words import TRUTHS
from caudate.data.codes import matches
from caudate.tables.cells import MISSING, as_number, is_number, key
from caudate.tables.table import Table

_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_FLAG = re.compile("(is)?(practi[cs]e|excluded?|invalid|miss(ed)?|timeout|timedout|aborted|(?P<keep>valid|included?))")
_PHASE = re.compile("phase|block|part|type|task|stage|session|condition")


def kept_rows(table: Table, conditions: Sequence[str]) -> Table:
    """The rows that meet every condition, such as "phase=test", "block!=0,9" or "trial>10"."""
    return table.take(kept_mask(table, conditions)) if conditions else table


def kept_mask(table: Table, conditions: Sequence[str]) -> np.ndarray:
    """Whether each row meets every condition. Each condition sees only the rows that the earlier ones kept."""
    kept = np.ones(len(table), bool)
    for condition in conditions:
        kept[kept] = meets(table.take(kept), condition)
        if not kept.any():
            raise InputError(f"no row of {table.name} is left by where={condition!r}")
    return kept


def check_no_rows_to_leave_out(table: Table, answered: np.ndarray, settled: Sequence[str]) -> None:
    """Ask about choices that a column marks as practice, invalid or excluded, unless an option names that column."""
    named = {key(re.split("[=!<>]", each)[0]) for each in settled}
    for column in (name for name in table.columns if key(name) not in named):
        if flag := _FLAG.fullmatch(key(column)):
            codes, names = table.labels(column)
            marks = [name for name in names if TRUTHS.get(name.casefold()) == (flag["keep"] is None)]
            marks = marks if all(name.casefold() in TRUTHS for name in names) else []
        elif _PHASE.search(key(column)):
            codes, names = table.labels(column)
            marks = [name for name in names if key(name).startswith("practi")]
        else:
            continue
        marked = np.isin(codes, list(map(names.index, marks))) & answered
        if marked.sum() < answered.sum():
            advice = f"give where={column + '!=' + ','.join(marks)!r} to leave such rows out"
            table.refuse(marked, column, f"marks this choice; {advice}, or where={column + '!=-1'!r} to keep them")


def meets(table: Table, condition: str, option: str = "where") -> np.ndarray:
    """Whether each row meets a condition, which was given as `option`."""
    parts = re.fullmatch(r"([^=!<>]+)(==?|!=|[<>]=?)([^=<>]*)", condition)
    if not parts or (parts[2] in _COMPARISONS and not is_number(parts[3])):
        examples = '"phase=test", "phase!=practice,intro" or "trial>10"'
        raise InputError(f"{option}= takes one condition, such as {examples}, not {condition!r}")
    column, sign = table.column(parts[1].strip()), parts[2]
    if sign in _COMPARISONS:
        return _COMPARISONS[sign](table.numbers(column), as_number(parts[3]))
    values = [value.strip().strip("'\"") for value in parts[3].split(",")]
    met = np.zeros(len(table), bool)
    for value in values:
        found = matches(table, column, sorted(MISSING) if not value else [value])
        if is_number(value) and not value.isdigit():
            found |= matches(table, column, [name for name in table.labels(column)[1] if _equal(name, value)])
        if value and not found.any() and (sign != "!=" or not is_number(value)):
            raise unknown_name(f"value of {column!r} in {option}=", value, table.labels(column)[1])
        met |= found
    return ~met if sign == "!=" else met


def _equal(name: str, number: str) -> bool:
    return is_number(name) and as_number(name) == float(number)
