"""The joint log posterior of the hyperparameters and all subjects, with its gradient, in the form that NUTS samples.

A position is `theta` with signed SDs, then a number z for each subject and component. The component's latent value is
mean + SD × z, with the mean and SD that it would have, given `theta` and the earlier components, if the subject's
likelihood were normal. This partial non-centring (Papaspiliopoulos, Roberts and Sköld 2007) is non-centred where the
data are weak and centred where they are strong. It is only a change of variables, so the posterior stays exact.
"""

import math

import numpy as np

from caudate.core.compile import kernel
from caudate.core.compile.decorators import prepared
from caudate.fitting.estimators.empirical_bayes import PopulationEstimate
from caudate.fitting.estimators.hamiltonian import SignedSDs, by_signed_sds, take_log_sds
from caudate.fitting.estimators.importance import importance_weights, with_subject_slices
from caudate.fitting.likelihoods.base import Likelihood
from caudate.fitting.parameters.hyperparameters import PopulationLayout, log_hyperprior, unpack
from caudate.fitting.parameters.population import Population
from caudate.fitting.parameters.priors import link

# The first axis of `work`: what `_forward` saves for `_backward`, then a derivative.
_COMPONENT, _STANDARDISED, _SD, _LATENT, _D_PARAMETER, _D_STANDARDISED = range(6)
_PRECISION_DISCOUNT = 0.7
"""The normal approximations understate the likelihoods' precision, since the real tails are heavier."""


def normal_approximations(population: Population, estimate: PopulationEstimate) -> np.ndarray:
    """(2, subjects, components): the precision, and precision × mean, of a normal that fits each likelihood."""
    prior, basis = population.prior(estimate.theta), population.layout.basis
    prior_mean, prior_precision = prior.mean @ basis, 1 / ((basis.T @ prior.root) ** 2).sum(axis=1)
    approximations = np.empty((2, *prior.mean.shape))
    for subjects, sample in with_subject_slices(estimate.samples):
        weights, components = importance_weights(sample, prior.take(subjects))[0][..., None], basis.T @ sample.latent
        mean = (components @ weights)[..., 0]
        variance = ((components - mean[..., None]) ** 2 @ weights)[..., 0]
        precision = _PRECISION_DISCOUNT * np.clip(1 / variance - prior_precision, 0, 1e6)
        approximations[:, subjects] = precision, precision * mean + (mean - prior_mean[subjects]) * prior_precision
    return approximations


class JointDensity:
    """A function from a position to its log density and gradient. Each thread needs its own."""

    def __init__(self, likelihood: Likelihood, population: Population, approximations: np.ndarray) -> None:
        space, design_matrix, shape = population.space, population.design_matrix.copy(), approximations.shape[1:]
        self.evaluate, self.subjects = likelihood.function(space.fixed, space.free_parameters), np.arange(shape[0])
        self.work, self.points = np.zeros((6, *shape)), np.empty(shape)
        # Each of these has the values, then the derivatives by them.
        coefficients, roots = (np.zeros((2, *each.shape)) for each in population.unpack(np.zeros(population.n_theta)))
        signed, theta = SignedSDs(population), np.empty(population.n_theta)
        self.arrays = (*population.layout, *approximations, design_matrix, coefficients, roots, self.work)
        self.arrays += (theta, signed.indices, signed.powers)
        position = np.zeros(population.n_theta + self.points.size)
        self.forward = prepared(_forward, position, self.points, self.arrays)
        self.backward = prepared(_backward, position, self.points, position, self.arrays)

    def __call__(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        gradient = np.empty(len(position))
        self.forward(position, self.points, self.arrays)
        return self.backward(position, self.evaluate(self.subjects, self.points), gradient, self.arrays), gradient

    def latent(self, position: np.ndarray) -> np.ndarray:
        """(subjects, free parameters)"""
        self.forward(position, self.points, self.arrays)
        return self.work[_LATENT].copy()


@kernel
def _forward(position: np.ndarray, points: np.ndarray, arrays: tuple) -> None:
    """Fill `points` with the subjects' parameters."""
    precision, precision_mean, design_matrix, coefficients, roots, work, theta, log_sds, powers = arrays[8:]
    layout, (n_subjects, n_free), n_theta = PopulationLayout(*arrays[:8]), points.shape, len(theta)
    for k in range(n_theta):
        theta[k] = position[k]
    take_log_sds(theta, log_sds, powers)
    coefficients.fill(0.0)
    roots.fill(0.0)
    unpack(layout, theta, coefficients[0], roots[0])
    for i in range(n_subjects):
        for k in range(n_free):
            prior_mean, prior_sd = 0.0, roots[0, 0, k, k]
            for term in range(design_matrix.shape[1]):
                prior_mean += design_matrix[i, term] * coefficients[0, term, k]
            for j in range(k):
                prior_mean += roots[0, 0, k, j] * work[_STANDARDISED, i, j]
            sd = 1.0 / math.sqrt(precision[i, k] + prior_sd**-2)
            deviation = sd * (
                (precision_mean[i, k] - precision[i, k] * prior_mean) * sd + position[n_theta + i * n_free + k]
            )
            work[_COMPONENT, i, k], work[_STANDARDISED, i, k] = prior_mean + deviation, deviation / prior_sd
            work[_SD, i, k] = sd
        for k in range(n_free):
            latent = 0.0
            for j in range(n_free):
                latent += layout.basis[k, j] * work[_COMPONENT, i, j]
            fraction, d_fraction = link(latent)
            points[i, k] = layout.low[k] + layout.width[k] * fraction
            work[_LATENT, i, k], work[_D_PARAMETER, i, k] = latent, d_fraction * layout.width[k]


@kernel
def _backward(position: np.ndarray, evaluated: np.ndarray, gradient: np.ndarray, arrays: tuple) -> float:
    """Returns the log density, and fills `gradient` by the chain rule through `_forward`.

    `evaluated` has each subject's log-likelihood, then its gradient.
    """
    precision, _, design_matrix, coefficients, roots, work, theta, log_sds, powers = arrays[8:]
    layout, (n_subjects, n_free), n_theta, total = PopulationLayout(*arrays[:8]), precision.shape, len(theta), 0.0
    for i in range(n_subjects):
        sd_ratio = 1.0  # The Jacobian times the prior's normalising factor.
        for k in range(n_free):
            work[_D_STANDARDISED, i, k] = -work[_STANDARDISED, i, k]
        for k in range(n_free - 1, -1, -1):
            d_component = 0.0
            for j in range(n_free):
                d_component += evaluated[i, 1 + j] * work[_D_PARAMETER, i, j] * layout.basis[j, k]
            index, prior_sd, sd = n_theta + i * n_free + k, roots[0, 0, k, k], work[_SD, i, k]
            standardised, d_standardised = work[_STANDARDISED, i, k], work[_D_STANDARDISED, i, k]
            d_deviation, share = d_component + d_standardised / prior_sd, (sd / prior_sd) ** 2
            d_prior_mean = d_component - d_deviation * (1.0 - share)
            d_log_sd = d_deviation * (2.0 * standardised * prior_sd - position[index] * sd) + 1.0
            roots[1, 0, k, k] += (d_log_sd * share - d_standardised * standardised - 1.0) / prior_sd
            gradient[index] = d_deviation * sd
            for term in range(design_matrix.shape[1]):
                coefficients[1, term, k] += design_matrix[i, term] * d_prior_mean
            for j in range(k):
                roots[1, 0, k, j] += d_prior_mean * work[_STANDARDISED, i, j]
                work[_D_STANDARDISED, i, j] += d_prior_mean * roots[0, 0, k, j]
            total, sd_ratio = total - 0.5 * standardised * standardised, sd_ratio * sd / prior_sd
        total += evaluated[i, 0] + math.log(sd_ratio)
    total += log_hyperprior(layout, theta, roots[0], coefficients[1], roots[1], gradient[:n_theta])
    return by_signed_sds(total, gradient, theta, position, log_sds, powers)
