"""Each round of dynamic programming, against the tables of Sutton and Barto (2018) and loops written out here."""

import numpy as np
import pytest

import caudate as cd

AFTER, PAYS = np.array([[0, 0], [0, 2], [1, 3], [2, 4], [4, 4]]), np.array([[0, 0], [1, 0], [0, 0], [0, 2], [0, 0]])


def test_q_iteration_on_the_t_maze():
    rounds, q = cd.iterate("t-maze", 0.5, "q-iteration"), np.zeros((5, 2))
    for found in rounds.q:
        np.testing.assert_array_equal(found, q)
        q = PAYS + 0.5 * q.max(1)[AFTER]
    assert (len(rounds.q), rounds.converged) == (4, True)


def test_one_sweep_in_place_for_each_policy_needs_three_rounds():
    rounds = cd.iterate("t-maze", 0.5, "modified-policy-iteration", policy="left", in_place=True)
    q, policy = np.zeros((5, 2)), np.zeros(5, int)
    for found in rounds.q[1:]:
        for cell in np.ndindex(5, 2):
            q[cell] = PAYS[cell] + 0.5 * q[AFTER[cell], policy[AFTER[cell]]]
        policy = q.argmax(1)
        np.testing.assert_array_equal(found, q)
    assert len(rounds.q) == 4


def test_evaluating_the_random_walk_gives_figure_4_1():
    rounds = cd.iterate("small-gridworld", 1, "policy-evaluation", rounds=1000)
    first_rows = [[0, -1, -1, -1], [0, -1.7, -2, -2], [0, -2.4, -2.9, -3], [0, -6.1, -8.4, -9], [0, -14, -20, -22]]
    np.testing.assert_allclose(rounds.values[[1, 2, 3, 10, -1], :4], first_rows, atol=0.051)
    best = cd.solve("small-gridworld", 1).values
    np.testing.assert_allclose(cd.evaluate("small-gridworld", rounds.probabilities[3], 1).values, best)


def test_car_rental_takes_figure_4_2s_four_rounds():
    rounds = cd.iterate("car-rental", 0.9, "policy-iteration", policy="0")
    assert len(rounds.values) == 5
    assert (np.diff(rounds.values, axis=0) > -1e-6).all(), "the policy improvement theorem"
    np.testing.assert_array_equal(rounds.policy[-1], rounds.exact.policy)


def test_policy_iteration_keeps_to_policies_that_end_where_delay_is_free():
    rounds = cd.iterate("dyna-maze", 1, "policy-iteration")
    np.testing.assert_allclose(rounds.values[-1], rounds.exact.values, atol=1e-9)


def test_the_gamblers_smallest_best_stakes_are_figure_4_3s():
    stakes = 1 + cd.iterate("gambler", 1, in_place=True).policy[-1]
    assert stakes[[12, 24, 25, 26, 50, 51, 75]].tolist() == [12, 1, 25, 1, 50, 1, 25]


def test_the_limit_on_rounds_is_reported():
    rounds = cd.iterate("slippery-grid", 0.9, rounds=2)
    assert (len(rounds.values), rounds.converged) == (3, False)
    assert "Still changing after 2 rounds" in rounds.summary()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"policy": "left"}, "takes no policy"),
        ({"method": "policy-iteration", "in_place": True}, "makes no sweeps"),
        ({"method": "policy iterations"}, "did you mean"),
        ({"rounds": 0}, "rounds"),
    ],
)
def test_refusals(arguments, complaint):
    with pytest.raises(cd.InputError, match=complaint):
        cd.iterate("t-maze", 0.5, **arguments)


@pytest.mark.parametrize(
    ("task", "method", "policy"),
    [
        ("access-control", "value-iteration", None),
        ("small-gridworld", "policy-evaluation", "up"),
        ("small-gridworld", "policy-iteration", "up"),
    ],
)
def test_endless_episodes_are_not_sent_to_a_horizon(task, method, policy):
    with pytest.raises(cd.DivergenceError, match=r"must be able to end.*use a gamma below 1$"):
        cd.iterate(task, 1, method, policy=policy)


def test_a_number_for_a_policy_is_sent_to_the_action_of_that_name():
    with pytest.raises(cd.InputError, match="for the action of that name, give '0'"):
        cd.iterate(cd.load_task("car-rental", cars=3, moves=1), 0.9, "policy-iteration", policy=0)
