"""A task made ready for a compiled driver."""

from caudate.core.blueprint import Bank, Blueprint
from caudate.core.declared import check_protocol
from caudate.core.errors import check_count
from caudate.tasks.protocol import Task


def task_blueprint(task: Task) -> Blueprint:
    stepper = task.stepper
    check_protocol(type(stepper), Task, required=["step"])
    check_count(f"n_states of {task.name}", task.n_states, high=2**31 - 1)
    n_actions = check_count(f"n_actions of {task.name}", getattr(task, "n_actions", None))
    return Blueprint(type(stepper), n_actions, vars(stepper))


def task_bank(plan: Blueprint, task: Task, n_runs: int, seed: int) -> Bank:
    values = {name: vars(task.stepper).get(name, declared.default) for name, declared in plan.parameters.items()}
    return plan.bank(plan.parameter_rows(values, 1), n_runs, {"state": task.n_states}, seed)


def compiled_task(task: Task) -> tuple[Blueprint, Bank]:
    """With a bank that has no runs yet."""
    plan = task_blueprint(task)
    return plan, task_bank(plan, task, 0, 0)
