"""`Trials`: recorded choices, checked and arranged as transitions for any learner to replay."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from caudate.core.words import counted
from caudate.data.codes import listed, ordered_labels
from caudate.data.offers import Offers
from caudate.data.subjects import covariate
from caudate.data.transitions import TransitionArrays, free_choices
from caudate.data.trial_columns import column_table
from caudate.tables.table import Table


@dataclass(frozen=True, eq=False, repr=False)
class Trials:
    """What `read_trials` returns. A row is one trial: one transition, or two in the two-step task."""

    name = "these data"

    table: Table
    subjects: list[str]
    """In order of first appearance. Subject i is session i of the transitions."""
    transitions: TransitionArrays
    row_of: np.ndarray
    """The row that each transition came from."""
    state_names: Sequence[str]
    action_names: Sequence[str]
    settings: Mapping[str, Any]
    """Where the data came from, and the columns and options that they were read with."""
    payoffs: np.ndarray | None = None
    """(transitions, actions): what each option would have paid, where the data say."""
    remarks: Sequence[str] = ()
    """Further lines for `describe`."""
    go_is_second: bool = True
    """False for two options named by words that do not say which is go, and whose order the user has not given."""
    positions: Offers | None = None
    """Which option was in each position, on each row."""

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        return self.describe()

    @property
    def n_states(self) -> int:
        return len(self.state_names)

    @property
    def n_actions(self) -> int:
        return len(self.action_names)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The input's own rows, in its order. A DataFrame's keep their index."""
        if not self.settings.get("files") and type(self.table) is Table:  # One DataFrame, not joined or reshaped.
            return self.table.frame
        rows, subject = self.table.typed(), self.settings.get("subject")
        if subject in rows and rows[subject].dtype.kind == "f":  # As numbers, "1.1" and "1.10" would be one subject.
            rows[subject] = self.table.frame[subject].array
        return rows

    @cached_property
    def session(self) -> np.ndarray:
        """The subject of each transition."""
        return np.repeat(np.arange(len(self.subjects)), np.diff(self.transitions.bounds))

    @cached_property
    def subject(self) -> np.ndarray:
        """The subject of each row."""
        codes = np.empty(len(self), np.int64)
        codes[self.row_of] = self.session
        return codes

    @property
    def n_stages(self) -> int:
        return len(self.row_of) // len(self)

    @property
    def single_steps(self) -> bool:
        """Whether every choice ends its episode."""
        return bool(self.transitions.rows["ended"].all())

    @property
    def stage(self) -> np.ndarray:
        """Each transition's stage in its trial, from 0."""
        return np.arange(len(self.row_of)) % self.n_stages

    @property
    def answered(self) -> np.ndarray:
        """Whether each transition has a choice."""
        return self.transitions.rows["action"] >= 0

    @property
    def row_answered(self) -> np.ndarray:
        """Whether each row has a choice."""
        return np.bincount(self.row_of, self.answered, len(self)) > 0

    @property
    def transitions_of_row(self) -> np.ndarray:
        """(rows, stages): the positions of each row's transitions."""
        return np.argsort(self.row_of, kind="stable").reshape(len(self), -1)

    @property
    def rows_of_subject(self) -> list[np.ndarray]:
        """Each subject's rows, in the order in which they are learned."""
        return np.split(self.row_of[:: self.n_stages], self.transitions.bounds[1:-1] // self.n_stages)

    @cached_property
    def n_choices(self) -> np.ndarray:
        """Each subject's free choices."""
        return np.bincount(self.session[free_choices(self.transitions)], minlength=len(self.subjects))

    @cached_property
    def chance(self) -> np.ndarray:
        """Each subject's log-likelihood if every choice were a guess."""
        offers, answered = self.transitions.offers, self.answered
        if offers is None:
            return -np.log(self.n_actions) * self.n_choices
        return -np.bincount(self.session[answered], np.log(offers[answered, 0].sum(axis=1)), len(self.subjects))

    @cached_property
    def reward_range(self) -> tuple[float, float]:
        paid = self.transitions.rows["reward"][self.answered & (self.stage == self.n_stages - 1)]
        paid = paid[~np.isnan(paid)]
        return (float(paid.min()), float(paid.max())) if len(paid) else (0.0, 0.0)

    def transitions_for(self, learner: type, losses: np.ndarray | None = None) -> TransitionArrays:
        """The transitions, with the columns that an assembled learner declares. `losses` replace the recorded ones."""
        return self.transitions._replace(columns=column_table(learner, self, losses))

    def levels(self, column: str) -> tuple[np.ndarray, list[str]]:
        """Each row's level of a condition, and the sorted levels. A miss without one gets the first."""
        column = self.table.column(column)
        codes, names = ordered_labels(self.table, column)
        self.table.refuse((codes < 0) & self.row_answered, column, "names no condition")
        return codes.clip(0), names

    def per_subject(self, column: str) -> pd.Series:
        """A covariate or a group: one number, or one label, for each subject."""
        return covariate(self.table, column, self.subject, self.subjects)

    def select(self, subjects: Sequence[int] | np.ndarray) -> Trials:
        """Some of the subjects, by position. They keep their order."""
        kept = np.zeros(len(self.subjects), bool)
        kept[np.asarray(subjects)] = True
        steps, rows, whole = kept[self.session], kept[self.subject], self.transitions
        bounds = np.append(0, np.cumsum(np.diff(whole.bounds)[kept]))
        return replace(
            self,
            table=self.table.take(rows),
            subjects=[name for name, keep in zip(self.subjects, kept, strict=True) if keep],
            transitions=whole.take(np.flatnonzero(steps), bounds),
            row_of=(np.cumsum(rows) - 1)[self.row_of[steps]],
            payoffs=None if self.payoffs is None else self.payoffs[steps],
            positions=self.positions and self.positions._replace(shown=self.positions.shown[rows]),
        )

    def describe(self) -> str:
        """How the data were understood."""
        each, (low, high) = np.diff(self.transitions.bounds) // self.n_stages, self.reward_range
        lengths = f"{each.min():,}" + (f" to {each.max():,}" if each.max() > each.min() else "")
        missed = np.count_nonzero(~self.answered) // self.n_stages
        lines = [
            f"{counted(len(self.subjects), 'subject')}, {counted(len(self), 'trial')} ({lengths} each), "
            f"{missed:,} missed",
            f"Options: {listed(self.action_names)}",
            f"States: {listed(self.state_names) if self.n_states > 1 else 'one'}",
            f"Rewards: {low:g} to {high:g}",
            *self.remarks,
        ]
        return "\n".join(lines)
