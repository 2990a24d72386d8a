"""The compiled perceptron, trained by Adam, as an `Approximator`."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from caudate.core.checks import check_memory
from caudate.core.compile import kernel
from caudate.core.compile.decorators import prepared
from caudate.deep.approximator import Approximator
from caudate.networks.adam import adam_step
from caudate.networks.minibatch import backward_by_unit
from caudate.networks.perceptron import (
    Network,
    Workspace,
    aligned_zeros,
    copy_network,
    layers,
    workspace,
)
from caudate.networks.propagation import forward


@kernel
def _forward(network: Network, work: Workspace, rows: int) -> None:
    forward(network, work, rows, np.bool_(False))


@kernel
def _learn(
    network: Network,
    work: Workspace,
    starts: np.ndarray,
    direction: np.ndarray,
    moments: np.ndarray,
    steps: int,
    rate: float,
) -> None:
    backward_by_unit(network, work, len(starts), direction, starts)
    adam_step(network.weights, direction, moments, steps, rate)


class Perceptron(Approximator):
    kind = "perceptron"

    def __init__(self, network: Network, scale: float = 1.0) -> None:
        self.network, self._scale, self._steps = network, np.float32(scale), 0
        self._direction, self._moments = aligned_zeros(len(network.weights)), aligned_zeros(2, len(network.weights))
        self._allocate(1)

    def _allocate(self, rows: int) -> None:
        sizes = self.network.sizes
        check_memory(f"a batch of {rows:,}", 8 * rows * int(sizes.sum() + 16 * len(sizes)))
        self._work = work = workspace(self.network, rows)
        last = slice(work.columns[-2], work.columns[-2] + sizes[-1])
        self._inputs, self._outputs, self._errors = work.units[:, : sizes[0]], work.units[:, last], work.errors[:, last]
        self._starts = np.zeros(rows, np.int64)
        self._first_inputs, self._first_outputs = self._inputs[0], self._outputs[0]

    @functools.cached_property
    def _forward(self) -> Callable[..., Any]:
        return prepared(_forward, self.network, self._work, 1)

    @functools.cached_property
    def _learn(self) -> Callable[..., Any]:
        return prepared(_learn, self.network, self._work, self._starts, self._direction, self._moments, 1, 0.0)

    def outputs(self, inputs: np.ndarray, *, learning: bool = False) -> np.ndarray:
        if (rows := len(inputs)) > len(self._inputs):
            self._allocate(rows)
        self._inputs[:rows] = inputs if self._scale == 1 else inputs * self._scale
        self._forward(self.network, self._work, rows)
        return self._outputs[:rows]

    outputs_on_device = outputs

    def output(self, inputs: np.ndarray) -> np.ndarray:
        self._first_inputs[:] = inputs if self._scale == 1 else inputs * self._scale
        self._forward(self.network, self._work, 1)
        return self._first_outputs

    def learn(self, errors: np.ndarray, rate: float) -> None:
        self._errors[: len(errors)] = errors
        self._steps += 1
        self._learn(
            self.network, self._work, self._starts[: len(errors)], self._direction, self._moments, self._steps, rate
        )

    def weights(self) -> np.ndarray:
        return np.concatenate([matrix.ravel() for matrix in layers(self.network)])

    def set_weights(self, weights: np.ndarray) -> None:
        for matrix in layers(self.network):
            matrix[:], weights = weights[: matrix.size].reshape(matrix.shape), weights[matrix.size :]

    def copy_weights_from(self, other: "Perceptron") -> None:
        self.network.weights[:] = other.network.weights

    def clone(self) -> "Perceptron":
        return Perceptron(copy_network(self.network), float(self._scale))

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of the views into the workspace would no longer be views."""
        return Perceptron, (self.network, float(self._scale))

    def optimiser_state(self) -> dict[str, np.ndarray]:
        return {"moments": self._moments, "steps": np.array([self._steps])}

    def set_optimiser_state(self, state: dict[str, np.ndarray]) -> None:
        self._moments[:], self._steps = state["moments"], int(state["steps"][0])

    def __str__(self) -> str:
        return f"a {'-'.join(map(str, self.network.sizes))} perceptron"
