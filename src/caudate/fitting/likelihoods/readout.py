"""`Readout`: the likelihood of one subject's signal, given any quantity of a model on each trial.

    response = gain × the quantity, through the sensor;    signal = offset + response + all that `SignalNoise` holds

The quantity is called `errors` here, since it is usually a prediction error.
"""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from caudate.core.compile.dual import padded_partials
from caudate.core.compile.spec import ClassSpec, RunArrays
from caudate.experiment.conditioning.readouts import sensor_response
from caudate.experiment.signals.noise import SignalNoise
from caudate.experiment.signals.parameters import READOUT, SENSOR, noise_parameters
from caudate.fitting.likelihoods.base import FreeParameter
from caudate.fitting.likelihoods.readout_kernel import ReadoutInput, ReadoutOutput, ReadoutWorkspace, readout_kernel

_MIN_PARTIALS = 8  # One compiled kernel then serves most fits.


class Points:
    """Several settings of the parameters: `values` has a row for each, and a column for each of `free`."""

    def __init__(self, fixed: Mapping[str, Any], free: Sequence[FreeParameter], values: np.ndarray) -> None:
        self.fixed, self.free, self.values = fixed, free, values
        self.shared = {**fixed} | {each.parameter: values[:, k] for k, each in enumerate(free) if each.column is None}
        """The parameters that are not split: a number for a fixed one, and an array for a free one."""


class Prediction(NamedTuple):
    """One subject's signal at one point. The arrays have a row for each trial."""

    errors: np.ndarray
    response: np.ndarray
    offset: np.ndarray
    drift: np.ndarray
    """With the session's offset and the effect of the nuisance columns."""
    relative_gain: np.ndarray
    noise: float
    autocorrelation: float

    @property
    def fitted(self) -> np.ndarray:
        return self.offset + self.drift + self.relative_gain * self.response


def in_force(free: FreeParameter, levels: Mapping[str, np.ndarray], n_trials: int) -> np.ndarray:
    """Whether this number applies on each trial. `levels` has the trials' levels of each column of a split."""
    return np.ones(n_trials, bool) if free.column is None else levels[free.column] == free.level


@dataclass(frozen=True, eq=False)
class Readout:
    """Methods take `errors` as (points or 1, trials, steps, 1 + partials). One value a trial has one step."""

    noise: SignalNoise
    rewards: np.ndarray
    """(trials, steps): the part of the errors that `expectation_gain` leaves alone."""
    lags: np.ndarray | None = None
    """For a trace, (steps, samples): the seconds from one to the other."""
    levels: Mapping[str, np.ndarray] = field(default_factory=dict)

    def log_likelihood(self, errors: np.ndarray, points: Points, partials: Sequence[int] | None = None) -> np.ndarray:
        """(points, 1). Given the free parameters that the errors' `partials` are in, the gradient follows."""
        return self._run(errors, points, partials).values[:, : 1 if partials is None else 1 + len(points.free)]

    def predict(self, errors: np.ndarray, point: Points) -> Prediction:
        out = self._run(errors, point, None, respond=True)
        drift, gain = self.noise.baseline_and_gain(out.coefficients)
        offset, noise, rho = (self.by_trial(point, name)[0] for name in ("offset", "noise", "autocorrelation"))
        return Prediction(
            errors[0, ..., 0], out.response, offset, drift[:, None], gain[:, None], noise[0, 0], rho[0, 0]
        )

    def by_trial(self, points: Points, name: str) -> np.ndarray:
        """A parameter's values, as (points, trials, 1)."""
        numbers, slots = self._numbers(points)
        return numbers[:, slots[READOUT.index(name)], None]

    def sensors(self, points: Points) -> np.ndarray:
        """(points or 1, steps, samples): the response to an error of 1 at each step."""
        if self.lags is None:
            return np.ones((1, 1, 1))
        return sensor_response(self.lags, *(np.reshape(points.shared[name], (-1, 1, 1)) for name in SENSOR))

    def null_log_likelihood(self, scales: Mapping[str, float]) -> float:
        """The highest log-likelihood with no response: of an offset, drift, sessions, nuisance columns and noise."""
        from scipy.optimize import minimize

        noise, free = self.noise, [FreeParameter(name) for name in ("offset", "noise", "autocorrelation")]
        declared = noise_parameters(noise.sd, traces=self.lags is not None, sessions=False)["autocorrelation"]
        fixed, mean = {"gain": 0.0, "sensor_latency": np.inf, **scales}, np.nanmean(noise.observed)
        errors = np.zeros((1, *self.rewards.shape, 1))

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            sd, rho = noise.sd * np.exp(point[1]), np.tanh(point[2])
            points = Points(fixed, free, np.array([[mean + noise.sd * point[0], sd, rho]]))
            evaluated = self.log_likelihood(errors, points, [])[0]
            return -evaluated[0], -evaluated[1:] * [noise.sd, sd, 1 - rho**2]

        z_range = np.arctanh([declared.low, declared.high])
        return -minimize(loss, [0, 0, 0.1], jac=True, bounds=[(-9, 9), (-7, 1), z_range]).fun

    def _numbers(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        """The `numbers` and `slots` of a `ReadoutInput`."""
        n_free, n_trials = len(points.free), len(self.rewards)
        numbers = np.empty((len(points.values), n_free + len(READOUT)))
        numbers[:, :n_free], numbers[:, n_free:] = points.values, [points.fixed.get(name, 1.0) for name in READOUT]
        slots = np.arange(n_free, n_free + len(READOUT))[:, None].repeat(n_trials, axis=1)
        for k, each in enumerate(points.free):
            if each.parameter in READOUT:
                slots[READOUT.index(each.parameter), in_force(each, self.levels, n_trials)] = k
        return numbers, slots

    def _run(
        self, errors: np.ndarray, points: Points, partials: Sequence[int] | None, *, respond: bool = False
    ) -> ReadoutOutput:
        data, n_points, n_free = self.noise.data, len(points.values), len(points.free)
        (n_trials, n_samples), n_steps, indices = data.observed.shape, self.rewards.shape[1], partials or ()
        fits = len(errors) in (1, n_points) and errors.shape[1:3] == (n_trials, n_steps) == self.rewards.shape
        if not fits or errors.shape[3] <= len(indices):
            raise ValueError(f"errors of shape {errors.shape} do not fit the signal")
        spec = _spec(0 if partials is None else max(padded_partials(n_free), _MIN_PARTIALS))
        sizes = {"number": n_free + len(READOUT), "step": n_steps, "sample": n_samples, "trial": n_trials + 1}
        sizes |= {"session": len(data.bounds) - 1, "regressor": len(data.terms), "state": 0}
        blank = _layout(spec, tuple(sizes.items()))
        arrays = blank._replace(memory=np.zeros((1, blank.memory.shape[1])))
        width = 1 + spec.n_partials  # `numbers` comes first in memory. A free one has a partial of 1 in itself.
        arrays.memory[0, 1 : n_free * width * (partials is not None) : width + 1] = 1.0
        lags = np.zeros((0, 0)) if self.lags is None else self.lags
        given = ReadoutInput(*self._numbers(points), errors, np.array(indices, np.int64), self.rewards, lags)
        shapes = (n_points, width), (sizes["session"], sizes["regressor"]), (n_trials * respond, n_samples)
        out = ReadoutOutput(*map(np.zeros, shapes))
        readout_kernel(spec)(arrays, data, given, out)
        return out


@functools.cache
def _spec(n_partials: int) -> ClassSpec:
    return ClassSpec(ReadoutWorkspace, 1, {}, n_partials)


@functools.lru_cache(maxsize=256)
def _layout(spec: ClassSpec, sizes: tuple[tuple[str, int], ...]) -> RunArrays:
    return spec.allocate(np.zeros((1, 0, 1)), 0, dict(sizes))
