"""Where environments come from: a Gymnasium ID, a function that makes one, or one that is already made."""

import contextlib
import functools
import importlib.util
import inspect
import pickle
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.envs.registration import load_env_creator
from gymnasium.envs.toy_text import TaxiEnv
from gymnasium.utils import EzPickle

from caudate.core.errors import InputError, unknown_name, user_code_error
from caudate.core.extras import import_extra
from caudate.tasks.gymnasium.copies import UncopyableError, copy_environment, is_atari, layers

_TRUTHS = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)
_ATARI = re.compile(r"ALE/|\w+NoFrameskip-v", re.IGNORECASE)
_CHECKS = (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker)
_ASK_FOR_A_FUNCTION = "give a function that makes the environment"


class EnvSource:
    """Makes environments that are like `env`: with the user's function, or else by copying.

    `env` itself is used only if it can be neither made again nor copied.
    """

    def __init__(self, env: Any, function: Callable[[], Any] | None = None, *, prefers_copies: bool = False) -> None:
        if not isinstance(env, gymnasium.Env):
            raise InputError(
                f"a {type(env).__name__} is not a single Gymnasium environment; "
                "give one, which is copied for runs= or for dqn's parameter envs"
            )
        self.env, self._function, self._prefers_copies = env, function, prefers_copies
        spec = env.unwrapped.spec
        self.name = f"gym:{spec.id}" if spec else type(env.unwrapped).__name__
        self.uses_masks = not _has_only_taxis_mask(env)

    @classmethod
    def of_id(cls, name: str, params: dict[str, Any]) -> "EnvSource":
        function = functools.partial(_make_by_id, name, params)
        return cls(function(), function, prefers_copies=True)

    @property
    def is_users_object(self) -> bool:
        return self._function is None

    def make(self, *, time_limit: bool = True) -> Any:
        """Returns an environment to step. Without `time_limit` its own limits are lifted, for the caller to set one."""
        try:
            env = self._new()
        except UncopyableError as error:
            if time_limit:
                return self.env
            if time_limits(env := without_checks(self.env)):
                raise InputError(
                    f"{self.name} has its own time limit and cannot be copied ({error}); {_ASK_FOR_A_FUNCTION}"
                ) from error
            return env
        if env.unwrapped.render_mode == "human" and not isinstance(env, wrappers.HumanRendering):
            env.unwrapped.render_mode = None  # A window would slow learning to the speed of the eye.
        for layer in () if time_limit else layers(env):
            if isinstance(layer, wrappers.TimeLimit):
                layer._max_episode_steps = sys.maxsize
            elif is_atari(layer):
                layer.ale.setInt("max_num_frames_per_episode", 0)
        return env

    def check_several(self) -> None:
        """Refuse if there can be only one environment."""
        try:
            self.close(self._new())
        except UncopyableError as error:
            raise InputError(
                f"each run needs its own {self.name}, which cannot be copied ({error}); {_ASK_FOR_A_FUNCTION}"
            ) from error

    def is_original(self, env: Any) -> bool:
        return env.unwrapped is self.env.unwrapped

    def close(self, env: Any) -> None:
        if not self.is_original(env):
            env.close()

    def _new(self) -> Any:
        if self._function is None:
            return copy_environment(self.env)
        if self._prefers_copies:
            with contextlib.suppress(UncopyableError):
                return copy_environment(self.env)
        with environment_errors(self.name):
            env = self._function()
        return copy_environment(env) if self.is_original(env) else env  # As `lambda: env` makes nothing new.

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """For a cluster and for resuming. `EzPickle` keeps only the constructor's arguments, so edits go beside it."""
        attributes = vars(self.env.unwrapped) if isinstance(self.env.unwrapped, EzPickle) else {}
        return vars(self), {name: value for name, value in attributes.items() if _can_be_pickled(value)}

    def __setstate__(self, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
        vars(self).update(state[0])
        vars(self.env.unwrapped).update(state[1])


@contextlib.contextmanager
def environment_errors(name: str) -> Iterator[None]:
    """Report any exception in the block as a fault of the environment called `name`."""
    try:
        yield
    except Exception as error:
        raise user_code_error(name, error) from error


def check_order(reward: Any, ended: Any) -> None:
    """Refuse a step whose reward and `terminated` have changed places. Call it if `ended` is not a plain bool."""
    if not isinstance(ended, np.bool_) and (isinstance(reward, bool | np.bool_) or ended not in (0, 1, None)):
        raise InputError(
            f"step gave the reward {reward} and terminated {ended}; "
            "return observation, reward, terminated, truncated and info, in that order"
        )


def time_limits(env: Any) -> list[int]:
    return [layer._max_episode_steps for layer in layers(env) if isinstance(layer, wrappers.TimeLimit)]


def is_patched(layer: Any) -> bool:
    """Whether a function has been assigned in place of `step` or `reset`."""
    return "step" in vars(layer) or "reset" in vars(layer)


def only_checks(layer: Any) -> bool:
    return type(layer) in _CHECKS and not is_patched(layer)


def without_checks(env: Any) -> Any:
    """The environment under the outer wrappers that only check calls and count steps."""
    return next(layer for layer in layers(env) if not only_checks(layer))


def _has_only_taxis_mask(env: Any) -> bool:
    """Whether the mask is that of Gymnasium's Taxi, which marks the actions that move something and forbids none."""
    names = ("step", "reset", "action_mask", "action_masks")
    methods = (getattr(layer, name) for layer in layers(env) for name in names if hasattr(layer, name))
    modules = (getattr(method, "__module__", None) or "" for method in methods)
    return isinstance(env.unwrapped, TaxiEnv) and all(module.startswith("gymnasium.") for module in modules)


def _can_be_pickled(value: Any) -> bool:
    try:
        pickle.dumps(value)
    except (TypeError, AttributeError, pickle.PicklingError):
        return False
    return True


def _make_by_id(name: str, params: dict[str, Any]) -> gymnasium.Env:
    _register(name)
    listed = gymnasium.registry.get(name.rpartition(":")[2])
    if listed and listed.entry_point == "ale_py.env:AtariEnv" and listed.version == 4:
        params = {"repeat_action_probability": 0.25} | params  # As all of ALE's other IDs have (Machado et al., 2018).
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return gymnasium.make(name, **{"disable_env_checker": True} | _with_truths(name, params))
    except gymnasium.error.NameNotFound:
        raise unknown_name("Gymnasium environment", name, gymnasium.registry) from None
    except Exception as error:  # An environment's constructor may raise anything.
        cause = " ".join(str(error).split()).partition(" was raised from")[0]
        raise InputError(f"cannot make gym:{name}: {type(error).__name__}: {cause}") from error


def _register(name: str) -> None:
    """Import the package that has this ID, if it is Atari's or MinAtar's."""
    may_be_atari = name not in gymnasium.registry and name.endswith(("-v0", "-v4")) and not set(name) & set("/:")
    if _ATARI.match(name.rpartition(":")[2]) or (may_be_atari and importlib.util.find_spec("ale_py")):
        library = import_extra("ale_py", "atari")
        library.ALEInterface.setLoggerMode(library.LoggerMode.Error)
    elif name.startswith("MinAtar/") and "MinAtar/Breakout-v1" not in gymnasium.registry:
        import_extra("minatar.gym", "atari").register_envs()


def _with_truths(name: str, params: dict[str, Any]) -> dict[str, Any]:
    """Read a word as true or false where the constructor takes a bool, as it would take any word at all for True."""
    words = {key: value for key, value in params.items() if isinstance(value, str)}
    flags = _flags(name) & words.keys() if words else set()
    for key in flags:
        if words[key].casefold() not in _TRUTHS:
            raise InputError(f"{key} must be true or false, not {words[key]!r}")
    return params | {key: _TRUTHS[words[key].casefold()] for key in flags}


def _flags(name: str) -> set[str]:
    module, _, name = name.rpartition(":")
    if module:
        importlib.import_module(module)
    specs = [spec for spec in gymnasium.registry.values() if name in (spec.id, spec.id.rpartition("-v")[0])]
    if not specs:
        return set()
    entry: Any = specs[-1].entry_point
    creator = load_env_creator(entry) if isinstance(entry, str) else entry
    is_flag: dict[str, bool] = {}
    for function in [cls.__init__ for cls in reversed(creator.__mro__)] if isinstance(creator, type) else [creator]:  # type: ignore[misc]
        for key, each in inspect.signature(function).parameters.items():
            is_flag[key] = isinstance(each.default, bool) or each.annotation in (bool, "bool", bool | None)
    is_flag |= {key: isinstance(value, bool) for key, value in specs[-1].kwargs.items()}
    return {key for key, flag in is_flag.items() if flag}
