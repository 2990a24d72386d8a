"""The figures of a conditioning experiment: learning over trials. Dopamine within them is in `drawing.dopamine`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from caudate.experiment.conditioning.result import Conditioning
from caudate.experiment.conditioning.session import SessionResult
from caudate.report.drawing.circuits import conditioning_plots
from caudate.report.drawing.dopamine import dopamine_plots
from caudate.report.drawing.labels import legend
from caudate.report.drawing.panels import group_panels, panels_size
from caudate.report.drawing.plot import Plot, numbered_apart, paged, pages
from caudate.report.drawing.style import BLUE, COLOURS, GREY, PALE, WIDTH, line_styles, whole_ticks

_MOST_GROUPS, _MOST_POINTS = 6, 2000
Lines = dict[str, tuple[np.ndarray, np.ndarray]]


def plots(result: Conditioning) -> Iterator[Plot]:
    def by_trial(name: str, caption: str, lines: Callable[[list[SessionResult]], Lines], label: str) -> Iterator[Plot]:
        parts = []
        for groups in pages(list(result.sessions), _MOST_GROUPS):
            found = {group: lines(result.sessions[group]) for group in groups}
            names = list(dict.fromkeys(line for each in found.values() for line in each))
            draw = partial(_draw_panels, result=result, lines=found, label=label)
            size = (WIDTH, 2.8) if len(groups) == 1 else panels_size(len(groups))
            parts += [(partial(draw, names=part), size) for part in pages(names, len(COLOURS)) or [[]]]
        yield from paged(name, caption + " Grey lines separate the phases.", parts)

    caption = "Each cue's strength after each trial: the reward that it predicts on its own, just as it ends."
    strengths = by_trial("strengths", caption, _strengths, "Strength")
    if all(runs[0].time_unit == "trial" for runs in result.sessions.values()):
        yield from strengths
    else:
        first, *others = dopamine_plots(result)
        yield from chain(first, strengths, *others)
    caption = "The prediction error as each cue comes on, and at the outcome, trial by trial."
    yield from by_trial("errors", caption, _errors, "Prediction error")
    caption = "The conditioned response on each type of trial, by group."
    responses = {group: _responses(runs) for group, runs in result.sessions.items()}
    if sum(map(len, responses.values())) > _MOST_GROUPS:
        yield from by_trial("responses", caption, _responses, "Response")
    else:
        yield Plot("responses", caption, partial(_draw_responses, result=result, responses=responses))
    yield from numbered_apart(chain(conditioning_plots(result), _distribution_plots(result)))


def _distribution_plots(result: Conditioning) -> Iterator[Plot]:
    for group, (run, *_) in result.sessions.items():
        for cue in run.session.cues if run.has_channels else ():
            caption = (
                f"The reward after {cue} at which each channel's error is 0, and the rewards decoded from them all"
            )
            caption += f", in {group}." if len(result.sessions) > 1 else "."
            yield Plot(
                "distribution", caption, partial(_draw_channels, result=result, group=group, cue=cue), (WIDTH, 2.4)
            )


def _strengths(runs: list[SessionResult]) -> Lines:
    means = np.mean([run.output.strengths for run in runs], axis=0)
    return {cue: (np.arange(1, len(means) + 1), line) for cue, line in zip(runs[0].session.cues, means.T, strict=True)}


def _errors(runs: list[SessionResult]) -> Lines:
    cues = [] if runs[0].time_unit == "trial" else runs[0].session.cues
    lines = {cue: _mean_where_defined([_at_onset(run, cue) for run in runs]) for cue in cues}
    return lines | {"outcome": _mean_where_defined([each.at_outcome(each.output.errors[:, 0]) for each in runs])}


def _responses(runs: list[SessionResult]) -> Lines:
    labels = np.array([run.session.per_trial(lambda trial_type: trial_type.label) for run in runs])
    responses, shown = np.array([run.responses for run in runs]), dict.fromkeys(labels.flat)
    return {str(label): _mean_where_defined(list(np.where(labels == label, responses, np.nan))) for label in shown}


def _at_onset(run: SessionResult, name: str) -> np.ndarray:
    column = run.session.design.column
    steps = run.session.per_trial(
        lambda trial_type: next((column(cue.on) for cue in trial_type.cues if cue.name == name), -1)
    )
    return np.where(steps >= 0, run.dopamine[np.arange(len(steps)), steps], np.nan)


def _mean_where_defined(rows: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The trials on which some run's value is not NaN, and the mean of those values."""
    defined = np.flatnonzero(~np.isnan(rows).all(axis=0))
    return defined + 1, np.nanmean(np.array(rows)[:, defined], axis=0)


def _draw_panels(
    figure: Figure, result: Conditioning, lines: Mapping[str, Lines], names: Sequence[str], label: str
) -> None:
    drawn = {}
    for group, axes in group_panels(figure, list(lines), titled=len(result.sessions) > 1).items():
        _draw_guides(axes, result.sessions[group][0])
        for name, style in zip(names, line_styles(len(names)), strict=True):
            if name in lines[group]:
                drawn[name] = _draw_line(axes, *lines[group][name], **style)
    legend(figure, list(drawn.values()), drawn)
    figure.supxlabel("Trial")
    figure.supylabel(label)


def _draw_responses(figure: Figure, result: Conditioning, responses: Mapping[str, Lines]) -> None:
    axes, is_grouped = figure.add_subplot(), len(responses) > 1
    _draw_guides(axes, next(iter(result.sessions.values()))[0])
    lines = {f"{group}: " * is_grouped + name: own[name] for group, own in responses.items() for name in own}
    styles = line_styles(len(lines))
    legend(figure, [_draw_line(axes, *line, **each) for line, each in zip(lines.values(), styles, strict=True)], lines)
    axes.set(xlabel="Trial", ylabel="Response")


def _draw_line(axes: Axes, trials: np.ndarray, values: np.ndarray, **style: Any) -> Any:
    """A long line is drawn as the means of bins of trials."""
    starts = np.arange(0, len(trials), max(1, len(trials) // _MOST_POINTS))
    sizes = np.diff(starts, append=len(trials))
    x, y = (np.add.reduceat(each, starts) / sizes for each in (trials, values))
    return axes.plot(x, y, marker="o" if len(x) <= 5 else None, **style)[0]


def _draw_guides(axes: Axes, run: SessionResult) -> None:
    axes.axhline(0, color=PALE, linewidth=0.8)
    for last in np.flatnonzero(np.diff(run.session.phases))[:100]:
        axes.axvline(last + 1.5, color=GREY, linewidth=0.5)
    whole_ticks(axes.xaxis)


def _draw_channels(figure: Figure, result: Conditioning, group: str, cue: str) -> None:
    cells, rewards = figure.subplots(1, 2)
    cells.scatter(*result.sessions[group][0].channels(cue), 8, BLUE)
    cells.set(xlabel="Optimism, α+ / (α+ + α−)", ylabel="Reversal point", xlim=(0, 1))
    samples = result.decode(cue, group)
    rewards.hist(samples, 30, weights=np.full(len(samples), 1 / len(samples)), color=BLUE)
    rewards.set(xlabel="Decoded reward", ylabel="Probability")
