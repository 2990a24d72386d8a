"""A fit's estimates by what its design tells apart: groups of subjects, animals, and conditions within subjects."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from caudate.fitting.likelihoods.base import FreeParameter
from caudate.fitting.result import Fit
from caudate.report.drawing.labels import CHARACTER, LINE, MOST_NAMED, distinct, row_pages, rows_height, wrapped
from caudate.report.drawing.panels import MOST_PANELS, panels, panels_size
from caudate.report.drawing.plot import Plot, numbered_apart, paged, pages
from caudate.report.drawing.style import BLUE, GREY, WIDTH

_MOST_DRAWN = 300
_ACROSS, _NAME_WIDTH, _MARGIN = 2, 1.6, 0.6
_KEY = "Blue: its mean, with the 90% interval."


def group_plots(fit: Fit) -> Iterator[Plot]:
    """The figures "groups" and "animals", where the fit has them."""
    if (population := fit.estimates.population) is None:
        return
    columns = dict.fromkeys(term.column for term in population.terms if term.level is not None)
    yield from numbered_apart(plot for column in columns for plot in _by_column(fit, column))
    if fit.animals is not None:
        codes, _ = pd.factorize(fit.likelihood.covariate(str(population.nested_in)))
        caption = f"Each {population.nested_in}'s parameters. Grey: its sessions. {_KEY}"
        means = fit.animals.rename(columns={"animal": "level"})
        yield from _by_level("animals", caption, fit, np.array(population.animals)[codes], means)


def _by_column(fit: Fit, column: str) -> Iterator[Plot]:
    assert fit.estimates.population
    terms = [term for term in fit.estimates.population.terms if term.column == column]
    levels = [terms[0].reference, *(term.level for term in terms)]
    _, codes = np.unique(fit.likelihood.covariate(column), return_inverse=True)
    named = fit.group["statistic"].map({f"mean in {column} {level}": level for level in levels})
    caption = (
        f"The parameters in each group of {column}. Grey: its subjects. {_KEY} Pooling draws the subjects towards "
        "their group's mean, so judge a difference by its own interval in the summary."
    )
    means = fit.group.assign(level=named).dropna(subset="level")
    return _by_level("groups", caption, fit, np.array(levels)[codes], means)


def _by_level(name: str, caption: str, fit: Fit, level_of: np.ndarray, means: pd.DataFrame) -> Iterator[Plot]:
    """`level_of` has each subject's level; `means` has a row for each parameter and level."""
    levels = means["level"].unique()
    labels = dict(zip(levels, wrapped(levels, _NAME_WIDTH), strict=True))
    draw = partial(_draw_levels, fit=fit, level_of=level_of, means=means.set_index(["parameter", "level"]))
    parts = [
        (partial(draw, names=names, labels=rows), (WIDTH, 0.7 + rows_height(rows.values())))
        for names in pages(list(means["parameter"].unique()), _ACROSS)
        for rows in row_pages(labels)
    ]
    return paged(name, caption, parts)


def _draw_levels(
    figure: Figure, fit: Fit, level_of: np.ndarray, means: pd.DataFrame, names: Sequence[str], labels: Mapping[str, str]
) -> None:
    titles = wrapped(names, (WIDTH - _NAME_WIDTH - 0.3) / len(names) - 0.15, 4)
    figure.set_figheight(figure.get_figheight() + LINE * max(title.count("\n") for title in titles))
    found, rows = figure.subplots(1, len(names), sharey=True, squeeze=False)[0], np.arange(len(labels))
    for axes, name, title in zip(found, names, titles, strict=True):
        for row, level in enumerate(labels):
            own = fit.subjects[name][level_of == level]
            heights = row + np.linspace(0.1, 0.45, len(own) + 2)[1:-1]
            axes.plot(own, heights, ".", color=GREY, markersize=3, alpha=0.7, rasterized=len(level_of) > _MOST_DRAWN)
        table = means.loc[[(name, level) for level in labels]]
        axes.hlines(rows, table["low"], table["high"], BLUE)
        axes.plot(table["estimate"], rows, "o", color=BLUE)
        axes.set(title=title, xmargin=0.08, ylim=(len(rows) - 0.4, -0.4))
        axes.locator_params(axis="x", nbins=3)
    found[0].set_yticks(rows, list(labels.values()))


def condition_plots(fit: Fit) -> Iterator[Plot]:
    """A panel for each split parameter of which some subject met several levels."""
    levels: dict[str, list[FreeParameter]] = {}
    for each in fit.space.free_parameters:
        levels.setdefault(each.parameter, []).append(each)
    paired = [own for own in levels.values() if fit.subjects[[each.name for each in own]].count(axis=1).max() > 1]
    caption = (
        "Each subject's estimates in each condition, joined by a grey line. Blue: the mean, with its 90% interval. "
        "Pooling makes the lines look alike, so judge a difference by its own interval in the summary."
    )
    is_crowded = any(_width_of_levels(own) > WIDTH / 3 - _MARGIN for own in paired)
    parts = [
        (partial(_draw_conditions, fit=fit, paired=part), (WIDTH, 2.7) if is_crowded else panels_size(len(part)))
        for part in pages(paired, 1 if is_crowded else MOST_PANELS)
    ]
    return paged("conditions", caption, parts)


def _width_of_levels(own: Sequence[FreeParameter]) -> float:
    return CHARACTER * len(own) * max(len(str(each.level)) + 1 for each in own)


def _draw_conditions(figure: Figure, fit: Fit, paired: Sequence[list[FreeParameter]]) -> None:
    means = fit.group[fit.group["statistic"] == "mean"].set_index("parameter")
    rows = fit.subjects.iloc[:: max(1, len(fit.subjects) // _MOST_DRAWN)]
    room = figure.get_figwidth() / min(len(paired), 3) - _MARGIN
    for axes, own in zip(panels(figure, [own[0].parameter for own in paired]), paired, strict=True):
        names, places = [each.name for each in own], np.arange(len(own))
        axes.plot(places, rows[names].to_numpy().T, ".-", color=GREY, linewidth=0.6, markersize=3, alpha=0.5)
        axes.vlines(places, means["low"][names], means["high"][names], BLUE, linewidth=2, zorder=3)
        axes.plot(places, means["estimate"][names], "o-", color=BLUE, zorder=3)
        axes.set(xlabel=wrapped([own[0].column], room)[0], xlim=(-0.5, len(own) - 0.5))
        levels = [str(each.level) for each in own]
        if _width_of_levels(own) <= room:
            axes.set_xticks(places, levels)
            continue
        if room / len(own) > 12 * CHARACTER:
            axes.set_xticks(places, labels := wrapped(levels, room / len(own) - CHARACTER, 5))
            height = LINE * max(label.count("\n") for label in labels)
        else:
            step = -(-len(own) // MOST_NAMED)
            axes.set_xticks(places[::step], labels := distinct(levels, 36)[::step], rotation=90)
            height = CHARACTER * max(map(len, labels))
        figure.set_figheight(figure.get_figheight() + height)
