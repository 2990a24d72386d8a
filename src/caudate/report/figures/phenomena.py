"""The matrix of models and experiments, a figure for each section."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from caudate.experiment.phenomena.ccnlab.scoring import GOOD
from caudate.experiment.phenomena.result import FAILS, NOT_APPLICABLE, REPRODUCES, Phenomena
from caudate.report.drawing.labels import distinct, legend
from caudate.report.drawing.plot import Plot, paged, pages
from caudate.report.drawing.style import BLUE, GREY, PALE, RED, SMALL, WIDTH

_MOST_MODELS, _MOST_ROWS, _ROW_HEIGHT = 20, 40, 0.155
_SHADES = LinearSegmentedColormap.from_list("shares", ["white", "#94c4df"])
_KEY: dict[str, Any] = {"location": "bottom", "shrink": 0.6, "aspect": 20, "pad": 0.02}
_MARKERS = {REPRODUCES: ("o", BLUE, 28), FAILS: ("x", RED, 16), NOT_APPLICABLE: (".", GREY, 6)}


def plots(result: Phenomena) -> Iterator[Plot]:
    shared = [title for title, rows in result.sections.items() if not any(row.protocol for row in rows)]
    figures = {"matrix": shared} if shared else {}
    figures |= {
        "-".join(re.findall(r"\w+", title.casefold())): [title] for title in result.sections if title not in shared
    }
    for name, titles in figures.items():
        models = list(dict.fromkeys(model for title in titles for model in result.models_in(title)))
        models = models or list(result.by_model)
        sections = [[title, *(row.id for row in result.sections[title])] for title in titles]
        sections = sections if sum(map(len, sections)) > _MOST_ROWS else [list(chain(*sections))]
        caption = "Which models reproduce which findings. Each model has one set of parameters throughout."
        caption += " The darker a square, the more plausible settings reproduce it." * bool(result.settings["samples"])
        parts = [
            (partial(_draw, result=result, labels=rows, models=columns), (WIDTH, 2.3 + _ROW_HEIGHT * len(rows)))
            for columns in pages(models, _MOST_MODELS)
            for labels in sections
            for rows in pages(labels, _MOST_ROWS)
        ]
        yield from paged(name, caption, parts)
    if result.scores_by_model:
        caption = f"Agreement with the published group means of CCNLab. A dot marks a score above {GOOD}, and the last"
        caption += " row counts them. A dash marks a score that is undefined."
        size, models = (WIDTH, 2.5 + _ROW_HEIGHT * len(result.scored)), list(result.scores_by_model)
        parts = [(partial(_draw_scores, result=result, models=part), size) for part in pages(models, _MOST_MODELS // 2)]
        yield from paged("ccnlab", caption, parts)


def _draw(figure: Figure, result: Phenomena, labels: Sequence[str], models: Sequence[str]) -> None:
    axes, verdicts = figure.add_subplot(), result.verdicts
    cells = [
        (x, y, verdicts[row][name]) for y, row in enumerate(labels) if row in verdicts for x, name in enumerate(models)
    ]
    shares = result.shares.reindex(labels)[models].to_numpy(float)
    shading = axes.imshow(shares, _SHADES, vmin=0, vmax=1, aspect="auto")
    if not np.isnan(shares).all():
        figure.colorbar(shading, label="Share of settings", **_KEY)
    for word, (marker, colour, size) in _MARKERS.items():
        points = [(x, y) for x, y, verdict in cells if verdict == word]
        axes.scatter([x for x, _ in points], [y for _, y in points], size, colour, marker=marker, lw=1, label=word)
    rows = [y for y, row in enumerate(labels) if row in verdicts]
    axes.hlines(rows, -0.5, len(models) - 0.5, PALE, lw=0.5, zorder=-1)
    _label(axes, models, labels, list(result.sections))
    legend(figure)


def _draw_scores(figure: Figure, result: Phenomena, models: Sequence[str]) -> None:
    axes, by_model = figure.add_subplot(), {name: result.scores_by_model[name] for name in models}
    scores = np.array([[own[each.id].corrected for own in by_model.values()] for each in result.scored])
    figure.colorbar(axes.imshow(scores, "RdBu", vmin=-1, vmax=1, aspect="auto"), label="Score", **_KEY)
    rows, columns = np.nonzero(scores > GOOD)
    axes.scatter(columns, rows, 8, "white")
    rows, columns = np.nonzero(np.isnan(scores))
    axes.scatter(columns, rows, 30, GREY, marker="_", lw=1)
    for column, name in enumerate(by_model):
        axes.text(column, len(scores), str(result.good_scores(name)[0]), size=SMALL, ha="center", va="center")
    total = f"above {GOOD}"
    _label(axes, list(by_model), [*(each.id.removeprefix("ccnlab-") for each in result.scored), total], [total])


def _label(axes: Axes, models: Sequence[str], labels: Sequence[str], titles: list[str]) -> None:
    axes.xaxis.tick_top()
    axes.set_xticks(range(len(models)), distinct(models), rotation=90, size=8)
    for label in axes.set_yticks(range(len(labels)), labels, size=8):
        label.label1.set_fontweight("bold" if label.label1.get_text() in titles else "normal")
    axes.set(xlim=(-0.5, len(models) - 0.5), ylim=(len(labels) - 0.5, -0.5))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
