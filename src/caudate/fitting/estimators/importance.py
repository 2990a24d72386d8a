"""Adaptive importance sampling of each subject's posterior under a given prior.

The Laplace approximation is poor for learning models, whose posteriors are skewed, curved and sometimes bimodal.
Here it is only one component of the proposal. Another covers the prior, which keeps the weights bounded.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from caudate.fitting.estimators.batches import Arrays, subject_batches
from caudate.fitting.estimators.bfgs import batched_bfgs
from caudate.fitting.estimators.modes import Modes, laplace_covariance_root, two_highest_modes
from caudate.fitting.estimators.proposals import MixtureComponent, log_mixture_density, match_moments, standard_logistic
from caudate.fitting.estimators.screening import CANDIDATES_PER_START, climb, n_searched, screened_starts
from caudate.fitting.likelihoods.base import Likelihood
from caudate.fitting.parameters.latent_priors import FixedPrior, LatentPrior
from caudate.fitting.parameters.priors import link
from caudate.fitting.parameters.space import ParameterSpace, quasi_random_points
from caudate.parallel.threads import heartbeat, parallel_map

_BLOCKS = 16
"""Two halves times the sum of the proposal's mixture weights, and so a divisor of every number of draws."""
_MIN_EFFECTIVE_SAMPLE_SIZE = 40


class ImportanceSample(NamedTuple):
    """The draws for a batch of subjects. The prior is left out of their weights, so that any prior can be put in."""

    latent: np.ndarray
    """(subjects, free parameters, draws)"""
    log_ratio: np.ndarray
    """(subjects, draws): the log-likelihood minus the log density of the proposal."""
    modes: np.ndarray
    """(subjects, 2, free parameters): the posterior's two highest modes."""
    laplace_roots: np.ndarray
    """A root of the Laplace approximation's covariance at each of those modes."""
    mode_gap: np.ndarray
    max_log_likelihood: np.ndarray
    """The highest among the draws."""


def map_subjects(
    job: Callable[..., Arrays],
    likelihood: Likelihood,
    space: ParameterSpace,
    prior: LatentPrior,
    seed: int,
    workers: int | None,
    effort: int = 1,
) -> list[Arrays]:
    """Run `job`, which takes the arguments of `importance_sample`, on each batch of subjects in parallel.

    `effort` multiplies the number of draws.
    """
    n_subjects, n_free = prior.mean.shape
    shifts, n_draws = np.random.default_rng(seed).random((n_subjects, 3, n_free)), _n_draws(n_subjects, n_free)
    n_draws *= effort
    items = [
        (likelihood.take(batch), space, prior.take(batch), shifts[batch], n_draws)
        for batch in subject_batches(n_subjects, n_draws, workers)
    ]
    return parallel_map(partial(_apply, job), items, workers=workers, label=f"Fitting {likelihood.name}", portable=True)


def with_subject_slices(samples: list[ImportanceSample]) -> Iterator[tuple[slice, ImportanceSample]]:
    """Yield each batch's sample with the slice of the subjects that it covers."""
    stop = 0
    for sample in samples:
        heartbeat()
        start, stop = stop, stop + len(sample.latent)
        yield slice(start, stop), sample


def importance_sample(
    likelihood: Likelihood, space: ParameterSpace, prior: LatentPrior, shifts: np.ndarray, n_draws: int
) -> ImportanceSample:
    """Draw `n_draws` quasi-random points for each subject, whose three rows of `shifts` randomise the sequence.

    A subject with a low effective sample size gets 16 times the draws, cut back by systematic resampling.
    """
    sample = _sample(likelihood, space, prior, shifts, n_draws)
    sum_of_squares = (importance_weights(sample, prior)[0] ** 2).sum(axis=1)
    for subject in np.flatnonzero(sum_of_squares > 1 / _MIN_EFFECTIVE_SAMPLE_SIZE)[:, None]:
        own_prior = prior.take(subject)
        larger = _sample(likelihood.take(subject), space, own_prior, shifts[subject], 16 * n_draws)
        (weights,), log_evidence = importance_weights(larger, own_prior)
        resampled = larger.latent[..., resample(weights, n_draws)]
        log_ratio = log_evidence - own_prior.log_density_of_draws(resampled)
        for array, row in zip(sample, larger._replace(latent=resampled, log_ratio=log_ratio), strict=True):
            array[subject] = row
    return sample


def pilot_sample(
    likelihood: Likelihood, space: ParameterSpace, prior: LatentPrior, shifts: np.ndarray, n_draws: int
) -> ImportanceSample:
    """A quarter of the draws of `importance_sample`, with few starts and no check of the effective sample size."""
    return _sample(likelihood, space, prior, shifts, n_draws // (4 * _BLOCKS) * _BLOCKS, starts_each=0)


def importance_weights(sample: ImportanceSample, prior: LatentPrior) -> tuple[np.ndarray, np.ndarray]:
    """Returns each subject's normalised weights under this prior, and its log marginal likelihood."""
    return normalise(sample.log_ratio + prior.log_density_of_draws(sample.latent))


def resample(weights: np.ndarray, n_draws: int) -> np.ndarray:
    """The indices of equally weighted draws, by systematic resampling."""
    return np.searchsorted(weights.cumsum(), (np.arange(n_draws) + 0.5) / n_draws)


def _n_draws(n_subjects: int, n_free: int) -> int:
    """For each subject. Very large groups get fewer, to limit memory."""
    return _BLOCKS * (min(max(2**22 // n_subjects, 64 * n_free), 256 * n_free) // _BLOCKS)


def _sample(
    likelihood: Likelihood,
    space: ParameterSpace,
    prior: LatentPrior,
    shifts: np.ndarray,
    n_draws: int,
    starts_each: int = 2,
) -> ImportanceSample:
    """Draw in two halves, each from the prior and the Laplace approximations, and then from the other half's moments.

    A component matched to a half's own draws would take weight from just those that lie in a tail. That bias is the
    same in every subject, so a large group's intervals would miss. Each half's first draws have their own shift.
    """
    posterior, (n_subjects, _, n_free) = _StandardisedPosterior(likelihood, space, prior), shifts.shape
    subjects, block = np.arange(n_subjects), n_draws // _BLOCKS
    lattice = quasi_random_points(n_draws // 2, n_free)
    parts = [lattice[: 4 * block] + shifts[:, :1], lattice[: 4 * block] + shifts[:, 1:2], lattice + shifts[:, 2:]]
    noise = standard_logistic(np.clip(np.concatenate(parts, 1) % 1.0, 1e-9, 1 - 1e-9))
    modes = posterior.modes(noise, 4 + starts_each * n_free)
    root, second_root = (laplace_covariance_root(posterior, subjects, modes.points[:, rank], 1.5) for rank in (0, 1))
    proposal = [
        MixtureComponent(np.zeros((n_subjects, n_free)), np.broadcast_to(1.2 * np.eye(n_free), root.shape), 1),
        MixtureComponent(modes.points[:, 0], 1.05 * root, 1),
        MixtureComponent(modes.points[:, 0], 1.6 * root, 1),
        MixtureComponent(modes.points[:, 1], 1.25 * second_root, 1),
    ]
    first, second = noise.reshape(n_subjects, 2, 2, 4 * block, n_free).swapaxes(0, 1)
    draws, matched = [], []
    for half in (0, 1):
        points = np.concatenate(list(map(MixtureComponent.transform, proposal, np.split(first[:, half], 4, 1))), 1)
        draws.append((points, log_likelihood := posterior.log_likelihood(points)))
        weights = normalise(log_likelihood + posterior.log_prior(points) - log_mixture_density(proposal, points))[0]
        matched.append(MixtureComponent(*match_moments(points, weights, root), 4))
    halves = []
    for half, ((points, log_likelihood), other) in enumerate(zip(draws, matched[::-1], strict=True)):
        adapted = other.transform(second[:, half])
        points = np.concatenate([points, adapted], 1)
        log_likelihood = np.concatenate([log_likelihood, posterior.log_likelihood(adapted)], 1)
        halves.append((points, log_likelihood, log_mixture_density([*proposal, other], points)))
    points, log_likelihood, log_proposal = (np.concatenate(each, 1) for each in zip(*halves, strict=True))
    return ImportanceSample(
        latent=np.ascontiguousarray(posterior.latent(points).mT, np.float32),
        log_ratio=log_likelihood - log_proposal + prior.log_determinant,
        modes=posterior.latent(modes.points),
        laplace_roots=prior.root @ np.stack([root, second_root], axis=1),
        mode_gap=modes.gap,
        max_log_likelihood=log_likelihood.max(axis=1),
    )


def normalise(log_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's weights scaled to sum to 1, and the log of their mean before scaling."""
    largest = log_weights.max(axis=1, keepdims=True)
    weights = np.exp(log_weights - largest)
    totals = weights.sum(axis=1, keepdims=True)
    return weights / totals, (largest + np.log(totals / weights.shape[1]))[:, 0]


class _StandardisedPosterior:
    """Each subject's log posterior as an `Objective`, whose points are latent values standardised by the prior."""

    def __init__(self, likelihood: Likelihood, space: ParameterSpace, prior: LatentPrior) -> None:
        self.evaluate, self.space, self.prior = likelihood.function(space.fixed, space.free_parameters), space, prior
        self.likelihood, self.evaluate_values = (
            likelihood,
            likelihood.value_function(space.fixed, space.free_parameters),
        )

    def __call__(self, subjects: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, root = self.prior.mean[subjects], self.prior.root
        latent = mean + points @ root.T
        fraction, d_fraction = link(latent)
        evaluated = self.evaluate(subjects, self.space.low + self.space.width * fraction)
        log_prior, d_log_prior = self.prior.log_density(mean, latent)
        return evaluated[:, 0] + log_prior, (evaluated[:, 1:] * self.space.width * d_fraction + d_log_prior) @ root

    def modes(self, noise: np.ndarray, n_starts: int) -> Modes:
        n_subjects, _, n_free = noise.shape
        if self.likelihood.regressed:
            optima, values = climb(self, self.screened(noise, n_starts), 1e-4, 1.0)
        else:
            subjects = np.repeat(np.arange(n_subjects), n_starts)
            optima, values = batched_bfgs(self, subjects, 1.2 * noise[:, :n_starts].reshape(-1, n_free), 1e-4)
        return two_highest_modes(self, optima.reshape(n_subjects, -1, n_free), values.reshape(n_subjects, -1))

    def screened(self, noise: np.ndarray, n_starts: int) -> np.ndarray:
        """Starts for `climb`. Fewer are needed beside modes that are known, but the latent scale can have others."""
        space, known = self.space, None
        if isinstance(self.prior, FixedPrior) and self.prior.modes is not None:
            known, n_starts = (self.prior.modes - space.low) / space.width, 3 + n_searched(self.likelihood, space)
        fractions = link(self.latent(1.2 * noise[:, : CANDIDATES_PER_START * n_starts]))[0]
        starts = screened_starts(self.likelihood, space, fractions, lambda at: self.log_prior(self.point(at)), known)
        return self.point(starts)

    def point(self, fractions: np.ndarray) -> np.ndarray:
        """Near enough for a start, the point at these fractions of the parameters' ranges."""
        grid = np.linspace(-3, 3, 601)
        return (np.interp(fractions, link(grid)[0], grid) - self.prior.mean[:, None]) @ self.prior.whitening.T

    def latent(self, points: np.ndarray) -> np.ndarray:
        return self.prior.mean[:, None] + points @ self.prior.root.T

    def log_prior(self, points: np.ndarray) -> np.ndarray:
        return self.prior.log_density_of_draws(self.latent(points).mT)

    def log_likelihood(self, points: np.ndarray) -> np.ndarray:
        n_subjects, n_points, n_free = points.shape
        parameters = self.space.from_latent(self.latent(points)).reshape(-1, n_free)
        values = self.evaluate_values(np.repeat(np.arange(n_subjects), n_points), parameters)[:, 0]
        return np.where(np.isfinite(values), values, -1e300).reshape(n_subjects, n_points)


def _apply(job: Callable[..., Arrays], arguments: tuple[Any, ...]) -> Arrays:
    return job(*arguments)
