"""Off-policy Monte Carlo (Sutton and Barto 2018, sections 5.5 to 5.7).

Actions follow a behaviour policy b, and values are learned for a target policy π. Each step multiplies the weight of
the returns that are under way by the importance-sampling ratio π(a | s) / b(a | s).
"""

from typing import Any

import numpy as np

from caudate.core.fields import Memory, Option, Parameter
from caudate.learners.choice import normalise
from caudate.learners.protocol import State, Transition
from caudate.learners.rules import best, best_next, per_action, td_error
from caudate.learners.tabular.monte_carlo import MonteCarlo, MonteCarloControl


class _ImportanceSampling:
    """Mixed into a Monte Carlo learner, which gives `fill_target_policy`."""

    n_actions: int
    z: Any
    shortfall: Any
    counted: Any
    weight: Any  # The sum of the ratios of this episode's visits
    traced: Any
    n_traced: Any
    epsilon: Any
    average_returns: Any
    count_offered: Any
    fill_choice_probabilities: Any
    fill_target_policy: Any

    choice = "own"
    smooth = False
    needs_table = True
    given_policy = np.zeros((0, 0))
    sampling = Option("weighted", "ordinary", meaning="divide by the sum of the weights, or by the number of returns")

    def policy(self, state: State, offered: Any, probabilities: Any) -> None:
        self.fill_exploring_policy(state, offered, probabilities)

    def fill_exploring_policy(self, state: State, offered: Any, probabilities: Any) -> None:
        """The target policy, or with probability ε a random action."""
        self.fill_target_policy(state, offered, probabilities)
        random_share = self.epsilon / self.count_offered(offered)
        for action in range(self.n_actions):
            probabilities[action] = (1.0 - self.epsilon) * probabilities[action] + offered[action] * random_share

    def fill_given_policy(self, state: State, offered: Any, probabilities: Any) -> None:
        """The user's policy over the actions on offer, or a random one if none was given."""
        for action in range(self.n_actions):
            probabilities[action] = offered[action] * (
                self.given_policy[state, action] if len(self.given_policy) else 1
            )
        normalise(probabilities)

    def weigh_returns(self, t: Transition) -> None:
        target, behaviour = per_action(self), per_action(self)
        self.fill_target_policy(t.state, t.offered, target)
        self.fill_choice_probabilities(t.state, t.offered, behaviour)
        ratio = target[t.action] / behaviour[t.action] if target[t.action] > 0.0 else 0.0
        for k in range(self.n_traced):
            for cell in range(self.traced[k] * self.z.width, (self.traced[k] + 1) * self.z.width):
                self.weight.flat[cell] *= ratio
                self.shortfall.flat[cell] *= ratio
                self.z.flat[cell] *= ratio

    def apply_return(self, values: Any, cell: int) -> None:
        """`shortfall` holds Σ ρ (G − V). The weighted estimate is Σ ρ G / Σ ρ, and the ordinary one Σ ρ G / n."""
        if self.sampling == "weighted":
            self.counted.flat[cell] = self.weight.flat[cell]
        else:
            self.shortfall.flat[cell] += (self.weight.flat[cell] - self.counted.flat[cell]) * values.flat[cell]
        self.weight.flat[cell] = 0.0
        self.average_returns(values, cell)


class OffPolicyMonteCarlo(_ImportanceSampling, MonteCarlo):
    """Learns the state values of the given policy from other actions, by importance sampling."""

    epsilon = Parameter(1.0, 0, 1, "probability of a random action, in place of the given policy's")
    weight = Memory("state")

    def fill_target_policy(self, state: State, offered: Any, probabilities: Any) -> None:
        self.fill_given_policy(state, offered, probabilities)

    def update(self, t: Transition, delta: float) -> None:
        self.weight[t.state] += self.begin_return(t, (t.state,))
        self.weigh_returns(t)
        self.extend_returns(t, self.v, delta)


class OffPolicyMonteCarloControl(_ImportanceSampling, MonteCarloControl):
    """Learns the greedy policy's action values while it explores, by importance sampling."""

    off_policy = True
    alpha = MonteCarlo.alpha
    epsilon = Parameter(0.1, 0, 1, "probability of a random action, unless a policy is given to follow")
    weight = Memory("state", "action")

    def policy(self, state: State, offered: Any, probabilities: Any) -> None:
        if len(self.given_policy):
            self.fill_given_policy(state, offered, probabilities)
        else:
            self.fill_exploring_policy(state, offered, probabilities)

    def fill_target_policy(self, state: State, offered: Any, probabilities: Any) -> None:
        highest = best(self.q, state, offered)
        for action in range(self.n_actions):
            probabilities[action] = offered[action] and self.q[state, action] == highest
        normalise(probabilities)

    def error(self, t: Transition) -> float:
        # No ratio corrects for the action after a truncation, so the target policy's value ends the return.
        next_value = best_next(self.q, t) if t.cut else self.q[t.next_state, t.next_action]
        return td_error(t, self.gamma, self.q[t.state, t.action], next_value)

    def update(self, t: Transition, delta: float) -> None:
        self.weigh_returns(t)  # An action's own value does not depend on how likely the action was.
        self.weight[t.state, t.action] += self.begin_return(t, (t.state, t.action))
        self.extend_returns(t, self.q, delta)
