"""The backgammon board: a match or a money session, in which a move is entered a chequer at a time."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from caudate.boards.backgammon_turn import BackgammonTurn
from caudate.boards.match import Match, MatchTurn, Settings
from caudate.core.checks import check_count
from caudate.core.errors import InputError
from caudate.games.backgammon.game import Backgammon
from caudate.games.backgammon.match_writer import match_text
from caudate.games.backgammon.notation import Step, after, swap_sides
from caudate.games.backgammon.positions import Position, read_dice, read_position
from caudate.games.cube.record import MatchRecord
from caudate.games.cube.stakes import LONGEST_MATCH, Stakes
from caudate.games.players import ExpectimaxPlayer

if TYPE_CHECKING:
    from caudate.games.analysis.result import Analysis

_NEGLIGIBLE = 0.001  # A network seldom puts a probability at exactly 0.


@dataclass(frozen=True)
class BackgammonSettings(Settings):
    """A rule that is None is as the position says. With no position, that is money play with the cube."""

    plies: int = 1
    dice: str | None = None
    match: int | None = None
    cube: bool | None = None
    jacoby: bool | None = None
    beavers: bool | None = None


class BackgammonMatch(Match):
    settings_type, suffix = BackgammonSettings, ".mat"
    game: Backgammon
    clicks: list[list[Step]]

    def _begin(self, trained: Any, first: bool) -> MatchTurn:
        self.game, self.player = trained.game, ExpectimaxPlayer(trained.evaluator, self.settings.plies)
        text, start, stakes = self.settings.position, self.game.starts(1)[0], self._stakes()
        given = read_position(text) if text else Position(start)
        state, dice = self.game.read_unfinished(text) if text else start, self.settings.dice or given.dice
        offered = bool(given.offer) and not dice
        side = int(first == offered)  # Where a double is on offer, the first to act is the one who answers it.
        record = MatchRecord(self.game, self.names, stakes.turned() if side else stakes, self.date)
        unusual = offered or stakes.owner or stakes.cube > 1 or (dice and len(set(read_dice(dice))) == 1)
        record.new_game(side, state if unusual or not np.array_equal(state, start) else None)
        if offered:
            record.double()
        turn = BackgammonTurn.of(self, record)
        turn.roll = self.game.read_roll(dice) if dice else turn.roll
        return turn

    def _stakes(self) -> Stakes:
        """Those of the side on roll."""
        settings = self.settings
        rules = {name: rule for name in ("jacoby", "beavers") if (rule := getattr(settings, name)) is not None}
        length = 0 if settings.match is None else check_count("match", settings.match, high=LONGEST_MATCH)
        given = self.game.read_stakes(settings.position, rolled=bool(settings.dice)) if settings.position else None
        if given and length not in (0, given.length):
            raise InputError(f"the position has its own stakes ({given.describe()}); leave out match=")
        bare = settings.position and not (given or length or rules)
        stakes = (given or Stakes(length=length))._replace(**rules)
        if settings.cube is False or (settings.cube is None and bare):
            if any(rules.values()):
                raise InputError("the Jacoby rule and beavers need the cube")
            stakes = stakes._replace(limit=stakes.cube, jacoby=False, beavers=False)
        return stakes.checked()

    @property
    def finished(self) -> bool:
        """A money session goes on for as long as the user likes, unless it is one game from a position."""
        record = self.current.record
        single = bool(self.settings.position) and not record.stakes.length
        return self.current.over and (single or record.standing.decided)

    @property
    def played(self) -> list[Step]:
        return [step for click in self.clicks for step in click]

    def actions(self) -> dict[str, Any]:
        return super().actions() | {"step": self.step}

    def move(self, move: str) -> None:
        """A resignation is accepted if it gives the computer at least what it expects against the user's best play."""
        turn = self.current
        if move in turn.resignations and turn.resignations[move] > turn.hints[0]["equity"] + _NEGLIGIBLE:
            raise InputError("declined: your opponent expects more by playing on")
        super().move(move)

    def step(self, source: int, target: int) -> None:
        """Move one chequer by one die or more. The turn ends when nothing is left to play."""
        if (path := self.paths().get((source, target))) is None:
            raise InputError(f"no chequer of yours may move from {source} to {target} now")
        self.clicks, self._undone, turn = [*self.clicks, path], [], self.current
        if not self._legal_steps([]):
            self.move(self.game.describe(turn.state, turn.roll, swap_sides(after(turn.state, self.played))[None])[0])

    def paths(self) -> dict[tuple[int, int], list[Step]]:
        """How a chequer gets to each point within its reach: by the fewest dice, then with the fewest hits."""
        found = [[step] for step in self._legal_steps([])]
        for path in found:  # The list grows as it is read.
            found += [[*path, step] for step in self._legal_steps(path) if step.source == path[-1].target]
        paths: dict[tuple[int, int], list[Step]] = {}
        for path in sorted(found, key=lambda path: (len(path), sum(step.hit for step in path))):
            paths.setdefault((path[0].source, path[-1].target), path)
        return paths

    def _legal_steps(self, path: list[Step]) -> list[Step]:
        turn = self.current
        movable = turn.yours and turn.roll is not None
        return self.game.legal_steps(turn.state, turn.roll, self.played + path) if movable else []

    def describe(self) -> str:
        record = self.current.record
        play = f"match to {record.stakes.length}" if record.stakes.length else "money play"
        return "{}, {}–{} in game {}".format(play, *record.score, len(record.games))

    def export(self) -> bytes:
        """The finished games. The format has no place for a set position."""
        played = self.current.record
        if not (games := [game for game in played.games if game.points and not game.from_position]):
            raise InputError("a .mat file holds whole games from the opening, and none has been finished yet")
        stakes = games[0].stakes
        # Readers take a first game at match point for the Crawford game, unless the rule is off.
        past_crawford = not stakes.crawford and max(stakes.score, stakes.opponent_score) == stakes.length - 1 > 0
        record = MatchRecord(self.game, played.players, stakes._replace(crawford_rule=not past_crawford), self.date)
        record.games = games
        return match_text(record).encode()

    def analyse(self) -> "Analysis":
        """Every decision so far, judged at 2 plies by the match's network."""
        from caudate.games.analysis.api import analyse

        if not self.has_begun:
            raise InputError("there is no move to analyse yet")
        return analyse(self.game, self.current.record, path=self.settings.network)
