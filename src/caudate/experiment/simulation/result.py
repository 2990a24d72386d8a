"""What `simulate` returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from caudate.core.checks import check_count
from caudate.core.compile.spec import ClassSpec, RunArrays
from caudate.core.errors import InputError
from caudate.core.fields import Column, ObservedColumn, Stream, declarations
from caudate.core.result import Result
from caudate.experiment.simulation import curves
from caudate.experiment.simulation.preferences import common_policy, read_preferences
from caudate.experiment.simulation.reference import ReferenceValues, value_memory
from caudate.experiment.simulation.state import NEXT_OFFERED, OFFERED, SimulationState, StepLog, logged_columns
from caudate.experiment.simulation.summary import summarise
from caudate.experiment.simulation.transfer_test import transfer_test
from caudate.tasks.compiling import task_spec
from caudate.tasks.protocol import Task

if TYPE_CHECKING:
    import pandas as pd

_CUMULATIVE = ("reward", "episodes", "steps")


@dataclass(frozen=True, eq=False)
class Simulation(Result):
    """Runs of a learner on a task. Arrays have a row for each run; in a sweep, `runs` says which setting each had."""

    kind = "simulation"

    settings: Mapping[str, Any]
    task: Task
    learner: ClassSpec
    arrays: RunArrays
    state: SimulationState
    reference: ReferenceValues
    swept: Mapping[str, np.ndarray]
    """For each parameter that was given a list, its value in each run; and with groups, the "treatment"."""
    log: StepLog | None

    @cached_property
    def memory(self) -> dict[str, np.ndarray]:
        """Each memory that the learner declares, as the runs left it. With features, these are the weights."""
        names = (name for name, declared in self.learner.memories.items() if not isinstance(declared, Stream | Column))
        return {name: self.learner.view(self.arrays, name) for name in names}

    @property
    def has_q(self) -> bool:
        return value_memory(self.learner) == "q"

    @property
    def has_values(self) -> bool:
        return value_memory(self.learner) is not None

    @cached_property
    def q(self) -> np.ndarray:
        """Action values (runs, S, A). As in a solution, they are 0 in terminal states and -inf for missing actions."""
        if not self.has_q:
            raise InputError(f"{self.learner.cls.name} has no memory q of action values; see .values or .memory")
        return np.where(
            self.task.terminal_mask[:, None], 0.0, np.where(self.task.action_mask, self._by_state("q"), -np.inf)
        )

    @cached_property
    def values(self) -> np.ndarray:
        """State values (runs, S): the memory v, or else the best action's value."""
        if getattr(self.learner.memories.get("v"), "axes", None) == ("state",):
            return np.where(self.task.terminal_mask, 0.0, self._by_state("v"))
        return self.q.max(axis=2)

    @cached_property
    def preferences(self) -> np.ndarray:
        """What `choose` returns at the end (runs, S, A); -inf for missing actions."""
        preferences = read_preferences(self.learner, self.arrays, self.task.n_states, self.state.features)
        preferences[:, ~self.task.action_mask] = -np.inf
        return preferences

    @cached_property
    def policy(self) -> np.ndarray:
        """The preferred action in each state (runs, S)."""
        return self.preferences.argmax(axis=2)

    @cached_property
    def preferred_shares(self) -> np.ndarray:
        """The share of each setting's runs that prefer each action (settings, S, A). A tie divides a run's vote."""
        is_best = self.preferences == self.preferences.max(axis=2, keepdims=True)
        return self.setting_means(is_best / np.maximum(is_best.sum(axis=2, keepdims=True), 1))

    @cached_property
    def common_policy(self) -> np.ndarray:
        """For each setting, the action that most of its runs prefer (settings, S)."""
        by_setting = self.policy.reshape(len(self.preferred_shares), self.state.runs_each, -1)
        return np.array(
            [common_policy(self.task, *each) for each in zip(self.preferred_shares, by_setting, strict=True)]
        )

    def act(self, observation: Any, run: int = 0, *, action_mask: Any = None) -> int:
        """Choose as a run would at its end, without exploring.

        Args:
            observation: An observation of the Gymnasium environment, or else a state's number.
            run: Which run, counted from 0.
            action_mask: 1 for each action that is offered, where the observation does not tell.

        Returns:
            The action that the run prefers.

        Example:
            >>> runs = cd.simulate("q-learning", "t-maze", episodes=200)
            >>> runs.act(0) == int(runs.policy[0, 0])
            True
        """
        task: Any = self.task
        run = check_count("run", run, 0, len(self.state.cursors) - 1)
        if not task.stepped_in_python:
            preferences = self.preferences[run, check_count("the state", observation, 0, task.n_states - 1)]
        elif task.features is None:
            preferences = self.preferences[run, task.numbering.number(observation)]
        else:
            one = slice(run, run + 1)
            arrays = self.arrays._replace(parameters=self.arrays.parameters[one], memory=self.arrays.memory[one])
            preferences = read_preferences(self.learner, arrays, 1, task.features_of(observation)[None])[0, 0]
        if not task.stepped_in_python and action_mask is None:
            return int(preferences.argmax())
        from caudate.tasks.gymnasium.masks import mask_for_acting

        remembered = task.remembered_mask(observation) if task.stepped_in_python else None
        mask = mask_for_acting(observation, action_mask, remembered, task.n_actions)
        offered = np.arange(task.n_actions) if mask is None else np.flatnonzero(mask)
        return getattr(task, "first_action", 0) + int(offered[preferences[offered].argmax()])

    @property
    def exact(self) -> Any:
        """The `Solution` that the last setting is compared with, or None."""
        return self.reference.solutions[self.reference.solution_of[-1]] if self.reference.solutions else None

    @property
    def clock(self) -> str:
        """The name of the time column of `curve`: "episode" or "step"."""
        return "episode" if self.state.by_episode else "step"

    @cached_property
    def curve(self) -> pd.DataFrame:
        """Means over runs with 95% intervals, for each setting and point in time. `curves.measure` defines them."""
        return curves.mean_curves(self.state, self.swept, self.clock)

    @cached_property
    def cumulative(self) -> pd.DataFrame:
        """Like `curve`, for the totals so far: `total_reward`, `total_episodes` and `total_steps`."""
        totals = {f"total_{name}": self.state.points[name].cumsum(axis=1, dtype=float) for name in _CUMULATIVE}
        measured = ((name, curves.RunValues(values)) for name, values in totals.items())
        return curves.mean_curves(self.state, self.swept, self.clock, measured)

    @cached_property
    def curves(self) -> pd.DataFrame:
        """The same measures for each run."""
        return curves.run_curves(self.state, self.swept, self.clock)

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each run: its setting, its totals, its measures over the last tenth, and its test scores."""
        return curves.run_totals(self.state, self.swept).assign(**self.scores)

    @cached_property
    def scores(self) -> dict[str, np.ndarray]:
        """For each of the task's tests, each run's probability of the right choice once learning is over."""
        return transfer_test(self.learner, self.arrays, self.state, self.task)

    @cached_property
    def activity(self) -> pd.DataFrame:
        """Like `curve`, for the mean of each signal that the learner declares."""
        totals, steps = np.moveaxis(self.state.activity, 2, 0), self.state.points["steps"]
        means = (curves.RunValues.per_step(total, steps) for total in totals)
        return curves.mean_curves(self.state, self.swept, self.clock, zip(self.learner.signals, means, strict=True))

    @cached_property
    def steps(self) -> pd.DataFrame:
        """Every step with its prediction error, in the form that `replay` reads."""
        import pandas as pd

        if self.log is None:
            raise InputError("the steps were not kept; simulate with record=True")
        by_run = np.argsort(self.log.steps["run"], kind="stable")
        log = StepLog(*(array[by_run] for array in self.log))
        columns = {name: values[log.steps["run"]] for name, values in self.swept.items()}
        columns |= {name: log.steps[name] for name in log.steps.dtype.names or ()}
        columns |= dict(zip(self.learner.signals, log.signals.T, strict=True))
        per_action = {"offered": log.offers[:, OFFERED], "next_offered": log.offers[:, NEXT_OFFERED]}
        for name, table in (per_action | {"forgone": log.forgone}).items():
            columns |= {f"{name}_{action}": column for action, column in enumerate(table.T)}
        columns |= logged_columns(task_spec(self.task), log.columns) if log.columns.shape[1] else {}
        for name in declarations(self.learner.cls, ObservedColumn):
            columns[name] = log.observed[:, self.learner.columns[name].start]
        if not self.task.has_numbered_states:
            del columns["state"], columns["next_state"]
        steps = pd.DataFrame(columns)
        steps.attrs = {"n_states": self.task.n_states, "n_actions": self.task.n_actions}
        return steps

    def summary(self) -> str:
        return summarise(self)

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"curve": self.curve, "runs": self.runs, "values": self._value_table()}
        tables |= {"activity": self.activity} if self.learner.signals else {}
        return tables if self.log is None else tables | {"steps": self.steps}

    def facts(self) -> Mapping[str, Any]:
        """Values are means over the runs of each setting, and the policy is what most of those runs prefer."""
        learned = {"q": self.q} if self.has_q else {}
        learned |= {"values": self.values} if self.has_values else {}
        facts = {name: self.setting_means(table) for name, table in learned.items()}
        facts["policy"] = self.common_policy
        facts = facts if self.swept else {name: table[0] for name, table in facts.items()}
        return facts | {"runs": self.runs, "curve": self.curve}

    def setting_means(self, table: np.ndarray) -> np.ndarray:
        """An array with a row for each run, averaged to a row for each setting."""
        return table.reshape(-1, self.state.runs_each, *table.shape[1:]).mean(axis=1)

    def _value_table(self) -> pd.DataFrame:
        """A row for each setting, state and action."""
        import pandas as pd

        preferences = self.setting_means(self.preferences)
        present = self.task.action_mask & ~self.task.terminal_mask[:, None]
        setting, state, action = np.nonzero(np.broadcast_to(present, preferences.shape))
        columns = {name: values[setting * self.state.runs_each] for name, values in self.swept.items()}
        columns["state"] = np.array(list(self.task.state_names), object)[state]
        columns["action"] = np.array(list(self.task.action_names), object)[action]
        columns["preferred"] = self.common_policy[setting, state] == action
        columns["share_of_runs"] = self.preferred_shares[setting, state, action]
        if self.has_values:
            columns["value"] = self.setting_means(self.values)[setting, state]
        name, table = ("q", self.setting_means(self.q)) if self.has_q else ("preference", preferences)
        columns[name] = table[setting, state, action]
        if self.reference.solutions:
            exact = np.array([each.q if self.has_q else each.values[:, None] for each in self.reference.solutions])
            columns["exact"] = exact[self.reference.solution_of[setting], state, action * self.has_q]
        return pd.DataFrame(columns)

    def _by_state(self, name: str) -> np.ndarray:
        weights, features = self.memory[name], self.state.features
        return weights if features is None else np.einsum("sf,rf...->rs...", features, weights, optimize=True)
