"""The values that users give to parameters: single values, sweeps, schedules, and one for each subject or row."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from caudate.core.checks import check_array, check_count, check_memory, check_number
from caudate.core.compile import rule
from caudate.core.errors import InputError, unknown_name
from caudate.core.fields import Count, Option, by_declared_name, public_name, settable

SHAPES = ("linear", "exponential", "harmonic")
_SCHEDULE = np.dtype([("parameter", "i8"), ("shape", "i8"), ("start", "f8"), ("end", "f8"), ("over", "f8")])
_Check = Callable[[Any, str, Any], Any]
"""Takes a declaration, its public name and what was given, and returns the checked value."""


def checked_value(declared: Any, name: str, value: Any) -> Any:
    """One value, or a schedule, checked against its declaration."""
    if isinstance(value, str) and ":" in value and not isinstance(declared, Option):
        value = Schedule.parse(value)
    if not isinstance(value, Schedule):
        return declared.check(name, value)
    if isinstance(declared, Count | Option):
        raise InputError(f"{name} cannot follow a schedule, since it does not change smoothly")
    declared.check(name, value.start)
    declared.check(name, value.end)
    return value


def checked_columns(cls: type, params: Mapping[str, Any], lengths: Mapping[str, int]) -> dict[str, Any]:
    """A value for every parameter and option, or an array of one of the `lengths`, such as {"rows": 100}."""

    def check_column(declared: Any, name: str, given: Any) -> np.ndarray:
        column = check_array(name, given)
        if column.dtype.kind not in "iuf" or column.ndim != 1 or len(column) not in lengths.values():
            allowed = " or of the ".join(f"{length:,} {unit}" for unit, length in lengths.items())
            raise InputError(f"{name} takes one number, or a number for each of the {allowed}")
        for value in np.unique(column) if isinstance(declared, Count) else (column.min(), column.max()):
            declared.check(name, value)
        return column

    return _checked(cls, params, lambda declared, name, given: declared.check(name, given), check_column)


def _checked(cls: type, params: Mapping[str, Any], check_one: _Check, check_several: _Check) -> dict[str, Any]:
    """Every parameter and option by its declared name: the given ones, checked, and then the others' defaults."""
    known, values = settable(cls), {}
    for name, given in by_declared_name(cls, dict(params)).items():
        declared, label = known[name], public_name(name)
        if isinstance(given, str) or not np.iterable(given):
            values[name] = check_one(declared, label, given)
        elif not isinstance(declared, Option):
            values[name] = check_several(declared, label, given)
        elif len(words := list(given)) == 1:
            values[name] = check_one(declared, label, words[0])
        else:
            raise InputError(
                f"{label} is an option, and takes one value at a time; to compare values, list the learner once for "
                f"each, with ({label}=VALUE) after its name"
            )
    return values | {name: declared.default for name, declared in known.items() if name not in values}


def parameter_grid(
    cls: type, params: Mapping[str, Any], cohort: bool = False
) -> tuple[list[dict[str, Any]], dict[str, list[Any]]]:
    """Returns a full, checked setting for each combination of values, and the values of each swept parameter."""

    def check_sweep(declared: Any, name: str, given: Any) -> Any:
        if isinstance(given, Mapping | Set | Iterator):  # Not a list of values, so the declaration refuses it.
            return declared.check(name, given)
        if not len(given):
            raise InputError(f"{name} is given no values")
        return [checked_value(declared, name, each) for each in given]

    checked = _checked(cls, params, checked_value, check_sweep)
    swept = {name: value for name, value in checked.items() if isinstance(value, list)}
    values = {name: swept.get(name, [checked[name]]) for name in settable(cls)}
    if cohort:
        if len(set(map(len, swept.values()))) != 1:
            raise InputError("a cohort needs lists of one length, with a value for each individual")
        shared = {name: each[0] for name, each in values.items()}
        return [shared | dict(zip(swept, each, strict=True)) for each in zip(*swept.values(), strict=True)], swept
    n_settings = math.prod(map(len, values.values()))
    check_memory(f"a grid of {n_settings:,} settings", 1000 * n_settings)
    values = swept | values  # The first parameter that was given a list changes most slowly.
    return [dict(zip(values, each, strict=True)) for each in itertools.product(*values.values())], swept


def first_value(value: Any) -> Any:
    return value.start if isinstance(value, Schedule) else value


def last_value(value: Any) -> Any:
    return value.end if isinstance(value, Schedule) else value


def printable(value: Any) -> Any:
    """A schedule as the text that `Schedule.parse` reads; any other value as it is."""
    return str(value) if isinstance(value, Schedule) else value


@dataclass(frozen=True)
class Schedule:
    """A value that goes from `start` to `end` and then stays.

    Args:
        start: The value on the first step or episode.
        end: The final value.
        shape: What changes evenly: the value ("linear"), its logarithm ("exponential") or its reciprocal ("harmonic").
        over: The steps or episodes that the change takes, whichever the run is measured in; by default, all of them.

    Example:
        >>> exploration = cd.Schedule(1.0, 0.05, "exponential", over=500)
        >>> runs = cd.simulate("q-learning", "t-maze", {"epsilon": exploration}, steps=1000)
        >>> runs.settings["params"]["epsilon"]
        '1.0:0.05:exponential:500'
    """

    start: float
    end: float
    shape: str = "linear"
    over: int | None = None

    def __post_init__(self) -> None:
        ends = check_number("a schedule's start", self.start), check_number("a schedule's end", self.end)
        if self.shape not in SHAPES:
            raise unknown_name("shape of schedule", self.shape, SHAPES)
        if self.shape != "linear" and min(ends) <= 0:
            raise InputError(f"a schedule of {self.shape} shape must start and end above 0")
        if self.over is not None:
            check_count("a schedule's length", self.over)

    @classmethod
    def parse(cls, text: str) -> "Schedule":
        """Read START:END, START:END:SHAPE or START:END:SHAPE:OVER."""
        parts = [part.strip().lower() for part in text.split(":")]
        try:
            start, end, *over = map(float, parts[:2] + parts[3:4])
        except ValueError:
            parts = []
        if not 2 <= len(parts) <= 4:
            raise InputError(f"{text!r} is not a number or a schedule such as 1:0.05 or 1:0.05:exponential:5000")
        return cls(start, end, *parts[2:3], *(check_count("a schedule's length", length) for length in over))  # type: ignore[arg-type]

    def __str__(self) -> str:
        return f"{self.start!r}:{self.end!r}:{self.shape}" + (f":{int(self.over)}" if self.over else "")


def schedule_table(settings: list[dict[str, Any]], names: list[str], length: int) -> np.ndarray:
    """A row for each setting, and a column for each parameter that any of them schedules."""
    indices = [index for index, name in enumerate(names) if any(isinstance(each[name], Schedule) for each in settings)]
    table = np.zeros((len(settings), len(indices)), _SCHEDULE)
    for row, setting in enumerate(settings):
        for column, index in enumerate(indices):
            value = setting[names[index]]
            schedule = value if isinstance(value, Schedule) else Schedule(value, value)
            table[row, column] = (
                index,
                SHAPES.index(schedule.shape),
                schedule.start,
                schedule.end,
                schedule.over or max(length - 1, 1),
            )
    return table


@rule(inline=False)
def apply_schedules(schedules: np.ndarray, clock: int, parameters: np.ndarray) -> None:
    """Set one run's scheduled parameters for the step or episode `clock`."""
    for column in range(len(schedules)):
        schedule = schedules[column]
        fraction = clock / schedule.over
        if fraction >= 1.0:
            value = schedule.end
        elif schedule["shape"] == 0:
            value = schedule.start + fraction * (schedule.end - schedule.start)
        elif schedule["shape"] == 1:
            value = schedule.start * (schedule.end / schedule.start) ** fraction
        else:
            value = 1.0 / (1.0 / schedule.start + fraction * (1.0 / schedule.end - 1.0 / schedule.start))
        parameters[schedule.parameter] = value
