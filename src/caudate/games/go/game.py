"""Go as a `Game`, and its positions as text: the moves so far, as in "E5 C3 pass"."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from caudate.core.checks import check_count, check_number
from caudate.core.errors import InputError
from caudate.games.go import rules, sgf
from caudate.games.go.notation import handicap_points, played, read_point, write_point
from caudate.games.go.rules import BLACK, KOMI, LEAD, MAX_KOMI, MOVES, RESIGNED, TURN, WHITE, header, history
from caudate.games.recipes import SEARCH, Recipe
from caudate.games.records import Turn
from caudate.games.search.protocol import BoardGame, Predict, SearchRules

_VARIED_SHARE = 0.4  # Of games of self-play, those with another komi; and those that open with random moves.


class Go(BoardGame):
    """Go with area scoring, no suicide and positional superko. Two passes end a game, and all stones then count.

    Args:
        size: The board's side, from 5 to 19.
        komi: The points that White is given, in halves. The default is 7.5, or 0.5 with a handicap.
        handicap: Black's stones on the star points, 0 or from 2 to 9. White then moves first.

    Example:
        >>> cd.games.Go(13, handicap=2).komi
        0.5
    """

    name, duel_games = "go", 20
    successors, result, encode = staticmethod(rules.successors), staticmethod(rules.result), staticmethod(rules.encode)
    search_rules = SearchRules(rules.legal, rules.apply, rules.final_value, rules.result, rules.encode)
    plane_scales = np.where(np.arange(rules.PLANES) == rules.KOMI_PLANE, 1 / 32, 1)

    def __init__(self, size: int = 9, komi: float | None = None, handicap: int = 0) -> None:
        self.size = check_count("size", size, rules.MIN_SIZE, rules.MAX_SIZE)
        self.handicap = check_count("handicap", handicap, low=0)
        self._usual_komi = 0.5 if handicap else 7.5
        self.komi = self._usual_komi if komi is None else check_number("komi", komi, -MAX_KOMI, MAX_KOMI)
        if self.komi % 0.5:
            raise InputError(f"komi must be a whole number or a half, not {self.komi:g}")
        self.inputs, self.most_moves = (rules.PLANES * self.size**2,), self.size**2 + 1
        state = rules.empty_board(self.size, self.komi)
        for action in handicap_points(self.size, self.handicap):
            state = played(state, BLACK, action)
        self.start = state  # type: ignore[assignment]

    @property
    def label(self) -> str:
        changed = {"size": self.size != 9, "komi": self.komi != self._usual_komi}
        names = [name for name in ("size", "komi", "handicap") if changed.get(name, self.handicap)]
        return self.name + "".join(f":{name}={getattr(self, name):g}" for name in names)

    def presets(self, seconds: float) -> dict[str, Recipe]:
        small = {"blocks": 3, "channels": 32, "simulations": 16, "batch": 128, "minibatch": 128, "buffer": 50_000}
        large = {"blocks": 8, "channels": 64, "simulations": 24, "batch": 4096, "minibatch": 1024, "buffer": 2_000_000}
        default = replace(SEARCH.changed(small, {}), reuse=3.0, games=2000)
        gpu = replace(SEARCH.changed(large, {}), alpha=0.002, games=200_000)
        return {"default": default, "search": default, "gpu": gpu}

    def mover(self, state: np.ndarray) -> int:
        return int(header(state)[TURN])

    def after(self, state: np.ndarray, action: int) -> np.ndarray:
        return played(state, self.mover(state), action)

    def action(self, state: np.ndarray, move: np.ndarray) -> int:
        return history(move)[-1][1]

    def random_moves(self, states: np.ndarray, rolls: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        return np.array([self.after(state, generator.choice(rules.legal_actions(state))) for state in states])

    def openings(self, count: int, generator: np.random.Generator) -> np.ndarray:
        """Each side has played once at random, on the third line or above."""
        states, lines = self.starts(count), np.arange(2, self.size - 2) if self.size > 5 else np.arange(1, 4)
        for state in states:
            for _ in range(2):
                central = np.intersect1d(lines[:, None] * self.size + lines, rules.legal_actions(state))
                state[:] = self.after(state, generator.choice(central))
        return states

    def training_starts(self, count: int, generator: np.random.Generator) -> np.ndarray:
        states = self.starts(count)
        for state in states:
            if generator.random() < _VARIED_SHARE:
                header(state)[KOMI] += round(generator.normal(0, 12))
            for _ in range(generator.integers(1, 7) if generator.random() < _VARIED_SHARE else 0):
                state[:] = self.after(state, generator.choice(rules.legal_actions(state)[:-1]))
        return states

    def final_count(self, state: np.ndarray) -> tuple[float, np.ndarray] | None:
        turn, lead, resigned = header(state)[[TURN, LEAD, RESIGNED]].tolist()
        return None if resigned else (turn * lead / 2, turn * rules.points(state, rules.OWNER))

    def outlook(self, state: np.ndarray, predict: Predict) -> dict[str, np.ndarray]:
        size, komi = header(state)[[rules.SIZE, KOMI]].tolist()
        states = [rules.empty_board(size, komi / 2)]
        for colour, action in history(state):
            states.append(played(states[-1], colour, action))
        course = np.array([*states[min(self.handicap, len(states) - 1) : -1], state])
        predicted, movers = predict(course), header(course)[:, TURN]
        return {
            "stones": rules.points(state, rules.COLOUR).reshape(size, size),
            "owners": movers[-1] * predicted["owners"][-1].reshape(size, size),
            "expected": movers * predicted["result"],
        }

    def read(self, position: str) -> np.ndarray:
        """The moves so far, or an SGF file. "B" or "W" before a move plays it out of turn; "start" is no move."""
        if str(position).lower().endswith(".sgf"):
            return sgf.last_position(position, self.size, self.komi)
        state, colour = self.starts(1)[0], 0
        for word in re.findall(r"[^\s,;]+", str(position).upper()):
            if word in ("B", "W"):
                colour = BLACK if word == "B" else WHITE
            elif word != "START":
                state, colour = played(state, colour or self.mover(state), read_point(self.size, word)), 0
        if colour:
            rules.recount(state, colour)
        return state

    def write(self, state: np.ndarray) -> str:
        words, turn = [], WHITE if self.handicap else BLACK
        for colour, action in history(state)[self.handicap :]:
            words += ["B" if colour == BLACK else "W"] * (colour != turn) + [write_point(self.size, action)]
            turn = -colour
        words += ["W" if turn == BLACK else "B"] * (self.mover(state) != turn)
        return " ".join(words) or "start"

    def describe(self, state: np.ndarray, roll: int, moves: np.ndarray) -> list[str]:
        return [self.format_move(state, move) for move in moves]

    def format_move(self, state: np.ndarray, move: np.ndarray) -> str:
        resigned = header(move)[MOVES] == header(state)[MOVES]
        return "resign" if resigned else write_point(self.size, self.action(state, move))

    def play(self, state: np.ndarray, roll: int, move: str) -> np.ndarray:
        return self.after(state, read_point(self.size, move))

    def read_games(self, source: str | os.PathLike[str]) -> Iterator[list[Turn]]:
        return sgf.read_games(source, self.size, self.komi)

    def write_games(self, records: Iterable[tuple[list[Turn], str, str]], path: Path) -> None:
        sgf.write_games(records, self.handicap, path)
