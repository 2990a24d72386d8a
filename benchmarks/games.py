"""Self-play's speed beside bgsage's trainer, and the strength of its networks against pubeval and GNU Backgammon.

BACKGAMMON_NETWORK may name a file to evaluate in place of the shipped network.
"""

import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import timing

import caudate as cd

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from gnu_backgammon import Gnu, Pubeval

RACE_GAMES = 50_000
BGSAGE = f"import bgsage, bgbot_cpp; bgbot_cpp.td_train(n_games={RACE_GAMES}, alpha=0.1, n_hidden=80, models_dir='.')"


def report_strength(title, player, opponent, games, remove_luck=False):
    match = cd.games.duel("backgammon", player, opponent, games=games, workers=1, remove_luck=remove_luck)
    print(
        f"{title}: {match.points_per_game:+.4f} ± {match.standard_error:.4f} points a game against {opponent.name},",
        f"{(match.points > 0).mean():.1%} won of {games:,}",
        f"(luck removed; with it {match.points.mean():+.3f})" * remove_luck,
        flush=True,
    )


def speed():
    """Whole commands, start-up and evaluations of strength included."""
    train = partial(timing.command, "train", "backgammon", "--preset", "td-gammon", "--workers", 1, "--games")
    train(1)
    timings = {
        "caudate, λ = 0": train(RACE_GAMES),
        "caudate, λ = 0.7": train(RACE_GAMES, "--set", "lambda=0.7"),
        "bgsage, λ = 0": timing.python("-c", BGSAGE),
    }
    timing.report(f"{RACE_GAMES:,} games with 80 sigmoid hidden units", timings)


def td_gammon():
    report_strength(
        "td-gammon", cd.games.self_play("backgammon", preset="td-gammon", workers=1).player, Pubeval(), 10_000
    )


def minute():
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "minute.safetensors")
        spent = timing.command("train", "backgammon", "--seconds", 60, "--workers", 1, "--out", file)
        timing.report("A minute of the default preset", {"caudate": spent}, ratios=False)
        report_strength("One minute", file, Pubeval(), 10_000)
        report_strength("One minute", file, Gnu(), 6000)


def cores():
    for preset in ("td-gammon", "default"):
        train = partial(timing.command, "train", "backgammon", "--preset", preset, "--games")
        train(1)
        timing.report(preset, {f"--workers {count}": train(30_000, "--workers", count) for count in (2, 1)})


def shipped(plies, games, gnu_plies=0):
    player = cd.load_player("backgammon", path=os.environ.get("BACKGAMMON_NETWORK"), plies=plies)
    report_strength(f"{player.name}, {plies} plies", player, Gnu(gnu_plies), games, remove_luck=plies > 0)


def tic_tac_toe():
    scores, seconds = [], []
    for seed in range(20):
        began = time.process_time()
        scores.append(cd.games.self_play("tic-tac-toe", seed=seed, workers=1).evaluations[-1].strength)
        seconds.append(time.process_time() - began)
    print(f"{scores.count(1)} of 20 seeds play all 4,520 positions perfectly, in at most {max(seconds):.1f} CPU s each")


def commands():
    start, train = ["hint", "backgammon", "4HPwATDgc/ABMA"], ["train", "tic-tac-toe"]
    lines = {"hint, 3-1": [*start, 31], "hint, 2-2": [*start, 22], "train tic-tac-toe": train}
    lines["duel, 2,000 games"] = ["duel", "backgammon", "shipped", "random", "--workers", 1]
    timing.report(
        "Warm", {name: min(timing.command(*line) for _ in range(2)) for name, line in lines.items()}, ratios=False
    )
    cold = {name: timing.command(*lines[name], cold=True) for name in ("hint, 3-1", "train tic-tac-toe")}
    timing.report("Cold", cold, ratios=False)


def expert():
    """The expert is GNU Backgammon, whose games serve this measurement alone."""
    with tempfile.TemporaryDirectory() as scratch:
        record = Path(scratch, "games.txt")
        cd.games.duel("backgammon", Gnu(), Gnu(), games=500, workers=1, record=record)
        for games in (1, 2000, 8000):
            for name, file in {"self-play alone": None, "after the expert": record}.items():
                began = time.process_time()
                player = cd.games.self_play("backgammon", games=games, expert=file, workers=1).player
                report_strength(
                    f"{games:,} games, {name}, {time.process_time() - began:.1f} CPU s", player, Pubeval(), 3000
                )


if __name__ == "__main__":
    workloads = {"speed": speed, "td-gammon": td_gammon, "minute": minute, "cores": cores, "commands": commands}
    workloads |= {"tic-tac-toe": tic_tac_toe, "expert": expert, "shipped": partial(shipped, 0, 100_000)}
    timing.main(workloads | {"1-ply": partial(shipped, 1, 1000), "2-ply": partial(shipped, 2, 1000, 2)}, __doc__)
