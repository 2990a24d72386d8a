"""The numbers that learners declare as `Column`s, taken from the trials' own rows when they are asked for.

Nothing is stored beside the rows, so a column follows them through every selection and simulation.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from caudate.core.errors import InputError
from caudate.core.fields import Column, ObservedColumn, declarations, title
from caudate.data import rewards
from caudate.data.codes import identity, listed
from caudate.data.columns import named_column
from caudate.data.feature_sets import feature_sets
from caudate.data.offers import values_by_option
from caudate.learners.regressors import CentredColumn
from caudate.tables.cells import as_number, is_number, key
from caudate.tables.table import Table
from caudate.tables.times import units_per_second
from caudate.tasks.columns import FeatureSet, Loss

if TYPE_CHECKING:
    from caudate.data.trials import Trials

RT = "rt"
OUTCOMES = ("choice", "choice2", "reward", "loss")
"""The roles whose columns change when other choices are made."""
USUAL_RT = ("rt", "rts", "reaction_time", "response_time", "rt_s", "rt_sec", "rt_ms", "RT (s)", "RT (ms)")
_MAX_MEDIAN_SECONDS = 50.0
_STRETCH = 9
"""So many times in a row, in another unit than the rest, are not taken for lapses."""


def column_table(cls: type, trials: Trials, losses: np.ndarray | None = None) -> np.ndarray | None:
    """(transitions, cells): the columns that a class declares, side by side. None if it declares none."""
    declared = declarations(cls, Column)
    reader = f"{title(cls)} reads"
    parts = [
        losses if losses is not None and isinstance(column, Loss) else column_values(trials, name, column, reader)
        for name, column in declared.items()
    ]
    return np.ascontiguousarray(np.column_stack(parts)) if parts else None


def column_values(trials: Trials, name: str, column: Column, reader: str = "the model reads") -> np.ndarray:
    """A value for each transition, or with `per="action"` for each transition and option."""
    if isinstance(column, CentredColumn):
        return _centred(trials, _regressor(trials, column.source))
    if isinstance(column, Loss):
        return _losses(trials)
    sources = source_columns(trials, name, column, reader)
    values = _per_action(trials, name, column, sources) if column.axes else _per_trial(trials, name, sources)
    needed = trials.answered[:, None] if column.axes else trials.answered
    if column.axes and trials.transitions.offers is not None:
        needed = needed & trials.transitions.offers[:, 0]
    if isinstance(column, ObservedColumn) and len(sources) < trials.n_stages:  # It is scored once on each trial.
        values = np.where(trials.stage == trials.n_stages - 1, values, np.nan)
    gaps = np.isnan(values)
    if (gaps | ~needed).all():
        raise InputError(f"{trials.table.name}: the column {sources[0]!r} has no number on any trial with a choice")
    if name == RT and not column.axes:
        values = _in_seconds(trials, np.where(needed, values, np.nan), sources)
    if not isinstance(column, FeatureSet):
        _check_for_codes(trials, sources)
    if column.missing:
        return values
    _refuse(trials, gaps & needed, sources, f"is no number, and {reader} {name} on every trial with a choice")
    # What is left is on missed trials and options not offered, where a NaN could still reach a learner's memory.
    if gaps.any():
        values = pd.DataFrame(values).groupby(trials.session).bfill().fillna(0.0).to_numpy().reshape(values.shape)
    return values


def source_columns(trials: Trials, name: str, column: Column, reader: str = "the model reads") -> list[str]:
    """Where a declared column is read from: one column for the trial, or one for each stage, option or position."""
    table, given = trials.table, _given(trials.settings, name)
    if isinstance(column, Loss):
        return []
    if isinstance(column, FeatureSet) and _are_stems(table, given):
        return [each for stem in given for each in _for_each_option(trials, name, stem, reader)]
    if len(given) > 1:
        return [each if each.casefold() == "none" else named_column(table, each) for each in given]
    stem = given[0] if given else name
    if column.axes:
        return _for_each_option(trials, name, stem, reader)
    if name == RT and trials.n_stages == 2:
        stages = ([table.find(stem + suffix) for suffix in suffixes] for suffixes in (("1", "2"), ("", "_2")))
        if found := next((each for each in stages if all(each)), None):
            return list(map(str, found))
        raise InputError(f"{table.name}: give the times of both stages, as in rt='first,second' or rt='first,none'")
    if given:
        return [named_column(table, stem)]
    if column_name := table.find(*(USUAL_RT if name == RT else [name])):
        return [column_name]
    advice = "name it with rt=" if name == RT else f"name it, as in columns={ {name: 'COLUMN'} }"
    raise InputError(f"{reader} the column {stem!r}, which {table.name} lacks; {advice}, from {listed(table.columns)}")


def outcome_columns(cls: type, trials: Trials) -> set[str]:
    """The columns that change with the choices: their own, the rewards, and what the class's observations explain."""
    observed = declarations(cls, ObservedColumn).items()
    explained = {each for name, column in observed for each in source_columns(trials, name, column)}
    return explained | {trials.settings[role] for role in OUTCOMES if role in trials.settings}


def outcome_read(cls: type, trials: Trials, name: str, column: Column) -> str | None:
    """The one of `outcome_columns` that a declared column takes as given, if any."""
    if isinstance(column, ObservedColumn):
        return None
    sources = source_columns(trials, column.source if isinstance(column, CentredColumn) else name, column)
    return next((each for each in sources if each != "none" and each in outcome_columns(cls, trials)), None)


def outcome_among_columns(cls: type, trials: Trials) -> str | None:
    """The first of `outcome_columns` that the class reads as a `Column`, which no simulation can update."""
    return next(filter(None, (outcome_read(cls, trials, *each) for each in declarations(cls, Column).items())), None)


def check_named_columns(trials: Trials) -> None:
    """Check at once that the columns which the options name are there, and any times that they ask for."""
    table = trials.table
    if trials.settings.keys() & {RT, "rt_unit"} and trials.settings.get(RT) != ("none",):
        column_values(trials, RT, Column(missing=True), "rt_unit= is for")
    for name, given in trials.settings.get("columns", {}).items():
        for each in given:
            if _are_stems(table, [each]):
                _for_each_option(trials, name, each, "columns= names")
            elif each.casefold() != "none":
                named_column(table, each)


def _given(settings: Mapping, name: str) -> Sequence[str]:
    return settings.get(RT, ()) if name == RT else settings.get("columns", {}).get(name, ())


def _are_stems(table: Table, names: Sequence[str]) -> bool:
    """Whether these are no columns, but what the names of some begin with."""
    return bool(names) and all(not table.find(name) and _starting_with(table, name) for name in names)


def _starting_with(table: Table, stem: str) -> list[str]:
    return [column for column in table.columns if key(column).startswith(key(stem))]


def _for_each_option(trials: Trials, name: str, stem: str, reader: str) -> list[str]:
    """Columns such as size_left and size_right. A table of steps numbers its actions from 0."""
    table = trials.table
    numbered = [range(trials.n_actions)] if table.find("next_state") else []
    for options in (map(identity, trials.action_names), *numbered):
        if all(found := [table.find(f"{stem}_{option}") for option in options]):
            return list(map(str, found))
    lacking = next(each for option in trials.action_names if not table.find(each := f"{stem}_{option}"))
    example = similar[:2] if len(similar := _starting_with(table, stem)) > 1 else ["FIRST", "SECOND"]
    raise InputError(
        f"{reader} {name} for each option, but {table.name} has no column {lacking!r}; name one for each option or "
        f"position, as in columns={ {name: example} }"
    )


def _numbers(trials: Trials, column: str) -> np.ndarray:
    if column not in trials.table.columns:
        return np.full(len(trials), np.nan)
    return rewards.amounts(trials.table, column, trials.settings.get("missed", ()))


def _check_for_codes(trials: Trials, sources: list[str]) -> None:
    """Ask about numbers such as -999. A column of two values, such as stakes of 1 and 99, has no code."""
    if "none" in trials.settings.get("missed", ()):
        return
    answered = trials.row_answered
    for column in sources:
        values = np.where(answered, _numbers(trials, column), np.nan)
        if len(pd.unique(values[~np.isnan(values)])) > 2:
            rewards.refuse_missing_codes(trials.table, column, values)


def _regressor(trials: Trials, name: str) -> np.ndarray:
    reader = "a slope needs"
    source = source_columns(trials, name, Column(), reader)[0]
    if source in trials.table.columns and not any(map(is_number, labels := trials.table.labels(source)[1])) and labels:
        raise InputError(f"{reader} numbers, and {source!r} holds {listed(labels)}; for a value in each, give split=")
    return column_values(trials, name, Column(), reader)


def _per_trial(trials: Trials, name: str, sources: list[str]) -> np.ndarray:
    if len(sources) not in (1, trials.n_stages):
        raise InputError(f"{name} is one number on each trial, so it takes one column, and not {listed(sources)}")
    values = np.column_stack([_numbers(trials, column) for column in sources])
    return values[trials.row_of, trials.stage if len(sources) > 1 else 0]


def _per_action(trials: Trials, name: str, column: Column, sources: list[str]) -> np.ndarray:
    given = _given(trials.settings, name)
    are_listed = len(given) > 1 and not _are_stems(trials.table, given)
    if isinstance(column, FeatureSet):
        width = len(sources) if are_listed else trials.n_actions
        values = feature_sets(trials.table, [sources[at : at + width] for at in range(0, len(sources), width)])
    else:
        values = np.column_stack([_numbers(trials, each) for each in sources])
    if are_listed:
        options = list(trials.action_names)
        values = values_by_option(values, sources, f"columns= for {name}", options, trials.positions)[0]
    return values[trials.row_of]


def loss_columns(trials: Trials) -> list[str]:
    """The column of losses that were taken off the rewards; or in a table of steps, one for each action."""
    if (column := trials.settings.get("loss", "none")).casefold() != "none":
        return [column]
    columns = [f"loss_{action}" for action in range(trials.n_actions)]
    return columns if {"next_state", *columns} <= set(trials.table.columns) else []


def _losses(trials: Trials) -> np.ndarray:
    """With one column, the chosen option's loss stands for every option's."""
    columns = loss_columns(trials)
    if columns and trials.n_stages == 2:
        raise InputError(f"in two-step trials, the losses in {columns[0]!r} cannot be kept apart from the wins")
    losses = np.column_stack(
        [np.nan_to_num(np.abs(_numbers(trials, each))) for each in columns] or [[np.nan] * len(trials)]
    )
    return np.broadcast_to(losses[trials.row_of], (len(trials.row_of), trials.n_actions))


def _centred(trials: Trials, values: np.ndarray) -> np.ndarray:
    """Less the mean over the subject's trials with a choice; exactly 0 where those are all alike."""
    by_subject = pd.Series(np.where(trials.answered, values, np.nan)).groupby(trials.session)
    varies = by_subject.transform("max") > by_subject.transform("min")
    return np.where(varies, values - by_subject.transform("mean"), 0.0)


def _refuse(trials: Trials, wrong: np.ndarray, sources: list[str], complaint: str) -> None:
    """Raise for the first `wrong` transition, if any, quoting its cell."""
    if not wrong.any():
        return
    at = int(wrong.reshape(len(wrong), -1).any(axis=1).argmax())
    row = trials.row_of[at]
    if wrong.ndim == 1:
        column = sources[trials.stage[at] if len(sources) > 1 else 0]
    else:
        column = next((each for each in sources if each == "none" or trials.table.labels(each)[0][row] < 0), sources[0])
    if column not in trials.table.columns:
        raise InputError(f"{trials.table.place(row)}: 'none' {complaint}")
    trials.table.refuse(np.arange(len(trials)) == row, column, complaint)


def units_in_a_second(trials: Trials, column: str) -> float:
    """1000 for times that `rt_unit`, or their column's name, declares to be in milliseconds; otherwise 1."""
    return units_per_second(column, trials.settings.get("rt_unit"))


def _in_seconds(trials: Trials, times: np.ndarray, sources: list[str]) -> np.ndarray:
    codes = [as_number(code) for code in trials.settings.get("missed", ()) if is_number(code)]
    # Experiments' software writes 0 for a time that it did not record, as on a no-go trial.
    times = np.where((times == 0) | (times < 0) & np.isin(times, codes), np.nan, times)
    _refuse(trials, times < 0, sources, "is a negative time; empty the cell, or if it is a code give it with missed=")
    units, declared = units_in_a_second(trials, sources[0]), trials.settings.get("rt_unit")
    medians = pd.Series(times).groupby(trials.session).median().dropna()
    odd = medians > _MAX_MEDIAN_SECONDS if units == 1 else medians < _MAX_MEDIAN_SECONDS
    if odd.any() and (declared != "s" or not odd.all()):
        subject = trials.subjects[odd.idxmax()]
        found = f"{trials.table.name}: the median of {sources[0]!r} is {medians[odd.idxmax()]:g} for subject {subject}"
        if not odd.all() and medians.max() > 100 * medians.min():
            raise InputError(f"{found}, and {medians[~odd].median():g} for others; write all times in one unit")
        if units > 1 and odd.all():
            raise InputError(f"{found}, which looks like seconds; give rt_unit='s'")
        if units == 1 and not declared:
            raise InputError(f"{found}, which looks like milliseconds; give rt_unit='ms', or rt_unit='s' for seconds")
    _check_one_unit(trials, times, sources)
    return times / units


def _check_one_unit(trials: Trials, times: np.ndarray, sources: list[str]) -> None:
    """One visit's file may have milliseconds, and the others seconds."""
    timed = np.flatnonzero(~np.isnan(times))
    stretches = timed[: len(timed) // _STRETCH * _STRETCH].reshape(-1, _STRETCH)
    if not len(stretches):
        return
    medians, usual = np.median(times[stretches], axis=1), np.quantile(times[timed], 0.5, method="lower")
    other_side = (medians > _MAX_MEDIAN_SECONDS) != (usual > _MAX_MEDIAN_SECONDS)
    odd = stretches[other_side & (np.abs(np.log10(medians / usual)) > 2)]
    wrong = np.zeros(len(times), bool)
    wrong[odd] = np.abs(np.log10(times[odd] / usual)) > 2
    _refuse(trials, wrong, sources, f"is among many so far from the usual {usual:g}; write all times in one unit")
