"""The exact values that a simulated learner is compared with."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from caudate.core.blueprint import Blueprint
from caudate.core.errors import InputError
from caudate.experiment.course import judged_memory
from caudate.experiment.grid import last_value
from caudate.tasks.protocol import Task
from caudate.tasks.sampling import SampledTask

_LARGEST_UNASKED = 200_000  # State-action pairs. Solving a larger task could take longer than simulating it.


@dataclass(frozen=True, eq=False)
class Judge:
    """`values` has a table for each discount, over the states that a run can reach."""

    solutions: list[Any]
    solution_of: np.ndarray
    states: np.ndarray
    values: np.ndarray

    def points_to_judge(self, n_points: int, n_steps: int) -> np.ndarray:
        """Every point, or fewer where comparing all the values would cost more than the steps between."""
        stride = -(-n_points // max(10, n_steps // max(self.values[0].size, 1)))
        return (np.arange(n_points)[::-1] % stride == 0) & bool(self.solutions)


def judge_for(
    learner: Blueprint, task: Task, settings: list[dict[str, Any]], policy: np.ndarray | None, wanted: bool | None
) -> Judge:
    """The best policy's values; or, for a learner that only evaluates a fixed policy, that policy's."""
    nobody = Judge([], np.zeros(len(settings), np.int64), np.zeros(0, np.int64), np.zeros((1, 0, 1)))
    memory = judged_memory(learner)
    if not isinstance(task, SampledTask) or memory is None or not learner.cls.has_exact_values:
        if wanted:
            raise InputError("exact values need a task that is a finite MDP, and a learner with a memory q or v")
        return nobody
    if not (task.n_states * task.n_actions <= _LARGEST_UNASKED if wanted is None else wanted):
        return nobody
    gammas, solution_of = np.unique([last_value(each.get("gamma", 0.0)) for each in settings], return_inverse=True)
    followed = policy if policy is not None else "random" if learner.cls.choice == "random" else None
    try:
        solutions = [_solved(task, float(gamma), None if learner.cls.off_policy else followed) for gamma in gammas]
    except InputError:
        if wanted:
            raise
        return nobody  # Learning can be simulated even where the values are unbounded.
    states = np.flatnonzero(reachable(task) & ~task.terminal)
    if memory == "q":
        values = [np.where(task.available, solution.q, np.nan)[states] for solution in solutions]
    else:
        values = [solution.values[states, None] for solution in solutions]
    return Judge(solutions, solution_of.astype(np.int64), states, np.array(values))


def _solved(task: Task, gamma: float, policy: Any) -> Any:
    from caudate.planning.solvers import evaluate, solve

    return solve(task, gamma, workers=1) if policy is None else evaluate(task, policy, gamma, workers=1)


def reachable(task: SampledTask) -> np.ndarray:
    from scipy.sparse import csgraph, csr_array

    listed, n_states = task.outcomes, task.n_states
    goes_on = ~listed.ends & (listed.probability > 0)
    sources = np.repeat(np.arange(n_states), np.diff(listed.row_start[:: task.n_actions]))
    graph = csr_array((np.ones(goes_on.sum()), (sources[goes_on], listed.next_state[goes_on])), (n_states, n_states))
    steps = csgraph.dijkstra(graph, indices=np.flatnonzero(task.start), unweighted=True, min_only=True)
    return np.isfinite(steps)
