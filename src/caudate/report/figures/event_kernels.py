"""The figures of a regression on event kernels: the kernels, the responses, and the raw and corrected trace."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from caudate.data.traces.trace import Trace
from caudate.fitting.event_kernels.result import EventKernels
from caudate.report.drawing.labels import legend, row_pages, rows_height, shortened, wrapped
from caudate.report.drawing.panels import MOST_PANELS, group_panels, panels, panels_size
from caudate.report.drawing.plot import Plot, paged, pages
from caudate.report.drawing.style import BLUE, GREEN, GREY, INK, PALE, RED, WIDTH, band

_COLUMNS_DRAWN, _EXCERPT_SECONDS, _TRACE_HEIGHT = 700, 60, 1.8


def plots(result: EventKernels) -> Iterator[Plot]:
    caption = "Each kernel, with its standard error. That of a modulator is the change in the response for each unit."
    yield from _in_panels("kernels", caption, partial(_draw_kernels, result=result), result.kernels["term"].unique())
    caption = "The mean trace around each event, less that before it, and its prediction from the other trials."
    yield from _in_panels("responses", caption, partial(_draw_responses, result=result), result.peaks["event"])
    caption = "The whole session as recorded, with any bleaching that was fitted, and then as it was analysed."
    trace = result.trace
    yield Plot("trace", caption, partial(_draw_trace, trace=trace), (WIDTH, 1.9 + 1.4 * len(trace.baselines)))
    caption = "A minute from the middle of the session, with its events and its prediction from the other trials."
    events = result.events
    start = events["time"].iloc[len(events) // 2] - _EXCERPT_SECONDS / 6
    within = events[events["time"].between(start, start + _EXCERPT_SECONDS)]
    names = [name for name in events["event"].unique() if (within["event"] == name).any()]
    draw = partial(_draw_excerpt, result=result, start=start, events=within)
    parts = [
        (partial(draw, labels=part), (WIDTH, 0.6 + _TRACE_HEIGHT + rows_height(part.values())))
        for part in row_pages(dict(zip(names, wrapped(names, 1.5), strict=True)))
    ]
    yield from paged("excerpt", caption, parts)


def _in_panels(name: str, caption: str, draw: Callable[..., None], names: Sequence[str]) -> Iterator[Plot]:
    parts = pages(list(names), MOST_PANELS)
    return paged(name, caption, [(partial(draw, names=part), panels_size(len(part))) for part in parts])


def _draw_kernels(figure: Figure, result: EventKernels, names: Sequence[str]) -> None:
    for axes, name in zip(panels(figure, names), names, strict=True):
        rows = result.kernels[result.kernels["term"] == name]
        _mark_zero(axes)
        band(axes, rows.lag, rows.kernel, rows.kernel - rows.error, rows.kernel + rows.error, color=BLUE)
    figure.supxlabel("Time from the event (s)")
    figure.supylabel(_signal(result.trace))


def _draw_responses(figure: Figure, result: EventKernels, names: Sequence[str]) -> None:
    for event, axes in group_panels(figure, names, titled=True).items():
        rows = result.responses[result.responses["event"] == event]
        _mark_zero(axes)
        axes.plot(rows.lag, rows.observed, color=INK, linewidth=2.4, label="recorded")
        axes.plot(rows.lag, rows.predicted, color=RED, linewidth=1.1, label="predicted")
    legend(figure)
    figure.supxlabel("Time from the event (s)")
    figure.supylabel(_signal(result.trace))


def _draw_trace(figure: Figure, trace: Trace) -> None:
    *raw, last = figure.subplots(len(trace.baselines) + 1, sharex=True, squeeze=False)[:, 0]
    minutes, step = trace.times / 60, max(len(trace.values) // _COLUMNS_DRAWN, 1)
    for axes, (name, baseline), colour in zip(raw, trace.baselines.items(), (GREEN, GREY), strict=False):
        _envelope(axes, minutes, trace.raw[name], step, colour)
        axes.plot(minutes[::step], baseline[::step], color=INK, linewidth=1)
        axes.set_title(shortened(name, 44) + (", the control" if colour == GREY else ", raw"))
    _envelope(last, minutes, trace.values, step, BLUE)
    last.set(title="Corrected" if raw else "", xlabel="Time (minutes)", ylabel=_signal(trace))


def _draw_excerpt(
    figure: Figure, result: EventKernels, start: float, events: pd.DataFrame, labels: Mapping[str, str]
) -> None:
    above, below = figure.subplots(2, sharex=True, height_ratios=(_TRACE_HEIGHT, rows_height(labels.values())))
    trace = result.trace
    shown = slice(*trace.samples([start, start + _EXCERPT_SECONDS]).clip(0))
    above.plot(trace.times[shown], trace.values[shown], color=GREY, linewidth=0.6, label="recorded")
    above.plot(trace.times[shown], result.predicted[shown], color=RED, linewidth=1.2, label="predicted")
    above.set_ylabel(_signal(trace))
    below.eventplot(
        [events["time"][events["event"] == name] for name in labels],
        colors=INK,
        lineoffsets=range(len(labels)),
        linelengths=0.6,
    )
    below.set_yticks(range(len(labels)), list(labels.values()))
    below.set(xlabel="Time (s)", ylim=(len(labels) - 0.5, -0.5))
    below.grid(axis="y")
    legend(figure)


def _envelope(axes: Axes, x: np.ndarray, y: np.ndarray, step: int, colour: str) -> None:
    """The range in each `step` samples, which looks like the whole trace and keeps its peaks."""
    starts = np.arange(0, len(y), step)
    low, high = np.minimum.reduceat(y, starts), np.maximum.reduceat(y, starts)
    axes.fill_between(x[starts], low, high, color=colour, linewidth=0.4)


def _mark_zero(axes: Axes) -> None:
    axes.axhline(0, color=PALE, linewidth=0.8)
    axes.axvline(0, color=PALE, linewidth=0.8)


def _signal(trace: Trace) -> str:
    return trace.unit if trace.baselines else "Signal"
