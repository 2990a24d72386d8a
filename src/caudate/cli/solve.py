"""caudate solve"""

from typing import TYPE_CHECKING, Annotated

import typer

from caudate.cli.options import Set, Task, TaskSet, Workers, assignments
from caudate.cli.output import reporting

if TYPE_CHECKING:
    from caudate.core.result import Result


@reporting
def solve(
    task: Task,
    gamma: Annotated[float, typer.Option(metavar="X", help="The discount.")] = 0.99,
    settings: Set = None,
    task_settings: TaskSet = None,
    workers: Workers = None,
) -> "Result":
    """Find a task's exact values and best policy."""
    import caudate as cd

    return cd.solve(cd.load_task(task, **assignments(task_settings, "--task-set")), gamma, workers=workers)
