"""Ending a game as people do: dead stones are agreed and not captured, and a hopeless game is resigned."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from caudate.games.go import rules
from caudate.games.go.rules import (
    BLACK,
    CHAIN,
    COLOUR,
    KOMI,
    LEAD,
    MOVES,
    OWNER,
    PASSES,
    SIZE,
    TURN,
    WHITE,
    header,
    points,
)
from caudate.games.search.player import SearchPlayer

_HOPELESS = -0.76  # A sure loss by half a point has about this value.
_DOUBT = 0.5  # The most by which a settled point's expected owner differs from the counted one.
_PATIENCE = 3  # A player that is not ahead may move within settled territory until so many passes of its opponent's.


class FinalCount(NamedTuple):
    """A board counted without its dead stones. `lead` is Black's, and each array has an entry for each point."""

    lead: float
    dead: np.ndarray
    owners: np.ndarray
    expected_owners: np.ndarray


def agreed_count(player: SearchPlayer, state: np.ndarray, dead: np.ndarray | None = None) -> FinalCount:
    """Unless the `dead` are given, they are the chains whose points the network expects the opponent to own."""
    state, expected, chains = state.copy(), _owners_in_an_even_game(player, state), points(state, CHAIN)
    if dead is None:
        dead = np.bincount(chains, expected * points(state, COLOUR))[chains] < 0
    rules.take_off(state, np.flatnonzero(dead))
    rules.recount(state, int(header(state)[TURN]))
    return FinalCount(header(state)[LEAD] / 2, dead, points(state, OWNER), expected)


def expected_owners(player: SearchPlayer, state: np.ndarray) -> np.ndarray:
    """From -1 for White to 1 for Black, if the game goes on."""
    return header(state)[TURN] * player.predict(_without_passes(state)[None])["owners"][0]


def _owners_in_an_even_game(player: SearchPlayer, state: np.ndarray) -> np.ndarray:
    """With either side to move. In self-play a side that is far ahead passes, and leaves dead stones uncaptured."""
    even, owners = state.copy(), []
    header(even)[KOMI] = round(2 * expected_owners(player, state).sum())
    for colour in (BLACK, WHITE):
        rules.recount(even, colour)
        owners.append(expected_owners(player, even))
    return np.mean(owners, axis=0)


def _without_passes(state: np.ndarray) -> np.ndarray:
    """After a pass the network and the search expect a count of the board as it stands, dead stones and all."""
    state = state.copy()
    header(state)[PASSES] = 0
    return state


def choose(
    player: SearchPlayer, state: np.ndarray, search: Callable[[np.ndarray], tuple[int, float]], trusting: bool = False
) -> tuple[int, bool]:
    """Returns the action, which is a pass when nothing is left to gain, and whether the game is hopeless.

    `search` gives a state's best action and its value. A win is not left to depend on the opponent's agreeing to the
    dead stones, unless the player is `trusting` and its pass ends the game.
    """
    count, turn, passed = agreed_count(player, state), int(header(state)[TURN]), bool(header(state)[PASSES])
    rules.recount(as_it_stands := state.copy(), turn)
    result, passing = np.sign(turn * count.lead), len(count.owners)
    may_pass = (trusting and passed) or result < 0 or np.sign(turn * header(as_it_stands)[LEAD]) >= result
    settled = abs(count.expected_owners - count.owners) <= _DOUBT
    neutral = (count.owners == 0).sum()
    if may_pass and settled.all() and neutral <= (header(state)[SIZE] if result > 0 and passed else 0):
        return passing, False
    action, value = search(_without_passes(state) if may_pass else state)
    # Where a seki or a doubt remains, the search would go on filling territory, since to it that costs nothing.
    idle = action < passing and count.owners[action] != 0 and settled[action]
    waiting = all(theirs == passing for _, theirs in rules.history(state)[::-2][:_PATIENCE])
    if may_pass and passed and idle and (result > 0 or waiting):
        return passing, False
    return action, is_hopeless(state, value)


def is_hopeless(state: np.ndarray, value: float) -> bool:
    """By the search's value. The first moves are exempt, since White begins a handicap game far behind."""
    return value < _HOPELESS and header(state)[MOVES] > int(header(state)[SIZE]) ** 2 / 2
