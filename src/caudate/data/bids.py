"""BIDS events files: a trial table's signals as parametric regressors, in the form that nilearn reads."""

import functools
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from caudate.core.checks import check_mapping, check_number
from caudate.core.errors import InputError, unknown_name
from caudate.core.export import write_csv
from caudate.core.files import user_path
from caudate.core.saving import check_not_inputs, save_files, untouched_files
from caudate.data.file_names import bids_entities
from caudate.data.read_trials import read_trials
from caudate.data.trials import Trials
from caudate.tables.times import UNITS_IN_A_SECOND, name_and_unit, seconds

_HEADER = b"onset\tduration\ttrial_type\tmodulation\n"
_GIVE_UNIT = "give their unit, 's' or 'ms', with unit="
_LONGEST_TRIAL = 200.0  # Seconds. Onsets further apart than this are in some other unit.
_MOST_OVERLAP = 5  # So is a duration that spans more trials than this.


def write_events(
    table: pd.DataFrame,
    trials: Any,
    folder: str | os.PathLike,
    *,
    onset: str | Mapping[str, str],
    duration: float | str = 0.0,
    unit: str | None = None,
    task: str = "learning",
    overwrite: bool = False,
) -> list[Path]:
    """Write a BIDS events file for each subject and run, with a learner's signals as parametric regressors.

    Each file has an unmodulated event at every onset, and one for each signal whose modulation is that signal, less its
    mean in the run. Trials from a BIDS file go to a file of the same name. Otherwise a run ends where the onsets go
    back, or the input file, the session or the run changes.

    Args:
        table: What `replay` returned for these trials, or a fit's `trials`.
        trials: `Trials`, or what `read_trials` reads with no options.
        folder: Where the files go, as sub-LABEL/func/sub-LABEL_task-TASK_events.tsv.
        onset: The column of outcome times, for the prediction error. Or, for any columns of the table, the column of
            each one's times, as in {"chosen_value": "cue_time", "prediction_error": "outcome_time"}.
        duration: A number or a column.
        unit: "s" (the default) or "ms", for onsets and durations, except columns that name their own unit, as
            "onset_ms" does. The files are in seconds.
        task: The label in the files' names, unless those come from the input.
        overwrite: Whether files that are already there may be replaced. Those of an earlier call with this task then
            go, even for other subjects and runs.

    Returns:
        The paths of the files.

    Example:
        >>> import pandas as pd
        >>> trials = cd.read_trials(pd.DataFrame({"choice": [1, 2], "reward": [1, 0], "time": [4.0, 11.5]}))
        >>> table = cd.replay("delta", trials, {"alpha": 0.5, "beta": 2.0})
        >>> [path.name for path in cd.write_events(table, trials, "events", onset="time")]
        ['sub-1_task-learning_events.tsv']
    """
    trials = read_trials(trials)
    path, writers = user_path(folder), events_files(table, trials, onset, duration, unit, task)
    check_not_inputs(path, writers, trials.settings.get("files", ()))
    tasks = sorted({bids_entities(Path(name)).get("task", "") for name in writers})
    record = f".caudate-{'-'.join(tasks)}.json"
    known = {*writers, *untouched_files(path, record=record)}
    for file in sorted(path.glob("sub-*/**/sub-*_events.tsv")):
        if bids_entities(file).get("task") in tasks and file.relative_to(path).as_posix() not in known:
            with file.open("rb") as opened:
                if opened.readline().replace(b"\r", b"") == _HEADER:
                    raise InputError(f"{file} may hold another model's regressors; delete it, or choose another folder")
    return save_files(path, writers, overwrite=overwrite, record=record)


def events_files(
    table: pd.DataFrame,
    trials: Trials,
    onset: str | Mapping[str, str],
    duration: float | str = 0.0,
    unit: str | None = None,
    task: str = "learning",
) -> dict[str, Callable[[Path], None]]:
    """A writer for each file's relative path. See `write_events`."""
    onset_columns = (
        {"prediction_error": onset} if isinstance(onset, str) else check_mapping("onset, if not a column,", onset)
    )
    _check_same_rows(table, trials, onset_columns.values())
    for signal in onset_columns:
        if signal not in table or table[signal].dtype.kind not in "fiu":
            raise unknown_name("signal", signal, table.select_dtypes("number").columns)
    times, durations = event_times(trials, list(onset_columns.values()), duration, unit)
    names = dict.fromkeys(times, "outcome") if isinstance(onset, str) else {column: column for column in times}
    signals = {signal: table[signal].to_numpy(float) for signal in onset_columns}
    answered = trials.row_answered

    def write(rows: np.ndarray, path: Path) -> None:
        kinds = [(names[column], column, np.where(answered[rows], 1.0, np.nan)) for column in times]
        kinds += [(signal, column, _centred(signals[signal][rows])) for signal, column in onset_columns.items()]
        kinds += [("missed", next(iter(times)), np.where(answered[rows], np.nan, 1.0))]
        events = pd.concat(
            pd.DataFrame(
                {"onset": times[column][rows], "duration": durations[rows], "trial_type": kind, "modulation": size}
            )
            for kind, column, size in kinds
        )
        write_csv(events.fillna({"duration": 0.0}).dropna().sort_values("onset", kind="stable"), path, "\t")

    runs = _named_runs(trials, next(iter(times.values())), _labels([task])[0])
    return {name: functools.partial(write, rows) for name, rows in runs.items()}


def event_times(
    trials: Trials, onsets: list[str], duration: float | str = 0.0, unit: str | None = None
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each column of onsets, and the durations, in seconds. Call this before a long fit, to find mistakes early."""
    if unit not in (None, *UNITS_IN_A_SECOND):
        raise unknown_name("unit of time", unit, UNITS_IN_A_SECOND)
    if not onsets:
        raise InputError("name at least one column of onsets")
    table, answered = trials.table, trials.row_answered

    def unit_of(name: str) -> str | None:
        return name_and_unit(table.column(name))[1] or unit

    times = {}
    for name in onsets:
        times[name] = seconds(table, table.column(name), unit_of(name))
        table.refuse(np.isnan(times[name]) & answered, table.column(name), "is no onset, yet the trial has a choice")
        gap = pd.Series(times[name]).groupby(trials.subject).diff().median()
        if unit_of(name) is None and gap > _LONGEST_TRIAL:
            raise InputError(f"the onsets in {name!r} are about {gap:,.0f} apart; {_GIVE_UNIT}")
    if isinstance(duration, str):
        known, durations = unit_of(duration), seconds(table, table.column(duration), unit_of(duration))
        table.refuse(~(durations >= 0) & answered, table.column(duration), "is not a duration")
    else:
        length = check_number("duration", duration, 0) / UNITS_IN_A_SECOND[unit or "s"]
        known, durations = unit, np.full(len(table), length)
    if known is None and (usual := pd.Series(durations).median()) > _MOST_OVERLAP * gap > 0:
        raise InputError(
            f"the durations are about {usual:,.4g}, and trials only {gap:.3g} s apart; {_GIVE_UNIT}, "
            "or end a column's name in _s or _ms"
        )
    return times, durations


def _check_same_rows(table: pd.DataFrame, trials: Trials, onsets: Iterable[str]) -> None:
    """Signals come from the table and times from the trials, so a sorted table would put signals at others' times."""
    if len(table) != len(trials):
        raise InputError(f"the table has {len(table):,} rows and the trials {len(trials):,}; give both in full")
    same = {}
    if (choice := trials.settings.get("choice")) in table and choice in trials.rows:
        codes = [rows[choice].factorize(use_na_sentinel=False)[0] for rows in (table, trials.rows)]
        same[choice] = np.array_equal(codes[0], codes[1])
    for column in map(trials.table.column, onsets):
        if column in table and table[column].dtype.kind in "fiu":
            times = table[column].to_numpy(float, na_value=np.nan)
            same[column] = np.allclose(times, trials.table.numbers(column), rtol=1e-12, equal_nan=True)
    if moved := [name for name, is_same in same.items() if not is_same]:
        raise InputError(f"{moved[0]!r} differs between the table and the trials; keep it and the rows' order")


def _centred(values: np.ndarray) -> np.ndarray:
    return values if np.isnan(values).all() else values - np.nanmean(values)


def _named_runs(trials: Trials, onsets: np.ndarray, task: str) -> dict[str, np.ndarray]:
    """Each run's rows, by the path of its events file. A run keeps whatever name or number the input gave it."""
    table, (file, files) = trials.table, trials.table.files()
    given = {name: _column_labels(trials, name) for name in ("session", "run")}
    if given["run"] is None:
        numbers = [re.search(r"(?<![a-z])run[\s_-]?([0-9]+)", Path(name).name, re.IGNORECASE) for name in files]
        given["run"] = np.array([found[1] for found in numbers if found])[file] if all(numbers) else None
    inputs = [_bids_path(Path(name), task) for name in files]
    named: dict[str, np.ndarray] = {}
    for subject, rows in zip(_labels(trials.subjects), trials.rows_of_subject, strict=True):
        changes = (np.diff(pd.Series(onsets[rows]).ffill()) < 0) | (np.diff(file[rows]) != 0)
        for labels in (each[rows] for each in given.values() if each is not None and not all(inputs)):
            changes |= labels[1:] != labels[:-1]
        runs = np.split(rows, 1 + np.flatnonzero(changes))
        sessions = [given["session"][run[0]] if given["session"] is not None else "" for run in runs]
        for at, (run, session) in enumerate(zip(runs, sessions, strict=True)):
            number = str(sessions[: at + 1].count(session)) if sessions.count(session) > 1 else ""
            number = number if given["run"] is None else given["run"][run[0]]
            folders = [f"sub-{subject}", *([f"ses-{_labels([session])[0]}"] if session else [])]
            entities = [*folders, f"task-{task}", *([f"run-{_labels([number])[0]}"] if number else [])]
            name = inputs[file[run[0]]] or f"{'/'.join(folders)}/func/{'_'.join(entities)}_events.tsv"
            if name in named:
                raise InputError(
                    f"{table.place(run[0])}: the onsets go back or the file changes, yet the run is still that of "
                    f"{Path(name).name}; give each run a number of its own in a column 'run'"
                )
            named[name] = run
    return named


def _column_labels(trials: Trials, name: str) -> np.ndarray | None:
    """Each row's session or run, where a column has it. An empty cell continues the row before."""
    if (column := trials.table.find(name)) in (None, trials.settings.get("subject")):
        return None
    codes, names = trials.table.labels(column)
    codes = pd.Series(codes).where(codes >= 0).groupby(trials.subject).ffill().fillna(-1).astype(int)
    return np.array([*(re.sub("^(ses|run)[-_]?(?=[0-9])|^ses-", "", each) for each in names), ""])[codes]


def _bids_path(file: Path, task: str) -> str | None:
    """Where the events go that came from a BIDS file: under its own name, in its own folders."""
    if not (entities := bids_entities(file)):
        return None
    pairs = file.stem.split("_")[:-1]
    folders = pairs[: 1 + ("session" in entities)]
    pairs[len(folders) : len(folders)] = [] if "task" in entities else [f"task-{task}"]
    return "/".join([*folders, entities.get("datatype", "func"), f"{'_'.join(pairs)}_events.tsv"])


def _labels(names: list[str]) -> list[str]:
    """BIDS allows only letters and digits, and some file systems ignore their case."""
    labels = [re.sub("[^A-Za-z0-9+]", "", name.removeprefix("sub-"))[:60] for name in names]
    taken: dict[str, str] = {}
    for name, label in zip(names, labels, strict=True):
        if not label:
            raise InputError(f"{name!r} has no plain letter or digit, so it cannot name a BIDS file")
        if taken.setdefault(label.lower(), name) != name:
            raise InputError(
                f"subjects {taken[label.lower()]!r} and {name!r} would share the BIDS label {label!r}; rename one"
            )
    return labels
