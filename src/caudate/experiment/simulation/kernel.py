"""The compiled loop in which a learner acts in a task."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from caudate.core.compile import driver, kernel, rule
from caudate.core.compile.columns import copy_columns, read_columns, write_columns
from caudate.core.compile.constants import EVERY_ACTION, NOTHING_SHOWN
from caudate.core.compile.instance import add_signals, bind, per_action, report_signals
from caudate.core.compile.intrinsics import observe
from caudate.core.compile.spec import ClassSpec, RunArrays
from caudate.core.errors import InputError
from caudate.experiment.divergence import DIVERGED
from caudate.experiment.needs import looks_ahead
from caudate.experiment.parameters import apply_schedules
from caudate.experiment.simulation.interventions import NO_EVENTS, intervene, step_events
from caudate.experiment.simulation.reference import value_memory
from caudate.experiment.simulation.state import NEXT_OFFERED, OFFERED, SimulationState, StepLog
from caudate.experiment.step import as_index, initialise, learn, transition
from caudate.learners.choice import normalise
from caudate.learners.observations.links import before_outcome
from caudate.learners.protocol import Transition
from caudate.tasks.protocol import Task

INTERLEAVED = 8
"""This many runs take their steps in turn. Each step depends on the one before it in its own run, so the processor
can overlap only the steps of different runs."""


@driver
def simulation_kernel(
    learner_spec: ClassSpec, task_spec: ClassSpec, intervenes: bool, has_schedules: bool, logs: bool
) -> Callable[..., int]:
    """What the flags turn off is not compiled."""
    begin_step, finish_step = _step_rules(learner_spec, task_spec, intervenes, logs)
    close_point = _close_point_rule(value_memory(learner_spec))

    @kernel
    def advance(
        learners: RunArrays,
        tasks: RunArrays,
        simulation: SimulationState,
        log: StepLog,
        first: int,
        stop: int,
        budget: int,
    ) -> int:
        """Take `budget` steps, or up to INTERLEAVED more, in the runs from `first` to `stop`.

        Returns the number taken, or -1 - run if a run has diverged.
        """
        taken = 0
        while first < stop and taken < budget:
            point, before = simulation.cursors[first].point, taken
            if point == len(simulation.point_ends):
                first += INTERLEAVED
                continue
            group, point_end = (
                range(np.uint32(first), np.uint32(min(first + INTERLEAVED, stop))),
                simulation.point_ends[point],
            )
            for run in group:
                cursor = simulation.cursors[run]
                clock = cursor.episode if simulation.by_episode else cursor.step
                if clock < point_end:
                    if has_schedules and (cursor.length == 0 or not simulation.by_episode):
                        apply_schedules(simulation.schedules[run], clock, learners.parameters[run])
                    if intervenes:
                        intervene(simulation, run, NO_EVENTS, learners.parameters)
                    begin_step(bind(learner_spec, learners, run, run), bind(task_spec, tasks, 0, run), simulation, run)
            for run in group:
                cursor = simulation.cursors[run]
                if (cursor.episode if simulation.by_episode else cursor.step) < point_end:
                    learner, task = bind(learner_spec, learners, run, run), bind(task_spec, tasks, 0, run)
                    finish_step(learner, task, simulation, run, log, taken, learners.parameters)
                    taken += 1
            if taken == before:
                for run in group:
                    if not close_point(bind(learner_spec, learners, run, run), simulation, run):
                        return -1 - run
        return taken

    return advance


def _step_rules(
    learner_spec: ClassSpec, task_spec: ClassSpec, intervenes: bool, logs: bool
) -> tuple[Callable[..., None], Callable[..., None]]:
    """The two halves of a step: choosing an action, and then taking it and learning from the outcome."""
    restricted, shows_forgone = task_spec.overrides(Task, "offers"), task_spec.overrides(Task, "forgone")
    chooses_ahead, has_signals, checked = looks_ahead(learner_spec), bool(learner_spec.signals), task_spec.checked
    has_columns, judges = bool(task_spec.columns), task_spec.overrides(Task, "action_optimality")
    draws_before, draws_after = (f"draw_{moment}_outcome" in learner_spec.functions for moment in ("before", "after"))

    @rule
    def enter_state(task: Any, offered: Any, state: int, ended: bool) -> None:
        """Check a state that the task has returned, and fill in the actions that it offers."""
        if checked and not 0 <= state < task.n_states:
            raise InputError("the task returned a state that is not from 0 to n_states - 1")
        if restricted:
            any_offered = ended
            for action in range(task.n_actions):
                offered[action] = not ended and task.offers(state, action)
                any_offered |= offered[action]
            if not any_offered:
                raise InputError("the task offers no action in a state where the episode has not ended")

    @rule
    def begin_step(learner: Any, task: Any, simulation: SimulationState, run: int) -> None:
        cursor = simulation.cursors[run]
        offered = simulation.offers[run, OFFERED] if restricted else EVERY_ACTION
        cursor.new_block = False
        if cursor.length == 0:
            if cursor.step == 0:
                initialise(task, True)
            state = task.reset()
            cursor.state, cursor.new_block = state, task.starts_block() or cursor.step == 0
            enter_state(task, offered, state, False)
            if has_columns:
                copy_columns(task, learner)
            if cursor.new_block:
                initialise(learner, cursor.step == 0)
        elif has_columns:
            copy_columns(task, learner)
        if cursor.length == 0 or not chooses_ahead:
            cursor.action = _choose_action(learner, simulation.policy, simulation.features, cursor.state, offered)

    @rule
    def finish_step(
        learner: Any, task: Any, simulation: SimulationState, run: int, log: StepLog, row: int, parameters: Any
    ) -> None:
        cursor, features = simulation.cursors[run], simulation.features
        offered = simulation.offers[run, OFFERED] if restricted else EVERY_ACTION
        next_offered = simulation.offers[run, NEXT_OFFERED] if restricted else EVERY_ACTION
        forgone = simulation.forgone[run] if shows_forgone else NOTHING_SHOWN
        state, action = as_index(cursor.state), as_index(cursor.action)

        if draws_before:
            learner.draw_before_outcome(before_outcome(observe(features, state), offered, action), True, True)
        learner.note_action(action)
        if has_columns and logs:
            write_columns(task, log.columns, row)
        if judges:
            _add_optimality(simulation.points[run, np.uint64(cursor.point)], task.action_optimality(state, action))
        next_state, reward, is_ending = task.step(state, action)
        ended = bool(is_ending)
        cut = not ended and (cursor.length + 1 == simulation.time_limit or bool(task.cuts_short()))
        if checked and not math.isfinite(reward):
            raise InputError("the task returned a reward that is NaN or infinite")
        if shows_forgone:
            for other in range(task.n_actions):
                forgone[other] = task.forgone(other)
        enter_state(task, next_offered, next_state, ended)
        if has_columns:  # What `step` has set belongs to the next state, or after an ending to this outcome.
            if logs and ended:
                write_columns(task, log.columns, row)
            write_columns(learner, simulation.columns, run)
            copy_columns(task, learner)
        next_action = (
            _choose_action(learner, simulation.policy, features, next_state, next_offered)
            if chooses_ahead and not ended
            else 0
        )
        if has_columns and not ended:
            read_columns(learner, simulation.columns, run)

        t = transition(
            observe(features, state),
            float(reward),
            observe(features, next_state),
            ended,
            new_block=cursor.new_block,
            elapsed=float(task.elapsed()),
            action=action,
            next_action=next_action,
            cut=cut,
            offered=offered,
            next_offered=next_offered,
            forgone=forgone,
        )
        if intervenes:
            intervene(simulation, run, step_events(t.reward, action, next_state), parameters)
        delta = learn(learner, t)
        if draws_after:
            learner.prediction_error = delta
            learner.draw_after_outcome(t, True, True)
        if intervenes:
            intervene(simulation, run, NO_EVENTS, parameters)
        if has_signals:
            add_signals(learner, simulation.activity[run, np.uint64(cursor.point)])
        if logs:
            _log_step(log, row, run, cursor, next_state, t, delta)
            report_signals(learner, log.signals[row])
            write_columns(learner, log.observed, row)
        if restricted:
            for other in range(task.n_actions):
                offered[other] = next_offered[other]
        cursor.state, cursor.action = next_state, next_action
        _add_to_totals(cursor, simulation.points, run, t.reward, delta, ended, cut)

    return begin_step, finish_step


@rule
def _choose_action(learner: Any, policy: Any, features: np.ndarray | None, state: int, offered: Any) -> int:
    if policy is None:
        return learner.draw_from_choice_rule(observe(features, state), offered)
    probabilities = per_action(learner)
    for action in range(learner.n_actions):
        probabilities[action] = offered[action] * policy[state, action]
    normalise(probabilities)
    return learner.draw_action(probabilities, offered)


@rule
def _add_to_totals(
    cursor: Any, points: np.ndarray, run: int, reward: float, delta: float, ended: bool, cut: bool
) -> None:
    cursor.step += 1
    cursor.length += 1
    cursor.earned += reward
    cursor.reward += reward
    cursor.delta += delta
    cursor.surprise += abs(delta)
    if ended or cut:
        point = points[run, np.uint64(cursor.point)]
        cursor.episode += 1
        point.episodes += 1
        point.cuts += cut
        point.earned += cursor.earned
        point.length += cursor.length
        cursor.length, cursor.earned = 0, 0.0


@rule
def _add_optimality(point: Any, optimality: float) -> None:
    if not math.isnan(optimality):
        point.judged += 1
        point.optimal += optimality


@rule
def _log_step(log: StepLog, row: int, run: int, cursor: Any, next_state: int, t: Transition, delta: float) -> None:
    entry = log.steps[row]
    entry.run, entry.episode, entry.step = run, cursor.episode, cursor.step
    entry.state, entry.action, entry.reward = cursor.state, t.action, t.reward
    entry.next_state, entry.next_action = next_state, t.next_action
    entry.ended, entry.cut, entry.new_block = t.ended, t.cut, t.new_block
    entry.elapsed, entry.prediction_error = t.elapsed, delta
    for action in range(log.offers.shape[2]):
        log.offers[row, OFFERED, action] = t.offered[action]
        log.offers[row, NEXT_OFFERED, action] = t.next_offered[action]
    for action in range(log.forgone.shape[1]):
        log.forgone[row, action] = t.forgone[action]


def _close_point_rule(memory: str | None) -> Callable[..., bool]:
    has_q, has_v = memory == "q", memory == "v"

    @rule(reorder=True, inline=False)
    def rms_error(learner: Any, features: np.ndarray | None, states: np.ndarray, exact: np.ndarray) -> float:
        """The root mean square error of the learner's values."""
        total, count = 0.0, 0
        for k in range(len(states)):
            state = observe(features, states[k])
            for action in range(learner.n_actions if has_q else 1):
                estimate = learner.q[state, action] if has_q else learner.v[state] if has_v else math.nan
                is_known = not math.isnan(exact[k, action])
                difference = estimate - exact[k, action] if is_known else 0.0
                total += difference * difference
                count += is_known
        return math.sqrt(total / count)

    @rule
    def close_point(learner: Any, simulation: SimulationState, run: int) -> bool:
        """Move a run's sums into its curve. Returns False if they show that it has diverged."""
        cursor = simulation.cursors[run]
        point = simulation.points[run, cursor.point]
        point.steps, point.error = cursor.step - cursor.step_at_point, math.nan
        point.reward, point.delta, point.surprise = cursor.reward, cursor.delta, cursor.surprise
        if simulation.compared_points[cursor.point]:
            exact = simulation.exact[simulation.solution_of[run]]
            point.error = rms_error(learner, simulation.features, simulation.compared_states, exact)
        cursor.reward = cursor.delta = cursor.surprise = 0.0
        cursor.point, cursor.step_at_point = cursor.point + 1, cursor.step
        return point.surprise < DIVERGED

    return close_point
