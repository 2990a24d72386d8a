"""Dopamine within a trial: rasters as Schultz drew them, traces of groups or models together, and a heat map."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import offset_copy

from caudate.experiment.conditioning.readouts import spike_times
from caudate.experiment.conditioning.result import Conditioning
from caudate.experiment.conditioning.session import SessionResult
from caudate.report.drawing.labels import LINE, legend, wrapped
from caudate.report.drawing.panels import MOST_PANELS, group_panels, panels, panels_size
from caudate.report.drawing.plot import Plot, paged, pages
from caudate.report.drawing.style import BLUE, DIVERGING, GREY, INK, PALE, RED, WIDTH, line_styles
from caudate.tasks.designs.design import TrialType

_MOST_ROWS, _MOST_COLUMNS, _MOST_LINES, _REPEATS, _MOST_PIXELS = 6, 3, 6, 20, 1000
_KEY = "Triangles mark the cues and circles the outcomes, filled for a reward and open for none."


class ExampleTrial(NamedTuple):
    trial_type: TrialType
    errors: np.ndarray


Examples = Mapping[str, Mapping[str, ExampleTrial]]
"""By group and title."""


def dopamine_plots(result: Conditioning) -> tuple[Iterator[Plot], ...]:
    """The rasters, the traces of the error and of a sensor, and the heat maps."""
    examples, groups = {group: _examples(runs) for group, runs in result.sessions.items()}, list(result.sessions)
    rasters, traces = [], []
    for part in pages(groups, _MOST_COLUMNS):
        for rows in pages(range(max(len(examples[group]) for group in part)), _MOST_ROWS):
            shown = {group: dict(list(examples[group].items())[rows[0] : rows[-1] + 1]) for group in part}
            size = min(WIDTH, 2.2 + 2.2 * len(part)), 0.6 + 1.3 * len(rows)
            rasters.append((partial(_draw_rasters, result=result, examples=shown), size))
    for part in pages(groups, _MOST_LINES):
        shown = {group: examples[group] for group in part}
        for titles in pages(list(dict.fromkeys(title for each in shown.values() for title in each)), MOST_PANELS):
            traces.append(
                (partial(_draw_traces, result=result, examples=shown, titles=titles), panels_size(len(titles)))
            )
    maps = [(partial(_draw_heat_maps, result=result, groups=part), panels_size(len(part))) for part in pages(groups, 4)]
    firing = (
        f"Firing rate on the first trial and on the last of each type, under {_REPEATS} simulated spike trains. "
        "Red is a burst above the resting rate, and blue a dip below it. A blue band marks a dip of over a third."
    )
    sensed = [(partial(draw, photometry=True), size) for draw, size in traces]
    return (
        paged("rasters", f"{firing} {_KEY}", rasters),
        paged("dopamine", f"The prediction error on the first trial and on the last of each type. {_KEY}", traces),
        paged("photometry", f"The same errors as a dopamine sensor would show them. {_KEY}", sensed),
        paged("heat-map", "The prediction error at each moment of each trial: bursts in red and dips in blue.", maps),
    )


def _examples(runs: list[SessionResult]) -> dict[str, ExampleTrial]:
    """The first trial and the last of each type, averaged over runs."""
    found: dict[str, list[ExampleTrial]] = {}
    for run in runs:
        types, sequence, last = run.session.types, run.session.sequence, run.last_trials()
        first = {} if 0 in last.values() else {f"first {types[sequence[0]].title}": 0}
        titled = first | {("" if name[0] == "#" else "last ") + name: k for name, k in last.items()}
        for title, trial in titled.items():
            found.setdefault(title, []).append(ExampleTrial(types[sequence[trial]], run.dopamine[trial]))
    return {
        title: ExampleTrial(each[0].trial_type, np.mean([one.errors for one in each], axis=0))
        for title, each in found.items()
    }


def _mark_events(axes: Axes, trial_type: TrialType) -> None:
    """Below the axis, where they hide nothing."""
    outcomes = [reward.time for reward in trial_type.rewards] or [trial_type.due]
    onsets = [cue.on for cue in trial_type.cues]
    below = offset_copy(axes.get_xaxis_transform(), axes.figure, y=-4, units="points")  # type: ignore[arg-type]
    for times, marker, filled in ((onsets, "^", True), (outcomes, "o", bool(trial_type.rewards))):
        style: dict[str, Any] = {"color": INK, "markerfacecolor": INK if filled else "white", "ms": 5, "zorder": 5}
        for time in times:
            axes.plot(time, 0, marker, transform=below, clip_on=False, scaley=False, **style)
    axes.tick_params(axis="x", pad=5)


def _draw_rasters(figure: Figure, result: Conditioning, examples: Examples) -> None:
    n_rows, room = max(map(len, examples.values())), (figure.get_figwidth() - 0.7) / len(examples) - 0.15
    grid = figure.subplots(n_rows, len(examples), sharex=True, sharey=True, squeeze=False)
    rates = [result.instrument.firing_rate(each.errors) for trials in examples.values() for each in trials.values()]
    top, headings = 1.1 * np.max(rates) or 1.0, wrapped(examples, room, 4)
    for column, heading, trials in zip(grid.T, headings, examples.values(), strict=True):
        for row, (axes, title, example) in enumerate(zip(column, wrapped(trials, room), trials.values(), strict=False)):
            _draw_raster(axes, result, example, top, row)
            axes.set_title(f"{heading}\n" * (len(result.sessions) > 1 and row == 0) + title)
        for axes in column[len(trials) :]:
            axes.set_axis_off()
    n_breaks = sum(max(axes.get_title("left").count("\n") for axes in row) for row in grid)
    figure.set_figheight(figure.get_figheight() + LINE * n_breaks)
    ticks = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(0, top)
    grid[0, 0].set(ylim=(0, 1.7 * top), yticks=[0, max(tick for tick in ticks if tick <= top)])
    figure.supxlabel("Time (s)")
    figure.supylabel("Spikes a second")


def _draw_raster(axes: Axes, result: Conditioning, example: ExampleTrial, top: float, seed: int) -> None:
    times, step, resting = result.times, result.design.timing.step, result.instrument.baseline
    rates, edges = result.instrument.firing_rate(example.errors), np.append(times, times[-1] + step)
    axes.stairs(np.minimum(rates, resting), edges, fill=True, color=GREY, alpha=0.45)
    axes.stairs(np.maximum(rates, resting), edges, baseline=resting, fill=True, color=RED)
    axes.stairs(np.minimum(rates, resting), edges, baseline=resting, fill=True, color=BLUE)
    dips = np.where(rates < resting * 2 / 3, 1.7 * top, 0)
    axes.stairs(dips, edges, fill=True, color=BLUE, alpha=0.25, zorder=0, label="dips")
    # Beyond a spike a millisecond, a raster is black anyway.
    trains = spike_times(np.tile(np.minimum(rates, 1000), (_REPEATS, 1)), times, step, seed)
    rows = np.repeat(top * (1.05 + 0.63 * np.arange(_REPEATS) / _REPEATS), list(map(len, trains)))
    axes.plot(np.concatenate(trains), rows, "|", color=INK, markersize=1.3, markeredgewidth=0.7)
    _mark_events(axes, example.trial_type)
    axes.spines["left"].set_bounds(0, top)


def _draw_traces(
    figure: Figure, result: Conditioning, examples: Examples, titles: Sequence[str], photometry: bool = False
) -> None:
    drawn, step = {}, result.design.timing.step
    for title, axes in group_panels(figure, titles, titled=True).items():
        axes.axhline(0, color=PALE, linewidth=0.8)
        _mark_events(axes, next(trials[title].trial_type for trials in examples.values() if title in trials))
        for (group, trials), style in zip(examples.items(), line_styles(len(examples)), strict=True):
            if title in trials:
                trace = result.instrument.photometry(trials[title].errors, step) if photometry else trials[title].errors
                drawn[group] = axes.plot(result.times, trace, **style)[0]
    if len(result.sessions) > 1:
        legend(figure, list(drawn.values()), drawn)
    figure.supxlabel("Time (s)")
    figure.supylabel("Sensor signal" if photometry else "Prediction error")


def _draw_heat_maps(figure: Figure, result: Conditioning, groups: Sequence[str]) -> None:
    times, half = result.times, result.design.timing.step / 2
    maps: dict[str, Any] = {
        group: sum(each.dopamine for each in result.sessions[group]) / len(result.sessions[group]) for group in groups
    }
    limit = max(np.abs(each).max() for each in maps.values()) or 1.0
    found = panels(figure, groups if len(result.sessions) > 1 else [""])
    for axes, errors in zip(found, maps.values(), strict=True):
        extent = times[0] - half, times[-1] + half, len(errors) + 0.5, 0.5
        shown = errors[:: max(1, len(errors) // _MOST_PIXELS)]
        image = axes.imshow(shown, DIVERGING, vmin=-limit, vmax=limit, aspect="auto", extent=extent)
        axes.set_xlabel("Time (s)")
    figure.colorbar(image, ax=found, label="Prediction error", location="bottom", shrink=0.6, aspect=30)
    figure.set_figheight(figure.get_figheight() + 0.6)
    figure.supylabel("Trial")
