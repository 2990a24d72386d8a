"""A signal's log density on each trial, given the trials before it. These add up to the likelihood that fits use."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from caudate.experiment.signals.noise import RESPONSE, SignalNoise
from caudate.experiment.signals.parameters import READOUT

_TRIALS_AT_ONCE = 64


class Filtered(NamedTuple):
    log_density: np.ndarray
    drift: np.ndarray
    """With the session's offset and the nuisance columns. It and the gain are as known at the session's end."""
    relative_gain: np.ndarray


def filtered(noise: SignalNoise, response: np.ndarray, offset: np.ndarray, values: Mapping[str, float]) -> Filtered:
    """A Kalman filter for one value a trial. `values` has the noise, its autocorrelation and the priors' SDs.

    The state is a session's coefficients, in units of their priors, and then the sums so far of the centred ones.
    """
    data, rho, present = noise.data, values["autocorrelation"], ~np.isnan(noise.observed[:, 0])
    scales = data.units[:-1] * [values[READOUT[place]] if place >= 0 else 1.0 for place in data.priors[:-1]]
    regressors = data.terms[:-1, 1:-1].T * scales * np.where(data.factors[:-1] == RESPONSE, response[:, None], 1.0)
    residuals = np.nan_to_num(noise.observed[:, 0] - offset - response)
    series = np.column_stack([regressors, np.zeros((len(response), len(data.centred))), residuals])
    links = rho * data.follows[:-1]
    sds = values["noise"] * np.sqrt(1 - links**2)
    whitened = (series - links[:, None] * np.roll(series, 1, axis=0)) / sds[:, None]

    log_density, sessions = np.full(len(response), np.nan), noise.sessions()
    mean, covariance = np.zeros(series.shape[1] - 1), np.zeros((series.shape[1] - 1,) * 2)
    coefficients = np.zeros((len(sessions), len(data.terms)))
    for number, session in enumerate(sessions):
        mean, covariance = _next_session(mean, covariance, data.centred, len(sessions) - number)
        rows = session.start + np.flatnonzero(present[session])
        for some in np.split(rows, range(_TRIALS_AT_ONCE, len(rows), _TRIALS_AT_ONCE)):
            x, y = whitened[some, :-1], whitened[some, -1]
            root = np.linalg.cholesky(x @ covariance @ x.T + np.eye(len(some)))
            solved = np.linalg.solve(root, np.column_stack([x @ covariance, y - x @ mean]))
            gain, surprise = solved[:, :-1], solved[:, -1]
            log_density[some] = -0.5 * surprise**2 - np.log(math.sqrt(2 * math.pi) * sds[some] * root.diagonal())
            mean, covariance = mean + surprise @ gain, covariance - gain.T @ gain
        coefficients[number, :-1] = mean[: len(scales)] * scales
    return Filtered(log_density, *noise.baseline_and_gain(coefficients))


def _next_session(
    mean: np.ndarray, covariance: np.ndarray, centred: np.ndarray, n_left: int
) -> tuple[np.ndarray, np.ndarray]:
    """The prior of the next session: new coefficients, given that those of the `n_left` bring each sum to 0."""
    n_terms = len(mean) - len(centred)
    sums, carried, fresh = np.arange(n_terms, len(mean)), np.zeros_like(covariance), np.eye(len(mean), n_terms)
    carried[centred, sums], carried[sums, sums] = -1 / n_left, 1 - 1 / n_left
    fresh[centred, centred] = fresh[sums, centred] = math.sqrt(1 - 1 / n_left)
    return carried @ mean, carried @ covariance @ carried.T + fresh @ fresh.T
