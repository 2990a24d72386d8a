"""One preprocessing, however the game is named. Expected values: the emulator, stepped a frame at a time."""

import itertools

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium import wrappers

import caudate as cd
from caudate.deep.agent import SHIPPED
from caudate.deep.env_batch import env_batch
from caudate.deep.env_factory import EnvFactory
from caudate.deep.environment import EnvRunner

pytestmark = pytest.mark.slow
pytest.importorskip("ale_py", reason="Atari comes with the atari extra")
cv2 = pytest.importorskip("cv2", reason="OpenCV comes with the atari extra")
PONG, STILL = "ALE/Pong-v5", {"repeat_action_probability": 0.0}


def small(*screens):
    return cv2.resize(
        np.max([cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in screens], axis=0),
        (84, 84),
        interpolation=cv2.INTER_AREA,
    )


@pytest.fixture(scope="module")
def frames():
    game = gymnasium.make("PongNoFrameskip-v4")
    return [game.reset(seed=0)[0], *(game.step(0)[0] for _ in range(130))]


@pytest.mark.parametrize(
    "given",
    [
        lambda: (f"gym:{PONG}", STILL),
        lambda: (f"gym:ale_py:{PONG}", STILL),
        lambda: ("gym:Pong-v4", STILL),
        lambda: ("gym:PongNoFrameskip-v4", STILL),
        lambda: (gymnasium.make(PONG, **STILL), {}),
        lambda: (cd.load_task(f"gym:{PONG}", **STILL), {}),
    ],
)
def test_a_step_is_four_frames_with_the_last_two_pooled(given, frames):
    env = EnvFactory(*given()).make()
    start = env.reset(seed=0)[1]["episode_frame_number"]
    stack, *_, info = [env.step(0) for _ in range(25)][-1]
    assert 1 <= start <= 30
    assert (now := info["episode_frame_number"]) == start + 100
    assert np.array_equal(stack, [small(frames[at - 1], frames[at]) for at in range(now - 12, now + 1, 4)])


@pytest.mark.parametrize("name", ["ALE/Pong-v5", "Pong-v0", "Pong-v4", "PongNoFrameskip-v4"])
def test_every_name_has_sticky_actions_and_no_no_ops(name):
    """Expected values: Machado et al. (2018)."""
    factory = EnvFactory(f"gym:{name}", {})
    env = factory.make()
    assert env.reset(seed=0)[1]["episode_frame_number"] == 0
    assert env.unwrapped.ale.getFloat("repeat_action_probability") == 0.25
    stated = factory.atari_protocol(env)
    assert stated == "sticky actions 0.25, no no-op starts, all lives, epsilon 0, at most 27,000 steps"
    assert factory.plain_atari_game()["frameskip"] == 4


def test_ales_vector_environment_gives_what_copies_of_the_game_give():
    """Actions are all but never sticky, so that the two need not share their random numbers."""
    settings, seen = {"repeat_action_probability": 1e-9, "time_limit": 70}, []
    for given in (
        (f"gym:{PONG}", settings),
        (gymnasium.make(PONG, repeat_action_probability=1e-9), {"time_limit": 70}),
    ):
        runner, generator, record = EnvRunner(EnvFactory(*given)), np.random.default_rng(0), []
        envs = env_batch(runner, 2)
        envs.reseed(np.random.default_rng(1))
        for _ in range(80):
            record += [list(envs.begin_episodes()), envs.inputs.tobytes()]
            envs.send(generator.integers(6, size=2).tolist())
            record.append(list(envs.receive()))
        seen.append((type(envs), record, [episode[1:] for episode in runner.episodes], runner.steps))
    assert seen[0][0] is not seen[1][0]
    assert seen[0][1:] == seen[1][1:]
    assert seen[0][2:] == ([(70, -1), (70, -1)], 160)


@pytest.mark.parametrize(
    ("shown", "moves"), [("rgb", [0]), ("rgb", [2] * 9 + [3] * 7), ("rgb", [2, 3, 3, 0, 2]), ("ram", [2, 3, 3, 0, 2])]
)
def test_a_policy_that_never_fires_does_not_idle(shown, moves):
    options = {"params": {"memory": 10, "hidden": 0, "envs": 1}, "network": "perceptron", "check_episodes": 1}
    options["params"]["standardise"], settings = False, {"time_limit": 1, "obs_type": shown}
    agent = cd.train("dqn", "gym:ALE/Breakout-v5", steps=1, task_settings=settings, **options).agent
    choices = itertools.cycle(np.eye(4)[moves])
    agent.network.output = lambda _: next(choices)
    env, finished, steps = gymnasium.make("ALE/Breakout-v5", obs_type=shown), False, 0
    screen, _ = env.reset(seed=0)
    while not finished and steps < 3000:
        screen, _, finished, *_ = env.step(agent.act(screen))
        steps += 1
    assert finished


def test_the_users_wrappers_and_edits_keep_their_effect():
    game = gymnasium.make(PONG)
    game.unwrapped.ale.setFloat("repeat_action_probability", 0.5)
    given = wrappers.TransformReward(
        wrappers.TransformObservation(game, np.zeros_like, None), lambda reward: reward - 1
    )
    env = EnvFactory(given, {}).make()
    env.reset(seed=0)
    observation, reward, *_ = env.step(0)
    assert (observation.max(), reward, env.unwrapped.ale.getFloat("repeat_action_probability")) == (0, -1, 0.5)


def test_the_users_own_preprocessing_is_not_repeated():
    given = wrappers.AtariPreprocessing(gymnasium.make(PONG, frameskip=1), screen_size=42)
    assert np.array_equal(EnvFactory(given, {}).make().reset(seed=0)[0], given.reset(seed=0)[0])


def test_the_shipped_agent_wins_and_is_not_surprised_by_its_points(cli):
    """A point that came unforeseen would give an error of 1."""
    pytest.importorskip("torch", reason="PyTorch comes with the atari extra")
    assert SHIPPED.stat().st_size < 2e6
    assert cli.json("act", "--episodes", 1, "--out", "rally")["mean_return"] > 0
    game = pd.read_csv("rally/first_episode.csv")
    won, errors = game["reward"] > 0, game["prediction_error"]
    burst = errors.rolling(5).sum().rolling(30).max().shift(8)  # The largest in the two seconds before.
    assert errors[won].abs().mean() < 0.2
    assert burst[won].mean() > 2 * errors[won].abs().mean()


def test_act_takes_raw_screens(frames, tmp_path):
    options = {"params": {"memory": 10, "hidden": 2}, "network": "perceptron", "task_settings": {"time_limit": 2}}
    cd.train("dqn", f"gym:{PONG}", steps=1, check_episodes=1, out=tmp_path / "a.safetensors", **options)
    agent, screens = cd.load_agent(tmp_path / "a.safetensors"), frames[100:120:4]
    actions, stack = [agent.act(screen) for screen in screens], np.array([small(each) for each in screens[-4:]])
    assert actions[-1] == agent.act(stack)
    assert np.array_equal(agent.outputs(screens[-1]), agent.outputs(stack))
    assert agent.wrap(gymnasium.make(PONG)).reset(seed=0)[0].shape == (4, 84, 84)


@pytest.fixture(scope="module")
def frame_by_frame():
    """An agent that was trained on a game that skips no frames."""
    options = {"params": {"memory": 10, "hidden": 0, "envs": 1}, "network": "perceptron", "check_episodes": 1}
    return cd.train("dqn", "gym:PongNoFrameskip-v4", steps=1, task_settings={"time_limit": 1}, **options).agent


@pytest.mark.parametrize(
    ("name", "settings", "words", "length"),
    [
        (PONG, {"max_num_frames_per_episode": 40}, "at most 27,000 steps or 40 frames", 10),
        (PONG, {"frameskip": 5, "max_num_frames_per_episode": 40}, "frameskip 5, epsilon 0", 8),
        ("PongNoFrameskip-v4", {"max_episode_steps": 40}, "or 40 frames", 10),
        (PONG, {"max_episode_steps": 9}, "epsilon 0, at most 9 steps", 9),
    ],
)
def test_the_stated_limit_is_the_one_that_ends_the_game(name, settings, words, length, frame_by_frame):
    played = cd.run_agent(frame_by_frame, f"gym:{name}", task_settings=settings, episodes=1)
    assert played.lengths.tolist() == [length]
    assert words in played.settings["atari"]
    assert played.settings["atari"] in played.summary()


def test_no_ops_that_are_added_beneath_the_users_wrappers_are_stated():
    factory = EnvFactory(wrappers.ClipReward(gymnasium.make(PONG, **STILL), -1, 1), {})
    assert (env := factory.make()).reset(seed=0)[1]["episode_frame_number"] > 0
    assert "1 to 30 no-ops" in factory.atari_protocol(env)


def test_a_percentage_is_refused_as_the_stickiness():
    with pytest.raises(cd.InputError, match="repeat_action_probability must be between 0 and 1, not 25"):
        EnvFactory(f"gym:{PONG}", {"repeat_action_probability": 25})


def test_wrap_refuses_a_game_whose_actions_mean_something_else(frame_by_frame):
    with pytest.raises(cd.InputError, match="needs 6 actions, but this game has 18"):
        frame_by_frame.wrap(gymnasium.make(PONG, full_action_space=True))


def test_single_frames_get_an_action_that_lasts_a_step_and_no_needless_fire(frame_by_frame, monkeypatch):
    choices = itertools.cycle(np.eye(6)[[2, 3]])
    monkeypatch.setattr(frame_by_frame.network, "output", lambda _: next(choices))
    screens = np.random.default_rng(0).integers(256, size=(808, 210, 1), dtype=np.uint8).repeat(160, axis=2)
    assert [frame_by_frame.act(screen) for screen in screens] == [2, 2, 2, 2, 3, 3, 3, 3] * 101
