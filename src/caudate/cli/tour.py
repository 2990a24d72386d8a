"""The command `tour`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from caudate.cli.commands import invoke
from caudate.cli.options import Json, Overwrite, Workers

_SECTIONS = "Only these sections; or textbook, for Sutton and Barto's figures.  [default: all but textbook]"


def tour(
    sections: Annotated[list[str] | None, typer.Argument(metavar="SECTION...", help=_SECTIONS)] = None,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to write the page.")] = Path("caudate-tour"),
    workers: Workers = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write a narrated report that shows the command behind each figure."""
    from caudate.report.tour.guide import save_tour

    page = save_tour(invoke, out, sections or (), workers=workers, overwrite=overwrite).resolve()
    if as_json:
        print(json.dumps({"kind": "tour", "report": str(page)}))
    else:
        print(f"The tour is ready. Open it in a browser:\n{page.as_uri()}")
