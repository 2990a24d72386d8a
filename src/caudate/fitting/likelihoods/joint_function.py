"""Evaluating the likelihood of choices and signals together, with its gradient.

One pass of the learner on dual numbers scores the choices and keeps the quantities, which each signal's `Readout` then
scores. A signal with parameters of learning of its own has a pass of its own.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from caudate.experiment.signals.options import SignalOptions
from caudate.experiment.signals.parameters import READOUT
from caudate.fitting.likelihoods.base import FreeParameter, batches_by_subject
from caudate.fitting.likelihoods.readout import Points
from caudate.fitting.likelihoods.regression import regress
from caudate.learners.observations.quantities import kept_name

if TYPE_CHECKING:
    from caudate.fitting.likelihoods.joint import JointLikelihood

_TRIALS_PER_BATCH = 2**17


class Subset(NamedTuple):
    """Some of a fit's parameters, by the names under which a learner or a readout knows them."""

    fixed: dict[str, Any]
    free: list[FreeParameter]
    places: list[int]
    """Of the free ones, among all the fit's."""


def parts_of(
    signal: str | None, options: SignalOptions, fixed: Mapping[str, Any], free: Sequence[FreeParameter]
) -> tuple[Subset, Subset]:
    """The parameters of the learner that a signal follows, and of its readout. With None, the learner that chooses."""
    own = options.own(signal, dict.fromkeys([*fixed, *(each.parameter for each in free)])) if signal else {}
    learner, readout = Subset({}, [], []), Subset({}, [], [])

    def destination(parameter: str) -> tuple[Subset | None, str]:
        owner, name = options.owner(parameter)
        if owner is None:
            return (None if name in own and name not in READOUT else learner), name
        return (None if owner != signal else readout if name in READOUT else learner), name

    for parameter, value in fixed.items():
        part, name = destination(parameter)
        if part is not None:
            part.fixed[name] = value
    for k, each in enumerate(free):
        part, name = destination(each.parameter)
        if part is not None:
            part.free.append(each._replace(parameter=name))
            part.places.append(k)
    return learner, readout


class _Pass:
    """A learner with some parameters, ready to be replayed."""

    def __init__(self, likelihood: JointLikelihood, part: Subset) -> None:
        self.part = part
        self.evaluate, spec, arrays = likelihood.compiled(likelihood.keeping_cls, part.fixed, part.free)
        self.kept = []
        for place in range(len(likelihood.names)):
            first, shape = spec.place(arrays.layout, kept_name(place))
            self.kept.append(arrays.memory[0, first : first + shape[0] * shape[1]].reshape(shape))

    def run(self, subject: int, points: np.ndarray, steps: Mapping[int, np.ndarray]) -> tuple[np.ndarray, dict]:
        """The choices' log-likelihoods, and some signals' quantities at their `steps`, as a readout takes them."""
        width, subjects, own = 1 + len(self.part.free), np.array([subject]), points[:, self.part.places]
        evaluated = np.empty((len(points), width))
        quantities = {place: np.empty((len(points), len(each), 1, width)) for place, each in steps.items()}
        for k in range(len(points)):
            evaluated[k] = self.evaluate(subjects, own[k : k + 1])
            for place, each in steps.items():
                quantities[place][k, :, 0] = self.kept[place].take(each, axis=0)[:, :width]
        return evaluated, quantities


class JointFunction:
    """The likelihood as a function of `free`. One thread calls it at a time."""

    def __init__(self, likelihood: JointLikelihood, fixed: Mapping[str, Any], free: Sequence[FreeParameter]) -> None:
        options, self.likelihood = likelihood.signal_options, likelihood
        self.choosing = _Pass(likelihood, parts_of(None, options, fixed, free)[0])
        self.passes, self.readouts = list[_Pass](), list[Subset]()
        for name in likelihood.names:
            learner, readout = parts_of(name, options, fixed, free)
            self.passes.append(self.choosing if learner == self.choosing.part else _Pass(likelihood, learner))
            # The learner's come first, for their partials, and without names, which could be the readout's too.
            unnamed = [FreeParameter("")] * len(learner.free)
            self.readouts.append(Subset(readout.fixed, unnamed + readout.free, learner.places + readout.places))

    def evaluate(self, subjects: np.ndarray, points: np.ndarray, *, differentiate: bool = True) -> np.ndarray:
        """A `LogLikelihoodFunction`."""
        evaluated = np.zeros((len(subjects), 1 + points.shape[1]))
        for subject, batch in self._batches(subjects):
            choices, quantities = self.replay(subject, points[batch])
            evaluated[batch[:, None], _columns(self.choosing.part)] = choices
            for place, each in quantities.items():
                part, readout = self.readouts[place], self.likelihood.recorded[subject][place].readout
                partials = range(each.shape[3] - 1) if differentiate else None
                signal = readout.log_likelihood(each, _points(part, points[batch]), partials)
                evaluated[batch[:, None], _columns(part)[: signal.shape[1]]] += signal
        evaluated[np.isnan(evaluated).any(axis=1) | (evaluated[:, 0] == np.inf)] = np.nan  # Where the model diverges.
        return evaluated

    def regress(self, subjects: np.ndarray, points: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """The function that `Likelihood.regression` returns."""
        values, better = np.empty(len(subjects)), points.clip(low, high)
        for subject, batch in self._batches(subjects):
            choices, quantities = self.replay(subject, better[batch])
            values[batch] = choices[:, 0]
            for place, each in quantities.items():
                part, readout = self.readouts[place], self.likelihood.recorded[subject][place].readout
                with np.errstate(all="ignore"):  # Where the model diverges, the point is left as it is.
                    estimated = regress(readout, each, _points(part, better[batch]))
                better[batch[:, None], part.places] = estimated.clip(low[part.places], high[part.places])
                values[batch] += readout.log_likelihood(each, _points(part, better[batch]))[:, 0]
        return np.column_stack([values, better])

    def replay(self, subject: int, points: np.ndarray) -> tuple[np.ndarray, dict[int, np.ndarray]]:
        """The choices' log-likelihoods with their partials, and the quantities of each signal that the subject has."""
        steps = {place: each.steps for place, each in self.likelihood.recorded[subject].items()}
        shared = {place: each for place, each in steps.items() if self.passes[place] is self.choosing}
        choices, quantities = self.choosing.run(subject, points, shared)
        for place in steps.keys() - shared.keys():
            quantities |= self.passes[place].run(subject, points, {place: steps[place]})[1]
        return choices, quantities

    def _batches(self, subjects: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        lengths = np.diff(self.likelihood.transitions.bounds)
        return batches_by_subject(subjects, lambda subject: 1 + _TRIALS_PER_BATCH // lengths[subject])


def _columns(part: Subset) -> list[int]:
    return [0, *(1 + place for place in part.places)]


def _points(part: Subset, points: np.ndarray) -> Points:
    return Points(part.fixed, part.free, points[:, part.places])
