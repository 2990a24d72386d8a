"""Known answers, the faults seen in other solvers, and refusals."""

import json
import tracemalloc

import gymnasium
import numpy as np
import pytest
from scipy import sparse

import caudate as cd
from caudate.core.compile.interpreter import interpreting
from caudate.planning import discounted
from caudate.planning.solvers import EVALUATING, SOLVING

METHODS = ["auto", *SOLVING]
# Left, then right, at gamma 0.5: the rewards of 1 and 2 at the two ends, halved for each step before the last.
T_MAZE_Q = np.array([[0, 1, 0.5, 0.5, 0], [0, 0.5, 1, 2, 0]]).T


def certain(*steps, n_actions=2):
    """A deterministic MDP, from (state, action, next state, reward). The state after the last listed one ends it."""
    state, action, following, reward = zip(*steps, strict=True)
    size = {"n_states": max(state) + 2, "n_actions": n_actions}
    return cd.MDP.from_outcomes(state, action, following, np.ones(len(steps)), reward, **size)


def corridor(length, forwards, *, step=0.0, goal=0.0):
    """Each action has its probability of moving `forwards`, and otherwise moves back. The last state ends it."""
    state, action, ahead = np.indices((length - 1, len(forwards), 2)).reshape(3, -1)
    following, probability = (state + 2 * ahead - 1).clip(0), np.array(forwards)[action]
    reward = step + goal * (following == length - 1)
    outcomes = (state, action, following, np.where(ahead, probability, 1 - probability), reward)
    return cd.MDP.from_outcomes(*outcomes, n_states=length, n_actions=len(forwards))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_gives_the_t_maze_s_table(method):
    solution = cd.solve("t-maze", gamma=0.5, method=method)
    np.testing.assert_array_equal(solution.q, T_MAZE_Q)
    assert solution.policy[1:4].tolist() == [0, 1, 1]


@pytest.mark.parametrize("method", ["auto", *EVALUATING])
@pytest.mark.parametrize("policy", [[-1, 0, 1, 1, 7], ["left", "left", "right", "right", "left"], T_MAZE_Q >= 1])
def test_evaluating_the_t_maze_s_best_policy_gives_its_table(policy, method):
    np.testing.assert_array_equal(cd.evaluate("t-maze", policy, 0.5, method=method).q, T_MAZE_Q)


def test_the_best_turn_depends_on_the_steps_left():
    solution = cd.solve("t-maze", 1, horizon=3)
    assert solution.values.tolist() == [0, 2, 2, 2, 0]
    assert solution.schedule[:, 1].tolist() == [1, 0, 0]
    assert len(solution.tables()["schedule"]) == 9
    np.testing.assert_array_equal(cd.solve("t-maze", 0.5, horizon=4).q, T_MAZE_Q)
    assert cd.evaluate("t-maze", [1] * 5, 1, horizon=2).values.tolist() == [0, 0, 2, 2, 0]
    assert cd.evaluate("t-maze", [1] * 5, 1, horizon=1).values.tolist() == [0, 0, 0, 2, 0]


def test_the_random_walk_has_sutton_and_bartos_values():
    solution = cd.evaluate("random-walk", "random", 1)
    np.testing.assert_allclose(solution.values[~solution.task.terminal], np.arange(1, 6) / 6, rtol=1e-14)


def test_a_long_walk_lasts_as_long_as_the_formula_says():
    # A fair walk that is held at 0 needs n(n + 1) - s(s + 1) steps to get from s to n.
    solution, state = cd.solve(corridor(501, [0.5], step=-1), 1), np.arange(501)
    assert np.abs(solution.values + 500 * 501 - state * (state + 1)).max() <= solution.error_bound <= 1e-6


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("name", "value"), [("Taxi-v4", 6.3275), ("CliffWalking-v1", -12.2479), ("FrozenLake8x8-v1", 0.4146)]
)
def test_gymnasiums_endings_are_honoured_and_its_time_limits_are_not_endings(name, value, method):
    # The values come from QuantEcon, on tables with an absorbing state added for `terminated`.
    assert cd.solve(f"gym:{name}", 0.99, method=method).start_value == pytest.approx(value, abs=5e-5)


def test_value_iteration_does_not_stop_early_and_says_when_it_must(monkeypatch):
    two_loops = certain((0, 0, 0, 1), (1, 0, 1, -1))
    assert cd.solve(two_loops, 0.999, method="value-iteration").values[0] == pytest.approx(1000, abs=1e-6)
    monkeypatch.setattr(discounted, "MAX_SWEEPS", 250)
    with pytest.warns(cd.ToleranceWarning, match="not reached"):
        solution = cd.solve(two_loops, 0.999, method="value-iteration")
    assert 700 < 1000 - solution.values[0] <= solution.error_bound


@pytest.mark.parametrize("gamma", [0.99, 1])
def test_policy_iteration_does_not_cycle_between_tied_actions(gamma, monkeypatch):
    from caudate.planning.linear import LinearSolver

    rounds, solve = [], LinearSolver.solve
    monkeypatch.setattr(LinearSolver, "solve", lambda *given: rounds.append(solve(*given)))
    lake = gymnasium.make("FrozenLake-v1", desc=["SFFFFF", *["FFFFFF"] * 4, "FFFFFG"])
    assert cd.solve(lake, gamma, method="policy-iteration").converged
    assert 0 < len(rounds) < 25


@pytest.mark.parametrize("method", METHODS)
def test_sparse_input_stays_sparse(method):
    def solved(size):
        ring = sparse.csr_array((np.ones(size), (np.arange(size), (np.arange(size) + 1) % size)))
        return cd.solve(cd.MDP.from_arrays(ring, np.arange(size)[:, None] % 2), 0.9, method=method)

    solved(30_000)
    tracemalloc.start()
    solution, peak = solved(100_000), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    np.testing.assert_allclose(solution.values[-2:], np.array([0.9, 1]) / (1 - 0.9**2), atol=1e-6, rtol=0)


def test_at_gamma_1_the_policy_reaches_the_goal_of_the_frozen_lake():
    solution, lake = cd.solve("gym:FrozenLake8x8-v1", 1), gymnasium.make("FrozenLake8x8-v1", max_episode_steps=5000)
    assert solution.start_value == pytest.approx(1, abs=1e-9)
    for seed in range(20):
        (state, _), reward, ended, cut = lake.reset(seed=seed), 0, False, False
        while not (ended or cut):
            state, reward, ended, cut, _ = lake.step(int(solution.policy[state]))
        assert reward == 1


@pytest.mark.parametrize("reward", [1, 0, -1])
def test_at_gamma_1_a_loop_that_pays_nothing_is_left(reward):
    solution = cd.solve(certain((0, 0, 1, 0), (1, 0, 0, 0), (1, 1, 2, reward)), 1)
    assert (solution.values.tolist(), solution.policy[1]) == ([reward, reward, 0], 1)
    assert solution.error_bound < 1e-12


def test_at_gamma_1_a_loop_whose_rewards_cancel_is_left():
    solution = cd.solve(certain((0, 0, 1, 0.1), (1, 0, 0, -0.1), (1, 1, 2, 3)), 1)
    assert (solution.values.tolist(), solution.policy[1]) == ([3.1, 3, 0], 1)
    assert solution.error_bound < 1e-12


def test_at_gamma_1_a_tie_goes_to_the_action_that_does_not_take_for_ever():
    solution = cd.solve(corridor(200, [0.2, 0.8], goal=1), 1)
    assert (solution.policy[:-1] == 1).all()
    assert np.abs(solution.values[:-1] - 1).max() <= solution.error_bound < 1e-9


def test_at_gamma_1_a_part_with_no_way_out_and_no_reward_is_an_ending():
    task = certain((0, 0, 1, 5), (1, 1, 2, 0), (2, 1, 1, 0))
    assert cd.solve(task, 1).values.tolist() == [5, 0, 0, 0]
    assert cd.solve(task, 1).policy[:3].tolist() == [0, 1, 1]
    assert cd.evaluate("t-maze", [0, 1, 0, 1, 0], 1).values.tolist() == [0, 0, 0, 2, 0]


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (certain((0, 0, 2, 1), (1, 0, 1, 1e-9), (1, 1, 2, 5)), "state '1' is infinite"),
        (certain((0, 0, 1, 2), (1, 0, 0, -1), (1, 1, 2, 0)), "state '0' is infinite"),
        (certain((0, 0, 2, 1), (1, 0, 1, -1)), "none does from state '1'"),
        (corridor(100, [0.2], goal=1), "episodes last too long"),
        (certain((0, 1, 1, 1e308)), "state '0', action '1'.*overflow"),
    ],
)
def test_values_without_limit_are_reported(task, message):
    with pytest.raises(cd.DivergenceError, match=message):
        cd.solve(task, 1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("options", [{"gamma": 0}, {"gamma": 0.9}, {"gamma": 1}, {"gamma": 1, "horizon": 3}])
def test_an_action_that_a_state_lacks_is_never_chosen(options, method):
    solution = cd.solve(certain((0, 1, 1, -5), (1, 2, 2, -5), n_actions=3), method=method, **options)
    assert solution.policy[:2].tolist() == [1, 2]
    assert np.isneginf(solution.q).tolist() == [[True, False, True], [True, True, False], [False] * 3]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("gamma", [0.5, 1])
def test_a_task_that_is_over_at_once_is_worth_nothing(gamma, method):
    assert not cd.solve(cd.MDP.from_arrays(np.eye(2)[:, None], np.zeros((2, 1))), gamma, method=method).q.any()


@pytest.mark.parametrize("method", METHODS)
def test_a_huge_penalty_on_a_forbidden_action_costs_no_accuracy(method):
    solution = cd.solve(certain((0, 0, 0, -1e30), (0, 1, 1, 1), (1, 0, 0, 1), (1, 1, 2, 0)), 0.9, method=method)
    assert np.abs(solution.values - [10, 10, 0]).max() <= solution.error_bound + 1e-14 <= 1e-6


def test_a_far_goal_still_sets_the_policy_where_values_are_below_the_tolerance():
    assert (cd.solve(corridor(400, [0, 1], goal=1), 0.5).policy[:-1] == 1).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gamma": 1.1}, "gamma must be between 0 and 1"),
        ({"gamma": np.nan}, "gamma must be a finite number"),
        ({"tolerance": 0}, "tolerance must be above 0"),
        ({"method": "policy-iteraton"}, "did you mean 'policy-iteration'"),
        ({"horizon": 0}, "horizon must be at least 1"),
        ({"horizon": 10**15}, "GB of memory"),
        ({"workers": 0}, "workers must be at least 1"),
        ({"task": "drifting-bandit"}, "cannot be solved exactly"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(cd.InputError, match=message):
        cd.solve(**{"task": "t-maze", "gamma": 0.5} | options)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ([1, 0], r"shape \(3,\) or \(3, 2\)"),
        ([1, 2, 0], r"policy\[1\] must be a whole number from 0 to 1, not 2"),
        ([1, 0.5, 0], r"policy\[1\] must be a whole number"),
        ([0, 0, 0], "state '0', action '0': the policy takes an action that this state does not have"),
        ([[0.5, 0.5]] * 3, "state '0', action '0': the policy takes"),
        ([[0, 0.9]] * 3, "state '0': the policy's probabilities sum to 0.9"),
        ([[0, np.nan]] * 3, "state '0', action '1'.*not nan"),
        ("greedy", "choose from random"),
    ],
)
def test_bad_policies_are_refused(policy, message):
    with pytest.raises(cd.InputError, match=message):
        cd.evaluate(certain((0, 1, 1, 1), (1, 0, 2, 1), (1, 1, 2, 1)), policy, 0.9)


def test_a_solution_describes_itself():
    solution = cd.solve("t-maze", 0.5)
    assert repr(solution).splitlines()[7].split() == ["2", "1", "right", "0.5", "1"]
    assert solution.tables()["values"]["action"].tolist() == ["", "left", "right", "right", ""]
    assert solution.tables()["q"]["q"].tolist() == T_MAZE_Q.ravel().tolist()
    assert json.loads(solution.to_json())["q"] == T_MAZE_Q.tolist()
    mixed = cd.evaluate("t-maze", "random", 0.5)
    assert "(mixed)" in repr(mixed)
    assert set(mixed.tables()["q"]["probability"]) == {0.5}


def test_an_unsolvable_task_is_told_apart_from_bad_input():
    with pytest.raises(cd.UnsolvableError, match="cannot be solved exactly"):
        cd.solve("restless-bandit", 0.9)
    with pytest.raises(cd.UnsolvableError, match="every episode must be able to end") as raised:
        cd.solve(certain((0, 0, 0, 1)), 1)
    assert isinstance(raised.value, cd.DivergenceError)
    with pytest.raises(cd.InputError, match="gamma") as raised:
        cd.solve("t-maze", 2)
    assert not isinstance(raised.value, cd.UnsolvableError)


@pytest.mark.interpreted
def test_a_learner_whose_gamma_is_no_discount_is_simulated_without_exact_values():
    class Curved(cd.Learner):
        gamma = cd.Parameter(1.5, 0, 3, "curvature of utility")
        q = cd.Memory("state", "action")

        def choose(self, state, action):
            return self.q[state, action]

        def error(self, t):
            return t.reward**self.gamma - self.q[t.state, t.action]

        def update(self, t, delta):
            self.q[t.state, t.action] += 0.1 * delta

    with interpreting():
        assert cd.simulate(Curved, "t-maze", steps=20).exact is None
        assert cd.simulate(Curved, "t-maze", {"gamma": 0.5}, steps=20).exact is not None


def test_a_learner_is_compared_with_exact_values_only_at_its_own_discount():
    class Unnamed(cd.Learner):
        q = cd.Memory("state", "action")

        def choose(self, state, action):
            return self.q[state, action]

        def error(self, t):
            return t.reward + 0.5 * cd.rules.best_next(self.q, t) - self.q[t.state, t.action]

        def update(self, t, delta):
            self.q[t.state, t.action] += delta

    class Constant(Unnamed):
        gamma = 0.5

        def error(self, t):
            return t.reward + self.gamma * cd.rules.best_next(self.q, t) - self.q[t.state, t.action]

    with interpreting():
        # The Bellman equation gives the T-maze's states 1, 1 and 2 at a discount of a half.
        assert cd.simulate(Constant, "t-maze", steps=20).exact.values.tolist() == [0, 1, 1, 2, 0]
        assert cd.simulate(Unnamed, "bandit", steps=20).exact.start_value == pytest.approx(0.8)
        assert cd.simulate(Unnamed, "t-maze", steps=20).exact is None
        with pytest.raises(cd.InputError, match="a constant called gamma"):
            cd.simulate(Unnamed, "t-maze", steps=20, exact=True)


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e-30, 0), (1e-7, 1), (1e15, 0)])
def test_the_default_tolerance_follows_the_rewards(scale, offset):
    """Scaling and shifting the rewards of a task without endings leaves its best policy as it was."""
    rng = np.random.default_rng(0)
    transitions, rewards = rng.dirichlet(np.full(40, 0.02), (40, 3)), rng.normal(size=(40, 3))
    plain = cd.solve(cd.MDP.from_arrays(transitions, rewards), 0.9)
    scaled = cd.solve(cd.MDP.from_arrays(transitions, offset + scale * rewards), 0.9, method="value-iteration")
    assert scaled.converged
    np.testing.assert_array_equal(scaled.policy, plain.policy)
    np.testing.assert_allclose((scaled.values - 10 * offset) / scale, plain.values, atol=1e-4)


def test_a_solution_records_its_tasks_settings_and_file(tmp_path):
    assert cd.solve(cd.load_task("gambler", goal=10), gamma=1).settings["goal"] == 10
    hashes = set()
    for row in ("S.G", "S..G"):
        (maze := tmp_path / "maze.txt").write_text(row)
        hashes.add(str(cd.solve(maze, gamma=0.9).settings["task_files"]))
    assert len(hashes) == 2
