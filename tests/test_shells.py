"""Every example can be pasted into bash, cmd and PowerShell."""

import ast
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from shells import unportable

import caudate as cd
from caudate.cli.commands import COMMANDS
from caudate.core.words import quoted

ROOT = Path(__file__).parents[1]
MANUAL = sorted([*ROOT.glob("docs/*.md"), *ROOT.glob("docs/tutorials/*.md")])
# The benchmarks that performance.md describes are for Linux.
PAGES = [page for page in [ROOT / "README.md", *MANUAL] if page.stem != "performance"]
SOURCES = [file for file in (ROOT / "src").rglob("*.py") if "tour" not in file.relative_to(ROOT).parts]
SINGLE_QUOTES = re.compile(r"(?<![\w}])'[^'\s][^']*'(?!\w)")


def examples(page):
    text = page.read_text(encoding="utf-8")
    blocks = [] if page.stem == "README" else re.findall(r"```(?:sh|bash|console)\n(.*?)```", text, re.DOTALL)
    spans = re.findall(r"`((?:caudate |pip |--)[^`]*)`", re.sub(r"```.*?```", "", text, flags=re.DOTALL))
    spans = [re.sub(r"\[[A-Z]+\]", "", " ".join(span.split())).replace("\\|", "|") for span in spans]
    return [line for block in blocks for line in block.splitlines()] + spans


@pytest.mark.parametrize(
    "command",
    ["a 'b | c'", "a b,c", "a b # c", "a \\", 'a "$b"', "a @b", 'a "!20A+"', 'a "%b%"', "a && b", "a b>1", "a b(1)"],
)
def test_the_check_notices_what_shells_disagree_on(command):
    assert unportable(command)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_manuals_examples(page):
    assert [example for example in examples(page) if unportable(example)] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_the_helps_examples(cli, command):
    text = " ".join(cli.succeeds(*command.split(), "--help").split())
    assert SINGLE_QUOTES.findall(text) == []
    assert [example for example in re.findall(r'"[^"]*"', text) if unportable(example)] == []
    assert re.findall(r"[a-z]+!?=[\w.]+,\S+", re.sub(r'"[^"]*"', "", text)) == []


def messages(files):
    """The text of every string in the source but docstrings, with X for each value that is filled in."""
    for file in files:
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
        skipped = {node.value for node in nodes if isinstance(node, ast.Expr)}
        skipped |= {part for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
        for node in (node for node in nodes if node not in skipped):
            if isinstance(node, ast.JoinedStr):
                yield "".join(part.value if isinstance(part, ast.Constant) else "X" for part in node.values)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value


def test_the_examples_in_messages():
    texts = list(messages(SOURCES))
    commands = [found for text in texts for found in re.findall(r"(?<=: )(?:caudate|pip) [^;]*", text)]
    options = [found for text in texts for found in re.findall(r'--[a-z-]+[ =](?!\()(?:"[^"]*"|[^\s"`;])+', text)]
    assert len(commands) > 3
    assert [each for each in commands if unportable(each)] == []
    assert [each for each in options if unportable(each.rstrip(".,:)"))] == []
    assert [text for text in texts if re.search(r"(as in|such as|write) '", text, re.IGNORECASE)] == []


def test_the_library_names_no_option_of_the_command_line():
    """Its messages use Python's spelling, which the command line translates."""
    library = [file for file in SOURCES if file.parent.name != "cli"]
    naming = {
        file.relative_to(ROOT / "src" / "caudate").as_posix()
        for file in library
        if any(re.search(r"(?<![\w-])--[a-zX]", text) for text in messages([file]))
    }
    # The command that a network's file records, and an example of another program's command.
    assert naming == {"games/training/result.py", "games/go/engines.py"}


@pytest.mark.interpreted
def test_a_design_may_have_a_space_after_its_exclamation_mark():
    spaced, close = (cd.condition("rescorla-wagner", f"!{space}20A+ / 10B-").tables() for space in (" ", ""))
    assert all(table.equals(close[name]) for name, table in spaced.items())


def test_the_readmes_commands_for_windows_are_one_quoted_line_each():
    """Windows PowerShell has no &&, so cmd runs the line. With -e, Python 3.11 fails under a folder such as José."""
    lines = re.findall(r"```bat\n(.*)\n```", (ROOT / "README.md").read_text(encoding="utf-8"))
    assert [line.rpartition("\\")[2] for line in lines] == ['caudate tour"', 'pytest -n auto -m quick"']
    assert all(re.fullmatch(r"""cmd /c "[^"'$`%/]+\"""", line) and " -e " not in line for line in lines)


@pytest.mark.parametrize("shell", ["bash", "cmd", "pwsh"])
def test_a_real_shell_passes_the_examples_on_as_they_are_meant(shell, tmp_path):
    if not shutil.which(shell) or (shell == "bash" and sys.platform == "win32"):
        pytest.skip(f"this system has no {shell} of its own")
    lines = {each for page in PAGES for each in examples(page) if re.search(r"[^\w ./-]", each) and '"' in each}
    lines = [*sorted(lines), " ".join(map(quoted, ["my file.txt", "a,b", "#A", "x>1", "w=(0)", "-1", "e=1:0.05"]))]
    (tmp_path / "echo.py").write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
    script = tmp_path / {"bash": "all.sh", "cmd": "all.bat", "pwsh": "all.ps1"}[shell]
    start = {"bash": "", "cmd": "@", "pwsh": "& "}[shell]
    script.write_text("".join(f'{start}"{sys.executable}" -S echo.py {line}\n' for line in lines))
    options = {"bash": [], "cmd": ["/c"], "pwsh": ["-NoProfile", "-ExecutionPolicy", "Bypass", "-File"]}[shell]
    printed = subprocess.check_output([shell, *options, script.name], cwd=tmp_path, text=True)
    assert list(map(json.loads, printed.splitlines())) == list(map(shlex.split, lines))


@pytest.mark.skipif(sys.platform == "win32", reason="the words are quoted for a POSIX shell")
@pytest.mark.parametrize("word", ["$HOME", "a`b", 'a"b', "a\\", "!20A+", "it's", ""])
def test_a_word_that_no_quotes_suit_everywhere_is_quoted_for_this_system(word):
    assert subprocess.check_output(f"printf %s {quoted(word)}", shell=True, text=True) == word
