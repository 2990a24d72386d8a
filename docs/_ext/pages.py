"""Adds what only the site needs to pages that are plain Markdown: the navigation, and the tutorials' code cells."""

import re

from sphinx.application import Sphinx

NOTEBOOK_HEADER = "---\nfile_format: mystnb\nkernelspec: {name: python3}\n---\n"


def navigation(index: str) -> str:
    """A section of the sidebar for each table of pages in the index."""
    trees = []
    for caption, section in re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", index, re.MULTILINE):
        if pages := re.findall(r"^\| \[.*?\]\((.*?)\.md\)", section, re.MULTILINE):
            trees.append("\n".join(["", "```{toctree}", ":hidden:", f":caption: {caption}", "", *pages, "```", ""]))
    return "".join(trees)


def adapt(app: Sphinx, page: str, source: list[str]) -> None:
    if page == "index":
        source[0] += navigation(source[0])
    elif page.startswith("tutorials/"):
        cells = source[0].replace("```python\n", "```{code-cell} ipython3\n")
        # Without path:, a link to the notebook would lead back to this page.
        source[0] = NOTEBOOK_HEADER + re.sub(r"\((\w+\.ipynb)\)", r"(path:\1)", cells)


def setup(app: Sphinx) -> None:
    app.connect("source-read", adapt)
