"""What `fit` estimates, and what it refuses."""

import pickle

import numpy as np
import pytest
from scipy import optimize, special, stats
from studies import delta_log_likelihood, delta_study

import caudate as cd
from caudate.core.compile.exponential import exp_term

ALPHA, BETA = np.meshgrid((np.arange(300) + 0.5) / 300, (np.arange(300) + 0.5) / 15, indexing="ij")


@pytest.fixture(scope="module")
def study():
    return delta_study(np.linspace(0.2, 0.7, 8), 4.0)


def coverage(table, name, truth):
    return np.mean((table[f"{name}_low"] <= truth) & (truth <= table[f"{name}_high"]))


def statistic(fit, parameter, name):
    return fit.group.set_index(["parameter", "statistic"]).loc[parameter, name]


def test_map_is_the_mode_that_scipy_finds(study):
    fit = cd.fit("delta", study, "map", priors={"alpha": "beta(2, 3)", "beta": "gamma(4.82, 0.88)"})
    rows = study[study["subject"] == 2]

    def cost(x):
        return -delta_log_likelihood(rows, *x) - stats.beta.logpdf(x[0], 2, 3) - stats.gamma.logpdf(x[1], 4.82, 0, 0.88)

    best = optimize.minimize(cost, [0.4, 4], method="Nelder-Mead", options={"xatol": 1e-7, "fatol": 1e-10})
    np.testing.assert_allclose(fit.subjects.loc[2, ["alpha", "beta"]].to_numpy(float), best.x, atol=1e-5)


def test_evidence_and_intervals_agree_with_a_grid(study):
    found = cd.fit("delta", study, "ml").subjects.loc[3]
    log_likelihoods = delta_log_likelihood(study[study["subject"] == 3], ALPHA, BETA)
    weights = special.softmax(log_likelihoods)
    assert found["log_evidence"] == pytest.approx(
        special.logsumexp(log_likelihoods) - np.log(log_likelihoods.size), abs=0.03
    )
    assert found["beta_sd"] == pytest.approx(np.sqrt(np.cov(BETA.ravel(), aweights=weights.ravel())), rel=0.05)
    ends = np.interp([0.05, 0.95], weights.sum(axis=1).cumsum(), ALPHA[:, 0] + 1 / 600)
    np.testing.assert_allclose(found[["alpha_low", "alpha_high"]].to_numpy(float), ends, atol=0.015)


@pytest.mark.parametrize("method", ["map", "eb"])
def test_parameters_are_recovered_and_intervals_cover(method):
    rng = np.random.default_rng(1)
    alpha, beta = rng.beta(3, 4, 450), rng.gamma(5, 0.9, 450)
    found = cd.fit("delta", delta_study(alpha, beta), method).subjects
    for name, truth in (("alpha", alpha), ("beta", beta)):
        assert np.corrcoef(found[name], truth)[0, 1] > 0.8
        assert coverage(found, name, truth) == pytest.approx(0.9, abs=0.045)  # Three binomial standard errors.


@pytest.mark.slow
def test_intervals_for_the_population_cover():
    hits = []
    for seed in range(40):
        latent = np.random.default_rng(100 + seed).normal([-0.3, -0.8], [0.5, 0.3], (20, 2))
        fit = cd.fit("delta", delta_study(*(special.ndtr(latent) * [1, 20]).T, 80, seed), workers=1)
        rows = fit.group[fit.group["statistic"].str.startswith("latent")]
        hits.append((rows["low"] <= [-0.3, 0.5, -0.8, 0.3]) & (rows["high"] >= [-0.3, 0.5, -0.8, 0.3]))
    assert np.mean(hits) == pytest.approx(0.9, abs=0.07)  # Three binomial standard errors.


def test_group_differences_and_covariates_are_found():
    rng = np.random.default_rng(2)
    patient, age = np.arange(120) % 2, rng.normal(40, 10, 120)
    alpha = special.ndtr(rng.normal(-0.6 + 0.6 * patient, 0.3))
    beta = 20 * special.ndtr(rng.normal(-0.8 + 0.02 * (age - 40), 0.15))
    rows = delta_study(alpha, beta)
    rows = rows.assign(arm=np.array(["control", "patient"])[patient[rows["subject"]]], age=age[rows["subject"]])
    fit = cd.fit("delta", rows, groups="arm", covariates={"beta": "age"})
    effects = [("alpha", "arm patient vs control", 0.6), ("beta", "arm patient vs control", 0), ("beta", "age", 0.02)]
    for parameter, term, truth in effects:
        found = statistic(fit, parameter, f"effect of {term}")
        assert abs(found["estimate"] - truth) < 3 * found["se"] < (0.01 if term == "age" else 0.3)
    assert statistic(fit, "alpha", "mean in arm patient")["estimate"] == pytest.approx(alpha[1::2].mean(), abs=0.04)
    assert "Effects are on the latent" in fit.summary()


@pytest.mark.parametrize("method", ["ml", "eb"])
def test_a_parameter_is_split_by_a_condition(method):
    fit = cd.fit("delta", delta_study(np.full(40, 0.2), 5.0, 240, late_alpha=0.6), method, split={"alpha": "half"})
    assert statistic(fit, "alpha[late]", "mean less alpha[early]")["estimate"] == pytest.approx(0.4, abs=0.06)
    assert fit.trials["log_likelihood"].sum() == pytest.approx(fit.log_likelihood, abs=1e-8)


def test_a_subject_has_no_estimate_for_a_condition_it_never_met(study):
    found = cd.fit("delta", study.assign(site=study["subject"] // 4), "ml", split={"alpha": "site"}).subjects
    assert found["alpha[0]"].isna().tolist() == [False] * 4 + [True] * 4


def test_only_identified_parameters_are_free_by_default(study):
    assert cd.fit("delta", study, "ml").space.names == ["alpha", "beta"]
    assert cd.fit("delta+initial", study, "ml").space.names == ["alpha", "initial", "beta"]
    fit = cd.fit("q-learning", study, "ml")
    assert (fit.space.names, fit.space.unidentified) == (["alpha", "beta"], ("gamma",))


def test_the_unit_of_reward_changes_only_beta(study):
    points, cents = cd.fit("delta", study), cd.fit("delta", study.assign(reward=100 * study["reward"]))
    assert points.method == "eb"
    np.testing.assert_allclose(cents.subjects[["alpha", "beta"]] * [1, 100], points.subjects[["alpha", "beta"]], 1e-5)


def test_subjects_at_chance_or_on_a_bound_are_flagged():
    fit = cd.fit("delta", delta_study(np.full(3, 0.5), np.array([0, 3, 30]), seed=3), "ml", bounds={"beta": (0, 6)})
    assert fit.subjects["at_chance"].tolist() == [True, False, False]
    assert fit.subjects.loc[2, "beta"] == 6
    assert fit.subjects["on_bound"].tolist()[1:] == [False, True]
    assert "No better than chance: 1 subject (0)" in fit.summary()


def test_a_subject_who_never_answered_has_no_estimates(study):
    rows = study.assign(choice=study["choice"].where(study["subject"] != 1))
    for method in ("ml", "eb"):
        assert cd.fit("delta", rows, method).subjects["alpha"].isna().tolist() == [False, True] + [False] * 6


def test_workers_change_nothing_and_fits_can_be_pickled(study):
    one, three = (cd.fit("delta", study, workers=workers) for workers in (1, 3))
    np.testing.assert_allclose(pickle.loads(pickle.dumps(one)).subjects["beta"], three.subjects["beta"], rtol=1e-7)


def test_a_very_improbable_choice_does_not_underflow(study):
    fit = cd.fit("delta(beta=5000)", study, "ml", bounds={"alpha": (0.5, 0.6)})
    expected = delta_log_likelihood(study[study["subject"] == 0], fit.subjects.loc[0, "alpha"], 5000)
    assert fit.subjects.loc[0, "log_likelihood"] == pytest.approx(expected, rel=1e-12)


def test_the_inlined_exponential_is_numpys():
    from caudate.core.compile import kernel

    compiled, powers = kernel(lambda x: exp_term(x)), np.linspace(-100, 700, 5003)
    np.testing.assert_allclose(list(map(compiled, powers)), np.exp(powers), rtol=1e-15)
    assert np.isnan(compiled(np.nan))


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("dyna-q", {}, "draws random numbers"),
        ("double-q", {}, "draws random numbers"),
        ("td-0", {}, "makes no choices"),
        ("q-learning", {"params": {"epsilon": 0.1}}, "ε-greedy likelihood is flat"),
        ("q-learning+gamma", {}, "gamma has no effect"),
        ("delta", {"free": "alfa"}, "did you mean 'alpha'"),
        ("delta(alpha=0.2,beta=2)", {}, "nothing to fit"),
        ("delta", {"params": {"alpha": 0.2}, "bounds": {"alpha": (0, 1)}}, "fixed value"),
        ("delta", {"bounds": {"alpha": (0, 2)}}, "between 0 and 1"),
        ("delta", {"bounds": {"beta": (5, 0)}}, "must rise"),
        ("delta", {"bounds": {"beta": 5}}, "two numbers"),
        ("delta", {"priors": {"beta": "gamma(2)"}}, r"gamma\(shape, scale\)"),
        ("delta", {"priors": {"sd": "uniform"}}, "no bounds"),
        ("delta", {"method": "ml", "priors": {"beta": "uniform"}}, "not to ml"),
        ("delta", {"method": "map", "groups": "half"}, "not to map"),
        ("delta", {"groups": "half"}, "one value a subject"),
        ("delta", {"split": {"alpha": "phase"}}, "phase"),
        ("delta", {"method": "mle"}, "did you mean 'ml'"),
    ],
)
def test_refusals_name_the_cause(study, model, options, message):
    with pytest.raises(cd.InputError, match=message):
        cd.fit(model, study, **options)


def test_a_misspelt_keyword_is_refused(study):
    with pytest.raises(TypeError, match="unexpected keyword argument 'prior'"):
        cd.fit("delta", study, prior={})
