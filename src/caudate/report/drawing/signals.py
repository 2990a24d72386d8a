"""A recorded signal beside the model's, for each type of trial."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from caudate.fitting.result import Fit
from caudate.report.drawing.labels import distinct, legend
from caudate.report.drawing.panels import MOST_PANELS, group_panels, panels, panels_size
from caudate.report.drawing.plot import Plot, paged, pages
from caudate.report.drawing.style import BLUE, GREY, INK, WIDTH, band

_MOST_VALUES, _MOST_SUBJECTS = 30, 4 * MOST_PANELS


def drift_plots(rows: pd.DataFrame, name: str = "drift", signal: str = "mean signal") -> Iterator[Plot]:
    """`rows` have the columns subject, trial, observed, fitted and drift."""
    table = rows.groupby(["subject", "trial"], sort=False)[["observed", "fitted", "drift"]].mean()
    subjects = list(table.index.unique("subject"))
    if len(subjects) > _MOST_SUBJECTS:
        caption = f"The drift that was fitted to the {signal} of each of the {len(subjects):,} subjects."
        return paged(name, caption, [(partial(_draw_all_drifts, table=table), panels_size(1))])
    caption = f"Each trial's {signal} less the fitted response and offset, and the drift that was fitted to it."
    parts = pages(subjects, MOST_PANELS)
    return paged(
        name, caption, [(partial(_draw_drift, table=table.loc[part]), panels_size(len(part))) for part in parts]
    )


def _draw_all_drifts(figure: Figure, table: pd.DataFrame) -> None:
    axes = figure.subplots()
    axes.plot(table["drift"].unstack("subject"), color=BLUE, linewidth=0.5, alpha=0.5, rasterized=True)
    axes.set(xlabel="Trial", ylabel="Signal")


def _draw_drift(figure: Figure, table: pd.DataFrame) -> None:
    names = list(table.index.unique("subject"))
    titles = [f"Subject {name}" if str(name).isdigit() else name for name in names]
    for name, axes in zip(names, panels(figure, titles, shared=True), strict=True):
        rows = table.loc[name]
        axes.plot(rows.observed - rows.fitted + rows.drift, ".", color=GREY, markersize=2, rasterized=True)
        axes.plot(rows.drift, color=BLUE)
    figure.supxlabel("Trial")
    figure.supylabel("Signal")


def signal_plots(fit: Fit) -> Iterator[Plot]:
    rows, is_trace = fit.trials.dropna(subset="observed"), fit.likelihood.observation == "sample"
    keys = ["trial_type", "time"] if is_trace else ["trial_type"]
    means = rows.groupby([*keys, "subject"])[["observed", "fitted"]].mean()
    table = means.groupby(keys).mean().assign(error=means["observed"].groupby(keys).sem().fillna(0.0))
    caption = "The mean recorded signal, with its standard error over subjects, and the model's."
    parts = []
    for part in pages(list(table.index.unique("trial_type")), MOST_PANELS if is_trace else _MOST_VALUES):
        size = panels_size(len(part)) if is_trace else (WIDTH, 0.9 + 0.22 * len(part))
        parts.append((partial(_draw_traces if is_trace else _draw_values, table=table.loc[part]), size))
    return paged("signal", caption, parts)


def _draw_traces(figure: Figure, table: pd.DataFrame) -> None:
    for name, axes in group_panels(figure, list(table.index.unique("trial_type"))).items():
        trace = table.loc[name]
        low, high = trace.observed - trace.error, trace.observed + trace.error
        band(axes, trace.index, trace.observed, low, high, color=INK, label="recorded")
        axes.plot(trace.index, trace.fitted, color=BLUE, label="model")
    legend(figure)
    figure.supxlabel("Time (s)")
    figure.supylabel("Signal")


def _draw_values(figure: Figure, table: pd.DataFrame) -> None:
    axes, table, y = figure.add_subplot(), table.sort_values("fitted"), np.arange(len(table))
    axes.errorbar(table.observed, y, xerr=table.error, fmt="o", color=INK, linewidth=0.8, label="recorded")
    axes.plot(table.fitted, y, "D", color=BLUE, markerfacecolor="none", markersize=5, label="model")
    axes.set_yticks(y, distinct(table.index, 30))
    axes.set_xlabel("Signal")
    legend(figure)
