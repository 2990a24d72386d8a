"""The average reward, against a linear program, limits of discounted values, and tasks worked by hand."""

import itertools

import numpy as np
import pytest
from scipy import optimize, sparse

import caudate as cd


def random_arrays(seed, n_states=5, density=0.3):
    """Few successors, so that many policies have several recurrent classes, or periodic ones."""
    rng = np.random.default_rng(seed)
    transitions = rng.random((n_states, 2, n_states)) * (rng.random((n_states, 2, n_states)) < density)
    transitions += 0.5 * np.eye(n_states)[rng.integers(n_states, size=(n_states, 2))]
    return transitions / transitions.sum(2, keepdims=True), rng.normal(size=(n_states, 2))


def gains(chain, rewards):
    """The limiting matrix of the lazy chain, by repeated squaring."""
    limit = (np.eye(len(chain)) + chain) / 2
    for _ in range(40):
        limit = limit @ limit
        limit /= limit.sum(1, keepdims=True)
    return limit @ rewards, limit


@pytest.mark.parametrize("seed", range(30))
def test_the_gain_is_the_best_of_every_policys(seed):
    transitions, rewards = random_arrays(seed, density=0.1 * (seed % 3))
    task, states = cd.MDP.from_arrays(transitions, rewards), np.arange(5)
    every = [gains(transitions[states, each], rewards[states, each])[0] for each in itertools.product((0, 1), repeat=5)]
    best = cd.solve(task, average=True)
    np.testing.assert_allclose(best.gains, np.max(every, axis=0), atol=1e-9)
    assert best.converged

    # The bias is (I - P + P*)⁻¹ (r - g) (Puterman 1994, section 8.2).
    gain, limit = gains(transitions.mean(1), rewards.mean(1))
    random = cd.evaluate(task, "random", average=True)
    np.testing.assert_allclose(random.gains, gain, atol=1e-9)
    bias = np.linalg.solve(np.eye(5) - transitions.mean(1) + limit, rewards.mean(1) - gain)
    np.testing.assert_allclose(random.values, bias, atol=1e-8)


def test_a_patient_policy_beats_the_discounted_one_that_the_search_starts_from():
    """Leaving costs 5,000 once, for 1 more on every step."""
    task = cd.MDP.from_arrays([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[1, -5000], [2, 2]])
    assert (cd.solve(task, 0.999).policy[0], cd.solve(task, average=True).policy[0]) == (0, 1)


def test_access_control_earns_what_the_linear_program_does():
    """Maximise the reward over stationary distributions of states and actions."""
    task = cd.load_task("access-control")
    start, target, probability = task.rows
    flow = np.repeat(np.eye(44), 2, axis=0) - sparse.csr_array((probability, target, start), (88, 44)).toarray()
    bounds = [(0, int(each)) for each in task.available.flat]
    program = optimize.linprog(-task.rewards.ravel(), A_eq=[*flow.T, np.ones(88)], b_eq=np.eye(45)[-1], bounds=bounds)
    assert cd.solve(task, average=True).gain == pytest.approx(-program.fun, abs=1e-6)


def test_an_ending_leads_to_the_next_episode():
    """The maze pays 1 every 14 steps. In the T-maze, 1 after one step beats 2 after three."""
    assert cd.solve("dyna-maze", average=True).gain == pytest.approx(1 / 14)
    near = cd.solve(cd.load_task("t-maze", start=1), average=True)
    assert (near.gain, near.policy[1], near.start_value) == (pytest.approx(1), 0, pytest.approx(0))


@pytest.mark.slow
@pytest.mark.parametrize("task", ["t-maze", "access-control"])
def test_differential_sarsa_learns_the_gain_of_its_own_policy(task):
    runs = cd.simulate("differential-sarsa", task, {"alpha": 0.02, "epsilon": 1}, steps=200_000, runs=20)
    learned = runs.activity["average_reward"].tail(30).mean()
    assert learned == pytest.approx(cd.evaluate(task, "random", average=True).gain, rel=0.01)


@pytest.mark.slow
def test_a_large_random_graph_is_solved():
    """(1 - γ) v tends to the gain."""
    rng, n_states = np.random.default_rng(0), 20_000
    cells = np.full(10 * n_states, 0.2), (np.repeat(np.arange(2 * n_states), 5), rng.integers(n_states, size=200_000))
    task = cd.MDP.from_arrays(sparse.csr_array(cells, (2 * n_states, n_states)), rng.random((n_states, 2)))
    assert cd.solve(task, average=True).gain == pytest.approx(1e-5 * cd.solve(task, 1 - 1e-5).start_value, abs=1e-5)


@pytest.mark.parametrize(
    "arguments", [{}, {"gamma": 0.9, "average": True}, {"average": True, "horizon": 3}, {"average": "no"}]
)
def test_exactly_one_criterion_is_needed(arguments):
    with pytest.raises(cd.InputError, match="average"):
        cd.solve("t-maze", **arguments)
