"""The Bellman backup, and the error bound that one sweep of it proves."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from caudate.core.compile import interpreted_at_first, kernel, rule
from caudate.core.compile.intrinsics import prefetch
from caudate.parallel.threads import heartbeat, pooled_map, split
from caudate.planning.bellman import FOUR, ONE, ROUNDOFF, THREE, TWO, BellmanSystem
from caudate.tasks.rows import Rows

# The limit on every loop over policies. If it is reached, the error bound still holds.
MAX_ITERATIONS = 2_000
# A margin by which no action can beat another, unless that one is missing.
KEEP_POLICY = 1e300
# With fewer entries than this, waking a thread costs more than it saves.
ENTRIES_PER_THREAD = 200_000
# Rows shorter than this are prefetched, this many entries ahead.
SHORT_ROW, PREFETCH_DISTANCE = np.uint64(16), np.uint64(256)


class ValueEstimate(NamedTuple):
    """No entry of `values` or `q` is further than `bound` from the truth."""

    values: np.ndarray
    q: np.ndarray
    policy: np.ndarray
    bound: float


class SweepChange(NamedTuple):
    """How a sweep changed the values and the policy."""

    low: float  # the least and the greatest signed change of any value
    high: float
    size: float  # the largest magnitude of any new value
    switched: int  # how many states took a new action

    @property
    def largest(self) -> float:
        return max(-self.low, self.high, 0.0)


class Sweeper:
    """Values and a policy for one system, improved a sweep at a time."""

    def __init__(self, system: BellmanSystem, workers: int, start: float = 0.0) -> None:
        self.system, self.workers = system, workers
        self.values, self.spare = np.zeros(system.n_states + 1), np.zeros(system.n_states + 1)
        if start:
            self.values[:-1] = np.where(system.nonterminal, start, 0.0)
        self.q = np.empty(system.rewards.shape)
        self.policy = np.zeros(system.n_states, np.int64)
        self.change = SweepChange(-np.inf, np.inf, abs(start), system.n_states)

    def sweep(self, margin: float = 0.0) -> SweepChange:
        """Back up every state from the old values. An action is replaced only by one that beats it by `margin`."""
        system, arrays = self.system, (self.values, self.spare, self.q, self.policy)
        parts = self.over_states(_back_up, len(system.target), system, *arrays, margin)
        self.values, self.spare = self.spare, self.values
        low, high, size, switched = zip(*parts, strict=True)
        self.change = SweepChange(min(low), max(high), max(size), sum(switched))
        return self.change

    def sweep_in_place(self, margin: float = 0.0) -> SweepChange:
        """Like `sweep`, but each backup sees the ones before it (Gauss-Seidel)."""
        values, n_states = self.values, self.system.n_states
        self.change = SweepChange(*_back_up(self.system, values, values, self.q, self.policy, margin, 0, n_states))
        return self.change

    def over_states(self, job: Callable[..., Any], n_entries: int, *arguments: Any) -> list[Any]:
        """The results of `job(*arguments, first, stop)` for ranges that cover the states, one on each thread."""
        heartbeat()
        threads, n_states = min(self.workers, n_entries // ENTRIES_PER_THREAD), self.system.n_states
        if threads <= 1:
            return [job(*arguments, 0, n_states)]
        return pooled_map(lambda part: job(*arguments, part.start, part.stop), split(n_states, threads), threads)

    @property
    def rounding(self) -> float:
        """The most by which rounding moved a value in the last sweep."""
        return self.system.precision * (self.change.size + self.change.largest + self.system.cancellation)

    @property
    def residual(self) -> float:
        """The last sweep's largest change or, if no episode ends, half the span of its changes."""
        return self.change.largest if self.system.can_end else (self.change.high - self.change.low) / 2

    @property
    def bound(self) -> float:
        """The error of `estimate()` after `sweep()`, for γ < 1 (MacQueen 1966; Puterman 1994, section 6.6.3)."""
        gamma = self.system.gamma
        return (gamma * self.residual + self.rounding) / (1 - gamma) + 8 * ROUNDOFF * abs(self._shift)

    def target_residual(self, tolerance: float) -> float:
        """The residual that brings the bound within `tolerance`, or below which rounding hides any progress."""
        return max(tolerance * (1 - self.system.gamma) / 2, self.rounding)

    def converged(self, tolerance: float) -> bool:
        return self.residual <= self.rounding or self.bound <= tolerance

    def estimate(self) -> ValueEstimate:
        """The estimate after `sweep()`. It shares the sweeper's arrays."""
        if shift := self._shift:
            self.values[:-1] += shift
            self.q += shift
        return ValueEstimate(self.values[:-1], self.q, self.policy, self.bound)

    @property
    def _shift(self) -> float:
        """The constant that extrapolates the values to the middle of their bounds, if no episode ends."""
        gamma, (low, high, *_) = self.system.gamma, self.change
        return 0.0 if self.system.can_end else gamma / (1 - gamma) * (low + high) / 2


@rule
def expected(system: BellmanSystem | Rows, row: int | np.uint64, values: np.ndarray) -> float:
    """Σ p v over one row. Most rows are too short for vector instructions, so the sum is unrolled instead."""
    p, target = system.probability, system.target
    entry, last, total = np.uint64(system.start[np.uint64(row)]), np.uint64(system.start[np.uint64(row) + ONE]), 0.0
    if last < entry + SHORT_ROW:  # Waiting for scattered values keeps the processor from reading ahead by itself.
        prefetch(p, entry + PREFETCH_DISTANCE)
        prefetch(target, entry + PREFETCH_DISTANCE)
    while entry + FOUR <= last:
        total += (p[entry] * values[target[entry]] + p[entry + ONE] * values[target[entry + ONE]]) + (
            p[entry + TWO] * values[target[entry + TWO]] + p[entry + THREE] * values[target[entry + THREE]]
        )
        entry += FOUR
    if entry + TWO <= last:
        total += p[entry] * values[target[entry]] + p[entry + ONE] * values[target[entry + ONE]]
        entry += TWO
    if entry < last:
        total += p[entry] * values[target[entry]]
    return total


@interpreted_at_first(lambda system, *_: len(system.start) + len(system.target))
@kernel
def _back_up(
    system: BellmanSystem,
    values: np.ndarray,
    new_values: np.ndarray,
    q_table: np.ndarray,
    policy: np.ndarray,
    margin: float,
    first: int,
    stop: int,
) -> tuple[float, float, float, int]:
    """q(s, a) = r(s, a) + γ Σ p v(s') and v(s) = max q(s, a) (Bellman 1957)."""
    n_actions, rewards, q = np.uint64(q_table.shape[1]), system.rewards.flat, q_table.flat
    low, high, size, switched = np.inf, -np.inf, 0.0, 0
    row = np.uint64(first) * n_actions
    for state in range(np.uint64(first), np.uint64(stop)):
        best, first_row = -np.inf, row
        while row < first_row + n_actions:
            q[row] = value = rewards[row] + system.gamma * expected(system, row, values)
            best, row = _greater(value, best), row + ONE
        # Keeping an action that ties to within rounding is what stops policy iteration from cycling.
        if q[first_row + np.uint64(policy[state])] < best - margin - 8 * ROUNDOFF * abs(best):
            switched, policy[state] = switched + 1, 0
            while q[first_row + np.uint64(policy[state])] < best:
                policy[state] += 1
        change, new_values[state] = best - values[state], best
        low, high, size = change if change < low else low, _greater(change, high), _greater(abs(best), size)
    return low, high, size, switched


@rule
def _greater(a: float, b: float) -> float:
    """The maximum in one instruction; `max` takes more, to handle NaN."""
    return a if a > b else b
