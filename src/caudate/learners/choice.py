"""Choice rules, which turn a learner's preferences into actions, and the lapse add-on."""

import math
from typing import Any

import numpy as np

from caudate.core.compile import rule
from caudate.core.compile.dual import plain
from caudate.core.compile.exponential import NEGLIGIBLE, exp_term
from caudate.core.compile.intrinsics import SET_BITS
from caudate.core.compile.random import two_uniforms, uniform
from caudate.core.errors import InputError
from caudate.core.fields import Parameter, Stream
from caudate.learners.protocol import Learner, State
from caudate.learners.rules import per_action, softmax

# For each set of up to 8 actions, indexed by its bit mask: its members, and their number.
_MEMBERS, _N_MEMBERS = SET_BITS.astype(np.uint8), np.bitwise_count(np.arange(256)).astype(float)


@rule
def normalise(weights: Any) -> None:
    """Scale the weights of the offered actions, in place, to sum to 1."""
    total = 0.0
    for action in range(weights.size):
        total += weights[action]
    if total == 0.0:
        raise InputError("the given policy takes none of the actions that were on offer")
    for action in range(weights.size):
        weights[action] /= total


class ChoiceRule:
    """Mixed into a learner. A rule must fill in the probabilities, and may add faster ways to draw and to score."""

    n_actions: int
    choose: Any
    _is_users: bool
    _has_partials: bool
    smooth = True
    """Whether probabilities change smoothly with preferences, as fitting needs."""
    lapse: Any = 0.0
    choice_stream = Stream("choice")

    def choice_rule_bias(self, action: int) -> float:
        """A term added to an action's logit, independent of its value. The add-ons in `biases` use it."""
        return -0.0  # x + -0.0 is always x, so the compiler drops the addition, which it cannot do for 0.0.

    def note_action(self, action: int) -> None:
        """Called with each action as it is taken."""

    def fill_choice_probabilities(self, state: State, offered: Any, probabilities: Any) -> None:
        """Fill `probabilities` with the probability of each action."""
        raise NotImplementedError

    def draw_from_choice_rule(self, state: State, offered: Any) -> int:
        probabilities = per_action(self)
        self.fill_choice_probabilities(state, offered, probabilities)
        return self.draw_action(probabilities, offered)

    def neg_log_likelihood_terms(self, state: State, offered: Any, action: int) -> tuple[float, float]:
        """Return (a, b), where −log P(action) = a + log b. The caller multiplies the b and takes one logarithm."""
        probabilities = per_action(self)
        self.fill_choice_probabilities(state, offered, probabilities)
        return 0.0, 1.0 / probabilities[action] if probabilities[action] != 0.0 else math.inf

    def draw_action(self, probabilities: Any, offered: Any) -> int:
        """Sample an offered action, even if the probabilities hold NaN or do not quite sum to 1."""
        remaining, drawn = uniform(self.choice_stream), -1
        for action in range(self.n_actions):
            if offered[action] and (drawn < 0 or (remaining >= 0.0 and probabilities[action] > 0.0)):
                drawn = action
                remaining -= probabilities[action]
        return max(drawn, 0)

    def count_offered(self, offered: Any) -> int:
        n_offered = 0
        for action in range(self.n_actions):
            n_offered += offered[action]
        return n_offered

    def add_lapses(self, offered: Any, probabilities: Any) -> None:
        if self.lapse > 0.0:
            random_share = self.lapse / self.count_offered(offered)
            for action in range(self.n_actions):
                probabilities[action] = (1.0 - self.lapse) * probabilities[action] + offered[action] * random_share


class Random(ChoiceRule):
    """Every offered action is equally likely."""

    smooth = False

    def fill_choice_probabilities(self, state: State, offered: Any, probabilities: Any) -> None:
        probability = 1.0 / self.count_offered(offered)
        for action in range(self.n_actions):
            probabilities[action] = offered[action] * probability


class Logits(ChoiceRule):
    """P(a) ∝ exp(preference), for learners that give log-probabilities or have temperatures of their own."""

    def logit(self, state: State, action: int) -> float:
        preference = self.choose(state, action)
        if self._is_users and not self._has_partials and abs(preference) == math.inf:
            return preference  # It holds even where β is 0.
        return self.inverse_temperature() * preference + self.choice_rule_bias(action)

    def inverse_temperature(self) -> float:
        return 1.0

    def fill_choice_probabilities(self, state: State, offered: Any, probabilities: Any) -> None:
        for action in range(self.n_actions):
            if offered[action]:
                probabilities[action] = self.logit(state, action)
        softmax(probabilities, offered)
        self.add_lapses(offered, probabilities)

    def neg_log_likelihood_terms(self, state: State, offered: Any, action: int) -> tuple[float, float]:
        """1 / P(a) = Σ exp(logit(b) − logit(a)), by log-sum-exp with a shift only where exp could overflow."""
        reference, shift, total = self.logit(state, action), 0.0, 1.0
        for step in range(self.n_actions - 1):
            other = step + (step >= action)
            if offered[other]:
                logit = self.logit(state, other)
                difference = logit - reference
                if self._is_users and not abs(plain(difference)) < math.inf:
                    if logit > reference:
                        reference, shift, total = logit, math.inf, 1.0
                    elif not logit < reference:
                        total += 1.0 if logit == reference else math.nan
                elif difference > -NEGLIGIBLE:
                    reference, shift = reference + difference, shift + difference
                    total = total * math.exp(-difference) + 1.0
                else:
                    total += exp_term(difference)
        return self.with_lapses(shift, total, offered)

    def with_lapses(self, shift: float, total: float, offered: Any) -> tuple[float, float]:
        return shift, total


class Softmax(Logits):
    """P(a) ∝ exp(β preference) (Luce 1959)."""

    beta = Parameter(3.0, 0, math.inf, "inverse temperature: how strongly choices follow values", reward_power=-1)

    def inverse_temperature(self) -> float:
        return self.beta


class OwnPolicy(ChoiceRule):
    """For a learner whose method `policy` fills in the probabilities itself, as a mixture of two policies must."""

    policy: Any
    _called_by_kernels = (*Learner._called_by_kernels, "policy")
    _changing_nothing = (*Learner._changing_nothing, "policy")
    _choosing = ("choose", "policy")

    def fill_choice_probabilities(self, state: State, offered: Any, probabilities: Any) -> None:
        self.policy(state, offered, probabilities)
        if self._is_users and not self._has_partials:
            total = 0.0
            for action in range(self.n_actions):
                total += abs(probabilities[action]) + max(-probabilities[action], 0.0) if offered[action] else 0.0
            if not abs(total - 1.0) < 1e-6:
                raise InputError("policy must give the offered actions probabilities, from 0 to 1, that sum to 1")
        self.add_lapses(offered, probabilities)


class EpsilonGreedy(ChoiceRule):
    """The best action, or with probability ε any action. Ties are broken at random."""

    smooth = False
    epsilon = Parameter(0.1, 0, 1, "probability of a random action")

    def fill_preferences(self, state: State, offered: Any, preferences: Any) -> float:
        """Fill in the offered actions' preferences and return the highest."""
        highest = -math.inf
        for action in range(self.n_actions):
            if offered[action]:
                preferences[action] = self.choose(state, action) + self.choice_rule_bias(action)
                highest = max(highest, preferences[action])
        return highest

    def fill_choice_probabilities(self, state: State, offered: Any, probabilities: Any) -> None:
        highest, n_best = self.fill_preferences(state, offered, probabilities), 0
        for action in range(self.n_actions):
            n_best += offered[action] & (probabilities[action] == highest)
        random_share, greedy_share = self.epsilon / self.count_offered(offered), (1.0 - self.epsilon) / n_best
        for action in range(self.n_actions):
            is_best = probabilities[action] == highest
            probabilities[action] = offered[action] * (random_share + (greedy_share if is_best else 0.0))

    def draw_from_choice_rule(self, state: State, offered: Any) -> int:
        """Exploring and breaking a tie are both a uniform draw from a set, which avoids unpredictable branches."""
        preferences = per_action(self)
        highest = self.fill_preferences(state, offered, preferences)
        u_explore, u_action = two_uniforms(self.choice_stream)
        threshold = -math.inf if u_explore < self.epsilon else highest
        n_candidates, mask = 0, 0
        for action in range(self.n_actions):
            is_candidate = offered[action] & (not preferences[action] < threshold)
            n_candidates += is_candidate
            mask |= is_candidate << (action % 8)
        if self.n_actions <= 8:
            return int(_MEMBERS[np.uint8(mask), np.uint32(u_action * _N_MEMBERS[np.uint8(mask)])])
        skip, drawn = int(u_action * n_candidates), 0
        for action in range(self.n_actions):
            is_candidate = offered[action] & (not preferences[action] < threshold)
            drawn = action if is_candidate & (skip == 0) else drawn
            skip -= is_candidate
        return drawn


class Lapsing:
    """Some choices are made at random, whatever the values."""

    count_offered: Any
    lapse = Parameter(0.0, 0, 1, "probability of a choice made at random")

    def with_lapses(self, shift: float, total: float, offered: Any) -> tuple[float, float]:
        """The terms of −log P once P is mixed with a uniform choice: (1 − lapse) P + lapse / n."""
        if shift > 0.0:
            probability = (1.0 - self.lapse) * math.exp(-shift) / total + self.lapse / self.count_offered(offered)
            return -math.log(probability) if probability != 0.0 else math.inf, 1.0
        return shift, total / (1.0 - self.lapse + total * self.lapse * (1.0 / self.count_offered(offered)))
