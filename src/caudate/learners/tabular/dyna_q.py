"""Dyna-Q and Dyna-Q+."""

import math

from caudate.core.fields import Memory, Parameter
from caudate.learners.protocol import Transition
from caudate.learners.tabular.planner import TERMINAL, Planner


class LastOutcomes(Planner):
    """A planner whose model is the last outcome of each action, which suits deterministic tasks."""

    last_reward = Memory("state", "action")
    last_destination = Memory("state", "action", integer=True)

    def remember(self, t: Transition, reward: float) -> None:
        self.record_visit(t)
        self.last_reward[t.state, t.action] = reward
        self.last_destination[t.state, t.action] = TERMINAL if t.ended else t.next_state

    def remembered_error(self, state: int, action: int) -> float:
        """r + γ max Q(s', ·) − Q(s, a), by the model."""
        next_value = self.best_value(self.last_destination[state, action])
        return self.last_reward[state, action] + self.gamma * next_value - self.q[state, action]


class DynaQ(LastOutcomes):
    """Dyna-Q: Q-learning that also learns from the last outcome of actions sampled at random (Sutton 1990)."""

    def update(self, t: Transition, delta: float) -> None:
        self.q[t.state, t.action] += self.alpha * delta
        self.remember(t, t.reward)
        for _ in range(self.planning):
            state, action = self.tried_pair(self.below(self.n_tried))
            self.q[state, action] += self.alpha * self.remembered_error(state, action)


class DynaQPlus(LastOutcomes):
    """Dyna-Q+: plans with a bonus κ √τ for actions not taken for τ steps (Sutton and Barto 2018, section 8.3)."""

    has_exact_values = False  # They include the bonus.
    kappa = Parameter(0.001, 0, math.inf, "weight of the bonus for exploring", reward_power=1)
    time = Memory(meaning="real steps so far")
    last_taken = Memory("state", "action", meaning="the time of the action's last real step")

    def update(self, t: Transition, delta: float) -> None:
        self.q[t.state, t.action] += self.alpha * delta
        self.model_untried_actions(t)
        self.remember(t, t.reward)
        self.time += 1.0
        self.last_taken[t.state, t.action] = self.time
        for _ in range(self.planning):
            state, action = self.tried_pair(self.below(self.n_tried))
            bonus = self.kappa * math.sqrt(self.time - self.last_taken[state, action])
            self.q[state, action] += self.alpha * (bonus + self.remembered_error(state, action))

    def model_untried_actions(self, t: Transition) -> None:
        """An action that was never taken in a visited state is planned with too, as staying there and paying 0."""
        for action in range(self.n_actions):
            if t.offered[action] and self.visits[t.state, action] == 0.0:
                self.count_try(t.state, action)
                self.last_destination[t.state, action], self.on_offer[t.state, action] = t.state, 1
