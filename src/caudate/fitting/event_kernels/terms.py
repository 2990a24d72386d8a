"""The terms of a regression on event kernels: each event, and its modulators, such as a model's error."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from caudate.core.errors import InputError
from caudate.data.signals import read_signal
from caudate.data.traces.trace import Trace
from caudate.data.traces.trials import event_numbers
from caudate.experiment.conditioning.api import condition
from caudate.tables.names import named

OMISSION = "omission"
_MODELLED = ("prediction", "prediction_error")
_CONSTANT = 1e-9
_JITTER = 0.25
"""A delay whose SD is below this many seconds is too regular to tell a cue's response from its outcome's."""


class EventTerm(NamedTuple):
    event: str
    modulator: str | None
    times: np.ndarray
    values: np.ndarray
    """The modulator less its `mean`; or 1 for the event itself, whose kernel is therefore the mean response."""
    mean: float = np.nan

    @property
    def name(self) -> str:
        return self.event if self.modulator is None else f"{self.event} × {self.modulator}"


def with_omissions(trace: Trace, trials: pd.DataFrame, trial_of_event: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    """Add an omission at the usual delay wherever a cue brings no reward, although it does on other trials.

    Returns the events, and each one's trial.
    """
    events, due = trace.events, trials["onset"] + trials["delay"]
    is_reward = (trial_of_event >= 0) & ~events["event"].isin(trials["cue"].dropna())
    rewarded = trials.index.isin(trial_of_event[is_reward])
    omitted = ~rewarded & trials["cue"].isin(trials["cue"][rewarded].dropna()) & (due <= trace.times[-1])
    if not omitted.any():
        return events, trial_of_event
    if (events["event"].str.casefold() == OMISSION).any():
        raise InputError("omissions are found from the cues and rewards; leave your own out with only=")
    events = pd.concat([events, pd.DataFrame({"time": due[omitted], "event": OMISSION})], ignore_index=True)
    order = events["time"].argsort(kind="stable").to_numpy()
    return events.iloc[order].reset_index(drop=True), np.append(trial_of_event, trials.index[omitted])[order]


def with_model(
    events: pd.DataFrame, trials: pd.DataFrame, trial_of_event: np.ndarray, model: Any, params: Mapping[str, Any]
) -> pd.DataFrame:
    """Add the model's `prediction` at each cue, and its `prediction_error`, shared among a trial's outcomes."""
    design = read_signal(trials[["trial_type", "onset"]], signal="onset", onset="onset").design  # Only the trials.
    run = condition(model, design, params, workers=1).trials
    if len(run) != len(trials):
        raise InputError("the kernels take one model, with one value for each parameter")
    is_cue = events["event"].isin(trials["cue"].dropna()).to_numpy()
    is_outcome = (trial_of_event >= 0) & ~is_cue
    errors = run["prediction_error"].to_numpy() / np.bincount(trial_of_event[is_outcome], minlength=len(run)).clip(1)
    return events.rename(columns={name: f"recorded_{name}" for name in _MODELLED}).assign(
        prediction=np.where(is_cue, run["prediction"].to_numpy()[trial_of_event], np.nan),
        prediction_error=np.where(is_outcome, errors[trial_of_event], np.nan),
    )


def windows(trials: pd.DataFrame, outcomes: Sequence[str], longest: float) -> dict[str, tuple[float, float]]:
    """The lags that some events' kernels are confined to.

    What follows an outcome at a fixed delay could as well be a late response to its cue. So the cue's kernels end where
    the outcome's begin.
    """
    delays = trials[trials["reward"] != 0].groupby("cue")["delay"]
    fixed = delays.median()[(delays.std(ddof=0) < _JITTER) & (delays.median() < longest)]
    cues = {cue: (-np.inf, delay) for cue, delay in fixed.items()}
    return cues and cues | dict.fromkeys([*outcomes, OMISSION], (0.0, np.inf))


def build_terms(events: pd.DataFrame, modulators: Mapping[str, Sequence[str]], modelled: bool) -> Iterator[EventTerm]:
    """A model's regressors are used where they vary. One that the user names must."""
    for event, rows in events.groupby("event", sort=False):
        times = rows["time"].to_numpy()
        yield EventTerm(event, None, times, np.ones(len(times)))
        asked = [named("column of the events", name, events.columns) for name in modulators.get(event, ())]
        own = [name for name in _MODELLED if modelled and rows[name].notna().all()]
        for column in dict.fromkeys([*asked, *own]):
            values = event_numbers(rows, column)
            if values.std() > _CONSTANT * np.abs(values).max():
                yield EventTerm(event, column, times, values - values.mean(), values.mean())
            elif column in asked:
                raise InputError(f"{column!r} is the same at every {event!r}, so it cannot modulate it")


def inseparable(terms: Sequence[EventTerm], window: float, resolution: float) -> Iterator[str]:
    """A warning for each pair of events that always come the same time apart."""
    for a, b in itertools.combinations([term for term in terms if term.modulator is None], 2):
        gaps = b.times - a.times if len(a.times) == len(b.times) else np.array([np.inf])
        if np.abs(gaps).max() < window and np.ptp(gaps) < resolution:
            apart = f"{a.event} and {b.event} are always {abs(gaps.mean()):.2g} s apart"
            yield f"{apart}, so the response is shared arbitrarily where their kernels overlap"
            yield "Name them as cues= and rewards=, or leave one out with only="
