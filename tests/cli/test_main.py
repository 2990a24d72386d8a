import os
import subprocess
import sys

import pytest

from caudate import InputError
from caudate.cli.commands import COMMANDS
from caudate.cli.options import assignments


def test_help_imports_nothing_heavy():
    program = "import sys; from caudate.cli import main; main(['--help']); print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert all(name.split()[0] in done.stdout for name in COMMANDS)
    assert not {"numba", "numpy", "pandas", "scipy", "matplotlib", "gymnasium", "rich"} & set(done.stderr.split())


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(cli, command):
    assert cli.succeeds(*command.split(), "--help").startswith(f"Usage: caudate {command} ")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("slove t-maze", "Did you mean 'solve'?"),
        ("solve", "Missing argument 'TASK'"),
        ("solve t-maze --gama 1", "--gamma"),
        ("solve t-maze --gamma high", "--gamma"),
        ("solve t-mase", "did you mean 't-maze'?"),
        ("solve missing.csv", "missing.csv"),
    ],
)
def test_bad_input_gets_one_line(cli, line, message):
    assert message in cli.refuses(*line.split())


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (PermissionError(13, "Permission denied", "a.csv"), "caudate: a.csv: Permission denied\n"),
        (OSError(28, "No space left on device"), "caudate: No space left on device\n"),
        (InputError("two\nlines"), "caudate: two lines\n"),
        (MemoryError(), "caudate: there is not enough memory for this request\n"),
    ],
)
def test_failures_of_the_system_get_one_line(cli, monkeypatch, error, message):
    def fail(arguments):
        raise error

    monkeypatch.setattr("caudate.cli.invoke", fail)
    assert cli.refuses("anything") == message


def test_a_used_folder_is_refused_before_the_work(cli, tmp_path):
    (tmp_path / "mine.csv").touch()
    assert "already holds files" in cli.refuses("solve", "no-such-task", "--out", ".")


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_closed_pipe_is_no_error_message(monkeypatch, unbuffered):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([sys.executable, "-m", "caudate", "--version"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def test_assignments_are_typed():
    given = ["alpha=0.1, 0.2", " n = 5 ", "on=True", "trace=true-online", "rate=1e-3", "prior=normal(0, 1)"]
    expected = {"alpha": [0.1, 0.2], "n": 5, "on": True, "trace": "true-online", "rate": 0.001, "prior": "normal(0, 1)"}
    assert repr(assignments(given)) == repr(expected)


@pytest.mark.parametrize("given", [["alpha"], ["=1"], ["alpha="], ["a=1,"], ["a=1,b=2"], ["a=1", "a=2"]])
def test_a_malformed_assignment_is_refused(given):
    with pytest.raises(InputError, match="--set"):
        assignments(given)
