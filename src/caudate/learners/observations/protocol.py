"""The observation protocol: a log density and a sampler for something that is recorded on each trial."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from caudate.core.compile.random import normal as draw_normal
from caudate.core.compile.random import uniform as draw_uniform
from caudate.core.fields import Parameter, Stream
from caudate.learners.protocol import State, Transition


class Observation:
    """Subclass this, name the `column`, declare parameters and memory, and write `log_density` and `sample`.

    It becomes part of a learner, so `self` also has the learner's methods, memory and signals. Its own parameters are
    set and fitted as the learner's are.
    """

    column: str | None = None
    """The recorded column that it explains. Only a model of the choice alone has none."""
    includes_choice = False
    """Whether it explains the choice too, in place of the learner's choice rule."""
    after_outcome = False
    """Whether it follows learning, so that `t` is complete, and `self.prediction_error` and the signals are set."""
    scores_misses = False
    """For one that includes the choice: whether it also scores, and may draw, a miss, whose action is -1."""

    _stream = Stream("observation")

    def log_density(self, t: Transition, value: float) -> float:
        """The log density of the recorded value. Before the outcome, `t` has only its state, offered and action.

        With `includes_choice` it is that of `t.action` and the value together, or of the action if the value is NaN.
        """
        raise NotImplementedError

    def sample(self, t: Transition) -> Any:
        """Draw a value. With `includes_choice`, return (action, value), or the action if there is no column."""
        raise NotImplementedError

    def note(self, t: Transition, value: float) -> None:
        """Update the observation's own memory, after each trial's value is scored or drawn. It is NaN if missing."""

    def density_terms(self, t: Transition, value: float) -> tuple[float, float]:
        """Return (a, b), where the density is exp(−a) / b. Overriding this saves a logarithm on each choice."""
        return -self.log_density(t, value), 1.0

    def uniform(self) -> float:
        """A random number in [0, 1), from the observation's own stream."""
        return draw_uniform(self._stream)

    def normal(self) -> float:
        """A random number with mean 0 and standard deviation 1."""
        return draw_normal(self._stream)

    @classmethod
    def suit(cls, values: np.ndarray, trials: Any) -> Mapping[str, tuple[float, ...]]:
        """For a fit: each parameter's (default,) or (default, low, high), given the values of all transitions."""
        return {}

    @staticmethod
    def check(values: np.ndarray | None, trials: Any, settings: Mapping[str, Any]) -> None:
        """Raise InputError if these settings do not suit the recorded trials, or a task, which has no `values`."""

    @staticmethod
    def null_log_likelihood(values: np.ndarray) -> float:
        """That of one subject's values under a model without learning: by default, a normal distribution."""
        return -0.5 * len(values) * (math.log(2 * math.pi * values.var()) + 1) if values.var() else 0.0

    if TYPE_CHECKING:
        n_actions: int
        prediction_error: float

        def choose(self, state: State, action: int) -> float:
            """From the learner."""

        def count_offered(self, offered: Any) -> int:
            """From the choice rule."""

        def choice_rule_bias(self, action: int) -> float:
            """From the add-ons, such as stickiness."""


class Setting(Parameter):
    """A fact about the experiment, such as its deadline, which cannot be fitted."""

    def __init__(self, default: float, low: float, meaning: str) -> None:
        super().__init__(default, low, math.inf, meaning, free=False)


class Sensitivity(Parameter):
    """What multiplies preferences. It is held at 1 for a learner whose preferences are logits already."""

    def __init__(self, default: float, meaning: str, high: float = 20.0) -> None:
        super().__init__(default, 0, math.inf, meaning, reward_power=-1, usual=(0, high))
