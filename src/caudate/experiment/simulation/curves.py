"""Tables of learning curves and of runs, from the totals that a simulation keeps."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from caudate.experiment.simulation.state import POINT, SimulationState

if TYPE_CHECKING:
    import pandas as pd

Totals = Mapping[str, np.ndarray] | np.ndarray
# Each measure's total, and what it is divided by.
_RATIOS = {
    "reward": ("reward", "steps"),
    "return": ("earned", "episodes"),
    "length": ("length", "episodes"),
    "optimal": ("optimal", "judged"),
    "prediction_error": ("delta", "steps"),
    "surprise": ("surprise", "steps"),
}
_BLOCK_SIZE = 2**15


class RunValues(NamedTuple):
    """A value for each run, NaN where it has none, and the run's weight in a mean over runs if they differ."""

    values: np.ndarray
    weights: np.ndarray | None = None

    @classmethod
    def per_step(cls, total: np.ndarray, steps: np.ndarray) -> RunValues:
        """Every step counts equally, so that a mean does not depend on how finely the runs are divided."""
        with np.errstate(invalid="ignore", divide="ignore"):
            return cls(total / steps, steps)

    def by_setting(self, runs_each: int) -> tuple[np.ndarray, np.ndarray]:
        """The mean over each setting's runs, and its 95% margin."""
        shape = (-1, runs_each, *self.values.shape[1:])
        return mean_and_margin(
            self.values.reshape(shape), None if self.weights is None else self.weights.reshape(shape)
        )


def measure(totals: Totals, name: str) -> RunValues:
    """A mean per step or per episode. The return is not discounted; the error is the RMS distance from exact values.

    "optimal" is the share of optimal actions. NaN marks a point in which no episode finished, or at whose end the
    error was not measured.
    """
    if name not in _RATIOS:
        return RunValues(np.square(totals["error"]) if name == "squared_error" else np.array(totals["error"]))
    total, count = _RATIOS[name]
    counts = np.asarray(totals[count], float)
    if counts.min() == counts.max() == 1:  # As with a point for each trial.
        return RunValues(np.asarray(totals[total], float))
    ratio = RunValues.per_step(totals[total], counts)
    return RunValues(ratio.values) if count == "episodes" else ratio


def measure_names(state: SimulationState) -> list[str]:
    """The measures that a simulation has."""
    names = [name for name in _RATIOS if name != "optimal" or _is_judged(state)]
    errors = ["error", "squared_error"] if state.exact.shape[1:] == (1, 1) else ["error"]  # Of a single value.
    return names + errors * bool(state.compared_points.any())


def _is_judged(state: SimulationState) -> bool:
    judged = state.points["judged"]
    return bool(judged[:1].any() or judged.any())  # The first run usually settles it.


def mean_and_margin(samples: np.ndarray, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Over axis 1, leaving out NaN: the mean, and half the width of Student's 95% interval.

    With weights, they are those of a ratio estimator (Cochran 1977, chapter 6).
    """
    from scipy.special import stdtrit

    count, total = samples.shape[1], samples.sum(axis=1)
    if np.isnan(total).any():
        known = ~np.isnan(samples)
        count, samples = np.count_nonzero(known, axis=1), np.where(known, samples, 0.0)
        weights = known if weights is None else weights
    with np.errstate(invalid="ignore", divide="ignore"):
        weight = count if weights is None else weights.sum(axis=1)
        mean = (total if weights is None else np.einsum("ij...,ij...->i...", samples, weights)) / weight
        deviations = samples - mean[:, None]
        if weights is not None:
            deviations *= weights
        squares = np.einsum("ij...,ij...->i...", deviations, deviations)
        return mean, stdtrit(count - 1, 0.975) * np.sqrt(squares * count / (count - 1)) / weight


def mean_curves(
    state: SimulationState,
    swept: Mapping[str, np.ndarray],
    clock: str,
    measured: Iterable[tuple[str, RunValues]] | None = None,
) -> pd.DataFrame:
    """Means over runs with 95% intervals: of the simulation's measures, or else of the (runs, points) ones given."""
    import pandas as pd

    n_points = len(state.point_ends)
    columns = {name: np.repeat(values[:: state.runs_each], n_points) for name, values in swept.items()}
    columns[clock] = np.tile(state.point_ends, len(state.solution_of))
    if measured is None:
        summaries = _summarise_measures(state)
    else:
        summaries = {name: each.by_setting(state.runs_each) for name, each in measured}
    for name, summary in summaries.items():
        mean, margin = map(np.ravel, summary)
        columns |= {name: mean, f"{name}_low": mean - margin, f"{name}_high": mean + margin}
    return pd.DataFrame(columns)


def _summarise_measures(state: SimulationState) -> dict[str, Any]:
    """Each measure's means and margins, by setting and point. They are found in blocks that fit the cache."""
    by_setting = state.points.reshape(-1, state.runs_each, state.points.shape[1])
    summaries = {name: np.empty((2, *by_setting.shape[::2])) for name in measure_names(state)}
    width = min(max(1, _BLOCK_SIZE // state.runs_each), by_setting.shape[2])
    height = max(1, _BLOCK_SIZE // (state.runs_each * width))
    fields = {field for name in summaries for field in _RATIOS.get(name, ["error"])}
    for row, column in product(range(0, len(by_setting), height), range(0, by_setting.shape[2], width)):
        block = by_setting[row : row + height, :, column : column + width].view(np.uint8).copy().view(POINT)
        # With the runs side by side in memory, sums over them use vector instructions.
        totals = {name: np.array(block[name].mT, float, order="C").mT for name in fields}
        for name, summary in summaries.items():
            summary[:, row : row + height, column : column + width] = mean_and_margin(*measure(totals, name))
    return summaries


def run_curves(state: SimulationState, swept: Mapping[str, np.ndarray], clock: str) -> pd.DataFrame:
    import pandas as pd

    run, point = np.indices(state.points.shape).reshape(2, -1)
    columns = {name: values[run] for name, values in swept.items()} | {"run": run, clock: state.point_ends[point]}
    return pd.DataFrame(columns | {name: measure(state.points.ravel(), name).values for name in measure_names(state)})


def run_totals(state: SimulationState, swept: Mapping[str, np.ndarray]) -> pd.DataFrame:
    import pandas as pd

    totals = {name: state.points[name].sum(axis=1) for name in ("steps", "episodes", "cuts")}
    totals["total_reward"] = state.points["reward"].sum(axis=1)
    final = {f"final_{name}": each.values for name, each in final_measures(state).items()}
    return pd.DataFrame({**swept, "run": np.arange(len(state.points)), **totals, **final})


def final_measures(state: SimulationState) -> dict[str, RunValues]:
    """The measures over the last tenth of each run."""
    last = state.points[:, -max(1, len(state.point_ends) // 10) :]
    totals = {name: last[name].sum(axis=1) for name in last.dtype.names or ()} | {"error": last["error"][:, -1]}
    return {name: measure(totals, name) for name in measure_names(state)}


def overall_measure(state: SimulationState, name: str) -> RunValues:
    """A measure over the whole of each run."""
    if name not in _RATIOS:
        return RunValues(np.nanmean(measure(state.points, name).values, axis=1))
    return measure({total: state.points[total].sum(axis=1) for total in _RATIOS[name]}, name)
