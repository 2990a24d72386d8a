"""What is made of the chains: ArviZ's format, each subject's posterior, and whether they have mixed."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from caudate.core.errors import import_extra
from caudate.fitting.groups import natural_moments
from caudate.fitting.importance import INTERVAL, Posterior
from caudate.fitting.likelihood import Likelihood
from caudate.fitting.population import Population
from caudate.fitting.sampling import Chains

_WORST_R_HAT, _LEAST_ESS_FOR_A_CHAIN = 1.01, 100  # Vehtari et al. 2021.


class Mixing(NamedTuple):
    r_hat: float
    ess: float
    """The least bulk effective sample size."""
    worst: str
    divergences: int
    mixed: bool

    def describe(self) -> str:
        figures = f"R-hat at most {self.r_hat:.3f}, bulk ESS at least {self.ess:,.0f}"
        said = f"The chains have mixed: {figures}"
        if not self.mixed:
            said = f"THE CHAINS HAVE NOT MIXED: {figures}, worst in {self.worst}; ask for more draws"
        return said + (f"\n{self.divergences:,} draws diverged; raise target_accept" if self.divergences else "")


def arviz() -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
        return import_extra("arviz", "bayes")


def inference_data(likelihood: Likelihood, population: Population, chains: Chains) -> Any:
    space, (coefficients, sds) = population.space, population.unpack(chains.theta)
    values = space.values(chains.latent)
    # A slash would start a group in a netCDF file.
    variables = {name.replace("/", "_"): values[..., k] for k, name in enumerate(space.names)}
    dims = {name: ["subject"] for name in variables}
    means = natural_moments(space, coefficients[:, :, 0], sds)[0]
    of_group = {"group_mean": means, "latent_mean": coefficients[:, :, 0], "latent_sd": sds}
    variables, dims = variables | of_group, dims | {name: ["parameter"] for name in of_group}
    coords = {"subject": list(likelihood.subjects), "parameter": space.names}
    if effects := [(population.terms[place], k) for place, k in np.argwhere(population.acts[1:])]:
        variables["effect"] = chains.theta[..., len(space.names) : -len(space.names)] / [
            each.unit for each, _ in effects
        ]
        dims["effect"], coords["term"] = ["term"], [f"{term.name} on {space.names[k]}" for term, k in effects]
    data = arviz().from_dict(variables, coords=coords, dims=dims)
    data.add_groups(sample_stats=chains.stats)
    return data


def subject_summaries(population: Population, chains: Chains, approximate: Posterior) -> Posterior:
    values = population.space.values(chains.latent).reshape(-1, *chains.latent.shape[2:])
    low, high = np.quantile(values, INTERVAL, axis=0)
    return approximate._replace(mean=values.mean(axis=0), sd=values.std(axis=0), low=low, high=high)


def mixing(data: Any) -> Mixing:
    with np.errstate(invalid="ignore", divide="ignore"):
        r_hat, ess = (measure(data).to_stacked_array("each", []).to_series() for measure in (arviz().rhat, arviz().ess))
    r_hat, ess = r_hat.fillna(np.inf), ess.fillna(0)
    worst = " ".join(part for part in ess.idxmin() if isinstance(part, str))
    mixed = r_hat.max() <= _WORST_R_HAT and ess.min() >= _LEAST_ESS_FOR_A_CHAIN * data.posterior.sizes["chain"]
    return Mixing(r_hat.max(), ess.min(), worst, int(data.sample_stats["diverging"].sum()), bool(mixed))
