"""`Hint`: a position's legal moves ranked by equity, or the equities of its cube actions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from caudate.core.result import Result
from caudate.core.words import aligned, joined
from caudate.games.cube.search import CUBE_ACTIONS, CubeDecisions
from caudate.games.evaluator import Candidates
from caudate.games.expectimax import TOP_MOVES
from caudate.games.game import Game

if TYPE_CHECKING:
    import pandas as pd

_CUBE_KEYS = {name: "_".join(name.replace(",", "").split()) for name in CUBE_ACTIONS}


@dataclass(frozen=True, eq=False)
class Hint(Result):
    """A position's legal moves, best first, or else its cube decision.

    Each of `moves` is a dict: the `move` in the game's notation, the `position` that it leads to, its `equity`, its
    `loss` of equity against the best move, the `plies` to which it was searched, and the mover's outcome probabilities.
    After a tree search, its `visits` and the network's `prior` probability of it take the place of the last two.

    Before the roll there are no moves, and `cube` is a dict: the equities of `no_double`, `double_take`,
    `double_beaver` and `double_pass`, each None where the rules forbid it; the best `action` ("double", "no double",
    "too good" or "cannot double"); the best `response` to a double; and the outcome probabilities. All are those of
    the side on roll.

    In Go, `outlook` has the board's `stones`, with Black as 1 and White as -1, and the network's own predictions on
    that scale: each point's owner in `owners`, and in `expected` the result at the start and after each move.
    """

    kind = "hint"
    settings: Mapping[str, Any]
    moves: list[dict[str, Any]]
    cube: dict[str, Any] | None = None
    outlook: dict[str, np.ndarray] | None = None

    @classmethod
    def of(
        cls,
        settings: Mapping[str, Any],
        game: Game,
        state: np.ndarray,
        roll: int,
        candidates: Candidates,
        depths: np.ndarray,
    ) -> Hint:
        moves = [
            {"move": name, "position": game.write(move), "equity": float(equity)}
            | {"loss": float(candidates.equities[0] - equity), "plies": int(depth)}
            | game.named_probabilities(probabilities)
            for name, move, probabilities, equity, depth in zip(
                game.describe(state, roll, candidates.states), *candidates, depths, strict=True
            )
        ]
        return cls(settings, moves)

    @classmethod
    def of_cube(cls, settings: Mapping[str, Any], game: Game, decisions: CubeDecisions) -> Hint:
        equities = decisions.named(0)
        cube: dict[str, Any] = {key: equities.get(name) for name, key in _CUBE_KEYS.items()}
        cube |= {
            "action": str(decisions.actions[0]),
            "response": str(decisions.responses[0]) if len(equities) > 1 else None,
        }
        return cls(settings, [], cube | game.named_probabilities(decisions.probabilities[0]))

    @property
    def cube_equities(self) -> dict[str, float]:
        """The equity of each cube action that is allowed, by its name in words."""
        return {name: self.cube[key] for name, key in _CUBE_KEYS.items() if self.cube and self.cube[key] is not None}

    def summary(self) -> str:
        title, *lines = self._move_lines() if self.cube is None else self._cube_lines(self.cube)
        stakes = [f"Stakes: {self.settings['stakes']}"] if "stakes" in self.settings else []
        return joined([title, *stakes, *lines])

    def _cube_lines(self, cube: dict[str, Any]) -> list[str]:
        outcomes = list(cube)[len(CUBE_ACTIONS) + 2 :]
        return [
            f"The cube in {self.settings['position']}",
            *aligned(
                [("action", "equity"), *((name, f"{equity:+z.3f}") for name, equity in self.cube_equities.items())]
            ),
            "Best: " + ", ".join(filter(None, [cube["action"], cube["response"]])),
            *aligned([outcomes, [f"{cube[name]:.1%}" for name in outcomes]]),
        ]

    def _move_lines(self) -> list[str]:
        dice, shown = self.settings["dice"], self.moves[:TOP_MOVES]
        effort = "visits" if "visits" in shown[0] else "plies"
        measure = "equity" if "stakes" in self.settings else "the points that each is worth"
        measure = "the search's preference" if effort == "visits" else measure
        outcomes, width = list(shown[0])[5:], max(4, *(len(move["move"]) for move in shown))
        rows = [["", "move".ljust(width), "equity", "loss", effort, *outcomes]]
        for rank, move in enumerate(shown, 1):
            figures = [f"{move['equity']:+z.3f}", f"{move['loss']:z.3f}", str(move[effort])]
            rows.append(
                [f"{rank:>2}", move["move"].ljust(width), *figures, *(f"{move[name]:.1%}" for name in outcomes)]
            )
        lines = [f"Moves in {self.settings['position']}{f' with {dice}' if dice else ''}, by {measure}", *aligned(rows)]
        if len(self.moves) > TOP_MOVES:
            lines.append(f"    and {len(self.moves) - TOP_MOVES} more")
        return lines

    def tables(self) -> dict[str, pd.DataFrame]:
        import pandas as pd

        return {"cube": pd.DataFrame([self.cube])} if self.cube else {"moves": pd.DataFrame(self.moves)}

    def facts(self) -> Mapping[str, Any]:
        return {"cube": self.cube} if self.cube else {"moves": self.moves, **(self.outlook or {})}
