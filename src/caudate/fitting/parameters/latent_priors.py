"""The joint prior of each subject's latent values: a population's normal, or the fixed priors of `ml` and `map`."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from caudate.fitting.parameters.priors import log_density_of_latent, moments
from caudate.fitting.parameters.space import ParameterSpace

_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


@dataclass(frozen=True, eq=False)
class LatentPrior:
    """A prior on the latent scale, multivariate normal unless a subclass says otherwise."""

    mean: np.ndarray
    """(subjects, free parameters)"""
    root: np.ndarray
    """R such that R Rᵀ is the covariance, which all subjects share."""

    def take(self, subjects: Any) -> "LatentPrior":
        return replace(self, mean=self.mean[subjects])

    @cached_property
    def whitening(self) -> np.ndarray:
        return np.linalg.inv(self.root)

    @cached_property
    def log_determinant(self) -> float:
        """The log determinant of `root`."""
        return float(np.linalg.slogdet(self.root)[1])

    def log_density(self, mean: np.ndarray, latent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The normalised log density and its gradient. `mean` is rows of `self.mean`, shaped to match `latent`."""
        z = (latent - mean) @ self.whitening.T
        return self._log_density_of_squares(np.einsum("...k,...k->...", z, z)), -z @ self.whitening

    def log_density_of_draws(self, latent: np.ndarray) -> np.ndarray:
        """(subjects, draws), from (subjects, free parameters, draws)."""
        z = self.whitening @ (latent - self.mean[..., None])
        return self._log_density_of_squares(np.einsum("skd,skd->sd", z, z))

    def _log_density_of_squares(self, squares: np.ndarray) -> np.ndarray:
        return -0.5 * squares - (self.log_determinant + len(self.root) * _LOG_SQRT_2PI)


@dataclass(frozen=True, eq=False)
class FixedPrior(LatentPrior):
    """A parameter space's own priors, the same for all subjects. `mean` and `root` have their latent moments."""

    space: ParameterSpace
    log_normaliser: float
    modes: np.ndarray | None = None
    """(subjects, 2, free parameters): the posterior's modes on the parameters' own scales, if they are known."""

    @classmethod
    def of(cls, space: ParameterSpace, n_subjects: int) -> "FixedPrior":
        priors = zip(space.densities, space.low, space.width, strict=True)
        log_normalisers, mean, sd = np.array([moments(partial(log_density_of_latent, *each)) for each in priors]).T
        return cls(np.tile(mean, (n_subjects, 1)), np.diag(sd), space, log_normalisers.sum())

    def take(self, subjects: Any) -> "FixedPrior":
        return replace(self, mean=self.mean[subjects], modes=None if self.modes is None else self.modes[subjects])

    def log_density(self, mean: np.ndarray, latent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        space = self.space
        value, gradient = log_density_of_latent(np.array(space.densities).T, space.low, space.width, latent)
        return value.sum(axis=-1) - self.log_normaliser, gradient

    def log_density_of_draws(self, latent: np.ndarray) -> np.ndarray:
        return self.log_density(self.mean[:, None], latent.mT.astype(float))[0]
