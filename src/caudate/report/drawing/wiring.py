"""Draws a circuit with its lesions, above a panel for each structure's activity."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import ArrowStyle, FancyArrowPatch, FancyBboxPatch

from caudate.core.fields import Part, declarations
from caudate.experiment.treatments import read_groups
from caudate.report.drawing.anatomy import EXCITES, INHIBITS, MODULATES, SIGNAL_TITLES, Diagram, Edge, diagram_of
from caudate.report.drawing.labels import distinct, legend
from caudate.report.drawing.plot import Plot
from caudate.report.drawing.style import COLOURS, GREY, INK, PALE, SMALL, WIDTH

_BOX = np.array([0.62, 0.5])
_DIAGRAM_HEIGHT, _PANEL_HEIGHT = 2.9, 1.15
_ARROWS: dict[str, dict[str, Any]] = {
    EXCITES: {"arrowstyle": ArrowStyle("-|>"), "color": INK},
    INHIBITS: {"arrowstyle": ArrowStyle("-[", widthB=0.45, lengthB=0), "color": INK},
    MODULATES: {"arrowstyle": ArrowStyle("->"), "color": GREY, "linestyle": (0, (2.5, 1.5))},
}

Lesions = Mapping[str, Sequence[Any]]
"""For each damaged part, the colours of the groups that have it damaged."""
Panel = Callable[[Axes, int, Any], object]
"""Draws one group's line in the colour given."""


def circuit_plot(
    cls: Any, groups: Mapping[str, Sequence[str]], panels: Mapping[str, Panel], x_label: str, shows: str
) -> Plot:
    """`groups` maps each line's label to its damaged parts; `panels` draws each signal; `shows` describes them."""
    diagram = diagram_of(cls)
    caption = f"The circuit, and below it {shows}." if diagram else f"{shows[0].upper()}{shows[1:]}."
    caption += " A cross marks a lesion, in its group's colour." * bool(diagram and any(groups.values()))
    height = _DIAGRAM_HEIGHT * bool(diagram) + _PANEL_HEIGHT * math.ceil(len(panels) / 3) + 0.5
    draw = partial(_draw, diagram=diagram, groups=groups, panels=panels, x_label=x_label)
    return Plot("circuit", caption, draw, (WIDTH, height))


def damaged_parts(cls: Any, params: Mapping[str, Any], treatment: str) -> list[str]:
    """The parts that a group's parameters or its treatment weaken, at any time."""
    groups = read_groups({"treated": treatment}, cls) if treatment else []
    values = {**params, **{change.parameter: change.value for group in groups for change in group.changes}}
    return [name for name in declarations(cls, Part) if values.get(name, 1) not in (1, "1")]


def _draw(
    figure: Figure,
    diagram: Diagram | None,
    groups: Mapping[str, Sequence[str]],
    panels: Mapping[str, Panel],
    x_label: str,
) -> None:
    palette, n_rows = COLOURS[: len(groups)], math.ceil(len(panels) / 3)
    n_columns = math.ceil(len(panels) / n_rows)
    heights = [_DIAGRAM_HEIGHT if diagram else 0.001] + [0.6 * _PANEL_HEIGHT] * n_rows
    grid = figure.add_gridspec(len(heights), n_columns, height_ratios=heights)
    if diagram:
        lesions: dict[str, list[Any]] = {}
        for parts, colour in zip(groups.values(), palette, strict=True):
            for part in parts:
                lesions.setdefault(part, []).append(colour)
        _draw_diagram(figure.add_subplot(grid[0, :]), diagram, lesions)
    titles = distinct([SIGNAL_TITLES.get(signal, signal) for signal in panels], 20)
    for index, (title, draw) in enumerate(zip(titles, panels.values(), strict=True)):
        axes = figure.add_subplot(grid[1 + index // n_columns, index % n_columns])
        is_lowest = index >= len(panels) - n_columns
        for group, colour in enumerate(palette):
            draw(axes, group, colour)
        axes.set_title(title, size=8)
        axes.tick_params(labelsize=SMALL, labelbottom=is_lowest)
        axes.locator_params(nbins=3)
        axes.ticklabel_format(useOffset=False)
        axes.set_xlabel(x_label * is_lowest, size=8)
    if any(groups):
        legend(figure, [Line2D([], [], color=colour) for colour in palette], groups)


def _draw_diagram(axes: Axes, diagram: Diagram, lesions: Lesions) -> None:
    boxes, positions = {}, {name: np.array(each.position, float) for name, each in diagram.structures.items()}
    for name, structure in diagram.structures.items():
        box = FancyBboxPatch(tuple(positions[name] - _BOX / 2), _BOX[0], _BOX[1], "round,pad=0.02,rounding_size=0.08")
        box.set(facecolor=PALE, edgecolor=GREY, linewidth=0.7)
        boxes[name] = axes.add_patch(box)
        axes.text(*structure.position, structure.label, ha="center", va="center", size=SMALL, linespacing=1.1)
        _cross_out(axes, positions[name] + _BOX / 2 * (1, -1), lesions.get(structure.part, []))
    for edge in diagram.edges:
        _draw_edge(axes, edge, positions, boxes, lesions)
    row = max(position[1] for position in positions.values()) + 0.6
    for column, effect in enumerate(_ARROWS):
        axes.add_patch(FancyArrowPatch((column - 0.45, row), (column - 0.2, row), mutation_scale=8, **_ARROWS[effect]))
        axes.text(column - 0.14, row, effect, va="center", size=SMALL)
    axes.set(xlim=(-0.7, 2.7), ylim=(row + 0.15, -0.35))
    axes.set_axis_off()


def _draw_edge(
    axes: Axes, edge: Edge, positions: Mapping[str, Any], boxes: Mapping[str, Any], lesions: Lesions
) -> None:
    start, end = positions[edge.source], positions[edge.target]
    ends = {"patchA": boxes[edge.source], "patchB": boxes[edge.target], "shrinkA": 1, "shrinkB": 2}
    curve = f"arc3,rad={edge.bend}"
    axes.add_patch(FancyArrowPatch(start, end, connectionstyle=curve, mutation_scale=9, **ends, **_ARROWS[edge.effect]))
    middle = (start + end) / 2 + edge.bend / 2 * (end - start)[::-1] * (-1, 1)
    if edge.label:
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        axes.text(middle[0], middle[1], edge.label, ha="center", va="center", size=SMALL, color=GREY, bbox=backing)
    _cross_out(axes, middle - (0, 0.2 * bool(edge.label)), lesions.get(edge.part, []))


def _cross_out(axes: Axes, position: np.ndarray, crosses: Sequence[Any]) -> None:
    for k, colour in enumerate(crosses):
        axes.plot(
            position[0] - 0.2 * k, position[1], "X", color=colour, markersize=12, markeredgecolor="white", zorder=5
        )
