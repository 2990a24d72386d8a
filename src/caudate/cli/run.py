"""The command `run`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from caudate.cli.options import (
    POLICY,
    Seed,
    Task,
    TaskSet,
    Treat,
    Workers,
    assignments,
    chosen_task,
    count_option,
    listed,
    option,
)
from caudate.cli.output import reporting
from caudate.cli.study import studying
from caudate.core.errors import InputError
from caudate.core.files import user_path

if TYPE_CHECKING:
    from caudate.core.result import Result

RUNS = 20
_LARGE = 100_000  # State-action pairs.
_SET = 'A parameter: alpha=0.1, a list to sweep, "alpha=0.1,0.2", or a schedule, epsilon=1:0.05. Give it once for each.'
_LEARNER = 'A name from `caudate list`, or FILE.py:NAME. Several go side by side: "ucb(c=1),sample-average".'
_ERROR_AT = "Measure the error in the values at these states alone, or at the start."
_FEATURES = "Learn linear weights on these: a table with a row for each state; for gym:ID also tiles or fourier."


@studying
@reporting
def run(
    learner: Annotated[str, typer.Argument(metavar="LEARNER", help=_LEARNER)],
    task: Task,
    params: Annotated[list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help=_SET)] = None,
    task_settings: TaskSet = None,
    treatments: Treat = None,
    steps: Annotated[
        int | None, count_option("Steps in each run.  [default: in proportion to the task's size]")
    ] = None,
    episodes: Annotated[int | None, count_option("Episodes in each run, instead of --steps.")] = None,
    runs: Annotated[int | None, count_option(f"Runs of each setting.  [default: {RUNS}, or 1 on a slow task]")] = None,
    choice: Annotated[
        str | None,
        typer.Option(metavar="RULE", help="softmax, epsilon-greedy, selection or random.  [default: its own]"),
    ] = None,
    features: Annotated[str | None, typer.Option(metavar="FILE", help=_FEATURES)] = None,
    policy: Annotated[str | None, option("POLICY", f"In place of the learner's choices: {POLICY}", "--policy")] = None,
    error_at: Annotated[list[str] | None, option("STATE", _ERROR_AT)] = None,
    record: Annotated[bool, typer.Option("--record", help="Keep every step, with its prediction error.")] = False,
    points: Annotated[int | None, count_option("Points on the learning curve.")] = None,
    seed: Seed = 0,
    workers: Workers = None,
) -> "Result":
    """Let a learner learn a task, over many seeds and settings."""
    from caudate.experiment.simulation.api import simulate

    values = assignments(params)
    _refuse_mix_ups(learner, task, values)
    loaded, matrix = _task_and_features(task, task_settings or [], features)
    runs = _affordable_runs(loaded) if runs is None else runs
    length: dict[str, Any] = {"steps": steps, "episodes": episodes, "runs": runs, "points": points}
    model: dict[str, Any] = {"treatments": treatments, "choice": choice, "features": matrix, "policy": policy}
    model["error_at"] = error_at[0] if error_at and len(error_at) == 1 else error_at or None
    is_one = len(listed(learner)) == 1 or user_path(learner.rpartition(":")[0]).is_file()  # A path may hold a comma.
    return simulate(
        learner if is_one else listed(learner),
        loaded,
        values,
        **length,
        **model,
        record=record,
        seed=seed,
        workers=workers,
    )


def _refuse_mix_ups(learner: str, task: str, params: dict[str, Any]) -> None:
    """Say so when what belongs to the task has been given to the learner."""
    from caudate.learners.catalogue import LEARNERS
    from caudate.learners.composition import assemble
    from caudate.tasks.catalogue import TASKS, task_parameters

    if task in LEARNERS and learner in TASKS and task not in TASKS:
        raise InputError(f"the learner comes first: caudate run {task} {learner}")
    if task in TASKS and learner in LEARNERS:
        for name in params.keys() & task_parameters(task).keys():
            try:
                assemble(learner, [name])
            except InputError:
                raise InputError(f"{name} is a setting of {task}, not of {learner}; give it with --task-set") from None


def _affordable_runs(task: Any) -> int:
    """Enough for a confidence band, unless the task is large or is stepped in Python."""
    return 1 if task.stepped_in_python or task.n_states * getattr(task, "n_actions", 1) > _LARGE else RUNS


def _task_and_features(source: str, settings: list[str], features: str | None) -> tuple[Any, Any]:
    """Features that are computed from observations belong to the task; a table of them goes to the driver."""
    if features is None:
        return chosen_task(source, settings), None
    if features in ("tiles", "fourier") or ".py:" in features:
        return chosen_task(source, [*settings, f"features={features}"]), None
    from caudate.tasks.state_tables import read_features

    task = chosen_task(source, settings)
    return task, read_features(features, task)
