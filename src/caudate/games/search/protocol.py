"""A game as tree search sees it: numbered actions, a final value from -1 to 1, and perhaps a square board."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from caudate.core.compile import rule
from caudate.core.errors import InputError
from caudate.games.game import Game
from caudate.games.kernels import Compiled

if TYPE_CHECKING:
    from caudate.games.records import Turn

Predict = Callable[[np.ndarray], dict[str, np.ndarray]]
"""From states to a network's predictions, as `SearchPlayer.predict`."""


class SearchRules(NamedTuple):
    """The compiled rules of a search. `moves` is a `move_buffer` for them to use as they like."""

    legal: Compiled
    """(state, allowed, moves) sets `allowed` to 1 for each legal action, and to 0 for the others."""
    apply: Compiled
    """(state, action, after, moves) writes the next state."""
    final_value: Compiled
    """(state) gives a finished game's value for the player whose turn it would be."""
    result: Compiled
    encode: Compiled


class BoardGame(Game):
    """A game on a square board that looks the same turned or mirrored, which suits a convolutional network.

    The first size² actions are the points, and `encode` gives small whole numbers: for each point, one for each plane.
    """

    size: int
    plane_scales: np.ndarray
    """The factor that brings each plane's numbers to about 1."""
    search_rules: SearchRules

    def action(self, state: np.ndarray, move: np.ndarray) -> int:
        """The action that leads from `state` to `move`."""
        raise NotImplementedError

    def mover(self, state: np.ndarray) -> int:
        """Whose turn it is, 1 or -1."""
        raise NotImplementedError

    def after(self, state: np.ndarray, action: int) -> np.ndarray:
        """The state that an action leads to."""
        raise NotImplementedError

    def final_count(self, state: np.ndarray) -> tuple[float, np.ndarray] | None:
        """The lead of the player to move, and each point's owner, 1 for that player. None if nothing was counted."""
        raise NotImplementedError

    def outlook(self, state: np.ndarray, predict: Predict) -> dict[str, np.ndarray] | None:
        """What a hint shows beside the moves, if anything; see `Hint`."""
        return None

    def training_starts(self, count: int, generator: np.random.Generator) -> np.ndarray:
        """States for self-play to begin from."""
        raise NotImplementedError

    def read_games(self, source: str | os.PathLike[str]) -> Iterator[list["Turn"]]:
        """Yields recorded games in the game's own format, one at a time, since all may not fit in memory."""
        raise NotImplementedError

    def write_games(self, records: Iterable[tuple[list["Turn"], str, str]], path: Path) -> None:
        """Each record is a game's turns, the name of the player who took the first, and the opponent's."""
        raise NotImplementedError


def search_rules(game: Game) -> SearchRules:
    """A board game's own rules. In any other game, an action is a move's index among `successors`."""
    if isinstance(game, BoardGame):
        return game.search_rules
    if len(game.roll_chances) > 1:
        raise InputError(f"tree search plays only games without dice, and {game.name} has them")
    return _from_successors(game.kernels.successors, game.kernels.result, game.kernels.encode, max(game.outcomes))


def after_action(game: Game, state: np.ndarray, action: int) -> np.ndarray:
    return game.after(state, action) if isinstance(game, BoardGame) else game.moves(state)[action]


def action_of(game: Game, state: np.ndarray, move: np.ndarray) -> int:
    if isinstance(game, BoardGame):
        return game.action(state, move)
    return int(np.argmax((game.moves(state) == move).all(axis=1)))


def input_type(game: Game) -> np.dtype:
    return np.dtype(np.int8 if isinstance(game, BoardGame) else np.float32)


@cache
def _from_successors(successors: Compiled, result: Compiled, encode: Compiled, most_points: int) -> SearchRules:
    @rule
    def legal(state: np.ndarray, allowed: np.ndarray, moves: np.ndarray) -> None:
        count = successors(state, 0, moves)
        for action in range(len(allowed)):
            allowed[action] = action < count

    @rule
    def apply(state: np.ndarray, action: int, after: np.ndarray, moves: np.ndarray) -> None:
        successors(state, 0, moves)
        for index in range(len(after)):
            after[index] = moves[action, index]

    @rule
    def final_value(state: np.ndarray) -> float:
        return result(state) / most_points

    return SearchRules(legal, apply, final_value, result, encode)
