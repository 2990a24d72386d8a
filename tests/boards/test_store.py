import json
import shutil

import pytest
from board_matches import play_on, start

import caudate as cd
from caudate.boards.catalogue import load_networks
from caudate.boards.session import BoardSession
from caudate.boards.store import Store
from caudate.games.catalogue import SHIPPED

pytestmark = pytest.mark.usefixtures("games_folder")
VERSION_1 = {
    "format_version": 1,
    "game": "backgammon",
    "date": "2027-01-02 15:20",
    "summary": "match to 3, 0–1 in game 2",
    "finished": False,
    "settings": {"network": "shipped", "seed": 7, "match": 3},
    "actions": ["24/20 13/8", "double", "pass", "next game", "13/10 13/9", "roll"],
}


def reopened(game, files=()):
    return Store(game).load(load_networks(game, files))


def test_a_resignation_stands_whatever_the_network_now_expects(games_folder):
    match = start("backgammon", position="XGID=------O-----------------a-:0:0:1:21:0:0:0:0:10")
    match.advance("resign")  # A single game, though the gammon is certain.
    Store("backgammon").keep(match)
    assert reopened("backgammon").view()["board"]["score"] == (0, 1)


def test_a_match_is_taken_up_as_it_stood_with_its_finished_games_beside_it(games_folder):
    match, store = start("backgammon", match=25, plies=0, side="toss", seed=4), Store("backgammon")
    store.keep(match)
    assert not games_folder.exists()
    play_on(match)
    match.move("next game")
    view = play_on(match, turns=5)
    store.keep(match)
    assert reopened("backgammon").view() == view
    assert cd.games.analyse("backgammon", games_folder / "backgammon", plies=0).failures == []


def test_the_first_format_opens_with_the_same_dice(games_folder):
    (games_folder / "backgammon").mkdir(parents=True)
    (games_folder / "backgammon" / "old.json").write_text(json.dumps(VERSION_1), encoding="utf-8")
    assert reopened("backgammon").view()["position"] == "XGID=-b----E-C---cE-aac-e----B-:0:0:1:42:1:0:0:3:10"


def test_two_commands_that_take_up_one_game_both_keep_theirs():
    (match := start("tic-tac-toe", side="second")).reply()
    play_on(match, turns=3)
    Store("tic-tac-toe").keep(match)
    stores = Store("tic-tac-toe"), Store("tic-tac-toe")
    for rank, (store, each) in enumerate([(store, store.load(match.networks)) for store in stores]):
        play_on(each, turns=4, rank=rank)
        store.keep(each)
    assert len({stores[0].load(match.networks, each["name"]).current.action for each in stores[0].listing()}) == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "newer version"),
        ({"format_version": "one"}, "damaged"),
        ({"actions": ["24/1"]}, "is not legal"),
        ({"settings": {"network": "shipped", "seed": None}}, "seed must be"),
        ({"actions": [3]}, "damaged"),
        ({"settings": {"network": "mine.safetensors"}}, "played against mine.safetensors"),
    ],
)
def test_a_file_that_cannot_be_taken_up_is_named(games_folder, change, message):
    (games_folder / "backgammon").mkdir(parents=True)
    (games_folder / "backgammon" / "old.json").write_text(json.dumps(VERSION_1 | change), encoding="utf-8")
    with pytest.raises(cd.InputError, match=f"old.json.*{message}"):
        reopened("backgammon")


def test_a_game_keeps_its_own_network(tmp_path):
    file = shutil.copy(SHIPPED / "tic-tac-toe.safetensors", tmp_path / "mine.safetensors")
    (match := start("tic-tac-toe", [file])).move("4")
    Store("tic-tac-toe").keep(match)
    assert reopened("tic-tac-toe", ["shipped", file]).settings.network == str(file)


def test_where_nothing_can_be_stored_the_game_goes_on_and_says_so(games_folder):
    games_folder.touch()
    session = BoardSession(start("tic-tac-toe"), Store("tic-tac-toe"))
    view = session.act("move", session.view["stamp"], {"move": "4"})
    assert (view["position"], "cannot be kept" in view["warning"]) == ("....X....", True)
