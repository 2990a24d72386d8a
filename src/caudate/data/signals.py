"""`read_signal`: a dopamine recording, from a table with one value or a whole trace for each trial."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from caudate.core.checks import check_count, check_mapping, check_number
from caudate.core.errors import InputError, unknown_name
from caudate.core.words import counted
from caudate.data.codes import listed, ordered_labels
from caudate.data.columns import is_like_a_subject, listed_items
from caudate.data.order import learning_order
from caudate.data.rewards import missing_codes
from caudate.data.subjects import covariate, rows_by_subject, subject_codes
from caudate.tables.cells import key, label
from caudate.tables.names import as_names
from caudate.tables.table import Table, read_table
from caudate.tables.times import seconds
from caudate.tasks.designs.design import ONLY_GROUP, Design, Phase, RecordedPhase, Timing, TrialType, checked_timing
from caudate.tasks.designs.language import parse_design

_FIELD = re.compile(r"\{([^{}]+)\}")
_LIKE_A_CELL = re.compile("(cell|neuron)(id|n|nr|no|num|number|name)?")
_FLAT_VALUES = 50
_MAX_LEVELS = 12
"""A nuisance column with more distinct cells is taken for numbers, so that a mistyped one is refused."""


@dataclass(frozen=True, eq=False, repr=False)
class RecordedSignal:
    """What `read_signal` returns."""

    table: Table
    design: Design
    """A group for each subject, whose last phase is the recorded one."""
    rows: Mapping[str, np.ndarray]
    """Each subject's rows of the table, in order."""
    values: np.ndarray
    """(rows, samples), with NaN where one is missing."""
    times: np.ndarray | None
    """The time of each sample of a trace; None when a trial has one value."""
    at: str
    sessions: Mapping[str, np.ndarray]
    """For each subject, the position among its rows at which each session starts, and then their number."""
    nuisance: np.ndarray
    """(rows, regressors): the nuisance columns standardised, with an indicator for each level of one that is text."""
    settings: Mapping[str, Any]

    def __repr__(self) -> str:
        n_sessions = sum(len(bounds) - 1 for bounds in self.sessions.values())
        each = f"a value at the {self.at}" if self.times is None else f"{len(self.times)} samples"
        trials, subjects = counted(len(self.values), "trial"), counted(len(self.rows), "subject")
        sessions = f" in {n_sessions:,} sessions" * (n_sessions > len(self.rows))
        return f"{self.table.name}: {trials} of {subjects}{sessions}, each with {each}"

    def per_subject(self, column: str) -> pd.Series:
        """A covariate or a group: one number, or one label, for each subject."""
        subject = np.empty(len(self.table), np.int64)
        for code, rows in enumerate(self.rows.values()):
            subject[rows] = code
        return covariate(self.table, column, subject, list(self.rows))

    def levels(self, column: str) -> tuple[np.ndarray, list[str]]:
        """Each row's level of a condition, and the sorted levels."""
        codes, names = ordered_labels(self.table, self.table.column(column))
        self.table.refuse(codes < 0, self.table.column(column), "names no condition")
        return codes, names


def read_signal(
    source: Any,
    *,
    signal: str = "signal",
    trial_type: str = "trial_type",
    types: Mapping[Any, str] | None = None,
    subject: str | None = None,
    session: str | None = None,
    order: str | Sequence[str] = (),
    nuisance: str | Sequence[str] = (),
    onset: str | None = None,
    at: str = "outcome",
    rate: float | None = None,
    start: float = 0.0,
    pretraining: str | int | None = None,
    delay: float | None = None,
    gap: float | None = None,
    step: float | None = None,
    before: float | None = None,
    after: float | None = None,
    iti: float | None = None,
    pause: float | None = None,
) -> RecordedSignal:
    """Read a file or a DataFrame whose rows are trials, in the order in which each subject had them.

    Args:
        source: A file or a DataFrame.
        signal: A column; or, for a trace, what the numbered columns begin with ("df" for df.1, df.2, ...).
        trial_type: The column that says what happened, in the design language ("A+[size=2]") or as keys of `types`.
        types: For each value of that column, a trial in the design language. "{column}" stands for that row's cell.
        subject: The column that names the animal or the cell; by default one with such a name as "mouse". Or "none".
        session: The column that names the session; by default "session", if there is one. A session also ends where
            `onset` falls. Each has its own drift, gain and offset.
        order: Columns to sort each subject's trials by, such as "day,trial"; or "none", as for `read_trials`.
        nuisance: Columns that may shift the signal, such as licks or running speed. Every model is adjusted for them.
        onset: The column with each trial's time in the session: seconds, unless its name ends in "ms". Without
            it, trials are `iti` apart.
        at: For one value a trial, whether it is the response to the "cue" or to the "outcome".
        rate: For a trace, its samples per second.
        start: The time of a trace's first sample, counted from the cue.
        pretraining: What came before the recording: a design, or a number of passes through the recorded trials.
        delay: Seconds from a cue's onset to the reward. This and the next five default as in `load_design`.
        gap: Seconds from one cue's onset to the next in a serial compound.
        step: The model's time step, in seconds.
        before: Seconds modelled before a trial's earliest event.
        after: Seconds modelled after its last event.
        iti: Seconds between trials that have no onsets, apart from `pause`.
        pause: The fixed part of that wait.

    Returns:
        The recording, for `fit_signal`.

    Example:
        >>> import pandas as pd
        >>> rows = pd.DataFrame({"outcome": ["juice", "none", "juice"], "signal": [0.9, -0.3, 0.6]})
        >>> cd.read_signal(rows, trial_type="outcome", types={"juice": "A+", "none": "A-"})
        the DataFrame: 3 trials of 1 subject, each with a value at the outcome
    """
    given = {"delay": delay, "gap": gap, "step": step, "before": before, "after": after, "iti": iti, "pause": pause}
    timing = {name: value for name, value in given.items() if value is not None}
    settings: dict[str, Any] = {"signal": signal, "trial_type": trial_type}
    types = None if types is None else check_mapping("types", types)
    settings["types"] = types and {str(value): text for value, text in types.items()}
    nuisance = as_names(nuisance)
    settings |= {
        "subject": subject,
        "session": session,
        "order": list(listed_items("order", order or ())),
        "nuisance": nuisance,
        "onset": onset,
        "at": at,
        "rate": rate,
        "start": start,
    }
    settings |= {"pretraining": pretraining, **timing}
    checked = Timing(**{name: checked_timing(name, value) for name, value in timing.items()})
    if at not in ("outcome", "cue"):
        raise unknown_name("moment for a value", at, ["outcome", "cue"])
    table = read_table(source, expect=[signal, trial_type, subject or "subject"])
    values = _values(table, signal)
    if (values.shape[1] > 1) != (rate is not None):
        raise InputError(
            f"{signal!r} has {values.shape[1]} samples a trial; a trace needs a rate, and one value has none"
        )
    times = None
    if rate is not None:
        times = check_number("start", start) + np.arange(values.shape[1]) / check_number("rate", rate, 1e-6)
    sequence, kinds = _trial_types(table, table.column(trial_type), types, timing)
    settings["subject"] = _subject_column(table, subject)
    codes, subjects = subject_codes(table, settings["subject"], ONLY_GROUP)
    in_order = learning_order(table, codes, settings["order"])
    rows = {name: in_order[own] for name, own in zip(subjects, rows_by_subject(codes[in_order]), strict=True)}
    for name, own in rows.items():
        if np.isnan(values[own]).all() or np.nanstd(values[own]) == 0:
            raise InputError(f"{table.name}: the signal of the subject {name!r} is missing, or never varies")
    onsets = seconds(table, table.column(onset), missing=()) if onset else np.zeros(len(table))
    default_gap = checked.iti + checked.pause + checked.delay
    groups = {}
    for name, own in rows.items():
        present, places = np.unique(sequence[own], return_inverse=True)
        gaps = np.diff(onsets[own], prepend=np.inf)
        counts, gaps = tuple(np.bincount(places).tolist()), np.where(gaps > 0, gaps, default_gap)
        recorded = RecordedPhase(tuple(kinds[k] for k in present), counts, sequence=places, gaps=gaps)
        groups[name] = (*_pretraining(pretraining, recorded, timing), recorded)
    settings["session"] = table.column(session) if session else table.find("session")
    sessions = {name: session_bounds(table, settings["session"], own, onsets) for name, own in rows.items()}
    for name, own in rows.items():
        check_not_flat(table, values, np.split(own, sessions[name][1:-1]))
    if table.find(signal) in [table.column(name) for name in nuisance]:
        raise InputError(f"{table.name}: {signal!r} is the signal, so it cannot be a nuisance column too")
    regressors = [nuisance_regressors(table, table.column(name), ~np.isnan(values).all(axis=1)) for name in nuisance]
    columns, design = np.hstack([np.zeros((len(table), 0)), *regressors]), Design(groups, checked)
    return RecordedSignal(table, design, rows, values, times, at, sessions, columns, {"source": table.name, **settings})


def _subject_column(table: Table, given: str | None) -> str | None:
    """The column of subjects, found by its name if not given, since pooled animals would pass for one."""
    if given:
        return None if given.casefold() == "none" and not table.find(given) else table.column(given)
    if found := table.find("subject"):
        return found
    alike = [name for name in table.columns if is_like_a_subject(name) or _LIKE_A_CELL.fullmatch(key(name))]
    varying = [name for name in alike if len(table.labels(name)[1]) > 1]
    if len(varying) > 1:
        raise InputError(f"{table.name}: the subjects could be in any of {listed(varying)}; name one with subject=")
    return next(iter(varying), None)


def session_bounds(table: Table, column: str | None, rows: np.ndarray, onsets: np.ndarray) -> np.ndarray:
    starts = np.diff(onsets[rows], prepend=np.inf) < 0
    if column:
        own = table.take(rows)
        codes = own.labels(column, missing=("",))[0]
        own.refuse(codes < 0, column, "names no session")
        own.refuse(np.diff(codes, prepend=0) < 0, column, "returns after another session; sort the rows by time")
        starts |= np.diff(codes, prepend=0) > 0
    return np.append(np.flatnonzero(starts), len(rows))


def check_not_flat(table: Table, values: np.ndarray, sessions: Sequence[np.ndarray], title: str = "the signal") -> None:
    """A dead channel would pass for a session without noise."""
    for rows in sessions:
        present = values[rows][~np.isnan(values[rows])]
        if len(present) >= _FLAT_VALUES and np.ptp(present) == 0:
            raise InputError(
                f"{table.place(rows[0])}: {title} is flat at {present[0]:.6g} throughout the session that starts "
                "here; if it was not recorded, leave its cells empty"
            )


def nuisance_regressors(table: Table, column: str, recorded: np.ndarray) -> np.ndarray:
    codes, names = table.labels(column)
    table.refuse(recorded & (codes < 0), column, "is missing, and a nuisance column needs a value on each trial")
    if len(np.unique(codes[recorded])) < 2:
        raise InputError(f"{table.name}: the nuisance column {column!r} never varies")
    if table.numbers_or_none(column) is None and len(names) <= _MAX_LEVELS:
        indicators = codes[:, None] == np.arange(len(names))
        return indicators - indicators[recorded].mean(axis=0)
    numbers = table.numbers(column)
    return np.where(recorded, (numbers - numbers[recorded].mean()) / numbers[recorded].std(), 0.0)[:, None]


def _values(table: Table, signal: str) -> np.ndarray:
    pattern = re.compile(re.escape(signal) + r"[ ._-]?([0-9]+)", re.IGNORECASE)
    numbered = sorted((int(found[1]), column) for column in table.columns if (found := pattern.fullmatch(column)))
    if table.find(signal) or not numbered:
        numbered = [(1, table.column(signal))]
    if (np.diff([number for number, _ in numbered]) != 1).any():
        raise InputError(f"{table.name}: the columns of {signal!r} must be numbered one after another, with no gaps")
    values = np.column_stack([table.numbers(column) for _, column in numbered])
    for (_, column), coded in zip(numbered, missing_codes(values).T, strict=True):
        table.refuse(coded, column, "lies far from the other values; if it marks a missing one, leave the cell empty")
    return values


def _trial_types(
    table: Table, column: str, types: Mapping[Any, str] | None, timing: Mapping[str, Any]
) -> tuple[np.ndarray, list[TrialType]]:
    codes, names = table.labels(column, missing=("",), any_case=types is not None)
    table.refuse(codes < 0, column, "does not say what the trial was")
    if types is not None:
        known = {label(str(key)).casefold(): str(text) for key, text in types.items()}
        unlisted = np.array([name.casefold() not in known for name in names])
        table.refuse(unlisted[codes], column, f"is not among the types ({', '.join(map(str, types))})")
        names = [known[name.casefold()] for name in names]
    texts = np.array(names, object)[codes]
    for field in dict.fromkeys(field for name in names for field in _FIELD.findall(name)):
        cells, wanted = table.numbers(table.column(field)), np.array([f"{{{field}}}" in text for text in texts])
        table.refuse(wanted & np.isnan(cells), table.column(field), "is not a number, and this trial's type needs one")
        texts = np.array(
            [text.replace(f"{{{field}}}", f"{cell:.12g}") for text, cell in zip(texts, cells, strict=True)], object
        )
    sequence, distinct = pd.factorize(texts)
    firsts = np.unique(sequence, return_index=True)[1]
    return sequence, [
        _one_trial(text, table.place(row, column), timing) for text, row in zip(distinct, firsts, strict=True)
    ]


def _one_trial(text: str, place: str, timing: Mapping[str, Any]) -> TrialType:
    design = parse_design(text, place, timing)
    kind, *others = design.types()
    if others or design.n_trials(next(iter(design.groups))) > 1 or any(each.probability < 1 for each in kind.rewards):
        raise InputError(
            f"{place}: {text!r} must be one trial as it happened, such as A+ or A-, with no count and no p"
        )
    return kind


def _pretraining(given: Any, recorded: Phase, timing: Mapping[str, Any]) -> Sequence[Phase]:
    if not isinstance(given, str):
        return [recorded] * (0 if given is None else check_count("pretraining", given, 0, 1000))
    phases, *others = parse_design(given, "pretraining", timing).groups.values()
    if others:
        raise InputError("pretraining is the same for every subject, so it cannot have groups")
    return phases
