"""The result of `solve` and `evaluate`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from caudate.core.result import Result
from caudate.core.words import aligned, counted, joined
from caudate.tasks.mdp import MDP

if TYPE_CHECKING:
    import pandas as pd

SHOWN_STATES, SHOWN_ACTIONS = 20, 6


@dataclass(frozen=True, eq=False)
class Solution(Result):
    """A task's values under the optimal policy, or under a given one.

    No entry of `values` (S,) or `q` (S, A) is further than `error_bound` from the truth. Terminal states have q = 0,
    and missing actions -inf. With a horizon, these are for the first step and `schedule` has each step's policy.
    For the average reward, they are differential values, and `error_bound` is that of the gain.
    """

    kind = "solution"

    task: MDP
    gamma: float
    method: str
    values: np.ndarray
    q: np.ndarray
    policy: np.ndarray
    error_bound: float
    settings: Mapping[str, Any]
    schedule: np.ndarray | None = None
    gains: np.ndarray | None = None
    """(S,): the average reward a step from each state, if that was asked for."""

    @property
    def gain(self) -> float | None:
        """The average reward a step from the start, if that was asked for."""
        return None if self.gains is None else float(self.task.start @ self.gains)

    @property
    def converged(self) -> bool:
        """Whether the error bound is within the tolerance that was asked for."""
        return bool(self.error_bound <= self.settings["tolerance"])

    @property
    def start_value(self) -> float:
        """The expected return of an episode."""
        return float(self.task.start @ self.values)

    def summary(self) -> str:
        task, horizon = self.task, self.settings["horizon"]
        subject = "Values of the given policy in" if "policy" in self.settings else "Exact solution of"
        shortfall = "" if self.converged else f", short of the tolerance {self.settings['tolerance']:g}"
        criterion = f"at gamma {self.gamma:g}" if self.gain is None else "for the average reward"
        lines = [
            f"{subject} {task.name} {criterion}" + (f" over {horizon:,} steps" if horizon else ""),
            f"{counted(task.n_states, 'state')} and {counted(task.n_actions, 'action')}, method {self.method}; "
            f"error at most {rounded_up(self.error_bound)}{shortfall}",
            f"Value at the start: {self.start_value:.6g}" if self.gain is None else f"Reward a step: {self.gain:.6g}",
            "",
            *self._first_states(),
        ]
        hidden = task.n_states - SHOWN_STATES
        return joined([*lines, f"... and {hidden:,} more states"] if hidden > 0 else lines)

    def tables(self) -> dict[str, pd.DataFrame]:
        import pandas as pd

        task = self.task
        states, actions = np.array(list(task.state_names), object), np.array(list(task.action_names), object)
        values = pd.DataFrame({"state": states, "value": self.values})
        if self.gains is not None:
            values["gain"] = self.gains
        state, action = np.nonzero(task.available)
        q = pd.DataFrame({"state": states[state], "action": actions[action], "q": self.q[state, action]})
        if self.policy.ndim == 1:
            values["action"] = np.where(task.terminal, "", actions[self.policy])
        else:
            q["probability"] = self.policy[state, action]
        tables = {"values": values, "q": q}
        if self.schedule is not None:
            step, state = np.nonzero(np.broadcast_to(~task.terminal, self.schedule.shape))
            taken = actions[self.schedule[step, state]]
            tables["schedule"] = pd.DataFrame({"step": step, "state": states[state], "action": taken})
        return tables

    def facts(self) -> Mapping[str, Any]:
        names = {"states": list(self.task.state_names), "actions": list(self.task.action_names)}
        shown: tuple[str, ...] = ("method", "error_bound", "converged", "start_value", "values", "q", "policy")
        shown += () if self.gains is None else ("gain",)
        facts = names | {name: getattr(self, name) for name in shown}
        return facts if self.schedule is None else facts | {"schedule": self.schedule}

    def _first_states(self) -> list[str]:
        task = self.task
        actions = range(task.n_actions if task.n_actions <= SHOWN_ACTIONS else 0)
        rows = [["state", "value", "action", *(f"q({task.action_names[action]})" for action in actions)]]
        for state in range(min(task.n_states, SHOWN_STATES)):
            q = [f"{self.q[state, action]:.6g}" if task.available[state, action] else "-" for action in actions]
            rows.append([task.state_names[state], f"{self.values[state]:.6g}", self._choice(state), *q])
        return aligned(rows)

    def _choice(self, state: int) -> str:
        if self.task.terminal[state]:
            return "(end)"
        taken = np.flatnonzero(self.policy[state]) if self.policy.ndim == 2 else self.policy[state : state + 1]
        return self.task.action_names[taken[0]] if len(taken) == 1 else "(mixed)"


def rounded_up(bound: float) -> str:
    """A bound to two digits. Rounding can take off 5%, so that much is added first."""
    return f"{bound * 1.05:.2g}" if math.isfinite(bound) else "inf"
