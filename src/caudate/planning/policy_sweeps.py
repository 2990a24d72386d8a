"""Iterative policy evaluation, by sweeps over a compact copy of the policy's rows."""

import numpy as np

from caudate.core.compile import kernel
from caudate.planning.bellman import ONE, BellmanSystem
from caudate.planning.sweeps import Sweeper, expected
from caudate.tasks.rows import Rows


class PolicySweeper:
    """Keeps the transitions of each state's chosen action, with room for the state's longest action.

    State s has row 2s, and row 2s + 1 is the unused rest of its room. So a change of action copies that state alone.
    """

    def __init__(self, sweeper: Sweeper) -> None:
        self._sweeper, system = sweeper, sweeper.system
        capacity = min(len(system.target), system.n_states * system.longest_row)
        self._rows = Rows(
            np.zeros(2 * system.n_states + 1, np.uint32), np.empty(capacity, np.uint32), np.empty(capacity)
        )
        self._rewards, self._copied_actions = np.empty(system.n_states), np.full(system.n_states, -1)

    def evaluate(self, goal: float, worst_rate: float) -> bool:
        """Sweep until the residual is down to `goal`; False if a sweep shrinks it by a factor above `worst_rate`."""
        sweeper, system, residual = self._sweeper, self._sweeper.system, self._sweeper.residual
        _copy_changed_rows(system, sweeper.policy, self._copied_actions, self._rows, self._rewards)
        while residual > goal:
            for _ in range(4):
                arrays = (self._rows, self._rewards, system.gamma, sweeper.values, sweeper.spare)
                sweeper.over_states(_evaluation_sweep, len(self._rows.target), *arrays)
                sweeper.values, sweeper.spare = sweeper.spare, sweeper.values
            change = np.subtract(sweeper.values, sweeper.spare, out=sweeper.spare)
            previous, residual = residual, system.residual(change[:-1])
            if residual > max(worst_rate**4 * previous, goal):
                return False
        return True


@kernel
def _copy_changed_rows(
    system: BellmanSystem, policy: np.ndarray, copied_actions: np.ndarray, rows: Rows, rewards: np.ndarray
) -> None:
    """Copy the rows of the actions that differ from `copied_actions`."""
    n_actions = system.rewards.shape[1]
    for state in range(len(policy)):
        if copied_actions[state] < 0:
            longest = np.int64(0)
            for row in range(state * n_actions, (state + 1) * n_actions):
                length = np.int64(system.start[row + 1] - system.start[row])
                longest = length if length > longest else longest
            rows.start[2 * state + 2] = rows.start[2 * state] + longest
        if copied_actions[state] != policy[state]:
            row, copied_actions[state] = state * n_actions + policy[state], policy[state]
            entry, filled = np.uint64(system.start[row]), np.uint64(rows.start[2 * state])
            while entry < system.start[row + 1]:
                rows.target[filled], rows.probability[filled] = system.target[entry], system.probability[entry]
                entry, filled = entry + ONE, filled + ONE
            rows.start[2 * state + 1], rewards[state] = filled, system.rewards.flat[row]


@kernel
def _evaluation_sweep(
    rows: Rows, rewards: np.ndarray, gamma: float, values: np.ndarray, new_values: np.ndarray, first: int, stop: int
) -> None:
    """v(s) = r(s) + γ Σ p v(s')."""
    for state in range(np.uint64(first), np.uint64(stop)):
        new_values[state] = rewards[state] + gamma * expected(rows, state + state, values)
