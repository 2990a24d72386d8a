"""The figure of self-play: strength against games played."""

from collections.abc import Iterator
from functools import partial

from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from caudate.games.training.result import SelfPlayTraining
from caudate.report.drawing.labels import wrapped
from caudate.report.drawing.plot import Plot
from caudate.report.drawing.style import WIDTH, whole_ticks


def plots(training: SelfPlayTraining) -> Iterator[Plot]:
    caption = "The network's strength as it plays itself. This measure has no part in its training."
    yield Plot("strength", caption, partial(_draw_strength, training=training))


def _draw_strength(figure: Figure, training: SelfPlayTraining) -> None:
    games, _, strength, measure = zip(*training.evaluations, strict=True)
    axes = figure.subplots()
    axes.plot(games, strength, marker="o", clip_on=False)
    (title,) = wrapped([measure[0][0].upper() + measure[0][1:]], WIDTH - 0.7)
    axes.set(title=title, xlabel="Games of self-play")
    whole_ticks(axes.xaxis, 5)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    if min(strength) > 0 and max(strength) > 10 * min(strength):
        axes.set_yscale("log")
    axes.grid(axis="y")
