"""Playing many games with the cube at once, for duels and rollouts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from caudate.core.errors import InputError
from caudate.games.cube.record import MatchRecord
from caudate.games.cube.search import roll_equities
from caudate.games.cube.stakes import ACTIONS, BEAVER, DOUBLE, MOVE, PASS, TAKE, Stakes
from caudate.games.evaluator import Evaluator
from caudate.games.expectimax import luck_of_rolls
from caudate.games.game import Game
from caudate.games.kernels import UNFINISHED
from caudate.parallel.threads import heartbeat

if TYPE_CHECKING:
    from caudate.games.players import Player


@dataclass(eq=False)
class Games:
    """Games in progress between two players. `states` and `stakes` are seen by the player that `sides` puts on roll."""

    players: tuple["Player", "Player"]
    states: np.ndarray
    stakes: list[Stakes]
    sides: np.ndarray
    generator: np.random.Generator
    judge: Evaluator | None = None
    """If there is one, it measures the luck of each roll."""
    log: list[np.ndarray] | None = None
    """If given, each action adds a row: its game, its index in `ACTIONS`, the side on roll, a roll and a state."""

    def __post_init__(self) -> None:
        self.points, self.luck = np.zeros(len(self.states), np.int64), np.zeros(len(self.states))
        """The first player's. Luck is on the scale of `Stakes.worth`."""

    def play_out(self, dice: Callable[[int], np.ndarray], *, doubling: bool = False, opening: bool = False) -> None:
        """Play to the end. `dice(turn)` gives each game's roll.

        The first turn has a cube decision only if `doubling`. If it is the `opening`, its luck is not measured.
        """
        game, turn = self.players[0].game, 0
        self.points[:] = self._results(game, np.arange(len(self.states)))
        while len(live := np.flatnonzero(self.points == 0)):
            if turn or doubling:
                self._cube_actions(live[[self.stakes[row].has_live_cube for row in live]])
            live, rolls = live[self.points[live] == 0], dice(turn)
            if self.judge is not None and len(live) and (turn or not opening):
                self._add_luck(self.judge, live, rolls[live])
            for side, rows in self._by_side(live):
                turns = self.states[rows], rolls[rows], self._stakes(rows)
                self.states[rows] = self.players[side].choose_at_stakes(*turns, self.generator)
                self._record(rows, MOVE, rolls[rows])
            for row in live:
                self.stakes[row] = self.stakes[row].turned()
            self.sides[live] ^= 1
            self.points[live], turn = self._results(game, live), turn + 1
            heartbeat()

    def _cube_actions(self, live: np.ndarray) -> None:
        for side, rows in self._by_side(live):
            doubled = rows[self.players[side].choose_doubles(self.states[rows], self._stakes(rows))]
            if not len(doubled):
                continue
            self._record(doubled, DOUBLE)
            opponent = self.players[1 - side]
            responses = opponent.choose_responses(self.states[doubled], self._stakes(doubled))
            for row, response in zip(doubled, responses, strict=True):
                stakes = self.stakes[row]
                if response == PASS:
                    self.points[row] = (1 - 2 * side) * stakes.cube
                elif response == TAKE or (response == BEAVER and stakes.may_beaver):
                    self.stakes[row] = stakes.doubled(1 + int(response == BEAVER))
                else:
                    raise InputError(f"{opponent.name} answered a double with {str(response)!r} ({stakes.describe()})")
                self._record(row[None], response)

    def _add_luck(self, judge: Evaluator, rows: np.ndarray, rolls: np.ndarray) -> None:
        stakes = self._stakes(rows)
        luck = luck_of_rolls(judge.game, roll_equities(judge, self.states[rows], stakes), rolls)
        self.luck[rows] += (1 - 2 * self.sides[rows]) * luck * [each.scale[1] for each in stakes]

    def _results(self, game: Game, rows: np.ndarray) -> np.ndarray:
        results = zip(game.results(self.states[rows]).tolist(), self._stakes(rows), strict=True)
        points = [0 if result == UNFINISHED else stakes.points(result) for result, stakes in results]
        return (1 - 2 * self.sides[rows]) * np.array(points, np.int64)

    def _by_side(self, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        return ((side, own) for side in (0, 1) if len(own := rows[self.sides[rows] == side]))

    def _stakes(self, rows: np.ndarray) -> list[Stakes]:
        return [self.stakes[row] for row in rows]

    def _record(self, rows: np.ndarray, kind: str, rolls: np.ndarray | int = 0) -> None:
        if self.log is not None:
            columns = np.broadcast_arrays(rows, ACTIONS.index(kind), self.sides[rows], rolls)
            self.log.append(np.column_stack([*columns, self.states[rows]]).astype(np.int16))


class PlayedMatches(NamedTuple):
    """As `PlayedPairs`. A match counts 1 point, and a money game is a match of one game."""

    points: np.ndarray
    luck: np.ndarray
    log: np.ndarray
    """As in `Games`, with the match in the first column."""

    def replay(self, records: Sequence[MatchRecord]) -> None:
        """Add each match's games to its record. Money games may share one."""
        for row in self.log[np.argsort(self.log[:, 0], kind="stable")]:
            (kind, side, roll), record = row[1:4].tolist(), records[row[0]]
            if not record.playing:
                record.new_game(side)
            if ACTIONS[kind] == MOVE:
                record.move(roll, row[4:].astype(np.int8))
            elif ACTIONS[kind] == DOUBLE:
                record.double()
            else:
                record.respond(ACTIONS[kind])


def play_matches(
    players: tuple["Player", "Player"],
    stakes: Stakes,
    pairs: int,
    generator: np.random.Generator,
    judge: Evaluator | None = None,
    record: bool = False,
) -> PlayedMatches:
    """Play pairs of matches, or of money games, all at once. A pair has the same dice, with the seats swapped."""
    game, (dice, choices) = players[0].game, generator.spawn(2)
    standings, live = [stakes] * (2 * pairs), np.arange(2 * pairs)
    points, luck, logs = np.zeros(2 * pairs, np.int64), np.zeros(2 * pairs), []
    beginners = np.zeros(pairs, np.int64)
    while len(live):
        sides = live % 2 ^ beginners[live // 2]
        seen = [
            standings[match].turned() if side else standings[match] for match, side in zip(live, sides, strict=True)
        ]
        games = Games(players, game.starts(len(live)), seen, sides, choices, judge, [] if record else None)
        games.play_out(lambda turn, live=live: game.roll(pairs, dice, opening=turn == 0)[live // 2], opening=True)  # type: ignore[misc]
        luck[live] += games.luck
        for match, won in zip(live, games.points.tolist(), strict=True):
            points[match], standings[match] = standings[match].worth(won), standings[match].next_game(won)
        for rows in games.log or ():
            rows[:, 0] = live[rows[:, 0]]
            logs.append(rows)
        going_on = np.array([bool(stakes.length) and not standings[match].decided for match in live])
        live, beginners = live[going_on], dice.integers(2, size=pairs)
        heartbeat((~going_on).sum() / len(points))
    return PlayedMatches(
        points.reshape(-1, 2), luck.reshape(-1, 2), np.concatenate(logs or [np.zeros((0, 4), np.int16)])
    )
