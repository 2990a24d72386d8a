"""The circuits fitted to people's choices."""

import numpy as np
import pandas as pd
import pytest

import caudate as cd


def early_accuracy(rows):
    """On a stimulus's third presentation, for each set size."""
    third = rows[["ns", "iterseq", "choice", "corAseq"]].apply(pd.to_numeric, errors="coerce")
    third = third.query("iterseq == 3 and choice > 0")
    return (third["choice"] == third["corAseq"]).groupby(third["ns"]).mean()


def test_rlwm_beats_q_learning_and_reproduces_the_effect_of_set_size(reference):
    """Collins and Frank's (2012) first twenty subjects."""
    columns = {"state": "stimseq", "block": "block", "missed": -1}
    rows = cd.read_trials(reference / "data" / "collins2012_rlwm.mat", where="subno<=20", **columns).rows
    payoffs = {f"pays_{key}": 1.0 * (rows["corAseq"] == key) for key in (1, 2, 3)}
    trials = cd.read_trials(rows.assign(**payoffs), payoffs=list(payoffs), **columns)
    fits = {name: cd.fit(name, trials, method="ml", starts=4) for name in ("rlwm", "q-learning")}
    bic_penalty = 4 / 2 * np.log(trials.n_choices).sum()  # For its four further parameters.
    assert fits["rlwm"].log_likelihood - bic_penalty > fits["q-learning"].log_likelihood
    people = early_accuracy(trials.rows)
    fitted = {name: fit.subjects.filter(["subject", *fit.space.names]) for name, fit in fits.items()}
    simulated = {name: early_accuracy(cd.simulate_trials(name, trials, own).rows) for name, own in fitted.items()}
    assert people[2] - people[6] > 0.25
    assert simulated["rlwm"].to_numpy() == pytest.approx(people.to_numpy(), abs=0.08)
    assert abs(simulated["q-learning"][2] - simulated["q-learning"][6]) < 0.1


def test_opal_fits_the_selection_data(reference):
    trials = cd.read_trials(reference / "data" / "hddm_pst_learning.csv", state="cond")
    opal, plain = (cd.fit(name, trials, method="ml").log_likelihood for name in ("opal", "q-learning"))
    assert opal > trials.chance.sum() + 1000
    assert opal > plain
