"""n-step TD and n-step SARSA (Sutton and Barto 2018, sections 7.1 and 7.2). The reported error is the one-step one."""

from typing import Any

from caudate.core.fields import Count, Memory
from caudate.learners.protocol import Transition
from caudate.learners.tabular.sarsa import Sarsa
from caudate.learners.values import Discounting, StateValues


class _NStepReturn(Discounting):
    """Keeps the last n steps in a ring.

    A return is summed in two parts, so that a step's cost does not grow with n: the rewards up to the end of the ring,
    which are summed backwards once in each lap, and the later ones.
    """

    needs_table = True
    n = Count(4, 1, 10_000, "steps of reward before a value stands in for the rest")
    visited = Memory("n", integer=True, meaning="the cell of the values that the step began in")
    returns = Memory("n", meaning="the step's reward, and once summed its return up to the end of the ring")
    discounts = Memory("n")
    later_return = Memory()
    later_discount = Memory()
    oldest = Memory(integer=True, meaning="the place in the ring of the first step that is waiting")
    n_waiting = Memory(integer=True)

    def n_step_update(self, t: Transition, values: Any, cell: int, next_value: float, delta: float) -> None:
        """V(S_τ) += α (R_τ+1 + … + γⁿ⁻¹ R_τ+n + γⁿ V(S_τ+n) − V(S_τ)), for each step τ whose return is complete."""
        reward, is_over = self.signalled_reward(t, delta), t.ended or t.cut
        newest = self.in_ring(self.oldest + self.n_waiting)
        self.visited[newest], self.returns[newest] = cell, reward
        self.later_return += self.later_discount * reward
        self.later_discount *= self.gamma
        self.n_waiting += 1
        while self.n_waiting == self.n or (is_over and self.n_waiting > 0):
            k = self.oldest
            if k == 0:
                self.sum_backwards()
            later = self.later_return + (0.0 if t.ended else self.later_discount * next_value)
            target = self.returns[k] + self.discounts[k] * later
            values[self.visited[k]] += self.alpha * (target - values[self.visited[k]])
            self.oldest, self.n_waiting = self.in_ring(k + 1), self.n_waiting - 1
        if is_over:
            self.oldest = 0

    def sum_backwards(self) -> None:
        total, discount = 0.0, 1.0
        for k in range(self.n_waiting - 1, -1, -1):
            total, discount = self.returns[k] + self.gamma * total, self.gamma * discount
            self.returns[k], self.discounts[k] = total, discount
        self.later_return, self.later_discount = 0.0, 1.0

    def in_ring(self, place: int) -> int:
        return place if place < self.n else place - self.n


class NStepTD(_NStepReturn, StateValues):
    """n-step TD: a state's value moves towards the next n rewards plus the value of the state then reached."""

    def update(self, t: Transition, delta: float) -> None:
        self.n_step_update(t, self.v.flat, t.state, self.v[t.next_state], delta)


class NStepSarsa(_NStepReturn, Sarsa):
    """n-step SARSA: an action's value moves towards the next n rewards plus the value of the action then taken."""

    def update(self, t: Transition, delta: float) -> None:
        next_value = self.q[t.next_state, t.next_action]
        self.n_step_update(t, self.q.flat, t.state * self.n_actions + t.action, next_value, delta)
