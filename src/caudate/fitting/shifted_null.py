"""Does a signal follow the model's expectation trial by trial, or only as any slowly varying series might?

Reward, drift and the nuisance columns are regressed out of the signal and of the expectation. The statistic is how
well what is left of the one predicts what is left of the other, over many settings of the model's parameters. The null
does the same after a random circular shift of each session's trials, which keeps the slow structure of both and breaks
only their alignment.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from caudate.core.words import counted
from caudate.experiment.signals.noise import SignalNoise, filled, slow_terms
from caudate.experiment.signals.parameters import READOUT
from caudate.fitting.likelihoods.readout import Points, Readout
from caudate.fitting.likelihoods.signals import SignalLikelihood
from caudate.fitting.parameters.space import ParameterSpace, quasi_random_points
from caudate.parallel.threads import heartbeat

N_SHIFTS = 1999
_LEVEL = 0.05
_N_SETTINGS = 48
_SHARES = np.array([0.25, 0.5, 1.0])[:, None, None]
"""The weights that are tried for the expectation, as shares of the reward's. In a prediction error it is 1."""
_MIN_RESIDUAL_TRIALS = 5
_NEGLIGIBLE = 1e-12
"""A sum of squares below this share of what it was has been regressed out entirely."""


class ShiftedNull(NamedTuple):
    """One-sided p values, which are NaN where nothing of the expectation is left to test."""

    subjects: np.ndarray
    group: float
    has_expectation: bool

    def verdict(self, tested: str) -> str:
        """Whether the evidence for what was `tested` survives. It is empty if the model has nothing to test."""
        if np.isnan(p := self.group):
            return f"On these trials, {tested} cannot be told from reward and drift" * self.has_expectation
        text = f"The evidence for {tested} {'survives' if p <= _LEVEL else 'does not survive'} shifting the trials"
        text += f": p = {p:.2g}" + f", the least that {N_SHIFTS:,} shifts can give" * (p < 1.5 / N_SHIFTS)
        alone = f"; alone, {(self.subjects <= _LEVEL).sum()} of {counted(len(self.subjects), 'subject')} reach {_LEVEL}"
        return text + alone * (len(self.subjects) > 1)


class SignalCandidates(NamedTuple):
    """What one subject's signal might follow."""

    readout: Readout
    errors: np.ndarray
    """(settings, trials, steps)"""
    rewards: np.ndarray
    """(trials, steps): these are regressed out, whether or not they are a part of the errors."""
    sensor: np.ndarray


def shifted_null(likelihood: SignalLikelihood, space: ParameterSpace, points: np.ndarray, seed: int) -> ShiftedNull:
    """`points` are the subjects' estimates. Only the sensor's are used, so that the fit cannot bias the test."""
    free = space.free_parameters
    settings = spread_settings(space, range(len(free)) if any(each.parameter not in READOUT for each in free) else ())

    def candidates(subject: int) -> SignalCandidates | None:
        if space.fixed.get("expectation_gain") == 0:
            return None
        trials, readout = likelihood.trials[subject], likelihood.readouts[subject]
        with np.errstate(all="ignore"):
            errors = trials.prediction_errors(likelihood.model, Points(space.fixed, free, settings))[..., 0]
        sensor = readout.sensors(Points(space.fixed, free, points[subject, None]))
        return SignalCandidates(readout, errors, trials.rewards, sensor)

    return against_shifts(map(candidates, range(len(points))), seed)


def spread_settings(space: ParameterSpace, varied: Sequence[int]) -> np.ndarray:
    """Points that are spread over the free parameters in these places, and denser at the low ends of their ranges."""
    fractions = np.full((_N_SETTINGS if varied else 1, len(space.low)), 0.25)
    if varied:
        fractions[:, varied] = quasi_random_points(_N_SETTINGS, len(varied)) ** 2
    return space.low + space.width * fractions


def against_shifts(subjects: Iterable[SignalCandidates | None], seed: int) -> ShiftedNull:
    """None stands for a subject with nothing to test."""
    rng, by_subject, has_expectation = np.random.default_rng(seed), [], False
    for each in subjects:
        heartbeat()
        by_subject.append(np.full(1 + N_SHIFTS, np.nan))
        if each is None:
            continue
        readout, errors, rewards, sensor = each
        expected = errors[np.abs(errors).max(axis=(1, 2)) < 1e6 * (1 + np.abs(rewards).max())] - readout.rewards
        if expected.any():
            regressors, reward = ((part @ sensor).mT for part in (expected, readout.rewards[None]))
            by_subject[-1], has_expectation = _statistics(readout.noise, rewards.T, regressors, reward, rng), True
    statistics = np.array(by_subject)
    tested = ~np.isnan(statistics[:, 0])
    p_values = np.where(tested, _p_value(statistics), np.nan)
    return ShiftedNull(
        p_values, float(_p_value(statistics[tested].sum(0))) if tested.any() else np.nan, has_expectation
    )


def _p_value(statistics: np.ndarray) -> np.ndarray:
    return (statistics >= statistics[..., :1] - 1e-9 * np.abs(statistics[..., :1])).mean(axis=-1)


def _statistics(
    noise: SignalNoise, rewards: np.ndarray, expected: np.ndarray, reward: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The log of the expectation's mean likelihood ratio: as recorded, and then for each random shift.

    An expectation is subtracted from the reward, so its weight is taken from the reward's. That leaves little say to
    settings so slow that they are mostly drift. If the rewards never vary, it is the best ratio at any weight.
    """
    products, squares = np.zeros((2, len(expected), 1 + N_SHIFTS))
    reward_products = reward_squares = 0.0
    for session in noise.sessions():
        kept = np.flatnonzero(~np.isnan(noise.observed[session]).all(axis=1))
        rows, slow = session.start + kept, slow_terms(session.stop - session.start)[:, kept]
        nuisance = np.vstack([np.ones(len(rows)), slow, noise.columns[rows].T])
        terms = np.vstack([nuisance, rewards[rewards[:, rows].any(axis=1)][:, rows]])
        if len(rows) < len(terms) + _MIN_RESIDUAL_TRIALS:
            continue
        signal, varying = filled(noise.observed[rows]).T, _residuals(reward[..., rows], _basis(nuisance))
        signal = signal - signal.mean(axis=1, keepdims=True)  # Or a large offset would make the rest seem negligible.
        reward_products += np.vdot(varying, signal)
        reward_squares += np.vdot(varying, varying)
        signal, regressors, terms = _whitened(signal, expected[..., rows], terms)
        shifts = np.append(0, rng.integers(len(rows), size=N_SHIFTS))
        own_products, own_squares = _at_every_shift(signal, regressors, _basis(terms))
        products += own_products[:, shifts]
        squares += own_squares[:, shifts]
    if not (usable := squares[:, 0] > 0).any():
        return np.full(1 + N_SHIFTS, np.nan)
    products, squares = products[usable], np.maximum(squares[usable], _NEGLIGIBLE * squares[usable, :1])
    if not reward_products:
        return (products**2 / squares).max(axis=0) / 2
    weights = _SHARES * reward_products / reward_squares
    log_ratios = weights * products - weights**2 * squares / 2
    largest = log_ratios.max(axis=(0, 1))
    return largest + np.log(np.exp(log_ratios - largest).mean(axis=(0, 1)))


def _whitened(signal: np.ndarray, regressors: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, ...]:
    """Undo the autocorrelation that the signal has without any expectation: along a trace, or else over trials."""
    axis = -2 if len(signal) > 1 else -1
    residuals = np.moveaxis(_residuals(signal, _basis(terms)), axis, 0)
    rho = np.vdot(residuals[1:], residuals[:-1]) / (np.vdot(residuals, residuals) or 1.0)

    def whiten(values: np.ndarray) -> np.ndarray:
        series = np.moveaxis(values, axis, 0)
        return np.moveaxis(np.concatenate([np.sqrt(1 - rho**2) * series[:1], series[1:] - rho * series[:-1]]), 0, axis)

    return whiten(signal), whiten(regressors), terms if len(signal) > 1 else whiten(terms)


def _at_every_shift(signal: np.ndarray, regressors: np.ndarray, basis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(settings, shifts) each: the residuals' inner product, and the shifted regressor's residual sum of squares.

    Both are divided by the signal's residual variance, so that sessions add up by their precision.
    """
    n_trials, signal, regressors = signal.shape[1], _residuals(signal, basis), _residuals(regressors, basis)
    precision = signal.size / (np.vdot(signal, signal) or np.inf)
    spectra = np.fft.rfft(regressors).conj()
    products = np.fft.irfft((spectra * np.fft.rfft(signal)).sum(axis=1), n_trials)
    squares = np.repeat((regressors**2).sum(axis=(1, 2))[:, None], n_trials, axis=1)
    for term in np.fft.rfft(basis):
        squares -= (np.fft.irfft(spectra * term, n_trials) ** 2).sum(axis=1)
    return precision * products, precision * squares


def _basis(terms: np.ndarray) -> np.ndarray:
    """Orthonormal rows with the same span."""
    lengths = np.linalg.norm(terms, axis=1, keepdims=True)
    _, singular_values, rows = np.linalg.svd(terms / np.where(lengths > 0, lengths, 1.0), full_matrices=False)
    return rows[singular_values > 1e-8]


def _residuals(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    left = values - values @ basis.T @ basis
    sums = [(each**2).sum(axis=(-2, -1), keepdims=True) for each in (left, values)]
    return left * (sums[0] > _NEGLIGIBLE * sums[1])
