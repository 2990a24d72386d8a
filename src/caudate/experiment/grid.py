"""The settings of a simulation: every combination of the parameters that are given several values."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from caudate.core.errors import InputError, check_memory
from caudate.core.fields import Count, Option, by_declared_name, public_name, settable
from caudate.experiment.schedule import Schedule


def parameter_grid(
    learner: type, params: Mapping[str, Any], cohort: bool = False
) -> tuple[list[dict[str, Any]], dict[str, list[Any]]]:
    """A full, checked setting for each combination, and the values of each parameter that is swept."""
    known = settable(learner)
    values = {name: [declared.default] for name, declared in known.items()}
    swept = {}
    for name, given in by_declared_name(learner, dict(params)).items():
        several = isinstance(given, list | tuple | range) or np.ndim(given) > 0
        values[name] = [checked_value(known[name], public_name(name), each) for each in (given if several else [given])]
        if not values[name]:
            raise InputError(f"{public_name(name)} is given no values")
        if isinstance(known[name], Option) and len(values[name]) > 1:
            raise InputError(f"{public_name(name)} is an option, and takes one value in each simulation")
        if several and not isinstance(known[name], Option):
            swept[name] = values[name]
    if cohort:
        if len(set(map(len, swept.values()))) != 1:
            raise InputError("a cohort needs lists of one length, with a value for each individual")
        alike = {name: each[0] for name, each in values.items()}
        return [alike | dict(zip(swept, each, strict=True)) for each in zip(*swept.values(), strict=True)], swept
    n_settings = math.prod(map(len, values.values()))
    check_memory(f"a grid of {n_settings:,} settings", 1000 * n_settings)
    values = swept | values  # The first parameter that was given a list changes most slowly.
    return [dict(zip(values, each, strict=True)) for each in itertools.product(*values.values())], swept


def first_value(value: Any) -> Any:
    return value.start if isinstance(value, Schedule) else value


def last_value(value: Any) -> Any:
    return value.end if isinstance(value, Schedule) else value


def printable(value: Any) -> Any:
    """A schedule as the text that gives it again."""
    return str(value) if isinstance(value, Schedule) else value


def checked_value(declared: Any, name: str, value: Any) -> Any:
    if isinstance(value, str) and ":" in value and not isinstance(declared, Option):
        value = Schedule.parse(value)
    if not isinstance(value, Schedule):
        return declared.check(name, value)
    if isinstance(declared, Count | Option):
        raise InputError(f"{name} cannot follow a schedule, since it does not change smoothly")
    declared.check(name, value.start)
    declared.check(name, value.end)
    return value
