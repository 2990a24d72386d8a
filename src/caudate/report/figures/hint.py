"""The figures of a hint: the equities of the best moves or of the cube actions, and the moves on the board."""

from collections.abc import Iterator
from functools import partial

from matplotlib.figure import Figure

from caudate.games.expectimax import TOP_MOVES
from caudate.games.hints import Hint
from caudate.report.drawing.backgammon import board_plot
from caudate.report.drawing.equities import draw_equities
from caudate.report.drawing.go import draw_outlook
from caudate.report.drawing.plot import Plot
from caudate.report.drawing.style import BLUE, GREY, SMALL, WIDTH


def plots(hint: Hint) -> Iterator[Plot]:
    equities = hint.cube_equities or {move["move"]: move["equity"] for move in hint.moves[:TOP_MOVES]}
    name, choices = ("cube", "each cube action") if hint.cube else ("moves", "each of the leading moves")
    caption = f"The equity of the player on turn after {choices}."
    yield Plot(
        name, caption, partial(_draw_equities, hint=hint, equities=equities), (WIDTH, 0.9 + 0.24 * len(equities))
    )
    if hint.outlook:
        caption = (
            "Left: circles mark the leading moves, with the search's visits, or on a board over 9 x 9 their rank. A "
            "square is larger the surer the network is of a point's owner. Right: its prediction through the game, and "
            "the error at each move."
        )
        yield Plot("board", caption, partial(draw_outlook, outlook=hint.outlook, moves=hint.moves), (WIDTH, 2.9))
    elif hint.settings["game"] == "backgammon":
        yield board_plot(hint.settings, list(equities.items()))
    elif hint.settings["game"] == "tic-tac-toe":
        caption = "The equity of a move in each empty cell, whose number is in its corner."
        yield Plot(
            "board", caption, partial(_draw_cells, cells=hint.settings["position"], equities=equities), (2.4, 2.4)
        )


def _draw_equities(figure: Figure, hint: Hint, equities: dict[str, float]) -> None:
    best = next(iter(equities))
    if hint.cube and hint.cube["action"] == "double":
        best = f"double, {hint.cube['response']}"
    draw_equities(figure.subplots(), equities, {best: BLUE})


def _draw_cells(figure: Figure, cells: str, equities: dict[str, float]) -> None:
    axes = figure.subplots()
    axes.set(xlim=(0, 3), ylim=(3, 0), aspect="equal")
    axes.set_axis_off()
    axes.hlines([1, 2], 0, 3, color=GREY)
    axes.vlines([1, 2], 0, 3, color=GREY)
    for cell, mark in enumerate(cells):
        place = cell % 3 + 0.5, cell // 3 + 0.5
        if (equity := equities.get(str(cell))) is None:
            axes.text(*place, mark, size=26, ha="center", va="center_baseline")
        else:
            axes.text(cell % 3 + 0.08, cell // 3 + 0.08, str(cell), color=GREY, size=SMALL, va="top")
            axes.text(
                *place,
                f"{equity:+z.2f}",
                color=BLUE if equity == max(equities.values()) else GREY,
                ha="center",
                va="center",
            )
