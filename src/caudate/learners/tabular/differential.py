from caudate.core.fields import Memory, Parameter, Signal
from caudate.learners.protocol import Learner, State, Transition
from caudate.learners.values import Discounting


class DifferentialSarsa(Learner):
    """SARSA with no discount, which maximises the average reward a step (Sutton and Barto 2018, section 10.3).

    Where episodes end, the task counts as going on with the next one.
    """

    choice = "epsilon-greedy"
    has_exact_values = False  # They are defined only up to a constant.
    alpha = Discounting.alpha
    alpha_average = Parameter(0.01, 0, 1, "learning rate of the average reward")
    q = Memory("state", "action")
    average_reward = Signal("the estimate of the average reward a step")
    restart_value = Memory(meaning="the value of beginning an episode")
    is_under_way = Memory(integer=True, meaning="whether this episode has had a step")

    def choose(self, state: State, action: int) -> float:
        return self.q[state, action]

    def error(self, t: Transition) -> float:
        next_value = self.restart_value if t.ended else self.q[t.next_state, t.next_action]
        return t.reward - self.average_reward + next_value - self.q[t.state, t.action]

    def update(self, t: Transition, delta: float) -> None:
        self.average_reward += self.alpha_average * delta
        self.q[t.state, t.action] += self.alpha * delta
        if not self.is_under_way:
            self.restart_value += self.alpha * (self.q[t.state, t.action] - self.restart_value)
        self.is_under_way = not (t.ended or t.cut)
