"""`self_play`: checks its arguments, runs the trainer and saves the network."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from threadpoolctl import threadpool_limits

from caudate.core.checks import check_count, check_mapping, check_memory, check_number
from caudate.core.errors import InputError, unknown_name
from caudate.core.saving import check_file
from caudate.games.catalogue import load_game, load_player
from caudate.games.game import Game
from caudate.games.recipes import SEARCH, Recipe
from caudate.games.records import read_games
from caudate.games.search.network import new_tower
from caudate.games.search.player import SearchPlayer
from caudate.games.training.result import SelfPlayTraining, StrengthEvaluation
from caudate.games.training.trainer import SelfPlayTrainer
from caudate.networks.files import load_contents
from caudate.networks.perceptron import Network, random_network
from caudate.parallel.threads import worker_count

if TYPE_CHECKING:
    from caudate.games.training.search import SearchTrainer

File = str | os.PathLike[str]
_GAMES_PER_SECOND = 300  # Roughly, to fit a preset to a budget of games.


def self_play(
    game: str | Game,
    *,
    preset: str = "default",
    params: Mapping[str, Any] | None = None,
    games: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    workers: int | None = None,
    out: File | None = None,
    overwrite: bool = False,
    start: File | None = None,
    expert: File | None = None,
    device: str = "auto",
    watch: Callable[[StrengthEvaluation], object] | None = None,
) -> SelfPlayTraining:
    """Train a network on the games that it plays against itself.

    Args:
        game: A built-in name, "file.py:name", or a `Game`.
        preset: One of the game's named sets of parameters, such as "td-gammon" for backgammon. With "search",
            any game without dice learns by tree search, as Go does.
        params: The parameters that are to differ from the preset's.
        games: The budget, in games. The default is the preset's.
        seconds: The budget in seconds instead, not counting compiling.
        seed: The seed of all random numbers.
        workers: The number of threads. The default is one for each core.
        out: A file for the network. Until training ends there is a checkpoint beside it, from which the same call
            resumes.
        overwrite: Whether `out`, or another run's checkpoint, may be replaced.
        start: A network file whose weights replace the random initial ones.
        expert: A file of recorded games to imitate first; for Go, an SGF file or a folder of them.
        device: Where the PyTorch network of tree search runs: "auto", "cpu", "cuda" or "cuda:1".
        watch: A function that is called with each evaluation of strength.

    Returns:
        A `SelfPlayTraining`, with the trained `player` and the `evaluations` of its strength.

    Example:
        >>> training = cd.games.self_play("tic-tac-toe", games=200, workers=1)
        >>> training.games
        200
    """
    rules, workers = load_game(game), worker_count(workers)
    budget, params = _budget(games, seconds), check_mapping("params", params)
    defaults = _preset(rules, preset, budget, workers)
    recipe = defaults.changed(params, _presets(rules, 0))
    changed = {name: value for name, value in recipe.settings().items() if value != defaults.settings()[name]}
    settings: dict[str, Any] = {"game": rules.label, "preset": preset, "params": recipe.settings(), "changed": changed}
    settings |= {"seed": check_count("seed", seed, low=0), "start": _file_name(start), "expert": _file_name(expert)}
    path = None if out is None else check_file(out, overwrite=overwrite)
    searching = recipe.method == "search"
    if not searching and device not in ("auto", "cpu"):
        raise InputError(f"only tree search can run on {device}; the preset {preset!r} learns on the processor")
    network: Any = (_initial_tower if searching else _initial_network)(rules, recipe, seed, start, params)
    if start is not None:
        settings["start_command"] = load_contents(start)[1].get("command")
    settings |= (budget or {"games": recipe.games}) | {"workers": workers}
    trainer: SelfPlayTrainer | SearchTrainer
    if searching:
        from caudate.games.training import search

        settings["device"] = device
        trainer = search.SearchTrainer(rules, recipe, network, settings, path)
    else:
        trainer = SelfPlayTrainer(rules, recipe, network, settings, path)
    with threadpool_limits(1):
        if not trainer.resume(overwrite) and expert is not None:
            trainer.imitate(read_games(rules, expert))
        trainer.run(watch)
    training = SelfPlayTraining(settings, trainer.player, trainer.evaluations, trainer.games)
    if path is not None:
        check_file(path, overwrite=overwrite)  # Another process may have saved there meanwhile.
        training.save_network(path)
        trainer.remove_checkpoint()
    return training


def _file_name(file: File | None) -> str | None:
    return None if file is None else Path(file).name


def _budget(games: int | None, seconds: float | None) -> dict[str, float]:
    if games is not None and seconds is not None:
        raise InputError("give a budget of games or of seconds, not both")
    if seconds is not None:
        if check_number("seconds", seconds) <= 0:
            raise InputError(f"seconds must be above 0, not {seconds:g}")
        return {"seconds": float(seconds)}
    return {} if games is None else {"games": check_count("games", games)}


def _presets(game: Game, seconds: float) -> dict[str, Recipe]:
    presets = game.presets(seconds)
    return presets if len(game.roll_chances) > 1 else presets | {"search": presets.get("search", SEARCH)}


def _preset(game: Game, name: str, budget: Mapping[str, float], workers: int) -> Recipe:
    presets = _presets(game, budget.get("seconds", 0) * workers + budget.get("games", 0) / _GAMES_PER_SECOND or 60)
    if name not in presets:
        raise unknown_name("preset", name, presets)
    return presets[name]


def _start_network(game: Game, recipe: Recipe, start: File, params: Mapping[str, Any]) -> Any:
    for name in {"hidden", "activation", "features", "blocks", "channels"} & set(params):
        raise InputError(f"{name} cannot be set, since the network comes from {start}")
    player = load_player(game, path=start)
    if isinstance(player, SearchPlayer) != (recipe.method == "search"):
        raise InputError(f"{start} was trained {'without' if recipe.method == 'search' else 'with'} preset='search'")
    return player.network


def _initial_tower(game: Game, recipe: Recipe, seed: int, start: File | None, params: Mapping[str, Any]) -> Any:
    if start is not None:
        return _start_network(game, recipe, start, params).tower()
    return new_tower(game, recipe.blocks, recipe.channels, seed)


def _initial_network(game: Game, recipe: Recipe, seed: int, start: File | None, params: Mapping[str, Any]) -> Network:
    if start is not None:
        return _start_network(game, recipe, start, params)
    sizes = [game.inputs[-1 if recipe.features else 0], *recipe.hidden, len(game.outcomes) - 1]
    check_memory("training", 64 * sum(size**2 for size in sizes))
    return random_network(sizes, recipe.activation, "sigmoid", seed=seed)
