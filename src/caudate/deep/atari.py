"""Atari's preprocessing (Mnih et al., 2015), placed around the user's own wrappers so that they keep their effect.

Gymnasium's `AtariPreprocessing` reads the emulator's screen, and so would bypass them.
"""

import math
import sys
import zlib
from collections import deque
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers

from caudate.core.extras import import_extra
from caudate.tasks.gymnasium.copies import is_atari, layers
from caudate.tasks.gymnasium.source import time_limits

FRAME_SKIP, STACK, SIDE, MAX_NO_OPS = 4, 4, 84, 30
_SCREEN_WIDTH = 160
_OLD_DEFAULT_SKIP = (2, 5)  # Of the IDs that end in v0 and v4.
_FIRE, _IDLE_STEPS = 1, 200


def is_screen(shape: tuple[int, ...] | None) -> bool:
    return shape is not None and shape[1:] in ((_SCREEN_WIDTH,), (_SCREEN_WIDTH, 1), (_SCREEN_WIDTH, 3))


def needs_preprocessing(env: Any) -> bool:
    """Whether `env` is an Atari game that still gives its screen, and not its RAM or the user's own preprocessing."""
    space = env.observation_space
    is_raw = isinstance(space, spaces.Box) and space.dtype == np.uint8 and is_screen(space.shape)
    is_done = any(isinstance(layer, wrappers.AtariPreprocessing) for layer in layers(env))
    return is_atari(env.unwrapped) and is_raw and not is_done


def steps_one_frame(env: Any) -> bool:
    """Whether neither the game nor a wrapper skips frames."""
    if env.unwrapped._frameskip != 1:
        return False
    env.reset(seed=0)
    before = env.unwrapped.ale.getFrameNumber()
    env.step(_no_op(env))
    return env.unwrapped.ale.getFrameNumber() - before == 1


def preprocessed(env: Any, *, may_change: bool) -> gymnasium.Env:
    """Returns `env` with pooled frames, a stack of small grey screens and, unless actions are sticky, no-op starts.

    Where the game itself skips frames, pooling has to go beneath the wrappers, which changes the innermost one.
    """
    game = env.unwrapped
    if steps_one_frame(env):
        env = _PooledFrames(env, FRAME_SKIP, in_game=False)
    elif game._frameskip != 1:
        if env is game:
            env = _PooledFrames(game, frame_skip(game), in_game=True)
        elif may_change:
            layers(env)[-2].env = _PooledFrames(game, frame_skip(game), in_game=True)
    return wrappers.FrameStackObservation(_SmallGreyScreens(env), STACK)


def frame_skip(game: Any) -> Any:
    return FRAME_SKIP if game._frameskip in (1, _OLD_DEFAULT_SKIP) else game._frameskip


def stickiness(env: Any) -> float:
    """The probability that a frame repeats the action before, in place of the one chosen."""
    return env.unwrapped.ale.getFloat("repeat_action_probability")


def protocol(env: Any, time_limit: int, *, is_wrapped: bool) -> str:
    """Returns the rules of the preprocessed `env` in words. `is_wrapped` says whether the user has added wrappers."""
    pooling = next((layer for layer in layers(env) if isinstance(layer, _PooledFrames)), None)
    rules = [f"sticky actions {stickiness(env):g}"]
    if pooling and not stickiness(env):
        rules.append(f"1 to {MAX_NO_OPS} no-ops")
    elif not is_wrapped:
        rules.append("no no-op starts")
    rules.append("starts and lives as its wrappers have them" if is_wrapped else "all lives")
    if (skip := pooling and pooling.skip) not in (None, FRAME_SKIP):
        rules.append(f"frameskip {skip}")
    frames = env.unwrapped.ale.getInt("max_num_frames_per_episode") or math.inf
    if skips_for_user(env):  # The user's limits then count frames.
        frames = min([frames, *time_limits(env)])
    may_come_first = frames < (skip * time_limit if isinstance(skip, int) else sys.maxsize)
    limit = f"at most {time_limit:,} steps" + (f" or {frames:,} frames" if may_come_first else "")
    return ", ".join([*rules, "epsilon 0", limit])


def is_pooled(row: int) -> bool:
    """Every other game of a batch is not, so that the agent also knows the screens that `act` is given."""
    return row % 2 == 0


def stop_pooling(env: Any) -> None:
    for layer in layers(env):
        if isinstance(layer, _PooledFrames) and layer.in_game:
            layer.pools = False


def skips_for_user(env: Any) -> bool:
    """Whether a step of the preprocessed `env` is several of the user's own environment."""
    return any(isinstance(layer, _PooledFrames) and not layer.in_game for layer in layers(env))


def shrunk(screen: np.ndarray) -> np.ndarray:
    import cv2

    return cv2.resize(_grey(screen), (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def _grey(screen: np.ndarray) -> np.ndarray:
    import cv2

    return cv2.cvtColor(screen, cv2.COLOR_RGB2GRAY) if screen.shape[2:] == (3,) else screen


def _brighter(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Each pixel from the screen where it is brighter. Each colour's maximum would give other greys than ALE."""
    import cv2

    cv2.copyTo(first, (_grey(first) > _grey(second)).view(np.uint8), pooled := second.copy())
    return pooled


def _no_op(env: Any) -> Any:
    space = env.action_space
    return np.zeros(space.shape, space.dtype) if isinstance(space, spaces.Box) else 0


class _SmallGreyScreens(gymnasium.ObservationWrapper):
    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        import_extra("cv2", "atari")
        self.observation_space = spaces.Box(0, 255, (SIDE, SIDE), np.uint8)

    def observation(self, observation: np.ndarray) -> np.ndarray:
        return shrunk(observation)


class _PooledFrames(gymnasium.Wrapper):
    """Repeats an action, and shows the brighter of the last two frames, as some objects are drawn on every other one.

    `skip` is a number of frames, or a range to draw it from. With `in_game`, `env` is the game itself.
    """

    def __init__(self, env: gymnasium.Env, skip: Any, *, in_game: bool) -> None:
        super().__init__(env)
        self.skip, self.in_game, self.pools = skip, in_game, True

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        screen, info = self.env.reset(seed=seed, options=options)
        if stickiness(self):
            return screen, info
        screen, _, ended, truncated, last = self._hold(_no_op(self.env), int(self.np_random.integers(MAX_NO_OPS)) + 1)
        return self.env.reset(options=options) if ended or truncated else (screen, info | last)

    def step(self, action: Any) -> Any:
        skip = self.skip if isinstance(self.skip, int) else int(self.np_random.integers(*self.skip))
        before, reward, *rest = self._hold(action, max(skip - 1, 1))
        if skip == 1 or rest[0] or rest[1]:
            return before, reward, *rest
        screen, last_reward, *rest = self._hold(action, 1)
        return _brighter(before, screen) if self.pools else screen, reward + last_reward, *rest

    def _hold(self, action: Any, frames: int) -> Any:
        if self.in_game:  # The game then draws only the last of the frames.
            game: Any = self.env
            own, game._frameskip = game._frameskip, frames
            try:
                return game.step(action)
            finally:
                game._frameskip = own
        total = 0.0
        for _ in range(frames):
            screen, reward, ended, truncated, info = self.env.step(action)
            total += float(reward)
            if ended or truncated:
                break
        return screen, total, ended, truncated, info


class ScreenHistory:
    """Stacks the raw screens that `act` is given. With `one_frame`, they are a frame apart, and not a step."""

    def __init__(self, one_frame: bool = False) -> None:
        self.one_frame = one_frame
        self.clear()

    def clear(self) -> None:
        self._stack: deque[np.ndarray] = deque(maxlen=STACK)
        self._last: Any = None
        self._count = 0

    def add(self, screen: np.ndarray) -> np.ndarray | None:
        """Returns the observation once `screen` has been seen, or None for a frame within a step."""
        if begins_step := not self.one_frame or self._count % FRAME_SKIP == 0:
            self._stack.extend(self._new_frames(screen))
        self._last, self._count = screen.copy(), self._count + 1
        return np.array(self._stack) if begins_step else None

    def peek(self, screen: np.ndarray) -> np.ndarray:
        """Returns the observation at the screen that was last added, or at the next one, and remembers nothing."""
        is_last = np.array_equal(screen, self._last)
        return np.array([*self._stack, *([] if is_last else self._new_frames(screen))][-STACK:])

    def _new_frames(self, screen: np.ndarray) -> list[np.ndarray]:
        if self._last is None:
            import_extra("cv2", "atari")
            return [shrunk(screen)] * STACK
        return [shrunk(_brighter(screen, self._last) if self.one_frame else screen)]


class FireWhenIdle:
    """Some games wait for FIRE, which a poor policy may never press. Most of their screens are then repeats.

    RAM never repeats, as it counts frames, so there a game is taken to be idle if the policy has not pressed FIRE.
    """

    def __init__(self) -> None:
        self._steps, self._seen, self._has_fired = 0, set[int](), False

    def __call__(self, inputs: np.ndarray, action: int, *, is_image: bool) -> int:
        self._steps += 1
        self._seen.add(zlib.crc32(inputs[-SIDE * SIDE :].data))
        self._has_fired |= action == _FIRE
        if self._steps < _IDLE_STEPS:
            return action
        is_idle = len(self._seen) < _IDLE_STEPS / 2 if is_image else not self._has_fired
        self._steps, self._seen, self._has_fired = 0, set(), False
        return _FIRE if is_idle else action
