"""The subjects of a recovery on a recording: new signals on the same trials, with the same drift and as much noise."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from caudate.core.errors import InputError
from caudate.data.signals import RecordedSignal
from caudate.experiment.signals.parameters import INSTRUMENT
from caudate.fitting.estimators.point import default_starts, maximise
from caudate.fitting.parameters.formula import ModelFormula
from caudate.fitting.true_values import Truth, space_of_true_values


class RecordingDesign:
    """A recording, repeated until there are enough subjects."""

    def __init__(self, recording: RecordedSignal, n_subjects: int, n_trials: int | None, workers: int | None) -> None:
        if n_trials is not None:
            raise InputError("a recording has its own number of trials; trials= is for a task")
        self.recording, self.workers, self.subjects_per_repeat = recording, workers, len(recording.rows)
        self.repeats = -(-n_subjects // self.subjects_per_repeat)
        self.settings: dict[str, Any] = {"on": "the trials of the recording", "data": recording.settings}

    def simulator(self, formula: ModelFormula) -> "RecordingSimulator":
        return RecordingSimulator(formula, self)


class RecordingSimulator:
    """Draws the parameters of learning. Those of the instrument are each subject's own, unless `truth` names them."""

    def __init__(self, formula: ModelFormula, design: RecordingDesign) -> None:
        self.likelihood = formula.likelihood(design.recording)
        self.space = space_of_true_values(formula, self.likelihood)
        n_starts = default_starts(self.likelihood, self.space)
        self.fitted = maximise(self.likelihood, self.space, n_starts, design.workers).points

    def simulate(self, truth: Truth, rng: np.random.Generator) -> tuple[pd.DataFrame, RecordedSignal]:
        """Returns the parameters that were drawn, with a row for each subject, and those subjects' recording."""
        likelihood, fixed, free = self.likelihood, self.space.fixed, self.space.free_parameters
        true = truth.draw(likelihood, self.space, len(self.fitted), rng)
        drawn = truth.varies(self.space, INSTRUMENT)
        points, values = np.where(drawn, true, self.fitted), np.empty_like(likelihood.recording.values)
        for subject, rows in enumerate(likelihood.recording.rows.values()):
            own = likelihood.predict(subject, fixed, free, self.fitted[subject])
            new = likelihood.predict(subject, fixed, free, points[subject])
            noise = likelihood.readouts[subject].noise.draw(new.noise, new.autocorrelation, rng)
            values[rows] = new._replace(drift=own.drift, relative_gain=own.relative_gain).fitted + noise
        if np.isinf(values).any() or np.isnan(values).sum() > np.isnan(likelihood.recording.values).sum():
            raise InputError(f"{likelihood.name} diverges at some of the true values; narrow them with truth=")
        return true.loc[:, drawn], replace(likelihood.recording, values=values)
