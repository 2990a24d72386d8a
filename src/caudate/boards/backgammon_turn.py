"""A turn of backgammon: a cube decision, the answer to a double, or a roll to play. The user is side 0."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from caudate.boards.match import DICE, NEXT_GAME, TOSS, MatchTurn, best_move
from caudate.core.errors import InputError
from caudate.games.backgammon.notation import NO_MOVE, Step, after, dice_left, swap_sides
from caudate.games.backgammon.rules import BAR, OTHER, ROLLS
from caudate.games.cube.record import MatchRecord, Situation
from caudate.games.cube.search import CubeDecisions, cube_decisions
from caudate.games.cube.stakes import BEAVER, DOUBLE, MOVE, PASS, TAKE
from caudate.games.game import opponent_view

ROLL = "roll"
RESIGNATIONS = {"resign": 1, "resign a gammon": 2, "resign a backgammon": 3}
_LEAST_LOSS = 0.0005


@dataclass(eq=False)
class BackgammonTurn(MatchTurn):
    record: MatchRecord
    roll: int | None
    """None until the dice are rolled."""

    @classmethod
    def of(cls, match: Any, record: MatchRecord, rolled: bool = False) -> "BackgammonTurn":
        """The turn at which a record stands. The dice roll themselves where a double is of no use."""
        last, roll = record.games[-1], None
        state, stakes, side, offered = last.now
        if record.playing and not offered and (rolled or not (record.may_double and stakes.has_live_cube)):
            moves = sum(action.kind == MOVE for action in last.actions)
            generator = match.generator(DICE, moves, len(record.games) - 1)
            roll = int(match.game.roll(1, generator, opening=not (moves or last.from_position))[0])
        return cls(match, state, side == offered, record, roll)

    @property
    def now(self) -> Situation:
        """After a pass, the cube is shown as it was before the double."""
        last = self.record.games[-1]
        passed = last.points and last.actions[-1].kind == PASS
        return last.actions[-1].before._replace(offered=False) if passed else last.now

    @property
    def over(self) -> bool:
        return not self.record.playing

    @property
    def cube_actions(self) -> list[str]:
        if self.over or self.roll is not None:
            return []
        return [TAKE, PASS] + [BEAVER] * self.now.stakes.may_beaver if self.now.offered else [ROLL, DOUBLE]

    @property
    def resignations(self) -> dict[str, float]:
        """The user's equity after each offer that costs more than the one before. A double is passed instead."""
        if self.over or not self.yours or self.now.offered:
            return {}
        offers: dict[float, str] = {}
        zero, unit = (stakes := self.now.stakes).scale
        for name, outcome in RESIGNATIONS.items():
            offers.setdefault((stakes.worth(stakes.points(-outcome)) - zero) / unit, name)
        return {name: equity for equity, name in offers.items()}

    def after(self, action: str) -> MatchTurn:
        record, match = copy.copy(self.record), self.match
        record.games = [*record.games[:-1], replace(record.games[-1], actions=[*record.games[-1].actions])]
        if action == NEXT_GAME:
            record.new_game(side=int(match.generator(TOSS, 0, len(record.games)).random() >= 0.5))
        elif action in self.resignations:
            record.resign(side=0, outcome=RESIGNATIONS[action], roll=self.roll)
        elif action in RESIGNATIONS:
            raise InputError(f"you cannot {action} now")
        elif self.roll is not None:
            record.move(self.roll, move := match.game.play(self.state, self.roll, action))
            following = self.of(match, record)
            following.action = match.game.describe(self.state, self.roll, move[None])[0]
            return following
        elif action not in self.cube_actions:
            raise InputError("the game is over" if self.over else f"first {' or '.join(self.cube_actions)}")
        elif action == DOUBLE:
            record.double()
        elif action != ROLL:
            record.respond(action)
        return self.of(match, record, rolled=action == ROLL)

    def reply(self) -> str:
        match = self.match
        if self.roll is None:  # The random player takes the first action: it never doubles, and always takes.
            return self.cube_actions[0] if match.opponent else self.hints[0]["move"]
        return self.opponents_move(self.roll) if match.opponent else best_move(match.game, self.hints)

    @cached_property
    def cube(self) -> CubeDecisions:
        """For the side on roll, before its roll."""
        return cube_decisions(self.match.player.evaluator, self.state[None], [self.now.stakes], self.match.player.plies)

    @cached_property
    def expected(self) -> float:
        """For money it is in points, and in a match it is the match equity, from -1 to 1."""
        last, (_, stakes, side, offered) = self.record.games[-1], self.now
        if self.over:
            return -last.stakes.worth(last.points)
        equity = self.cube.double if offered else self.cube.equities if self.roll is None else self.cube.no_double
        zero, unit = stakes.scale
        return (zero + unit * float(equity[0])) * (1 if side else -1)

    @cached_property
    def hints(self) -> list[dict[str, Any]]:
        if self.roll is not None:
            return self.match.player.hint(self.position, self.match.game.write_roll(self.roll)).moves
        cube, plies = self.cube, self.match.player.plies
        if self.now.offered:
            best, equities = cube.responses[0], {TAKE: -cube.take[0], PASS: -1, BEAVER: -cube.beaver[0]}
        else:
            best, equities = DOUBLE if cube.doubles[0] else ROLL, {ROLL: cube.no_double[0], DOUBLE: cube.double[0]}
        ranked = sorted(self.cube_actions, key=lambda action: (action != best, -equities[action]))
        return [{"move": action, "equity": float(equities[action]), "plies": plies} for action in ranked]

    @property
    def position(self) -> str:
        if self.now.stakes.limit == 1 and not self.now.stakes.length:
            return self.match.game.write(self.state)
        xgid = self.match.game.write_with_stakes(self.state, self.now.stakes, self.roll)
        return xgid.replace(":00:", ":D:") if self.now.offered else xgid

    def row(self, following: MatchTurn) -> dict[str, Any] | None:
        """A roll has a row of its own only where a double was better."""
        if following.action in RESIGNATIONS:
            return self.judged(following.action, self.resignations[following.action]) | {"best": "play on"}
        [hint] = [each for each in self.hints if each["move"] == following.action]
        value = hint["equity"]
        if hint["plies"] < self.match.player.plies:
            zero, unit = self.now.stakes.scale
            value = (self.sign * following.expected - zero) / unit
        row = self.judged(following.action, value)
        row["roll"] = "" if self.roll is None else self.match.game.write_roll(self.roll)
        return None if following.action == ROLL and row["loss"] < _LEAST_LOSS else row

    def view(self) -> dict[str, Any]:
        game, last, (_, stakes, side, offered) = self.match.game, self.record.games[-1], self.now
        probabilities = self.cube.probabilities[0]
        if self.over:
            outcome = self._outcome() * (-1 if side else 1)
            probabilities = (outcome > np.array(game.outcomes[:-1])).astype(float)
        blocked = self.roll is not None and self.yours and self.hints[0]["move"] == NO_MOVE
        buttons = [NO_MOVE] * blocked + self.cube_actions * self.yours
        shown = bool(self.cube_actions) and self.yours
        return {
            "position": self.position,
            "chances": game.named_probabilities(opponent_view(probabilities) if side else probabilities),
            "buttons": [NEXT_GAME] if self.over and not self.match.finished else buttons,
            "board": self._chequers()
            | {
                "stakes": (stakes.turned() if side else stakes)._asdict(),
                "score": self.record.score,
                "offered": offered,
                "resignations": {name: stakes.points(RESIGNATIONS[name]) for name in self.resignations},
                "points": last.points,
                "outcome": abs(self._outcome()) if self.over else 0,
                "cube": {"equities": self.cube.named(0), "action": str(self.cube.actions[0])} if shown else None,
            },
        }

    def _outcome(self) -> int:
        """The user's result in a finished game, with a gammon as 2 whatever the cube."""
        return self.record.games[-1].points // self.now.stakes.cube

    def _chequers(self) -> dict[str, Any]:
        """Each side's chequers and steps are in its own numbering."""
        match, movable = self.match, self.yours and self.roll is not None
        board = swap_sides(self.state) if self.now.side else after(self.state, match.played)
        states = [match.game.read(hint["position"]) for hint in self.hints] if movable else []
        return {
            "yours": board[: BAR + 1].tolist(),
            "theirs": board[OTHER : OTHER + BAR + 1].tolist(),
            "dice": [] if self.roll is None else dice_left(tuple(ROLLS[self.roll].tolist())),
            "used": [step.die for step in match.played],
            "paths": list(match.paths()),
            "hints": match.game.steps(self.state, self.roll, np.array(states)) if movable else [],
            **self._their_last_move(),
        }

    def _their_last_move(self) -> dict[str, list[int] | list[Step]]:
        moves = [action for action in self.record.games[-1].actions if action.kind == MOVE]
        if not moves or not (last := moves[-1]).side or last.move is None:
            return {"last": [], "lastDice": []}
        steps = self.match.game.steps(last.before.state, last.roll, last.move[None])[0]
        return {"last": steps, "lastDice": ROLLS[last.roll].tolist()}
