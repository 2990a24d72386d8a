"""Saving, resuming, experts, refusals and the command line."""

import contextlib
import dataclasses
import json
import re
import shlex
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from toy_environments import Treadmill

import caudate as cd
from caudate.deep.env_factory import EnvFactory
from caudate.deep.environment import EnvRunner
from caudate.networks.files import load_contents, save_network

POLE = "gym:CartPole-v1"
METHODS = ["dqn", "reinforce", "actor-critic", "evolution"]


def stopping_at(steps):
    def watch(evaluation):
        if evaluation.steps >= steps:
            raise KeyboardInterrupt

    return watch


@pytest.fixture
def save_at_every_evaluation(monkeypatch):
    monkeypatch.setattr("caudate.networks.training._TRAINING_PER_WRITE", 0)


@pytest.fixture(scope="module")
def demonstrations(tmp_path_factory):
    file = tmp_path_factory.mktemp("expert") / "steps.npz"
    cd.run_agent(cd.train("evolution", POLE, check_episodes=3), episodes=4, record=file)
    return file


@pytest.mark.usefixtures("save_at_every_evaluation")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_a_resumed_run_is_the_same_run(method, tmp_path):
    options = {"steps": 4000, "check_every": 700, "check_episodes": 1, "seed": 3}
    options["params"] = {"dqn": {"memory": 900}, "evolution": {"population": 4, "episodes": 1}}.get(method)
    whole, file, seen = cd.train(method, POLE, **options), tmp_path / "agent.safetensors", []
    with pytest.raises(KeyboardInterrupt):
        cd.train(method, POLE, out=file, watch=stopping_at(2000), **options)
    resumed = cd.train(method, POLE, out=file, watch=seen.append, **options)

    assert seen[0].steps > 2000
    assert resumed.curve.drop(columns="seconds").equals(whole.curve.drop(columns="seconds"))
    assert np.array_equal(resumed.episodes, whole.episodes)
    assert np.array_equal(cd.load_agent(file).network.weights(), whole.agent.network.weights())
    assert cd.load_agent(file).value([0, 1, 0, 1]) == whole.agent.value([0, 1, 0, 1])
    assert list(tmp_path.iterdir()) == [file]


def test_another_runs_checkpoint_is_neither_used_nor_harmed(cli):
    with pytest.raises(KeyboardInterrupt):
        cd.train("dqn", POLE, out="pole", watch=stopping_at(0))
    before = Path("pole.checkpoint").read_bytes()
    assert "unfinished run with alpha 0.001" in cli.refuses(
        "train", "dqn", POLE, "--set", "alpha=0.01", "--out", "pole"
    )
    assert "unfinished run with method dqn" in cli.refuses("train", "reinforce", POLE, "--out", "pole")
    assert Path("pole.checkpoint").read_bytes() == before
    cli.succeeds("train", "dqn", POLE, "--seed", 1, "--steps", 20, "--out", "pole.safetensors")


@pytest.mark.usefixtures("save_at_every_evaluation")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("part", ["observation", "reward"])
def test_nan_from_the_environment_is_named_and_leaves_the_checkpoint_whole(method, part, tmp_path):
    evaluations = []

    def spoil(value):
        return value * np.nan if len(evaluations) == 3 else value

    env = Treadmill("ends")
    if part == "reward":
        env = gymnasium.wrappers.TransformReward(env, spoil)
    else:
        env = gymnasium.wrappers.TransformObservation(env, spoil, None)
    with pytest.raises(cd.InputError, match=f"Treadmill, at .* of an episode: .*{part}.*nan"):
        cd.train(method, env, steps=3000, out=tmp_path / "run", watch=evaluations.append)
    assert cd.load_agent(tmp_path / "run.checkpoint").act([1.0]) in (0, 1)


@pytest.mark.usefixtures("save_at_every_evaluation")
@pytest.mark.parametrize(("method", "alpha"), [("dqn", 100), ("dqn", 1e30), ("actor-critic", 1e7), ("reinforce", 1e30)])
def test_divergence_is_named_and_leaves_the_checkpoint_whole(method, alpha, tmp_path):
    with pytest.raises(cd.DivergenceError, match=r"diverged by step .*; lower alpha"):
        cd.train(method, POLE, params={"alpha": alpha}, steps=10_000, out=tmp_path / "run")
    assert np.abs(cd.load_agent(tmp_path / "run.checkpoint").outputs([0, 0, 0, 0])).max() < 1e4


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("dqn gym:Pendulum-v1", "dqn needs a Discrete action space"),
        (f"dqn {POLE} --set memory=1e12 --steps 1e12", "replay buffer of 1,000,000,000,000 steps would need"),
        (f"dqn {POLE} --set hidden=1e6,1e6", "the network would need"),
        (f"dqn {POLE} --set gama=1", "did you mean 'gamma'"),
        (f"dqn {POLE} --set gamma=2", "gamma must be between 0 and 1"),
        (f"dqn {POLE} --steps 0", "steps must be at least 1"),
        (f"dqn {POLE} --seconds 0", "seconds must be above 0"),
        (f"dqn {POLE} --steps 5 --seconds 5", "not both"),
        (f"dqn {POLE} --device cuda", "the perceptron runs on the CPU"),
        (f"dqn {POLE} --expert absent.npz", "there is no file absent.npz"),
        (f"reinforce {POLE} --preset rl-zoo", "unknown preset"),
        ("evolution gym:CartPol-v1", "did you mean 'CartPole-v1'"),
    ],
)
def test_bad_requests_get_one_line(cli, arguments, words):
    assert words in cli.refuses("train", *arguments.split())


@pytest.mark.parametrize(
    ("space", "words"),
    [
        ({"observation_space": spaces.Text(5)}, "cannot take observations from a Text space"),
        ({"action_space": spaces.MultiDiscrete([2, 2])}, r"its actions are in MultiDiscrete\(\[2 2\]\)"),
        ({"action_space": spaces.Box(0, np.inf)}, "a bounded Box"),
    ],
)
def test_an_unsupported_space_is_named(space, words):
    with pytest.raises(cd.InputError, match=words):
        cd.train("reinforce", Treadmill(**space))


@pytest.mark.parametrize(
    ("missing", "arguments", "extra"),
    [("ale_py", "gym:ALE/Pong-v5", "atari"), ("torch", f"{POLE} --network convolutional", "torch")],
)
def test_a_missing_extra_is_named(cli, monkeypatch, missing, arguments, extra):
    monkeypatch.setitem(sys.modules, missing, None)
    assert f'pip install ".[{extra}]"' in cli.refuses("train", "dqn", *arguments.split())


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_an_expert_start_balances_the_pole_before_a_step_of_its_own(method, demonstrations):
    imitating, plain = (
        cd.train(method, POLE, steps=1, expert=each, check_episodes=3) for each in (demonstrations, None)
    )
    assert plain.evaluations[0].mean_return < 200 < 400 < imitating.evaluations[0].mean_return


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"actions": [0, 2]}, r"actions\[1\] is not an action from 0 to 1"),
        ({"rewards": [np.nan, 0]}, r"rewards\[0\] is not finite"),
        ({"rewards": [0]}, "equally long"),
        ({"observations": np.zeros((2, 3))}, r"observations\[0\]: .* is not an array of shape \(4,\)"),
        ({"terminated": None}, "no array 'terminated'"),
    ],
)
def test_faulty_transitions_are_refused_with_their_index(change, words):
    valid = dict.fromkeys(["observations", "next_observations"], np.zeros((2, 4)))
    valid |= dict.fromkeys(["actions", "rewards", "terminated"], (0, 1))
    with pytest.raises(cd.InputError, match=words):
        cd.train("dqn", POLE, expert=valid | change)


def test_a_trained_agent_is_saved_with_its_report_and_acts_again(cli):
    trained = cli.json("train", "dqn", "t-maze", "--set", "gamma=0.5", "--steps", 3000, "--out", "maze")
    assert trained["exact_value"] == pytest.approx(trained["best_possible"])
    figures = re.findall('data-name="(.*?)"', Path("maze/report.html").read_text(encoding="utf-8"))
    assert figures == ["curve", "errors", "exact", "values", "episode", "animation"]
    assert json.loads(Path("maze/run.json").read_text())["settings"]["params"]["gamma"] == 0.5
    assert "--overwrite" in cli.refuses("train", "dqn", "t-maze", "--out", "maze")

    assert cli.json("act", "maze", "--episodes", 3)["returns"] == trained["returns"][:3]
    assert "the agent needs a state from 0 to 4 and 2 actions" in cli.refuses("act", "maze", POLE)
    assert "not a whole network file" in cli.refuses("act", "maze/curve.csv")
    assert "not a whole .npz file" in cli.refuses("train", "dqn", "t-maze", "--expert", "maze/curve.csv")


def test_an_agents_file_cannot_make_caudate_run_code(cli):
    Path("mine.py").write_text("from toy_environments import Dial\nopen('ran', 'w').close()")
    cli.succeeds("train", "reinforce", "mine.py:Dial", "--steps", 20, "--out", "a.safetensors")
    Path("ran").unlink()
    assert "give that task again" in cli.refuses("act", "a.safetensors")
    assert not Path("ran").exists()
    assert "Mean return" in cli.succeeds("act", "a.safetensors", "mine.py:Dial")


@pytest.mark.parametrize("observation", [[0, 0, 0], [0, 0, 0, np.nan], "left", None])
def test_act_refuses_a_malformed_observation(observation):
    with pytest.raises(cd.InputError, match="the observation"):
        cd.train("dqn", POLE, steps=1, check_episodes=1).act(observation)


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_every_method_follows_a_budget_of_seconds(method, cli, monkeypatch):
    """The clock ticks with each step of any environment, so evaluations take time too."""
    ticks, step = [0], EnvRunner.step

    def timed_step(runner, action):
        ticks[0] += 1
        return step(runner, action)

    monkeypatch.setattr(EnvRunner, "step", timed_step)
    for module in ("networks.training", "deep.trainer"):
        monkeypatch.setattr(f"caudate.{module}.time", SimpleNamespace(perf_counter=lambda: ticks[0] / 100))
    monkeypatch.setattr("caudate.networks.training.compile_seconds", lambda: contextlib.nullcontext([]))
    trained = cli.json("train", method, "gym:MountainCar-v0", "--task-set", "time_limit=10", "--seconds", 30)
    assert 30 <= trained["seconds"] < 34  # A generation of evolution has 320 steps.
    assert trained["steps"] > 0.7 * 3000
    assert trained["updates"] > 0
    assert trained["settings"]["target"] is None


@pytest.mark.usefixtures("save_at_every_evaluation")
def test_a_checkpoint_of_an_earlier_version_goes_on_under_its_own_defaults(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        cd.train("dqn", POLE, params={"hidden": 5}, steps=20, out=tmp_path / "run", watch=stopping_at(10))
    network, notes, arrays = load_contents(tmp_path / "run.checkpoint")
    notes["agent"]["format_version"] = 2
    del notes["settings"]["params"]["envs"]
    save_network(tmp_path / "run.checkpoint", network, notes, arrays)
    seen = []
    with pytest.raises(KeyboardInterrupt):
        cd.train("dqn", POLE, steps=200, out=tmp_path / "run", watch=stopping_at(100))
    resumed = cd.train("dqn", POLE, steps=200, out=tmp_path / "run", watch=seen.append)
    assert (resumed.settings["params"]["hidden"], seen[0].steps > 100) == ((5,), True)


def test_train_reaches_self_play():
    assert cd.train("self-play", "tic-tac-toe", games=300, workers=1).games >= 300


@pytest.mark.slow
def test_the_manuals_first_commands_run(cli):
    page = (Path(__file__).parents[2] / "docs" / "deep.md").read_text(encoding="utf-8")
    for line in re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1].splitlines():
        assert "Mean return" in cli.succeeds(*shlex.split(line)[1:])
    assert "data:image/gif" in Path("pole/report.html").read_text(encoding="utf-8")


def test_a_changed_environment_is_not_held_to_gymnasiums_threshold():
    richer = gymnasium.wrappers.TransformReward(gymnasium.make("CartPole-v1"), lambda reward: 100 * reward)
    changed = [EnvFactory(richer, {}), EnvFactory("gym:Acrobot-v1", {"time_limit": 50})]
    assert [env_factory.threshold for env_factory in (EnvFactory(POLE, {}), *changed)] == [475, None, None]


@pytest.mark.parametrize(
    ("method", "option"), [("dqn", {"games": 5}), ("self-play", {"steps": 5}), ("self-play", {"device": "cpu"})]
)
def test_train_refuses_another_methods_option(method, option):
    with pytest.raises(cd.InputError, match=f"{method} does not take {next(iter(option))}="):
        cd.train(method, "tic-tac-toe", **option)


def test_what_a_kill_leaves_of_a_checkpoint_is_removed_and_nothing_else(tmp_path, monkeypatch):
    """The folder is copied as a kill would leave it, while safetensors writes under a name of its own."""

    def save_file(_tensors, file, _notes):
        file.with_name(".tmpAbCdEf").write_bytes(b"half of a replay buffer")
        shutil.copytree(tmp_path / "running", killed)
        raise KeyboardInterrupt

    killed, options = tmp_path / "killed", {"steps": 1, "check_episodes": 1}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr("safetensors.numpy.save_file", save_file)
        cd.train("dqn", POLE, out=tmp_path / "running" / "a[1].safetensors", **options)
    assert list(killed.rglob(".tmpAbCdEf"))
    (others := killed / ".0123abcd-b.safetensors.checkpoint").touch()
    cd.train("dqn", POLE, out=killed / "a[1].safetensors", **options)
    assert set(killed.iterdir()) == {killed / "a[1].safetensors", others}


def test_a_budget_that_ends_within_the_warm_up_is_named():
    assert "Nothing was learned" in cd.train("dqn", POLE, steps=10, check_episodes=1).summary()
    assert "Nothing" not in cd.train("dqn", POLE, steps=10, check_episodes=1, params={"warm_up": 2}).summary()


def test_large_scores_are_written_out():
    played = cd.run_agent(cd.train("dqn", POLE, steps=1, check_episodes=1), episodes=1)
    assert "over 1 fresh episode: " in played.summary()
    summary = dataclasses.replace(played, returns=np.array([12_000, 12_620])).summary()
    assert "12,310 ± 310 (SE)\nReturns from 12,000 to 12,620" in summary
