"""Games and players by name."""

import inspect
import os
import re
from functools import cache
from pathlib import Path
from typing import Any

from caudate.core.catalogue import load_built_in, names_python_file
from caudate.core.errors import InputError
from caudate.core.files import user_path
from caudate.games.evaluator import Evaluator
from caudate.games.game import Game
from caudate.games.players import ExpectimaxPlayer, Minimax, NetworkPlayer, Player, RandomPlayer
from caudate.games.search.protocol import BoardGame
from caudate.networks.files import load_contents
from caudate.networks.perceptron import SIGMOID

GAMES = {"backgammon": "backgammon.game:Backgammon", "tic-tac-toe": "tic_tac_toe:TicTacToe", "go": "go.game:Go"}
SHIPPED = Path(__file__).parent / "shipped"


def load_game(game: str | Game | type[Game]) -> Game:
    """Load a game's rules. A user's own game is first checked by playing some random games.

    Args:
        game: A built-in name, "file.py:Name", or a subclass of `Game` or an instance of one. Go's settings may
            follow its name, as in "go:size=13:komi=6.5:handicap=2".

    Returns:
        A `Game`.

    Example:
        >>> cd.games.load_game("tic-tac-toe").name
        'tic-tac-toe'
    """
    if isinstance(game, Game):
        return game
    if isinstance(game, type) or names_python_file(str(game)):
        from caudate.games.own_games import own_game

        return own_game(game)
    name, *settings = str(game).split(":")
    cls = load_built_in("game", name, GAMES, "caudate.games")
    return cls(**_settings(cls, settings)) if settings else _shared_instance(cls)


def _settings(cls: type[Game], written: list[str]) -> dict[str, float]:
    known, settings = inspect.signature(cls).parameters, {}
    for each in written:
        found = re.fullmatch(r"(\w+)=([-+]?\d+(\.\d*)?)", each)
        if not (found and found[1] in known):
            advice = f"write {' or '.join(known)}, an equals sign and a number" if known else "it has none"
            raise InputError(f"{each!r} is not a setting of {cls.name}; {advice}")
        settings[found[1]] = float(found[2]) if found[3] else int(found[2])
    return settings


@cache
def _shared_instance(cls: type[Game]) -> Game:
    return cls()


def load_player(
    game: str | Game, *, path: str | os.PathLike[str] | None = None, plies: int = 0, simulations: int | None = None
) -> Any:
    """Load a trained network as a player.

    Args:
        game: A built-in name, "file.py:Name", or a `Game`.
        path: The network's file; by default, or as "shipped", the network that comes with caudate.
        plies: The turns to look ahead, up to 2.
        simulations: For a network that guides a tree search, as Go's does, the simulations for each move instead.
            The default is 600, and with 0 it plays its first choice.

    Returns:
        A player, with the methods `move` and `hint` and, unless it plays by tree search, `equity`.

    Example:
        >>> cd.load_player("tic-tac-toe").move("XX..O....")
        2
    """
    rules = load_game(game)
    path = None if str(path).lower() == "shipped" else path
    shipped = SHIPPED / f"{rules.name}.safetensors"
    if path is None and not (rules.name in GAMES and shipped.exists()):
        raise InputError(f"no network for {rules.name} comes with caudate; train one, and name its file")
    network, notes, arrays = load_contents(shipped if path is None else path)
    if notes.get("game") != rules.name:
        raise InputError(f"{path} is a network for {notes.get('game', 'something else')}, not for {rules.name}")
    name = "shipped" if path is None else str(path)
    if network is None:
        from caudate.games.search.network import SearchNetwork
        from caudate.games.search.player import SIMULATIONS, SearchPlayer

        if plies:
            raise InputError(f"{name} plays by tree search, so it takes simulations= and not plies=")
        tower = SearchNetwork.from_file(rules, name, notes, arrays)
        return SearchPlayer(rules, tower, SIMULATIONS if simulations is None else simulations, name)
    if simulations is not None:
        raise InputError(f"{name} was not trained for tree search, so it takes plies= and not simulations=")
    inputs, outputs = network.sizes[0], network.sizes[-1]
    if inputs not in rules.inputs or outputs != len(rules.outcomes) - 1 or network.output != SIGMOID:
        raise InputError(f"{path} has {inputs} inputs and {outputs} outputs, which do not fit {rules.name}")
    return NetworkPlayer(rules, network, plies, name)


def named_player(game: str | Game, name: str | os.PathLike[str] | Player | Evaluator) -> Player:
    """Make a player from its name.

    Args:
        game: As for `load_game`.
        name: "random", "minimax", "shipped" or a network's file. After the last two, ":1" or ":2" adds plies of
            look-ahead; for a network that guides a tree search, the number is its simulations. A `Player` is returned
            as it is, and an `Evaluator` plays with no look-ahead. In Go, "gtp:COMMAND" runs another program.

    Returns:
        A `Player` of that game.

    Example:
        >>> cd.games.named_player("tic-tac-toe", "shipped:1")
        <tic-tac-toe player: shipped:1>
    """
    rules = load_game(game)
    if isinstance(name, Evaluator):
        name = ExpectimaxPlayer(name)
    if isinstance(name, Player):
        if name.game.name != rules.name:
            raise InputError(f"{name.name} plays {name.game.name}, not {rules.name}")
        return name
    text = str(name)
    if text.lower().startswith("gtp:"):
        from caudate.games.go.engines import EnginePlayer

        return EnginePlayer(rules, text[4:])
    if text.lower() == "minimax" and isinstance(rules, BoardGame):
        raise InputError(f"{rules.name} has far too many positions for minimax; try shipped or random")
    if text.lower() in ("random", "minimax"):
        return RandomPlayer(rules) if text.lower() == "random" else Minimax(rules)
    file, effort = re.split(r":(?=-?\d+$)", text) if re.search(r":-?\d+$", text) else (text, "")
    if file.lower() != "shipped" and not user_path(file).exists():
        raise InputError(f"there is no file {file}; a player is shipped, random, minimax or a network's file")
    player = load_player(rules, path=file)
    if effort:
        plies = isinstance(player, NetworkPlayer)
        player = load_player(rules, path=file, **{"plies" if plies else "simulations": int(effort)})
    player.name = text
    return player
