"""The figure of a duel: the running mean score, and how the games ended."""

from collections.abc import Iterator
from functools import partial

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from caudate.games.duels import Duel
from caudate.report.drawing.equities import draw_running_mean
from caudate.report.drawing.plot import Plot
from caudate.report.drawing.style import BLUE, GREY, INK, RED, WIDTH


def plots(duel: Duel) -> Iterator[Plot]:
    caption = (
        "Left: the first player's mean score so far, within two standard errors, and in black the result with its 95% "
        "interval. Right: how often it won or lost each number of points."
    )
    yield Plot("score", caption, partial(_draw_score, duel=duel), (WIDTH, 2.6))


def _draw_score(figure: Figure, duel: Duel) -> None:
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    left.axhline(0, color=GREY, linewidth=0.7)
    draw_running_mean(left, duel.scores.mean(axis=1), 2)
    left.vlines(duel.points.size, *duel.interval, INK)
    left.plot(duel.points.size, duel.points_per_game, "o", color=INK)
    unit = "match" if duel.settings.get("match") else "game"
    left.set(xlabel="Matches" if unit == "match" else "Games", ylabel=f"Points a {unit}")
    shares = duel.shares()
    colours = [BLUE if points > 0 else RED if points else GREY for points in shares]
    right.bar([f"{points}".replace("-", "\N{MINUS SIGN}") for points in shares], list(shares.values()), color=colours)
    right.set(xlabel="Points", ylabel="Share", xlim=(-1, len(shares)))
    right.tick_params("x", labelrotation=90 * (len(shares) > 6))
    right.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
