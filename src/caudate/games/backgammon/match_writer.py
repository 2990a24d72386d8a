"""Writing matches as .mat files, laid out as GNU Backgammon exports them."""

import os
from collections.abc import Iterator

from caudate.core.errors import InputError
from caudate.core.files import replacing
from caudate.core.saving import check_file
from caudate.games.backgammon.game import Backgammon
from caudate.games.cube.record import Action, GameRecord, MatchRecord
from caudate.games.cube.stakes import BEAVER, DOUBLE, PASS, RESIGN, TAKE

_GAME = Backgammon()
_CELL_WIDTH = 28


def match_text(record: MatchRecord) -> str:
    """The content of a match's .mat file."""
    if any(game.from_position for game in record.games):
        raise InputError("a .mat file cannot hold a game from a set position")
    stakes, names = record.stakes, [" ".join(name.replace(":", " ").split()) or "?" for name in record.players]
    headers = {"Player 1": names[0], "Player 2": names[1]}
    if record.date:
        day, _, time = record.date.partition(" ")
        headers |= {"EventDate": day.replace("-", ".")} | ({"EventTime": time.replace(":", ".")} if time else {})
    rules = {"Crawford": stakes.crawford_rule} if stakes.length else {"Jacoby": stakes.jacoby, "Beaver": stakes.beavers}
    headers |= {name: "On" if rule else "Off" for name, rule in rules.items()} | {"CubeLimit": str(stakes.limit)}
    lines = [f'; [{name} "{value}"]' for name, value in headers.items()]
    for number, game in enumerate(record.games, 1):  # GNU Backgammon takes no word of a resignation within a game.
        lines += [f"; Game {number} was resigned by {names[each.side]}" for each in game.actions if each.kind == RESIGN]
    lines += ["", f" {stakes.length} point match"]
    for number, game in enumerate(record.games, 1):
        score = f" {f'{names[0]} : {game.stakes.score}':<29}  {names[1]} : {game.stakes.opponent_score}"
        lines += ["", f" Game {number}", score, *_game_lines(game)]
    return "\n".join(lines) + "\n"


def write_match(record: MatchRecord, file: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Save a match as a .mat file, which GNU Backgammon imports.

    Args:
        record: The match.
        file: Where to save it.
        overwrite: Whether it may replace a file that exists.
    """
    with replacing(check_file(file, overwrite=overwrite)) as draft:
        draft.write_text(match_text(record), encoding="utf-8", newline="\n")


def _game_lines(game: GameRecord) -> Iterator[str]:
    actions = [action for action in game.actions if action.kind != RESIGN]
    cells = [""] * (actions[0].side if actions else 0) + [_cell(action) for action in actions]
    if not actions and game.actions and (roll := game.actions[0].roll) is not None:
        cells = [""] * game.now.side + [f"{_GAME.write_roll(roll)}:"]  # GNU Backgammon skips a game with no roll.
    wins = f" Wins {abs(game.points)} point{'s' * (abs(game.points) > 1)}"
    if beside := game.points < 0 and len(cells) % 2:
        cells.append(wins)
    for number, first in enumerate(range(0, len(cells), 2), 1):
        # A lone cell keeps its padding: on a short line, GNU Backgammon reads the last line's right cell again.
        yield f"{number:>3}) {cells[first]:<{_CELL_WIDTH - 1}} {''.join(cells[first + 1 : first + 2])}"
    if game.points and not beside:
        yield " " * (5 + _CELL_WIDTH * (game.points < 0)) + wins


def _cell(action: Action) -> str:
    state, stakes, *_ = action.before
    if action.roll is not None and action.move is not None:
        steps = _GAME.steps(state, action.roll, action.move[None])[0]
        return " ".join([f"{_GAME.write_roll(action.roll)}:", *(f"{s.source}/{s.target}{'*' * s.hit}" for s in steps)])
    words = {DOUBLE: f"Doubles => {2 * stakes.cube}", BEAVER: f"Beavers => {4 * stakes.cube}"}
    return " " + (words | {TAKE: "Takes", PASS: "Drops"})[action.kind]
