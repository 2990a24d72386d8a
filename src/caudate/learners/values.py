"""Base classes for learners of state values and of action values."""

from caudate.core.fields import Memory, Parameter
from caudate.learners.protocol import Learner, State, Transition
from caudate.learners.rules import td_error


class Discounting(Learner):
    """The parameters that TD learners share."""

    alpha = Parameter(0.1, 0, 1, "learning rate")
    gamma = Parameter(0.99, 0, 1, "discount factor for each step")
    initial = Parameter(0.0, meaning="initial value of every weight", free=False, reward_power=1)

    def signalled_reward(self, t: Transition, delta: float) -> float:
        """The reward plus any change that a drug made to the error, for learners that store rewards for later."""
        return t.reward + (delta - self.error(t))


class StateValues(Discounting):
    """Learns to predict, while actions follow a fixed policy: the one given, or else a random one."""

    choice = "random"
    v = Memory("state", initial="initial")

    def error(self, t: Transition) -> float:
        return td_error(t, self.gamma, self.v[t.state], self.v[t.next_state])


class ActionValues(Discounting):
    """Chooses by its action values, and updates them by Q(s, a) += α δ."""

    choice = "epsilon-greedy"
    q = Memory("state", "action", initial="initial")

    def choose(self, state: State, action: int) -> float:
        return self.q[state, action]

    def update(self, t: Transition, delta: float) -> None:
        self.q[t.state, t.action] += self.alpha * delta
