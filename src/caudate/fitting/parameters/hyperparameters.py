"""The population's hyperparameters: how the vector `theta` encodes them, and their prior, for `eb` and `nuts` alike.

`theta` holds the regression coefficients, the log SDs, the correlations, and last each animal's effects. There is a
covariance between the subjects and, if these are sessions nested in animals, a second one between the animals.

The rules take floats in compiled code. In NumPy, every array but the layout's may have a last axis of many values.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from caudate.core.compile import rule
from caudate.fitting.parameters.priors import log_density, log_density_of_latent, log_density_of_log_sd, moments

_PRECISION_OF_A_SESSION = 4.0
"""Roughly what one session tells of its animal's latent values. It affects efficiency, and not the posterior."""


class PopulationLayout(NamedTuple):
    cells: np.ndarray
    """Each coefficient's term and free parameter. The intercepts come first."""
    basis: np.ndarray
    """Orthonormal columns, the components that vary: a parameter, or a split one's average and its contrasts."""
    priors: np.ndarray
    """The fields of a `Density` in each row, for each coefficient and then each SD."""
    low: np.ndarray
    width: np.ndarray
    blocks: np.ndarray
    """For each component, the start and stop of the range of components that are correlated with it."""
    lkj: float
    """The shape of the correlations' prior (Lewandowski, Kurowicka and Joe 2009)."""
    n_sessions: np.ndarray
    """Of each animal. It is empty if nothing is nested."""


@rule
def unpack(layout: PopulationLayout, theta: Any, coefficients: Any, roots: Any) -> None:
    """Fill arrays of zeros: the components' coefficients, and the Cholesky factor of each of their covariances.

    The animals' effects are the last rows of `coefficients`. Row k of a factor is the SD times a unit vector along
    (sinh y₁, ..., sinh yₖ, 1), so that a single correlation is tanh y.
    """
    n_free, n_cells, at = len(layout.basis), len(layout.cells), len(layout.priors)
    for j in range(n_cells):
        for k in range(n_free):
            if layout.basis[layout.cells[j, 1], k] != 0:
                coefficients[layout.cells[j, 0], k] += layout.basis[layout.cells[j, 1], k] * theta[j]
    for level in range(len(roots)):
        for k in range(n_free):
            start, squares = layout.blocks[k, 0], 1.0
            for j in range(start, k):
                roots[level, k, j] = np.sinh(theta[at + j - start])
                squares += roots[level, k, j] ** 2
            roots[level, k, k] = np.exp(theta[n_cells + level * n_free + k]) / np.sqrt(squares)
            for j in range(start, k):
                roots[level, k, j] *= roots[level, k, k]
            at += k - start
    for animal in range(len(layout.n_sessions)):
        effects = coefficients[animal - len(layout.n_sessions)]
        _standardised_effects(layout.n_sessions[animal], theta[at + animal * n_free :], roots[1], effects)
        for k in range(n_free - 1, -1, -1):
            effects[k] = _expected_effect(roots[1], effects, k) + roots[1, k, k] * effects[k]


@rule
def log_hyperprior(
    layout: PopulationLayout, theta: Any, roots: Any, d_coefficients: Any, d_roots: Any, gradient: Any
) -> Any:
    """The unnormalised log prior of `theta`.

    `d_coefficients` and `d_roots` are the derivatives of the subjects' log density by what `unpack` gave, and are
    overwritten. `gradient` is filled with the derivatives by `theta` of the sum of the two log densities.
    """
    n_free, n_cells, at = len(layout.basis), len(layout.cells), len(layout.priors)
    total, n_animals = 0.0, len(layout.n_sessions)
    for animal in range(n_animals):
        start, n_sessions = (animal - n_animals) * n_free, layout.n_sessions[animal]
        d_effects = d_coefficients[animal - n_animals]
        total += _log_prior_of_animal(n_sessions, theta[start:], roots[1], d_effects, d_roots[1], gradient[start:])
    for j in range(n_cells):
        if j < n_free:
            value, gradient[j] = log_density_of_latent(layout.priors[j], layout.low[j], layout.width[j], theta[j])
        else:
            value, gradient[j] = log_density(layout.priors[j], theta[j])
        total += value
        for k in range(n_free):
            if layout.basis[layout.cells[j, 1], k] != 0:
                gradient[j] += layout.basis[layout.cells[j, 1], k] * d_coefficients[layout.cells[j, 0], k]
    for level in range(len(roots)):
        for k in range(n_free):
            index, start, diagonal = n_cells + level * n_free + k, layout.blocks[k, 0], roots[level, k, k]
            power = layout.blocks[k, 1] - start + 2.0 * layout.lkj - 1.0  # A row's density is (diagonal / SD) ** power.
            d_log_sd = d_roots[level, k, k] * diagonal
            for j in range(start, k):
                d_log_sd += d_roots[level, k, j] * roots[level, k, j]
            value, d_value = log_density_of_log_sd(layout.priors[index], theta[index])
            gradient[index], log_ratio = d_value + d_log_sd, np.log(diagonal) - theta[index]
            total += value + power * log_ratio
            for j in range(start, k):
                sinh, cosh = roots[level, k, j] / diagonal, np.cosh(theta[at + j - start])
                d_sinh = d_roots[level, k, j] * diagonal - (d_log_sd + power) * sinh * np.exp(2.0 * log_ratio)
                gradient[at + j - start] = d_sinh * cosh + sinh / cosh
                total += np.log(cosh)
            at += k - start
    return total


@rule
def _standardised_effects(n_sessions: float, own: Any, root: Any, standardised: Any) -> None:
    """From an animal's `own` part of `theta`, the standard normal values that `root` turns into its effects.

    That part is about standard normal in the posterior, whether the sessions say much or little, so no funnel forms.
    """
    precision = _PRECISION_OF_A_SESSION * n_sessions
    for k in range(len(root)):
        shrinkage = 1.0 / np.sqrt(1.0 + precision * root[k, k] ** 2)
        pull = precision * root[k, k] * shrinkage**2
        standardised[k] = own[k] * shrinkage - pull * _expected_effect(root, standardised, k)


@rule
def _expected_effect(root: Any, standardised: Any, k: int) -> Any:
    """The expected effect on component k, given those on the earlier components."""
    total = 0.0
    for j in range(k):
        total += root[k, j] * standardised[j]
    return total


@rule
def _log_prior_of_animal(n_sessions: float, own: Any, root: Any, d_effects: Any, d_root: Any, gradient: Any) -> Any:
    """`gradient` is the animal's own part. It holds each standardised effect until that is no longer needed."""
    _standardised_effects(n_sessions, own, root, gradient)
    precision, total = _PRECISION_OF_A_SESSION * n_sessions, 0.0
    for k in range(len(root) - 1, -1, -1):
        shrinkage = 1.0 / np.sqrt(1.0 + precision * root[k, k] ** 2)
        pull, d_standardised = precision * root[k, k] * shrinkage**2, -gradient[k]
        for i in range(k, len(root)):
            d_standardised += d_effects[i] * root[i, k]
        d_pull = precision * shrinkage**2 - 2.0 * pull * pull
        slope = own[k] * shrinkage * pull + d_pull * _expected_effect(root, gradient, k)
        d_root[k, k] += d_effects[k] * gradient[k] - d_standardised * slope - pull
        d_effects[k] -= d_standardised * pull
        for j in range(k):
            d_root[k, j] += d_effects[k] * gradient[j]
        total += np.log(shrinkage) - 0.5 * gradient[k] ** 2
        gradient[k] = d_standardised * shrinkage
    return total


def log_normaliser(layout: PopulationLayout) -> float:
    """The logarithm of the integral of the prior that `log_hyperprior` gives."""
    n_free, n_cells, priors = len(layout.basis), len(layout.cells), layout.priors
    intercepts = zip(priors, layout.low, layout.width, strict=False)
    total = sum(moments(partial(log_density_of_latent, *each))[0] for each in intercepts)
    total += sum(moments(partial(log_density, each), -20, 20)[0] for each in priors[n_free:n_cells])
    total += sum(moments(partial(log_density_of_log_sd, each), -35, 5)[0] for each in priors[n_cells:])
    for k, (start, stop) in enumerate(layout.blocks.tolist()):  # Each row's sinh y has a multivariate t density.
        half, rank = (stop - start - 1) / 2 + layout.lkj, (k - start) / 2
        of_row = rank * math.log(math.pi) + math.lgamma(half - rank) - math.lgamma(half)
        total += of_row * (len(priors) - n_cells) / n_free
    return total + len(layout.n_sessions) * n_free * math.log(2 * math.pi) / 2
