"""`read_trace`: a continuous recording with its events, checked and corrected."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from caudate.core.checks import check_mapping, check_number
from caudate.core.errors import InputError
from caudate.core.files import user_path
from caudate.data.traces import faults
from caudate.data.traces.correction import MIN_SAMPLES, binned, check_not_flat, corrected, evenly_spaced
from caudate.data.traces.events import joined, read_events, synchronised
from caudate.data.traces.formats import pyphotometry_channels, table_channels
from caudate.data.traces.nwb import nwb_channels
from caudate.data.traces.trace import Channels, Trace
from caudate.tables.cells import key
from caudate.tables.names import as_names, named

_MAX_RATE = 200
"""Samples a second. A dopamine sensor is far slower, so a faster trace is averaged down."""


def read_trace(
    source: Any,
    events: Any = None,
    *,
    signal: str | None = None,
    control: str | None = None,
    time: str | None = None,
    rate: float | None = None,
    pulses: str | Sequence[str] = (),
    sync: Mapping[str, str] | None = None,
    start: float | None = None,
    stop: float | None = None,
    max_gap: float = 0.0,
    correct: bool = True,
    low_pass: float = 10.0,
) -> Trace:
    """Read one session's continuous recording with its events, and correct it for bleaching and movement.

    Args:
        source: A table with a row for each sample, a pyPhotometry file (.ppd), or an NWB file (with the extra `nwb`).
        events: A table with the columns time and event, or with columns such as cue_time; a .npy file of times; or a
            dictionary of each event's times. By default, the events and pulses in `source`.
        signal: The sensor's channel; by default "signal", "analog_1", or an NWB file's only time series.
        control: A channel that has the artefacts but not the signal. What it predicts is subtracted.
        time: A table's column of times; by default one with a usual name. They are seconds, unless it ends in "ms".
        rate: A table's samples per second, if it has no times.
        pulses: Digital channels, whose rises are events too.
        sync: For events on another clock, one digital channel and the event that logs the same pulses.
        start: Leave out the samples and the events before this time.
        stop: Likewise, after this time.
        max_gap: The longest run of missing or unlit samples to bridge with a straight line, in seconds.
        correct: Whether the signal is raw light, to be turned into ΔF/F. If not, it is taken as it is.
        low_pass: The cut-off of the correction's filter, in Hz; 0 for none.

    Returns:
        A `Trace`, for `fit_kernels` or `cut_trials`.

    Example:
        >>> import pandas as pd
        >>> light = pd.DataFrame({"signal": np.random.default_rng(0).normal(2, 0.01, 3000)})
        >>> cd.read_trace(light, {"tone": [10, 30, 50]}, rate=50)
        the DataFrame: 3,000 samples at 50 Hz, in % ΔF/F; events: 3 tone
    """
    pulses, sync = as_names(pulses), {str(name): str(event) for name, event in check_mapping("sync", sync).items()}
    settings: dict[str, Any] = {"signal": signal, "control": control, "time": time, "rate": rate, "pulses": pulses}
    settings |= {"sync": sync, "start": start, "stop": stop, "max_gap": max_gap, "correct": correct}
    settings |= {"low_pass": low_pass, "events": str(events) if isinstance(events, str | os.PathLike) else None}
    max_gap, low_pass = check_number("max_gap", max_gap, 0), check_number("low_pass", low_pass, 0)
    first = -math.inf if start is None else check_number("start", start)
    last = math.inf if stop is None else check_number("stop", stop, first)
    if control and not correct:
        raise InputError("control= is for correcting the signal, so it cannot go with correct=False")
    if sync and events is None:
        raise InputError("sync= is for events on another clock, and none are given")
    channels = _channels(source, signal, control, [*pulses, *sync], time, rate)
    kept = _kept(channels, first, last)
    begins, found_rate, raw = evenly_spaced(channels, kept, max_gap)
    check_not_flat(channels, kept, found_rate, is_light=correct)
    faults.check_no_codes(channels, kept)
    for name in raw if correct else ():
        faults.check_one_light(channels.name, name, raw[name])
        raw[name] = faults.without_dropouts(channels, name, raw[name], begins, found_rate, max_gap)
    table = _events(channels, events, pulses, sync, found_rate)
    table = table[table["time"].between(first, last)]
    faults.check_inside(table, channels.times[0] - 1 / found_rate, channels.times[-1] + 1 / found_rate)
    faults.check_not_repeated(table)
    if events is not None:
        faults.check_not_bunched(table, begins, channels.times[kept][-1])

    size = math.ceil(found_rate / _MAX_RATE - 1e-6)
    raw = {name: binned(each, size) for name, each in raw.items()}
    begins, found_rate, values = begins + (size - 1) / 2 / found_rate, found_rate / size, next(iter(raw.values()))
    if len(values) < MIN_SAMPLES:
        raise InputError(f"{channels.name} lasts only {len(values) / found_rate:.3g} s; its times must be in seconds")
    values, baselines = corrected(channels.name, raw, found_rate, low_pass) if correct else (values, {})
    unit, table = "% ΔF/F" if correct else "its own units", table.drop(columns="place").reset_index(drop=True)
    settings = {"source": channels.name, **settings}
    return Trace(channels.name, begins, found_rate, values, unit, raw, baselines, table, settings)


def _channels(
    source: Any, signal: str | None, control: str | None, pulses: list[str], time: str | None, rate: float | None
) -> Channels:
    suffix = user_path(source).suffix.casefold() if isinstance(source, str | os.PathLike) else ""
    if suffix not in (".ppd", ".nwb"):
        rate = None if rate is None else check_number("rate", rate, 1e-6)
        channels = table_channels(source, signal, control, list({key(n): n for n in pulses}.values()), time, rate)
    elif time is not None or rate is not None:
        raise InputError(f"{source} has its own clock; time= and rate= are for a table")
    else:
        channels = (nwb_channels if suffix == ".nwb" else pyphotometry_channels)(user_path(source), signal, control)
    if control and len(channels.values) < 2:
        raise InputError(f"{control!r} is the signal, so it cannot also be the control")
    return channels


def _kept(channels: Channels, first: float, last: float) -> slice:
    times = channels.times
    if (backwards := ~(np.diff(times) > 0)).any():
        k = int(backwards.argmax())
        raise InputError(f"{channels.place(k + 1)}: the clock goes from {times[k]:.9g} s to {times[k + 1]:.9g} s")
    kept = slice(int(np.searchsorted(times, first)), int(np.searchsorted(times, last, "right")))
    if kept.stop - kept.start < MIN_SAMPLES:
        within = " between start= and stop=" * (kept != slice(0, len(times)))
        raise InputError(f"{channels.name} has {kept.stop - kept.start} samples{within}, too few for a trace")
    return kept


def _events(channels: Channels, source: Any, pulses: list[str], sync: Mapping[str, str], rate: float) -> pd.DataFrame:
    own = channels.events
    wanted = own[own["event"].isin([named("channel with pulses", name, own["event"].unique()) for name in pulses])]
    if source is None:
        return wanted if pulses else own
    events = read_events(source)
    return joined([synchronised(events, own, sync, rate) if sync else events, wanted])
