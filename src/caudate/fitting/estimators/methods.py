"""The four methods of `fit`, put together from the other modules here. Each returns `Estimates`."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from caudate.fitting.estimators.empirical_bayes import empirical_bayes
from caudate.fitting.estimators.group_table import population_table, sample_table
from caudate.fitting.estimators.inference_data import Mixing, diagnose_mixing, inference_data, posterior_draws
from caudate.fitting.estimators.mode_jumps import jump_between_modes
from caudate.fitting.estimators.nuts import SamplerOptions, run_chains
from caudate.fitting.estimators.point import maximise
from caudate.fitting.estimators.subject_posteriors import INTERVAL, KEPT_DRAWS, SubjectPosteriors, subject_posteriors
from caudate.fitting.likelihoods.base import Likelihood
from caudate.fitting.parameters.latent_priors import FixedPrior
from caudate.fitting.parameters.population import Population
from caudate.fitting.parameters.space import ParameterSpace

METHODS = {
    "ml": "maximum likelihood",
    "map": "the posterior's mode",
    "eb": "empirical Bayes",
    "nuts": "hierarchical sampling",
}
_MODE_GAP_TO_JUMP = 6.0
"""A second mode this far below the first, in log units, holds about a 400th of a subject's posterior."""


class Estimates(NamedTuple):
    points: np.ndarray
    """(subjects, free parameters): the optima under `ml` and `map`, and otherwise the posterior means."""
    subjects: SubjectPosteriors
    group: pd.DataFrame
    population: Population | None = None
    theta: np.ndarray = np.empty((0, 0))
    """Draws of the population's hyperparameters."""
    converged: bool = True
    inference_data: Any = None
    mixing: Mixing | None = None

    @property
    def draws(self) -> np.ndarray:
        """(draws, subjects, free parameters): the values that predictions are averaged over.

        An optimum is used alone. A posterior mean is not, since it can lie off a curved ridge or between two modes.
        """
        return self.points[None] if self.population is None else self.subjects.draws.swapaxes(0, 1)


def estimate_separately(
    likelihood: Likelihood, space: ParameterSpace, identified: np.ndarray, n_starts: int, seed: int, workers: int | None
) -> Estimates:
    """`ml` and `map`, which differ only in the space's priors. Each interval is widened to include the optimum."""
    points, mode_gap, second = maximise(likelihood, space, n_starts, workers)
    prior = replace(FixedPrior.of(space, len(points)), modes=np.stack([points, second], axis=1))
    subjects = subject_posteriors(likelihood, space, prior, seed, workers)
    low, high = np.minimum(subjects.low, points), np.maximum(subjects.high, points)
    group = sample_table(space, np.where(identified, points, np.nan))
    return Estimates(points, subjects._replace(low=low, high=high, mode_gap=mode_gap), group)


def estimate_by_empirical_bayes(
    likelihood: Likelihood, population: Population, seed: int, workers: int | None
) -> Estimates:
    estimate = empirical_bayes(likelihood, population, seed, workers)
    subjects = estimate.subjects
    group = population_table(population, estimate.draws)
    return Estimates(subjects.mean, subjects, group, population, estimate.draws, estimate.converged)


def estimate_by_nuts(
    likelihood: Likelihood, population: Population, options: SamplerOptions, seed: int, workers: int | None
) -> Estimates:
    """`nuts`. Empirical Bayes runs first, and supplies the starting points, marginal likelihoods and mode gaps."""
    estimate = empirical_bayes(likelihood, population, seed, workers)
    subjects = estimate.subjects
    chains = run_chains(likelihood, population, estimate, options, seed, workers)
    mixing = None
    if not (subjects.mode_gap < _MODE_GAP_TO_JUMP).any():
        mixing = diagnose_mixing(posterior_draws(likelihood, population, chains), chains.stats)
    if mixing is None or not mixing.mixed:
        chains, mixing = jump_between_modes(likelihood, population, estimate, chains, seed), None
    values = population.space.from_latent(chains.latent).reshape(-1, *chains.latent.shape[2:])
    low, high = np.quantile(values, INTERVAL, axis=0)
    kept = values[np.linspace(0, len(values) - 1, KEPT_DRAWS).astype(int)].swapaxes(0, 1)
    subjects = subjects._replace(mean=values.mean(axis=0), sd=values.std(axis=0), low=low, high=high, draws=kept)
    del values  # It is as large as the draws, which are about to be built.
    draws = posterior_draws(likelihood, population, chains)
    theta = chains.theta.reshape(-1, population.n_theta)
    data, mixing = inference_data(draws, chains.stats), mixing or diagnose_mixing(draws, chains.stats)
    return Estimates(
        subjects.mean, subjects, population_table(population, theta), population, theta, True, data, mixing
    )
