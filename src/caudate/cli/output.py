"""How a command hands over its result: a summary or JSON on standard output, and on request a folder."""

import inspect
import itertools
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from caudate.cli.options import Command, Json, Overwrite, with_options
from caudate.cli.spelling import translate
from caudate.core.errors import InputError
from caudate.core.files import FileInUseError, OwnFileError, real_path, user_path

if TYPE_CHECKING:
    from caudate.core.result import Result

Out = Annotated[
    Path | None, typer.Option("--out", metavar="FOLDER", help="Save CSV tables, run.json and report.html here.")
]


def reporting(command: Command) -> Command:
    """Add --out, --overwrite and --json to a command that returns a result. The folder is checked before the work.

    A command that also writes a file, its `record`, declares `overwrite` for itself.
    """
    records = "overwrite" in inspect.signature(command).parameters

    def report(*, out: Out = None, overwrite: Overwrite = False, as_json: Json = False, **options: Any) -> "Result":
        from caudate.core.saving import check_folder

        if out is not None:
            check_folder(out, overwrite=overwrite)
        if records:
            _check_record_outside(options["record"], out)
            options["overwrite"] = overwrite
        result = command(**options)
        try:
            saved = out and _save(result, out, overwrite, options)
        finally:
            # Saving comes first, in case printing fails; the summary is printed even if saving fails.
            show(result, as_json)
        if saved:
            note(f"Saved the tables and the report: {saved / 'report.html'}")
            _note_other_files(saved)
        return result

    return with_options(command, report)


def _save(result: "Result", out: Path, overwrite: bool, options: dict[str, Any]) -> Path:
    """Save the result; in a folder beside `out` if a file there is an input, or is open in another program."""
    from caudate.core.saving import check_not_inputs, untouched_files

    try:
        # The settings do not name every input: an agent that was tested would go with the result that trained it.
        check_not_inputs(user_path(out), untouched_files(user_path(out)) - set(result.attachments()), options)
        return result.save(out, overwrite=overwrite)
    except (FileInUseError, OwnFileError) as error:
        folder = real_path(out)
        spare = next(each for number in itertools.count(2) if not (each := Path(f"{folder}-{number}")).exists())
        result.save(spare)
        in_use = isinstance(error, FileInUseError) and f"{error.filename} is open in another program"
        raise InputError(f"{in_use or str(error).partition(';')[0]}, so the new result is in {spare}") from None


def _note_other_files(folder: Path) -> None:
    """What stayed may be an edited table of an earlier result."""
    from caudate.core.saving import RECORD, untouched_files

    own = {RECORD, *(Path(name).parts[0] for name in untouched_files(folder))}
    if others := sorted(each.name for each in folder.iterdir() if each.name not in own and each.name[0] != "."):
        note(f"Also there, and no part of this result: {', '.join(others[:8])}{', ...' * (len(others) > 8)}")


def _check_record_outside(record: Path | None, out: Path | None) -> None:
    """A record inside --out would leave that folder occupied when the result is saved."""
    if record and out and real_path(record).is_relative_to(real_path(out)):
        raise InputError("--record must lie outside --out")


@contextmanager
def noting_checkpoint(out: Path | None) -> Iterator[None]:
    """If the training in this block is interrupted, say where it can go on from."""
    from caudate.networks.training import checkpoint_of

    try:
        yield
    except KeyboardInterrupt:
        if out and (checkpoint := checkpoint_of(out)).exists():
            note(f"The run so far is in {checkpoint}; the same command goes on from there.")
        raise


def show(result: "Result", as_json: bool = False) -> None:
    print(result.to_json() if as_json else _summary(result), flush=True)


def _summary(result: "Result") -> str:
    """The result's summary, with the keywords in its warnings spelt as options. Other text is left as it is."""
    summary = result.summary()
    for each in (result, *getattr(result, "fits", {}).values()):
        for warning in getattr(each, "warnings", ()):
            summary = summary.replace(warning, translate(warning))
    return summary


def note(message: object) -> None:
    """Tell the user something that is not the result."""
    print(message, file=sys.stderr)
