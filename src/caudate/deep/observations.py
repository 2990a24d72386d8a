"""Encoding an environment's observations as a network's inputs."""

import dataclasses
import math
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from caudate.core.compile import kernel
from caudate.core.errors import InputError

_MIN_IMAGE_SIDE = 5
MIN_SCREEN_SIDE = 36
"""Pixels a side. A smaller image is a grid of cells, and gets a smaller network."""


@kernel
def _standardise(inputs: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> bool:
    """In place. Returns whether the sum of their squares is finite."""
    squares = np.float32(0)
    for i in range(min(len(inputs), len(centre), len(spread))):
        inputs[i] = (inputs[i] - centre[i]) / spread[i]
        squares += inputs[i] * inputs[i]
    return math.isfinite(squares)


@dataclasses.dataclass(frozen=True, eq=False)
class ObservationEncoder:
    """Calling it returns an observation as one flat array of `dtype`. An agent's file stores its fields by name.

    `kind` is "state" (one-hot), "vector", "image" (channels first) or "parts" (each part in turn, as in a Tuple).
    `gymnasium.spaces.flatten` is not used, as it encodes a state that is out of range as some other state.
    """

    kind: str
    shape: tuple[int, ...]
    """The shape that a network is given."""
    layout: Any
    """The first state's number, or the shape of an array, or each part's key and encoder."""
    dtype: str = "float32"
    scale: float = 1.0
    """The factor that brings an image's bytes into the range 0 to 1."""
    stack: int = 1
    """How many frames an observation holds, each but the newest shared with the observation before."""
    channels_last: bool = False
    centre: np.ndarray | None = None
    spread: np.ndarray | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __call__(self, observation: Any) -> np.ndarray:
        try:
            inputs = _ENCODINGS[self.kind](self, observation)
        except (TypeError, ValueError, LookupError, OverflowError):
            in_bytes = " of whole numbers from 0 to 255, as the observation_space declares"
            wanted = f"{self}{in_bytes if (self.kind, self.dtype) == ('image', 'uint8') else ''}"
            raise InputError(f"the observation {_abbreviated(observation)} is not {wanted}") from None
        if self.centre is not None and self.spread is not None:
            is_finite = _standardise(inputs, self.centre, self.spread)
        else:
            is_finite = self.dtype != "float32" or math.isfinite(inputs.dot(inputs))
        if not is_finite:
            raise InputError(f"the observation {_abbreviated(observation)} holds NaN, infinity or a number beyond 1e19")
        return inputs

    def __str__(self) -> str:
        if self.kind == "state":
            return f"a state from {self.layout} to {self.layout + self.size - 1}"
        if self.kind == "parts":
            return "made of " + " and ".join(f"{key!r}: {part}" for key, part in self.layout)
        return f"an array of shape {self.layout}"

    def state_of(self, observation: Any) -> int:
        """The state's number, counted from 0. Observations of any other kind all count as 0."""
        return int(observation) - self.layout if self.kind == "state" else 0

    def _state(self, observation: Any) -> np.ndarray:
        inputs, state = np.zeros(self.shape, np.uint8), int(observation)
        if state != observation or state < self.layout:
            raise ValueError
        inputs[state - self.layout] = 1
        return inputs

    def _vector(self, observation: Any) -> np.ndarray:
        inputs = np.array(observation, self.dtype)
        if inputs.shape != self.layout:
            raise ValueError
        return inputs if inputs.ndim == 1 else inputs.ravel()

    def _image(self, observation: Any) -> np.ndarray:
        inputs = self._vector(observation)
        is_in_bytes = self.dtype != "uint8" or getattr(observation, "dtype", None) in (np.uint8, np.bool_)
        if not (is_in_bytes or np.array_equal(inputs, np.ravel(observation))):
            raise ValueError
        if self.channels_last:
            return inputs.reshape(self.stack, *self.shape[1:], -1).transpose(0, 3, 1, 2).ravel()
        return inputs

    def _parts(self, observation: Any) -> np.ndarray:
        return np.concatenate([part(observation[key]) * part.scale for key, part in self.layout], dtype=np.float32)

    def standardised(self, sample: np.ndarray) -> "ObservationEncoder":
        """Returns an encoder that gives `sample` mean 0 and SD 1. Binary and constant inputs are left as they are."""
        varies = (sample.std(axis=0) > 1e-6 * np.abs(sample).max(axis=0)) & ~np.isin(sample, (0, 1)).all(axis=0)
        centre, spread = np.where(varies, sample.mean(axis=0), 0), np.where(varies, sample.std(axis=0), 1)
        return dataclasses.replace(self, centre=centre, spread=spread)

    @classmethod
    def from_notes(cls, notes: dict[str, Any]) -> "ObservationEncoder":
        """The reverse of `core.export.jsonable`."""
        layout = notes["layout"]
        if notes["kind"] == "parts":
            layout = [(key, cls.from_notes(part)) for key, part in layout]
        elif notes["kind"] != "state":
            layout = tuple(layout)
        arrays = {name: np.array(notes[name], np.float32) for name in ("centre", "spread") if notes[name]}
        fields: dict[str, Any] = notes | arrays | {"shape": tuple(notes["shape"]), "layout": layout}
        return cls(**fields)


_ENCODINGS = {kind: getattr(ObservationEncoder, f"_{kind}") for kind in ("state", "vector", "image", "parts")}


def encoder_for(env: gymnasium.Env) -> ObservationEncoder:
    stack = env.stack_size if isinstance(env, gymnasium.wrappers.FrameStackObservation) else 1
    return _for_space(env.observation_space, stack)


def _for_space(space: gymnasium.Space, stack: int = 1) -> ObservationEncoder:
    if isinstance(space, spaces.Discrete):
        return ObservationEncoder("state", (int(space.n),), int(space.start), "uint8")
    if isinstance(space, spaces.Tuple | spaces.Dict) or (
        isinstance(space, spaces.MultiDiscrete) and space.nvec.ndim == 1
    ):
        keys = list(space.keys()) if isinstance(space, spaces.Dict) else range(len(space))
        parts = [(key, _for_space(space[key])) for key in keys]  # type: ignore[index]
        return ObservationEncoder("parts", (sum(part.size for _, part in parts),), parts)
    if not isinstance(space, spaces.Box | spaces.MultiBinary | spaces.MultiDiscrete):
        raise InputError(
            f"a network cannot take observations from a {type(space).__name__} space; it takes Box, Discrete, "
            "MultiDiscrete and MultiBinary spaces, and Tuples and Dicts of them"
        )
    if isinstance(space, spaces.Box) and (image := _for_image(space, stack)):
        return image
    return ObservationEncoder("vector", (math.prod(space.shape),), space.shape)


def _for_image(space: spaces.Box, stack: int) -> ObservationEncoder | None:
    """A frame is (height, width) in bytes, or has channels on whichever side is shorter."""
    in_bytes = space.dtype in (np.uint8, np.bool_)
    frame = space.shape[1:] if stack > 1 else space.shape
    if len(frame) == 2 and in_bytes:
        frame = (1, *frame)
    if len(frame) != 3:
        return None
    channels_last = frame[2] <= frame[0]
    channels, *sides = (frame[2], *frame[:2]) if channels_last else frame
    if min(sides) < _MIN_IMAGE_SIDE:
        return None
    dtype, scale = ("uint8", 1 / max(int(space.high.max()), 1)) if in_bytes else ("float32", 1.0)
    return ObservationEncoder("image", (stack * channels, *sides), space.shape, dtype, scale, stack, channels_last)


def _abbreviated(observation: Any) -> str:
    text = " ".join(str(observation).split())
    return text if len(text) <= 60 else f"{text[:57]}..."
