"""The result of training an agent: the best network, and its learning curve."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from caudate.core.errors import InputError
from caudate.core.result import Result
from caudate.core.saving import Writer
from caudate.core.words import counted
from caudate.deep.agent import AGENT_FILE, Agent
from caudate.deep.env_factory import EnvFactory
from caudate.deep.evaluation.exact import state_table
from caudate.deep.evaluation.periodic import Evaluation
from caudate.deep.evaluation.result import Performance
from caudate.tasks.mdp import MDP

if TYPE_CHECKING:
    import pandas as pd

    from caudate.planning.solution import Solution


@dataclass(frozen=True, eq=False)
class AgentTraining(Result):
    """The best `agent`, the `evaluations` during training, and the agent's `performance` on new episodes.

    `episodes` has a row for each training episode: the step at which it finished, its length and its return.
    `exact` is the task's solution, where it can be solved.
    """

    kind = "training"
    settings: Mapping[str, Any]
    agent: Agent
    env_factory: EnvFactory
    evaluations: list[Evaluation]
    episodes: np.ndarray
    performance: Performance
    exact: "Solution | None"

    def act(self, observation: Any, *, action_mask: Any = None) -> Any:
        """Choose the best agent's greedy action.

        Args:
            observation: One observation, as the environment returns it.
            action_mask: 1 for each action that is offered, where the observation does not tell.

        Returns:
            The action, as the environment's `step` takes it.

        Example:
            >>> cd.train("dqn", "t-maze", steps=100).act(0) in (0, 1)
            True
        """
        return self.agent.act(observation, action_mask=action_mask)

    @property
    def kept(self) -> Evaluation:
        """The evaluation of the network that was kept as the best."""
        return next(each for each in reversed(self.evaluations) if each.best)

    @property
    def steps(self) -> int:
        return self.evaluations[-1].steps

    @property
    def mean_return(self) -> float:
        """The mean over episodes that played no part in training or in picking the best network."""
        return self.performance.mean_return

    @cached_property
    def _by_state(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if self.exact is None:
            raise InputError(
                f"{self.env_factory.name} was not solved, so there is no table; ask the agent about a state"
            )
        return state_table(self.agent, self.exact.task)

    @property
    def q(self) -> np.ndarray:
        """For DQN on a finite task, (S, A) action values, laid out as a solution's are."""
        if self.agent.critic:
            raise InputError(f"{self.settings['method']} learns no action values; see values and policy")
        outputs, task = self._by_state[0], cast(MDP, self.env_factory.mdp)
        return np.where(task.terminal[:, None], 0, np.where(task.available, outputs, -np.inf))

    @property
    def values(self) -> np.ndarray:
        """For a finite task, each state's predicted value."""
        return self._by_state[1]

    @property
    def policy(self) -> np.ndarray:
        """For a finite task, each state's greedy action."""
        return self._by_state[2]

    def summary(self) -> str:
        last, target = self.evaluations[-1], self.settings["target"]
        lines = [
            f"{self.settings['method']} on {self.env_factory.name}, with {self.agent.network}",
            f"{counted(last.steps, 'step')} and {counted(last.updates, 'update')} in {last.seconds:,.1f} s; "
            f"the best network is from step {self.kept.steps:,}",
            self.performance.sentence(),
        ]
        if not (last.updates or last.reached) and (warm_up := self.settings["params"].get("warm_up")):
            lines.append(f"Nothing was learned: the budget ended before the first update, as warm_up is {warm_up:,}")
        if target is not None:
            lines.append(f"The target of {target:g} was {'reached' if last.reached else 'not reached with certainty'}")
        if self.exact:
            best = f"the best possible is {self.exact.start_value:.5g}"
            lines.append(
                f"Exact value of its policy at gamma {self.exact.gamma:g}: {self.kept.exact_value:.5g}; {best}"
            )
        return "\n".join(lines)

    def tables(self) -> dict[str, "pd.DataFrame"]:
        import pandas as pd

        episodes = pd.DataFrame(self.episodes, columns=["steps", "length", "return"])
        tables = {
            "curve": pd.DataFrame(self.evaluations).drop(columns=[] if self.exact else ["exact_value", "value_error"]),
            "episodes": episodes.astype({"steps": int, "length": int}),
        }
        if self.exact:
            task = self.exact.task
            actions = np.where(task.terminal, "", np.array(list(task.action_names), object)[self.policy])
            states = {"state": list(task.state_names), "value": self.values, "exact_value": self.exact.values}
            tables["values"] = pd.DataFrame(states | {"action": actions})
        return tables | self.performance.tables()

    @property
    def curve(self) -> "pd.DataFrame":
        """A row for each evaluation."""
        return self.tables()["curve"]

    def facts(self) -> Mapping[str, Any]:
        last = self.evaluations[-1]
        facts = {"steps": last.steps, "updates": last.updates, "seconds": last.seconds, "reached": last.reached}
        if self.exact:
            facts |= {"exact_value": self.kept.exact_value, "best_possible": self.exact.start_value}
        return facts | {"best_step": self.kept.steps, **self.performance.facts(), "curve": self.curve}

    def attachments(self) -> dict[str, Writer]:
        return {AGENT_FILE: self.agent.write}
