"""The events of a trace: from a table or a list of times, from pulses, and from another clock to the trace's."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from caudate.core.errors import InputError
from caudate.core.files import check_readable, user_path
from caudate.data.columns import is_like_a_subject
from caudate.tables.cells import key
from caudate.tables.names import named
from caudate.tables.table import Table, read_table
from caudate.tables.times import name_and_unit, seconds, with_unit

_CLOCKS = ("time", "timestamp", "onset")
SECONDS = ("time", "times", "seconds", "timestamp", "timestamps", "onset", *with_unit("s", *_CLOCKS))
MILLISECONDS = with_unit("ms", *_CLOCKS)
_LATENCIES = ("reactiontime", "responsetime")
_EVENT = ("event", "event_name", "event_type", "stimulus", "name")
_MIN_PULSES, _MAX_CLOCK_DRIFT = 3, 0.01
_JITTER = 0.02
"""Seconds by which a program may be late in logging a pulse."""


def read_events(source: Any) -> pd.DataFrame:
    """Returns the columns time, event and place (for messages), and any others of a table."""
    if isinstance(source, Mapping):
        return joined([listed_events(str(name), times, "events=") for name, times in source.items()])
    if isinstance(source, str | os.PathLike) and (path := user_path(source)).suffix.casefold() == ".npy":
        check_readable(path, 2)
        try:
            return listed_events(path.stem, np.load(path), str(path))
        except (EOFError, ValueError) as error:
            raise (error if isinstance(error, InputError) else InputError(f"{path} is not an array of times")) from None
    table = read_table(source, expect=[*SECONDS, *MILLISECONDS, *_EVENT])
    if table.find(*SECONDS, *MILLISECONDS) and len(table.columns) > 1:
        table.column(*_EVENT)  # Another column may hold the names, and events of all kinds must not pass for one.
    for column in filter(is_like_a_subject, table.columns):
        table.refuse(table.labels(column)[0] > 0, column, "is a second subject; give the events of this trace alone")
    if not table.find(*SECONDS, *MILLISECONDS):
        for column, falls in _falling_columns(table).items():
            advice = "give times in the session, and leave the cell empty where the event did not come"
            table.refuse(falls & (_name(column) not in _LATENCIES), column, f"is before the last trial's; {advice}")
    return table_events(table, "event")


def _name(column: str) -> str:
    return key(name_and_unit(column)[0])


def _time_columns(table: Table) -> list[str]:
    return [column for column in table.columns if _name(column).endswith("time") and _name(column) != "time"]


def _falling_columns(table: Table) -> dict[str, np.ndarray]:
    """Where a row is a trial: the columns whose times go back from one trial to the next, with the rows that do."""
    numeric = [column for column in _time_columns(table) if table.numbers_or_none(column) is not None]
    times = pd.DataFrame({column: seconds(table, column) for column in numeric})
    if not (times.diff()[1:] > 0).all().any():  # No column rises throughout, so the rows were sorted.
        times = times.loc[times.max(axis=1).sort_values(kind="stable").index]
    falls = (times < times.ffill().shift()).sort_index()
    return {column: falls[column].to_numpy() for column in falls if falls[column].any()}


def table_events(table: Table, default_name: str) -> pd.DataFrame:
    """A row is an event; or it is a trial, with each of its events' times in a column such as cue_time."""
    time, event = table.find(*SECONDS, *MILLISECONDS), table.find(*_EVENT)
    durations = _falling_columns(table) if time is None else {}
    wide = [column for column in _time_columns(table) if column not in durations]
    wide = [column for column in wide if _name(column) not in ("starttime", "stoptime")] or wide[:1]
    if time is None and not wide:
        table.column("time")
    others = table.typed().drop(columns=wide if time is None else [time, *filter(None, [event])])
    others = others.rename(columns={name: f"recorded_{name}" for name in ("time", "event", "place")})
    places = [table.place(row) for row in range(len(table))]
    if time is None:
        events = {each: name_and_unit(each)[0][: -len("time")].rstrip(" _.-") for each in wide}
        parts = [others.assign(time=seconds(table, each), event=name) for each, name in events.items()]
        return joined([part.assign(place=places).dropna(subset="time") for part in parts])
    names: Any = default_name
    if event:
        codes, labels = table.labels(event, missing=("",))
        table.refuse(codes < 0, event, "is not the name of an event")
        names = np.array(labels, object)[codes]
    return joined([others.assign(time=seconds(table, time, missing=()), event=names, place=places)])


def listed_events(name: str, times: Any, place: str) -> pd.DataFrame:
    times = np.atleast_1d(np.squeeze(times))
    if times.ndim != 1 or times.dtype.kind not in "iuf" or not np.isfinite(times).all():
        raise InputError(f"{place}: the times of {name!r} must be one list of finite numbers")
    places = [f"{place}, number {number}" for number in range(1, len(times) + 1)]
    return pd.DataFrame({"time": times.astype(float), "event": name, "place": places})


def pulse_events(name: str, levels: np.ndarray, times: np.ndarray, place: str) -> pd.DataFrame:
    """An event at each rise through the middle of the channel's range."""
    high = levels > (levels.min() + levels.max()) / 2
    return listed_events(name, times[1:][high[1:] & ~high[:-1]], place)


def joined(parts: list[pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat([part for part in parts if len(part)] or [listed_events("", [], "")], ignore_index=True)
    table = table[["time", "event", *table.columns.drop(["time", "event"])]]
    return table.sort_values("time", kind="stable", ignore_index=True)


def synchronised(events: pd.DataFrame, own: pd.DataFrame, sync: Mapping[str, str], rate: float) -> pd.DataFrame:
    """The events on the trace's clock, by a straight line through the pulses that both recorded, and without those."""
    if len(sync) != 1:
        raise InputError("sync= pairs one of the trace's pulses with one event, as in sync={'digital_2': 'sync'}")
    ((pulse, event),) = sync.items()
    pulse, event = named("pulse", pulse, own["event"].unique()), named("event", event, events["event"].unique())
    here, logged = own["time"][own["event"] == pulse].to_numpy(), events[events["event"] == event]
    there, n_pairs = logged["time"].to_numpy(), min(len(here), len(logged))
    if n_pairs < _MIN_PULSES:
        raise InputError(f"the clocks need at least {_MIN_PULSES} pulses in common, and {event!r} gives {n_pairs}")
    tolerance, intervals = _JITTER + 2 / rate, np.diff(here[:n_pairs])
    unlike = np.abs(np.diff(there[:n_pairs]) - intervals) > 2 * tolerance + _MAX_CLOCK_DRIFT * intervals
    if unlike.any():
        k = int(unlike.argmax())
        raise InputError(
            f"{logged['place'].iloc[k + 1]}: the clocks disagree: this {event!r} comes {there[k + 1] - there[k]:.6g} s "
            f"after the last, and the trace's pulse at {here[k + 1]:.6g} s comes after {intervals[k]:.6g} s"
        )
    if len(here) != len(there):
        raise InputError(
            f"{logged['place'].iloc[n_pairs - 1]}: the clocks disagree from here on: there are {len(there):,} of "
            f"{event!r}, and the trace has {len(here):,} pulses on {pulse!r}"
        )
    clock = np.polynomial.Polynomial.fit(there, here, 1)
    if (errors := np.abs(clock(there) - here)).max() > tolerance:
        place = logged["place"].iloc[errors.argmax()]
        raise InputError(
            f"{place}: the clocks disagree by {errors.max():.3g} s here, after allowing for a steady drift"
        )
    others = events[events["event"] != event]
    return others.assign(time=clock(others["time"].to_numpy()))
