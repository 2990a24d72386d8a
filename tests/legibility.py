"""What every figure must satisfy, measured on the figure as Matplotlib lays it out."""

import itertools
import warnings
from collections import Counter

import matplotlib as mpl
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from caudate.report.drawing.plot import Plot
from caudate.report.drawing.style import SMALL, STYLE, WIDTH
from caudate.report.results import plots

TALLEST = 9.5  # Inches, which fit on A4.


def drawn_texts(figure):
    """Each text that is really drawn, with its box in pixels."""
    drawn, draw = {}, Text.draw

    def recording(text, renderer):
        if text.get_visible() and text.get_text().strip():
            drawn[text] = text.get_window_extent(renderer)
        return draw(text, renderer)

    canvas = FigureCanvasAgg(figure)
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        warnings.filterwarnings("error", "constrained_layout not applied")
        Text.draw = recording
        try:
            figure.draw(canvas.get_renderer())
        finally:
            Text.draw = draw
    return drawn


def faults(figure):
    """A line for each text that is too small, leaves the figure, overlaps another or repeats one beside it."""
    texts, found = drawn_texts(figure), []
    width, height = figure.get_size_inches()
    if width > WIDTH + 1e-9 or height > TALLEST:
        found.append(f"it is {width:.1f} by {height:.1f} inches")
    for text, box in texts.items():
        if text.get_fontsize() < SMALL:
            found.append(f"{text.get_text()!r} is too small")
        if (box.min < -1).any() or (box.max > figure.bbox.max + 1).any():
            found.append(f"{text.get_text()!r} leaves the figure")
    for (first, one), (second, other) in itertools.combinations(texts.items(), 2):
        # A box has a pixel or two of space around its letters.
        if (np.minimum(one.max, other.max) - np.maximum(one.min, other.min) > 2).all():
            found.append(f"{first.get_text()!r} overlaps {second.get_text()!r}")
    together = [legend.texts for legend in figure.legends]
    together += [axis.get_majorticklabels() for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)]
    for labels in together:
        counts = Counter(label.get_text() for label in labels if label in texts)
        found += [f"{label!r} is there twice" for label, count in counts.items() if count > 1]
    return found


def check_figures(result):
    """Assert that all of a result's figures are legible. Returns each one's words, by its name."""
    words, found = {}, []
    for plot in plots(result):
        assert plot.name not in words, f"two figures are called {plot.name}"
        words[plot.name] = [plot.caption]
        if isinstance(plot, Plot):
            figure = plot.figure()
            found += [f"{plot.name}: {fault}" for fault in faults(figure)]
            words[plot.name] += [" ".join(text.get_text().split()) for text in figure.findobj(Text)]
    assert not found, "\n".join(found)
    return words
