"""Go on 9 x 9: strength against GNU Go, the stages of AlphaGo's recipe, and a race with pgx's AlphaZero.

GO_NETWORK may name a file to test in place of the shipped network. What `stages` makes is kept in the folder go-stages,
so that it goes on after a stop. `stages` and the races train by the clock, and need a quiet machine.
"""

import os
import shutil
import time
from functools import partial
from pathlib import Path

import timing

import caudate as cd

FOLDER = Path("go-stages")
STAGE_SECONDS = 600
# Blocks, channels, games in a round, simulations and minibatch. A larger size did worse in a trial of two minutes.
PEER_SIZES = {"pgx-small": (2, 16, 16, 8, 64), "pgx-wide": (2, 32, 16, 8, 128)}


def gnu_go(level):
    program = shutil.which("gnugo") or "/usr/games/gnugo"
    return f"gtp:{program} --mode gtp --level {level} --chinese-rules --positional-superko --seed 1"


def wins(player, opponent, games=100):
    duel = cd.games.duel("go", player, opponent, games=games, workers=1)
    return f"{(duel.points > 0).sum()} of {games}"


def timed(function, seconds):
    def call(*arguments):
        started = time.thread_time()
        result = function(*arguments)
        seconds.append(time.thread_time() - started)
        return result

    return call


def shipped(simulations=None):
    player = cd.load_player("go", path=os.environ.get("GO_NETWORK"), simulations=simulations)
    searches, network = [], []
    player.move("start")  # Compiling is not timed.
    player.pairs_at_once = 1
    player.network.frozen, player.search = timed(player.network.frozen, network), timed(player.search, searches)
    print(f"With {player.simulations} simulations it wins {wins(player, gnu_go(10))} against GNU Go at level 10")
    print(f"{sum(searches) / len(searches):.2f} CPU s a move, and at most {max(searches):.2f}")
    print(f"{1 - sum(network) / sum(searches):.1%} of that outside the network")


def no_search():
    player = cd.load_player("go", path=os.environ.get("GO_NETWORK"), simulations=0)
    print(f"With no search it wins {wins(player, gnu_go(10))} against GNU Go at level 10")


def trained(name, **options):
    FOLDER.mkdir(exist_ok=True)
    if not (file := FOLDER / f"{name}.safetensors").exists():
        cd.games.self_play("go", out=file, **options)
    return file


def stages():
    FOLDER.mkdir(exist_ok=True)
    if not (expert := FOLDER / "expert.sgf").exists():
        cd.games.duel("go", gnu_go(1), gnu_go(1), games=1000, record=expert)
    imitation = trained("imitation", expert=expert, games=1, params={"reuse": 0})
    both = trained("both", expert=expert, seconds=STAGE_SECONDS)
    for file in (imitation, trained("self-play", seconds=STAGE_SECONDS), both):
        alone, searching = (wins(f"{file}:{simulations}", gnu_go(1)) for simulations in (0, 200))
        print(f"{file.stem}, against GNU Go at level 1: {alone} alone, {searching} with 200 simulations", flush=True)


def pgx(sizes):
    import go_peer

    peer, ours = go_peer.train(2 * STAGE_SECONDS, *sizes), trained("self-play", seconds=STAGE_SECONDS)
    for simulations in (0, 32):
        print(f"With {simulations} simulations each, caudate wins {wins(f'{ours}:{simulations}', peer(simulations))}")
        print(f"Against random moves, pgx wins {wins(peer(simulations), 'random')}", flush=True)


if __name__ == "__main__":
    workloads = {"shipped": shipped, "long-search": partial(shipped, 2400), "no-search": no_search}
    races = {name: partial(pgx, sizes) for name, sizes in PEER_SIZES.items()}
    timing.main(workloads | {"stages": stages} | races, __doc__)
