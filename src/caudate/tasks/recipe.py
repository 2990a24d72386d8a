"""Recipes: declared settings from which a task is built, for tasks whose very size depends on their settings."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from caudate.core.errors import InputError, check_number
from caudate.core.fields import Parameter, checked_settings
from caudate.tasks.protocol import Task


class Recipe(ABC):
    """A subclass declares its settings as a task does, and finds their checked values on `self`."""

    name: str

    def __init__(self, **params: Any) -> None:
        vars(self).update(checked_settings(type(self), params))

    @abstractmethod
    def build(self) -> Task:
        """The task with these settings."""


class Flag(Parameter):
    """A setting that is on or off."""

    def __init__(self, default: bool, meaning: str) -> None:
        super().__init__(default, 0, 1, meaning)

    def check(self, name: str, value: object) -> bool:
        word = str(value).casefold()
        if word not in ("true", "yes", "1", "1.0", "false", "no", "0", "0.0"):
            raise InputError(f"{name} must be true or false, not {value!r}")
        return word in ("true", "yes", "1", "1.0")


class Numbers(Parameter):
    """A setting that is a list of two or more numbers."""

    def __init__(self, default: Any, meaning: str) -> None:
        super().__init__(default, -math.inf, math.inf, meaning)

    def check(self, name: str, value: Any) -> tuple[float, ...]:
        if isinstance(value, str) or not np.iterable(value) or len(listed := list(value)) < 2:
            raise InputError(f"{name} must be a list of two or more numbers, not {value!r}")
        return tuple(check_number(f"each of {name}", number) for number in listed)
