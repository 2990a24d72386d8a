"""Dead stones, passing and resigning, by players with set expectations and by the shipped network."""

from types import SimpleNamespace

import numpy as np
import pytest
from legibility import check_figures

import caudate as cd
from caudate.games.go.endings import agreed_count, choose, is_hopeless
from caudate.games.go.notation import read_point, write_point

pytestmark = pytest.mark.slow
WALLS = "C1 D1 C2 D2 C3 D3 C4 D4 C5 D5"  # Black has 15 points on the left, and White 10 on the right.
# GNU Go 3.8 against itself, with some random moves, and its own final scores for Black.
GAMES = [
    (
        7.5,
        "H2 B5 E5 G6 G4 D6 E6 G5 E7 F6 F4 F8 E8 G8 C4 B7 B4 C7 B9 H4 H3 J5 F9 F5 G9 G2 F2 H9 E9 D7 H8 G3 F3 H7 J9 "
        "F7 J7 C2 H6 D8 D9 B3 A4 E4 D4 pass pass",
        73.5,
    ),
    (
        7.5,
        "G8 H8 E5 H7 G4 H5 B4 C7 C8 B8 D8 B6 H4 B9 C6 D7 E7 D6 B5 E6 F6 C5 C4 H9 G7 E8 G9 G6 E3 F5 C2 F4 H3 F3 G2 "
        "F2 E4 E2 G1 J2 H1 D4 D3 D5 D2 D1 C1 E1 A6 A7 H2 G5 pass A5 B2 A4 A3 A6 pass pass",
        -54.5,
    ),
]


def expecting(game, columns):
    """A player that expects these owners of the five columns, 1 being Black."""
    return SimpleNamespace(predict=lambda states: {"owners": game.mover(states[0]) * np.tile(columns, (1, 5))})


def reply(game, columns, moves, searched="A1", **options):
    """The move of a player whose search would play `searched`."""
    found = read_point(game.size, searched), 0.0
    return write_point(game.size, choose(expecting(game, columns), game.read(moves), lambda _: found, **options)[0])


@pytest.fixture(scope="module")
def shipped():
    pytest.importorskip("torch", reason="PyTorch comes with the torch extra")
    return cd.load_player("go", simulations=40)


@pytest.mark.slow
def test_a_hint_s_figures_are_legible(shipped):
    assert check_figures(shipped.hint("E5 C4 D3"))


def test_a_dead_stone_is_left_out_of_the_count():
    game = cd.games.Go(5, komi=0.5)
    count = agreed_count(expecting(game, [1, 1, 1, -1, -1]), game.read(f"{WALLS} pass A5"))
    assert (count.lead, np.flatnonzero(count.dead).tolist()) == (4.5, [0])


@pytest.mark.parametrize(
    ("komi", "moves", "columns", "passes"),
    [
        (0.5, WALLS, [1, 1, 1, -1, -1], True),
        (7.5, WALLS, [1, 1, 1, -1, -1], True),
        (0.5, WALLS, [0.2, 1, 1, -1, -1], False),  # The left is still in doubt.
        (0.5, f"{WALLS} pass A5", [1, 1, 1, -1, -1], False),  # Black would lose if A5 were counted as alive.
        (-9.5, f"{WALLS} pass A5", [1, 1, 1, -1, -1], True),
        (0.5, "B1 D1 B2 D2 B3 D3 B4 D4 B5 D5", [1, 1, 0, -1, -1], False),  # The middle is still to be filled.
    ],
)
def test_a_player_passes_only_with_nothing_to_gain(komi, moves, columns, passes):
    game = cd.games.Go(5, komi)
    assert reply(game, columns, moves) == ("pass" if passes else "A1")


def test_the_search_knows_of_a_pass_when_passing_too_would_lose_as_the_board_stands():
    game, seen = cd.games.Go(5, 0.5), []
    state = game.read(f"{WALLS} W A5 W pass")
    choose(expecting(game, [1, 1, 1, -1, -1]), state, lambda searched: seen.append(searched) or (1, 0.0))
    np.testing.assert_array_equal(seen, [state])


def test_dead_stones_are_left_only_by_a_trusting_pass_that_ends_the_game():
    game, columns = cd.games.Go(5, 0.5), [1, 1, 1, -1, -1]
    assert reply(game, columns, f"{WALLS} pass A5", trusting=True) == "A1"
    assert reply(game, columns, f"{WALLS} W A5 W pass") == "A1"
    assert reply(game, columns, f"{WALLS} W A5 W pass", trusting=True) == "pass"


@pytest.mark.parametrize(
    ("komi", "moves", "searched", "played"),
    [
        (0.5, "W pass", "B1", "pass"),
        (0.5, "W pass", "A1", "A1"),  # The point is in doubt.
        (0.5, "", "B1", "B1"),  # The opponent has not passed, so this may be a defence.
        (7.5, "W pass", "B1", "B1"),  # Black is behind, and may be preparing something.
        (7.5, "W pass B2 pass B3 pass", "B1", "pass"),
    ],
)
def test_a_doubt_elsewhere_is_no_reason_to_fill_territory(komi, moves, searched, played):
    assert reply(cd.games.Go(5, komi), [0.2, 1, 1, -1, -1], f"{WALLS} {moves}", searched) == played


@pytest.mark.parametrize("moves", ["pass", "E5 pass", "E5 C4 D3 C3 pass"])
def test_an_early_pass_is_answered_with_a_move(shipped, moves):
    """A pass would win each of these as the board stands, but no one would count so open a board."""
    assert write_point(9, choose(shipped, shipped.game.read(moves), shipped.best_action)[0]) != "pass"


@pytest.mark.parametrize(("komi", "moves", "lead"), GAMES)
def test_the_count_of_a_one_sided_game_is_gnu_gos(shipped, komi, moves, lead):
    assert agreed_count(shipped, cd.games.Go(komi=komi).read(moves)).lead == lead


def test_only_a_sure_loss_late_in_a_game_is_hopeless():
    game = cd.games.Go(5)
    early, late = game.read("C3"), game.read(f"{WALLS} A1 E1 A3 E3")
    assert [is_hopeless(early, -1), is_hopeless(late, -0.7), is_hopeless(late, -0.8)] == [False, False, True]
