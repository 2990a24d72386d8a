"""Writes the pages in reference/: the public names with their docstrings, and the commands with their options."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from sphinx.application import Sphinx
from sphinx.ext.napoleon import GoogleDocstring

import caudate as cd
from caudate.cli.commands import COMMANDS, build

# A name of `cd` goes on the page of the subpackage that defines it.
TITLES = {
    "tasks": "Tasks and designs",
    "planning": "Exact solutions",
    "learners": "Learners",
    "rules": "cd.rules",
    "experiment": "Simulation, replay and conditioning",
    "data": "Reading data",
    "fitting": "Fitting and comparison",
    "deep": "Networks and agents",
    "games": "cd.games",
    "core": "Declarations, results and errors",
}
ELSEWHERE = {"training": "deep"}
# Functions make these, so their constructors' arguments are left out.
RETURNED = (cd.Result, cd.Trials, cd.Trace, cd.RecordedSignal, cd.Design, cd.Agent, cd.MDP)


def public_names(module: ModuleType = cd, prefix: str = "caudate") -> Iterator[tuple[str, str, Any]]:
    """Each name's page, its full name and its object."""
    for name in module.__all__:
        if inspect.ismodule(member := getattr(module, name)):
            yield from public_names(member, f"{prefix}.{name}")
        else:
            package = (member.__module__ if module is cd else prefix).split(".")[1]
            yield ELSEWHERE.get(package, package), f"{prefix}.{name}", member


def words_in_code(text: str) -> set[str]:
    return set(re.findall(r"\w+", " ".join(re.findall(r"```python.*?```|`[^`\n]+`", text, re.DOTALL))))


def public_members(cls: type, documented: set[str]) -> list[str]:
    """Those that the manual or the class's docstring names. The rest are for caudate's own use."""
    bases = [base for base in cls.__mro__ if base.__module__.startswith("caudate.")]
    exported = {member for _, _, member in public_names() if inspect.isclass(member)}
    own = [base for base in bases if base is cls or base not in exported]
    names = {name for base in own for name in [*vars(base), *inspect.get_annotations(base)] if name[0] != "_"}
    if cls is not cd.Result and issubclass(cls, cd.Result):
        names -= {"kind", "settings", *vars(cd.Result)}  # Described once, under Result.
    return sorted(names & (documented | words_in_code(cls.__doc__ or "")))


def entry(name: str, member: Any, documented: set[str]) -> str:
    short = name.rpartition(".")[2]
    if name != f"caudate.{short}" and inspect.isclass(member) and getattr(cd, short, None) is member:
        return f".. py:class:: {name}\n\n   The same as ``cd.{short}``.\n"
    if not inspect.isclass(member):
        return f".. auto{'function' if callable(member) else 'data'}:: {name}\n"
    lines = [f".. autoclass:: {name}{'()' if issubclass(member, RETURNED) else ''}"]
    if members := public_members(member, documented):
        lines += [f"   :members: {', '.join(members)}"]
    return "\n".join([*lines, ""])


def python_page(title: str, members: dict[str, Any], documented: set[str]) -> str:
    names = sorted(members, key=lambda name: (inspect.isclass(members[name]), name))
    overview = "".join(f"   ~{name}\n" for name in names)
    entries = "\n".join(entry(name, members[name], documented) for name in names)
    return f"{title}\n{'=' * len(title)}\n\n.. autosummary::\n   :nosignatures:\n\n{overview}\n{entries}"


def escaped(text: str) -> str:
    """Plain text as Markdown. What is in backticks stays code."""
    return re.sub(
        r"`[^`]*`|([\\*_|$<\[\]])", lambda found: f"\\{found[1]}" if found[1] else found[0], " ".join(text.split())
    )


def commands_page() -> str:
    lines, parser = ["# Command-line options", ""], build(list(COMMANDS))
    for name in COMMANDS:
        command = parser
        for word in name.split():
            command = command.commands[word]
        context = command.context_class(command, info_name=name)
        usage = " ".join(["caudate", name, *command.collect_usage_pieces(context)])
        lines += [f"## {name}", "", "```text", usage, "```", "", escaped(command.help), ""]
        lines += ["| Argument or option | Meaning |", "|---|---|"]
        for spelling, meaning in filter(None, (each.get_help_record(context) for each in command.params)):
            lines.append("| `" + spelling.replace("|", "\\|") + f"` | {escaped(meaning)} |")
        lines.append("")
    return "\n".join(lines)


def write_pages(app: Sphinx) -> None:
    manual = Path(app.srcdir)
    guides = [page for page in manual.glob("*.md") if page.stem not in ("architecture", "performance", "catalogue")]
    documented = set().union(*(words_in_code(page.read_text(encoding="utf-8")) for page in guides))
    grouped: dict[str, dict[str, Any]] = {page: {} for page in TITLES}
    for page, name, member in public_names():
        grouped[page][name] = member
    pages = {f"{page}.rst": python_page(TITLES[page], members, documented) for page, members in grouped.items()}
    (manual / "reference").mkdir(exist_ok=True)
    for name, text in (pages | {"commands.md": commands_page()}).items():
        (manual / "reference" / name).write_text(text, encoding="utf-8")


def list_pages(app: Sphinx, page: str, source: list[str]) -> None:
    if page == "reference":
        pages = [f"reference/{name}" for name in [*TITLES, "commands"]]
        source[0] += "\n".join(["", "```{toctree}", ":maxdepth: 1", "", *pages, "```", ""])


def read_sections(app: Sphinx, kind: str, name: str, member: Any, options: Any, lines: list[str]) -> None:
    """As the extension napoleon does, except that it takes the words before a colon in a property's line for a type."""
    lines[:] = GoogleDocstring(lines).lines()


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", write_pages)
    app.connect("autodoc-process-docstring", read_sections)
    app.connect("source-read", list_pages)
