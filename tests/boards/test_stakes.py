"""The cube and the score on the backgammon board, and what is saved of a match."""

import re

import gnubg_program
import pytest
from board_matches import play_on, play_out, start

import caudate as cd
from caudate.games.backgammon import read_match

# One chequer each: the side on roll bears off from the 6 point with 27 of 36 rolls, and otherwise loses.
LAST_ROLL = "XGID=------A-----------------a-:0:0:1:{}:0:0:{}:0:10"
OPENING = "XGID=-b----E-C---eE---c-e----B-:0:0:1:00:{}"
needs_gnu = pytest.mark.skipif(not gnubg_program.PROGRAM, reason="GNU Backgammon is not installed")


def saved(match, folder):
    (file := folder / "match.mat").write_bytes(match.export())
    return file


def test_the_dice_wait_for_the_cube_whose_hints_are_the_exact_equities():
    match = start("backgammon", position=LAST_ROLL.format("00", 0))
    view = match.view()
    assert (view["buttons"], view["board"]["dice"], view["board"]["paths"]) == (["roll", "double"], [], [])
    assert [hint["move"] for hint in view["moves"]] == ["double", "roll"]
    assert [hint["equity"] for hint in view["moves"]] == pytest.approx([1, 0.5], abs=0.02)
    with pytest.raises(cd.InputError, match="first roll or double"):
        match.move("6/off")
    match.move("roll")
    [row] = match.view()["history"]
    assert (row["move"], row["best"], row["loss"]) == ("roll", "double", pytest.approx(0.5, abs=0.02))


def test_the_network_doubles_and_the_user_passes_takes_or_beavers():
    match = start("backgammon", position=LAST_ROLL.format("00", 2), side="second")
    match.reply()
    assert match.view()["buttons"] == ["take", "pass", "beaver"]
    assert match.view()["position"] == LAST_ROLL.format("D", 2)
    for response, cube, owner, score in [("pass", 1, 0, (0, 1)), ("take", 2, 1, (0, 0)), ("beaver", 4, 1, (0, 0))]:
        match.move(response)
        board = match.view()["board"]
        assert (board["stakes"]["cube"], board["stakes"]["owner"], board["score"]) == (cube, owner, score)
        match.undo()


@pytest.mark.parametrize(("rules", "answer", "cube"), [({}, "take", 2), ({"beavers": True}, "beaver", 4)])
def test_the_network_answers_a_hopeless_double(rules, answer, cube):
    match = start("backgammon", position="XGID=------E-----------------a-:0:0:1:00:0:0:0:0:10", **rules)
    match.move("double")
    view = play_on(match)
    assert (view["history"][1]["move"], view["board"]["score"], view["finished"]) == (answer, (0, cube), True)


ALL_BUT_GAMMONED = "XGID=------O-----------------a-:{}:1:21:{}:10"  # No chequer can come off with 21.


@pytest.mark.parametrize(
    ("cube", "rules", "offers", "least"),
    [
        ("0:0", "0:0:0:0", [1, 2, 3], 2),
        ("1:1", "0:0:1:0", [2, 4, 6], 4),
        ("0:0", "0:0:1:0", [1], 1),  # The Jacoby rule.
        ("0:0", "0:3:0:5", [1, 2], 2),
        ("0:0", "0:4:1:5", [1], 1),
    ],
)
def test_a_resignation_is_accepted_if_it_gives_what_playing_on_would(cube, rules, offers, least):
    match = start("backgammon", position=ALL_BUT_GAMMONED.format(cube, rules))
    resignations = match.view()["board"]["resignations"]
    assert list(resignations.values()) == offers
    for move, points in resignations.items():
        if points < least:
            with pytest.raises(cd.InputError, match="declined"):
                match.move(move)
            assert not match.has_begun
            continue
        match.move(move)
        view = match.view()
        [row] = view["history"]
        assert (view["turn"], view["board"]["points"], row["move"]) == ("over", -points, move)
        assert (row["loss"] < 0.001) == (points == least)
        match.undo()


def test_the_dice_that_lie_count_in_a_resignation_and_a_double_is_passed_instead():
    """With 66 the gammon is saved, though before the roll it was likely."""
    match = start("backgammon", position=ALL_BUT_GAMMONED.format("0:0", "0:0:0:0"), dice="66")
    match.move("resign")
    assert match.view()["board"]["score"] == (0, 1)
    with pytest.raises(cd.InputError, match="you cannot resign now"):
        start("backgammon", position=LAST_ROLL.format("D", 0)).move("resign")


@needs_gnu
def test_resigned_games_are_saved_analysed_and_imported_by_gnu_backgammon(tmp_path):
    match = start("backgammon", seed=1, plies=0, match=7, opponent="random")
    match.move("resign")  # Before any move.
    assert match.analyse().players[0]["pr"] is None
    assert "You 0, random 1" in gnubg_program.run(f'import mat "{saved(match, tmp_path)}"', "show score")
    for turns, move in [(3, "resign a gammon"), (4, "resign a backgammon")]:
        match.move("next game")
        play_on(match, turns)
        while not match.current.yours:
            match.reply()
        match.move(move)
    file = saved(match, tmp_path)
    assert file.read_text(encoding="utf-8").count("was resigned by You") == 3
    assert [(game.points, game.actions[-1].kind) for game in read_match(file).games] == [
        (-n, "resign") for n in (1, 2, 3)
    ]
    said = gnubg_program.run(f'import mat "{file}"', "show score")
    assert ("You 0, random 6" in said, re.findall("(?i)invalid|illegal|unrecogni", said)) == (True, [])


@pytest.mark.parametrize(("jacoby", "points"), [(False, 2), (True, 1)])
def test_under_the_jacoby_rule_an_undoubled_gammon_is_one_point(jacoby, points):
    match = start("backgammon", position="XGID=-A-----------------o------:0:0:1:21:0:0:0:0:10", jacoby=jacoby)
    assert play_on(match)["board"]["score"] == (points, 0)


def test_a_double_on_offer_is_the_users_to_answer():
    assert start("backgammon", position=LAST_ROLL.format("D", 0)).view()["buttons"] == ["take", "pass"]


@pytest.mark.parametrize(("side", "score", "owner"), [("first", (1, 3), 1), ("second", (3, 1), -1)])
def test_an_xgid_brings_its_cube_and_score(side, score, owner):
    position = "XGID=--B-BbCBA---cC--acBea-----:1:1:1:43:1:3:0:7:10"
    view = start("backgammon", position=position, side=side).view()
    stakes = view["board"]["stakes"]
    assert (view["board"]["score"], stakes["owner"], stakes["cube"], stakes["length"]) == (score, owner, 2, 7)
    assert view["position"] == position


def test_a_match_id_brings_its_cube_and_score():
    """As GNU Backgammon shows this ID: the side on roll leads 4-2 to 9 and has rolled 52; the other owns a 2-cube."""
    board = start("backgammon", position="4HPwATDgc/ABMA:QYkqASAAIAAA").view()["board"]
    assert (board["score"], board["dice"]) == ((4, 2), (5, 2))
    assert [board["stakes"][name] for name in ("cube", "owner", "length")] == [2, -1, 9]


def test_the_networks_move_follows_the_score():
    player, moves = cd.load_player("backgammon", plies=1), set()
    for score in ("0:2:1:3:10", "2:0:1:3:10"):  # It needs a gammon, or must avoid one.
        (match := start("backgammon", position=OPENING.format(score), dice="33", side="second")).reply()
        assert match.current.action == player.hint(OPENING.format(score), "33").moves[0]["move"]
        moves.add(match.current.action)
    assert len(moves) == 2


@pytest.mark.slow
def test_nobody_doubles_in_the_crawford_game_and_the_next_has_the_cube_again(tmp_path):
    match = start("backgammon", position=OPENING.format("4:0:1:5:10"), seed=1, plies=0)
    first, second, *_ = play_out(match, rank=30)
    assert first["board"]["stakes"]["crawford"]
    assert all(row["roll"] for row in first["history"])
    assert "double" in [row["move"] for row in second["history"]]
    assert read_match(saved(match, tmp_path)).score == match.current.record.score


@pytest.mark.slow
def test_the_errors_of_each_game_sum_to_the_change_in_match_equity():
    views = play_out(start("backgammon", match=3, seed=3, plies=0), rank=1)
    for view in views:
        assert sum(row["error"] for row in view["history"]) == pytest.approx(view["expected"][-1] - view["expected"][0])
    mine, theirs = views[-1]["board"]["score"]
    assert (max(mine, theirs) >= 3, views[-1]["expected"][-1]) == (True, 1 if theirs > mine else -1)


@needs_gnu
@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [{"match": 5}, {"jacoby": True, "beavers": True}, {"cube": False}, {"position": OPENING.format("4:1:0:5:10")}],
    ids=["match", "money", "cubeless", "after the Crawford game"],
)
def test_gnu_backgammon_imports_what_is_saved(settings, tmp_path):
    match = start("backgammon", seed=2, plies=0, **settings)
    for _ in range(3):
        play_on(match, rank=2)
        if not match.finished:
            match.move("next game")
    file, record = saved(match, tmp_path), match.current.record
    text = gnubg_program.run(f'import mat "{file}"', "show score")
    assert not re.search(r"(?i)warning|illegal|invalid|unrecogni", text)
    assert re.findall(r"The score.* is: You (\d+), caudate (\d+)", text)[-1] == tuple(map(str, record.score))
    assert read_match(file).score == record.score
    assert ("Beavers =>" in file.read_text(encoding="utf-8")) == ("beavers" in settings)


def test_a_game_from_a_position_is_analysed_but_is_no_mat_file():
    match = start("backgammon", position="XGID=------E-----------------a-:0:0:1:00:0:0:0:0:10")
    match.move("double")
    play_on(match)
    you, network = match.analyse().players
    assert (you["cube_error"], network["cube_error"], you["luck"]) == pytest.approx((1, 0, 0), abs=0.01)
    with pytest.raises(cd.InputError, match="whole games from the opening"):
        match.export()
