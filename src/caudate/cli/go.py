"""`gtp`: a Go player for other programs to use."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from caudate.cli.options import count_option


def gtp(
    path: Annotated[
        Path | None, typer.Option("--network", metavar="FILE", help="Play with this network, not the shipped one.")
    ] = None,
    simulations: Annotated[int | None, count_option("The most for each move.  [default: 600]")] = None,
    resign: Annotated[bool, typer.Option(help="Whether to give up a hopeless game.")] = True,
) -> None:
    """Play Go by the Go Text Protocol, on standard input and output."""
    from caudate.games.catalogue import load_player
    from caudate.games.go.gtp import serve
    from caudate.games.search.player import SIMULATIONS

    player = load_player("go", path=path, simulations=SIMULATIONS if simulations is None else simulations)
    for response in serve(player, (line.decode(errors="replace") for line in sys.stdin.buffer), resign):
        print(response, end="", flush=True)
