"""Splitting an SGF file into its games, whatever its encoding, and going on past a broken one."""

import codecs
import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from sgfmill import sgf_grammar

from caudate.core.files import check_readable

Tree = sgf_grammar.Coarse_game_tree

_START = re.compile(rb"\(\s*;")
# A variation starts as a game does, but only a game's first node has these properties.
_ROOT = re.compile(rb"\(\s*;\s*(?:[A-Za-z]*\[(?:[^\\\]]|\\.)*\]\s*)*?(?:GM|FF|SZ)\[", re.DOTALL)
# A value that was cut off runs on to the end of the next game's first value.
_RUNS_ON = re.compile(rb"\(\s*;\s*[A-Z]{2}\[[^\]]*\Z")
_DECLARED = re.compile(rb"CA\[([-\w]+)\]")


class BrokenGameError(ValueError):
    """What is wrong with a game's syntax."""


def game_trees(path: Path) -> list[Tree | BrokenGameError]:
    """Each game's tree, or its fault."""
    check_readable(path, expansion=1000)
    tried = []
    for content in _readings(path.read_bytes()):
        trees = list(_split(content))
        if trees and not any(isinstance(tree, BrokenGameError) for tree in trees):
            return trees
        tried.append(trees)
    return max(tried, key=lambda trees: sum(isinstance(tree, Tree) for tree in trees))


def _readings(content: bytes) -> Iterator[bytes]:
    """The content as UTF-8, likeliest first. In Shift JIS, GBK and Big5 a character may end in the byte of ] or \\."""
    encodings = ["utf-8"]
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    elif content.decode(errors="ignore").encode() != content:
        encodings = [*(name.decode() for name in _DECLARED.findall(content)[:1]), "latin-1", "gb18030"]
    for encoding in encodings:
        with contextlib.suppress(LookupError, UnicodeError):
            yield content.decode(encoding, "replace").encode()


def _split(content: bytes) -> Iterator[Tree | BrokenGameError]:
    found = _START.search(content)
    while found:
        tokens, end = sgf_grammar.tokenise(content, found.start())
        try:
            if any(_RUNS_ON.search(token) for _, token in tokens):
                raise ValueError("a value is cut off")
            yield sgf_grammar.parse_sgf_game(content[found.start() : end])
            found = _START.search(content, end)
        except ValueError as error:
            yield BrokenGameError(error)
            found = _ROOT.search(content, found.end())
