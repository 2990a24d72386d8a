"""The equities of a game's choices: as bars, and as running means over the games played."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from caudate.report.drawing.style import GREY, band, whole_ticks

_LEAST_SPAN = 0.2  # Of an axis of equities, so that a network's noise does not look like a difference.


def draw_equities(axes: Axes, equities: Mapping[str, float], marked: Mapping[str, str]) -> None:
    """A bar for each choice, grey unless it is `marked` with a colour."""
    bars = axes.barh(list(equities), list(equities.values()), 0.7, color=[marked.get(name, GREY) for name in equities])
    axes.bar_label(bars, fmt="{:+z.3f}", padding=3)
    low, high = min(0, *equities.values()), max(0, *equities.values())
    span = max(high - low, _LEAST_SPAN)
    axes.set_xlim((low + high - span) / 2 - 0.4 * span * (low < 0), (low + high + span) / 2 + 0.4 * span)
    axes.locator_params(axis="x", nbins=4)
    axes.invert_yaxis()
    axes.set_xlabel("Equity of the player on turn")


def draw_running_mean(axes: Axes, scores: np.ndarray, games_each: int = 1, **line: Any) -> None:
    """The mean of the scores so far against the games played, within two standard errors."""
    counts = np.unique(np.linspace(max(2, len(scores) // 20), len(scores), 200).astype(int))
    mean = np.cumsum(scores)[counts - 1] / counts
    error = np.sqrt(np.maximum(np.cumsum(scores**2)[counts - 1] / counts - mean**2, 0) / (counts - 1))
    band(axes, games_each * counts, mean, mean - 2 * error, mean + 2 * error, **line)
    axes.set_xlim(0, 1.05 * games_each * len(scores))
    whole_ticks(axes.xaxis, 4)
