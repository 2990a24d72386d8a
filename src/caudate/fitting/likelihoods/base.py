"""`Likelihood`: the interface through which the estimators see a model and its data."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from caudate.core.errors import InputError
from caudate.core.fields import Parameter

if TYPE_CHECKING:
    import pandas as pd

LogLikelihoodFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""`evaluate(subjects, points)` takes n subject indices (int64, repeats allowed) and an (n, free parameters) array.

It returns a new (n, 1 + free parameters) array: each log-likelihood, then its gradient; NaN where it is undefined.
One thread calls it at a time, many thousands of times, so it should be little more than a call to a kernel.
"""


class FreeParameter(NamedTuple):
    """A number to estimate for each subject: a parameter, or its value at one level of a column."""

    parameter: str
    column: str | None = None
    level: str | None = None

    @property
    def name(self) -> str:
        return self.parameter if self.level is None else f"{self.parameter}[{self.level}]"


class Likelihood(ABC):
    """A model together with some subjects' data. It is sent to workers, so it must be picklable."""

    name: str
    parameters: Mapping[str, Parameter]
    """By their public names."""
    subjects: Sequence[str]
    n_observations: np.ndarray
    """How many observations each subject's log-likelihood sums over."""
    null_log_likelihood: np.ndarray
    """Each subject's log-likelihood under the null model: random choices, or a constant signal."""
    reward_scale = 1.0
    """The typical difference between rewards."""
    reward_magnitude = 0.0
    """The largest typical distance of a reward from where values start."""
    offsets: Mapping[str, float] = {}
    """For a parameter that is a point on the scale of rewards, what is added to its default range."""
    defaults: Mapping[str, float] = {}
    """For a parameter whose own default does not suit these data, the one that does."""
    observation = "observation"
    """What one observation is called, as in the column `n_choices`."""
    scored: tuple[str, ...] = ("choices",)
    """What a likelihood of trials covers, such as ("choices", "rt")."""
    has_signal = False
    """Whether a recorded signal is among the data."""
    remarks: Sequence[str] = ()
    """Lines for a fit's summary, on how the model takes the data."""
    regressed: Sequence[str] = ()
    """The parameters that `regression` estimates. If there are any, the starts of every search are screened."""

    @abstractmethod
    def function(self, fixed: Mapping[str, Any], free: Sequence[FreeParameter]) -> LogLikelihoodFunction:
        """The log-likelihood and its gradient, as a function of `free`. Every other parameter is in `fixed`."""

    @abstractmethod
    def take(self, subjects: np.ndarray, fraction: float = 1.0) -> Likelihood:
        """The same model for these subjects alone, in this order, and for the first `fraction` of each one's data."""

    @abstractmethod
    def table(self, fixed: Mapping[str, Any], free: Sequence[FreeParameter], points: np.ndarray) -> pd.DataFrame:
        """The data's rows with the model's predictions added. `points` has a row of values for each subject."""

    def why_impossible(self, table: pd.DataFrame) -> str:
        """The likely cause of a likelihood that is 0 or NaN at every point tried, given the `table` at one of them."""
        return "its values may diverge"

    def value_function(self, fixed: Mapping[str, Any], free: Sequence[FreeParameter]) -> LogLikelihoodFunction:
        """As `function`, for a caller that reads only the first column. A subclass may then skip the gradient."""
        return self.function(fixed, free)

    def regression(
        self, fixed: Mapping[str, Any], free: Sequence[FreeParameter], low: np.ndarray, high: np.ndarray
    ) -> LogLikelihoodFunction:
        """A function that gives better starts: each row has a log-likelihood, and then the point where it was taken.

        That is the point that was given, with rough estimates of `regressed` between `low` and `high`.
        """
        raise NotImplementedError

    def mean_table(self, fixed: Mapping[str, Any], free: Sequence[FreeParameter], draws: np.ndarray) -> pd.DataFrame:
        """`table`, with each prediction averaged over `draws`, which is (draws, subjects, free parameters)."""
        table = self.table(fixed, free, draws[0])
        first = table.select_dtypes("float")
        # Summing differences leaves the data's own columns exactly as they are.
        changes = (self.table(fixed, free, points)[first.columns] - first for points in draws[1:])
        table[first.columns] = first + sum((change.fillna(0) for change in changes), 0) / len(draws)
        return table

    def pointwise(
        self, fixed: Mapping[str, Any], free: Sequence[FreeParameter], draws: np.ndarray
    ) -> tuple[str, Any, np.ndarray]:
        """The smallest unit that has a log-likelihood of its own, the units' labels, and (draws, units) of those.

        `draws` is (draws, subjects, free parameters).
        """
        evaluate, subjects = self.value_function(fixed, free), np.arange(len(self.subjects))
        return "subject", list(self.subjects), np.array([evaluate(subjects, points)[:, 0] for points in draws])

    def default(self, name: str) -> Any:
        """The value of a parameter that is neither fitted nor given."""
        return self.defaults.get(name, self.parameters[name].default)

    def describe_defaults(self, adapted: Sequence[str]) -> list[str]:
        """Lines for the summary, given the parameters that were fixed at `defaults`."""
        return []

    def unit(self, parameter: Parameter) -> float:
        """The factor that converts a parameter's `usual` range to the scale of these rewards.

        A parameter in units of reward must cover the rewards themselves; an inverse temperature acts on differences.
        """
        scale = max(self.reward_scale, self.reward_magnitude) if parameter.reward_power > 0 else self.reward_scale
        return scale**parameter.reward_power

    def covariate(self, column: str) -> np.ndarray:
        """One value for each subject: floats for a quantity, text for a group."""
        raise InputError(f"the data have no column {column!r}")

    def levels(self, column: str) -> Sequence[str]:
        """The levels of a column by which a parameter is split."""
        raise InputError(f"the parameters of {self.name} cannot be split by {column!r}")

    def has_same_data(self, other: Likelihood) -> bool:
        return list(self.subjects) == list(other.subjects) and np.array_equal(self.n_observations, other.n_observations)

    def settings(self) -> Mapping[str, Any]:
        """What run.json records about the model and the data."""
        return {"model": self.name}


def batches_by_subject(subjects: np.ndarray, size: Callable[[int], int]) -> Iterator[tuple[int, np.ndarray]]:
    """Each subject with the places of its points, `size(subject)` at a time to limit memory."""
    for subject in np.unique(subjects).tolist():
        own, step = np.flatnonzero(subjects == subject), size(subject)
        for first in range(0, len(own), step):
            yield subject, own[first : first + step]


def check_comparable(likelihoods: Sequence[Likelihood]) -> None:
    """Refuse to rank likelihoods of different things, such as choices with their times against choices alone."""
    first = likelihoods[0]
    for other in likelihoods:
        if set(other.scored) != set(first.scored):
            raise InputError(
                f"{first.name} explains {' and '.join(first.scored)}, and {other.name} {' and '.join(other.scored)}, "
                "so their likelihoods cannot be ranked; compare models of the same observations"
            )
