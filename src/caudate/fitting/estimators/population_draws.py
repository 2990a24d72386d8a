"""Draws from the hyperparameters' posterior, which Laplace's method describes well only in a large group.

For a few hyperparameters this is adaptive multiple importance sampling (Cornuet, Marin, Mira and Robert 2012), and for
many it is Hamiltonian Monte Carlo. Neither evaluates the model's likelihood again.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from caudate.fitting.estimators.hamiltonian import HamiltonianChains, SignedSDs
from caudate.fitting.estimators.importance import normalise, resample
from caudate.fitting.estimators.marginal_posterior import MarginalPosterior
from caudate.fitting.estimators.proposals import MixtureComponent, log_mixture_density, match_moments, standard_logistic
from caudate.fitting.parameters.space import quasi_random_points

_MIN_SAMPLE_SIZE = 100
_MAX_FOR_IMPORTANCE_SAMPLING = 10
_MAX_ROUNDS, _KEPT_DRAWS = 6, 1000
_DRAWS_PER_ROUND, _TARGET_SAMPLE_SIZE = 56, 64
"""For each hyperparameter."""
_WIDENING = 1.15
"""Of each proposal. One that merely matches the moments found so far never finds the tails."""
_CHAINS, _WARM_UP, _DRAWS_PER_CHAIN, _MAX_ROUNDS_OF_CHAINS = 32, 6, 12, 3
_TARGET_ACCEPTANCE = 0.75
LARGE_GROUP = 400
_TEST_DRAWS, _MAX_LOG_RATIO_SD = 48, 0.2
"""Laplace's approximation is used if the log of its ratio to the posterior varies no more than this. A 90% interval
that is off centre by so many SDs covers 89%."""


class Normal(NamedTuple):
    """An approximation to the hyperparameters' posterior."""

    mean: np.ndarray
    root: np.ndarray
    """R such that R Rᵀ is the covariance."""

    def draw(self, n_draws: int, rng: np.random.Generator) -> np.ndarray:
        """In antithetic pairs."""
        noise = rng.normal(size=(n_draws // 2, len(self.mean)))
        return self.mean + np.vstack([noise, -noise]) @ self.root.T

    def log_density(self, theta: np.ndarray) -> np.ndarray:
        z = np.linalg.solve(self.root, (theta - self.mean).T)
        return -0.5 * (z * z + math.log(2 * math.pi)).sum(axis=0) - np.linalg.slogdet(self.root)[1]


class PopulationDraws(NamedTuple):
    theta: np.ndarray
    """(draws, hyperparameters), equally weighted."""
    log_evidence: float
    """Of all the data, but for the normalising constant of the hyperprior."""
    effective_size: float


def draw_population(posterior: MarginalPosterior, guess: Normal, seed: int) -> PopulationDraws:
    """`guess` is Laplace's approximation."""
    rng = np.random.default_rng(seed)
    if len(posterior.prior.mean) > LARGE_GROUP:
        trial = guess.draw(_TEST_DRAWS, rng)
        ratios = posterior.log_density(trial) - guess.log_density(trial)
        if np.isfinite(ratios).all() and ratios.std() <= _MAX_LOG_RATIO_SD:
            return PopulationDraws(guess.draw(_KEPT_DRAWS, rng), float(normalise(ratios[None])[1][0]), _KEPT_DRAWS)
    if len(guess.mean) <= _MAX_FOR_IMPORTANCE_SAMPLING:
        draws = _importance_sample(posterior, guess.draw(_KEPT_DRAWS, rng), rng)
        if draws.effective_size >= _MIN_SAMPLE_SIZE:
            return draws
    return _run_chains(posterior, guess, rng)


def _run_chains(posterior: MarginalPosterior, guess: Normal, rng: np.random.Generator) -> PopulationDraws:
    """The chains start at the more probable half of some draws from `guess`, and run until they have enough draws."""
    signed, trial = SignedSDs(posterior.population), guess.draw(4 * _CHAINS, rng)
    trial_ratios = posterior.log_density(trial) - guess.log_density(trial)
    starts, root = trial[np.argsort(-trial_ratios)[: 2 * _CHAINS : 2]], signed.root(*guess)
    chains = HamiltonianChains(posterior, starts, signed, root, rng)
    for _ in range(_WARM_UP):
        chains.step_size *= math.exp(chains.step() - _TARGET_ACCEPTANCE)
    draws, ratios = [], []
    for _ in range(_MAX_ROUNDS_OF_CHAINS):
        for _ in range(_DRAWS_PER_CHAIN):
            chains.step()
            draws.append(theta := chains.theta)
            ratios.append(chains.values - signed.log_jacobian(theta) - guess.log_density(theta))
        positions = signed.positions(np.array(draws))
        sizes = _CHAINS * positions.var(axis=(0, 1)) / positions.mean(axis=0).var(axis=0, ddof=1)
        if (effective_size := float(np.quantile(sizes, 0.1))) >= _MIN_SAMPLE_SIZE:
            break
        covariance = effective_size * np.cov(np.concatenate(positions).T) + len(root) * root @ root.T
        chains.root = np.linalg.cholesky(covariance / (effective_size + len(root)))
    # Meng and Wong's (1996) geometric bridge between the posterior and the guess.
    there, back = (logsumexp(each / 2) - math.log(each.size) for each in (trial_ratios, -np.array(ratios)))
    return PopulationDraws(np.concatenate(draws), float(there - back), effective_size)


def _importance_sample(posterior: MarginalPosterior, guess: np.ndarray, rng: np.random.Generator) -> PopulationDraws:
    """Add rounds of draws until there are enough. They have the SDs' square roots, whose posteriors are less skewed."""
    sds, n_theta = posterior.population.log_sds, guess.shape[1]
    lattice = quasi_random_points(_DRAWS_PER_ROUND * n_theta, n_theta)[None]
    guess[:, sds] = np.exp(guess[:, sds] / 2)
    mean, root = guess.mean(axis=0)[None], 1.1 * np.linalg.cholesky(np.cov(guess.T))[None]
    proposals: list[MixtureComponent] = []
    points, thetas, log_posterior = np.empty((1, 0, n_theta)), np.empty((0, n_theta)), np.empty(0)
    for _ in range(_MAX_ROUNDS):
        proposals.append(MixtureComponent(mean, _WIDENING * root, 1))
        new = proposals[-1].transform(standard_logistic(np.clip((lattice + rng.random(n_theta)) % 1.0, 1e-9, 1 - 1e-9)))
        theta, roots = new[0].copy(), new[0, :, sds]
        theta[:, sds] = 2 * np.log(np.maximum(roots, 1e-6))
        log_jacobian = np.where(roots > 1e-6, math.log(2) - theta[:, sds] / 2, -np.inf).sum(axis=1)
        points, thetas = np.concatenate([points, new], axis=1), np.vstack([thetas, theta])
        log_posterior = np.append(log_posterior, posterior.log_density(theta) + log_jacobian)
        weights, log_evidence = normalise(log_posterior - log_mixture_density(proposals, points))
        # Truncating the weights (Ionides 2008) keeps one lucky draw from taking over.
        weights = np.minimum(weights, weights.size**-0.5)
        weights /= weights.sum()
        if (effective_size := 1 / (weights**2).sum()) >= _TARGET_SAMPLE_SIZE * n_theta:
            break
        mean, root = match_moments(points, weights, root)
    return PopulationDraws(thetas[resample(weights[0], _KEPT_DRAWS)], float(log_evidence[0]), effective_size)
