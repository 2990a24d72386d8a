"""The commands `fit`, `compare` and `recover`."""

import itertools
import os
import re
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from caudate.cli.estimation import estimates, ties_signals, true_values
from caudate.cli.options import TaskSet, assignments, chosen_task, count_option, option, words
from caudate.cli.output import reporting
from caudate.cli.reading import Files, OptionalFiles, read_files, reads_trials
from caudate.cli.study import studying
from caudate.core.errors import InputError
from caudate.core.files import user_path
from caudate.core.words import dashed, parsed

if TYPE_CHECKING:
    from caudate.core.result import Result

_MODEL = 'A name from `caudate list`, or FILE.py:NAME. delta+lapse frees a parameter, and "two-step(w=0)" fixes one.'
_ONSET = "Also save BIDS events files: the prediction error, or SIGNAL, at these times."
_TRUTH = 'True values, as in "alpha=beta(2,2)" or "alpha~beta=-0.5"; or fitted, for the files\' own population.'
Models = Annotated[str, typer.Argument(metavar="MODEL,...", help=f"Models, with commas between them. {_MODEL}")]


@studying
@reporting
@reads_trials
@estimates
@ties_signals
def fit(
    model: Annotated[str, typer.Argument(metavar="MODEL", help=_MODEL)],
    files: Files,
    *,
    onset: Annotated[list[str] | None, option("[SIGNAL=]COLUMN", _ONSET)] = None,
    duration: Annotated[str, option("X|COLUMN", "The events' duration.  [default: 0]")] = "0",
    unit: Annotated[str | None, option("s|ms", "The unit of times whose names give none.", "--time-unit")] = None,
    estimation: dict[str, Any],
    reading: dict[str, Any],
) -> "Result":
    """Fit a learner to recorded choices, and report its prediction error on every trial."""
    from caudate.data import bids
    from caudate.fitting import api

    trials = read_files(files, reading)
    if not onset:
        return api.fit(model, trials, **estimation)
    onsets = assignments([each if "=" in each else f"prediction_error={each}" for each in onset], "--onset")
    onsets = {name: str(column) for name, column in onsets.items()}
    length = parsed(duration.strip())
    bids.event_times(trials, list(onsets.values()), length, unit)  # Refuses bad columns before the fit.
    fitted = api.fit(model, trials, **estimation)
    columns = onset[0] if onset == [onsets.get("prediction_error")] else onsets
    settings = {**fitted.settings, "events": {"onset": columns, "duration": length, "unit": unit}}
    return replace(fitted, settings=settings, files=bids.events_files(fitted.trials, trials, columns, length, unit))


@studying
@reporting
@reads_trials
@estimates
@ties_signals
def compare(
    models: Models,
    files: OptionalFiles = None,
    *,
    held_out: Annotated[
        float, typer.Option(metavar="X", help="The last share of trials, predicted from the rest.")
    ] = 0.25,
    estimation: dict[str, Any],
    reading: dict[str, Any],
) -> "Result":
    """Fit several models to the same choices, and say which the data favour.

    Add history-regression or gru to the models to see how much predictable behaviour they leave unexplained.
    """
    from caudate.fitting import comparison

    names, files = _models_and_files(models, files)
    if not files:
        raise InputError('give the trial files after the models, as in: caudate compare "delta,gain-loss" trials.csv')
    return comparison.compare(names, read_files(files, reading), held_out=held_out, **estimation)


@studying
@reporting
@reads_trials
@estimates
@ties_signals
def recover(
    models: Models,
    files: OptionalFiles = None,
    *,
    task: Annotated[str | None, option("TASK", "Simulate this task, in place of the files' design.", "--task")] = None,
    task_settings: TaskSet = None,
    subjects: Annotated[int, count_option("Subjects for each model.")] = 100,
    length: Annotated[int | None, count_option("Trials for each, on a task.  [default: 200]", "--trials")] = None,
    truth: Annotated[list[str] | None, option("NAME=PRIOR", _TRUTH)] = None,
    estimation: dict[str, Any],
    reading: dict[str, Any],
) -> "Result":
    """Simulate subjects and fit them, to see whether parameters and models can be told apart."""
    from caudate.fitting import recovery

    names, files = _models_and_files(models, files)
    if not files and (given := [name for name, value in reading.items() if value]):
        raise typer.BadParameter(f"--{dashed(given[0])} is for trial files, and none is given.")
    if (task is None) != bool(files) or (task is None and task_settings):
        raise InputError("give either trial files or --task, as in: caudate recover delta --task reversal-bandit")
    design = read_files(files, reading) if task is None else chosen_task(task, task_settings)
    estimation |= {"subjects": subjects, "trials": length, "truth": true_values(truth)}
    return recovery.recover(names, design, **estimation)


def _models_and_files(models: str, files: list[str] | None) -> tuple[list[str], list[str]]:
    """Further models, typed with spaces between them, arrive at the front of FILE..."""
    further = list(itertools.takewhile(_is_model, files or ()))
    return words([models, *further]), (files or [])[len(further) :]


def _is_model(word: str) -> bool:
    from caudate.core.catalogue import names_python_file
    from caudate.learners.catalogue import CEILINGS, LEARNERS

    name = re.split(r"[+(,]", word)[0]
    return not os.path.lexists(user_path(word)) and (dashed(name) in (*LEARNERS, *CEILINGS) or names_python_file(name))
