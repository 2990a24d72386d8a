"""Comparing and recovering models, from Python and the command line."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from studies import delta_log_likelihood, delta_study

import caudate as cd
from caudate.fitting.random_effects import random_effects_selection
from caudate.fitting.recovery import Recovery


@pytest.fixture(scope="module")
def sticky():
    return delta_study(np.linspace(0.2, 0.7, 10), 4.0, stickiness=1.0)


def test_the_model_that_generated_the_data_wins(sticky):
    compared = cd.compare(["delta", "delta+stickiness"], sticky, bounds={"stickiness": (-3, 3)})
    best, other = compared.models.iloc[0], compared.models.iloc[1]
    assert (best["model"], best["parameters"], other["parameters"]) == ("delta+stickiness", 3, 2)
    assert (best[["aic", "bic"]] < other[["aic", "bic"]]).all()
    assert best["held_out"] > other["held_out"]
    assert best["protected_exceedance"] > 0.95
    assert other["bic"] == pytest.approx(-2 * cd.fit("delta", sticky, "ml").log_likelihood + 10 * 2 * np.log(160))


def test_the_held_out_likelihood_agrees_with_a_grid(sticky):
    fits = {"free": cd.fit("delta", sticky, "ml"), "slow": cd.fit("delta(alpha=0.1)", sticky, "ml")}
    rows, beta = sticky[sticky["subject"] == 0], np.linspace(0, 20, 4001)
    whole, early = (special.logsumexp(delta_log_likelihood(part, 0.1, beta)) for part in (rows, rows[:120]))
    assert cd.compare(fits).criteria["slow"]["held_out"][0] == pytest.approx(whole - early, abs=0.03)


def test_fits_to_different_data_are_not_compared(sticky):
    fits = [cd.fit("delta", rows, "ml") for rows in (sticky, sticky.assign(choice=sticky["choice"].to_numpy()[::-1]))]
    with pytest.raises(cd.InputError, match="different data"):
        cd.compare(fits)


@pytest.mark.parametrize("options", [{"method": "ml"}, {"seed": 1}, {"bounds": {"beta": (0, 5)}}])
def test_finished_fits_take_no_fitting_options(sticky, options):
    fit = cd.fit("delta", sticky, "ml")
    with pytest.raises(cd.InputError, match="compare takes fits, or else learners"):
        cd.compare([fit, fit], **options)


def test_selection_is_exact_when_every_subjects_model_is_certain():
    """The frequencies are then Beta(1 + 14, 1 + 6), and the data's probability is B(15, 7) against 2^-20."""
    found = random_effects_selection(np.repeat([[0.0, -99.0], [-99.0, 0.0]], [14, 6], axis=0))
    risk = 2**-20 / (2**-20 + special.beta(15, 7))
    np.testing.assert_allclose(found.frequency, [15 / 22, 7 / 22])
    assert found.omnibus_risk == pytest.approx(risk)
    assert found.protected_exceedance[0] == pytest.approx((1 - risk) * stats.beta.sf(0.5, 15, 7) + risk / 2, abs=1e-4)


@pytest.mark.slow
def test_recovery_on_a_task_with_a_confusion_matrix():
    found = cd.recover(
        ["delta", "delta+stickiness"], "reversal-bandit", subjects=40, truth={"stickiness": "normal(1, 0.4)"}
    )
    assert found.parameters["correlation"].min() > 0.5
    assert found.parameters["coverage"].mean() == pytest.approx(0.9, abs=0.07)
    assert np.diag(found.matrix("bic")).min() > 0.7
    assert found.subjects.query("parameter == 'stickiness'")["true"].mean() == pytest.approx(1, abs=0.2)


def test_recovery_on_the_users_design(sticky, cli):
    sticky.to_csv("study.csv", index=False)
    found = cli.json("recover", "delta", "study.csv", "--subjects", 30, "--out", "recovery")
    assert found["settings"]["subjects"] == 30
    assert min(row["correlation"] for row in found["parameters"]) > 0.6


def test_fit_saves_tables_and_events(sticky, cli):
    sticky.assign(time=np.tile(np.arange(160) * 4.0, 10)).to_csv("study.csv", index=False)
    options = ["--method", "map", "--bounds", "beta=0,8", "--prior", "alpha=beta(2,2)", "--free", "stickiness"]
    found = cli.json("fit", "delta", "study.csv", *options, "--onset", "time", "--out", "fit")
    in_python = cd.fit("delta+stickiness", sticky, "map", bounds={"beta": (0, 8)}, priors={"alpha": "beta(2,2)"})
    assert found["log_likelihood"] == pytest.approx(in_python.log_likelihood)
    np.testing.assert_allclose(pd.read_csv("fit/trials.csv")["prediction_error"], in_python.trials["prediction_error"])
    assert len(list(Path("fit").glob("sub-*/func/*_events.tsv"))) == 10


def test_compare_takes_models_with_commas_or_spaces(sticky, cli):
    sticky.to_csv("study.csv", index=False)
    models = ["delta,delta(alpha=0.1,initial=1)", "delta+stickiness"]
    found = cli.json("compare", *models, "study.csv", "--held-out", 0, "--out", "comparison")
    assert [row["model"] for row in found["models"]] == ["delta+stickiness", "delta", "delta(alpha=0.1,initial=1)"]
    assert "trial files" in cli.refuses("compare", "delta", "gain-loss")
    assert "--task" in cli.refuses("recover", "delta")


def test_a_bias_that_rounds_to_zero_has_no_sign():
    true = np.array([0.2, 0.4, 0.6])
    rows = pd.DataFrame({"model": "delta", "parameter": "alpha", "true": true, "estimate": true - 0.001})
    settings = {"on": "a task", "subjects": 3, "method": "ml", "models": {"delta": {}}}
    summary = Recovery(settings, rows.assign(low=0.0, high=1.0), pd.DataFrame()).summary()
    assert summary.lines[-1].cells == ["delta", "alpha", "1.00", "0.00", "0.00", "1.00"]
