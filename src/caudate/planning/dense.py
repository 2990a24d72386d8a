"""Modified policy iteration on a dense matrix of transitions, for γ < 1."""

import numpy as np

from caudate.core.compile import kernel
from caudate.planning.bellman import BellmanSystem
from caudate.planning.sweeps import SweepChange, Sweeper, ValueEstimate
from caudate.tasks.arrays import read_only
from caudate.tasks.mdp import MDP

_MOST_POLICIES, _MOST_ROUGH_POLICIES = 100, 6


class _DenseSweeper(Sweeper):
    """The ordinary backup, on a system with no transitions whose rewards are r + γ P v."""

    def __init__(self, task: MDP, matrix: np.ndarray, gamma: float, workers: int) -> None:
        self.matrix, self.rewards = matrix, np.where(task.available, task.rewards, -np.inf)
        start, target = read_only(np.zeros(len(matrix) + 1, np.uint32)), read_only(np.empty(0, np.uint32))
        arrays = start, target, read_only(np.empty(0)), read_only(self.rewards)
        super().__init__(BellmanSystem(*arrays, gamma, task.n_states, task.can_end), workers)
        super().sweep()

    def backed_up(self, rows: np.ndarray) -> np.ndarray:
        """r + γ P v for the (S, k) rows."""
        expected = np.empty(rows.shape)
        self.over_states(_multiply, rows.size * len(rows), self.matrix, rows, self.values, expected)
        return self.rewards.ravel()[rows] + self.system.gamma * expected

    def sweep(self, margin: float = 0.0) -> SweepChange:
        self.system = self.system.with_rewards(self.backed_up(np.arange(self.rewards.size).reshape(self.rewards.shape)))
        return super().sweep(margin)

    def evaluate(self, goal: float) -> None:
        """Find the policy's values by sweeps, or by a linear solve if sweeps would cost more."""
        rows, n_states, residual = self.system.rows_of(self.policy), self.system.n_states, np.inf
        while True:
            previous, residual = residual, self._evaluation_sweep(rows)
            if residual <= goal:
                return
            if residual * (residual / previous) ** (8 + n_states / 20) > goal:
                equations = np.eye(n_states) - self.system.gamma * self.matrix[rows]
                self.values[:-1] = np.linalg.solve(equations, self.rewards.ravel()[rows])
                return

    def evaluate_roughly(self) -> None:
        """Cut the residual a hundredfold, or as far as sweeps can for half the cost of a linear solve."""
        rows, goal = self.system.rows_of(self.policy), self.residual / 100
        for _ in range(5 + self.system.n_states // 40):
            if self._evaluation_sweep(rows) <= goal:
                return

    def _evaluation_sweep(self, rows: np.ndarray) -> float:
        """Back up the policy's rows, and return the residual."""
        change = self.backed_up(rows[:, None])[:, 0] - self.values[:-1]
        self.values[:-1] += change
        return self.system.residual(change)


def solve_dense(task: MDP, matrix: np.ndarray, gamma: float, tolerance: float, workers: int) -> ValueEstimate:
    sweeper = _DenseSweeper(task, matrix, gamma, workers)
    for count in range(_MOST_POLICIES):
        if sweeper.converged(tolerance):
            break
        # A policy that has just changed in many states will change again.
        if count < _MOST_ROUGH_POLICIES and sweeper.change.switched > task.n_states / 50:
            sweeper.evaluate_roughly()
        else:
            sweeper.evaluate(sweeper.target_residual(tolerance) / 2)
        sweeper.sweep()
    return sweeper.estimate()


@kernel(reorder=True)
def _multiply(
    matrix: np.ndarray, rows: np.ndarray, values: np.ndarray, expected: np.ndarray, first: int, stop: int
) -> None:
    for state in range(first, stop):
        for k in range(rows.shape[1]):
            row, total = np.uint64(rows[state, k]), 0.0
            for column in range(matrix.shape[1]):
                total += matrix[row, column] * values[column]
            expected[state, k] = total
