"""Self-play with tree search: the network learns the search's policy, and the value of what followed."""

import math
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from caudate.core.checks import check_memory
from caudate.core.errors import DivergenceError
from caudate.games.game import Game
from caudate.games.kernels import UNFINISHED
from caudate.games.recipes import Recipe
from caudate.games.records import Turn
from caudate.games.search.api import Search
from caudate.games.search.network import SearchNetwork, tower_notes
from caudate.games.search.player import SearchPlayer
from caudate.games.search.protocol import BoardGame, action_of, input_type, search_rules
from caudate.games.training.result import StrengthEvaluation
from caudate.games.training.trainer import GameTrainer
from caudate.networks.devices import fast_float, torch_device, torch_threads
from caudate.networks.files import Contents
from caudate.networks.tower import FrozenTower, Tower
from caudate.networks.tower_learning import Examples, TowerLearner
from caudate.parallel.progress import progress
from caudate.parallel.threads import split, thread_map

_WINDOW_SHARE = 0.25  # Of all positions so far, the latest that are learned from, within the replay buffer.
_WARM_UP_STEPS, _IMITATION_EPOCHS, _IMITATION_STEPS = 100, 16, 20


class SearchedPosition(NamedTuple):
    """One turn: the network's inputs, the policy to learn, and the search's value of the move that was made."""

    inputs: np.ndarray
    policy: np.ndarray
    value: float
    side: int = 1
    """-1 if the same player moved next, as can happen in a recorded game."""


def game_examples(game: Game, decisions: list[SearchedPosition], last: np.ndarray, lam: float) -> Examples:
    """The targets of a game that ended in `last`. The value's is the λ-return over the search's values."""
    count, points = len(decisions), int(game.results(last[None])[0])
    inputs, policies, searched, sides = zip(*decisions, strict=True)
    signs = np.cumprod(-np.array(sides[::-1], np.int8), dtype=np.int8)[::-1]
    judged = points != UNFINISHED
    final = game.final_count(last) if judged and isinstance(game, BoardGame) else None
    lead, owners = final or (0.0, np.zeros(game.size**2 if isinstance(game, BoardGame) else 0))
    values, value = np.empty(count, np.float32), float(search_rules(game).final_value(last)) if judged else 0.0
    for turn in reversed(range(count)):
        values[turn] = value = (1 - lam) * searched[turn] - lam * sides[turn] * value
    return Examples(
        inputs=np.array(inputs),
        policy=np.array(policies, np.float16),
        value=values,
        result=signs * np.float32(judged * points / max(game.outcomes)),
        judged=np.full(count, judged),
        counted=np.full(count, final is not None),
        lead=signs * np.float32(lead),
        owners=signs[:, None] * owners.astype(np.int8),
    )


class _Games:
    """Games in progress that are searched in one batch. Each that ends is replaced by a new one."""

    def __init__(self, game: Game, recipe: Recipe, count: int, generator: np.random.Generator) -> None:
        self.game, self.recipe, self.generator = game, recipe, generator
        self.search = Search(game, count, recipe.simulations, recipe.considered)
        self.states = self._starts(count)
        self.decisions: list[list[SearchedPosition]] = [[] for _ in range(count)]

    def _starts(self, count: int) -> np.ndarray:
        if isinstance(self.game, BoardGame):
            return self.game.training_starts(count, self.generator)
        states = self.game.starts(count)
        for state in states:  # Random moves lead to the positions that good play never reaches.
            line = [state.copy()]
            while self.game.unfinished(line[-1][None])[0]:
                line.append(self.game.random_moves(line[-1][None], np.zeros(1, np.int64), self.generator)[0])
            state[:] = line[self.generator.integers(len(line) - 1)]
        return states

    def move(self, network: FrozenTower, workers: int) -> list[Examples]:
        """Make one move in every game. Returns the examples of each that ended."""
        search = self.search
        search.run(self.states, network, self.generator, workers)
        self.states, values = search.chosen()
        turns = map(SearchedPosition, search.root_inputs, search.trees.policies.astype(np.float32), values.tolist())
        for decisions, turn in zip(self.decisions, turns, strict=True):
            decisions.append(turn)
        ended, examples = np.flatnonzero(~self.game.unfinished(self.states)), []
        for index in ended:
            examples.append(game_examples(self.game, self.decisions[index], self.states[index], self.recipe.lam))
            self.decisions[index] = []
        self.states[ended] = self._starts(len(ended))
        return examples


class SearchTrainer(GameTrainer):
    """A checkpoint has the network and its optimisers. A resumed run starts new games and refills its replay buffer."""

    evaluation_count = 10

    def __init__(self, game: Game, recipe: Recipe, tower: Tower, settings: dict[str, Any], out: Path | None) -> None:
        super().__init__(game, recipe, settings, out)
        self.tower = tower.to(torch_device(settings["device"]))
        example_bytes = game.inputs[-1] * input_type(game).itemsize + 3 * game.most_moves
        self._on_cpu = tower.scales.device.type == "cpu"
        check_memory("the replay buffer", self._on_cpu * recipe.buffer * example_bytes, "lower buffer")
        self.learner = TowerLearner(tower, recipe.buffer, game.size if isinstance(game, BoardGame) else 1)
        self.frozen = FrozenTower(tower, fast_float(tower.scales.device))
        self._owed_steps = 0.0

    @cached_property
    def _generator(self) -> np.random.Generator:
        return np.random.default_rng([self.settings["seed"], self.games])

    @cached_property
    def _batches(self) -> list[_Games]:
        """On a GPU there are two, so that the cores search in one while it evaluates the other."""
        shares = split(min(self.recipe.batch, self.budget.max_count), self.settings["workers"] if self._on_cpu else 2)
        return [_Games(self.game, self.recipe, len(share), self._generator.spawn(1)[0]) for share in shares]

    def advance(self, until: float) -> None:
        batches, workers = self._batches, self.settings["workers"]
        with torch_threads(1):
            each = max(1, workers // len(batches))
            ended = thread_map(lambda games: games.move(self.frozen, each), batches, workers, lambda _: None)
        examples = [game for batch in ended for game in batch][: self.budget.max_count - self.games]
        if not examples:
            return
        rate = self.recipe.alpha * self.budget.decay(self.recipe.hold, floor=0.01)
        self.games += len(examples)
        self._owed_steps += self.recipe.reuse * self._store(examples) / self.recipe.minibatch
        if steps := int(self._owed_steps):
            self._owed_steps -= steps
            self._learn(steps, max(int(_WINDOW_SHARE * self.learner.added), self.recipe.buffer // 8, 1), rate)

    def imitate(self, records: Iterable[list[Turn]]) -> None:
        """Learn the recorded moves and results. They stay in the replay buffer until self-play's displace them."""
        game, one_hot = self.game, np.eye(self.game.most_moves, dtype=np.float32)
        for turns in records:
            inputs = game.encoded(np.array([turn.state for turn in turns]), game.inputs[-1]).astype(input_type(game))
            following = [turn.state for turn in turns[1:]] + [turns[-1].move]
            decisions = [
                SearchedPosition(
                    row, one_hot[action_of(game, turn.state, turn.move)], 0.0, _side(game, turn.move, state)
                )
                for row, turn, state in zip(inputs, turns, following, strict=True)
            ]
            self._store([game_examples(game, decisions, turns[-1].move, lam=1.0)])
        positions = min(self.learner.added, self.recipe.buffer)
        rounds = math.ceil(_IMITATION_EPOCHS * positions / self.recipe.minibatch / _IMITATION_STEPS)
        with progress("Imitating", rounds) as advance_bar:
            for done in range(rounds):
                self._learn(_IMITATION_STEPS, positions, self.recipe.alpha * min(1, 2 * (1 - done / rounds)))
                advance_bar(1)

    def _store(self, games: list[Examples]) -> int:
        examples = Examples(*map(np.concatenate, zip(*games, strict=True)))
        self.learner.add(examples)
        return len(examples.inputs)

    def _learn(self, steps: int, window: int, rate: float) -> None:
        self.steps += steps
        rate *= min(1, self.steps / _WARM_UP_STEPS)
        with torch_threads(self.settings["workers"] if self._on_cpu else 1):
            loss = self.learner.learn(steps, self.recipe.minibatch, window, rate, self._generator)
            if not math.isfinite(loss):
                raise DivergenceError(f"the weights grew without limit after {self.games:,} games; lower alpha")
            self.frozen.update(self.tower)

    @property
    def player(self) -> SearchPlayer:
        tower = self.tower
        return SearchPlayer(self.game, SearchNetwork(self.game, tower.blocks, tower.channels, tower.arrays()))

    def evaluate(self) -> StrengthEvaluation:
        player = self.player
        player.simulations, player.network.frozen = 0, self.frozen
        return self._evaluation(player, ", with no search")

    def state(self) -> Contents:
        return None, self._notes() | tower_notes(self.tower), self.tower.arrays() | self.learner.arrays()

    def restore(self, contents: Contents) -> None:
        _, notes, arrays = contents
        self.tower.set_arrays(arrays)
        self.learner.set_arrays(arrays)
        self.frozen.update(self.tower)
        self._restore_notes(notes)


def _side(game: Game, move: np.ndarray, following: np.ndarray) -> int:
    return 1 if not isinstance(game, BoardGame) or game.mover(move) == game.mover(following) else -1
