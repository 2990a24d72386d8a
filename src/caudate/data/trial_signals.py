"""A recorded signal in a column of trials with choices: its values, its sessions and its nuisance columns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from caudate.core.errors import InputError
from caudate.data import rewards
from caudate.data.columns import named_column
from caudate.data.signals import check_not_flat, nuisance_regressors, session_bounds
from caudate.data.trials import Trials


class SubjectSignal(NamedTuple):
    """Those of one subject's sessions in which anything was recorded."""

    rows: np.ndarray
    """In the order of the trials."""
    bounds: np.ndarray
    """The position among those at which each session starts, and then their number."""
    values: np.ndarray
    nuisance: np.ndarray
    """(rows, regressors)"""


def signal_values(trials: Trials, column: str, usable: np.ndarray) -> np.ndarray:
    """A number for each row, or NaN where it is missing or the row is not `usable`."""
    table = trials.table
    values = np.where(usable, rewards.amounts(table, column, trials.settings.get("missed", ())), np.nan)
    if np.isnan(values).all():
        raise InputError(f"{table.name}: the signal {column!r} has no number on any trial that can be scored")
    if "none" not in trials.settings.get("missed", ()):
        rewards.refuse_missing_codes(table, column, values)
    return values


def subject_signals(trials: Trials, values: np.ndarray, nuisance: Sequence[str]) -> dict[int, SubjectSignal]:
    """By the subject's position, for those with any value."""
    table, recorded, session, found = trials.table, ~np.isnan(values), session_column(trials), {}
    regressors = [nuisance_regressors(table, table.column(name), recorded) for name in nuisance]
    columns = np.hstack([np.zeros((len(table), 0)), *regressors])
    for subject, own in enumerate(trials.rows_of_subject):
        sessions = np.split(own, session_bounds(table, session, own, np.zeros(len(table)))[1:-1])
        if sessions := [rows for rows in sessions if recorded[rows].any()]:
            rows, bounds = np.concatenate(sessions), np.cumsum([0, *map(len, sessions)])
            found[subject] = SubjectSignal(rows, bounds, values[rows], columns[rows])
    return found


def check_varies(trials: Trials, column: str, values: np.ndarray, subjects: dict[int, SubjectSignal]) -> None:
    for subject, own in subjects.items():
        if (low := np.nanmin(own.values)) == np.nanmax(own.values):
            raise InputError(
                f"{trials.table.name}: the signal {column!r} is {low:g} on every trial of subject "
                f"{trials.subjects[subject]}; if it was not recorded, leave its cells empty"
            )
        check_not_flat(trials.table, values, np.split(own.rows, own.bounds[1:-1]), f"the signal {column!r}")


def session_column(trials: Trials) -> str | None:
    """The column "session", unless `columns=` names another or none."""
    if not (given := trials.settings.get("columns", {}).get("session")):
        return trials.table.find("session")
    if len(given) > 1:
        raise InputError(f"columns= takes one column for the session, and not {len(given)}")
    return None if given[0].casefold() == "none" else named_column(trials.table, given[0])
