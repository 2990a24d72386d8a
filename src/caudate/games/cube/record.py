"""`MatchRecord`: a match or a money session, action by action, which enforces the rules and keeps the score."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from caudate.core.errors import InputError
from caudate.games.cube.protocol import with_cube
from caudate.games.cube.stakes import BEAVER, DOUBLE, MOVE, PASS, RESIGN, TAKE, Stakes
from caudate.games.game import Game
from caudate.games.kernels import UNFINISHED


class Situation(NamedTuple):
    """A moment in a game, seen by the `side` on roll, 0 or 1. While a double is `offered`, that is the doubler."""

    state: np.ndarray
    stakes: Stakes
    side: int
    offered: bool = False


class Action(NamedTuple):
    """What a `side` did in the situation `before`. A move has a `roll`, and a state that it leads to."""

    kind: str
    side: int
    before: Situation
    roll: int | None = None
    move: np.ndarray | None = None


@dataclass(eq=False)
class GameRecord:
    """`stakes` are the first player's at the start. `points` are those that the first player won or lost; 0 so far."""

    stakes: Stakes
    now: Situation
    actions: list[Action] = field(default_factory=list)
    points: int = 0
    from_position: bool = False
    """Whether it began at a set position, and not with the opening roll."""


class MatchRecord:
    """A match or a money session as it is played. An action that the rules forbid raises InputError.

    Args:
        game: A game with a cube, as `load_game` returns it.
        players: The names of sides 0 and 1.
        stakes: The length of the match, the rules, and any score to start from, as side 0 sees it.
        date: When it was played, as in "2026-05-31".

    Example:
        >>> game = cd.games.load_game("backgammon")
        >>> match = cd.games.MatchRecord(game, ("Ivory", "Ebony"), cd.games.Stakes(length=5))
        >>> match.new_game(side=0)
        >>> match.play(31, "8/5 6/5")
        >>> match.double()
        >>> match.respond("pass")
        >>> match.score
        (0, 1)
    """

    def __init__(
        self, game: Game, players: tuple[str, str], stakes: Stakes | None = None, date: str | None = None
    ) -> None:
        self.game, self.players, self.date = with_cube(game), players, date
        self.stakes = (stakes or Stakes()).checked()
        self.games: list[GameRecord] = []

    @property
    def playing(self) -> bool:
        """Whether a game has begun and not ended."""
        return bool(self.games) and not self.games[-1].points

    @property
    def standing(self) -> Stakes:
        """Side 0's stakes at the start of the present game or, between games, of the next."""
        if not self.games:
            return self.stakes
        last = self.games[-1]
        return last.stakes.next_game(last.points) if last.points else last.stakes

    @property
    def score(self) -> tuple[int, int]:
        return self.standing.score, self.standing.opponent_score

    @property
    def now(self) -> Situation:
        if not self.playing:
            raise InputError("the game is over" if self.games else "no game has begun")
        return self.games[-1].now

    @property
    def position(self) -> str:
        """The present situation as text, for a player's `move`, `hint`, `doubles` and `responds`."""
        return self.game.write_with_stakes(self.now.state, self.now.stakes)

    @property
    def may_double(self) -> bool:
        opened = self.playing and (bool(self.games[-1].actions) or self.games[-1].from_position)
        return opened and not self.now.offered and self.now.stakes.may_double

    def new_game(self, side: int, state: np.ndarray | None = None) -> None:
        """Begin the next game, with `side` to play the opening roll, or on roll in `state`."""
        if self.playing:
            raise InputError(f"game {len(self.games)} has not ended")
        if (stakes := self.standing).decided:
            raise InputError("the match is over")
        now = Situation(self.game.starts(1)[0] if state is None else state, stakes.turned() if side else stakes, side)
        self.games.append(GameRecord(stakes, now, from_position=state is not None))

    def play(self, dice: object, move: str) -> None:
        """Play a roll, as in 31, with a move in the game's notation."""
        roll = self.game.read_roll(dice)
        self.move(roll, self.game.play(self.now.state, roll, move))

    def move(self, roll: int, move: np.ndarray) -> None:
        """Play the roll of this number, with one of the states that the game's `moves` lists for it."""
        _, stakes, side, offered = self.now
        if offered:
            raise InputError(f"{self.players[1 - side]} has not answered the double")
        result = int(self.game.results(move[None])[0])
        points = 0 if result == UNFINISHED else stakes.points(-result)
        self._add(Action(MOVE, side, self.now, roll, move), Situation(move, stakes.turned(), 1 - side), points)

    def double(self) -> None:
        now = self.now
        if not self.may_double:
            moment = now.stakes.describe() if not now.stakes.may_double else "not before a roll of their own"
            raise InputError(f"{self.players[now.side]} may not double ({moment})")
        self._add(Action(DOUBLE, now.side, now), now._replace(offered=True))

    def respond(self, response: str) -> None:
        """Answer a double with "take", "pass" or "beaver"."""
        state, stakes, side, offered = self.now
        if not offered:
            raise InputError("no double is on offer")
        if response not in (TAKE, PASS) and not (response == BEAVER and stakes.may_beaver):
            raise InputError(f"{response!r} is no answer to a double here ({stakes.describe()})")
        after = Situation(state, stakes.doubled(1 + (response == BEAVER)), side)
        self._add(Action(response, 1 - side, self.now), after, stakes.cube * (response == PASS))

    def resign(self, side: int, outcome: int = 1, roll: int | None = None) -> None:
        """Give up the game: for an `outcome` of 2, as a gammon. `roll` is the number of one that was not played."""
        now = self.now
        if outcome <= 0 or outcome not in self.game.outcomes:
            raise InputError(f"a game cannot be resigned for {outcome} times the cube")
        self._add(Action(RESIGN, side, now, roll), now, now.stakes.points(-outcome if side == now.side else outcome))

    def undo(self) -> Action:
        """Take back the last action of the last game, even if it ended that game, and return it."""
        if not self.games or not self.games[-1].actions:
            raise InputError("there is nothing to take back in this game")
        last = self.games[-1]
        action = last.actions.pop()
        last.now, last.points = action.before, 0
        return action

    def _add(self, action: Action, after: Situation, points: int = 0) -> None:
        """`points` are won by the side that was on roll."""
        last = self.games[-1]
        last.actions.append(action)
        last.now, last.points = after, -points if action.before.side else points
