"""The lines that account for every column, row and subject of the trials' files."""

from typing import Any

import numpy as np

from caudate.core.words import counted
from caudate.data.codes import listed
from caudate.data.columns import ReadOptions
from caudate.data.order import PERIODS, TRIAL
from caudate.data.transitions import TransitionArrays
from caudate.tables.cells import key
from caudate.tables.table import Table


def column_remarks(table: Table, columns: dict[str, Any], reading: ReadOptions) -> list[str]:
    roles = {role: names if isinstance(names, list) else [names] for role, names in columns.items()}
    named = {"rt": reading.rt, **(reading.columns or {})}
    roles |= {role: [table.find(name) or name for name in names] for role, names in named.items() if names}
    remarks = ["Columns: " + "; ".join(f"{role} {', '.join(map(repr, names))}" for role, names in roles.items())]
    used = {name for names in roles.values() for name in names} | {"file", table.find(*TRIAL)}
    used |= {table.find(part.strip()) for name in roles.get("subject", ()) for part in name.split(",")}
    stems = tuple(key(name) for names in (reading.columns or {}).values() for name in names if not table.find(name))
    if others := [name for name in table.columns if name not in used and not key(name).startswith(stems)]:
        remarks.append(f"Other columns, read only by a model that names them: {listed(others)}")
    if "forgone" not in columns and (name := table.find("forgone", "foregone", "counterfactual")):
        remarks.append(f"Only the chosen option gives feedback; if {name!r} was shown too, give forgone={name!r}")
    if reading.order and reading.order[0].casefold() != "none":
        remarks.append(f"Each subject's trials are sorted by {'; '.join(reading.order)}")
    return remarks


def learning_remarks(
    table: Table, columns: dict[str, Any], transitions: TransitionArrays, subject: np.ndarray, subjects: list[str]
) -> list[str]:
    rows, remarks = transitions.rows, []
    answered = rows["action"] >= 0
    if n_without_feedback := np.count_nonzero(answered & np.isnan(rows["reward"])):
        remarks.append(f"Without feedback, so scored but not learned from: {counted(n_without_feedback, 'choice')}")
    if silent := [subjects[at] for at in np.flatnonzero(~np.logical_or.reduceat(answered, transitions.bounds[:-1]))]:
        remarks.append(f"Subjects with no choice: {listed(silent)}")
    counts = np.diff(transitions.bounds)
    if short := [subjects[at] for at in np.flatnonzero(5 * counts < np.median(counts))]:
        remarks.append(f"Subjects with under a fifth of the usual number of trials: {listed(short)}")
    if "block" in columns:
        return [*remarks, f"Learning starts afresh in each of {counted(np.count_nonzero(rows['new_block']), 'block')}"]
    periods = {name: table.labels(name) for name in filter(None, map(table.find, reversed(PERIODS)))}
    for name, (codes, labels) in (periods | {"file": table.files()}).items():
        if len(labels) > 1 and _varies_within(codes, subject):
            return [*remarks, f"Learning carries on across {name!r}; to start afresh in each, give block={name!r}"]
    return remarks


def _varies_within(codes: np.ndarray, subject: np.ndarray) -> bool:
    last = np.zeros(subject.max() + 1, int)
    last[subject] = codes
    return bool((codes != last[subject]).any())


def subjects_left_out(whole: Table, column: str | None, subjects: list[str]) -> list[str]:
    """A line on those whose every row was left out."""
    if column is None or column not in whole.columns:
        return []
    kept = {name.casefold() for name in subjects}
    gone = [name for name in whole.labels(column, missing=("",))[1] if name.casefold() not in kept]
    return [f"Subjects left out with those rows: {listed(gone)}"] if gone else []
