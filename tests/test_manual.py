"""The manual's examples run, and what it points to exists. Pages that need data or a browser are run elsewhere."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from caudate.cli.commands import COMMANDS, build

ROOT = Path(__file__).parents[1]
PAGES = {path.stem: path for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}


def text(page):
    return PAGES[page].read_text(encoding="utf-8")


def commands(page):
    lines = re.findall(r"^caudate .*|(?<=\| `)caudate [^`]*(?=` \| `test_)", text(page), re.MULTILINE)
    return [shlex.split(line)[1:] for line in lines]


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [
        "README",
        "commands",
        "simulating",
        "textbook",
        "own-learner",
        "observations",
        "solving",
        "tasks",
        "brain",
        "treatments",
        "cube",
    ],
)
def test_examples_run(page, cli):
    exec("\n".join(re.findall(r"```python\n(.*?)```", text(page), re.DOTALL)), {"__name__": "__main__"})
    for words in commands(page):
        if "data_experiment.csv" not in words:  # A published file, which the tests of reaction times fit.
            assert cli.succeeds(*words).strip()


@pytest.mark.parametrize("page", sorted(PAGES))
def test_commands_parse_and_links_lead_somewhere(page):
    for words in commands(page):
        command = build(list(COMMANDS))
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context("caudate", words).close()
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_page_is_in_the_readme():
    assert set(re.findall(r"\(docs/([\w-]+)\.md\)", text("README"))) == PAGES.keys() - {"README"}


def test_every_topic_names_a_test_that_exists():
    sources = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    named = re.findall(r"`(test_\w+)`", text("topics"))
    assert len(named) == len(commands("topics")) > 30
    assert [name for name in named if f"def {name}(" not in sources] == []


def test_the_catalogue_is_current():
    assert runpy.run_path(str(ROOT / "docs" / "write_catalogue.py"))["page"]() == text("catalogue")
