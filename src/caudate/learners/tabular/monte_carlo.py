"""Monte Carlo learning without storing the episode.

While values are held fixed, the discounted TD errors that follow a visit sum to its return minus its value (Sutton
and Barto 2018, equation 6.6). So errors are accumulated through a trace and applied when the episode is over.
"""

from typing import Any

from caudate.core.errors import InputError
from caudate.core.fields import Memory, Option, Parameter
from caudate.learners.eligibility import Eligibility
from caudate.learners.protocol import Transition
from caudate.learners.rules import feature, is_features
from caudate.learners.tabular.sarsa import Sarsa
from caudate.learners.values import StateValues


class _MonteCarloUpdate(Eligibility):
    """The update for state values and action values alike."""

    alpha: Any
    gamma: Any
    z: Any
    shortfall: Any  # Σ (G − V) over this episode's visits
    counted: Any  # Visits in this episode
    ever_counted: Any  # Visits in all finished episodes
    visits = Option("first", "every", meaning="which of an episode's visits count; with features, every one does")

    @classmethod
    def check_task(cls, task: Any) -> None:
        super().check_task(task)  # type: ignore[misc]
        if getattr(task, "never_ends", False):
            raise InputError(
                f"Monte Carlo learns when an episode is over, and those of {task.name} never end; "
                "give the task a time_limit"
            )

    def begin_return(self, t: Transition, index: Any) -> bool:
        """Start to add up the return from this visit, if it counts. Returns whether it does."""
        self.record_visit(t.state)
        counts = is_features(t.state) or self.visits == "every" or self.counted[index] == 0.0
        if counts:
            self.z[index] += 1.0
            self.count_visit(t, index)
        return counts

    def extend_returns(self, t: Transition, values: Any, delta: float) -> None:
        """Add a step to every return that has begun, and learn from them all if the episode is over."""
        self.apply_traces(t, self.shortfall, self.z, delta, self.gamma)
        if t.ended or t.cut:
            for k in range(self.n_traced_rows(t)):
                for column in range(values.width):
                    self.apply_return(values, self.traced_row(t, k) * values.width + column)
            self.prune_traces(t, 0.0)

    def count_visit(self, t: Transition, index: Any) -> None:
        if not is_features(t.state):
            self.counted[index] += 1.0
            return
        # Counting |x_i| Σ|x| keeps the step below 1 in every direction, however the features overlap.
        total = 0.0
        for i in range(self.n_states):
            total += abs(feature(t.state, i))
        for i in range(self.n_states):
            self.counted[(i,) + index[1:]] += abs(feature(t.state, i)) * total  # noqa: RUF005 (Numba cannot unpack)

    def apply_return(self, values: Any, cell: int) -> None:
        self.average_returns(values, cell)

    def average_returns(self, values: Any, cell: int) -> None:
        """V += max(α, 1 / n) (G − V), where G is the mean of the episode's returns."""
        n_visits = self.counted.flat[cell]
        if n_visits > 0.0:
            self.ever_counted.flat[cell] += n_visits
            rate = max(self.alpha, n_visits / self.ever_counted.flat[cell])
            values.flat[cell] += rate * self.shortfall.flat[cell] / n_visits
            self.shortfall.flat[cell] = self.counted.flat[cell] = 0.0


class MonteCarlo(_MonteCarloUpdate, StateValues):
    """Monte Carlo prediction: a state's value is the mean of the returns that followed it."""

    alpha = Parameter(0.0, 0, 1, "minimum learning rate; 0 gives sample averages")
    z, shortfall, counted, ever_counted = (Memory("state") for _ in range(4))

    def update(self, t: Transition, delta: float) -> None:
        self.begin_return(t, (t.state,))
        self.extend_returns(t, self.v, delta)


class MonteCarloControl(_MonteCarloUpdate, Sarsa):
    """On-policy Monte Carlo control: an action's value is the mean of the returns that followed it."""

    alpha = Parameter(0.01, 0, 1, "minimum learning rate; 0 gives sample averages")
    z, shortfall, counted, ever_counted = (Memory("state", "action") for _ in range(4))

    def update(self, t: Transition, delta: float) -> None:
        self.begin_return(t, (t.state, t.action))
        self.extend_returns(t, self.q, delta)
