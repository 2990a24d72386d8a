"""The style of every figure. It applies only while a figure is drawn, so users' own plots keep theirs."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import AutoLocator, MaxNLocator, NullFormatter, StrMethodFormatter

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
BLUE, RED, GREEN, ORANGE, PURPLE, SKY = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
INK, GREY, PALE = "#22262b", "#737b85", "#e3e6ea"
COLOURS = (BLUE, RED, GREEN, ORANGE, PURPLE, SKY, INK, GREY)
SEQUENTIAL = "viridis"
DIVERGING = "RdBu_r"
WIDTH, SMALL = 5.4, 7.5
"""The widest figure in inches, and the smallest text in points. Beyond these, a phone's screen would be unreadable."""

STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.7,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9,
    "axes.xmargin": 0.02,
    "figure.labelsize": 9,
    "figure.titlesize": 10,
    "font.family": "sans-serif",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9,
    "grid.color": PALE,
    "image.cmap": SEQUENTIAL,
    "image.interpolation": "nearest",
    "legend.frameon": False,
    "legend.handlelength": 1.5,
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
    "svg.fonttype": "none",
    "svg.hashsalt": "caudate",
    "text.color": INK,
    # Labels hold users' text, in which a dollar sign is a dollar sign. Write Greek letters as themselves.
    "text.parse_math": False,
    "text.usetex": False,
    "xtick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.color": GREY,
    "ytick.labelcolor": INK,
}


def line_look(place: int) -> dict[str, Any]:
    """The colour of a figure's line with this number, and dashes once the colours are used up."""
    return {"color": COLOURS[place % len(COLOURS)], "linestyle": ("-", "--", ":")[place // len(COLOURS) % 3]}


def band(axes: Axes, x: Any, mean: Any, low: Any, high: Any, **line: Any) -> None:
    """A line inside its shaded interval."""
    (drawn,) = axes.plot(x, mean, **line)
    axes.fill_between(x, low, high, color=drawn.get_color(), alpha=0.2, linewidth=0)


def whole_ticks(axis: Any, most: Any = "auto") -> None:
    """For an axis of counts, such as trials or games."""
    axis.set_major_locator(MaxNLocator(most, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def finish(figure: Figure) -> None:
    """Make the ticks now, while the style applies, and label logarithmic axes without mathematical markup."""
    for axes in figure.axes:
        # Ticks that followed the panel's height could gain a digit after the layout had left room for them.
        if isinstance(locator := axes.yaxis.get_major_locator(), AutoLocator):
            locator.set_params(nbins=int(np.clip(axes.yaxis.get_tick_space(), 2, 8)))
        for axis in (axes.xaxis, axes.yaxis):
            if axis.get_scale() in ("log", "symlog") and axis.isDefault_majfmt:
                axis.set_major_formatter(StrMethodFormatter("{x:g}"))
                axis.set_minor_formatter(NullFormatter())
            axis.get_major_ticks()


def line_styles(count: int) -> list[dict[str, Any]]:
    """Each line is thinner than the one before, so that lines that coincide can all be seen."""
    widths = np.linspace(min(0.5 + 0.7 * count, 2.8), 0.9, count)
    return [line_look(place) | {"linewidth": width} for place, width in enumerate(widths)]
