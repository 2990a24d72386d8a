"""What `iterate` returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from caudate.core.result import Result
from caudate.core.words import aligned, counted, joined
from caudate.planning.solution import Solution
from caudate.tasks.mdp import MDP

if TYPE_CHECKING:
    import pandas as pd

_SHOWN_ROUNDS, _SHOWN_STATES, _SHOWN_ACTIONS = 12, 8, 4


class Round(NamedTuple):
    values: np.ndarray
    q: np.ndarray
    probabilities: np.ndarray


@dataclass(frozen=True, eq=False)
class Rounds(Result):
    """The rounds of a method of dynamic programming. Each array has a row for each round, from round 0."""

    kind = "rounds"

    task: MDP
    values: np.ndarray
    """(rounds, S)"""
    q: np.ndarray
    """(rounds, S, A)"""
    probabilities: np.ndarray
    """(rounds, S, A): policy iteration's policy, or else the greedy one for `values`. Tied actions share equally."""
    converged: bool
    """Whether one more round would change nothing."""
    exact: Solution
    """What the rounds approach."""
    settings: Mapping[str, Any]

    @property
    def policy(self) -> np.ndarray:
        """(rounds, S): the first of the most probable actions."""
        return self.probabilities.argmax(axis=2)

    def progress(self) -> dict[str, np.ndarray]:
        """For each round: the largest change of a value, the states whose policy changed, and the largest error."""
        changed = np.diff(self.probabilities, axis=0, prepend=self.probabilities[:1]).any(axis=2)
        return {
            "round": np.arange(len(self.values)),
            "change": np.abs(np.diff(self.values, axis=0, prepend=np.nan)).max(axis=1),
            "policy_changes": changed.sum(axis=1),
            "error": np.abs(self.values - self.exact.values).max(axis=1),
        }

    def summary(self) -> str:
        task, method, n_rounds = self.task, self.settings["method"], len(self.values) - 1
        shown = sorted({*range(min(n_rounds, _SHOWN_ROUNDS)), n_rounds})
        progress = self.progress()
        rows = [["" if np.isnan(each[k]) else f"{each[k]:.6g}" for each in progress.values()] for k in shown]
        lines = [
            f"{method.replace('-', ' ').capitalize().replace('Q ', 'Q-')} on {task.name} at gamma {self.exact.gamma:g}",
            f"{'Settled' if self.converged else 'Still changing'} after {counted(n_rounds, 'round')}",
            "",
            *aligned([["round", "largest change", "policy changes", "largest error"], *rows]),
        ]
        if task.n_states <= _SHOWN_STATES and task.n_actions <= _SHOWN_ACTIONS:
            lines += ["", "The value of each action in each state:", *self._q_lines(shown)]
        return joined(lines)

    def tables(self) -> dict[str, pd.DataFrame]:
        import pandas as pd

        task = self.task
        states, actions = np.array(list(task.state_names), object), np.array(list(task.action_names), object)
        number, state = np.indices(self.values.shape).reshape(2, -1)
        values = {"round": number, "state": states[state], "value": self.values.ravel()}
        values["action"] = np.where(task.terminal, "", actions[self.policy]).ravel()
        cells = number, state, action = np.nonzero(np.broadcast_to(task.available, self.q.shape))
        q = {"round": number, "state": states[state], "action": actions[action], "q": self.q[cells]}
        q["probability"] = self.probabilities[cells]
        return {"rounds": pd.DataFrame(self.progress()), "values": pd.DataFrame(values), "q": pd.DataFrame(q)}

    def facts(self) -> Mapping[str, Any]:
        names = {"states": list(self.task.state_names), "actions": list(self.task.action_names)}
        return names | {name: getattr(self, name) for name in ("converged", "values", "q", "policy")}

    def _q_lines(self, shown: Sequence[int]) -> list[str]:
        rows = [["round", "action", *self.task.state_names]]
        for number in shown:
            for name, q in zip(self.task.action_names, self.q[number].T, strict=True):
                rows.append([str(number), name, *(f"{each:.6g}" if each > -np.inf else "-" for each in q)])
        return aligned(rows)
