"""A predictive check of a fit: simulated behaviour beside the subjects' own."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from caudate.data.trials import Trials
from caudate.fitting.behaviour import learning_curves, mean_reward, stay_probabilities
from caudate.report.drawing.labels import legend
from caudate.report.drawing.panels import MOST_PANELS, panels, panels_size
from caudate.report.drawing.plot import Plot, paged, pages
from caudate.report.drawing.style import BLUE, INK, band, whole_ticks

Simulated = Sequence[Trials] | Callable[[], Sequence[Trials]]
_KEY = (
    "Black: the subjects' mean, with its 95% interval. Blue: the model, with each subject's own parameters and the "
    "range of its simulations, "
)
_ONE_STEP_AHEAD = "each one step ahead of the subject's own history. The rewards of its choices are unknown"


def behaviour_plots(observed: Trials, simulated: Simulated, doubt: str | None = None) -> Iterator[Plot]:
    """`simulated` may be a function, which is called only when a figure is drawn.

    `doubt` says why the simulations are one step ahead, if they are.
    """
    key = _KEY + (f"{_ONE_STEP_AHEAD}, as {doubt}." if doubt else "on the same design.")
    simulations = cache(simulated if callable(simulated) else lambda: simulated)
    curves = learning_curves(observed)

    @cache
    def model() -> pd.DataFrame:
        return mean_and_range([learning_curves(each) for each in simulations()], ["measure", "trial"])

    parts = [
        (partial(_draw_curves, observed=observed, curves=curves, model=model, measures=part), panels_size(len(part)))
        for part in pages(list(curves["measure"].unique()), MOST_PANELS)
    ]
    yield from paged(
        "learning curves",
        f"The reward, and the share of choices of any option named, as learning goes on. {key}",
        parts,
    )
    two_steps = "first choice was repeated. Model-free learning follows the reward; planning, reward and transition"
    repeated = two_steps if observed.n_stages == 2 else "last choice was repeated, by its reward"
    yield Plot(
        "stay probabilities",
        f"How often the {repeated}. {key}",
        lambda figure: _draw_stays(figure, observed, simulations()),
        (4.8, 2.8),
    )


def _draw_curves(
    figure: Figure, observed: Trials, curves: pd.DataFrame, model: Callable[[], Any], measures: Sequence[str]
) -> None:
    titles = ["Mean reward" if measure == "reward" else measure[0].upper() + measure[1:] for measure in measures]
    for axes, measure in zip(panels(figure, titles), measures, strict=True):
        data, predicted = curves[curves["measure"] == measure], model()[model()["measure"] == measure]
        if len(predicted):
            band(axes, *(predicted[name] for name in ("trial", "mean", "min", "max")), color=BLUE, label="model")
        axes.errorbar(
            data["trial"], data["mean"], 1.96 * data["error"], fmt=".", color=INK, elinewidth=0.5, label="subjects"
        )
        whole_ticks(axes.xaxis)
    legend(figure)
    figure.supxlabel(trial_label(observed))


def trial_label(trials: Trials) -> str:
    counted = "Presentation of the stimulus" if _by_stimulus(trials) else "Trial"
    return counted + " in the block" * ("block" in trials.settings)


def _by_stimulus(trials: Trials) -> bool:
    return trials.n_states > 1 and trials.n_stages == 1


def _draw_stays(figure: Figure, observed: Trials, simulated: Sequence[Trials]) -> None:
    threshold, axes = mean_reward(observed), figure.add_subplot()
    data = stay_probabilities(observed, threshold)
    model = mean_and_range([stay_probabilities(each, threshold) for each in simulated], ["after"])
    x = np.arange(len(data))
    axes.errorbar(x - 0.08, data["mean"], 1.96 * data["error"], fmt="o", color=INK, label="subjects")
    spread = np.abs(model[["min", "max"]].sub(model["mean"], axis=0).to_numpy().T)
    axes.errorbar(x + 0.08, model["mean"], spread, fmt="s", color=BLUE, label="model")
    axes.set_xticks(x, [name.replace(", ", "\n") for name in data["after"]])
    before = "This stimulus's last trial" if _by_stimulus(observed) else "The trial before"
    axes.set(
        xlim=(-0.5, len(data) - 0.5),
        xlabel=f"{before} (high: above {threshold:.3g})",
        ylabel="Probability of staying",
    )
    legend(figure)


def mean_and_range(tables: list[pd.DataFrame], by: list[str]) -> Any:
    return pd.concat(tables).groupby(by, sort=False)["mean"].agg(["mean", "min", "max"]).reset_index()
