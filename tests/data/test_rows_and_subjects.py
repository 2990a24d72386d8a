"""Which rows are trials, and whose: each file reads as the clean one, or is asked about."""

import json

import numpy as np
import pandas as pd
import pytest
from reading import asks, learned, study, write_days

import caudate as cd


def test_one_number_for_two_subjects():
    rows = study().assign(group=np.repeat(["patient", "control"], 60), subject=1)
    asks("subject='group,subject'", rows)
    assert cd.read_trials(rows, subject="group,subject").subjects == ["patient/1", "control/1"]


def test_every_file_row_and_subject_is_accounted_for(tmp_path):
    write_days(tmp_path, ["s1", "s2 ", "s3"], mood="good")
    (tmp_path / "s4.csv").write_text("choice,reward\nNA,NA\n")
    (tmp_path / "s5.log").touch()
    (tmp_path / "second wave").mkdir()
    people = pd.DataFrame({"subject": ["s1", "s2 ", "s4", "s6"], "age": 30})
    trials = cd.read_trials(tmp_path, participants=people, where="subject!=s3")
    assert trials.subjects == ["s1", "s2", "s4"]
    for line in ("s5.log, second wave/", "no choice: s4", "without trials: s6", "those rows: s3", "2 rows", "mood"):
        assert line in trials.describe()


@pytest.mark.parametrize(("row", "cell"), [(["#REF!", 1], "#REF!"), ([2, "#DIV/0!"], "#DIV/0!")])
@pytest.mark.parametrize("suffix", ["xlsx", "csv"])
def test_a_spreadsheets_errors_are_refused(tmp_path, row, cell, suffix):
    rows, path = pd.DataFrame([[1, 0], row, [2, 1]], columns=["choice", "reward"]), tmp_path / f"study.{suffix}"
    rows.to_excel(path, index=False) if suffix == "xlsx" else rows.to_csv(path, index=False)
    asks(f"3, column .*'{cell}'", path)


@pytest.mark.parametrize("suffix", ["csv", "json"])
def test_a_jspsych_export(tmp_path, suffix):
    screens = [{"trial_type": "instructions", "response": " "}]
    for phase, key, points in [("test", "f", 1), ("test", None, None), ("practice", "j", 9), ("test", "j", 0)]:
        screens += [
            {"task": "fixation", "stimulus": "<p>+</p>", "response": None},
            {"task": "choice", "phase": phase, "stimulus": '<img src="a.png">', "response": key},
            {"task": "feedback", "stimulus": "<p>Points</p>", "response": None, "points": points},
        ]
    plugin = {"trial_type": "html-keyboard-response"}
    screens = [plugin | {"trial_index": at, "time_elapsed": 900 * at} | row for at, row in enumerate(screens)]
    text = json.dumps(screens) if suffix == "json" else pd.DataFrame(screens).to_csv(index=False, na_rep="null")
    (path := tmp_path / f"p1.{suffix}").write_text(text)
    asks("jsPsych's screens.*where='task=", path)
    rows = cd.read_trials(path, where=["task=choice", "phase=test"]).transitions.rows
    assert rows[["action", "reward"]].tolist() == [(0, 1), (-1, 0), (1, 0)]


def test_a_psychopy_export(tmp_path):
    header = "welcome.keys,practice.thisN,trials.thisN,key_resp.keys,reward,participant,\n"
    trials = ",,0,left,1,07,\n,,1,None,,07,\n,,2,right,0,07,\n,,,,,07,\n"
    (path := tmp_path / "07_bandit.csv").write_text(f"{header}space,,,,,07,\n{trials}", encoding="utf-8-sig")
    assert learned(path, "action", choice="key_resp.keys") == [0, -1, 1]
    path.write_text(f"{header},0,,right,1,07,\n{trials}")
    asks("where='trials.thisN!='", path, choice="key_resp.keys")
    assert learned(path, "action", choice="key_resp.keys", where="trials.thisN!=") == [0, -1, 1]


@pytest.mark.parametrize(
    ("column", "marked", "plain"), [("phase", "Practice", "main"), ("excluded", 1, 0), ("valid", False, True)]
)
def test_marked_rows_are_asked_about(column, marked, plain):
    rows = study()
    rows[column] = np.where(rows["trial"] <= 5, marked, plain)
    asks(f"where='{column}!={marked}'", rows)
    assert [len(cd.read_trials(rows, where=f"{column}!={value}")) for value in (marked, -1)] == [110, 120]


def test_several_subjects_are_not_read_as_one(tmp_path):
    asks("subject='workerId'", study().rename(columns={"subject": "workerId"}))
    parts = (rows.drop(columns="subject").to_csv(index=False) for _, rows in study().groupby("subject"))
    (tmp_path / "all.csv").write_text("".join(parts))
    asks("repeats its header", tmp_path / "all.csv")
    assert len(cd.read_trials(tmp_path / "all.csv", subject="none")) == 120


def test_a_mistyped_subject_and_unread_sheets_are_named(tmp_path):
    rows = study()
    rows.loc[7, "subject"] = "aa"
    with pd.ExcelWriter(tmp_path / "study.xlsx") as book:
        for name in ("first", "second"):
            rows.to_excel(book, sheet_name=name, index=False)
    summary = cd.read_trials(tmp_path / "study.xlsx", sheet="first").describe()
    assert "usual number of trials: aa" in summary
    assert "Sheets not read: second" in summary


def test_a_row_of_means_is_no_trial():
    rows = study().query("subject == 'a'").drop(columns="subject")
    means = pd.DataFrame({"trial": ["Mean"], "choice": [0.52], "reward": [0.48]})
    asks("heads a summary", pd.concat([rows, means]))
    asks("'0.52' could be a missed trial", pd.concat([rows, means]).drop(columns="trial"))
    assert learned(pd.concat([rows, means]), where="trial!=Mean") == learned(rows)
    assert learned(rows.assign(trial=np.tile(["average", "high", "low"], 20))) == learned(rows)


def test_a_workbook_may_have_a_sheet_for_each_subject(tmp_path):
    pytest.importorskip("openpyxl")
    rows, file = study(), tmp_path / "study.xlsx"
    with pd.ExcelWriter(file) as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="notes", index=False)
        for name, own in rows.groupby("subject"):
            own.drop(columns="subject").to_excel(book, sheet_name=f"rat {name}", index=False)
    trials = cd.read_trials(file, sheet="rat*")
    assert trials.subjects == ["rat a", "rat b"]
    assert "Sheets not read: notes" in str(trials)
    assert learned(trials) == learned(rows)
    assert learned(file, sheet="rat a,rat b", subject="none", block="sheet") == learned(rows)
    assert learned(file, sheet="rat b") == learned(rows[60:])
    asks("differ in their columns", file, sheet="*")


def test_the_columns_that_make_up_a_subject_are_not_listed_as_unused():
    rows = pd.DataFrame({"mouse": list("aabb"), "day": 1, "choice": [1, 2, 2, 1], "reward": [1, 0, 0, 1], "weight": 20})
    assert "names them: weight\n" in cd.read_trials(rows, subject="mouse,day").describe() + "\n"
