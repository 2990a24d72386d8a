"""A policy as users give it: an array, a name, a function of the observation, or a table in a file."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from caudate.core.catalogue import load_object, names_python_file
from caudate.core.errors import InputError, unknown_name, user_code_error
from caudate.core.words import dashed
from caudate.tasks import arrays
from caudate.tasks.layout import StateVariables
from caudate.tasks.protocol import Task, row_name
from caudate.tasks.rows import SUM_TOLERANCE

PolicyFunction = Callable[[Any], Any]


def checked_policy(task: Task, policy: Any) -> np.ndarray:
    """A copy, as an action for each state or as (S, A) probabilities."""
    if function := policy_function(policy):
        policy = _tabulated(task, function)
    elif _is_frame_of_probabilities(task, policy):
        policy = _in_states_order(task, policy)
        policy = policy[list(task.action_names)] if set(policy.columns) == set(task.action_names) else policy
    elif isinstance(policy, str | os.PathLike) or hasattr(policy, "columns"):
        policy = _named_or_read(task, policy)
    elif hasattr(policy, "iloc"):
        policy = _in_states_order(task, policy).tolist()
    elif not np.iterable(policy) or isinstance(policy, Mapping):
        shown = repr(policy) if policy is None or np.isscalar(policy) else f"a {type(policy).__name__}"
        advice = f"; for the action of that name, give {shown!r}" if shown in task.action_names else ""
        raise InputError(
            f"policy must be an action for each state, their probabilities or 'random', not {shown}{advice}"
        )
    if isinstance(policy, list | tuple | np.ndarray) and len(policy) and isinstance(policy[0], str):
        policy = arrays.numbered("policy", "action", policy, task.action_names)
    given = arrays.numbers("policy", policy, task.terminal_mask.shape, task.action_mask.shape).astype(float)
    # Nothing is chosen in a terminal state, so whatever stands there is ignored.
    given[task.terminal_mask] = 0 if given.ndim == 1 else 1 / task.n_actions
    return _actions(task, given) if given.ndim == 1 else _probabilities(task, given)


def policy_probabilities(task: Task, policy: Any) -> np.ndarray:
    """As `checked_policy`, but always (S, A)."""
    return as_probabilities(checked_policy(task, policy), task.n_actions)


def as_probabilities(policy: np.ndarray, n_actions: int) -> np.ndarray:
    """A checked policy as (S, A) probabilities, even if it has an action for each state."""
    return policy if policy.ndim == 2 else (policy[:, None] == np.arange(n_actions)).astype(float)


def policy_function(policy: Any) -> PolicyFunction | None:
    """The function that `policy` is or names, if any."""
    if isinstance(policy, str) and names_python_file(policy) and not callable(policy := load_object(policy)):
        raise InputError("a policy in a Python file must be a function of the observation")
    return policy if callable(policy) else None


def policy_name(policy: Any) -> str:
    """What a result's settings call the policy."""
    return os.fspath(policy) if isinstance(policy, str | os.PathLike) else getattr(policy, "__name__", "given")


def action_probabilities(task: Task, function: PolicyFunction, observation: Any, first_action: int = 0) -> np.ndarray:
    """Call a policy, which returns an action's number or name, or a probability for each action."""
    try:
        given = function(observation)
    except Exception as error:
        raise user_code_error(f"the policy, given {observation!r}", error) from error
    try:
        numbers = np.asarray(given)
    except ValueError:  # Parts of unequal length, such as an action with a network's state.
        numbers = np.asarray(None)
    if isinstance(given, str):
        numbers = np.asarray(first_action + arrays.numbered("policy", "action", given, task.action_names)[0])
    elif numbers.dtype.kind in "iuf" and not numbers.ndim and not first_action:
        _refuse_ambiguous(task, numbers.item(), observation)
    if numbers.dtype.kind in "biuf" and numbers.shape in ((), (task.n_actions,)):
        row = numbers if numbers.ndim else np.arange(first_action, first_action + task.n_actions) == numbers
        if row.min() >= 0 and abs(row.sum() - 1) <= SUM_TOLERANCE:
            return row
    raise InputError(
        f"the policy must return an action from {first_action} to {first_action + task.n_actions - 1}, or "
        f"{task.n_actions} probabilities that sum to 1; given {observation!r} it returned {given!r}"
    )


def _is_frame_of_probabilities(task: Task, policy: Any) -> bool:
    """A DataFrame with a row for each state and a column for each action is an array, not a table to be read."""
    is_frame = hasattr(policy, "columns") and getattr(policy, "shape", None) == task.action_mask.shape
    return is_frame and "state" not in map(dashed, policy.columns)


def _in_states_order(task: Task, frame: Any) -> Any:
    """Order a Series or a DataFrame by its index, where that holds every state's name or every state's number."""
    for labelled, states in ((frame, range(task.n_states)), (frame.rename(index=str), list(task.state_names))):
        if len(frame) == task.n_states and set(labelled.index) == set(states):
            return labelled.loc[states]
    return frame


def _refuse_ambiguous(task: Task, number: float, observation: Any) -> None:
    """The gambler's stake of 1 is action 0, so a bare 1 could mean either of two stakes."""
    names, name = task.action_names, f"{number:g}"
    if not isinstance(names, arrays.Numbered) and name in names and names.index(name) != number:
        raise InputError(
            f"given {observation!r} the policy returned {name}, but the action named {name!r} is number "
            f"{names.index(name)}; return the action's name as text, as in str({name})"
        )


def _tabulated(task: Task, function: PolicyFunction) -> np.ndarray:
    """The function is given a state's number, or the values of its variables where the task has them."""
    has_variables = isinstance(task.layout, StateVariables) and len(task.layout.shape) > 1
    variables = task.layout.combinations() if has_variables else []
    table = _random(task)
    for state in np.flatnonzero(~task.terminal_mask & (task.action_mask.sum(1) > 1)).tolist():
        observation = variables[state] if state < len(variables) else state
        table[state] = action_probabilities(task, function, observation)
        # A draw would be kept for every visit. Small tasks get more calls, so that a rare one shows too.
        for _ in range(1 + 1000 // task.n_states):
            if not np.array_equal(table[state], action_probabilities(task, function, observation)):
                raise InputError(
                    "the policy returns different actions for one state; let it return their probabilities"
                )
    return table


def _random(task: Task) -> np.ndarray:
    return task.action_mask / task.action_mask.sum(1, keepdims=True)


def _named_or_read(task: Task, source: Any) -> np.ndarray:
    if isinstance(source, str):
        if dashed(source) in task.named_policies:
            return task.named_policies[dashed(source)]
        if dashed(source) == "random":
            return _random(task)
        if source in task.action_names:  # That action wherever there is a choice.
            has_choice = task.action_mask.sum(1) > 1
            return np.where(has_choice, list(task.action_names).index(source), task.action_mask.argmax(1))
        if not {".", "/", os.sep} & set(source):
            raise unknown_name("policy", source, ["random", *task.named_policies, *task.action_names[:20]])
    from caudate.tasks.state_tables import read_policy

    return read_policy(source, task)


def _actions(task: Task, given: np.ndarray) -> np.ndarray:
    actions = arrays.indices("policy", given, task.n_actions)
    rows = np.arange(task.n_states) * task.n_actions + actions
    _refuse_missing(task, rows[~task.action_mask.ravel()[rows]])
    return actions


def _probabilities(task: Task, given: np.ndarray) -> np.ndarray:
    if (rows := np.flatnonzero(~(given >= 0))).size:
        wrong = given.flat[rows[0]]
        raise InputError(f"{row_name(task, rows[0])}: the policy's probability must be between 0 and 1, not {wrong:g}")
    totals = given.sum(1)
    if (states := np.flatnonzero(~(np.abs(totals - 1) <= SUM_TOLERANCE))).size:
        name = task.state_names[states[0]]
        raise InputError(f"state {name!r}: the policy's probabilities sum to {totals[states[0]]:.7g}, not 1")
    _refuse_missing(task, np.flatnonzero((given > 0) & ~task.action_mask))
    return given / totals[:, None]


def _refuse_missing(task: Task, rows: np.ndarray) -> None:
    if rows.size:
        raise InputError(f"{row_name(task, rows[0])}: the policy takes an action that this state does not have")
