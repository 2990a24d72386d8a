"""The figures of a rollout: each choice's running mean, and the position on a board."""

from collections.abc import Iterator
from functools import partial

from matplotlib.figure import Figure

from caudate.games.rollouts import Rollout
from caudate.report.drawing.backgammon import board_plot
from caudate.report.drawing.equities import draw_running_mean
from caudate.report.drawing.labels import legend
from caudate.report.drawing.plot import Plot
from caudate.report.drawing.style import line_look


def plots(rollout: Rollout) -> Iterator[Plot]:
    caption = "Each choice's mean equity so far, with luck removed, within two standard errors."
    yield Plot("equities", caption, partial(_draw_equities, rollout=rollout))
    yield board_plot(rollout.settings, [(each["choice"], each["equity"]) for each in rollout.choices])


def _draw_equities(figure: Figure, rollout: Rollout) -> None:
    axes = figure.subplots()
    for place, choice in enumerate(rollout.choices):
        draw_running_mean(axes, rollout.equities[choice["choice"]], label=choice["choice"], **line_look(place))
    axes.set(xlabel="Games", ylabel="Equity")
    legend(figure)
