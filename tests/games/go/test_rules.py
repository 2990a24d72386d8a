"""Go's rules against sgfmill's board and GNU Go, and its positions as text and SGF."""

import shutil
import subprocess
import tracemalloc

import numpy as np
import pytest
from sgfmill import boards, sgf

import caudate as cd
from caudate.games.go import rules
from caudate.games.go.notation import colour_letter, handicap_points, write_point
from caudate.games.records import read_games

pytestmark = pytest.mark.slow
GNU_GO = shutil.which("gnugo") or shutil.which("gnugo", path="/usr/games")
needs_gnu_go = pytest.mark.skipif(not GNU_GO, reason="GNU Go is not installed")
KO = "B2 C2 A3 B3 B4 C4 pass D3 C3"  # Black's C3 has just taken B3.


def random_game(game, generator):
    """Every state of a game whose players pass only when they must, which makes many repetitions."""
    states = [game.starts(1)[0]]
    while game.unfinished(states[-1][None])[0]:
        actions = rules.legal_actions(states[-1])
        states.append(game.after(states[-1], generator.choice(actions[: max(1, len(actions) - 1)])))
    return states


def ask_gnu_go(commands):
    words = [GNU_GO, "--mode", "gtp", "--chinese-rules", "--positional-superko"]
    answers = subprocess.run(words, input="\n".join(commands) + "\n", capture_output=True, text=True, check=True)
    return [answer.split() for answer in answers.stdout.strip().split("\n\n")]


@needs_gnu_go
@pytest.mark.parametrize(("size", "games"), [(5, 30), (6, 10), (9, 4), (13, 1)])
def test_legal_moves_are_gnu_gos(size, games):
    game, generator = cd.games.Go(size), np.random.default_rng(size)
    for _ in range(games):
        states, commands = random_game(game, generator)[:450], [f"boardsize {size}"]  # GNU Go remembers 500 moves.
        for colour, action in rules.history(states[-1]):
            commands += [f"all_legal {colour_letter(colour)}"]
            commands += [f"play {colour_letter(colour)} {write_point(size, action)}"]
        for state, answer in zip(states[:-1], ask_gnu_go(commands)[1::2], strict=True):
            assert {write_point(size, action) for action in rules.legal_actions(state)[:-1]} == set(answer[1:])


@needs_gnu_go
def test_handicap_stones_are_gnu_gos():
    for size in range(7, 20):
        for stones in range(2, 10 if size % 2 and size > 7 else 5):
            answer = ask_gnu_go([f"boardsize {size}", f"fixed_handicap {stones}"])[1]
            assert {write_point(size, action) for action in handicap_points(size, stones)} == set(answer[1:])


@pytest.mark.parametrize(("size", "games"), [(5, 40), (9, 10), (19, 1)])
def test_boards_and_scores_are_sgfmills(size, games):
    game, generator = cd.games.Go(size, komi=3), np.random.default_rng(size)
    for _ in range(games):
        last, board = random_game(game, generator)[-1], boards.Board(size)
        for colour, action in rules.history(last):
            if action < size * size:
                board.play(*divmod(action, size), colour_letter(colour))
        expected = [{"b": 1, "w": -1, None: 0}[point] for row in board.board for point in row]
        assert rules.points(last, rules.COLOUR).tolist() == expected
        lead = game.mover(last) * (board.area_score() - 3)
        assert (game.final_count(last)[0], game.results(last[None])[0]) == (lead, np.sign(lead))


def test_successors_are_the_legal_actions():
    game = cd.games.Go(5)
    state = game.read(KO)
    moves = game.moves(state)
    assert np.array_equal(moves, [game.after(state, action) for action in rules.legal_actions(state)])
    assert set(game.describe(state, 0, moves)) & {"B3", "pass"} == {"pass"}


def test_inputs_are_seen_by_the_player_to_move():
    game = cd.games.Go(5)
    planes = game.encoded(game.read(KO)[None], game.inputs[0]).reshape(25, -1)
    set_at = {write_point(5, action): np.flatnonzero(planes[action, :15]).tolist() for action in range(25)}
    assert set_at["C3"] == [0, 5, 6, 11]  # The opponent's last move, in atari.
    assert (set_at["B3"], set_at["D3"], set_at["E5"]) == ([0, 9], [0, 1, 4, 12], [0])
    assert set(planes[:, 15]) == {15}


@pytest.mark.parametrize("position", ["start", KO, "C3 B D4 pass", "C3 B"])
def test_a_position_is_written_as_it_is_read(position):
    game = cd.games.Go(5)
    assert game.write(game.read(position.lower())) == position


@pytest.mark.parametrize(
    ("game", "position", "message"),
    [
        ("go", "E5 E5", "White may not play E5: the point is taken"),
        ("go", "A2 pass B1 A1", "suicide"),
        ("go", f"{KO} B3", "repeat"),
        ("go", "I5", "there is no I"),
        ("go:size=4", "", "size"),
        ("go:komi=6.3", "", "a half"),
        ("go:size=8:handicap=5", "", "from 2 to 4"),
        ("go:13", "", "not a setting"),
    ],
)
def test_bad_input_is_refused(game, position, message):
    with pytest.raises(cd.InputError, match=message):
        cd.games.load_game(game).read(position)


def test_a_recorded_duel_is_sgf_that_reads_back(tmp_path):
    game = cd.games.load_game("go:size=7:handicap=2")
    duel = cd.games.duel(game, "random", "random", games=4, record=tmp_path / "games.sgf", workers=1)
    first = sgf.Sgf_game.from_bytes((tmp_path / "games.sgf").read_bytes())
    assert (first.get_handicap(), first.get_komi(), first.root.get("AB")) == (2, 0.5, {(2, 2), (4, 4)})
    assert first.get_winner() == ("w" if duel.points[0, 0] > 0 else "b")
    lasts = [turns[-1].move for turns in read_games(game, tmp_path)]
    for_white = [-game.mover(last) * game.results(last[None])[0] for last in lasts]
    assert for_white == (duel.points * [1, -1]).ravel().tolist()


def test_a_recorded_result_overrules_the_count(tmp_path):
    (tmp_path / "GAME.SGF").write_text("(;SZ[19];B[dd])(;SZ[9]KM[6.5]RE[W+Resign];B[ee];W[];B[tt])")
    game = cd.games.Go()
    ((*_, last),) = read_games(game, tmp_path)
    assert (game.write(last.move), game.results(last.move[None])[0]) == ("E5 pass pass", 1)
    assert game.final_count(last.move) is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(;SZ[9];B[ee]", "not readable SGF"),
        ("", "not readable SGF"),
        ("(;SZ[9];B[zz])", "game 1 is not readable SGF"),
        ("(;SZ[9];B[ee];W[ee])", "game 1: White may not play E5"),
        ("(;SZ[19];B[ee])", "no games on 9 x 9"),
    ],
)
def test_a_broken_file_is_named(tmp_path, text, message):
    (tmp_path / "bad.sgf").write_text(text)
    with pytest.raises(cd.InputError, match=rf"bad\.sgf.*{message}"):
        list(read_games(cd.games.Go(), tmp_path / "bad.sgf"))


def test_broken_games_do_not_stop_a_collection(tmp_path):
    (tmp_path / "a.sgf").write_text("(;SZ[9];B[ee];W[ee])(;SZ[9];B[cc])")
    (tmp_path / "b.sgf").write_text("(;SZ[9];B[ee]")
    (tmp_path / "c.sgf").write_text("(;SZ[9];B[dd])")
    (tmp_path / "._c.sgf").write_text("what macOS leaves beside a file")
    game = cd.games.Go()
    with pytest.warns(UserWarning, match=r"left out: 2, beside 2 read.*a\.sgf, game 1: White may not play E5"):
        assert [game.write(turns[-1].move) for turns in read_games(game, tmp_path)] == ["C7", "D6"]


@pytest.mark.parametrize(
    ("properties", "komi"),
    [
        ("KM[375]AP[GNU Go:3.8]AP[foxwq]", 7.5),
        ("KM[325]AP[foxwq]", 6.5),
        ("KM[650]", 6.5),
        ("KM[3.75]", 7.5),
        ("KM[6.75]", 6.5),
        ("KM[6,5]", 6.5),
        ("KM[-60.5]", -60.5),
        ("KM[]HA[0]", 7.5),
        ("HA[2]AB[cg][gc]", 0.5),
    ],
)
def test_the_komi_is_read_as_servers_write_it(tmp_path, properties, komi):
    """Fox's values and the Chinese count in stones mean what they do in KataGo's reader."""
    (tmp_path / "game.sgf").write_text(f"(;SZ[9]{properties};W[ee])")
    assert rules.header(cd.games.Go().read(str(tmp_path / "game.sgf")))[rules.KOMI] == 2 * komi


@pytest.mark.parametrize(
    ("result", "finished"),
    [("W+T", False), ("W+Forfeit", False), ("W+ Time", False), ("Void", False), ("W+", True), ("White+Resign", True)],
)
def test_a_result_that_the_board_did_not_decide_is_not_learned(tmp_path, result, finished):
    (tmp_path / "game.sgf").write_text(f"(;SZ[9]RE[{result}];B[ee];W[];B[])")
    ((*_, last),) = read_games(game := cd.games.Go(), tmp_path)
    assert game.unfinished(last.move[None])[0] != finished


GAME = "(;GM[1]SZ[9]RE[B+R];B[ee];W[cc])"


@pytest.mark.parametrize("broken", ["(;SZ[9];B[ee];W[c", "(;SZ[9];B[ee]", "(;SZ[9];W;B[aa])", "(;SZ[9]!(;B[aa]))"])
def test_a_collection_is_read_up_to_broken_syntax(tmp_path, broken):
    (tmp_path / "games.sgf").write_text(GAME + GAME + broken)
    game = cd.games.Go()
    with pytest.warns(UserWarning, match=r"left out: 1, beside 2 read.*game 3: it is not readable SGF"):
        assert [game.write(turns[-1].move) for turns in read_games(game, tmp_path)] == ["E5 C7"] * 2
    assert game.write(game.read(str(tmp_path / "games.sgf"))) == "E5 C7"


@pytest.mark.parametrize("broken", ["(;SZ[9];B[ee]", "(;SZ[9];W;B[aa])", "(;SZ[9]!(;B[aa]))", "(;SZ[9](;B[aa])(;B[bb]"])
def test_the_games_after_broken_syntax_are_read(tmp_path, broken):
    branching = "(;PB[Ivory]\nSZ[9];B[dd](;W[cc])(;W[gg]))"
    (tmp_path / "games.sgf").write_text(f"Round 1\n{broken}\n{GAME}{broken}{branching}")
    game = cd.games.Go()
    with pytest.warns(UserWarning, match=r"left out: 2, beside 2 read.*game 1: it is not readable SGF"):
        assert [game.write(turns[-1].move) for turns in read_games(game, tmp_path)] == ["E5 C7", "D6 C7"]


def test_a_collection_is_never_all_in_memory(tmp_path):
    (tmp_path / "games.sgf").write_text(GAME * 500)
    game = cd.games.Go()
    game.read("E5 W")  # Compiling takes memory too.
    tracemalloc.start()
    count, peak = sum(1 for _ in read_games(game, tmp_path)), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 500
    assert peak < count * game.start.nbytes / 4


@pytest.mark.filterwarnings("error")
def test_oblong_and_huge_boards_are_skipped_as_other_sizes(tmp_path):
    (tmp_path / "games.sgf").write_text("(;SZ[9:13];B[aa])(;SZ[37];B[aa])(;SZ[9:9];B[cc])")
    game = cd.games.Go()
    assert [game.write(turns[-1].move) for turns in read_games(game, tmp_path)] == ["C7"]
    with pytest.raises(cd.InputError, match="not square"):
        game.read(str(tmp_path / "games.sgf"))


@pytest.mark.parametrize(
    ("encoding", "declared", "name"),
    [
        ("sjis", "Shift_JIS", "山田能"),  # Its last byte is that of a backslash, as in the next.
        ("big5", "Big5", "許"),
        ("gbk", "GBK", "王誡甲"),  # One of its bytes is that of a closing bracket.
        ("gbk", "UTF-8", "柯洁"),
        ("utf-8", "GB2312", "柯"),
        ("utf-8-sig", "UTF-8", r"José [5段\]"),
        ("utf-8", "", "柯"),
        ("latin-1", "", "José"),
    ],
)
def test_a_name_in_any_encoding_hides_no_property(tmp_path, encoding, declared, name):
    (tmp_path / "game.sgf").write_text(f"(;SZ[9]CA[{declared}]PB[{name}]KM[2.5];B[ee])", encoding=encoding)
    state = (game := cd.games.Go()).read(str(tmp_path / "game.sgf"))
    assert (game.write(state), rules.header(state)[rules.KOMI]) == ("E5", 5)


@pytest.mark.parametrize(
    ("encoding", "declared", "name", "cause"),
    [
        ("sjis", "", "山田能", "not in the encoding that CA names"),
        ("gbk", "UTF-8", "王誡甲", "not in the encoding that CA names"),
        ("utf-8", "GBK", "柯", "not in the encoding that CA names"),
        ("latin-1", "unknown", "José", "names no known encoding"),
        ("utf-16", "UTF-8", "José", "UTF-16"),
    ],
)
def test_a_wrong_encoding_that_would_hide_a_property_is_named(tmp_path, encoding, declared, name, cause):
    (tmp_path / "game.sgf").write_text(f"(;SZ[9]CA[{declared}]PB[{name}]KM[2.5];B[ee])", encoding=encoding)
    with pytest.raises(cd.InputError, match=cause):
        cd.games.Go().read(str(tmp_path / "game.sgf"))


@pytest.mark.parametrize("edit", ["AE[ee]AB[dd]", "AW[ee]", "AE[aa]", "AB[ee]"])
def test_an_edited_board_is_sgfmills(tmp_path, edit):
    (path := tmp_path / "game.sgf").write_text(f"(;SZ[9];B[ee];W[cc];B[gg];{edit})")
    board = boards.Board(9)
    board.apply_setup([(4, 4), (2, 6)], [(6, 2)], [])
    board.apply_setup(*sgf.Sgf_game.from_bytes(path.read_bytes()).get_last_node().get_setup_stones())
    state = (game := cd.games.Go()).read(str(path))
    expected = [{"b": 1, "w": -1, None: 0}[board.get(8 - at // 9, at % 9)] for at in range(81)]
    assert (rules.points(state, rules.COLOUR).tolist(), game.mover(state)) == (expected, rules.WHITE)


def test_minimax_is_refused_before_it_fills_the_memory():
    with pytest.raises(cd.InputError, match="too many positions for minimax"):
        cd.games.named_player("go:size=19", "minimax")
