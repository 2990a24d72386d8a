"""The bandit algorithms of Sutton and Barto (2018), chapter 2. Each state is a bandit of its own."""

import math

from caudate.core.compile.dual import plain
from caudate.core.fields import Memory, Parameter
from caudate.learners.protocol import Learner, State, Transition
from caudate.learners.rules import per_action

_UNTRIED = 1e9  # The preference for an action that has not been tried.


class SampleAverage(Learner):
    """Each action's value is the mean of the rewards that it has paid (Sutton and Barto 2018, section 2.4)."""

    choice = "epsilon-greedy"
    needs_table = True
    initial = Parameter(0.0, meaning="value of an action until it is tried", free=False, reward_power=1)
    q = Memory("state", "action", initial="initial")
    count = Memory("state", "action", meaning="times that the action has been taken")

    def choose(self, state: State, action: int) -> float:
        return self.q[state, action]

    def error(self, t: Transition) -> float:
        return t.reward - self.q[t.state, t.action]

    def update(self, t: Transition, delta: float) -> None:
        self.average(t, delta)

    def average(self, t: Transition, delta: float) -> None:
        self.count[t.state, t.action] += 1.0
        self.q[t.state, t.action] += delta / self.count[t.state, t.action]


class UCB(SampleAverage):
    """Upper confidence bounds: takes the highest Q + c √(ln t / N) (Sutton and Barto 2018, equation 2.10)."""

    smooth: bool
    c = Parameter(2.0, 0, math.inf, "weight of an action's uncertainty", reward_power=1, usual=(0, 5))
    epsilon = Parameter(0.0, 0, 1, "probability of a random action", free=False)
    steps = Memory("state", meaning="choices made in the state")
    log_time = Memory("state", meaning="ln t, for the next choice")

    def choose(self, state: State, action: int) -> float:
        count = self.count[state, action]
        if count == 0.0 and not self.smooth:
            return _UNTRIED
        # In a fit, a subject may well repeat an action before trying them all.
        return self.q[state, action] + self.c * math.sqrt(plain(self.log_time[state]) / max(plain(count), 0.5))

    def update(self, t: Transition, delta: float) -> None:
        self.average(t, delta)
        self.steps[t.state] += 1.0
        self.log_time[t.state] = math.log(self.steps[t.state] + 1.0)


class GradientBandit(Learner):
    """Softmax preferences that climb the gradient of the expected reward (Sutton and Barto 2018, equation 2.12)."""

    choice = "logits"
    needs_table = True
    alpha = Parameter(0.1, 0, math.inf, "step size", reward_power=-1, usual=(0, 5))
    baseline = Parameter(1.0, 0, 1, "1 compares each reward with the mean so far, and 0 with nothing", free=False)
    h = Memory("state", "action", meaning="the preferences")
    total = Memory("state", meaning="the sum of the rewards so far")
    steps = Memory("state")

    def choose(self, state: State, action: int) -> float:
        return self.h[state, action]

    def error(self, t: Transition) -> float:
        mean = (self.total[t.state] + t.reward) / (self.steps[t.state] + 1.0)
        return t.reward - self.baseline * mean

    def update(self, t: Transition, delta: float) -> None:
        probabilities = per_action(self)
        self.fill_choice_probabilities(t.state, t.offered, probabilities)
        for action in range(self.n_actions):
            self.h[t.state, action] += self.alpha * delta * ((action == t.action) - probabilities[action])
        self.total[t.state] += t.reward
        self.steps[t.state] += 1.0
