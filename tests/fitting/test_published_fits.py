"""Fits to published data, against the authors' own estimates and an independent quadrature."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import caudate as cd
from caudate.fitting.estimators.inference_data import arviz


@pytest.fixture
def reiter(reference):
    return cd.read_trials(reference / "data/reiter2017_reversal", choice="A", reward="R")


def test_reiter_by_maximum_likelihood(reference, reiter):
    fit = cd.fit("delta", reiter, method="ml", bounds={"beta": (0, 5)})
    expected = pd.read_csv(reference / "reference/reiter_delta_ml.csv")
    assert fit.log_likelihood == pytest.approx(-1003.6935, abs=5e-5)
    np.testing.assert_allclose(fit.subjects[["alpha", "beta"]], expected[["alpha", "beta"]], atol=1e-3)
    assert fit.subjects["on_bound"].tolist() == ((expected["beta"] == 5) | (expected["alpha"] == 1)).tolist()
    assert fit.subjects["two_modes"][7]
    assert fit.subjects["mode_gap"][7] == pytest.approx(1010.6005 - 1003.6935, abs=0.01)  # Where cpm 0.26 stops.
    assert fit.subjects["two_modes"].sum() <= 2


def test_reiters_posterior_agrees_with_quadrature(reference, reiter):
    pytest.importorskip("nutpie", reason="nutpie comes with the bayes extra")
    fit = cd.fit("delta", reiter, "nuts", bounds={"beta": (0, 5)}, priors={"sd": "half-normal(0.2)"}, workers=1)
    expected = pd.read_csv(reference / "reference/reiter_delta_posterior.csv", index_col=0)
    errors = arviz().mcse(fit.posterior)
    for ours, theirs in {"latent_mean": "mu_pr", "latent_sd": "sigma", "alpha": "A", "beta": "tau"}.items():
        draws, wanted = fit.posterior.posterior[ours], expected.filter(regex=rf"^{theirs}\.", axis=0)
        assert (np.abs(draws.mean(["chain", "draw"]) - wanted["mean"].to_numpy()) < 4 * errors[ours]).all()
        np.testing.assert_allclose(draws.std(["chain", "draw"]), wanted["sd"], rtol=0.08)
    assert float((fit.posterior.posterior["alpha"][..., 7] < 0.15).mean()) == pytest.approx(0.53, abs=0.04)
    assert fit.estimates.mixing.mixed


def test_kools_modes_are_matched_or_bettered_for_every_subject(reference):
    trials = cd.read_trials(reference / "data/kool2016_twostep.tsv", missed=-1)
    theirs = pd.read_csv(reference / "data/kool2016_twostep_authors_fits.csv").query("model==1 & st==1 & respst==0")
    priors = {"beta": "gamma(4.82, 0.88)", "stickiness": "normal(0.15, 1.42)"}
    priors |= dict.fromkeys(["alpha", "lambda", "w"], "uniform")
    ours = cd.fit("two-step", trials, "map", priors=priors, bounds={"stickiness": (-20, 20)}).subjects

    def log_posterior(log_likelihood, beta, stickiness):
        return (
            log_likelihood.to_numpy()
            + stats.gamma.logpdf(beta, 4.82, 0, 0.88)
            + stats.norm.logpdf(stickiness, 0.15, 1.42)
        )

    advantage = log_posterior(ours["log_likelihood"], ours["beta"], ours["stickiness"])
    advantage -= log_posterior(theirs["loglik"], theirs["inverse_temperature"], theirs["choice_stickiness"])
    assert len(advantage) == 197
    assert advantage.min() > -1e-8


def test_the_manuals_study_runs(reiter, tmp_path, monkeypatch):
    text = (Path(__file__).parents[2] / "docs" / "fitting.md").read_text(encoding="utf-8")
    monkeypatch.setattr(cd, "load_data", {"reiter2017": reiter}.get)
    monkeypatch.chdir(tmp_path)
    study = re.search(r"## A published study\n(.*?)\n## ", text, re.DOTALL)[1]
    exec("\n".join(re.findall(r"```python\n(.*?)```", study, re.DOTALL)), made := {})
    first, second, last = made["comparison"].models.itertuples()
    assert last.model == "delta"
    assert first.log_evidence - second.log_evidence < 2 < second.log_evidence - last.log_evidence
    assert len(list(Path("reiter-events").glob("sub-*"))) == 22
