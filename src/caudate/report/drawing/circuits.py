"""The figures of a brain circuit in an experiment: its activity, its scores in a task's tests, and its place fields."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from caudate.core.fields import Part, declarations
from caudate.experiment.simulation.curves import RunValues
from caudate.report.drawing.labels import legend, wrapped
from caudate.report.drawing.learning import MOST_LABELLED, RunGroup, best_setting, settings_of
from caudate.report.drawing.maps import cell_side, draw_cells, has_map
from caudate.report.drawing.plot import Plot, paged, pages
from caudate.report.drawing.style import COLOURS, GREY, WIDTH, band
from caudate.report.drawing.wiring import circuit_plot, damaged_parts

if TYPE_CHECKING:
    from caudate.experiment.conditioning.result import Conditioning
    from caudate.experiment.conditioning.session import SessionResult
    from caudate.experiment.simulation.result import Simulation

_DELTA = "Dopamine δ"
_MOST_POINTS, _N_FIELDS = 60, 6


def simulation_plots(learner: str, runs: Simulation) -> Iterator[Plot]:
    settings, groups = settings_of({learner: runs}), dict[str, list[RunGroup]]()
    for each in settings:
        groups.setdefault(each.swept.get("treatment", ""), []).append(each)
    best = list(map(best_setting, groups.values()))
    if runs.task.tests:
        caption = "The probability of a correct choice in the test after learning, with its 95% confidence interval."
        parts = [(partial(_draw_scores, settings=part), (WIDTH, 2.6)) for part in pages(settings, len(COLOURS))]
        crowd = [(partial(_draw_all_scores, runs=runs), (WIDTH, 2.6))]
        yield from paged("test", caption, parts if len(settings) <= MOST_LABELLED else crowd)
    if declarations(runs.learner.cls, Part):
        totals = dict(zip(runs.learner.signals, np.moveaxis(runs.state.activity, 2, 0), strict=True))
        totals = {_DELTA: runs.state.points["delta"]} | totals
        shows = "the activity of its structures over learning, as a mean per step"
        shows += f", for the best of the {len(settings):,} settings in each group" * (len(settings) > MOST_LABELLED)
        for part in pages(settings if len(settings) <= MOST_LABELLED else best, len(COLOURS)):
            panels = {name: partial(_draw_activity, sums, part) for name, sums in totals.items()}
            damaged = {each.label(): _damaged(each) for each in part}
            yield circuit_plot(runs.learner.cls, damaged, panels, runs.clock.capitalize(), shows)
    if "occupancy" in runs.learner.memories and hasattr(runs.learner.cls, "hippocampus") and has_map(runs.task):
        caption = "Place fields: for each ringed cell, its expected future occupancy from every other (a column of M)."
        size = (WIDTH, 2 * runs.task.layout.walls.shape[0] * _field_side(runs.task) + 0.3)
        for each in best:
            which = f" {each.label()}." * bool(each.label())
            yield Plot("place-fields", caption + which, partial(_draw_place_fields, setting=each), size)


def conditioning_plots(result: Conditioning) -> Iterator[Plot]:
    """The circuit of each model that declares parts, with all the groups that use its class."""
    for cls in dict.fromkeys(model.cls for model in result.models.values() if declarations(model.cls, Part)):
        for names in pages([name for name, model in result.models.items() if model.cls is cls], len(COLOURS)):
            yield _conditioning_plot(result, cls, names)


def _conditioning_plot(result: Conditioning, cls: type, names: Sequence[str]) -> Plot:
    models = {name * (len(result.models) > 1): result.models[name] for name in names}
    groups = {name: damaged_parts(cls, model.values, model.group.text) for name, model in models.items()}
    sessions = [result.sessions[name] for name in names]
    readers: dict[str, Any] = {_DELTA: lambda run: run.output.errors[:, 0]}
    for column, name in enumerate(sessions[0][0].spec.signals):
        if any(run.output.signals[:, column].any() for runs in sessions for run in runs):
            readers[name] = lambda run, column=column: run.output.signals[:, column]
    panels = {name: partial(_draw_trials, sessions, read) for name, read in readers.items()}
    moments = (
        "on each trial" if sessions[0][0].time_unit == "trial" else "at the outcome (solid) and at the cue (dotted)"
    )
    return circuit_plot(cls, groups, panels, "Trial", f"the activity of its structures {moments}")


def _draw_trials(
    sessions: list[list[SessionResult]],
    read: Callable[[SessionResult], np.ndarray],
    axes: Axes,
    group: int,
    colour: Any,
) -> None:
    runs = sessions[group]
    trials = 1 + np.arange(len(runs[0].session))
    axes.plot(trials, np.mean([each.at_outcome(read(each)) for each in runs], axis=0), color=colour, linewidth=1)
    if runs[0].time_unit != "trial":
        axes.plot(trials, np.mean([each.at_cue(read(each)) for each in runs], axis=0), ":", color=colour)


def _damaged(setting: RunGroup) -> list[str]:
    runs, swept = setting.runs, setting.swept
    treatment = runs.settings["treatments"][swept["treatment"]] if "treatment" in swept else ""
    return damaged_parts(runs.learner.cls, {**runs.settings["params"], **swept}, treatment)


def _draw_activity(sums: np.ndarray, settings: Sequence[RunGroup], axes: Axes, line: int, colour: Any) -> None:
    state, rows = settings[line].runs.state, settings[line].rows
    starts = np.arange(0, len(state.point_ends), -(-len(state.point_ends) // _MOST_POINTS))
    binned = (np.add.reduceat(each[rows], starts, axis=1) for each in (sums, state.points["steps"]))
    (mean,), (margin,) = RunValues.per_step(*binned).by_setting(state.runs_each)
    x = np.maximum.reduceat(state.point_ends, starts)
    band(axes, x, mean, mean - margin, mean + margin, color=colour, linewidth=1)


def _scores(runs: Simulation) -> tuple[np.ndarray, np.ndarray]:
    """Means and margins, as (settings, tests)."""
    return RunValues(np.column_stack(list(runs.scores.values()))).by_setting(runs.state.runs_each)


def _draw_scores(figure: Figure, settings: Sequence[RunGroup]) -> None:
    axes, runs, width = figure.subplots(), settings[0].runs, 0.8 / len(settings)
    mean, margin = _scores(runs)
    for k, (setting, colour) in enumerate(zip(settings, COLOURS, strict=False)):
        x = np.arange(len(runs.scores)) + (k + 0.5) * width - 0.4
        axes.bar(x, mean[setting.number], 0.9 * width, yerr=np.nan_to_num(margin[setting.number]), color=colour)
    axes.axhline(0.5, color=GREY, linewidth=0.8, linestyle="--")
    tests = wrapped([name.replace("_", " ") for name in runs.scores], 4.4 / len(runs.scores))
    axes.set_xticks(range(len(tests)), tests)
    axes.set(ylabel="Probability correct", ylim=(0, 1))
    if settings[0].label():
        legend(figure, axes.patches[:: len(runs.scores)], [each.label() for each in settings])


def _draw_all_scores(figure: Figure, runs: Simulation) -> None:
    axes = figure.subplots()
    for name, mean, margin in zip(runs.scores, *(each.T for each in _scores(runs)), strict=True):
        axes.errorbar(
            range(len(mean)), mean, np.nan_to_num(margin), fmt=".", linewidth=0.5, label=name.replace("_", " ")
        )
    axes.set(xlabel="Setting number", ylabel="Probability correct", ylim=(0, 1))
    legend(figure)


def _field_side(task: Any) -> float:
    return cell_side(task.layout, WIDTH / 3 - 0.15, 2.4)


def _draw_place_fields(figure: Figure, setting: RunGroup) -> None:
    """Where each action has its own successor matrix, the preferred action's is used."""
    runs, task = setting.runs, setting.runs.task
    occupancy = runs.memory["occupancy"][setting.rows]
    if occupancy.ndim == 4:
        occupancy = np.take_along_axis(occupancy, runs.policy[setting.rows, :, None, None], axis=2)[:, :, 0]
    fields, terminal = occupancy.mean(axis=0), task.terminal_mask
    field_size = np.where(terminal, 0, fields.sum(axis=0) - fields.diagonal())
    visited = np.flatnonzero(~terminal & (field_size >= 0.25 * field_size.max()))
    shown = np.unique(visited[np.linspace(0, len(visited) - 1, _N_FIELDS).round().astype(int)])
    for axes, state in zip(figure.subplots(2, _N_FIELDS // 2).flat, [*shown, *[None] * _N_FIELDS], strict=False):
        axes.set_axis_off()
        if state is not None:
            draw_cells(axes, task.layout, np.where(terminal, np.nan, fields[:, state]), _field_side(task))
            axes.plot(*task.layout.cells[state][::-1], "o", markerfacecolor="none", markeredgecolor="white")
