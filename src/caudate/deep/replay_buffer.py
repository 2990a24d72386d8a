"""The replay buffer (Lin, 1992): rings of frames, each stored once, from which n-step transitions are sampled.

Each environment has a ring. The rings are interleaved, so that the slots in use lie together at the start.
Prioritised replay (Schaul et al., 2016) is by rejection sampling, which needs no tree as no priority exceeds 1.
"""

import math
from typing import NamedTuple

import numpy as np

from caudate.core.checks import check_memory
from caudate.core.compile import kernel, rule
from caudate.core.compile.decorators import prepared
from caudate.core.compile.random import below, uniform
from caudate.deep.observations import ObservationEncoder

# What followed the observation whose newest frame is in a slot. No action is taken from an episode's last.
NO_ACTION, CONTINUED, ENDED = range(3)
_SMALLEST_ERROR = 0.005  # So that every step is replayed now and then.


class Slots(NamedTuple):
    """A row for each frame. Checkpoints store these arrays under their field names."""

    frames: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    outcomes: np.ndarray
    by_expert: np.ndarray
    priorities: np.ndarray


class Batch(NamedTuple):
    """`rewards` are summed over up to n steps, and `discounts` weigh the value of `next_inputs`: 0 after an ending."""

    inputs: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    discounts: np.ndarray
    next_inputs: np.ndarray
    by_expert: np.ndarray
    weights: np.ndarray
    """Each step's importance weight, with a mean of 1. It makes up for half of its priority, on a log scale."""
    deltas: np.ndarray
    """Each step's prediction error, which the loss fills in."""


class ReplayBuffer:
    def __init__(
        self, encoder: ObservationEncoder, capacity: int, batch: int, stream: np.ndarray, rings: int = 1
    ) -> None:
        """Each of the `rings` holds `capacity` frames."""
        self._stack, self._frame_size, self._rings = encoder.stack, encoder.size // encoder.stack, rings
        self.capacity, capacity = rings * (capacity + 2 * encoder.stack), rings * capacity
        frame_bytes = self._frame_size * np.dtype(encoder.dtype).itemsize
        check_memory(f"a replay buffer of {capacity:,} steps", capacity * (frame_bytes + 14), "lower memory")
        check_memory(f"a batch of {batch:,}", 10 * batch * encoder.size, "lower batch")
        columns = (np.zeros(self.capacity, kind) for kind in (np.int32, np.float32, np.int8, bool, np.float32))
        self.slots = Slots(np.zeros((self.capacity, self._frame_size), encoder.dtype), *columns)
        inputs, next_inputs = np.zeros((2, batch, encoder.size), encoder.dtype)
        rewards, discounts, weights, deltas = np.zeros((4, batch), np.float32)
        actions, by_expert = np.zeros(batch, np.int32), np.zeros(batch, bool)
        self.batch = Batch(inputs, actions, rewards, discounts, next_inputs, by_expert, weights, deltas)
        self.written, self._filled, self.stream = [0] * rings, 0, stream
        self._withheld: np.ndarray | None = None
        """For each frame, the actions that are not offered. It is made when the first mask comes."""
        self._sampled = np.zeros((2, batch), np.int64)
        """The slots of the last batch's `inputs`, and of its `next_inputs`."""
        self._bind()
        self._sample = prepared(_sample, *self._raw, 1, 1, 1, 0.0, stream, self._sampled)

    def _bind(self) -> None:
        """The kernel copies words, whatever they stand for."""
        slots, batch = self.slots, self.batch
        word = np.dtype(f"u{math.gcd(slots.frames[0].nbytes, 8)}")
        self._raw = (
            slots._replace(frames=slots.frames.view(word)),
            batch._replace(inputs=batch.inputs.view(word), next_inputs=batch.next_inputs.view(word)),
        )

    def begin(self, inputs: np.ndarray, ring: int = 0) -> None:
        """Store an episode's first observation."""
        for frame in inputs.reshape(self._stack, -1):
            self._write(frame, ring)

    def add(
        self, action: int, reward: float, inputs: np.ndarray, ended: bool, ring: int = 0, by_expert: bool = False
    ) -> None:
        """Store a step from the observation that was stored last."""
        slots, slot = self.slots, self._newest(ring)
        slots.actions[slot], slots.rewards[slot], slots.by_expert[slot] = action, reward, by_expert
        slots.outcomes[slot], slots.priorities[slot] = ENDED if ended else CONTINUED, 1
        self._write(inputs[-self._frame_size :], ring)

    def restrict(self, offered: np.ndarray, ring: int = 0) -> None:
        """Store the action mask of the observation that was stored last."""
        if self._withheld is None:
            self._withheld = np.zeros((self.capacity, len(offered)), bool)
        self._withheld[self._newest(ring)] = ~offered

    def withheld_next(self) -> np.ndarray | None:
        """For the last batch, the actions that are not offered at `next_inputs`; None if there are no masks."""
        return None if self._withheld is None else self._withheld[self._sampled[1]]

    def _newest(self, ring: int) -> int:
        return ((self.written[ring] - 1) * self._rings + ring) % self.capacity

    def _write(self, frame: np.ndarray, ring: int) -> None:
        slot = (self.written[ring] * self._rings + ring) % self.capacity
        if self._withheld is not None:
            self._withheld[slot] = False
        self.slots.frames[slot] = frame
        # The oldest observation left has now lost a frame.
        self.slots.outcomes[(slot + (self._stack - 1) * self._rings) % self.capacity] = NO_ACTION
        self.written[ring] += 1
        if slot >= self._filled:
            self._filled = slot - ring + self._rings

    def sample(self, n_steps: int, gamma: float) -> Batch:
        """Sample the stored steps, of which there must be one, by priority. The next call overwrites the batch."""
        self._sample(*self._raw, self._filled, self._rings, n_steps, gamma, self.stream, self._sampled)
        return self.batch

    def prioritise(self, errors: np.ndarray, power: float) -> None:
        """Set the last batch's priorities from the sizes of its errors, where 1 is large. A new step's is 1."""
        self.slots.priorities[self._sampled[0]] = np.fmin(np.fmax(errors, _SMALLEST_ERROR), 1) ** power

    def state(self) -> dict[str, np.ndarray]:
        """Returns views, and no copies."""
        filled = {name: column[: self._filled] for name, column in self.slots._asdict().items()}
        filled |= {} if self._withheld is None else {"withheld": self._withheld[: self._filled]}
        return filled | {"written": np.array(self.written), "stream": self.stream}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self.written, self.stream[:] = state["written"].tolist(), state["stream"]
        self._filled = len(state["frames"])
        state = {"priorities": np.ones(self._filled, np.float32)} | state  # Version 1 has none.
        if self._filled == self.capacity:  # Taken over, since a copy would double the memory in use.
            self.slots = Slots(*(state[name] for name in Slots._fields))
            self._bind()
        else:
            for name, column in self.slots._asdict().items():
                column[: self._filled] = state[name]
        if "withheld" in state:
            self._withheld = np.zeros((self.capacity, state["withheld"].shape[1]), bool)
            self._withheld[: self._filled] = state["withheld"]


@kernel
def _sample(
    slots: Slots,
    batch: Batch,
    filled: int,
    rings: int,
    n_steps: int,
    gamma: float,
    stream: np.ndarray,
    sampled: np.ndarray,
) -> None:
    capacity, n_rows = len(slots.frames), len(batch.actions)
    priorities, total_weight = slots.priorities, 0.0
    # Each stage is a loop of its own, so that the processor can wait for many rows' memory at once.
    for row in range(n_rows):
        first = np.uint64(below(stream, filled))
        while slots.outcomes[first] == NO_ACTION or (priorities[first] < 1 and priorities[first] < uniform(stream)):
            first = np.uint64(below(stream, filled))
        sampled[0, row] = first
    for row in range(n_rows):
        first = np.uint64(sampled[0, row])
        batch.actions[row], batch.by_expert[row] = slots.actions[first], slots.by_expert[first]
        batch.weights[row] = 1.0 if priorities[first] == 1 else 1 / math.sqrt(priorities[first])
        total_weight += batch.weights[row]
    for row in range(n_rows):
        slot, total_reward, discount = sampled[0, row], 0.0, 1.0
        for _ in range(n_steps):
            total_reward += discount * slots.rewards[np.uint64(slot)]
            discount *= 0.0 if slots.outcomes[np.uint64(slot)] == ENDED else gamma
            slot += rings if slot + rings < capacity else rings - capacity
            if slots.outcomes[np.uint64(slot)] == NO_ACTION:
                break
        batch.rewards[row], batch.discounts[row], sampled[1, row] = total_reward, discount, slot
        batch.weights[row] *= n_rows / total_weight
    _copy_frames(slots.frames, sampled[0], rings, batch.inputs)
    _copy_frames(slots.frames, sampled[1], rings, batch.next_inputs)


@rule
def _copy_frames(frames: np.ndarray, newest: np.ndarray, rings: int, inputs: np.ndarray) -> None:
    """Each row of `inputs` gets the stack of frames that ends in its slot of `newest`."""
    capacity, width = frames.shape
    stack = inputs.shape[1] // width
    for depth in range(stack):
        for row in range(len(inputs)):
            slot = newest[row] - (stack - 1 - depth) * rings
            source, start = np.uint64(slot + capacity if slot < 0 else slot), np.uint64(depth * width)
            for word in range(np.uint64(width)):
                inputs[row, start + word] = frames[source, word]
