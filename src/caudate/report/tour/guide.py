"""Putting the tour's sections together and saving them."""

import contextlib
import multiprocessing
import signal
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from caudate.core.errors import unknown_name
from caudate.core.parallel import worker_count
from caudate.core.progress import progress
from caudate.core.saving import check_folder, save_folder, untouched_files
from caudate.report.page import Page
from caudate.report.tour import SECTIONS

if TYPE_CHECKING:
    from caudate.report.tour.narration import Invoke

REPORT = "report.html"
_MOST_PROCESSES = 4  # Each holds its own copy of Numba and Matplotlib, some 300 MB.
_WELCOME = """
    One idea runs from a rat in a maze, through dopamine neurons, to a program that teaches itself backgammon: learn
    from the error in a prediction of reward. This page follows that idea. Every figure on it was computed just now, on
    this machine, by the command printed above it. Run that command yourself, change a number, and open the
    `report.html` in the folder that `--out` names; the data behind the figures lie beside it as CSV tables."""


def save_tour(
    invoke: "Invoke", folder: Path, sections: Sequence[str] = (), *, workers: int | None = None, overwrite: bool = False
) -> Path:
    """Write these sections, or all, and give the page's path. An earlier tour that nobody has edited is replaced."""
    for name in set(sections) - set(SECTIONS):
        raise unknown_name("section", name, SECTIONS)
    names = [name for name in SECTIONS if name in sections or not sections]
    check_folder(folder, overwrite=overwrite or _holds_a_tour(folder))
    page = Page("A tour of reward learning in brains and machines")
    page.say(_WELCOME)
    written = {}
    with progress("Touring", len(names)) as advance, _mapping(min(worker_count(workers), len(names))) as each:
        for name, blocks in each(partial(_write_section, invoke), names):
            written[name] = blocks
            advance(1)
    page.blocks += [block for name in names for block in written[name]]
    writers = {REPORT: lambda path: path.write_text(page.html(), encoding="utf-8")}
    overwrite = overwrite or _holds_a_tour(folder)
    return save_folder(folder, writers, "tour", {"sections": names}, overwrite=overwrite) / REPORT


def _holds_a_tour(folder: Path) -> bool:
    return REPORT in untouched_files(folder.expanduser(), "tour")


def _write_section(invoke: "Invoke", name: str) -> Any:
    from caudate.report.tour.narration import write_section  # Only the processes that draw import Matplotlib.

    return write_section(invoke, name)


@contextlib.contextmanager
def _mapping(processes: int) -> Iterator[Callable[..., Any]]:
    """A `map` over processes, since compiling and drawing, the bulk of the tour's work, cannot share out by thread."""
    if processes <= 1:
        yield map
        return
    ignore_interrupt = partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
    with multiprocessing.get_context("spawn").Pool(min(processes, _MOST_PROCESSES), ignore_interrupt) as pool:
        yield pool.imap_unordered
