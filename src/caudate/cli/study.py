"""--scheduler and --resume, for the commands whose work can be long."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from caudate.cli.options import Command, with_options
from caudate.cli.output import note
from caudate.core.errors import InputError
from caudate.core.exchange import PARTS
from caudate.core.files import real_path, user_path
from caudate.core.words import counted

if TYPE_CHECKING:
    from caudate.parallel.resume import PartialResults

_SCHEDULER = "Run on the Dask cluster whose scheduler is here, as in tcp://HOST:8786."
_RESUME = "Keep finished parts here, and use those already here.  [default: inside --out, until the result is saved]"
Scheduler = Annotated[str | None, typer.Option("--scheduler", metavar="ADDRESS", help=_SCHEDULER)]
Resume = Annotated[Path | None, typer.Option("--resume", metavar="FOLDER", help=_RESUME)]

GRACE_SECONDS = 5.0


def studying(command: Command) -> Command:
    """Add --scheduler and --resume to a `reporting` command."""

    def execute(*, executor: Scheduler = None, resume: Resume = None, **options: Any) -> Any:
        from caudate.parallel.execution import study

        parts = _parts(resume, options["out"])
        try:
            with study(executor, parts):
                result = command(**options)
        except KeyboardInterrupt:
            if parts and parts.files():
                note(f"The finished parts are in {parts.folder}; the same command goes on from them.")
            raise
        if parts and parts.reused:
            note(f"Used {counted(parts.reused, 'finished part')} from {parts.folder}")
        if parts and resume is None:
            parts.discard()
        return result

    return with_options(command, execute)


def _parts(resume: Path | None, out: Path | None) -> "PartialResults | None":
    from caudate.core.saving import check_folder
    from caudate.parallel.resume import PartialResults

    if resume is None:
        return None if out is None else PartialResults(user_path(out) / PARTS, GRACE_SECONDS)
    folder = check_folder(resume, overwrite=True)
    if out is not None and folder.resolve().is_relative_to(real_path(out)):
        raise InputError("--resume must lie outside --out; leave it out, and the parts are kept there until the end")
    return PartialResults(folder)
