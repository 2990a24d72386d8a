"""The Bellman equations as sparse arrays, and ways of deriving one system of them from another."""

from typing import NamedTuple, Self

import numpy as np

from caudate.core.compile import kernel
from caudate.core.compile.intrinsics import prefetch
from caudate.tasks.arrays import read_only
from caudate.tasks.mdp import MDP

ROUNDOFF = 2.0**-53
# Compiled code checks a signed index for being negative, so the kernels use unsigned ones.
ONE, TWO, THREE, FOUR = np.arange(1, 5, dtype=np.uint64)


class BellmanSystem(NamedTuple):
    """v(s) = max over a of r(s, a) + γ Σ p v(target). An array of values has one more entry, 0, for "ended".

    A missing action has reward -inf and an empty row. An empty row with a finite reward ends the episode.
    """

    start: np.ndarray
    target: np.ndarray
    probability: np.ndarray
    rewards: np.ndarray
    gamma: float
    longest_row: int  # the largest number of terms in one row's sum
    can_end: bool  # whether an episode can end at all
    cancellation: float = 0.0  # the largest sum of magnitudes that was added up to make one reward

    @classmethod
    def from_task(cls, task: MDP, gamma: float) -> Self:
        start, target, probability = task.rows
        rewards = task.rewards if task.available.all() else read_only(np.where(task.available, task.rewards, -np.inf))
        return cls(start, target, probability, rewards, gamma, int(np.diff(start).max()), task.can_end)

    @property
    def n_states(self) -> int:
        return len(self.rewards)

    @property
    def nonterminal(self) -> np.ndarray:
        """Whether each state has any transition."""
        return np.diff(self.start[:: self.rewards.shape[1]]) > 0

    @property
    def precision(self) -> float:
        """The relative error of one row's sum, counting the rounding that went into its probabilities."""
        return (3 * self.longest_row + 10) * ROUNDOFF

    def residual(self, change: np.ndarray) -> float:
        """The largest change of a value or, if no episode ends, half their span: a shift of all changes no policy."""
        return float(np.abs(change).max() if self.can_end else np.ptp(change) / 2)

    def with_rewards(self, rewards: np.ndarray) -> Self:
        return self._replace(rewards=read_only(rewards), cancellation=0.0)

    def rows_of(self, policy: np.ndarray) -> np.ndarray:
        return np.arange(0, self.rewards.size, self.rewards.shape[1]) + policy

    def by_entry(self, by_row: np.ndarray) -> np.ndarray:
        """Each row's item, repeated for each of its entries."""
        return np.repeat(by_row.ravel(), np.diff(self.start))

    def any_entry(self, flags: np.ndarray) -> np.ndarray:
        """For each state and action, whether one of its entries is flagged."""
        return np.diff(np.append(0, flags.cumsum())[self.start]).reshape(self.rewards.shape) > 0

    def select_rows(self, rows: np.ndarray, number: np.ndarray | None = None, capacity: int | None = None) -> Self:
        """The system made of the (S', A') `rows` of this one, with target s renumbered as `number[s]`."""
        capacity = len(self.target) if capacity is None else capacity
        start, rewards = np.empty(rows.size + 1, np.uint32), np.empty(rows.shape)
        target, probability = np.empty(capacity, np.uint32), np.empty(capacity)
        numbering = np.empty(0, np.uint32) if number is None else number.astype(np.uint32, copy=False)
        _gather(self, rows.ravel(), numbering, start, target, probability, rewards.ravel())
        return self._with_arrays(start, target[: start[-1]], probability[: start[-1]], rewards)

    def select_states(self, states: np.ndarray, number: np.ndarray) -> Self:
        """The system that has only these `states`, in this order, with target s renumbered as `number[s]`."""
        return self.select_rows(states[:, None] * self.rewards.shape[1] + np.arange(self.rewards.shape[1]), number)

    def under_policy(self, policy: np.ndarray) -> Self:
        """The system in which each state has only the policy's action."""
        return self.select_rows(
            self.rows_of(policy)[:, None], capacity=min(len(self.target), self.n_states * self.longest_row)
        )

    def under_stochastic_policy(self, weights: np.ndarray) -> Self:
        """The system in which each state's one action is a draw from its (S, A) `weights`."""
        weight = self.by_entry(weights)
        counts = (np.diff(self.start).reshape(weights.shape) * (weights > 0)).sum(1)
        terms = np.where(weights > 0, self.rewards, 0) * weights
        start, used = np.append(0, counts.cumsum()).astype(np.uint32), weight > 0
        mixed = self._with_arrays(start, self.target[used], (self.probability * weight)[used], terms.sum(1)[:, None])
        return mixed._replace(
            longest_row=int(counts.max()) + weights.shape[1], cancellation=float(np.abs(terms).sum(1).max())
        )

    def with_jumps(self, destination: np.ndarray, reward: np.ndarray) -> Self:
        """The system with one more action, which leads from each state to its `destination`."""
        n_states, n_rows = self.n_states, self.rewards.size
        extended = self._with_arrays(
            np.append(self.start, self.start[-1] + np.arange(1, n_states + 1)).astype(np.uint32),
            np.append(self.target, destination).astype(np.uint32),
            np.append(self.probability, np.ones(n_states)),
            np.append(self.rewards, reward)[:, None],
        )
        return extended.select_rows(
            np.column_stack([np.arange(n_rows).reshape(n_states, -1), n_rows + np.arange(n_states)])
        )

    def advantages(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """q - v for each state and action, and a bound on its rounding error.

        With these as rewards, the system's solution is the correction that `values` needs. Sums are over differences
        between values, so an offset that neighbouring states share adds no error.
        """
        advantage, size = np.empty(self.rewards.shape), np.empty(self.rewards.shape)
        _advantages(self, values, advantage, size)
        return advantage, (size + self.cancellation) * self.precision

    def _with_arrays(self, *arrays: np.ndarray) -> Self:
        return self._replace(**dict(zip(self._fields, map(read_only, arrays), strict=False)))  # type: ignore[arg-type]


@kernel
def _gather(
    system: BellmanSystem,
    rows: np.ndarray,
    number: np.ndarray,
    start: np.ndarray,
    target: np.ndarray,
    probability: np.ndarray,
    rewards: np.ndarray,
) -> None:
    # Rows are located first and copied afterwards, which lets the processor fetch many of them at once.
    start[0] = 0
    for new in range(len(rows)):
        row = np.uint64(rows[new])
        rewards[new] = system.rewards.flat[row]
        start[new + 1] = start[new] + (system.start[row + ONE] - system.start[row]) * (rewards[new] > -np.inf)
    for new in range(len(rows)):
        upcoming = system.start[np.uint64(rows[min(new + 32, len(rows) - 1)])]
        prefetch(system.target, upcoming)
        prefetch(system.probability, upcoming)
        entry, filled = np.uint64(system.start[np.uint64(rows[new])]), np.uint64(start[new])
        while filled < start[new + 1]:
            target[filled], probability[filled] = system.target[entry], system.probability[entry]
            entry, filled = entry + ONE, filled + ONE
    if len(number):
        for each in range(start[len(rows)]):
            target[each] = number[target[each]]


@kernel
def _advantages(system: BellmanSystem, values: np.ndarray, advantage: np.ndarray, size: np.ndarray) -> None:
    n_states, n_actions = system.rewards.shape
    for state in range(n_states):
        for action in range(n_actions):
            row, reward = state * n_actions + action, system.rewards[state, action]
            discount_loss = values[state] * (1.0 if system.start[row] == system.start[row + 1] else 1 - system.gamma)
            difference = magnitude = 0.0
            for entry in range(system.start[row], system.start[row + 1]):
                term = system.probability[entry] * (values[system.target[entry]] - values[state])
                difference, magnitude = difference + term, magnitude + abs(term)
            advantage[state, action] = reward + system.gamma * difference - discount_loss
            size[state, action] = abs(reward) + magnitude + abs(discount_loss) if reward > -np.inf else 0.0
