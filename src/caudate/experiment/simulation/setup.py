"""The arguments of `simulate`, checked and with their defaults filled in."""

import itertools
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from caudate.core.checks import check_count, check_mapping
from caudate.core.compile.spec import ClassSpec
from caudate.core.errors import InputError
from caudate.core.fields import Option, declarations, public_name
from caudate.core.provenance import source_files
from caudate.experiment.features import checked_features
from caudate.experiment.needs import check_columns_supplied
from caudate.experiment.parameters import first_value, parameter_grid, printable
from caudate.experiment.treatments import Treatments, treat, with_groups
from caudate.learners.observations.attach import attached
from caudate.tasks.catalogue import task_origin
from caudate.tasks.compiling import compiled_task
from caudate.tasks.policies import policy_name, policy_probabilities
from caudate.tasks.protocol import Task


def takes_policy(learner: type) -> bool:
    """Whether the learner reads a given policy itself, in place of being made to follow it."""
    return isinstance(getattr(learner, "given_policy", None), np.ndarray)


class LearnerSettings:
    """A learner and its settings, each of which is run `runs` times. A setting is a point of the sweep in one group."""

    def __init__(
        self, learner: Any, params: Any, choice: str | None, treatments: Treatments, runs: int, cohort: bool
    ) -> None:
        params = check_mapping("params", params)
        self.cls, self.groups = treat(learner, params, choice, treatments)
        self.name = learner if isinstance(learner, str) else self.cls.name
        self.untreated, self.swept = parameter_grid(self.cls, params, cohort)
        self.settings = with_groups(self.untreated, self.groups, self.swept)
        for observation, each in itertools.product(attached(self.cls), self.untreated):
            observation.check(None, None, {name: first_value(value) for name, value in each.items()})
        self.runs = check_count("runs", runs)
        self.n_runs = self.runs * len(self.settings)
        self.cohort, self.n_streams = cohort, self.n_runs if cohort else self.runs

    def spec(self, task: Task, policy: np.ndarray | None) -> ClassSpec:
        options = {name: self.settings[0][name] for name in declarations(self.cls, Option)}
        if policy is not None and takes_policy(self.cls):
            options["given_policy"] = policy
        return ClassSpec(self.cls, task.n_actions, options)

    def describe(self) -> dict[str, Any]:
        given = {public_name(name): printable(value) for name, value in self.untreated[0].items()}
        given |= {public_name(name): list(map(printable, listed)) for name, listed in self.swept.items()}
        described = {"learner": self.name, **source_files("learner_files", self.cls), "choice": self.cls.choice}
        treated = {"treatments": {group.name: group.text for group in self.groups}} if self.groups else {}
        return described | {"params": given} | treated | {"runs": self.runs} | ({"cohort": True} if self.cohort else {})

    def columns(self) -> dict[str, np.ndarray]:
        """What differs between the settings, with its value in each run."""
        columns = {public_name(name): [printable(each[name]) for each in self.settings] for name in self.swept}
        if self.groups:
            columns["treatment"] = [group.name for group in self.groups] * len(self.untreated)
        return {name: np.repeat(values, self.runs) for name, values in columns.items()}


class SimulationSetup:
    """A task, the features through which the learner sees it, and any policy that the learner must follow."""

    def __init__(self, task: Any, learner: Any, features: Any, policy: Any) -> None:
        self.task, features = task.connect(features, policy) if task.stepped_in_python else (task, features)
        learner.check_task(self.task)
        check_columns_supplied(learner, self.task.name, type(self.task.stepper))
        self.compiled = compiled_task(self.task)
        self.features = checked_features(features, self.task.n_states, learner)
        self.policy = self.task.policy_table if task.stepped_in_python else None
        if policy is not None and self.policy is None:
            self.policy = policy_probabilities(self.task, policy)
        is_named = isinstance(policy, str | os.PathLike) or callable(policy)
        self._described_policy = policy_name(policy) if is_named else self.policy

    def describe(self) -> Mapping[str, Any]:
        features = self.features if self.task.has_numbered_states else repr(self.task.features)
        return {"task": task_origin(self.task), "policy": self._described_policy, "features": features}


class Duration:
    """The length of a run, in episodes or in steps, and the number of points in its curve."""

    def __init__(self, task: Task, steps: int | None, episodes: int | None, points: int | None) -> None:
        if steps is not None and episodes is not None:
            raise InputError("give steps or episodes, not both")
        episodes = task.usual_episodes if steps is None and episodes is None else episodes
        self.by_episode, self.has_episodes = episodes is not None, not task.never_ends
        if self.by_episode and not self.has_episodes:
            raise InputError(f"the episodes of {task.name} never end; give steps, or give the task a time_limit")
        self.unit, asked = ("episodes", episodes) if self.by_episode else ("steps", steps)
        self.length = check_count(self.unit, _default_steps(task) if asked is None else asked)
        default_points = 1000 if self.by_episode else 100
        self.n_points = min(self.length, check_count("points", default_points if points is None else points))
        self.time_limit = _time_limit(task, self.by_episode)

    @property
    def likely_steps(self) -> int:
        return self.length * (20 if self.by_episode else 1)

    def describe(self) -> dict[str, int]:
        return {self.unit: self.length, "points": self.n_points}


def _default_steps(task: Task) -> int:
    """Enough for one-step learners at their default rates to settle on a task that is small enough."""
    if task.n_states == 1:
        return 1000
    return min(max(2000 * task.n_states * task.n_actions, 10_000), 100_000 if task.stepped_in_python else 10_000_000)


def _time_limit(task: Task, by_episode: bool) -> int:
    """0 means none. A run measured in episodes always has a limit, since a policy might never end one."""
    if task.time_limit is not None:
        return check_count("time_limit", task.time_limit)
    return max(100_000, 100 * task.n_states) if by_episode else 0
