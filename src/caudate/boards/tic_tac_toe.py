"""The tic-tac-toe board, on which a move is one click."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from caudate.boards.match import Match, MatchTurn, Settings, best_move
from caudate.core.errors import InputError
from caudate.games.game import opponent_view
from caudate.games.players import ExpectimaxPlayer
from caudate.games.tic_tac_toe import LINES


@dataclass(frozen=True)
class TicTacToeSettings(Settings):
    plies: int = 1


class TicTacToeTurn(MatchTurn):
    def after(self, action: str) -> MatchTurn:
        if self.over:
            raise InputError("the game is over")
        return TicTacToeTurn(self.match, self.match.game.play(self.state, 0, action), not self.yours)

    def reply(self) -> str:
        return self.opponents_move() if self.match.opponent else best_move(self.match.game, self.hints)

    @cached_property
    def probabilities(self) -> np.ndarray:
        return self.match.player.probabilities(self.state[None])[0]

    @property
    def expected(self) -> float:
        return self.sign * float(self.match.game.equity(self.probabilities))

    @cached_property
    def hints(self) -> list[dict[str, Any]]:
        return self.match.player.hint(self.match.game.write(self.state)).moves

    def row(self, following: MatchTurn) -> dict[str, Any]:
        return self.judged(following.action, self.sign * following.expected)

    def view(self) -> dict[str, Any]:
        game, marks = self.match.game, self.match.game.write(self.state)
        x_to_move = marks.count("X") == marks.count("O")
        probabilities = self.probabilities if self.yours else opponent_view(self.probabilities)
        return {
            "position": marks,
            "chances": game.named_probabilities(probabilities),
            "board": {
                "yourMark": "X" if x_to_move == self.yours else "O",
                "lines": LINES[self.state[LINES].sum(axis=1) == -3].tolist(),
            },
        }


class TicTacToeMatch(Match):
    settings_type = TicTacToeSettings
    opponents = ("network", "random", "minimax")

    def _begin(self, trained: Any, first: bool) -> MatchTurn:
        if not isinstance(trained, ExpectimaxPlayer):
            raise InputError(f"{trained.name} plays by tree search, which this board does not; use hint or duel")
        self.game, self.player = trained.game, ExpectimaxPlayer(trained.evaluator, self.settings.plies)
        return TicTacToeTurn(self, self.game.read_unfinished(self.settings.position or "." * 9), first)
