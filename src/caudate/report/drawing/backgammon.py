"""A backgammon board, with a move as arrows. The side on roll has the light chequers and bears off at lower right."""

import textwrap
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, Rectangle

from caudate.games.backgammon.game import Backgammon, pips
from caudate.games.backgammon.notation import Step, after, swap_sides
from caudate.games.backgammon.positions import read_position
from caudate.games.backgammon.rules import BAR, OFF, OTHER
from caudate.games.cube.stakes import Stakes
from caudate.report.drawing.plot import Plot
from caudate.report.drawing.style import BLUE, GREY, INK, PALE, RED, SMALL, WIDTH

BOARD_SIZE = WIDTH / 2, 2.5
"""In inches, with a title."""
_GAME = Backgammon()
_HEIGHT, _STACK = 11.0, 5


def board_plot(settings: Mapping[str, Any], moves: Sequence[tuple[str, float]]) -> Plot:
    """The position in a result's settings. If it has dice, a board for each of the first two moves and its equity."""
    position, dice = settings["position"], settings["dice"]
    shown = [
        (f"{move}  ({equity:+z.3f})", move, colour) for (move, equity), colour in zip(moves, (BLUE, RED), strict=False)
    ]
    boards = shown if dice else [("", "", BLUE)]
    caption = f"{'The leading moves' if dice else 'The position'}. The side on roll has the light chequers."
    draw = partial(draw_boards, position=position, dice=dice, moves=boards)
    return Plot("board", caption, draw, (BOARD_SIZE[0] * len(boards), BOARD_SIZE[1]))


def draw_boards(figure: Figure, position: str, dice: str | None, moves: Sequence[tuple[str, str, str]]) -> None:
    """A board for each of `moves`: its title, its notation and its arrows' colour. With no dice, none has arrows."""
    for axes, (title, move, colour) in zip(figure.subplots(1, len(moves), squeeze=False)[0], moves, strict=True):
        draw_board(axes, position, dice, move, colour)
        axes.set_title(textwrap.fill(title, 30))


def draw_board(axes: Axes, position: str, dice: str | None = None, move: str = "", colour: str = BLUE) -> None:
    board, _, stakes, _ = read_position(position)
    axes.set(xlim=(-1.4, 14.4), ylim=(-0.8, _HEIGHT + 0.8), aspect="equal")
    axes.set_axis_off()
    _draw_points(axes)
    _draw_chequers(axes, board)
    axes.text(
        3,
        _HEIGHT / 2,
        f"pips {pips(board)} to {pips(swap_sides(board))}",
        size=SMALL,
        color=GREY,
        ha="center",
        va="center",
    )
    if stakes is not None and stakes.limit > 1 and not stakes.crawford:
        _draw_cube(axes, stakes)
    if dice:
        for x, die in zip((9.4, 10.6), dice, strict=True):
            _draw_square(axes, x, _HEIGHT / 2, die)
        roll = _GAME.read_roll(dice)
        _draw_steps(axes, board, _GAME.steps(board, roll, _GAME.play(board, roll, move)[None])[0], colour)


def _place(point: int, height: int = 0, other: bool = False) -> tuple[float, float]:
    """The centre of the chequer with `height` others under it, on a point in the numbering of the side on roll."""
    rise = 0.5 + 0.92 * min(height, _STACK - 1)
    if point == OFF:
        return 13.7, _HEIGHT - 0.5 if other else 0.5
    if point == BAR:
        return 6.5, _HEIGHT / 2 + (rise + 0.4) * (-1 if other else 1)
    column = 12 - point if point <= 12 else point - 13
    return column + 0.5 + (column > 5), rise if point <= 12 else _HEIGHT - rise


def _draw_points(axes: Axes) -> None:
    axes.add_patch(Rectangle((0, 0), 13, _HEIGHT, facecolor="#faf8f3", edgecolor=GREY, linewidth=0.8))
    axes.add_patch(Rectangle((6, 0), 1, _HEIGHT, facecolor=PALE, edgecolor=GREY, linewidth=0.8))
    triangles = []
    for point in range(1, BAR):
        x, (base, tip, label) = _place(point)[0], (0, 4.6, -0.5) if point <= 12 else (_HEIGHT, 6.4, _HEIGHT + 0.4)
        triangles.append([(x - 0.5, base), (x + 0.5, base), (x, tip)])
        axes.text(x, label, str(point), size=SMALL, color=GREY, ha="center", va="center", in_layout=False)
    axes.add_collection(PolyCollection(triangles, facecolors=["#e6dfcf", "#cbbfa6"], linewidths=0))


def _draw_chequers(axes: Axes, board: np.ndarray) -> None:
    for other, face, ink in ((False, "white", INK), (True, "#4a5058", "white")):
        centres = []
        for own_point, count in enumerate(board[OTHER * other :][: BAR + 1].tolist()):
            point = BAR - own_point if other and OFF < own_point < BAR else own_point
            shown = min(count, 1 if point == OFF else _STACK)
            centres += [_place(point, height, other) for height in range(shown)]
            if count > shown:
                axes.text(*centres[-1], str(count), size=SMALL, color=ink, ha="center", va="center_baseline")
        style = {"facecolors": face, "edgecolors": INK, "linewidths": 0.6, "offset_transform": axes.transData}
        axes.add_collection(EllipseCollection(0.9, 0.9, 0, units="xy", offsets=centres, zorder=2, **style))


def _draw_cube(axes: Axes, stakes: Stakes) -> None:
    _draw_square(axes, -0.8, _HEIGHT / 2 - 4.9 * stakes.owner, str(stakes.cube))


def _draw_square(axes: Axes, x: float, y: float, text: str) -> None:
    axes.add_patch(Rectangle((x - 0.48, y - 0.48), 0.96, 0.96, facecolor="white", edgecolor=INK, linewidth=0.7))
    axes.text(x, y, text, size=SMALL, weight="bold", ha="center", va="center_baseline")


def _draw_steps(axes: Axes, board: np.ndarray, steps: Sequence[Step], colour: str) -> None:
    for step in steps:
        ends = _place(step.source, board[step.source] - 1), _place(step.target, board[step.target])
        style: dict[str, Any] = {"mutation_scale": 9, "linewidth": 1.6, "shrinkA": 0, "shrinkB": 0, "zorder": 4}
        axes.add_patch(FancyArrowPatch(*ends, arrowstyle="-|>", connectionstyle="arc3,rad=0.15", color=colour, **style))
        board = after(board, [step])
