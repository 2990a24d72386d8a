"""`run_agent`: running a trained agent on new episodes."""

import contextlib
import os
from collections.abc import Mapping
from typing import Any

from caudate.core.catalogue import names_python_file
from caudate.core.checks import check_count, check_mapping
from caudate.core.errors import InputError
from caudate.core.saving import check_file
from caudate.deep.agent import Agent, load_agent
from caudate.deep.demonstrations import RecordedStep, transitions_of, write_transitions
from caudate.deep.env_factory import EnvFactory
from caudate.deep.environment import EnvRunner
from caudate.deep.evaluation.result import Performance, measure_performance
from caudate.deep.observations import encoder_for
from caudate.deep.stored_settings import UnstorableError, from_stored

_RESCALERS = {"NormalizeObservation", "RescaleObservation"}  # They leave the shape as it was.


def run_agent(
    agent: Any,
    task: Any = None,
    *,
    episodes: int | None = None,
    seed: int = 0,
    task_settings: Mapping[str, Any] | None = None,
    record: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> Performance:
    """Run a trained agent greedily on new episodes.

    Args:
        agent: The result of `train` or `load_agent`, the path of a saved agent, or "shipped".
        task: A task, an environment or a function that makes one, with the same observations and actions. The
            default is the one it was trained on.
        episodes: The number of episodes; by default 100, or 3 of an Atari game.
        seed: The seed of the environment's random numbers.
        task_settings: Changes to the task's settings, or keywords for `gymnasium.make`.
        record: A .npz file for the transitions, which `train` takes as its `expert`.
        overwrite: Whether `record` may replace a file.

    Returns:
        A `Performance`, with each episode's `returns` and `lengths`, and their `mean_return` and `standard_error`.

    Example:
        >>> trained = cd.train("dqn", "t-maze", steps=100)
        >>> len(cd.run_agent(trained, episodes=5).returns)
        5
    """
    episodes, seed = None if episodes is None else check_count("episodes", episodes), check_count("seed", seed, low=0)
    path = None if record is None else check_file(record, overwrite=overwrite)
    acting = load_agent(agent) if isinstance(agent, str | os.PathLike) else getattr(agent, "agent", agent)
    if not isinstance(acting, Agent):
        raise InputError(f"an agent is the result of train or load_agent, or a file, not a {type(agent).__name__}")
    if task is None and not task_settings and hasattr(agent, "env_factory"):
        env_factory = agent.env_factory
    else:
        changes = check_mapping("task_settings", task_settings)
        env_factory = _training_task(acting, changes) if task is None else EnvFactory(task, changes)
    runner, episodes = EnvRunner(env_factory, acting.encoder), episodes or (3 if env_factory.atari else 100)
    steps: list[RecordedStep] | None = [] if path else None
    with contextlib.ExitStack() as stack:
        stack.callback(env_factory.close, runner.env)
        _check_spaces(acting, runner)
        stack.enter_context(runner.holding(acting.statistics))
        stack.enter_context(runner.seeded(seed, "run"))
        settings = env_factory.origin | {"episodes": episodes, "seed": seed}
        settings |= {"atari": env_factory.atari_protocol(runner.env)} if env_factory.atari else {}
        performance = measure_performance(acting, runner, episodes, settings, steps)
    if path and steps:
        write_transitions(transitions_of(steps), check_file(path, overwrite=overwrite))
    return performance


def _training_task(agent: Agent, changes: Mapping[str, Any]) -> EnvFactory:
    """Returns the task that the agent's file names, unless making it would run code that the user has not named."""
    task = agent.settings["task"]
    if not agent.settings["task_has_name"] or names_python_file(task) or task.count(":") > 1:
        raise InputError(f"this agent was trained on your own task, {task}; give that task again")
    settings = dict(agent.settings["task_settings"])
    for name in (agent.stored_settings or {}).keys() - changes.keys():
        try:
            settings[name] = from_stored((agent.stored_settings or {})[name])
        except UnstorableError:
            raise InputError(
                f"a file cannot hold the setting {name} of {task}; give it again in task_settings="
            ) from None
    return EnvFactory(task, settings | dict(changes))


def _check_spaces(agent: Agent, runner: EnvRunner) -> None:
    found, needed = f"{encoder_for(runner.env)} and {runner.actions}", f"{agent.encoder} and {agent.actions}"
    if found != needed:
        raise InputError(f"the agent needs {needed}, but {runner.env_factory.name} has {found}")
    name, present = runner.env_factory.name, _RESCALERS.intersection(runner.env_factory.wrappers)
    for wrapper in present ^ _RESCALERS.intersection(agent.settings.get("wrappers", present)):
        trained, here = ("without", "has") if wrapper in present else ("with", "lacks")
        raise InputError(f"the agent was trained {trained} the wrapper {wrapper}, which {name} {here}")
