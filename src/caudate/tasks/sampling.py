"""Stepping through a finite MDP: each outcome is drawn in constant time by Walker's alias method (Vose 1991)."""

from functools import cached_property
from typing import Any

import numpy as np

from caudate.core.compile import interpreted_at_first, kernel
from caudate.tasks.protocol import Task

_SLOT = np.dtype([("keep", "f8"), ("outcomes", "u8", (2,))])  # P(own outcome); own outcome and alias.
_OUTCOME = np.dtype([("reward", "f8"), ("next_state", "u4"), ("ends", "?")], align=True)


class SampledTask(Task):
    """A task defined by a table of outcomes. `start` is the distribution of first states."""

    outcomes: Any
    available: np.ndarray
    terminal: np.ndarray
    start: np.ndarray

    @cached_property
    def stepper(self) -> Task:
        every_action = self.available[~self.terminal].all()
        return _Sampler(self) if every_action else _MaskedSampler(self)

    @property
    def n_successors(self) -> int:
        return min(int(np.diff(self.outcomes.row_start).max()), self.n_states + 1)

    @property
    def never_ends(self) -> bool:
        return self.time_limit is None and not self.outcomes.ends.any()

    @property
    def terminal_mask(self) -> np.ndarray:
        return self.terminal

    @property
    def action_mask(self) -> np.ndarray:
        return self.available


class _Sampler(Task):
    """The compiled `reset` and `step` of a `SampledTask`."""

    def __init__(self, task: SampledTask) -> None:
        self.n_states, self.n_actions = task.n_states, task.n_actions
        outcomes = task.outcomes
        start_states = np.flatnonzero(task.start)
        counts = np.diff(outcomes.row_start)
        self.deterministic = bool(counts.max() <= 1)

        # The first states are drawn as one more row, after the last state's.
        self.row_start = np.append(outcomes.row_start, outcomes.row_start[-1] + len(start_states)).astype(np.uint64)
        self.outcome = np.zeros(len(outcomes.reward) + len(start_states), _OUTCOME)
        self.outcome["next_state"] = np.append(outcomes.next_state, start_states)
        self.outcome["reward"][: len(outcomes.reward)] = outcomes.reward
        self.outcome["ends"][: len(outcomes.reward)] = outcomes.ends | task.terminal[outcomes.next_state]
        self.slot = np.zeros(len(self.outcome), _SLOT)
        self.slot["keep"] = np.append(outcomes.probability, task.start[start_states])
        _build_aliases(self.row_start, self.slot, np.empty(max(counts.max(), len(start_states)), np.int64))

        # With one outcome for each action, a step is a single look-up.
        self.only_outcome = self.outcome[self.row_start[:-2] if self.deterministic else []]

    def draw(self, row: int) -> Any:
        first = self.row_start[np.uint64(row)]
        u = self.uniform() * np.int64(self.row_start[np.uint64(row + 1)] - first)
        slot = self.slot[first + np.uint64(int(u))]
        # Indexing by the comparison, since the processor could not predict a branch on it.
        return self.outcome[slot.outcomes[np.uint64(u - int(u) >= slot.keep)]]

    def reset(self) -> int:
        return self.draw(self.n_states * self.n_actions).next_state

    def step(self, state: int, action: int) -> tuple[int, float, bool]:
        row = state * self.n_actions + action
        outcome = self.only_outcome[np.uint64(row)] if self.deterministic else self.draw(row)
        return outcome.next_state, outcome.reward, outcome.ends


class _MaskedSampler(_Sampler):
    """The same, where some states lack some actions."""

    def __init__(self, task: SampledTask) -> None:
        super().__init__(task)
        self.available = task.available

    def offers(self, state: int, action: int) -> bool:
        return self.available[state, action]


@interpreted_at_first(lambda row_start, slots, work: 4 * len(slots))
@kernel
def _build_aliases(row_start: np.ndarray, slots: np.ndarray, work: np.ndarray) -> None:
    """Turn each row's probabilities, given in `keep`, into equally likely slots of at most two outcomes each."""
    for row in range(len(row_start) - 1):
        first, stop = np.int64(row_start[row]), np.int64(row_start[row + 1])
        total = 0.0
        for i in range(first, stop):
            total += slots[i].keep
        # Slots that are under-full stack up from the front of `work`, and the others from the back.
        small, large = 0, stop - first
        for i in range(first, stop):
            slots[i].keep *= (stop - first) / total
            slots[i].outcomes[0] = slots[i].outcomes[1] = i
            if slots[i].keep < 1.0:
                work[small] = i
                small += 1
            else:
                large -= 1
                work[large] = i
        while small > 0 and large < stop - first:
            small -= 1
            receiver, donor = work[small], work[large]
            slots[receiver].outcomes[1] = donor
            slots[donor].keep -= 1.0 - slots[receiver].keep
            if slots[donor].keep < 1.0:
                large += 1
                work[small] = donor
                small += 1


def reachable(task: SampledTask) -> np.ndarray:
    """Return a flag for each state: whether some episode can be in it."""
    from scipy.sparse import csgraph, csr_array

    outcomes, n_states = task.outcomes, task.n_states
    continues = ~outcomes.ends & (outcomes.probability > 0)
    sources = np.repeat(np.arange(n_states), np.diff(outcomes.row_start[:: task.n_actions]))
    edges = sources[continues], outcomes.next_state[continues]
    graph = csr_array((np.ones(continues.sum()), edges), (n_states, n_states))
    steps = csgraph.dijkstra(graph, indices=np.flatnonzero(task.start), unweighted=True, min_only=True)
    return np.isfinite(steps)
