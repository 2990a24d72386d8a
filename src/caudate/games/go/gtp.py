"""A player as an engine of the Go Text Protocol, version 2 (Farnebäck 2002)."""

import inspect
import math
import re
import time
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

import caudate
from caudate.core.errors import InputError
from caudate.games.go import endings, rules, sgf
from caudate.games.go.game import Go
from caudate.games.go.notation import (
    COLOURS,
    diagram,
    handicap_points,
    nearest_komi,
    played,
    read_point,
    write_point,
    write_score,
)
from caudate.games.go.rules import BLACK, COLOUR, KOMI, MAX_SIZE, MIN_SIZE, SIZE, TURN, WHITE, header, points
from caudate.games.search.player import SearchPlayer

_SAFETY = 0.6  # The share of a move's time that the search plans to use.


class _Clock(NamedTuple):
    """The seconds left for so many stones, or in main time if that is 0."""

    seconds: float
    stones: int


def serve(player: SearchPlayer, lines: Iterable[str], resign: bool = True) -> Iterator[str]:
    """Yields the response to each command, until `quit` or the end of the lines."""
    engine = Engine(player, resign)
    for line in lines:
        words = re.sub(r"[\x00-\x08\x0a-\x1f\x7f]", "", line).partition("#")[0].split()
        if not words:
            continue
        number = words.pop(0) if words[0].isdecimal() else ""
        try:
            yield f"={number} {engine.answer(*words or ['']) or ''}\n\n"
        except InputError as error:
            yield f"?{number} {error}\n\n"
        if words == ["quit"]:
            return


class Engine:
    """A method `gtp_NAME` answers each command. The protocol fixes the words of the errors."""

    def __init__(self, player: SearchPlayer, resign: bool) -> None:
        self.player, self._resign = player, resign
        self.size, self.komi = player.game.size, player.game.komi  # type: ignore[attr-defined]
        self._commands = {name[4:].replace("kgs_", "kgs-"): name for name in dir(self) if name.startswith("gtp_")}
        self._main_time, self._overtime = math.inf, _Clock(0, 0)
        self._clocks: dict[int, _Clock] = {}
        self.gtp_clear_board()
        player.search(self._states[-1][None], 1)  # Compiling must not happen on the clock.
        self._rate = math.nan
        """Simulations a second, once they have been timed on this board."""

    def answer(self, command: str, *arguments: str) -> str | None:
        if command not in self._commands:
            raise InputError("unknown command")
        method = getattr(self, self._commands[command])
        try:
            inspect.signature(method).bind(*arguments)
        except TypeError:
            raise InputError("syntax error") from None
        return method(*arguments)

    def gtp_protocol_version(self) -> str:
        return "2"

    def gtp_name(self) -> str:
        return "caudate"

    def gtp_version(self) -> str:
        return caudate.__version__

    def gtp_known_command(self, name: str) -> str:
        return str(name in self._commands).lower()

    def gtp_list_commands(self) -> str:
        return "\n".join(self._commands)

    def gtp_quit(self) -> None:
        pass

    def gtp_boardsize(self, size: str) -> None:
        if not MIN_SIZE <= _whole(size) <= MAX_SIZE:
            raise InputError("unacceptable size")
        self.size, self._rate, player = _whole(size), math.nan, self.player
        self.player = SearchPlayer(Go(self.size), player.network, player.simulations)
        self.gtp_clear_board()

    def gtp_clear_board(self) -> None:
        self._states = [rules.empty_board(self.size, self.komi)]
        self._hopeless = {BLACK: False, WHITE: False}
        self._reset_clocks()

    def gtp_komi(self, komi: str) -> None:
        if not abs(_number(komi)) <= rules.MAX_KOMI:
            raise InputError("syntax error")
        self.komi = nearest_komi(_number(komi))
        for state in self._states:
            header(state)[KOMI] = 2 * self.komi

    def gtp_fixed_handicap(self, stones: str) -> str:
        count = _whole(stones)
        try:
            actions = handicap_points(self.size, count or 1)
        except InputError:
            raise InputError("invalid number of stones") from None
        return self._place_handicap(actions)

    def gtp_place_free_handicap(self, stones: str) -> str:
        """Beyond the star points the engine may place fewer stones than were asked for."""
        if not 2 <= _whole(stones) < self.size**2:
            raise InputError("invalid number of stones")
        count = min(_whole(stones), 9 if self.size % 2 and self.size > 7 else 4)
        middle = self.size // 2 * (self.size + 1)
        diagonal = [middle + self.size - 1, middle - self.size + 1]
        return self._place_handicap(handicap_points(self.size, count) if self.size >= 7 else diagonal)

    def gtp_set_free_handicap(self, *vertices: str) -> None:
        actions = [self._point(vertex, "bad vertex list") for vertex in vertices]
        if not 2 <= len(set(actions)) == len(actions) < self.size**2 or self.size**2 in actions:
            raise InputError("bad vertex list")
        self._place_handicap(actions)

    def gtp_play(self, colour: str, vertex: str) -> None:
        mover, action = _colour(colour), self._point(vertex, "illegal move")
        try:
            self._states.append(played(self._states[-1], mover, action))
        except InputError:
            raise InputError("illegal move") from None

    def gtp_genmove(self, colour: str) -> str:
        return self._generate(colour, play_out=False)

    def gtp_kgs_genmove_cleanup(self, colour: str) -> str:
        return self._generate(colour, play_out=True)

    def gtp_loadsgf(self, file: str, move: str | None = None) -> str:
        """Go to the position before that move, or to the end. The answer is the colour to play, as GNU Go's is."""
        count = None if move is None else max(1, _whole(move))
        try:
            states = sgf.main_line(file, self.komi)[:count]
        except InputError:
            raise InputError("cannot load file") from None
        size, komi, turn = header(states[-1])[[SIZE, KOMI, TURN]].tolist()
        self.gtp_boardsize(str(size))
        self._states, self.komi = states, komi / 2
        return "black" if turn == BLACK else "white"

    def gtp_reg_genmove(self, colour: str) -> str:
        before = list(self._states), dict(self._hopeless), dict(self._clocks)
        move = self.gtp_genmove(colour)
        self._states, self._hopeless, self._clocks = before
        return move

    def gtp_undo(self) -> None:
        if len(self._states) == 1:
            raise InputError("cannot undo")
        self._states.pop()
        self._hopeless = {BLACK: False, WHITE: False}

    def gtp_time_settings(self, main: str, overtime: str, stones: str) -> None:
        main_time, period = _whole(main), _Clock(_whole(overtime), _whole(stones))
        unlimited = period.seconds > 0 and period.stones == 0
        self._main_time, self._overtime = math.inf if unlimited else main_time, period
        self._reset_clocks()

    def gtp_time_left(self, colour: str, seconds: str, stones: str) -> None:
        self._clocks[_colour(colour)] = _Clock(_number(seconds), _whole(stones))

    def gtp_final_score(self) -> str:
        return write_score(endings.agreed_count(self.player, self._states[-1]).lead)

    def gtp_final_status_list(self, status: str) -> str:
        """Stones in seki are listed as alive, which they are."""
        state = self._states[-1]
        dead, stones = endings.agreed_count(self.player, state).dead, points(state, COLOUR) != 0
        listed = {"dead": dead, "alive": stones & ~dead, "seki": stones & False}
        if status.lower() not in listed:
            raise InputError("syntax error")
        chains = np.where(listed[status.lower()], points(state, rules.CHAIN), 0)
        return "\n".join(self._vertices(np.flatnonzero(chains == chain)) for chain in np.unique(chains[chains > 0]))

    def gtp_showboard(self) -> str:
        return "\n" + diagram(self._states[-1])

    def _point(self, vertex: str, off_board: str) -> int:
        if not re.fullmatch(r"pass|[a-hj-z][0-9]+", vertex.lower()):
            raise InputError("syntax error")
        try:
            return read_point(self.size, vertex)
        except InputError:
            raise InputError(off_board) from None

    def _vertices(self, actions: Iterable[int]) -> str:
        return " ".join(write_point(self.size, action) for action in actions)

    def _place_handicap(self, actions: list[int]) -> str:
        if points(state := self._states[-1], COLOUR).any():
            raise InputError("board not empty")
        for action in actions:
            state = played(state, BLACK, action)
        self._states = [state]
        return self._vertices(actions)

    def _generate(self, colour: str, play_out: bool) -> str:
        mover, state, started = _colour(colour), self._states[-1].copy(), time.perf_counter()
        if header(state)[TURN] != mover:
            rules.recount(state, mover)
        search = partial(self._search, seconds=self._seconds_for(state, mover))
        action, hopeless = (search(state)[0], False) if play_out else endings.choose(self.player, state, search)
        move = "resign" if self._resign and hopeless and self._hopeless[mover] else write_point(self.size, action)
        self._hopeless[mover] = hopeless
        if move != "resign":
            self.gtp_play(colour, move)
        self._spend(mover, time.perf_counter() - started)
        return move

    def _search(self, state: np.ndarray, seconds: float) -> tuple[int, float]:
        """Returns the action and its value. A short search first times this board, if the clock matters."""
        if math.isnan(self._rate) and seconds < math.inf:
            self._search_for(state, 16)
        affordable = seconds * self._rate if seconds < math.inf else math.inf
        return self._search_for(state, int(max(0, min(self.player.simulations, affordable))))

    def _search_for(self, state: np.ndarray, simulations: int) -> tuple[int, float]:
        started = time.perf_counter()
        best = self.player.best_action(state, simulations)
        self._rate = (simulations + 1) / (time.perf_counter() - started)
        return best

    def _seconds_for(self, state: np.ndarray, mover: int) -> float:
        seconds, stones = self._clocks[mover]
        if stones:
            return _SAFETY * seconds / stones
        moves_left = max(self.size, int((points(state, COLOUR) == 0).sum()) // 2)
        return _SAFETY * (seconds / moves_left + self._overtime.seconds / max(1, self._overtime.stones))

    def _spend(self, mover: int, used: float) -> None:
        """Run the clock, since a controller need not send `time_left`."""
        seconds, stones = self._clocks[mover]
        new_period = stones == 1 or (not stones and used >= seconds and self._overtime.stones)
        self._clocks[mover] = self._overtime if new_period else _Clock(seconds - used, max(0, stones - 1))

    def _reset_clocks(self) -> None:
        self._clocks = dict.fromkeys((BLACK, WHITE), _Clock(self._main_time, 0))


def _colour(word: str) -> int:
    if word.lower() not in COLOURS:
        raise InputError("syntax error")
    return COLOURS[word.lower()]


def _number(word: str) -> float:
    if not re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)", word):
        raise InputError("syntax error")
    return float(word)


def _whole(word: str) -> int:
    if not re.fullmatch(r"[0-9]{1,10}", word):
        raise InputError("syntax error")
    return int(word)
