"""The task protocol: reset and step, over hidden state of the task's own."""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from caudate.core.compile.declared import Declared
from caudate.core.compile.snapshot import is_users
from caudate.core.errors import InputError
from caudate.core.fields import Stream, checked_settings, title


class Task(Declared):
    """What a learner acts in. Subclasses set `n_states` and `n_actions` and write `reset` and `step`.

    The methods are compiled. They see the class's parameters and memory, and its numbers and arrays, on `self`.
    """

    n_states: int = 1
    n_actions: int
    time_limit: int | None = None
    """Steps after which an episode is truncated. That is not an ending: learners bootstrap through it."""
    layout: Any = None
    """What a report needs to draw the task, if it can be drawn."""
    usual_episodes: int | None = None
    """The default length of a run, for a task that models an experiment of a fixed length."""
    tests: Mapping[str, Sequence[tuple[int, int, int]]] = {}
    """Choices put to the learner after a run, without feedback: each is a state, the right action and a wrong one."""

    named_policies: Mapping[str, Any] = {}
    """Policies that users may give by name, each as an action for every state."""

    stepped_in_python = False
    """Whether `reset` and `step` call back into Python. Such a task is compiled only after its `connect`."""

    _stream = Stream("task")
    _return_kinds = {"reset": "state", "step": "outcome", "offers": "truth", "forgone": "number", "elapsed": "number"}
    _return_kinds |= {"action_optimality": "number"}
    _called_by_kernels = ("prepare", "starts_block", "cuts_short", *_return_kinds)

    def __init_subclass__(cls) -> None:
        kinds: dict[str, Any] = {"tests": Mapping, "usual_episodes": numbers.Real | None, "stepper": property}
        for name, kind in kinds.items():
            if is_users(cls) and name in vars(cls) and not isinstance(vars(cls)[name], kind | property):
                raise InputError(f"{title(cls)} declares {name!r}, which has a meaning for every task; rename it")

    def __init__(self, **params: Any) -> None:
        vars(self).update(checked_settings(type(self), params))

    def __getattr__(self, attribute: str) -> Any:
        """Defaults for `name`, `state_names` and `action_names`, which subclasses may assign to."""
        if attribute == "name":
            return title(type(self))
        if attribute in ("state_names", "action_names"):
            return _numbered(self.n_states if attribute == "state_names" else self.n_actions)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {attribute!r}")

    def __repr__(self) -> str:
        return f"Task({self.name!r}, {self.n_states} states, {getattr(self, 'n_actions', 'no')} actions)"

    @property
    def stepper(self) -> "Task":
        """The task whose methods the drivers compile."""
        return self

    @property
    def n_successors(self) -> int:
        """The most successors of one state and action, an ending counted as one. It sizes learners' models."""
        return self.n_states + 1

    @property
    def has_numbered_states(self) -> bool:
        """False if learners see only features of observations, of which the task's states are a sample."""
        return True

    @property
    def never_ends(self) -> bool:
        """Whether it is known that no episode can end or be truncated."""
        return False

    @property
    def terminal_mask(self) -> np.ndarray:
        """(states,): those that are known in advance to be terminal."""
        return np.zeros(self.n_states, bool)

    @property
    def action_mask(self) -> np.ndarray:
        """(states, actions): False where an action is known in advance to be unavailable."""
        return np.ones((self.n_states, self.n_actions), bool)

    def reset(self) -> int:
        """Begin an episode and return its first state."""
        return 0

    def step(self, state: int, action: int) -> tuple[int, float, bool]:
        """The next state, the reward, and whether the episode has ended."""
        raise NotImplementedError

    def offers(self, state: int, action: int) -> bool:
        """Whether an action can be taken in the state that `reset` or `step` has just returned."""
        return True

    def starts_block(self) -> bool:
        """Whether the episode that `reset` has just begun opens a new block, for which the learner starts afresh."""
        return False

    def cuts_short(self) -> bool:
        """Whether the last step truncated the episode without ending it."""
        return False

    def forgone(self, action: int) -> float:
        """What an action would have paid on the last step, or NaN if the learner is not shown."""
        return math.nan

    def elapsed(self) -> float:
        """The time that the last step took."""
        return 1.0

    def action_optimality(self, state: int, action: int) -> float:
        """1 if the action about to be taken is optimal, and 0 if not; NaN where all are alike, or it is not known."""
        return math.nan


def task_name(task: Task) -> str:
    """What a task is called, even if it uses `name` for a number or a memory."""
    return task.name if isinstance(task.name, str) else type(task).__name__


def row_name(task: Task, row: int) -> str:
    """Row s*A + a in words, for a message."""
    state, action = divmod(int(row), task.n_actions)
    return f"state {task.state_names[state]!r}, action {task.action_names[action]!r}"


def _numbered(count: int) -> Sequence[str]:
    return [str(number) for number in range(count)]
