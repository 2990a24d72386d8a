"""Stepping several environments at once, so that one pass of the network chooses all their actions."""

import abc
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from caudate.core.errors import InputError
from caudate.deep import atari
from caudate.deep.environment import EnvRunner
from caudate.deep.statistics import can_have_statistics, statistics_of
from caudate.tasks.gymnasium.copies import UncopyableError, copy_environment

Outcomes = list[tuple[float, bool]]
"""For each environment: the reward, and whether the episode ended."""


class EnvBatch(abc.ABC):
    """`inputs` and `offered` have a row for each environment. Their steps and episodes all count as `runner`'s."""

    def __init__(self, runner: EnvRunner, size: int) -> None:
        self.runner = runner
        self.inputs = np.zeros((size, runner.encoder.size), runner.encoder.dtype)
        self.offered: list[np.ndarray | None] = [None] * size

    @abc.abstractmethod
    def reseed(self, generator: np.random.Generator) -> None:
        """Seed what follows, and let the episodes that are under way go on."""

    @abc.abstractmethod
    def begin_episodes(self) -> Sequence[int]:
        """Reset the environments that have no episode under way, and return their rows."""

    @abc.abstractmethod
    def send(self, actions: list[int]) -> None:
        """Start a step of each environment, and count it."""

    @abc.abstractmethod
    def receive(self) -> Outcomes:
        """Finish the step. `inputs` then hold where it led, even at an episode's end."""


def env_batch(runner: EnvRunner, size: int) -> EnvBatch:
    if size > 1 and (game := runner.env_factory.plain_atari_game()):
        return _Emulators(runner, size, game)
    return _Runners(runner, size)


def possible_size(runner: EnvRunner, size: int, *, insist: bool) -> int:
    """Returns `size`, or 1 where several environments would not be the one that was given. `insist` refuses that."""
    factory = runner.env_factory
    if size == 1 or factory.plain_atari_game():
        return size
    try:
        copy_environment(runner.env)
    except UncopyableError:
        if not insist:
            return 1
        if factory.source:
            factory.source.check_several()
    if factory.keeps_hidden_state or _gathers_statistics(runner):
        if insist:
            raise InputError(f"{factory.name} carries state or statistics between episodes, so envs must be 1")
        return 1
    return size


def _gathers_statistics(runner: EnvRunner) -> bool:
    """Whether random play changes the wrappers' numbers beyond its episode. A size or a last frame is no statistic."""
    if not can_have_statistics(runner.env):
        return False
    trial = EnvRunner(runner.env_factory, runner.encoder, _another_env(runner))

    def at_a_start() -> dict[str, np.ndarray]:
        with trial.seeded(0, "start"):
            trial.reset()
        return statistics_of(trial.env)

    before = at_a_start()
    trial.play_randomly(0)
    after = at_a_start()
    runner.env_factory.close(trial.env)
    return not all(np.array_equal(before.get(key, ()), value, equal_nan=True) for key, value in after.items())


def _another_env(runner: EnvRunner) -> gymnasium.Env:
    try:
        return copy_environment(runner.env)
    except UncopyableError:
        return runner.env_factory.make()


class _Runners(EnvBatch):
    """Steps copies of the runner's environment in turn, each with its checks and masks. Or the runner itself."""

    def __init__(self, runner: EnvRunner, size: int) -> None:
        super().__init__(runner, size)
        runner.copies = [
            EnvRunner(runner.env_factory, runner.encoder, self._copy(row)) for row in range(size * (size > 1))
        ]
        self._runners, self._outcomes = runner.copies or [runner], [(0.0, False)] * size
        for each in runner.copies:
            each.seen_masks = runner.seen_masks

    def _copy(self, row: int) -> gymnasium.Env:
        env = _another_env(self.runner)
        if not atari.is_pooled(row):
            atari.stop_pooling(env)
        return env

    def reseed(self, generator: np.random.Generator) -> None:
        for each in self.runner.copies:
            running = each.running
            each.reseed(generator)
            each.running = running

    def begin_episodes(self) -> Sequence[int]:
        rows = []
        for row, each in enumerate(self._runners):
            if not each.running:
                self.inputs[row], self.offered[row] = each.reset(), each.offered
                rows.append(row)
        return rows

    def send(self, actions: list[int]) -> None:
        runner = self.runner
        for row, each in enumerate(self._runners):
            self._outcomes[row] = each.step(actions[row]), each.ended
            self.inputs[row], self.offered[row] = each.inputs, each.offered
            if each is not runner:
                runner.steps += 1
                if not each.running:
                    runner.episodes.append((runner.steps, *each.episodes.pop()[1:]))

    def receive(self) -> Outcomes:
        return self._outcomes


class _Emulators(EnvBatch):
    """ALE's own vector environment, whose threads play and preprocess while the network learns."""

    def __init__(self, runner: EnvRunner, size: int, game: dict[str, Any]) -> None:
        from ale_py.vector_env import AtariVectorEnv

        super().__init__(runner, size)
        game = game | {"stack_num": 1, "noop_max": 0, "use_fire_reset": False, "reward_clipping": False}
        game |= {"autoreset_mode": gymnasium.vector.AutoresetMode.SAME_STEP, "num_threads": 1 + size // 32}
        pooled = np.array([atari.is_pooled(row) for row in range(size)])
        self._rows = [np.flatnonzero(pooled == pools) for pools in (True, False)]
        self._envs = [
            AtariVectorEnv(num_envs=len(rows), maxpool=pools, **game)
            for rows, pools in zip(self._rows, (True, False), strict=True)
        ]
        self._stacks = self.inputs.reshape(size, atari.STACK, atari.SIDE, atari.SIDE)
        self._first_screens, self._seeded = np.zeros_like(self._stacks[:, :1]), False
        self._running, self._lengths, self._returns = np.zeros(size, bool), np.zeros(size, int), np.zeros(size)

    def reseed(self, generator: np.random.Generator) -> None:
        """An emulator takes a seed only by starting again, so it gets one at the start and on resuming."""
        if not self._seeded:
            self._seeded = True
            for env, rows in zip(self._envs, self._rows, strict=True):
                self._first_screens[rows] = env.reset(seed=generator.integers(2**31, size=len(rows)))[0]

    def begin_episodes(self) -> Sequence[int]:
        rows = np.flatnonzero(~self._running)
        self._stacks[rows] = self._first_screens[rows]
        self._running[rows], self._lengths[rows], self._returns[rows] = True, 0, 0
        return rows.tolist()

    def send(self, actions: list[int]) -> None:
        for env, rows in zip(self._envs, self._rows, strict=True):
            env.send(np.array(actions)[rows])
        self.runner.steps += len(actions)

    def receive(self) -> Outcomes:
        rewards, ended = np.zeros(len(self.inputs)), np.zeros(len(self.inputs), bool)
        self._stacks[:, :-1] = self._stacks[:, 1:]
        for env, rows in zip(self._envs, self._rows, strict=True):
            screens, rewards[rows], ended[rows], truncated, info = env.recv()
            self._stacks[rows, -1:] = screens
            if (finished := ended[rows] | truncated).any():  # ALE has begun the next episode already.
                rows = rows[finished]
                self._stacks[rows, -1:], self._first_screens[rows] = info["final_obs"][finished], screens[finished]
                self._running[rows] = False
        self._lengths += 1
        self._returns += rewards
        for row in np.flatnonzero(~self._running):
            self.runner.episodes.append((self.runner.steps, int(self._lengths[row]), float(self._returns[row])))
        return list(zip(rewards.tolist(), ended.tolist(), strict=True))
