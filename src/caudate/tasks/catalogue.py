"""The built-in tasks by name, and `load_task`, which also loads every other kind of task."""

import copy
import functools
import inspect
import os
from collections.abc import Iterable
from typing import Any

from caudate.core.catalogue import load_built_in, load_object, names_python_file, user_code_errors
from caudate.core.checks import check_count
from caudate.core.errors import InputError, unknown_name
from caudate.core.fields import Option, Parameter, public_name, settable
from caudate.core.files import user_path
from caudate.core.provenance import source_files
from caudate.core.words import dashed
from caudate.tasks.builder import TaskBuilder
from caudate.tasks.protocol import Task, task_name

# Each is a Task or TaskBuilder class in `builtin`, imported when it is first asked for.
TASKS = {
    "t-maze": "corridors:TMaze",
    "full-t-maze": "mazes:FullTMaze",
    "random-walk": "corridors:RandomWalk",
    "random-walk-19": "corridors:LongRandomWalk",
    "cliff-walking": "mazes:CliffWalking",
    "dyna-maze": "mazes:DynaMaze",
    "slippery-grid": "mazes:SlipperyGrid",
    "small-gridworld": "mazes:SmallGridworld",
    "windy-gridworld": "windy:WindyGridworld",
    "blocking-maze": "changing_mazes:BlockingMaze",
    "shortcut-maze": "changing_mazes:ShortcutMaze",
    "gambler": "gambling:Gambler",
    "blackjack": "blackjack:Blackjack",
    "maximisation-bias": "gambling:MaximisationBias",
    "car-rental": "queues:CarRental",
    "access-control": "queues:AccessControl",
    "bandit": "bandits:Bandit",
    "bandit-testbed": "bandits:BanditTestbed",
    "reversal-bandit": "bandits:ReversalBandit",
    "drifting-bandit": "bandits:DriftingBandit",
    "restless-bandit": "bandits:RestlessBandit",
    "exploration-bandit": "exploration:ExplorationBandit",
    "win-loss-bandit": "outcomes:WinLossBandit",
    "aversive": "outcomes:AversiveTask",
    "dimensions": "outcomes:DimensionsTask",
    "two-step": "human:TwoStepTask",
    "go-no-go": "human:GoNoGoTask",
    "iowa": "human:IowaTask",
    "probabilistic-selection": "assays:ProbabilisticSelection",
    "set-sizes": "assays:SetSizes",
    "serial-reversal": "assays:SerialReversal",
    "alternation": "assays:Alternation",
    "action-discovery": "assays:ActionDiscovery",
    "revaluation": "assays:Revaluation",
}


def task_class(name: str) -> type:
    """The class behind a built-in name."""
    return load_built_in("task", name, TASKS, "caudate.tasks.builtin")


def task_description(name: str) -> str:
    return (inspect.getdoc(task_class(name)) or "").partition("\n")[0]


def task_parameters(name: str) -> dict[str, Parameter | Option]:
    return {public_name(key): declared for key, declared in settable(task_class(name)).items()}


def load_task(source: Any, /, **params: Any) -> Task:
    """Load a task from a name, a file, a table, a class or a Gymnasium environment.

    Args:
        source: A built-in name, "gym:ID", a maze or a table of transitions in a file, a DataFrame of transitions,
            "file.py:name", a `Task` class or instance, a Gymnasium environment, or a function that makes one.
        **params: The task's own settings. Every task takes `time_limit`, the steps after which an episode is
            truncated (None for no limit). A table of transitions takes `start`, `terminal` and `sheet`, and an
            environment `features` and `action_mask`.

    Returns:
        A `Task`. One that can be solved exactly is an `MDP`.

    Example:
        >>> cd.load_task("random-walk", states=9)
        MDP('random-walk', 11 states, 2 actions)
    """
    if isinstance(source, Task) and not params:
        return source
    source = os.fspath(source) if isinstance(source, os.PathLike) else source
    settings = {name: value for name, value in params.items() if name not in ("time_limit", "time-limit")}
    task, for_environment = resolve(source, settings)
    if not isinstance(task, Task):
        from caudate.tasks.gymnasium.from_env import from_source

        task = from_source(task, for_environment)
    for name in params.keys() & {"time_limit", "time-limit"}:
        task.time_limit = None if params[name] is None else check_count("time_limit", params[name])
    vars(task)["_loaded_from"] = (_text_origin(source, task) if isinstance(source, str) else task_origin(task)) | params
    return task


def task_origin(task: Task) -> dict[str, Any]:
    """What run.json says of a task: its source and settings, and a hash of any of the user's files behind it."""
    return vars(task).get("_loaded_from") or {"task": task_name(task), **source_files("task_files", type(task))}


def _text_origin(source: str, task: Task) -> dict[str, Any]:
    file = source.rpartition(":")[0] if names_python_file(source) else source
    files = [] if dashed(source) in TASKS or dashed(source).startswith("gym:") else [user_path(file)]
    return {"task": source, **source_files("task_files", type(task), files=files)}


def resolve(source: Any, params: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Returns a `Task` and no settings, or an `EnvSource` and those of the settings that did not go to making it."""
    if isinstance(source, str) and names_python_file(source) and not dashed(source).startswith("gym:"):
        found = load_object(source)
        with user_code_errors(source.rpartition(":")[0]):
            return resolve(found, params)
    is_env_class = isinstance(source, type) and hasattr(source, "unwrapped")
    is_function = callable(source) and not isinstance(source, type) and not hasattr(source, "unwrapped")
    if isinstance(source, str) and dashed(source).startswith("gym:"):
        from caudate.tasks.gymnasium.source import EnvSource

        for_making, rest = _split(params, ())
        return EnvSource.of_id(source.strip()[4:], for_making), rest
    if is_function or is_env_class:
        return _from_function(source, params)
    if hasattr(source, "unwrapped") and not isinstance(source, type):
        from caudate.tasks.gymnasium.source import EnvSource

        return EnvSource(source), params
    return _from_text(source, params) if isinstance(source, str) else _from_object(source, params), {}


def _split(params: dict[str, Any], declared: Iterable[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings for making an environment, and those that are caudate's own unless its maker declares them."""
    own = {"features", "action_mask"}.difference(declared)
    return {k: v for k, v in params.items() if k not in own}, {k: v for k, v in params.items() if k in own}


def _from_function(function: Any, params: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    for_making, rest = _split(params, inspect.signature(function).parameters)
    make = functools.partial(function, **for_making)
    try:
        inspect.signature(function).bind(**for_making)
    except TypeError as error:
        raise InputError(f"cannot make a task with {getattr(function, '__name__', 'the function')}: {error}") from None
    if not hasattr(made := make(), "unwrapped"):
        return _from_object(made, rest), {}
    from caudate.tasks.gymnasium.source import EnvSource

    return EnvSource(made, make), rest


def _from_text(source: str, params: dict[str, Any]) -> Task:
    name, path = dashed(source), user_path(source)
    if name in TASKS:
        return _from_object(task_class(name), params)
    if path.suffix or len(path.parts) > 1 or os.path.exists(source):  # noqa: PTH110 (Path's raises on odd names)
        from caudate.tasks.files import read_task

        return read_task(path, params)
    if "-v" in source and source.rpartition("-v")[2].isdigit():
        raise InputError(f"unknown task {source!r}; for Gymnasium's environment, write gym:{source}")
    raise unknown_name("task", source, TASKS)


def _from_object(source: Any, params: dict[str, Any]) -> Task:
    if isinstance(source, type) and issubclass(source, Task):
        return source(**params)
    if isinstance(source, type) and issubclass(source, TaskBuilder):
        return source(**params).build()
    if isinstance(source, Task):
        if params:
            raise InputError(f"the task {source.name!r} is already built, so {next(iter(params))} cannot be set")
        return copy.copy(source)
    if hasattr(source, "columns"):
        from caudate.tasks.files import read_task

        return read_task(source, params)
    kind = f"the class {source.__name__}" if isinstance(source, type) else f"an object of type {type(source).__name__}"
    raise InputError(f"a task must be a name, a file, a caudate.Task or a Gymnasium environment, not {kind}")
