"""Hamiltonian Monte Carlo (Neal 2011) on the hyperparameters, for many chains at once."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from caudate.core.compile import rule
from caudate.fitting.estimators.bfgs import Objective, evaluate_finite
from caudate.fitting.parameters.population import Population
from caudate.fitting.parameters.priors import Density

_LEAPFROG_STEPS = 4
_MAX_MOMENTUM = 30.0
"""A trajectory has diverged beyond this."""


class SignedSDs:
    """Positions for a sampler, in which an SD, with either sign, stands for its logarithm in `theta`.

    Where the data allow an SD of 0, its logarithm has a long tail that chains are slow to cross. If its prior has a
    pole at 0, the position is the root of the SD whose prior has none.
    """

    def __init__(self, population: Population) -> None:
        self.log_sds, priors = population.log_sds, Density(*population.layout.priors[population.log_sds].T)
        self.indices = np.arange(population.n_theta)[self.log_sds]
        self.powers = 1 / np.where(priors.log_square, 1.0, np.minimum(1 + priors.low_power, 1.0))

    def positions(self, theta: np.ndarray) -> np.ndarray:
        positions = theta.copy()
        positions[..., self.log_sds] = np.exp(theta[..., self.log_sds] / self.powers)
        return positions

    def theta(self, positions: np.ndarray) -> np.ndarray:
        theta = positions.copy()
        take_log_sds(theta.T, self.indices, self.powers)
        return theta

    def root(self, theta: np.ndarray, root: np.ndarray) -> np.ndarray:
        """A root of the positions' covariance, to first order, from a root of the covariance around `theta`."""
        slopes = np.ones(len(theta))
        slopes[self.log_sds] = self.positions(theta)[self.log_sds] / self.powers
        return slopes[:, None] * root

    def log_jacobian(self, theta: np.ndarray) -> np.ndarray:
        """What a position's log density adds to that of its `theta`, but for a constant."""
        return theta[..., self.log_sds] @ (-1 / self.powers)

    def evaluate(
        self, density: Callable[[np.ndarray], tuple[Any, np.ndarray]], positions: np.ndarray
    ) -> tuple[Any, np.ndarray]:
        """The log density of positions and its gradient, from those of `theta`."""
        value, gradient = density(theta := self.theta(positions))
        return by_signed_sds(value, gradient.T, theta.T, positions.T, self.indices, self.powers), gradient


@rule
def take_log_sds(positions: np.ndarray, indices: np.ndarray, powers: np.ndarray) -> None:
    """Turn `SignedSDs`' positions into `theta`, in place. The first axis is the coordinates."""
    for k in range(len(indices)):
        positions[indices[k]] = powers[k] * np.log(np.abs(positions[indices[k]]))


@rule
def by_signed_sds(
    value: Any, gradient: np.ndarray, theta: np.ndarray, positions: np.ndarray, indices: np.ndarray, powers: np.ndarray
) -> Any:
    """Returns the positions' log density from that of `theta`, and converts its gradient in place."""
    for k in range(len(indices)):
        gradient[indices[k]] = (powers[k] * gradient[indices[k]] - 1) / positions[indices[k]]
        value = value - theta[indices[k]] / powers[k]
    return value


class HamiltonianChains:
    """Each chain starts at a row of `theta`, and has the same row of the objective.

    `root` is roughly that of the positions' covariance.
    """

    def __init__(
        self, objective: Objective, theta: np.ndarray, signed: SignedSDs, root: np.ndarray, rng: np.random.Generator
    ) -> None:
        self.signed, self.root, self.rng, self.step_size = signed, root, rng, 0.9 * theta.shape[1] ** -0.25
        self._evaluate = partial(signed.evaluate, partial(evaluate_finite, objective, np.arange(len(theta))))
        self.positions = signed.positions(theta)
        self.values, self.gradients = self._evaluate(self.positions)

    @property
    def theta(self) -> np.ndarray:
        return self.signed.theta(self.positions)

    def step(self) -> float:
        """One trajectory each; returns the share accepted. Some steps are small, to get out of narrow places."""
        positions, gradients, rng = self.positions, self.gradients, self.rng
        sizes, momenta = self.step_size * rng.uniform(0.3, 1.5, (len(positions), 1)), rng.normal(size=positions.shape)
        energy, stable = 0.5 * (momenta**2).sum(axis=1) - self.values, np.ones((len(positions), 1), bool)
        for _ in range(_LEAPFROG_STEPS):
            momenta = momenta + sizes / 2 * gradients @ self.root
            stable &= np.abs(momenta).max(axis=1, keepdims=True) < _MAX_MOMENTUM
            positions = np.where(stable, positions + sizes * momenta @ self.root.T, self.positions)
            values, gradients = self._evaluate(positions)
            momenta = momenta + sizes / 2 * gradients @ self.root
        with np.errstate(invalid="ignore"):
            error = 0.5 * (momenta**2).sum(axis=1) - values - energy
        accepted = stable & (error < rng.exponential(size=len(error)))[:, None]
        self.positions = np.where(accepted, positions, self.positions)
        self.gradients = np.where(accepted, gradients, self.gradients)
        self.values = np.where(accepted[:, 0], values, self.values)
        return accepted.mean()
