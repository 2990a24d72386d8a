"""Rollouts: a position's moves or cube actions, valued by playing each out many times with the luck removed."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from caudate.core.checks import check_count
from caudate.core.result import Result
from caudate.core.words import aligned, joined
from caudate.games.catalogue import load_game, load_player
from caudate.games.cube.play import Games
from caudate.games.cube.protocol import read_situation, with_cube
from caudate.games.cube.search import ranked_moves
from caudate.games.cube.stakes import CUBELESS, Stakes
from caudate.games.game import Game
from caudate.games.players import ExpectimaxPlayer
from caudate.parallel.execution import Folder, study
from caudate.parallel.threads import parallel_map, split

if TYPE_CHECKING:
    import pandas as pd

MOST_TRIALS = 10_000_000
_TRIALS_PER_BATCH = 36


class Start(NamedTuple):
    """Where a choice leads, seen by the `side` then on roll: 0 for the one who chose."""

    name: str
    state: np.ndarray
    stakes: Stakes
    side: int


class RolloutTrials(NamedTuple):
    """By trial and choice, the `Stakes.worth` of the game's result and of its luck."""

    worth: np.ndarray
    luck: np.ndarray


def rollout(
    game: str | Game,
    position: str,
    dice: Any = None,
    *,
    trials: int = 360,
    moves: int = 3,
    plies: int = 0,
    path: str | os.PathLike[str] | None = None,
    jacoby: bool | None = None,
    beavers: bool | None = None,
    seed: int = 0,
    workers: int | None = None,
    executor: Any = None,
    resume: Folder = None,
) -> Rollout:
    """Play a position out many times: its leading moves if it has dice, and otherwise its cube actions.

    Args:
        game: "backgammon".
        position: An XGID or a Position ID. Without a Match ID, the latter is played out for money with no cube.
        dice: The roll, as in 31 or (3, 1), unless the position's text holds it.
        trials: The games for each choice. All choices get the same dice.
        moves: How many moves to play out: the best by a 2-ply hint.
        plies: The turns that both sides look ahead in those games, up to 2.
        path: The file of the network that plays; by default, the one that comes with caudate.
        jacoby: As for a player's `hint`.
        beavers: As for a player's `hint`.
        seed: Seeds the dice.
        workers: The number of threads. It does not change the result.
        executor: Where the games are played, as in `simulate`.
        resume: A folder that stores finished games, as in `simulate`.

    Returns:
        A `Rollout`, whose `choices` give each `equity` with its `standard_error`.

    Example:
        >>> cd.games.rollout("backgammon", "4HPwATDgc/ABMA", 31, trials=4, moves=2).choices[0]["choice"]
        '8/5 6/5'
    """
    rules, seed = with_cube(load_game(game)), check_count("seed", seed, low=0)
    trials, moves = check_count("trials", trials, low=2, high=MOST_TRIALS), check_count("moves", moves)
    player = load_player(rules, path=path, plies=plies)
    if dice is None and jacoby is None and beavers is None and rules.read_stakes(position) is None:
        state, roll, given = rules.read_unfinished(position), None, None
    else:
        state, roll, given = read_situation(rules, position, dice, jacoby, beavers)
    stakes = given or CUBELESS
    if roll is None:
        starts = [Start("no double" if stakes.may_double else "roll", state, stakes, 0)]
        starts += [Start("double, take", state, stakes.doubled(), 0)] * stakes.may_double
        starts += [Start("double, beaver", state, stakes.doubled(2), 0)] * (stakes.may_double and stakes.may_beaver)
    else:
        leading = ranked_moves(player.evaluator, state, roll, stakes, 2)[0].states[:moves]
        names = rules.describe(state, roll, leading)
        starts = [Start(name, move, stakes.turned(), 1) for name, move in zip(names, leading, strict=True)]

    def play(batch: range) -> RolloutTrials:
        return _play(player, starts, stakes, len(batch), np.random.default_rng([seed, batch.start]))

    with study(executor, resume):
        batches = split(trials, -(-trials // _TRIALS_PER_BATCH))
        parts = parallel_map(play, batches, workers=workers, label="Rolling out", portable=True)
    (worth, luck), (zero, unit) = map(np.concatenate, zip(*parts, strict=True)), stakes.scale
    equities = dict(zip((start.name for start in starts), (worth - luck - zero).T / unit, strict=True))
    if roll is None and stakes.may_double:
        equities["double, pass"] = np.ones(trials)
    settings = {"game": rules.name, "position": rules.write_with_stakes(state, stakes, roll)}
    settings |= {"dice": "" if roll is None else rules.write_roll(roll), "stakes": stakes.describe()}
    return Rollout(settings | {"player": player.name, "plies": player.plies, "trials": trials, "seed": seed}, equities)


def _play(
    player: ExpectimaxPlayer, starts: list[Start], stakes: Stakes, trials: int, generator: np.random.Generator
) -> RolloutTrials:
    _, states, seen, sides = zip(*starts * trials, strict=True)
    games = Games((player, player), np.array(states), list(seen), np.array(sides), generator, player.evaluator)
    games.play_out(lambda _: np.repeat(player.game.roll(trials, generator), len(starts)), doubling=bool(sides[0]))
    worth = np.array([stakes.worth(points) for points in games.points.tolist()], float)
    return RolloutTrials(worth.reshape(trials, -1), games.luck.reshape(trials, -1))


@dataclass(frozen=True, eq=False)
class Rollout(Result):
    """For each choice, its `equities` in every trial with the luck removed.

    Each of `choices` is a dict: the `choice`, its `equity` and that mean's `standard_error`, and its `loss` against
    the best with the `loss_standard_error`, which is taken over trials on the same dice. Moves come best first. Among
    cube actions the best assumes the best response, so a wrong response has a negative loss.
    """

    kind = "rollout"
    settings: Mapping[str, Any]
    equities: dict[str, np.ndarray]

    @property
    def best(self) -> str:
        means = {name: trials.mean() for name, trials in self.equities.items()}
        doubles = [name for name in means if name.startswith("double")]
        options = ["no double", min(doubles, key=means.__getitem__)] if doubles else means
        return max(options, key=means.__getitem__)

    @property
    def choices(self) -> list[dict[str, Any]]:
        best = self.equities[self.best]
        choices: list[dict[str, Any]] = [
            {"choice": name, "equity": float(trials.mean()), "standard_error": _standard_error(trials)}
            | {"loss": float((best - trials).mean()), "loss_standard_error": _standard_error(best - trials)}
            for name, trials in self.equities.items()
        ]
        return sorted(choices, key=lambda each: each["loss"]) if self.settings["dice"] else choices

    def summary(self) -> str:
        settings, rows = self.settings, [["", "equity", "loss"]]
        for each in self.choices:
            equity, loss = "{equity:+.3f} ± {standard_error:.3f}", "{loss:+.3f} ± {loss_standard_error:.3f}"
            rows.append(
                [each["choice"], equity.format(**each), "best" if each["choice"] == self.best else loss.format(**each)]
            )
        method = f"{settings['trials']:,} games for each choice at {settings['plies']}-ply, with luck removed"
        lines = [f"Rollout of {settings['position']}", f"Stakes: {settings['stakes']}", *aligned(rows, str.ljust)]
        return joined([*lines, f"{method}; ± is one standard error"])

    def tables(self) -> dict[str, pd.DataFrame]:
        import pandas as pd

        trials = pd.DataFrame(self.equities).rename_axis("trial").rename(lambda trial: trial + 1).reset_index()
        return {"choices": pd.DataFrame(self.choices), "trials": trials.melt("trial", None, "choice", "equity")}

    def facts(self) -> Mapping[str, Any]:
        return {"choices": self.choices, "best": self.best}


def _standard_error(trials: np.ndarray) -> float:
    return float(trials.std(ddof=1) / len(trials) ** 0.5)
