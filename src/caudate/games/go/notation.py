"""Points, scores and boards as text, as the Go Text Protocol writes them, and moves checked for legality."""

import math
import re

import numpy as np

from caudate.core.errors import InputError
from caudate.games.go import rules
from caudate.games.go.rules import BLACK, COLOUR, SIZE, WHITE, header

COLUMNS = "ABCDEFGHJKLMNOPQRST"
COLOURS = {"b": BLACK, "black": BLACK, "w": WHITE, "white": WHITE}


def read_point(size: int, text: str) -> int:
    if text.lower() == "pass":
        return size * size
    found = re.fullmatch(f"([{COLUMNS[:size]}])([0-9]{{1,2}})", text.upper())
    if not (found and 1 <= int(found[2]) <= size):
        raise InputError(f"{text!r} is neither pass nor a point from A1 to {COLUMNS[size - 1]}{size} (there is no I)")
    return (size - int(found[2])) * size + COLUMNS.index(found[1])


def write_point(size: int, action: int) -> str:
    return "pass" if action == size * size else f"{COLUMNS[action % size]}{size - action // size}"


def write_score(lead: float) -> str:
    """Black's lead, as in B+3.5."""
    return f"{'B' if lead > 0 else 'W'}+{abs(lead):g}" if lead else "0"


def nearest_komi(komi: float) -> float:
    """The whole number or half with the same winners. Areas are whole numbers, so 6.75 has those of 6.5."""
    return (math.floor(komi) + math.ceil(komi)) / 2


def diagram(state: np.ndarray) -> str:
    size = int(header(state)[SIZE])
    rows = rules.points(state, COLOUR).reshape(size, size)
    lines = [f"{size - index:2} " + " ".join(".XO"[colour] for colour in row) for index, row in enumerate(rows)]
    return "\n".join(["   " + " ".join(COLUMNS[:size]), *lines])


def played(state: np.ndarray, colour: int, action: int) -> np.ndarray:
    """The state after a move by either colour. An illegal one raises InputError."""
    size, after = int(header(state)[SIZE]), state.copy()
    if not 0 <= action <= size * size:
        raise InputError(f"a move is off the {size} x {size} board")
    if not rules.try_move(after, colour, int(action)):
        taken = rules.points(state, COLOUR)[action]
        cause = "the point is taken" if taken else "it would be suicide, or repeat an earlier board"
        raise InputError(f"{'White' if colour == WHITE else 'Black'} may not play {write_point(size, action)}: {cause}")
    return after


def resigned(state: np.ndarray, colour: int, forfeit: bool = False) -> np.ndarray:
    after = state.copy()
    header(after)[[rules.RESIGNED, rules.FORFEITED, rules.LEAD]] = colour, forfeit, 0
    return after


def handicap_points(size: int, stones: int) -> list[int]:
    """The fixed placement of the Go Text Protocol, version 2, section 4.1.1."""
    most = 0 if size < 7 else 4 if size == 7 or size % 2 == 0 else 9
    if stones == 1 or stones > most:
        raise InputError(f"handicap must be 0{f' or from 2 to {most}' * bool(most)} on {size} x {size}, not {stones}")
    low, middle = 3 if size >= 12 else 2, size // 2
    high = size - 1 - low
    places = [(high, low), (low, high), (low, low), (high, high)]
    places += [(middle, low), (middle, high), (high, middle), (low, middle)]
    if stones > 4 and stones % 2:
        places[stones - 1 :] = [(middle, middle)]
    return [row * size + column for row, column in places[:stones]]


def colour_letter(colour: int) -> str:
    return "b" if colour == BLACK else "w"
