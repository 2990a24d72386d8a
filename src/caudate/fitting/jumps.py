"""Moves between a subject's two modes, which a Hamiltonian chain crosses too seldom to weigh them rightly.

Every draw takes further Metropolis steps: such subjects leap, and the population follows. Each step keeps the
posterior as it is, so the draws stay valid, and all of them move at once.
"""

import numpy as np

from caudate.core.parallel import heartbeat
from caudate.fitting.empirical import Empirical
from caudate.fitting.importance import Component, log_mixture, logistic
from caudate.fitting.likelihood import Likelihood
from caudate.fitting.population import Population
from caudate.fitting.sampling import Chains

_FEWEST_SWEEPS, _MOST_SWEEPS = 3, 60
_POPULATION_STEPS = 4
_WORTH_A_LEAP = 6.0


def with_jumps(likelihood: Likelihood, population: Population, found: Empirical, chains: Chains, seed: int) -> Chains:
    gap, modes, roots = (
        np.concatenate([getattr(each, name) for each in found.draws]) for name in ("gap", "modes", "roots")
    )
    who = np.flatnonzero(gap < _WORTH_A_LEAP)
    if not len(who):
        return chains
    rng, space = np.random.default_rng(seed), population.space
    theta, latent = (each.reshape(-1, *each.shape[2:]).copy() for each in chains[:2])
    score = likelihood.scorer(space.fixed, space.unknowns)
    mixture = [Component(modes[who, rank], 1.3 * roots[who, rank], 1) for rank in (0, 1)]

    def log_ratio(points: np.ndarray) -> np.ndarray:
        """Of the likelihood to the proposal, for (leapers, draws, unknowns)."""
        scores = score(np.repeat(who, len(theta)), space.values(points).reshape(-1, points.shape[2]))
        with np.errstate(divide="ignore"):
            return scores[:, 0].reshape(points.shape[:2]) - log_mixture(mixture, points)

    here = latent[:, who].swapaxes(0, 1)
    ratio = log_ratio(here)
    for sweep in range(_MOST_SWEEPS):
        heartbeat()
        noise = logistic(rng.random(here.shape))
        there = np.where(rng.random((*ratio.shape, 1)) < 0.5, *(each.place(noise) for each in mixture))
        coefficients, sds = population.unpack(theta)
        centre, proposed = (population.design[who] @ coefficients).swapaxes(0, 1), log_ratio(there)
        change = proposed - ratio + 0.5 * (((here - centre) ** 2 - (there - centre) ** 2) / sds**2).sum(axis=2)
        taken = -rng.exponential(size=change.shape) < change
        here, ratio = np.where(taken[..., None], there, here), np.where(taken, proposed, ratio)
        latent[:, who] = here.swapaxes(0, 1)
        theta = _follow(population, found.theta, theta, latent, rng)
        if sweep >= _FEWEST_SWEEPS and not _lingers(mixture[0].density(here) > mixture[1].density(here)):
            break
    return chains._replace(theta=theta.reshape(chains.theta.shape), latent=latent.reshape(chains.latent.shape))


def _lingers(in_first: np.ndarray) -> bool:
    """Whether the mode that some subject is in still foretells its mode many draws later."""
    side = in_first - in_first.mean(axis=1, keepdims=True)
    lagged = np.mean([(side[:, lag:] * side[:, :-lag]).mean(axis=1) for lag in range(10, 20)], axis=0)
    return bool((lagged > 0.01 * side.var(axis=1) + 0.0005).any())


def _follow(
    population: Population, typical: np.ndarray, theta: np.ndarray, latent: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Random-walk steps for the population. Given the subjects, each unknown's part is independent of the rest."""
    design, owners, (n_subjects, size) = population.design, population.owners, latent.shape[1:]
    squares, products, gram = (latent**2).sum(axis=1), design.T @ latent, design.T @ design
    steps = np.append(population.unpack(typical)[1][owners[:-size]], np.full(size, 0.7)) * 1.5 / np.sqrt(n_subjects)

    def log_density(theta: np.ndarray) -> np.ndarray:
        coefficients, sds = population.unpack(theta)
        residual = squares + (coefficients * (gram @ coefficients - 2 * products)).sum(axis=1)
        log_prior = population.log_prior(theta)[0] @ np.eye(size)[owners]
        return log_prior - n_subjects * np.log(sds) - 0.5 * residual / sds**2

    height = log_density(theta)
    for _ in range(_POPULATION_STEPS):
        proposed = theta + steps * rng.normal(size=theta.shape)
        new_height = log_density(proposed)
        taken = -rng.exponential(size=height.shape) < new_height - height
        theta, height = np.where(taken[:, owners], proposed, theta), np.where(taken, new_height, height)
    return theta
