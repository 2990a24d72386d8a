"""The figures of an agent's training: its learning curve, its prediction errors, and its final behaviour."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from caudate.deep.result import AgentTraining
from caudate.report.drawing.labels import legend
from caudate.report.drawing.maps import draw_map, has_map, map_size
from caudate.report.drawing.plot import Picture, Plot
from caudate.report.drawing.style import BLUE, GREY, INK, ORANGE, RED, WIDTH
from caudate.report.figures.performance import episode_plots
from caudate.tasks.routes import routes

_MOST_POINTS = 400


def plots(training: AgentTraining) -> Iterator[Plot | Picture]:
    caption = "The return while learning, exploration included, and that of the greedy policy at each evaluation."
    yield Plot("curve", caption, partial(_draw_curve, training=training))
    if len(training.evaluations) > 1:
        caption = "The prediction errors that were learned from, averaged between evaluations."
        yield Plot("errors", caption, partial(_draw_errors, training=training), (WIDTH, 2.4))
    if training.exact:
        caption = (
            "Against the exact solution: the greedy policy's value, and the predictions' distance from optimal values."
        )
        yield Plot("exact", caption, partial(_draw_exact, training=training), (WIDTH, 2.4))
        if has_map(task := training.exact.task):
            policy = np.eye(task.n_actions)[training.policy]
            draw = partial(
                draw_map, task=task, values=training.values, policy=policy, taken=routes(task, training.policy[None])
            )
            yield Plot("values", "The best network's values and greedy policy.", draw, map_size(task.layout))
    yield from episode_plots(training.performance)


def _draw_curve(figure: Figure, training: AgentTraining) -> None:
    axes, kept = figure.subplots(), training.kept
    if len(training.episodes):
        groups = np.array_split(training.episodes, min(len(training.episodes), _MOST_POINTS))
        steps, _, returns = np.array([group.mean(axis=0) for group in groups]).T
        label = "While learning" + (f", {len(groups[-1]):,} episodes a point" if len(groups[-1]) > 1 else "")
        axes.plot(steps, returns, ".", color=GREY, alpha=0.5, markersize=3, label=label)
    _by_evaluation(axes, training, "mean_return", color=BLUE, label="Greedy")
    axes.plot(kept.steps, kept.mean_return, "o", color=ORANGE, markersize=7, label="Kept")
    if (target := training.settings["target"]) is not None:
        axes.axhline(target, color=INK, linestyle=":", linewidth=1, label="Target")
    axes.set_ylabel("Return")
    legend(figure)


def _draw_errors(figure: Figure, training: AgentTraining) -> None:
    axes = figure.subplots()
    axes.axhline(0, color=GREY, linewidth=0.7)
    _by_evaluation(axes, training, "absolute_error", color=RED, label="Mean size")
    _by_evaluation(axes, training, "prediction_error", color=BLUE, label="Mean")
    axes.set_ylabel("Prediction error")
    legend(figure)


def _draw_exact(figure: Figure, training: AgentTraining) -> None:
    assert training.exact
    left, right = figure.subplots(1, 2)
    _by_evaluation(left, training, "exact_value", color=BLUE, label="Greedy policy")
    left.axhline(training.exact.start_value, color=INK, linestyle=":", linewidth=1, label="Best possible")
    left.set_ylabel("Exact value at the start")
    legend(figure)
    _by_evaluation(right, training, "value_error", color=RED)
    right.set(ylabel="RMS error of the values", ylim=(0, None))


def _by_evaluation(axes: Axes, training: AgentTraining, column: str, **line: object) -> None:
    steps, values = zip(*((each.steps, getattr(each, column)) for each in training.evaluations), strict=True)
    axes.plot(steps, values, marker="o" if len(steps) <= 12 else "", **line)  # type: ignore[arg-type]
    axes.set_xlabel("Steps")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(axis="y")
