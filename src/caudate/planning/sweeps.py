"""The Bellman backup, and the error bound that one sweep of it proves."""

from typing import NamedTuple

import numpy as np

from caudate.core.compile import kernel, rule
from caudate.planning.model import ROUNDOFF, Model
from caudate.planning.team import Team

# A guard on every loop over policies. If it is ever reached, the error bound says so.
MOST_ROUNDS = 2_000


class Estimate(NamedTuple):
    """No entry of `values` or `q` is further than `bound` from the truth."""

    values: np.ndarray
    q: np.ndarray
    policy: np.ndarray
    bound: float


class Change(NamedTuple):
    """What a sweep did."""

    low: float  # the least and the greatest rise of any value
    high: float
    scale: float  # the largest magnitude of any value, before or after
    switched: int  # how many states took a new action

    @property
    def largest(self) -> float:
        return max(-self.low, self.high)


class Sweeper:
    """Values and a policy for one model, improved a sweep at a time."""

    def __init__(self, model: Model, team: Team, start: float = 0.0) -> None:
        self.model, self.team = model, team
        self.values, self.spare = np.zeros(model.n_states + 1), np.zeros(model.n_states + 1)
        if start:
            self.values[:-1] = np.where(model.live, start, 0.0)
        self.q = np.empty(model.rewards.shape)
        self.policy = np.zeros(model.n_states, np.int64)
        self.change = Change(-np.inf, np.inf, abs(start), model.n_states)

    def sweep(self, margin: float = 0.0) -> Change:
        """Back up every state from the old values. An action is replaced only by one that beats it by `margin`."""
        parts = self.team.share(_back_up, self.model, self.values, self.spare, self.q, self.policy, margin, 1)
        self.values, self.spare = self.spare, self.values
        low, high, scale, switched = zip(*parts, strict=True)
        self.change = Change(min(low), max(high), max(scale), sum(switched))
        return self.change

    def sweep_in_place(self, margin: float = 0.0, step: int = 1) -> Change:
        """Likewise, but each backup sees the ones before it (Gauss-Seidel). A `step` of -1 starts from the end."""
        values, n_states = self.values, self.model.n_states
        self.change = Change(*_back_up(self.model, values, values, self.q, self.policy, margin, step, 0, n_states))
        return self.change

    @property
    def rounding(self) -> float:
        """The most by which rounding moved a value in the last sweep."""
        return self.model.precision * (self.change.scale + self.model.cancelled)

    @property
    def residual(self) -> float:
        """How far the last sweep was from changing nothing, or, where nothing ends, from changing all alike."""
        return self.change.largest if self.model.ends else (self.change.high - self.change.low) / 2

    @property
    def bound(self) -> float:
        """The error of `estimate()` after `sweep()`, for γ < 1 (MacQueen 1966; Puterman 1994, section 6.6.3)."""
        gamma = self.model.gamma
        return (gamma * self.residual + self.rounding) / (1 - gamma) + 8 * ROUNDOFF * abs(self._shift)

    def enough(self, tolerance: float) -> float:
        """The residual that brings the bound within `tolerance`, or below which rounding hides any progress."""
        return max(tolerance * (1 - self.model.gamma) / 2, self.rounding)

    def settled(self, tolerance: float) -> bool:
        return self.residual <= self.rounding or self.bound <= tolerance

    def estimate(self) -> Estimate:
        """The answer after `sweep()`. It takes over the arrays."""
        if shift := self._shift:
            self.values[:-1] += shift
            self.q += shift
        return Estimate(self.values[:-1], self.q, self.policy, self.bound)

    @property
    def _shift(self) -> float:
        """The rise that all values have still to come, where nothing ends."""
        gamma, (low, high, *_) = self.model.gamma, self.change
        return 0.0 if self.model.ends else gamma / (1 - gamma) * (low + high) / 2


@rule
def expected(model: Model, row: int, values: np.ndarray) -> float:
    """Σ p v over one row. Most rows are too short for vector instructions, so the sum is unrolled instead."""
    p, target = model.probability, model.target
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    entry, last, total = np.uint64(model.start[np.uint64(row)]), np.uint64(model.start[np.uint64(row + 1)]), 0.0
    while entry + four <= last:
        total += (p[entry] * values[target[entry]] + p[entry + one] * values[target[entry + one]]) + (
            p[entry + two] * values[target[entry + two]] + p[entry + three] * values[target[entry + three]]
        )
        entry += four
    if entry + two <= last:
        total += p[entry] * values[target[entry]] + p[entry + one] * values[target[entry + one]]
        entry += two
    if entry < last:
        total += p[entry] * values[target[entry]]
    return total


@kernel
def _back_up(
    model: Model,
    values: np.ndarray,
    new_values: np.ndarray,
    q: np.ndarray,
    policy: np.ndarray,
    margin: float,
    step: int,
    first: int,
    stop: int,
) -> tuple[float, float, float, int]:
    """q(s, a) = r(s, a) + γ Σ p v(s') and v(s) = max q(s, a) (Bellman 1957)."""
    n_actions = q.shape[1]
    low, high, scale, switched = np.inf, -np.inf, 0.0, 0
    for count in range(stop - first):
        index = first + count if step > 0 else stop - 1 - count
        state, best = np.uint64(index), -np.inf
        for action in range(n_actions):
            value = model.rewards[state, action] + model.gamma * expected(model, index * n_actions + action, values)
            q[state, action] = value
            best = max(best, value)
        # Keeping an action that ties to within rounding is what stops policy iteration from cycling.
        if q[state, np.uint64(policy[state])] < best - margin - 8 * ROUNDOFF * abs(best):
            switched += 1
            for action in range(n_actions - 1, -1, -1):
                policy[state] = action if q[state, action] == best else policy[state]
        low, high = min(low, best - values[state]), max(high, best - values[state])
        scale = max(scale, max(abs(best), abs(values[state])))
        new_values[state] = best
    return low, high, scale, switched


@kernel
def follow(chain: Model, values: np.ndarray, new_values: np.ndarray, first: int, stop: int) -> None:
    """v(s) = r(s) + γ Σ p v(s'), for a model with one action."""
    for state in range(first, stop):
        new_values[np.uint64(state)] = chain.rewards[np.uint64(state), 0] + chain.gamma * expected(chain, state, values)
