"""The population's density, against SciPy's and against finite differences."""

import numpy as np
import pytest
from scipy import special, stats
from studies import delta_study

import caudate as cd
from caudate.fitting.estimators.hamiltonian import SignedSDs
from caudate.fitting.estimators.joint_density import JointDensity
from caudate.fitting.parameters.formula import parameter_options, parse_formula
from caudate.fitting.parameters.hyperparameters import log_normaliser
from caudate.fitting.parameters.priors import link
from caudate.fitting.parameters.space import build_space
from caudate.fitting.parameters.study_design import StudyDesign, build_population

DESIGNS = {
    "independent": ({}, StudyDesign(), "none"),
    "paired": ({"alpha": "half"}, StudyDesign("arm"), "none"),
    "everything": ({"alpha": "half"}, StudyDesign("arm", {"beta": "age"}, "cage"), "lkj(3)"),
}


def built(split, design, correlation):
    rows = delta_study(np.linspace(0.2, 0.7, 12), 4.0, 40)
    rows = rows.assign(arm=rows["subject"] % 2, age=rows["subject"] ** 2, cage=rows["subject"] // 3)
    formula = parse_formula("delta", parameter_options(split=split))
    likelihood = formula.likelihood(cd.read_trials(rows))
    space, identified = build_space(likelihood, formula.options, flat_priors=True)
    return likelihood, build_population(likelihood, space, identified, design, {"correlation": correlation})


def differences(function, point):
    return np.array([function(point + step) - function(point - step) for step in 1e-6 * np.eye(len(point))]) / 2e-6


def scipys_density(population, theta, latent):
    prior = population.prior(theta)
    return stats.multivariate_normal.logpdf(latent - prior.mean, cov=prior.root @ prior.root.T)


@pytest.mark.parametrize("name", DESIGNS)
def test_the_subjects_density_is_scipys_normal_with_the_gradient_of_finite_differences(name):
    population, rng = built(*DESIGNS[name])[1], np.random.default_rng(0)
    theta = rng.normal(0, 0.5, (2, population.n_theta))
    latent, origin = rng.normal(size=(2, 12, len(population.space.names)))
    statistics = population.sufficient_statistics((latent - origin)[..., None])[..., 0]
    found = (population.natural_parameters(theta, origin) * statistics).sum(axis=2)
    np.testing.assert_allclose(found, [scipys_density(population, each, latent) for each in theta])

    def total(point):
        return scipys_density(population, point, latent).sum() + population.log_hyperprior(point[None])[0]

    gradient = population.gradient(theta, np.stack([statistics] * 2), origin)[1]
    np.testing.assert_allclose(gradient[1], differences(total, theta[1]), rtol=1e-5, atol=1e-5)


def test_the_hyperprior_is_the_normalised_density_of_what_theta_stands_for():
    """Of three components at two levels. LKJ's constant is a beta integral for each partial correlation."""
    population, shape = built(*DESIGNS["everything"])[1], 3
    theta, basis = np.random.default_rng(1).normal(0, 0.5, population.n_theta), population.layout.basis

    def parts(point):
        coefficients, roots = population.unpack(point)
        covariances = basis.T @ roots @ roots.mT @ basis
        sds = np.sqrt(np.einsum("lkk->lk", covariances))
        correlations = covariances / sds[:, None] / sds[..., None]
        regression = coefficients[:3][population.has_coefficient]
        return link(regression[:3])[0], regression[3:], sds, correlations[:, [1, 2, 2], [0, 0, 1]], coefficients[3:]

    _, effects, sds, (r, s, t), animals = (*parts(theta)[:3], parts(theta)[3].T, parts(theta)[4])
    constant = 2 ** (6 * shape - 1) * special.beta(shape + 0.5, shape + 0.5) ** 2 * special.beta(shape, shape)
    root = population.unpack(theta).roots[1]
    expected = stats.norm.logpdf(effects).sum() + stats.halfnorm.logpdf(sds[:, ::2]).sum()
    expected += stats.gamma.logpdf(sds[:, 1], 0.5).sum()
    expected += np.log((1 - r**2 - s**2 - t**2 + 2 * r * s * t) ** (shape - 1) / constant).sum()
    expected += stats.multivariate_normal.logpdf(animals, cov=root @ root.T).sum()
    jacobian = differences(lambda point: np.concatenate([each.ravel() for each in parts(point)]), theta)
    found = population.log_hyperprior(theta[None])[0] - log_normaliser(population.layout)
    assert found == pytest.approx(expected + np.linalg.slogdet(jacobian)[1], abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", DESIGNS)
def test_nuts_samples_that_same_density(name):
    (likelihood, population), rng = built(*DESIGNS[name]), np.random.default_rng(2)
    space, n_theta = population.space, population.n_theta
    density = JointDensity(likelihood, population, rng.uniform(0, 3, (2, 12, len(space.names))))
    evaluate, offsets = likelihood.function(space.fixed, space.free_parameters), []
    signed = SignedSDs(population)
    for position in signed.positions(rng.normal(0, 0.5, (2, n_theta + 12 * len(space.names)))):
        theta, latent, (value, gradient) = signed.theta(position[:n_theta]), density.latent(position), density(position)
        value -= signed.log_jacobian(theta)
        np.testing.assert_allclose(gradient, differences(lambda at: density(at)[0], position), rtol=1e-5, atol=1e-5)
        jacobian = differences(lambda at: density.latent(at).ravel(), position)[n_theta:]
        of_subjects = evaluate(np.arange(12), space.from_latent(latent))[:, 0] + scipys_density(
            population, theta, latent
        )
        offsets.append(
            of_subjects.sum() + population.log_hyperprior(theta[None])[0] + np.linalg.slogdet(jacobian)[1] - value
        )
    np.testing.assert_allclose(offsets, -latent.size * np.log(2 * np.pi) / 2, atol=1e-5)
