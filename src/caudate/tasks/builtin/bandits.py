"""Bandits: one state, and episodes of one choice each."""

import math

import numpy as np

from caudate.core.compile import rule
from caudate.core.errors import InputError
from caudate.core.fields import Count, Flag, Memory, Numbers, Option, Parameter, settable
from caudate.tasks.builder import TaskBuilder
from caudate.tasks.mdp import MDP
from caudate.tasks.protocol import Task

_REWARDS_MEANING = "rewards of 0 or 1, or the arm's mean plus normal noise"


@rule
def reflected(value: float, low: float, high: float) -> float:
    """Reflect a value into [low, high], however far outside it is."""
    return high - abs((value - low) % (2 * (high - low)) - (high - low))


class Arms(Task):
    """Arms that pay around their `mean`. A subclass moves the means in `reset`, which comes before every choice."""

    noise = Parameter(1.0, 0, math.inf, "standard deviation of a Gaussian reward")
    mean = Memory("action", meaning="what each arm pays on average on this trial")
    drawn = Memory("action", initial=math.nan, meaning="what each arm paid, or would have")

    def __init__(self, builder: "BanditBuilder", means: tuple[float, ...]) -> None:
        super().__init__(**{name: getattr(builder, name) for name in settable(type(self))})
        self.name, self.n_actions = builder.name, len(means)
        self.initial_means = np.array(means)
        self.gaussian, self.shows_forgone = builder.rewards == "gaussian", builder.forgone
        if not self.gaussian and (wrong := [mean for mean in means if not 0 <= mean <= 1]):
            raise InputError(f"{wrong[0]:g} is not a probability; for means of any size, set rewards=gaussian")

    def prepare(self) -> None:
        for arm in range(self.n_actions):
            self.mean[arm] = self.initial_means[arm]

    def pull(self, arm: int) -> float:
        if self.gaussian:
            return self.mean[arm] + self.noise * self.normal()
        return 1.0 if self.uniform() < self.mean[arm] else 0.0

    def step(self, state: int, action: int) -> tuple[int, float, bool]:
        if not self.shows_forgone:
            return 0, self.pull(action), True
        for arm in range(self.n_actions):
            self.drawn[arm] = self.pull(arm)
        return 0, self.drawn[action], True

    def forgone(self, action: int) -> float:
        return self.drawn[action]

    def action_optimality(self, state: int, action: int) -> float:
        is_beaten = False
        for arm in range(self.n_actions):
            is_beaten |= self.mean[arm] > self.mean[action]
        return 0.0 if is_beaten else 1.0


class ReversingArms(Arms):
    """The order of the means is reversed at regular intervals."""

    trial = Memory(integer=True, meaning="trials since the last reversal")
    every = Count(40, 1, math.inf, "trials between reversals")

    def reset(self) -> int:
        if self.trial == self.every:
            self.trial = 0
            for arm in range(self.n_actions // 2):
                mirror = self.n_actions - 1 - arm
                self.mean[arm], self.mean[mirror] = self.mean[mirror], self.mean[arm]
        self.trial += 1
        return 0


class DriftingArms(Arms):
    """Each mean follows a Gaussian random walk between reflecting bounds."""

    low = Parameter(0.25, meaning="lowest mean reward")
    high = Parameter(0.75, meaning="highest mean reward")
    drift = Parameter(0.025, 0, math.inf, "standard deviation of a mean's step on each trial")
    decay = Parameter(0.0, 0, 1, "rate at which a mean decays towards the midpoint on each trial")

    def prepare(self) -> None:
        for arm in range(self.n_actions):
            self.mean[arm] = self.low + (self.high - self.low) * self.uniform()

    def reset(self) -> int:
        centre = (self.low + self.high) / 2
        for arm in range(self.n_actions):
            moved = self.mean[arm] + self.decay * (centre - self.mean[arm]) + self.drift * self.normal()
            self.mean[arm] = reflected(moved, self.low, self.high)
        return 0


class RandomArms(Arms):
    """Each run draws its means from a normal distribution with a variance of 1."""

    def prepare(self) -> None:
        for arm in range(self.n_actions):
            self.mean[arm] = self.initial_means[arm] + self.normal()


class BanditBuilder(TaskBuilder):
    """The settings that all bandits share."""

    rewards = Option("bernoulli", "gaussian", meaning=_REWARDS_MEANING)
    noise = Arms.noise
    forgone = Flag(False, "show what the other arms would have paid")


class Bandit(BanditBuilder):
    """Arms whose mean rewards never change."""

    name = "bandit"
    means = Numbers((0.2, 0.8), "mean reward of each arm")

    def build(self) -> MDP:
        """For the solvers, a Gaussian arm is two outcomes with its mean and variance; simulations use `Arms`."""
        arms, means = Arms(self, self.means), np.array(self.means)
        if arms.gaussian:
            probability, reward = np.full(2 * len(means), 0.5), np.append(means - self.noise, means + self.noise)
        else:
            probability, reward = np.append(1 - means, means), np.repeat([0, 1], len(means))
        action = np.tile(np.arange(len(means)), 2)
        state, ends = np.zeros_like(action), np.ones_like(action)
        task = MDP.from_outcomes(
            state, action, state, probability, reward, ends, n_states=1, n_actions=len(means), name=self.name
        )
        task.stepper = arms
        return task


class ReversalBandit(BanditBuilder):
    """Arms whose mean rewards swap, unannounced, at regular intervals."""

    name = "reversal-bandit"
    means = Numbers((0.8, 0.2), "mean reward of each arm at first; a reversal reverses the list")
    every = ReversingArms.every

    def build(self) -> Task:
        return ReversingArms(self, self.means)


class DriftingBandit(BanditBuilder):
    """Arms whose reward probabilities drift between reflecting bounds (the random walk of Daw et al. 2011)."""

    name = "drifting-bandit"
    arms = Count(2, 2, 10**6, "number of arms")
    low, high, drift, decay = DriftingArms.low, DriftingArms.high, DriftingArms.drift, DriftingArms.decay

    def build(self) -> Task:
        if self.low >= self.high:
            raise InputError(f"low must be below high, but they are {self.low:g} and {self.high:g}")
        return DriftingArms(self, tuple(np.linspace(self.low, self.high, self.arms)))


class RestlessBandit(DriftingBandit):
    """Four drifting arms that pay about 0 to 100 points, with the constants of Daw et al. (2006)."""

    name = "restless-bandit"
    rewards = Option("gaussian", "bernoulli", meaning=_REWARDS_MEANING)
    noise = Parameter(4.0, 0, math.inf, BanditBuilder.noise.meaning)
    arms = Count(4, 2, 10**6, DriftingBandit.arms.meaning)
    low = Parameter(0.0, meaning=DriftingBandit.low.meaning)
    high = Parameter(100.0, meaning=DriftingBandit.high.meaning)
    drift = Parameter(2.8, 0, math.inf, DriftingBandit.drift.meaning)
    decay = Parameter(0.0164, 0, 1, DriftingBandit.decay.meaning)


class BanditTestbed(BanditBuilder):
    """Ten arms whose means are drawn from a standard normal for each run (Sutton and Barto 2018, section 2.3)."""

    name = "bandit-testbed"
    rewards = Option("gaussian", meaning="the arm's mean plus normal noise")
    arms = Count(10, 2, 10**6, DriftingBandit.arms.meaning)
    centre = Parameter(0.0, meaning="mean of the distribution from which the arms' means are drawn")

    def build(self) -> Task:
        return RandomArms(self, (self.centre,) * self.arms)
