"""The subjects of a recovery: simulating their choices."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from caudate.core.checks import check_count, check_memory
from caudate.core.errors import InputError
from caudate.data.read_trials import read_trials
from caudate.data.trials import Trials
from caudate.experiment.parameters import checked_columns
from caudate.experiment.replay.recorded import with_observed_columns
from caudate.experiment.replay.simulate_trials import can_simulate, predict_choices
from caudate.experiment.simulation.api import simulate
from caudate.fitting.likelihoods.choices import differentiable_choice_rule
from caudate.fitting.parameters.formula import ModelFormula
from caudate.fitting.true_values import Truth, space_of_true_values
from caudate.learners.catalogue import load_learner
from caudate.learners.composition import assemble
from caudate.tasks.catalogue import load_task, task_origin

_DEFAULT_TRIALS = 200
_BYTES_PER_SUBJECT = 2000


class RecoveryDesign:
    """What subjects are simulated on: a task, or the user's own `trials`, repeated until there are enough subjects."""

    def __init__(self, source: Any, n_subjects: int, n_trials: int | None, workers: int | None) -> None:
        self.trials = read_trials(source) if isinstance(source, Trials | pd.DataFrame) else None
        self.workers = workers
        check_memory(f"a recovery of {n_subjects:,} subjects", _BYTES_PER_SUBJECT * n_subjects, "ask for fewer")
        if self.trials is not None:
            if n_trials is not None:
                raise InputError("your own design has its own number of trials; trials= is for a task")
            self.subjects_per_repeat = len(self.trials.subjects)
            self.repeats = -(-n_subjects // self.subjects_per_repeat)
            self.settings: dict[str, Any] = {"on": "the design of the data", "data": self.trials.settings}
            return
        self.task, self.subjects_per_repeat, self.repeats = load_task(source), n_subjects, 1
        default = self.task.usual_episodes or _DEFAULT_TRIALS
        self.n_trials = check_count("trials", default if n_trials is None else n_trials, low=2)
        self.settings = {"on": f"{self.n_trials:,} trials of {self.task.name}", "trials": self.n_trials}
        self.settings["task"] = task_origin(self.task)

    def simulator(self, formula: ModelFormula) -> "SubjectSimulator":
        return SubjectSimulator(formula, self)

    def simulate_task(self, formula: ModelFormula, params: Mapping[str, Any], **options: Any) -> Trials:
        choice = differentiable_choice_rule(load_learner(formula.learner), formula.named)
        options |= {"episodes": self.n_trials, "choice": choice, "record": True, "exact": False}
        return read_trials(simulate(formula.learner, self.task, params, workers=self.workers, **options))


class SubjectSimulator:
    """Simulates one model's subjects. On a task, a pilot run sets the scale of the rewards, and so the ranges."""

    def __init__(self, formula: ModelFormula, design: RecoveryDesign) -> None:
        if design.trials is None and formula.options.split:
            raise InputError("a task has no conditions to split by; recover on your own trials instead")
        trials = design.trials or design.simulate_task(formula, formula.options.params, runs=20)
        trials = _with_pilot_observations(formula, trials)
        self.formula, self.design, self.likelihood = formula, design, formula.likelihood(trials)
        if design.trials is not None and can_simulate(trials) and (doubt := self.likelihood.doubt):
            advice = "read them with payoffs=, a column for each option, or recover on a task"
            raise InputError(
                f"other choices cannot be simulated on these data, as {doubt}"
                + f"; {advice}" * (doubt == self.likelihood.payoffs.doubt)
            )
        self.space = space_of_true_values(formula, self.likelihood)

    def simulate(self, truth: Truth, rng: np.random.Generator) -> tuple[pd.DataFrame, Trials]:
        """Returns one repeat's true parameters, with a row for each subject, and those subjects' trials."""
        space, seed = self.space, int(rng.integers(2**31))
        true = truth.draw(self.likelihood, space, self.design.subjects_per_repeat, rng)
        return true, self.subjects(true, seed)

    def subjects(self, true: pd.DataFrame, seed: int) -> Trials:
        space = self.space
        if self.design.trials is not None:
            return self.likelihood.simulate(space.fixed, space.free_parameters, true.to_numpy(), seed)
        params = {**self.formula.options.params, **{name: space.fixed[name] for name in space.adapted}}
        params |= true.to_dict("list")
        formula = self.formula._replace(learner=self.likelihood.adapted_learner)
        return self.design.simulate_task(formula, params, cohort=True, seed=seed)


def _with_pilot_observations(formula: ModelFormula, trials: Trials) -> Trials:
    """Where a design has no times or ratings, a pilot run supplies some, which set the parameters' ranges."""
    learner = load_learner(formula.learner)
    if (filled := with_observed_columns(learner, trials)) is trials:
        return trials
    params = formula.signals.own(None, formula.options.params) if formula.signals else formula.options.params
    cls = assemble(learner, params, differentiable_choice_rule(learner, formula.named))
    return predict_choices(cls, filled, checked_columns(cls, params, {}))[0]
