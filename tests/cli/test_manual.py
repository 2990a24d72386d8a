import re
import shlex
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "commands.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("line", re.findall(r"^caudate .*", PAGE, re.MULTILINE))
def test_the_manuals_commands_run(cli, line):
    assert cli.succeeds(*shlex.split(line)[1:]).strip()


def test_the_manuals_figure_is_saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], {})
    assert Path("cliff.pdf").read_bytes().startswith(b"%PDF")
