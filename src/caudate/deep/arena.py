"""One environment being played, as a network sees it."""

import math
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import gymnasium
import numpy as np

from caudate.core.errors import InputError
from caudate.deep.senses import Senses, senses_of
from caudate.deep.world import World, actions_of
from caudate.tasks.stepped import blaming_environment

Policy = Callable[[np.ndarray], Any]


class Stretch(NamedTuple):
    """Steps in a row from one episode. `inputs` has one more row than there are steps: where the last one led."""

    inputs: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    ended: bool
    age: int = 0
    """How many steps of the episode came before."""


def generator(seed: int, purpose: str, number: int = 0) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), number])


class Arena:
    """Checks all that the environment returns, keeps the time limit, and lists the episodes as they finish."""

    def __init__(self, world: World, senses: Senses | None = None, env: gymnasium.Env | None = None) -> None:
        self.world, self.env = world, world.make() if env is None else env
        with blaming_environment(world.name):
            self.senses, self.actions = senses or senses_of(self.env), actions_of(self.env)
        self.observation: Any = None
        self.inputs = np.empty(0)
        self.running, self.ended = False, False
        self.steps, self.age, self.earned = 0, 0, 0.0
        self.finished: list[tuple[int, int, float]] = []
        """For each episode: the steps taken in all when it finished, its length and its return."""
        self._seed: int | None = None
        self._drawn = False

    def reseed(self, random: np.random.Generator) -> None:
        """Begin the next episode from a new seed. Hidden state that lasts is drawn only by the first call."""
        self.running = False
        if not self.world.remembers:
            self._seed = int(random.integers(2**31))
        elif not self._drawn:
            self._drawn = True
            self.env.reset(seed=int(random.integers(2**31)))

    def reset(self) -> np.ndarray:
        self.running, self.ended, self.age, self.earned = True, False, 0, 0.0
        try:
            self.observation, _ = self.env.reset(seed=self._seed)
            self.inputs, self._seed = self.senses(self.observation), None
        except Exception:
            self._blame()
        return self.inputs

    def step(self, action: Any) -> float:
        """Act, and give the reward."""
        self.steps += 1
        self.age += 1
        try:
            self.observation, reward, self.ended, cut, _ = self.env.step(self.actions.given(action))
            self.inputs = self.senses(self.observation)
            if not abs(paid := float(reward)) < 1e18:
                raise InputError(f"a reward must be a finite number within ±1e18, not {reward}")
        except Exception:
            self._blame()
        self.earned += paid
        if self.ended or cut or self.age == self.world.time_limit:
            self.running = False
            self.finished.append((self.steps, self.age, self.earned))
        return paid

    def stretch(self, policy: Policy, most: float = math.inf) -> Stretch:
        """Play on, or begin an episode, until it finishes or `most` steps are taken."""
        inputs, rewards = [self.inputs if self.running else self.reset()], []
        actions: list[Any] = []
        age = self.age
        while self.running and len(actions) < most:
            actions.append(policy(self.inputs))
            rewards.append(self.step(actions[-1]))
            inputs.append(self.inputs)
        return Stretch(np.array(inputs), np.array(actions), np.array(rewards), bool(self.ended), age)

    def episode(self, policy: Policy) -> float:
        """Play a whole episode, and keep only its return."""
        self.reset()
        while self.running:
            self.step(policy(self.inputs))
        return self.earned

    def _blame(self) -> NoReturn:
        place = f"at step {self.age:,}" if self.age else "at the start"
        with blaming_environment(f"{self.world.name}, {place} of an episode"):
            raise
