"""Each subject's importance sample."""

import numpy as np
import pytest
from scipy.special import logsumexp

import caudate as cd
from caudate.fitting.estimators.importance import importance_weights, pilot_sample
from caudate.fitting.parameters.latent_priors import LatentPrior


@pytest.mark.slow
def test_the_evidence_is_unbiased_however_few_the_draws():
    """A bias that every subject shares would move a large group's mean. The truth is by quadrature on a grid."""
    fit = cd.fit("gain-loss", cd.simulate("gain-loss", "reversal-bandit", episodes=40, runs=1, record=True), "map")
    likelihood, space, copies = fit.likelihood, fit.space, 2000
    axis, step = np.linspace(-5, 5, 61, retstep=True)
    grid = np.stack(np.meshgrid(axis, axis, axis), axis=-1).reshape(-1, 3)
    evaluate = likelihood.value_function(space.fixed, space.free_parameters)
    log_joint = evaluate(np.zeros(len(grid), np.int64), space.from_latent(grid))[:, 0] - (grid**2).sum(axis=1) / 2
    truth = logsumexp(log_joint) + 3 * np.log(step / np.sqrt(2 * np.pi))

    prior, shifts = LatentPrior(np.zeros((copies, 3)), np.eye(3)), np.random.default_rng(0).random((copies, 3, 3))
    sample = pilot_sample(likelihood.take(np.zeros(copies, np.int64)), space, prior, shifts, 256)
    ratios = np.exp(importance_weights(sample, prior)[1] - truth)
    assert ratios.mean() == pytest.approx(1, abs=3 * ratios.std() / np.sqrt(copies))
