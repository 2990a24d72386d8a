"""`JointFit`: a fit to choices and recorded signals, with each part reported apart."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from caudate.core.words import counted, joined
from caudate.fitting.likelihoods.joint import JointLikelihood
from caudate.fitting.likelihoods.joint_function import JointFunction
from caudate.fitting.result import Fit
from caudate.fitting.shifted_null import ShiftedNull, SignalCandidates, against_shifts, spread_settings
from caudate.learners.observations.quantities import ERROR


@dataclass(frozen=True, eq=False)
class JointFit(Fit):
    """What `fit` returns with `signals`."""

    likelihood: JointLikelihood

    @property
    def p_shifted(self) -> dict[str, float]:
        """For each signal, the p value of its quantity beyond the reward, against a null that keeps its slow structure.

        It is NaN if the model has nothing there that differs from reward and drift.
        """
        return {name: null.group for name, null in self._nulls.items()}

    @cached_property
    def subjects(self) -> pd.DataFrame:
        """As for choices, with each part of the log-likelihood, and each signal's `p_shifted`."""
        columns = [f"log_likelihood_{part}" for part in self.parts]
        parts = self.trials[columns].groupby(self.likelihood.trials.subject).sum(min_count=1)
        tests = {f"p_shifted_{name}": null.subjects for name, null in self._nulls.items()}
        return pd.concat([super().subjects, parts], axis=1).assign(**tests)

    @property
    def verdict(self) -> str:
        """A line for each signal, on whether the evidence for its quantity survives that null."""
        lines = []
        for signal in self.likelihood.signals:
            tested = "an expectation" if signal.quantity == ERROR else signal.title
            if verdict := self._nulls[signal.name].verdict(f"{tested} in {signal.name}"):
                lines.append(verdict)
        return joined(lines)

    def summary(self) -> str:
        return joined([super().summary(), self.verdict])

    def facts(self) -> Mapping[str, Any]:
        return {**super().facts(), "p_shifted": self.p_shifted}

    def _describe_parts(self) -> list[str]:
        likelihood, lines = self.likelihood, super()._describe_parts()
        for signal in likelihood.signals:
            n_trials = counted(np.count_nonzero(~np.isnan(signal.values)), "trial")
            sessions = counted(sum(len(each.bounds) - 1 for each in signal.subjects.values()), "session")
            lines.append(
                f"{signal.name} follows {signal.title} on {n_trials} in {sessions}; "
                f"drift and noise alone give {likelihood.signal_nulls[signal.name]:,.4f}"
            )
        return lines

    @cached_property
    def _nulls(self) -> dict[str, ShiftedNull]:
        function = JointFunction(self.likelihood, self.space.fixed, self.space.free_parameters)
        return {
            name: against_shifts(self._candidates(function, place), self.settings["seed"])
            for place, name in enumerate(self.likelihood.names)
        }

    def _candidates(self, function: JointFunction, place: int) -> Iterator[SignalCandidates | None]:
        """The reward is regressed out for any quantity, since a chosen value would predict it."""
        likelihood, learner, fixed = self.likelihood, function.passes[place], function.readouts[place].fixed
        settings, transitions = spread_settings(self.space, learner.part.places), likelihood.transitions
        for subject, recorded in enumerate(likelihood.recorded):
            if place not in recorded or 0 in (fixed.get("gain"), fixed.get("expectation_gain")):
                yield None
                continue
            readout, steps = recorded[place]
            quantities = learner.run(subject, settings, {place: steps})[1][place][..., 0]
            last_stage = steps + likelihood.trials.n_stages - 1 - likelihood.signals[place].stage
            paid = np.nan_to_num(transitions.rows["reward"][transitions.bounds[subject] + last_stage])
            yield SignalCandidates(readout, quantities, paid[:, None], np.ones((1, 1, 1)))
