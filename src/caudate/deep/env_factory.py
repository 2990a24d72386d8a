"""Making environments for a network to learn in, from any task or Gymnasium environment."""

import contextlib
import copy
from collections.abc import Iterator
from typing import Any, cast

import gymnasium
from gymnasium import spaces

from caudate.core.checks import check_count, check_number
from caudate.deep import atari
from caudate.deep.stored_settings import to_stored
from caudate.tasks.catalogue import resolve
from caudate.tasks.gymnasium.copies import (
    is_atari,
    layers,
)
from caudate.tasks.gymnasium.from_env import configure, mdp_from_table
from caudate.tasks.gymnasium.masks import MaskReader, mask_reader
from caudate.tasks.gymnasium.source import EnvSource, time_limits, without_checks
from caudate.tasks.gymnasium.stepped import SteppedTask
from caudate.tasks.gymnasium.table_check import UnusableTableError
from caudate.tasks.gymnasium.to_env import TaskEnv
from caudate.tasks.layout import Layout
from caudate.tasks.mdp import MDP
from caudate.tasks.protocol import Task

# Where a task sets no limit, a policy that walks into a wall would never finish an episode.
TASK_TIME_LIMIT, ENVIRONMENT_TIME_LIMIT, ATARI_TIME_LIMIT = 1_000, 10_000, 27_000
# The keywords of an Atari game that ALE's vector environment can follow.
_EMULATOR_SETTINGS = {"game", "obs_type", "frameskip", "repeat_action_probability", "full_action_space"}
_EMULATOR_SETTINGS |= {"max_num_frames_per_episode", "render_mode"}


class EnvFactory:
    """Makes environments for training, evaluation and rendering, from a task or from a source of environments."""

    def __init__(self, given: Any, settings: dict[str, Any]) -> None:
        self.stored_settings = {name: to_stored(value) for name, value in settings.items()}
        params = {name.replace("-", "_"): value for name, value in settings.items()}
        limit = params.pop("time_limit", None)
        self.source: EnvSource | None = None
        self.task: Task | None = None
        if isinstance(given, SteppedTask) and not params:
            self.source, limit = given.source, given.time_limit if limit is None else limit
        else:
            self._resolve(given, params)
        self._own_limit = limit is None
        env: Any = self.source.env if self.source else None
        self.name: str = cast(EnvSource | Task, self.source or self.task).name
        self.mdp = self.task if isinstance(self.task, MDP) else None
        self.atari = env is not None and is_atari(env.unwrapped)
        if self.atari:
            check_number("repeat_action_probability", atari.stickiness(env), 0, 1)
        self.threshold = _threshold(env) if env is not None and not settings and limit is None else None
        self.wrappers = [type(layer).__name__ for layer in layers(without_checks(env))[:-1]] if env is not None else []
        self.time_limit = self._default_limit() if limit is None else check_count("time_limit", limit)
        self.has_name = isinstance(given, str)
        self.origin: dict[str, Any] = {"task": given if self.has_name else self.name, "task_settings": settings}

    def _resolve(self, given: Any, params: dict[str, Any]) -> None:
        found, rest = resolve(given, params)
        if isinstance(found, Task):
            self.source, self.task = (found.source, None) if isinstance(found, SteppedTask) else (None, found)
            return
        configure(found, rest)
        if isinstance(found.env, TaskEnv) and found.uses_masks:
            self.task = found.env.task
            return
        self.source = found
        with contextlib.suppress(UnusableTableError):  # A table steps faster, and can be solved.
            self.task = mdp_from_table(found)

    def _default_limit(self) -> int:
        if self.task or not self.source:
            return (self.task and self.task.time_limit) or TASK_TIME_LIMIT
        return min(time_limits(self.source.env), default=ATARI_TIME_LIMIT if self.atari else ENVIRONMENT_TIME_LIMIT)

    @property
    def keeps_hidden_state(self) -> bool:
        """Whether hidden state, such as a bandit's arms, lasts from one episode to the next."""
        return self.task is not None and self.mdp is None

    def make(self) -> gymnasium.Env:
        """Returns an environment to learn in. The caller enforces `time_limit`, and ends with `close`."""
        return self._task_env(None) if self.task else self.make_from_source()

    def make_from_source(self) -> gymnasium.Env:
        assert self.source
        env = self.source.make(time_limit=self._own_limit)
        if atari.needs_preprocessing(env):
            return atari.preprocessed(env, may_change=not self.source.is_original(env))
        return without_checks(env)

    def plain_atari_game(self) -> dict[str, Any] | None:
        """Returns the keywords with which ALE's vector environment gives just what `make` does, if there are any."""
        if not (self.source and self.atari and self.has_name and self.origin["task"].startswith("gym:")):
            return None
        env, game = self.source.env, cast(Any, self.source.env.unwrapped)
        is_plain = type(game).__module__ == "ale_py.env" and not (self.wrappers or time_limits(env))
        if not (is_plain and game.spec.kwargs.keys() <= _EMULATOR_SETTINGS and atari.needs_preprocessing(env)):
            return None
        if not (isinstance(skip := atari.frame_skip(game), int) and atari.stickiness(game)):
            return None
        own_frames = game.ale.getInt("max_num_frames_per_episode") if self._own_limit else 0
        return {
            "game": game.spec.kwargs["game"],
            "frameskip": skip,
            "repeat_action_probability": atari.stickiness(game),
            "full_action_space": game.spec.kwargs.get("full_action_space", False),
            "max_num_frames_per_episode": min(skip * self.time_limit, own_frames or 2**31 - 1),
        }

    def atari_protocol(self, env: gymnasium.Env) -> str | None:
        """Returns the rules by which an Atari game that `make` has given is evaluated, in words."""
        return atari.protocol(env, self.time_limit, is_wrapped=bool(self.wrappers)) if self.atari else None

    def close(self, env: gymnasium.Env) -> None:
        """Close an environment, unless it is the user's own."""
        if self.source:
            self.source.close(env)

    @contextlib.contextmanager
    def rendering(self) -> Iterator[gymnasium.Env]:
        """An environment whose `render_mode` is "rgb_array" if it can draw itself."""
        env = self.make_from_source() if self.source else self._task_env("rgb_array")
        mode = env.unwrapped.render_mode
        if mode is None and "rgb_array" in env.metadata.get("render_modes", ()):
            env.unwrapped.render_mode = "rgb_array"
        try:
            yield env
        finally:
            env.unwrapped.render_mode = mode
            self.close(env)

    def mask_reader(self, env: gymnasium.Env) -> MaskReader | None:
        """Returns None where there can be no mask."""
        if isinstance(env, TaskEnv) and type(env.task.stepper).offers is Task.offers:
            return None
        wanted = isinstance(env.action_space, spaces.Discrete) and (not self.source or self.source.uses_masks)
        return mask_reader(env) if wanted else None

    def _task_env(self, render_mode: str | None) -> TaskEnv:
        assert self.task
        task = copy.copy(self.task)
        task.time_limit = None
        return TaskEnv(task, render_mode if isinstance(task.layout, Layout) else None)


def _threshold(env: Any) -> float | None:
    """Gymnasium's reward threshold, unless a setting, a limit or a wrapper may have changed what the returns mean."""
    spec = env.unwrapped.spec
    listed = spec and gymnasium.registry.get(spec.id)
    if not listed or without_checks(env) is not env.unwrapped:
        return None
    changed = {name for name, value in spec.kwargs.items() if repr(listed.kwargs.get(name)) != repr(value)}
    same_limit = min(time_limits(env), default=None) == listed.max_episode_steps
    return spec.reward_threshold if same_limit and changed <= {"render_mode"} else None
