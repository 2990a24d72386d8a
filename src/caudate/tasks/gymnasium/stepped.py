"""A Gymnasium environment as a task whose compiled `reset` and `step` call back into Python."""

import contextlib
import copy
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import gymnasium
import numpy as np

from caudate.core.checks import check_memory
from caudate.core.compile.intrinsics import address_of, call_python
from caudate.core.errors import InputError
from caudate.core.fields import Memory
from caudate.parallel.threads import heartbeat
from caudate.tasks.gymnasium import spaces
from caudate.tasks.gymnasium.copies import generators_in, seed_generators, seeded_globals
from caudate.tasks.gymnasium.masks import MaskReader, mask_reader, mask_table, note_mask
from caudate.tasks.gymnasium.source import EnvSource, check_order, environment_errors
from caudate.tasks.policies import PolicyFunction, action_probabilities, policy_function, policy_probabilities
from caudate.tasks.protocol import Task

# Passed to the host in place of an action, and in place of a run's number.
_RESET = -1
_NEW_RUN, _OFFERS = -1, -2
_ENDED, _TRUNCATED = 1, 2
_SEEDS = 2**31  # Environments pass theirs to np.random.seed and to C libraries, which take no more.


class SteppedTask(Task):
    """An environment without a usable table. Each run gets a seeded one of its own from `source`.

    With `features`, the task's states are only a sample of observations, at which results show what was learned.
    """

    stepped_in_python = True
    state_names: Sequence[str]
    host: "_Host"
    _proxy: Task

    def __init__(self, source: EnvSource, unsolvable: str, features: Any = None) -> None:
        env, name = source.env, source.name
        if not isinstance(env.action_space, gymnasium.spaces.Discrete):
            raise InputError(f"{name} has actions in {_brief(env.action_space)}; learners here need a Discrete space")
        self.source, self.name, self.unsolvable = source, name, unsolvable
        self.is_masked: bool | None = None
        self._masks: np.ndarray | None = None
        self.first_action, self.n_actions = int(env.action_space.start), int(env.action_space.n)
        self.numbering = spaces.Numbering(env.observation_space)
        self.n_states, self.state_names = len(self.numbering), self.numbering
        self.features: Any = None
        self.sample_features: np.ndarray | None = None
        self.policy: PolicyFunction | None = None
        self.policy_table: np.ndarray | None = None
        """Where the host puts what the function `policy` gives, as each state is reached."""
        if features is not None:
            self._use_features(features)

    def connect(self, features: Any, policy: Any) -> tuple["SteppedTask", Any]:
        """A copy for one simulation, and the features of its states. `features` may be a function or a matrix."""
        task = copy.copy(self)
        if isinstance(features, str) or callable(features):
            task._use_features(features)
        elif features is not None and (task.features or not task.n_states):
            raise InputError(f"the features of {self.name} must be a function of the observation, not a matrix")
        if not task.n_states:
            raise InputError(
                f"{self.name} has observations in {_brief(self.env.observation_space)}, too many for a table; "
                "give features=tiles, features=fourier or a function of the observation, or train a network"
            )
        if policy is not None:
            task._use_policy(policy)
        if task.is_masked is None:
            task.is_masked = self.source.uses_masks and self._gives_masks()
        task.host = _Host(task)
        task._proxy = (_MaskedProxy if task.is_masked else _CompiledProxy)(task.host)
        return task, task.sample_features if task.features else features

    @property
    def env(self) -> Any:
        return self.source.env

    @property
    def action_mask(self) -> np.ndarray:
        if self._masks is None:
            return super().action_mask
        masks = self._masks | ~self._masks.any(axis=1, keepdims=True)
        return np.broadcast_to(masks, (self.n_states, self.n_actions))

    def remember_masks(self, rows: Iterable[np.ndarray]) -> None:
        """Take the masks that the runs met, from the rows of `_Host.mask_rows`."""
        seen: dict[int, bytes] = {}
        for row in rows:
            note_mask(seen, int(row[0]), row[1:].astype(bool))
        self._masks = mask_table(seen, 1 if self.features else self.n_states, self.n_actions) if seen else None

    def remembered_mask(self, observation: Any) -> np.ndarray | None:
        if self._masks is None:
            return None
        return self._masks[0 if self.features else self.numbering.number(observation)]

    @property
    def has_numbered_states(self) -> bool:
        return not self.features

    @property
    def stepper(self) -> Task:
        if "_proxy" not in vars(self):
            raise InputError(f"{self.name} is stepped in Python, which only simulate can do")
        return self._proxy

    def features_of(self, observation: Any) -> np.ndarray:
        vector = np.asarray(self.features(observation), float).ravel()
        size = max(len(vector), 1) if self.sample_features is None else self.sample_features.shape[1]
        if len(vector) != size or not math.isfinite(vector @ vector):
            raise InputError(f"the features of {' '.join(str(observation).split())} are not {size} finite numbers")
        return vector

    def __repr__(self) -> str:
        return f"SteppedTask({self.name!r})"

    def _use_features(self, features: Any) -> None:
        self.features, self.sample_features = spaces.feature_function(features, self.env), None
        with environment_errors(self.name), seeded_globals(0):
            sample = {spaces.describe(each): copy.deepcopy(each) for each in self._sample_observations()}
            if isinstance(features, str):
                spaces.check_bounds(features, self.env.observation_space, list(sample.values()))
            self.sample_features = self.features_of(next(iter(sample.values())))[None]
            self.sample_features = np.array([self.features_of(each) for each in sample.values()])
        self.n_states, self.state_names = len(sample), list(sample)

    def _use_policy(self, policy: Any) -> None:
        self.policy = policy_function(policy)
        if self.policy is None and self.features:
            if not (isinstance(policy, str) and policy in ("random", *self.action_names)):
                raise InputError(
                    f"{self.name} has no numbered states, so a policy must be a function of the observation"
                )
            self.policy = partial(_always, policy_probabilities(self, policy)[0])
        if self.policy is not None:
            check_memory(f"a policy for {self.n_states:,} states", 8 * self.n_states * self.n_actions)
            self.policy_table = np.zeros((self.n_states, self.n_actions))

    def _sample_observations(self) -> Iterator[Any]:
        """Every tenth observation of a random walk."""
        return (observation for step, (observation, _) in enumerate(self._walk(300)) if step % 10 == 0)

    def _gives_masks(self) -> bool:
        with environment_errors(self.name), seeded_globals(0):
            return any(mask is not None for _, mask in list(self._walk(2)))

    def _walk(self, length: int) -> Iterator[tuple[Any, np.ndarray | None]]:
        """So many observations of a random walk, each with its mask."""
        env = self.source.make()
        seed_generators(generators_in(env), 0)
        read_mask, (observation, info) = mask_reader(env), env.reset(seed=0)
        for step, action in enumerate(np.random.default_rng(0).integers(self.n_actions, size=length).tolist(), 1):
            mask = read_mask(observation, info) if self.source.uses_masks else None
            yield observation, mask
            if step < length:
                offered = np.flatnonzero(mask).tolist() if mask is not None and mask.any() else range(self.n_actions)
                observation, _, ended, truncated, info = env.step(self.first_action + offered[action % len(offered)])
                observation, info = env.reset() if ended or truncated else (observation, info)
        self.source.close(env)


def _always(probabilities: np.ndarray, observation: Any) -> np.ndarray:
    return probabilities


def _brief(space: gymnasium.Space) -> str:
    return f"a {type(space).__name__} space" + (f" of shape {space.shape}" if space.shape else "")


class _Host:
    """Steps the environments in Python. With features, each run alternates between two rows: a state and the next."""

    def __init__(self, task: SteppedTask) -> None:
        # A copy that does not hold this host, since the array that does would hide the cycle from the collector.
        self.task, self.calls = copy.copy(task), 0
        self.envs: list[gymnasium.Env] = []
        self._cleanup = contextlib.ExitStack()
        self.seeds: dict[int, int] = {}
        self.latest: list[int] = []
        self.rows: np.ndarray | None = None
        self.policy_table = task.policy_table
        self.mask_readers: list[MaskReader] = []
        self.offered = [True] * task.n_actions
        """In the state that was last returned."""
        self.seen_masks: dict[int, bytes] = {}

    def mask_rows(self) -> np.ndarray:
        """A row for each state in which a mask was met: its number, and then the mask."""
        rows = [(state, *flags) for state, flags in self.seen_masks.items()]
        return np.array(rows, np.int32).reshape(-1, 1 + self.task.n_actions)

    def feature_rows(self, n_runs: int, features: np.ndarray | None) -> np.ndarray | None:
        """The matrix for the driver to look states up in."""
        if features is None or not self.task.features:
            return features
        check_memory(f"{features.shape[1]:,} features for {n_runs:,} runs", 16 * n_runs * features.shape[1])
        self.rows, self.latest = np.zeros((2 * n_runs, features.shape[1])), list(range(0, 2 * n_runs, 2))
        return self.rows

    def policy_rows(self, n_runs: int, policy: np.ndarray | None) -> np.ndarray | None:
        """The table for the driver to look up the probabilities of the actions in."""
        if self.task.features and self.task.policy:
            policy = self.policy_table = np.zeros((2 * n_runs, self.task.n_actions))
        return policy

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        self._cleanup.close()
        self.envs.clear()

    def __call__(self, run: int, request: int) -> tuple[int, float, int]:
        if run == _OFFERS:
            return int(self.offered[request]), 0.0, 0
        self.calls += 1
        if self.calls % 1024 == 0:
            heartbeat()
        try:
            return self._start_run(request) if run == _NEW_RUN else self._advance(run, request)
        except Exception:
            with environment_errors(self.task.name):  # Entered only now, since it would slow every step.
                raise

    def _start_run(self, seed: int) -> tuple[int, float, int]:
        self.seeds[len(self.envs)] = seed
        if not self.envs:
            self._cleanup.enter_context(seeded_globals(seed))
        env = self.task.source.make(time_limit="time_limit" not in vars(self.task))  # The task's replaces its own.
        seed_generators(generators_in(env), seed)
        self.envs.append(env)
        self._cleanup.callback(self.task.source.close, env)
        self.mask_readers.append(mask_reader(env))
        return len(self.envs) - 1, 0.0, 0

    def _advance(self, run: int, action: int) -> tuple[int, float, int]:
        if action == _RESET:
            observation, info = self.envs[run].reset(seed=self.seeds.pop(run, None))
            reward, ended, truncated = 0.0, False, False
        else:
            observation, given, ended, truncated, info = self.envs[run].step(self.task.first_action + action)
            if type(ended) is not bool:
                check_order(given, ended)
            if not math.isfinite(reward := float(given)):
                raise InputError(f"a reward must be a finite number, not {reward}")
        state, task = self._state(run, observation), self.task
        if task.policy and self.policy_table is not None and not ended:
            self.policy_table[state] = action_probabilities(task, task.policy, observation, task.first_action)
        if (self.task.is_masked or (info and "action_mask" in info)) and not ended and self.task.source.uses_masks:
            self._offer(state, self.mask_readers[run](observation, info), truncated)
        return state, reward, _ENDED if ended else _TRUNCATED if truncated else 0

    def _offer(self, state: int, mask: np.ndarray | None, truncated: bool) -> None:
        if mask is None or (truncated and not mask.any()):
            mask = np.ones(self.task.n_actions, bool)
        if self.task.is_masked:
            self.offered = mask.tolist()
            note_mask(self.seen_masks, state if self.rows is None else 0, mask)
        elif not mask.all():
            raise InputError("it gives an action_mask only now and then; let its reset give one too")

    def _state(self, run: int, observation: Any) -> int:
        if self.rows is None:
            return self.task.numbering.number(observation)
        self.latest[run] ^= 1
        self.rows[self.latest[run]] = self.task.features_of(observation)
        return self.latest[run]


class _CompiledProxy(Task):
    """The compiled task, which forwards `reset` and `step` to the host."""

    run = Memory(integer=True, meaning="which of the host's environments is this run's")
    status = Memory(integer=True, meaning="how the last step left the episode")

    def __init__(self, host: _Host) -> None:
        self.n_actions, self.host = host.task.n_actions, address_of(host)

    def prepare(self) -> None:
        self.run = call_python(self.host[0], _NEW_RUN, self.below(_SEEDS))[0]

    def reset(self) -> int:
        return call_python(self.host[0], self.run, _RESET)[0]

    def step(self, state: int, action: int) -> tuple[int, float, bool]:
        next_state, reward, self.status = call_python(self.host[0], self.run, action)
        return next_state, reward, self.status == _ENDED

    def cuts_short(self) -> bool:
        return self.status == _TRUNCATED


class _MaskedProxy(_CompiledProxy):
    def offers(self, state: int, action: int) -> bool:
        return call_python(self.host[0], _OFFERS, action)[0] == 1
