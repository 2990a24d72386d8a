import csv

import numpy as np
import pytest

import caudate as cd
from caudate.games import MatchRecord, Stakes, duel, load_game
from caudate.games.backgammon import read_match
from caudate.games.cube.janowski import no_double_equities
from caudate.games.cube.stakes import OWNED, UNAVAILABLE, GameValues
from caudate.games.duels import Duel
from caudate.games.evaluator import Evaluator

GAME = load_game("backgammon")
START, OPENING = "4HPwATDgc/ABMA", "-b----E-C---eE---c-e----B-"
# One chequer against one that cannot miss. It comes off with 27 rolls of 36 from the 6-point, and 31 from the 5-point.
ON_SIX, ON_FIVE = "------A-----------------a-", "-----A------------------a-"


def xgid(places, cube=0, owner=0, dice="00", score=(0, 0), rules=0, length=0, turn=1, limit=10):
    return f"XGID={places}:{cube}:{owner}:{turn}:{dice}:{score[0]}:{score[1]}:{rules}:{length}:{limit}"


def live_equities(wins, stakes, gammons=(0.3, 0.1)):
    """With the opponent's cube, a centred one and one's own, where so many wins and losses are gammons."""
    p = np.array(wins, np.float32)
    probabilities = np.column_stack([p**0, 1 - (1 - p) * gammons[1], p, p * gammons[0], 0 * p]).astype(np.float32)
    return no_double_equities(probabilities, GameValues.of([stakes] * len(p), GAME.outcomes), np.ones_like(p), 1)[:, 0]


def test_for_money_the_live_cube_is_janowskis():
    """Janowski (1993): the take point is (L - 1/2) / (W + L + 1/2), and the cash point (L + 1) / (W + L + 1/2)."""
    win, loss, p = 1.3, 1.1, np.linspace(0, 1, 41)
    take, cash = (loss - 0.5) / (win + loss + 0.5), (loss + 1) / (win + loss + 0.5)
    corners = [
        ([0, take, 1], [-loss, -1, win]),
        ([0, take, cash, 1], [-loss, -1, 1, win]),
        ([0, cash, 1], [-loss, 1, win]),
    ]
    expected = np.column_stack([np.interp(p, *each) for each in corners])
    np.testing.assert_allclose(live_equities(p[1:-1], Stakes()), expected[1:-1], atol=3e-4)


def test_under_the_jacoby_rule_nobody_is_too_good():
    assert live_equities([0.95], Stakes())[0, 1] > 1.2
    assert live_equities([0.95], Stakes(jacoby=True))[0, 1] == pytest.approx(1)


def test_a_dead_cube_leaves_the_match_equity():
    """At double match point only the win counts; in the Crawford game at 2-away a gammon wins the match."""
    np.testing.assert_allclose(live_equities([0.7], Stakes(length=1)), [[0.4] * 3], atol=1e-5)
    chance = 0.7 * (0.3 * 1 + 0.7 * 0.5)
    crawford = Stakes(length=3, score=1, opponent_score=2, crawford=True)
    np.testing.assert_allclose(live_equities([0.7], crawford), [[(chance - 0.25) / 0.25] * 3], atol=1e-5)


def test_the_crawford_game_comes_once_and_changes_the_table():
    """Kazaross-XG2 gives 1-away against 3-away 0.75076 in the Crawford game, and 1 - 0.32264 after it."""
    before = Stakes(length=5, score=3, opponent_score=2)
    games = [crawford := before.next_game(1), after := crawford.next_game(-1), after.next_game(-1)]
    assert [each.crawford for each in games] == [True, False, False]
    assert before.worth(1) == pytest.approx(2 * 0.75076 - 1)
    assert Stakes(length=5, score=4, opponent_score=1, crawford=True).worth(-1) == pytest.approx(1 - 2 * 0.32264)


@pytest.mark.parametrize(
    ("text", "stakes"),
    [
        (xgid(OPENING, 1, -1, score=(2, 3), length=7), Stakes(2, UNAVAILABLE, 7, 2, 3)),
        (xgid(OPENING, 1, -1, score=(2, 3), length=7, turn=-1), Stakes(2, OWNED, 7, 3, 2)),
        (xgid(OPENING, score=(4, 1), rules=1, length=5), Stakes(length=5, score=4, opponent_score=1, crawford=True)),
        (xgid(OPENING, rules=1, limit=3), Stakes(jacoby=True, limit=8)),
        (xgid(OPENING, rules=2), Stakes(beavers=True)),
        # The example in GNU Backgammon's manual: player 0 has a 2-cube, and player 1 is on roll and leads 4-2 to 9.
        (f"{START}:QYkqASAAIAAA", Stakes(2, UNAVAILABLE, 9, 4, 2)),
        (f"{START}:cIkFAAAAAAAE", Stakes()),
        (f"{START}:cIkFAAAAAAAA", Stakes(jacoby=True)),
    ],
)
def test_an_id_gives_the_stakes_of_the_side_on_roll(text, stakes):
    assert GAME.read_stakes(text) == GAME.read_stakes(GAME.write_with_stakes(GAME.read(text), stakes)) == stakes


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([xgid(OPENING, score=(5, 0), length=5)], "already won"),
        ([xgid(OPENING, rules=1, length=5)], "in the Crawford game"),
        ([xgid(OPENING, length=27)], "between 0 and 25"),
        ([xgid(OPENING, 4, 1, limit=3)], "above its limit of 8"),
        ([xgid(OPENING, 1, -1, dice="D")], "may not double"),
        ([xgid(OPENING, dice="B", rules=2)], "a beaver is on offer"),
        ([xgid(OPENING, length=5), "--jacoby"], "money play"),
    ],
)
def test_impossible_stakes_are_refused(cli, arguments, cause):
    assert cause in cli.refuses("hint", "backgammon", *arguments)


@pytest.mark.parametrize(
    "arguments",
    [["hint", "tic-tac-toe", "X........", "--beavers"], ["duel", "tic-tac-toe", "random", "random", "--cube"]],
)
def test_a_game_without_a_cube_refuses_one(cli, arguments):
    assert "without a doubling cube" in cli.refuses(*arguments)


def test_a_last_roll_has_its_exact_cube_equities(cli):
    cube = cli.json("hint", "backgammon", xgid(ON_FIVE))["cube"]
    equities = [cube[name] for name in ("no_double", "double_take", "double_pass")]
    assert equities == pytest.approx([26 / 36, 52 / 36, 1], abs=1e-5)
    assert (cube["action"], cube["response"], cube["double_beaver"]) == ("double", "pass", None)
    assert "Best: double, pass" in cli.succeeds("hint", "backgammon", xgid(ON_FIVE, dice="D"))


def test_a_cube_hints_probabilities_are_a_table():
    """31 of the 36 rolls bear off a chequer from the five point."""
    header, row = cd.load_player("backgammon", plies=1).hint(xgid(ON_FIVE)).summary().lines[-2:]
    assert (header.cells[0], row.cells[0]) == ("win", f"{31 / 36:.1%}")


def test_a_last_roll_at_a_score():
    """At 2-away each, a take plays for the match, and a single game leaves its winner 0.67736 (Kazaross-XG2)."""
    cube = cd.load_player("backgammon", plies=2).hint(xgid(ON_SIX, score=(3, 3), length=5)).cube
    assert (cube["no_double"], cube["double_take"]) == pytest.approx((0.5, (0.75 - 0.5) / (0.67736 - 0.5)), abs=1e-4)


@pytest.mark.parametrize("fields", [{"cube": 1, "owner": -1}, {"score": (0, 4), "rules": 1, "length": 5}, {"limit": 0}])
def test_without_access_to_the_cube_there_is_no_double(fields):
    player = cd.load_player("backgammon", plies=2)
    cube = player.hint(xgid(ON_SIX, **fields)).cube
    assert (cube["action"], cube["double_take"], cube["no_double"]) == (
        "cannot double",
        None,
        pytest.approx(0.5, abs=1e-4),
    )
    assert not player.doubles(xgid(ON_SIX, **fields))


def test_too_good_to_double_unless_the_jacoby_rule_holds():
    player, closed_out = cd.load_player("backgammon", plies=1), xgid("cBBBBCD-----e----c-d------")
    assert player.hint(closed_out).cube["action"] == "too good"
    assert player.hint(closed_out, jacoby=True).cube["action"] == "double"


def test_a_double_by_the_underdog_is_beavered():
    """Two chequers on the 6-point come off with 4 rolls of 36."""
    player, position = cd.load_player("backgammon", plies=2), "------B-----------------a-"
    assert [player.responds(xgid(position, rules=rules)) for rules in (0, 2)] == ["take", "beaver"]
    assert player.hint(xgid(position, rules=2)).cube["double_beaver"] == pytest.approx(4 * -28 / 36, abs=1e-4)


def test_after_the_crawford_game_the_trailer_doubles_at_once():
    player = cd.load_player("backgammon")
    assert [player.doubles(xgid(OPENING, score=score, length=5)) for score in [(1, 4), (4, 1), (1, 1)]] == [1, 0, 0]


def test_chequer_play_follows_the_score():
    """GNU Backgammon 1.07 at 2 plies brings two builders down if a gammon wins the match, and otherwise splits."""
    player = cd.load_player("backgammon", plies=2)
    go, save = (xgid(OPENING, dice="43", score=score, rules=1, length=3) for score in [(1, 2), (2, 1)])
    best = [player.hint(position).moves[0] for position in (go, save)]
    assert best[0]["move"] == "13/10 13/9"
    assert best[1]["move"].startswith("24/")
    assert [player.move(go), player.move(save)] == [move["position"] for move in best]


def test_with_no_cube_the_search_is_the_cubeless_one():
    player = cd.load_player("backgammon", plies=1)
    plain, limited = (player.hint(text, 62).moves for text in (START, xgid(OPENING, limit=0)))
    assert [each["move"] for each in plain] == [each["move"] for each in limited]
    np.testing.assert_allclose(*([each["equity"] for each in moves] for moves in (plain, limited)), atol=1e-4)


def test_the_kernel_ranks_by_worths_as_plain_python_does():
    evaluator, worths = cd.load_player("backgammon").evaluator, np.array([[-1, -1, -1, 1, 3, 3], [-3, -3, -1, 1, 1, 1]])
    turns = worths.astype(np.float32), GAME.starts(2), np.array([GAME.read_roll(43)] * 2), 3
    fast, plain = evaluator.shortlist_by(*turns).candidates, Evaluator.shortlist_by(evaluator, *turns).candidates
    np.testing.assert_array_equal(fast.states, plain.states)
    np.testing.assert_allclose(fast.equities, plain.equities, atol=1e-4)


def test_cube_decisions_lose_little_by_gnu_backgammons_judgement(reference):
    player, losses = cd.load_player("backgammon", plies=2), []
    with (reference / "reference" / "backgammon" / "cube_decisions.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            cube, no_double, take = player.hint(row["xgid"]).cube, float(row["no_double"]), float(row["double_take"])
            losses.append(max(no_double, min(take, 1)) - (min(take, 1) if cube["action"] == "double" else no_double))
            losses.append((take if cube["response"] == "take" else 1) - min(take, 1))
    assert len(losses) == 480
    assert np.mean(losses) < 0.002


def test_a_record_keeps_the_rules_and_the_score():
    match = MatchRecord(GAME, ("Ivory", "Ebony"), Stakes(length=3))
    match.new_game(0)
    with pytest.raises(cd.InputError, match="Ivory may not double"):
        match.double()
    match.play(31, "8/5 6/5")
    match.double()
    with pytest.raises(cd.InputError, match="Ivory has not answered"):
        match.play(31, "8/5 6/5")
    with pytest.raises(cd.InputError, match="no answer"):
        match.respond("beaver")
    match.respond("pass")
    assert (match.score, match.undo().kind, match.score, match.now.offered) == ((0, 1), "pass", (0, 0), True)
    match.respond("take")
    assert not match.may_double
    match.resign(1)
    match.new_game(1)
    match.play(31, "8/5 6/5")
    assert (match.position.split(":", 1)[1], match.may_double) == ("0:0:1:00:2:0:1:3:10", False)


@pytest.mark.parametrize("rules", [{"cube": True}, {"match": 3}])
def test_the_same_dice_cancel_between_equal_players_with_the_cube(rules):
    points = duel("backgammon", "shipped", "shipped", games=8, **rules).points
    assert points.all()
    assert not points.sum(axis=1).any()


class Reckless(cd.games.Player):
    def choose(self, states, rolls, generator):
        return self.game.random_moves(states, rolls, generator)

    def choose_doubles(self, states, stakes):
        return np.ones(len(states), bool)


@pytest.mark.slow
def test_a_recorded_duel_reads_back_with_its_points(tmp_path):
    players = Reckless(GAME, "reckless"), "shipped"
    money = duel(GAME, *players, games=8, jacoby=True, beavers=True, record=tmp_path / "money.mat")
    session = read_match(tmp_path / "money.mat")
    assert [game.points for game in session.games] == money.points.ravel().tolist()
    assert "beaver" in {action.kind for game in session.games for action in game.actions}
    matches = duel(GAME, "shipped", "shipped", games=6, match=3, record=tmp_path / "matches")
    scores = [read_match(tmp_path / "matches" / f"match-{number}.mat").score for number in range(1, 7)]
    assert [(own >= 3) - (other >= 3) for own, other in scores] == matches.points.ravel().tolist()
    assert "Wins 50.0% of matches" in matches.summary()


@pytest.mark.slow
def test_in_matches_removing_luck_narrows_the_interval():
    plain, fair = (duel(GAME, "shipped:1", "shipped", games=12, match=3, remove_luck=flag) for flag in (False, True))
    np.testing.assert_array_equal(plain.points, fair.points)
    assert fair.standard_error < plain.standard_error / 3
    assert plain.interval[0] < fair.points_per_game < plain.interval[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments", [["backgammon", xgid(ON_SIX)], ["backgammon", START, 66], ["tic-tac-toe", "X...O...."]]
)
def test_a_hints_report_has_a_board(cli, tmp_path, arguments):
    cli.succeeds("hint", *arguments, "--out", "hint")
    assert (tmp_path / "hint" / "report.html").read_text(encoding="utf-8").count("<img") == 2


def test_the_interval_of_matches_is_a_range_of_probabilities():
    """With 2 of 2, Clopper and Pearson's 95% interval starts at 15.8%."""
    settings = {"first": "A", "second": "B", "game": "backgammon", "remove_luck": False, "match": 5}
    for last, words in [(1, "15.8% to 100.0%"), (-1, "0.0% to 100.0%")]:
        points = np.array([[1, 1], [1, last]])
        assert words in Duel(settings, points, points, 1).summary()
