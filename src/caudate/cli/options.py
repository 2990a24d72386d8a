"""The options that commands share, and the reading of NAME=VALUE."""

import ast
import inspect
import re
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import typer

from caudate.core.errors import InputError
from caudate.core.words import parsed

Command = Callable[..., Any]

Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Set a parameter; give it once for each.", show_default=False),
]
TaskSet = Annotated[
    list[str] | None,
    typer.Option("--task-set", metavar="NAME=VALUE", help="Set one of the task's settings.", show_default=False),
]
Task = Annotated[
    str,
    typer.Argument(metavar="TASK", help="A name from `caudate list`, gym:ID, a maze or table file, or FILE.py:NAME."),
]
Treat = Annotated[
    list[str] | None,
    typer.Option(
        "--treat",
        metavar="WORDS",
        help='A group to set beside an untreated control: "lesion PART", parkinson, levodopa, bursts=0.5, '
        '"stimulate at reward on trials 20-40". Give it once for each group.',
        show_default=False,
    ),
]
POLICY = "random, an action, one that the task names, a table of states and actions, or a function as FILE.py:NAME."
Seed = Annotated[int, typer.Option("--seed", metavar="N", help="The same seed gives the same result.")]
Workers = Annotated[int | None, typer.Option("--workers", metavar="N", help="Cores to use.  [default: all]")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what --out already holds.")]
OverwriteRecord = Annotated[bool, typer.Option("--overwrite", help="Replace what --out and --record already hold.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of the summary.")]

_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^()]*\))")


def with_options(command: Command, wrapper: Command, without: str = "") -> Command:
    """The wrapper, with the signature that Typer reads: the command's parameters, and then the wrapper's own.

    `without` names a parameter of the command that the wrapper supplies.
    """
    shown = {name: each for name, each in inspect.signature(command).parameters.items() if name != without}
    for name, each in inspect.signature(wrapper).parameters.items():
        if each.kind is not each.VAR_KEYWORD:
            shown.setdefault(name, each)
    wrapper.__signature__ = inspect.Signature(list(shown.values()))  # type: ignore[attr-defined]
    wrapper.__annotations__ = {name: each.annotation for name, each in shown.items()}
    wrapper.__doc__ = command.__doc__
    return wrapper


def option(metavar: str, meaning: str, *spelling: str) -> Any:
    """An option whose default is not shown. It is spelt as its parameter is, unless `spelling` is given."""
    return typer.Option(*spelling, metavar=metavar, help=meaning, show_default=False)


def count(text: str) -> int:
    """A whole number as people type large ones, such as 100000, 100_000 or 1e5: for `typer.Option(parser=count)`."""
    number = parsed(str(text))
    if isinstance(number, bool | str) or number % 1 != 0:
        raise typer.BadParameter(f"{text!r} is not a whole number.")
    return int(number)


def count_option(meaning: str, *spelling: str) -> Any:
    return typer.Option(*spelling, metavar="N", parser=count, help=meaning)


def assignments(given: Iterable[str] | None, option: str = "--set") -> dict[str, Any]:
    """Each NAME=VALUE as an item. A value is a number, true or false, or else text; commas make a list of them."""
    values: dict[str, Any] = {}
    for assignment in given or ():
        name, _, text = (part.strip() for part in assignment.partition("="))
        if name in values:
            raise InputError(f"{option} gives {name} twice")
        if name and option == "--task-set" and (text.startswith(tuple("[({'\"")) or text.casefold() == "none"):
            values[name] = _literal(name, text)
            continue
        items = listed(text)
        if not name or not all(items):
            raise InputError(f"{option} takes NAME=VALUE, as in alpha=0.1, not {assignment!r}")
        if any("=" in item.partition("(")[0] for item in items):
            raise InputError(f"{option} takes one NAME=VALUE, not {assignment!r}; give {option} once for each name")
        values[name] = [parsed(item) for item in items] if len(items) > 1 else parsed(text)
    return values


def _literal(name: str, text: str) -> Any:
    """A task's setting that is written as in Python: None, quoted text, a list, a tuple or a dictionary."""
    try:
        return None if text.casefold() == "none" else ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        raise InputError(
            f"--task-set cannot read {name}'s value {text}; write it as in Python, with text in quotes"
        ) from None


def listed(text: str) -> list[str]:
    """The items between commas; commas inside brackets do not count."""
    return [item.strip() for item in _COMMA_OUTSIDE_BRACKETS.split(text)]


def words(given: Iterable[str] | None) -> list[str]:
    """The items of an option that may be repeated, or given once with commas."""
    return [word for each in given or () for word in listed(each)]


def chosen_task(source: str, settings: Iterable[str] | None) -> Any:
    """The task that the TASK argument and --task-set describe."""
    from caudate.tasks.catalogue import load_task

    return load_task(source, **assignments(settings, "--task-set"))
