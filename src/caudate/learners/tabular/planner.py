"""The base class of learners that plan with a model."""

import math

from caudate.core.fields import Count, Memory
from caudate.learners.protocol import Transition
from caudate.learners.tabular.q_learning import QLearning

TERMINAL = -1  # The next state of a transition that ends the episode.


class Planner(QLearning):
    """Q-learning that records which state-action pairs it has tried, and which actions each state offers."""

    needs_table = True
    planning = Count(10, 0, 10_000, "planning updates after each real step")
    visits = Memory("state", "action")
    tried = Memory("state", "action", integer=True, meaning="state × actions + action, in order of first use")
    n_tried = Memory(integer=True)
    on_offer = Memory("state", "action", integer=True)

    def record_visit(self, t: Transition) -> None:
        self.count_try(t.state, t.action)
        if not t.ended:
            for action in range(self.n_actions):
                self.on_offer[t.next_state, action] = t.next_offered[action]

    def count_try(self, state: int, action: int) -> None:
        if self.visits[state, action] == 0.0:
            self.tried.flat[self.n_tried] = state * self.n_actions + action
            self.n_tried += 1
        self.visits[state, action] += 1.0

    def tried_pair(self, k: int) -> tuple[int, int]:
        """The kth state-action pair that was tried."""
        pair = self.tried.flat[k]
        return pair // self.n_actions, pair % self.n_actions

    def best_value(self, destination: int) -> float:
        """max Q(s, ·), or 0 for `TERMINAL`."""
        if destination == TERMINAL:
            return 0.0
        highest = -math.inf
        for action in range(self.n_actions):
            if self.on_offer[destination, action]:
                highest = max(highest, self.q[destination, action])
        return highest
