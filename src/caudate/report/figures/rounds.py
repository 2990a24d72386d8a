"""The figures of dynamic programming: the values and the policy round by round, and how quickly they settle."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from caudate.planning.rounds.result import Rounds
from caudate.report.drawing.labels import legend, name_ticks
from caudate.report.drawing.maps import cell_side, draw_values, has_map
from caudate.report.drawing.panels import panels, panels_size
from caudate.report.drawing.plot import Plot, paged, pages
from caudate.report.drawing.states import VALUES
from caudate.report.drawing.style import BLUE, WIDTH, line_look, whole_ticks
from caudate.report.drawing.variables import (
    add_action_key,
    draw_actions,
    draw_variables,
    has_variables,
    variables_size,
)

_ALL_SHOWN, _IN_A_FIGURE = 12, 6


def plots(result: Rounds) -> Iterator[Plot]:
    task, last = result.task, len(result.values) - 1
    shown = list(range(last + 1)) if last < _ALL_SHOWN else [0, 1, 2, 3, 10, last]
    which = "each round" if last < _ALL_SHOWN else f"some of the {last:,} rounds"
    policy = "The policy" if "policy-iteration" in result.settings["method"] else "The greedy policy"
    n_variables = len(task.layout.shape) if has_variables(task) else 0
    if has_map(task):
        caption = f"The values after {which}. {policy} is shown by arrows, where there is room."
        parts = [(partial(_draw_maps, result=result, shown=part), (WIDTH, 1.0)) for part in pages(shown, _IN_A_FIGURE)]
        yield from paged("rounds", caption, parts)
    elif n_variables == 2:
        parts = [
            (partial(_draw_policies, result=result, shown=part), panels_size(len(part)))
            for part in pages(shown, _IN_A_FIGURE)
        ]
        yield from paged("rounds", f"{policy} of {which}.", parts)
    elif n_variables == 1:
        yield Plot("rounds", f"The values after {which}.", partial(_draw_lines, result=result, shown=shown), (4.8, 2.9))
    else:
        yield Plot("rounds", "The value of each state after each round.", partial(_draw_table, result=result))
    if n_variables:
        draw = partial(draw_variables, task=task, values=result.values[-1], policy=result.policy[-1])
        caption = f"The values and the policy after round {last:,}. Of equally good actions, the first is shown."
        yield Plot("values", caption, draw, variables_size(task))
    caption = "The largest distance of any state's value from the exact one."
    yield Plot("error", caption, partial(_draw_error, result=result), (4.4, 2.4))


def _draw_maps(figure: Figure, result: Rounds, shown: Sequence[int]) -> None:
    task, (rows, columns) = result.task, result.task.layout.walls.shape
    across = 3 if columns <= 4 else 2 if columns <= 10 else 1
    side, down = cell_side(task.layout, (WIDTH - 0.1) / across - 0.15, 2.0), -(-len(shown) // across)
    figure.set_figheight(0.6 + down * (side * rows + 0.35))
    scale = Normalize(result.values.min(), result.values.max())
    for place, number in enumerate(shown):
        axes = figure.add_subplot(down, across, place + 1, title=f"Round {number}")
        image = draw_values(axes, task, result.values[number], result.probabilities[number], side, scale)
    figure.colorbar(image, ax=figure.axes, label="Value", location="bottom", shrink=0.5, aspect=30, pad=0.02)


def _draw_policies(figure: Figure, result: Rounds, shown: Sequence[int]) -> None:
    task, found = result.task, panels(figure, [f"Round {number}" for number in shown])
    for axes, number in zip(found, shown, strict=True):
        image = draw_actions(axes, task, task.layout.grid(result.policy[number]))
        axes.set(xlabel="", ylabel="")
    first, second = task.layout.levels
    figure.supylabel(first)
    found[-min(2, len(found))].set_xlabel(second)
    figure.set_figheight(figure.get_figheight() + 0.6)
    add_action_key(figure, task, image, found)


def _draw_lines(figure: Figure, result: Rounds, shown: Sequence[int]) -> None:
    axes, task = figure.subplots(), result.task
    ((name, levels),) = task.layout.levels.items()
    for place, number in enumerate(shown):
        values = task.layout.grid(np.where(task.terminal, np.nan, result.values[number]))
        axes.plot(levels, values, **line_look(place), linewidth=1.1, label=f"Round {number}")
    axes.set(xlabel=name, ylabel="Value")
    legend(figure)


def _draw_table(figure: Figure, result: Rounds) -> None:
    axes = figure.subplots()
    figure.colorbar(axes.imshow(result.values, VALUES, aspect="auto"), label="Value").outline.set_visible(False)
    name_ticks(axes.xaxis, result.task.state_names, "State")
    axes.set_ylabel("Round")
    whole_ticks(axes.yaxis)


def _draw_error(figure: Figure, result: Rounds) -> None:
    axes, errors = figure.subplots(), result.progress()["error"]
    axes.plot(errors, "o-" if len(errors) <= 30 else "-", color=BLUE, clip_on=False)
    axes.set(xlabel="Round", ylabel="Largest error", ylim=(0, None))
    whole_ticks(axes.xaxis)
    axes.grid(axis="y")
