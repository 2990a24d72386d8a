"""Back-propagation through ReLUs for a whole minibatch, unit by unit, for compiled callers.

`propagation.backward` goes row by row, and so reads and writes the gradient once for each. Here a unit's gradient
and weights stay in registers across the rows in which it is active, which is faster where inputs are dense.
"""

from collections.abc import Callable

import numpy as np

from caudate.core.compile import rule
from caudate.core.compile.simd import load, step, store, total
from caudate.networks.perceptron import VECTOR_WIDTH, Network, Workspace, padded
from caudate.networks.propagation import MEDIUM, WIDE

_FEW_OUTPUTS = 6


def _strip_gatherer(span: int) -> Callable[..., int]:
    @rule
    def gather(
        network: Network, work: Workspace, into: np.ndarray, layer: int, unit: int, column: int, starts: np.ndarray
    ) -> int:
        """Sum the unit's gradient over the rows at `starts`, `span` columns at a time, and propagate their errors."""
        width = padded(network.sizes[layer + 1])
        own, below = network.offsets[layer] + unit * width, work.columns[layer] + unit
        while column + span <= width:
            weights, sums = load(network.weights, own + column, span), load(into, own + column, span)
            above = work.columns[layer + 1] + column
            for start in starts:
                errors = load(work.errors, start + above, span)
                if unit == network.sizes[layer]:
                    sums = sums + errors
                    continue
                sums = sums + errors * work.units[0, np.uint64(start + below)]
                if layer > 0:
                    work.errors[0, np.uint64(start + below)] += total(errors * weights)
            store(into, own + column, sums)
            column += span
        return column

    return gather


_gather_wide, _gather_medium, _gather_narrow = map(_strip_gatherer, (WIDE, MEDIUM, VECTOR_WIDTH))


@rule
def _backward_by_output(network: Network, work: Workspace, rows: int, into: np.ndarray, layer: int) -> None:
    """A few outputs would leave most of a vector empty, so here the vectors run along the units below."""
    size, first, stride = network.sizes[layer], work.columns[layer], work.units.shape[1]
    matrix, scratch = network.offsets[layer], work.values
    for output in range(network.sizes[layer + 1]):
        above = np.uint64(work.columns[layer + 1] + output)
        for unit in range(padded(size)):
            scratch[unit] = network.weights[np.uint64(matrix + unit * VECTOR_WIDTH + output)] if unit < size else 0
        for unit in range(0, size, VECTOR_WIDTH):
            weights = load(scratch, unit, VECTOR_WIDTH)
            sums = weights * 0.0
            for row in range(rows):
                error, below = work.errors[row, above], row * stride + first + unit
                values = load(work.units, below, VECTOR_WIDTH)
                sums, share = sums + values * error, weights * error * step(values)
                store(work.errors, below, share + load(work.errors, below, VECTOR_WIDTH) if output else share)
            store(scratch, unit, sums)
        for unit in range(size):
            into[np.uint64(matrix + unit * VECTOR_WIDTH + output)] += scratch[unit]
        bias = np.float32(0)
        for row in range(rows):
            bias += work.errors[row, above]
        into[matrix + size * VECTOR_WIDTH + output] += bias


@rule(inline=False)
def backward_by_unit(network: Network, work: Workspace, rows: int, into: np.ndarray, starts: np.ndarray) -> None:
    """As `backward`, without thrift. `starts` is scratch space: an integer for each row."""
    stride = work.units.shape[1]
    for layer in range(len(network.sizes) - 2, -1, -1):
        size, first = network.sizes[layer], work.columns[layer]
        if layer > 0 and network.sizes[layer + 1] <= _FEW_OUTPUTS:
            _backward_by_output(network, work, rows, into, layer)
            continue
        for row in range(rows):
            for unit in range(size):
                work.errors[row, np.uint64(first + unit)] = 0
        for unit in range(size + 1):  # The last is the bias.
            count = 0
            for row in range(rows):
                starts[np.uint64(count)] = row * stride
                count += (work.units[row, np.uint64(first + unit)] != 0) | (unit == size)
            column = _gather_wide(network, work, into, layer, unit, 0, starts[:count])
            column = _gather_medium(network, work, into, layer, unit, column, starts[:count])
            _gather_narrow(network, work, into, layer, unit, column, starts[:count])
