"""The figures of a recovery: estimates against true values, and the models' confusion matrix."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from caudate.fitting.recovery import Recovery
from caudate.report.drawing.labels import distinct
from caudate.report.drawing.panels import panels, panels_size
from caudate.report.drawing.plot import Plot
from caudate.report.drawing.style import BLUE, GREY, INK, SMALL, WIDTH

_MOST_DRAWN = 500


def plots(recovery: Recovery) -> Iterator[Plot]:
    models = list(recovery.settings["models"])
    for model in models:
        caption = (
            f"{model}: each simulated subject's estimate against its true value. On the line, recovery is perfect."
        )
        size = panels_size((recovery.parameters["model"] == model).sum())
        name = "parameters" if model == models[0] else f"parameters of {model}"
        yield Plot(name, caption, partial(_draw_parameters, recovery=recovery, model=model), size)
    if len(models) > 1:
        caption = (
            "The percentage of each model's simulated subjects that each fitted model won, by marginal likelihood."
        )
        side = min(2.4 + 0.5 * len(models), WIDTH)
        yield Plot("confusion", caption, partial(_draw_confusion, recovery=recovery), (side, side))


def _draw_parameters(figure: Figure, recovery: Recovery, model: str) -> None:
    table = recovery.parameters[recovery.parameters["model"] == model]
    subjects = recovery.subjects[recovery.subjects["model"] == model]
    names = distinct(table["parameter"], 30)
    titles = [f"{name}, r = {r:.2f}" for name, r in zip(names, table["correlation"], strict=True)]
    for axes, row in zip(panels(figure, titles), table.itertuples(), strict=True):
        rows = subjects[subjects["parameter"] == row.parameter]
        axes.scatter(
            rows["true"], rows["estimate"], 8, BLUE, alpha=0.7, linewidths=0, rasterized=len(rows) > _MOST_DRAWN
        )
        axes.axline((rows["true"].mean(),) * 2, slope=1, color=GREY, linewidth=0.8)
    figure.supxlabel("True value")
    figure.supylabel("Estimate")


def _draw_confusion(figure: Figure, recovery: Recovery) -> None:
    axes, matrix = figure.subplots(), recovery.matrix()
    axes.imshow(matrix, vmin=0, vmax=1, cmap="Blues")
    for (row, column), share in np.ndenumerate(matrix):
        colour = "white" if share > 0.6 else INK
        axes.text(column, row, f"{100 * share:.0f}", size=SMALL, ha="center", va="center", color=colour)
    names = distinct(matrix.index)
    axes.set_xticks(range(len(names)), names, rotation=90)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="Fitted", ylabel="Simulated")
