"""Self-play as a `Trainer`: one learning step, one evaluation of strength, and the contents of a checkpoint."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from caudate.core.errors import DivergenceError, InputError
from caudate.games.game import Game
from caudate.games.players import NetworkPlayer, Player
from caudate.games.recipes import Recipe
from caudate.games.records import Turn
from caudate.games.training.imitation import imitate
from caudate.games.training.result import StrengthEvaluation
from caudate.games.training.strength import StrengthMeasure, strength_measure
from caudate.games.training.td import METHODS
from caudate.networks.files import Contents
from caudate.networks.perceptron import Network
from caudate.networks.training import Budget, Trainer


class GameTrainer(Trainer[StrengthEvaluation]):
    """What all methods of self-play share: a budget of games or seconds, the measure of strength, and their notes."""

    fixed_settings = ("game", "preset", "params", "seed", "start", "expert")
    advances_briefly = True
    evaluation_count: int

    def __init__(self, game: Game, recipe: Recipe, settings: dict[str, Any], out: Path | None) -> None:
        self.game, self.recipe, self.steps, self.games = game, recipe, 0, 0
        unit = "games" if "games" in settings else "seconds"
        budget = Budget(unit, settings[unit], lambda: self.games)
        super().__init__(settings, budget, Fraction(budget.total) / self.evaluation_count, out)

    @abstractmethod
    def imitate(self, records: Iterable[list[Turn]]) -> None:
        """Learn the moves and results of recorded games."""

    @cached_property
    def _measure(self) -> StrengthMeasure:
        return strength_measure(self.game)

    def _evaluation(self, player: Player, proviso: str = "") -> StrengthEvaluation:
        measure = self._measure
        return StrengthEvaluation(self.games, self.budget.seconds, measure.score(player), measure.description + proviso)

    def _notes(self) -> dict[str, Any]:
        run = {"steps": self.steps, "games": self.games, "seconds": self.budget.seconds, "checks": self.evaluations}
        return {"game": self.game.name, "settings": self.settings, "run": run}

    def _restore_notes(self, notes: Mapping[str, Any]) -> None:
        self.steps, self.games, self.budget.seconds = (notes["run"][name] for name in ("steps", "games", "seconds"))
        self.evaluations = [StrengthEvaluation(*row) for row in notes["run"]["checks"]]


class SelfPlayTrainer(GameTrainer):
    """Learns by TD. Each step's random numbers come from the seed and its number, so resuming changes no result."""

    evaluation_count = 20

    def __init__(
        self, game: Game, recipe: Recipe, network: Network, settings: dict[str, Any], out: Path | None
    ) -> None:
        super().__init__(game, recipe, settings, out)
        self.network, self.player = network, NetworkPlayer(game, network)
        self.algorithm = METHODS[recipe.method](game, recipe, network, settings["seed"])

    def advance(self, until: float) -> None:
        rate = self.recipe.alpha * self.budget.decay(self.recipe.hold)
        generator = np.random.default_rng([self.settings["seed"], self.steps])
        games_left = self.budget.max_count - self.games
        self.games += self.algorithm.step(self.steps, rate, games_left, generator, self.settings["workers"])
        self.steps += 1
        if not abs(self.network.weights).max() < 1e6:
            raise DivergenceError(f"the weights grew without limit after {self.games:,} games; lower alpha")

    def imitate(self, records: Iterable[list[Turn]]) -> None:
        imitate(self.game, self.network, list(records), self.settings["seed"])

    def evaluate(self) -> StrengthEvaluation:
        return self._evaluation(self.player)

    def state(self) -> Contents:
        return self.network, self._notes(), self.algorithm.memory

    def restore(self, contents: Contents) -> None:
        network, notes, arrays = contents
        if network is None or not np.array_equal(network.sizes, self.network.sizes):
            raise InputError("a network of another size")
        self.network.weights[:] = network.weights
        for name, array in arrays.items():
            if name == "states":  # The number of games in progress varies.
                self.algorithm.memory[name] = array
            else:
                self.algorithm.memory[name][:] = array
        self._restore_notes(notes)
