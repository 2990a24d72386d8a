"""Putting the tour's sections together and saving them."""

import contextlib
import importlib
import os
import tempfile
from collections.abc import Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from caudate.core.errors import unknown_name
from caudate.core.files import user_path
from caudate.core.saving import check_folder, save_folder, untouched_files
from caudate.parallel.progress import progress, show_progress
from caudate.parallel.threads import worker_count
from caudate.report.page import Blocks, Page
from caudate.report.tour import CHAPTERS, SECTIONS
from caudate.report.tour.processes import map_in_processes

if TYPE_CHECKING:
    from caudate.report.tour.narration import Invoke

REPORT, TEXTBOOK = "report.html", "textbook"
_MOST_PROCESSES = 4  # Each holds its own copy of Numba and Matplotlib, some 300 MB.
_WELCOME = """
    One idea runs from a rat in a maze, through dopamine neurons, to a program that teaches itself backgammon: learn
    from the error in a prediction of reward. This page follows that idea."""
_TEXTBOOK_WELCOME = """
    These are examples from Sutton and Barto's Reinforcement Learning: An Introduction (second edition, 2018), with the
    book's settings and numbers of runs."""
_HOW_TO_READ = """
    Every figure here was computed just now, on this machine, by the command printed above it. Run that command
    yourself, change a number, and open the `report.html` in the folder that it names last; the data behind the figures
    lie beside it as CSV tables."""


def save_tour(
    invoke: "Invoke", folder: Path, sections: Sequence[str] = (), *, workers: int | None = None, overwrite: bool = False
) -> Path:
    """Write these sections, or all, and return the page's path. An earlier tour that nobody has edited is replaced."""
    for name in set(sections) - {*SECTIONS, TEXTBOOK}:
        raise unknown_name("section", name, [*SECTIONS, TEXTBOOK])
    names = [name for name in SECTIONS if name in sections or not sections]
    modules = names + [f"{TEXTBOOK}.{name}" for name in CHAPTERS if TEXTBOOK in sections]
    check_folder(folder, overwrite=True)  # Restores a tour that a killed process left half replaced.
    check_folder(folder, overwrite=overwrite or _holds_a_tour(folder))
    page = Page("A tour of reward learning in brains and machines" if names else "Sutton and Barto's figures, redrawn")
    page.say((_WELCOME if names else _TEXTBOOK_WELCOME) + _HOW_TO_READ)
    page.blocks += chain.from_iterable(_write_sections(invoke, modules, workers))
    names += [TEXTBOOK] * (TEXTBOOK in sections)
    writers = {REPORT: lambda path: path.write_bytes(page.html().encode())}
    overwrite = overwrite or _holds_a_tour(folder)
    return save_folder(folder, writers, "tour", {"sections": names}, overwrite=overwrite) / REPORT


def _holds_a_tour(folder: Path) -> bool:
    return REPORT in untouched_files(user_path(folder), "tour")


def _write_sections(invoke: "Invoke", names: Sequence[str], workers: int | None) -> list[Blocks]:
    """In several processes, since compiling and drawing, the bulk of the work, cannot be shared out among threads."""
    processes = min(worker_count(workers), len(names), _MOST_PROCESSES)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, progress("Touring", len(names)) as advance:
        write = partial(_write_section, invoke, Path(scratch))
        if processes > 1:
            return map_in_processes(write, names, processes, advance)
        written = []
        for name in names:
            written.append(write(name))
            advance(1)
        return written


def _write_section(invoke: "Invoke", scratch: Path, name: str) -> Blocks:
    """A section's commands run in an empty folder, where the later ones find the earlier ones' files."""
    from caudate.report.tour.narration import Tour  # Only the processes that draw import Matplotlib.

    if cache := os.environ.get("CAUDATE_CACHE_DIR"):  # A relative one would move into the empty folder.
        os.environ["CAUDATE_CACHE_DIR"] = str(Path(cache).absolute())
    tour = Tour(invoke)
    with contextlib.chdir(tempfile.mkdtemp(dir=scratch)), show_progress(False):
        importlib.import_module(f"caudate.report.tour.{name}").section(tour)
    return tour.blocks
