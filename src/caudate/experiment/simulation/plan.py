"""A simulation reduced to arrays, from which any range of its runs can be run, in any process."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from caudate.core.checks import check_memory
from caudate.core.compile.spec import ClassSpec, RunArrays
from caudate.core.words import counted
from caudate.experiment.interventions import intervention_table
from caudate.experiment.parameters import first_value, schedule_table
from caudate.experiment.simulation.interventions import task_trigger
from caudate.experiment.simulation.kernel import INTERLEAVED
from caudate.experiment.simulation.reference import ReferenceValues
from caudate.experiment.simulation.setup import Duration, LearnerSettings, SimulationSetup, takes_policy
from caudate.experiment.simulation.state import CURSOR, POINT, STEP, SimulationState, n_column_cells
from caudate.parallel.threads import split

_STEPS_IN_A_PART = 2**25  # Some tenths of a second.
_COST_IN_PYTHON = 2**9  # Of a step, relative to a compiled one.
_MAX_PARTS, _PARTS_FOR_A_WORKER = 4096, 8
_SHARED_POINT_BYTES = 200  # For each point's end, and its row in the mean curve.


@dataclass(frozen=True, eq=False)
class SimulationPlan:
    """`learners` and `state` hold what the runs share and a row for each setting, but no runs."""

    learner: ClassSpec
    learners: RunArrays
    state: SimulationState
    task: Any
    """The task's spec and arrays; or a task that is stepped in Python, to which each part connects for itself."""
    n_runs: int
    n_streams: int
    seed: int
    record: bool

    @classmethod
    def of(
        cls,
        learner: ClassSpec,
        learner_settings: LearnerSettings,
        setup: SimulationSetup,
        duration: Duration,
        reference: ReferenceValues,
        seed: int,
        record: bool,
    ) -> Self:
        task, features = setup.task, setup.features
        values = {name: [first_value(each[name]) for each in learner_settings.settings] for name in learner.parameters}
        sizes = {"state": task.n_states if features is None else features.shape[1], "successor": task.n_successors}
        learners = learner.allocate(learner.parameter_rows(values, len(learner_settings.settings)), 0, sizes, seed)
        portable_task = task.host.task if task.stepped_in_python else setup.compiled
        _check_memory(learner, learners, learner_settings.n_runs, duration, record)
        state = _empty_state(learner, learner_settings, setup, duration, reference)
        return cls(
            learner, learners, state, portable_task, learner_settings.n_runs, learner_settings.n_streams, seed, record
        )

    def parts(self, workers: int, likely_steps: int) -> list[range]:
        """Split the runs, which changes no result. A long simulation is split in the same way for any `workers`."""
        cost, fewest_runs = (1, INTERLEAVED) if isinstance(self.task, tuple) else (_COST_IN_PYTHON, 1)
        by_work = min(self.n_runs * likely_steps * cost // _STEPS_IN_A_PART, self.n_runs // fewest_runs, _MAX_PARTS)
        if by_work >= _PARTS_FOR_A_WORKER * workers:
            return split(self.n_runs, by_work)
        for_balance = 0 if workers == 1 else min(self.n_runs // (4 * INTERLEAVED * workers), _PARTS_FOR_A_WORKER)
        return split(self.n_runs, workers * max(1, for_balance, by_work // workers))


def _check_memory(learner: ClassSpec, learners: RunArrays, n_runs: int, duration: Duration, record: bool) -> None:
    n_points, point_bytes = duration.n_points, POINT.itemsize + 8 * len(learner.signals)
    run_bytes = n_points * point_bytes + CURSOR.itemsize + 8 * len(learner.parameters) + 10 * learner.n_actions
    n_bytes = n_runs * run_bytes + n_points * _SHARED_POINT_BYTES
    check_memory(f"{counted(n_runs, 'run')} of {n_points:,} points", n_bytes, "ask for fewer runs or points")
    if record:
        check_record_size(n_runs * duration.length)
    learner.check_room(learners, n_runs)


def check_record_size(n_steps: int) -> None:
    # The slices, their concatenation and the table exist together.
    check_memory(f"a record of {n_steps:,} steps", 3 * n_steps * STEP.itemsize, "record fewer runs or steps")


def _empty_state(
    learner: ClassSpec,
    learner_settings: LearnerSettings,
    setup: SimulationSetup,
    duration: Duration,
    reference: ReferenceValues,
) -> SimulationState:
    length, n_points, n_actions = duration.length, duration.n_points, learner.n_actions
    lengths = {"trial": length if duration.has_episodes else 0, "step": math.inf if duration.by_episode else length}
    return SimulationState(
        cursors=np.zeros(0, CURSOR),
        points=np.zeros((0, n_points), POINT),
        point_ends=np.array([part.stop for part in split(length, n_points)], np.int64),
        by_episode=duration.by_episode,
        time_limit=duration.time_limit,
        runs_each=learner_settings.runs,
        schedules=schedule_table(learner_settings.settings, list(learner.parameters), length),
        interventions=intervention_table(
            learner, learner_settings.settings, learner_settings.groups, partial(task_trigger, setup.task), lengths
        ),
        activity=np.zeros((0, n_points, len(learner.signals))),
        policy=None if takes_policy(learner.cls) else setup.policy,
        features=setup.features,
        offers=np.zeros((0, 2, n_actions), bool),
        forgone=np.zeros((0, n_actions)),
        columns=np.zeros((0, n_column_cells(learner))),
        exact=reference.values,
        solution_of=reference.solution_of,
        compared_states=reference.states,
        compared_points=reference.points_to_compare(n_points, duration.likely_steps),
    )
