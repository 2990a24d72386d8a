"""Evaluations during training: whether the network is the best so far, and whether it has reached the target."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from caudate.deep.agent import Agent
from caudate.deep.environment import EnvRunner
from caudate.deep.evaluation.exact import compare_with_exact, solve_if_possible
from caudate.deep.statistics import Statistics, reward_scale
from caudate.tasks.gymnasium.copies import UncopyableError, copy_environment

_CONFIRMATION_FACTOR = 10  # Confirming the target takes this many times the usual episodes.


class Evaluation(NamedTuple):
    """One evaluation of the greedy policy. Checkpoints store its fields by position.

    The prediction errors are means since the last evaluation, and `mean_return` is over the greedy `episodes`.
    Where the task can be solved, `exact_value` is J(π), and `value_error` the predictions' RMS error.
    """

    steps: int
    updates: int
    seconds: float
    prediction_error: float
    absolute_error: float
    mean_return: float
    episodes: int
    exact_value: float
    value_error: float
    best: bool
    reached: bool

    def __str__(self) -> str:
        exact = "" if np.isnan(self.exact_value) else f", exact value {self.exact_value:.4g}"
        return f"{self.steps:>11,} steps {self.seconds:8.1f} s  mean return {self.mean_return:.4g}{exact}"


class PolicyEvaluation:
    """Evaluates a policy in a copy of the training's environment, and remembers the best score so far."""

    def __init__(
        self, training_runner: EnvRunner, gamma: float, episodes: int, target: float | None, seed: int
    ) -> None:
        self._training_runner = training_runner
        self._runner = EnvRunner(training_runner.env_factory, training_runner.encoder, training_runner.env)
        self._runner.seen_masks = training_runner.seen_masks
        self._episodes, self._target, self._seed = episodes, target, seed
        self.exact = solve_if_possible(training_runner.env_factory.mdp, gamma)
        self.best_score = -math.inf

    @contextlib.contextmanager
    def new_episodes(self, purpose: str, number: int = 0, statistics: Statistics | None = None) -> Iterator[EnvRunner]:
        """A runner that starts from the training's hidden state and statistics, and changes neither."""
        runner, training = self._runner, self._training_runner
        env_factory, env = training.env_factory, training.env
        if not env_factory.mdp:  # An MDP has no state that outlasts an episode.
            with contextlib.suppress(UncopyableError):  # Its own has no episode under way, and so can be lent.
                env = copy_environment(training.stepped_env)
        runner.use(env)
        # Seeding would draw the hidden state anew.
        seeded = (
            contextlib.nullcontext() if env_factory.keeps_hidden_state else runner.seeded(self._seed, purpose, number)
        )
        with runner.holding(statistics or {}), seeded:
            yield runner

    def evaluate(
        self, agent: Agent, earlier: Sequence[Evaluation], interval: int, training: Sequence[Any]
    ) -> Evaluation:
        """Play for a share of the `interval` in steps, and for longer only if the network may be the best.

        `training` has the first fields of the `Evaluation`, those that come from the training.
        """
        policy, scale = agent.policy, reward_scale(self._training_runner.env)
        untrained = earlier[0].mean_return if earlier and not earlier[0].updates else math.nan
        with self.new_episodes("check", len(earlier)) as runner:
            returns, last = [runner.episode(policy)], runner.steps + (interval if self.exact else interval // 5)
            while len(returns) < self._episodes and (
                runner.steps < last or self._may_be_best(returns, scale, untrained)
            ):
                returns.append(runner.episode(policy))
            while self._target is not None and np.mean(returns) >= self._target and len(returns) < self._n_to_confirm:
                returns.append(runner.episode(policy))
        exact_value, value_error = compare_with_exact(agent, self.exact) if self.exact else (math.nan, math.nan)
        # Normalised rewards change their unit as training goes on, so networks are compared in the original one.
        score = round(exact_value if self.exact else scale * float(np.mean(returns)), 9)
        reached = self._reached(returns)
        best = reached or score >= self.best_score
        self.best_score = max(self.best_score, score)
        return Evaluation._make(
            [*training, float(np.mean(returns)), len(returns), exact_value, value_error, best, reached]
        )

    @property
    def _n_to_confirm(self) -> int:
        return _CONFIRMATION_FACTOR * self._episodes

    def _may_be_best(self, returns: list[float], scale: float, untrained: float) -> bool:
        """A tie with the untrained network is not worth confirming, as nothing is lost by replacing that."""
        mean = float(np.mean(returns))
        return not self.exact and mean != untrained and round(scale * mean, 9) >= self.best_score

    def _reached(self, returns: list[float]) -> bool:
        """The test is repeated at every evaluation, so the mean must exceed the target by three standard errors."""
        if self._target is None or len(returns) < self._n_to_confirm:
            return False
        return bool(np.mean(returns) - 3 * np.std(returns, ddof=1) / math.sqrt(len(returns)) >= self._target)
