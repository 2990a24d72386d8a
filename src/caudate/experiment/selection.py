"""`select`: the selection circuit on its own, integrated in time from rest to equilibrium."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from caudate.core.checks import check_array, check_mapping, check_number
from caudate.core.errors import InputError
from caudate.core.fields import checked_settings
from caudate.core.result import Result
from caudate.core.words import aligned, joined
from caudate.experiment.treatments import CONTROL, Treatments, checked_groups, read_groups, with_groups
from caudate.learners.circuits.selection import THRESHOLDS, Circuit, firing
from caudate.learners.dopamine import Dopamine

if TYPE_CHECKING:
    import pandas as pd

MAX_CHANNELS = 200
_RATE = 25.0  # Per second.
_RESTING, _ACTIVE, _SHOWN_BEFORE = 600, 800, 50  # Milliseconds. A disturbance falls by 1/e every 40.


class Nuclei(Circuit):
    """The circuit with a column of values, one for each group, in place of each parameter."""

    name = "the selection circuit"
    reads_tonic = True
    tonic, snc_tonic = Dopamine.tonic, 1.0

    def __init__(self, settings: list[dict[str, Any]]) -> None:
        vars(self).update({name: np.array([[each[name]] for each in settings]) for name in settings[0]})

    def integrate(self, saliences: np.ndarray) -> np.ndarray:
        """da/dt = 25 (input − a), by Euler's method. Returns firing as (ms, populations, groups, channels)."""
        intact = np.array([getattr(self, population) for population in THRESHOLDS])
        thresholds: Any = np.array(list(THRESHOLDS.values()))[:, None, None]
        activation = np.zeros((*intact.shape[:2], len(saliences)))
        firings = np.empty((_RESTING + _ACTIVE, *activation.shape))
        n_steps = math.ceil(len(saliences) / 20)  # More channels make the loop through the STN stiffer.
        for time in np.repeat(np.arange(len(firings)), n_steps):
            salience = saliences * (time >= _RESTING)
            firings[time] = d1, d2, stn, gpe, _ = intact * firing(activation, thresholds)
            all_stn = stn.sum(axis=1, keepdims=True)
            striatum = self.into_d1(salience), self.into_d2(salience)
            inputs = (
                *striatum,
                self.into_stn(salience, gpe),
                self.into_gpe(all_stn, d2),
                self.into_gpi(all_stn, d1, gpe),
            )
            activation += _RATE / 1000 / n_steps * (np.array(inputs) - activation)
        return firings[_RESTING - _SHOWN_BEFORE :]


@dataclass(frozen=True, eq=False)
class SelectionResult(Result):
    """The circuit's response. Channels count from 1, and time is in seconds from the saliences' onset."""

    kind = "selection"
    settings: Mapping[str, Any]
    groups: list[str]
    firings: np.ndarray
    """(times, populations, groups, channels)"""

    @property
    def times(self) -> np.ndarray:
        return (np.arange(len(self.firings)) - _SHOWN_BEFORE) / 1000

    @property
    def gpi(self) -> np.ndarray:
        """The output at equilibrium: for each channel, or with treatments for each group and channel."""
        return self.firings[-1, -1] if len(self.groups) > 1 else self.firings[-1, -1, 0]

    @cached_property
    def activity(self) -> pd.DataFrame:
        """A row for each time, group and channel, with the firing of each population."""
        import pandas as pd

        time, group, channel = np.indices(self.firings[:, 0].shape).reshape(3, -1)
        keys = {"treatment": np.array(self.groups)[group], "channel": channel + 1, "time": self.times[time]}
        return pd.DataFrame(keys | {name: self.firings[:, k].ravel() for k, name in enumerate(THRESHOLDS)})

    @cached_property
    def channels(self) -> pd.DataFrame:
        """The same at equilibrium, with each channel's salience and whether it is selected."""
        last = self.activity.tail(self.firings[0, 0].size).drop(columns="time").reset_index(drop=True)
        last.insert(2, "salience", np.tile(self.settings["saliences"], len(self.groups)))
        return last.assign(selected=last["gpi"] < self.settings["threshold"])

    def summary(self) -> str:
        lines = ["The selection circuit, with saliences " + _listed(self.settings["saliences"], "g")]
        rows = [["group", "GPi", "selects"]]
        for group, gpi in zip(self.groups, self.firings[-1, -1], strict=True):
            chosen = 1 + np.flatnonzero(gpi < self.settings["threshold"])
            selected = f"channel{'s' * (len(chosen) > 1)} {_listed(chosen, 'd')}" if len(chosen) else "nothing"
            rows.append([group, _listed(gpi, ".4f"), selected])
        return joined([*lines, *aligned((row[len(self.groups) == 1 :] for row in rows), str.ljust)])

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"channels": self.channels, "activity": self.activity}

    def facts(self) -> Mapping[str, Any]:
        return {"channels": self.channels}


def select(
    saliences: Sequence[float],
    params: Mapping[str, Any] | None = None,
    *,
    treatments: Treatments = None,
    threshold: float = 0.1,
) -> SelectionResult:
    """Run the Gurney-Prescott-Redgrave circuit on its own, and see which channels it selects.

    Args:
        saliences: The input to each channel, from 0 to 1.
        params: One value for each of the circuit's parameters that is not to keep its default.
        treatments: Lesions or drugs in words, as in `simulate`. Each is a group, after an untreated control.
        threshold: A channel is selected when its GPi fires less than this.

    Returns:
        A `SelectionResult`, with each population's firing over time and at equilibrium.

    Example:
        >>> cd.select([0.2, 0.7]).channels["selected"].tolist()
        [False, True]
    """
    if check_array("saliences", saliences).ndim != 1 or not 1 <= len(saliences) <= MAX_CHANNELS:
        raise InputError(f"saliences must be a list of 1 to {MAX_CHANNELS} numbers, one for each channel")
    given = [check_number("a salience", salience, 0, 1) for salience in saliences]
    values = checked_settings(Nuclei, check_mapping("params", params))
    groups = checked_groups(read_groups(treatments, Nuclei), Nuclei)
    if any(change.is_timed or not isinstance(change.value, float) for group in groups for change in group.changes):
        raise InputError(
            "the selection circuit makes one choice, so a treatment cannot name events, trials or a schedule"
        )
    settings = {"saliences": given, "params": values, "threshold": check_number("threshold", threshold, 0, 1)}
    settings |= {"treatments": {group.name: group.text for group in groups}}
    firings = Nuclei(with_groups([values], groups, ())).integrate(np.array(given))
    return SelectionResult(settings, [group.name for group in groups] or [CONTROL], firings)


def _listed(numbers: Any, form: str) -> str:
    return ", ".join(format(number, form) for number in numbers)
