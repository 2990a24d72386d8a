"""Running one part of a simulation, a range of its runs, and joining the parts' results."""

import time
from typing import Any, NamedTuple

import numpy as np

from caudate.core.compile.diagnostics import readable_compile_errors
from caudate.core.compile.spec import ClassSpec, RunArrays
from caudate.core.errors import DivergenceError
from caudate.experiment.divergence import diverged_runs, divergence_error
from caudate.experiment.simulation.kernel import INTERLEAVED, simulation_kernel
from caudate.experiment.simulation.plan import SimulationPlan, check_record_size
from caudate.experiment.simulation.state import STEP, SimulationState, StepLog, n_column_cells
from caudate.learners.protocol import Transition
from caudate.parallel.threads import heartbeat
from caudate.tasks.compiling import compiled_task
from caudate.tasks.protocol import Task

_SLICE_SECONDS = 0.05  # Ctrl-C and the progress bar get their turn between slices.
_FIRST_SLICE, _MAX_LOGGED_SLICE = 2**12, 2**16


class PartResult(NamedTuple):
    """Arrays with a row for each run of the part, the arrays of its `StepLog`, and the action masks it met."""

    parameters: np.ndarray
    memory: np.ndarray
    cursors: np.ndarray
    points: np.ndarray
    activity: np.ndarray
    steps: np.ndarray
    signals: np.ndarray
    offers: np.ndarray
    forgone: np.ndarray
    columns: np.ndarray
    observed: np.ndarray
    masks: np.ndarray = np.zeros(0)


def run_part(plan: SimulationPlan, runs: range) -> PartResult:
    if isinstance(plan.task, tuple):
        return _Runner(plan, runs, plan.task).finish()
    task = plan.task.connect(None, None)[0]
    with task.host:
        features = task.host.feature_rows(len(runs), plan.state.features)
        runner = _Runner(plan, runs, compiled_task(task))
        runner.state = runner.state._replace(
            features=features, policy=task.host.policy_rows(len(runs), plan.state.policy)
        )
        return runner.finish()._replace(masks=task.host.mask_rows())


def join(plan: SimulationPlan, parts: list[PartResult]) -> tuple[RunArrays, SimulationState, StepLog | None]:
    """The arrays of all the runs. It empties `parts` as it goes, so that memory does not hold everything twice."""
    whole = parts.pop() if len(parts) == 1 else _stacked(parts)
    arrays = plan.learners._replace(parameters=whole.parameters, memory=whole.memory)
    state = plan.state._replace(cursors=whole.cursors, points=whole.points, activity=whole.activity)
    log = StepLog(whole.steps, whole.signals, whole.offers, whole.forgone, whole.columns, whole.observed)
    return arrays, state, log if plan.record else None


def _stacked(parts: list[PartResult]) -> PartResult:
    ends = np.sum([list(map(len, part)) for part in parts], axis=0)
    whole = PartResult(
        *(np.empty((end, *template.shape[1:]), template.dtype) for end, template in zip(ends, parts[0], strict=True))
    )
    while parts:
        for field, rows in enumerate(parts.pop()):
            ends[field] -= len(rows)
            _as_bytes(whole[field][ends[field] :][: len(rows)])[:] = _as_bytes(rows)
    return whole


def _as_bytes(array: np.ndarray) -> np.ndarray:
    """NumPy copies records field by field, which is several times slower."""
    return array.reshape(-1).view(np.uint8)


class _Runner:
    """Runs one part in arrays of its own, in which the runs count from 0 and each has its own row of settings."""

    def __init__(self, plan: SimulationPlan, runs: range, compiled: tuple[ClassSpec, RunArrays]) -> None:
        (task, tasks), numbers = compiled, np.arange(runs.start, runs.stop)
        settings, streams = numbers // plan.state.runs_each, numbers % plan.n_streams
        learners = plan.learners._replace(parameters=plan.learners.parameters[settings])
        self.learners = plan.learner.with_runs(learners, plan.seed, streams)
        self.tasks = task.with_runs(tasks, plan.seed, streams)
        self.state = _initial_state(plan.state, settings)
        self.plan, self.runs, self.task = plan, runs, task

    def finish(self) -> PartResult:
        with readable_compile_errors(self.plan.learner.cls, self.task.cls, records=[Transition]):
            slices = self._advance_to_the_end()
        for run in diverged_runs(self.plan.learner, self.learners, range(len(self.runs))):
            raise self._divergence(run)
        log = StepLog(*map(np.concatenate, zip(*slices, strict=True))) if slices else self._empty_log(0)
        log.steps["run"] += self.runs.start
        state = self.state
        return PartResult(
            self.learners.parameters, self.learners.memory, state.cursors, state.points, state.activity, *log
        )

    def _advance_to_the_end(self) -> list[StepLog]:
        state, record, slices, budget, reported = self._used_state(), self.plan.record, [], _FIRST_SLICE, 0.0
        flags = state.interventions is not None, state.schedules is not None, bool(record)
        advance = simulation_kernel(self.plan.learner, self.task, *flags)
        while state.cursors["point"][-1] < len(state.point_ends):
            log: Any = self._empty_log(budget + INTERLEAVED) if record else None
            began = time.perf_counter()
            taken = advance(self.learners, self.tasks, state, log, 0, len(self.runs), budget)
            if taken < 0:
                raise self._divergence(-1 - taken)
            if time.perf_counter() - began < _SLICE_SECONDS / 2:
                budget = min(2 * budget, _MAX_LOGGED_SLICE) if record else 2 * budget
            if record:
                slices.append(StepLog(*(array[:taken].copy() for array in log)))
                check_record_size(int(state.cursors["step"].mean() * self.plan.n_runs))
            done = state.cursors["episode" if state.by_episode else "step"].mean() / state.point_ends[-1]
            heartbeat(done - reported)
            reported = done
        return slices

    def _used_state(self) -> SimulationState:
        """The state with None for the arrays that the kernel will not read, since each takes time to compile."""
        is_used = {
            "schedules": self.state.schedules.size,
            "activity": self.plan.learner.signals,
            "offers": self.task.overrides(Task, "offers"),
            "forgone": self.task.overrides(Task, "forgone"),
            "columns": self.task.columns,
        }
        unused: dict[str, Any] = {name: None for name, used in is_used.items() if not used}
        return self.state._replace(**unused)

    def _empty_log(self, n_steps: int) -> StepLog:
        n_offers, n_forgone = (self.task.n_actions * self.task.overrides(Task, name) for name in ("offers", "forgone"))
        signals, offers = np.empty((n_steps, len(self.plan.learner.signals))), np.empty((n_steps, 2, n_offers), bool)
        widths = n_forgone, n_column_cells(self.task), n_column_cells(self.plan.learner)
        return StepLog(np.empty(n_steps, STEP), signals, offers, *(np.empty((n_steps, width)) for width in widths))

    def _divergence(self, run: int) -> DivergenceError:
        return divergence_error(
            self.plan.learner, f"in run {self.runs[run]}, by step {self.state.cursors['step'][run]:,}"
        )


def _initial_state(state: SimulationState, settings: np.ndarray) -> SimulationState:
    """The state of runs that have not begun, given each one's setting."""
    own: dict[str, Any] = {"runs_each": 1}
    for name in ("cursors", "points", "activity", "offers", "forgone", "columns"):
        template = getattr(state, name)
        own[name] = np.zeros((len(settings), *template.shape[1:]), template.dtype)
    for name in ("schedules", "interventions", "solution_of"):
        table = getattr(state, name)
        own[name] = None if table is None else table[settings]
    return state._replace(**own)
