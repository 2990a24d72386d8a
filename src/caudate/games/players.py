"""Players: random moves, expectimax over an evaluator, and perfect play by minimax."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from caudate.core.checks import check_count
from caudate.core.errors import InputError
from caudate.games.cube import search
from caudate.games.cube.protocol import CubeGame, read_situation, with_cube
from caudate.games.cube.stakes import TAKE, Stakes
from caudate.games.evaluator import Evaluator
from caudate.games.expectimax import MOST_PLIES, best_moves, look_ahead, ranked_moves
from caudate.games.game import Game, opponent_view
from caudate.games.kernels import UNFINISHED
from caudate.games.network_evaluator import NetworkEvaluator
from caudate.networks.perceptron import Network

if TYPE_CHECKING:
    from caudate.games.hints import Hint

MOST_SOLVED_STATES = 200_000


class Player(ABC):
    """Chooses moves in one game. A subclass defines `choose`."""

    plies = 0
    pairs_at_once = 250
    """The most pairs of games that a duel gives it in one batch."""

    def __init__(self, game: Game, name: str) -> None:
        self.game, self.name = game, name

    def __repr__(self) -> str:
        return f"<{self.game.name} player: {self.name}>"

    @abstractmethod
    def choose(self, states: np.ndarray, rolls: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        """The state to move to from each of these unfinished ones, given the number of its roll."""

    def choose_at_stakes(
        self, states: np.ndarray, rolls: np.ndarray, stakes: Sequence[Stakes], generator: np.random.Generator
    ) -> np.ndarray:
        """As `choose`, given the cube and the score, which by default are ignored."""
        return self.choose(states, rolls, generator)

    def choose_doubles(self, states: np.ndarray, stakes: Sequence[Stakes]) -> np.ndarray:
        """Whether to double in each state, before the roll. By default, never."""
        return np.zeros(len(states), bool)

    def choose_responses(self, states: np.ndarray, stakes: Sequence[Stakes]) -> np.ndarray:
        """The answer to a double in each state, which is the doubler's: "take" (the default), "pass" or "beaver"."""
        return np.full(len(states), TAKE)

    def doubles(self, position: str) -> bool:
        """Decide whether to double.

        Args:
            position: An XGID, or a Position ID and its Match ID, before the roll.

        Returns:
            Whether the side on roll doubles.

        Example:
            >>> cd.load_player("backgammon").doubles("XGID=------A-----------------a-:0:0:1:00:0:0:0:0:10")
            True
        """
        state, stakes = self._read_cube_decision(position)
        return stakes.has_live_cube and bool(self.choose_doubles(state[None], [stakes])[0])

    def responds(self, position: str) -> str:
        """Answer a double.

        Args:
            position: As for `doubles`, with the doubler on roll and the cube not yet turned.

        Returns:
            "take", "pass" or, where the rules allow it, "beaver".

        Example:
            >>> cd.load_player("backgammon", plies=1).responds("XGID=----A-------------------a-:0:0:1:00:0:0:0:0:10")
            'pass'
        """
        state, stakes = self._read_cube_decision(position)
        if not stakes.may_double:
            raise InputError(f"the side on roll may not double in {position}")
        return str(self.choose_responses(state[None], [stakes])[0])

    def _read_cube_decision(self, position: str) -> tuple[np.ndarray, Stakes]:
        if (stakes := with_cube(self.game).read_stakes(position)) is None:
            raise InputError(f"{position} holds no cube; give an XGID, or add a colon and the Match ID")
        return self.game.read_unfinished(position), stakes

    def move(self, position: str, dice: Any = None, *, seed: int | None = None) -> Any:
        """Choose a move.

        Args:
            position: The position as text: a Position ID or XGID in backgammon, and nine marks in tic-tac-toe.
                The move follows any cube and score that the text holds.
            dice: The roll, as in 31 or (3, 1), unless the position's text holds it or the game has no dice.
            seed: It matters only to players that choose at random.

        Returns:
            In backgammon, the next Position ID, with the opponent on roll. In tic-tac-toe, a cell from 0 to 8.

        Example:
            >>> cd.load_player("tic-tac-toe").move("XX..O....")
            2
        """
        state, roll = self.game.read_turn(position, dice)
        turn, generator = (state[None], np.array([roll])), np.random.default_rng(seed)
        stakes = self.game.read_stakes(position, rolled=True) if isinstance(self.game, CubeGame) else None
        moves = self.choose(*turn, generator) if stakes is None else self.choose_at_stakes(*turn, [stakes], generator)
        return self.game.format_move(state, moves[0])


class RandomPlayer(Player):
    def __init__(self, game: Game) -> None:
        super().__init__(game, "random")

    def choose(self, states: np.ndarray, rolls: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        return self.game.random_moves(states, rolls, generator)


class ExpectimaxPlayer(Player):
    """Plays the move of highest equity, by an evaluator and a look-ahead over the dice.

    Args:
        evaluator: What gives positions their outcome probabilities.
        plies: The turns to look ahead, up to 2. With 0, the position after each move is evaluated directly.
        name: Its name in results; by default, that of the evaluator's class.

    Example:
        >>> cd.games.ExpectimaxPlayer(cd.load_player("tic-tac-toe").evaluator, plies=2).move("XX..O....")
        2
    """

    def __init__(self, evaluator: Evaluator, plies: int = 0, name: str | None = None) -> None:
        super().__init__(evaluator.game, name or type(evaluator).__name__)
        self.evaluator, self.plies = evaluator, check_count("plies", plies, low=0, high=MOST_PLIES)

    def choose(self, states: np.ndarray, rolls: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        return best_moves(self.evaluator, states, rolls, self.plies)

    def choose_at_stakes(
        self, states: np.ndarray, rolls: np.ndarray, stakes: Sequence[Stakes], generator: np.random.Generator
    ) -> np.ndarray:
        return search.best_moves(self.evaluator, states, rolls, stakes, self.plies)

    def choose_doubles(self, states: np.ndarray, stakes: Sequence[Stakes]) -> np.ndarray:
        return search.cube_decisions(self.evaluator, states, stakes, self.plies).doubles

    def choose_responses(self, states: np.ndarray, stakes: Sequence[Stakes]) -> np.ndarray:
        return search.cube_decisions(self.evaluator, states, stakes, self.plies).responses

    def probabilities(self, states: np.ndarray) -> np.ndarray:
        """As `Evaluator.probabilities`, with this player's look-ahead. The states may be finished."""
        return opponent_view(look_ahead(self.evaluator, states, self.plies).probabilities)

    def equity(self, position: str) -> float:
        """Evaluate a position.

        Args:
            position: As for `move`.

        Returns:
            The points that the player to move can expect, before rolling. Where the text holds a cube, it is the equity
            after the best cube action, on the scale on which a single win at the present cube is 1.

        Example:
            >>> cd.load_player("tic-tac-toe").equity("XXXOO....")
            -1.0
        """
        states = self.game.read(position)[None]
        if isinstance(self.game, CubeGame) and (stakes := self.game.read_stakes(position)):
            return float(search.cube_decisions(self.evaluator, states, [stakes], self.plies).equities[0])
        return float(self.game.equity(self.probabilities(states))[0])

    def hint(
        self, position: str, dice: Any = None, *, jacoby: bool | None = None, beavers: bool | None = None
    ) -> "Hint":
        """Rank the legal moves or, in a position with a cube and no dice, the cube actions.

        Args:
            position: As for `move`.
            dice: As for `move`.
            jacoby: Whether gammons count only after a double, in money play; by default, as the position's text says.
            beavers: Likewise, whether a player who takes may redouble at once and keep the cube.

        Returns:
            A `Hint`, whose `moves` lists every legal move, best first, with its equity and outcome probabilities,
            or whose `cube` gives the equities of `no_double`, `double_take` and `double_pass`.

        Example:
            >>> cd.load_player("tic-tac-toe").hint("XX..O....").moves[0]["move"]
            '2'
        """
        from caudate.games.hints import Hint

        game, (state, roll, stakes) = self.game, read_situation(self.game, position, dice, jacoby, beavers)
        text = game.write(state) if stakes is None else with_cube(game).write_with_stakes(state, stakes, roll)
        settings: dict[str, Any] = {
            "game": game.name,
            "position": text,
            "dice": "" if roll is None else game.write_roll(roll),
        }
        settings |= {"player": self.name, "plies": self.plies} | ({"stakes": stakes.describe()} if stakes else {})
        if roll is None:
            assert stakes is not None
            return Hint.of_cube(
                settings, game, search.cube_decisions(self.evaluator, state[None], [stakes], self.plies)
            )
        if stakes is None:
            return Hint.of(settings, game, state, roll, *ranked_moves(self.evaluator, state, roll, self.plies))
        return Hint.of(
            settings, game, state, roll, *search.ranked_moves(self.evaluator, state, roll, stakes, self.plies)
        )


class NetworkPlayer(ExpectimaxPlayer):
    """A player whose evaluator is a perceptron, which can be trained and saved."""

    def __init__(self, game: Game, network: Network, plies: int = 0, name: str = "network") -> None:
        super().__init__(NetworkEvaluator(game, network), plies, name)
        self.network = network


class Minimax(Player):
    """Perfect play in a small game without dice. Among equally good moves it takes one at random."""

    def __init__(self, game: Game) -> None:
        if len(game.roll_chances) > 1:
            raise InputError(f"minimax plays only games without dice, and {game.name} has them")
        super().__init__(game, "minimax")
        self._values: dict[bytes, int] = {}
        self.best: dict[bytes, list[bytes]] = {}
        """Every optimal move, for each unfinished state that can arise."""
        self.value(game.starts(1)[0])

    def value(self, state: np.ndarray) -> int:
        """The points of the player to move, if both play perfectly."""
        key = state.tobytes()
        if key not in self._values:
            if len(self._values) > MOST_SOLVED_STATES:
                raise InputError(f"{self.game.name} has over {MOST_SOLVED_STATES:,} positions, too many for minimax")
            value = int(self.game.results(state[None])[0])
            if value == UNFINISHED:
                values = {move.tobytes(): -self.value(move) for move in self.game.moves(state)}
                value = max(values.values())
                self.best[key] = [move for move in values if values[move] == value]
            self._values[key] = value
        return self._values[key]

    def choose(self, states: np.ndarray, rolls: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        for state in states:  # A typed position may be one that no game reaches.
            self.value(state)
        choices = [self.best[state.tobytes()] for state in states]
        draws = generator.random(len(states))
        return as_states([moves[int(draw * len(moves))] for moves, draw in zip(choices, draws, strict=True)])


def as_states(keys: list[bytes]) -> np.ndarray:
    """The array of states whose rows have these bytes."""
    return np.frombuffer(bytearray().join(keys), np.int8).reshape(len(keys), -1)
