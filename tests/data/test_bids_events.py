"""BIDS events files made from a trial table."""

import errno

import numpy as np
import pandas as pd
import pytest

import caudate as cd
from caudate.data import bids as events

PARAMS = {"alpha": 0.5, "beta": 2.0}

NAN = np.nan


@pytest.fixture
def rows():
    columns = {"subject": list("abaaab"), "choice": [1, 2, NAN, 1, 1, 2], "reward": [1, 4, NAN, NAN, 0, 4]}
    return pd.DataFrame(columns | {"onset": [2, 1, 6, 10, 14, 5.0]}, index=[50, 40, 30, 20, 10, 0])


@pytest.mark.slow
def test_events_make_a_design_matrix_in_nilearn(rows, tmp_path):
    trials = cd.read_trials(rows)
    table = cd.replay("delta", trials, PARAMS)
    paths = cd.write_events(table, trials, tmp_path, onset="onset", duration=1)
    assert [path.name for path in paths] == ["sub-a_task-learning_events.tsv", "sub-b_task-learning_events.tsv"]
    assert pd.read_csv(paths[0], sep="\t").to_numpy().tolist() == [
        [2, 1, "outcome", 1],
        [2, 1, "prediction_error", 0.75],
        [6, 1, "missed", 1],
        [10, 1, "outcome", 1],
        [14, 1, "outcome", 1],
        [14, 1, "prediction_error", -0.75],
    ]
    glm = pytest.importorskip("nilearn.glm.first_level", reason="nilearn comes with the test extra")
    design = glm.make_first_level_design_matrix(np.arange(40.0), paths[0], drift_model=None)
    assert design["prediction_error"].idxmax() == pytest.approx(2 + 5.5, abs=1)
    assert design["prediction_error"].idxmin() == pytest.approx(14 + 5.5, abs=1)
    with pytest.raises(cd.InputError, match="already exists"):
        cd.write_events(table, trials, tmp_path, onset="onset")


def test_events_refuse_a_table_whose_rows_have_moved(rows, tmp_path):
    """Each signal would be written at another trial's time, even where all subjects have the same onsets."""
    alike = pd.DataFrame({"subject": list("bbbaaa"), "choice": [1, 2, 2, 1, 1, 2], "reward": 1, "onset": [1, 5, 9] * 2})
    for given, by in [(rows, "onset"), (rows.assign(choice=[1, 1, 2, 1, 1, 1]), "onset"), (alike, "subject")]:
        table = cd.replay("delta", given, PARAMS)
        with pytest.raises(cd.InputError, match="differs between the table and the trials"):
            cd.write_events(table.sort_values(by, kind="stable", ignore_index=True), given, tmp_path, onset="onset")
    assert not list(tmp_path.iterdir())
    table.to_csv(tmp_path / "saved.csv")
    assert len(cd.write_events(pd.read_csv(tmp_path / "saved.csv"), alike, tmp_path, onset="onset")) == 2


def test_a_disk_that_fills_at_the_second_subject_leaves_the_first_one_s_events(rows, tmp_path, monkeypatch):
    def fill(table, path, separator):
        path.write_text("new")
        if "sub-b" in path.name:
            raise OSError(errno.ENOSPC, "No space left on device")

    table = cd.replay("delta", rows, PARAMS)
    before = {path: path.read_bytes() for path in cd.write_events(table, rows, tmp_path, onset="onset")}
    monkeypatch.setattr(events, "write_csv", fill)
    with pytest.raises(OSError, match=r"No space.*sub-b_task"):
        cd.write_events(table, rows, tmp_path, onset="onset", overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.tsv")} == before


def test_events_by_run_and_their_refusals(rows, tmp_path):
    def write(rows, **options):
        trials = cd.read_trials(rows)
        return cd.write_events(cd.replay("delta", trials, PARAMS), trials, tmp_path, overwrite=True, **options)

    slow = rows.assign(onset=[2000, 1000, NAN, 1000, 4000, 5000])
    paths = write(slow, onset={"chosen_value": "onset"}, unit="ms")
    assert [path.name[-16:] for path in paths[:2]] == ["run-1_events.tsv", "run-2_events.tsv"]
    assert pd.read_csv(paths[1], sep="\t").query("trial_type == 'chosen_value'")["onset"].tolist() == [1, 4]
    for wrong, message in [
        (slow, "give their unit"),
        (rows.assign(onset=NAN), "is no onset"),
        (rows.replace({"a": "x_1", "b": "../x1"}), "share the BIDS label 'x1'"),
    ]:
        with pytest.raises(cd.InputError, match=message):
            write(wrong, onset="onset")


def data_set(folder, *stems):
    """Each file's rewards are its number, in the order given."""
    for number, stem in enumerate(stems):
        (file := folder / "raw" / "sub-01" / f"{stem}_events.tsv").parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"onset\tchoice\treward\n2\tl\t{number}\n7\tr\t{number}\n")
    return folder / "raw"


def written(source, folder, overwrite=False, **options):
    trials = cd.read_trials(source, **options)
    table = trials.rows.assign(prediction_error=1.0)
    paths = cd.write_events(table, trials, folder, onset="onset", overwrite=overwrite)
    return [path.relative_to(folder).as_posix() for path in paths]


def rewards(source, **options):
    return cd.read_trials(source, **options).transitions.rows["reward"][::2].tolist()


def test_each_output_has_its_inputs_name_and_never_replaces_it(tmp_path):
    stems = [f"ses-2/eeg/sub-01_ses-2_task-a+b_acq-x_run-{run}" for run in ("02", "10")]
    raw = data_set(tmp_path, *stems)
    assert written(raw, tmp_path / "out") == [f"sub-01/{stem}_events.tsv" for stem in stems]
    with pytest.raises(cd.InputError, match="which was read"):
        written(raw, raw, overwrite=True)


def test_a_column_of_runs_numbers_the_files(rows, tmp_path):
    names = written(rows.assign(run=[2, 3, 2, 3, 3, 3], file=list("uvwxyz")), tmp_path)
    assert [name.rpartition("/")[2].replace("_task-learning", "") for name in names] == [
        f"sub-{subject}_run-{run}_events.tsv" for subject, run in ("a2", "a3", "b3")
    ]


@pytest.mark.parametrize(
    "tables",
    [
        {"sub-01_sessions.tsv": "session_id\tacq_time\nses-post\t2020-02-01T09:00\nses-pre\t2020-01-01T09:00\n"},
        {"sub-01_sessions.tsv": "session_id\tmood\nses-pre\t1\nses-post\t2\n"},
        {
            f"ses-{name}/sub-01_ses-{name}_scans.tsv": "filename\tacq_time\n"
            f"func/sub-01_ses-{name}_task-x_bold.nii.gz\t{year}-01-01T09:00\n"
            for name, year in (("pre", 2020), ("post", 2021))
        },
    ],
)
def test_the_order_of_sessions_is_recorded_or_asked_for(tmp_path, tables):
    raw = data_set(tmp_path, *(f"ses-{name}/func/sub-01_ses-{name}_task-x" for name in ("pre", "post")))
    with pytest.raises(cd.InputError, match="order='session="):
        cd.read_trials(raw)
    assert rewards(raw, order="session=pre,post") == [0, 1]
    for name, text in tables.items():
        (raw / "sub-01" / name).write_text(text)
    assert rewards(raw) == [0, 1]


def test_tasks_and_modalities_are_not_joined_unasked(tmp_path):
    raw = data_set(tmp_path, "func/sub-01_task-train", "func/sub-01_task-test", "eeg/sub-01_task-test")
    (raw / "sub-01/func/sub-01_task-rest_events.tsv").write_text("onset\tduration\n0\t300\n")
    for where, message in [(None, "where='datatype="), ("datatype=func", "where='task=")]:
        with pytest.raises(cd.InputError, match=message):
            cd.read_trials(raw, where=where)
    assert rewards(raw, where="task=train") == [0]
    assert rewards(raw, where=["datatype=func", "task!=rest"], order="task=train,test") == [0, 1]


def test_a_file_overrides_the_one_that_it_would_inherit(tmp_path):
    assert rewards(data_set(tmp_path, "sub-01_task-x", "func/sub-01_task-x_run-1")) == [1]


def test_an_earlier_models_events_go_or_are_named(rows, tmp_path):
    def files():
        return {path.name for path in tmp_path.rglob("*.tsv")}

    written(rows.assign(onset=[2, 1, 6, 1, 4, 5]), tmp_path)
    (tmp_path / "sub-a/func/sub-a_task-learning_acq-mine_events.tsv").write_text("onset\tduration\n")
    before, fewer = files(), rows[rows["subject"] == "a"].assign(choice=[1, 2, 1, 2])
    with pytest.raises(cd.InputError, match="earlier call"):
        written(fewer, tmp_path)
    assert files() == before
    written(fewer, tmp_path, overwrite=True)
    assert files() == {"sub-a_task-learning_events.tsv", "sub-a_task-learning_acq-mine_events.tsv"}
    with (tmp_path / "sub-a/func/sub-a_task-learning_events.tsv").open("a") as edited:
        edited.write("20\t0\tmotion\t1\n")
    with pytest.raises(cd.InputError, match="another model's regressors"):
        written(rows[rows["subject"] == "b"], tmp_path, overwrite=True, options="1,2")


def test_a_column_named_for_milliseconds_is_written_in_seconds(rows):
    """600 ms is 0.6 s, whatever the unit of the other column."""
    trials = cd.read_trials(rows.assign(rt_ms=600, onset_ms=1000 * rows["onset"]))
    times, durations = events.event_times(trials, ["onset", "onset_ms"], "rt_ms")
    assert times["onset"].tolist() == times["onset_ms"].tolist() == rows["onset"].tolist()
    assert durations.tolist() == [0.6] * 6


def test_a_unit_is_for_the_times_that_name_none(rows):
    trials = cd.read_trials(
        rows.assign(onset_ms=1000 * rows["onset"], duration=600, rt_s=0.6, wait=1000 * rows["onset"])
    )
    for onset, duration, unit in [("onset_ms", "duration", "ms"), ("wait", "rt_s", "ms"), ("onset_ms", 0.6, "s")]:
        times, durations = events.event_times(trials, [onset], duration, unit)
        assert times[onset].tolist() == rows["onset"].tolist()
        assert durations.tolist() == [0.6] * 6


@pytest.mark.parametrize("duration", ["duration", 600])
def test_durations_in_unnamed_milliseconds_are_refused(rows, duration):
    trials = cd.read_trials(rows.assign(onset_ms=1000 * rows["onset"], duration=600))
    with pytest.raises(cd.InputError, match="durations are about 600, and trials only 4 s apart"):
        events.event_times(trials, ["onset_ms"], duration)
