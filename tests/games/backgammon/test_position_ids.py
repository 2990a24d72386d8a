"""Seeded properties of backgammon positions as text."""

import base64
import string

import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

import caudate as cd
from caudate.games.backgammon.positions import make_board, position_id, read_position

seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)
BAR = 24


@st.composite
def sides(draw):
    """The chequers of the side on roll and of its opponent, each on its own points 1 to 24 and its bar."""
    mover = draw(st.lists(st.integers(0, BAR), min_size=1, max_size=15))
    free = [place for place in range(BAR) if 23 - place not in mover]
    opponent = draw(st.lists(st.sampled_from([*free, BAR]), min_size=1, max_size=15))
    counts = [np.bincount(side, minlength=25).tolist() for side in (mover, opponent)]
    assume(not all(side[BAR] and min(side[:6]) > 1 for side in counts))
    return counts


def gnu_id(mover, opponent):
    """As in the technical notes of GNU Backgammon's manual."""
    bits = [bit for count in opponent + mover for bit in [1] * count + [0]]
    return base64.b64encode(np.packbits(bits, bitorder="little").tobytes().ljust(10, b"\0")).decode()[:14]


def xgid(bottom, top, turn):
    """The top side's bar, the points as the bottom side numbers them, and the bottom side's bar."""
    upper, lower = "-" + string.ascii_uppercase, "-" + string.ascii_lowercase
    pairs = zip([0, *bottom], [*top[::-1], 0], strict=True)
    return f"XGID={''.join(upper[b] if b else lower[t] for b, t in pairs)}:0:0:{turn}:00:0:0:0:0:10"


@pytest.mark.slow
@seeded
@given(sides())
def test_any_board_is_read_back_from_every_notation(counts):
    mover, opponent = counts
    board = make_board(mover, opponent)
    assert position_id(board) == gnu_id(mover, opponent)
    for text in (gnu_id(mover, opponent), xgid(mover, opponent, 1), xgid(opponent, mover, -1)):
        np.testing.assert_array_equal(read_position(text)[0], board)


@pytest.mark.parametrize("form", ["{} {}", "GNUBGID: {}:{}", "Position ID: {}\n  Match ID   : {}"])
def test_a_match_id_is_read_as_people_paste_it(form):
    stakes = read_position(form.format("4HPwATDgc/ABMA", "8AmzAEAAGAAE")).stakes
    assert (stakes.length, stakes.score, stakes.opponent_score, stakes.crawford) == (5, 3, 4, True)
    with pytest.raises(cd.InputError, match="a Match ID of 12 characters"):
        read_position(form.format("4HPwATDgc/ABMA", "8AmzAEA"))


@seeded
@given(sides(), st.integers(0, 13), st.sampled_from([*string.ascii_letters, *"0189+/=: \né", "", "AA"]))
@example([[1] + [0] * 24] * 2, 3, "ı")  # A Turkish keyboard's i, which matches I when case is ignored.
def test_a_slip_is_refused_in_one_line_or_is_another_boards_own_id(counts, at, slip):
    right = gnu_id(*counts)
    text = right[:at] + slip + right[at + 1 :]
    try:
        outcome = position_id(read_position(text)[0])
    except cd.InputError as error:
        outcome = len(str(error).splitlines())
    assert outcome in (1, text)
