"""The features of each option, from cells that list them or from a column for each option and dimension."""

from collections.abc import Sequence

import numpy as np

from caudate.core.errors import InputError
from caudate.data.codes import identity
from caudate.tables.cells import LISTED_ITEM
from caudate.tables.table import Table
from caudate.tasks.columns import MAX_FEATURES


def feature_sets(table: Table, dimensions: Sequence[Sequence[str]]) -> np.ndarray:
    """(rows, options), as `FeatureSet` holds them; NaN for an empty cell. A dimension has a column for each option.

    With one dimension, a cell lists features, as in "red square" or "0 4 6". With several, it names one.
    """
    bits: dict[tuple[int, str], int] = {}
    sets = np.zeros((len(table), len(dimensions[0])))
    for dimension, columns in enumerate(dimensions):
        for option, column in enumerate(columns):
            codes, cells = table.labels(column)
            lists = [LISTED_ITEM.findall(cell) if len(dimensions) == 1 else [cell] for cell in cells]
            numbered = [{bits.setdefault((dimension, identity(name)), len(bits)) for name in each} for each in lists]
            if len(bits) > MAX_FEATURES:
                raise InputError(f"{table.name}: with the column {column!r} there are over {MAX_FEATURES} features")
            sets[:, option] += np.array([sum(2.0**bit for bit in each) for each in numbered] + [np.nan])[codes]
    return sets
