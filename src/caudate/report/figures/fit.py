"""The figures of a fit: each subject's estimates, the chains, and simulated beside observed behaviour."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from caudate.core.fields import ObservedColumn, declarations
from caudate.experiment.replay.simulate_trials import can_simulate
from caudate.fitting.joint_result import JointFit
from caudate.fitting.likelihoods.choices import ChoiceLikelihood
from caudate.fitting.likelihoods.signals import SignalLikelihood
from caudate.fitting.predictive import predictive_trials
from caudate.fitting.result import Fit
from caudate.report.drawing.behaviour import behaviour_plots
from caudate.report.drawing.groups import condition_plots, group_plots
from caudate.report.drawing.labels import distinct, row_pages, rows_height, wrapped
from caudate.report.drawing.observed import observed_plots
from caudate.report.drawing.panels import MOST_PANELS, panels, panels_size
from caudate.report.drawing.plot import Plot, paged, pages
from caudate.report.drawing.signals import drift_plots, signal_plots
from caudate.report.drawing.style import BLUE, GREY, INK, PALE, RED, WIDTH
from caudate.report.drawing.tied_signals import tied_signal_plots
from caudate.report.page import Page

_MOST_DRAWN = 300
_PAIR, _PAIR_WIDTH = ["first", "second"], 2.8
_SIMULATED_ROWS = 400_000
_FLAGS = {"on_bound": "on a bound", "two_modes": "two modes", "at_chance": "no better than chance"}


def plots(fit: Fit) -> Iterator[Plot]:
    likelihood = fit.likelihood
    caption = (
        "Each subject's estimate with its 90% interval, in ascending order. Red: on a bound, with two modes, or no "
        "better than chance. The line and its band are the mean of all subjects and its 90% interval."
    )
    yield from _by_parameter("estimates", caption, _draw_estimates, fit)
    yield from group_plots(fit)
    yield from condition_plots(fit)
    if len(pairs := fit.correlations):
        caption = (
            "The correlation of each pair of parameters in the population, with its 90% interval. It allows for the "
            "noise in each subject's estimates. Between the levels of a split parameter, it is the reliability."
        )
        name_of = dict(zip(fit.space.names, distinct(fit.space.names, 56), strict=True))
        labels = {row: _pair_label(name_of[one], name_of[other]) for row, one, other in pairs[_PAIR].itertuples()}
        parts = [
            (partial(_draw_correlations, pairs=pairs, labels=part), (WIDTH, 0.6 + rows_height(part.values())))
            for part in row_pages(labels)
        ]
        yield from paged("correlations", caption, parts)
    if isinstance(likelihood, ChoiceLikelihood) and can_simulate(likelihood.trials):
        count = int(np.clip(_SIMULATED_ROWS // len(likelihood.trials), 1, 10))
        simulations = cache(partial(predictive_trials, fit, count))
        yield from behaviour_plots(likelihood.trials, simulations, likelihood.doubt)
        for column in declarations(likelihood.cls, ObservedColumn):
            yield from observed_plots(likelihood.trials, column, simulations)
    if isinstance(likelihood, SignalLikelihood):
        yield from signal_plots(fit)
        yield from drift_plots(fit.trials)
    if isinstance(fit, JointFit):
        yield from tied_signal_plots(fit)
    if fit.method == "nuts":
        caption = (
            "The population's mean in each chain, draw by draw. Chains that have mixed look alike and do not drift."
        )
        yield from _by_parameter("chains", caption, _draw_chains, fit)


def add_details(fit: Fit, page: Page) -> None:
    """Name every flagged subject, since the summary lists only the first few, and say what was read."""
    flags = fit.subjects[list(_FLAGS)]
    if flags.any(axis=None):
        causes = [
            ", ".join(words for words, is_set in zip(_FLAGS.values(), row, strict=True) if is_set)
            for row in flags.to_numpy()
        ]
        page.heading("Flagged subjects")
        page.table(fit.subjects[["subject"]].assign(why=causes)[flags.any(axis=1)], whole=True)
    add_data(fit, page)


def add_data(fit: Fit, page: Page) -> None:
    if isinstance(fit.likelihood, ChoiceLikelihood):
        page.heading("What was read")
        page.summary(fit.likelihood.trials.describe())


def _by_parameter(name: str, caption: str, draw: Callable[..., None], fit: Fit) -> Iterator[Plot]:
    parts = pages(fit.space.names, MOST_PANELS)
    return paged(name, caption, [(partial(draw, fit=fit, names=part), panels_size(len(part))) for part in parts])


def _draw_estimates(figure: Figure, fit: Fit, names: Sequence[str]) -> None:
    means = fit.group[fit.group["statistic"] == "mean"].set_index("parameter")
    for axes, name in zip(panels(figure, names), names, strict=True):
        rows = fit.subjects.dropna(subset=name).sort_values(name, ignore_index=True)
        colours, is_crowd = np.where(rows[list(_FLAGS)].any(axis=1), RED, BLUE), len(rows) > _MOST_DRAWN
        low, high = (rows[fit.column(name, end)] for end in ("_low", "_high"))
        axes.axhspan(means["low"][name], means["high"][name], color=PALE, linewidth=0)
        axes.axhline(means["estimate"][name], color=GREY, linewidth=0.8)
        width, dot = np.clip(60 / max(len(rows), 1), 0.2, 1.2), 9 if len(rows) < 60 else 2
        axes.vlines(rows.index + 1, low, high, colours, linewidth=width, alpha=0.6, rasterized=is_crowd)
        axes.scatter(rows.index + 1, rows[name], dot, colours if dot > 2 else INK, zorder=3, rasterized=is_crowd)
        axes.set(xticks=[], xlim=(0.3, len(rows) + 0.7))
    figure.supxlabel("Subjects")


def _pair_label(first: str, second: str) -> str:
    """On one line if that fits, and otherwise each name begins a line."""
    (together,) = wrapped([f"{first} with {second}"], _PAIR_WIDTH)
    return "\n".join(wrapped([first, f"with {second}"], _PAIR_WIDTH)) if "\n" in together else together


def _draw_correlations(figure: Figure, pairs: pd.DataFrame, labels: Mapping[int, str]) -> None:
    axes, rows = figure.subplots(), pairs.loc[list(labels)]
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.hlines(rows.index, rows["low"], rows["high"], BLUE)
    axes.scatter(rows["estimate"], rows.index, 14, BLUE, zorder=3, clip_on=False)
    axes.set_yticks(rows.index, list(labels.values()))
    axes.set(xlim=(-1, 1), xticks=[-1, 0, 1], ylim=(max(labels) + 0.5, min(labels) - 0.5), xlabel="Correlation")
    axes.grid(axis="y")


def _draw_chains(figure: Figure, fit: Fit, names: Sequence[str]) -> None:
    draws = fit.estimates.inference_data.posterior["group_mean"].to_numpy()
    shown = np.arange(0, draws.shape[1], max(1, draws.shape[1] // _MOST_DRAWN))
    for name, axes in zip(names, panels(figure, names), strict=True):
        axes.plot(shown, draws[:, shown, fit.space.names.index(name)].T, linewidth=0.5, alpha=0.7)
    figure.supxlabel("Draw")
