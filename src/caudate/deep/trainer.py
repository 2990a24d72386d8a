"""An algorithm as a `Trainer`: seeding it between evaluations, keeping its best network, and its checkpoint."""

import math
import time
from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from caudate.core.errors import InputError
from caudate.core.export import jsonable
from caudate.deep import atari
from caudate.deep.agent import Agent, arrays_under
from caudate.deep.algorithm import Algorithm
from caudate.deep.dqn import EARLIER_PARAMS
from caudate.deep.environment import Trajectory, seeded_generator
from caudate.deep.evaluation.periodic import Evaluation, PolicyEvaluation
from caudate.deep.evaluation.result import measure_performance
from caudate.deep.result import AgentTraining
from caudate.deep.statistics import set_statistics, statistics_of
from caudate.networks.files import Contents
from caudate.networks.training import Trainer, check_same
from caudate.tasks.gymnasium.masks import mask_table

_TRAINING_PER_EVALUATION = 4  # On a budget of seconds, evaluations take at most a fifth of the time.


class AgentTrainer(Trainer[Evaluation]):
    """Each advance ends with an episode and is seeded by its own number, so resuming changes no result.

    Several environments play on from one advance to the next, and begin new episodes only on resuming.
    """

    fixed_settings = ("method", "task", "task_settings", "network", "seed", "expert", "expert_steps")
    advances_briefly = False

    def __init__(self, algorithm: Algorithm, settings: Mapping[str, Any], out: Path | None) -> None:
        super().__init__(settings, algorithm.budget, Fraction(settings["check_every"]), out)
        self.algorithm, self.runner, self.seed = algorithm, algorithm.runner, algorithm.seed
        self.policy_evaluation = PolicyEvaluation(
            self.runner, algorithm.gamma, settings["check_episodes"], settings["target"], self.seed
        )
        task = self.runner.env_factory.mdp
        offered = None if not task or task.available.all() else task.available
        shared = self.runner.encoder, self.runner.actions, settings, offered, self.runner.env_factory.stored_settings
        self.latest = Agent(algorithm.network, algorithm.critic, *shared)
        self.best = Agent(algorithm.network.clone(), algorithm.critic and algorithm.critic.clone(), *shared)
        self.best.screens.one_frame = atari.skips_for_user(self.runner.env)
        self._initial_statistics, self._evaluation_seconds = statistics_of(self.runner.env), 0.0
        self.runner.reseed(seeded_generator(self.seed, "training"))

    def imitate(self, expert: Sequence[Trajectory]) -> None:
        self.algorithm.imitate(expert, seeded_generator(self.seed, "imitation"))

    def advance(self, until: float) -> None:
        number, budget = len(self.evaluations), self.budget
        if budget.unit == "seconds":
            until = min(max(until, budget.spent + _TRAINING_PER_EVALUATION * self._evaluation_seconds), budget.total)
        with self.runner.seeded(self.seed, "training", number):
            self.algorithm.advance(until, seeded_generator(self.seed, "choices", number))

    def evaluate(self) -> Evaluation:
        algorithm, sums = self.algorithm, self.algorithm.error_sums
        algorithm.check_divergence()
        mean_errors = (sums[1:3] / sums[0]).tolist() if sums[0] else [math.nan] * 2
        sums[:] = 0
        training = (self.runner.steps, algorithm.updates, self.budget.seconds, *mean_errors)
        interval, started = self.settings["check_every"], time.perf_counter()
        if self.budget.unit == "seconds":
            interval = self.runner.steps - (self.evaluations[-1].steps if self.evaluations else 0)
        evaluation = self.policy_evaluation.evaluate(self.latest, self.evaluations, interval, training)
        self._evaluation_seconds = time.perf_counter() - started if self.evaluations else 0.0  # The first compiles.
        if evaluation.best:
            self.best.network.copy_weights_from(algorithm.network)
            if self.best.critic:
                self.best.critic.copy_weights_from(algorithm.critic)
            self.best.statistics = statistics_of(self.runner.stepped_env, self._initial_statistics)
        self._remember_masks()
        return evaluation

    def _remember_masks(self) -> None:
        runner = self.runner
        if runner.seen_masks and not runner.env_factory.mdp:
            n_states = runner.encoder.size if runner.encoder.kind == "state" else 1
            self.best.offered = mask_table(runner.seen_masks, n_states, runner.actions.size)

    def reached_target(self) -> bool:
        return self.evaluations[-1].reached

    def state(self) -> Contents:
        """The best agent's file with the run's state added, so that `load_agent` opens a checkpoint too."""
        arrays = {f"method.{name}": array for name, array in self.algorithm.state().items()}
        for role, network in self.algorithm.networks().items():
            arrays[f"{role}.weights"] = network.weights()
            arrays |= {f"{role}.adam.{name}": array for name, array in network.optimiser_state().items()}
        arrays["run.checks"] = np.array(self.evaluations, float)
        arrays["run.episodes"] = np.reshape(self.runner.episodes, (-1, 3))
        arrays["run.record"] = np.array([self.policy_evaluation.best_score])
        statistics = statistics_of(self.runner.stepped_env, self._initial_statistics)
        arrays |= {f"run.statistics.{name}": array for name, array in statistics.items()}
        perceptron, notes, agent_arrays = self.best.contents()
        return perceptron, {**notes, "run": {"steps": self.runner.steps}}, {**agent_arrays, **arrays}

    def restore(self, contents: Contents) -> None:
        perceptron, notes, arrays = contents
        params = jsonable(self.settings["params"])
        check_same(EARLIER_PARAMS | notes["settings"]["params"], params, params)
        if len(arrays["network.weights"]) != len(self.algorithm.network.weights()):
            raise InputError("a network of another size")
        if (wrappers := notes["settings"].get("wrappers")) not in (None, self.settings["wrappers"]):
            raise InputError(f"the wrappers {', '.join(wrappers)}" if wrappers else "no wrappers")
        self.best.load_weights(perceptron, arrays)
        for each in (self.runner, *self.runner.copies):
            set_statistics(each.env, arrays_under(arrays, "run.statistics."))
        if "offered" in arrays:
            self.runner.seen_masks |= {state: row.tobytes() for state, row in enumerate(arrays["offered"]) if row.any()}
        self.algorithm.restore(arrays_under(arrays, "method."))
        for role, network in self.algorithm.networks().items():
            network.set_weights(arrays[f"{role}.weights"])
            network.set_optimiser_state(arrays_under(arrays, f"{role}.adam."))
        types = Evaluation.__annotations__.values()
        self.evaluations = [
            Evaluation(*(cast(value) for cast, value in zip(types, row, strict=True))) for row in arrays["run.checks"]
        ]
        if notes["settings"]["target"] != self.settings["target"]:
            self.evaluations[-1] = self.evaluations[-1]._replace(reached=False)
        self.runner.steps, self.runner.episodes = notes["run"]["steps"], arrays["run.episodes"].tolist()
        self.policy_evaluation.best_score = arrays["run.record"].item()
        self.budget.seconds = self.evaluations[-1].seconds

    def result(self) -> AgentTraining:
        """Run the best agent on new episodes, which played no part in picking it, and return the whole result."""
        with self.policy_evaluation.new_episodes("final", statistics=self.best.statistics) as runner:
            performance = measure_performance(self.best, runner, 2 * self.settings["check_episodes"], self.settings)
        self._remember_masks()
        source, exact = runner.env_factory.source, self.policy_evaluation.exact
        if source and source.is_users_object:  # So that `act` takes what the user's own environment gives.
            set_statistics(source.env, self.best.statistics)
        episodes = np.reshape(self.runner.episodes, (-1, 3))
        return AgentTraining(
            self.settings, self.best, runner.env_factory, self.evaluations, episodes, performance, exact
        )
