"""The Go board. Only moves and hints are searched: the trace and the owners are the network's own predictions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from caudate.boards.match import CHOICES, Match, MatchTurn, Settings
from caudate.core.errors import InputError
from caudate.games.go import endings, rules, sgf
from caudate.games.go.game import Go
from caudate.games.go.notation import read_point, resigned, write_point
from caudate.games.go.rules import BLACK, CHAIN, COLOUR, KOMI, PASSES, RESIGNED, WHITE, header, points
from caudate.games.search.player import SIMULATIONS, SearchPlayer

PASS, RESIGN = "pass", "resign"
_LEAST_FOR_HINTS = 32
_VARIED_MOVES, _AS_GOOD = 4, 0.03  # The search has no noise, so it would otherwise open every game alike.


@dataclass(frozen=True)
class GoSettings(Settings):
    side: str = "black"
    simulations: int = SIMULATIONS
    size: int = 9
    komi: float | int | None = None
    handicap: int = 0


@dataclass(eq=False)
class GoTurn(MatchTurn):
    marked: np.ndarray | None = None
    """The dead stones of a finished game, once the user has corrected the network's."""
    hopeless: bool = False
    """Whether the computer's search here found no hope."""

    @property
    def loser(self) -> int:
        """The colour that has resigned, or 0."""
        return int(header(self.state)[RESIGNED])

    def after(self, action: str) -> MatchTurn:
        game = self.match.game
        if self.over:
            return self._mark(action)
        if action == RESIGN:
            return GoTurn(self.match, resigned(self.state, game.mover(self.state)), self.yours)
        following = GoTurn(self.match, game.play(self.state, 0, action), not self.yours)
        following.action = game.format_move(self.state, following.state)
        return following

    def _mark(self, action: str) -> MatchTurn:
        """Call a chain dead or alive, as in "C3 dead"."""
        point, _, status = action.partition(" ")
        if self.loser or status not in ("dead", "alive"):
            raise InputError("the game is over")
        at, chains = read_point(self.match.game.size, point), points(self.state, CHAIN)
        if at == len(chains) or not points(self.state, COLOUR)[at]:
            raise InputError(f"there is no stone on {point}")
        return GoTurn(self.match, self.state, True, np.where(chains == chains[at], status == "dead", self.count.dead))

    def reply(self) -> str:
        """It passes when nothing is left to gain, and resigns after two hopeless turns."""
        match = self.match
        if match.opponent:
            return PASS if self.action == PASS else self.opponents_move()
        opening = len(rules.history(self.state)) < match.game.handicap + _VARIED_MOVES
        if match.player.simulations and opening and not header(self.state)[PASSES]:
            good = [hint["move"] for hint in self.hints[:4] if hint["loss"] < _AS_GOOD]
            return str(match.generator(CHOICES, len(match.turns)).choice(good))
        action, self.hopeless = endings.choose(match.player, self.state, match.player.best_action, trusting=True)
        if self.hopeless and any(turn.hopeless for turn in match.turns[-3:-2]):
            return RESIGN
        return write_point(match.game.size, action)

    @cached_property
    def count(self) -> endings.FinalCount:
        return endings.agreed_count(self.match.player, self.state, self.marked)

    @cached_property
    def outlook(self) -> tuple[float, float]:
        """Black's expected result, from -1 to 1, and lead."""
        if self.over:
            return (-self.loser, 0) if self.loser else (float(np.sign(self.count.lead)), float(self.count.lead))
        predicted, mover = self.match.player.predict(self.state[None]), self.match.game.mover(self.state)
        return mover * float(predicted["result"][0]), mover * float(predicted["lead"][0])

    @property
    def expected(self) -> float:
        return -self.match.colour * self.outlook[0]

    @cached_property
    def hints(self) -> list[dict[str, Any]]:
        game, player = self.match.game, self.match.player
        adviser = SearchPlayer(game, player.network, max(player.simulations, _LEAST_FOR_HINTS))
        return adviser.hint(game.write(self.state)).moves

    def row(self, following: MatchTurn) -> dict[str, Any]:
        yours = self.yours or self.over
        return {"move": following.action, "value": following.expected * (-1 if yours else 1), "yours": yours}

    def view(self) -> dict[str, Any]:
        game, count = self.match.game, self.count if self.over and not self.loser else None
        stones, moves = points(self.state, COLOUR), rules.history(self.state)[game.handicap :]
        return {
            "position": game.write(self.state),
            "chances": {"win": (1 - self.expected) / 2},
            "buttons": [PASS, RESIGN] if self.yours and not self.over else [],
            "board": {
                "size": game.size,
                "komi": game.komi,
                "colour": self.match.colour,
                "stones": stones.tolist(),
                "last": moves[-1][1] if moves else None,
                "owners": (count.owners if count else endings.expected_owners(self.match.player, self.state)).tolist(),
                "dead": np.flatnonzero(count.dead).tolist() if count else [],
                "areas": [int((count.owners == colour).sum()) for colour in (BLACK, WHITE)] if count else None,
                "lead": self.outlook[1],
            },
        }


class GoMatch(Match):
    settings_type, suffix, sides, slow_hints = GoSettings, ".sgf", ("black", "white", "toss"), True
    game: Go

    @classmethod
    def completed(cls, game: Any, settings: dict[str, Any]) -> dict[str, Any]:
        """Add those that follow the game's name, and read an SGF file, which the page itself may not name."""
        named = {name: getattr(game, name) for name in ("size", "komi", "handicap") if f":{name}=" in game.label}
        settings = named | settings
        if side := {"first": "black", "second": "white"}.get(settings.get("side", "")):
            settings["side"] = side
        if settings.get("position", "").lower().endswith(".sgf"):
            plain = Go(settings.get("size", 9), settings.get("komi"))
            state = plain.read(settings["position"])
            komi = settings.get("komi", float(header(state)[KOMI]) / 2)
            settings |= {"position": plain.write(state), "komi": komi, "handicap": 0}
        return settings

    def _begin(self, trained: Any, first: bool) -> MatchTurn:
        settings = self.settings
        if (position := settings.position or "start").lower().endswith(".sgf"):
            raise InputError("the page cannot open a file; give the moves, or name the file in the command")
        self.game, self.colour = Go(settings.size, settings.komi, settings.handicap), BLACK if first else WHITE
        self.player = SearchPlayer(self.game, trained.network, settings.simulations)
        state = self.game.read_unfinished(position)
        self.player.search(state[None], 1)  # Compile now, and not in the middle of the game.
        return GoTurn(self, state, self.game.mover(state) == self.colour)

    def describe(self) -> str:
        return f"{self.game.size} × {self.game.size}, {super().describe()}"

    def export(self) -> bytes:
        """The game as SGF. A finished one has its result and, if it was counted, each side's territory."""
        turn, (black, white) = self.current, self.names[:: self.colour]
        lead, owners = (turn.count.lead, turn.count.owners) if turn.over and not turn.loser else (None, None)
        record = sgf.game_record(turn.state, self.game.handicap, black, white, lead, owners)
        record.root.set("DT", self.date.partition(" ")[0])
        return record.serialise()
