"""Values, policies and routes on the map of a task that has one."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation

from caudate.report.drawing.states import VALUES, WALL, cell_text, text_colours
from caudate.report.drawing.style import INK, ORANGE, PALE, SMALL, WIDTH
from caudate.tasks.layout import Layout

_HAZARD, _GOAL = "#f3c9b1", "#fbe9a6"
# The sides of the smallest cells, in inches, that have room for an arrow, a letter and a number.
_FOR_ARROWS, _FOR_LETTERS, _FOR_NUMBERS = 0.1, 0.17, 0.38
_MOST_MARKS = 12


def has_map(task: Any) -> bool:
    """Whether the task has a layout, and not one too long and thin to see."""
    return isinstance(task.layout, Layout) and max(task.layout.walls.shape) <= 40 * min(task.layout.walls.shape)


def cell_side(layout: Layout, width: float = WIDTH - 0.2, height: float = 5.0) -> float:
    """The side of a cell in inches, for a map of at most this size."""
    rows, columns = layout.walls.shape
    return min(0.8, width / columns, height / rows)


def has_arrows(layout: Layout) -> bool:
    return cell_side(layout) >= _FOR_ARROWS


def map_size(layout: Layout) -> tuple[float, float]:
    """A figure's size in inches, with a colour bar below."""
    (rows, columns), side = layout.walls.shape, cell_side(layout)
    return max(3.6, side * columns + 0.2), side * rows + 0.9


def draw_map(
    figure: Figure,
    task: Any,
    values: np.ndarray,
    policy: np.ndarray | None,
    label: str = "Value",
    taken: Sequence[tuple[int, ...]] = (),
) -> None:
    """Values as colours, a policy's (S, A) action probabilities as arrows, and the routes `taken` as lines."""
    axes, side = figure.subplots(), cell_side(task.layout)
    image = draw_values(axes, task, values, policy, side)
    _draw_routes(axes, task.layout, taken, side)
    bar = axes.inset_axes((-1.2, -0.2, 2.4, 0.09), transform=_below(axes))
    figure.colorbar(image, bar, orientation="horizontal", label=label, ticks=MaxNLocator(3)).outline.set_visible(False)


def draw_values(
    axes: Axes, task: Any, values: np.ndarray, policy: np.ndarray | None, side: float, scale: Normalize | None = None
) -> AxesImage:
    """A map whose cells are `side` inches, with arrows and numbers where there is room for them."""
    layout = task.layout
    is_live = ~task.terminal_mask & ~layout.walls[tuple(layout.cells.T)]
    image = draw_cells(axes, layout, np.where(is_live, values, np.nan), side, scale)
    if side < _FOR_ARROWS:
        return image
    colours, has_numbers = text_colours(image, values), side >= _FOR_NUMBERS
    for state in np.flatnonzero(is_live & np.isfinite(values) & has_numbers):
        (row, column), drop = layout.cells[state], 0.0 if policy is None else 0.33
        style = {"color": colours[state], "size": SMALL, "ha": "center", "va": "center", "in_layout": False}
        axes.text(column, row + drop, cell_text(values[state]), **style)
    if policy is not None:
        _draw_arrows(axes, layout, np.where(is_live[:, None], policy, 0), colours, has_numbers)
    return image


def draw_cells(
    axes: Axes, layout: Layout, values: np.ndarray, side: float, scale: Normalize | None = None
) -> AxesImage:
    """The walls, the marked cells, and a colour for each state whose value is not NaN."""
    grid, (rows, columns) = layout.grid(values), layout.walls.shape
    ground = np.select([layout.walls, layout.hazards, (layout.marks != "") & (layout.marks != "S")], [1, 2, 3])
    axes.imshow(ground, cmap=ListedColormap([PALE, WALL, _HAZARD, _GOAL]), vmin=0, vmax=3)
    image = axes.imshow(grid, cmap=VALUES, norm=scale)
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
    if side >= _FOR_LETTERS:
        axes.hlines(np.arange(rows + 1) - 0.5, -0.5, columns - 0.5, color="white", linewidth=0.8)
        axes.vlines(np.arange(columns + 1) - 0.5, -0.5, rows - 0.5, color="white", linewidth=0.8)
    _draw_marks(axes, layout, image, side)
    return image


def _draw_marks(axes: Axes, layout: Layout, image: AxesImage, side: float) -> None:
    """A letter lies in its cell, in a corner if the cell has a value. Small cells get badges, where they fit."""
    grid: np.ndarray = np.ma.asarray(image.get_array()).filled(np.nan)
    style = {"weight": "bold", "ha": "center", "va": "center"}
    if side >= _FOR_LETTERS:
        for row, column in np.argwhere(layout.marks != ""):
            is_empty = np.isnan(grid[row, column])
            corner, colour = (0, INK) if is_empty else (0.32, text_colours(image, grid[row, [column]])[0])
            size = min(11, 60 * side) if is_empty else SMALL
            axes.text(column - corner, row - corner, layout.marks[row, column], style, size=size, color=colour)
        return
    placed: list[np.ndarray] = []
    starts, others = layout.marks == "S", (layout.marks != "") & (layout.marks != "S") & ~layout.hazards
    for cell in [*np.argwhere(starts)[:_MOST_MARKS], *np.argwhere(others)[:_MOST_MARKS]]:
        if all(np.abs(cell - other).max() * side >= _FOR_LETTERS for other in placed):
            placed.append(cell)
            badge = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "edgecolor": INK, "linewidth": 0.5}
            axes.text(cell[1], cell[0], layout.marks[tuple(cell)], style, size=SMALL, bbox=badge, zorder=5)


def _draw_routes(axes: Axes, layout: Layout, taken: Sequence[tuple[int, ...]], side: float) -> None:
    """A move is wider the more routes make it."""
    moves = Counter(move for route in taken for move in pairwise(route))
    if moves:
        segments = layout.cells[np.array(list(moves))][..., ::-1]
        widths = np.clip(20 * side, 1.2, 4.5) * np.sqrt(np.array(list(moves.values())) / len(taken))
        style: dict[str, Any] = {"colors": ORANGE, "capstyle": "round", "zorder": 0.5, "rasterized": len(moves) > 2000}
        axes.add_collection(LineCollection(list(segments), linewidths=widths, label="routes", **style), autolim=False)


def _draw_arrows(axes: Axes, layout: Layout, policy: np.ndarray, colours: np.ndarray, has_numbers: bool) -> None:
    state, action = np.nonzero(policy > 0.1)
    if not len(state):
        return
    alone = np.bincount(state)[state] == 1
    length = policy[state, action] / policy[state].max(axis=1) * np.where(alone, 0.5, 0.3 if has_numbers else 0.4)
    move = layout.arrows[action] * length[:, None]
    tail = layout.cells[state] - move * alone[:, None] / 2 - (0.1 * has_numbers, 0)
    shape: dict[str, Any] = {"width": 0.035 if has_numbers else 0.07, "headwidth": 4, "headlength": 4}
    in_cells: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "units": "xy", "scale": 1}
    axes.quiver(
        *tail.T[::-1],
        *move.T[::-1],
        color=list(colours[state]),
        headaxislength=3.6,
        label="arrows",
        **in_cells,
        **shape,
    )


def _below(axes: Any) -> Any:
    """A transform to inches from the middle of the axes' lower edge."""
    return axes.figure.dpi_scale_trans + ScaledTranslation(0.5, 0, axes.transAxes)
