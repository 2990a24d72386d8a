"""Transitions that are mostly not zero, kept as the matrix that they are."""

import numpy as np

from caudate.core.checks import check_memory
from caudate.core.compile import kernel, rule
from caudate.tasks.rows import MOST_ENTRIES, SUM_TOLERANCE

_LEAST_ENTRIES, _LEAST_DENSITY = 20_000, 0.25


def is_dense(transitions: object) -> bool:
    """Whether this is a large (S, A, S) array, of which a sample is mostly not zero."""
    if not (isinstance(transitions, np.ndarray) and transitions.ndim == 3 and transitions.dtype.kind == "f"):
        return False
    if transitions.shape[0] != transitions.shape[2] or not _LEAST_ENTRIES < transitions.size <= MOST_ENTRIES:
        return False
    sample = transitions.flat[(np.arange(500) * 0.618034 % 1 * transitions.size).astype(np.int64)]
    return bool(np.count_nonzero(sample) >= _LEAST_DENSITY * len(sample))


def checked_matrix(transitions: np.ndarray, is_used: np.ndarray) -> np.ndarray | None:
    """An (S*A, S) copy whose rows sum to 1, or are 0 where they are not used. None if a row is not a distribution."""
    check_memory(f"an MDP with {transitions.size:,} transitions", 8 * transitions.size)
    given = np.ascontiguousarray(transitions, float).reshape(is_used.size, -1).view()
    given.flags.writeable = False
    matrix = np.empty(given.shape)
    return matrix if _copy_matrix(given, is_used.ravel(), matrix) else None


@kernel
def _copy_matrix(given: np.ndarray, is_used: np.ndarray, matrix: np.ndarray) -> bool:
    for row in range(len(given)):
        total = _copy_and_add(given, matrix, row) if is_used[row] else 1.0
        if not abs(total - 1) <= SUM_TOLERANCE:
            return False
        if not is_used[row] or abs(total - 1) > given.shape[1] * 2.0**-53:
            for column in range(given.shape[1]):
                matrix[row, column] = matrix[row, column] / total if is_used[row] else 0.0
    return True


@rule(reorder=True)
def _copy_and_add(given: np.ndarray, matrix: np.ndarray, row: int) -> float:
    """Returns the row's sum, or NaN if it has a negative entry."""
    total, is_negative = 0.0, False
    for column in range(given.shape[1]):
        matrix[row, column] = probability = given[row, column]
        total += probability
        is_negative |= probability < 0
    return np.nan if is_negative else total
