"""A game's tower and its file. PyTorch is imported only when a tower is needed."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from caudate.core.errors import InputError
from caudate.core.extras import import_extra
from caudate.games.game import Game
from caudate.games.search.protocol import BoardGame
from caudate.networks.files import save_network

if TYPE_CHECKING:
    from caudate.networks.tower import FrozenTower, Tower


def new_tower(game: Game, blocks: int, channels: int, seed: int = 0) -> "Tower":
    torch = import_extra("torch", "torch")
    from caudate.networks.tower import Tower

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        if isinstance(game, BoardGame):
            return Tower(game.plane_scales.tolist(), True, game.most_moves - game.size**2, blocks, channels)
        return Tower([1.0] * game.inputs[-1], False, game.most_moves, blocks, channels)


def tower_notes(tower: "Tower | SearchNetwork") -> dict[str, Any]:
    """The notes from which `SearchNetwork.from_file` knows a tower's shape."""
    return {"tower": {"blocks": tower.blocks, "channels": tower.channels}}


class SearchNetwork:
    """A tower's weights, as its file holds them: the matrices in half precision."""

    def __init__(self, game: Game, blocks: int, channels: int, arrays: Mapping[str, np.ndarray]) -> None:
        self.game, self.blocks, self.channels = game, blocks, channels
        self.arrays = {name: each.astype(np.float16 if each.ndim > 1 else each.dtype) for name, each in arrays.items()}

    @classmethod
    def from_file(
        cls, game: Game, file: object, notes: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
    ) -> "SearchNetwork":
        network = cls(game, notes["tower"]["blocks"], notes["tower"]["channels"], arrays)
        try:
            network.tower()
        except (KeyError, RuntimeError):
            raise InputError(f"{file} has inputs or outputs that do not fit {game.name}") from None
        return network

    def tower(self) -> "Tower":
        tower = new_tower(self.game, self.blocks, self.channels)
        tower.set_arrays(self.arrays)
        return tower

    @cached_property
    def frozen(self) -> "FrozenTower":
        tower = self.tower()
        from caudate.networks.tower import FrozenTower

        return FrozenTower(tower)

    def save(self, path: Path, notes: Mapping[str, Any]) -> None:
        save_network(path, None, {**notes, **tower_notes(self)}, self.arrays)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "frozen"}

    def __str__(self) -> str:
        return f"{self.blocks}-block, {self.channels}-channel"
