"""A lab's table of timed events as a design: a row for each cue and each reward, with its time."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from caudate.core.errors import InputError, unknown_name
from caudate.tables.cells import folded
from caudate.tables.names import as_names
from caudate.tables.table import Table, read_table
from caudate.tables.times import seconds, units_per_second, with_unit
from caudate.tasks.designs.design import (
    MAX_REWARD,
    MAX_SECONDS,
    ONLY_GROUP,
    REWARD_NAMES,
    Cue,
    Design,
    RecordedPhase,
    Reward,
    Timing,
    TrialType,
    checked_timing,
)

_TIME = ("time", "onset", *with_unit("s", "time", "onset"), "timestamp", *with_unit("ms", "time", "onset", "timestamp"))
_DURATION = ("duration", *with_unit("s", "duration"), *with_unit("ms", "duration"))
_EVENT = ("event", "stimulus", "event_name", "event_type")
_RESPONSES = r"lick|press|poke|entry|start|end$|off$|offset|omission|omitted"
_TRIAL_BREAK = 10.0  # Seconds with no event, after which the next one begins a new trial.


def read_events(source: Any, *, rewards: Any = None, cues: Any = None, **settings: Any) -> Design:
    """Read a design from the columns time and event, and optionally those that describe events or group them.

    Without a trial column, a trial ends with a reward, before a cue comes again, or after ten seconds with no event.
    """
    timing = Timing(**{name: checked_timing(name, value) for name, value in settings.items()})
    table = read_table(source, expect=[*_TIME, *_EVENT])
    events = _events(table, *(None if names is None else as_names(names) for names in (rewards, cues)))
    groups = {str(name): _phases(rows, timing) for name, rows in events.groupby("group", sort=False)}
    chosen = {name: value for name, value in (("rewards", rewards), ("cues", cues)) if value is not None}
    return Design(groups, timing, {"design": table.name, **chosen, **settings})


def _events(table: Table, rewards: list[str] | None, cues: list[str] | None) -> pd.DataFrame:
    event = table.column(*_EVENT)
    codes, names = table.labels(event, missing=("",))
    table.refuse(codes < 0, event, "is not the name of an event")
    is_reward = _is_among(names, REWARD_NAMES if rewards is None else rewards, strict=rewards is not None)
    if not is_reward.any():
        raise InputError(f"{table.name} has no event named reward or US; say which of {_first_few(names)} are rewards=")
    is_cue = ~is_reward if cues is None else _is_among(names, cues, strict=True) & ~is_reward
    if cues is None:
        looks_like_response = is_cue & pd.Series(names).str.contains(_RESPONSES + "|reward", case=False).to_numpy()
        table.refuse(looks_like_response[codes], event, "does not look like a cue; list the events that are, as cues=")
    kept = (is_cue | is_reward)[codes]
    table, codes = table.take(kept), codes[kept]

    time = table.column(*_TIME)
    columns = {"time": seconds(table, time, missing=()), "is_reward": is_reward[codes]}
    columns["name"] = np.array(names, object)[codes]
    columns["kind"] = columns["name"] if is_reward.sum() > 1 else ""
    columns["intensity"] = _optional_numbers(table, ("intensity",), 0, MAX_REWARD)
    columns["size"] = _optional_numbers(table, ("size", "magnitude", "amount"), -MAX_REWARD, MAX_REWARD)
    duration = table.find(*_DURATION)
    units = units_per_second(duration if duration and duration != table.find("duration") else time)
    columns["duration"] = _optional_numbers(table, _DURATION, 0, MAX_SECONDS) / units
    columns["probe"] = table.flags(probe) if (probe := table.find("probe")) else np.zeros(len(table), bool)
    for role, *others in (("group", "subject"), ("phase", "session"), ("trial",)):
        columns[role] = _joined_labels(table, (role, *others), None if role == "trial" else ONLY_GROUP)
    columns["context"] = _joined_labels(table, ("context",), "")
    if both := sorted(set(np.atleast_1d(columns["context"]).tolist()) & set(columns["name"])):
        raise InputError(f"in {table.name}, {both[0]!r} names both a context and an event")
    return pd.DataFrame(columns)


def _is_among(names: list[str], wanted: Iterable[str], *, strict: bool) -> np.ndarray:
    known = list(map(folded, names))
    for name in wanted:
        if strict and folded(name) not in known:
            raise unknown_name("event", name, names)
    return np.isin(known, list(map(folded, wanted)))


def _first_few(names: list[str]) -> str:
    return ", ".join(map(repr, names[:10])) + ", ..." * (len(names) > 10)


def _optional_numbers(table: Table, names: tuple[str, ...], low: float, high: float) -> np.ndarray:
    if (column := table.find(*names)) is None:
        return np.full(len(table), np.nan)
    numbers = table.numbers(column)
    table.refuse((numbers < low) | (numbers > high), column, f"is not between {low:g} and {high:g}")
    return numbers


def _joined_labels(table: Table, roles: tuple[str, ...], default: str | None) -> Any:
    """With both a group and a subject column, each pair is a group; likewise for phases and sessions."""
    parts = []
    for column in filter(None, map(table.find, roles)):
        codes, names = table.labels(column, missing=("",))
        table.refuse(codes < 0, column, f"does not name a {column}")
        parts.append(np.array(names, object)[codes])
    return (parts[0] if len(parts) == 1 else parts[0] + " " + parts[1]) if parts else default


def _phases(events: pd.DataFrame, timing: Timing) -> tuple[RecordedPhase, ...]:
    phases, zero, end, delays = [], 0.0, -np.inf, dict[str, float]()
    for _, rows in events.groupby("phase", sort=False):
        known: dict[TrialType, int] = {}
        sequence, gaps = [], []
        trials = _trials(rows)
        delays |= _median_delays(trials)
        default_delay = float(np.median(list(delays.values()))) if delays else timing.delay
        for trial in trials:
            onset, kind = _trial_type(trial, delays, default_delay)
            # Where the clock starts again, as it may in each session or each trial, use the mean interval.
            restarted = trial[0].time < end
            gaps.append(end - zero + timing.iti + onset - trial[0].time if restarted else onset - zero)
            sequence.append(known.setdefault(kind, len(known)))
            zero, end = onset, trial[-1].time
        counts = tuple(np.bincount(sequence).tolist())
        phases.append(RecordedPhase(tuple(known), counts, sequence=np.array(sequence), gaps=np.array(gaps)))
    return tuple(phases)


def _trials(rows: pd.DataFrame) -> list[list[Any]]:
    numbered = rows["trial"].notna().all()
    rank = pd.factorize(rows["trial"])[0] if numbered else 0
    numbers = pd.to_numeric(rows["trial"], errors="coerce")
    rows = rows.assign(rank=numbers if numbers.notna().all() else rank).sort_values(["rank", "time", "is_reward"])
    trials: list[list[Any]] = []
    for event in rows.itertuples(index=False):
        if not trials or (event.rank != trials[-1][-1].rank if numbered else _begins_trial(event, trials[-1])):
            trials.append([])
        waits = [event.time - other.time for other in trials[-1] if event.name == other.name]
        if waits and not event.is_reward and not 0 < waits[-1] <= _TRIAL_BREAK:
            raise InputError(f"trial {event.trial} has the cue {event.name!r} twice; is a session column missing?")
        trials[-1].append(event)
    return trials


def _begins_trial(event: Any, trial: list[Any]) -> bool:
    last = trial[-1]
    return last.is_reward or event.time - last.time > _TRIAL_BREAK or any(event.name == other.name for other in trial)


def _median_delays(trials: list[list[Any]]) -> dict[str, float]:
    """For each cue that comes just before a reward, the median time between them."""
    found = defaultdict(list)
    for cue, event in (pair for trial in trials for pair in pairwise(trial)):
        if event.is_reward and not cue.is_reward and not event.probe:
            found[cue.name].append(event.time - cue.time)
    return {name: float(np.median(delays)) for name, delays in found.items()}


def _trial_type(trial: list[Any], delays: dict[str, float], default_delay: float) -> tuple[float, TrialType]:
    """The trial's time 0 on the table's clock, and its type. A cue with no duration lasts until the usual reward."""
    shown = [event for event in trial if not event.is_reward]
    given = [event for event in trial if event.is_reward]
    delay = delays.get(shown[-1].name, default_delay) if shown else default_delay
    zero = shown[-1].time if shown else given[0].time - delay
    sizes = [1.0 if np.isnan(event.size) else event.size for event in given]
    rewards = tuple(
        Reward(event.time - zero, size, kind=event.kind, size=size if event.kind else None)
        for event, size in zip(given, sizes, strict=True)
    )
    due = rewards[0].time if rewards else delay
    cues, label = [], ""
    for before, event in zip([*shown[:1], *shown], shown, strict=False):
        on = event.time - zero
        off = delay if np.isnan(event.duration) else on + event.duration
        cues.append(Cue(event.name, on, off, 1.0 if np.isnan(event.intensity) else event.intensity))
        is_letter = len(event.name) == 1 and event.name.isupper()
        label += ">" * (event.time > before.time) + (event.name if is_letter else f"({event.name})")
    probe = any(event.probe for event in trial)
    rewards = tuple(reward for reward in rewards if reward.value)
    label = "#" * probe + label + ("+" if rewards else "-")
    return zero, TrialType(label, tuple(cues), rewards, due, probe, trial[0].context or None)
