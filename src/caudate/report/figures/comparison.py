"""The figures of a comparison: the distance from a ceiling, each criterion, and each subject's likely model."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from caudate.fitting.comparison_result import Comparison
from caudate.report.drawing.labels import name_ticks, row_pages, rows_height, wrapped
from caudate.report.drawing.plot import Plot, paged
from caudate.report.drawing.style import BLUE, GREY, SMALL, WIDTH
from caudate.report.figures.fit import add_data
from caudate.report.page import Page

_MOST_NAMED = 18
_CRITERIA = {"log_evidence": "Log evidence", "held_out": "Held-out", "bic": "BIC", "aic": "AIC"}


def plots(comparison: Comparison) -> Iterator[Plot]:
    models = list(comparison.models["model"])
    labels = dict(zip(models, wrapped(models, 1.9), strict=True))
    if comparison.ceiling:
        caption = (
            f"How far each model's held-out log-likelihood lies below that of the ceiling, {comparison.ceiling}, with "
            "two paired standard errors; and the same for each subject. Ceilings are grey."
        )
        draw = partial(_draw_ceiling, comparison=comparison)
        parts = [(partial(draw, labels=part), (WIDTH, 1.1 + rows_height(part.values()))) for part in row_pages(labels)]
        yield from paged("ceiling", caption, parts)
    if not comparison.selection:
        return
    labels = {name: label for name, label in labels.items() if name in comparison.fits}
    caption = (
        "How far each model falls short of the best, by each criterion; and the protected exceedance probability "
        "that it is the commonest among subjects."
    )
    draw = partial(_draw_models, comparison=comparison)
    parts = [
        (partial(draw, labels=part), (WIDTH, 1.2 + 2 * rows_height(part.values()))) for part in row_pages(labels, 4)
    ]
    yield from paged("models", caption, parts)
    draw = partial(_draw_subjects, comparison=comparison, attribution=comparison.selection.attribution)
    parts = [(partial(draw, labels=part), (WIDTH, 1.2 + rows_height(part.values()))) for part in row_pages(labels)]
    yield from paged("subjects", "The probability that each subject follows each model.", parts)


def add_details(comparison: Comparison, page: Page) -> None:
    if comparison.fits:
        add_data(next(iter(comparison.fits.values())), page)


def _draw_ceiling(figure: Figure, comparison: Comparison, labels: Mapping[str, str]) -> None:
    table, y = comparison.models[comparison.models["model"].isin(list(labels))], np.arange(len(labels))
    colours = [BLUE if name in comparison.fits else GREY for name in table["model"]]
    in_all, by_subject = figure.subplots(1, 2, sharey=True)
    in_all.barh(y, table["shortfall"], 0.6, xerr=2 * table["shortfall_se"], color=colours)
    top = comparison.scores[str(comparison.ceiling)]
    for row, name in enumerate(table["model"]):
        gaps = (top - comparison.scores[name]).sum(axis=1)
        heights = row + np.linspace(-0.25, 0.25, len(gaps) + 2)[1:-1]
        by_subject.plot(gaps, heights, ".", color=colours[row], alpha=0.6, rasterized=len(gaps) > 500)
    for axes, title in ((in_all, "All subjects"), (by_subject, "Each subject")):
        axes.axvline(0, color=GREY, linewidth=0.7)
        axes.set_title(title)
        axes.locator_params(axis="x", nbins=3)
    figure.supxlabel("Log-likelihood below the ceiling")
    in_all.set_yticks(y, list(labels.values()))
    in_all.invert_yaxis()


def _draw_models(figure: Figure, comparison: Comparison, labels: Mapping[str, str]) -> None:
    table, rows = comparison.models.set_index("model").loc[list(comparison.fits)].dropna(axis=1), list(labels)
    shown, y = [name for name in _CRITERIA if name in table], np.arange(len(rows))
    grid = figure.subplots(2, len(shown) // 2 + 1, sharey=True).ravel()
    *others, last = grid[: len(shown) + 1]
    for axes in grid[len(shown) + 1 :]:
        axes.set_axis_off()
    for axes, name in zip(others, shown, strict=True):
        cost = table[name] * (1 if name in ("aic", "bic") else -1)
        shortfall = cost - cost.min()
        numbers = [f"{each:,.1f}" if each else "best" for each in shortfall[rows]]
        axes.bar_label(axes.barh(y, shortfall[rows], 0.6, color=GREY), numbers, padding=2, fontsize=SMALL)
        axes.set(title=_CRITERIA[name], xticks=[], xlim=(0, 2 * shortfall.max() or 1))
        axes.spines["bottom"].set_visible(False)
    last.barh(y, table["protected_exceedance"][rows], 0.6, color=BLUE)
    last.set(title="Commonest", xlim=(0, 1))
    others[0].set_yticks(y, list(labels.values()))
    last.invert_yaxis()


def _draw_subjects(figure: Figure, comparison: Comparison, attribution: np.ndarray, labels: Mapping[str, str]) -> None:
    axes, rows = figure.subplots(), [list(comparison.fits).index(name) for name in labels]
    rank = np.array([list(comparison.models["model"]).index(name) for name in comparison.fits])
    order = np.lexsort((-attribution.max(axis=1), rank[attribution.argmax(axis=1)]))
    image = axes.imshow(attribution[order].T[rows], aspect="auto", vmin=0, vmax=1, cmap="Blues")
    subjects = next(iter(comparison.fits.values())).likelihood.subjects
    if len(subjects) <= _MOST_NAMED:
        name_ticks(axes.xaxis, [subjects[each] for each in order], "Subject")
    else:
        axes.set_xticks([])
        figure.supxlabel(f"The {len(subjects):,} subjects, sorted by their likeliest model")
    axes.set_yticks(range(len(rows)), list(labels.values()))
    figure.colorbar(image, label="Probability")
