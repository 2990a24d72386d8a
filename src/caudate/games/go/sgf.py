"""Games in the Smart Game Format, read and written by sgfmill."""

import contextlib
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
from sgfmill import sgf, sgf_grammar
from sgfmill.sgf_grammar import Coarse_game_tree as Tree

from caudate.core.checks import check_count, check_number
from caudate.core.errors import InputError
from caudate.core.files import check_readable, replacing, user_path
from caudate.games.go import rules
from caudate.games.go.notation import COLOURS, colour_letter, nearest_komi, played, resigned, write_score
from caudate.games.go.rules import BLACK, COLOUR, FORFEITED, KOMI, LEAD, PASSES, RESIGNED, SIZE, TURN, WHITE, header
from caudate.games.records import Turn

# In the wrong encoding, a text's last character can hide its closing bracket, and with that the next property.
_RUNS_ON = re.compile(rb"[\x80-\xff](\\\])?[\s;()]*[A-Z]{1,2}\[[^\]]*\Z")
_ROOT = re.compile(rb"(?=\(\s*;(?:\s*[A-Z]+\[[^\]]*\])*?\s*(?:FF|GM|SZ)\[)")
_ENCODING_ADVICE = "its text is not in the encoding that CA names; save it as UTF-8, with CA[UTF-8]"


def read_games(source: str | os.PathLike[str], size: int, komi: float) -> Iterator[list[Turn]]:
    """Yields the main line of each game of this size, in a file or in all the .sgf files under a folder.

    Broken games are left out, with one warning. A game whose recorded result is not the count of its last board ends as
    if the loser had resigned.
    """
    path, count = user_path(source), 0
    faults: list[InputError] = []
    for file in sorted(path.rglob("[!.]*.[sS][gG][fF]")) if path.is_dir() else [path]:
        with _collecting(faults):
            for number, text in enumerate(_game_texts(file), 1):
                with _collecting(faults), _naming(f"{file}, game {number}"):
                    if _sides(tree := _tree(text)) == {size} and (turns := _replay(game := _game(tree), komi)[0]):
                        count += 1
                        yield [*turns[:-1], turns[-1]._replace(move=_judged(game, turns[-1].move))]
    if not count:
        raise faults[0] if faults else InputError(f"{path} holds no games on {size} x {size}")
    if faults:
        message = f"broken games or files left out: {len(faults):,}, beside {count:,} read. First {faults[0]}"
        warnings.warn(message, stacklevel=1)


def last_position(file: str, size: int, komi: float) -> np.ndarray:
    """The end of the main line of a file's first game."""
    state = main_line(file, komi)[-1]
    if (found := header(state)[SIZE]) != size:
        raise InputError(f"{file} is not on {size} x {size}; name the game as go:size={found}")
    return state


def main_line(file: str, komi: float) -> list[np.ndarray]:
    """The state before each move of a file's first game, and then the last. `komi` serves if the file has none."""
    text = next(_game_texts(user_path(file)))
    with _naming(file):
        turns, last = _replay(_game(_tree(text)), komi)
    return [*(turn.state for turn in turns), last]


def write_games(records: Iterable[tuple[list[Turn], str, str]], handicap: int, path: Path) -> None:
    """Write one collection. A record is a game's turns, who took the first of them, and the opponent."""
    with replacing(path) as draft, draft.open("wb") as file:
        for turns, *names in records:
            black, white = names if header(turns[0].state)[TURN] == BLACK else names[::-1]
            last = turns[-1].move
            file.write(game_record(last, handicap, black, white, header(last)[LEAD] / 2).serialise())


def game_record(
    state: np.ndarray, handicap: int, black: str, white: str, lead: float | None, owners: np.ndarray | None = None
) -> sgf.Sgf_game:
    """The moves that led to a state. The result is a resignation, a forfeit, or else Black's `lead` if there is one.

    The points' `owners` are written as each side's territory, which marks the dead stones.
    """
    size, komi, loser, forfeited = header(state)[[SIZE, KOMI, RESIGNED, FORFEITED]].tolist()
    game, moves = sgf.Sgf_game(size), rules.history(state)
    for name, value in {"KM": komi / 2, "RU": "Chinese", "PB": black, "PW": white}.items():
        game.root.set(name, value)
    if loser:
        game.root.set("RE", f"{colour_letter(-loser).upper()}+{'F' if forfeited else 'R'}")
    elif lead is not None:
        game.root.set("RE", write_score(lead))
    if handicap:
        game.root.set("HA", handicap)
        game.root.set_setup_stones([_point(size, action) for _, action in moves[:handicap]], [])
    for colour, action in moves[handicap:]:
        game.extend_main_sequence().set_move(colour_letter(colour), _point(size, action))
    if owners is not None:
        for name, colour in (("TB", BLACK), ("TW", WHITE)):
            territory = np.flatnonzero((owners == colour) & (rules.points(state, COLOUR) != colour))
            game.get_last_node().set(name, {_point(size, action) for action in territory.tolist()})
    return game


@contextlib.contextmanager
def _collecting(faults: list[InputError]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        faults.append(error)


@contextlib.contextmanager
def _naming(place: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    except (ValueError, LookupError):
        raise InputError(f"{place} is not readable SGF: a move or value is malformed") from None


def _game_texts(path: Path) -> Iterator[bytes]:
    texts = _split_games(content := _as_utf_8(path))
    if (first := next(texts, None)) is None:
        advice = "; if it is in UTF-16, save it as UTF-8" * (b"\0" in content)
        raise InputError(f"{path} is not readable SGF: it holds no game{advice}")
    return chain([first], texts)


def _split_games(content: bytes, past_broken: bool = False) -> Iterator[bytes]:
    """A game ends where its parentheses close. If they never do, the next begins at a node with a root's property."""
    start = 0
    while (found := sgf_grammar.tokenise(content, start))[0]:
        tokens, end = found
        if not past_broken and tokens.count(("D", b"(")) > tokens.count(("D", b")")):
            yield from (text for part in _ROOT.split(content[start:]) for text in _split_games(part, past_broken=True))
            return
        yield content[start:end]
        start = end


def _tree(text: bytes) -> Tree:
    if not text.isascii() and any(_RUNS_ON.search(token) for _, token in sgf_grammar.tokenise(text)[0]):
        raise InputError(f"it is not readable SGF: {_ENCODING_ADVICE}")
    try:
        return sgf_grammar.parse_sgf_game(text)
    except ValueError as error:
        doubt = f", or {_ENCODING_ADVICE}" * (not text.isascii())
        raise InputError(f"it is not readable SGF: {error}{doubt}") from None


def _as_utf_8(path: Path) -> bytes:
    """A file, from the encoding that its CA names. sgfmill parses bytes, and in Shift JIS one may be a bracket."""
    check_readable(path, expansion=1000)
    tokens = sgf_grammar.tokenise(content := path.read_bytes())[0]
    named = next((value for token, (_, value) in pairwise(tokens) if token == ("I", b"CA")), b"")
    encoding = named.decode("latin-1").strip() or "latin-1"  # The format's default.
    try:
        return content.decode(encoding, "replace").encode()
    except (LookupError, ValueError):
        raise InputError(f"{path} is not readable SGF: CA[{encoding}] names no known encoding") from None


def _sides(tree: Tree) -> set[int]:
    """The board's width and height, which SZ gives as 9 or as 9:13."""
    written = tree.sequence[0].get("SZ", [b"19"])[0].decode()
    if not re.fullmatch(r"\s*[0-9]+(:[0-9]+)?\s*", written):
        raise InputError(f"the size {written!r} is not a number")
    return set(map(int, written.split(":")))


def _game(tree: Tree) -> sgf.Sgf_game:
    size, *other = _sides(tree)
    if other:
        raise InputError("its board is not square")
    tree.sequence[0]["SZ"] = [b"%d" % check_count("size", size, rules.MIN_SIZE, rules.MAX_SIZE)]
    return sgf.Sgf_game.from_coarse_game_tree(tree, override_encoding="utf-8")


def _replay(game: sgf.Sgf_game, komi: float) -> tuple[list[Turn], np.ndarray]:
    size, turns = game.get_size(), []
    if game.root.has_property("GM") and game.root.get("GM") != 1:
        raise InputError("it is not a game of Go")
    state = rules.empty_board(size, _komi(game.root, komi))
    for node in game.get_main_sequence():
        if node.has_setup_stones():
            state = _set_up(state, node)
        if node.has_property("PL"):
            rules.recount(state, COLOURS[node.get("PL")])
        letter, point = node.get_move()
        if letter is not None:
            if header(state)[TURN] != COLOURS[letter]:
                rules.recount(state := state.copy(), COLOURS[letter])
            turns.append(Turn(state, 0, played(state, COLOURS[letter], _action(size, point))))
            state = turns[-1].move.copy()
    return turns, state


def _action(size: int, point: tuple[int, int] | None) -> int:
    """sgfmill counts rows from the bottom, and has None for a pass."""
    return size * size if point is None else (size - 1 - point[0]) * size + point[1]


def _point(size: int, action: int) -> tuple[int, int] | None:
    return None if action == size * size else (size - 1 - action // size, action % size)


def _set_up(state: np.ndarray, node: sgf.Node) -> np.ndarray:
    """Add a node's stones as moves. No move takes a stone off, so a board that loses one is built afresh."""
    size, komi, turn = header(state)[[SIZE, KOMI, TURN]].tolist()
    before = rules.points(state, COLOUR)
    wanted = before.copy()
    for colour, stones in zip((BLACK, WHITE, 0), node.get_setup_stones(), strict=True):
        wanted[[_action(size, point) for point in stones]] = colour
    if rebuilt := (before != wanted)[before != 0].any():
        state, before = rules.empty_board(size, komi / 2), np.zeros_like(before)
    added = np.where(wanted != before, wanted, 0)
    for colour in (BLACK, WHITE):
        for action in sorted(np.flatnonzero(added == colour).tolist(), key=lambda each: (-(each // size), each)):
            state = played(state, colour, action)
    if rebuilt:
        rules.recount(state, turn)
    return state


def _komi(root: sgf.Node, default: float) -> float:
    """Fox writes hundredths, and Chinese records count stones, each worth two points: 375 and 3.75 both mean 7.5."""
    if not (text := _text(root, "KM")):
        return 0.5 if _text(root, "HA") not in ("", "0") else default
    if not re.fullmatch(r"[-+]?[0-9]*[.,]?[0-9]+", text):
        raise InputError(f"the komi {text!r} is not a number")
    komi = float(text.replace(",", "."))
    if abs(komi) > rules.MAX_KOMI or (abs(komi) >= 50 and "FOXWQ" in _text(root, "AP")):
        komi /= 50 if 200 < abs(komi) < 400 else 100
    elif abs(komi) < 4 and komi % 0.5 == 0.25:
        komi *= 2
    return nearest_komi(check_number("the komi", komi, -rules.MAX_KOMI, rules.MAX_KOMI))


def _text(root: sgf.Node, name: str) -> str:
    return b" ".join(root.get_raw_list(name)).decode().strip().upper() if root.has_property(name) else ""


def _judged(game: sgf.Sgf_game, state: np.ndarray) -> np.ndarray:
    """A game that the clock or a forfeit decided, or that has no winner against the count, is left unfinished."""
    recorded = re.sub(r"\.0+$|(?<=\.5)0+$", "", _text(game.root, "RE")).replace("DRAW", "0")
    counted = write_score(header(state)[LEAD] / 2) if header(state)[PASSES] >= 2 else None
    if recorded in ("", counted):
        return state
    if re.match(r"(B|BLACK|W|WHITE) *\+(?! *[TF])", recorded):
        return resigned(state, -COLOURS[recorded[0].lower()])
    header(state := state.copy())[PASSES] = 0
    return state
