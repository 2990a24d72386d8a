"""The manual's examples run, and what it points to exists.

Pages that need data or a browser are run by other tests, and the tutorials by the site's build.
"""

import re
import runpy
import shlex
from pathlib import Path

import pytest

import caudate as cd
from caudate.cli.commands import COMMANDS, build

ROOT = Path(__file__).parents[1]
TUTORIALS = sorted((ROOT / "docs" / "tutorials").glob("*.md"))
PAGES = {path.stem: path for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md"), *TUTORIALS]}


def text(page):
    return PAGES[page].read_text(encoding="utf-8")


def commands(source):
    return [shlex.split(line)[1:] for line in re.findall(r"^caudate .*", source, re.MULTILINE)]


def topics(containing=""):
    rows = re.findall(r"(?<=\| `)caudate [^`]*(?=` \| `test_)", text("topics"))
    return "\n".join(row for row in rows if re.search(containing, row))


EXAMPLES = {page: text(page) for page in ["README", "simulating", "own-learner", "tasks", "brain"]} | {
    "commands": text("commands").split("## Long studies")[0],
    "fitting": text("fitting").split("## Comparing models")[1],
    "playing": text("playing").split("## Hints")[1],
    "topics": topics("ucb|car-rental|blackjack|double-q|--average"),
}


@pytest.mark.slow
@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_run(page, cli):
    exec("\n".join(re.findall(r"```python\n(.*?)```", EXAMPLES[page], re.DOTALL)), {"__name__": "__main__"})
    for words in commands(EXAMPLES[page]):
        if "mice.csv" not in words:  # The reader's own file.
            assert cli.succeeds(*words).strip()


@pytest.mark.parametrize("page", sorted(PAGES))
def test_commands_parse_and_links_lead_somewhere(page):
    for words in commands(text(page) + (topics() if page == "topics" else "")):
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


def test_every_page_is_in_the_index():
    listed = re.findall(r"^\| \[.*?\]\((?:tutorials/)?([\w-]+)\.md\)", text("index"), re.MULTILINE)
    assert sorted(listed) == sorted(PAGES.keys() - {"README", "index"})


@pytest.mark.parametrize("reader", ["student", "researcher", "player"])
def test_the_readme_leads_to_a_tutorial_whose_notebook_is_current(reader):
    assert f"(docs/tutorials/{reader}.md)" in text("README")
    written = runpy.run_path(str(ROOT / "docs" / "write_notebooks.py"))["notebook"](PAGES[reader])
    assert written == PAGES[reader].with_suffix(".ipynb").read_text(encoding="utf-8")


def test_the_citation_has_this_version():
    assert f"version: {cd.__version__}" in (ROOT / "CITATION.cff").read_text(encoding="utf-8").splitlines()


def test_every_topic_names_a_test_that_exists():
    sources = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    named = re.findall(r"`(test_\w+)`", text("topics"))
    assert len(named) == len(commands(topics())) > 30
    assert [name for name in named if f"def {name}(" not in sources] == []


def test_the_catalogue_is_current():
    assert runpy.run_path(str(ROOT / "docs" / "write_catalogue.py"))["page"]() == text("catalogue")
