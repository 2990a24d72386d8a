import tracemalloc

import gymnasium
import numpy as np
import pytest
from toy_environments import Signal

from caudate.core.compile.random import streams
from caudate.deep.observations import ObservationEncoder, encoder_for
from caudate.deep.replay_buffer import ReplayBuffer
from caudate.networks.files import load_contents, save_network


@pytest.mark.parametrize(
    ("stack", "n_steps", "capacity", "rings"),
    [(1, 1, 200, 1), (1, 3, 17, 1), (4, 3, 23, 1), (3, 50, 200, 1), (4, 3, 200, 3), (2, 3, 9, 2)],
)
def test_draws_are_the_transitions_that_a_plain_list_holds(stack, n_steps, capacity, rings):
    """Expected values: whole episodes kept in lists, with n-step returns summed from their definition."""
    random, gamma = np.random.default_rng(0), 0.5
    encoder = ObservationEncoder("image", (stack, 1, 1), (stack, 1, 1), "uint8", stack=stack)
    buffer, frames = ReplayBuffer(encoder, capacity, 2000, streams(0, "", 1)[0], rings), iter(range(1, 256))
    expected, by_ring = {}, [[] for _ in range(rings)]
    for episode in range(12):
        seen, rewards, ends = [(next(frames),) * stack], random.integers(9, size=random.integers(1, 7)), episode % 2
        buffer.begin(np.array(seen[0]), ring := episode % rings)
        for step, reward in enumerate(rewards):
            seen.append((*seen[-1][1:], next(frames)))
            buffer.add(step, reward, np.array(seen[-1]), ends and step == len(rewards) - 1, ring)
        by_ring[ring] += seen[:-1]
        for step in range(len(rewards)):
            summed = rewards[step : step + n_steps]
            stop = step + len(summed)
            discount = 0 if ends and stop == len(rewards) else gamma ** len(summed)
            expected[seen[step]] = (step, summed @ gamma ** np.arange(len(summed)), discount, seen[stop])

    batch = buffer.sample(n_steps, gamma)
    drawn = [(tuple(now), (*rest, tuple(later))) for now, *rest, later in zip(*batch[:5], strict=True)]
    assert all(expected[now] == transition for now, transition in drawn)
    kept = {now for now, _ in drawn}
    assert kept == {now for stored in by_ring for now in stored[-len(kept.intersection(stored)) :]}
    assert len(kept) == len(expected) if capacity == 200 else 5 < len(kept) < rings * capacity


def test_steps_are_replayed_in_proportion_to_their_priorities():
    """Schaul et al.'s P(i) ∝ |δ|^α and w ∝ P(i)^-β, both powers being 1/2, for errors between the floor and 1."""
    errors, encoder = np.array([0, 0.04, 0.25, 1, 7, 0.01]), ObservationEncoder("vector", (1,), (1,))
    buffer, again = (ReplayBuffer(encoder, 20, 40_000, streams(0, "", 1)[0]) for _ in range(2))
    buffer.begin(np.zeros(1))
    for step in range(6):
        buffer.add(step, 0, np.zeros(1), False)
    buffer.prioritise(errors[buffer.sample(1, 0.5).actions], 0.5)
    buffer.add(6, 0, np.zeros(1), False)
    again.restore(buffer.state())
    batch, priorities = again.sample(1, 0.5), np.sqrt([0.005, 0.04, 0.25, 1, 1, 0.01, 1])
    np.testing.assert_allclose(np.bincount(batch.actions) / 40_000, priorities / priorities.sum(), atol=0.007)
    weights = priorities[batch.actions] ** -0.5
    np.testing.assert_allclose(batch.weights, weights / weights.mean(), rtol=1e-5)


def test_a_full_buffer_is_saved_and_restored_without_a_copy(tmp_path):
    encoder = ObservationEncoder("image", (1, 100, 100), (100, 100), "uint8")
    buffer, again = (ReplayBuffer(encoder, 500, 4, streams(0, "", 1)[0], 2) for _ in range(2))
    for step in range(1100):
        buffer.add(0, step, np.full(10_000, step % 256), False, step % 2)
    tracemalloc.start()
    save_network(tmp_path / "buffer", None, {}, buffer.state())
    saving = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    again.restore(state := load_contents(tmp_path / "buffer")[2])
    assert saving < buffer.slots.frames.nbytes / 10
    assert again.slots.frames is state["frames"]
    assert all(map(np.array_equal, buffer.sample(3, 0.5), again.sample(3, 0.5)))


def test_a_stack_of_frames_costs_one_byte_a_pixel():
    screen = gymnasium.spaces.Box(0, 255, (84, 84), np.uint8)
    env = gymnasium.wrappers.FrameStackObservation(Signal(screen, None), 4)
    buffer = ReplayBuffer(encoder_for(env), 1000, 1, streams(0, "", 1)[0])
    assert sum(column.nbytes for column in buffer.slots) < 1.02 * 1000 * 84 * 84
