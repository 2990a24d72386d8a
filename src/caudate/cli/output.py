"""How a command hands over its result: a summary or JSON on standard output, and on request a folder."""

import functools
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from caudate.cli.options import Json, Overwrite

if TYPE_CHECKING:
    from caudate.core.result import Result

Out = Annotated[
    Path | None, typer.Option("--out", metavar="FOLDER", help="Save CSV tables, run.json and report.html here.")
]


def reporting(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give --out, --overwrite and --json to a command that returns a result. The folder is checked before the work."""

    @functools.wraps(command, assigned=("__module__", "__name__", "__doc__"), updated=())
    def report(*, out: Out = None, overwrite: Overwrite = False, as_json: Json = False, **options: Any) -> "Result":
        from caudate.core.saving import check_folder

        if out is not None:
            check_folder(out, overwrite=overwrite)
        result = command(**options)
        try:
            saved = out and result.save(out, overwrite=overwrite)
        finally:
            show(result, as_json)  # Last, since a closed pipe must not stop the save, nor a full disk the summary.
        if saved:
            note(f"Saved the tables and the report: {saved / 'report.html'}")
        return result

    return with_options(command, report)


def with_options(command: Callable[..., Any], wrapper: Callable[..., Any]) -> Callable[..., Any]:
    """The wrapper, showing the command's options followed by its own."""
    own = inspect.signature(command).parameters.values()
    *shared, _ = inspect.signature(wrapper, follow_wrapped=False).parameters.values()
    wrapper.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    wrapper.__annotations__ = {each.name: each.annotation for each in [*own, *shared]}
    return wrapper


def show(result: "Result", as_json: bool = False) -> None:
    print(result.to_json() if as_json else result.summary(), flush=True)


def note(message: str) -> None:
    """Tell the user something that is not the result."""
    print(message, file=sys.stderr)
