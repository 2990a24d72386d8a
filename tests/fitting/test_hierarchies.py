"""Paired conditions, correlated parameters and nested sessions."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special
from studies import delta_study

import caudate as cd
from caudate.fitting.estimators import population_draws
from caudate.fitting.true_values import Truth

SPLIT = {"alpha": "half"}


def statistic(fit, parameter, name):
    return fit.group.set_index(["parameter", "statistic"]).loc[parameter, name]


def two_visits(first, second, n_trials=160):
    """Learning starts afresh at each visit, whose latent learning rates are given."""
    visits = [delta_study(special.ndtr(each), 5.0, n_trials, seed) for seed, each in enumerate((first, second))]
    return pd.concat([rows.assign(visit=k) for k, rows in enumerate(visits, 1)], ignore_index=True)


def fit_visits(rows, **options):
    return cd.fit("delta(beta=5)", cd.read_trials(rows, block="visit"), split={"alpha": "visit"}, workers=1, **options)


@pytest.fixture(scope="module")
def study():
    rows = delta_study(np.linspace(0.2, 0.7, 12), 4.0, 80)
    return rows.assign(arm=rows["subject"] % 2, cage=rows["subject"] // 3)


@pytest.fixture(scope="module")
def correlated():
    latent = np.random.default_rng(0).multivariate_normal([-0.3, -0.7], [[0.36, -0.126], [-0.126, 0.09]], 60)
    return latent, cd.read_trials(delta_study(*(special.ndtr(latent) * [1, 20]).T))


def test_a_contrast_within_subjects_is_paired():
    """Unpaired, its standard error could not be below that of the true values, SD × √(2 / n)."""
    latent = np.random.default_rng(0).normal(-0.3, 0.6, 20)
    fit, change = fit_visits(two_visits(latent, latent + 0.3)), special.ndtr(latent + 0.3) - special.ndtr(latent)
    found = statistic(fit, "alpha[2]", "mean less alpha[1]")
    assert abs(found["estimate"] - change.mean()) < 3 * found["se"]
    assert found["se"] < 0.5 * special.ndtr(latent).std() * np.sqrt(2 / 20)
    assert fit.correlations["low"].item() > 0.7


def test_reliability_has_an_interval_and_subjects_may_miss_a_visit():
    latent = np.random.default_rng(1).multivariate_normal([-0.3, -0.3], [[0.36, 0.18], [0.18, 0.36]], 50)
    rows = two_visits(*latent.T)
    fit = fit_visits(rows[(rows["visit"] == 1) | (rows["subject"] >= 10)])
    ((first, second, _, low, high),) = fit.correlations.to_numpy()
    assert (first, second) == ("alpha[1]", "alpha[2]")
    assert 0 < low < np.corrcoef(latent[10:].T)[0, 1] < high < 0.9
    assert fit.subjects["alpha[2]"].isna().tolist() == [True] * 10 + [False] * 40


def test_the_figure_of_conditions_joins_each_subjects_estimates():
    fit = fit_visits(two_visits(np.linspace(-1, 0, 6), np.linspace(-0.5, 0.5, 6), 60))
    *subjects, group = (line.get_ydata().tolist() for line in fit.plot("conditions").axes[0].lines)
    assert subjects == fit.subjects[["alpha[1]", "alpha[2]"]].to_numpy().tolist()
    assert group == [statistic(fit, name, "mean")["estimate"] for name in ("alpha[1]", "alpha[2]")]


def test_group_by_condition_has_its_row():
    latent, patient = np.random.default_rng(2).normal(-0.4, 0.4, 24), np.arange(24) % 2
    rows = two_visits(latent, latent + 0.6 * patient)
    fit = fit_visits(rows.assign(arm=np.where(rows["subject"] % 2, "patient", "control")), groups="arm")
    change = (special.ndtr(latent + 0.6) - special.ndtr(latent))[1::2].mean()
    for name, truth in ((" in arm control", 0), (" in arm patient", change), (", arm patient vs control", change)):
        found = statistic(fit, "alpha[2]", f"change from alpha[1]{name}")
        assert abs(found["estimate"] - truth) < 3 * found["se"] < 0.2


def test_a_large_groups_parameters_are_correlated_by_default(correlated):
    latent, trials = correlated
    fit = cd.fit("delta", trials, workers=1)
    assert list(fit.correlations) == ["first", "second", "estimate", "low", "high"]
    assert fit.correlations["low"].item() < np.corrcoef(latent.T)[0, 1] < fit.correlations["high"].item() < -0.3
    assert f"{fit.correlations['estimate'].item():.2f}" in fit.summary()
    assert fit.tables()["correlations"] is fit.correlations
    assert json.loads(fit.to_json())["correlations"]
    independent = cd.fit("delta", trials, priors={"correlation": "none"}, workers=1)
    assert independent.correlations.empty
    assert independent.subjects["log_evidence"].sum() < fit.subjects["log_evidence"].sum() - 3


def test_a_small_groups_are_only_on_request(study):
    assert cd.fit("delta", study).correlations.empty
    assert list(cd.fit("delta", study, "ml").correlations) == ["first", "second", "estimate", "low", "high"]
    assert len(cd.fit("delta", study, priors={"correlation": "LKJ(2)"}).correlations) == 1


@pytest.mark.slow
def test_the_chains_agree_with_importance_sampling(correlated, monkeypatch):
    weighted = cd.fit("delta", correlated[1], workers=1)
    monkeypatch.setattr(population_draws, "_MAX_FOR_IMPORTANCE_SAMPLING", 0)
    chained = cd.fit("delta", correlated[1], workers=1)
    assert (np.abs(chained.group["estimate"] - weighted.group["estimate"]) < 0.3 * weighted.group["se"]).all()
    np.testing.assert_allclose(chained.group["se"], weighted.group["se"], rtol=0.2)
    assert chained.subjects["log_evidence"].sum() == pytest.approx(weighted.subjects["log_evidence"].sum(), abs=0.2)


@pytest.mark.slow
def test_sessions_nest_within_animals():
    """In a balanced design, the standard error of the mean is the SD of the animals' means over √animals."""
    rng, mouse = np.random.default_rng(3), np.arange(96) // 8
    latent = rng.normal(-0.4, 0.5, 12)[mouse] + rng.normal(0, 0.25, 96)
    rows = delta_study(special.ndtr(latent), 5.0)
    rows = rows.assign(mouse=[f"m{each}" for each in rows["subject"] // 8], day=rows["subject"] % 8)
    fit = cd.fit("delta(beta=5)", cd.read_trials(rows, subject="mouse,day"), nested_in="mouse", workers=1)
    means = latent.reshape(12, 8).mean(axis=1)
    assert statistic(fit, "alpha", "latent mean")["se"] == pytest.approx(means.std(ddof=1) / np.sqrt(12), rel=0.25)
    share = statistic(fit, "alpha", "reliability across sessions of a mouse")
    assert 0.5 < share["low"] < means.var() / latent.var() < share["high"]
    assert fit.animals["animal"].tolist() == [f"m{each}" for each in range(12)]
    np.testing.assert_allclose(fit.animals["estimate"], special.ndtr(latent).reshape(12, 8).mean(axis=1), atol=0.08)
    assert fit.estimates.converged


@pytest.mark.slow
def test_animals_stay_uncertain_where_their_sessions_are_alike():
    """An animal is known about as well as when its trials are pooled, by a fit that has no population of sessions."""
    rng, subject = np.random.default_rng(0), np.arange(36)
    rows = delta_study(special.ndtr(rng.normal(-0.5, 0.4, 6)[subject // 6] + 0.5 * (subject % 2)), 5.0, 120)
    rows = rows.assign(mouse=rows["subject"] // 6, day=rows["subject"] % 6, drug=rows["subject"] % 2)
    options = {"split": {"alpha": "drug"}, "workers": 1}
    nested = cd.fit("delta", cd.read_trials(rows, subject="mouse,day"), nested_in="mouse", **options)
    pooled = cd.fit("delta", cd.read_trials(rows, subject="mouse", block="day"), **options)
    found = nested.animals.query("parameter == 'alpha[0]'")["se"]
    assert found.mean() == pytest.approx(pooled.subjects["alpha[0]_sd"].mean(), rel=0.3)


def test_a_correlation_that_no_subject_informs_is_named(study):
    fit = cd.fit("delta", study, split={"alpha": "arm"}, priors={"correlation": "lkj(2)"})
    assert fit.correlations["second"].tolist() == ["beta", "beta"]
    assert "fewer than 3 subjects have data on both: alpha[0] with alpha[1]" in fit.summary()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nested_in": "subject"}, "each 'subject' has one session"),
        ({"nested_in": "arm"}, "at least 3 of them, and 'arm' has 2"),
        ({"nested_in": "half"}, "one value a subject"),
        ({"nested_in": "cage", "groups": "cage"}, "cannot also have an effect"),
        ({"nested_in": "cage", "method": "ml"}, "not to ml"),
        ({"nested_in": ["cage", "arm"]}, "one column"),
        ({"priors": {"correlation": "lkj(0)"}}, "from 1 to 1000"),
        ({"priors": {"correlation": "normal(0, 1)"}}, "lkj"),
    ],
)
def test_a_design_that_cannot_identify_a_term_is_refused(study, options, message):
    with pytest.raises(cd.InputError, match=message):
        cd.fit("delta", study, **options)


def test_a_group_that_never_met_a_condition_is_named(study):
    rows = study[(study["arm"] == 0) | (study["half"] == "early")]
    with pytest.raises(cd.InputError, match=r"effect of arm 1 vs 0 on alpha\[late\] cannot be estimated"):
        cd.fit("delta", rows, split=SPLIT, groups="arm")


@pytest.mark.slow
def test_a_recovery_draws_from_a_correlated_population(correlated):
    def true_values(**options):
        rows = cd.recover("delta", correlated[1], subjects=240, method="ml", starts=2, workers=1, **options).subjects
        return rows.pivot(index=["repeat", "subject"], columns="parameter", values="true")

    assert true_values(split=SPLIT).corr().iloc[0].tolist() == pytest.approx([1, 0.7, 0], abs=0.15)
    assert true_values(truth={"alpha~beta": 0.5, "alpha": "beta(3, 3)"}).corr().iloc[0, 1] == pytest.approx(
        0.5, abs=0.15
    )
    assert true_values(truth="fitted").corr().iloc[0, 1] == pytest.approx(np.corrcoef(correlated[0].T)[0, 1], abs=0.2)
    with pytest.raises(cd.InputError, match="no population can have"):
        true_values(split=SPLIT, truth={"alpha[early]~beta": 0.9, "alpha[late]~beta": -0.9})
    with pytest.raises(cd.InputError, match="a task has none"):
        cd.recover("delta", "reversal-bandit", truth="fitted")


def test_vrizzis_reliabilities_agree_with_quadrature(reference, cli):
    """The reference is the maximum of the marginal likelihood."""
    reading = ("--state", "pair", "--block", "visit", "--forgone", "forgone")
    split = ("--split", "alpha=visit", "--split", "beta=visit")
    cli.succeeds("fit", "delta", reference / "data/vrizzi2025_retest/trials.csv", *reading, *split, "--out", "fit")
    found = pd.read_csv("fit/correlations.csv").set_index(["first", "second"])
    expected = pd.read_csv(reference / "reference/retest_population.csv", index_col=0)
    for name in ("alpha", "beta"):
        row = found.loc[f"{name}[1]", f"{name}[2]"]
        assert row["estimate"] == pytest.approx(expected.loc[f"{name}_visit1", f"r_{name}_visit2"], abs=0.05)
        assert 0 < row["low"] < row["estimate"] < row["high"]


@pytest.mark.slow
def test_the_manuals_example_finds_its_effect():
    text = (Path(__file__).parents[2] / "docs" / "fitting.md").read_text(encoding="utf-8")
    exec(re.search(r"## Hierarchical models.*?```python\n(.*?)```", text, re.DOTALL)[1], made := {})
    found = statistic(made["fit"], "alpha[2-drug]", "mean less alpha[1-placebo]")
    assert 0 < found["low"] < 0.1 < found["high"]


@pytest.mark.slow
def test_subjects_drawn_from_a_fit_vary_as_much_as_it_reports():
    """The reference is the fit's own table. Among identical subjects, the posterior of each SD reaches down to 0."""
    fit, rng = cd.fit("delta", delta_study(np.full(20, 0.3), 3.0, 160), workers=1), np.random.default_rng(0)
    drawn = pd.concat(Truth({}, fit=fit).draw(fit.likelihood, fit.space, 20, rng) for _ in range(300))
    for name in fit.space.names:
        assert drawn[name].std() == pytest.approx(statistic(fit, name, "sd")["estimate"], rel=0.06)
