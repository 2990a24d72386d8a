"""A film of an agent at an Atari game, with its value and its prediction error running beside the screen."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from caudate.deep.agent import Agent
from caudate.deep.environment import EnvRunner
from caudate.deep.evaluation.result import step_with_prediction
from caudate.report.drawing.plot import Plot
from caudate.report.drawing.style import BLUE, GREY, INK, RED

STEPS_A_SECOND = 15
_STEPS_BEFORE, _STEPS_AFTER, _MOST_STEPS = 60, 10, 600
_SUMMED = 5  # A value that wavers gives errors of alternating sign, which cancel in a sum.


class Rally(NamedTuple):
    """For each step: the screen that it led to, its reward, the value predicted there, and the prediction error."""

    screens: list[np.ndarray]
    rewards: np.ndarray
    values: np.ndarray
    errors: np.ndarray


def play_rally(agent: Agent, runner: EnvRunner) -> Rally:
    """Play until just after a reward, and return the last few seconds, from after any loss."""
    runner.reset()
    policy, rows, last = agent.policy, [], _MOST_STEPS
    while runner.running and runner.episode_steps < last:
        step, reward, _, error = step_with_prediction(agent, policy, runner)
        value = 0.0 if runner.ended else agent.value_of(runner.inputs, runner.offered)
        rows.append((runner.env.render(), reward, value, error))
        if reward > 0 and step >= _STEPS_BEFORE:
            last = min(last, step + _STEPS_AFTER)
    losses = [step for step, row in enumerate(rows[: -2 * _STEPS_AFTER], 1) if row[1] < 0]
    screens, *columns = zip(*rows[max(0, len(rows) - _STEPS_BEFORE - _STEPS_AFTER, *losses) :], strict=True)
    return Rally(list(screens), *map(np.array, columns))


def rally_frames(rally: Rally) -> Iterator[Image.Image]:
    """The traces are drawn once, and uncovered step by step."""
    height, width = (2 * side for side in rally.screens[0].shape[:2])
    figure = Plot("rally", "", lambda figure: _draw_axes(figure, rally), (4.8, height / 100)).figure()
    canvas, traces = (
        FigureCanvasAgg(figure),
        [each for axes in figure.axes for each in axes.get_children() if each.get_gid()],
    )
    figure.set_dpi(100)

    def picture(visible: bool) -> Image.Image:
        for each in traces:
            each.set_visible(visible)
        canvas.draw()
        figure.set_layout_engine("none")
        whole = Image.new("RGB", (width + canvas.get_width_height()[0], height), "white")
        whole.paste(Image.fromarray(np.array(canvas.buffer_rgba())), (width, 0))
        return whole

    drawn, frame = picture(True), picture(False)
    # With one palette, a GIF stores only what changes from frame to frame.
    pixels = np.concatenate([np.reshape(each, (-1, 1, 3)) for each in (np.array(drawn), *rally.screens[::20])])
    palette = Image.fromarray(pixels).quantize(128, Image.Quantize.MAXCOVERAGE)
    for step, screen in enumerate(rally.screens, 1):
        now = figure.axes[0].transData.transform((step / STEPS_A_SECOND, 0))[0]
        frame.paste(drawn.crop((0, 0, width + round(now) + 1, height)))
        frame.paste(Image.fromarray(screen).resize((width, height), Image.Resampling.NEAREST))
        yield frame.quantize(palette=palette, dither=Image.Dither.NONE)


def _draw_axes(figure: Figure, rally: Rally) -> None:
    above, below = figure.subplots(2, sharex=True)
    seconds = np.arange(1, len(rally.values) + 1) / STEPS_A_SECOND
    above.plot(seconds, rally.values, color=BLUE, gid="trace")
    below.axhline(0, color=GREY, linewidth=0.7)
    below.plot(seconds, rally.errors, color=GREY, linewidth=0.7, gid="trace")
    below.plot(seconds, np.convolve(rally.errors, np.ones(_SUMMED))[: len(seconds)], color=RED, gid="trace")
    for axes in (above, below):
        axes.vlines(
            seconds[rally.rewards != 0], 0, 1, INK, ":", lw=1, transform=axes.get_xaxis_transform(), gid="trace"
        )
    above.set(ylabel="Predicted value", title="A dotted line marks a reward")
    below.set(xlabel="Seconds of play", ylabel="Prediction error", title=f"At each step, and summed over {_SUMMED}")
