"""The figure of a duel: the running mean score, and how the games ended."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from caudate.games.duels import Duel
from caudate.report.drawing.plot import Plot
from caudate.report.drawing.style import BLUE, GREY, RED, WIDTH, band


def plots(duel: Duel) -> Iterator[Plot]:
    caption = "The first player's mean score so far, within two standard errors, and how its games ended."
    yield Plot("score", caption, partial(_draw_score, duel=duel), (WIDTH, 2.6))


def draw_running_mean(axes: Axes, scores: np.ndarray, games_each: int = 1, **line: Any) -> None:
    """The mean of the scores so far against the games played, within two standard errors."""
    counts = np.unique(np.linspace(max(2, len(scores) // 20), len(scores), 200).astype(int))
    mean = np.cumsum(scores)[counts - 1] / counts
    error = np.sqrt(np.maximum(np.cumsum(scores**2)[counts - 1] / counts - mean**2, 0) / (counts - 1))
    band(axes, games_each * counts, mean, mean - 2 * error, mean + 2 * error, **line)


def _draw_score(figure: Figure, duel: Duel) -> None:
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    left.axhline(0, color=GREY, linewidth=0.7)
    draw_running_mean(left, duel.scores.mean(axis=1), 2)
    unit = "match" if duel.settings.get("match") else "game"
    left.set(xlabel="Matches" if unit == "match" else "Games", ylabel=f"Points a {unit}")
    shares = duel.shares()
    colours = [BLUE if points > 0 else RED if points else GREY for points in shares]
    right.bar([f"{points}".replace("-", "\N{MINUS SIGN}") for points in shares], list(shares.values()), color=colours)
    right.set(xlabel="Points", ylabel="Share")
    right.tick_params("x", labelrotation=90 * (len(shares) > 6))
    right.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
