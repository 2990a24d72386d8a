"""`SearchPlayer`: plays and ranks moves by tree search."""

from typing import TYPE_CHECKING, Any

import numpy as np

from caudate.core.checks import check_count
from caudate.games.game import Game
from caudate.games.players import Player
from caudate.games.search.api import MOST_SIMULATIONS, Search
from caudate.games.search.network import SearchNetwork
from caudate.games.search.protocol import BoardGame, after_action, input_type, search_rules

if TYPE_CHECKING:
    from caudate.games.hints import Hint

SIMULATIONS = 600
_CONSIDERED, _WIDTH, _NODES_AT_ONCE = 16, 8, 10_000


class SearchPlayer(Player):
    """Plays by Gumbel search, with no noise, on one core. With no `simulations` it plays its policy's first choice."""

    def __init__(
        self, game: Game, network: SearchNetwork, simulations: int = SIMULATIONS, name: str = "network"
    ) -> None:
        super().__init__(game, name)
        search_rules(game)
        self.network, self.simulations = network, check_count("simulations", simulations, 0, MOST_SIMULATIONS)
        self.pairs_at_once = 2 if self.simulations else 50

    def search(self, states: np.ndarray, simulations: int | None = None) -> Search:
        """Returns the finished search of these states."""
        frozen, simulations = self.network.frozen, self.simulations if simulations is None else simulations
        from caudate.networks.devices import torch_threads

        search = Search(self.game, len(states), simulations, _CONSIDERED, min(_WIDTH, 1 + simulations // 32))
        with torch_threads(1):
            search.run(states, frozen)
        return search

    def best_action(self, state: np.ndarray, simulations: int | None = None) -> tuple[int, float]:
        """The action that the search chooses, and its value for the mover."""
        simulations = self.simulations if simulations is None else simulations
        search = self.search(state[None], simulations)
        value = search.chosen()[1][0] if simulations else search.trees.nodes[0, 0]["value"]
        return int(search.trees.actions[0]), float(value)

    def choose(self, states: np.ndarray, rolls: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        parts = np.array_split(states, min(len(states), 1 + len(states) * (self.simulations + 1) // _NODES_AT_ONCE))
        actions = np.concatenate([self.search(part).trees.actions for part in parts])
        return np.array([after_action(self.game, *turn) for turn in zip(states, actions, strict=True)])

    def predict(self, states: np.ndarray) -> dict[str, np.ndarray]:
        """As `FrozenTower.predict`, with no search."""
        inputs = self.game.encoded(states, self.game.inputs[-1]).astype(input_type(self.game))
        return self.network.frozen.predict(inputs)

    def hint(self, position: str, dice: Any = None) -> "Hint":
        """Rank the moves that the search considers.

        Args:
            position: As for `move`.
            dice: None, since searched games have none.

        Returns:
            A `Hint`. Each of its `moves` has the search's `equity` and `visits`, and the network's own `prior`.
        """
        from caudate.games.hints import Hint

        game, (state, _) = self.game, self.game.read_turn(position, dice)
        search = self.search(state[None], check_count("simulations", self.simulations))
        (visits,), (values,) = search.action_values()
        best, equities = search.trees.actions[0], values * max(game.outcomes)
        moves = []
        for action in sorted(np.flatnonzero(visits), key=lambda each: (each != best, -visits[each], -values[each])):
            move = after_action(game, state, int(action))
            moves.append(
                {"move": game.describe(state, 0, move[None])[0], "position": game.write(move)}
                | {"equity": float(equities[action]), "loss": float(equities[best] - equities[action])}
                | {"visits": int(visits[action]), "prior": float(search.trees.priors[0, 0, action])}
            )
        settings = {"game": game.label, "position": game.write(state), "dice": "", "player": self.name}
        outlook = game.outlook(state, self.predict) if isinstance(game, BoardGame) else None
        return Hint(settings | {"simulations": self.simulations}, moves, outlook=outlook)
