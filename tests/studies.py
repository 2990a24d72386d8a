"""Simulated studies for the tests of fitting, made in NumPy without caudate's learners."""

import numpy as np
import pandas as pd


def delta_study(alpha, beta, n_trials=160, seed=0, stickiness=0.0, late_alpha=None):
    """A subject for each alpha. The chances of 0.8 and 0.2 swap every 20 trials; `half` is early or late."""
    rng, count = np.random.default_rng(seed), len(alpha)
    q, last, everyone = np.zeros((count, 2)), np.zeros(count), np.arange(count)
    choices, rewards = np.empty((2, count, n_trials), int)
    late = np.arange(n_trials) >= n_trials // 2
    for trial in range(n_trials):
        chosen = (rng.logistic(size=count) < beta * (q[:, 1] - q[:, 0]) + stickiness * last).astype(int)
        paid = rng.random(count) < np.where(chosen == trial // 20 % 2, 0.8, 0.2)
        rate = late_alpha if late[trial] and late_alpha is not None else alpha
        q[everyone, chosen] += rate * (paid - q[everyone, chosen])
        choices[:, trial], rewards[:, trial], last = chosen, paid, 2 * chosen - 1
    columns = {"subject": everyone.repeat(n_trials), "half": np.tile(np.where(late, "late", "early"), count)}
    return pd.DataFrame(columns | {"choice": choices.ravel(), "reward": rewards.ravel()})


def delta_log_likelihood(rows, alpha, beta):
    """One subject's, for arrays of parameters."""
    q, total = np.zeros((2, *np.broadcast(alpha, beta).shape)), 0.0
    for choice, reward in zip(rows["choice"], rows["reward"], strict=True):
        total = total - np.logaddexp(0, beta * (q[1 - choice] - q[choice]))
        q[choice] += alpha * (reward - q[choice])
    return total
