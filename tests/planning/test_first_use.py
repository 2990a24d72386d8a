"""Small tasks are checked and solved in plain Python at first. Compiled code is the reference for what they give."""

import numpy as np
import pytest
from scipy import sparse

import caudate as cd
from caudate.core.compile import decorators


def in_both_forms(monkeypatch, job):
    for most in (np.inf, -1):
        monkeypatch.setattr(decorators, "_MOST_INTERPRETED", most)
        yield job()


def random_task(seed):
    rng, n_states, n_actions = np.random.default_rng(seed), 12, 3
    p = np.zeros((n_states * n_actions, n_states))
    for row in p:
        row[rng.choice(n_states, 2, replace=False)] = rng.dirichlet([1, 1]) * (1 + 1e-10)
    return cd.MDP.from_arrays(sparse.csr_array(p), rng.normal(size=(n_states, n_actions)))


@pytest.mark.parametrize("task", ["t-maze", "cliff-walking", "windy-gridworld", "gambler", 0, 1, 2])
def test_both_forms_agree_to_the_last_bit(task, monkeypatch):
    def job():
        mdp = cd.load_task(task) if isinstance(task, str) else random_task(task)
        solution = cd.solve(mdp, gamma=0.9, method="value-iteration")
        runs = cd.simulate("q-learning", mdp, runs=2, steps=200)
        return solution.q, solution.policy, solution.error_bound, runs.curve.to_numpy(float)

    np.testing.assert_equal(*in_both_forms(monkeypatch, job))


@pytest.mark.parametrize(
    ("array", "index", "value", "cause"),
    [
        ("indices", 1, 7, "out of range"),
        ("indices", 1, -1, "out of range"),
        ("indptr", 1, 9, "damaged"),
        ("indptr", 2, 0, "damaged"),
        ("data", 0, np.nan, "between 0 and 1"),
        ("data", 0, 0.5, "sum to 0.5"),
    ],
)
def test_both_forms_refuse_a_damaged_matrix(array, index, value, cause, monkeypatch):
    def job():
        p = sparse.csr_array(np.roll(np.eye(3), 1, axis=1))
        getattr(p, array)[index] = value
        with pytest.raises(cd.InputError, match=cause) as refusal:
            cd.MDP.from_arrays(p, np.ones((3, 1)))
        return str(refusal.value)

    np.testing.assert_equal(*in_both_forms(monkeypatch, job))
