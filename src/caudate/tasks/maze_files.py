"""Reading a maze from a text file: a drawing, with `name = value` lines for its settings and its own symbols."""

import re
import unicodedata
from pathlib import Path
from typing import Any

from caudate.core.checks import check_number
from caudate.core.errors import InputError, unknown_name
from caudate.core.fields import declared_name, settable
from caudate.tables.cells import GROUPED, as_number, is_number
from caudate.tasks.builtin.mazes import DEFAULT_LEGEND, EFFECTS, Maze, SpecialCell
from caudate.tasks.mdp import MDP

_PLAIN = "#.S"
_SETTING = re.compile(r"\s*(\S|\w[\w -]*?)\s*[=:]\s*(.*?)\s*")
# Editors and chats add code fences; "# Words" is a comment, since no row of a maze holds a word in lower case.
_COMMENT = re.compile(r"//.*|^\s*```.*|^\s*#+ .*[a-z]{3}.*")


def read_maze(path: Path, text: str, params: dict[str, Any]) -> MDP:
    """Parse a maze file's text into an MDP. `params` override the file's settings."""
    settings: dict[str, Any] = {}
    legend: dict[str, SpecialCell] = {}
    lines: dict[int, str] = {}
    for number, line in enumerate(unicodedata.normalize("NFKC", text).split("\n"), 1):
        line = _COMMENT.sub("", line).rstrip()
        if setting := _SETTING.fullmatch(line):
            try:
                _define(setting[1], setting[2], settings, legend)
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
        elif line:
            lines[number] = line
    maze = Maze(**settings | {declared_name(Maze, name): value for name, value in params.items()})
    maze.name, maze.legend, maze.rows = path.stem, legend, _rows(path, lines, {*_PLAIN, *DEFAULT_LEGEND, *legend})
    try:
        return maze.build()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _define(name: str, value: str, settings: dict[str, Any], legend: dict[str, SpecialCell]) -> None:
    if len(name) > 1:
        name = declared_name(Maze, "_".join(name.casefold().split()))
    if name in settings or name in legend:
        raise InputError(f"{name} is set twice")
    if len(name) > 1:
        settings[name] = settable(Maze)[name].check(name, _number(name, value))
        return
    if name in _PLAIN:
        raise InputError(f"{name!r} cannot be given a reward; use another symbol")
    reward, _, effect = " ".join(value.casefold().split()).partition(" ")
    if effect and effect not in EFFECTS:
        raise unknown_name(f"effect of {name}", effect, EFFECTS)
    legend[name] = SpecialCell(_number(name, reward), effect or DEFAULT_LEGEND.get(name, SpecialCell(0)).effect)


def _number(name: str, text: str) -> float:
    plain = text.replace("−", "-")
    if not is_number(plain) or ("," in plain and re.match(GROUPED, plain)):
        raise InputError(f"{name} must be a plain number, such as -0.5, not {text!r}")
    return check_number(name, as_number(plain))


def _rows(path: Path, lines: dict[int, str], symbols: set[str]) -> list[str]:
    """The drawing, with one character for each cell."""
    if not lines:
        raise InputError(f"{path} has no drawing of a maze")
    indent = min(len(line) - len(line.lstrip()) for line in lines.values())
    spaced = all(re.fullmatch(r"[^\s,;]([\s,;]+[^\s,;])+", line.strip()) for line in lines.values())
    # Where no floor is drawn with dots, and cells are not set apart, spaces are the floor.
    floor = {} if any("." in line for line in lines.values()) else {" ": "."}
    meaning = {symbol.lower(): symbol for symbol in symbols} | {symbol: symbol for symbol in symbols} | floor
    translation = str.maketrans({symbol: meant for symbol, meant in meaning.items() if len(symbol) == 1})
    rows: list[str] = []
    for number, line in lines.items():
        row = re.sub(r"[\s,;]", "", line) if spaced else line[indent:] if floor else line.strip()
        if unknown := set(row) - meaning.keys():
            symbol = min(unknown, key=row.index)
            advice = "draw floor with dots" if symbol.isspace() else f'define it with a line such as "{symbol} = 5"'
            place = f"{path}, line {number}, column {line.index(symbol, len(line) - len(line.lstrip())) + 1}"
            raise InputError(f"{place}: unknown symbol {symbol!r}; {advice}, or start a comment with //")
        if rows and len(row) != len(rows[0]):
            first = f"line {min(lines)} has {len(rows[0])}"
            raise InputError(f"{path}, line {number}: this row of the maze has {len(row)} cells, but {first}")
        rows.append(row.translate(translation))
    return rows
