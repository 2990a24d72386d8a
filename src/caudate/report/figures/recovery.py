"""The figures of a recovery: estimates against true values, and the models' confusion matrix."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from caudate.fitting.recovery import Recovery
from caudate.report.drawing.labels import LINE, row_pages, rows_height, wrapped
from caudate.report.drawing.panels import MOST_PANELS, panels, panels_size
from caudate.report.drawing.plot import Plot, paged, pages
from caudate.report.drawing.style import BLUE, GREY, INK, SMALL, WIDTH

_MOST_DRAWN, _MOST_COLUMNS = 500, 10


def plots(recovery: Recovery) -> Iterator[Plot]:
    models = list(recovery.settings["models"])
    for model in models:
        caption = (
            f"{model}: each simulated subject's estimate against its true value. On the line, recovery is perfect."
        )
        table = recovery.parameters[recovery.parameters["model"] == model]
        subjects = recovery.subjects[recovery.subjects["model"] == model]
        parts = [
            (partial(_draw_parameters, table=table.iloc[rows], subjects=subjects), panels_size(len(rows)))
            for rows in pages(range(len(table)), MOST_PANELS)
        ]
        yield from paged("parameters" if model == models[0] else f"parameters of {model}", caption, parts)
    if len(models) > 1:
        yield from _confusion_plots(recovery.matrix())


def _confusion_plots(matrix: pd.DataFrame) -> Iterator[Plot]:
    caption = "The percentage of each model's simulated subjects that each fitted model won, by marginal likelihood."
    labels = dict(enumerate(wrapped([f"{number}. {name}" for number, name in enumerate(matrix.index, 1)], 2.0)))
    parts = [
        (
            partial(_draw_confusion, shares=matrix.to_numpy(), labels=rows, columns=columns),
            (min(2.6 + 0.6 * len(columns), WIDTH), 0.6 + max(rows_height(rows.values()), 1.4)),
        )
        for rows in row_pages(labels)
        for columns in pages(range(len(matrix)), _MOST_COLUMNS)
    ]
    return paged("confusion", caption, parts)


def _draw_parameters(figure: Figure, table: pd.DataFrame, subjects: pd.DataFrame) -> None:
    found = panels(figure, list(table["parameter"]))
    figure.set_figheight(figure.get_figheight() + LINE * found[0].get_gridspec().nrows)
    for axes, row in zip(found, table.itertuples(), strict=True):
        axes.set_title(f"{axes.get_title('left')}\nr = {row.correlation:z.2f}")
        rows = subjects[subjects["parameter"] == row.parameter]
        axes.scatter(
            rows["true"], rows["estimate"], 8, BLUE, alpha=0.7, linewidths=0, rasterized=len(rows) > _MOST_DRAWN
        )
        ends = np.nanpercentile(rows[["true", "estimate"]], [0, 100])
        axes.plot(ends, ends, color=GREY, linewidth=0.8)  # It also gives the two axes one range.
        axes.margins(0.05)
    figure.supxlabel("True value")
    figure.supylabel("Estimate")


def _draw_confusion(figure: Figure, shares: np.ndarray, labels: Mapping[int, str], columns: Sequence[int]) -> None:
    axes, shown = figure.subplots(), shares[list(labels)][:, columns]
    axes.imshow(shown, vmin=0, vmax=1, cmap="Blues", aspect="auto")
    for (row, column), share in np.ndenumerate(shown):
        colour = "white" if share > 0.55 else INK
        axes.text(column, row, f"{100 * share:.0f}", size=SMALL, ha="center", va="center", color=colour)
    axes.set_xticks(range(len(columns)), [str(column + 1) for column in columns])
    axes.set_yticks(range(len(labels)), list(labels.values()))
    axes.set(xlabel="Fitted model", ylabel="Simulated model")
