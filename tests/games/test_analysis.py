import csv
import re
from pathlib import Path

import gnubg_program
import pytest
from legibility import check_figures

import caudate as cd
from caudate.games import analyse, duel
from caudate.games.backgammon import match_text, match_writer, read_match, write_match
from caudate.games.backgammon.rules import BAR, OTHER

MATCH = """\
; [EventDate "2026.05.31"]

 3 point match

 Game 1
 Ivory : 0                      Ebony : 0
  1) 31: 8/5 6/5                 62: 24/18 13/11
  2) 61: 13/7* 8/7               66:
  3)  Doubles => 2                Takes
  4) 22: 6/4 6/4 13/11 13/11     43: 25/22 13/9
      Wins 2 points

 Game 2
 Ivory : 2                      Ebony : 0
  1)                             42: 8/4 6/4
  2) 65: 8/2 8/3
                                  Wins 1 point

 Game 3
 Ivory : 2                      Ebony : 1
  1) 53: 8/3 6/3                  Doubles => 2
  2)  Drops                       Wins 1 point
"""
AS_A_SITE_WRITES_IT = """\
; [Site "Somewhere"]
; [Player 1 "Ivory"]
; [EventDate "2026.5.31"]
; [Crawford "On"]

3 point match

 Game 1
 Ivory,1512 : 0                     Ebony,1634.5 : 0
  1) 13: 8/5 6/5                    62: 24/18 13/11
  2) 61: 13/7* 8/7                  66: Cannot Move
  3)  Doubles => 2                   Takes
  4) 22: 13/11(2) 6/4(2)            43: Bar/22 13/9
  5)  Wins 2 point                  Losses 2 point
  6)

 Game 2
 Ivory : 2                          Ebony : 0
  1)                                42: 8/4 6/4
  2) 65: 8/2 8/3                    54: ???
  3)                                 Wins 1 point

 Game 3
 Ivory : 2                          Ebony : 1
  1) 53: 8/3 6/3                     Doubles => 2
  2)  Drops                          Wins 1 point
Exported at noon
"""


def saved(folder, text=MATCH, name="match.mat"):
    (file := folder / name).write_text(text, encoding="utf-8")
    return file


def test_a_match_is_read_and_written_back(tmp_path):
    match = read_match(saved(tmp_path))
    assert (match.players, match.score, match.date) == (("Ivory", "Ebony"), (2, 2), "2026-05-31")
    assert [(game.points, game.stakes.crawford) for game in match.games] == [(2, False), (-1, True), (-1, False)]
    write_match(match, tmp_path / "again.mat")
    assert match_text(read_match(tmp_path / "again.mat")) == match_text(match)
    with pytest.raises(cd.InputError, match="already exists"):
        write_match(match, tmp_path / "again.mat")


@pytest.mark.parametrize("text", [AS_A_SITE_WRITES_IT, "Club night\n" + MATCH.replace("\n", " \r\n")])
def test_other_layouts_give_the_same_match(tmp_path, text):
    assert match_text(read_match(saved(tmp_path, text, "other.txt"))) == match_text(read_match(saved(tmp_path)))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("=>", "==>"),
        (" ", "\xa0"),
        ("6/5 ", "6/5 0/0"),
        ("Drops                       Wins", "                            Wins"),
        *(
            ("65: 8/2 8/3", f"65: 8/2 8/3                 {ending}")
            for ending in ("Resigned Game", "Resign normal", "00: ????", "54: 24/20", "33: 24/21(2) 13/10")
        ),
    ],
)
def test_the_sites_ways_to_write_an_action_give_the_same_match(tmp_path, old, new):
    other = read_match(saved(tmp_path, MATCH.replace(old, new), "other.mat"))
    assert match_text(other) == match_text(read_match(saved(tmp_path)))


@pytest.mark.parametrize("points", [7, 2008])
def test_a_whole_match_can_be_resigned(tmp_path, points):
    text = f"7 point match\nGame 1\nIvory : 0  Ebony : 0\n1) 31: 8/5 6/5    Resigned Match\n  Wins {points} point"
    match = read_match(saved(tmp_path, text))
    assert match.score == read_match(saved(tmp_path, match_text(match))).score == (7, 0)


def test_the_jacoby_rule_is_read_from_the_scores_as_gnu_backgammon_writes_them(tmp_path):
    """It has no header for the rule, writes a gammon's two points, and adds one. A resigned gammon counts in full."""
    match = cd.games.MatchRecord(game := cd.games.load_game("backgammon"), ("Ivory", "Ebony"))
    match.new_game(side=0)
    while match.playing:  # Ivory runs, and Ebony creeps.
        roll = game.read_roll(21 if match.now.side else 65 if len(match.games[0].actions) < 4 else 66)
        match.move(roll, game.moves(match.now.state, roll)[0])
    points, _ = match.score
    assert points > 1
    text = match_text(match).partition("\n\n")[2] + "Game 2\nIvory : 1  Ebony : 0\n1) 31: 8/5 6/5\n  Wins 2 points"
    for rule in (None, True):
        read = read_match(saved(tmp_path, text), jacoby=rule)
        assert (read.stakes.jacoby, read.score) == (True, (3, 0))
    with pytest.raises(cd.InputError, match=f"the score should be {points} to 0, not 1 to 0"):
        read_match(saved(tmp_path, text), jacoby=False)


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("13/7* 8/7", "13/7* 8/6", "line 8: '13/7* 8/6' is not legal with 61"),
        ("61: 13/7* 8/7", "61:          ", "line 8: 'no move' is not legal with 61"),
        ("62: 24/18 13/11", "62: 24/18", "line 7: '24/18' is not legal with 62"),
        ("43: 25/22 13/9", "43: 25/22 13/8", "line 10: '25/22 13/8' is not legal with 43"),
        ("=> 2                Takes", "=> 4                Takes", "line 9: the cube should go to 2, not 4"),
        ("Takes", "Beavers => 4", "line 9: 'beaver' is no answer"),
        ("Takes", "Thinks", "line 9: 'Thinks' is neither"),
        ("                Takes", "", "line 10: it is Ebony's turn"),
        ("Wins 2 points", "Wins 1 point", "line 11: the game is worth 2 points, not 1"),
        ("      Wins 2 points", "", "line 13: game 1 has not ended"),
        ("Ivory : 2                      Ebony : 0", "Ivory : 1    Ebony : 0", "line 14: the score should be 2 to 0"),
        ("65: 8/2 8/3", " Doubles => 2", "line 16: Ivory may not double in the Crawford game; if the match had no"),
        ("Drops                       Wins 1 point", "Drops    Wins 2 points", "line 22: the game is worth 1 point"),
        ("  2)  Drops                       Wins 1 point\n", "", "line 21: the file stops in the middle of game 3"),
        (" 3 point match", "", 'line 5: a line such as "7 point match"'),
        (" 3 point match", " 99 point match", "line 3: the length of a match"),
        (" 3 point match", " 2 point match", "line 14: the match is already over"),
        (" 3 point match", '; [Variation "NackGammon"]\n3 point match', "this is NackGammon"),
        (" Game 2", "; Set Pos=-b----E-C---eE---c-e----B-/0\n Game 2", "line 13: a game from a set position"),
        (MATCH, "", "holds no match"),
    ],
)
def test_a_fault_is_named_by_its_line(tmp_path, old, new, fault):
    assert old in MATCH
    with pytest.raises(cd.InputError, match=re.escape(fault)):
        read_match(saved(tmp_path, MATCH.replace(old, new)))


@pytest.mark.slow
def test_a_player_who_is_shut_out_needs_no_rolls(tmp_path, monkeypatch):
    duel("backgammon", "shipped", "random", games=20, cube=True, record=tmp_path / "whole.mat")
    whole, cell = read_match(tmp_path / "whole.mat"), match_writer._cell

    def shut_out(board):
        return board[BAR] and (board[OTHER + 1 : OTHER + 7] > 1).all()

    monkeypatch.setattr(
        match_writer, "_cell", lambda each: "" if each.roll and shut_out(each.before.state) else cell(each)
    )
    text = match_text(whole)
    assert text.count(":") < (tmp_path / "whole.mat").read_text(encoding="utf-8").count(":")
    short = read_match(saved(tmp_path, text))
    assert [(len(game.actions), game.points) for game in short.games] == [
        (len(game.actions), game.points) for game in whole.games
    ]


def test_errors_are_the_losses_that_hints_give(tmp_path):
    analysis, player = analyse("backgammon", saved(tmp_path), plies=1), cd.load_player("backgammon", plies=1)
    rows = {(each["game"], each["played"]): each for each in analysis.tables()["decisions"].to_dict("records")}
    move, take = rows[2, "8/3 8/2"], rows[1, "take"]
    hints = player.hint(move["position"]).moves
    deeper = -player.equity(
        f"{player.game.write_with_stakes(*analysis.matches[0].record.games[1].actions[2].before[:2])}"
    )
    assert (move["best"], move["error"]) == (hints[0]["move"], pytest.approx(hints[0]["equity"] - deeper, abs=1e-4))
    cube = player.hint(take["position"]).cube
    assert (take["player"], take["best"]) == ("Ebony", "pass")
    assert take["error"] == pytest.approx(cube["double_take"] - 1, abs=1e-4)
    assert rows[1, "double"]["error"] == pytest.approx(max(cube["no_double"] - 1, 0), abs=1e-4)


def test_luck_is_a_rolls_equity_less_the_mean_and_pr_counts_decisions(tmp_path):
    analysis, player = analyse("backgammon", saved(tmp_path), plies=0), cd.load_player("backgammon")
    table = analysis.tables()["decisions"]
    row = table[table.dice == "66"].iloc[0]
    best = {(a, b): player.hint(row.position, (a, b)).moves[0]["equity"] for a in range(1, 7) for b in range(1, 7)}
    assert (row.luck, row.counted) == (pytest.approx(best[6, 6] - sum(best.values()) / 36, abs=1e-4), False)
    for totals in analysis.players:
        own = table[table.player == totals["name"]]
        assert totals["pr"] == pytest.approx(500 * (totals["chequer_error"] + totals["cube_error"]) / own.counted.sum())


def test_a_record_is_analysed_even_in_the_middle_of_a_game(tmp_path):
    match = read_match(saved(tmp_path))
    match.undo()
    assert [each["unforced_moves"] for each in analyse("backgammon", match, plies=0).players] == [5, 3]


def test_the_other_files_are_analysed_in_the_order_of_their_dates(cli, tmp_path):
    (club := tmp_path / "club").mkdir()
    saved(club, name="a.mat"), saved(club, MATCH.replace("2026", "2025"), "b.MAT"), saved(club, MATCH[:-48], "c.mat")
    status, out, err = cli("analyse", "backgammon", "club", "--plies", 0)
    assert (status, out.split(",")[0]) == (2, "2 matches")
    assert "c.mat, line 21: the file stops" in err
    result = cli.json("analyse", "backgammon", "club/[ab].*", "--plies", 0)
    assert [Path(each["file"]).name for each in result["matches"][::2]] == ["b.MAT", "a.mat"]
    assert result["players"][0]["luck"] == pytest.approx(2 * result["matches"][0]["luck"])
    assert "line 21" in cli.refuses("analyse", "backgammon", "club/c.mat")
    assert "there is no file" in cli.refuses("analyse", "backgammon", "absent.mat")


def test_an_analysis_resumes_from_its_games(tmp_path):
    first, again = (analyse("backgammon", saved(tmp_path), plies=0, resume=tmp_path / "parts") for _ in range(2))
    assert len(list((tmp_path / "parts").iterdir())) == 3
    assert first.to_json() == again.to_json()


@pytest.mark.slow
def test_the_report_has_progress_traces_and_a_board_for_each_mistake(tmp_path):
    money = MATCH.replace("3 point", "0 point").replace("Takes", "Beavers => 4").replace("Wins 2", "Wins 4")
    files = [saved(tmp_path), saved(tmp_path, money.replace("Ivory : 2", "Ivory : 4"), "money.mat")]
    analysis = analyse("backgammon", files, plies=0)
    page = (analysis.save(tmp_path / "out") / "report.html").read_text(encoding="utf-8")
    assert not analysis.failures
    assert page.count("<img") == 3 + len(analysis.mistakes) > 5
    chances = analysis.plot("trace-1").axes[0].lines[0].get_ydata()
    assert chances[-1] == pytest.approx(0.5)  # The last pass leaves both needing one point.
    check_figures(analysis)


def test_the_errors_in_a_match_are_gnu_backgammons(reference):
    folder = reference / "reference" / "backgammon"
    with (folder / "match_analysis.csv").open(encoding="utf-8") as file:
        expected = [row for row in csv.DictReader(file) if row["file"] == "match1.mat"]
    for ours, theirs in zip(analyse("backgammon", folder / "match1.mat").players, expected, strict=True):
        assert (ours["name"], ours["unforced_moves"]) == (theirs["player"], int(theirs["unforced_moves"]))
        for name in ("chequer_error", "cube_error"):
            assert ours[name] == pytest.approx(float(theirs[name]), rel=0.15, abs=0.1)


@pytest.mark.slow
@pytest.mark.skipif(not gnubg_program.PROGRAM, reason="GNU Backgammon is not installed")
def test_gnu_backgammon_imports_what_is_saved_and_exports_the_same(tmp_path):
    duel("backgammon", "shipped", "shipped", games=4, match=5, record=tmp_path)
    duel("backgammon", "shipped", "shipped", games=4, cube=True, record=tmp_path / "money.mat")
    beavered = MATCH.replace("3 point", "0 point").replace("Takes", "Beavers => 4").replace("Wins 2", "Wins 4")
    for name, text in {"resigned.mat": MATCH, "beavered.mat": beavered.replace("Ivory : 2", "Ivory : 4")}.items():
        write_match(read_match(saved(tmp_path, text, name)), tmp_path / name, overwrite=True)
    for file in list(tmp_path.glob("*.mat")):
        said = gnubg_program.run(f'import mat "{file}"', f'export match mat "{file}.gnu"')
        assert not re.search(r"(?i)invalid|illegal|unrecogni[sz]ed|doesn't follow", said)
        ours, theirs = (match_text(read_match(each)).partition("point match")[2] for each in (file, f"{file}.gnu"))
        assert ours == theirs


def test_the_worst_mistakes_are_a_table(tmp_path):
    (tmp_path / "match.mat").write_text(MATCH)
    analysis = analyse("backgammon", tmp_path / "match.mat", plies=0)
    lines, worst = analysis.summary().lines, analysis.mistakes[0]
    header, first, *_ = lines[lines.index("The worst mistakes:") + 1 :]
    row = dict(zip(header.cells, first.cells, strict=True))
    assert (row["error"], row["played"], row["best"]) == (f"{worst['error']:.3f}", worst["played"], worst["best"])
