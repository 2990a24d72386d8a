"""Prioritised sweeping. A state-action pair is numbered state × actions + action."""

import math

from caudate.core.fields import Memory, Parameter, Signal
from caudate.learners.protocol import Transition
from caudate.learners.tabular.dyna_q import LastOutcomes
from caudate.learners.tabular.planner import TERMINAL

_NONE = -1


class PrioritisedSweeping(LastOutcomes):
    """Plans backwards from surprises, the largest error first (Sutton and Barto 2018, section 8.4)."""

    threshold = Parameter(1e-4, 0, math.inf, "the smallest error that is queued", reward_power=1)
    updates = Signal("values updated after this step")
    # The queue is a binary heap of pairs.
    queue = Memory("state", "action", integer=True)
    n_queued = Memory(integer=True)
    priority = Memory("state", "action", meaning="0 for a pair that is not queued")
    place = Memory("state", "action", integer=True, meaning="a queued pair's index in the heap")
    # For each state, a linked list of the pairs that last led to it.
    first_predecessor = Memory("state", integer=True, initial=_NONE)
    next_predecessor = Memory("state", "action", integer=True)

    def update(self, t: Transition, delta: float) -> None:
        self.link(t)
        self.remember(t, self.signalled_reward(t, delta))
        self.enqueue(t.state * self.n_actions + t.action, abs(delta))
        self.updates = 0.0
        while self.n_queued > 0 and self.updates < self.planning:
            state, action = divmod(self.dequeue(), self.n_actions)
            self.q[state, action] += self.alpha * self.remembered_error(state, action)
            self.updates += 1.0
            pair = self.first_predecessor[state]
            while pair != _NONE:
                self.enqueue(pair, abs(self.remembered_error(pair // self.n_actions, pair % self.n_actions)))
                pair = self.next_predecessor.flat[pair]

    def link(self, t: Transition) -> None:
        """Make the pair a predecessor of the state that it has just led to, and of no other."""
        pair, destination = t.state * self.n_actions + t.action, TERMINAL if t.ended else t.next_state
        before = self.last_destination.flat[pair] if self.visits.flat[pair] > 0.0 else TERMINAL
        if destination == before:
            return
        following = self.next_predecessor.flat
        if before != TERMINAL and self.first_predecessor[before] == pair:
            self.first_predecessor[before] = following[pair]
        elif before != TERMINAL:
            other = self.first_predecessor[before]
            while following[other] != pair:
                other = following[other]
            following[other] = following[pair]
        if destination != TERMINAL:
            following[pair], self.first_predecessor[destination] = self.first_predecessor[destination], pair

    def enqueue(self, pair: int, priority: float) -> None:
        """Queue a pair, or raise its priority."""
        queue, priorities = self.queue.flat, self.priority.flat
        if not (priority > self.threshold and priority > priorities[pair]):
            return
        place = self.place.flat[pair] if priorities[pair] > 0.0 else self.n_queued
        self.n_queued += place == self.n_queued
        priorities[pair] = priority
        while place > 0 and priorities[queue[(place - 1) // 2]] < priority:
            self.put(queue[(place - 1) // 2], place)
            place = (place - 1) // 2
        self.put(pair, place)

    def dequeue(self) -> int:
        """Remove and return the pair of highest priority."""
        queue, priorities = self.queue.flat, self.priority.flat
        self.n_queued -= 1
        first, last, place = queue[0], queue[self.n_queued], 0
        while 2 * place + 1 < self.n_queued:
            child = 2 * place + 1
            if child + 1 < self.n_queued and priorities[queue[child + 1]] > priorities[queue[child]]:
                child += 1
            if not priorities[queue[child]] > priorities[last]:
                break
            self.put(queue[child], place)
            place = child
        self.put(last, place)
        priorities[first] = 0.0
        return first

    def put(self, pair: int, place: int) -> None:
        self.queue.flat[place], self.place.flat[pair] = pair, place
