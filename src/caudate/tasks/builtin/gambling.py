"""The gambler's problem, and the gamble that shows maximisation bias."""

import math

import numpy as np

from caudate.core.checks import check_memory
from caudate.core.fields import Count, Parameter
from caudate.tasks.builder import TaskBuilder
from caudate.tasks.layout import StateVariables
from caudate.tasks.mdp import MDP
from caudate.tasks.protocol import Task

_A, _B, _END = range(3)
_LEFT, _RIGHT = range(2)


class Gambler(TaskBuilder):
    """Stake on coin flips until ruin or the goal, which pays 1 (Sutton and Barto 2018, example 4.3)."""

    name = "gambler"
    heads = Parameter(0.4, 0, 1, "probability of winning a flip")
    goal = Count(100, 2, 10**5, "the capital that wins")

    def build(self) -> MDP:
        check_memory(f"a gambler with a goal of {self.goal:,}", 60 * self.goal**2)
        capitals, stakes = np.arange(self.goal + 1), np.arange(1, self.goal // 2 + 1)
        capital, action = np.nonzero(stakes <= np.minimum(capitals, self.goal - capitals)[:, None])
        after = np.append(capital + stakes[action], capital - stakes[action])
        return MDP.from_outcomes(
            np.tile(capital, 2),
            np.tile(action, 2),
            after,
            np.repeat([self.heads, 1 - self.heads], len(capital)),
            after == self.goal,
            n_states=len(capitals),
            n_actions=len(stakes),
            action_names=stakes.tolist(),
            name=self.name,
            layout=StateVariables({"Capital": range(self.goal + 1)}, "Stake"),
        )


class _Gambles(Task):
    """The steps of `MaximisationBias`, with rewards that are normal."""

    n_states = 3
    mean = Parameter(-0.1, meaning="mean reward of every action in B")
    noise = Parameter(1.0, 0, math.inf, "standard deviation of those rewards")

    def offers(self, state: int, action: int) -> bool:
        return state == _B or action <= _RIGHT

    def step(self, state: int, action: int) -> tuple[int, float, bool]:
        if state == _B:
            return _END, self.mean + self.noise * self.normal(), True
        return _B if action == _LEFT else _END, 0.0, action == _RIGHT

    def action_optimality(self, state: int, action: int) -> float:
        if state == _B or self.mean == 0.0:
            return math.nan
        return 1.0 if (action == _LEFT) == (self.mean > 0.0) else 0.0


class MaximisationBias(TaskBuilder):
    """From A, right ends with nothing, and left leads to B's losing gambles (Sutton and Barto 2018, example 6.7)."""

    name = "maximisation-bias"
    gambles = Count(10, 2, 4096, "actions in B")
    mean, noise = _Gambles.mean, _Gambles.noise

    def build(self) -> MDP:
        """For the solvers, a gamble is two outcomes with its mean and variance."""
        outcomes = [(_A, _LEFT, _B, 1.0, 0.0), (_A, _RIGHT, _END, 1.0, 0.0)]
        outcomes += [(_B, k, _END, 0.5, self.mean + sign * self.noise) for k in range(self.gambles) for sign in (-1, 1)]
        task = MDP.from_outcomes(
            *zip(*outcomes, strict=True),
            n_states=3,
            n_actions=self.gambles,
            start=_A,
            state_names=("A", "B", "end"),
            action_names=["left", "right", *range(3, self.gambles + 1)],
            name=self.name,
        )
        task.stepper = _Gambles(mean=self.mean, noise=self.noise)
        task.stepper.n_actions = self.gambles
        return task
