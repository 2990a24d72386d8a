"""The Go Text Protocol, version 2, from both sides. The expected answers are those of its specification."""

import io
import shlex
import shutil
import sys
from pathlib import Path

import pytest

import caudate as cd
from caudate.games.catalogue import SHIPPED
from caudate.games.go.gtp import Engine, serve
from caudate.games.records import read_games
from caudate.games.search.network import SearchNetwork, new_tower
from caudate.games.search.player import SearchPlayer

pytestmark = pytest.mark.slow
GNU_GO = shutil.which("gnugo") or shutil.which("gnugo", path="/usr/games")


@pytest.fixture
def player():
    pytest.importorskip("torch", reason="PyTorch comes with the torch extra")
    game = cd.games.Go()
    return SearchPlayer(game, SearchNetwork(game, 1, 8, new_tower(game, 1, 8).arrays()), simulations=40)


def answers(player, script):
    return [answer.strip() for answer in serve(player, script.split(";"))]


def engine_that_says(tmp_path, move):
    (tmp_path / "engine.py").write_text(
        f"import sys\nfor line in sys.stdin: print('=', {move!r} * line.startswith('genmove') + '\\n', flush=True)"
    )
    return f'gtp:"{sys.executable}" "{tmp_path / "engine.py"}"'


def test_a_dialogue(player):
    dialogue = {
        "7 protocol_version # a comment\r\n": "=7 2",
        "known_command\tundo": "= true",
        "8 fly": "?8 unknown command",
        "9": "?9 unknown command",
        "boardsize 25": "? unacceptable size",
        "boardsize nine": "? syntax error",
        "boardsize 7": "=",
        "komi": "? syntax error",
        "undo": "? cannot undo",
        "fixed_handicap 5": "? invalid number of stones",
        "set_free_handicap A1 A1": "? bad vertex list",
        "fixed_handicap 2": "= C3 E5",
        "fixed_handicap 3": "? board not empty",
        "play white c3": "? illegal move",
        "play w H1": "? illegal move",
        "play red D4": "? syntax error",
        "play W d4": "=",
        "play b D4": "? illegal move",
        "1 undo": "=1",
        "play B D4": "=",
        "quit": "=",
    }
    assert answers(player, ";".join([" ", *dialogue, "name"])) == list(dialogue.values())


def test_a_generated_move_is_on_the_board_and_play_goes_on_after_two_passes(player):
    *_, move, board = answers(player, "boardsize 5;play b pass;play w pass;play w C3;genmove w;showboard")
    assert board.count("O") == (1 if move == "= pass" else 2)


def test_a_file_is_loaded_and_a_move_suggested_without_being_played(player, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("game.sgf").write_text("(;SZ[7]KM[0.5];B[dd];W[cc];B[ee])")
    Path("cut.sgf").write_text("(;SZ[9];B[dd]")
    dialogue = {
        "loadsgf game.sgf": "= white",
        "loadsgf game.sgf 3": "= black",
        "loadsgf cut.sgf": "? cannot load file",
        "loadsgf missing.sgf": "? cannot load file",
        "play b C5": "? illegal move",
        "play b H1": "? illegal move",
    }
    script = [*dialogue, "showboard", "reg_genmove b", "showboard", "undo", "undo", "undo"]
    *said, before, move, after, _, second, third = answers(player, ";".join(script))
    assert said == list(dialogue.values())
    assert (before.count("X"), before.count("O"), move[0], after) == (1, 1, "=", before)
    assert (second, third) == ("=", "? cannot undo")


def test_the_clock_limits_the_search(player, monkeypatch):
    engine, search, simulations = Engine(player, resign=True), player.search, []
    monkeypatch.setattr(player, "search", lambda states, count: simulations.append(count) or search(states, count))
    for command in ("time_settings 9999 0 0", "genmove b", "time_left b 0 0", "genmove b"):
        engine.answer(*command.split())
    assert simulations[-2:] == [40, 0]


def test_the_command_answers_on_standard_output(player, cli, monkeypatch):
    player.network.save(Path("go.safetensors"), {"game": "go"})
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"name\n\xff\n" + "loadsgf 碁à.sgf".encode())))
    Path("碁à.sgf").write_text("(;SZ[9];B[ee])")
    assert cli.succeeds("gtp", "--network", "go.safetensors") == "= caudate\n\n? unknown command\n\n= white\n\n"


@pytest.mark.skipif(not GNU_GO, reason="GNU Go is not installed")
def test_gnu_go_captures_the_dead_stones_of_random_moves(tmp_path):
    engine = f"gtp:{shlex.quote(GNU_GO)} --mode gtp --level 0 --chinese-rules --positional-superko --seed 1"
    duel = cd.games.duel("go:size=7", engine, "random", games=4, workers=1, record=tmp_path / "games.sgf")
    assert duel.points_per_game == 1
    assert len(list(read_games(cd.games.Go(7), tmp_path))) == 4


def test_an_engine_that_resigns_or_moves_illegally_loses(tmp_path):
    duel = cd.games.duel("go", "random", engine_that_says(tmp_path, "resign"), games=4, record=tmp_path / "games.sgf")
    assert duel.points_per_game == 1
    assert (tmp_path / "games.sgf").read_text().count("+R]") == 4
    with pytest.warns(UserWarning, match="forfeits a game"):
        duel = cd.games.duel("go", "random", engine_that_says(tmp_path, "A1"), games=4, record=tmp_path / "lost.sgf")
    assert duel.points_per_game == 1
    assert (tmp_path / "lost.sgf").read_text().count("+F]") == 4


@pytest.mark.parametrize("resume", [None, "parts"])
def test_an_engine_that_stops_loses_no_finished_game(tmp_path, resume):
    """It resigns each game, and stops at the seventh. An earlier record stays as it was."""
    (tmp_path / "engine.py").write_text(
        f"import pathlib, sys\ntally = pathlib.Path({str(tmp_path / 'tally')!r})\nfor line in sys.stdin:\n"
        "    if moves := line.startswith('genmove'): tally.write_text(tally.read_text() + 'x')\n"
        "    if len(tally.read_text()) > 6: break\n"
        "    print('=', 'resign' * moves + '\\n', flush=True)"
    )
    engine, record = f'gtp:"{sys.executable}" "{tmp_path / "engine.py"}"', tmp_path / "games.sgf"
    record.write_text("earlier")
    options = {"record": record, "overwrite": True, "resume": resume and tmp_path / resume}
    for attempt, tally in ((1, ""), (2, "x" * 6 if resume else "")):
        (tmp_path / "tally").write_text(tally)
        with pytest.raises(cd.InputError, match=rf"stopped.*6 games that had finished are in .*partial-{attempt}\.sgf"):
            cd.games.duel("go", "random", engine, games=20, workers=1, **options)
    assert [len(list(read_games(cd.games.Go(), file))) for file in tmp_path.glob("games-partial-*")] == [6, 6]
    assert record.read_text() == "earlier"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("no-such-engine", "cannot be started"),
        ("", "give the engine's command"),
        (f'"{sys.executable}" -V', "which is not GTP"),
        (f'"{sys.executable}" -c "import weights"', "stopped.*last said.*No module named"),
    ],
)
def test_a_program_that_is_no_engine_is_refused(command, message):
    with pytest.raises(cd.InputError, match=message):
        cd.games.duel("go", "random", f"gtp:{command}", games=4)


def test_the_shipped_network_is_small_and_beats_random_moves_with_no_search():
    pytest.importorskip("torch", reason="PyTorch comes with the torch extra")
    assert (SHIPPED / "go.safetensors").stat().st_size <= 3_000_000
    assert cd.games.duel("go", "shipped:0", "random", games=10, workers=1).points_per_game == 1
