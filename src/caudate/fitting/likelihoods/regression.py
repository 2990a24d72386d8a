"""Starting values for a readout's gain, offset, noise and sensor, by a regression that leaves out the drift."""

from typing import Any

import numpy as np

from caudate.experiment.signals.noise import filled
from caudate.experiment.signals.parameters import SENSOR, weighed_errors
from caudate.fitting.likelihoods.readout import Points, Readout

REGRESSED = ("gain", "offset", "noise", "autocorrelation")
_SAMPLES_PER_BATCH = 2**17
_PLAUSIBLE = 60
"""In variances of the noise, which is about 30 in log-likelihood."""


def regress(readout: Readout, errors: np.ndarray, points: Points) -> np.ndarray:
    """The points' values, with `REGRESSED` estimated. A point whose sensor fits badly takes another point's."""
    values, signal = points.values.copy(), filled(readout.noise.observed)
    gains = (readout.by_trial(points, name) for name in ("expectation_gain", "dip_gain"))
    weighed = weighed_errors(errors[..., 0], readout.rewards, *gains)
    sensors = readout.sensors(points)
    if len(sensors) > 1:
        best = _suitable_sensors(signal - signal.mean(), weighed, sensors)
        columns = [k for k, each in enumerate(points.free) if each.parameter in SENSOR]
        values[:, columns], sensors = values[best][:, columns], sensors[best]
    sensors, gain = np.broadcast_to(sensors, (len(values), *sensors.shape[1:])), points.fixed.get("gain")
    size = 1 + _SAMPLES_PER_BATCH // signal.size
    responses = (weighed[first : first + size] @ sensors[first : first + size] for first in range(0, len(values), size))
    estimates = np.vstack([_estimates(signal, each, gain) for each in responses])
    for k, each in enumerate(points.free):
        if each.parameter in REGRESSED:
            estimate = estimates[:, REGRESSED.index(each.parameter)]
            values[:, k] = np.where(np.isfinite(estimate), estimate, values[:, k])
    return values


def _estimates(signal: np.ndarray, responses: np.ndarray, gain: Any) -> np.ndarray:
    """(points, `REGRESSED`), from the responses at a gain of 1. A `gain` of None is estimated too."""
    if signal.shape[1] == 1:  # The noise is correlated along the last axis.
        signal, responses = signal.T, responses.mT
    if gain is None:
        rho = _autocorrelation(signal - signal.mean())
        x, y = _whitened(responses, rho), _whitened(signal, rho)
        gain = _dot(x, y) / _dot(x, x)
    residuals = signal - np.reshape(gain, (-1, 1, 1)) * responses
    offset = residuals.mean(axis=(1, 2))
    residuals -= offset[:, None, None]
    noise = np.sqrt(_dot(residuals, residuals) / signal.size)
    return np.column_stack(np.broadcast_arrays(gain, offset, noise, _autocorrelation(residuals)))


def _suitable_sensors(signal: np.ndarray, errors: np.ndarray, sensors: np.ndarray) -> np.ndarray:
    """For each point's errors, the next sensor in turn that explains nearly as much of the signal as any does."""
    rho = _autocorrelation(signal)
    y, whitened = _whitened(signal, rho), sensors[..., 1:] - rho * sensors[..., :-1]

    def each_pair(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return first.reshape(len(first), -1) @ second.reshape(len(second), -1).T

    sums = errors.sum(axis=1) @ whitened.sum(axis=2).T
    squares = each_pair(errors.mT @ errors, whitened @ whitened.mT) - sums**2 / y.size
    explained = np.nan_to_num(each_pair(errors, y @ whitened.mT) ** 2 / squares, posinf=0.0)
    most, turn = explained.max(axis=1, keepdims=True), np.arange(len(sensors))
    plausible = most - explained <= _PLAUSIBLE * np.maximum(_dot(y, y) - most, 0) / y.size
    return np.where(plausible, (turn - turn[:, None]) % len(turn), len(turn)).argmin(axis=1)


def _whitened(series: np.ndarray, rho: np.ndarray) -> np.ndarray:
    innovations = series[..., 1:] - rho * series[..., :-1]
    return innovations - innovations.mean(axis=(-2, -1), keepdims=True)


def _autocorrelation(series: np.ndarray) -> np.ndarray:
    late, early = series[..., 1:], series[..., :-1]
    return 2 * _dot(late, early) / (_dot(late, late) + _dot(early, early))


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.vecdot(first, second).sum(axis=-1)
