"""`Trace`, and the `Channels` that a file's reader hands over to make one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from caudate.core.words import counted
from caudate.tables.names import named


class Channels(NamedTuple):
    """A file's samples as they were stored."""

    name: str
    times: np.ndarray
    values: dict[str, np.ndarray]
    """The signal, and then the control if there is one, by name."""
    events: pd.DataFrame
    """The file's own, with the columns time and event."""
    place: Callable[[int], str]
    """A sample's location, for a message."""


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """What `read_trace` returns. Its samples are evenly spaced."""

    name: str
    start: float
    rate: float
    values: np.ndarray
    """The corrected signal."""
    unit: str
    raw: Mapping[str, np.ndarray]
    """The signal's channel, and then any control's, before correction."""
    baselines: Mapping[str, np.ndarray]
    """The bleaching that was fitted to each."""
    events: pd.DataFrame
    """In order of time, with the columns time and event, and any others that the file had."""
    settings: Mapping[str, Any]

    def __repr__(self) -> str:
        counts = ", ".join(f"{count:,} {name}" for name, count in self.events["event"].value_counts(sort=False).items())
        samples = f"{counted(len(self.values), 'sample')} at {self.rate:.5g} Hz"
        return f"{self.name}: {samples}, in {self.unit}; events: {counts or 'none'}"

    @property
    def times(self) -> np.ndarray:
        return self.start + np.arange(len(self.values)) / self.rate

    def samples(self, times: Any) -> np.ndarray:
        """The nearest sample to each time."""
        return np.rint((np.asarray(times, float) - self.start) * self.rate).astype(np.int64)

    def event(self, name: str) -> str:
        """An event's name as the table spells it."""
        return named("event", name, self.events["event"].unique())
