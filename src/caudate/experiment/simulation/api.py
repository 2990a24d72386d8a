"""`simulate`: a learner acts in a task, for many seeds and settings at once."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from caudate.core.checks import check_mapping
from caudate.core.compile.spec import RunArrays
from caudate.core.words import bracketed_settings
from caudate.experiment.simulation.plan import SimulationPlan
from caudate.experiment.simulation.reference import reference_values
from caudate.experiment.simulation.result import Simulation
from caudate.experiment.simulation.runner import join, run_part
from caudate.experiment.simulation.setup import Duration, LearnerSettings, SimulationSetup
from caudate.experiment.simulation.state import SimulationState, StepLog
from caudate.experiment.treatments import Treatments
from caudate.parallel.execution import Folder, study
from caudate.parallel.threads import parallel_map, worker_count
from caudate.tasks.catalogue import load_task


def simulate(
    learner: Any,
    task: Any,
    params: Mapping[str, Any] | None = None,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    runs: int = 1,
    seed: int = 0,
    workers: int | None = None,
    treatments: Treatments = None,
    choice: str | None = None,
    policy: Any = None,
    features: Any = None,
    record: bool = False,
    points: int | None = None,
    exact: bool | None = None,
    error_at: Any = None,
    cohort: bool = False,
    executor: Any = None,
    resume: Folder = None,
) -> Any:
    """Let a learner learn a task, `runs` times for each setting of its parameters.

    Args:
        learner: A built-in name, "file.py:name", or a subclass of `Learner`. A name may end in settings of its own,
            as in "sarsa(alpha=0.5)". A list of learners puts them side by side, and gives each the `params` it has.
        task: Anything that `load_task` takes.
        params: For each parameter, a number, a `Schedule`, or a list of them to sweep.
        steps: The length of each run; by default, in proportion to the task's size.
        episodes: The length of each run in episodes, in place of `steps`.
        runs: The number of runs for each setting.
        seed: Run i has the same random streams in every setting, whatever `runs` and `workers` are.
        workers: Threads; by default, one for each core.
        treatments: Lesions, drugs or stimulation in words, such as "lesion striosome". Each is a group of `runs`
            runs, after an untreated control. A mapping gives the groups names.
        choice: "softmax", "epsilon-greedy", "selection" or "random". `beta` selects the first, `epsilon` the second.
        policy: Actions to follow in place of the learner's: one for each state, (states, actions) probabilities, a
            function of the observation, "random", an action's name, one of the task's named policies, or a table.
        features: A (states, features) matrix, to learn linear weights in place of a table. For a Gymnasium
            environment that is stepped: "tiles", "fourier" or a function of the observation.
        record: Keep a table of every step, as `.steps`. Without it, memory does not grow with the steps.
        points: The number of points in the learning curve.
        exact: Compare with the exact solution; by default, where the task is an MDP that is quick to solve.
        error_at: The states at which `error` is measured, by name, number or flag, or "start"; by default, all.
        cohort: The lists in `params` give a value for each individual, not a grid, and each has streams of its own.
        executor: Run on a Dask cluster: its scheduler's address, or a client. The results are the same.
        resume: A folder in which finished parts are kept, so that the same call resumes after an interruption.

    Returns:
        A `Simulation`, with each run's values and policy, the learning curves and, if recorded, the steps. For a list
        of learners, a `Simulations`, which has one for each.

    Example:
        >>> runs = cd.simulate("q-learning", "t-maze", {"alpha": [0.1, 0.5]}, episodes=50, runs=3)
        >>> runs.runs["alpha"].tolist()
        [0.1, 0.1, 0.1, 0.5, 0.5, 0.5]
    """
    params, workers, task = check_mapping("params", params), worker_count(workers), load_task(task)

    def simulate_one(source: Any, own_params: Mapping[str, Any]) -> Simulation:
        learner_settings = LearnerSettings(source, own_params, choice, treatments, runs, cohort)
        setup = SimulationSetup(task, learner_settings.cls, features, policy)
        duration = Duration(setup.task, steps, episodes, points)
        settings = {**learner_settings.describe(), **setup.describe(), **duration.describe(), "seed": seed}
        settings |= {} if error_at is None else {"error_at": error_at}
        spec = learner_settings.spec(setup.task, setup.policy)
        reference = reference_values(spec, setup.task, learner_settings.settings, setup.policy, exact, error_at)
        plan = SimulationPlan.of(spec, learner_settings, setup, duration, reference, seed, record)
        arrays, state, log = _run(plan, setup.task, workers, duration.likely_steps)
        return Simulation(settings, setup.task, spec, arrays, state, reference, learner_settings.columns(), log)

    with study(executor, resume):
        if isinstance(learner, list | tuple):
            from caudate.experiment.simulation.several import Simulations, with_own_params

            learners = with_own_params(learner, params, choice)
            for source, own_params in learners.values():  # Mistakes show before any time is spent.
                LearnerSettings(source, own_params, choice, treatments, runs, cohort)
            return Simulations({label: simulate_one(*each) for label, each in learners.items()})
        source, own_params = bracketed_settings(learner) if isinstance(learner, str) else (learner, {})
        return simulate_one(source, {**params, **own_params})


def _run(
    plan: SimulationPlan, task: Any, workers: int, likely_steps: int
) -> tuple[RunArrays, SimulationState, StepLog | None]:
    if task.stepped_in_python and plan.n_runs > 1:
        task.source.check_several()
    parts = parallel_map(
        partial(run_part, plan),
        plan.parts(workers, likely_steps),
        workers=1 if task.stepped_in_python else workers,  # In Python, threads would only wait for each other.
        label=f"{plan.learner.cls.name} on {task.name}",
        portable=True,
    )
    if task.stepped_in_python:
        task.remember_masks(row for part in parts for row in part.masks)
    return join(plan, parts)
