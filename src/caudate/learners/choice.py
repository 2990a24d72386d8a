"""Choice rules, which turn a learner's preferences into actions, and the habits that go with any learner."""

import math
from typing import Any

from caudate.core.fields import Memory, Parameter, Stream
from caudate.core.random import below, uniform
from caudate.learners.protocol import State
from caudate.learners.rules import per_action, softmax


class ChoiceRule:
    """Mixed into a learner. A rule gives `weigh`; it may also give faster ways to `pick` and to score a choice."""

    n_actions: int
    choose: Any
    smooth = True
    """Whether probabilities change smoothly with preferences, as fitting needs."""
    lapse: Any = 0.0
    choice_stream = Stream("choice")

    def habit(self, action: int) -> float:
        """A pull towards an action, apart from its value."""
        return -0.0  # Adding -0.0 changes no number, so the compiler drops it; it must keep 0.0.

    def note(self, action: int) -> None:
        """Told each action as it is taken."""

    def weigh(self, state: State, offered: Any, chances: Any) -> None:
        """Fill `chances` with the probability of each action."""
        raise NotImplementedError

    def pick(self, state: State, offered: Any) -> int:
        chances = per_action(self)
        self.weigh(state, offered, chances)
        return self.draw(chances, offered)

    def log_chance(self, state: State, offered: Any, action: int) -> float:
        chances = per_action(self)
        self.weigh(state, offered, chances)
        return math.log(chances[action])

    def draw(self, chances: Any, offered: Any) -> int:
        """An action on offer, even if rounding or NaN has spoilt the chances."""
        left, drawn = uniform(self.choice_stream), -1
        for action in range(self.n_actions):
            if offered[action] and (drawn < 0 or (left >= 0.0 and chances[action] > 0.0)):
                drawn = action
                left -= chances[action]
        return max(drawn, 0)

    def count(self, offered: Any) -> int:
        n_offered = 0
        for action in range(self.n_actions):
            n_offered += offered[action]
        return n_offered

    def add_lapses(self, offered: Any, chances: Any) -> None:
        if self.lapse > 0.0:
            share = self.lapse / self.count(offered)
            for action in range(self.n_actions):
                chances[action] = (1.0 - self.lapse) * chances[action] + offered[action] * share


class Random(ChoiceRule):
    """Every action on offer is equally likely."""

    smooth = False

    def weigh(self, state: State, offered: Any, chances: Any) -> None:
        share = 1.0 / self.count(offered)
        for action in range(self.n_actions):
            chances[action] = offered[action] * share


class Logits(ChoiceRule):
    """P(a) ∝ exp(preference), for learners that give log-probabilities or have temperatures of their own."""

    def logit(self, state: State, action: int) -> float:
        return self.gain() * self.choose(state, action) + self.habit(action)

    def gain(self) -> float:
        return 1.0

    def weigh(self, state: State, offered: Any, chances: Any) -> None:
        for action in range(self.n_actions):
            if offered[action]:
                chances[action] = self.logit(state, action)
        softmax(chances, offered)
        self.add_lapses(offered, chances)

    def log_chance(self, state: State, offered: Any, action: int) -> float:
        """In log space, so that a very unlikely choice keeps a finite score and its gradient."""
        logits, top = per_action(self), action
        for each in range(self.n_actions):
            if offered[each]:
                logits[each] = self.logit(state, each)
        for each in range(self.n_actions):
            if offered[each] and logits[each] > logits[top]:
                top = each
        total = 1.0
        for step in range(self.n_actions - 1):
            other = step + (step >= top)
            if offered[other]:
                total += math.exp(logits[other] - logits[top])
        return self.with_lapses(logits[action] - logits[top] - math.log(total), offered)

    def with_lapses(self, log_chance: float, offered: Any) -> float:
        return log_chance


class Softmax(Logits):
    """P(a) ∝ exp(β preference) (Luce 1959)."""

    beta = Parameter(3.0, 0, math.inf, "inverse temperature: how strongly choices follow values", reward_power=-1)

    def gain(self) -> float:
        return self.beta


class OwnPolicy(ChoiceRule):
    """For a learner whose method `policy` fills in the chances itself, as a mixture of two policies must."""

    policy: Any

    def weigh(self, state: State, offered: Any, chances: Any) -> None:
        self.policy(state, offered, chances)
        self.add_lapses(offered, chances)


class EpsilonGreedy(ChoiceRule):
    """The best action, or with probability ε any action. Ties are broken at random."""

    smooth = False
    epsilon = Parameter(0.1, 0, 1, "probability of a random action")

    def rank(self, state: State, offered: Any, preferences: Any) -> tuple[float, int, int]:
        """Fill in the preferences. Gives the highest, how many actions share it, and the last of those."""
        highest, n_best, last = -math.inf, 0, 0
        for action in range(self.n_actions):
            if offered[action]:
                preferences[action] = self.choose(state, action) + self.habit(action)
                highest = max(highest, preferences[action])
        for action in range(self.n_actions):
            is_best = offered[action] & (preferences[action] == highest)
            n_best += is_best
            last = action if is_best else last
        return highest, n_best, last

    def weigh(self, state: State, offered: Any, chances: Any) -> None:
        highest, n_best, _ = self.rank(state, offered, chances)
        share, bonus = self.epsilon / self.count(offered), (1.0 - self.epsilon) / n_best
        for action in range(self.n_actions):
            chances[action] = offered[action] * (share + (bonus if chances[action] == highest else 0.0))

    def pick(self, state: State, offered: Any) -> int:
        preferences = per_action(self)
        highest, n_best, picked = self.rank(state, offered, preferences)
        explores = (uniform(self.choice_stream) < self.epsilon) | (n_best == 0)
        if explores | (n_best > 1):
            left = below(self.choice_stream, self.count(offered) if explores else n_best)
            for action in range(self.n_actions):
                is_candidate = offered[action] & (explores | (preferences[action] == highest))
                picked = action if is_candidate & (left == 0) else picked
                left -= is_candidate
        return picked


class Sticky:
    """A pull towards repeating the last action (Lau and Glimcher 2005)."""

    stickiness = Parameter(0.0, meaning="added to the last action's logit; below 0, a pull to switch")
    last_action = Memory(initial=-1, integer=True)

    def habit(self, action: int) -> float:
        return self.stickiness * (action == self.last_action)

    def note(self, action: int) -> None:
        self.last_action = action


class Lapsing:
    """Some choices are made at random, whatever the values."""

    count: Any
    lapse = Parameter(0.0, 0, 1, "probability of a choice made at random")

    def with_lapses(self, log_chance: float, offered: Any) -> float:
        return math.log((1.0 - self.lapse) * math.exp(log_chance) + self.lapse / self.count(offered))
