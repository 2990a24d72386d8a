"""Expectimax: looking ahead over the dice with any `Evaluator`, for many positions at once."""

from collections.abc import Callable

import numpy as np

from caudate.games.evaluator import Candidates, Evaluator, Shortlist
from caudate.games.game import Game, opponent_view

MOST_PLIES = 2
TOP_MOVES = 10
"""The moves of a hint that get the look-ahead."""
_RERANKINGS = 4
# For each depth: how many moves are searched to it, and how close to the best their equity must be.
PRUNING = {1: (8, 0.16), 2: (4, 0.08)}

Search = Callable[[Candidates, np.ndarray, int], Candidates]
"""Values moves anew, given them, the position that each is made in, and the plies to look ahead."""


def every_roll(game: Game, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each state paired with each roll."""
    rolls = len(game.roll_chances)
    return np.repeat(states, rolls, axis=0), np.tile(np.arange(rolls), len(states))


def mean_over_rolls(game: Game, values: np.ndarray) -> np.ndarray:
    """The expectation for each state, from rows in the order of `every_roll`."""
    weights = np.array(game.roll_chances, np.float32)
    return weights / weights.sum() @ values.reshape(-1, len(weights), values.shape[-1])


def luck_of_rolls(game: Game, equities: np.ndarray, rolls: np.ndarray) -> np.ndarray:
    """From equities by state and roll, that of each state's roll less the mean over all. Its expectation is zero."""
    return equities[np.arange(len(rolls)), rolls] - mean_over_rolls(game, equities[..., None])[:, 0]


def look_ahead(evaluator: Evaluator, states: np.ndarray, plies: int) -> Candidates:
    """Evaluate each state for the player who has just moved there, `plies` turns deep.

    Each ply averages over the next roll, to which the reply is the evaluator's first choice.
    """
    game, candidates = evaluator.game, evaluator.evaluate_moves(states)
    if plies and (unfinished := game.unfinished(states)).any():
        replies = evaluator.shortlist(*every_roll(game, states[unfinished])).candidates
        if plies > 1:
            replies = look_ahead(evaluator, replies.states, plies - 1)
        candidates.probabilities[unfinished] = opponent_view(mean_over_rolls(game, replies.probabilities))
        candidates.equities[:] = game.equity(candidates.probabilities)
    return candidates


def best_moves(evaluator: Evaluator, states: np.ndarray, rolls: np.ndarray, plies: int) -> np.ndarray:
    """The best move for each state and roll."""
    moves = evaluator.shortlist(states, rolls, *PRUNING[1]) if plies else evaluator.shortlist(states, rolls)
    return narrowed(moves, plies, _search(evaluator))


def ranked_moves(evaluator: Evaluator, state: np.ndarray, roll: int, plies: int) -> tuple[Candidates, np.ndarray]:
    """Every legal move, as `ranked` returns them."""
    moves = evaluator.shortlist(state[None], np.array([roll]), evaluator.game.most_moves).candidates
    return ranked(moves, plies, _search(evaluator))


def _search(evaluator: Evaluator) -> Search:
    return lambda moves, _, plies: look_ahead(evaluator, moves.states, plies)


def narrowed(moves: Shortlist, plies: int, search: Search) -> np.ndarray:
    """Each position's best move, with the weaker moves pruned before each ply."""
    for depth in range(1, plies + 1):
        moves = moves.pruned(*PRUNING[depth])
        candidates, contested = moves.candidates, np.repeat(moves.counts > 1, moves.counts)
        candidates.equities[contested] = search(candidates.take(contested), moves.positions[contested], depth).equities
    return moves.best().states


def ranked(moves: Candidates, plies: int, search: Search) -> tuple[Candidates, np.ndarray]:
    """One position's sorted moves, sorted again after `TOP_MOVES` have had the look-ahead, and the plies of each."""
    depths = np.zeros(len(moves.states), np.int64)
    for _ in range(_RERANKINGS):  # Look-ahead may drop a move below one that has had none.
        shallow = np.flatnonzero(depths[:TOP_MOVES] < plies)
        deeper = search(moves.take(shallow), np.zeros_like(shallow), plies)
        moves.probabilities[shallow], moves.equities[shallow] = deeper.probabilities, deeper.equities
        depths[shallow] = plies
        order = np.argsort(-moves.equities, kind="stable")
        moves, depths = moves.take(order), depths[order]
    return moves, depths
