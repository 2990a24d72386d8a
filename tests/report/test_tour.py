import _thread
import base64
import importlib
import json
import multiprocessing
import os
import shlex
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from legibility import faults
from shells import unportable

from caudate import WorkerError
from caudate.cli.commands import invoke
from caudate.report.tour import CHAPTERS, SECTIONS
from caudate.report.tour.narration import Tour
from caudate.report.tour.processes import map_in_processes


class LegibleTour(Tour):
    def figure(self, plot, caption=None):
        assert not hasattr(plot, "figure") or faults(plot.figure()) == []
        super().figure(plot, caption)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*SECTIONS, *(f"textbook.{name}" for name in CHAPTERS)])
def test_the_printed_commands_make_the_figures_shown(name, tmp_path, monkeypatch):
    def as_printed(arguments):
        program, *printed = shlex.split(tour.blocks[-1]["text"])
        assert program == "caudate"
        assert not unportable(tour.blocks[-1]["text"])
        offered = {block["name"]: block["data_url"] for block in tour.blocks if block["kind"] == "file"}
        for file in (word for word in printed if word.endswith(".csv")):
            assert base64.b64decode(offered[file].partition(",")[2]) == Path(file).read_bytes()
        return invoke(printed)

    monkeypatch.chdir(tmp_path)
    tour = LegibleTour(as_printed)
    importlib.import_module(f"caudate.report.tour.{name}").section(tour)

    assert tour.blocks[0]["kind"] == "heading"
    assert any(block.get("command") for block in tour.blocks)
    reports = "".join(report.read_text(encoding="utf-8") for report in tmp_path.rglob("report.html"))
    for block in tour.blocks:
        if block["kind"] == "figure":
            assert f'data-name="{block["name"]}"' in reports


def test_the_tour_replaces_its_own_page_but_not_an_edited_one(cli):
    page = Path("caudate-tour/report.html")
    assert page.resolve().as_uri() in cli.succeeds("tour", "planning")
    first = page.read_bytes()
    Path("caudate-tour/notes.txt").write_text("mine")
    assert page.samefile(cli.json("tour", "planning")["report"])
    assert page.read_bytes() == first
    assert Path("caudate-tour/notes.txt").read_text() == "mine"

    page.write_bytes(first + b"my remarks")
    assert "--overwrite" in cli.refuses("tour", "planning")
    assert page.read_bytes().endswith(b"my remarks")


@pytest.mark.slow
def test_the_tour_keeps_its_kernels_in_a_cache_with_a_relative_name(tmp_path):
    environment = os.environ | {"CAUDATE_CACHE_DIR": "cache"}
    subprocess.run([sys.executable, "-m", "caudate", "tour", "control"], cwd=tmp_path, env=environment, check=True)
    assert list((tmp_path / "cache" / "kernels").iterdir())


def test_the_tour_does_not_replace_another_result(cli):
    cli.succeeds("solve", "t-maze", "--out", "caudate-tour")
    assert "--overwrite" in cli.refuses("tour")


@pytest.mark.slow
def test_sections_written_by_several_processes_keep_their_order(cli):
    cli.succeeds("tour", "bandits", "planning", "--workers", 2, "--out", "two")
    cli.succeeds("tour", "planning", "bandits", "--workers", 1, "--out", "one")
    assert json.loads(Path("two/run.json").read_text())["settings"] == {"sections": ["planning", "bandits"]}
    assert Path("two/report.html").read_bytes() == Path("one/report.html").read_bytes()


@pytest.mark.slow
def test_sections_outnumber_processes():
    assert map_in_processes(str.upper, list("abcde"), 2, float) == list("ABCDE")


@pytest.mark.slow
def test_a_sections_error_or_the_death_of_its_process_ends_the_tour():
    with pytest.raises(ValueError, match="invalid literal"):
        map_in_processes(int, ["1", "x"], 2, float)
    with pytest.raises(WorkerError, match="died"):
        map_in_processes(os._exit, [9, 9], 2, float)
    assert not multiprocessing.active_children()


@pytest.mark.slow
def test_ctrl_c_ends_the_tours_processes():
    def press_soon(amount):
        threading.Timer(0.2, _thread.interrupt_main).start()  # As on Windows, this wakes no thread that waits.

    began = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        map_in_processes(time.sleep, [0.01, 200], 2, press_soon)
    assert time.monotonic() - began < 100
    assert not multiprocessing.active_children()


def test_a_misspelt_section_is_refused(cli):
    assert "did you mean 'planning'?" in cli.refuses("tour", "planing")
