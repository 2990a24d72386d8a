"""The list of commands, and the parser that is built from it."""

import importlib
from collections.abc import Sequence
from typing import Annotated, Any

import typer

import caudate
from caudate.cli.spelling import speaking_as

# The words that a user types, and the "module:function" in this package that answers them, in the order of --help.
COMMANDS: dict[str, str] = {
    "tour": "tour:tour",
    "list": "listing:list_names",
    "solve": "solve:solve",
    "iterate": "solve:iterate",
    "run": "run:run",
    "condition": "condition:condition",
    "phenomena": "condition:phenomena",
    "select": "select:select",
    "data": "data:data",
    "fit": "fit:fit",
    "compare": "fit:compare",
    "recover": "fit:recover",
    "fit-signal": "signal:fit_signal",
    "fit-kernels": "kernels:fit_kernels",
    "train dqn": "agents:dqn",
    "train reinforce": "agents:reinforce",
    "train actor-critic": "agents:actor_critic",
    "train evolution": "agents:evolution",
    "train backgammon": "games:train_backgammon",
    "train tic-tac-toe": "games:train_tic_tac_toe",
    "train go": "games:train_go",
    "train game": "games:train_game",
    "act": "agents:act",
    "hint": "games:hint",
    "rollout": "games:rollout",
    "analyse": "games:analyse",
    "duel": "games:duel",
    "play": "play:play",
    "gtp": "go:gtp",
}
GROUPS = {"train": "Train a network: to play a game by self-play, or to act in a task."}


def invoke(arguments: Sequence[str]) -> Any:
    """Parse a command line and run it. Returns what the command returns, which is its result where it has one."""
    words = list(arguments)
    if not words or (len(words) == 1 and words[0] in GROUPS):
        words.append("--help")
    named = [name for name in COMMANDS if name.split() == words[: len(name.split())]]
    parser = build(named or list(COMMANDS))
    command = parser
    for word in named[0].split() if named else ():
        command = command.commands[word]
    with speaking_as(command, words), parser.make_context("caudate", words) as context:
        return parser.invoke(context)


def build(names: Sequence[str]) -> Any:
    """The parser for these commands. Help is plain text, since importing Rich would double its time."""
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.callback(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})(_caudate)
    groups: dict[str, typer.Typer] = {"": app}
    for name in names:
        group, _, word = name.rpartition(" ")
        if group not in groups:
            groups[group] = typer.Typer(rich_markup_mode=None)
            app.add_typer(groups[group], name=group, help=GROUPS[group], short_help=GROUPS[group])
        module, function = COMMANDS[name].split(":")
        command = getattr(importlib.import_module(f"caudate.cli.{module}"), function)
        groups[group].command(word, short_help=(command.__doc__ or "").partition("\n")[0])(command)
    return typer.main.get_command(app)


def _print_version(wanted: bool) -> None:
    if wanted:
        print("caudate", caudate.__version__)
        raise typer.Exit


def _caudate(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Reward learning in brains and machines. Start with: caudate tour"""
