"""`solve` and `evaluate`: checking their arguments and choosing a method."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from caudate.core.checks import check_count, check_memory, check_number
from caudate.core.errors import InputError, UnboundedValuesError, UnsolvableError, unknown_name
from caudate.core.words import dashed
from caudate.parallel.progress import progress
from caudate.parallel.threads import worker_count
from caudate.planning import discounted
from caudate.planning.bellman import ROUNDOFF, BellmanSystem
from caudate.planning.episodic import solve_episodic
from caudate.planning.horizon import backward_induction
from caudate.planning.solution import Solution, rounded_up
from caudate.planning.sweeps import Sweeper, ValueEstimate
from caudate.tasks.catalogue import load_task, task_origin
from caudate.tasks.mdp import MDP
from caudate.tasks.policies import as_probabilities, checked_policy, policy_name

SOLVING: Mapping[str, discounted.DiscountedSolver] = {
    "policy-iteration": discounted.policy_iteration,
    "modified-policy-iteration": discounted.modified_policy_iteration,
    "value-iteration": discounted.value_iteration,
    "q-iteration": discounted.value_iteration,
}
EVALUATING: Mapping[str, discounted.DiscountedSolver] = {
    "linear": discounted.policy_iteration,
    "iteration": discounted.value_iteration,
}
AS_EVALUATION = {"policy-iteration": "linear", "value-iteration": "iteration", "modified-policy-iteration": "auto"}
MAX_REWARD = 1e200
# Up to this many transitions, an answer to the last digit takes no noticeable time.
SMALL_TASK = 20_000
TOLERANCE = 1e-6
# By default a bound this small, relative to the largest value, counts as converged: it is little more than rounding.
RELATIVE_FLOOR = 1e-12


class ToleranceWarning(RuntimeWarning):
    """A solution's error bound is valid, but wider than the tolerance that was asked for."""


def solve(
    task: Any,
    gamma: float | None = None,
    *,
    average: bool = False,
    method: str = "auto",
    tolerance: float | None = None,
    horizon: int | None = None,
    workers: int | None = None,
) -> Solution:
    """Find a task's optimal policy and its values, with a proven bound on their error.

    Args:
        task: An `MDP`, or anything that `load_task` makes one from.
        gamma: The discount, from 0 to 1. At 1, only the policies that end every episode are considered.
        average: In place of a discount, maximise the average reward a step. An ending then leads to the next episode.
        method: "auto", "value-iteration", "q-iteration", "policy-iteration" or "modified-policy-iteration".
        tolerance: The error bound to reach. If rounding prevents that, there is a `ToleranceWarning`. The default is
            1e-6, and smaller in proportion where the rewards are small.
        horizon: Count only this many steps, and solve by backward induction.
        workers: The number of threads; by default, one for each core. It never changes the result.

    Returns:
        A `Solution`, with `values`, `q`, `policy` and `error_bound`; with `average`, also `gain`.

    Raises:
        UnsolvableError: The task is not a finite MDP, or its values are unbounded (also a `DivergenceError`).

    Example:
        >>> cd.solve("t-maze", gamma=0.5).values.tolist()
        [0.0, 1.0, 1.0, 2.0, 0.0]
    """
    task = load_mdp(task)
    settings = _checked_settings(task, gamma, average, method, SOLVING, tolerance, horizon)
    workers = worker_count(workers)
    if (solution := _dense_solution(task, settings, workers)) and solution.converged:
        return solution
    system, schedule = _bellman_system(task, settings), None
    if average:
        return _warn_if_unconverged(_average_reward(task, system, None, settings, workers), tolerance)
    if settings["horizon"]:
        used, (estimate, schedule) = "backward-induction", backward_induction(system, settings["horizon"], workers)
    else:
        used, estimate = _run(task, system, settings, workers)
    return _warn_if_unconverged(Solution(task, system.gamma, used, *estimate, settings, schedule), tolerance)


def evaluate(
    task: Any,
    policy: Any,
    gamma: float | None = None,
    *,
    average: bool = False,
    method: str = "auto",
    tolerance: float | None = None,
    horizon: int | None = None,
    workers: int | None = None,
) -> Solution:
    """Compute a given policy's values, with a proven bound on their error.

    Args:
        task: An `MDP`, or anything that `load_task` makes one from.
        policy: An action's number or name for each state, (S, A) probabilities, or anything else that `simulate`
            takes as a policy, such as "random".
        gamma: The discount, from 0 to 1.
        average: In place of a discount, find the average reward a step, as for `solve`.
        method: "auto", "linear" (solve the linear equations) or "iteration" (sweep them).
        tolerance: As for `solve`.
        horizon: As for `solve`.
        workers: As for `solve`.

    Returns:
        A `Solution`. Its `q` is the value of taking an action once and following the policy afterwards.

    Example:
        >>> round(cd.evaluate("random-walk", "random", gamma=1).start_value, 6)
        0.5
    """
    task = load_mdp(task)
    settings = _checked_settings(task, gamma, average, method, EVALUATING, tolerance, horizon)
    checked, system = checked_policy(task, policy), _bellman_system(task, settings)
    settings["policy"], workers = policy_name(policy), worker_count(workers)
    if average:
        return _warn_if_unconverged(_average_reward(task, system, checked, settings, workers), tolerance)
    chain = system.under_policy(checked) if checked.ndim == 1 else system.under_stochastic_policy(checked)
    if settings["horizon"]:
        used, (estimate, _) = "backward-induction", backward_induction(chain, settings["horizon"] - 1, workers)
    else:
        used, estimate = _run(task, chain, settings, workers)
    estimate = _with_action_values(system, checked, estimate, workers)
    solution = Solution(task, system.gamma, AS_EVALUATION.get(used, used), *estimate, settings)
    return _warn_if_unconverged(solution, tolerance)


def load_mdp(source: Any) -> MDP:
    task = load_task(source)
    if not isinstance(task, MDP):
        reason = task.unsolvable if task.stepped_in_python else "it has no table of transitions"
        raise UnsolvableError(f"{task.name} cannot be solved exactly, as {reason}; simulate it instead")
    return task


def _checked_settings(
    task: MDP,
    gamma: float | None,
    average: bool,
    method: str,
    methods: Mapping[str, Any],
    tolerance: float | None,
    horizon: int | None,
) -> dict[str, Any]:
    name = dashed(method).replace(" ", "-")
    if average not in (True, False):
        raise InputError(f"average must be True or False, not {average!r}")
    if (gamma is None) != bool(average):
        raise InputError("give a discount with gamma=, or ask for the average reward with average=True, and not both")
    if average and (horizon is not None or name not in ("auto", "policy-iteration", "linear")):
        raise InputError("the average reward is found by policy iteration, and takes no horizon and no other method")
    if name not in ("auto", *methods):
        raise unknown_name("method", method, ("auto", *methods))
    if tolerance is None:
        tolerance = _default_tolerance(task)
    elif check_number("tolerance", tolerance) <= 0:
        raise InputError(f"tolerance must be above 0, not {tolerance:g}")
    return task_origin(task) | {
        **({"average": True} if average else {"gamma": check_number("gamma", gamma, 0, 1)}),
        "method": name,
        "tolerance": float(tolerance),
        "horizon": None if horizon is None else check_count("horizon", horizon),
    }


def _default_tolerance(task: MDP) -> float:
    """`TOLERANCE`, times the power of ten above the rewards' typical size or their range, where that is below 1."""
    rewards = (task.rewards if task.available.all() else task.rewards[task.available]).ravel()
    sample = np.abs(rewards[:: 1 + len(rewards) // 1000])
    low, high = float(rewards.min()), float(rewards.max())
    largest = max(-low, high)
    typical = float(np.median(sample[sample > 0])) if sample.any() else largest
    size = max(min(typical, high - low or largest), 1e-9 * largest)
    return TOLERANCE * 10.0 ** math.ceil(math.log10(size)) if 1e-290 < size < 1 else TOLERANCE


def _dense_solution(task: MDP, settings: Mapping[str, Any], workers: int) -> Solution | None:
    """The solution from a task's dense matrix, where it has one and the settings allow."""
    gamma, method = settings.get("gamma", 1), "modified-policy-iteration"
    if task.matrix is None or gamma == 1 or settings["horizon"] or settings["method"] not in ("auto", method):
        return None
    from caudate.planning.dense import solve_dense

    _check_size(task)
    with progress("Solving", None):
        estimate = solve_dense(task, task.matrix, gamma, settings["tolerance"], workers)
    return Solution(task, gamma, method, *estimate, settings)


def _bellman_system(task: MDP, settings: Mapping[str, Any]) -> BellmanSystem:
    _check_size(task)
    return BellmanSystem.from_task(task, settings.get("gamma", 1.0))


def _check_size(task: MDP) -> None:
    if max(task.rewards.max(), -task.rewards.min()) > MAX_REWARD:
        place = task.place(int(np.abs(task.rewards).argmax()))
        raise UnboundedValuesError(f"{place}: a reward beyond {MAX_REWARD:g} could make the values overflow")
    check_memory(f"solving {task.n_states:,} states", 8 * task.rewards.size + 100 * task.n_states)


def _run(task: MDP, system: BellmanSystem, settings: Mapping[str, Any], workers: int) -> tuple[str, ValueEstimate]:
    """The name of the method that was used, and its estimate."""
    name, tolerance = settings["method"], settings["tolerance"]
    with progress("Solving", None):
        if system.gamma == 1:
            return "policy-iteration", solve_episodic(system, tolerance, workers, task.state_names)
        if name == "auto" and len(system.target) > SMALL_TASK:
            name = "modified-policy-iteration"
        elif name == "auto":
            if (estimate := discounted.short_value_iteration(system, workers)) and estimate.bound <= tolerance:
                return "value-iteration", estimate
            name = "policy-iteration"
        return name, discounted.refined({**SOLVING, **EVALUATING}[name], system, tolerance, workers)


def _average_reward(
    task: MDP, system: BellmanSystem, policy: np.ndarray | None, settings: Mapping[str, Any], workers: int
) -> Solution:
    """Of the given policy, or else of the best."""
    from caudate.planning.average import AverageReward

    with progress("Solving", None):
        equations = AverageReward(system, task.start)
        if policy is None:  # The best policy under a mild discount is nearly always the answer, or close to it.
            first = discounted.modified_policy_iteration(system._replace(gamma=0.999), settings["tolerance"], workers)
        estimate, gains = equations.solve(first.policy) if policy is None else equations.evaluate(policy)
    return Solution(task, 1.0, "policy-iteration" if policy is None else "linear", *estimate, settings, gains=gains)


def _with_action_values(
    system: BellmanSystem, policy: np.ndarray, evaluated: ValueEstimate, workers: int
) -> ValueEstimate:
    """The values and q from one backup of the policy's `evaluated` values."""
    sweeper = Sweeper(system, workers)
    sweeper.values[:-1] = evaluated.values
    sweeper.sweep()
    weights = as_probabilities(policy, system.rewards.shape[1])
    terms = np.where(weights > 0, sweeper.q, 0) * weights
    sum_rounding = 2 * weights.shape[1] * ROUNDOFF * float(np.abs(terms).sum(1).max())
    return ValueEstimate(
        terms.sum(1), sweeper.q, policy, system.gamma * evaluated.bound + sweeper.rounding + sum_rounding
    )


def _warn_if_unconverged(solution: Solution, given_tolerance: float | None) -> Solution:
    if given_tolerance is None and not solution.converged:
        floor = RELATIVE_FLOOR * float(np.abs(solution.values).max())
        tolerance = max(solution.settings["tolerance"], floor)
        solution = replace(solution, settings={**solution.settings, "tolerance": tolerance})
    if not solution.converged:
        warnings.warn(
            f"the tolerance {solution.settings['tolerance']:g} was not reached; "
            f"the values' error is at most {rounded_up(solution.error_bound)}",
            ToleranceWarning,
            stacklevel=3,
        )
    return solution
