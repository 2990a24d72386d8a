"""The channels of a trace, from a table or from pyPhotometry's binary file."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from packaging.version import Version

from caudate.core.checks import check_number
from caudate.core.errors import InputError
from caudate.core.files import check_readable
from caudate.data.traces.events import MILLISECONDS, SECONDS, joined, pulse_events
from caudate.data.traces.trace import Channels
from caudate.tables.names import named
from caudate.tables.table import read_table
from caudate.tables.times import seconds

_RATE_TOLERANCE, _MIN_RATE = 0.01, 0.99


def table_channels(
    source: Any, signal: str | None, control: str | None, pulses: Sequence[str], time: str | None, rate: float | None
) -> Channels:
    """A row is a sample. Its time is in a column, or else follows from `rate`."""
    table = read_table(source, expect=[signal or "signal", *filter(None, [control, time]), *pulses, *SECONDS])
    clock = table.column(time) if time else table.find(*SECONDS, *MILLISECONDS)
    if clock:
        times = seconds(table, clock, missing=())
        found = (len(times) - 1) / (np.ptp(times) or np.inf)
        if rate is not None and abs(found / rate - 1) > _RATE_TOLERANCE:
            raise InputError(f"{table.name}: the clocks disagree: {clock!r} gives {found:.5g} Hz, and rate={rate:g}")
        if rate is None and 0 < found < _MIN_RATE:
            raise InputError(
                f"{table.name}: {clock!r} gives a sample every {1 / found:.3g} s; if it is in milliseconds, name it "
                f"time_ms, and otherwise give rate={found:.4g}"
            )
    elif rate is None:
        raise InputError(f"{table.name} has no column of times; name it with time=, or give rate=")
    else:
        times = np.arange(len(table)) / rate
    columns = [table.column(name) for name in (signal or "signal", control) if name]
    own = [pulse_events(name, table.numbers(name, missing=()), times, table.name) for name in map(table.column, pulses)]
    return Channels(table.name, times, {name: table.numbers(name) for name in columns}, joined(own), table.place)


def pyphotometry_channels(path: Path, signal: str | None, control: str | None) -> Channels:
    """After a JSON header come the channels in turn, as 15 analogue bits and a digital one (Akam and Walton 2019).

    From version 1.1, the pulsed modes store a sample with the light on and then one with it off.
    """
    check_readable(path, 40)
    content = path.read_bytes()
    body = 2 + int.from_bytes(content[:2], "little")
    try:
        header = json.loads(content[2:body])
        rate, volts = header["sampling_rate"], np.array(header["volts_per_division"], float).ravel()[:8]
        n_analog, n_digital = (range(header.get(f"n_{kind}_signals", 2)) for kind in ("analog", "digital"))
        paired = Version(str(header["version"])) >= Version("1.1") and "pulsed" in header["mode"]
        width = len(n_analog) * (1 + paired)
        n_samples = (len(content) - body) // (2 * width)
        words = np.frombuffer(content, "<u2", n_samples * width, body).reshape(n_samples, len(n_analog), 1 + paired)
        scales = {f"analog_{k + 1}": (k, volts[min(k, len(volts) - 1)]) for k in n_analog}
        bits = {f"digital_{k + 1}": words[:, k, 0] & 1 for k in n_digital if n_samples}
    except (ArithmeticError, LookupError, TypeError, ValueError):
        raise InputError(f"{path} is not a pyPhotometry file: it does not begin with a valid header") from None
    times, values = np.arange(n_samples) / check_number(f"{path}: the sampling rate", rate, 1e-6), {}
    for name in (named("channel", name, scales) for name in (signal or "analog_1", control) if name):
        k, scale = scales[name]
        values[name] = scale * (words[:, k] >> 1) @ np.array([1.0, -1.0])[: 1 + paired]
    own = [pulse_events(name, levels, times, f"{path}, {name}") for name, levels in bits.items()]
    return Channels(str(path), times, values, joined(own), lambda sample: f"{path}, sample {sample + 1}")
