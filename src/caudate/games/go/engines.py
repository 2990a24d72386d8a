"""Another program as a player, through the Go Text Protocol."""

import contextlib
import shlex
import subprocess
import tempfile
import threading
import warnings
import weakref
from functools import cached_property
from typing import Any

import numpy as np

from caudate.core.errors import InputError
from caudate.core.files import WINDOWS
from caudate.games.game import Game
from caudate.games.go.game import Go
from caudate.games.go.notation import colour_letter, resigned, write_point
from caudate.games.go.rules import KOMI, header, history, recount
from caudate.games.players import Player
from caudate.parallel.threads import heartbeat

_POOL_LOCK = threading.Lock()


class _Process:
    """One running engine, and the moves on its board."""

    def __init__(self, command: str) -> None:
        self._command = command
        self.moves: list[tuple[int, int]] = []
        self.komi: float | None = None
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115  A pipe that nobody reads would fill up.
        weakref.finalize(self, self._errors.close)
        try:
            self._process = subprocess.Popen(
                command if WINDOWS else shlex.split(command),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                encoding="utf-8",
                errors="replace",
            )
        except (OSError, ValueError) as error:
            raise InputError(f"the engine {command!r} cannot be started: {error}") from None
        weakref.finalize(self, _stop, self._process)
        self.cleans_up = self.ask("known_command kgs-genmove_cleanup") == "true"

    def ask(self, command: str) -> str:
        process: Any = self._process
        with contextlib.suppress(OSError):  # An engine that has stopped is reported below.
            print(command, file=process.stdin, flush=True)
        first = next((line for line in process.stdout if line.strip()), "")
        if not first.startswith(("=", "?")):
            did = f"answered {first.strip()!r}, which is not GTP" if first else "stopped"
            raise InputError(f"the engine {self._command!r} {did}, when asked {command!r}{self._last_error()}")
        answer = first[1:] + "".join(iter(lambda: process.stdout.readline().strip(), ""))
        if first[0] == "?":
            raise InputError(f"the engine {self._command!r} refused {command!r}: {answer.strip()}")
        return answer.strip()

    def _last_error(self) -> str:
        self._errors.seek(0)
        lines = self._errors.read().decode(errors="replace").strip().splitlines()
        return f"; it last said {lines[-1][:200]!r}" if lines else ""

    def has_begun(self, moves: list[tuple[int, int]], komi: float) -> bool:
        return self.komi == komi and self.moves == moves[: len(self.moves)]

    def generate(self, size: int, komi: float, moves: list[tuple[int, int]], colour: int) -> str:
        if not self.has_begun(moves, komi):
            for command in (f"boardsize {size}", "clear_board", f"komi {komi:g}"):
                self.ask(command)
            self.moves, self.komi = [], komi
        for mover, action in moves[len(self.moves) :]:
            self.ask(f"play {colour_letter(mover)} {write_point(size, action)}")
        # Every stone counts at the end, so after a pass the engine is asked to capture the dead ones, if it can be.
        cleaning = self.cleans_up and any(action == size * size for _, action in moves)
        move = self.ask(f"{'kgs-genmove_cleanup' if cleaning else 'genmove'} {colour_letter(colour)}")
        if self.cleans_up and not cleaning and move.lower() == "pass":
            self.ask("undo")
            move = self.ask(f"kgs-genmove_cleanup {colour_letter(colour)}")
        return move


def _stop(process: subprocess.Popen[str]) -> None:
    try:
        process.communicate("quit\n", timeout=2)
    except (OSError, subprocess.TimeoutExpired):
        process.kill()
        process.wait()


class EnginePlayer(Player):
    """Runs `command` once for each game in progress. An illegal move loses the game, with a warning."""

    game: Go
    pairs_at_once = 1

    def __init__(self, game: Game, command: str) -> None:
        if not isinstance(game, Go):
            raise InputError(f"a GTP engine plays go, not {game.name}")
        if not command.strip():
            raise InputError('give the engine\'s command after gtp:, as in "gtp:gnugo --mode gtp"')
        super().__init__(game, f"gtp:{command}")
        self.command = command

    @cached_property
    def _idle(self) -> list[_Process]:
        return []

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_idle"}

    def choose(self, states: np.ndarray, rolls: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        return np.array([self._move(state) for state in states])

    def _move(self, state: np.ndarray) -> np.ndarray:
        heartbeat()
        game, moves, komi = self.game, history(state), header(state)[KOMI] / 2
        with _POOL_LOCK:  # The two games of a pair keep an engine each, so that neither is replayed.
            fitting = [each for each in self._idle if each.has_begun(moves, komi)] or self._idle[:-1]
            engine = self._idle.pop(self._idle.index(fitting[0])) if fitting else None
        engine = engine or _Process(self.command)
        move = engine.generate(game.size, komi, moves, game.mover(state))
        recount(handed_over := state.copy(), -game.mover(state))
        after, engine.komi = resigned(handed_over, game.mover(state), forfeit=move.lower() != "resign"), None
        if move.lower() != "resign":
            try:
                after = game.play(state, 0, move)
                engine.moves, engine.komi = history(after), komi
            except InputError as error:
                warnings.warn(f"{self.name} forfeits a game: {error}", stacklevel=1)
        with _POOL_LOCK:
            self._idle.append(engine)
        return after
