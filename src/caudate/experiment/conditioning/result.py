"""The result of `condition`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from caudate.core.checks import check_count, check_memory
from caudate.core.errors import InputError, unknown_name
from caudate.core.result import Result
from caudate.core.words import aligned, joined
from caudate.experiment.conditioning.decoding import decode_expectiles
from caudate.experiment.conditioning.model import ConditioningModel
from caudate.experiment.conditioning.readouts import Instrument
from caudate.experiment.conditioning.session import SessionResult
from caudate.learners.protocol import optional_member
from caudate.tasks.designs.design import Design

if TYPE_CHECKING:
    import pandas as pd

_BYTES_FOR_A_ROW = 200
_MAX_LINES = 24


@dataclass(frozen=True, eq=False)
class Conditioning(Result):
    """Strengths, responses and dopamine. Trials and phases count from 1, and times are in seconds."""

    kind = "conditioning"
    design: Design
    sessions: Mapping[str, list[SessionResult]]
    """For each group, its runs."""
    models: Mapping[str, ConditioningModel]
    settings: Mapping[str, Any]
    instrument: Instrument = field(default_factory=Instrument)

    @property
    def strengths(self) -> dict[str, Any]:
        """Each cue's strength at the end, averaged over runs. With several groups, one such dict for each."""
        found = {group: self.strengths_of(group) for group in self.sessions}
        return found if len(found) > 1 else next(iter(found.values()))

    def strengths_of(self, group: str | None = None, phase: int | None = None) -> dict[str, float]:
        """The cues' strengths at the end of a phase.

        Args:
            group: The group's name, if there are several.
            phase: Counted from 1; by default, the last.

        Returns:
            Each cue's strength, averaged over runs.

        Example:
            >>> cd.condition("rescorla-wagner", "2A+ | 5A-", {"alpha": 0.5}).strengths_of(phase=1)
            {'A': 0.75}
        """
        runs = self.runs_of(group)
        last = np.flatnonzero(runs[0].chosen(None, phase))[-1]
        means = np.mean([run.output.strengths[last] for run in runs], axis=0)
        return dict(zip(runs[0].session.cues, means.tolist(), strict=True))

    @cached_property
    def trials(self) -> pd.DataFrame:
        """A row for each trial: its reward, the prediction and response, and the error at the cue and the outcome."""

        def columns(run: SessionResult) -> tuple[np.ndarray, dict[str, Any]]:
            session, errors = run.session, run.output.errors[:, 0]
            own = {
                "probe": session.probes,
                "reward": session.per_trial(lambda kind: float(sum(reward.value for reward in kind.rewards))),
                "prediction": run.predictions,
                "response": run.responses,
                "cue_error": run.at_cue(errors),
                "prediction_error": run.at_outcome(errors),
            }
            return np.arange(len(session)), own | _signals(run, run.at_outcome(run.output.signals))

        return self._table(columns, len)

    @cached_property
    def history(self) -> pd.DataFrame:
        """A row for each trial and cue: its strength after that trial."""

        def columns(run: SessionResult) -> tuple[np.ndarray, dict[str, Any]]:
            n_trials, n_cues = run.output.strengths.shape
            own = {"cue": np.tile(run.session.cues, n_trials), "strength": run.output.strengths.ravel()}
            return np.repeat(np.arange(n_trials), n_cues), own

        return self._table(columns, lambda session: len(session) * len(session.cues))

    @cached_property
    def dopamine(self) -> pd.DataFrame:
        """A row for each step of each trial. A model that learns by trial or by event has rows only for those."""

        def columns(run: SessionResult) -> tuple[np.ndarray, dict[str, Any]]:
            trial, step = run.timeline.reported()
            steps, output = run.timeline.steps, run.output
            own = {"time": self.design.times[steps["column"][step]], "reward": steps["reward"][step]}
            own |= {"value": output.values, "dopamine": output.errors[:, 0]}
            own["firing_rate"] = self.instrument.firing_rate(own["dopamine"])
            if run.time_unit == "step":
                own["photometry"] = self.instrument.photometry(run.dopamine, self.design.timing.step).ravel()
                own["response"] = run.responding.ravel()
            return trial, own | _signals(run, output.signals)

        in_time = any(model.time_unit == "step" for model in self.models.values())
        return self._table(columns, lambda session: len(session) * (len(self.design.span) if in_time else 2))

    @property
    def times(self) -> np.ndarray:
        """The time of each column of `traces`."""
        return self.design.times

    def traces(
        self, trial_type: str | None = None, *, group: str | None = None, phase: int | None = None
    ) -> np.ndarray:
        """The prediction error at each step of some trials.

        Args:
            trial_type: Only trials of this type, such as "#A-"; by default, all.
            group: The group's name, if there are several.
            phase: Only trials of this phase; by default, all.

        Returns:
            An array (trials, steps), run after run. `times` holds the time of each step.

        Example:
            >>> result = cd.condition("td-serial-compound", "5A+ | #A-")
            >>> result.traces("#A-").shape == (1, len(result.times))
            True
        """
        runs = self.runs_of(group)
        check_memory("these traces", 16 * len(runs) * len(runs[0].session) * len(self.design.span))
        return np.concatenate([run.dopamine[run.chosen(trial_type, phase)] for run in runs])

    def firing_rate(
        self, trial_type: str | None = None, *, group: str | None = None, phase: int | None = None
    ) -> np.ndarray:
        """The `traces` as the firing rate of a dopamine neuron.

        Args:
            trial_type: Only trials of this type, such as "#A-"; by default, all.
            group: The group's name, if there are several.
            phase: Only trials of this phase; by default, all.

        Returns:
            An array (trials, steps) of spikes a second, which cannot fall below zero.

        Example:
            >>> float(cd.condition("td-serial-compound", "1A+").firing_rate().max())
            35.0
        """
        return self.instrument.firing_rate(self.traces(trial_type, group=group, phase=phase))

    def photometry(
        self, trial_type: str | None = None, *, group: str | None = None, phase: int | None = None
    ) -> np.ndarray:
        """The `traces` as a dopamine sensor would report them.

        Args:
            trial_type: Only trials of this type, such as "#A-"; by default, all.
            group: The group's name, if there are several.
            phase: Only trials of this phase; by default, all.

        Returns:
            An array (trials, steps), in which the response to an error of 1 peaks at 1.

        Example:
            >>> round(float(cd.condition("td-serial-compound", "1A+").photometry().max()), 1)
            1.0
        """
        return self.instrument.photometry(self.traces(trial_type, group=group, phase=phase), self.design.timing.step)

    def channels(self, cue: str, group: str | None = None) -> pd.DataFrame:
        """The channels of distributional TD, in the first run.

        Args:
            cue: The cue whose reward they predict.
            group: The group's name, if there are several.

        Returns:
            A row for each channel, with its optimism and its reversal_point: the reward at which its error is 0.

        Example:
            >>> result = cd.condition("distributional-td", "!40A+ / 20A+[size=5]", {"channels": 5})
            >>> list(result.channels("A").columns)
            ['channel', 'optimism', 'reversal_point']
        """
        import pandas as pd

        optimism, points = self.runs_of(group)[0].channels(cue)
        return pd.DataFrame({"channel": np.arange(len(points)), "optimism": optimism, "reversal_point": points})

    def decode(self, cue: str, group: str | None = None, n_samples: int = 100) -> np.ndarray:
        """Decode the distribution of rewards from the channels of distributional TD, in the first run.

        Args:
            cue: The cue whose reward they predict.
            group: The group's name, if there are several.
            n_samples: The number of rewards to return.

        Returns:
            Equally likely rewards, in increasing order.

        Example:
            >>> result = cd.condition("distributional-td", "!40A+ / 20A+[size=5]", {"channels": 5})
            >>> result.decode("A", n_samples=10).shape
            (10,)
        """
        run = self.runs_of(group)[0]
        optimism, points = run.channels(cue)
        if run.spec.constants["code"] == "expectile":
            return decode_expectiles(optimism, points, n_samples)
        quantiles = (np.arange(check_count("n_samples", n_samples)) + 0.5) / n_samples
        return np.interp(quantiles, np.sort(optimism), np.sort(points))

    def runs_of(self, group: str | None = None) -> list[SessionResult]:
        if group is None and len(self.sessions) > 1:
            raise InputError(f"name one of the groups: {', '.join(map(repr, self.sessions))}")
        if group is not None and group not in self.sessions:
            raise unknown_name("group", group, self.sessions)
        return self.sessions[next(iter(self.sessions)) if group is None else group]

    def summary(self) -> str:
        text = " ".join(str(self.settings.get("file", self.settings["design"])).replace("\n", "; ").split())
        names = dict.fromkeys(model.name for model in self.models.values())
        lines = [f"{', '.join(names)} on {text if len(text) <= 90 else text[:89] + '…'}"]
        shown, first_column = dict(list(self.sessions.items())[:_MAX_LINES]), int(len(self.sessions) == 1)
        strengths = {group: self.strengths_of(group) for group in shown}
        cues = list(dict.fromkeys(cue for own in strengths.values() for cue in own))
        rows = [["group", "trials", *cues[:_MAX_LINES]]]
        for group, own in strengths.items():
            numbers = (f"{own[cue]:z.4f}" if cue in own else "" for cue in cues[:_MAX_LINES])
            rows.append([group, f"{len(shown[group][0].session):,}", *numbers])
        n_runs = len(next(iter(shown.values())))
        lines.append("Each cue's strength at the end" + f", as the mean of {n_runs:,} runs" * (n_runs > 1) + ":")
        lines += aligned(row[first_column:] for row in rows)
        rows = [["group", "last trial", "prediction", "error at the cue", "error at the outcome"]]
        rows += [[group, *row] for group, runs in shown.items() for row in _last_trials(runs)[:_MAX_LINES]]
        columns = [column for column in zip(*rows, strict=True) if any(column[1:])][first_column:]
        lines += ["", *aligned(zip(*columns, strict=True))]
        if max(len(self.sessions), len(cues), len({kind.label for kind in self.design.types()})) > _MAX_LINES:
            lines.append(f"At most {_MAX_LINES} groups, cues and types of trial are shown here. The tables have all.")
        for group, runs in shown.items():
            practice = optional_member(runs[0].spec.cls, "practice")
            if practice > 1 and len(runs[0].session) < 10 * practice:
                lines.append(
                    f"{self.models[group].name} learns slowly: give it about {practice} times the usual trials."
                )
        return joined(lines)

    def tables(self) -> dict[str, pd.DataFrame]:
        import pandas as pd

        rows = [(group, cue, value) for group in self.sessions for cue, value in self.strengths_of(group).items()]
        strengths = pd.DataFrame(rows, columns=["group", "cue", "strength"])
        return {"strengths": strengths, "trials": self.trials, "history": self.history, "dopamine": self.dopamine}

    def facts(self) -> Mapping[str, Any]:
        return {"strengths": self.strengths, "trials": self.trials}

    def _table(self, columns: Callable[[SessionResult], Any], n_rows: Callable[[Any], int]) -> pd.DataFrame:
        import pandas as pd

        total = sum(n_rows(run.session) for runs in self.sessions.values() for run in runs)
        check_memory(f"a table of {total:,} rows", _BYTES_FOR_A_ROW * total, "use fewer trials or runs")
        labels = {label: k for k, label in enumerate(dict.fromkeys(kind.label for kind in self.design.types()))}
        parts = []
        for group, runs in enumerate(self.sessions.values()):
            for number, run in enumerate(runs):
                trial, own = columns(run)
                keys = {"group": np.full(len(trial), group), "run": np.full(len(trial), number)}
                keys |= {"phase": run.session.phases[trial], "trial": trial + 1}
                parts.append(keys | {"trial_type": run.session.per_trial(lambda kind: labels[kind.label])[trial]} | own)
        joined = {
            name: np.concatenate([part[name] if name in part else np.full(len(part["run"]), np.nan) for part in parts])
            for name in dict.fromkeys(name for part in parts for name in part)
        }
        for name, words in (("group", self.sessions), ("trial_type", labels)):
            joined[name] = pd.array(list(words), dtype="str").take(joined[name])
        return pd.DataFrame(joined, copy=False)


def _signals(run: SessionResult, numbers: np.ndarray) -> dict[str, np.ndarray]:
    return dict(zip(run.spec.signals, numbers.T, strict=True))


def _last_trials(runs: list[SessionResult]) -> list[list[str]]:
    """A row for the last trial of each type."""
    found: dict[str, list[np.ndarray]] = {}
    for run in runs:
        errors = run.output.errors[:, 0]
        numbers = np.column_stack([run.predictions, run.at_cue(errors), run.at_outcome(errors)])
        for label, row in run.last_trials().items():
            found.setdefault(label, []).append(numbers[row])
    rows = []
    for label, numbers_of_runs in found.items():
        prediction, at_cue, at_outcome = np.mean(numbers_of_runs, axis=0)
        has_cue = runs[0].time_unit != "trial"
        rows.append([label, f"{prediction:z.3f}", f"{at_cue:+z.3f}" * has_cue, f"{at_outcome:+z.3f}"])
    return rows
