"""Learning curves with their confidence bands, and the summary of a sweep, for one learner or several."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter, SymmetricalLogLocator

from caudate.experiment.simulation.curves import RunValues, measure, measure_names, overall_measure
from caudate.experiment.simulation.result import Simulation
from caudate.report.drawing.labels import legend, row_pages, rows_height, wrapped
from caudate.report.drawing.plot import Plot, paged, pages
from caudate.report.drawing.style import BLUE, COLOURS, SEQUENTIAL, WIDTH, band, line_look

LABELS = {
    "reward": "Reward per step",
    "return": "Reward per episode",
    "length": "Steps per episode",
    "optimal": "Optimal actions",
    "prediction_error": "Prediction error δ per step",
    "surprise": "Size of the error |δ| per step",
    "error": "Error in the values (RMS)",
    "squared_error": "Mean squared error",
    "total_reward": "Reward so far",
    "total_episodes": "Episodes so far",
}
MOST_LABELLED = 48
"""Settings. Beyond this many, all share one figure, where colour stands for a parameter."""
_SYMBOLS = {"alpha": "α", "beta": "β", "gamma": "γ", "epsilon": "ε", "lambda": "λ", "kappa": "κ"}
_MOST_SWEPT_LINES, _MOST_POINTS = 12, 1000
_LOGARITHMIC_SPAN = 15  # A curve whose peak is this many times its median gets a logarithmic axis.

Learners = Mapping[str, Simulation]
"""By label. A lone learner's is ""."""


class RunGroup(NamedTuple):
    """One setting of one learner."""

    learner: str
    runs: Simulation
    number: int

    @property
    def rows(self) -> slice:
        return slice(self.number * self.runs.state.runs_each, (self.number + 1) * self.runs.state.runs_each)

    @property
    def swept(self) -> dict[str, Any]:
        return {name: values[self.rows.start] for name, values in self.runs.swept.items()}

    def label(self, without: str = "") -> str:
        values = {name: value for name, value in self.swept.items() if name != without}
        group = values.pop("treatment", "")
        numbers = (f"{_SYMBOLS.get(name, name)} = {_format_value(value)}" for name, value in values.items())
        return ", ".join(filter(None, [self.learner, *numbers, group]))

    def curve(self, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The times at which a measure is known, and its mean and margin there."""
        state, points = self.runs.state, self.runs.state.points[self.rows]
        is_total = name.startswith("total_")
        values = RunValues(points[name[6:]].cumsum(axis=1, dtype=float)) if is_total else measure(points, name)
        (mean,), (margin,) = values.by_setting(state.runs_each)
        known = np.flatnonzero(~np.isnan(mean))
        if name == "squared_error" and len(known) > _MOST_POINTS:  # It is drawn against the logarithm of time.
            known = known[np.unique(np.geomspace(1, len(known), _MOST_POINTS).round().astype(int)) - 1]
        return state.point_ends[known], mean[known], margin[known]


def settings_of(learners: Learners) -> list[RunGroup]:
    return [RunGroup(label, runs, k) for label, runs in learners.items() for k in range(len(runs.state.solution_of))]


def only_predicts(runs: Simulation) -> bool:
    """Whether the actions came from a fixed policy, so that only the predictions could improve."""
    has_policy = runs.settings["policy"] is not None or ("given_policy" in runs.learner.data and not runs.has_q)
    return runs.settings["choice"] == "random" or has_policy


def has_measure(learners: Learners, name: str) -> Learners:
    """The learners that have a measure."""
    return {label: runs for label, runs in learners.items() if name in measure_names(runs.state)}


def performance_measures(runs: Simulation) -> list[str]:
    """The measures that say how well this task was done, leaving out those that cannot change."""
    points = runs.state.points
    is_finished = runs.setting_means(points["episodes"]) > 0
    if points["length"].sum() == points["episodes"].sum() or is_finished.mean() < 0.5:
        return ["reward"]
    varying = [name for name in ("return", "length") if _varies(measure(points, name).values)]
    return varying or ["return"]


def best_setting(settings: Sequence[RunGroup]) -> RunGroup:
    """The one with the highest final return, then reward per step; for a fixed policy, the least error."""
    runs, numbers = settings[0].runs, [each.number for each in settings]
    if len(settings) == 1:
        return settings[0]
    if only_predicts(runs) and "final_error" in runs.runs:
        return settings[int(runs.setting_means(runs.runs["final_error"].to_numpy())[numbers].argmin())]
    final = runs.setting_means(runs.runs[["final_reward", "final_return"]].fillna(-np.inf).to_numpy())
    return settings[np.lexsort(final[numbers].T)[-1]]


def curve_plots(learners: Learners, name: str, subject: str, shown: Sequence[str]) -> Iterator[Plot]:
    """Some measures over time, in a panel each."""
    settings, size = settings_of(learners), _size(len(shown))
    if len(settings) > MOST_LABELLED:
        caption = f"{subject}: a line for each of the {len(settings):,} settings."
        yield Plot(name, caption, partial(_draw_crowd, settings=settings, shown=shown), size)
        return
    parts = [(partial(_draw_curves, settings=part, shown=shown), size) for part in pages(settings, len(COLOURS))]
    yield from paged(name, f"{subject}{_sample_note(learners)}.", parts)


def sweep_plots(learners: Learners) -> Iterator[Plot]:
    """Each setting's mean over the whole run, against the number that takes the most values, or else by name."""
    first, settings = next(iter(learners.values())), settings_of(learners)
    errors = ["error"] * (len(has_measure(learners, "error")) == len(learners))
    shown = errors if errors and only_predicts(first) else [*performance_measures(first)[:1], *errors]
    means = {
        label: {name: overall_measure(runs.state, name).by_setting(runs.state.runs_each) for name in shown}
        for label, runs in learners.items()
    }

    def read(part: Sequence[RunGroup], name: str) -> np.ndarray:
        return np.array([[each[setting.number] for each in means[setting.learner][name]] for setting in part]).T

    caption = f"Each setting, averaged over the whole of learning{_sample_note(learners)}."
    x_names = {label: _most_varied(runs) for label, runs in learners.items()}
    if not all(x_names.values()):
        draw = partial(_draw_by_name, shown=shown, read=read)
        names = dict(enumerate(wrapped([each.label() for each in settings], 1.8)))
        parts = [
            (
                partial(draw, settings=[settings[k] for k in part], labels=list(part.values())),
                (WIDTH, 0.8 + rows_height(part.values())),
            )
            for part in row_pages(names)
        ]
        yield from paged("sweep", caption, parts)
        return
    lines: dict[str, list[RunGroup]] = {}
    for each in sorted(settings, key=lambda each: each.swept[x_names[each.learner]]):
        label = "" if each.runs.settings.get("cohort") else each.label(without=x_names[each.learner])
        lines.setdefault(label or each.learner, []).append(each)
    order = {(each.learner, each.number): place for place, each in enumerate(settings)}
    labels = sorted(lines, key=lambda label: order[lines[label][0].learner, lines[label][0].number])
    draw = partial(_draw_sweep, shown=shown, x_names=x_names, read=read)
    parts = [
        (partial(draw, lines={label: lines[label] for label in part}), _size(len(shown)))
        for part in pages(labels, _MOST_SWEPT_LINES)
    ]
    yield from paged("sweep", caption, parts)


def _most_varied(runs: Simulation) -> str:
    numeric = [name for name, values in runs.swept.items() if values.dtype.kind in "iuf"]
    return max(numeric, key=lambda name: len(np.unique(runs.swept[name])), default="")


def _draw_curves(figure: Figure, settings: Sequence[RunGroup], shown: Sequence[str]) -> None:
    for axes, name in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
        for place, setting in enumerate(settings):
            x, y, margin = setting.curve(name)
            band(axes, x, y, y - margin, y + margin, **line_look(place), linewidth=1.2, marker="o" * (len(x) <= 12))
        _set_time_axis(axes, settings[0].runs, logarithmic=name == "squared_error")
        _set_y_axis(axes, name)
    if settings[0].label():
        legend(figure, axes.lines, [each.label() for each in settings])


def _draw_crowd(figure: Figure, settings: Sequence[RunGroup], shown: Sequence[str]) -> None:
    runs = settings[0].runs
    coloured = _most_varied(runs) if all(each.runs is runs for each in settings) else ""
    for axes, name in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
        lines = [np.column_stack(each.curve(name)[:2]) for each in settings]
        drawn = LineCollection(lines, linewidths=0.6, cmap=SEQUENTIAL, rasterized=True)
        drawn.set_array([each.swept[coloured] if coloured else place for place, each in enumerate(settings)])
        axes.add_collection(drawn)
        axes.autoscale()
        _set_time_axis(axes, runs, logarithmic=name == "squared_error")
        _set_y_axis(axes, name, np.concatenate(lines)[:, 1])
    figure.colorbar(drawn, label=_SYMBOLS.get(coloured, coloured) or "Setting number")


Reader = Callable[[Sequence[RunGroup], str], np.ndarray]
"""Gives the means and the margins of a measure."""


def _draw_sweep(
    figure: Figure, lines: Mapping[str, list[RunGroup]], shown: Sequence[str], x_names: Mapping[str, str], read: Reader
) -> None:
    xs = [np.array([each.swept[x_names[each.learner]] for each in part]) for part in lines.values()]
    every_x = np.concatenate(xs)
    for axes, name in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
        for place, (x, part) in enumerate(zip(xs, lines.values(), strict=True)):
            y, margin = read(part, name)
            band(axes, x, y, y - margin, y + margin, **line_look(place), marker="o", markersize=2.5)
        axes.set_xlabel(", ".join(dict.fromkeys(_SYMBOLS.get(each, each) for each in x_names.values())))
        if every_x.min() > 0 and np.median(every_x) < every_x.max() / 5:
            axes.set_xscale("log")
        _set_y_axis(axes, name)
    if any(lines):
        legend(figure, axes.lines, list(lines))


def _draw_by_name(
    figure: Figure, settings: Sequence[RunGroup], labels: Sequence[str], shown: Sequence[str], read: Reader
) -> None:
    rows = np.arange(len(settings))
    for axes, name in zip(figure.subplots(1, len(shown), sharey=True, squeeze=False)[0], shown, strict=True):
        mean, margin = read(settings, name)
        axes.errorbar(mean, rows, xerr=np.nan_to_num(margin), fmt="o", color=BLUE)
        axes.set_yticks(rows, labels)
        axes.set(xlabel=wrapped([LABELS[name]], 3.0 / len(shown))[0], ylim=(len(rows) - 0.5, -0.5), xmargin=0.1)
        axes.locator_params(axis="x", nbins=3)
        axes.grid(axis="y")


def _set_time_axis(axes: Axes, runs: Simulation, *, logarithmic: bool) -> None:
    axes.set_xlabel(runs.clock.capitalize())
    if logarithmic:
        axes.set_xscale("log")
        return
    axes.set_xlim(-0.02 * runs.state.point_ends[-1], None)
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 2.5, 5, 10]))
    if runs.state.point_ends[-1] >= 10_000:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _set_y_axis(axes: Axes, name: str, means: np.ndarray | None = None) -> None:
    """Label the vertical axis, and keep a few huge early values from flattening the rest."""
    axes.set_ylabel(LABELS[name])
    axes.grid(axis="y")
    if name == "optimal":
        axes.set_ylim(0, 1.02)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        return
    means = np.concatenate([np.asarray(line.get_ydata(), float) for line in axes.lines]) if means is None else means
    means = means[np.isfinite(means)]
    if name == "prediction_error" or not len(means) or not ((means > 0).all() or (means < 0).all()):
        return
    least, typical, most = np.percentile(np.abs(means), [0, 50, 100])
    if most > _LOGARITHMIC_SPAN * typical and least > most * 1e-9:
        axes.set_yscale("symlog", linthresh=least / 100)
        axes.set_ylim(*sorted(np.sign(means[0]) * np.array([least / 1.3, most * 1.3])))
        steps = (1, 2, 5) if most < 300 * least else (1,)
        axes.yaxis.set_major_locator(SymmetricalLogLocator(base=10, linthresh=least / 100, subs=steps))


def _varies(values: np.ndarray) -> bool:
    return bool(np.nanmin(values) < np.nanmax(values))


def _sample_note(learners: Learners) -> str:
    n_runs = next(iter(learners.values())).state.runs_each
    return ", in a single run" if n_runs == 1 else f": the mean of {n_runs:,} runs, with its 95% confidence interval"


def _size(n_panels: int) -> tuple[float, float]:
    return (4.8, 2.9) if n_panels == 1 else (WIDTH, 2.5)


def _format_value(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
