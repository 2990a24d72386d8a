"""`nuts`: sampling the whole hierarchical posterior with nutpie's No-U-Turn sampler."""

import contextlib
import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from caudate.core.extras import import_extra
from caudate.fitting.estimators.empirical_bayes import PopulationEstimate
from caudate.fitting.estimators.hamiltonian import SignedSDs
from caudate.fitting.estimators.joint_density import JointDensity, normal_approximations
from caudate.fitting.likelihoods.base import Likelihood
from caudate.fitting.parameters.population import Population
from caudate.parallel.progress import progress
from caudate.parallel.threads import heartbeat, worker_count


class Chains(NamedTuple):
    theta: np.ndarray
    """(chains, draws, hyperparameters)"""
    latent: np.ndarray
    """(chains, draws, subjects, free parameters)"""
    stats: Any
    """The sampler's statistics, as an xarray Dataset."""


class SamplerOptions(NamedTuple):
    chains: int = 4
    draws: int = 1000
    tune: int = 400
    target_accept: float = 0.8


def run_chains(
    likelihood: Likelihood,
    population: Population,
    estimate: PopulationEstimate,
    options: SamplerOptions,
    seed: int,
    workers: int | None,
) -> Chains:
    """Run NUTS, starting from around the empirical Bayes `estimate`."""
    nutpie = import_extra("nutpie", "bayes")
    approximations, n_theta = normal_approximations(population, estimate), population.n_theta
    # Compile on this thread, where Ctrl-C and errors reach the user.
    density, shape = JointDensity(likelihood, population, approximations), approximations.shape[1:]

    signed = SignedSDs(population)

    def initial_position(chain_seed: int) -> np.ndarray:
        """Overdispersed relative to the posterior, as R-hat requires."""
        rng = np.random.default_rng(chain_seed)
        theta = estimate.laplace.mean + estimate.laplace.root @ rng.uniform(-2, 2, n_theta)
        return np.append(signed.positions(theta), rng.uniform(-2, 2, shape))

    n_dimensions = n_theta + math.prod(shape)
    model = nutpie.compiled_pyfunc.from_pyfunc(
        n_dimensions,
        partial(JointDensity, likelihood, population, approximations),
        lambda *seeds: lambda position: {"position": position.copy()},
        [np.dtype(float)], [(n_dimensions,)], ["position"],
        make_initial_point_fn=initial_position,
    )  # fmt: skip
    cores = min(worker_count(workers), options.chains)
    sampler = nutpie.sample(
        model, **options._asdict(), seed=seed, cores=cores, save_warmup=False, progress_bar=False, blocking=False
    )
    trace = _wait(sampler, f"Sampling {likelihood.name}")
    positions = trace.posterior["position"].to_numpy()
    latent = np.array([list(map(density.latent, chain)) for chain in positions])
    return Chains(signed.theta(positions[..., :n_theta]), latent, dataset(trace.sample_stats))


def dataset(group: Any) -> Any:
    """A group of an InferenceData or of a DataTree as an xarray Dataset. Only the second needs unwrapping."""
    return group.to_dataset() if hasattr(group, "to_dataset") else group


def _wait(sampler: Any, label: str) -> Any:
    """Returns the trace. Ctrl-C raises, where nutpie's own blocking call would return a partial trace."""
    try:
        with progress(label, None):
            while True:
                heartbeat()
                with contextlib.suppress(TimeoutError):
                    return sampler.wait(timeout=0.1)
    except KeyboardInterrupt:
        sampler.cancel()
        raise
