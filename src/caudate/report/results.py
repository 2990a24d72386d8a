"""A result as a figure, as a notebook cell and as a report."""

from __future__ import annotations

import importlib
import importlib.util
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from caudate.core.errors import InputError, unknown_name
from caudate.core.provenance import versions
from caudate.core.saving import RECORD
from caudate.core.words import Summary, joined
from caudate.report.drawing.plot import Picture, Plot
from caudate.report.page import Page, render

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from caudate.core.result import Result


def _figures_module(result: Result) -> Any:
    """The module that is named after the result's kind. Only a user's own result may lack one."""
    name = f"caudate.report.figures.{result.kind}"
    is_known = type(result).__module__.startswith("caudate.") or importlib.util.find_spec(name)
    return importlib.import_module(name) if is_known else None


def plots(result: Result) -> Iterator[Plot | Picture]:
    """The result's figures."""
    if module := _figures_module(result):
        yield from module.plots(result)


def find_plot(result: Result, name: str | None = None) -> Plot | Picture:
    """The figure called `name`, or else the main one."""
    names = []
    for each in plots(result):
        if name in (None, each.name):
            return each
        names.append(each.name)
    raise unknown_name("figure", name, names) if names else InputError("this result has no figures")


def plot(result: Result, name: str | None) -> Figure:
    from matplotlib import pyplot

    found = find_plot(result, name)
    if isinstance(found, Picture):
        raise InputError(f"{found.name!r} is not a Matplotlib figure; save the result to see it in the report")
    return found.figure(pyplot.figure)


def notebook_view(result: Result) -> str:
    main = next(plots(result), None)
    return render("notebook.html", summary=result.summary(), picture=main and main.picture())


def write_report(result: Result, tables: dict[str, pd.DataFrame], path: Path) -> None:
    summary = result.summary()
    title, *details = summary.lines if isinstance(summary, Summary) else summary.split("\n")
    page = Page(title.rstrip(".:"))
    if type(result).__module__.startswith("caudate."):
        page.summary(joined(details))
    elif any(details):  # A user's own summary may be laid out with spaces.
        page.code("\n".join(details).strip("\n"))
    try:
        for each in plots(result):
            page.figure(each)
        if add_details := getattr(_figures_module(result), "add_details", None):
            add_details(result, page)
    except Exception as error:  # A figure that fails must not stop the tables from being saved.
        warnings.warn(f"a figure could not be drawn: {error!r}", RuntimeWarning, stacklevel=1)
        page.say(f"A figure could not be drawn ({error!r}). The tables are complete.")
    if tables:
        page.heading("Tables")
    for name, table in tables.items():
        page.table(table, f"{name}.csv", folded=True)
    page.heading("How this was made")
    page.say(f"`{RECORD}`, beside this page, holds the same record in full.")
    page.facts({**result.settings, "versions": ", ".join(map(" ".join, versions().items()))})
    path.write_bytes(page.html().encode())
