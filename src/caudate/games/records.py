"""Recorded games as text: each under a heading such as "Game 1", as in .mat files, or else one on each line."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from caudate.core.checks import check_format
from caudate.core.errors import InputError
from caudate.core.files import read_text, replacing, user_path
from caudate.games.game import Game
from caudate.games.search.protocol import BoardGame

_HEADING = re.compile(r"\s*game\s+\d+\W*$", re.IGNORECASE)
FORMAT_VERSION = 1


class Turn(NamedTuple):
    state: np.ndarray
    roll: int
    move: np.ndarray


def write_games(game: Game, records: Iterable[list[Turn]], path: Path, names: tuple[str, str] = ("", "")) -> None:
    """`names` are the players, who take turns to begin. Only a board game's format has a place for them."""
    if isinstance(game, BoardGame):
        named = ((turns, names[number % 2], names[1 - number % 2]) for number, turns in enumerate(records))
        game.write_games(named, path)
        return
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        file.write(f"# caudate games, format {FORMAT_VERSION}: {game.name}\n")
        for number, turns in enumerate(records, 1):
            file.write(f"\nGame {number}\n")
            for state, roll, move in turns:
                dice = game.write_roll(roll)
                file.write(f"{dice}{': ' * bool(dice)}{game.describe(state, roll, move[None])[0]}\n")


def read_games(game: Game, file: str | os.PathLike[str]) -> Iterable[list[Turn]]:
    """Every game in a file. One may stop early, as when a player resigns."""
    if isinstance(game, BoardGame):
        return game.read_games(file)
    path = user_path(file)
    text = read_text(path)
    if version := re.match(r"# caudate games, format (\d+)", text):
        check_format(path, int(version[1]), FORMAT_VERSION)
    records = [turns for lines in _split_games(text) if (turns := _read_turns(game, lines, path))]
    if not records:
        raise InputError(f"{path} holds no games of {game.name}")
    return records


def _split_games(text: str) -> Iterator[list[tuple[int, str]]]:
    """The numbered lines of each game."""
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()[:1] not in "#;"]
    headings = [index for index, (_, line) in enumerate(lines) if _HEADING.match(line)]
    if not headings:
        yield from ([line] for line in lines)
    for heading, end in zip(headings, [*headings[1:], len(lines)], strict=False):
        yield lines[heading + 1 : end]


def _read_turns(game: Game, lines: list[tuple[int, str]], path: Path) -> list[Turn]:
    state, turns = game.starts(1)[0], []
    written = [(number, *turn) for number, line in lines for turn in game.read_turns(line)]
    if written and not written[-1][2]:
        written.pop()  # The dice were thrown, and the player resigned.
    for number, dice, move in written:
        try:
            if not game.unfinished(state[None])[0]:
                raise InputError(f"{move!r} comes after the end of the game")
            roll = game.read_roll(dice)
            turns.append(Turn(state, roll, game.play(state, roll, move)))
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
        state = turns[-1].move
    return turns
