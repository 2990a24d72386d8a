import numpy as np
import pytest

import caudate as cd
from caudate.tasks.catalogue import TASKS, task_description, task_origin, task_parameters


def test_the_t_maze_has_its_discounted_rewards_as_values():
    """Each is the reward at the end of the better way on, halved for every step before the last."""
    q = cd.solve(cd.load_task("t-maze"), gamma=0.5).q
    np.testing.assert_allclose(q.T, [[0, 1, 0.5, 0.5, 0], [0, 0.5, 1, 2, 0]], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "expected"), [("random-walk", np.arange(1, 6) / 6), ("random-walk-19", np.arange(-9, 10) / 10)]
)
def test_random_walks_have_the_gamblers_ruin_values(name, expected):
    task = cd.load_task(name)
    values = cd.evaluate(task, np.full((task.n_states, 2), 0.5), gamma=1).values
    np.testing.assert_allclose(values[1:-1], expected, atol=1e-6)
    assert task.start[task.n_states // 2] == 1


@pytest.mark.parametrize(("name", "steps", "reward"), [("full-t-maze", 5, 2), ("dyna-maze", 14, 1)])
def test_a_mazes_start_is_worth_its_discounted_goal(name, steps, reward):
    task = cd.load_task(name)
    assert cd.solve(task, gamma=0.9).values @ task.start == pytest.approx(reward * 0.9 ** (steps - 1), abs=1e-6)


def test_the_slippery_grid_has_the_utilities_of_russell_and_norvigs_figure_17_3():
    task = cd.load_task("slippery-grid")
    expected = [[0.8516, 0.9078, 0.9578, 0], [0.8016, np.nan, 0.7003, 0], [0.7453, 0.6953, 0.6514, 0.4279]]
    np.testing.assert_allclose(task.layout.grid(cd.solve(task, gamma=1).values), expected, atol=6e-5)


def test_the_cliff_agrees_with_gymnasiums():
    ours, theirs = cd.load_task("cliff-walking"), cd.load_task("gym:CliffWalking-v1")
    np.testing.assert_allclose(cd.solve(ours, gamma=0.9).q[:37], cd.solve(theirs, gamma=0.9).q[:37], atol=2e-6)
    for part, array in vars(ours.layout).items():
        np.testing.assert_array_equal(array, getattr(theirs.layout, part))


def test_a_stationary_bandit_solves_to_its_means():
    task = cd.load_task("bandit", means=[3, -1, 7], rewards="gaussian")
    np.testing.assert_allclose(cd.solve(task, gamma=0.9).q, [[3, -1, 7]])
    np.testing.assert_allclose(cd.solve(cd.load_task("bandit"), gamma=0.9).q, [[0.2, 0.8]])
    assert not cd.load_task("bandit", means=[0, 0], rewards="gaussian").terminal.any()


@pytest.mark.parametrize("name", TASKS)
def test_every_task_describes_itself_and_takes_its_own_defaults(name):
    parameters = task_parameters(name)
    assert task_description(name)
    assert all(declared.meaning for declared in parameters.values())
    assert cd.load_task(name, **{key: declared.default for key, declared in parameters.items()}).name == name


def test_a_time_limit_leaves_the_given_task_as_it_was():
    task = cd.load_task("t-maze", left=3)
    limited = cd.load_task(task, time_limit=7)
    assert (task.time_limit, limited.time_limit) == (None, 7)
    assert task_origin(limited) == {"task": "t-maze", "left": 3, "time_limit": 7}


def test_a_file_may_give_a_class_an_instance_or_a_function(tmp_path):
    (file := tmp_path / "mine.py").write_text(
        "import caudate as cd\n"
        "from caudate.core.fields import Parameter\n"
        "from caudate.tasks.protocol import Task\n"
        "class Lever(Task):\n    n_actions = 2\n    pay = Parameter(1)\n"
        "lever = Lever(pay=4)\n"
        "def walk(states): return cd.load_task('random-walk', states=states)\n"
    )
    assert cd.load_task(f"{file}:Lever", pay=3).pay == 3
    assert cd.load_task(f"{file}:lever").pay == 4
    assert cd.load_task(f"{file}:walk", states=9).n_states == 11


@pytest.mark.parametrize(
    ("source", "params", "message"),
    [
        ("tmaze", {}, "did you mean 't-maze'"),
        ("Taxi-v4", {}, "write gym:Taxi-v4"),
        ("absent.csv", {}, "there is no file absent.csv"),
        (3, {}, "a task must be"),
        ("dyna-maze", {"slipp": 0.1}, "did you mean 'slip'"),
        ("dyna-maze", {"slip": 2}, "between 0 and 1"),
        ("dyna-maze", {"time_limit": 0}, "time_limit must be at least 1"),
        ("bandit", {"means": [0.5, 2]}, "2 is not a probability"),
        ("bandit", {"means": 0.5}, "two or more numbers"),
        ("bandit", {"forgone": "perhaps"}, "true or false"),
        ("drifting-bandit", {"low": 0.9}, "low must be below high"),
    ],
)
def test_bad_input_is_refused(source, params, message):
    with pytest.raises(cd.InputError, match=message):
        cd.load_task(source, **params)
