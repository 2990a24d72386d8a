"""The figures of the selection circuit on its own."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from caudate.experiment.selection import Nuclei, SelectionResult
from caudate.learners.circuits.selection import THRESHOLDS
from caudate.report.drawing.labels import legend
from caudate.report.drawing.plot import Plot, numbered_apart, pages
from caudate.report.drawing.style import COLOURS, GREY, WIDTH
from caudate.report.drawing.wiring import circuit_plot, damaged_parts

_SECONDS_SHOWN = 0.3


def plots(result: SelectionResult) -> Iterator[Plot]:
    parts = pages(range(len(result.groups)), len(COLOURS))
    return numbered_apart(plot for part in parts for plot in _plots(result, part))


def _plots(result: SelectionResult, part: Sequence[int]) -> Iterator[Plot]:
    params, treatments = result.settings["params"], result.settings["treatments"]
    names, is_grouped = [result.groups[each] for each in part], len(result.groups) > 1
    groups = {name * is_grouped: damaged_parts(Nuclei, params, treatments.get(name, "")) for name in names}
    panels = {f"{name}_activity": partial(_draw_population, result, k, part) for k, name in enumerate(THRESHOLDS)}
    shows = "the firing of each population in the most salient channel (solid) and the next (dotted)"
    yield circuit_plot(Nuclei, groups, panels, "Time (s)", shows)
    caption = "The GPi's output at equilibrium. A channel below the dashed line is released, and so selected."
    yield Plot("output", caption, partial(_draw_output, result=result, part=part), (WIDTH, 2.6))


def _draw_population(
    result: SelectionResult, population: int, part: Sequence[int], axes: Axes, line: int, colour: Any
) -> None:
    shown = result.times <= _SECONDS_SHOWN
    for channel, style in zip(np.argsort(result.settings["saliences"])[::-1], "-:", strict=False):
        firing = result.firings[shown, population, part[line], channel]
        axes.plot(result.times[shown], firing, style, color=colour, linewidth=1.1)


def _draw_output(figure: Figure, result: SelectionResult, part: Sequence[int]) -> None:
    axes = figure.subplots()
    for gpi in result.firings[-1, -1, part]:
        axes.plot(1 + np.arange(len(gpi)), gpi, "o-", linewidth=0.8, clip_on=False)
    if len(result.groups) > 1:
        legend(figure, axes.lines, [result.groups[each] for each in part])
    axes.axhline(result.settings["threshold"], color=GREY, linewidth=0.8, linestyle="--")
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel="Channel", ylabel="GPi firing", ylim=(0, None))
