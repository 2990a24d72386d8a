"""Which of two options is go."""

from dataclasses import replace
from typing import Any

import numpy as np

from caudate.data import codes
from caudate.data.columns import ReadOptions
from caudate.data.trial_columns import USUAL_RT
from caudate.tables.cells import is_number
from caudate.tables.table import Table

_TIMES_TO_CHECK = 500


def no_go_first(
    table: Table, action: np.ndarray, options: list[str], columns: dict[str, Any], reading: ReadOptions
) -> tuple[np.ndarray, list[str], bool, list[str]]:
    """Put go second if the words tell which it is, or only it has reaction times. Numbers go by size otherwise.

    Returns the actions, the options, whether go is known to be second, and a remark.
    """
    evidence = codes.go_rank(options[1]) - codes.go_rank(options[0])
    time = table.find(*reading.rt, *USUAL_RT)
    if not evidence and time:
        evidence = _only_timed(table, time, action)
    if evidence < 0:
        action, options = np.where(action >= 0, 1 - action, action), options[::-1]
    remarks = [f"In a go/no-go model, {options[0]} is no-go and {options[1]} is go"] if evidence else []
    return action, options, bool(evidence) or all(map(is_number, options)), remarks if "state" in columns else []


def _only_timed(table: Table, column: str, action: np.ndarray) -> int:
    """1 if only the second of two options has reaction times, -1 if only the first, and otherwise 0."""
    first, second = (
        rows[:: 1 + len(rows) // _TIMES_TO_CHECK] for rows in map(np.flatnonzero, (action == 0, action == 1))
    )
    times = replace(table, frame=table.frame[[column]]).take(np.append(first, second)).numbers_or_none(column)
    if times is None or min(len(first), len(second)) < 5:
        return 0
    difference = (times[len(first) :] > 0).mean() - (times[: len(first)] > 0).mean()
    return int(difference > 0.9) - int(difference < -0.9)
