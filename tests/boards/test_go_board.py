"""The Go board, with and without a browser."""

import re
from pathlib import Path

import numpy as np
import pytest
from board_matches import start
from browsers import until
from sgfmill import sgf, sgf_moves

import caudate as cd
from caudate.boards import server
from caudate.boards.store import Store
from caudate.games.go import endings

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("games_folder")]
# Black walls off three columns and White two, and White has a lone stone on A3.
WALLS = "C1 D1 C2 D2 C3 D3 C4 D4 C5 D5 pass A3"


@pytest.fixture
def go(go_files):
    return lambda **settings: start("go", go_files, **{"simulations": 8} | settings)


def counted_walls(go, **settings):
    match = go(size=5, komi=0.5, position=WALLS, opponent="random", **settings)
    match.move("pass")
    match.reply()
    for mark in ("C3 alive", "D3 alive", "A3 dead"):
        match.move(mark)
    return match


def test_the_count_follows_the_dead_stones_and_is_saved(go):
    match = counted_walls(go)
    view = match.view()
    assert (view["board"]["areas"], view["board"]["lead"], view["board"]["dead"]) == ([15, 10], 4.5, [10])
    assert view["expected"][-1] == -1
    assert sum(row["error"] for row in view["history"]) == pytest.approx(-1 - view["expected"][0])
    game = sgf.Sgf_game.from_bytes(match.export())
    assert [game.root.get(name) for name in ("RE", "PB", "PW", "KM")] == ["B+4.5", "You", "random", 0.5]
    assert game.get_last_node().get("TB") == {(row, column) for row in range(5) for column in (0, 1)}

    match.move("A3 alive")  # The board as it stands, which sgfmill can count.
    board, plays = sgf_moves.get_setup_and_moves(game)
    for colour, point in plays:
        point and board.play(*point, colour)
    assert match.view()["board"]["lead"] == board.area_score() - 0.5 == -6.5
    store = Store("go")
    store.keep(match)
    assert store.load(match.networks).view() == match.view()


@pytest.mark.parametrize(
    ("move", "message"),
    [("A2", "the point is taken"), ("A1", "suicide"), ("J1", "neither pass nor a point"), ("A2 dead", "neither pass")],
)
def test_an_illegal_move_changes_nothing(go, move, message):
    match = go(size=5, position="E5 A2 E4 B1")
    before = match.view()
    with pytest.raises(cd.InputError, match=message):
        match.move(move)
    assert match.view() == before


@pytest.mark.parametrize(("side", "turn"), [("first", "theirs"), ("white", "yours")])
def test_with_a_handicap_white_begins(go_files, side, turn):
    match = start("go:size=13", go_files, handicap=3, side=side)
    view = match.view()
    assert (view["turn"], view["board"]["size"], view["board"]["komi"], sum(view["board"]["stones"])) == (
        turn,
        13,
        0.5,
        3,
    )
    game = sgf.Sgf_game.from_bytes(match.export())
    assert (game.get_handicap(), game.root.has_property("RE")) == (3, False)
    assert game.get_player_name("w") == ("You" if side == "white" else "caudate")


@pytest.mark.parametrize("simulations", [0, 8])
def test_the_network_moves_as_its_player_does_and_resigns_on_its_second_hopeless_turn(go, monkeypatch, simulations):
    monkeypatch.setattr(endings, "is_hopeless", lambda state, value: True)
    match = go(side="white", simulations=simulations, position="E5 D5 E4 D4")
    match.reply()
    assert match.current.action == match.player.move("E5 D5 E4 D4")
    match.move(next(hint["move"] for hint in match.hints() if hint["move"] != "pass"))
    match.reply()
    assert (match.current.action, match.view()["expected"][-1]) == ("resign", -1)
    assert b"RE[W+R]" in match.export()


def test_the_seed_varies_the_networks_opening(go):
    def opening(seed):
        (match := go(side="white", seed=seed)).reply()
        return match.current.action

    assert opening(1) == opening(1)
    assert len({opening(seed) for seed in range(6)}) > 1


def test_the_command_opens_an_sgf_file_and_the_page_cannot(go, tmp_path):
    (file := tmp_path / "game.sgf").write_text("(;SZ[9]KM[5.5];B[ee];W[cc])")
    match = go(position=str(file))
    assert (match.settings.position, match.game.komi) == ("E5 C7", 5.5)
    with pytest.raises(cd.InputError, match="cannot open a file"):
        type(match)(match.networks, type(match.settings)(match.settings.network, position=str(file)))


def test_the_boards_owners_and_trace_are_those_of_a_hint(go):
    match = go(handicap=2)
    for move in ("E5", "D4", "pass", "F3"):
        match.advance(move)
    view, hint = match.view(), match.player.hint("E5 D4 pass F3")
    np.testing.assert_allclose(-hint.outlook["expected"], view["expected"], atol=0.01)
    np.testing.assert_allclose(hint.outlook["owners"].ravel(), view["board"]["owners"], atol=0.01)
    numbers = [text.get_text() for text in hint.plot("board").axes[0].texts]
    assert numbers == [str(move["visits"]) for move in hint.moves[:5] if move["move"] != "pass"]


def test_the_manuals_commands_run_and_bad_settings_get_one_line(cli, go_files, monkeypatch):
    monkeypatch.setattr(server, "serve", lambda *arguments: None)
    page = (Path(__file__).parents[2] / "docs" / "playing.md").read_text(encoding="utf-8")
    [line] = re.findall(r"^caudate (play go.*)", page, re.MULTILINE)
    cli.succeeds(*line.split(), "--network", *go_files)
    refusals = {
        "--size 4": "between 5 and 19",
        "--komi 0.3": "a half",
        "--handicap 1": "from 2 to 9",
        "--plies 1": "without",
    }
    for options, message in refusals.items():
        assert message in cli.refuses("play", "go", "--network", *go_files, *options.split())


def test_tic_tac_toes_board_refuses_a_network_for_search(go_files, tmp_path):
    from caudate.games.search.network import SearchNetwork, new_tower

    game, file = cd.games.load_game("tic-tac-toe"), tmp_path / "search.safetensors"
    SearchNetwork(game, 1, 8, new_tower(game, 1, 8).arrays()).save(file, {"game": game.name})
    with pytest.raises(cd.InputError, match="plays by tree search"):
        start(game.name, [file])


def click_point(board, point, size, touch=False, wait=True):
    column, row = "ABCDEFGHJKLMNOPQRST".index(point[0]), size - int(point[1:])
    board.window.stroke([board.place(".lines", column / (size - 1), row / (size - 1))], touch)
    if wait:
        board.wait()


def test_mouse_keys_hints_owners_and_an_illegal_move(board, go_files):
    board.open("go", go_files, simulations=8, position="J9 A2 J8 B1")
    click_point(board, "A1", 9)
    assert board.text("#problem") == "Black may not play A1: it would be suicide, or repeat an earlier board."
    click_point(board, "C3", 9)
    assert (board.moves()[0], len(board.moves()), board.shows("#problem")) == ("C3", 2, False)
    board.press("u")
    board.focus("#cursor")
    board.press("ArrowUp", "ArrowRight", "ArrowRight", "Enter")
    assert (board.moves()[0], board.focused("aria-label"), len(board.all("#trace .column"))) == ("E4", "E4: black", 2)

    board.press("h", "o")
    best = board.session.match.hints()[0]
    assert board.text("#moves .name") == best["move"]
    assert board.text(".advice.chosen") == str(best["visits"])
    view = board.session.view["board"]
    sure = [
        abs(owner) >= 0.1 and owner * stone <= 0 for owner, stone in zip(view["owners"], view["stones"], strict=True)
    ]
    assert len(board.all(".owner")) == sum(sure)
    board.click("[data-move=resign]")
    assert (board.text("#status"), board.text("#advice")) == ("The network wins.", "You have resigned.")
    assert board.outside(1366, 650) == []
    assert sgf.Sgf_game.from_bytes(board.save(".sgf").read_bytes()).root.get("RE") == "W+R"


def test_the_final_count_and_a_new_size_by_finger(new_board, go_files):
    board = new_board(320, 568)
    board.open("go", go_files, size=5, komi=0.5, position=WALLS, opponent="random")
    assert board.outside(320, 568) == []
    board.click("[data-move=pass]", touch=True)
    until(board.is_over)
    for point in ("C3", "D3", "A3"):
        if bool(board.all(f".dead[data-point={point}]")) != (point == "A3"):
            click_point(board, point, 5, touch=True)
    until(lambda: board.text("#status") == "You win by 4.5 points!")
    assert (len(board.all(".owner.black")), len(board.all(".owner.white"))) == (10, 5)

    board.click("#new")
    board.fill(size=19, handicap=9, komi="", position="", side="white")
    board.click("dialog .primary")
    assert (len(board.all(".stone.black")), board.text("#score small")) == (9, "komi 0.5")
    click_point(board, "C3", 19, touch=True)
    assert (board.text("#cursor.ghost"), board.moves()) == ("", [])
    click_point(board, "C3", 19, touch=True)
    assert until(board.moves)[0] == "C3"
