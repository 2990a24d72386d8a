from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from toy_environments import Signal, Treadmill

import caudate as cd
from caudate.deep.dqn import DQN
from caudate.deep.env_factory import EnvFactory
from caudate.deep.environment import EnvRunner
from caudate.deep.network_factory import build_network
from caudate.deep.replay_buffer import Batch
from caudate.deep.td_loss import td_errors
from caudate.networks.training import Budget

QUICK = {"hidden": 16, "warm_up": 50, "update_every": 1, "batch": 16, "target_every": 20, "alpha": 0.01}


def test_values_approach_the_exact_ones_on_the_t_maze():
    trained = cd.train("dqn", "t-maze", params={"gamma": 0.5}, steps=8000)
    exact = cd.solve("t-maze", gamma=0.5)
    np.testing.assert_allclose(trained.q, exact.q, atol=0.01)
    assert [trained.act(state) for state in (1, 2, 3)] == exact.policy[1:4].tolist()


@pytest.mark.slow
def test_values_approach_the_exact_ones_on_frozen_lake():
    trained = cd.train("dqn", "gym:FrozenLake-v1")
    exact = cd.solve("gym:FrozenLake-v1", gamma=0.99)
    assert np.abs(trained.values - exact.values).mean() < 0.05
    assert cd.evaluate("gym:FrozenLake-v1", trained.policy, 0.99).start_value > 0.97 * exact.start_value


@pytest.mark.slow
def test_five_hundred_states_are_told_apart():
    """Taxi's best start value is 6.3275, by the exact solver; a policy that never delivers is worth -100."""
    assert cd.train("dqn", "gym:Taxi-v4", steps=150_000, check_episodes=2).kept.exact_value > 0


@pytest.mark.slow
def test_the_defaults_solve_cart_pole_by_gymnasiums_own_count():
    trained, env, returns = cd.train("dqn", "gym:CartPole-v1", seed=0), gymnasium.make("CartPole-v1"), np.zeros(20)
    for episode in range(20):
        (observation, _), finished = env.reset(seed=episode), False
        while not finished:
            observation, reward, ended, cut, _ = env.step(trained.act(observation))
            returns[episode], finished = returns[episode] + reward, ended or cut
    assert returns.mean() >= 475
    assert trained.evaluations[-1].reached


@pytest.mark.parametrize(
    ("finish", "limit", "n_steps", "value"),
    [
        ("cut", None, 1, 2.0),  # 1 / (1 - γ)
        ("cut", None, 2, 2.0),
        ("on", 3, 8, 2.0),
        ("ends", None, 1, 1.5),  # v = 1 + γ (2/3) v, since one step in three ends.
        ("ends", 3, 8, (1.75 + 1.5 + 1) / 3),  # The mean of the three whole returns.
    ],
)
def test_it_bootstraps_through_a_time_limit_but_not_through_an_ending(finish, limit, n_steps, value):
    params = QUICK | {"gamma": 0.5, "n_steps": n_steps, "hold": 0, "epsilon": 1}
    trained = cd.train("dqn", Treadmill(finish), params=params, task_settings={"time_limit": limit}, steps=3000)
    np.testing.assert_allclose(trained.agent.outputs([1.0]), value, atol=0.04)


def test_double_q_picks_with_one_network_and_evaluates_with_the_other():
    """By hand: δ = 1 + 0.5 × 2 - 0.5, from the target's 2 at the picked action and not its best, 9."""
    q, next_q_target, next_q, errors = np.float32([[[0.5, 3]], [[9, 2]], [[0, 1]], [[7, 7]]])
    unused = np.zeros((1, 1), np.uint8)
    rewards, discounts, weights, deltas = np.float32([[1], [0.5], [1], [0]])
    batch = Batch(unused, np.int32([0]), rewards, discounts, unused, np.array([False]), weights, deltas)
    td_errors(q, next_q_target, next_q, errors, batch, np.inf, 0.8, np.zeros(4))
    assert errors.tolist() == [[1.5, 0]]
    td_errors(q, next_q_target, next_q_target, errors, batch, 4.0, 0.8, np.zeros(4))
    assert errors.tolist() == [[4, 0]]  # δ = 5, clipped to 4.


def test_the_best_network_is_kept_and_not_the_last(monkeypatch):
    def forgetting(dqn, rate, update=DQN._update):
        update(dqn, rate) if dqn.runner.steps < 5000 else dqn.network.set_weights(0 * dqn.network.weights())

    monkeypatch.setattr(DQN, "_update", forgetting)
    trained = cd.train("dqn", "gym:CartPole-v1", steps=5500, check_every=500, params={"alpha": 0.02, "hold": 1})
    returns = [each.mean_return for each in trained.evaluations]
    assert trained.kept.mean_return == max(returns)
    assert returns[-1] < 0.7 * max(returns) < trained.mean_return


@pytest.mark.parametrize(
    ("space", "draw"),
    [
        (spaces.Discrete(2, start=-1), lambda cue: cue - 1),
        (spaces.MultiDiscrete([3, 2]), lambda cue: np.array([2, cue])),
        (spaces.MultiBinary(2), lambda cue: np.int8([cue, 1])),
        (spaces.Box(0, 1e6, (2, 2)), lambda cue: np.full((2, 2), 5e5 + 100 * cue, np.float32)),
        (spaces.Tuple([spaces.Discrete(3), spaces.Box(0, 1)]), lambda cue: (1, np.float32([cue / 1000]))),
        (spaces.Dict(a=spaces.Box(0, 1), b=spaces.Discrete(2)), lambda cue: {"b": cue, "a": np.float32([1])}),
        (spaces.Box(0, 255, (6, 6, 3), np.uint8), lambda cue: np.full((6, 6, 3), 200 * cue, np.uint8)),
    ],
)
def test_every_kind_of_observation_is_learned_from_and_saved(space, draw, tmp_path):
    file = tmp_path / "agent.safetensors"
    cd.train("dqn", Signal(space, draw, first_action=5), params=QUICK, steps=300, network="perceptron", out=file)
    assert [cd.load_agent(file).act(draw(cue)) for cue in (0, 1)] == [5, 6]


@pytest.mark.interpreted
def test_an_action_that_a_state_lacks_is_never_given():
    task = cd.MDP.from_outcomes([0, 0, 1], [0, 1, 1], [1, 2, 2], [1, 1, 1], [0, 1, 5], n_states=3, n_actions=2, start=0)
    for seed in range(4):
        trained = cd.train("dqn", task, params=QUICK, steps=400, seed=seed)
        assert (trained.act(0), trained.act(1), trained.q[1, 0]) == (0, 1, -np.inf)


@pytest.mark.interpreted
def test_a_bandit_is_evaluated_on_the_arms_that_it_was_trained_on():
    trained = cd.train("dqn", "bandit-testbed", params=QUICK, steps=3000, check_episodes=200)
    assert trained.mean_return == pytest.approx(trained.agent.value(0), abs=0.25)
    assert trained.mean_return > 0.7


def test_dqn_follows_a_budget_of_seconds(monkeypatch):
    """With a clock that ticks once a step, 200 seconds must train exactly as 200 steps do."""

    def trained(unit):
        runner = EnvRunner(EnvFactory(Treadmill("ends"), {}))
        monkeypatch.setattr("caudate.networks.training.time", SimpleNamespace(perf_counter=lambda: runner.steps))
        dqn = DQN(runner, DQN.settings("vector", {}, QUICK), Budget(unit, 200, lambda: runner.steps), seed=0)
        dqn.prepare(lambda hidden, n, role: build_network("perceptron", runner.encoder, hidden, n, 0, "cpu"), [])
        with dqn.budget.timed():
            dqn.advance(200, np.random.default_rng(0))
        return dqn.updates, dqn.network.weights().tolist()

    by_steps = trained("steps")
    assert by_steps[0] == 200 - QUICK["warm_up"]
    assert trained("seconds") == by_steps


def test_a_tie_with_the_untrained_network_is_not_confirmed():
    """MountainCar gives -200 until the top is reached, so the first episode is followed by 200 steps, and no more."""
    first, *later = cd.train("dqn", "gym:MountainCar-v0", steps=2000, check_every=1000).evaluations
    assert [each.mean_return for each in later] == [first.mean_return] * 2
    assert [each.episodes for each in later] == [2, 2]
