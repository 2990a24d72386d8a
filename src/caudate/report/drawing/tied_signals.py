"""A signal that was recorded with choices, beside the model's, along the quantity that it is tied to."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from caudate.experiment.signals.ties import TiedSignal
from caudate.fitting.joint_result import JointFit
from caudate.report.drawing.labels import legend, shortened
from caudate.report.drawing.panels import group_panels, panels_size
from caudate.report.drawing.plot import Plot
from caudate.report.drawing.signals import drift_plots
from caudate.report.drawing.style import BLUE, INK

_MOST_REWARDS, _BINS = 4, 6


def tied_signal_plots(fit: JointFit) -> Iterator[Plot]:
    for signal in fit.likelihood.signals:
        rows = _recorded_rows(fit, signal)
        yield _response_plot(rows, signal)
        yield from drift_plots(rows, f"drift-{signal.name}", signal.column)


def _recorded_rows(fit: JointFit, signal: TiedSignal) -> pd.DataFrame:
    trials, order = fit.likelihood.trials, np.concatenate([each.rows for each in signal.subjects.values()])
    columns = {kind: fit.trials[f"{kind}_{signal.name}"].to_numpy() for kind in ("quantity", "fitted", "drift")}
    columns |= {"subject": np.array(trials.subjects)[trials.subject], "observed": signal.values}
    rows = pd.DataFrame(columns | {"reward": signal.rewards}).iloc[order]
    return rows.assign(trial=rows.groupby("subject").cumcount() + 1).dropna(subset="fitted")


def _response_plot(rows: pd.DataFrame, signal: TiedSignal) -> Plot:
    """At one reward, only the expectation is left to move the signal, so each of a few rewards has its own panel."""
    by_reward = 1 < rows["reward"].nunique() <= _MOST_REWARDS
    rows = rows.assign(observed=rows.observed - rows.drift, fitted=rows.fitted - rows.drift)
    rows["reward"] = rows["reward"] if by_reward else 0.0
    rows["bin"] = np.ceil(rows.groupby("reward")["quantity"].rank(pct=True) * _BINS)
    grouped = rows.groupby(["reward", "bin"])
    table = grouped[["quantity", "observed", "fitted"]].mean().assign(error=grouped["observed"].sem().fillna(0.0))
    caption = (
        f"The mean of {signal.column} less its drift, with the standard error over trials, and the model's, "
        f"in bins of {signal.title}" + (" at each reward." if by_reward else ".")
    )
    draw = partial(_draw_response, table=table, signal=signal)
    return Plot(f"signal-{signal.name}", caption, draw, panels_size(rows["reward"].nunique()))


def _draw_response(figure: Figure, table: pd.DataFrame, signal: TiedSignal) -> None:
    rewards = table.index.unique("reward")
    for reward, axes in zip(
        rewards, group_panels(figure, [f"Reward {each:g}" for each in rewards]).values(), strict=True
    ):
        bins = table.loc[reward]
        axes.errorbar(bins.quantity, bins.observed, bins.error, fmt="o", color=INK, linewidth=0.8, label="recorded")
        axes.plot(bins.quantity, bins.fitted, "D-", color=BLUE, markerfacecolor="none", markersize=5, label="model")
        axes.margins(x=0.08)
    legend(figure)
    figure.supxlabel(signal.title)
    figure.supylabel(shortened(signal.column, 30))
