"""`eb`: the posterior of the population's hyperparameters, with each subject's parameters integrated out.

The aim is that of Huys et al. 2011. The integrals are by importance sampling. One sample is reweighted for every
value of the hyperparameters that is tried, so trying them needs no further evaluations of the likelihood.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from caudate.fitting.estimators.batches import concatenate_batches
from caudate.fitting.estimators.bfgs import Objective, batched_bfgs, evaluate_finite
from caudate.fitting.estimators.importance import (
    ImportanceSample,
    importance_sample,
    importance_weights,
    map_subjects,
    pilot_sample,
    with_subject_slices,
)
from caudate.fitting.estimators.marginal_posterior import MarginalPosterior, is_sparse
from caudate.fitting.estimators.population_draws import LARGE_GROUP, Normal, PopulationDraws, draw_population
from caudate.fitting.estimators.subject_posteriors import SubjectPosteriors, summarise
from caudate.fitting.likelihoods.base import Likelihood
from caudate.fitting.parameters.hyperparameters import log_normaliser
from caudate.fitting.parameters.latent_priors import LatentPrior
from caudate.fitting.parameters.population import Population

_PILOT_SUBJECTS = 100
_NORMAL_DRAWS, _DRAWS_FOR_SUBJECTS = 200, 64
_WIDENING = 2.0
_MAX_ITERATIONS = 8
_MAX_SHIFT, _MIN_SD_RATIO, _MAX_SD_RATIO = 1.0, 0.5, 1.5
"""How far samples can be reweighted. The shift is in SDs, as a root mean square over subjects."""
_MIN_SD_RATIO_IF_LARGE = 0.4
"""A large group resolves smaller SDs than its pilot, and its priors are smoothed less."""
_MIN_EFFECTIVE_SIZE = 50


class PopulationEstimate(NamedTuple):
    """The hyperparameters' posterior, and the subjects' importance samples that it rests on."""

    laplace: Normal
    draws: np.ndarray
    """(draws, hyperparameters), equally weighted."""
    subjects: SubjectPosteriors
    samples: list[ImportanceSample]
    converged: bool

    @property
    def theta(self) -> np.ndarray:
        """The posterior mean."""
        return self.draws.mean(axis=0)


class Mode(NamedTuple):
    """The mode of the hyperparameters' posterior, and what it was found from."""

    laplace: Normal
    posterior: MarginalPosterior
    samples: list[ImportanceSample]
    converged: bool


def empirical_bayes(
    likelihood: Likelihood, population: Population, seed: int, workers: int | None
) -> PopulationEstimate:
    """Find the mode of the hyperparameters' posterior, and sample around it."""
    mode = population_mode(likelihood, population, seed, workers)
    draws = draw_population(mode.posterior, mode.laplace, seed)
    converged = mode.converged and draws.effective_size >= _MIN_EFFECTIVE_SIZE
    return PopulationEstimate(
        mode.laplace, draws.theta, _subject_posteriors(population, mode, draws), mode.samples, converged
    )


def population_mode(likelihood: Likelihood, population: Population, seed: int, workers: int | None) -> Mode:
    """A pilot run, with few draws and a subset of the subjects, finds the starting point for the full run.

    Among very similar subjects the pilot can wander to SDs so small that the full run cannot leave them. A full run
    that does not converge is therefore tried again without it.
    """
    n_subjects = len(likelihood.subjects)
    n_pilot = n_subjects if population.animals else min(n_subjects, _PILOT_SUBJECTS)
    pilot = np.sort(np.random.default_rng(seed).choice(n_subjects, n_pilot, replace=False))
    wide = Normal(np.zeros(population.n_theta), np.zeros((population.n_theta,) * 2))
    guess = _iterate(pilot_sample, likelihood.take(pilot), population.take(pilot), wide, seed, workers).laplace
    mode = _iterate(importance_sample, likelihood, population, guess, seed, workers)
    if mode.converged:
        return mode
    again = _iterate(importance_sample, likelihood, population, wide, seed, workers)
    return again if again.converged else mode


def _subject_posteriors(population: Population, mode: Mode, draws: PopulationDraws) -> SubjectPosteriors:
    """Averaged over the uncertainty in the hyperparameters.

    Each subject's log evidence includes an equal part of the population's log Occam factor.
    """
    theta = draws.theta[np.linspace(0, len(draws.theta) - 1, _DRAWS_FOR_SUBJECTS).astype(int)]
    weights, prior, batches = mode.posterior.subject_weights(theta), population.prior(draws.theta.mean(axis=0)), []
    for subjects, sample in with_subject_slices(mode.samples):
        log_evidence = importance_weights(sample, prior.take(subjects))[1]
        batches.append(summarise(population.space, sample, weights[subjects], log_evidence))
    posteriors = concatenate_batches(batches)
    total = draws.log_evidence - log_normaliser(population.layout)
    share = (total - posteriors.log_evidence.sum()) / len(prior.mean)
    return posteriors._replace(log_evidence=posteriors.log_evidence + share)


def _root_given_subjects(population: Population, theta: np.ndarray) -> np.ndarray:
    """A root of the hyperparameters' covariance if the subjects' latent values were known, and typical of `theta`."""
    prior, n_free = population.prior(theta), len(population.space.names)
    sigma_points = math.sqrt(n_free) * np.hstack([prior.root, -prior.root])
    typical = population.sufficient_statistics(sigma_points[None]).mean(axis=2).repeat(len(prior.mean), axis=0)

    def objective(problems: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        statistics = np.broadcast_to(typical, (len(points), *typical.shape))
        return population.gradient(points, statistics, prior.mean)

    return _laplace_root(objective, theta, 1e-6 * np.eye(len(theta)))


def _iterate(
    sampler: Callable[..., ImportanceSample],
    likelihood: Likelihood,
    population: Population,
    guess: Normal,
    seed: int,
    workers: int | None,
) -> Mode:
    """Alternate sampling the subjects and optimising the hyperparameters, until the two agree."""
    # With few subjects for each parameter, the samples must serve a wide range of populations.
    few = len(likelihood.subjects) <= 5 * len(population.space.names)
    effort, prior = 2 if few and sampler is importance_sample else 1, covering_prior(population, guess)
    for _ in range(_MAX_ITERATIONS):
        samples, posterior = [], None  # Frees the last samples before drawing more.
        samples = map_subjects(sampler, likelihood, population.space, prior, seed, workers, effort)
        posterior = MarginalPosterior(population, prior, samples)
        guess = _laplace(posterior, guess.mean)
        previous, prior = prior, covering_prior(population, guess)
        if is_sparse(population):
            prior = _with_unresolved_variance(population, prior, previous, samples)
        if converged := _is_within_reach(prior, previous):
            break
    return Mode(guess, cast(MarginalPosterior, posterior), samples, converged)


def covering_prior(population: Population, laplace: Normal) -> LatentPrior:
    """A prior to sample the subjects under, so wide that the samples serve any population that the data allow."""
    offsets = _WIDENING * (laplace.draw(_NORMAL_DRAWS, np.random.default_rng(0)) - laplace.mean)
    offsets[:, population.log_sds] = np.log1p(np.abs(offsets[:, population.log_sds]))
    return population.predictive_prior(laplace.mean + offsets)


def _with_unresolved_variance(
    population: Population, wanted: LatentPrior, sampled: LatentPrior, samples: list[ImportanceSample]
) -> LatentPrior:
    """Widen a prior by twice the variance that the data cannot resolve: of the population, or of an animal's effects.

    Where subjects differ little, the reweighted posterior is too rough for its curvature to tell that variance.
    """
    inverses = np.linalg.inv(np.concatenate([sample.laplace_roots[:, 0] for sample in samples]))
    of_a_session = (inverses.mT @ inverses).mean(axis=0) - sampled.whitening.T @ sampled.whitening
    share = 2 / np.median(population.layout.n_sessions) if population.animals else 2 * math.sqrt(2 / len(inverses))
    root = _inverse_root(of_a_session) * math.sqrt(share)
    covariance = wanted.root @ wanted.root.T + root @ root.T * population.covaries
    return LatentPrior(wanted.mean, np.linalg.cholesky(covariance))


def _laplace(posterior: MarginalPosterior, start: np.ndarray) -> Normal:
    """The normal approximation at the mode nearest to `start`."""
    root = _root_given_subjects(posterior.population, start) * math.sqrt(len(posterior.prior.mean))

    def scaled(problems: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, gradients = posterior(problems, start + points @ root.T)
        return values, gradients @ root

    mode = start + root @ batched_bfgs(scaled, np.zeros(1, np.int64), np.zeros((1, len(start))), 1e-2)[0][0]
    return Normal(mode, _laplace_root(posterior, mode, 0.2 * _root_given_subjects(posterior.population, mode)))


def _laplace_root(objective: Objective, point: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """A root of the inverse of minus the Hessian, by differences of the gradient along each column of `steps`."""
    points = np.vstack([point, point + steps.T])
    gradients = evaluate_finite(objective, np.arange(len(points)), points)[1]
    return _inverse_root(np.linalg.solve(steps.T, gradients[:1] - gradients[1:]))


def _inverse_root(precision: np.ndarray) -> np.ndarray:
    """The symmetric root of the inverse, with no SD above 1, since no prior is much wider."""
    eigenvalues, eigenvectors = np.linalg.eigh((precision + precision.T) / 2)
    return eigenvectors / np.sqrt(np.maximum(eigenvalues, 1.0)) @ eigenvectors.T


def _is_within_reach(wanted: LatentPrior, sampled: LatentPrior) -> bool:
    """Whether samples drawn under one prior can be reweighted for another, judged along every direction."""
    shifts = (wanted.mean - sampled.mean) @ sampled.whitening.T / math.sqrt(len(sampled.mean))
    ratios = np.linalg.svd(sampled.whitening @ wanted.root, compute_uv=False)
    least = _MIN_SD_RATIO_IF_LARGE if len(sampled.mean) > LARGE_GROUP else _MIN_SD_RATIO
    return float(np.linalg.norm(shifts, 2)) < _MAX_SHIFT and least < ratios.min() <= ratios.max() < _MAX_SD_RATIO
