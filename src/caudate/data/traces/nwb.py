"""The channels and events of a trace, from a Neurodata Without Borders file."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from caudate.core.checks import check_memory
from caudate.core.errors import InputError, user_code_error
from caudate.core.extras import import_extra
from caudate.core.files import check_readable
from caudate.data.traces.events import joined, listed_events, table_events
from caudate.data.traces.trace import Channels
from caudate.tables.names import named
from caudate.tables.table import read_table


def nwb_channels(path: Path, signal: str | None, control: str | None) -> Channels:
    """A channel is a time series, or a column of one: "photometry[0]". A shared name needs its parent: "raw/green"."""
    check_readable(path, 0)
    pynwb = import_extra("pynwb", "nwb")
    try:
        with pynwb.NWBHDF5IO(str(path), "r", load_namespaces=True) as reader:
            file = reader.read()
            every = [each for each in file.objects.values() if isinstance(each, pynwb.TimeSeries)]
            marks = [each for each in every if isinstance(each.parent, pynwb.behavior.BehavioralEvents)]
            series = _by_name([each for each in every if not any(each is mark for mark in marks)])
            if signal is None and len(series) != 1:
                raise InputError(f"{path} has {len(series)} time series; give signal=, from: {', '.join(series)}")
            read = {name: _series(path, series, name) for name in (signal or next(iter(series)), control) if name}
            own = [listed_events(each.name, each.get_timestamps()[:], f"{path}, {each.name}") for each in marks]
            own += _table_events(path, file)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # h5py and hdmf raise many kinds for a damaged or foreign file.
        raise user_code_error(f"{path} cannot be read as NWB", error) from error
    (times, _), *others = read.values()
    values = {name: each for name, (_, each) in read.items()}
    for own_times, own_values in others:
        values[str(control)] = _resampled(f"{path}, {control}", own_times, own_values, times)
    events = joined(own).drop_duplicates(["time", "event"])  # The trials may repeat a table of events.
    return Channels(str(path), times, values, events, lambda sample: f"{path}, sample {sample + 1}")


def _by_name(series: list[Any]) -> dict[str, Any]:
    names = [each.name for each in series]
    return {f"{each.parent.name}/" * (names.count(each.name) > 1) + each.name: each for each in series}


def _series(path: Path, series: dict[str, Any], name: str) -> tuple[np.ndarray, np.ndarray]:
    title, column = re.fullmatch(r"(.*?)(?:\[(\d+)\])?", name, re.DOTALL).groups()  # type: ignore[union-attr]
    found = series[named("time series", title, series)]
    shape = found.data.shape
    n_columns = shape[1] if len(shape) == 2 else 1
    if len(shape) > 2 or (column is None and n_columns > 1) or int(column or 0) >= n_columns:
        raise InputError(f'{path}: {title!r} has the shape {shape}; a channel is one column, as in "{title}[0]"')
    check_memory(f"reading {title}", 100 * shape[0])
    values = np.asarray(found.data[:, int(column or 0)] if len(shape) == 2 else found.data[:], float)
    times = np.asarray(found.get_timestamps()[:], float)
    if len(times) != len(values):
        raise InputError(f"{path}: {title!r} has {len(values):,} samples and {len(times):,} timestamps")
    return times, values * found.conversion + found.offset


def _resampled(place: str, times: np.ndarray, values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The control at the signal's times. Channels that take turns are a fraction of a sample apart."""
    steps = np.diff(times)
    if len(times) < 2 or (steps <= 0).any():
        raise InputError(f"{place}: its timestamps do not rise")
    distance = np.abs(wanted - times[np.interp(wanted, times, np.arange(len(times))).round().astype(int)])
    if (far := distance > 1.5 * np.median(steps)).any():
        raise InputError(f"{place}: the clocks disagree: it has no sample near the signal's at {wanted[far][0]:.6g} s")
    return np.interp(wanted, times, values)


def _table_events(path: Path, file: Any) -> Iterator[pd.DataFrame]:
    """From the trials, and from the tables of events."""
    for table in (file.trials, *file.events.values()):
        if table is not None and len(table):
            rows = table.to_dataframe(index=True)
            scalars = rows[[name for name in rows if np.ndim(rows[name].iloc[0]) == 0]].reset_index(drop=True)
            yield table_events(replace(read_table(scalars), name=f"{path}, {table.name}"), table.name)
