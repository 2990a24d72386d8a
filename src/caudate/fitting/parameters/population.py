"""The population model: on the latent scale, the free parameters are a linear regression plus correlated normal noise.

Methods take the hyperparameters as `theta`: one vector, or an array with a row for each of several values.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from caudate.fitting.parameters import hyperparameters
from caudate.fitting.parameters.latent_priors import LatentPrior
from caudate.fitting.parameters.space import ParameterSpace

MIN_OVERLAP = 3
"""The subjects who must have data on both of two parameters for these to be paired, or their correlation reported."""
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(32)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()


class Term(NamedTuple):
    """A column of the design matrix: a covariate divided by its SD (`scale`), or one level against the reference."""

    column: str
    scale: float = 1.0
    level: str | None = None
    reference: str | None = None

    @property
    def name(self) -> str:
        return self.column if self.level is None else f"{self.column} {self.level} vs {self.reference}"


class Hyperparameters(NamedTuple):
    """What `theta` stands for, in terms of the free parameters' latent values. Its leading axis is kept."""

    coefficients: np.ndarray
    """(columns of the design matrix, free parameters)"""
    roots: np.ndarray
    """R such that R Rᵀ is the covariance between subjects; then, if they are nested, the same between animals."""

    @property
    def sds(self) -> np.ndarray:
        """Between subjects who, if they are nested, are of different animals."""
        return np.sqrt((self.roots**2).sum(axis=(-3, -1)))

    @property
    def correlations(self) -> np.ndarray:
        """Between parameters, over the same subjects as `sds`."""
        return (self.roots @ self.roots.mT).sum(axis=-3) / (self.sds[..., None] * self.sds[..., None, :])


@dataclass(frozen=True, eq=False)
class Population:
    space: ParameterSpace
    layout: hyperparameters.PopulationLayout
    design_matrix: np.ndarray
    """(subjects, 1 + terms + animals). The terms are centred, so that the intercept is the average subject's."""
    terms: Sequence[Term]
    has_coefficient: np.ndarray
    """(1 + terms, free parameters): whether the term is in that parameter's regression."""
    overlap: np.ndarray
    """For each pair of free parameters, how many subjects (or animals) have data on both."""
    nested_in: str | None = None
    animals: Sequence[str] = ()
    smoothing: np.ndarray | float = 0.0
    """A small covariance that `natural_parameters` and `gradient` add to that between subjects."""

    def take(self, subjects: np.ndarray | slice) -> "Population":
        return replace(self, design_matrix=self.design_matrix[subjects])

    @property
    def n_theta(self) -> int:
        n_free = len(self.space.names)
        n_correlations = self._n_levels * int((np.arange(n_free) - self.layout.blocks[:, 0]).sum())
        return len(self.layout.priors) + n_correlations + len(self.animals) * n_free

    @property
    def log_sds(self) -> slice:
        """The place of the log SDs in `theta`."""
        return slice(len(self.layout.cells), len(self.layout.priors))

    @cached_property
    def covaries(self) -> np.ndarray:
        """For each pair of free parameters, whether the model lets them covary."""
        shared, starts = np.abs(self.layout.basis), self.layout.blocks[:, 0]
        return (shared @ shared.T > 0) | (starts == starts[:, None])

    @property
    def correlated_pairs(self) -> np.ndarray:
        """The indices of each pair of free parameters whose correlation is estimated."""
        return np.argwhere(np.triu(self.covaries & (self.overlap >= MIN_OVERLAP), 1))

    def unpack(self, theta: np.ndarray) -> Hyperparameters:
        coefficients, roots = self._components(theta)
        return Hyperparameters(coefficients @ self.layout.basis.T, self.layout.basis @ roots)

    def prior(self, theta: np.ndarray) -> LatentPrior:
        """The subjects' prior under one value of the hyperparameters."""
        coefficients, roots = self.unpack(theta)
        return LatentPrior(self.design_matrix @ coefficients, roots[0])

    def posterior_mean(self, theta: np.ndarray) -> np.ndarray:
        """The mean of the rows of `theta`, averaging SDs and not their logarithms, which would shrink them."""
        mean = theta.mean(axis=0)
        mean[self.log_sds] = np.log(np.exp(theta[:, self.log_sds]).mean(axis=0))
        return mean

    def draw_subjects(self, theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The parameters of new subjects, of new animals if they are nested, with the same groups and covariates."""
        (coefficients, roots), n_free = self.unpack(theta), len(self.space.names)
        coefficients[len(self.has_coefficient) :] = rng.normal(size=(len(self.animals), n_free)) @ roots[-1].T
        noise = rng.normal(size=(len(self.design_matrix), n_free)) @ roots[0].T
        return self.space.from_latent(self.design_matrix @ coefficients + noise)

    def predictive_prior(self, theta: np.ndarray) -> LatentPrior:
        """The normal with the moments of the subjects' prior, averaged over the rows of `theta`."""
        (coefficients, roots), design = self.unpack(theta), self.design_matrix
        mean = coefficients.mean(axis=0)
        of_means = (coefficients - mean).mT @ (design.T @ design / len(design)) @ (coefficients - mean)
        covariance = (roots[:, 0] @ roots[:, 0].mT + of_means).mean(axis=0)
        return LatentPrior(design @ mean, np.linalg.cholesky(covariance * self.covaries))

    def sufficient_statistics(self, deviations: np.ndarray) -> np.ndarray:
        """(subjects, statistics, draws), from (subjects, free parameters, draws) of latent values less an origin."""
        first, second = self._pairs
        products = deviations[:, first] * deviations[:, second]
        return np.concatenate([np.ones_like(deviations[:, :1]), deviations, products], axis=1)

    def natural_parameters(self, theta: np.ndarray, origin: np.ndarray) -> np.ndarray:
        """(rows of theta, subjects, statistics). Times `sufficient_statistics`, they give the subjects' log prior."""
        (coefficients, roots), (first, second) = self.unpack(theta), self._pairs
        means, (precision, log_determinant) = self.design_matrix @ coefficients - origin, self._precision(roots[:, 0])
        linear = means @ precision
        constant = 0.5 * (log_determinant[:, None] - np.einsum("tsk,tsk->ts", linear, means))
        quadratic = (precision[:, first, second] * np.where(first == second, -0.5, -1.0))[:, None]
        return np.concatenate([constant[..., None], linear, quadratic.repeat(len(origin), axis=1)], axis=2)

    def log_hyperprior(self, theta: np.ndarray) -> np.ndarray:
        """The unnormalised log prior of each row of `theta`."""
        coefficients, roots = self._components(theta)
        return self._log_hyperprior(theta, roots, np.zeros_like(coefficients), np.zeros_like(roots))[0]

    def gradient(self, theta: np.ndarray, statistics: np.ndarray, origin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row of `theta`: its log prior, and the gradient of that plus the subjects' log prior.

        `statistics` is (rows of theta, subjects, statistics): the subjects' own, or their expectations.
        """
        (coefficients, roots), basis, (first, second) = self._components(theta), self.layout.basis, self._pairs
        n_subjects, n_free = len(self.design_matrix), len(basis)
        means = self.design_matrix @ (coefficients @ basis.T) - origin
        deviations, products = statistics[..., 1 : 1 + n_free], np.zeros((len(theta), n_free, n_free))
        products[:, first, second] = products[:, second, first] = statistics[..., 1 + n_free :].sum(axis=1)
        residuals, root = deviations - means, basis @ roots[:, 0]
        squares, precision = products - deviations.mT @ deviations + residuals.mT @ residuals, self._precision(root)[0]
        d_coefficients, d_roots = self.design_matrix.T @ residuals @ (precision @ basis), np.zeros_like(roots)
        d_roots[:, 0] = basis.T @ precision @ (squares @ precision - n_subjects * np.eye(n_free)) @ root
        return self._log_hyperprior(theta, roots, d_coefficients, d_roots)

    @property
    def _n_levels(self) -> int:
        return 2 if self.animals else 1

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, ...]:
        return np.tril(self.covaries).nonzero()

    def _precision(self, root: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of the covariance between subjects, and the log determinant of that over 2π."""
        covariance = root @ root.mT + self.smoothing
        diagonal = np.arange(root.shape[-1])
        covariance[:, diagonal, diagonal] *= 1 + 1e-12  # A correlation may round to 1.
        precision = np.linalg.inv(covariance)
        return precision, np.linalg.slogdet(precision / (2 * math.pi))[1]

    def _components(self, theta: np.ndarray) -> tuple[np.ndarray, ...]:
        """As `unpack`, for the components of the layout's basis."""
        rows, n_free = theta.reshape(-1, theta.shape[-1]), len(self.layout.basis)
        coefficients = np.zeros((len(rows), self.design_matrix.shape[1], n_free))
        roots = np.zeros((len(rows), self._n_levels, n_free, n_free))
        hyperparameters.unpack(self.layout, *map(_rows_last, (rows, coefficients, roots)))
        return tuple(each.reshape(*theta.shape[:-1], *each.shape[1:]) for each in (coefficients, roots))

    def _log_hyperprior(self, theta: np.ndarray, *arrays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gradient = np.empty_like(theta)
        value = hyperparameters.log_hyperprior(self.layout, *map(_rows_last, (theta, *arrays, gradient)))
        return np.atleast_1d(value), gradient


def _rows_last(array: np.ndarray) -> np.ndarray:
    """A view for the rules of `hyperparameters`. One row loses its axis, since scalars are faster than arrays."""
    return array[0] if len(array) == 1 else array.transpose(*range(1, array.ndim), 0)


def population_moments(space: ParameterSpace, means: np.ndarray, sds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Convert latent means and SDs to the parameters' own scales, by Gauss-Hermite quadrature."""
    values = space.from_latent(means + sds * _NODES.reshape(-1, *[1] * means.ndim))
    mean = np.tensordot(_WEIGHTS, values, 1)
    return mean, np.sqrt(np.tensordot(_WEIGHTS, (values - mean) ** 2, 1))
