"""A move as the steps of single chequers, and in the usual notation: 13/10*/9, bar/22, 6/off, 8/5(2)."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from caudate.core.compile import kernel
from caudate.games.backgammon.rules import BAR, OFF, OTHER, POINTS, mirrored, points_held, sources

NO_MOVE = "no move"
WRITTEN_PATH = r"(?:bar|\d+)(?:/(?:off|\d+)\*?)+(?:\(\d\))?\*?"


class Step(NamedTuple):
    """One chequer's move by one die, in the mover's numbering: the bar is 25, and off is 0."""

    source: int
    target: int
    die: int
    hit: bool


@kernel
def _sources(board: np.ndarray, die: int) -> int:
    return sources(points_held(board, 0, 0), POINTS & ~mirrored(points_held(board, OTHER, 1)), die)


def after(board: np.ndarray, steps: Sequence[Step]) -> np.ndarray:
    """The board part of the way through a turn, still seen by the mover."""
    board = board.copy()
    for step in steps:
        board[step.source] -= 1
        board[step.target] += 1
        if step.hit:
            board[OTHER + BAR - step.target] = 0
            board[OTHER + BAR] += 1
    return board


def swap_sides(board: np.ndarray) -> np.ndarray:
    """The board as the other side sees it."""
    return np.concatenate([board[OTHER:], board[:OTHER]])


def dice_left(dice: tuple[int, int], played: Sequence[Step] = ()) -> tuple[int, ...]:
    left = list(dice * 2 if dice[0] == dice[1] else dice)
    for step in played:
        left.remove(step.die)
    return tuple(left)


def possible_steps(board: np.ndarray, dice: Sequence[int]) -> Iterator[Step]:
    """The steps that any one of these dice allows, whether or not the rest can then be played."""
    for die in dict.fromkeys(dice):
        movable = _sources(board, die)
        while movable:
            source = movable.bit_length() - 1
            movable ^= 1 << source
            target = max(source - die, OFF)
            yield Step(source, target, die, bool(target != OFF and board[OTHER + BAR - target]))


def routes(board: np.ndarray, dice: tuple[int, int], played: Sequence[Step] = ()) -> Iterator[tuple[bytes, list[Step]]]:
    """Each board at which the turn can end after the steps `played`, seen by the next player, with its steps."""
    seen, pending = set(), [(after(board, played), list(played))]
    while pending:
        reached, steps = pending.pop()
        left = dice_left(dice, steps)
        if (key := (reached.tobytes(), left)) not in seen:
            seen.add(key)
            if onward := list(possible_steps(reached, left)):
                pending += [(after(reached, [step]), [*steps, step]) for step in reversed(onward)]
            else:
                yield swap_sides(reached).tobytes(), steps


def write_move(steps: Sequence[Step]) -> str:
    """A chequer's steps are joined, and a point on its way is named only if it hits there."""
    paths: list[list[int]] = []
    for step in sorted(steps, reverse=True):
        if path := next((path for path in paths if path[-1] == step.source), None):
            path.append(step.target)
        else:
            paths.append([step.source, step.target])
    hits = {step.target for step in steps if step.hit}
    named = Counter((path[0], *(point for point in path[1:-1] if point in hits), path[-1]) for path in paths)
    words = []
    for points, times in sorted(named.items(), reverse=True):
        onward = "".join(f"/{point or 'off'}{'*' * (point in hits)}" for point in points[1:])
        words.append(f"{'bar' if points[0] == BAR else points[0]}{onward}{f'({times})' * (times > 1)}")
        hits -= set(points[1:])
    return " ".join(words) or NO_MOVE


def read_move(text: str) -> tuple[Counter[int], set[int]] | None:
    """The change in the mover's chequers on each point, and the points landed on; None if it is not a move."""
    text = text.lower().replace(NO_MOVE, "")
    if re.sub(WRITTEN_PATH, "", text).strip(" ,\t"):
        return None
    change: Counter[int] = Counter()
    landings = set()
    for path in re.findall(WRITTEN_PATH, text):
        route, _, times = path.replace("*", "").rstrip(")").partition("(")
        points = [int(point) for point in route.replace("bar", str(BAR)).replace("off", str(OFF)).split("/")]
        change[points[0]] -= int(times or 1)
        change[points[-1]] += int(times or 1)
        landings |= set(points[1:])
    return change, landings - {OFF}


def begins_move(board: np.ndarray, dice: tuple[int, int], text: str) -> bool:
    """Whether the text is what some of the dice, but not all, could play."""
    change, begun = (read_move(text) or (Counter(), None))[0], [[step] for step in possible_steps(board, dice)]
    for steps in begun:  # The list grows as it is read.
        reached, left = after(board, steps), dice_left(dice, steps)
        if all(reached[point] - board[point] == change[point] for point in range(OTHER)):
            return True
        begun += [[*steps, step] for step in possible_steps(reached, left) if len(left) > 1]
    return False
