"""A last step after NUTS, whose chains cross too seldom between a subject's modes, or between wide and narrow SDs.

It is ensemble MCMC (Neal 2011). In each draw, a subject's latent values are joined by a pool of fresh ones from a
fixed proposal. The hyperparameters then move with the subjects summed out over these ensembles, and each subject picks
one member. That leaves the posterior invariant, so the draws stay valid. Only neighbouring draws share a pool, so its
noise shows as autocorrelation, and the effective sample sizes count it.
"""

import numpy as np

from caudate.fitting.estimators.empirical_bayes import PopulationEstimate, covering_prior
from caudate.fitting.estimators.hamiltonian import HamiltonianChains, SignedSDs
from caudate.fitting.estimators.importance import importance_weights, with_subject_slices
from caudate.fitting.estimators.marginal_posterior import weighting_parameters, weighting_statistics
from caudate.fitting.estimators.nuts import Chains
from caudate.fitting.estimators.proposals import MixtureComponent, log_mixture_density, match_moments, standard_logistic
from caudate.fitting.likelihoods.base import Likelihood
from caudate.fitting.parameters.population import Population
from caudate.parallel.threads import heartbeat

_DRAWS_PER_POOL, _TRAJECTORIES = 16, 5
_MEMBERS_PER_PARAMETER, _MAX_POOL_SIZE = 64, 256
_VALUES_AT_ONCE = 2**17


def jump_between_modes(
    likelihood: Likelihood, population: Population, estimate: PopulationEstimate, chains: Chains, seed: int
) -> Chains:
    """Returns the chains after that step."""
    rng, proposal = np.random.default_rng(seed), _Proposal(likelihood, population, estimate)
    theta, latent = np.concatenate(chains.theta), np.concatenate(chains.latent)
    signed = SignedSDs(population)
    n_at_once = _DRAWS_PER_POOL * max(1, _VALUES_AT_ONCE // (proposal.pool_size * len(likelihood.subjects)))
    for start in range(0, len(theta), n_at_once):
        kept = np.arange(start, min(start + n_at_once, len(theta)))
        draws = np.append(kept, kept[:1].repeat(-len(kept) % _DRAWS_PER_POOL))  # Fills the last pool.
        ensembles = _Ensembles(proposal, latent[draws], rng)
        hamiltonian = HamiltonianChains(ensembles, theta[draws], signed, signed.root(*estimate.laplace), rng)
        for _ in range(_TRAJECTORIES):
            hamiltonian.step()
        theta[kept], latent[kept] = hamiltonian.theta[: len(kept)], ensembles.pick(hamiltonian.theta, rng)[: len(kept)]
    return chains._replace(theta=theta.reshape(chains.theta.shape), latent=latent.reshape(chains.latent.shape))


class _Proposal:
    """For each subject, a mixture: its posterior's moments under a typical and a wide prior, and its two modes."""

    def __init__(self, likelihood: Likelihood, population: Population, estimate: PopulationEstimate) -> None:
        self.population, self.prior, batches = population, population.prior(estimate.theta), []
        self.pool_size = min(_MEMBERS_PER_PARAMETER * len(population.space.names), _MAX_POOL_SIZE)
        covering = covering_prior(population, estimate.laplace)
        self.evaluate = likelihood.value_function(population.space.fixed, population.space.free_parameters)
        for subjects, sample in with_subject_slices(estimate.samples):
            weights, log_evidence = importance_weights(sample, self.prior.take(subjects))
            narrow, widened = (
                match_moments(sample.latent.mT, each, sample.laplace_roots[:, 0])
                for each in (weights, importance_weights(sample, covering.take(subjects))[0])
            )
            batches.append((log_evidence, sample.modes, sample.laplace_roots, *narrow, *widened))
        self.log_evidence, modes, laplace_roots, *moments = map(np.concatenate, zip(*batches, strict=True))
        mean, root, wide_mean, wide_root = moments
        self.mixture = [MixtureComponent(mean, 0.9 * root, 4), MixtureComponent(wide_mean, wide_root, 3)]
        self.mixture += [MixtureComponent(modes[:, rank], laplace_roots[:, rank], 1) for rank in (0, 1)]

    def draw(self, n_draws: int, rng: np.random.Generator) -> np.ndarray:
        """(subjects, draws, free parameters), all independent."""
        (n_subjects, n_free), weights = self.prior.mean.shape, [each.weight for each in self.mixture]
        points = standard_logistic(rng.random((n_subjects, n_draws, n_free)))
        chosen = rng.choice(np.repeat(np.arange(len(weights)), weights), n_draws)
        for index, component in enumerate(self.mixture):
            points[:, chosen == index] = component.transform(points[:, chosen == index])
        return points

    def statistics(self, points: np.ndarray) -> np.ndarray:
        """The `weighting_statistics` of (subjects, draws, free parameters) of latent values."""
        parameters = self.population.space.from_latent(points).reshape(-1, points.shape[2])
        values = self.evaluate(np.arange(len(points)).repeat(points.shape[1]), parameters)[:, 0]
        log_ratio = values.reshape(points.shape[:2]) - log_mixture_density(self.mixture, points)
        return weighting_statistics(self.population, self.prior, points.mT, log_ratio - self.log_evidence[:, None])


class _Ensembles:
    """The hyperparameters' log posterior in each of some draws, given the ensembles, as an `Objective`."""

    def __init__(self, proposal: _Proposal, latent: np.ndarray, rng: np.random.Generator) -> None:
        self.population, self.origin, self.latent = proposal.population, proposal.prior.mean, latent
        self.shape = (len(self.origin), len(latent) // _DRAWS_PER_POOL, _DRAWS_PER_POOL, -1)
        self.pools = proposal.draw(self.shape[1] * proposal.pool_size, rng)
        pooled = proposal.statistics(self.pools)
        self.pooled = pooled.reshape(*pooled.shape[:2], -1, proposal.pool_size).swapaxes(1, 2).copy()
        self.own = proposal.statistics(latent.swapaxes(0, 1)).mT.reshape(self.shape).astype(float)

    def __call__(self, draws: np.ndarray, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pooled, own = self._weights(theta)
        sums = (pooled @ self.pooled.mT + own * self.own).reshape(len(own), len(theta), -1).swapaxes(0, 1)
        log_prior, gradient = self.population.gradient(theta, sums[..., :-1] / sums[..., :1], self.origin)
        return log_prior + np.log(sums[..., 0]).sum(axis=1), gradient

    def pick(self, theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """(draws, subjects, free parameters): a member of each ensemble, in proportion to its weight."""
        with np.errstate(over="ignore", invalid="ignore"):
            pooled, own = self._weights(theta)
            cumulative = pooled.cumsum(axis=3)
            member = (cumulative < rng.random(own.shape) * (cumulative[..., -1:] + own)).sum(axis=3, keepdims=True)
        pools = self.pools.reshape(*self.shape[:2], size := pooled.shape[3], -1)
        current = self.latent.swapaxes(0, 1).reshape(self.shape)
        picked = np.where(member < size, np.take_along_axis(pools, member % size, 2), current)
        return picked.reshape(len(own), len(theta), -1).swapaxes(0, 1)

    def _weights(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the pools and of the current values. Their axes are subjects, pools, a pool's draws, and members."""
        heartbeat()
        parameters = weighting_parameters(self.population, theta, self.origin).reshape(self.shape)
        log_weights = parameters @ self.pooled
        return np.exp(log_weights, out=log_weights), np.exp(np.vecdot(parameters, self.own))[..., None]
