"""Stepping an environment in the form that a network needs."""

import contextlib
import math
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers

from caudate.core.errors import InputError
from caudate.deep.env_factory import EnvFactory
from caudate.deep.observations import ObservationEncoder, encoder_for
from caudate.deep.statistics import Statistics, set_statistics, set_updating, statistics_of
from caudate.tasks.gymnasium.copies import generators_in, layers, seed_generators, seeded_globals
from caudate.tasks.gymnasium.masks import note_mask
from caudate.tasks.gymnasium.source import check_order, environment_errors
from caudate.tasks.gymnasium.to_env import TaskEnv

_RANDOM_STEPS = 1000


class Actions(NamedTuple):
    """`size` actions numbered from `first`; or, with bounds, an array of `size` numbers. Stored by position."""

    size: int
    first: int = 0
    low: Any = None
    high: Any = None
    dtype: str = "float32"

    @property
    def continuous(self) -> bool:
        return self.low is not None

    def to_env(self, action: Any) -> Any:
        """Returns a network's action as the environment takes it. A continuous one maps -1 and 1 to its bounds."""
        if self.low is None:
            return self.first + action
        share = (np.clip(action, -1, 1).reshape(np.shape(self.low)) + 1) / 2
        scaled = self.low + share * np.subtract(self.high, self.low)
        return np.asarray(np.minimum(scaled, self.high), self.dtype)  # Rounding could pass the bound.

    def __str__(self) -> str:
        return f"{self.size} continuous actions" if self.continuous else f"{self.size} actions"


def actions_of(env: gymnasium.Env) -> Actions:
    space = env.action_space
    if isinstance(space, spaces.Discrete):
        return Actions(int(space.n), int(space.start))
    for layer in layers(env):  # ClipAction declares no bounds, but those beneath it are the ones that count.
        if isinstance(layer, wrappers.ClipAction) and layer.action_space is space:
            space = layer.env.action_space
    if isinstance(space, spaces.Box) and space.is_bounded() and space.low.dtype.kind == "f":
        return Actions(space.low.size, 0, space.low.tolist(), space.high.tolist(), space.low.dtype.name)
    raise InputError(f"its actions are in {space}; a network needs a Discrete space, or a bounded Box of floats")


Policy = Callable[[np.ndarray, np.ndarray | None], Any]
"""Returns an action, given the network's inputs and which actions are offered (None for all)."""


def among_offered(outputs: np.ndarray, offered: np.ndarray | None) -> np.ndarray:
    """Returns values or preferences under which an action that is not offered is never chosen."""
    return outputs if offered is None else np.where(offered, outputs, -1e30)


class Trajectory(NamedTuple):
    """Consecutive steps of one episode. `inputs` has one more row than there are steps: where the last one led."""

    inputs: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    ended: bool
    offset: int = 0
    """How many steps of the episode came before."""
    offered: np.ndarray | None = None
    """For each step, which actions were offered; None for all."""


def seeded_generator(seed: int, purpose: str, number: int = 0) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), number])


class EnvRunner:
    """Steps an environment, checks all that it returns, enforces the time limit, and lists finished episodes."""

    def __init__(
        self, env_factory: EnvFactory, encoder: ObservationEncoder | None = None, env: gymnasium.Env | None = None
    ) -> None:
        self.env_factory = env_factory
        self.use(env_factory.make() if env is None else env)
        with environment_errors(env_factory.name):
            self.encoder, self.actions = encoder or encoder_for(self.env), actions_of(self.env)
        self.observation: Any = None
        self.inputs = np.empty(0)
        self.running, self.ended = False, False
        self.steps, self.episode_steps, self.total_reward = 0, 0, 0.0
        self.episodes: list[tuple[int, int, float]] = []
        """For each episode: the steps taken in all when it finished, its length and its return."""
        self._seed: int | None = None
        self._seeded = False
        self.offered: np.ndarray | None = None
        """Which actions can be taken now, or None for all."""
        self.seen_masks: dict[int, bytes] = {}
        """By the state's number, or all under 0 if observations are not numbered states."""
        self.copies: list[EnvRunner] = []
        """The runners that are stepped in this one's place, where DQN steps several."""

    @property
    def stepped_env(self) -> gymnasium.Env:
        """The environment whose state and statistics stand for the training's."""
        return self.copies[0].env if self.copies else self.env

    def use(self, env: gymnasium.Env) -> None:
        self.env, self._read_mask = env, self.env_factory.mask_reader(env)
        self._generators = [] if isinstance(env, TaskEnv) else generators_in(env)

    @contextlib.contextmanager
    def holding(self, statistics: Statistics) -> Iterator[None]:
        """Hold these statistics still in the environment's wrappers, and put their own back afterwards."""
        own, updating = statistics_of(self.env), set_updating(self.env, False)
        try:
            set_statistics(self.env, statistics)
            yield
        finally:
            set_statistics(self.env, own)
            set_updating(self.env, updating)

    @contextlib.contextmanager
    def seeded(self, seed: int, purpose: str, number: int = 0) -> Iterator[None]:
        """Begin a new episode, and let all that the environment draws within the block follow from the seed."""
        self.reseed(seeded_generator(seed, purpose, number))
        with seeded_globals(int(seeded_generator(seed, f"{purpose}, global", number).integers(2**62))):
            yield

    def reseed(self, generator: np.random.Generator) -> None:
        """Begin the next episode from a new seed. Hidden state that outlasts episodes is seeded only once."""
        self.running = False
        if not self.env_factory.keeps_hidden_state:
            self._seed = int(generator.integers(2**31))
            seed_generators(self._generators, self._seed)
        elif not self._seeded:
            self._seeded = True
            self.env.reset(seed=int(generator.integers(2**31)))

    def reset(self) -> np.ndarray:
        self.running, self.ended, self.episode_steps, self.total_reward = True, False, 0, 0.0
        try:
            self.observation, info = self.env.reset(seed=self._seed)
            self.inputs, self._seed = self.encoder(self.observation), None
            if self._read_mask:
                self._offer(self._read_mask(self.observation, info), False)
        except Exception:
            self._raise_with_position()
        return self.inputs

    def step(self, action: Any) -> float:
        """Act, and return the reward."""
        self.steps += 1
        self.episode_steps += 1
        try:
            self.observation, reward, self.ended, truncated, info = self.env.step(self.actions.to_env(action))
            if type(self.ended) is not bool:
                check_order(reward, self.ended)
            self.inputs = self.encoder(self.observation)
            if self._read_mask and (info or self.seen_masks):  # A mask from elsewhere was met at the reset.
                self._offer(None if self.ended else self._read_mask(self.observation, info), truncated)
            if not abs(value := float(reward)) < 1e18:
                raise InputError(f"a reward must be a finite number within ±1e18, not {reward}")
        except Exception:
            self._raise_with_position()
        self.total_reward += value
        if self.ended or truncated or self.episode_steps == self.env_factory.time_limit:
            self.running = False
            self.episodes.append((self.steps, self.episode_steps, self.total_reward))
        return value

    def _offer(self, mask: np.ndarray | None, truncated: bool) -> None:
        if mask is not None and not mask.any():
            if not truncated:
                raise InputError("the action_mask offers no action, though the episode has not ended")
            mask = None
        self.offered = mask
        if mask is not None:
            note_mask(self.seen_masks, self.encoder.state_of(self.observation), mask)

    def trajectory(self, policy: Policy, max_steps: float = math.inf) -> Trajectory:
        """Continue the episode, or begin one, until it finishes or `max_steps` are taken."""
        inputs, rewards = [self.inputs if self.running else self.reset()], []
        actions: list[Any] = []
        offset, masks = self.episode_steps, []
        while self.running and len(actions) < max_steps:
            masks.append(self.offered)
            actions.append(policy(self.inputs, self.offered))
            rewards.append(self.step(actions[-1]))
            inputs.append(self.inputs)
        offered = None
        if self.seen_masks:
            offered = np.array([np.ones(self.actions.size, bool) if mask is None else mask for mask in masks])
        return Trajectory(np.array(inputs), np.array(actions), np.array(rewards), bool(self.ended), offset, offered)

    def play_randomly(self, seed: int) -> np.ndarray:
        """Returns the inputs that are seen in 1,000 random steps."""
        self.reseed(generator := seeded_generator(seed, "random play"))
        draws, inputs = iter(generator.uniform(-1, 1, (_RANDOM_STEPS, self.actions.size))), []

        def policy(_: np.ndarray, offered: np.ndarray | None) -> Any:
            return next(draws) if self.actions.continuous else int(among_offered(next(draws), offered).argmax())

        last = self.steps + _RANDOM_STEPS
        with seeded_globals(seed):
            while self.steps < last:
                inputs.append(self.trajectory(policy, last - self.steps).inputs)
        return np.concatenate(inputs)

    def episode(self, policy: Policy) -> float:
        """Play a whole episode, and return its total reward."""
        self.reset()
        while self.running:
            self.step(policy(self.inputs, self.offered))
        return self.total_reward

    def _raise_with_position(self) -> NoReturn:
        place = f"at step {self.episode_steps:,}" if self.episode_steps else "at the start"
        with environment_errors(f"{self.env_factory.name}, {place} of an episode"):
            raise
