"""The interface through which every algorithm uses a network, compiled or PyTorch."""

import abc
from typing import Any

import numpy as np


class Approximator(abc.ABC):
    """A network that takes inputs as rows. The next call may overwrite the outputs that it returns."""

    kind: str

    def set_background(self, inputs: np.ndarray) -> None:
        """Take what these screens have in common, if this network subtracts a background."""
        return

    def on_device(self, inputs: np.ndarray) -> Any:
        """Returns `inputs` in a form that this network and its clones take with no further conversion."""
        return inputs

    @abc.abstractmethod
    def outputs(self, inputs: Any, *, learning: bool = False) -> np.ndarray:
        """Returns a row of float32 for each row of `inputs`."""

    def outputs_on_device(self, inputs: Any, *, learning: bool = False) -> Any:
        """As `outputs`, but a GPU keeps them."""
        return self.outputs(inputs, learning=learning)

    def zeros(self, *shape: int) -> Any:
        """Returns an array of the kind that `outputs_on_device` gives, which `learn` takes too."""
        return np.zeros(shape, np.float32)

    def output(self, inputs: np.ndarray) -> np.ndarray:
        """Returns the outputs for one row, as when acting."""
        return self.outputs(inputs[None])[0]

    @abc.abstractmethod
    def learn(self, errors: np.ndarray, rate: float) -> None:
        """Take a step of Adam along Σ error × ∇ output. Call it straight after `outputs(learning=True)`."""

    @abc.abstractmethod
    def weights(self) -> np.ndarray:
        """Returns a flat copy of all the numbers that the outputs depend on."""

    @abc.abstractmethod
    def set_weights(self, weights: np.ndarray) -> None: ...

    def copy_weights_from(self, other: Any) -> None:
        """Take the weights of a clone."""
        self.set_weights(other.weights())

    @abc.abstractmethod
    def clone(self) -> "Approximator":
        """Returns an equal network that shares no weights with this one."""

    @abc.abstractmethod
    def optimiser_state(self) -> dict[str, np.ndarray]:
        """Returns Adam's moments and step count, for a checkpoint."""

    @abc.abstractmethod
    def set_optimiser_state(self, state: dict[str, np.ndarray]) -> None: ...
