"""`Analysis`: each player's errors, luck and PR over some matches."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from caudate.core.result import Result
from caudate.core.words import aligned, counted, joined
from caudate.games.analysis.judge import Decision
from caudate.games.cube.record import MatchRecord
from caudate.games.cube.stakes import MOVE

if TYPE_CHECKING:
    import pandas as pd

MISTAKE = 0.04
"""The smallest error that is listed as a mistake."""
_MISTAKES_PRINTED = 5


class AnalysedMatch(NamedTuple):
    file: str
    record: MatchRecord
    decisions: list[Decision]

    def player(self, decision: Decision) -> str:
        return self.record.players[decision.action.side]

    def describe(self, decision: Decision) -> dict[str, Any]:
        """A decision as a row of a table, with its position and its moves in the game's notation."""
        game, (state, stakes, *_) = self.record.game, decision.action.before
        roll, choices = decision.action.roll if decision.kind == MOVE else None, [decision.played, decision.best]
        played, best = choices if roll is None else game.describe(state, roll, np.array(choices))
        return {
            "file": self.file,
            "game": decision.game,
            "turn": decision.turn,
            "player": self.player(decision),
            "kind": decision.kind,
            "position": game.write_with_stakes(state, stakes, roll),
            "dice": None if roll is None else game.write_roll(roll),
            "played": played,
            "best": best,
            "error": decision.error,
            "luck": None if roll is None else decision.luck,
            "counted": decision.counted,
        }


def totals(name: str, matches: Iterable[AnalysedMatch]) -> dict[str, Any]:
    """One player's figures. PR is 500 times the error for each decision that counts, and None if there is none."""
    own = [each for match in matches for each in match.decisions if match.player(each) == name]
    moves, cubes = ([each for each in own if each.kind == kind] for kind in (MOVE, "cube"))
    count = sum(each.counted for each in own)
    return {
        "name": name,
        "chequer_error": sum(each.error for each in moves),
        "cube_error": sum(each.error for each in cubes),
        "luck": sum(each.luck for each in moves),
        "pr": 500 * sum(each.error for each in own) / count if count else None,
        "unforced_moves": sum(each.counted for each in moves),
        "cube_decisions": sum(each.counted for each in cubes),
        "mistakes": sum(each.error >= MISTAKE for each in own),
    }


@dataclass(frozen=True, eq=False)
class Analysis(Result):
    """The errors and the luck in some matches, which are in the order of their dates.

    `players` has a dict for each name: its `chequer_error`, `cube_error`, `luck` and `pr` over all the matches.
    `mistakes` lists the errors of 0.04 or more, the worst first. `failures` names the fault in each file left out.
    """

    kind = "analysis"
    settings: Mapping[str, Any]
    matches: list[AnalysedMatch]
    failures: list[str]

    @cached_property
    def players(self) -> list[dict[str, Any]]:
        played: dict[str, list[AnalysedMatch]] = {}
        for match in self.matches:
            for name in match.record.players:
                played.setdefault(name, []).append(match)
        ordered = sorted(played, key=lambda name: -len(played[name]))
        return [totals(name, played[name]) | {"matches": len(played[name])} for name in ordered]

    @cached_property
    def progress(self) -> list[dict[str, Any]]:
        """Each player's figures in each match."""
        return [
            {"match": number, "file": match.file, "date": match.record.date, "length": match.record.stakes.length}
            | {"score": score, **totals(name, [match])}
            for number, match in enumerate(self.matches, 1)
            for name, score in zip(match.record.players, match.record.score, strict=True)
        ]

    def worst(self) -> list[tuple[AnalysedMatch, Decision]]:
        """The mistakes, the worst first, each with its match."""
        found = [(match, each) for match in self.matches for each in match.decisions if each.error >= MISTAKE]
        return sorted(found, key=lambda pair: -pair[1].error)

    @cached_property
    def mistakes(self) -> list[dict[str, Any]]:
        return [match.describe(decision) for match, decision in self.worst()]

    def summary(self) -> str:
        rows = [["", "PR", "chequer error", "cube error", "luck", "mistakes", "matches"]]
        for each in self.players:
            pr, luck = "-" if each["pr"] is None else f"{each['pr']:.1f}", f"{each['luck']:+.3f}"
            errors = (f"{each[kind]:.3f}" for kind in ("chequer_error", "cube_error"))
            rows.append([each["name"], pr, *errors, luck, str(each["mistakes"]), str(each["matches"])])
        lines = [self._title(), *aligned(row[: -1 if len(self.matches) == 1 else None] for row in rows)]
        return joined([*lines, *self._mistake_lines(), *(f"Left out: {failure}" for failure in self.failures)])

    def _mistake_lines(self) -> list[str]:
        if not (worst := [match.describe(decision) for match, decision in self.worst()[:_MISTAKES_PRINTED]]):
            return []
        columns = ["file"] * (len(self.matches) > 1) + ["game", "turn", "player", "dice", "played", "best"]
        rows = [[f"{each['error']:.3f}", *(str(each[name] or "") for name in columns)] for each in worst]
        return ["The worst mistakes:", *aligned([["error", *columns], *rows], str.ljust)]

    def _title(self) -> str:
        depth = f"{self.settings['plies']}-ply analysis"
        if len(self.matches) > 1:
            return f"{len(self.matches):,} matches, by {depth}"
        record = self.matches[0].record
        (first, second), length = record.players, record.stakes.length
        play = f"a match to {length}" if length else f"{counted(len(record.games), 'game')} for money"
        return f"{first} {record.score[0]}, {second} {record.score[1]} in {play}, by {depth}"

    def tables(self) -> dict[str, pd.DataFrame]:
        import pandas as pd

        every = [match.describe(decision) for match in self.matches for decision in match.decisions]
        rows = {"players": self.players, "matches": self.progress, "mistakes": self.mistakes, "decisions": every}
        return {name: pd.DataFrame(each) for name, each in rows.items() if each}

    def facts(self) -> Mapping[str, Any]:
        return {"players": self.players, "matches": self.progress, "mistakes": self.mistakes, "failures": self.failures}
