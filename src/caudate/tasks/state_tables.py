"""Reading a user's table with a row for each of a task's states: their features, or a policy."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from caudate.core.checks import check_memory
from caudate.core.errors import InputError
from caudate.tables.cells import label
from caudate.tables.table import Table, read_table


def read_features(source: Any, task: Any) -> np.ndarray:
    """A (states, features) matrix, from a table with a column of numbers for each feature.

    A column `state` names each row's state, and terminal states may then be left out. Without one, the rows are the
    task's states in order.
    """
    table = read_table(source, expect=["state"])
    state_column = table.find("state") or _row_names(table)
    columns = [column for column in table.columns if column not in (state_column, "row")]
    if not columns:
        raise InputError(f"{table.name} has no column of features")
    if state_column is None and len(table) != task.n_states:
        raise InputError(
            f"{table.name} has {len(table):,} rows and {task.name} has {task.n_states:,} states; "
            "give a row for each state, or name the states in a column 'state'"
        )
    check_memory(f"the features in {table.name}", 8 * task.n_states * len(columns))
    features = np.zeros((task.n_states, len(columns)))
    rows: Any = slice(None)
    if state_column is not None:
        rows = _numbers(table, state_column, task.state_names, f"a state of {task.name}")
        _check_rows(table, state_column, rows, rows, np.array(task.terminal_mask), task)
    features[rows] = np.column_stack([table.numbers(column, missing=()) for column in columns])
    return features


def read_policy(source: Any, task: Any) -> np.ndarray:
    """(states, actions) probabilities, from a table of `state`, `action` and, for a random policy, `probability`.

    States that offer no choice may be left out.
    """
    table = read_table(source, expect=["state", "action"])
    state_column, action_column, weights = table.column("state"), table.column("action"), table.find("probability")
    states = _numbers(table, state_column, task.state_names, f"a state of {task.name}")
    table, states = table.take(is_live := ~task.terminal_mask[states]), states[is_live]
    actions = _numbers(table, action_column, task.action_names, f"an action of {task.name}")
    no_choice = task.terminal_mask | (task.action_mask.sum(1) == 1)
    _check_rows(table, state_column, states, states * task.n_actions + actions * bool(weights), no_choice, task)
    policy = task.action_mask.astype(float)
    policy[states] = 0.0
    policy[states, actions] = table.numbers(weights, missing=()) if weights else 1.0
    return policy


def _row_names(table: Table) -> str | None:
    """The unnamed first column that R and pandas write, unless it only counts the rows from 1."""
    counting = [str(number + 1) for number in range(len(table))]
    return "row" if "row" in table.columns and table.labels("row")[1] != counting else None


def _numbers(table: Table, column: str, known: Sequence[str], kind: str) -> np.ndarray:
    """The number of the state or action that each row names."""
    exact = {label(name): number for number, name in enumerate(known)}
    folded = {name.casefold(): number for name, number in exact.items()}
    folded = folded if len(folded) == len(exact) else {}
    codes, names = table.labels(column, missing=(), any_case=False)
    numbers = np.array([exact.get(name, folded.get(name.casefold(), -1)) for name in names], np.int64)[codes]
    table.refuse(numbers < 0, column, f"is not {kind}")
    return numbers


def _check_rows(
    table: Table, column: str, states: np.ndarray, keys: np.ndarray, covered: np.ndarray, task: Any
) -> None:
    """Refuse two rows with one key, and a state that has no row and is not already `covered`."""
    repeated = np.ones(len(keys), bool)
    repeated[np.unique(keys, return_index=True)[1]] = False
    table.refuse(repeated, column, "already has a row")
    covered[states] = True
    if not covered.all():
        raise InputError(f"{table.name} has no row for the state {task.state_names[covered.argmin()]!r}")
