"""The figures of an agent's evaluation: its returns, its predictions through one episode, and an animation."""

import contextlib
import io
import math
import os
import warnings
from collections.abc import Iterator
from functools import partial

import gymnasium
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from caudate.deep.environment import EnvRunner, seeded_generator
from caudate.deep.evaluation.result import Performance
from caudate.report.drawing.plot import Picture, Plot
from caudate.report.drawing.rally import STEPS_A_SECOND, play_rally, rally_frames
from caudate.report.drawing.style import BLUE, GREY, RED, WIDTH, whole_ticks

_ANIMATED_STEPS, _MOST_FRAMES_A_SECOND, _WIDTH = 500, 20, 360


def plots(performance: Performance) -> Iterator[Plot | Picture]:
    caption = "The return of each evaluation episode, with their mean."
    yield Plot("returns", caption, partial(_draw_returns, performance=performance), (WIDTH, 2.4))
    yield from episode_plots(performance)


def episode_plots(performance: Performance) -> Iterator[Plot | Picture]:
    caption = "One episode of the trained agent: the return that it predicts, and the error in each prediction."
    yield Plot("episode", caption, partial(_draw_episode, performance=performance))
    try:
        frames, seconds = _render_frames(performance)
    except gymnasium.error.DependencyNotInstalled as error:
        warnings.warn(f"there is no animation: {error}", RuntimeWarning, stacklevel=1)
        return
    if frames:
        gif, durations = io.BytesIO(), [round(1000 * seconds)] * (len(frames) - 1) + [1000]
        frames[0].save(gif, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0, optimize=False)
        caption = f"The trained agent, for up to {_ANIMATED_STEPS} steps."
        if performance.env_factory.atari:
            caption = "The trained agent at play, with the return that it predicts and the error in each prediction."
        yield Picture("animation", caption, "image/gif", gif.getvalue())


def _draw_returns(figure: Figure, performance: Performance) -> None:
    axes = figure.subplots()
    axes.plot(np.arange(len(performance.returns)) + 1, performance.returns, ".", color=BLUE)
    axes.axhline(performance.mean_return, color=GREY, linewidth=1, zorder=1)
    axes.set(xlabel="Episode", ylabel="Return")
    whole_ticks(axes.xaxis)


def _draw_episode(figure: Figure, performance: Performance) -> None:
    above, below = figure.subplots(2, sharex=True)
    episode = performance.first_episode
    marker = "o" if len(episode["step"]) <= 50 else ""
    above.plot(episode["step"], episode["value"], marker=marker, color=BLUE)
    below.axhline(0, color=GREY, linewidth=0.7)
    below.plot(episode["step"], episode["prediction_error"], marker=marker, color=RED, linewidth=1)
    above.set_ylabel("Predicted value")
    above.ticklabel_format(axis="y", useOffset=False)
    below.set(xlabel="Step", ylabel="Prediction error")
    whole_ticks(below.xaxis)


@contextlib.contextmanager
def _without_a_screen() -> Iterator[None]:
    """Gymnasium's environments draw with SDL, which looks for a screen and speakers, and warns if there are none."""
    unset = {"SDL_VIDEODRIVER", "SDL_AUDIODRIVER"} - os.environ.keys()
    os.environ.update(dict.fromkeys(unset, "dummy"))
    try:
        yield
    finally:
        for name in unset:
            del os.environ[name]


@_without_a_screen()
def _render_frames(performance: Performance) -> tuple[list[Image.Image], float]:
    """The frames, none if the environment cannot draw itself, and the time for which each is shown."""
    with performance.env_factory.rendering() as env:
        return _film(performance, env) if env.render_mode == "rgb_array" else ([], 0.0)


def _film(performance: Performance, env: gymnasium.Env) -> tuple[list[Image.Image], float]:
    agent = performance.agent
    runner, rate = EnvRunner(performance.env_factory, agent.encoder, env), env.metadata.get("render_fps") or 10
    stride = math.ceil(rate / _MOST_FRAMES_A_SECOND)
    with runner.holding(agent.statistics):
        runner.reseed(seeded_generator(performance.settings["seed"], "film"))
        if performance.env_factory.atari:
            return list(rally_frames(play_rally(agent, runner))), 1 / STEPS_A_SECOND
        runner.reset()
        frames, policy = [_frame(env)], agent.policy
        while runner.running and runner.episode_steps < _ANIMATED_STEPS:
            runner.step(policy(runner.inputs, runner.offered))
            if runner.episode_steps % stride == 0 or not runner.running:
                frames.append(_frame(env))
    return frames, stride / rate


def _frame(env: gymnasium.Env) -> Image.Image:
    pixels = np.asarray(env.render())
    image = Image.fromarray((pixels * 255 if pixels.dtype.kind == "f" else pixels).astype(np.uint8))
    if (side := max(image.size)) > _WIDTH:
        image = image.reduce(round(side / _WIDTH))
    else:
        image = image.resize(
            (image.width * (_WIDTH // side), image.height * (_WIDTH // side)), Image.Resampling.NEAREST
        )
    return image.quantize(64, Image.Quantize.FASTOCTREE)
