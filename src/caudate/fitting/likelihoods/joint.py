"""The likelihood of choices together with recorded signals, each of which follows a quantity of the learner."""

from __future__ import annotations

import copy
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from caudate.core.fields import by_declared_name
from caudate.data.trials import Trials
from caudate.experiment.replay.signal_columns import ReadOut, with_drawn_signals, with_signal_columns
from caudate.experiment.replay.table import trial_table
from caudate.experiment.signals.options import SignalOptions
from caudate.experiment.signals.parameters import PRIORS, READOUT, free_session_priors
from caudate.experiment.signals.ties import TiedSignal, tie_signals
from caudate.fitting.likelihoods.base import FreeParameter, Likelihood, LogLikelihoodFunction
from caudate.fitting.likelihoods.choices import ChoiceLikelihood
from caudate.fitting.likelihoods.conditions import check_readout_splits, check_splits
from caudate.fitting.likelihoods.joint_function import JointFunction, Subset, parts_of
from caudate.fitting.likelihoods.readout import Readout, in_force
from caudate.fitting.likelihoods.regression import REGRESSED
from caudate.learners.composition import for_fitting
from caudate.learners.observations.quantities import ERROR, keeping


class Recorded(NamedTuple):
    """One signal of one subject."""

    readout: Readout
    steps: np.ndarray
    """Its trials' places among the subject's transitions."""

    def early(self, n_steps: int) -> Recorded:
        if (n_trials := np.searchsorted(self.steps, n_steps)) == len(self.steps):
            return self
        noise = self.readout.noise.early((n_trials - 0.5) / len(self.steps))
        # The later trials are unobserved, so any quantity will do for them.
        return Recorded(replace(self.readout, noise=noise), np.minimum(self.steps, n_steps - 1))


class JointLikelihood(ChoiceLikelihood):
    """As `ChoiceLikelihood`, where the parameters that are named may be a signal's."""

    has_signal = True

    def __init__(
        self,
        learner: Any,
        trials: Trials,
        params: Mapping[str, Any],
        named: Collection[str],
        split: Mapping[str, str],
        suffix: str,
        options: SignalOptions,
    ) -> None:
        named = dict.fromkeys(named)
        super().__init__(learner, trials, options.own(None, params), options.own(None, named), split, suffix)
        self.signal_options, self.signals = options, tie_signals(self.cls, trials, options)
        self.names, self.quantities = [each.name for each in self.signals], [each.quantity for each in self.signals]
        self.scored += tuple(self.names)
        self.regressed = [f"{signal}_{name}" for signal in self.names for name in REGRESSED]
        self.recorded: list[dict[int, Recorded]] = [{} for _ in self.subjects]
        """For each subject, by the signal's place."""
        self.signal_nulls: dict[str, float] = {}
        """Each signal's highest log-likelihood with no response."""
        columns = [] if self.transitions.columns is None else [self.transitions.columns]
        for place, signal in enumerate(self.signals):
            self._add_parameters(signal, options.own(signal.name, named), options.own(signal.name, split))
            self._add_recordings(place, signal, params)
            columns.append(np.where(trials.stage == signal.stage, signal.values[trials.row_of], np.nan))
        self.transitions = self.transitions._replace(columns=np.ascontiguousarray(np.column_stack(columns)))

    @property
    def keeping_cls(self) -> Any:
        """The learner with an observation for each signal, which keeps its quantity."""
        return for_fitting(keeping(self.cls, tuple(self.quantities)))

    def function(self, fixed: Mapping[str, Any], free: Sequence[FreeParameter]) -> LogLikelihoodFunction:
        return JointFunction(self, fixed, free).evaluate

    def value_function(self, fixed: Mapping[str, Any], free: Sequence[FreeParameter]) -> LogLikelihoodFunction:
        return partial(JointFunction(self, fixed, free).evaluate, differentiate=False)

    def regression(
        self, fixed: Mapping[str, Any], free: Sequence[FreeParameter], low: np.ndarray, high: np.ndarray
    ) -> LogLikelihoodFunction:
        return partial(JointFunction(self, fixed, free).regress, low=low, high=high)

    def take(self, subjects: np.ndarray, fraction: float = 1.0) -> JointLikelihood:
        part = cast(JointLikelihood, super().take(subjects, fraction))
        vars(part).pop("signals", None)
        part.recorded = [
            {place: each.early(length) for place, each in self.recorded[subject].items()}
            for subject, length in zip(subjects, np.diff(part.transitions.bounds), strict=True)
        ]
        return part

    def table(self, fixed: Mapping[str, Any], free: Sequence[FreeParameter], points: np.ndarray) -> pd.DataFrame:
        return with_signal_columns(*self._read_out(self.trials, self.signals, fixed, free, points))

    mean_table, pointwise = Likelihood.mean_table, Likelihood.pointwise

    def simulate(
        self, fixed: Mapping[str, Any], free: Sequence[FreeParameter], points: np.ndarray, seed: int
    ) -> Trials:
        """New choices, and new signals without drift."""
        part = parts_of(None, self.signal_options, fixed, free)[0]
        trials = super().simulate(part.fixed, part.free, points[:, part.places], seed)
        signals = tie_signals(self.cls, trials, self.signal_options._replace(nuisance=()), drawn=True)
        return with_drawn_signals(trials, self._read_out(trials, signals, fixed, free, points)[1], seed)

    def predict(
        self, fixed: Mapping[str, Any], free: Sequence[FreeParameter], points: np.ndarray, seed: int
    ) -> tuple[Trials, np.ndarray]:
        part = parts_of(None, self.signal_options, fixed, free)[0]
        return super().predict(part.fixed, part.free, points[:, part.places], seed)

    def has_same_data(self, other: Likelihood) -> bool:
        if not (isinstance(other, JointLikelihood) and super().has_same_data(other)):
            return False
        theirs = {each.name: each.values for each in other.signals}
        return all(np.array_equal(each.values, theirs.get(each.name, []), equal_nan=True) for each in self.signals)

    def settings(self) -> Mapping[str, Any]:
        quantities, nuisance = self.signal_options
        return {**super().settings(), "signals": dict(quantities), "nuisance": list(nuisance)}

    def _add_parameters(self, signal: TiedSignal, named: Collection[str], split: Mapping[str, str]) -> None:
        """Those of the readout, and a copy of each of the learner's that is named for this signal."""
        check_readout_splits(self.trials, signal.name, split)
        check_splits(self._spec(0), self.trials, {name: each for name, each in split.items() if name not in READOUT})
        own = self._readout_parameters(signal)
        free_session_priors(own, split)
        signal.check_names(named, [*own, *self.signal_options.own(None, self.parameters).keys() - set(READOUT)])
        learning = [name for name in named if name not in own]
        own |= {name: copy.copy(self.parameters[name]) for name in learning}
        self.parameters = {**self.parameters, **{f"{signal.name}_{name}": each for name, each in own.items()}}
        self.offsets, self.defaults = (
            {**table, **{f"{signal.name}_{name}": table[name] for name in learning if name in table}}
            for table in (self.offsets, self.defaults)
        )

    def _readout_parameters(self, signal: TiedSignal) -> dict[str, Any]:
        """An error has the scale of the rewards. Any other quantity is measured, at the learner's defaults."""
        if signal.quantity == ERROR:
            return signal.parameters(self.reward_scale)
        defaults = {name: self.default(name) for name in self.signal_options.own(None, self.parameters)}
        table = trial_table(self.cls, self.trials, [by_declared_name(self.cls, defaults | self.options)])
        quantity = table[signal.title][~np.isnan(signal.values)]
        sd = float(quantity.std(ddof=0)) or self.reward_scale
        parameters = signal.parameters(4 * sd)
        (low, high), reach = (
            cast(Any, parameters["offset"].usual),
            2 * np.nanstd(signal.values) * abs(quantity.mean()) / sd,
        )
        parameters["offset"].usual = (float(low - reach), float(high + reach))
        return parameters

    def _add_recordings(self, place: int, signal: TiedSignal, params: Mapping[str, Any]) -> None:
        trials, levels, nulls = self.trials, self._levels_by_row(), np.zeros(len(self.subjects))
        steps = trials.transitions_of_row[:, signal.stage]
        priors = {name: title for name in PRIORS if (title := f"{signal.name}_{name}") in self.parameters}
        scales = {
            name: self.parameters[title].check(title, params.get(title, self.default(title)))
            for name, title in priors.items()
        }
        for subject, (rows, *_) in signal.subjects.items():
            own_levels = {column: each[rows] for column, each in levels.items()}
            readout = Readout(signal.noise(subject), signal.rewards[rows, None], levels=own_levels)
            self.recorded[subject][place] = Recorded(readout, steps[rows] - trials.transitions.bounds[subject])
            nulls[subject] = readout.null_log_likelihood(scales)
        self.null_log_likelihood, self.signal_nulls[signal.name] = self.null_log_likelihood + nulls, nulls.sum()

    def _levels_by_row(self) -> dict[str, np.ndarray]:
        return {column: np.array(names)[self.trials.levels(column)[0]] for column, names in self._levels.items()}

    def _read_out(
        self,
        trials: Trials,
        signals: Sequence[TiedSignal],
        fixed: Mapping[str, Any],
        free: Sequence[FreeParameter],
        points: np.ndarray,
    ) -> tuple[pd.DataFrame, list[ReadOut]]:
        """The replay of the learner that chooses, and what predicts each signal. `trials` have these data's design."""

        def replayed(part: Subset) -> pd.DataFrame:
            values = self._parameter_values(part.fixed, part.free, points[:, part.places])
            return trial_table(self.cls, trials, [values], self._setting)

        choosing = parts_of(None, self.signal_options, fixed, free)[0]
        table, levels, read = replayed(choosing), self._levels_by_row(), []
        for signal in signals:
            learner, readout = parts_of(signal.name, self.signal_options, fixed, free)
            values = dict(readout.fixed)
            for each, k in zip(readout.free, readout.places, strict=True):
                applies = in_force(each, levels, len(trials))
                values[each.parameter] = np.where(applies, points[trials.subject, k], values.get(each.parameter, 0.0))
            read.append(ReadOut(signal, table if learner == choosing else replayed(learner), values))
        return table, read
