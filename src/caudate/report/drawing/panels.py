"""A grid with a small panel for each of several things."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from caudate.report.drawing.labels import LINE, wrapped
from caudate.report.drawing.style import WIDTH

MOST_PANELS = 9
"""In one figure, where it can be divided into several."""


def panels_size(count: int) -> tuple[float, float]:
    n_rows, n_columns = _shape(count)
    return 4.4 if count == 1 else WIDTH, 0.4 + (2.3, 2.0, 1.6)[n_columns - 1] * n_rows


def panels(figure: Figure, titles: Sequence[object], *, shared: bool = False) -> list[Any]:
    """A panel under each title; if `shared`, all on one vertical scale. Long titles make the figure taller."""
    n_rows, n_columns = _shape(len(titles))
    texts, found = wrapped(titles, (figure.get_figwidth() - 0.4) / n_columns - 0.4, 4), list[Any]()
    for index, text in enumerate(texts):
        found.append(figure.add_subplot(n_rows, n_columns, index + 1, sharey=found[0] if shared and found else None))
        found[-1].set_title(text)
        found[-1].tick_params(labelleft=not shared or index % n_columns == 0)
    if n_columns == 3:  # The layout leaves no room for a title or a last tick label that juts out of a narrow panel.
        figure.set_layout_engine("constrained", rect=(0, 0, 0.96, 1))
    figure.set_figheight(figure.get_figheight() + LINE * n_rows * max(text.count("\n") for text in texts))
    return found


def group_panels(figure: Figure, groups: Sequence[Any], *, titled: bool | None = None) -> dict[Any, Any]:
    """A panel for each group, all on one vertical scale. By default, a lone group gets no title."""
    titles = groups if titled or (titled is None and len(groups) > 1) else [""]
    return dict(zip(groups, panels(figure, titles, shared=True), strict=True))


def _shape(count: int) -> tuple[int, int]:
    n_rows = -(-count // 3)
    return n_rows, -(-count // n_rows)
