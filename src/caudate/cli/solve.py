"""The commands `solve` and `iterate`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from caudate.cli.options import (
    POLICY,
    Set,
    Task,
    TaskSet,
    Workers,
    assignments,
    chosen_task,
    count_option,
    option,
)
from caudate.cli.output import reporting
from caudate.core.errors import InputError, unknown_name

if TYPE_CHECKING:
    from caudate.core.result import Result

GAMMA = 0.99
_METHODS = "auto, policy-iteration, modified-policy-iteration, value-iteration or q-iteration"
_ROUND_METHODS = "value-iteration, q-iteration, policy-iteration, modified-policy-iteration or policy-evaluation."


@reporting
def solve(
    task: Task,
    gamma: Annotated[float | None, typer.Option(metavar="X", help=f"The discount.  [default: {GAMMA}]")] = None,
    average: Annotated[
        bool, typer.Option("--average", help="Count the average reward a step, with no discount.")
    ] = False,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"{_METHODS}; for a given policy, auto, linear or iteration.")
    ] = None,
    tolerance: Annotated[
        float | None,
        typer.Option(metavar="X", help="The largest error allowed in a value.  [default: 1e-6 or less]"),
    ] = None,
    horizon: Annotated[int | None, count_option("Count only this many steps.")] = None,
    policy: Annotated[str, typer.Option("--policy", metavar="POLICY", help=f"Whose values: best, {POLICY}")] = "best",
    params: Set = None,
    task_settings: TaskSet = None,
    workers: Workers = None,
) -> "Result":
    """Find a task's exact values and best policy."""
    import caudate as cd

    options = {"gamma": gamma, "method": method, "tolerance": tolerance, "horizon": horizon}
    given: dict[str, Any] = {"average": True} if average else {"gamma": GAMMA}
    given |= {"workers": workers} | _merged(options, assignments(params))
    mdp = chosen_task(task, task_settings)
    return cd.solve(mdp, **given) if policy == "best" else cd.evaluate(mdp, policy, **given)


@reporting
def iterate(
    task: Task,
    gamma: Annotated[float, typer.Option(metavar="X", help="The discount.")] = GAMMA,
    method: Annotated[str, typer.Option(metavar="NAME", help=_ROUND_METHODS)] = "value-iteration",
    policy: Annotated[
        str | None, option("POLICY", f"The first policy, or the one to evaluate: {POLICY}", "--policy")
    ] = None,
    rounds: Annotated[int, count_option("The most rounds to run.")] = 100,
    in_place: Annotated[bool, typer.Option("--in-place", help="Let each backup see the ones before it.")] = False,
    task_settings: TaskSet = None,
) -> "Result":
    """Show each round of value iteration, policy iteration or policy evaluation."""
    import caudate as cd

    return cd.iterate(chosen_task(task, task_settings), gamma, method, policy=policy, rounds=rounds, in_place=in_place)


def _merged(options: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    """The solver's settings, each of which may come by its own option or by --set."""
    for name in settings:
        if name not in options:
            raise InputError(f"{unknown_name('setting', name, options)} (the task's own go in --task-set)")
        if options[name] is not None:
            raise InputError(f"{name} is given both by --{name} and by --set")
    return {name: value for name, value in options.items() if value is not None} | settings
