"""The average reward a step, by Howard's (1960) policy iteration for chains with any number of recurrent classes.

An ending leads to the extra state S, and from there to the start. Neither S nor a terminal state takes any time.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from caudate.core.errors import UnsolvableError
from caudate.parallel.threads import heartbeat
from caudate.planning.bellman import BellmanSystem
from caudate.planning.sweeps import MAX_ITERATIONS, ValueEstimate
from caudate.tasks.policies import as_probabilities

_TIE = 1e-11  # Relative to the largest gain or value.
_ALWAYS_FACTORISED = 2000  # States. Beyond this, the factors of a random graph would be nearly dense.


class AverageReward:
    """g + h(s) = max over a of r(s, a) + Σ p h(s'), where g is the gain and h the differential value."""

    def __init__(self, system: BellmanSystem, start: np.ndarray) -> None:
        self.system, self.live, n_states = system, system.nonterminal, system.n_states
        if not start[self.live].any():
            raise UnsolvableError("every episode is over before its first step, so there is no reward a step")
        shape = system.rewards.size, n_states + 1
        self.transitions = sparse.csr_array((system.probability, system.target, system.start), shape, copy=True)
        self.duration = np.append(self.live, False).astype(float)
        sources = np.append(np.flatnonzero(~self.live), np.full(np.count_nonzero(start), n_states))
        targets = np.append(np.full(n_states - self.live.sum(), n_states), np.flatnonzero(start))
        chances = np.append(np.ones(n_states - self.live.sum()), start[start > 0])
        self.restarts = sparse.csr_array((chances, (sources, targets)), (n_states + 1, n_states + 1))

    def solve(self, policy: np.ndarray) -> tuple[ValueEstimate, np.ndarray]:
        """Improve `policy` until it is optimal. Returns its differential values, and each state's gain."""
        states = np.arange(self.system.n_states)
        for _ in range(MAX_ITERATIONS):
            gain, values = self._evaluate(policy)
            next_gain = np.where(self.system.rewards > -np.inf, self._expected(gain), -np.inf)
            # An action must first lead to the highest gain, and only then have the highest value.
            keeps_gain = next_gain >= next_gain.max(1, keepdims=True) - _TIE * np.abs(gain).max()
            q = np.where(keeps_gain, self._q(gain, values), -np.inf)
            is_beaten = q[states, policy] < q.max(1) - _TIE * np.abs(values).max()
            if not is_beaten.any():
                break
            policy = np.where(is_beaten, q.argmax(1), policy)
        return self._estimate(policy, gain, values, q.max(1))

    def evaluate(self, policy: np.ndarray) -> tuple[ValueEstimate, np.ndarray]:
        gain, values = self._evaluate(policy)
        weights = as_probabilities(policy, self.system.rewards.shape[1])
        return self._estimate(policy, gain, values, (np.where(weights > 0, self._q(gain, values), 0) * weights).sum(1))

    def _expected(self, by_state: np.ndarray) -> np.ndarray:
        return (self.transitions @ by_state).reshape(self.system.rewards.shape)

    def _q(self, gain: np.ndarray, values: np.ndarray) -> np.ndarray:
        return self.system.rewards - gain[:-1, None] + self._expected(values)

    def _evaluate(self, policy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        heartbeat()
        weights = as_probabilities(policy, self.system.rewards.shape[1])
        state, action = np.nonzero(weights)
        cells = weights[state, action], (state, state * weights.shape[1] + action)
        taken = sparse.csr_array(cells, (len(weights) + 1, weights.size))
        chain = taken @ self.transitions + self.restarts
        gain, values = _gain_and_bias(chain, taken @ self.system.rewards.ravel(), self.duration)
        return gain, values - values[-1] * self.system.can_end

    def _estimate(
        self, policy: np.ndarray, gain: np.ndarray, values: np.ndarray, backed_up: np.ndarray
    ) -> tuple[ValueEstimate, np.ndarray]:
        """The largest residual of the equations bounds the error of the gain (Odoni 1969)."""
        rounding = self.system.precision * (np.abs(values).max() + np.abs(gain).max())
        bound = np.abs(backed_up - values[:-1])[self.live].max() + rounding
        q = np.where(self.live[:, None], self._q(gain, values), 0.0)
        return ValueEstimate(np.where(self.live, values[:-1], 0.0), q, policy, float(bound)), gain[:-1]


def _gain_and_bias(chain: Any, rewards: np.ndarray, duration: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Solve g = P g and h = r − g τ + P h, with h averaging 0 over the time spent in each recurrent class."""
    _, component = csgraph.connected_components(chain, connection="strong")
    source, target = component[np.array(chain.nonzero())]
    is_transient = np.isin(component, source[source != target])
    recurrent, transient = np.flatnonzero(~is_transient), np.flatnonzero(is_transient)
    equations, gain, bias = (sparse.eye_array(len(rewards)) - chain).tocsr(), *np.zeros((2, len(rewards)))

    # In each class one state's bias is set to 0, and the class's gain is the unknown in its place.
    _, anchors, own_class = np.unique(component[recurrent], return_index=True, return_inverse=True)
    is_anchor, rows = np.bincount(anchors, minlength=len(recurrent)).astype(float), np.arange(len(recurrent))
    times = sparse.csr_array((duration[recurrent], (rows, anchors[own_class])), (len(rows), len(rows)))
    matrix = equations[recurrent][:, recurrent] @ sparse.diags_array(1 - is_anchor) + times
    solved = _solver(matrix)(rewards[recurrent])
    gain[recurrent], relative = solved[anchors][own_class], solved * (1 - is_anchor)
    time_share = _solver(matrix.T)(is_anchor) * duration[recurrent]
    bias[recurrent] = relative - np.bincount(own_class, time_share * relative)[own_class]

    if len(transient):
        solve, onwards = _solver(equations[transient][:, transient]), chain[transient]
        gain[transient] = solve(onwards @ gain) if len(anchors) > 1 else gain[recurrent[0]]
        bias[transient] = solve((rewards - gain * duration)[transient] + onwards @ bias)
    return gain, bias


def _solver(matrix: Any) -> Callable[[np.ndarray], np.ndarray]:
    """Iteration suits chains that mix quickly, and factorising suits the others, such as queues and grids."""
    factors = cache(lambda: linalg.splu(matrix.tocsc()))

    def solve(right: np.ndarray) -> np.ndarray:
        if matrix.shape[0] > _ALWAYS_FACTORISED:
            solved, failed = linalg.gmres(matrix, right, rtol=1e-13, restart=30, maxiter=8)
            if not failed:
                return solved
        try:
            return factors().solve(right)
        except RuntimeError:
            raise UnsolvableError("some states are left so rarely that the average reward cannot be computed") from None

    return solve
