"""The likelihood of a recorded signal: offset + gain × the model's dopamine, through the sensor, + drift and noise."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from caudate.core.errors import InputError
from caudate.core.fields import Parameter, public_name, settable
from caudate.core.provenance import source_files
from caudate.data.signals import RecordedSignal
from caudate.experiment.conditioning.model import ConditioningModel
from caudate.experiment.signals.noise import SignalNoise
from caudate.experiment.signals.parameters import BY_TRIAL, PRIORS, READOUT, free_session_priors, readout_parameters
from caudate.fitting.likelihoods.base import FreeParameter, Likelihood, LogLikelihoodFunction, batches_by_subject
from caudate.fitting.likelihoods.dopamine import RecordedTrials
from caudate.fitting.likelihoods.readout import Points, Prediction, Readout
from caudate.fitting.likelihoods.regression import REGRESSED, regress
from caudate.learners.catalogue import load_learner
from caudate.learners.composition import for_fitting

_ERRORS_PER_BATCH = 2**17


class SignalLikelihood(Likelihood):
    """`named` are the parameters that the user freed, which may bring in add-ons. `split` gives some a column."""

    has_signal = True
    regressed = REGRESSED

    def __init__(
        self,
        source: Any,
        recording: RecordedSignal,
        params: Mapping[str, Any],
        named: Collection[str],
        split: Mapping[str, str] | None = None,
        suffix: str = "",
    ) -> None:
        self.source, self.learner, self.recording = source, load_learner(source), recording
        self.given = {name: value for name, value in params.items() if name not in READOUT}
        self.named = [name for name in named if name not in READOUT]
        model, split = self.model, split or {}
        model.check_cues(recording.design.cues)
        self.name, self.observation = model.name + suffix, "trial" if recording.times is None else "sample"
        if recording.at == "cue" and recording.times is None and model.time_unit == "trial":
            raise InputError(f"{self.name} learns by trial, so it has no dopamine at the cue; try td-serial-compound")
        if whole := [name for name in split if name in READOUT and name not in BY_TRIAL]:
            raise InputError(f"{whole[0]} belongs to a whole recording; only learning, gains and offset can be split")
        learning = self._model_parameters()
        self.parameters = learning | _readout_parameters(recording)
        self.options = {name: value for name, value in self.given.items() if name not in self.parameters}
        self.subjects = list(recording.rows)
        self._levels = {column: recording.levels(column) for column in split.values()}
        self.trials = [RecordedTrials(model, recording, name, learning, self._levels) for name in self.subjects]
        free_session_priors(self.parameters, split)
        priors = {name: each for name, each in self.parameters.items() if name in PRIORS}
        scales = {name: each.check(name, params.get(name, each.default)) for name, each in priors.items()}
        without = [name for name in ("drift", "gain_drift") if scales[name] == 0 and name not in named]
        lags = None if recording.times is None else (recording.times - recording.design.times[:, None]).round(9)
        self.readouts = []
        for trials, (name, rows) in zip(self.trials, recording.rows.items(), strict=True):
            noise = SignalNoise(recording.values[rows], recording.sessions[name], recording.nuisance[rows], without)
            self.readouts.append(Readout(noise, trials.rewards, lags, trials.levels))
        self.n_observations = np.array([each.noise.n_samples for each in self.readouts])
        self.null_log_likelihood = np.array([each.null_log_likelihood(scales) for each in self.readouts])

    @cached_property
    def model(self) -> ConditioningModel:
        model = ConditioningModel(self.learner, self.given, named=self.named)
        model.cls = for_fitting(model.cls)
        return model

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "model"}

    def function(self, fixed: Mapping[str, Any], free: Sequence[FreeParameter]) -> LogLikelihoodFunction:
        return partial(self._evaluate, fixed, free, {}, differentiate=True)

    def value_function(self, fixed: Mapping[str, Any], free: Sequence[FreeParameter]) -> LogLikelihoodFunction:
        return partial(self._evaluate, fixed, free, {}, differentiate=False)

    def regression(
        self, fixed: Mapping[str, Any], free: Sequence[FreeParameter], low: np.ndarray, high: np.ndarray
    ) -> LogLikelihoodFunction:
        def evaluate(subjects: np.ndarray, values: np.ndarray) -> np.ndarray:
            rows = np.empty((len(subjects), 1 + len(free)))
            for subject, batch in self._batches(subjects, 8 * _ERRORS_PER_BATCH):  # A batch shares its sensors.
                points, readout = Points(fixed, free, values[batch]), self.readouts[subject]
                with np.errstate(all="ignore"):  # Where the model diverges, the point is left as it is.
                    errors = self.trials[subject].prediction_errors(self.model, points)
                    better = Points(fixed, free, regress(readout, errors, points).clip(low, high))
                rows[batch] = np.hstack([readout.log_likelihood(errors, better), better.values])
            return rows

        return evaluate

    def take(self, subjects: np.ndarray, fraction: float = 1.0) -> SignalLikelihood:
        part = copy.copy(self)
        for name in ("subjects", "trials", "readouts"):
            setattr(part, name, [getattr(self, name)[subject] for subject in subjects])
        if fraction < 1:
            part.readouts = [replace(each, noise=each.noise.early(fraction)) for each in part.readouts]
        part.n_observations = np.array([each.noise.n_samples for each in part.readouts])
        part.null_log_likelihood = (self.null_log_likelihood / self.n_observations)[subjects] * part.n_observations
        return part

    def predict(
        self, subject: int, fixed: Mapping[str, Any], free: Sequence[FreeParameter], point: np.ndarray
    ) -> Prediction:
        points = Points(fixed, free, point[None])
        return self.readouts[subject].predict(self.trials[subject].prediction_errors(self.model, points), points)

    def table(self, fixed: Mapping[str, Any], free: Sequence[FreeParameter], points: np.ndarray) -> pd.DataFrame:
        """The table's rows with the fitted signal; for traces, a row for each sample."""
        recording, parts = self.recording, []
        for subject, name in enumerate(self.subjects):
            predicted, rows = self.predict(subject, fixed, free, points[subject]), recording.rows[name]
            columns: dict[str, Any] = {"subject": name, "trial": np.arange(1, len(rows) + 1)[:, None]}
            columns["trial_type"] = self.trials[subject].labels[:, None]
            columns |= {"prediction_error": predicted.errors} if recording.times is None else {"time": recording.times}
            columns |= {"observed": recording.values[rows], "fitted": predicted.fitted, "drift": predicted.drift}
            flat = {title: np.broadcast_to(each, predicted.response.shape).ravel() for title, each in columns.items()}
            parts.append(pd.DataFrame(flat, index=np.repeat(rows, predicted.response.shape[1])))
        table = pd.concat(parts).sort_index(kind="stable")
        if recording.times is None:
            own = recording.table.typed().iloc[table.index]
            table = own.rename(columns={name: f"recorded_{name}" for name in table}).join(table)
        return table.reset_index(drop=True)

    def covariate(self, column: str) -> np.ndarray:
        return self.recording.per_subject(column)[self.subjects].to_numpy()

    def levels(self, column: str) -> Sequence[str]:
        return self._levels[column][1]

    def has_same_data(self, other: Likelihood) -> bool:
        if not (isinstance(other, SignalLikelihood) and super().has_same_data(other)):
            return False
        pairs = zip(self.readouts, other.readouts, strict=True)
        return all(np.array_equal(one.noise.observed, two.noise.observed, equal_nan=True) for one, two in pairs)

    def settings(self) -> Mapping[str, Any]:
        model = self.source if isinstance(self.source, str) else self.model.name
        files = source_files("learner_files", self.learner)
        return {"model": model, **files, "options": self.given, "data": self.recording.settings}

    def _model_parameters(self) -> dict[str, Parameter]:
        """The model's own parameters. `initial` and those of add-ons are fixed unless the user names them."""
        own, parameters = {public_name(name) for name in settable(self.model.cls.learner)} - {"initial"}, {}
        for name, field in self.model.declared().items():
            if isinstance(field, Parameter) and name not in settable(self.model.representation_class):
                parameters[name] = copy.copy(field)
                parameters[name].free &= name in own
        if clash := sorted(own & {*READOUT}):
            raise InputError(f"{self.name} declares {clash[0]!r}, which the recorded signal needs; rename it")
        return parameters

    def _evaluate(
        self,
        fixed: Mapping[str, Any],
        free: Sequence[FreeParameter],
        kept: dict[int, np.ndarray],
        subjects: np.ndarray,
        values: np.ndarray,
        *,
        differentiate: bool,
    ) -> np.ndarray:
        """`kept` has each subject's errors if no parameter of the learner is free, so that it runs only once."""
        learning = [k for k, each in enumerate(free) if each.parameter not in READOUT]
        evaluated = np.empty((len(subjects), 1 + differentiate * len(free)))
        for subject, batch in self._batches(subjects, _ERRORS_PER_BATCH):
            points, trials = Points(fixed, free, values[batch]), self.trials[subject]
            if (errors := kept.get(subject)) is None:
                errors = trials.prediction_errors(self.model, points, differentiate=differentiate)
            if not learning:
                kept[subject] = errors
            evaluated[batch] = self.readouts[subject].log_likelihood(
                errors, points, learning if differentiate else None
            )
        evaluated[~np.isfinite(evaluated).all(axis=1)] = np.nan  # Where the model diverges.
        return evaluated

    def _batches(self, subjects: np.ndarray, n_errors: int) -> Iterator[tuple[int, np.ndarray]]:
        def size(subject: int) -> int:
            trials = self.trials[subject]
            return 1 + n_errors // max(trials.timeline.n_rows, trials.rewards.size)

        return batches_by_subject(subjects, size)


def _readout_parameters(recording: RecordedSignal) -> dict[str, Parameter]:
    largest = max((abs(reward.value) for kind in recording.design.types() for reward in kind.rewards), default=0)
    signals = [recording.values[rows] for rows in recording.rows.values()]
    return readout_parameters(signals, largest or 1.0, sessions=max(map(len, recording.sessions.values())) > 2)
