"""Blackjack with an infinite deck, as a table of transitions."""

from collections import Counter
from collections.abc import Iterator
from functools import cache

import numpy as np

from caudate.core.errors import InputError
from caudate.core.fields import Count, Flag
from caudate.tasks.builder import TaskBuilder
from caudate.tasks.layout import StateVariables
from caudate.tasks.mdp import MDP

Hand = tuple[bool, int]
"""Whether an ace counts as 11, and the sum."""

_CARDS = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}
_EMPTY, _NATURAL = (False, 0), (True, 21)
_STICK, _HIT = range(2)
_LAYOUT = StateVariables({"Usable ace": (False, True), "Player's sum": range(12, 22), "Dealer's card": range(1, 11)})
# After the 200 states in which the player chooses come a natural against each card, and the end.
_STATES = {state: number for number, state in enumerate(_LAYOUT.combinations())}
_NATURALS = {card: len(_STATES) + card - 1 for card in _CARDS}
_END = len(_STATES) + len(_NATURALS)


class Blackjack(TaskBuilder):
    """Stick or hit, to come closer to 21 than a dealer who sticks on 17 (Sutton and Barto 2018, example 5.1)."""

    name = "blackjack"
    hand = Count(0, 0, 21, "the player's first sum, from 12 to 21; 0 deals it")
    usable_ace = Flag(False, "whether that sum counts an ace as 11")
    dealer = Count(0, 0, 10, "the dealer's open card, with 1 for an ace; 0 deals it")

    def build(self) -> MDP:
        if 0 < self.hand < 12 or (self.usable_ace and not self.hand):
            raise InputError("give a hand from 12 to 21; below that the player always hits, so there is no choice")
        names = [f"{'soft' if ace else 'hard'} {total} against {card}" for ace, total, card in _STATES]
        task = MDP.from_outcomes(
            *zip(*_outcomes(), strict=True),
            n_states=_END + 1,
            n_actions=2,
            start=self._start(),
            state_names=[*names, *(f"natural against {card}" for card in _NATURALS), "end"],
            action_names=("stick", "hit"),
            name=self.name,
            layout=_LAYOUT,
        )
        sums = np.array([total for _, total, _ in _STATES] + [21] * (len(_NATURALS) + 1))
        task.named_policies = {f"stick-on-{least}": np.where(sums < least, _HIT, _STICK) for least in range(12, 22)}
        return task

    def _start(self) -> np.ndarray:
        start = np.zeros(_END + 1)
        for card, chance in ({self.dealer: 1.0} if self.dealer else _CARDS).items():
            if self.hand:
                start[_STATES[self.usable_ace, self.hand, card]] = chance
                continue
            start[_NATURALS[card]] = chance * (natural := 2 * _CARDS[1] * _CARDS[10])
            for hand, share in _final_hands(_EMPTY, 12).items():
                start[_STATES[*hand, card]] = chance * (share - natural * (hand == _NATURAL))
        return start


def _with_card(hand: Hand, card: int) -> Hand:
    has_ace, low = hand[0] or card == 1, hand[1] - 10 * hand[0] + card
    return (True, low + 10) if has_ace and low <= 11 else (False, low)


@cache
def _final_hands(hand: Hand, least: int) -> dict[Hand, float]:
    """The probability of each hand that is reached by hitting until the sum is `least` or more."""
    if hand[1] >= least:
        return {hand: 1.0}
    hands: Counter[Hand] = Counter()
    for card, chance in _CARDS.items():
        hands.update({final: chance * share for final, share in _final_hands(_with_card(hand, card), least).items()})
    return hands  # type: ignore[return-value]


def _outcomes() -> Iterator[tuple[int, int, int, float, float]]:
    """Each state, action, next state, probability and reward."""
    for (ace, total, open_card), state in _STATES.items():
        for (_, dealers), chance in _final_hands(_with_card(_EMPTY, open_card), 17).items():
            yield state, _STICK, _END, chance, 1 if dealers > 21 else np.sign(total - dealers)
        for card, chance in _CARDS.items():
            hand = _with_card((ace, total), card)
            yield state, _HIT, _STATES.get((*hand, open_card), _END), chance, -(hand[1] > 21)
    for open_card, state in _NATURALS.items():
        for card, chance in _CARDS.items():
            yield state, _STICK, _END, chance, {open_card, card} != {1, 10}  # The dealer's own natural draws.
