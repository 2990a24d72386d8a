"""Values and policies over the variables that make up a task's states, such as a hand and the dealer's card."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from caudate.report.drawing.states import VALUES
from caudate.report.drawing.style import BLUE, DIVERGING, WIDTH
from caudate.tasks.layout import StateVariables

_FEW_ACTIONS = 4
_ACTION_COLOURS = ("#f6d9a8", "#6aa9d1", "#7fc8ae", "#dba6c4")


def has_variables(task: Any) -> bool:
    return isinstance(task.layout, StateVariables)


def variables_size(task: Any) -> tuple[float, float]:
    shape = task.layout.shape
    return WIDTH, 2.5 if len(shape) < 3 else 0.4 + 2.0 * shape[0]


def draw_variables(figure: Figure, task: Any, values: np.ndarray, policy: np.ndarray | None) -> None:
    """The values, and beside them the policy's action in each state. A third variable gives rows of panels."""
    layout = task.layout
    names, live = list(layout.levels), np.where(task.terminal_mask, np.nan, 1.0)
    titles = [f"{names[0]}: {_word(level)}" for level in layout.levels[names[0]]] if len(names) == 3 else [""]
    grid = figure.subplots(len(titles), 1 + (policy is not None), squeeze=False)
    tables = layout.grid(values * live).reshape(len(titles), *layout.shape[-2:])
    scale = Normalize(np.nanmin(tables), np.nanmax(tables))
    for axes, title, table in zip(grid[:, 0], titles, tables, strict=True):
        axes.set_title(title)
        if table.ndim == 1:
            axes.plot(layout.levels[names[0]], table, color=BLUE)
            axes.set(xlabel=names[0], ylabel="Value")
        else:
            image = draw_grid(axes, layout, table, cmap=VALUES, norm=scale)
    if len(names) > 1:
        figure.colorbar(image, ax=list(grid[:, 0]), label="Value", location="bottom", aspect=25, pad=0.03)
    if policy is not None:
        for axes, actions in zip(grid[:, 1], layout.grid(policy * live).reshape(tables.shape), strict=True):
            drawn = draw_actions(axes, task, actions)
        add_action_key(figure, task, drawn, list(grid[:, 1]))


def draw_grid(axes: Axes, layout: StateVariables, table: np.ndarray, **colouring: Any) -> Any:
    """A table over the last two variables, as colours."""
    image = axes.imshow(table, origin="lower", aspect="auto", **colouring)
    for axis, (name, levels) in zip((axes.yaxis, axes.xaxis), list(layout.levels.items())[-2:], strict=True):
        _label_places(axis, levels)
        axis.set_label_text(name)
    return image


def draw_actions(axes: Axes, task: Any, actions: np.ndarray) -> Any:
    """A policy over the last two variables as colours, or over a single variable as points."""
    layout = task.layout
    if actions.ndim == 1:
        ((name, levels),) = layout.levels.items()
        axes.plot(levels, actions, ".", color=BLUE)
        _label_places(axes.yaxis, task.action_names)
        axes.set(xlabel=name, ylabel=layout.action)
        return None
    colours = ListedColormap(_ACTION_COLOURS[: task.n_actions]) if task.n_actions <= _FEW_ACTIONS else DIVERGING
    return draw_grid(axes, layout, actions, cmap=colours, vmin=-0.5, vmax=task.n_actions - 0.5)


def add_action_key(figure: Figure, task: Any, image: Any, panels: list[Axes]) -> None:
    if image is not None:
        bar = figure.colorbar(image, ax=panels, label=task.layout.action, location="bottom", aspect=25, pad=0.03)
        _label_places(bar.ax.xaxis, task.action_names)


def _label_places(axis: Any, names: Any) -> None:
    axis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda x, _: _word(names[int(x)]) if 0 <= x < len(names) else ""))


def _word(level: Any) -> str:
    return ("no", "yes")[level] if isinstance(level, bool) else f"{level:g}" if isinstance(level, float) else str(level)
