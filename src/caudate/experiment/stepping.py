"""The compiled loop in which a learner acts in a task. All its state is in its arguments, so it can stop anywhere."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from caudate.core.blueprint import Bank, Blueprint
from caudate.core.compile import kernel, rule
from caudate.core.errors import InputError
from caudate.core.types.constants import EVERY_ACTION, NOTHING_SHOWN
from caudate.core.types.instance import bind, report_signals
from caudate.experiment.learning import RUNAWAY, learn, looks_ahead, observe, start_afresh
from caudate.experiment.schedule import follow_schedules
from caudate.learners.protocol import Transition
from caudate.tasks.protocol import Task


def _record(padding: int = 0, **fields: str) -> np.dtype:
    return np.dtype([*fields.items(), *([("padding", f"S{padding}")] if padding else [])], align=True)


# Where a run has got to. The padding keeps threads out of each other's cache lines.
CURSOR = _record(
    128, point="i8", step="i8", episode="i8", length="i8", state="i8", action="i8", earned="f8", started="?"
)
# Totals over the stretch of a run that one point of its curve covers.
POINT = _record(
    steps="i8", reward="f8", delta="f8", surprise="f8", episodes="i8", cuts="i8", earned="f8", length="i8", error="f8"
)
STEP = _record(
    run="i8", episode="i8", step="i8", state="i8", action="i8", reward="f8", next_state="i8", next_action="i8",
    ended="?", cut="?", new_block="?", elapsed="f8", prediction_error="f8",
)  # fmt: skip
OFFERED, NEXT_OFFERED = 0, 1


class Course(NamedTuple):
    """What the runs are to do, and how far they have got. An array with no rows or columns turns its feature off."""

    cursors: np.ndarray
    points: np.ndarray
    """(runs, points)"""
    marks: np.ndarray
    """The step, or the episode, at which each point ends."""
    by_episode: bool
    time_limit: int
    runs_each: int
    """Runs for each setting."""
    schedules: np.ndarray
    policy: np.ndarray
    """(states, actions): probabilities to follow in place of the learner's own choices."""
    features: np.ndarray | None
    offers: np.ndarray
    """(runs, 2, actions)"""
    forgone: np.ndarray
    """(runs, actions)"""
    exact: np.ndarray
    """(solutions, judged states, actions or 1): NaN where there is nothing to compare."""
    solution_of: np.ndarray
    """For each setting."""
    judged_states: np.ndarray
    judged_points: np.ndarray


class Log(NamedTuple):
    """Room for one call's steps."""

    steps: np.ndarray
    signals: np.ndarray
    offers: np.ndarray
    forgone: np.ndarray


@cache
def stepping_kernel(learner_plan: Blueprint, task_plan: Blueprint) -> Callable[..., int]:
    early = looks_ahead(learner_plan)
    restricted, shows_forgone = task_plan.overrides(Task, "offers"), task_plan.overrides(Task, "forgone")
    estimate = {"q": _action_value, "v": _state_value, None: _no_value}[judged_memory(learner_plan)]
    checked = task_plan.checked

    @rule
    def arrive(task: Any, course: Course, run: int, side: int, state: int, ended: bool) -> None:
        if checked and not 0 <= state < task.n_states:
            raise InputError("the task returned a state that is not from 0 to n_states - 1")
        if restricted:
            any_offered = ended
            for action in range(task.n_actions):
                offered = not ended and task.offers(state, action)
                course.offers[run, side, action] = offered
                any_offered |= bool(offered)
            if not any_offered:
                raise InputError("the task offers no action in a state where the episode has not ended")

    @rule
    def act(learner: Any, course: Course, state: int, offered: Any) -> int:
        if len(course.policy):
            return learner.draw(course.policy[state], offered)
        return learner.pick(observe(course.features, state), offered)

    @rule(reorder=True, inline=False)
    def distance(learner: Any, course: Course, exact: np.ndarray) -> float:
        """The root mean square error of the learner's values."""
        total, count = 0.0, 0
        for k in range(len(course.judged_states)):
            state = observe(course.features, course.judged_states[k])
            for action in range(exact.shape[1]):
                if not math.isnan(exact[k, action]):
                    total += (estimate(learner, state, action) - exact[k, action]) ** 2
                    count += 1
        return math.sqrt(total / count)

    @kernel
    def advance(learners: Bank, tasks: Bank, course: Course, log: Log, run: int, stop: int, budget: int) -> int:
        """Take up to `budget` steps in the runs from `run` to `stop`, and return how many were taken."""
        taken = 0
        while run < stop and taken < budget:
            cursor = course.cursors[run]
            if cursor.point == len(course.marks):
                run += 1
                continue
            learner, task = bind(learner_plan, learners, run, run), bind(task_plan, tasks, 0, run)
            setting, point, mark = run // course.runs_each, course.points[run, cursor.point], course.marks[cursor.point]
            offered = course.offers[run, OFFERED] if restricted else EVERY_ACTION
            next_offered = course.offers[run, NEXT_OFFERED] if restricted else EVERY_ACTION
            forgone = course.forgone[run] if shows_forgone else NOTHING_SHOWN
            if not cursor.started:
                start_afresh(task, True)

            state, action, length, earned = cursor.state, cursor.action, cursor.length, cursor.earned
            first = taken
            last = budget if course.by_episode else min(budget, taken + mark - cursor.step)
            rewards, deltas, surprises = point.reward, point.delta, point.surprise
            while taken < last:
                if course.schedules.shape[1] and (length == 0 or not course.by_episode):
                    clock = cursor.episode if course.by_episode else cursor.step + taken - first
                    follow_schedules(course.schedules[setting], clock, learners.parameters[run])
                new_block = False
                if length == 0:
                    state = task.reset()
                    new_block = task.starts_block() or not cursor.started
                    if new_block:
                        start_afresh(learner, not cursor.started)
                        cursor.started = True
                    arrive(task, course, run, OFFERED, state, False)
                if length == 0 or not early:
                    action = act(learner, course, state, offered)

                learner.note(action)
                next_state, reward, is_ending = task.step(state, action)
                length += 1
                ended = bool(is_ending)
                cut = not ended and (length == course.time_limit or bool(task.cuts_short()))
                if checked and not math.isfinite(reward):
                    raise InputError("the task returned a reward that is NaN or infinite")
                if shows_forgone:
                    for other in range(task.n_actions):
                        course.forgone[run, other] = task.forgone(other)
                arrive(task, course, run, NEXT_OFFERED, next_state, ended)
                next_action = act(learner, course, next_state, next_offered) if early and not ended else 0

                t = Transition(
                    observe(course.features, state), action, float(reward), observe(course.features, next_state),
                    next_action, ended, cut, bool(new_block), offered, next_offered, forgone,
                    float(task.elapsed()),
                )  # fmt: skip
                delta = learn(learner, t)
                if len(log.steps):
                    _log_step(log, taken, course, run, cursor.step + taken - first, state, next_state, t, delta)
                    report_signals(learner, log.signals[taken])

                taken += 1
                earned += reward
                rewards += reward
                deltas += delta
                surprises += abs(delta)
                state, action = next_state, next_action
                if restricted:
                    for other in range(task.n_actions):
                        course.offers[run, OFFERED, other] = next_offered[other]
                if ended or cut:
                    cursor.episode += 1
                    point.episodes += 1
                    point.cuts += cut
                    point.earned += earned
                    point.length += length
                    length, earned = 0, 0.0
                    if course.by_episode and cursor.episode == mark:
                        break

            cursor.state, cursor.action, cursor.length, cursor.earned = state, action, length, earned
            cursor.step += taken - first
            point.steps += taken - first
            point.reward, point.delta, point.surprise = rewards, deltas, surprises
            if not point.surprise < RUNAWAY:
                return -1 - run
            if (cursor.episode if course.by_episode else cursor.step) == mark:
                point.error = math.nan
                if course.judged_points[cursor.point]:
                    point.error = distance(learner, course, course.exact[course.solution_of[setting]])
                cursor.point += 1
        return taken

    return advance


def judged_memory(learner: Blueprint) -> str | None:
    """The memory that is compared with the exact solution: action values `q`, or else state values `v`."""
    shapes = {"q": ("state", "action"), "v": ("state",)}
    return next((name for name, axes in shapes.items() if getattr(learner.memories.get(name), "axes", 0) == axes), None)


@rule
def _log_step(
    log: Log, row: int, course: Course, run: int, step: int, state: int, next_state: int, t: Transition, delta: float
) -> None:
    entry = log.steps[row]
    entry.run, entry.episode, entry.step = run, course.cursors[run].episode, step
    entry.state, entry.action, entry.reward = state, t.action, t.reward
    entry.next_state, entry.next_action = next_state, t.next_action
    entry.ended, entry.cut, entry.new_block = t.ended, t.cut, t.new_block
    entry.elapsed, entry.prediction_error = t.elapsed, delta
    for action in range(log.offers.shape[2]):
        log.offers[row, OFFERED, action] = t.offered[action]
        log.offers[row, NEXT_OFFERED, action] = t.next_offered[action]
    for action in range(log.forgone.shape[1]):
        log.forgone[row, action] = t.forgone[action]


_action_value = rule(lambda learner, state, action: learner.q[state, action])
_state_value = rule(lambda learner, state, action: learner.v[state])
_no_value = rule(lambda learner, state, action: math.nan)
