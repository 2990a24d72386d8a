"""The page on which a section of the tour is written."""

import base64
import contextlib
import io
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from caudate.core.result import Result
from caudate.core.words import quoted
from caudate.report.page import Page
from caudate.report.results import find_plot

Invoke = Callable[[Sequence[str]], Any]


class Tour(Page):
    def __init__(self, invoke: Invoke) -> None:
        super().__init__()
        self._invoke = invoke

    def run(self, command: str, out: str, option: str = "--out") -> Any:
        """Print a command, quoted to suit every shell, run it and return its result.

        `out` is the folder for a reader's own report. It is printed after `option`, but the tour need not write it.
        """
        words = shlex.split(command)
        command = " ".join(map(quoted, words))
        self.code(f"{command} {option} {out}", command=True)
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            return self._invoke(words[1:])

    def attach(self, file: Path) -> None:
        """Embed a CSV file that the commands read, for the reader to download."""
        self._add(
            "file", name=file.name, data_url=f"data:text/csv;base64,{base64.b64encode(file.read_bytes()).decode()}"
        )

    def show(self, result: Result, name: str | None = None, caption: str | None = None) -> None:
        """A result's figure called `name`, or else its main one."""
        self.figure(find_plot(result, name), caption)
