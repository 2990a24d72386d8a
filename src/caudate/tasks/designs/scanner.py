"""Reads a design's text a piece at a time, and words errors so that they point at the character."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from caudate.core.errors import InputError

_LOOKALIKES = str.maketrans("−–—‐‑\xa0\t→", "-----  >")
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?", re.IGNORECASE)
_SHOWN = 30


class Scanner:
    def __init__(self, text: str, name: str) -> None:
        self.text, self.name, self.at = re.sub(r"\r\n?", "\n", text).translate(_LOOKALIKES), name, 0

    def take(self, pattern: str, *, spaced: bool = True) -> re.Match[str] | None:
        """Step over the pattern if it comes next. `spaced` lets spaces come first."""
        if spaced:
            self.here()
        match = re.compile(pattern).match(self.text, self.at)
        if match:
            self.at = match.end()
        return match

    def need(self, pattern: str, wanted: str) -> re.Match[str]:
        if match := self.take(pattern):
            return match
        raise self.expected(wanted)

    def here(self) -> int:
        """The place of the next character that is not a space."""
        while self.text.startswith(" ", self.at):
            self.at += 1
        return self.at

    def expected(self, wanted: str) -> InputError:
        found = self.text[self.here() :][:1]
        return self.mistake(f"expected {wanted}, not {repr(found) if found.strip() else 'the end'}")

    def mistake(self, cause: str, at: int | None = None) -> InputError:
        at = self.at if at is None else at
        before, after = self.text[:at].rpartition("\n")[2], self.text[at:].partition("\n")[0]
        line = self.text.count("\n", 0, at) + 1
        place = f"line {line}, " * ("\n" in self.text.strip()) + f"character {len(before) + 1}"
        excerpt = "…" * (len(before) > _SHOWN) + before[-_SHOWN:] + "▶" + after[:_SHOWN] + "…" * (len(after) > _SHOWN)
        return InputError(f"{self.name}, {place}: {cause}: {excerpt!r}")

    @contextmanager
    def pointing_at(self, at: int) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise self.mistake(str(error), at) from None

    def settings(self, check: Callable[[str, Any], Any]) -> dict[str, Any]:
        """`[name=value, flag]`, if it comes next. A flag's value is None."""
        found: dict[str, Any] = {}
        if not self.take(r"\["):
            return found
        while True:
            at = self.here()
            name = self.need(r"[^\W\d][\w.]*", "the name of a setting")[0].casefold()
            word = self.need(r"[^\s,\]|/;]+", f"a value for {name}")[0] if self.take("=") else None
            if name in found:
                raise self.mistake(f"{name} is given twice", at)
            with self.pointing_at(at):
                found[name] = check(name, float(word) if word and _NUMBER.fullmatch(word) else word)
            if self.need(r"[,\]]", "a comma or ]")[0] == "]":
                return found
