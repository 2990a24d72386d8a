"""An MDP's transitions as sparse rows, and the one pass that checks and copies them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from caudate.core.checks import check_memory
from caudate.core.compile import interpreted_at_first, kernel, rule
from caudate.core.errors import InputError

# Wide enough for float32 and for thirds typed to six decimals. Rows are then scaled to sum to 1.
SUM_TOLERANCE = 5e-6
MOST_ENTRIES = 2**31 - 2


class Rows(NamedTuple):
    """Row s*A + a holds the entries from `start[row]` to `start[row + 1]`. Unsigned indices compile to faster code."""

    start: np.ndarray
    target: np.ndarray
    probability: np.ndarray


def checked_rows(
    given: Rows, available: np.ndarray, terminal: np.ndarray, has_reward: np.ndarray, place: Callable[[int], str]
) -> Rows:
    """A copy of `given` without zero entries, and with the rows of terminal states and missing actions empty.

    Absorbing states with no reward are marked in `terminal`.
    """
    size = len(given.target)
    if size > MOST_ENTRIES:
        raise InputError(f"an MDP can have at most {MOST_ENTRIES:,} transitions, not {size:,}")
    check_memory(f"an MDP with {size:,} transitions", 12 * size)
    if len(given.probability) != size or len(given.start) != available.size + 1:
        raise InputError("the sparse transition matrix is damaged: its arrays differ in length")
    rows = Rows(np.zeros(available.size + 1, np.uint32), np.empty(size, np.uint32), np.empty(size))
    if (bad := _copy_rows(given, available, terminal, has_reward, rows)) >= 0:
        raise InputError(f"{place(bad)}: {_describe_bad_row(given, bad, len(terminal))}")
    return Rows(rows.start, rows.target[: rows.start[-1]], rows.probability[: rows.start[-1]])


def _describe_bad_row(given: Rows, row: int, n_states: int) -> str:
    first, last = given.start[row : row + 2]
    if not 0 <= first <= last <= len(given.target):
        return "the sparse transition matrix is damaged: its row pointers are out of order"
    target, probability = given.target[first:last], given.probability[first:last]
    if (outside := target[(target < 0) | (target >= n_states)]).size:
        return f"next state {outside[0]} is out of range; states run from 0 to {n_states - 1}"
    if (invalid := probability[~(np.isfinite(probability) & (probability >= 0))]).size:
        return f"a probability must be between 0 and 1, not {invalid[0]:g}"
    advice = "" if probability.any() else "; mark an ending with terminal= and a missing action with available="
    return f"the probabilities sum to {probability.sum():.7g}, not 1{advice}"


def _work(given: Rows, *others: object) -> float:
    """Infinite where a row has over two entries, which compiled code may add up in another order than Python."""
    return len(given.start) + len(given.target) if np.diff(given.start).max() <= 2 else np.inf


@interpreted_at_first(_work)
@kernel
def _copy_rows(given: Rows, available: np.ndarray, terminal: np.ndarray, has_reward: np.ndarray, rows: Rows) -> int:
    """Copy and check the rows. Returns the first invalid row, or -1."""
    n_states, n_actions = available.shape
    filled, first = 0, max(0, given.start[0])
    for state in range(n_states):
        state_start, absorbing, is_terminal = filled, True, terminal[np.uint64(state)]
        for row in range(np.uint64(state * n_actions), np.uint64((state + 1) * n_actions)):
            last = given.start[row + np.uint64(1)]
            if not first <= last <= len(given.target):
                return int(np.int64(row))
            if available.flat[row] and not is_terminal:
                end = _copy_row(given, first, last, n_states, rows, filled)
                if end < 0:
                    return int(np.int64(row))
                absorbing = absorbing and not has_reward.flat[row] and _only_self_loops(rows, filled, end, state)
                filled = end
            rows.start[row + np.uint64(1)], first = filled, last
        if absorbing:
            terminal[state], filled = True, state_start
            for action in range(n_actions):
                rows.start[state * n_actions + action + 1] = state_start
    return -1


@rule(reorder=True)
def _copy_row(given: Rows, first: int, last: int, n_states: int, rows: Rows, filled: int) -> int:
    """Returns the new count of entries, or -1 for an invalid row."""
    total, least, furthest = 0.0, 1.0, np.uint64(0)
    for offset in range(np.uint64(last - first)):
        source, copy = np.uint64(first) + offset, np.uint64(filled) + offset
        target, probability = given.target[source], given.probability[source]
        rows.target[copy], rows.probability[copy] = target, probability
        furthest, least = max(furthest, np.uint64(np.int64(target))), probability if probability < least else least
        total += probability
    end = filled + last - first
    if (furthest < np.uint64(n_states)) & (least > 0) & (abs(total - 1) <= (last - first) * 2.0**-53):
        return end
    if furthest >= np.uint64(n_states) or least < 0 or not abs(total - 1) <= SUM_TOLERANCE:
        return -1
    return _normalise_row(rows, filled, end, total)


@rule
def _normalise_row(rows: Rows, first: int, last: int, total: float) -> int:
    """Drop a row's zeros and make it sum to 1. Returns its new end."""
    end = first
    for entry in range(first, last):
        rows.target[end], rows.probability[end] = rows.target[entry], rows.probability[entry] / total
        end += rows.probability[end] > 0
    return end


@rule
def _only_self_loops(rows: Rows, first: int, last: int, state: int) -> bool:
    while first < last and rows.target[first] == state:
        first += 1
    return first == last
