"""The options on offer in each trial, and what those not chosen paid."""

import itertools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from caudate.core.checks import check_memory
from caudate.core.errors import InputError
from caudate.data import codes
from caudate.data.columns import ReadOptions
from caudate.data.transitions import MISSED
from caudate.tables.cells import LISTED_ITEM, key
from caudate.tables.table import Table

_SIDES = (("left", "l"), ("middle", "centre", "center", "m", "c"), ("right", "r"))
_POSITION = re.compile("side|pos|button|location")


class Offers(NamedTuple):
    shown: np.ndarray
    """(rows, positions): the option in each position, or -1."""
    columns: list[str]

    def mask(self, n_options: int) -> np.ndarray:
        """The offers as `TransitionArrays` holds them."""
        offers = np.zeros((len(self.shown), 2, n_options + 1), bool)
        offers[np.arange(len(self.shown))[:, None], 0, self.shown] = True
        return np.ascontiguousarray(offers[:, :, :-1])


def read_offers(
    table: Table, columns: dict[str, Any], reading: ReadOptions
) -> tuple[np.ndarray, list[str], Offers, list[str]]:
    """Returns each row's action, the options' names, the offers, and a remark if the choices are positions."""
    choice, misses = columns["choice"], codes.miss_codes(reading.missed)
    answer, answers = table.labels(choice, missing=misses)
    shown = [table.labels(column, missing=misses) for column in columns["offered"]]
    shown = _listed_offers(*shown[0]) if len(shown) == 1 else shown
    distinct = {codes.identity(name): name for _, names in shown for name in names}
    options = list(reading.options) or sorted(distinct.values(), key=codes.natural_order)
    check_memory("the options on offer", 4 * len(table) * len(options))
    on_offer = np.column_stack([codes.recoded(*each, options)[0] for each in shown])
    for column, each in zip(itertools.cycle(columns["offered"]), on_offer.T):
        table.refuse(each == -2, column, f"is not one of the options {codes.listed(options)}")
    offers, answered = Offers(on_offer, columns["offered"]), answer >= 0

    def is_absent(action: np.ndarray) -> np.ndarray:
        return answered & ((action < 0) | (on_offer != action[:, None]).all(axis=1))

    def at_positions(positions: Sequence[str]) -> np.ndarray:
        side = codes.recoded(answer, answers, positions)[0]
        table.refuse(
            side == -2, choice, f"is not one of the positions {codes.listed(positions)}; for a miss, give missed="
        )
        return np.where(answered, on_offer[np.arange(len(table)), side], MISSED)

    action, positions = codes.recoded(answer, answers, options)[0], list(reading.positions)
    if not positions:
        positions = _named_positions(answers, offers.columns)
    if not positions and 1 < len(answers) <= on_offer.shape[1]:
        numbered, is_side = _numbered_positions(answers, offers), _POSITION.search(key(choice))
        if is_side and numbered and is_absent(action).any():
            positions = numbered
        elif is_absent(action).sum() > 0.1 * answered.sum() or (
            numbered and (is_side or key(choice) == "response") and (at_positions(numbered) != action).any()
        ):
            ways = (",".join((numbered or sorted(answers))[::step]) for step in (1, -1))
            raise InputError(
                f"{table.name}: the column {choice!r} may hold positions; give the code for each of "
                f"{codes.listed(offers.columns)} in turn, as in positions={next(ways)!r} or positions={next(ways)!r}, "
                "or positions='none' if it holds options"
            )
    remarks = []
    if positions and positions != ["none"]:
        if len(set(positions)) != len(positions) or len(positions) != on_offer.shape[1]:
            raise InputError(f"positions= needs one code for each of the {on_offer.shape[1]} options on offer")
        action = at_positions(positions)
        places = offers.columns if len(offers.columns) > 1 else [f"offer {at + 1}" for at in range(len(positions))]
        remarks = ["Choices are positions: " + ", ".join(map("{} is {!r}".format, positions, places))]
    table.refuse(is_absent(action), choice, "is not among the options offered; for a miss, give missed=")
    return action, options, offers, remarks


def _words(name: str) -> set[str]:
    """The words of a name such as "stim_left", "ArrowLeft" or "reward2"."""
    return {word.casefold() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+", name)}


def _side(name: str) -> int | None:
    return next((at for at, words in enumerate(_SIDES) if _words(name) & set(words)), None)


def _named_positions(answers: list[str], columns: list[str]) -> list[str]:
    """The code for each column of offers, if every choice names one, or names its side."""
    if len(columns) > 1 and set(map(codes.identity, answers)) <= set(map(codes.identity, columns)):
        return list(columns)
    sides, of_side = list(map(_side, columns)), {_side(answer): answer for answer in answers}
    if None not in sides and len(set(sides)) == len(sides) > 1 and len(of_side) == len(answers):
        is_word = any(len(answer) > 1 for answer in answers) or len(answers) == len(columns)
        if is_word and of_side.keys() <= set(sides):
            return [of_side.get(side, column) for side, column in zip(sides, columns, strict=True)]
    return []


def _numbered_positions(answers: list[str], offers: Offers) -> list[str]:
    """The codes, if they count all the positions from 0 or from 1: from the left, where the columns name sides."""
    count, sides = offers.shown.shape[1], list(map(_side, offers.columns))
    places = np.argsort(np.argsort(np.array(sides))) if None not in sides and len(sides) > 1 else range(count)
    numbered = ([str(first + at) for at in places] for first in (0, 1))
    return next((each for each in numbered if set(each) == set(answers)), [])


def _listed_offers(cell_of: np.ndarray, cells: list[str]) -> list[tuple[np.ndarray, list[str]]]:
    """Split lists such as "A, B", "A|B", "[1 2]" or "AB", into a column for each position."""
    lists = [LISTED_ITEM.findall(cell) for cell in cells]
    if all(len(each) == 1 for each in lists):
        lists = [re.split("[-_]", each) if re.search("[-_]", each) else list(each) for (each,) in lists]
    names = sorted({name for each in lists for name in each})
    places = np.full((len(lists) + 1, max(map(len, lists), default=1)), -1)
    for row, each in zip(places, lists, strict=False):
        row[: len(each)] = np.searchsorted(names, each)
    return [(column, names) for column in places[cell_of].T]


def per_option_rewards(
    amounts: np.ndarray,
    names: list[str],
    role: str,
    action: np.ndarray,
    reward: np.ndarray,
    options: list[str],
    offers: Offers | None,
) -> np.ndarray:
    """(rows, options), from the columns `names`: one for each option or position, or one for the other of two."""
    rows = np.arange(len(action))
    shown = np.tile(np.arange(len(options)), (len(rows), 1)) if offers is None else offers.shown
    if len(names) == 1 and ((shown >= 0).sum(axis=1) <= 2).all():
        return _spread(np.where(shown == action[:, None], np.nan, amounts), shown, len(options))
    readings = values_by_option(amounts, names, f"{role}=", options, offers)
    # The chosen option's column has the reward, if it has anything.
    return max(readings, key=lambda each: np.count_nonzero(each[rows, action] == reward))


def values_by_option(
    values: np.ndarray, names: list[str], owner: str, options: list[str], offers: Offers | None
) -> list[np.ndarray]:
    """Each way to read the columns `names` as (rows, options), by option or by position, the likelier first."""
    readings = [values[:, _matched(names, options)]] if len(names) == len(options) else []
    if offers is not None and len(names) == offers.shown.shape[1]:
        by_position = _spread(values[:, _matched(names, offers.columns)], offers.shown, len(options))
        readings.insert(0 if None not in map(_side, names) else len(readings), by_position)
    if not readings:
        wanted = f"the options {codes.listed(options)}" + (", or for each position" if offers else "")
        raise InputError(f"{owner} needs a column for each of {wanted}, not {len(names)}")
    return readings


def _matched(names: list[str], owners: list[str]) -> list[int]:
    """The column of each option or position: the one that bears its name if each has one, and otherwise in turn."""
    common = set.intersection(*map(_words, owners))
    found = [[at for at, name in enumerate(names) if _words(owner) - common <= _words(name)] for owner in owners]
    places = [each[0] for each in found if len(each) == 1]
    return places if sorted(places) == list(range(len(names))) else list(range(len(names)))


def _spread(amounts: np.ndarray, shown: np.ndarray, n_options: int) -> np.ndarray:
    spread = np.full((len(shown), n_options + 1), np.nan)
    spread[np.arange(len(shown))[:, None], shown] = amounts
    return np.ascontiguousarray(spread[:, :-1])
