"""Drawing a value for each state or action, along an axis or as a table."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from caudate.report.drawing.labels import CHARACTER, distinct, name_ticks
from caudate.report.drawing.style import BLUE, GREY, INK, SMALL, WIDTH

VALUES, WALL = "GnBu", "#4a5058"
ARMS_SIZE = (4.2, 2.6)
_MOST_POINTS = 2000
_MOST_BARS = 100


def draw_by_state(axes: Axes, names: Sequence[str], values: np.ndarray, **line: Any) -> None:
    """Points for a few named states; for many, the range of the values in each bin of states."""
    if len(values) <= _MOST_POINTS:
        axes.plot(values, "o", markersize=5 if len(values) <= 60 else 2, **line)
    else:
        starts = np.arange(0, len(values), math.ceil(len(values) / _MOST_POINTS))
        low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
        axes.fill_between(starts, low, high, edgecolor="face", color=line.get("color"), label=line.get("label"))
    name_ticks(axes.xaxis, names, "State")


def draw_table(figure: Figure, task: Any, q: np.ndarray) -> None:
    """An (S, A) table as colours, with grey for the actions that a state lacks."""
    axes, shown = figure.subplots(), np.where(np.isfinite(q), q, np.nan)
    image = axes.imshow(shown.T, aspect="auto", cmap=VALUES)
    axes.set_facecolor(WALL)
    figure.colorbar(image, label="Action value").outline.set_visible(False)
    name_ticks(axes.xaxis, task.state_names, "State")
    name_ticks(axes.yaxis, task.action_names, "Action")
    if _table_margins(task) + 0.4 * task.n_states <= WIDTH and task.n_actions <= 14:
        for state, action in np.argwhere(np.isfinite(q)):
            colour = text_colours(image, shown[state, [action]])[0]
            axes.text(state, action, cell_text(q[state, action]), color=colour, size=SMALL, ha="center", va="center")


def table_size(task: Any) -> tuple[float, float]:
    return min(WIDTH, _table_margins(task) + 0.7 * task.n_states), min(4.8, 1.1 + 0.3 * task.n_actions)


def _table_margins(task: Any) -> float:
    return 1.5 + CHARACTER * max(map(len, distinct(task.action_names[:24])))


def draw_arms(figure: Figure, task: Any, q: np.ndarray) -> None:
    """The values of one state's actions, with the best highlighted."""
    axes, arms = figure.subplots(), np.flatnonzero(np.isfinite(q))
    if len(arms) <= _MOST_BARS:
        axes.bar(arms, q[arms], 0.6, color=np.where(q[arms] == q.max(), BLUE, GREY))
    else:
        axes.plot(arms, q[arms], ".", color=GREY, rasterized=True)
    name_ticks(axes.xaxis, task.action_names, "Action")
    axes.set_ylabel("Value")


def cell_text(value: float) -> str:
    """A number in about five characters."""
    texts = (f"{value:z.{digits}g}".replace("e+0", "e").replace("e-0", "e-") for digits in (3, 2, 1))
    return next((text for text in texts if len(text) <= 5), f"{value:z.0e}".replace("e+0", "e").replace("e-0", "e-"))


def text_colours(image: AxesImage, values: np.ndarray) -> np.ndarray:
    """For each value, a text colour that contrasts with its colour in the image."""
    red, green, blue, opacity = np.asarray(image.to_rgba(values)).T
    return np.where((0.3 * red + 0.59 * green + 0.11 * blue < 0.52) & (opacity > 0), "white", INK)
