"""n-step TD and n-step SARSA (Sutton and Barto 2018, sections 7.1 and 7.2). The reported error is the one-step one."""

from typing import Any

from caudate.core.fields import Count, Memory
from caudate.learners.protocol import Transition
from caudate.learners.tabular.sarsa import Sarsa
from caudate.learners.values import Discounting, StateValues


class _NStepReturn(Discounting):
    """Keeps the last n steps in a ring, each with the discounted sum of the rewards since."""

    needs_table = True
    n = Count(4, 1, 10_000, "steps of reward before a value stands in for the rest")
    visited = Memory("n", integer=True, meaning="the cell of the values that the step began in")
    returns = Memory("n")
    discounts = Memory("n")
    length = Memory(integer=True, meaning="steps so far in this episode")

    def n_step_update(self, t: Transition, values: Any, cell: int, next_value: float, delta: float) -> None:
        """V(S_τ) += α (R_τ+1 + … + γⁿ⁻¹ R_τ+n + γⁿ V(S_τ+n) − V(S_τ)), for each step τ whose return is complete."""
        newest, reward, is_over = self.length % self.n, self.signalled_reward(t, delta), t.ended or t.cut
        self.visited[newest], self.returns[newest], self.discounts[newest] = cell, 0.0, 1.0
        self.length += 1
        for k in range(min(self.length, self.n)):
            self.returns[k] += self.discounts[k] * reward
            self.discounts[k] *= self.gamma
        for step in range(max(0, self.length - self.n), self.length if is_over else self.length - self.n + 1):
            k = step % self.n
            target = self.returns[k] + (0.0 if t.ended else self.discounts[k] * next_value)
            values[self.visited[k]] += self.alpha * (target - values[self.visited[k]])
        if is_over:
            self.length = 0


class NStepTD(_NStepReturn, StateValues):
    """n-step TD: a state's value moves towards the next n rewards plus the value of the state then reached."""

    def update(self, t: Transition, delta: float) -> None:
        self.n_step_update(t, self.v.flat, t.state, self.v[t.next_state], delta)


class NStepSarsa(_NStepReturn, Sarsa):
    """n-step SARSA: an action's value moves towards the next n rewards plus the value of the action then taken."""

    def update(self, t: Transition, delta: float) -> None:
        next_value = self.q[t.next_state, t.next_action]
        self.n_step_update(t, self.q.flat, t.state * self.n_actions + t.action, next_value, delta)
