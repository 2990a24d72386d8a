"""A fixed policy, however it is given and whatever the task."""

import random

import gymnasium
import numpy as np
import pandas as pd
import pytest

import caudate as cd

pytestmark = pytest.mark.interpreted


def test_a_name_a_function_an_array_and_a_table_are_one_policy(tmp_path):
    named = cd.evaluate("blackjack", "stick-on-20", 1)
    named.save(tmp_path / "saved")
    (tmp_path / "mine.py").write_text("def cautious(state):\n    return 'hit' if state[1] < 20 else 'stick'\n")
    for policy in (
        lambda state: state[1] < 20,
        named.policy,
        tmp_path / "saved/values.csv",
        f"{tmp_path}/mine.py:cautious",
    ):
        np.testing.assert_array_equal(cd.evaluate("blackjack", policy, 1).values, named.values)


def test_a_table_of_probabilities(tmp_path):
    (tmp_path / "policy.csv").write_text("State;Action;Probability\n1;LEFT;1\n2;left;0,25\n2;right;0,75\n3;right;1\n")
    assert cd.evaluate("t-maze", tmp_path / "policy.csv", 1).start_value == pytest.approx(0.25 * 1 + 0.75 * 2)


def test_a_data_frame_with_a_column_for_each_action_holds_probabilities():
    rows = [[1, 0], [1, 0], [0.25, 0.75], [0, 1], [1, 0]]
    for frame in (pd.DataFrame(rows), pd.DataFrame(rows, columns=["left", "right"])[["right", "left"]]):
        assert cd.evaluate("t-maze", frame, 1).start_value == pytest.approx(0.25 * 1 + 0.75 * 2)


@pytest.mark.parametrize("by_name", [False, True])
def test_a_sorted_series_or_data_frame_keeps_each_row_with_its_state(by_name):
    states = cd.load_task("t-maze").state_names if by_name else None
    frame = pd.DataFrame([[1, 0], [1, 0], [0.25, 0.75], [0, 1], [1, 0]], states).sort_values(0)
    assert cd.evaluate("t-maze", frame, 1).start_value == pytest.approx(0.25 * 1 + 0.75 * 2)
    series = pd.Series(["left", "left", "right", "right", "left"], states).sort_values(ascending=False)
    assert cd.evaluate("t-maze", series, 1).start_value == pytest.approx(2)


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        ("1,left\n2,left", "no row for the state '3'"),
        ("1,left\n2,up\n3,left", "line 3, column 'action': 'up' is not an action"),
        ("1,left\n2,left\n2,right\n3,left", "line 4.*already has a row"),
    ],
)
def test_a_bad_table_is_refused(rows, complaint, tmp_path):
    (tmp_path / "policy.csv").write_text(f"state,action\n{rows}\n")
    with pytest.raises(cd.InputError, match=complaint):
        cd.evaluate("t-maze", tmp_path / "policy.csv", 1)


@pytest.mark.parametrize(
    ("policy", "complaint"),
    [
        (lambda state: 2, "from 0 to 1.*returned 2"),
        (lambda state: [0.5, 0.6], "sum to 1"),
        (lambda state: None, "returned None"),
        (lambda state: (1, [0.5, 0.5]), r"returned \(1, "),
        (lambda state: {}[state], "the policy, given 1"),
        (lambda state: random.randrange(2), "return their probabilities"),
        ({1: "left"}, "not a dict$"),
        ("rigth", "did you mean 'right'"),
    ],
)
def test_a_bad_policy_is_refused(policy, complaint):
    with pytest.raises(cd.InputError, match=complaint):
        cd.simulate("td-0", "t-maze", policy=policy, steps=10)


def test_a_function_of_continuous_observations_is_followed():
    """Pushing the way that the car moves gets it up the hill, which random actions do not."""
    task = cd.load_task("gym:MountainCar-v0", features="tiles")
    runs = cd.simulate("td-0", task, {"alpha": 0.01}, policy=lambda seen: 2 * int(seen[1] >= 0), episodes=2, runs=3)
    assert runs.runs["cuts"].sum() == 0
    assert cd.simulate("td-0", task, {"alpha": 0.01}, policy="random", episodes=1).runs["cuts"].sum() == 1


@pytest.mark.parametrize("learner", ["monte-carlo", "off-policy-monte-carlo"])
def test_a_function_is_given_only_the_observations_that_occur(learner):
    def policy(observation):
        assert observation[0] >= 4
        return int(observation[0] < 20)

    runs = cd.simulate(learner, "gym:Blackjack-v1", {"gamma": 1}, policy=policy, episodes=300, runs=2, record=True)
    follows = runs.steps["action"] == (runs.steps["state"] // 22 < 20)
    assert follows.mean() == (1 if learner == "monte-carlo" else pytest.approx(0.5, abs=0.06))
    assert runs.memory["v"][:, 20 * 22 : 22 * 22].mean() > 0.1, "20 and 21 are good hands to stick on"


class Doors(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        return 0, {"action_mask": np.array([1, 0, 1])}

    def step(self, action):
        return 0, float(action), True, False, {}


class OwnDoors(cd.Task):
    n_actions = 3

    def offers(self, state, action):
        return action != 1

    def step(self, state, action):
        return 0, 1.0 * action, True


@pytest.mark.parametrize("task", [Doors, OwnDoors])
def test_a_policy_is_shared_among_the_actions_on_offer(task):
    steps = cd.simulate("td-0", task, policy=lambda state: [0.3, 0.6, 0.1], steps=2000, record=True).steps
    np.testing.assert_allclose(np.bincount(steps["action"]) / 2000, [0.75, 0, 0.25], atol=0.04)
    with pytest.raises(cd.InputError, match="none of the actions that were on offer"):
        cd.simulate("td-0", task, policy=[1], steps=5)


def test_the_error_can_be_measured_at_the_start_alone():
    runs = cd.simulate("td-0", "random-walk", {"gamma": 1}, episodes=20, runs=4, error_at="start")
    assert runs.curve["squared_error"].iloc[-1] == pytest.approx(np.mean((runs.values[:, 3] - 0.5) ** 2))
    with pytest.raises(cd.InputError, match="terminal"):
        cd.simulate("td-0", "random-walk", error_at=[0])


def test_a_number_that_is_another_actions_name_is_refused():
    """Staking 1 each time is the gambler's ruin, which is won with probability (1 − rˢ) / (1 − rᴺ) for r = q / p."""
    task = cd.load_task("gambler", goal=10)
    assert cd.evaluate(task, lambda capital: "1", 1).values[5] == pytest.approx((1 - 1.5**5) / (1 - 1.5**10))
    with pytest.raises(cd.InputError, match="named '1' is number 0"):
        cd.evaluate(task, lambda capital: 1, 1)
    with pytest.raises(cd.InputError, match="named '0' is number 1"):
        cd.evaluate(cd.load_task("car-rental", cars=2, moves=1), lambda cars: 0, 0.9)


def test_flags_choose_the_states_at_which_the_error_is_measured():
    task = cd.MDP.from_arrays(np.eye(4)[:, None], [[1], [2], [3], [4]], time_limit=1)
    runs = cd.simulate("td-0", task, {"gamma": 0.5, "alpha": 0}, steps=5, runs=1, error_at=np.arange(4) >= 2)
    assert runs.curve["error"].iloc[-1] == pytest.approx(np.sqrt((6**2 + 8**2) / 2))


@pytest.mark.parametrize(
    ("learner", "matters"),
    [
        ("sarsa", False),
        ("expected-sarsa", True),
        ("off-policy-monte-carlo", True),
        ("off-policy-monte-carlo-control", False),
    ],
)
def test_a_summary_shows_epsilon_only_where_it_changes_what_is_learned(learner, matters):
    one, other = (
        cd.simulate(learner, "t-maze", {"epsilon": epsilon}, policy=np.tile([0.3, 0.7], (5, 1)), episodes=30)
        for epsilon in (0.2, 0.9)
    )
    assert ("epsilon" in one.summary()) == (not np.array_equal(one.values, other.values)) == matters
