"""Any PyTorch module as a network, on a GPU where there is one."""

import copy
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from caudate.core.errors import InputError
from caudate.deep.approximator import Approximator
from caudate.deep.convolutional import Dueling, convolutional
from caudate.deep.observations import ObservationEncoder
from caudate.networks.adam import BETA_1, BETA_2, EPSILON, MAX_GRADIENT_NORM
from caudate.networks.devices import fast_float, torch_device
from caudate.tasks.gymnasium.source import environment_errors

_BUILT_IN = {"convolutional": convolutional, "dueling": Dueling}
_DUELING_EPSILON = 1.5e-4  # Adam's, as in Rainbow (Hessel et al., 2018).


def module_for(network: Any, encoder: ObservationEncoder, hidden: Sequence[int], outputs: int, seed: int) -> nn.Module:
    """Returns a new module. The user's own is copied, and PyTorch's random state is left as it was."""
    if isinstance(network, nn.Module):
        return copy.deepcopy(network)
    if isinstance(network, str) and encoder.kind != "image":
        raise InputError(f"a {network} network needs images, and an observation here is {encoder}")
    with torch.random.fork_rng(devices=[]), environment_errors("the network"):
        torch.default_generator.manual_seed(seed)
        if isinstance(network, str):
            return _BUILT_IN[network](encoder.shape, hidden, outputs)
        if not (callable(network) and isinstance(module := network(encoder.shape, outputs), nn.Module)):
            raise InputError("it must be a PyTorch module, or a function of (shape, outputs) that returns one")
        return module


class TorchNetwork(Approximator):
    """A user's module gets float32 of shape (rows, *encoder.shape). It is in training mode only when it learns."""

    def __init__(self, module: nn.Module, encoder: ObservationEncoder, outputs: int, device: str, kind: str) -> None:
        self.device, self.kind = torch_device(device), kind
        # Apple's GPUs have no float64, so here and below numbers become float32 before they move to the device.
        self.module, self._encoder, self._n_outputs = module.float().to(self.device).eval(), encoder, outputs
        # Once it has freed a block this large, glibc keeps freed memory. Fetching it anew took a fifth of each update.
        np.empty(30 * 2**20, np.uint8)
        self._dtype = fast_float(self.device)
        with environment_errors(f"the network cannot take inputs of shape {(2, *encoder.shape)}"):
            shape = self.outputs(np.zeros((2, encoder.size), encoder.dtype)).shape
        if shape != (2, outputs):
            raise InputError(f"the network must give outputs of shape (rows, {outputs}); for 2 rows it gave {shape}")
        self._trainable = [weight for weight in self.module.parameters() if weight.requires_grad]
        if not self._trainable:
            raise InputError("the network has no weights to train")
        self._tensors = [each for each in self.module.state_dict().values() if each.is_floating_point()]

    @functools.cached_property
    def _adam(self) -> torch.optim.Adam:
        fused, epsilon = self.device.type in ("cpu", "cuda"), _DUELING_EPSILON if self.kind == "dueling" else EPSILON
        return torch.optim.Adam(self._trainable, betas=(BETA_1, BETA_2), eps=epsilon, maximize=True, fused=fused)

    def on_device(self, inputs: np.ndarray) -> torch.Tensor:
        """Bytes become floats only on the device."""
        batch = torch.from_numpy(inputs.reshape(-1, *self._encoder.shape))
        batch = (batch if batch.itemsize == 1 else batch.float()).to(self.device)
        if isinstance(self.module, Dueling):
            return self.module.prepare(batch, self._encoder.scale, self._dtype)
        batch = batch.to(torch.float32, copy=True)
        return batch if self._encoder.scale == 1 else batch.mul_(self._encoder.scale)

    def set_background(self, inputs: np.ndarray) -> None:
        if isinstance(self.module, Dueling):
            self.module.set_background(torch.from_numpy(inputs.reshape(-1, *self._encoder.shape)))

    def outputs(self, inputs: Any, *, learning: bool = False) -> np.ndarray:
        return self._forward(inputs, learning).numpy(force=True)

    def outputs_on_device(self, inputs: Any, *, learning: bool = False) -> Any:
        return self._native(self._forward(inputs, learning))

    def zeros(self, *shape: int) -> Any:
        return self._native(torch.zeros(shape, dtype=torch.float32, device=self.device))

    def _native(self, tensor: torch.Tensor) -> Any:
        return tensor.numpy() if tensor.is_cpu else tensor

    def _forward(self, inputs: Any, learning: bool) -> torch.Tensor:
        if isinstance(inputs, np.ndarray):
            batch = self.on_device(inputs)
        else:  # A user's module may change its inputs in place.
            batch = inputs.clone() if self.kind == "module" else inputs
        if self.kind == "module" and self.module.training != learning:
            self.module.train(learning)
        with torch.set_grad_enabled(learning):
            self._last_outputs = self.module(batch)
        return self._last_outputs.detach()

    def learn(self, errors: np.ndarray, rate: float) -> None:
        self._last_outputs.backward(torch.as_tensor(errors, dtype=torch.float32).to(self.device))
        nn.utils.clip_grad_norm_(self._trainable, MAX_GRADIENT_NORM)
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        for weight in self._trainable:
            weight.grad = None

    def weights(self) -> np.ndarray:
        return torch.cat([each.reshape(-1) for each in self._tensors]).numpy(force=True)

    def set_weights(self, weights: np.ndarray) -> None:
        parts = torch.tensor(weights, dtype=torch.float32).split([each.numel() for each in self._tensors])
        for each, part in zip(self._tensors, parts, strict=True):
            each.copy_(part.reshape(each.shape))

    def clone(self) -> "TorchNetwork":
        return TorchNetwork(copy.deepcopy(self.module), self._encoder, self._n_outputs, str(self.device), self.kind)

    def optimiser_state(self) -> dict[str, np.ndarray]:
        state = self._adam.state_dict()["state"]
        return {f"{index}.{name}": each.numpy(force=True) for index in state for name, each in state[index].items()}

    def set_optimiser_state(self, arrays: dict[str, np.ndarray]) -> None:
        state: dict[int, dict[str, torch.Tensor]] = {}
        for key, array in arrays.items():
            index, name = key.split(".")
            value = torch.tensor(array.reshape(()) if name == "step" else array)
            if name != "step":  # Fused Adam takes for granted that moments are laid out as their weights are.
                value = torch.empty_like(self._trainable[int(index)]).copy_(value)
            state.setdefault(int(index), {})[name] = value
        self._adam.load_state_dict(self._adam.state_dict() | {"state": state})

    def __str__(self) -> str:
        name = f"a {type(self.module).__name__} module" if self.kind == "module" else f"a {self.kind} network"
        return f"{name} of {sum(weight.numel() for weight in self._trainable):,} weights on {self.device}"
