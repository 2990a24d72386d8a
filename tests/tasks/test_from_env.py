import _thread
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv, TaxiEnv

import caudate as cd
from caudate.tasks.gymnasium.spaces import Numbering

pytestmark = pytest.mark.interpreted


class Coin(gymnasium.Env):
    """Each step is `play(steps so far)`, whatever the action."""

    observation_space, action_space = spaces.Discrete(2), spaces.Discrete(2)

    def __init__(self, play):
        self.play, self.steps = play, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        self.steps += 1
        return *self.play(self.steps), {}


# The mean values of the first states at gamma 0.99, from QuantEcon with `terminated` leading to an absorbing state.
@pytest.mark.parametrize(
    ("name", "value", "limit"),
    [("Taxi-v4", 6.3275, 200), ("CliffWalking-v1", -12.2479, None), ("FrozenLake8x8-v1", 0.4146, 200)],
)
def test_tables_are_compiled_with_their_endings(name, value, limit):
    task = cd.load_task(f"gym:{name}")
    assert cd.solve(task, gamma=0.99).values @ task.start == pytest.approx(value, abs=1e-4)
    assert task.time_limit == limit


@pytest.mark.parametrize(
    ("cls", "options"), [(TaxiEnv, {"is_rainy": True}), (FrozenLakeEnv, {"desc": ["SFS", "FHG"], "success_rate": 0.7})]
)
def test_a_correct_table_passes_the_full_comparison(cls, options):
    assert isinstance(cd.load_task(type("Unfamiliar", (cls,), {})(**options)), cd.MDP)


def test_no_means_false():
    assert cd.load_task("gym:FrozenLake-v1", is_slippery="No").outcomes.probability.min() == 1


class Generous(FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, reward + (state == 8), *rest


class Biased(FrozenLakeEnv):
    """Does only what its table allows, but with other probabilities."""

    def step(self, action):
        if self.np_random.random() < 0.7:
            return super().step(action)
        _, self.s, reward, ends = self.P[self.s][action][1]
        return self.s, reward, ends, False, {}


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: gymnasium.make("Taxi-v4", fickle_passenger=True, fickle_probability=0.001), "fickle"),
        (lambda: wrappers.TransformReward(gymnasium.make("FrozenLake-v1"), abs), "TransformReward"),
        (lambda: gymnasium.make("Blackjack-v1"), "no table"),
        (Generous, "not what happens"),
        (Biased, "not what happens"),
    ],
)
def test_a_table_that_misdescribes_its_environment_is_not_solved(make, reason):
    with pytest.raises(cd.InputError, match=reason):
        cd.solve(cd.load_task(make()), gamma=0.9)


def test_a_wrappers_rewards_are_what_is_learned():
    lake = gymnasium.make("FrozenLake-v1", desc=["SFG"], is_slippery=False)
    runs = cd.simulate("q-learning", wrappers.TransformReward(lake, lambda r: 10 * r - 1), {"gamma": 0.5}, steps=3000)
    np.testing.assert_allclose(runs.q[0, :2, 2], [-1 + 0.5 * 9, 9], atol=1e-3)


@pytest.mark.parametrize(("ends", "value"), [(True, 1), (False, 2)])
def test_truncation_is_not_an_ending(ends, value):
    runs = cd.simulate("q-learning", Coin(lambda step: (0, 1, ends, True)), {"gamma": 0.5}, episodes=1000)
    assert runs.values[0, 0] == pytest.approx(value, abs=1e-3)


@pytest.mark.slow
def test_each_run_has_its_own_seeded_environment():
    first, again = (cd.simulate("q-learning", "gym:Blackjack-v1", steps=2000, runs=n, workers=n) for n in (3, 2))
    np.testing.assert_array_equal(first.q[:2], again.q)
    assert (first.q[0] != first.q[1]).any()


@pytest.mark.slow
def test_blackjack_is_learned_to_stick_on_twenty():
    runs = cd.simulate("q-learning", "gym:Blackjack-v1", {"alpha": 0.05, "epsilon": 0.5}, episodes=6000)
    assert runs.act((20, 10, 0)) == 0
    assert runs.q[0, runs.task.state_names.index("(20, 10, 0)"), 1] < -0.5


@pytest.mark.parametrize(
    ("play", "message"),
    [
        (lambda step: (0, 1 / (5 - step), False, False), "Coin: ZeroDivisionError"),
        (lambda step: (0, np.nan, False, False), "must be a finite number, not nan"),
        (lambda step: (2, 0, False, False), "observation 2 is not in the space"),
    ],
)
def test_an_environments_fault_surfaces(play, message):
    with pytest.raises(cd.InputError, match=message):
        cd.simulate("q-learning", Coin(play), steps=10)


@pytest.mark.compiled
def test_ctrl_c_stops_a_run_at_once():
    seen = []

    def play(step):
        seen.append(step)
        if step == 5:
            _thread.interrupt_main()
        return 0, 0, False, False

    with pytest.raises(KeyboardInterrupt):
        cd.simulate("q-learning", Coin(play), steps=10_000, runs=2)
    assert seen[-1] <= 6


@pytest.mark.slow
def test_another_process_steps_with_the_cached_kernel():
    expected = cd.simulate("q-learning", "gym:Blackjack-v1", steps=500).q.sum()
    code = (
        "import caudate as cd; from numba.core import event\n"
        "with event.install_recorder('numba:compile') as compiled:\n"
        "    print(cd.simulate('q-learning', 'gym:Blackjack-v1', steps=500).q.sum(), len(compiled.buffer))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [str(expected), "0"]


def test_every_observation_of_a_nested_space_has_its_own_number():
    space = spaces.Dict(a=spaces.Discrete(2, start=-1), b=spaces.Tuple([spaces.MultiDiscrete([2, 3])]))
    numbering, observations = Numbering(space), [(a, i, j) for a in (-1, 0) for i in range(2) for j in range(3)]
    assert [numbering.number({"b": ([i, j],), "a": a}) for a, i, j in observations] == list(range(12))
    assert list(numbering) == list(map(str, observations))


@pytest.mark.slow
def test_one_hot_features_learn_exactly_what_a_table_does():
    env = wrappers.TransformReward(gymnasium.make("FrozenLake-v1"), lambda r: r - 0.125)
    table, linear = (cd.simulate("sarsa", env, steps=6000, runs=2, features=f) for f in (None, np.eye(16).__getitem__))
    np.testing.assert_allclose(linear.memory["q"], table.memory["q"], atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("features", ["tiles", "fourier"])
def test_the_mountain_car_is_learned_on_features(features):
    params = {"alpha": 0.3, "gamma": 1, "epsilon": 0, "lambda": 0.9}
    runs = cd.simulate("sarsa-lambda", "gym:MountainCar-v0", params, episodes=150, features=features)
    env, ended, cut = gymnasium.make("MountainCar-v0"), False, False
    observation, _ = env.reset(seed=1)
    while not (ended or cut):
        observation, _, ended, cut, _ = env.step(runs.act(observation))
    assert ended  # A random policy all but never reaches the flag within the time limit.


def test_tiles_overlap_in_proportion_to_nearness():
    tiles = cd.TileCoding([0], [1], tiles=4, tilings=8)
    assert [tiles([0.26]) @ tiles([0.26 + gap]) for gap in (0, 1 / 8, 1 / 4)] == pytest.approx([1, 0.5, 0])
    np.testing.assert_array_equal(tiles([7]), tiles([1]))


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("gym:Pendulum-v1", {}, "need a Discrete space"),
        ("gym:CartPole-v1", {}, "give features=tiles"),
        ("gym:CartPole-v1", {"features": "tile"}, "did you mean 'tiles'"),
        ("gym:CartPole-v1", {"features": lambda x: x * np.inf}, "not 4 finite numbers"),
        ("gym:CartPole-v1", {"features": lambda x: np.ones(1 + (x[1] > 0))}, "finite numbers"),
        ("gym:CartPole-v1", {"features": np.eye(3)}, "function of the observation"),
        ("gym:CartPole-v1", {"features": "tiles", "policy": [0, 1]}, "no numbered states"),
        ("gym:taxi-v4", {}, "did you mean 'Taxi-v4'"),
    ],
)
def test_what_cannot_be_learned_is_refused(task, options, message):
    with pytest.raises(cd.InputError, match=message):
        cd.simulate("q-learning", task, steps=10, **options)
