"""Duels between two players, in pairs of games or matches on the same dice with the seats swapped."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from caudate.core.checks import check_count
from caudate.core.errors import InputError
from caudate.core.result import Result
from caudate.core.saving import check_file, check_folder
from caudate.games.backgammon.match_writer import write_match
from caudate.games.catalogue import load_game, load_player, named_player
from caudate.games.cube.play import PlayedMatches, play_matches
from caudate.games.cube.protocol import with_cube
from caudate.games.cube.record import MatchRecord
from caudate.games.cube.stakes import LONGEST_MATCH, Stakes
from caudate.games.evaluator import Evaluator
from caudate.games.expectimax import every_roll, luck_of_rolls
from caudate.games.game import Game
from caudate.games.kernels import UNFINISHED
from caudate.games.players import Player
from caudate.games.records import Turn, write_games
from caudate.parallel.execution import Folder, study
from caudate.parallel.threads import heartbeat, parallel_map, split

if TYPE_CHECKING:
    import pandas as pd

MOST_GAMES = 100_000_000
_PAIRS_PER_BATCH = 250
_NO_TURNS = np.zeros(0)


class PlayedPairs(NamedTuple):
    """The first player's points and luck: a row for each pair, and in column 0 the game that it began."""

    points: np.ndarray
    luck: np.ndarray
    games: np.ndarray = _NO_TURNS
    """If the turns are recorded, this and the rest have a row for each."""
    states: np.ndarray = _NO_TURNS
    rolls: np.ndarray = _NO_TURNS
    moves: np.ndarray = _NO_TURNS

    def records(self) -> list[list[Turn]]:
        records: list[list[Turn]] = [[] for _ in range(self.points.size)]
        for game, *turn in zip(self.games, self.states, self.rolls, self.moves, strict=True):
            records[game].append(Turn(*turn))
        return records


def play_pairs(
    first: Player,
    second: Player,
    pairs: int,
    generator: np.random.Generator,
    evaluator: Evaluator | None = None,
    record: bool = False,
) -> PlayedPairs:
    """Play all the games at once. With an evaluator, also sum the luck of their rolls."""
    game, (dice, choices) = first.game, generator.spawn(2)
    states, live = game.openings(pairs, dice).repeat(2, axis=0), np.arange(2 * pairs)
    points, luck = np.zeros(2 * pairs, np.int64), np.zeros(2 * pairs)
    turn, recorded = 0, []
    while len(live):
        rolls = game.roll(pairs, dice, opening=turn == 0)[live // 2]
        signs = np.where((live + turn) % 2 == 0, 1, -1)
        if evaluator is not None and turn > 0:  # The opening roll's luck cancels within a pair.
            equities = evaluator.shortlist(*every_roll(game, states)).candidates.equities
            luck[live] += signs * luck_of_rolls(game, equities.reshape(len(states), -1), rolls)
        moved = np.empty_like(states)
        for player, own in ((first, signs > 0), (second, signs < 0)):
            if own.any():
                moved[own] = player.choose(states[own], rolls[own], choices)
        if record:
            recorded.append((live, states, rolls, moved))
        results = game.results(moved)
        over = results != UNFINISHED
        points[live[over]] = -(signs * results)[over]
        states, live, turn = moved[~over], live[~over], turn + 1
        heartbeat(over.sum() / len(points))
    return PlayedPairs(points.reshape(-1, 2), luck.reshape(-1, 2), *map(np.concatenate, zip(*recorded, strict=True)))


def duel(
    game: str | Game,
    first: str | os.PathLike[str] | Player | Evaluator,
    second: str | os.PathLike[str] | Player | Evaluator,
    *,
    games: int | None = None,
    cube: bool = False,
    match: int | None = None,
    jacoby: bool = False,
    beavers: bool = False,
    seed: int = 0,
    workers: int | None = None,
    remove_luck: bool = False,
    record: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    executor: Any = None,
    resume: Folder = None,
) -> Duel:
    """Play two players against each other.

    Args:
        game: A built-in name, "file.py:Name", or a `Game`.
        first: A name that `named_player` takes, a `Player`, or an `Evaluator`, which plays with no look-ahead.
        second: Its opponent, given in the same way.
        games: An even number. Each pair of games has the same dice, with the seats swapped. The default is 2,000,
            and in Go 20.
        cube: Play for money with the doubling cube. Each of the next three implies it.
        match: Play matches to so many points, with the Crawford rule. `games` then counts matches, each worth 1.
        jacoby: Count gammons only once the cube has been turned.
        beavers: Let a player who takes redouble at once and keep the cube.
        seed: Seeds the dice and any random choices.
        workers: The number of threads. It does not change the result.
        remove_luck: Subtract each roll's luck, by the shipped network's evaluation. This narrows the interval and adds
            no bias.
        record: A file to write the moves to: with the cube a .mat file, and for matches a folder of them. If an
            engine stops, the games that had finished are written beside it, as NAME-partial-1.
        overwrite: Whether that file may replace one that exists.
        executor: Where the games are played, as in `simulate`.
        resume: A folder that stores finished games, as in `simulate`.

    Returns:
        A `Duel`, with the first player's `points_per_game` and their 95% confidence `interval`.

    Example:
        >>> cd.games.duel("tic-tac-toe", "shipped", "minimax", games=20).points_per_game
        0.0
    """
    game, seed = load_game(game), check_count("seed", seed, low=0)
    if (games := check_count("games", game.duel_games if games is None else games, low=4, high=MOST_GAMES)) % 2:
        raise InputError(f"games come in pairs, so their number must be even, not {games}")
    stakes, length = None, 0 if match is None else check_count("match", match, high=LONGEST_MATCH)
    if cube or length or jacoby or beavers:
        game, stakes = with_cube(game), Stakes(length=length, jacoby=bool(jacoby), beavers=bool(beavers)).checked()
    path = None if record is None else (check_folder if length else check_file)(record, overwrite=overwrite)
    one, two = named_player(game, first), named_player(game, second)
    evaluator = load_player(game).evaluator if remove_luck and len(game.roll_chances) > 1 else None
    batch_size = min(one.pairs_at_once, two.pairs_at_once, _PAIRS_PER_BATCH // (25 if one.plies or two.plies else 1))
    recording, batches = path is not None, split(games // 2, -(-games // 2 // batch_size))

    def play(pairs: range) -> Any:
        generator = np.random.default_rng([seed, pairs.start])
        if stakes is None:
            return play_pairs(one, two, len(pairs), generator, evaluator, recording)
        return play_matches((one, two), stakes, len(pairs), generator, evaluator, recording)

    write: Callable[..., None] = _write_games if stakes is None else partial(_write_matches, stakes)
    finished: dict[int, Any] = {}
    try:
        with study(executor, resume):
            parts = parallel_map(play, batches, workers=workers, label="Playing", portable=True, finished=finished)
    except InputError as error:
        if path is None or not finished:
            raise
        spares = (path.absolute().with_stem(f"{path.stem}-partial-{number}") for number in itertools.count(1))
        spare = next(each for each in spares if not os.path.lexists(each))
        write((one, two), [finished[index] for index in sorted(finished)], spare, False)
        played = sum(part.points.size for part in finished.values())
        raise InputError(f"{error}. The {played:,} games that had finished are in {spare}") from None
    if path is not None:
        write((one, two), parts, path, overwrite)
    settings = {"game": game.label, "first": one.name, "second": two.name, "games": games, "seed": seed}
    if stakes is not None:
        settings |= {"cube": True, "match": match and length, "jacoby": stakes.jacoby, "beavers": stakes.beavers}
    points, luck = np.concatenate([part.points for part in parts]), np.concatenate([part.luck for part in parts])
    limit = 1 if length else np.inf if stakes else max(map(abs, game.outcomes))
    return Duel(settings | {"remove_luck": remove_luck}, points, points - luck, limit)


def _write_games(players: tuple[Player, Player], parts: list[PlayedPairs], path: Path, overwrite: bool) -> None:
    (one, two), records = players, (turns for part in parts for turns in part.records())
    write_games(one.game, records, check_file(path, overwrite=overwrite), (one.name, two.name))


def _write_matches(
    stakes: Stakes, players: tuple[Player, Player], parts: list[PlayedMatches], path: Path, overwrite: bool
) -> None:
    """Money games go to one file, and matches to a file each in a folder."""
    first, second = (player.name for player in players)
    new_record = partial(MatchRecord, players[0].game, (first, second + " (2)" * (second == first)), stakes)
    session, written = new_record(), 0
    for part in parts:
        records = [new_record() if stakes.length else session for _ in range(part.points.size)]
        part.replay(records)
        for record in records if stakes.length else ():
            written += 1
            write_match(record, path / f"match-{written}.mat", overwrite=overwrite)
    if not stakes.length:
        write_match(session, path, overwrite=overwrite)


@dataclass(frozen=True, eq=False)
class Duel(Result):
    """The first player's `points` in each pair of games, and its `scores`, the points less any luck removed."""

    kind = "duel"
    settings: Mapping[str, Any]
    points: np.ndarray
    scores: np.ndarray
    limit: float
    """The most points that a game can be worth."""

    @property
    def points_per_game(self) -> float:
        return float(self.scores.mean())

    @property
    def standard_error(self) -> float:
        """Over pairs, since a pair's two games share their dice."""
        return float(self.scores.mean(axis=1).std(ddof=1) / len(self.scores) ** 0.5)

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval, by Student's t; if all pairs scored alike, from a binomial bound."""
        from scipy.special import stdtrit

        mean, pairs = self.points_per_game, len(self.scores)
        if np.ptp(self.scores.mean(axis=1)) == 0 and np.isfinite(self.limit):
            share = 1 - 0.025 ** (1 / pairs)
            return mean - share * (self.limit + mean), mean + share * (self.limit - mean)
        half = float(stdtrit(pairs - 1, 0.975)) * self.standard_error
        low, high = np.clip([mean - half, mean + half], -self.limit, self.limit).tolist()
        return low, high

    def summary(self) -> str:
        low, high = self.interval
        rules = [
            "the cube",
            *["the Jacoby rule"] * self.settings.get("jacoby", 0),
            *["beavers"] * self.settings.get("beavers", 0),
        ]
        title = f"{self.settings['first']} against {self.settings['second']} at {self.settings['game']}"
        luck = " with luck removed" * self.settings["remove_luck"]
        if length := self.settings.get("match"):
            chance, low, high = ((1 + each) / 2 for each in (self.points_per_game, low, high))
            return (
                f"{title}, in matches to {length}\nWins {chance:.1%} of matches{luck} (95% interval {low:.1%} to "
                f"{high:.1%})\nWon {(self.points > 0).sum():,} of {self.points.size:,}"
            )
        shares = ", ".join(
            f"{points:{'+d' if points else 'd'}}: {share:.1%}" for points, share in self.shares().items()
        )
        return (
            f"{title}{(', with ' + ' and '.join(rules)) * ('cube' in self.settings)}\n"
            f"{self.points_per_game:+.3f} points a game{luck} "
            f"(95% interval {low:+.3f} to {high:+.3f}) over {self.points.size:,} games\n"
            f"Won {(self.points > 0).mean():.1%} and lost {(self.points < 0).mean():.1%}. By points: {shares}"
        )

    def shares(self) -> dict[int, float]:
        """The proportion of games that ended with each number of points."""
        outcomes, counts = np.unique(self.points, return_counts=True)
        return dict(zip(outcomes.tolist(), (counts / self.points.size).tolist(), strict=True))

    def tables(self) -> dict[str, pd.DataFrame]:
        import pandas as pd

        number = np.arange(self.points.size)
        columns = {"pair": number // 2 + 1, "began": np.where(number % 2, "second", "first")}
        return {"games": pd.DataFrame(columns | {"points": self.points.ravel(), "score": self.scores.ravel()})}

    def facts(self) -> Mapping[str, Any]:
        figures = {name: getattr(self, name) for name in ("points_per_game", "standard_error", "interval")}
        return figures | {"games": self.points.size, "won": (self.points > 0).mean(), "lost": (self.points < 0).mean()}
