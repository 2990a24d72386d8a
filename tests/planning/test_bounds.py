"""Seeded property tests that error bounds are true. The reference is exact: every policy, in rational arithmetic."""

import itertools
import warnings
from fractions import Fraction

import numpy as np
import pytest

import caudate as cd
from caudate.planning.solvers import SOLVING, ToleranceWarning

METHODS = ["auto", *SOLVING]


def random_task(seed, *, endings, reward_choices=None, scale=1.0):
    """A few states with missing actions, ties, loops and outcomes that end the episode."""
    random = np.random.default_rng(seed)
    n_states, n_actions, outcomes = random.integers(1, 6), random.integers(1, 4), []
    for state, action in itertools.product(range(n_states), range(n_actions)):
        if action == state % n_actions or random.random() < 0.7:
            reward = scale * (random.choice(reward_choices) if reward_choices else random.normal())
            for probability in random.dirichlet(np.ones(random.integers(1, 4))):
                ends = random.random() < endings
                outcomes.append((state, action, random.integers(n_states), probability, reward, ends))
    return cd.MDP.from_outcomes(*zip(*outcomes, strict=True), n_states=n_states, n_actions=n_actions)


def exact_tables(task):
    moves = np.full((task.n_states * task.n_actions, task.n_states), Fraction(0))
    listed = task.outcomes
    for row, (first, last) in enumerate(itertools.pairwise(listed.row_start)):
        total = sum(map(Fraction, listed.probability[first:last]))
        for entry in range(first, last):
            if not listed.ends[entry]:
                moves[row, listed.next_state[entry]] += Fraction(listed.probability[entry]) / total
    return moves.reshape(*task.rewards.shape, -1), np.vectorize(Fraction)(task.rewards)


def exact_values(moves, rewards, gamma):
    """Gauss-Jordan elimination on v = r + γPv; None where the policy never ends."""
    system = np.column_stack([np.eye(len(rewards), dtype=int) - Fraction(gamma) * moves, rewards])
    for i in range(len(system)):
        if system[i, i] == 0:
            return None
        system[i] /= system[i, i]
        others = np.arange(len(system)) != i
        system[others] -= np.outer(system[others, i], system[i])
    return system[:, -1]


def exact_optimum(task, gamma):
    moves, rewards = exact_tables(task)
    states = np.arange(task.n_states)
    policies = itertools.product(*(np.flatnonzero(row) for row in task.available))
    values = {each: exact_values(moves[states, each], rewards[states, each], gamma) for each in policies}
    proper = [each for each in values.values() if each is not None]
    if not proper:
        return None, None, values
    best = np.max(proper, axis=0)
    return best, rewards + Fraction(gamma) * (moves @ best), values


def error(computed, exact):
    return max(abs(Fraction(a) - b) for a, b in zip(computed.ravel(), exact.ravel(), strict=True))


def assert_true_bound(solution, best, q, values):
    available = solution.task.available
    assert error(solution.values, best) <= solution.error_bound
    assert error(solution.q[available], q[available]) <= solution.error_bound + 2**-52 * max(abs(q[available]))
    assert max(best - values[tuple(solution.policy)]) <= 4 * solution.error_bound / (1 - solution.gamma or 1)
    assert (solution.q[~available] == -np.inf).all()


@pytest.mark.parametrize("seed", range(60))
def test_discounted_bounds_are_true_at_any_tolerance(seed):
    task = random_task(seed, endings=0.2 * (seed % 2), scale=10.0 ** (seed % 7 - 3))
    gamma = [0.0, 0.5, 0.9, 0.95, 0.99][seed % 5]
    truth = exact_optimum(task, gamma)
    for method, tolerance in itertools.product(METHODS, [0.1, 1e-6]):
        solution = cd.solve(task, gamma, method=method, tolerance=tolerance)
        assert solution.error_bound <= tolerance
        assert_true_bound(solution, *truth)


@pytest.mark.parametrize("seed", range(30))
def test_bounds_count_rounding(seed):
    task = random_task(seed, endings=0.1 * (seed % 2), scale=10.0 ** (3 * (seed % 5)))
    gamma = [0.9, 0.999999, 1 - 1e-10][seed % 3]
    truth = exact_optimum(task, gamma)
    for method in ["auto", "modified-policy-iteration"]:
        with pytest.warns(ToleranceWarning, match="1e-30 was not reached"):
            solution = cd.solve(task, gamma, method=method, tolerance=1e-30)
        assert not solution.converged
        assert "short of the tolerance" in solution.summary()
        assert solution.error_bound <= 1e-4 * max(abs(truth[0]))
        assert_true_bound(solution, *truth)


@pytest.mark.parametrize("seed", range(150))
def test_undiscounted_bounds_are_true_and_refusals_deserved(seed):
    choices = [(0, 0, 0, 1), (0, 0, -1), (0, 0, -1, -1, 0.3), None][seed % 4]
    task = random_task(seed, endings=0.3, reward_choices=choices)
    best, q, values = exact_optimum(task, 1)
    if best is None:
        return
    # Where an action still gains on the best proper policy, it closes a loop that pays for ever.
    if (q - best[:, None])[task.available].max() > 0:
        with pytest.raises(cd.DivergenceError, match="infinite"):
            cd.solve(task, 1)
        return
    solution = cd.solve(task, 1)
    assert solution.error_bound <= 1e-6
    assert values[tuple(solution.policy)] is not None
    assert_true_bound(solution, best, q, values)


@pytest.mark.parametrize("seed", range(40))
def test_evaluation_bounds_are_true(seed):
    task, gamma = random_task(seed, endings=0.4, scale=10.0 ** (seed % 4)), [0.5, 0.9, 0.99, 1][seed % 4]
    weights = np.random.default_rng(seed).random(task.rewards.shape) * task.available
    weights /= weights.sum(1, keepdims=True)
    moves, rewards = exact_tables(task)
    shares = np.vectorize(Fraction)(weights)
    shares /= shares.sum(1, keepdims=True)
    values = exact_values((shares[:, :, None] * moves).sum(1), (shares * rewards).sum(1), gamma)
    if values is None:
        with pytest.raises(cd.DivergenceError, match="end"):
            cd.evaluate(task, weights, gamma)
        return
    q = rewards + Fraction(gamma) * (moves @ values)
    for method in ["auto", "linear", "iteration"]:
        solution = cd.evaluate(task, weights, gamma, method=method)
        assert error(solution.values, values) <= solution.error_bound <= 1e-6
        assert error(solution.q[task.available], q[task.available]) <= solution.error_bound


@pytest.mark.parametrize("seed", range(10))
def test_finite_horizon_bounds_are_true(seed):
    task, gamma = random_task(seed, endings=0.1), [1, 0.9][seed % 2]
    moves, rewards = exact_tables(task)
    values = np.full(task.n_states, Fraction(0))
    for _ in range(12):
        values = np.where(task.available, rewards + Fraction(gamma) * (moves @ values), -np.inf).max(1)
    solution = cd.solve(task, gamma, horizon=12)
    assert error(solution.values, values) <= solution.error_bound <= 1e-12


def test_rewards_that_cancel_in_a_mixed_policy_count_towards_the_bound():
    rewards, weights = [[3e12, -1e12 / 0.9 * 0.3]], np.array([[0.1, 0.9]])
    shares = np.vectorize(Fraction)(weights[0])
    exact = sum(shares * np.vectorize(Fraction)(rewards[0])) / sum(shares) / (1 - Fraction(0.99))
    with warnings.catch_warnings(action="ignore", category=ToleranceWarning):
        solution = cd.evaluate(cd.MDP.from_arrays(np.ones((1, 2, 1)), rewards), weights, 0.99)
    assert 0 < abs(Fraction(solution.values[0]) - exact) <= solution.error_bound
