"""The commands that train players by self-play, and `hint`, `duel`, `rollout` and `analyse`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from caudate.cli.options import (
    Command,
    Json,
    Overwrite,
    OverwriteRecord,
    Seed,
    Set,
    Workers,
    assignments,
    count_option,
    with_options,
)
from caudate.cli.output import note, noting_checkpoint, reporting, show
from caudate.cli.study import studying
from caudate.core.errors import InputError
from caudate.core.files import real_path, user_path

if TYPE_CHECKING:
    from caudate.core.result import Result

Game = Annotated[str, typer.Argument(metavar="GAME", help="backgammon, go, tic-tac-toe, or your own as FILE.py:NAME.")]
_PLAYER = "shipped, random, minimax, gtp:COMMAND or a network's file; add :N for plies of look-ahead or simulations."
CubeGame = Annotated[str, typer.Argument(metavar="GAME", help="backgammon.")]
Roll = Annotated[
    str | None, typer.Argument(metavar="[DICE]", help="As in 31, unless the XGID holds them. With none, the cube.")
]
Plies = Annotated[int, typer.Option(metavar="N", help="Turns to look ahead: 0, 1 or 2.")]
Network = Annotated[
    Path | None, typer.Option("--network", metavar="FILE", help="Ask this network, not the shipped one.")
]
_JACOBY, _BEAVERS = "For money, gammons count only after a double.", "For money, a taker may redouble at once."
_AS_GIVEN = "  [default: as the position or the file says]"
Jacoby = Annotated[bool | None, typer.Option("--jacoby/--no-jacoby", help=_JACOBY + _AS_GIVEN)]
Beavers = Annotated[bool | None, typer.Option("--beavers/--no-beavers", help=_BEAVERS + _AS_GIVEN)]


def train_game(
    game: Game,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the network here.  [default: GAME.safetensors]")
    ] = None,
    preset: Annotated[
        str, typer.Option(metavar="NAME", help="default; search (no dice); td-gammon; online (tic-tac-toe); gpu (Go).")
    ] = "default",
    games: Annotated[int | None, count_option("Stop after this many games.")] = None,
    seconds: Annotated[float | None, typer.Option(metavar="N", help="Stop after this many seconds.")] = None,
    params: Set = None,
    expert: Annotated[Path | None, typer.Option(metavar="FILE", help="First imitate these recorded games.")] = None,
    start: Annotated[Path | None, typer.Option(metavar="FILE", help="Begin with this network's weights.")] = None,
    device: Annotated[str, typer.Option(metavar="NAME", help="Where tree search learns: auto, cpu, cuda.")] = "auto",
    seed: Seed = 0,
    workers: Workers = None,
    report: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Save the curve and report.html here.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> object:
    """Train a network for your own game by self-play. If it is stopped, the same command goes on."""
    from caudate.core.saving import check_folder
    from caudate.games.catalogue import load_game
    from caudate.games.training.api import self_play

    rules = load_game(game)
    out = user_path(out or f"{rules.name}.safetensors")
    if report is not None:
        check_folder(report, overwrite=overwrite)
        if real_path(out).is_relative_to(real_path(report)):
            raise InputError("--out must lie outside --report")
    budget: dict[str, Any] = {"games": games, "seconds": seconds, "workers": workers, "device": device}
    files: dict[str, Any] = {"out": out, "overwrite": overwrite, "start": start, "expert": expert}
    with noting_checkpoint(out):
        training = self_play(rules, preset=preset, params=assignments(params), seed=seed, watch=note, **budget, **files)
    show(training, as_json)
    note(f"Saved the network: {out}")
    if report is not None:
        note(f"Saved the tables and the report: {training.save(report, overwrite=overwrite) / 'report.html'}")
    return training


def _trainer(game: str) -> Command:
    def train(**options: Any) -> object:
        return train_game(game, **options)

    command = with_options(train_game, train, without="game")
    command.__doc__ = f"Train a {game} network by self-play. If it is stopped, the same command goes on."
    return command


train_backgammon, train_tic_tac_toe = _trainer("backgammon"), _trainer("tic-tac-toe")
train_go = _trainer("go")


@reporting
def hint(
    game: Game,
    position: Annotated[
        str,
        typer.Argument(
            metavar="POSITION", help="A Position ID or XGID; nine cells, as in X...O....; Go's moves or SGF file."
        ),
    ],
    roll: Roll = None,
    dice: Annotated[str | None, typer.Option(metavar="DICE", help="The same, as an option.")] = None,
    plies: Annotated[
        int | None, typer.Option(metavar="N", help="Turns to look ahead: 0, 1 or 2.  [default: 2]")
    ] = None,
    simulations: Annotated[int | None, count_option("For tree search, as in Go.  [default: 600]")] = None,
    path: Network = None,
    jacoby: Jacoby = None,
    beavers: Beavers = None,
) -> "Result":
    """Rank a position's moves or, before the roll, its cube actions."""
    from caudate.games.catalogue import load_player
    from caudate.games.cube.protocol import with_cube

    if roll is not None and dice is not None:
        raise typer.BadParameter("give the dice once.")
    player = load_player(game, path=path, plies=plies or 0, simulations=simulations)
    if plies is None:
        player.plies = 2
    if jacoby is None and beavers is None:
        return player.hint(position, dice if roll is None else roll)
    with_cube(player.game)
    return player.hint(position, dice if roll is None else roll, jacoby=jacoby, beavers=beavers)


@studying
@reporting
def duel(
    game: Game,
    first: Annotated[str, typer.Argument(metavar="A", help=_PLAYER)],
    second: Annotated[str, typer.Argument(metavar="B", help="Likewise.")],
    games: Annotated[int | None, count_option("An even number.  [default: 2000; in Go, 20]")] = None,
    cube: Annotated[bool, typer.Option("--cube", help="Play for money with the doubling cube.")] = False,
    match: Annotated[int | None, count_option("Play matches to N points; --games then counts matches.")] = None,
    jacoby: Annotated[bool, typer.Option("--jacoby", help=_JACOBY)] = False,
    beavers: Annotated[bool, typer.Option("--beavers", help=_BEAVERS)] = False,
    remove_luck: Annotated[
        bool, typer.Option("--remove-luck", help="Subtract the dice's luck: slower, but a far narrower interval.")
    ] = False,
    record: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every move to this new file; for matches, a folder.")
    ] = None,
    seed: Seed = 0,
    workers: Workers = None,
    overwrite: OverwriteRecord = False,
) -> "Result":
    """Play two players against each other, in pairs of games on the same dice."""
    from caudate.games import duels

    files: dict[str, Any] = {"record": record, "overwrite": overwrite}
    rules: dict[str, Any] = {"cube": cube, "match": match, "jacoby": jacoby, "beavers": beavers}
    return duels.duel(
        game, first, second, games=games, seed=seed, workers=workers, remove_luck=remove_luck, **rules, **files
    )


@studying
@reporting
def rollout(
    game: CubeGame,
    position: Annotated[str, typer.Argument(metavar="POSITION", help="An XGID or a Position ID.")],
    roll: Roll = None,
    trials: Annotated[int, count_option("Games for each move or cube action.")] = 360,
    moves: Annotated[int, count_option("How many of the best moves to play out.")] = 3,
    plies: Plies = 0,
    path: Network = None,
    jacoby: Jacoby = None,
    beavers: Beavers = None,
    seed: Seed = 0,
    workers: Workers = None,
) -> "Result":
    """Play a position's best moves, or its cube actions, out many times with luck removed."""
    from caudate.games import rollouts

    play: dict[str, Any] = {"plies": plies, "path": path, "jacoby": jacoby, "beavers": beavers}
    return rollouts.rollout(game, position, roll, trials=trials, moves=moves, seed=seed, workers=workers, **play)


def _failing_after(command: Command) -> Command:
    """Name the files that were left out as an error, once the others' result has been shown and saved."""

    def run(**options: Any) -> object:
        result = command(**options)
        if result.failures:
            raise InputError("; ".join(result.failures))
        return result

    return with_options(command, run)


@_failing_after
@studying
@reporting
def analyse(
    game: CubeGame,
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Matches as .mat files, or folders of them.")],
    plies: Plies = 2,
    path: Network = None,
    jacoby: Jacoby = None,
    beavers: Beavers = None,
    workers: Workers = None,
) -> "Result":
    """Find each player's errors, luck and PR in recorded matches."""
    from caudate.games.analysis import api

    return api.analyse(game, files, plies=plies, path=path, jacoby=jacoby, beavers=beavers, workers=workers)
