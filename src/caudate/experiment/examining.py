"""The test after a run: choices without feedback, scored by the learner's probability of getting them right."""

from collections.abc import Callable
from functools import cache

import numpy as np

from caudate.core.blueprint import Bank, Blueprint
from caudate.core.compile import kernel
from caudate.core.errors import InputError
from caudate.core.types.instance import bind, per_action
from caudate.experiment.course import Course
from caudate.experiment.dosing import AT_TEST, dose
from caudate.experiment.learning import observe
from caudate.tasks.protocol import Task


def examine(plan: Blueprint, bank: Bank, course: Course, task: Task) -> dict[str, np.ndarray]:
    """Each run's score on each of the task's tests."""
    if not task.tests:
        return {}
    # A choice rule may set signals, and a treatment parameters; the runs' own stay as they were left.
    bank = bank._replace(parameters=bank.parameters.copy(), memory=bank.memory.copy())
    if course.orders is not None:
        for run in range(len(course.cursors)):
            dose(course, run, AT_TEST, bank.parameters)
    scores = {}
    for name, listed in task.tests.items():
        items = np.array(listed, np.int64)
        limits = task.n_states, task.n_actions, task.n_actions
        if items.ndim != 2 or items.shape[1] != 3 or not ((items >= 0) & (items < limits)).all():
            raise InputError(f"each item of the test {name!r} must be a state and two actions of {task.name}")
        offers = (items[:, 1:, None] == np.arange(task.n_actions)).any(axis=1)
        chances = np.empty((len(bank.memory), len(items)))
        _examining_kernel(plan)(bank, course.features, items, offers, chances)
        scores[name] = chances.mean(axis=1)
    return scores


@cache
def _examining_kernel(plan: Blueprint) -> Callable[..., None]:
    @kernel
    def score(bank: Bank, features: np.ndarray | None, items: np.ndarray, offers: np.ndarray, out: np.ndarray) -> None:
        for run in range(len(out)):
            learner = bind(plan, bank, run, run)
            chances = per_action(learner)
            for item in range(len(items)):
                learner.weigh(observe(features, items[item, 0]), offers[item], chances)
                out[run, item] = chances[items[item, 1]]

    return score
