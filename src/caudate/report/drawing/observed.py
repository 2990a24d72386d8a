"""A predictive check of reaction times or ratings: the quantiles that a fit simulates, beside the subjects' own."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from matplotlib.figure import Figure

from caudate.data.trial_columns import RT
from caudate.data.trials import Trials
from caudate.fitting.observed_summaries import QUANTILES, quantiles_by_choice, quantiles_over_learning
from caudate.report.drawing.behaviour import mean_and_range, trial_label
from caudate.report.drawing.labels import legend, shortened
from caudate.report.drawing.plot import Plot
from caudate.report.drawing.style import BLUE, INK, WIDTH, band, whole_ticks

Simulations = Callable[[], Sequence[Trials]]
_MODEL = "Blue: the model, with each subject's own parameters and the range of its simulations."


def observed_plots(observed: Trials, column: str, simulations: Simulations) -> Iterator[Plot]:
    name, label = ("reaction times", "Reaction time (s)") if column == RT else (column, shortened(column))
    yield Plot(
        f"quantiles of {name}",
        f"The quantiles of {name}. Black: the subjects' mean, with its 95% interval. {_MODEL}",
        partial(_draw_quantiles, observed=observed, column=column, simulations=simulations, label=label),
        (WIDTH, 2.5),
    )
    yield Plot(
        f"{name} over learning",
        f"The 10%, 50% and 90% quantiles of {name} as learning goes on. Black: all subjects together. {_MODEL}",
        partial(_draw_over_learning, observed=observed, column=column, simulations=simulations, label=label),
        (4.8, 2.8),
    )


def _draw_quantiles(figure: Figure, observed: Trials, column: str, simulations: Simulations, label: str) -> None:
    data = quantiles_by_choice(observed, column, observed)
    model = mean_and_range(
        [quantiles_by_choice(each, column, observed) for each in simulations()], ["kind", "quantile"]
    )
    kinds = data["kind"].unique()
    for axes, kind in zip(figure.subplots(1, max(len(kinds), 1), sharey=True, squeeze=False)[0], kinds, strict=False):
        own, predicted = data[data["kind"] == kind], model[model["kind"] == kind]
        band(axes, *(predicted[name] for name in ("quantile", "mean", "min", "max")), color=BLUE, label="model")
        axes.errorbar(own["quantile"], own["mean"], 1.96 * own["error"], fmt="o", color=INK, label="subjects")
        axes.set(title=kind.capitalize(), xticks=QUANTILES, xlabel="Quantile")
    figure.axes[0].set_ylabel(label)
    legend(figure)


def _draw_over_learning(figure: Figure, observed: Trials, column: str, simulations: Simulations, label: str) -> None:
    axes, data = figure.add_subplot(), quantiles_over_learning(observed, column)
    model = mean_and_range([quantiles_over_learning(each, column) for each in simulations()], ["quantile", "trial"])
    for quantile, predicted in model.groupby("quantile"):
        line = {"color": BLUE, "label": "model" if quantile == 0.5 else None}
        band(axes, *(predicted.sort_values("trial")[name] for name in ("trial", "mean", "min", "max")), **line)
    axes.plot(data["trial"], data["mean"], "o", color=INK, markersize=3, label="subjects")
    axes.set(xlabel=trial_label(observed), ylabel=label)
    whole_ticks(axes.xaxis)
    legend(figure)
