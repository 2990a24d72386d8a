"""An agent is trained, evaluated and reloaded in the environment as it was given.

Expected values: the user's own environment, stepped by hand.
"""

import random
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from toy_environments import Arms, Dial, Noise, Signal, Treadmill, by_hand

import caudate as cd
from caudate.deep.env_factory import EnvFactory
from caudate.deep.environment import EnvRunner

QUICK = {"warm_up": 20, "update_every": 1, "batch": 8, "alpha": 0.01, "hidden": 8, "standardise": False}
BRIEF = {"steps": 6, "check_every": 6, "check_episodes": 1, "params": {"standardise": False}}
gymnasium.register("AgentArms-v0", Arms)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "agent.safetensors"


@pytest.mark.parametrize("copyable", [True, False])
def test_the_reported_return_is_that_of_the_users_environment(copyable):
    base = Treadmill("ends")
    base.lock = None if copyable else threading.Lock()
    env = wrappers.TransformReward(base, lambda _: base.age)
    trained = cd.train("dqn", env, **BRIEF)
    assert trained.mean_return == cd.run_agent(trained, episodes=1).mean_return == by_hand(env, trained.act) == 6


def test_evaluation_meets_the_environment_that_the_function_made_for_training():
    pays = iter(range(1, 9))
    trained = cd.train("dqn", lambda: Noise(next(pays), lambda env: env.rng), **BRIEF)
    assert {trained.mean_return} == set(trained.episodes[:, 2])


@pytest.mark.parametrize("draw", [lambda env: env.rng.random(), lambda _: random.random()])
def test_the_seed_reaches_any_generator(draw):
    first, again, other = (cd.train("dqn", Noise(random.Random(), draw), seed=seed, **BRIEF) for seed in (0, 0, 1))
    assert first.mean_return == again.mean_return != other.mean_return
    assert not set(first.performance.returns) & set(first.episodes[:, 2])


def test_a_forgotten_rescaling_is_named():
    rescaled = wrappers.RescaleObservation(Treadmill("ends"), np.float32(-1), np.float32(1))
    with pytest.raises(cd.InputError, match="with the wrapper RescaleObservation, which Treadmill lacks"):
        cd.run_agent(cd.train("dqn", rescaled, **BRIEF), Treadmill("ends"))


class Centred(gymnasium.ObservationWrapper):
    """A user's own running mean."""

    def __init__(self, env):
        super().__init__(env)
        self.mean, self.n = np.zeros(1), 0

    def observation(self, observation):
        self.n += 1
        self.mean += (observation - self.mean) / self.n
        return observation - self.mean


def far_signal(wrapper):
    return wrapper(Signal(spaces.Box(0, 200, (1,)), lambda cue: np.float32([100 + cue])))


@pytest.mark.parametrize("wrapper", [wrappers.NormalizeObservation, Centred])
def test_a_wrappers_statistics_give_one_return(wrapper, file):
    env = far_signal(wrapper)
    trained = cd.train("dqn", env, params=QUICK, steps=400, check_every=200, out=file)
    agent = cd.load_agent(file)
    assert trained.mean_return == 1
    for seed in range(4):  # From fresh statistics, the first observation would tell nothing.
        assert cd.run_agent(file, far_signal(wrapper), episodes=1, seed=seed).mean_return == 1
        assert by_hand(agent.wrap(far_signal(wrapper)), agent.act, seed) == by_hand(env, trained.act, seed) == 1
    with pytest.raises(cd.InputError, match=f"trained with the wrapper {wrapper.__name__}"):
        cd.run_agent(file, far_signal(lambda env: env))


def test_a_resumed_run_has_the_statistics_and_masks_of_an_unbroken_one(file, monkeypatch):
    def make():
        return wrappers.NormalizeReward(wrappers.NormalizeObservation(Arms((3, 2, 1), [(0, 1, 1)], numbered=False)))

    def stop(evaluation):
        if evaluation.steps == 100:
            raise KeyboardInterrupt

    monkeypatch.setattr("caudate.networks.training._TRAINING_PER_WRITE", 0)
    options = {"params": QUICK, "steps": 200, "check_every": 50, "check_episodes": 1}
    with pytest.raises(KeyboardInterrupt):
        cd.train("dqn", make, out=file, watch=stop, **options)
    with pytest.raises(cd.InputError, match="unfinished run with the wrappers NormalizeReward"):
        cd.train("dqn", make().env, out=file, **options)
    resumed, whole = cd.train("dqn", make, out=file, **options), cd.train("dqn", make, **options)
    assert resumed.curve.drop(columns="seconds").equals(whole.curve.drop(columns="seconds"))


def test_normalised_rewards_do_not_make_the_untrained_network_the_best():
    env = wrappers.NormalizeReward(wrappers.TransformReward(Signal(spaces.Discrete(2), int), lambda r: 100 + 100 * r))
    trained = cd.train("dqn", env, params=QUICK, steps=600, check_every=200)
    assert trained.kept.steps > 0
    assert [trained.act(cue) for cue in (0, 1)] == [0, 1]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["dqn", "actor-critic", "evolution"])
def test_the_best_action_that_is_offered_is_learned(method, file):
    params = {"dqn": QUICK, "actor-critic": {"alpha": 0.03, "batch": 8, "hidden": 0}, "evolution": {}}[method]
    env = Arms((3, 1, 2), [(0, 1, 1), (1, 1, 0)], numbered=False)
    cd.train(method, env, params=params | {"standardise": False}, steps=600, check_every=300, out=file)
    agent = cd.load_agent(file)
    assert [agent.act([1.0], action_mask=mask) for mask in env.masks] == [2, 0]
    with pytest.raises(cd.InputError, match="pass action_mask="):
        agent.act([1.0])


def test_several_environments_keep_their_masks_and_draw_apart():
    env = Arms((3, 1, 2), [(0, 1, 1), (1, 1, 0)], numbered=False)
    trained = cd.train("dqn", env, params=QUICK | {"envs": 4}, steps=400, check_every=200)
    assert [trained.act([1.0], action_mask=mask) for mask in env.masks] == [2, 0]
    assert trained.episodes[:, 0].tolist() == list(range(1, 401))
    noisy = cd.train("dqn", Noise(random.Random(0)), **BRIEF | {"params": {"envs": 3}})
    assert len(set(noisy.episodes[:, 2])) == 6


@pytest.mark.parametrize("copyable", [True, False])
def test_an_evaluation_does_not_break_off_the_episodes_of_several_environments(copyable):
    def make():
        env = Treadmill("ends")
        env.lock = None if copyable else threading.Lock()
        return env

    trained = cd.train("dqn", make, params=QUICK | {"envs": 2}, steps=12, check_every=2, check_episodes=1)
    assert len(trained.evaluations) == 7
    assert trained.episodes[:, 1].tolist() == [3] * 4


def test_an_environment_that_cannot_be_several_is_stepped_alone():
    def screen():
        return Signal(spaces.Box(0, 1, (6, 6, 1)), lambda cue: np.full((6, 6, 1), cue, np.float32))

    locked, options = screen(), BRIEF | {"network": "perceptron"}
    locked.lock = threading.Lock()
    assert cd.train("dqn", screen(), **options).settings["params"]["envs"] == 64
    for env, words in [(locked, "give a function"), (wrappers.NormalizeObservation(screen()), "envs must be 1")]:
        assert cd.train("dqn", env, **options).settings["params"]["envs"] == 1
        with pytest.raises(cd.InputError, match=words):
            cd.train("dqn", env, **options | {"params": {"envs": 2}})


class Fenced(Treadmill):
    """Never ends, and pays -1 for the one action that it offers."""

    def action_masks(self):
        return [False, True]

    def step(self, action):
        return super().step(action)[0], -1.0, False, self.age == 3, {}


def test_dqn_does_not_bootstrap_from_a_masked_action():
    trained = cd.train("dqn", Fenced(), params=QUICK | {"gamma": 0.5, "n_steps": 1, "target_every": 20}, steps=900)
    assert trained.agent.value([1.0]) == pytest.approx(-1 / (1 - 0.5), abs=0.05)


@pytest.mark.parametrize("pay", [{0: 3, 1: 3, 2: 3}, np.full(3, 3.0), (3, 3, 3, np.inf)])
def test_settings_come_back_from_the_file_as_they_were_given(pay, file):
    cd.train("dqn", "gym:AgentArms-v0", task_settings={"pay": pay}, out=file, **BRIEF)
    again = cd.run_agent(file, episodes=1)
    assert (again.mean_return, repr(again.env_factory.source.env.unwrapped.pay)) == (3, repr(pay))


def test_a_setting_that_a_file_cannot_hold_is_asked_for(file):
    cd.train("dqn", "gym:AgentArms-v0", task_settings={"wind": abs}, out=file, **BRIEF)
    with pytest.raises(cd.InputError, match="cannot hold the setting wind"):
        cd.run_agent(file)
    assert cd.run_agent(file, episodes=1, task_settings={"wind": abs}).mean_return == 0


def test_a_longer_time_limit_reaches_beneath_wrappers():
    env = wrappers.TransformReward(wrappers.TimeLimit(Treadmill(), 2), abs)
    assert cd.train("dqn", env, task_settings={"time_limit": 5}, **BRIEF).mean_return == 5
    assert cd.train("dqn", cd.load_task(env, time_limit=5), **BRIEF).mean_return == 5


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_continuous_actions_stay_in_their_box(dtype):
    env = Dial()
    env.action_space = spaces.Box(-0.1, 0.3, (1,), dtype)
    for given in (env, wrappers.ClipAction(env)):
        actions = EnvRunner(EnvFactory(given, {})).actions
        assert [actions.to_env(np.float32([x])).tolist() for x in (-9, 9)] == [[dtype(-0.1)], [dtype(0.3)]]
        assert actions.to_env(np.float32([0])).dtype == dtype


@pytest.mark.slow
def test_an_environment_that_draws_is_trained_on_its_pixels():
    env = wrappers.AddRenderObservation(gymnasium.make("CartPole-v1", render_mode="rgb_array"))
    runner = EnvRunner(EnvFactory(env, {}))
    assert np.array_equal(runner.env.reset(seed=1)[0], env.reset(seed=1)[0])
    small = BRIEF | {"params": {"hidden": 0, "batch": 1}, "task_settings": {"time_limit": 2}}
    assert cd.train("dqn", env, network="perceptron", **small).mean_return == 2


def test_an_image_that_no_longer_holds_bytes_is_not_rounded_to_black():
    env = Signal(spaces.Box(0, 255, (6, 6), np.uint8), lambda cue: np.full((6, 6), cue + 100) / 255)
    with pytest.raises(cd.InputError, match="whole numbers from 0 to 255"):
        cd.train("dqn", env, network="perceptron", **BRIEF)


def test_a_longer_episode_is_not_held_to_gymnasiums_threshold():
    made = [
        gymnasium.make("CartPole-v1", **each) for each in ({"render_mode": "rgb_array"}, {"max_episode_steps": 999})
    ]
    assert [EnvFactory(env, {}).threshold for env in made] == [475, None]


class Halved(gymnasium.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.divisor = 2

    def observation(self, observation):
        return observation / self.divisor


class Change(gymnasium.ObservationWrapper):
    """It holds no number until it is reset, and none for longer than an episode."""

    def reset(self, **options):
        self.last = 0.0
        return super().reset(**options)

    def observation(self, observation):
        change, self.last = observation - self.last, observation
        return change


class LazilyCentred(Centred):
    def __init__(self, env):
        super().__init__(env)
        self.mean = self.n = None

    def observation(self, observation):
        if self.n is None:
            self.mean, self.n = np.zeros(1), 0
        return super().observation(observation)


@pytest.mark.parametrize("envs", [1, 3])
@pytest.mark.parametrize("wrapper", [Halved, Change])
def test_a_wrappers_constants_and_last_observation_are_not_statistics(wrapper, envs, file):
    trained = cd.train("dqn", far_signal(wrapper), out=file, **BRIEF | {"params": QUICK | {"envs": envs}})
    assert trained.settings["params"]["envs"] == envs
    again = cd.run_agent(file, far_signal(wrapper), episodes=4)
    assert again.returns.tolist() == cd.run_agent(trained, episodes=4).returns.tolist()


def test_statistics_that_begin_as_none_are_statistics(file):
    with pytest.raises(cd.InputError, match="envs must be 1"):
        cd.train("dqn", far_signal(LazilyCentred), **BRIEF | {"params": {"envs": 2}})
    cd.train("dqn", far_signal(LazilyCentred), params=QUICK, steps=400, check_every=200, out=file)
    assert cd.load_agent(file).wrap(far_signal(LazilyCentred)).mean == pytest.approx(100.5, abs=0.2)


def test_statistics_that_random_play_did_not_change_are_still_kept():
    class Late(Halved):
        def observation(self, observation):
            self.divisor = 4 if is_training else self.divisor
            return super().observation(observation)

    is_training = []
    options = BRIEF | {"params": {"envs": 2, "gamma": 0}, "watch": is_training.append}
    env = wrappers.TransformReward(far_signal(Late), lambda _: 0)  # So that the last network ties, and is kept.
    assert cd.train("dqn", env, **options).agent.statistics == {"Late.0.divisor": 4}


def test_a_vector_environment_is_pointed_to_envs():
    with pytest.raises(cd.InputError, match=r"give one.* dqn's parameter envs"):
        cd.train("dqn", gymnasium.make_vec("CartPole-v1", 2))
