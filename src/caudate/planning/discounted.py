"""The methods for γ < 1. However each gets its values, a last plain sweep proves their error bound."""

from collections.abc import Callable

import numpy as np

from caudate.planning.linear import LinearSolver
from caudate.planning.model import ROUNDOFF, Model
from caudate.planning.ordering import Predecessors, Renumbering, homeward_policy
from caudate.planning.sweeps import MOST_ROUNDS, Estimate, Sweeper, follow
from caudate.planning.team import Team

Method = Callable[[Model, float, Team], Estimate]

MOST_SWEEPS = 200_000


def value_iteration(model: Model, tolerance: float, team: Team) -> Estimate:
    """Sweep until the bound is met (Bellman 1957). Each sweep finds all of q, so this is also Q-iteration."""
    sweeper = Sweeper(model, team)
    for _ in range(MOST_SWEEPS):
        sweeper.sweep()
        if sweeper.settled(tolerance):
            break
    return sweeper.estimate()


def few_sweeps(model: Model, team: Team) -> Estimate | None:
    """Value iteration, if it soon stops changing altogether, as it does in a small task without chance."""
    sweeper = Sweeper(model, team, _worst_value(model))
    for _ in range(64):
        if not sweeper.sweep().largest:
            return sweeper.estimate()
    return None


def policy_iteration(model: Model, tolerance: float, team: Team) -> Estimate:
    """Evaluate a policy exactly and make it greedy, until it no longer changes (Howard 1960)."""
    return _in_order(Sweeper(model, team), 0.0, exact=True)


def modified_policy_iteration(model: Model, tolerance: float, team: Team) -> Estimate:
    """Evaluate each policy only as far as pays (Puterman and Shin 1978), by the cheapest means that is seen to work."""
    sweeper = Sweeper(model, team, _worst_value(model) if model.ends else 0.0)
    sweeper.sweep()
    if not _mostly_tied(sweeper) and (_by_sweeps(sweeper, tolerance) or _as_numbered(sweeper, tolerance)):
        return sweeper.estimate()
    return _in_order(sweeper, tolerance, exact=False)


def refined(method: Method, model: Model, tolerance: float, team: Team) -> Estimate:
    """Where rounding keeps the `method` from the tolerance, solve again for what is missing (iterative refinement)."""
    first = method(model, tolerance, team)
    values, scale = np.append(first.values, 0), np.abs(first.values).max()
    if not tolerance < first.bound <= 16 * model.precision * scale / (1 - model.gamma):
        return first
    advantage, error = model.advantages(values)
    could_be_best = advantage + error >= -2 * first.bound
    rest = method(model.paying(advantage), tolerance / 2, team)
    bound = rest.bound + error[could_be_best].max() / (1 - model.gamma) + 2 * ROUNDOFF * scale
    return Estimate(first.values + rest.values, first.values[:, None] + rest.q, rest.policy, bound)


def _worst_value(model: Model) -> float:
    """No value is below this. From below, a backup prefers the states that have already heard of a reward."""
    surest = model.rewards.min() if model.rewards.min() > -np.inf else model.rewards.max(1).min()
    return min(surest, 0.0 if model.ends else np.inf) / (1 - model.gamma)


def _mostly_tied(sweeper: Sweeper) -> bool:
    """Whether the first sweep left most states with no reason to prefer an action, as in a maze."""
    sample = slice(None, None, 1 + sweeper.model.n_states // 500)
    tied = sweeper.q[sample] >= sweeper.values[:-1][sample, None] - sweeper.rounding
    return bool((tied.sum(1) > 1).mean() > 0.5)


def _reduction(sweeper: Sweeper, tolerance: float) -> float:
    """How much of its error to take off a policy's values: little, while the policy is still changing."""
    share = sweeper.change.switched / sweeper.model.n_states
    return max(min(share, 0.1), 0.3 * sweeper.enough(tolerance) / sweeper.residual, 1e-10)


def _by_sweeps(sweeper: Sweeper, tolerance: float) -> bool:
    """Evaluate by plain sweeps, which is best for as long as the chains forget their first state quickly."""
    for _ in range(12):
        if sweeper.settled(tolerance):
            return True
        chain, residual = sweeper.model.following(sweeper.policy), sweeper.residual
        goal = _reduction(sweeper, tolerance) * residual
        while residual > goal:
            for _ in range(4):
                sweeper.team.share(follow, chain, sweeper.values, sweeper.spare)
                sweeper.values, sweeper.spare = sweeper.spare, sweeper.values
            rise = np.subtract(sweeper.values, sweeper.spare, out=sweeper.spare)
            previous, residual = residual, np.abs(rise).max() if chain.ends else np.ptp(rise[:-1]) / 2
            if residual > max(0.4 * previous, goal):
                return False
        sweeper.sweep()
    return False


def _as_numbered(sweeper: Sweeper, tolerance: float) -> bool:
    """Evaluate by linear solves, giving up once that has cost about as much as renumbering the states would."""
    model, solver = sweeper.model, LinearSolver(sweeper.model)
    steps = 4 + 2 * model.rewards.shape[1]
    for _ in range(10):
        if not solver.attempt(model, sweeper.policy, sweeper.values, _reduction(sweeper, tolerance), steps):
            return False
        sweeper.sweep()
        if sweeper.settled(tolerance):
            return True
    return False


def _in_order(sweeper: Sweeper, tolerance: float, *, exact: bool) -> Estimate:
    """Policy iteration with in-place sweeps, on states numbered outwards from the best."""
    model, worst = sweeper.model, _worst_value(sweeper.model)
    first = Sweeper(model, sweeper.team, worst)
    first.sweep()
    score = np.where(model.live, first.values[:-1], -np.inf)
    del first
    renumbering = Renumbering(model, Predecessors(model).best_first(score))
    ordered = Sweeper(renumbering.model(), sweeper.team, worst)
    ordered.policy = homeward_policy(ordered.model)
    _iterate_policies(ordered, tolerance, exact)
    renumbering.restore(ordered, sweeper)
    sweeper.sweep()
    return sweeper.estimate()


def _iterate_policies(sweeper: Sweeper, tolerance: float, exact: bool) -> None:
    model, solver = sweeper.model, LinearSolver(sweeper.model)
    least, setbacks = np.inf, 0
    for _ in range(MOST_ROUNDS):
        change = sweeper.sweep_in_place()
        if change.largest <= sweeper.enough(tolerance) or (exact and not change.switched and least < np.inf):
            return
        # Only exact evaluation is certain to converge, so it takes over if the changes stop shrinking.
        least, setbacks = min(least, change.largest), (setbacks + 1 if change.largest >= least else 0)
        exact = exact or setbacks > 20
        if exact:
            solver.solve(model, sweeper.policy, sweeper.values)
        else:
            solver.improve(model, sweeper.policy, sweeper.values, _reduction(sweeper, tolerance))
