"""Judging the actions of one game. A decision is searched to the full depth only where an error is possible."""

from typing import NamedTuple

import numpy as np

from caudate.games.cube.record import Action
from caudate.games.cube.search import CubeDecisions, cube_decisions, move_search, roll_equities, shortlist
from caudate.games.cube.stakes import BEAVER, DOUBLE, MOVE, PASS, RESIGN, TAKE, GameValues
from caudate.games.evaluator import Evaluator
from caudate.games.expectimax import luck_of_rolls

CLOSE = 0.16
"""A player who does not double has made a decision if doubling would have cost less than this."""
_NO_CUBE: dict[str, float] = {}
_CANDIDATES = 16, 0.32
# For each depth: the most rivals that are searched to it, and how far they may trail the best and the played move.
_MOVE_PRUNING = {1: (8, 0.16, 0.1), 2: (2, 0.03, 0.01)}
# For each depth: how much a double may cost, by the search before, and still be searched to it.
_CUBE_PRUNING = {1: 0.5, 2: 0.2}


class Judgement(NamedTuple):
    """A row for each action of a game. Equities are those of the side on roll; what does not apply is NaN."""

    luck: np.ndarray
    played: np.ndarray
    """The equity after a move."""
    best: np.ndarray
    best_moves: np.ndarray
    unforced: np.ndarray
    no_double: np.ndarray
    take: np.ndarray
    beaver: np.ndarray

    @property
    def cube(self) -> CubeDecisions:
        return CubeDecisions(self.no_double, self.take, self.beaver, np.empty(0))


def judge_game(evaluator: Evaluator, actions: list[Action], plies: int) -> Judgement:
    states = np.array([action.before.state for action in actions]).reshape(len(actions), -1)
    luck, played, best, *cube = np.full((6, len(actions)), np.nan)
    judgement = Judgement(luck, played, best, states.copy(), np.zeros(len(actions), bool), *cube)
    opening = actions[0].kind == MOVE and np.array_equal(states[0], evaluator.game.start)
    if rows := [row for row, action in enumerate(actions) if action.kind == MOVE]:
        moves = [actions[row] for row in rows]
        luck[rows] = _luck(evaluator, states[rows], moves, opening)
        played[rows], best[rows], judgement.best_moves[rows] = _moves(evaluator, states[rows], moves, plies)
        judgement.unforced[rows] = [len(evaluator.game.moves(each.before.state, each.roll or 0)) > 1 for each in moves]
    if rows := [row for row, action in enumerate(actions) if (row or not opening) and _could_double(action)]:
        for column, values in zip(
            cube, _cubes(evaluator, states[rows], [actions[row] for row in rows], plies), strict=True
        ):
            column[rows] = values
    for row, action in enumerate(actions):
        if action.kind in (TAKE, PASS, BEAVER):
            for column in cube:
                column[row] = column[row - 1]
    return judgement


def _could_double(action: Action) -> bool:
    return action.kind == DOUBLE or (action.kind == MOVE and action.before.stakes.has_live_cube)


def _luck(evaluator: Evaluator, states: np.ndarray, moves: list[Action], opening: bool) -> np.ndarray:
    """Each roll's equity less the mean over all rolls. Either side might have won the first, if it is the `opening`."""
    game, stakes = evaluator.game, [each.before.stakes for each in moves]
    equities = roll_equities(evaluator, np.concatenate([states, states[:1]]), [*stakes, stakes[0].turned()])
    rolls = np.array([each.roll for each in moves])
    luck = luck_of_rolls(game, equities[:-1], rolls)
    if opening:
        luck[0] = equities[0, rolls[0]] - np.average(equities[0] - equities[-1], weights=game.opening_chances) / 2
    return luck


def _moves(evaluator: Evaluator, states: np.ndarray, moves: list[Action], plies: int) -> tuple[np.ndarray, ...]:
    """The equities of the played moves and of the best, at the same depth, and the best moves.

    Each position has a row of candidates: the played move first, and then its rivals.
    """
    payoffs = GameValues.of([each.before.stakes for each in moves], evaluator.game.outcomes)
    search, rows = move_search(evaluator, payoffs), np.arange(len(moves))
    rivals = shortlist(evaluator, states, np.array([each.roll for each in moves]), payoffs, *_CANDIDATES)
    played = search(evaluator.evaluate_moves(np.array([each.move for each in moves])), rows, 0)
    candidates = np.repeat(played.states[:, None], 1 + _CANDIDATES[0], axis=1)
    equities = np.full(candidates.shape[:2], -np.inf)
    places = rivals.positions, 1 + np.arange(len(rivals.positions)) - rivals.offsets[rivals.positions]
    candidates[places], equities[places] = rivals.candidates.states, rivals.candidates.equities
    equities[(candidates == played.states[:, None]).all(axis=2)] = -np.inf
    equities[:, 0] = played.equities
    for depth in range(1, plies + 1):
        most, behind_best, behind_played = _MOVE_PRUNING[depth]
        others, ranks = equities[:, 1:], np.argsort(np.argsort(-equities[:, 1:], kind="stable"))
        floor = np.maximum(equities.max(axis=1) - behind_best, equities[:, 0] - behind_played)
        others[(ranks >= most) | (others < floor[:, None])] = -np.inf
        contested = np.nonzero(np.isfinite(equities) & np.isfinite(others).any(axis=1, keepdims=True))
        equities[contested] = search(evaluator.evaluate_moves(candidates[contested]), contested[0], depth).equities
    return equities[:, 0], equities.max(axis=1), candidates[rows, equities.argmax(axis=1)]


def _cubes(evaluator: Evaluator, states: np.ndarray, actions: list[Action], plies: int) -> tuple[np.ndarray, ...]:
    stakes, doubled = [each.before.stakes for each in actions], np.array([each.kind == DOUBLE for each in actions])
    decisions = cube_decisions(evaluator, states, stakes, 0)
    for depth in range(1, plies + 1):
        if len(rows := np.flatnonzero(doubled | (decisions.no_double - decisions.double < _CUBE_PRUNING[depth]))):
            deeper = cube_decisions(evaluator, states[rows], [stakes[row] for row in rows], depth)
            for column, values in zip(decisions, deeper, strict=True):
                column[rows] = values
    return decisions[:3]


class Decision(NamedTuple):
    """A move, a cube action or the lack of one. `error` and `luck` are the player's own, on the scale of the cube."""

    game: int
    turn: int
    kind: str
    """"move" or "cube"."""
    action: Action
    played: str | np.ndarray
    """A cube action in words, or the state that a move leads to."""
    best: str | np.ndarray
    error: float
    luck: float
    counted: bool
    """Whether it counts as a decision in PR: an unforced move, or a close or actual cube decision."""
    equity: float
    """That of the side on roll afterwards."""
    cube_equities: dict[str, float]


def decisions(number: int, actions: list[Action], judgement: Judgement) -> list[Decision]:
    """The decisions of game `number`, in order."""
    cube, found, turn = judgement.cube, [], 1
    double, equity, best_actions, responses = cube.double, cube.equities, cube.actions.tolist(), cube.responses.tolist()
    for row, action in enumerate(actions):
        if action.kind in (MOVE, DOUBLE) and not np.isnan(cube.take[row]):
            played, chosen = (DOUBLE, double[row]) if action.kind == DOUBLE else ("no double", cube.no_double[row])
            close = action.kind == DOUBLE or bool(equity[row] - double[row] < CLOSE)
            error = float(equity[row] - chosen)
            found.append(
                Decision(
                    number, turn, "cube", action, played, best_actions[row], error, 0, close, chosen, cube.named(row)
                )
            )
        if action.move is not None:
            best, error = judgement.best_moves[row], float(judgement.best[row] - judgement.played[row])
            figures = error, float(judgement.luck[row]), bool(judgement.unforced[row]), judgement.played[row], _NO_CUBE
            found.append(Decision(number, turn, MOVE, action, action.move, best, *figures))
            turn += 1
        elif action.kind not in (DOUBLE, RESIGN):
            chosen = {TAKE: cube.take[row], BEAVER: cube.beaver[row], PASS: 1}[action.kind]
            error = float(chosen - double[row])
            found.append(
                Decision(
                    number, turn, "cube", action, action.kind, responses[row], error, 0, True, chosen, cube.named(row)
                )
            )
    return found
