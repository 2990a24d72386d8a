from caudate.core.fields import Memory, Parameter
from caudate.learners.eligibility import Eligibility
from caudate.learners.protocol import State, Transition
from caudate.learners.rules import per_action
from caudate.learners.values import StateValues


class ActorCritic(Eligibility, StateValues):
    """One TD error trains a critic's values and an actor's preferences (Barto, Sutton and Anderson 1983)."""

    choice = "softmax"
    beta = Parameter(1.0, 0, meaning="inverse temperature: how strongly choices follow preferences", reward_power=-1)
    alpha_actor = Parameter(0.1, 0, 1, "the actor's learning rate; alpha is the critic's")
    lambda_ = Parameter(0.0, 0, 1, "decay of the eligibility traces")
    preference = Memory("state", "action")
    critic_trace = Memory("state")
    actor_trace = Memory("state", "action")

    def choose(self, state: State, action: int) -> float:
        return self.preference[state, action]

    def update(self, t: Transition, delta: float) -> None:
        self.mark(t)
        self.spread(t, self.v, self.critic_trace, self.alpha * delta, self.gamma * self.lambda_)
        self.spread(t, self.preference, self.actor_trace, self.alpha_actor * delta, self.gamma * self.lambda_)
        self.age(t, self.gamma * self.lambda_)

    def mark(self, t: Transition) -> None:
        """The actor's trace follows the softmax policy gradient (Sutton and Barto 2018, section 13.6)."""
        self.visit(t.state)
        self.critic_trace[t.state] += 1.0
        chances = per_action(self)
        self.weigh(t.state, t.offered, chances)
        for action in range(self.n_actions):
            self.actor_trace[t.state, action] += (action == t.action) - chances[action]
