"""The running statistics that wrappers gather, which are as much a part of an agent as its weights."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers

from caudate.core.errors import InputError
from caudate.tasks.gymnasium.copies import layers

Statistics = Mapping[str, np.ndarray]
"""By "WRAPPER.N.ATTRIBUTE", where N counts the wrappers of that class from the innermost. The keys are format."""

_MOMENTS = ("mean", "var", "count")


def statistics_of(env: Any, initial: Statistics | None = None) -> dict[str, np.ndarray]:
    """Every running mean and variance, and the numbers in users' observation wrappers that differ from `initial`."""
    found = {}
    for key, owner, name in _places(env):
        value = np.array(getattr(owner, name))
        is_setting = isinstance(owner, gymnasium.Env) and initial and np.array_equal(initial.get(key, ()), value)
        if not is_setting:
            found[key] = value
    return found


def can_have_statistics(env: Any) -> bool:
    return bool(statistics_of(env)) or any(map(_is_users, layers(env)))


def set_statistics(env: Any, statistics: Statistics) -> None:
    """Put the statistics into the wrappers of `env`, which must have those that change observations."""
    places = {key: (owner, name) for key, owner, name in _places(env)}
    named = dict(_named_wrappers(env))
    for key, value in statistics.items():
        wrapper, (prefix, _, name) = key.partition(".")[0], key.rpartition(".")
        if prefix in named:  # The attribute may be None, or absent, until the wrapper's first observation.
            places[key] = named[prefix], name
        if key not in places and "reward" not in wrapper.casefold():
            raise InputError(f"the agent was trained with the wrapper {wrapper}, which this environment lacks")
        if key in places:
            owner, name = places[key]
            old: Any = getattr(owner, name, None)  # A file holds a single number as an array of one.
            shaped = value.reshape(np.shape(old)) if value.size == np.size(old) else value
            setattr(owner, name, shaped.copy()[()])


def set_updating(env: Any, flags: bool | list[bool]) -> list[bool]:
    """Let the wrappers' statistics change, or hold them still. Returns what each wrapper did before."""
    gathering = [layer for layer in layers(env) if hasattr(type(layer), "update_running_mean")]
    before = [layer.update_running_mean for layer in gathering]
    for layer, flag in zip(gathering, [flags] * len(gathering) if isinstance(flags, bool) else flags, strict=True):
        layer.update_running_mean = flag
    return before


def reward_scale(env: Any) -> float:
    """What `NormalizeReward` divides rewards by at present."""
    scaling = (layer for layer in layers(env) if isinstance(layer, wrappers.NormalizeReward))
    return math.prod(math.sqrt(layer.return_rms.var + layer.epsilon) for layer in scaling)


def _places(env: Any) -> Iterator[tuple[str, Any, str]]:
    """Each statistic's key, and the object and attribute that hold it."""
    for prefix, layer in _named_wrappers(env):
        for name, value in vars(layer).items():
            if all(_is_numeric(getattr(value, "__dict__", {}).get(moment)) for moment in _MOMENTS):
                yield from ((f"{prefix}.{name}.{moment}", value, moment) for moment in _MOMENTS)
            elif _is_users(layer) and _is_numeric(value):
                yield f"{prefix}.{name}", layer, name


def _named_wrappers(env: Any) -> Iterator[tuple[str, Any]]:
    classes: list[str] = []
    for layer in reversed(layers(env)[:-1]):
        yield f"{type(layer).__name__}.{classes.count(type(layer).__name__)}", layer
        classes.append(type(layer).__name__)


def _is_users(layer: Any) -> bool:
    is_library = layer.__module__.startswith(("gymnasium.", "caudate."))
    return isinstance(layer, gymnasium.ObservationWrapper) and not is_library


def _is_numeric(value: Any) -> bool:
    return isinstance(value, int | float | np.number | np.ndarray) and np.asarray(value).dtype.kind in "iuf"
