"""Recorded columns that are tied to a learner's quantities."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from caudate.core.errors import InputError, unknown_name
from caudate.core.fields import Column, Parameter, declarations, public_name, settable
from caudate.data.trial_columns import OUTCOMES, source_columns
from caudate.data.trial_signals import SubjectSignal, check_varies, signal_values, subject_signals
from caudate.data.trials import Trials
from caudate.experiment.signals.noise import SignalNoise
from caudate.experiment.signals.options import SignalOptions, signal_name
from caudate.experiment.signals.parameters import readout_parameters
from caudate.learners.observations.quantities import ERROR, VALUE, quantities_of
from caudate.learners.regressors import CentredColumn

_TAKEN = ("choice", "choices", "misses")
"""The names of other parts of a likelihood."""


@dataclass(frozen=True, eq=False)
class TiedSignal:
    """The arrays have an entry for each row of the trials."""

    name: str
    column: str
    quantity: str
    stage: int
    title: str
    """The quantity's column in a replay's table, which names the stage if there are two."""
    values: np.ndarray
    """NaN where the signal is not scored."""
    rewards: np.ndarray
    """The part of the quantity that is reward. It is 0 for any but the error."""
    subjects: Mapping[int, SubjectSignal]

    def noise(self, subject: int) -> SignalNoise:
        own = self.subjects[subject]
        return SignalNoise(own.values[:, None], own.bounds, own.nuisance, without=["gain_drift"])

    def check_names(self, given: Iterable[str], known: Collection[str]) -> None:
        """Both are parameters without the signal's name."""
        if unknown := [name for name in given if name not in known]:
            raise unknown_name(
                "parameter", f"{self.name}_{unknown[0]}", sorted(f"{self.name}_{name}" for name in known)
            )

    def parameters(self, size: float = 1.0) -> dict[str, Parameter]:
        """Those of the readout, without the signal's name. `size` is the range of the quantity."""
        signals, subjects = [own.values[:, None] for own in self.subjects.values()], self.subjects.values()
        signals = [each for each in signals if np.nanstd(each)] or [np.array([[-1.0], [1.0]])]  # It is yet to be drawn.
        parameters = readout_parameters(signals, size, sessions=any(len(own.bounds) > 2 for own in subjects))
        unused = ["gain_drift", *["expectation_gain"] * (self.quantity != ERROR)]
        return {name: each for name, each in parameters.items() if name not in unused}


def tie_signals(cls: Any, trials: Trials, options: SignalOptions, *, drawn: bool = False) -> list[TiedSignal]:
    """Signals that are to be `drawn` need not be in the trials yet."""
    table, signals = trials.table, list[TiedSignal]()
    steps = trials.transitions_of_row
    for given, title in options.quantities.items():
        column = table.find(given) or given if drawn else table.column(given)
        _check_column(cls, trials, options, signal_name(given), column, signals)
        quantity, stage = _quantity_and_stage(cls, title, trials.n_stages)
        rows = trials.transitions.rows[steps[:, stage]]
        usable = (rows["action"] >= 0) & ((quantity == VALUE) | ~np.isnan(rows["reward"]))
        values = signal_values(trials, column, usable) if column in table.columns else np.where(usable, 0.0, np.nan)
        subjects = subject_signals(trials, values, options.nuisance)
        if not drawn:
            check_varies(trials, column, values, subjects)
        rewards = np.where(~np.isnan(values) & (quantity == ERROR), rows["reward"], 0.0)
        title = f"stage{stage + 1}_{quantity}" if trials.n_stages > 1 else quantity
        signals.append(TiedSignal(signal_name(given), column, quantity, stage, title, values, rewards, subjects))
    return signals


def _quantity_and_stage(cls: Any, title: str, n_stages: int) -> tuple[str, int]:
    """A quantity without a stage is the last one's."""
    known = {quantity: (quantity, n_stages - 1) for quantity in quantities_of(cls)}
    for stage in range(n_stages if n_stages > 1 else 0):
        known |= {f"stage{stage + 1}_{quantity}": (quantity, stage) for quantity in quantities_of(cls)}
    if (spelt := re.sub(r"[ -]", "_", title)) not in known:
        raise unknown_name(f"quantity of {cls.name}", title, known)
    return known[spelt]


def _check_column(
    cls: Any, trials: Trials, options: SignalOptions, name: str, column: str, others: list[TiedSignal]
) -> None:
    """A column that helped to predict itself would fit perfectly."""
    read = [
        source
        for own, each in declarations(cls, Column).items()
        for source in source_columns(trials, each.source if isinstance(each, CentredColumn) else own, each)
    ]
    faults = {
        "holds the choices or the rewards": column in map(trials.settings.get, OUTCOMES),
        f"is one that {cls.name} reads or explains already": column in read,
        "is a nuisance column too": column in map(trials.table.find, options.nuisance),
        "is given twice": any(column == each.column for each in others),
        f"needs another name, since {name!r} is taken": name in (*_TAKEN, *(each.name for each in others)),
    }
    for fault in filter(faults.get, faults):
        raise InputError(f"the column {column!r} cannot be a signal: it {fault}")
    for parameter in map(public_name, settable(cls)):
        if options.owner(parameter)[0] == name:
            raise InputError(f"{cls.name} has a parameter {parameter}, so the signal {column!r} needs another name")
