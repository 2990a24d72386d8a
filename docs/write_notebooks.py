"""Writes each tutorial's notebook from its Markdown. Run it after changing one."""

import json
import re
from pathlib import Path

TUTORIALS = sorted(Path(__file__).with_name("tutorials").glob("*.md"))
KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def notebook(tutorial: Path) -> str:
    cells = []
    for number, text in enumerate(re.split(r"```python\n(.*?)```", tutorial.read_text(encoding="utf-8"), flags=re.S)):
        kind = (
            {"cell_type": "code", "execution_count": None, "outputs": []} if number % 2 else {"cell_type": "markdown"}
        )
        if lines := text.strip().splitlines(keepends=True):
            cells.append({**kind, "id": f"cell-{number}", "metadata": {}, "source": lines})
    content = {"cells": cells, "metadata": {"kernelspec": KERNEL}, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(content, indent=1, ensure_ascii=False, sort_keys=True) + "\n"


if __name__ == "__main__":
    for each in TUTORIALS:
        each.with_suffix(".ipynb").write_text(notebook(each), encoding="utf-8")
