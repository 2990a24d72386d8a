"""`Performance`, the result of running an agent greedily, and the loop that measures it."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from caudate.core.result import Result
from caudate.core.words import counted
from caudate.deep.agent import Agent
from caudate.deep.demonstrations import RecordedStep
from caudate.deep.env_factory import EnvFactory
from caudate.deep.environment import EnvRunner, Policy
from caudate.parallel.progress import progress

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Performance(Result):
    """An agent's greedy episodes. `first_episode` has, for each step, the predicted value and its error."""

    kind = "performance"
    settings: Mapping[str, Any]
    agent: Agent
    env_factory: EnvFactory
    returns: np.ndarray
    lengths: np.ndarray
    first_episode: Mapping[str, np.ndarray]

    @property
    def mean_return(self) -> float:
        return float(self.returns.mean())

    @property
    def standard_error(self) -> float:
        return float(self.returns.std(ddof=1) / math.sqrt(len(self.returns))) if len(self.returns) > 1 else math.nan

    def sentence(self) -> str:
        error = f" ± {_rounded(self.standard_error, 2)} (SE)" if len(self.returns) > 1 else ""
        rules = f"\nAtari's protocol: {protocol}" if (protocol := self.settings.get("atari")) else ""
        episodes = counted(len(self.returns), "fresh episode")
        return f"Mean return over {episodes}: {_rounded(self.mean_return)}{error}{rules}"

    def summary(self) -> str:
        return (
            f"An agent trained by {self.agent.settings['method']}, acting in {self.env_factory.name}\n"
            f"{self.sentence()}\n"
            f"Returns from {_rounded(self.returns.min())} to {_rounded(self.returns.max())}; "
            f"mean length {_rounded(self.lengths.mean())}"
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        import pandas as pd

        episodes = {"episode": np.arange(1, len(self.returns) + 1), "length": self.lengths, "return": self.returns}
        return {"returns": pd.DataFrame(episodes), "first_episode": pd.DataFrame(self.first_episode)}

    def facts(self) -> Mapping[str, Any]:
        return {"mean_return": self.mean_return, "standard_error": self.standard_error, "returns": self.returns}


def _rounded(number: float, digits: int = 4) -> str:
    """Significant digits, but a game's score is written out whole."""
    return f"{number:,.0f}" if 10**digits - 1 <= abs(number) < 1e9 else f"{number:.{digits}g}"


def measure_performance(
    agent: Agent, runner: EnvRunner, episodes: int, settings: Mapping[str, Any], steps: list[RecordedStep] | None = None
) -> Performance:
    """Run the greedy policy for so many `episodes`, adding every transition to `steps` if that is a list."""
    policy, rows = agent.policy, []
    with progress("Acting", episodes) as advance:
        for episode in range(episodes):
            runner.reset()
            while runner.running:
                if episode == 0:
                    rows.append(step_with_prediction(agent, policy, runner, steps))
                else:
                    _step(policy, runner, steps)
            advance(1)
    _, lengths, returns = map(np.array, zip(*runner.episodes[-episodes:], strict=True))
    columns = map(np.array, zip(*rows, strict=True))
    first = dict(zip(("step", "reward", "value", "prediction_error"), columns, strict=True))
    return Performance(settings, agent, runner.env_factory, returns, lengths, first)


def _step(policy: Policy, runner: EnvRunner, steps: list[RecordedStep] | None) -> float:
    action = policy(runner.inputs, runner.offered)
    if steps is None:
        return runner.step(action)
    before = copy.deepcopy(runner.observation)  # An environment may write the next one into the same array.
    reward = runner.step(action)
    steps.append((before, runner.actions.to_env(action), reward, copy.deepcopy(runner.observation), bool(runner.ended)))
    return reward


def step_with_prediction(
    agent: Agent, policy: Policy, runner: EnvRunner, steps: list[RecordedStep] | None = None
) -> tuple[int, float, float, float]:
    """Returns the step's number, its reward, the value that was predicted before it, and the prediction error."""
    params, value = agent.settings["params"], agent.value_of(runner.inputs, runner.offered)
    reward = _step(policy, runner, steps)
    clipped = min(max(reward, -1), 1) if params["clip_rewards"] else reward
    next_value = 0.0 if runner.ended else agent.value_of(runner.inputs, runner.offered)
    return runner.episode_steps, reward, value, clipped + params["gamma"] * next_value - value
