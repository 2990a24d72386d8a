"""The true parameters of a recovery's subjects: from stated distributions, or from a fitted population."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from caudate.core.checks import check_number
from caudate.core.errors import InputError
from caudate.fitting.likelihoods.base import Likelihood
from caudate.fitting.parameters.formula import ModelFormula
from caudate.fitting.parameters.latent_priors import FixedPrior
from caudate.fitting.parameters.priors import link, log_density_of_latent, parse_prior
from caudate.fitting.parameters.space import ParameterSpace, build_space, check_within_range, default_fractions
from caudate.fitting.result import Fit

_RELATIVE_SD = 0.6
"""The latent SD of the true values, as a fraction of the default prior's."""
_RELIABILITY = 0.7
"""The true correlation between the levels of a split parameter, and between an animal's sessions."""
_LATENT_GRID = np.linspace(-5, 5, 4001)


class Truth(NamedTuple):
    stated: Mapping[str, str | float]
    """For a parameter, a distribution; for a pair such as "alpha~beta", a correlation."""
    nested_in: str | None = None
    fit: Fit | None = None
    """A hierarchical fit to the design's own data, whose population is then drawn from."""

    def draw(
        self, likelihood: Likelihood, space: ParameterSpace, n_subjects: int, rng: np.random.Generator
    ) -> pd.DataFrame:
        """A row for each subject. Stated distributions are joined by a Gaussian copula."""
        if self.fit and (population := self.fit.estimates.population):
            values = population.draw_subjects(population.posterior_mean(self.fit.estimates.theta), rng)
            return pd.DataFrame(values, columns=self.fit.space.names)[space.names]
        texts = [self.stated.get(each.name, self.stated.get(each.parameter)) for each in space.free_parameters]
        z = np.column_stack([ndtri(rng.random(n_subjects)) if each else rng.normal(size=n_subjects) for each in texts])
        if self.nested_in is not None:
            animal = pd.factorize(likelihood.covariate(self.nested_in))[0]
            z = (
                np.sqrt(1 - _RELIABILITY) * z
                + np.sqrt(_RELIABILITY) * rng.normal(size=(n_subjects, len(texts)))[animal]
            )
        z = z @ self._correlation_root(space).T
        latent = [_latent_values(likelihood, space, k, text, z[:, k]) for k, text in enumerate(texts)]
        return pd.DataFrame(space.from_latent(np.column_stack(latent)), columns=space.names)

    def varies(self, space: ParameterSpace, kept: Collection[str]) -> np.ndarray:
        """Whether each free parameter is to be drawn: those that are `kept` are not, unless they are stated."""
        stated = {name for key in self.stated for name in names_in(key)}
        return np.array(
            [each.parameter not in kept or bool({each.name, each.parameter} & stated) for each in space.free_parameters]
        )

    def _correlation_root(self, space: ParameterSpace) -> np.ndarray:
        names, parameters = np.array(space.names), np.array([each.parameter for each in space.free_parameters])
        correlations = np.where(parameters == parameters[:, None], _RELIABILITY, 0.0)
        for pair, value in self.stated.items():
            if len(both := names_in(pair)) == 2:
                named = np.outer(*[(names == name) | (parameters == name) for name in both])
                correlations[named | named.T] = check_number(f"the correlation {pair}", value, -0.999, 0.999)
        np.fill_diagonal(correlations, 1)
        if np.linalg.eigvalsh(correlations).min() < 1e-6:
            raise InputError("no population can have all the correlations in truth= at once; weaken some of them")
        return np.linalg.cholesky(correlations)


def space_of_true_values(formula: ModelFormula, likelihood: Any) -> ParameterSpace:
    """The space of a fit by this formula, but with the default priors, which set the spread of the true values."""
    options = formula.options_for(likelihood)._replace(free=formula.freed, priors={})
    return build_space(likelihood, options, flat_priors=False)[0]


def names_in(key: str) -> list[str]:
    """The one or two parameters that a key of `truth` names."""
    return [name.strip() for name in str(key).split("~", 1)]


def _latent_values(likelihood: Likelihood, space: ParameterSpace, k: int, text: object, z: np.ndarray) -> np.ndarray:
    """From standard normal `z`: by the inverse of the stated CDF, or else spread around the default."""
    if not text:
        return _latent_default(likelihood, space, k) + _RELATIVE_SD * FixedPrior.of(space, 1).root[k, k] * z
    free = space.free_parameters[k]
    density = parse_prior(free.name, text, space.low[k], space.high[k])
    check_within_range(free.name, str(text), likelihood.parameters[free.parameter], space.low[k], space.high[k])
    log_pdf = log_density_of_latent(density, space.low[k], space.width[k], _LATENT_GRID)[0]
    cumulative = np.exp(log_pdf - log_pdf.max()).cumsum()
    return np.interp(ndtr(z), cumulative / cumulative[-1], _LATENT_GRID)


def _latent_default(likelihood: Likelihood, space: ParameterSpace, k: int) -> float:
    """The parameter's default on the latent scale, kept 5% of the range from either bound."""
    fraction = default_fractions(likelihood, space)[k]
    return float(np.interp(np.clip(fraction, 0.05, 0.95), link(_LATENT_GRID)[0], _LATENT_GRID))
