"""Dense arrays have a path of their own. It must give what the same numbers give as a sparse matrix."""

import numpy as np
import pytest
from scipy import sparse

import caudate as cd

N = 90


def arrays(spread):
    """Successors lie within about `spread` states, so a small one mixes slowly."""
    rng = np.random.default_rng(0)
    weights = rng.random((N, 3, N)) * np.exp(-np.abs(np.subtract.outer(range(N), range(N))) / spread)[:, None]
    return weights / weights.sum(2, keepdims=True), rng.normal(size=(N, 3))


def both(transitions, rewards, **options):
    dense = cd.MDP.from_arrays(transitions, rewards, **options)
    assert dense.matrix is not None
    return dense, cd.MDP.from_arrays(sparse.csr_array(transitions.reshape(-1, N)), rewards, **options)


@pytest.mark.parametrize("spread", [0.5, 1000])
@pytest.mark.parametrize("gamma", [0, 0.9, 0.9999, 1])
def test_endings_missing_actions_and_float32(spread, gamma):
    transitions, rewards = arrays(spread)
    transitions[5], rewards[5], transitions[7, 1] = np.eye(N)[5], 0, np.nan
    available = np.arange(3 * N).reshape(N, 3) != 7 * 3 + 1
    dense, other = both(transitions.astype(np.float32), -np.abs(rewards), terminal=[0], available=available)
    assert np.flatnonzero(dense.terminal).tolist() == [0, 5]
    found, expected = cd.solve(dense, gamma), cd.solve(other, gamma, method="policy-iteration")
    assert found.converged
    np.testing.assert_allclose(found.q, expected.q, rtol=0, atol=found.error_bound + expected.error_bound + 1e-12)
    for own, others in zip(dense.outcomes, other.outcomes, strict=True):
        np.testing.assert_allclose(own, others, rtol=1e-14)


@pytest.mark.parametrize("spread", [0.5, 1000])
def test_the_values_solve_the_linear_equations_of_a_greedy_policy(spread):
    transitions, rewards = arrays(spread)
    found = cd.solve(both(transitions, rewards)[0], 0.99)
    chosen = np.arange(N), found.policy
    exact = np.linalg.solve(np.eye(N) - 0.99 * transitions[chosen], rewards[chosen])
    assert np.abs(found.values - exact).max() <= found.error_bound <= 1e-6
    np.testing.assert_allclose((rewards + 0.99 * transitions @ exact).max(1), exact, atol=1e-9)


@pytest.mark.parametrize(("wrong", "complaint"), [(-0.5, "not -0.5"), (np.nan, "not nan"), (1, "sum to 1.9")])
def test_a_bad_row_is_named(wrong, complaint):
    transitions, rewards = arrays(1000)
    transitions[40, 2, 3] = wrong
    with pytest.raises(cd.InputError, match=f"state '40', action '2'.*{complaint}"):
        cd.MDP.from_arrays(transitions, rewards)


def test_the_task_keeps_its_own_copy():
    transitions, rewards = arrays(1000)
    task = cd.MDP.from_arrays(transitions, rewards)
    before = cd.solve(task, 0.9).values
    transitions[:] = 0
    np.testing.assert_array_equal(cd.solve(task, 0.9).values, before)
