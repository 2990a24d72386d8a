"""`Match`: play between the user and the computer, as a list of turns that can be undone, stored and replayed."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from caudate.core.checks import check_count
from caudate.core.errors import InputError, unknown_name
from caudate.games.catalogue import named_player
from caudate.games.game import Game
from caudate.games.players import Player

LARGEST_SEED = 10**9
DICE, CHOICES, TOSS = range(3)
NEXT_GAME = "next game"


@dataclass(frozen=True)
class Settings:
    """What each new match may change. With no seed, one is drawn."""

    network: str
    opponent: str = "network"
    side: str = "first"
    seed: int | None = None
    position: str | None = None


@dataclass(eq=False)
class MatchTurn(ABC):
    """A moment at which one side acts. It is evaluated only when it is shown, so a stored match replays quickly."""

    match: Any
    state: np.ndarray
    yours: bool
    action: str = field(default="", init=False)
    """The action that led here."""

    @abstractmethod
    def after(self, action: str) -> "MatchTurn":
        """The turn that follows. An illegal action raises InputError."""

    @abstractmethod
    def reply(self) -> str:
        """The computer's action."""

    @property
    @abstractmethod
    def expected(self) -> float:
        """V: what the computer's side can expect, and at the end what it got."""

    @property
    @abstractmethod
    def hints(self) -> list[dict[str, Any]]:
        """The actions with their equities, best first."""

    @abstractmethod
    def row(self, following: "MatchTurn") -> dict[str, Any] | None:
        """The `move` that led to `following` and its `value`, as a row of the record, if it gets one."""

    @abstractmethod
    def view(self) -> dict[str, Any]:
        """The `position` as text, the user's `chances`, and what the game's JavaScript needs to draw the `board`."""

    @cached_property
    def over(self) -> bool:
        return not self.match.game.unfinished(self.state[None])[0]

    @property
    def sign(self) -> int:
        """Turns a value of the side that acts into one of the computer's."""
        return -1 if self.yours else 1

    def opponents_move(self, roll: int = 0) -> str:
        """The move of the match's `opponent`, in the game's notation."""
        match = self.match
        moves = match.opponent.choose(self.state[None], np.array([roll]), match.generator(CHOICES, len(match.turns)))
        return match.game.describe(self.state, roll, moves)[0]

    def judged(self, move: str, value: float) -> dict[str, Any]:
        """The row of a move of this value, with the best move and how far it falls short of that."""
        best = self.hints[0]
        loss = max(best["equity"] - value, 0) if move != best["move"] else 0
        return {"move": move, "value": value, "best": best["move"], "loss": loss}


class Match(ABC):
    """`turns` ends with the turn to be played. The page chooses among `networks` by name, and never names a file."""

    settings_type: ClassVar[Any]
    opponents: ClassVar[Sequence[str]] = ("network", "random")
    sides: ClassVar[Sequence[str]] = ("first", "second", "toss")
    suffix: ClassVar[str] = ""
    """That of the file in which other programs take this game."""
    slow_hints: ClassVar[bool] = False
    """Whether the page must ask for hints, since they take a search."""
    game: Game

    def __init__(self, networks: Mapping[str, Any], settings: Any, date: str | None = None) -> None:
        self.networks, self.date = networks, date or f"{datetime.now():%Y-%m-%d %H:%M}"
        for kind, known in self.choices.items():
            if getattr(settings, kind) not in known:
                raise unknown_name(kind, getattr(settings, kind), known)
        seed = secrets.randbelow(10**6) if settings.seed is None else settings.seed
        self.settings = replace(settings, seed=check_count("seed", seed, low=0, high=LARGEST_SEED))
        toss = settings.side == "toss" and self.generator(TOSS, 0).random() < 0.5
        self.turns = [self._begin(networks[settings.network], toss or settings.side == self.sides[0])]
        self.clicks: list[Any] = []
        """The parts of the user's move so far, in a game whose moves have parts."""
        self._undone: list[tuple[list[MatchTurn], list[Any]]] = []

    @classmethod
    def completed(cls, game: Any, settings: dict[str, Any]) -> dict[str, Any]:
        """The settings that a command has given for this game, in the form that the page gives them."""
        return settings

    @abstractmethod
    def _begin(self, trained: Any, first: bool) -> MatchTurn:
        """Set `game` and `player` from a trained player, and return the first turn. The user may be `first`."""

    @property
    def choices(self) -> dict[str, Sequence[str]]:
        return {"network": list(self.networks), "opponent": self.opponents, "side": self.sides}

    @cached_property
    def opponent(self) -> Player | None:
        """The computer's player, unless it is the network."""
        return None if self.settings.opponent == "network" else named_player(self.game, self.settings.opponent)

    @property
    def names(self) -> tuple[str, str]:
        """The user's and the computer's, as files hold them."""
        return "You", self.settings.opponent.replace("network", "caudate")

    @property
    def current(self) -> Any:
        return self.turns[-1]

    @property
    def finished(self) -> bool:
        return self.current.over

    def generator(self, purpose: int, turn: int, game: int = 0) -> np.random.Generator:
        """Draws depend on the seed and the turn alone, so neither undoing nor another opponent changes the dice."""
        return np.random.default_rng([self.settings.seed, purpose, turn, game])

    def move(self, move: str) -> None:
        """The user's whole move in the game's notation, or another action such as "double"."""
        if not (self.current.yours or self.current.over):
            raise InputError("it is not your turn")
        self.advance(move)

    def reply(self) -> None:
        if self.current.over or self.current.yours:
            raise InputError("the game is over" if self.current.over else "it is your turn")
        self.advance(self.current.reply())

    def advance(self, action: str) -> None:
        """Take an action for whichever side is to act."""
        following = self.current.after(action)
        following.action = following.action or action
        self.turns, self.clicks, self._undone = [*self.turns, following], [], []

    def undo(self) -> None:
        """Take back the user's last click or else their last action, forced or not. The same dice will come again."""
        if not (self.clicks or self.has_begun):
            raise InputError("there is no move to take back")
        self._undone.append((self.turns, self.clicks))
        if self.clicks:
            self.clicks = self.clicks[:-1]
        else:
            self.turns = self.turns[: self._own_turns()[-1] + 1]

    def redo(self) -> None:
        if not self._undone:
            raise InputError("there is no move to play again")
        self.turns, self.clicks = self._undone.pop()

    @property
    def has_begun(self) -> bool:
        """Whether the user has acted."""
        return bool(self._own_turns())

    def actions(self) -> dict[str, Any]:
        """What the page may ask for."""
        return {"move": self.move, "reply": self.reply, "undo": self.undo, "redo": self.redo}

    def export(self) -> bytes:
        """The content of the file in which other programs take this match."""
        raise InputError(f"{self.game.name} has no file format")

    def describe(self) -> str:
        """A few words by which to know it in a list."""
        return f"after move {len(self.turns) - 1}"

    def hints(self) -> list[dict[str, Any]]:
        return self.current.hints if self.current.yours and not self.current.over else []

    def view(self) -> dict[str, Any]:
        """Everything that the page shows. δ = V(next turn) - V(turn), with no reward before the end (Sutton 1988)."""
        current = self.current
        start = max((number for number, turn in enumerate(self.turns) if turn.action == NEXT_GAME), default=0)
        expected, history = [self.turns[start].expected], []
        for turn, following in pairwise(self.turns[start:]):
            if row := turn.row(following):
                history.append({"yours": turn.yours, "error": following.expected - expected[-1]} | row)
                expected.append(following.expected)
        return {
            "game": self.game.name,
            "settings": self.settings,
            "choices": self.choices,
            "suffix": self.suffix,
            "turn": "over" if current.over else "yours" if current.yours else "theirs",
            "finished": self.finished,
            "expected": expected,
            "history": history,
            "moves": [] if self.slow_hints else self.hints(),
            "canUndo": bool(self.clicks) or self.has_begun,
            "canRedo": bool(self._undone),
            **current.view(),
        }

    def _own_turns(self) -> list[int]:
        return [number for number, turn in enumerate(self.turns[:-1]) if turn.yours or turn.over]


def best_move(game: Game, hints: list[dict[str, Any]]) -> str:
    """Among moves of equal equity, one that ends the game."""
    best = [hint for hint in hints if not hint["loss"]]
    return best[game.unfinished(np.array([game.read(hint["position"]) for hint in best])).argmin()]["move"]
