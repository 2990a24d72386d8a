"""`SignalFit`: a fit to a recording, with its test against shifted trials."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from caudate.core.words import joined
from caudate.fitting.likelihoods.signals import SignalLikelihood
from caudate.fitting.result import Fit
from caudate.fitting.shifted_null import ShiftedNull, shifted_null


@dataclass(frozen=True, eq=False)
class SignalFit(Fit):
    """What `fit_signal` returns."""

    likelihood: SignalLikelihood

    @property
    def p_shifted(self) -> float:
        """The p value, over all subjects, of the model's expectation against a null that keeps the slow structure.

        It is NaN if the model has no expectation, or none that differs from drift.
        """
        return self._null.group

    @cached_property
    def subjects(self) -> pd.DataFrame:
        """As for choices, with each subject's own `p_shifted`."""
        return super().subjects.assign(p_shifted=self._null.subjects)

    @property
    def verdict(self) -> str:
        """Whether the evidence for the model's expectation survives that null. It is empty if there is none to test."""
        return self._null.verdict("an expectation")

    def summary(self) -> str:
        return joined([super().summary(), self.verdict])

    def facts(self) -> Mapping[str, Any]:
        return {**super().facts(), "p_shifted": self.p_shifted}

    @cached_property
    def _null(self) -> ShiftedNull:
        return shifted_null(self.likelihood, self.space, self.estimates.points, self.settings["seed"])
