"""The methods for γ < 1. Each ends with a synchronous sweep, which proves the error bound."""

from collections.abc import Callable
from functools import partial

import numpy as np

from caudate.planning.bellman import ROUNDOFF, BellmanSystem
from caudate.planning.linear import LinearSolver
from caudate.planning.ordering import Predecessors, Renumbering, policy_towards_end, successors_first
from caudate.planning.policy_sweeps import PolicySweeper
from caudate.planning.sweeps import MAX_ITERATIONS, Sweeper, ValueEstimate
from caudate.tasks.arrays import read_only

DiscountedSolver = Callable[[BellmanSystem, float, int], ValueEstimate]

MAX_SWEEPS = 200_000


def value_iteration(system: BellmanSystem, tolerance: float, workers: int) -> ValueEstimate:
    """Sweep until the bound is met (Bellman 1957). Each sweep computes all of q, so this is also Q-iteration."""
    sweeper = Sweeper(system, workers)
    for _ in range(MAX_SWEEPS):
        sweeper.sweep()
        if sweeper.converged(tolerance):
            break
    return sweeper.estimate()


def short_value_iteration(system: BellmanSystem, workers: int) -> ValueEstimate | None:
    """Value iteration, if it soon stops changing altogether, as it does in a small deterministic task."""
    sweeper = Sweeper(system, workers, _lower_bound(system, workers))
    for _ in range(64):
        if not sweeper.sweep().largest:
            return sweeper.estimate()
    return None


def policy_iteration(system: BellmanSystem, tolerance: float, workers: int) -> ValueEstimate:
    """Evaluate a policy exactly and make it greedy, until it no longer changes (Howard 1960)."""
    sweeper = _first_sweep(system, workers)
    return _ordered_policy_iteration(sweeper, sweeper.values[:-1], 0.0, exact=True)


def modified_policy_iteration(system: BellmanSystem, tolerance: float, workers: int) -> ValueEstimate:
    """Evaluate each policy approximately (Puterman and Shin 1978), by the cheapest method that converges."""
    sweeper = _first_sweep(system, workers)
    priority = sweeper.values[:-1].copy()
    if sweeper.converged(tolerance):
        return sweeper.estimate()
    if not _mostly_tied(sweeper):
        scattered = _scattered(system)
        # Discounting alone gives sweeps a rate of γ. A slower rate is accepted where linear solves cost more.
        slowest = np.clip(0.97 * system.gamma, 0.7, 0.96 if scattered else 0.9)
        if _iterate_by_sweeps(sweeper, tolerance, slowest) or _iterate_by_solves(sweeper, tolerance, scattered):
            return sweeper.estimate()
    return _ordered_policy_iteration(sweeper, priority, tolerance, exact=False)


def refined(method: DiscountedSolver, system: BellmanSystem, tolerance: float, workers: int) -> ValueEstimate:
    """Where rounding keeps the `method` from the tolerance, solve for a correction (iterative refinement)."""
    first = method(system, tolerance, workers)
    values, scale = np.append(first.values, 0), np.abs(first.values).max()
    if not tolerance < first.bound <= 16 * system.precision * scale / (1 - system.gamma):
        return first
    advantage, error = system.advantages(values)
    could_be_best = advantage + error >= -2 * first.bound
    correction = method(system.with_rewards(advantage), tolerance / 2, workers)
    bound = correction.bound + error[could_be_best].max() / (1 - system.gamma) + 2 * ROUNDOFF * scale
    return ValueEstimate(
        first.values + correction.values, first.values[:, None] + correction.q, correction.policy, float(bound)
    )


def _sweep_from_zero(system: BellmanSystem, workers: int) -> Sweeper:
    """A sweep from values of 0, for which the transitions need not be read."""
    sweeper = Sweeper(system._replace(start=read_only(np.zeros(len(system.start), np.uint32))), workers)
    sweeper.sweep()
    sweeper.system = system
    return sweeper


def _lower_bound(system: BellmanSystem, workers: int) -> float:
    """A lower bound on the values. Starting there, a backup prefers the states that a reward has already reached."""
    return min(_sweep_from_zero(system, workers).change.low, 0.0 if system.can_end else np.inf) / (1 - system.gamma)


def _first_sweep(system: BellmanSystem, workers: int) -> Sweeper:
    """A sweep from the lower bound, or from 0 if no episode ends, since a constant offset then changes nothing."""
    if not system.can_end:
        return _sweep_from_zero(system, workers)
    sweeper = Sweeper(system, workers, _lower_bound(system, workers))
    sweeper.sweep()
    return sweeper


def _mostly_tied(sweeper: Sweeper) -> bool:
    """Whether the first sweep left most states with no reason to prefer an action, as in a maze."""
    sample = slice(None, None, 1 + sweeper.system.n_states // 500)
    tied = sweeper.q[sample] >= sweeper.values[:-1][sample, None] - sweeper.rounding
    return bool((tied.sum(1) > 1).mean() > 0.5)


def _reduction(sweeper: Sweeper, tolerance: float) -> float:
    """The factor by which to cut a policy's error: mild while the policy is changing, unless sweeps are costly."""
    n_states, n_actions = sweeper.system.rewards.shape
    worthwhile = min(sweeper.change.switched / n_states, 0.1) ** max(1, n_actions / 5)
    final = min(0.3, 1 / n_actions) * sweeper.target_residual(tolerance) / sweeper.residual
    return max(worthwhile, final, 1e-12)


def _scattered(system: BellmanSystem) -> bool:
    """Whether many transitions jump far along the states' numbering, in both directions."""
    entries = (np.arange(200) * 0.618034 % 1 * len(system.target)).astype(np.uint32)  # A golden-ratio sample.
    sources = (np.searchsorted(system.start, entries, "right") - 1) // system.rewards.shape[1]
    jumps = (system.target[entries] - sources) / system.n_states
    return bool(min(np.mean(jumps > 0.05), np.mean(jumps < -0.05)) > 0.15)


def _iterate_by_sweeps(sweeper: Sweeper, tolerance: float, slowest: float) -> bool:
    """Evaluate by synchronous sweeps, for as long as each cuts the residual by the factor `slowest` or more."""
    evaluation = PolicySweeper(sweeper)
    for _ in range(30):
        converging = evaluation.evaluate(_reduction(sweeper, tolerance) * sweeper.residual, slowest)
        sweeper.sweep()
        if not converging or sweeper.converged(tolerance):
            break
    return sweeper.converged(tolerance)


def _iterate_by_solves(sweeper: Sweeper, tolerance: float, scattered: bool) -> bool:
    """Evaluate by linear solves, giving up once that has cost about as much as renumbering the whole system would."""
    system, solver, n_actions = sweeper.system, LinearSolver(sweeper.system), sweeper.system.rewards.shape[1]
    for _ in range(min(6 + n_actions // 2, 30)):
        attempt = partial(solver.attempt, reduction=_reduction(sweeper, tolerance), steps=2 + 2 * n_actions)
        if not (_renumbered(attempt, sweeper) if scattered else attempt(system, sweeper.policy, sweeper.values)):
            return False
        sweeper.sweep()
        if sweeper.converged(tolerance):
            return True
    return False


def _renumbered(attempt: Callable[[BellmanSystem, np.ndarray, np.ndarray], bool], sweeper: Sweeper) -> bool:
    """Run `attempt` on the policy's own rows, renumbered so that successors come first."""
    chain = sweeper.system.under_policy(sweeper.policy)
    order = successors_first(chain)
    chain, values = Renumbering(chain, order).system(), np.append(sweeper.values[order], 0)
    solved = attempt(chain, np.zeros_like(order), values)
    sweeper.values[order] = values[:-1]
    return solved


def _ordered_policy_iteration(
    sweeper: Sweeper, priority: np.ndarray, tolerance: float, *, exact: bool
) -> ValueEstimate:
    """Policy iteration with in-place sweeps, on states numbered outwards from those of highest `priority`."""
    system, lowest = sweeper.system, _lower_bound(sweeper.system, sweeper.workers)
    renumbering = Renumbering(system, Predecessors(system).best_first(np.where(system.nonterminal, priority, -np.inf)))
    sweeper.q = np.empty_like(sweeper.q)  # Memory that has not been written to yet costs nothing.
    ordered = Sweeper(renumbering.system(), sweeper.workers, lowest)
    ordered.policy = policy_towards_end(ordered.system)
    _iterate_policies(ordered, tolerance, exact)
    renumbering.restore(ordered, sweeper)
    del ordered
    sweeper.sweep()
    return sweeper.estimate()


def _iterate_policies(sweeper: Sweeper, tolerance: float, exact: bool) -> None:
    system, solver = sweeper.system, LinearSolver(sweeper.system)
    smallest, stalls = np.inf, 0
    for _ in range(MAX_ITERATIONS):
        change = sweeper.sweep_in_place()
        # With few actions, sweeps cost less than a solve.
        for _ in range(0 if exact else 8 // system.rewards.shape[1]):
            if change.switched:
                change = sweeper.sweep_in_place()
        is_stable = exact and not change.switched and smallest < np.inf
        if is_stable or change.largest <= sweeper.target_residual(tolerance):
            return
        # Only exact evaluation is certain to converge, so it takes over if the changes stop shrinking.
        smallest, stalls = min(smallest, change.largest), (stalls + 1 if change.largest >= smallest else 0)
        exact = exact or stalls > 20
        if exact:
            solver.solve(system, sweeper.policy, sweeper.values)
        else:
            solver.improve(system, sweeper.policy, sweeper.values, _reduction(sweeper, tolerance))
