"""Reading matches in Jellyfish's .mat format, which GNU Backgammon, eXtreme Gammon and the online sites export."""

import os
import re
from collections.abc import Iterator

import numpy as np

from caudate.core.errors import InputError
from caudate.core.files import read_text, user_path
from caudate.core.words import counted
from caudate.games.backgammon.game import Backgammon
from caudate.games.backgammon.notation import WRITTEN_PATH, begins_move, swap_sides
from caudate.games.backgammon.positions import read_dice
from caudate.games.cube.record import GameRecord, MatchRecord
from caudate.games.cube.stakes import BEAVER, HIGHEST_CUBE, MOVE, PASS, TAKE, Stakes

_GAME = Backgammon()
_HEADER = re.compile(r'[;#]?\s*\[([^"\]]+?)\s*"(.*)"\]')
_LENGTH = re.compile(r"(\d+)[\s-]*points?\s+match\b.*", re.IGNORECASE)
_HEADING = re.compile(r"game\s+\d+\W*", re.IGNORECASE)
_PLAYER = r"(\S.*?)(?:,\s*[\d.]+)?\s*:\s*(\d+)"  # Some sites put a rating after the name.
_SCORE = re.compile(rf"{_PLAYER}\s+{_PLAYER}")
_NUMBER = re.compile(r"\s*\d+\s*\)")
_CELL = re.compile(
    rf"""(?P<dice>\d-?\d)\s*:(?:\s*(?:cannot\s+move|can't\s+move|no\s+move|\?+)|(?P<move>(?:[\s,]*{WRITTEN_PATH})*))
    | (?P<double>doubles?|(?P<beaver>beavers?))(?:\s*=+>\s*(?P<cube>\d+))?
    | (?P<take>takes?|accepts?) | (?P<drop>drops?|pass(?:es)?|rejects?)
    | wins?\s+(?P<points>\d+)\s+points?(?:\s+and\s+the\s+match)?
    | (?:los+es|resign(?:s|ed)?)(?:\s+(?:\d+\s+points?|game|match|normal|single|(?:back)?gammon))?""",
    re.IGNORECASE | re.VERBOSE,
)
_RIGHT_COLUMN = 16  # A cell that is alone on its line is the second player's if it starts this far in.


def read_match(file: str | os.PathLike[str], *, jacoby: bool | None = None, beavers: bool | None = None) -> MatchRecord:
    """Read a match or a money session, checking every move, cube action and score.

    Args:
        file: A .mat file. A fault in it raises InputError, which names the line.
        jacoby: Whether a money session had the Jacoby rule; by default, if the header or the scores say so.
        beavers: Whether it allowed beavers; by default, if the header says so or there is one.

    Returns:
        A `MatchRecord`. The match may be unfinished, but not its last game.

    Example:
        >>> _ = cd.games.duel("backgammon", "shipped", "random", games=4, match=3, record="matches")
        >>> cd.games.backgammon.read_match("matches/match-1.mat").players
        ('shipped', 'random')
    """
    path = user_path(file)
    text = read_text(path).replace("\xa0", " ")  # A web page keeps the columns with no-break spaces.
    reader, last = _MatchReader(jacoby, beavers, bool(re.search(r"(?i)beavers?\s*=+>", text))), 0
    for number, line in enumerate(text.split("\n"), 1):
        try:
            last = number if reader.read(line.expandtabs(), number) else last
        except _JacobyScoreError:
            return read_match(file, jacoby=True, beavers=beavers)
        except InputError as error:
            raise InputError("{}, line {}: {}".format(path, *reader.unplayed or (number, error))) from None
    if reader.begun and (reader.record is None or reader.begun > len(reader.record.games) or reader.record.playing):
        raise InputError(f"{path}, line {last}: the file stops in the middle of game {reader.begun}")
    if reader.record is None:
        raise InputError(f'{path} holds no match: it needs a line such as "7 point match", and then "Game 1"')
    return reader.record


class _JacobyScoreError(Exception):
    """A score shows that the session had the Jacoby rule, of which GNU Backgammon's files say nothing."""


class _MatchReader:
    """Takes a file's lines in order."""

    def __init__(self, jacoby: bool | None, beavers: bool | None, has_beaver: bool) -> None:
        self.jacoby, self.beavers, self.has_beaver = jacoby, beavers, has_beaver
        self.headers: dict[str, str] = {}
        self.length: int | None = None
        self.record: MatchRecord | None = None
        self.begun = self.scored = 0
        """The games whose headings, and whose scores, have been read."""
        self.unplayed: tuple[int, InputError] | None = None
        """The line and the fault of a roll that is not played in full, unless a resignation follows it."""

    def read(self, line: str, number: int) -> bool:
        """Take a line, and return whether it was part of the match."""
        text = line.strip()
        if header := _HEADER.match(text):
            self.headers["".join(header[1].lower().split())] = header[2].strip()
        if re.match(r"(?i);\s*set pos", text):
            raise InputError("a game from a set position cannot be read")
        if header or not text or text[0] in ";#":
            return False
        if length := _LENGTH.fullmatch(text):
            if self.begun:
                raise InputError("a second match begins; give each match a file of its own")
            self.length = Stakes(length=int(length[1])).checked().length
        elif _HEADING.fullmatch(text):
            if self.length is None:
                raise InputError('a line such as "7 point match" must come first, or for money "0 point match"')
            if self.begun and not self._ended():
                raise InputError(f"game {self.begun} has not ended")
            self.begun += 1
        elif self.scored < self.begun:
            self._read_score(text)
        elif self.record is not None and (_NUMBER.match(line) or _CELL.match(text) or not self._ended()):
            for side, cell in _cells(line):
                self._act(self.record, side, cell, number)
        else:
            return False
        return True

    def _ended(self) -> bool:
        return self.record is not None and len(self.record.games) == self.begun and not self.record.playing

    def _read_score(self, text: str) -> None:
        if not (found := _SCORE.fullmatch(text)):
            raise InputError(f'the players and their scores must follow, as in "Ivory : 0   Ebony : 2", not {text!r}')
        names, score = (found[1], found[3] + " (2)" * (found[3] == found[1])), (int(found[2]), int(found[4]))
        if self.record is None:
            self.record = MatchRecord(_GAME, names, self._stakes(*score), self._date())
        if names != self.record.players:
            raise InputError("the players were {} and {} in the first game".format(*self.record.players))
        if score != self.record.score:
            if self.jacoby is None and "jacoby" not in self.headers and score == _jacoby_score(self.record):
                raise _JacobyScoreError
            raise InputError("the score should be {} to {}, not {} to {}".format(*self.record.score, *score))
        if self.record.standing.decided:
            raise InputError("the match is already over")
        self.scored += 1

    def _stakes(self, score: int, opponent_score: int) -> Stakes:
        headers, length = {name: value.lower() for name, value in self.headers.items()}, self.length or 0
        if not headers.get("variation", "backgammon").startswith("backgammon"):
            raise InputError(f"this is {self.headers['variation']}, and not backgammon")
        jacoby = headers.get("jacoby") == "on" if self.jacoby is None else self.jacoby
        beavers = headers.get("beaver") == "on" or self.has_beaver if self.beavers is None else self.beavers
        limit = int(text) if (text := headers.get("cubelimit", "")).isdecimal() and int(text) else HIGHEST_CUBE
        rules = Stakes(length=length, limit=limit, crawford_rule=headers.get("crawford") != "off")
        rules = rules if length else rules._replace(jacoby=jacoby, beavers=beavers)
        crawford = rules.crawford_rule and min(score, opponent_score) < max(score, opponent_score) == length - 1
        return rules._replace(score=score, opponent_score=opponent_score, crawford=crawford)

    def _date(self) -> str | None:
        if not (day := re.match(r"(\d{4})[./-](\d\d?)[./-](\d\d?)", self.headers.get("eventdate", ""))):
            return None
        time = re.match(r"(\d\d?)[.:](\d\d)", self.headers.get("eventtime", ""))
        return "{}-{:0>2}-{:0>2}".format(*day.groups()) + (" {:0>2}:{}".format(*time.groups()) if time else "")

    def _act(self, record: MatchRecord, side: int, cell: re.Match[str], number: int) -> None:
        if not cell.lastgroup:  # The loser's side of a resignation, which the winner's cell repeats.
            return
        if len(record.games) < self.begun:
            record.new_game(side)
        if cell["points"]:
            self.unplayed = None
            _settle(record, side, int(cell["points"]))
            return
        if self.unplayed:
            raise self.unplayed[1]
        last = record.games[-1].actions[-1:]
        if cell["take"] and last and last[0].kind == BEAVER:
            return
        _check_turn(record, side)
        if cell["dice"]:
            move = re.sub(r"\b0/0\b", "", cell["move"] or "").strip(" ,")  # 0/0 is a die with nothing left to move.
            try:
                record.play(cell["dice"], move)
            except InputError as error:
                if record.now.offered or (move and not begins_move(record.now.state, read_dice(cell["dice"]), move)):
                    raise
                self.unplayed = number, error
        elif cell["double"]:
            if record.now.stakes.crawford and "crawford" not in self.headers:
                advice = 'if the match had no such rule, add a first line ; [Crawford "Off"]'
                raise InputError(f"{record.players[side]} may not double in the Crawford game; {advice}")
            cube = record.now.stakes.cube * (4 if cell["beaver"] else 2)
            record.respond(BEAVER) if cell["beaver"] else record.double()
            if int(cell["cube"] or cube) != cube:
                raise InputError(f"the cube should go to {cube}, not {cell['cube']}")
        else:
            record.respond(TAKE if cell["take"] else PASS)


def _cells(line: str) -> Iterator[tuple[int, re.Match[str]]]:
    """Each action on a line, and the side in whose column it stands."""
    start = number.end() if (number := _NUMBER.match(line)) else 0
    if rest := _CELL.sub("", line[start:]).strip(" .!"):
        raise InputError(f"{' '.join(rest.split())!r} is neither a move nor a cube action")
    cells = list(_CELL.finditer(line, start))
    for index, cell in enumerate(cells):
        yield int(index > 0 or (len(cells) == 1 and cell.start() >= _RIGHT_COLUMN)), cell


def _check_turn(record: MatchRecord, side: int) -> None:
    """Refuse an action out of turn. Some sites write no roll for a player who is shut out."""
    state, _, on_roll, offered = record.now
    if side == on_roll ^ offered:
        return
    passed = swap_sides(state)
    if offered or any(
        not np.array_equal(_GAME.moves(state, roll)[0], passed) for roll in range(len(_GAME.roll_chances))
    ):
        raise InputError(f"it is {record.players[1 - side]}'s turn")
    record.move(0, passed)


def _jacoby_score(record: MatchRecord) -> tuple[int, int] | None:
    """A money session's score under the Jacoby rule, if the last game is the first that the rule would change."""
    played_out = [game for game in record.games if game.actions[-1].kind == MOVE and game.now.stakes.cube == 1]
    if record.stakes.length or [game for game in played_out if abs(game.points) > 1] != record.games[-1:]:
        return None
    single = record.games[-1].stakes.next_game(int(np.sign(record.games[-1].points)))
    return single.score, single.opponent_score


def _settle(record: MatchRecord, side: int, points: int) -> None:
    """Check the points that a game is said to have won. If it is still going on, the loser has given up."""
    game, sign = record.games[-1], 1 - 2 * side
    state, (cube, *_), on_roll, offered = game.now
    if record.playing and offered and (side, points) == (on_roll, cube):
        record.respond(PASS)
    elif record.playing:
        outcome = min(max(1, -(-points // cube)), max(_GAME.outcomes))
        record.resign(1 - side, outcome)
        game.points = sign * cube * outcome  # What was conceded counts, even under the Jacoby rule.
        if 0 < _needed(game) <= points:  # A whole match can be resigned, or lost on time.
            game.points = sign * max(cube * outcome, _needed(game))
    elif points == -cube * int(_GAME.results(state[None])[0]) and game.actions[-1].kind == MOVE:
        return  # GNU Backgammon writes a gammon's points even where the Jacoby rule counts only one.
    if points != abs(game.points) and not 0 < _needed(game) <= min(points, abs(game.points)):
        raise InputError(f"the game is worth {counted(abs(game.points), 'point')}, not {points}")


def _needed(game: GameRecord) -> int:
    """The points with which a game's winner wins the match. Some programs count none beyond those."""
    return game.stakes.length - (game.stakes.score if game.points > 0 else game.stakes.opponent_score)
