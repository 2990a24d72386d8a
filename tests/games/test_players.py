import dataclasses
import re
from pathlib import Path

import numpy as np
import pytest
from network_outputs import predict
from scipy import stats

import caudate as cd
from caudate.core.hashing import is_cacheable
from caudate.games import duel, load_game, named_player
from caudate.games.backgammon import legal_positions
from caudate.games.backgammon.rules import ROLLS
from caudate.games.catalogue import SHIPPED
from caudate.games.players import Minimax
from caudate.networks.files import load_network

START = "4HPwATDgc/ABMA"
BACKGAMMON, TIC_TAC_TOE = load_game("backgammon"), load_game("tic-tac-toe")


@pytest.fixture(scope="module")
def minimax():
    return Minimax(TIC_TAC_TOE)


def test_minimax_knows_the_facts_of_tic_tac_toe(minimax):
    """Of 5,478 positions 958 are final; the game is drawn; only the centre answers a corner."""
    assert (len(minimax.best), minimax.value(TIC_TAC_TOE.read("." * 9))) == (5478 - 958, 0)
    assert {minimax.move("X........", seed=seed) for seed in range(10)} == {4}


def test_the_shipped_tic_tac_toe_network_is_perfect(minimax):
    player = cd.load_player("tic-tac-toe")
    for key, optimal in minimax.best.items():
        state = np.frombuffer(key, np.int8).copy()
        assert TIC_TAC_TOE.play(state, 0, str(player.move(TIC_TAC_TOE.write(state)))).tobytes() in optimal


@pytest.mark.parametrize(
    ("position", "cause"),
    [
        ("X...O...", "nine of"),
        ("X...Z....", "nine of"),
        ("O........", "X moves first"),
        ("XXXOO.O..", "after X had won"),
        ("XXXOO....", "already over"),
    ],
)
def test_bad_tic_tac_toe_positions_are_refused(position, cause):
    with pytest.raises(cd.InputError, match=cause):
        cd.load_player("tic-tac-toe").move(position)


@pytest.mark.parametrize("plies", [0, 1, 2])
@pytest.mark.parametrize(("dice", "move"), [(31, "8/5 6/5"), (42, "8/4 6/4"), (61, "13/7 8/7"), (65, "24/13")])
def test_the_shipped_network_plays_the_book_openings(dice, move, plies):
    player = cd.load_player("backgammon", plies=plies)
    moves = player.hint(START, dice).moves
    assert (moves[0]["move"], moves[0]["position"], moves[0]["plies"]) == (move, player.move(START, dice), plies)
    assert sorted(each["position"] for each in moves) == sorted(legal_positions(START, dice))
    assert all(np.diff([each["equity"] for each in moves]) <= 0)


def test_the_kernels_of_a_built_in_game_are_cached_though_they_reach_intrinsics():
    assert is_cacheable(BACKGAMMON.kernels.list_moves.py_func)


def test_the_shipped_network_is_small_and_names_its_command():
    path = SHIPPED / "backgammon.safetensors"
    assert path.stat().st_size < 5e6
    assert load_network(path).notes["command"].startswith("caudate train backgammon")


def test_the_shipped_network_evaluates_positions_as_gnu_backgammon_does():
    gnubg = pytest.importorskip("gnubg_nn")
    player, generator, position, gaps = cd.load_player("backgammon"), np.random.default_rng(0), START, []
    for roll in BACKGAMMON.roll(2000, generator):
        best = player.hint(position, tuple(ROLLS[roll])).moves[0]
        position = best["position"] if BACKGAMMON.unfinished(BACKGAMMON.read(best["position"])[None]) else START
        if position != START:
            lose, lose_gammon, _, win_gammon, _ = gnubg.probabilities(gnubg.board_from_position_id(position), 0)
            gaps.append([best["win"] + lose - 1, best["win_gammon"] - win_gammon, best["lose_gammon"] - lose_gammon])
    assert (np.abs(gaps).mean(axis=0) < 0.015).all()


def test_incremental_updates_of_the_first_layer_match_a_full_forward_pass():
    player, moves = cd.load_player("backgammon"), BACKGAMMON.moves(BACKGAMMON.read(START), BACKGAMMON.read_roll(22))
    full_pass = predict(player.network, BACKGAMMON.encoded(moves, player.network.sizes[0]))
    np.testing.assert_allclose(player.probabilities(moves), full_pass, atol=2e-5)


@pytest.mark.parametrize("plies", [1, 2])
def test_look_ahead_is_the_mean_over_rolls_of_the_reply(plies):
    static, shallower, deeper = (cd.load_player("backgammon", plies=depth) for depth in (0, plies - 1, plies))
    rolls = [(one, two) for one in range(1, 7) for two in range(1, 7)]
    expected = np.mean([-shallower.equity(static.move(START, dice)) for dice in rolls])
    assert deeper.equity(START) == pytest.approx(expected, abs=1e-4)


def test_look_ahead_finds_the_exact_value_of_a_last_roll():
    """One chequer on the 6-point comes off with 27 rolls of 36; otherwise the opponent's last one does."""
    position, player = "XGID=------A-----------------a-:0:0:1:00:0:0:0:0:10", cd.load_player("backgammon", plies=2)
    assert player.equity(BACKGAMMON.write(BACKGAMMON.read(position))) == pytest.approx((27 - 9) / 36, abs=1e-6)
    assert player.equity(position) == pytest.approx(2 * (27 - 9) / 36, abs=1e-5)  # With the cube, it doubles.


def test_with_no_legal_move_the_turn_passes():
    passed = cd.load_player("backgammon").move("YAMAAAAAEAAAAA", (6, 5))
    np.testing.assert_array_equal(np.roll(BACKGAMMON.read(passed), 32), BACKGAMMON.read("YAMAAAAAEAAAAA"))


def test_the_same_dice_cancel_between_equal_players():
    match = duel("backgammon", "shipped", "shipped", games=40)
    assert match.points.all()
    assert not match.points.sum(axis=1).any()


def test_random_tic_tac_toe_gives_the_known_odds():
    """By enumeration, the side that begins wins 58.5% and loses 28.8%."""
    match = duel("tic-tac-toe", "random", "random", games=20_000)
    beginner = (match.points * [1, -1]).ravel()
    np.testing.assert_allclose([(beginner > 0).mean(), (beginner < 0).mean()], [0.585, 0.288], atol=0.012)
    np.testing.assert_allclose(match.interval, stats.ttest_1samp(match.points.mean(axis=1), 0).confidence_interval())


def test_workers_do_not_change_a_duel():
    one, two = (duel("tic-tac-toe", "shipped", "random", games=2000, workers=workers) for workers in (1, 2))
    np.testing.assert_array_equal(one.points, two.points)
    assert one.points.min() == 0


@pytest.mark.slow
def test_removing_luck_narrows_the_interval_about_the_same_mean():
    plain, fair = (duel("backgammon", "shipped:1", "shipped", games=24, remove_luck=flag) for flag in (False, True))
    np.testing.assert_array_equal(plain.points, fair.points)
    assert fair.standard_error < plain.standard_error / 2
    assert plain.interval[0] < fair.points_per_game < plain.interval[1]


def test_hint_and_duel_commands(cli):
    assert "1  8/5 6/5" in cli.succeeds("hint", "backgammon", START, "31", "--out", "hint")
    best = cli.json("hint", "tic-tac-toe", "xx./oo./...")["moves"][0]
    assert (best["move"], best["equity"], best["win"]) == ("2", 1, 1)
    drawn = cli.json("duel", "tic-tac-toe", "shipped", "minimax", "--games", 100, "--out", "duel")
    most = stats.binomtest(0, 50).proportion_ci().high  # Clopper and Pearson's bound on the pairs that are not level.
    assert drawn["points_per_game"] == 0
    assert drawn["interval"] == pytest.approx([-most, most])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["hint", "chess", "x"], "unknown game"),
        (["hint", "backgammon", START], "holds no dice"),
        (["hint", "backgammon", START, "31", "--plies", 3], "between 0 and 2"),
        (["hint", "tic-tac-toe", "X........", "31"], "without dice"),
        (["hint", "backgammon", START, "31", "--network", SHIPPED / "tic-tac-toe.safetensors"], "for tic-tac-toe"),
        (["duel", "backgammon", "shipped", "minimax"], "without dice"),
        (["duel", "backgammon", "shipped", "nobody"], "no file nobody"),
        (["duel", "backgammon", "shipped", "random", "--games", 11], "even"),
    ],
)
def test_commands_refuse_bad_input(cli, arguments, cause):
    assert cause in cli.refuses(*arguments)


def test_a_player_of_another_game_is_refused():
    with pytest.raises(cd.InputError, match="plays tic-tac-toe"):
        named_player("backgammon", cd.load_player("tic-tac-toe"))


def test_the_manuals_python_runs():
    page = (Path(__file__).parents[2] / "docs" / "games.md").read_text(encoding="utf-8")
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert names["training"].games == 5000


def test_an_interval_stays_within_what_a_game_can_be_worth():
    """With 2 pairs of 2 won, Clopper and Pearson's 95% interval starts at 15.8%."""
    duel = cd.games.duel("tic-tac-toe", "minimax", "random", games=4)
    won, split = (np.array(points) for points in ([[1, 1], [1, 1]], [[1, 1], [1, -1]]))
    assert dataclasses.replace(duel, points=won, scores=won).interval == pytest.approx((2 * 0.158 - 1, 1), abs=1e-3)
    assert dataclasses.replace(duel, points=split, scores=split).interval == (-1, 1)
