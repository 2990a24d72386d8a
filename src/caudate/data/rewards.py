"""Each trial's reward, and the checks that a column of numbers is one: no code, running total or half of an outcome."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from caudate.core.errors import InputError
from caudate.data import codes
from caudate.data.columns import ReadOptions
from caudate.tables.cells import as_number, is_number, key
from caudate.tables.table import Table

_LOSS = re.compile(r"(amount|points|money|trial)?(loss|losses|lose|lost|penalty|punishment|fine)(amount|amt|points)?")
_MIN_ROWS_TO_CHECK = 20
_MIN_ROWS_OF_A_REWARD = 100
"""A column that is called reward is doubted only on this much evidence."""
_CHECKED_FOR_TOTALS = 10_000


def amounts(table: Table, column: str, missed: Sequence[str]) -> np.ndarray:
    """A column of amounts, with NaN for those codes of `missed` that are no amount: -1 may be a loss as well."""
    values = codes.amounts(table, column, missed)
    for code in (as_number(each) for each in missed if is_number(each)):
        if (found := values == code).any() and _stands_apart(code, values, 0 if _is_nines(code) else 3):
            values = np.where(found, np.nan, values)
    return values


def read_rewards(table: Table, columns: dict[str, Any], reading: ReadOptions) -> np.ndarray:
    """The rewards less any losses, with NaN where there was no feedback."""
    reward = amounts(table, columns["reward"], reading.missed)
    if "loss" in columns:
        loss = np.abs(amounts(table, columns["loss"], reading.missed))
        reward = np.where(np.isnan(reward), -loss, reward - np.nan_to_num(loss))
    if np.isnan(reward).all():
        raise InputError(f"{table.name}: the column {columns['reward']!r} holds no reward")
    return reward


def check_rewards(
    table: Table,
    columns: dict[str, Any],
    reading: ReadOptions,
    reward: np.ndarray,
    answered: np.ndarray,
    subject: np.ndarray,
) -> None:
    """Ask about whatever suggests that the rows with a choice would learn from the wrong amounts."""
    column, reward = columns.get("reward"), np.where(answered, reward, np.nan)
    parts = [columns[role] for role in ("reward", "loss") if role in columns]
    for each in [*parts, *columns.get("forgone", ()), *columns.get("payoffs", ())]:
        values = reward if parts == [each] else np.where(answered, amounts(table, each, reading.missed), np.nan)
        if "none" not in reading.missed and not np.isnan(values).all():
            _check_for_codes(table, each, values)
    if column is None:
        return
    if np.isnan(reward).all():
        raise InputError(
            f"{table.name}: no row has both a choice and a reward; if the feedback has rows of its own, keep the rows "
            "of choices with where=, and each takes the reward that follows it"
        )
    if reading.loss is None and "loss" not in columns:
        _check_for_losses(table, column, reward, reading)
    if reading.reward is None and (doubt := _doubt(column, reward, answered, subject)):
        raise InputError(f"{table.name}: the column {column!r} {doubt}, or give reward={column!r} to take it as it is")


def _is_nines(code: float) -> bool:
    return re.fullmatch(r"-9+|9{2,}", f"{code:.15g}") is not None


def _stands_apart(code: float, values: np.ndarray, spans: float) -> bool:
    """Whether the code lies outside the range of the other values, by more than so many times that range."""
    others = values[(values != code) & ~np.isnan(values)]
    if not len(others):
        return False
    low, high = others.min(), others.max()
    return bool(max(low - code, code - high) > spans * (high - low or max(abs(high), abs(code) * (not high))))


def missing_codes(values: np.ndarray) -> np.ndarray:
    """Where a measurement is a number such as -999 that lies far from all the others."""
    ends = () if np.isnan(values).all() else (np.nanmin(values), np.nanmax(values))
    return np.isin(values, [code for code in ends if _is_nines(code) and _stands_apart(code, values, 2)])


def refuse_missing_codes(table: Table, column: str, values: np.ndarray) -> None:
    advice = "name it in missed= if it marks a missing one, or give missed='none'"
    table.refuse(missing_codes(values), column, f"lies far from the other values; {advice}")


def _check_for_codes(table: Table, column: str, values: np.ndarray) -> None:
    for code in (np.nanmin(values), np.nanmax(values)):
        if (_is_nines(code) or code == 9) and _stands_apart(code, values, 0.5 if code <= -99 else 5):
            advice = f"give missed={code:.0f} if it marks a missing one, or missed='none' if it was paid"
            table.refuse(values == code, column, f"lies far from the other amounts; {advice}")


def _doubt(column: str, reward: np.ndarray, answered: np.ndarray, subject: np.ndarray) -> str | None:
    """Why a column that was found by its name may not hold each trial's reward, and what to do."""
    paid = ~np.isnan(reward)
    if (answered & ~paid).sum() >= _MIN_ROWS_TO_CHECK and np.nanmin(reward) == np.nanmax(reward) != 0:
        return "holds one amount or nothing, and an empty cell means no feedback; write 0 where nothing was won"
    if not paid.all():
        reward, subject = reward[paid], subject[paid]
    largest = np.zeros(subject.max() + 1)
    np.maximum.at(largest, subject, np.abs(reward))
    sizes = np.unique(largest[(np.bincount(subject) >= _MIN_ROWS_TO_CHECK) & (largest > 0)])
    if len(sizes) == 2 and np.isclose(sizes[1] / sizes[0], [10, 100, 1000]).any():
        shared = np.intersect1d(*(reward[largest[subject] == size] for size in sizes))
        if not shared.any():
            return f"reaches {sizes[0]:g} for some subjects and {sizes[1]:g} for others; write all in one unit"
    if len(reward) >= (_MIN_ROWS_OF_A_REWARD if key(column) == "reward" else 0) and _is_total(reward, subject):
        return "looks like a running total; name the column of each trial's reward with reward="
    return None


def _is_total(reward: np.ndarray, subject: np.ndarray) -> bool:
    """Whether the amounts rise through several values and hardly fall, or take many more values than their steps do."""
    order = np.argsort(subject, kind="stable")[:_CHECKED_FOR_TOTALS]
    steps, n_values = np.diff(reward[order])[np.diff(subject[order]) == 0], len(np.unique(reward[order]))
    if len(steps) < _MIN_ROWS_TO_CHECK or not steps.any():
        return False
    n_steps = len(np.unique((steps / np.abs(steps).max()).round(9)))
    keeps_rising = n_values > 4 and (steps > 0).sum() >= max(8, 20 * (steps < 0).sum())
    return keeps_rising or n_values > max(4 * n_steps, _MIN_ROWS_TO_CHECK)


def _check_for_losses(table: Table, column: str, reward: np.ndarray, reading: ReadOptions) -> None:
    """A column of losses may or may not have been taken off already. It has if the sums or the signs show it."""
    for name in (name for name in table.columns if name != column and _LOSS.fullmatch(key(name))):
        if (loss := table.numbers_or_none(name, missing=codes.miss_codes(reading.missed))) is None:
            continue
        loss = np.nan_to_num(np.abs(loss))
        lost = (loss > 0) & ~np.isnan(reward)
        gains = (table.numbers_or_none(other) for other in table.columns if other not in (name, column))
        if np.allclose(reward[lost], -loss[lost]) or any(
            gain is not None and np.allclose(reward[lost], np.nan_to_num(gain[lost]) - loss[lost]) for gain in gains
        ):
            continue
        raise InputError(
            f"{table.name} has the column {name!r} beside {column!r}; give loss={name!r} to take it off the rewards, "
            "or loss='none' if they already allow for it"
        )
