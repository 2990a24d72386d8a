"""`iterate`: each round of value iteration, policy iteration or policy evaluation."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from caudate.core.checks import check_count, check_memory
from caudate.core.errors import InputError, UnboundedValuesError, unknown_name
from caudate.core.words import dashed
from caudate.parallel.threads import heartbeat
from caudate.planning.bellman import BellmanSystem
from caudate.planning.rounds.kernel import sweep
from caudate.planning.rounds.result import Round, Rounds
from caudate.planning.solvers import evaluate, load_mdp, solve
from caudate.tasks.mdp import MDP
from caudate.tasks.policies import policy_name, policy_probabilities

METHODS = ("value-iteration", "q-iteration", "policy-iteration", "modified-policy-iteration", "policy-evaluation")
# Relative to the largest value: the change at which the rounds stop, and the difference that counts as a tie.
_SETTLED, _TIE = 1e-12, 1e-9
_BEST = np.zeros((0, 0))


def iterate(
    task: Any,
    gamma: float,
    method: str = "value-iteration",
    *,
    policy: Any = None,
    rounds: int = 100,
    in_place: bool = False,
) -> Rounds:
    """Run a method of dynamic programming as a textbook does, and keep every round.

    Args:
        task: An `MDP`, or anything that `load_task` makes one from.
        gamma: The discount, from 0 to 1.
        method: "value-iteration" or "q-iteration" sweeps for the best action, and "policy-evaluation" for `policy`.
            "policy-iteration" evaluates each policy exactly and then makes it greedy, and "modified-policy-iteration"
            evaluates it by a single sweep. Sweeps start from values of 0.
        policy: The policy to evaluate, or the first one, as `evaluate` takes it; by default, "random".
        rounds: The most rounds to run. It stops earlier when nothing changes.
        in_place: Let each state's backup see the new values of the states before it.

    Returns:
        `Rounds`, with the values, action values and policy of each round, from round 0.

    Example:
        >>> cd.iterate("t-maze", 0.5).values[:, 2].tolist()
        [0.0, 0.0, 1.0, 1.0]
    """
    task, name = load_mdp(task), dashed(method).replace(" ", "-")
    if name not in METHODS:
        raise unknown_name("method", method, METHODS)
    has_policy, rounds = "policy" in name, check_count("rounds", rounds)
    if policy is not None and not has_policy:
        raise InputError(f"{name} starts from values of 0, and takes no policy")
    if in_place and name == "policy-iteration":
        raise InputError("policy-iteration makes no sweeps, so in_place=True needs another method")
    policy = "random" if policy is None else policy
    first = policy_probabilities(task, policy) if has_policy else _BEST
    with _without_horizon():
        exact = evaluate(task, first, gamma) if name == "policy-evaluation" else solve(task, gamma)
    system = BellmanSystem.from_task(task, exact.gamma)
    if name == "policy-iteration":
        history = _policy_iteration(task, system.gamma, first)
    else:
        history = _sweeps(system, first, in_place, improves=name == "modified-policy-iteration")
    kept = []
    for each in itertools.islice(history, rounds + 1):
        kept.append(each)
        check_memory(f"{len(kept):,} rounds of {task.name}", 48 * len(kept) * each.q.size, "ask for fewer rounds")
    settings = {name: value for name, value in exact.settings.items() if name not in ("tolerance", "horizon", "policy")}
    settings |= {"method": name, "rounds": rounds, "in_place": bool(in_place)}
    settings |= {"policy": policy_name(policy)} if has_policy else {}
    values, q, policies = map(np.array, zip(*kept, strict=True))
    return Rounds(task, values, q, policies, next(history, None) is None, exact, settings)


@contextmanager
def _without_horizon() -> Iterator[None]:
    """The solvers suggest a horizon for episodes that never end, and `iterate` takes none."""
    try:
        yield
    except UnboundedValuesError as error:
        raise UnboundedValuesError(str(error).removesuffix(" or a horizon")) from None


def _policy_iteration(task: MDP, gamma: float, policy: np.ndarray) -> Iterator[Round]:
    while True:
        with _without_horizon():
            evaluated = evaluate(task, policy, gamma)
        yield Round(evaluated.values, evaluated.q, policy)
        if _is_greedy(policy, greedy := _greedy(evaluated.q)):
            return
        policy = greedy


def _sweeps(system: BellmanSystem, policy: np.ndarray, in_place: bool, improves: bool) -> Iterator[Round]:
    values, q = np.zeros(system.n_states + 1), np.where(system.rewards > -np.inf, 0.0, -np.inf)
    while True:
        heartbeat()
        yield Round(values[:-1], q, policy if improves else _greedy(_swept(system, _BEST, values, False)[1]))
        new_values, new_q = _swept(system, policy, values, in_place)
        if improves:
            policy = _greedy(new_q)
            new_values[:-1] = new_q.max(1)
        if np.allclose(new_q, q, rtol=0, atol=_SETTLED * np.abs(new_values).max()):
            return
        values, q = new_values, new_q


def _swept(
    system: BellmanSystem, policy: np.ndarray, values: np.ndarray, in_place: bool
) -> tuple[np.ndarray, np.ndarray]:
    new_values, q = values.copy(), np.empty(system.rewards.shape)
    sweep(system, policy, new_values if in_place else values, new_values, q)
    return new_values, q


def _greedy(q: np.ndarray) -> np.ndarray:
    """Equal probabilities for the best actions. Picking one could make a policy that never ends an episode."""
    highest = q.max(1, keepdims=True)
    best = q >= highest - _TIE * np.abs(highest).max()
    return best / best.sum(1, keepdims=True)


def _is_greedy(policy: np.ndarray, greedy: np.ndarray) -> bool:
    return not policy[greedy == 0].any()
