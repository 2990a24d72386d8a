"""A Go position with its owners and the search's visits, beside the course of the game as a dopamine trace."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle

from caudate.games.go.notation import COLUMNS, read_point
from caudate.report.drawing.style import BLUE, GREEN, GREY, INK, RED, SKY, SMALL, whole_ticks

_WOOD = "#e3c385"
_STONES = {1: INK, -1: "white"}
_MOVES_DRAWN = 5


def draw_outlook(figure: Figure, outlook: Mapping[str, np.ndarray], moves: Sequence[Mapping[str, Any]]) -> None:
    panels = figure.subplot_mosaic([["board", "value"], ["board", "error"]], width_ratios=(1.5, 1))
    _draw_board(panels["board"], outlook["stones"], outlook["owners"], moves)
    value, error, expected = panels["value"], panels["error"], outlook["expected"]
    errors, numbers = np.diff(expected), np.arange(len(expected))
    value.plot(numbers, expected, drawstyle="steps-post", color=BLUE)
    value.set(ylim=(-1.05, 1.05), ylabel="Black's expected\nresult, V")
    error.bar(numbers[1:], errors, color=np.where(errors > 0, GREEN, RED))
    error.sharex(value)
    error.set(xlabel="Move", ylabel="Prediction\nerror, δ", xlim=(0, len(expected)))
    whole_ticks(error.xaxis, 4)
    for axes in (value, error):
        axes.axhline(0, color=GREY, linewidth=0.7)


def _draw_board(axes: Axes, stones: np.ndarray, owners: np.ndarray, moves: Sequence[Mapping[str, Any]]) -> None:
    size, lines = len(stones), np.arange(len(stones))
    axes.set(xlim=(-0.6, size - 0.4), ylim=(size - 0.4, -0.6), aspect="equal", facecolor=_WOOD)
    axes.set_xticks(lines, list(COLUMNS[:size]))
    axes.set_yticks(lines, [str(size - line) for line in lines])
    axes.tick_params(length=0, labelsize=9 if size <= 13 else SMALL)
    axes.spines[:].set_visible(False)
    for draw in (axes.hlines, axes.vlines):
        draw(lines, 0, size - 1, color=INK, linewidth=0.5, zorder=0.6)
    for (row, column), stone in np.ndenumerate(stones):
        if stone:
            axes.add_patch(Circle((column, row), 0.47, facecolor=_STONES[stone], edgecolor=INK, linewidth=0.5))
        if stone * (owner := float(owners[row, column])) <= 0 and abs(owner) > 0.1:
            side = 0.42 * abs(owner) ** 0.5
            corner = column - side / 2, row - side / 2
            axes.add_patch(Rectangle(corner, side, side, facecolor=_STONES[int(np.sign(owner))]))
    for rank, move in enumerate(moves[:_MOVES_DRAWN]):
        row, column = divmod(read_point(size, move["move"]), size)
        if row < size:
            axes.add_patch(Circle((column, row), 0.45, facecolor=SKY if rank else BLUE))
            text: dict[str, Any] = {"color": INK if rank else "white", "size": SMALL, "ha": "center"}
            axes.text(column, row, str(move["visits"] if size <= 9 else rank + 1), va="center_baseline", **text)
