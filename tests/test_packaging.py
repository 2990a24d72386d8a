"""What an installation with no extras can import."""

import ast
import re
import subprocess
import sys
import tomllib
from collections import Counter
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BROUGHT_BY = {"llvmlite": "numba", "werkzeug": "flask"}  # Each pins the release that it works with.


def imported():
    for file in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


def distribution(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def test_every_library_that_is_imported_is_a_declared_dependency():
    """The tools for testing bring many libraries with them, so no other test would miss one."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [
        each for name in ("bayes", "torch", "atari", "cluster") for each in project["optional-dependencies"][name]
    ]
    declared = {distribution(each) for each in project["dependencies"] + extras} | {"caudate", "distributed"}
    providers = {"cv2": ["opencv-python-headless"]} | dict(packages_distributions())  # It may not be installed.
    for module in {name.partition(".")[0] for name in imported()} - sys.stdlib_module_names:
        module = BROUGHT_BY.get(module, module)
        assert declared & set(map(distribution, providers.get(module, [module]))), module


def test_no_two_classes_share_a_name():
    sources = (file.read_text(encoding="utf-8") for file in (ROOT / "src").rglob("*.py"))
    names = Counter(name for source in sources for name in re.findall(r"^class (\w+)", source, re.MULTILINE))
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize("name", ["rules.td_error", "games.backgammon"])
def test_a_public_module_can_be_the_first_name_used(name):
    subprocess.run([sys.executable, "-c", f"import caudate; caudate.{name}"], check=True)
