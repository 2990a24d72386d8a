"""`Game`: the protocol of a two-player game, and the operations on batches of its positions."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from caudate.core.compile import rule
from caudate.core.compile.snapshot import is_users
from caudate.core.errors import InputError
from caudate.games.kernels import UNFINISHED, Kernels, checked_rules, compile_rules
from caudate.games.recipes import Recipe


class Game:
    """A zero-sum game of alternate turns. A state is a few bytes, always seen by the player whose turn it is.

    A move is the state that it leads to. The three static methods are compiled; `read`, `write` and
    `describe` convert positions and moves to and from text. docs/games.md has a whole game as an example.
    """

    name: str
    start: Sequence[int]
    outcomes: Sequence[int] = (-1, 0, 1)
    """The points with which a player can finish, in ascending order."""
    inputs: Sequence[int]
    """The numbers of inputs that `encode` can fill, from the raw board alone to the most features."""
    most_moves: int
    roll_chances: Sequence[float] = (1.0,)
    """The probability of each roll, by its number. A game without dice has the one roll."""
    opening_chances: Sequence[float] | None = None
    """The same for the first turn, if they differ."""
    yardstick = "random"
    """The player against which training measures strength: "random", "minimax" or "shipped"."""
    duel_games = 2000
    """The number of games in a duel, unless one is given."""

    @staticmethod
    def successors(state: np.ndarray, roll: int, states: np.ndarray, /) -> int:
        """Write each move's state, seen by the next player, to a row of `states`, and count them. A pass is a move."""
        raise NotImplementedError

    @staticmethod
    def result(state: np.ndarray, /) -> int:
        """The points of the player whose turn it would be, or `UNFINISHED`."""
        raise NotImplementedError

    @staticmethod
    def encode(state: np.ndarray, inputs: np.ndarray, /) -> None:
        """Set every one of a network's inputs."""
        raise NotImplementedError

    @property
    def label(self) -> str:
        """The name with any settings, as `load_game` takes it."""
        return self.name

    def presets(self, seconds: float) -> dict[str, Recipe]:
        """The named settings of self-play, for a budget of about so many CPU seconds."""
        return {"default": Recipe()}

    def read(self, position: str) -> np.ndarray:
        """Parse a position. An impossible one raises InputError."""
        raise InputError(f"the game {self.name} has no `read` method, so positions cannot be typed")

    def write(self, state: np.ndarray) -> str:
        return " ".join(map(str, state))

    def read_roll(self, dice: Any, position: str = "") -> int:
        """The index in `roll_chances` of `dice` or, if that is None, of the roll in the position's text."""
        if len(self.roll_chances) == 1:
            if dice is not None:
                raise InputError(f"{self.name} is played without dice")
            return 0
        if str(dice) not in map(str, range(len(self.roll_chances))):
            raise InputError(f"the roll must be a number from 0 to {len(self.roll_chances) - 1}, not {dice!r}")
        return int(dice)

    def write_roll(self, roll: int) -> str:
        return str(roll) if len(self.roll_chances) > 1 else ""

    def describe(self, state: np.ndarray, roll: int, moves: np.ndarray) -> list[str]:
        """Each of these legal moves in the game's notation, which by default is its index among `successors`."""
        legal = [move.tobytes() for move in self.moves(state, roll)]
        return [str(legal.index(move.tobytes())) for move in moves]

    def named_probabilities(self, probabilities: np.ndarray) -> dict[str, float]:
        """Convert an evaluator's probabilities into those that a hint shows: of a win, a draw and a loss."""
        exceeding = np.minimum.accumulate([1, *probabilities, 0])
        outcomes, shares = np.array(self.outcomes), exceeding[:-1] - exceeding[1:]
        kinds = {"win": outcomes > 0, "draw": outcomes == 0, "lose": outcomes < 0}
        return {name: float(shares[kind].sum()) for name, kind in kinds.items() if kind.any()}

    def format_move(self, state: np.ndarray, move: np.ndarray) -> Any:
        """A move as `Player.move` returns it."""
        return self.write(move)

    def read_turns(self, line: str) -> list[tuple[str | None, str]]:
        """The dice and the move of each turn on a line of a recorded game."""
        return [(dice or None, move) for dice, move in re.findall(r"(?:(\d+):\s*)?([^\s,;]+)", line)]

    def play(self, state: np.ndarray, roll: int, move: str) -> np.ndarray:
        """The state after a move in the game's notation."""
        moves = self.moves(state, roll)
        names = self.describe(state, roll, moves)
        if move not in names:
            raise InputError(f"{move!r} is not a legal move in {self.write(state)}")
        return moves[names.index(move)]

    @cached_property
    def kernels(self) -> Kernels:
        rules = self.successors, self.result, self.encode
        if any(map(is_users, rules)):
            return compile_rules(*checked_rules(self))
        return compile_rules(*(each if hasattr(each, "rule_options") else rule(each) for each in rules))

    def starts(self, count: int) -> np.ndarray:
        return np.tile(np.array(self.start, np.int8), (count, 1))

    def openings(self, count: int, generator: np.random.Generator) -> np.ndarray:
        """The states from which a duel's pairs of games begin."""
        return self.starts(count)

    def move_buffer(self) -> np.ndarray:
        """An array for `successors` to fill. In its one spare row, a rule may try a move that it then rejects."""
        return np.empty((self.most_moves + 1, len(self.start)), np.int8)

    def moves(self, state: np.ndarray, roll: int = 0) -> np.ndarray:
        states = self.move_buffer()
        return states[: self.kernels.list_moves(state, roll, states)].copy()

    def random_moves(self, states: np.ndarray, rolls: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        moved = states.copy()
        self.kernels.pick_moves(moved, rolls, generator.random(len(states)), self.move_buffer())
        return moved

    def results(self, states: np.ndarray) -> np.ndarray:
        points = np.empty(len(states), np.int64)
        self.kernels.results(states, points)
        return points

    def unfinished(self, states: np.ndarray) -> np.ndarray:
        return self.results(states) == UNFINISHED

    def encoded(self, states: np.ndarray, inputs: int) -> np.ndarray:
        rows = np.empty((len(states), inputs), np.float32)
        self.kernels.encode_all(states, rows)
        return rows

    def roll(self, count: int, generator: np.random.Generator, opening: bool = False) -> np.ndarray:
        cumulative = np.cumsum((opening and self.opening_chances) or self.roll_chances)
        return np.searchsorted(cumulative, generator.random(count) * cumulative[-1], side="right")

    def equity(self, probabilities: np.ndarray) -> np.ndarray:
        """The expected points, from the probabilities of exceeding each outcome but the last."""
        return self.outcomes[0] + probabilities @ np.diff(self.outcomes).astype(np.float32)

    def read_unfinished(self, position: str) -> np.ndarray:
        """Parse a position. A finished game raises InputError."""
        state = self.read(position)
        if not self.unfinished(state[None])[0]:
            raise InputError(f"the game is already over in {position}")
        return state

    def read_turn(self, position: str, dice: Any = None) -> tuple[np.ndarray, int]:
        """Parse an unfinished position and its roll."""
        return self.read_unfinished(position), self.read_roll(dice, position)


def opponent_view(probabilities: np.ndarray) -> np.ndarray:
    """Convert one player's outcome probabilities into the other's."""
    return 1 - probabilities[..., ::-1]
