"""`simulate`: a learner acts in a task, for many seeds and settings at once."""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np

from caudate.core.blueprint import Bank, Blueprint
from caudate.core.errors import InputError, check_count, check_mapping, check_memory
from caudate.core.fields import Option, declarations, public_name
from caudate.core.mistakes import explaining_mistakes
from caudate.core.parallel import heartbeat, parallel_map, split, worker_count
from caudate.experiment.course import CURSOR, POINT, STEP, Course, Log
from caudate.experiment.dosing import order_table, task_event
from caudate.experiment.grid import first_value, parameter_grid, printable
from caudate.experiment.judging import judge_for
from caudate.experiment.learning import checked_features, diverged_runs, divergence
from caudate.experiment.schedule import schedule_table
from caudate.experiment.simulation import Simulation
from caudate.experiment.stepping import ABREAST, stepping_kernel
from caudate.experiment.treatments import Treatments, treat, with_groups
from caudate.learners.protocol import Transition
from caudate.planning.policies import checked_policy
from caudate.tasks.catalogue import load_task
from caudate.tasks.compiling import task_bank, task_blueprint
from caudate.tasks.mdp import MDP
from caudate.tasks.protocol import Task

_SLICE_SECONDS = 0.05  # Ctrl-C and the progress bar get their turn between slices.
_FIRST_SLICE, _LARGEST_LOGGED_SLICE = 2**12, 2**16


def simulate(
    learner: Any,
    task: Any,
    params: Mapping[str, Any] | None = None,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    runs: int = 1,
    seed: int = 0,
    workers: int | None = None,
    treatments: Treatments = None,
    choice: str | None = None,
    policy: Any = None,
    features: Any = None,
    record: bool = False,
    points: int | None = None,
    exact: bool | None = None,
    cohort: bool = False,
) -> Simulation:
    """Let a learner learn a task, `runs` times for each setting of its parameters.

    Args:
        learner: A built-in name, "file.py:name", or a subclass of `Learner`.
        task: Anything that `load_task` takes.
        params: For each parameter, a number, a `Schedule`, or a list of them to sweep.
        steps, episodes: How long each run is. Give one; by default, steps in proportion to the task's size.
        seed: Run i has the same random streams in every setting, whatever `runs` and `workers` are.
        workers: Threads; by default, one for each core.
        treatments: Lesions, drugs or stimulation in words, such as "lesion striosome". Each is a group of `runs`
            runs, after an untreated control. A mapping gives the groups names.
        choice: "softmax", "epsilon-greedy", "selection" or "random". `beta` selects the first, `epsilon` the second.
        policy: Actions to follow in place of the learner's: one for each state, or (states, actions) probabilities.
        features: A (states, features) matrix, to learn linear weights in place of a table. For a Gymnasium
            environment that is stepped: "tiles", "fourier" or a function of the observation.
        record: Keep a table of every step, as `.steps`. Without it, memory does not grow with the steps.
        points: How many stretches the learning curve has.
        exact: Compare with the exact solution; by default, where the task is an MDP that is quick to solve.
        cohort: The lists in `params` give a value for each individual, not a grid, and each has streams of its own.
    """
    params = check_mapping("params", params)
    (cls, groups), task = treat(learner, params, choice, treatments), load_task(task)
    host = None
    if hasattr(task, "connect"):  # It is stepped in Python, where threads would only wait for each other.
        task, features = task.connect(features, policy)
        host, workers = task.host, min(worker_count(workers), 1)
    cls.check_task(task)
    task_plan = task_blueprint(task)
    untreated, swept = parameter_grid(cls, params, cohort)
    settings = with_groups(untreated, groups, swept)
    learner_plan = Blueprint(cls, task.n_actions, {name: settings[0][name] for name in declarations(cls, Option)})
    by_episode, length = _length(task, steps, episodes)
    runs, workers = check_count("runs", runs), worker_count(workers)
    n_runs, repeat = runs * len(settings), 1 if cohort else len(settings)
    n_points = min(length, check_count("points", (1000 if by_episode else 100) if points is None else points))
    features = checked_features(features, task.n_states, cls)
    followed = None if policy is None else _probabilities(task, policy)

    for_each_point = POINT.itemsize + 8 * len(learner_plan.signals)
    for_each_run = n_points * for_each_point + CURSOR.itemsize + 8 * len(learner_plan.parameters) + 10 * task.n_actions
    check_memory(f"{n_runs:,} runs of {n_points:,} points", n_runs * for_each_run, "ask for fewer runs or points")
    if record:
        _check_record(n_runs * length)
    values = {name: np.repeat([first_value(each[name]) for each in settings], runs) for name in learner_plan.parameters}
    sizes = {"state": task.n_states if features is None else features.shape[1], "successor": task.n_successors}
    learners = learner_plan.bank(learner_plan.parameter_rows(values, n_runs), n_runs, sizes, seed, repeat=repeat)
    tasks = task_bank(task_plan, task, n_runs, seed, repeat=repeat)

    lengths = {"trial": 0 if _never_ends(task) else length, "step": math.inf if by_episode else length}
    judge = judge_for(learner_plan, task, settings, followed, exact)
    course = Course(
        cursors=np.zeros(n_runs, CURSOR),
        points=np.zeros((n_runs, n_points), POINT),
        marks=np.array([part.stop for part in split(length, n_points)], np.int64),
        by_episode=by_episode,
        time_limit=_time_limit(task, by_episode),
        runs_each=runs,
        schedules=schedule_table(settings, list(learner_plan.parameters), length),
        orders=order_table(learner_plan, settings, groups, partial(task_event, task), lengths),
        activity=np.zeros((n_runs, n_points, len(learner_plan.signals))),
        policy=np.zeros((0, 0)) if followed is None else np.array(followed),
        features=features if host is None else host.feature_rows(n_runs, features),
        offers=np.zeros((n_runs, 2, task.n_actions), bool),
        forgone=np.zeros((n_runs, task.n_actions)),
        exact=judge.values,
        solution_of=judge.solution_of,
        judged_states=judge.states,
        judged_points=judge.points_to_judge(n_points, length * (20 if by_episode else 1)),
    )
    runner = _Runner(learner_plan, task_plan, learners, tasks, course, record)
    with explaining_mistakes(cls, task_plan.cls, records=[Transition]), host or nullcontext():
        parts = split(n_runs, workers * (1 if workers == 1 else min(8, max(1, n_runs // (4 * ABREAST * workers)))))
        logs = parallel_map(runner.finish, parts, workers=workers, label=f"{cls.name} on {task.name}")

    given = {public_name(name): printable(value) for name, value in untreated[0].items()}
    given |= {public_name(name): list(map(printable, listed)) for name, listed in swept.items()}
    described = {"learner": learner if isinstance(learner, str) else cls.name, "choice": cls.choice, "params": given}
    described |= {"task": getattr(task, "origin", {"task": task.name}), "episodes" if by_episode else "steps": length}
    described |= {"runs": runs, "seed": seed, "points": n_points, "policy": followed, "features": features}
    if host and host.rows is not None:
        described["features"] = repr(host.task.features)
    grid = {public_name(name): np.repeat([printable(each[name]) for each in settings], runs) for name in swept}
    if groups:
        described["treatments"] = {group.name: group.text for group in groups}
        grid["treatment"] = np.tile(np.repeat(list(described["treatments"]), runs), len(untreated))
    recorded = [log for part in logs for log in part] if record else None
    return Simulation(
        described, task, learner_plan, learners, course._replace(features=features), judge, grid, recorded
    )


class _Runner:
    """Takes some of the runs to their end, in slices."""

    def __init__(
        self, learner: Blueprint, task: Blueprint, learners: Bank, tasks: Bank, course: Course, record: bool
    ) -> None:
        self.advance: Callable[..., int] = stepping_kernel(learner, task, course.orders is not None)
        self.learner, self.task, self.banks, self.course, self.record = learner, task, (learners, tasks), course, record

    def finish(self, runs: range) -> list[Log]:
        course, logs, budget, shown = self.course, [], _FIRST_SLICE, 0.0
        cursors = course.cursors[runs.start : runs.stop]
        while cursors["point"][-1] < len(course.marks):
            log, began = self._empty_log(budget + ABREAST if self.record else 0), time.perf_counter()
            taken = self.advance(*self.banks, course, log, runs.start, runs.stop, budget)
            if taken < 0:
                raise self._divergence(-1 - taken)
            if time.perf_counter() - began < _SLICE_SECONDS / 2:
                budget = min(2 * budget, _LARGEST_LOGGED_SLICE) if self.record else 2 * budget
            if self.record:
                logs.append(Log(*(array[:taken].copy() for array in log)))
                _check_record(int(course.cursors["step"].sum()))
            done = cursors["episode" if course.by_episode else "step"].mean() / course.marks[-1]
            heartbeat(done - shown)
            shown = done
        for run in diverged_runs(self.learner, self.banks[0], runs):
            raise self._divergence(run)
        return logs

    def _empty_log(self, n_steps: int) -> Log:
        n_offers, n_forgone = (self.task.n_actions * self.task.overrides(Task, name) for name in ("offers", "forgone"))
        signals, offers = np.empty((n_steps, len(self.learner.signals))), np.empty((n_steps, 2, n_offers), bool)
        return Log(np.empty(n_steps, STEP), signals, offers, np.empty((n_steps, n_forgone)))

    def _divergence(self, run: int) -> InputError:
        return divergence(self.learner, f"in run {run}, by step {self.course.cursors['step'][run]:,}")


def _length(task: Task, steps: int | None, episodes: int | None) -> tuple[bool, int]:
    """Whether runs are measured in episodes, and how long they are."""
    if steps is not None and episodes is not None:
        raise InputError("give steps or episodes, not both")
    episodes = task.usual_episodes if steps is None and episodes is None else episodes
    if episodes is not None:
        if _never_ends(task):
            raise InputError(f"the episodes of {task.name} never end; give steps, or give the task a time_limit")
        return True, check_count("episodes", episodes)
    if steps is None:
        # Enough for one-step learners at their default rates to settle on a task that is small enough.
        size = task.n_states * task.n_actions
        steps = (
            1000
            if task.n_states == 1
            else min(max(2000 * size, 10_000), 100_000 if hasattr(task, "host") else 10_000_000)
        )
    return False, check_count("steps", steps)


def _never_ends(task: Task) -> bool:
    outcomes = getattr(task, "outcomes", None)
    return outcomes is not None and task.time_limit is None and not outcomes.ends.any()


def _time_limit(task: Task, by_episode: bool) -> int:
    """A policy that never ends an episode would never finish a run that is measured in them."""
    if task.time_limit is not None:
        return check_count("time_limit", task.time_limit)
    return max(100_000, 100 * task.n_states) if by_episode else 0


def _probabilities(task: Any, policy: Any) -> np.ndarray:
    if not isinstance(task, MDP):
        raise InputError(f"a given policy needs a finite MDP, and {task.name} is not one; choice='random' needs none")
    checked = checked_policy(task, policy)
    return checked if checked.ndim == 2 else (checked[:, None] == np.arange(task.n_actions)).astype(float)


def _check_record(n_steps: int) -> None:
    # The slices, their concatenation and the table exist together.
    check_memory(f"a record of {n_steps:,} steps", 3 * n_steps * STEP.itemsize, "record fewer runs or steps")
