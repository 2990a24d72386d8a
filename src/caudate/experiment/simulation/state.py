"""The arrays in which a simulation keeps all its state, so that the kernel can pause and resume at any step."""

from typing import Any, NamedTuple

import numpy as np

from caudate.core.compile.spec import ClassSpec
from caudate.tasks.columns import FeatureSet


def _record(**fields: str) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


# A run's position, and its sums since the last point. The padding keeps threads out of each other's cache lines.
CURSOR = _record(
    step="i8", episode="i8", length="i8", earned="f8", reward="f8", delta="f8", surprise="f8", state="u4", action="u4",
    new_block="?", point="i8", step_at_point="i8", padding="S104",
)  # fmt: skip
# Totals over the steps that one point of a run's curve covers.
POINT = _record(
    steps="i8", reward="f8", delta="f8", surprise="f8", episodes="i8", cuts="i8", earned="f8", length="i8", error="f8",
    judged="i8", optimal="f8",
)  # fmt: skip
STEP = _record(
    run="i8", episode="i8", step="i8", state="i8", action="i8", reward="f8", next_state="i8", next_action="i8",
    ended="?", cut="?", new_block="?", elapsed="f8", prediction_error="f8",
)  # fmt: skip
OFFERED, NEXT_OFFERED = 0, 1


def n_column_cells(spec: ClassSpec) -> int:
    return sum(cells.stop - cells.start for cells in spec.columns.values())


def logged_columns(spec: ClassSpec, table: np.ndarray) -> dict[str, Any]:
    """A task's columns under the names by which a learner finds them again, as `size_0` and `size_1`."""
    return {
        f"{name}_{action}" if spec.memories[name].axes else name: (
            FeatureSet.as_text(values) if isinstance(spec.memories[name], FeatureSet) else values
        )
        for name, cells in spec.columns.items()
        for action, values in enumerate(table[:, cells].T)
    }


class SimulationState(NamedTuple):
    """The runs' instructions and their progress. An array with no rows or columns turns its feature off."""

    cursors: np.ndarray
    points: np.ndarray
    """(runs, points)"""
    point_ends: np.ndarray
    """The step, or the episode, at which each point ends."""
    by_episode: bool
    time_limit: int
    runs_each: int
    """Runs for each setting."""
    schedules: np.ndarray
    interventions: np.ndarray | None
    """(settings, interventions), or None if no treatment is timed."""
    activity: np.ndarray
    """(runs, points, signals): totals, as in `points`."""
    policy: np.ndarray | None
    """(states, actions): probabilities to follow in place of the learner's own choices."""
    features: np.ndarray | None
    offers: np.ndarray
    """(runs, 2, actions)"""
    forgone: np.ndarray
    """(runs, actions)"""
    columns: np.ndarray
    """(runs, cells): the learner's columns, kept while it chooses ahead by the next step's."""
    exact: np.ndarray
    """(solutions, compared states, actions or 1): NaN where there is nothing to compare."""
    solution_of: np.ndarray
    """For each setting, its index into `exact`."""
    compared_states: np.ndarray
    compared_points: np.ndarray
    """For each point, whether the distance from the exact values is measured there."""


class StepLog(NamedTuple):
    """The record of every step, with a row for each."""

    steps: np.ndarray
    signals: np.ndarray
    offers: np.ndarray
    forgone: np.ndarray
    columns: np.ndarray
    """Those that the task declares."""
    observed: np.ndarray
    """Those that the learner declares, for the values that its observations draw."""
