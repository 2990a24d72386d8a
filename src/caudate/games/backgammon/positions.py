"""Boards, dice and stakes as text: GNU Backgammon's Position ID and Match ID, and eXtreme Gammon's XGID."""

import base64
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from caudate.core.errors import InputError
from caudate.games.backgammon.rules import BAR, BOARD, CHEQUERS, OFF, OTHER
from caudate.games.cube.stakes import CENTRED, HIGHEST_CUBE, OWNED, UNAVAILABLE, Stakes

_POSITION_ID = r"(?i:(?:position|gnubg) ?id\s*:?\s*)?(?P<position>[A-Za-z0-9+/]{14})"
_MATCH_ID = r"(?i:match ?id\s*:?\s*)?(?P<match>[A-Za-z0-9+/]{12})"
_GNU_ID = re.compile(rf"{_POSITION_ID}(?:[\s:,]+{_MATCH_ID})?")
_XGID = re.compile(r"(?:(?i:xgid)[=:]\s*)?([-a-pA-P]{26}):(\d\d?):(-?[01]):(-?1):(\d\d|[DBR])((?::\d+){4,5})")


class Position(NamedTuple):
    """All that a position's text holds. The stakes are as it gives them, unchecked."""

    board: np.ndarray
    dice: str | None = None
    stakes: Stakes | None = None
    offer: str = ""
    """What awaits an answer: D for a double, B for a beaver or R for a raccoon. The stakes are those before it."""


def make_board(mover: Any, opponent: Any) -> np.ndarray:
    """From each side's chequers on its own points 1 to 24 and its bar. The rest have been borne off."""
    board = np.zeros(BOARD, np.int8)
    for side, counts, name in ((0, mover, "the side on roll"), (OTHER, opponent, "the opponent")):
        if sum(counts) > CHEQUERS:
            raise InputError(f"{name} has {sum(counts)} chequers, and {CHEQUERS} is the most")
        board[side + OFF], board[side + 1 : side + BAR + 1] = CHEQUERS - sum(counts), counts
    for point in range(1, BAR):
        if board[point] and board[OTHER + BAR - point]:
            raise InputError(f"both sides have chequers on point {point}")
    if board[OFF] == CHEQUERS:
        raise InputError("the side on roll has no chequers left")
    if all(board[side + BAR] and (board[side + 1 : side + 7] > 1).all() for side in (0, OTHER)):
        raise InputError("both sides are on the bar against a closed board")
    return board


def read_position(position: str) -> Position:
    text = str(position).strip()
    if found := _XGID.fullmatch(text):
        reader: Callable[..., Position] = _read_xgid
    elif found := _GNU_ID.fullmatch(text):
        reader = _read_gnu_id
    elif re.match(rf"{_POSITION_ID}[\s:,]", text):
        raise InputError(f"in {text!r}, the Position ID must be followed by a Match ID of 12 characters, or by nothing")
    elif "xgid" in text.lower() or text.count(":") > 2:
        raise InputError(f"{text!r} is not a whole XGID: 26 of A-P, a-p and -, then nine fields separated by colons")
    else:
        raise InputError(f"{text!r} is neither a Position ID, which has 14 characters like 4HPwATDgc/ABMA, nor an XGID")
    try:
        return reader(*found.groups())
    except InputError as error:
        raise InputError(f"{text} is an impossible position: {error}") from None


def position_id(board: np.ndarray) -> str:
    """For each side's 24 points and its bar, the side not on roll first, a 1 for each chequer and then a 0."""
    counts = board[OTHER + 1 : OTHER + BAR + 1].tolist() + board[1 : BAR + 1].tolist()
    bits = "".join("1" * count + "0" for count in counts)
    return base64.b64encode(int(bits[::-1], 2).to_bytes(10, "little")).decode()[:14]


def xgid(board: np.ndarray, stakes: Stakes, dice: str = "00") -> str:
    """The side on roll is at the bottom."""
    own, other = [0, *board[1 : BAR + 1].tolist()], [*board[OTHER + BAR : OTHER : -1].tolist(), 0]
    places = "".join(chr(64 + a) if a else chr(96 + b) if b else "-" for a, b in zip(own, other, strict=True))
    rules = int(stakes.crawford) if stakes.length else stakes.jacoby + 2 * stakes.beavers
    cube, limit = stakes.cube.bit_length() - 1, stakes.limit.bit_length() - 1
    fields = cube, stakes.owner, 1, dice, stakes.score, stakes.opponent_score, rules, stakes.length, limit
    return f"XGID={places}:{':'.join(map(str, fields))}"


def _read_gnu_id(position: str, match: str | None) -> Position:
    bits = f"{int.from_bytes(base64.b64decode(position + '=='), 'little'):080b}"[::-1]
    counts = [len(run) for run in bits.split("0")] + [0] * 50
    board = make_board(counts[25:50], counts[:25])
    if position_id(board) != position:
        raise InputError("it describes more than a board")
    return Position(board) if match is None else _read_match_id(board, match)


def _read_match_id(board: np.ndarray, match: str) -> Position:
    number = int.from_bytes(base64.b64decode(match), "little")

    def field(first: int, bits: int = 1) -> int:
        return number >> first & (1 << bits) - 1

    length, owner = field(21, 15), {0: OWNED, 1: UNAVAILABLE}.get(field(4, 2), CENTRED)
    crawford, jacoby = bool(length and field(7)), not (length or field(66))
    cube = 1 << field(0, 4)
    stakes = Stakes(cube, owner, length, field(36, 15), field(51, 15), crawford, jacoby, limit=max(cube, HIGHEST_CUBE))
    dice = f"{field(15, 3)}{field(18, 3)}" if field(15, 6) else None
    return Position(board, dice, stakes.turned() if field(6) else stakes, "D" * field(12))


def _read_xgid(places: str, cube: str, owner: str, turn: str, dice: str, fields: str) -> Position:
    if places[0].isupper() or places[-1].islower():
        raise InputError("a chequer is on the other side's bar")
    bottom = [ord(mark) - ord("A") + 1 if mark.isupper() else 0 for mark in places[1:]]
    top = [ord(mark) - ord("a") + 1 if mark.islower() else 0 for mark in places[-2::-1]]
    score, top_score, rules, length, *limit = map(int, fields[1:].split(":"))
    flags = (bool(rules & 1), False, False) if length else (False, bool(rules & 1), bool(rules & 2))
    highest = 1 << min(*limit, 30) if limit else HIGHEST_CUBE
    stakes = Stakes(1 << int(cube), int(owner), length, score, top_score, *flags, limit=highest)
    board, stakes = (make_board(bottom, top), stakes) if turn == "1" else (make_board(top, bottom), stakes.turned())
    return (
        Position(board, None if dice == "00" else dice, stakes)
        if dice.isdigit()
        else Position(board, None, stakes, dice)
    )


def read_dice(dice: Any) -> tuple[int, int]:
    """The higher die and the lower, from (3, 1), 31, "31" or "3-1"."""
    text = " ".join(map(str, dice)) if isinstance(dice, tuple | list | np.ndarray) and len(dice) == 2 else str(dice)
    if not (found := re.fullmatch(r"([1-6])(?:-| - | *[,/]? *)([1-6])", text.strip())):
        raise InputError(f"the dice must be two numbers from 1 to 6, as in 31, not {dice!r}")
    low, high = sorted(map(int, found.groups()))
    return high, low
