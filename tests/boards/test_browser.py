"""The boards, played by mouse, finger and keyboard in Chromium and in Firefox."""

import contextlib
import re
import shutil
import signal
import subprocess
import sys
import threading

import pytest
from browsers import until

import caudate as cd
from caudate.games.backgammon import legal_positions, read_match
from caudate.games.catalogue import SHIPPED

pytestmark = pytest.mark.slow
TWO_ON_THE_BAR = "YAAAAIABYAAAAA"  # And two on the 13 point; the 19 point is blocked.
START = "dialog .primary"


def at(place):
    return f"[data-place='{place}']"


def button(move):
    return f"[data-move='{move}']"


def places(board, kind):
    return sorted(board.all(kind, "Number(each.dataset.place)"))


def test_a_whole_game_by_the_enter_key_alone_is_saved_and_analysed(board):
    board.open("backgammon", seed=5, plies=0, match=1)
    board.focus(".source")
    while not board.is_over():
        picks_up = "source" in board.focused("class")
        board.press("Enter")
        assert not picks_up or "target" in board.focused("class")

    # The record on the page, replayed by the rules, must come to the result on the page.
    game, moves = cd.games.load_game("backgammon"), board.moves()
    state = game.starts(1)[0]
    for move in moves:
        state = game.play(state, game.read_roll(move[:2]), move[2:])
    points = -game.results(state[None])[0]
    assert (board.text("#status"), board.focused("id")) == (f"The network wins the match {points}–0.", "again")
    counts = [len(board.all(each)) for each in (".chequer", ".chequer.off.theirs", "#trace .column")]
    assert counts == [30, 15, len(moves)]

    assert read_match(file := board.save(".mat")).score == (0, points)
    board.click("#analyse")
    assert board.text("#findings td + td") == f"{cd.games.analyse('backgammon', file).players[0]['pr']:.1f}"


def test_the_cube_the_score_and_the_report(board):
    board.open("backgammon", position="XGID=------E-----------------a-:0:0:1:00:1:0:0:5:10", seed=1)
    assert board.text("#score") == "match to 5 you 1 · opponent 0"
    board.click("#hint")
    assert board.all("#moves .name") == ["no double", "double"]
    board.click("#cube")
    assert (board.moves(), board.text("#cube")) == (["double", "take"], "2")
    board.click("#moves tr")
    assert (board.text("#status"), board.text("#cube")) == ("You are doubled to 4.", "4")
    board.click(button("pass"))
    assert board.text("#advice") == "The double is passed: 2 points."
    assert board.text("#score") == "match to 5 you 1 · opponent 2"
    board.click("#save")
    assert "whole games from the opening" in board.text("#problem:not([hidden])")
    board.click(button("next game"))
    assert board.text("#cube") == "1"
    board.window.goto(board.address + "report")
    assert len(widths := board.all("img", "each.naturalWidth")) >= 2
    assert all(widths)


def test_a_resignation_is_declined_and_then_accepted(new_board):
    board = new_board(320, 568)
    board.open("backgammon", position="XGID=------O-----------------a-:0:0:1:21:0:0:0:0:10")
    board.click("#resign", "#offers button")
    assert board.all("#offers small") == ["1 point", "2 points", "3 points"]
    assert (board.text("#declined").split(":")[0], board.is_over()) == ("Declined", False)
    board.click("#offers button:nth-child(2)")
    assert (board.text("#advice"), board.moves()) == ("You resign a gammon: 2 points.", ["resign a gammon"])
    assert (board.shows("#resignation"), board.all("#resign", "each.disabled")) == (False, [True])


def test_the_bar_a_double_undo_and_hints(board):
    board.open("backgammon", position=TWO_ON_THE_BAR, dice="22")
    assert (places(board, ".held"), places(board, ".source"), places(board, ".target")) == ([25], [], [23])
    board.click(at(25), at(23), at(23), at(13))  # A chequer enters with or without a click on the bar.
    assert (places(board, ".target"), len(board.all(".die.used"))) == ([9, 11], 2)
    board.click(at(11), "#undo", at(13), at(9))
    assert board.moves()[0] == "22bar/23(2) 13/9"

    board.press("U", "r", "u", "H")
    assert board.text("#position") == TWO_ON_THE_BAR
    assert (len(board.all("#moves tr")), len(board.all(".arrow.yours"))) == (
        len(legal_positions(TWO_ON_THE_BAR, 22)),
        4,
    )
    best = cd.load_player("backgammon", plies=1).hint(TWO_ON_THE_BAR, "22").moves[0]
    assert board.text("#moves tr").endswith(f"{abs(best['equity']):.3f}")
    board.click("#moves tr")
    assert board.moves()[0] == "22" + best["move"]


@pytest.mark.parametrize("touch", [False, True], ids=["mouse", "finger"])
def test_dragging_and_the_arrow_keys(board, touch):
    def drag(source, target):
        points = [(24 + 64 * (13.5 - point - (point > 6))) / 940 for point in (source, 7, target)]
        board.window.stroke([board.place("#board .frame", across, 0.9) for across in points], touch)
        until(lambda: not board.all(".dragged"))
        board.wait()
        return len(board.all(".die.used"))

    board.open("backgammon", dice="31", seed=1)
    assert [drag(8, 2), drag(8, 5)] == [0, 1]
    board.focus(at(8))
    board.press("Enter", "Escape", "ArrowRight")
    assert board.focused("data-place") == "6"
    board.press("Enter", "Enter")
    assert (board.moves()[0], board.focused("data-move")) == ("318/5 6/5", "roll")


def test_with_no_legal_move_one_passes(board):
    board.open("backgammon", position="YAMAAAAAEAAAAA", dice="65")
    assert (board.text("#advice"), places(board, ".place")) == ("There is no legal move.", [])
    board.click(button("no move"))
    assert board.moves()[0] == "65no move"


@pytest.mark.parametrize("size", [(1366, 650), (1024, 700), (390, 700), (320, 568)], ids=str)
def test_all_is_in_reach(new_board, size):
    board = new_board(*size)
    board.open("backgammon", position="XGID=--B-BbCBA---cC--acBea-----:0:0:1:D:0:0:3:0:10", plies=0, seed=1)
    board.click("#hint")
    assert board.outside(*size) == []
    board.click(button("beaver"))
    assert board.outside(*size) == []


def test_a_finger_sees_hints_the_better_move_and_the_traces_numbers(new_board):
    board = new_board(390, 700)
    board.open("backgammon", dice="31", seed=1)
    board.click("#hint", "#moves tr:nth-child(3)", touch=True)
    best, _, third = board.all("#moves .name")[:3]
    assert (board.text("#moves .shown .name"), board.moves()) == (third, [])
    board.click("#moves tr:nth-child(3)", touch=True)
    assert board.text("#history tr:last-child small") == f"better: {best}"
    board.wait()
    board.window.stroke([board.place("#trace", 0.2)], touch=True)
    assert re.fullmatch(rf"you: 31 {third} · V \S+ → \S+ · δ \S+", board.text("#reading"))


def test_a_whole_game_of_tic_tac_toe_each_way(board, tmp_path):
    name = str(shutil.copy(SHIPPED / "tic-tac-toe.safetensors", tmp_path / '<b>mine  & "yours".safetensors'))
    board.open("tic-tac-toe", [name])
    board.click("#hint", "[data-cell='1']", "[data-cell='1']")
    assert len(board.moves()) == 2  # The second click was on a taken square.
    while not board.is_over():
        board.click(".cell.hinted")
    assert board.text("#status") == "A draw."

    board.click("#new")
    assert board.all("[name=network] option") == [name, "shipped"]
    board.fill(side="second", plies=2, seed=7)
    board.click(START)
    assert board.text("#about") == f"network: {name} · look-ahead: 2 · seed: 7"
    assert "You are O" in board.text("#advice")
    while not board.is_over():
        board.click("#moves tr:last-child")
    assert (board.text("#status"), board.shows(".strike")) == ("The network wins.", True)


def test_new_rules_are_chosen_in_the_page_and_the_old_game_is_taken_up(board):
    board.open("backgammon", dice="31", seed=1, jacoby=True)
    board.click("#hint", "#moves tr", "#new")
    moves = board.moves()
    board.fill(match=7, dice=77)
    board.click(START)
    assert "from 1 to 6" in board.text("#refusal")
    board.fill(dice="")
    board.click(START)
    assert (board.text("#score small"), board.moves()) == ("match to 7", [])
    board.visit(board.address)
    board.click("#resume")
    assert (board.text("#score small"), board.moves()) == ("money · Jacoby", moves)


def test_a_stale_window_catches_up_or_starts_a_game(new_board):
    board, other = new_board(), new_board()
    board.open("tic-tac-toe")
    other.visit(board.address)
    board.click("[data-cell='4']")
    other.click("[data-cell='1']")
    assert (other.moves(), "another window" in other.text("#problem")) == (board.moves(), True)
    board.click("#undo", "[data-cell='0']")
    other.click("#new", START)
    assert other.moves() == board.session.view["history"] == []


def test_a_new_game_waits_for_a_reply_that_is_on_its_way(board):
    def hold_reply(path):
        if path.endswith("reply"):
            asked.set()
            released.wait(90)

    board.open("tic-tac-toe", seed=1)
    asked, released, board.intercept = threading.Event(), threading.Event(), hold_reply
    board.click("[data-cell='4']", wait=False)
    assert asked.wait(90)
    board.click("#new", wait=False)
    board.fill(seed=2)
    board.click(START, wait=False)
    released.set()
    board.wait()
    assert (board.moves(), board.session.match.settings.seed) == ([], 2)


@pytest.mark.parametrize("answer_lost", [False, True])
def test_a_failed_request_is_sent_again_and_played_once(board, answer_lost):
    def fail_once(path):
        if path.endswith("reply") and not failed:
            failed.append(answer_lost and board.session.act("reply", board.session.view["stamp"], {}))
            return "Bad gateway", 502
        return None

    board.open("tic-tac-toe")
    failed, board.intercept = [], fail_once
    board.click("[data-cell='4']")
    assert (len(failed), len(board.moves()), board.shows("#problem")) == (1, 2, False)


@contextlib.contextmanager
def command(*arguments):
    line = [sys.executable, "-m", "caudate", "play", *arguments, "--no-browser"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r"http://\S+", process.stdout.readline())
            assert address, process.stderr.read()
            yield process, address[0]
        finally:
            process.kill()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process alone")
def test_a_match_survives_a_kill_and_ctrl_c(board):
    with command("backgammon", "--match", "3", "--seed", "1") as (_, address):
        board.visit(address)
        board.click("#hint", "#moves tr", button("roll"))
        before = board.moves(), board.text("#position")
    board.click("#undo", wait=False)
    assert "caudate play backgammon --resume" in board.text("#problem:not([hidden])")
    with command("backgammon", "--resume") as (process, address):
        board.visit(address)
        assert (board.moves(), board.text("#position")) == before
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
        assert re.fullmatch(r"The board is closed\.\nThe game is kept in .*--resume.*\n", process.stderr.read())
