"""The exact values that a simulated learner is compared with."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from caudate.core.compile.spec import ClassSpec
from caudate.core.errors import InputError, UnsolvableError
from caudate.experiment.needs import reads_next_state
from caudate.experiment.parameters import last_value
from caudate.tasks.arrays import flags, numbered
from caudate.tasks.protocol import Task
from caudate.tasks.sampling import SampledTask, reachable

_MAX_SIZE_BY_DEFAULT = 200_000  # State-action pairs. Solving a larger task could take longer than simulating it.


@dataclass(frozen=True, eq=False)
class ReferenceValues:
    """`values` has a table for each discount, over `states`: by default, those that a run can reach."""

    solutions: list[Any]
    solution_of: np.ndarray
    """For each setting of the parameters, the index of its solution."""
    states: np.ndarray
    values: np.ndarray

    @property
    def target(self) -> str:
        """Whose values these are, in words."""
        policy = self.solutions[0].settings.get("policy")
        return "the optimal policy" if policy is None else f"the {'random' if policy == 'random' else 'given'} policy"

    def points_to_compare(self, n_points: int, n_steps: int) -> np.ndarray:
        """A mask of the curve's points at which to compute the error: fewer where that costs more than learning."""
        stride = -(-n_points // max(10, n_steps // max(self.values[0].size, 1)))
        return (np.arange(n_points)[::-1] % stride == 0) & bool(self.solutions)


def value_memory(learner: ClassSpec) -> str | None:
    """The memory that is compared with the exact solution: action values `q`, or else state values `v`."""
    axes = {name: memory.axes for name, memory in learner.memories.items()}
    return "q" if axes.get("q") == ("state", "action") else "v" if axes.get("v") == ("state",) else None


def reference_values(
    learner: ClassSpec,
    task: Task,
    settings: list[dict[str, Any]],
    policy: np.ndarray | None,
    exact: bool | None,
    error_at: Any = None,
) -> ReferenceValues:
    """The optimal policy's values; or, for a learner that only evaluates a fixed policy, that policy's."""
    no_values = ReferenceValues([], np.zeros(len(settings), np.int64), np.zeros(0, np.int64), np.zeros((1, 0, 1)))
    memory, exact = value_memory(learner), exact if error_at is None else True
    if not isinstance(task, SampledTask) or memory is None or not learner.cls.has_exact_values:
        if exact:
            raise InputError(
                "exact values need a task that is a finite MDP, and a learner with a memory q or v that estimates "
                "discounted returns, with no bonus or offset"
            )
        return no_values
    if not (task.n_states * task.n_actions <= _MAX_SIZE_BY_DEFAULT if exact is None else exact):
        return no_values
    if (fixed := 0.0 if "gamma" in learner.parameters else _fixed_discount(learner, task)) is None:
        if exact:
            raise InputError("exact values need the learner's discount, as a parameter or a constant called gamma")
        return no_values
    gammas, solution_of = np.unique([last_value(each.get("gamma", fixed)) for each in settings], return_inverse=True)
    followed = policy if policy is not None else "random" if _evaluates_a_policy(learner, memory) else None
    if not (exact or 0 <= gammas[0] <= gammas[-1] <= 1):  # In a user's learner, gamma need not be a discount.
        return no_values
    try:
        solutions = [_solved(task, float(gamma), None if learner.cls.off_policy else followed) for gamma in gammas]
    except UnsolvableError:
        if exact:
            raise
        return no_values  # Learning can be simulated even where the values are unbounded.
    states = np.flatnonzero(reachable(task) & ~task.terminal) if error_at is None else _chosen_states(task, error_at)
    if memory == "q":
        values = [np.where(task.available, solution.q, np.nan)[states] for solution in solutions]
    else:
        values = [solution.values[states, None] for solution in solutions]
    return ReferenceValues(solutions, solution_of.astype(np.int64), states, np.array(values))


def _fixed_discount(learner: ClassSpec, task: SampledTask) -> float | None:
    """A constant `gamma`; or 0 where no next state counts. None if the learner looks ahead by some other rule."""
    if isinstance(gamma := learner.constants.get("gamma"), Real):
        return float(gamma)
    return 0.0 if task.outcomes.ends.all() or not reads_next_state(learner) else None


def _evaluates_a_policy(learner: ClassSpec, memory: str) -> bool:
    return learner.cls.choice == "random" or (memory == "v" and "given_policy" in learner.data)


def _chosen_states(task: Any, given: Any) -> np.ndarray:
    is_start = isinstance(given, str) and given == "start" and given not in task.state_names
    if is_start:
        states = np.flatnonzero(task.start)
    elif all(isinstance(each, bool | np.bool_) for each in np.asarray(given, object).flat) and np.size(given):
        states = np.flatnonzero(flags("error_at", given, task.terminal.shape))
    else:
        states = numbered("error_at", "state", given, task.state_names)
    if not len(states) or task.terminal[states].any():
        raise InputError("error_at needs one state or more, and none that is terminal")
    return np.unique(states)


def _solved(task: Task, gamma: float, policy: Any) -> Any:
    from caudate.planning.solvers import evaluate, solve

    return solve(task, gamma, workers=1) if policy is None else evaluate(task, policy, gamma, workers=1)
