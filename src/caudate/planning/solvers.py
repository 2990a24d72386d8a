"""Solve a task, or evaluate a policy in it."""

from typing import Any

import numpy as np

from caudate.core.errors import InputError, check_number
from caudate.planning.solution import Solution
from caudate.tasks.mdp import MDP


def solve(
    task: Any,
    gamma: float,
    *,
    method: str = "auto",
    tolerance: float = 1e-6,
    horizon: int | None = None,
    workers: int | None = None,
) -> Solution:
    """The best policy and its values."""
    return _iterate(task, None, gamma)


def evaluate(task: Any, policy: Any, gamma: float, *, method: str = "auto", tolerance: float = 1e-6) -> Solution:
    """The values of an action for each state, or of a probability for each state and action."""
    return _iterate(task, np.asarray(policy), gamma)


def _iterate(task: Any, policy: Any, gamma: float) -> Solution:
    if not isinstance(task, MDP):
        from caudate.tasks.catalogue import load_task

        task = load_task(task)
    if not isinstance(task, MDP):
        raise InputError("only a finite MDP can be solved")
    gamma = check_number("gamma", gamma, 0, 1)
    weights = np.eye(task.n_actions)[policy] if policy is not None and policy.ndim == 1 else policy
    start, target, probability = task.rows
    row = np.repeat(np.arange(task.rewards.size), np.diff(start))
    values = np.zeros(task.n_states)
    for _ in range(100_000):
        ahead = np.bincount(row, probability * np.append(values, 0)[target], task.rewards.size)
        q = task.rewards + gamma * ahead.reshape(task.rewards.shape)
        masked = np.where(task.available, q, -np.inf)
        old, values = values, masked.max(1) if policy is None else (weights * q).sum(1)
        if (change := np.abs(values - old).max()) < 1e-12:
            bound = change / (1 - gamma) if gamma < 1 else np.inf
            return Solution(
                task, gamma, "value-iteration", values, masked, masked.argmax(1) if policy is None else policy, bound
            )
    raise InputError("the values did not settle")
