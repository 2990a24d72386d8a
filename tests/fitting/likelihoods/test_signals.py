"""Fitting conditioning models to recorded signals."""

import pickle

import numpy as np
import pandas as pd
import pytest
from legibility import check_figures
from scipy import linalg, signal, stats

import caudate as cd
from caudate.experiment.signals.noise import SignalNoise, slow_terms
from caudate.experiment.signals.parameters import READOUT
from caudate.fitting.likelihoods.base import FreeParameter
from caudate.fitting.likelihoods.readout import Points, Readout
from caudate.fitting.likelihoods.signals import SignalLikelihood

TIMING = {"step": 0.25, "before": 0.25, "after": 1}


@pytest.fixture(scope="module")
def values():
    trials = cd.condition("rescorla-wagner", "!100A+[p=0.7]/100B+[size=2,p=0.3]", {"alpha": 0.3}, runs=2).trials
    noise = np.random.default_rng(0).normal(0, 0.3, len(trials))
    columns = {"subject": trials["run"], "cue": trials["trial_type"].str[0], "ml": trials["reward"]}
    return pd.DataFrame(columns | {"signal": 1 + 4 * trials["prediction_error"] + noise})


def read_values(table, **options):
    return cd.read_signal(table, trial_type="cue", types={"A": "A+[size={ml}]", "b": "B+[size={ml}]"}, **options)


@pytest.fixture(scope="module")
def traces():
    params = {"alpha": 0.2, "gamma": 0.9, "lambda": 0.5}
    result = cd.condition("td-serial-compound", cd.load_design("60A+[p=0.6]", **TIMING), params, readout={"decay": 0.8})
    noise = signal.lfilter([1], [1, -0.6], np.random.default_rng(0).normal(0, 0.04, (60, 30)))[:, -len(result.times) :]
    table = pd.DataFrame(3 * result.photometry() - 1 + noise).add_prefix("df.")
    table.iloc[3, 2] = np.nan
    table["trial_type"] = np.where(result.trials["reward"] > 0, "A+", "A-")
    return cd.read_signal(table, signal="df", rate=4, start=-0.25, **TIMING)


@pytest.mark.slow
def test_parameters_and_model_are_recovered_from_a_value_for_each_trial(values):
    recording = read_values(values)
    fit = cd.fit_signal("rescorla-wagner", recording, "ml")
    truth = {"alpha": 0.3, "gain": 4, "offset": 1, "noise": 0.3}
    assert fit.subjects[list(truth)].mean().to_dict() == pytest.approx(truth, rel=0.06)
    assert fit.trials["signal"].equals(fit.trials["observed"])
    assert fit.p_shifted == 1 / 2000
    assert "survives shifting the trials" in fit.summary()
    reward_only = cd.fit_signal("rescorla-wagner(alpha=0)", recording, "ml")
    assert np.isnan(reward_only.p_shifted)
    assert cd.compare({"reward": reward_only, "error": fit}).best == "error"
    assert fit.plot("signal").axes
    assert len(fit.plot("drift").axes) == 2
    check_figures(fit)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["td-serial-compound", "rescorla-wagner"])
def test_skipping_trials_that_teach_nothing_changes_nothing(model):
    table = pd.DataFrame({"trial_type": ["A+", "A-"] * 5 + ["A+"] * 90, "signal": np.arange(100.0) / 99})
    likelihood = SignalLikelihood(model, cd.read_signal(table, pretraining="400A+ | 70A-", **TIMING), {}, [])
    fixed = {name: each.default for name, each in likelihood.parameters.items() if name != "alpha"}
    evaluate = likelihood.function(fixed, [FreeParameter("alpha")])
    skipped = [evaluate(np.zeros(1, int), np.array([[alpha]])) for alpha in (0.001, 0.1, 0.6)]
    skip_to = likelihood.trials[0].timeline.trials["skip_to"]
    assert set(skip_to) == {0, 400, 470, 570}
    skip_to[:] = 0
    assert np.vstack(skipped) == pytest.approx(evaluate(np.zeros(3, int), np.array([[0.001], [0.1], [0.6]])), abs=1e-7)


@pytest.mark.slow
def test_with_no_drift_and_independent_noise_the_likelihood_is_that_of_normal_residuals(values):
    fit = cd.fit_signal("rescorla-wagner(drift=0,autocorrelation=0)", read_values(values), "ml", starts=4)
    rows, sd = fit.trials, fit.subjects["noise"].to_numpy().repeat(200)
    assert fit.log_likelihood == pytest.approx(stats.norm.logpdf(rows["signal"], rows["fitted"], sd).sum())


def rewarded(rng, n=200):
    return (rng.random(n) < 0.7).astype(int)


def expectations(rewards, rates):
    """The delta rule, with a learning rate for each trial."""
    values = [0.0]
    for reward, rate in zip(rewards[:-1], np.broadcast_to(rates, len(rewards)), strict=False):
        values.append(values[-1] + rate * (reward - values[-1]))
    return np.array(values)


def read_rewards(rewards, values, columns=(), **options):
    table = pd.DataFrame({"r": rewards, "signal": values, **dict(columns)})
    return cd.read_signal(table, trial_type="r", types={1: "A+", 0: "A-"}, **options)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_reward_plus_bleaching_is_not_taken_for_a_prediction_error(seed):
    rng = np.random.default_rng(seed)
    rewards = rewarded(rng)
    recording = read_rewards(rewards, 2 * rewards + np.exp(-np.arange(200) / 70) + rng.normal(0, 0.5, 200))
    models = {"error": "rescorla-wagner", "reward": "rescorla-wagner(alpha=0)"}
    comparison = cd.compare(models, recording, held_out=0, starts=4, workers=1)
    assert comparison.best == "reward"
    assert "error: The evidence for an expectation" in comparison.summary()


@pytest.mark.slow
def test_an_expectation_that_is_added_to_the_reward_is_no_prediction_error():
    rng = np.random.default_rng(0)
    rewards = rewarded(rng)
    recording = read_rewards(rewards, -2 * (rewards + expectations(rewards, 0.4)) + rng.normal(0, 0.3, 200))
    fit = cd.fit_signal("rescorla-wagner", recording, free="expectation_gain")
    assert fit.subjects[["gain", "expectation_gain"]].iloc[0].tolist() == pytest.approx([-2, -1], abs=0.2)
    assert fit.p_shifted > 0.5


@pytest.mark.slow
def test_a_learning_curve_alone_cannot_be_told_from_drift():
    curve = 0.8 ** np.arange(100) + np.random.default_rng(0).normal(0, 0.1, 100)
    fit = cd.fit_signal("rescorla-wagner(alpha=0.1535183)", read_rewards(np.ones(100, int), curve), starts=4)
    assert not fit.p_shifted < 0.05  # At this rate the curve is exp(−t / 6), one of the slow terms.


@pytest.mark.slow
def test_sessions_and_nuisance_columns_leave_the_parameters_unbiased():
    rng = np.random.default_rng(1)
    rewards, day = rewarded(rng, 400), np.arange(400) // 100
    licks = np.roll(rewards, 1) + rng.normal(0, 0.3, 400)  # It follows the last reward, as an expectation does.
    errors = rewards - expectations(rewards, 0.3)
    values = np.array([1, 2, 3, 2])[day] * errors + np.array([3, -3, 0, 0])[day] + licks + rng.normal(0, 0.2, 400)
    fit = cd.fit_signal("rescorla-wagner", read_rewards(rewards, values, {"Session": day, "n": licks}, nuisance="n"))
    truth = {"alpha": 0.3, "gain": 2, "noise": 0.2}
    assert fit.subjects[list(truth)].iloc[0].to_dict() == pytest.approx(truth, rel=0.15)
    assert (fit.trials["observed"] - fit.trials["fitted"]).std() < 0.2


@pytest.mark.slow
def test_parameters_are_split_by_a_column():
    rng = np.random.default_rng(0)
    rewards, laser = rewarded(rng, 300), rng.random(300) < 0.5
    values = np.where(laser, 3, 2) * (rewards - expectations(rewards, np.where(laser, 0.6, 0.2)))
    recording = read_rewards(rewards, values + rng.normal(0, 0.1, 300), {"laser": np.where(laser, "on", "off")})
    fit = cd.fit_signal("rescorla-wagner", recording, split={"alpha": "laser", "gain": "laser"}, starts=6)
    truth = {"alpha[off]": 0.2, "alpha[on]": 0.6, "gain[off]": 2, "gain[on]": 3}
    assert fit.subjects[list(truth)].iloc[0].to_dict() == pytest.approx(truth, rel=0.06)
    with pytest.raises(cd.InputError, match="noise belongs to a whole recording"):
        cd.fit_signal("rescorla-wagner", recording, split={"noise": "laser"})


@pytest.mark.slow
def test_groups_differ_in_their_learning_rates():
    rng, rates = np.random.default_rng(0), np.repeat([0.2, 0.6], 3)
    rewards = [rewarded(rng, 100) for _ in rates]
    errors = np.concatenate([own - expectations(own, rate) for own, rate in zip(rewards, rates, strict=True)])
    columns = {"subject": np.arange(600) // 100, "line": np.repeat(["a", "b"], 300)}
    recording = read_rewards(np.concatenate(rewards), errors + rng.normal(0, 0.1, 600), columns)
    group = cd.fit_signal("rescorla-wagner", recording, groups={"alpha": "line"}).group
    assert group[group["statistic"].str.contains("b vs a")]["low"].min() > 0.2


@pytest.mark.slow
def test_recovery_on_a_recording(values):
    recovery = cd.recover("rescorla-wagner", read_values(values), subjects=8, starts=4)
    assert recovery.parameters["parameter"].tolist() == ["alpha"]
    assert recovery.parameters["correlation"][0] > 0.95


@pytest.mark.slow
def test_parameters_are_recovered_from_a_trace(traces):
    fit = cd.fit_signal("td-serial-compound", traces, "ml", params={"sensor_rise": 0.1}, starts=8)
    truth = {"alpha": 0.2, "gamma": 0.9, "lambda": 0.5, "gain": 3, "offset": -1, "sensor_decay": 0.8}
    assert fit.subjects[list(truth)].iloc[0].to_dict() == pytest.approx(truth, rel=0.04)
    assert fit.subjects["autocorrelation"][0] == pytest.approx(0.6, abs=0.1)
    assert fit.plot("signal").axes
    check_figures(fit)


@pytest.mark.slow
def test_a_trace_is_split_and_recovered(traces):
    table = traces.table.typed().assign(half=np.repeat(["early", "late"], 30))
    table.iloc[30:, :-2] = 2 * (table.iloc[30:, :-2] + 1) - 1
    recording, params = cd.read_signal(table, signal="df", rate=4, start=-0.25, **TIMING), {"sensor_rise": 0.1}
    fit = cd.fit_signal("td-serial-compound", recording, "ml", params=params, split={"gain": "half"}, starts=4)
    assert fit.subjects[["gain[early]", "gain[late]"]].iloc[0].tolist() == pytest.approx([3, 6], rel=0.1)
    recovery = cd.recover("td-serial-compound(gamma=0.9,lambda=0.5)", traces, subjects=4, method="ml", starts=2)
    assert recovery.parameters["correlation"][0] > 0.95


@pytest.mark.slow
def test_a_readout_takes_any_quantity_with_its_partials():
    """With no drift and independent noise, the gradient of a regression on x + θ z is Σ residual × gain × z / σ²."""
    signal, x, z = np.random.default_rng(0).normal(size=(3, 20))
    noise = SignalNoise(signal[:, None], np.array([0, 20]), np.zeros((20, 0)), without=["drift", "gain_drift"])
    fixed = {"gain": 2.0, "offset": 0.0, "noise": 0.5, "autocorrelation": 0.0}
    quantity, point = np.stack([x + 0.3 * z, z], axis=1), Points(fixed, [FreeParameter("theta")], np.array([[0.3]]))
    found = Readout(noise, np.zeros((20, 1))).log_likelihood(quantity[None, :, None], point, [0])[0]
    residuals = signal - 2 * quantity[:, 0]
    assert found == pytest.approx([stats.norm.logpdf(residuals, 0, 0.5).sum(), residuals @ z * 2 / 0.5**2])


@pytest.mark.slow
@pytest.mark.parametrize("model", ["td-serial-compound", "anccr", "rescorla-wagner"])
def test_the_gradient_is_that_of_finite_differences(traces, values, model):
    split, recording = {}, traces
    if model == "rescorla-wagner":
        split = {"alpha": "cue", "offset": "cue"}
        recording = read_values(values.assign(session=np.arange(400) // 70, x=np.arange(400) % 3), nuisance="x")
    likelihood = pickle.loads(pickle.dumps(SignalLikelihood(model, recording, {}, READOUT, split)))
    names = [name for name, each in likelihood.parameters.items() if each.free or name in (*READOUT, "alpha", "w")]
    fixed = {name: each.default for name, each in likelihood.parameters.items() if name not in names}
    free = [FreeParameter(name) for name in names if name not in split]
    free += [FreeParameter(name, "cue", level) for name in split for level in "AB"]
    evaluate, point = likelihood.value_function(fixed, free), np.linspace(0.15, 0.7, len(free))
    up, down = (evaluate(np.zeros(len(free), int), point + sign * 1e-7 * np.eye(len(free)))[:, 0] for sign in (1, -1))
    gradient = likelihood.function(fixed, free)(np.zeros(1, int), point[None])[0, 1:]
    assert gradient == pytest.approx((up - down) / 2e-7, rel=1e-4, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("n_samples", [1, 4])
def test_the_likelihood_is_that_of_one_multivariate_normal(n_samples):
    """The covariance is written out in full here, and SciPy gives the density."""
    rng, session = np.random.default_rng(0), np.repeat([0, 1], [18, 12])
    observed, (errors, column) = rng.normal(size=(30, n_samples)), rng.normal(size=(2, 30, 1))
    observed[-1, -1] = np.nan
    lags = None if n_samples == 1 else np.array([[-0.5, 0.5, 1.0, 1.5]])
    # With equal time constants of 1, the sensor's response peaks at 1/4 before it is scaled.
    response = 2 * errors * (1 if lags is None else 4 * (1 - np.exp(-lags)) * np.exp(-lags) * (lags > 0))
    sd, trial, index = np.nanstd(observed), np.arange(30).repeat(n_samples), np.arange(30 * n_samples)
    slow = linalg.block_diag(slow_terms(18), slow_terms(12)).T[trial]
    same_session, column_terms = np.equal.outer(session[trial], session[trial]), (column @ column.T)[trial][:, trial]
    linked = same_session if n_samples == 1 else np.equal.outer(trial, trial)
    covariance = 1.5**2 * linked * 0.7 ** np.abs(np.subtract.outer(index, index))
    covariance += sd**2 * (0.8**2 * slow @ slow.T + 0.6**2 * (same_session - 1 / 2) + same_session * column_terms)
    covariance += np.outer(response, response) * (
        (0.3 * sd) ** 2 / np.mean(response**2) * slow @ slow.T + 0.4**2 * (same_session - 1 / 2)
    )
    density = stats.multivariate_normal(0.2 + response.ravel()[:-1], covariance[:-1, :-1])
    values = dict(zip(READOUT, [2, 0.2, 1, 1, 1, 1, 0, 1.5, 0.7, 0.8, 0.3, 0.6, 0.4], strict=True))
    readout = Readout(SignalNoise(observed, np.array([0, 18, 30]), column), np.zeros((30, 1)), lags)
    found = readout.log_likelihood(errors[None, ..., None], Points(values, [], np.zeros((1, 0))))
    assert found.item() == pytest.approx(density.logpdf(observed.ravel()[:-1]))


@pytest.mark.slow
def test_the_noise_starts_afresh_after_a_missing_sample():
    observed, errors = np.array([[0.3, -0.2, np.nan, 1.0, 0.4], [np.nan] * 5]), np.zeros((1, 2, 1, 1))
    noise = SignalNoise(observed, np.array([0, 2]), np.zeros((2, 0)), without=["drift", "gain_drift"])
    values = dict.fromkeys(READOUT, 1.0) | {"offset": 0.0, "autocorrelation": 0.7}
    found = Readout(noise, np.zeros((2, 1)), np.ones((1, 5))).log_likelihood(
        errors, Points(values, [], np.zeros((1, 0)))
    )
    pairs = stats.multivariate_normal(cov=[[1, 0.7], [0.7, 1]]).logpdf([[0.3, -0.2], [1.0, 0.4]])
    assert found.item() == pytest.approx(pairs.sum())


@pytest.mark.slow
@pytest.mark.parametrize("pretraining", ["10A+", 5])
def test_pretraining_is_learned_from_but_is_not_in_the_likelihood(pretraining):
    recording = cd.read_signal(pd.DataFrame({"trial_type": "A+", "signal": [0.1, 0.2]}), pretraining=pretraining)
    likelihood = SignalLikelihood("rescorla-wagner", recording, {}, [])
    fixed = {name: each.default for name, each in likelihood.parameters.items()}
    assert likelihood.table(fixed, [], np.zeros((1, 0)))["prediction_error"].tolist() == pytest.approx(
        [0.84**10, 0.84**11]
    )


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"cue": "C"}, {}, "row 0, column 'cue': 'C' is not among the types"),
        ({"ml": np.nan}, {}, "type needs one"),
        ({"signal": 1.0}, {}, "never varies"),
        ({"session": np.arange(400) // 100, "signal": np.arange(400).clip(0, 300)}, {}, "row 300: .* flat"),
        ({}, {"rate": 10}, "one value has none"),
        ({}, {"signal": "df"}, "no column 'df'"),
        ({}, {"pretraining": "10a+"}, "pretraining, character 3"),
        ({"session": np.arange(400) % 2}, {}, "row 2, column 'session': '0' returns after another session"),
        ({"x": 1}, {"nuisance": "x"}, "'x' never varies"),
        ({"x": [1, 2, 3, None] * 100}, {"nuisance": "x"}, "row 3, column 'x': an empty cell is missing"),
        ({}, {"at": "cue"}, "no dopamine at the cue"),
    ],
)
def test_refusals(values, change, options, message):
    with pytest.raises(cd.InputError, match=message):
        cd.fit_signal("rescorla-wagner", read_values(values.assign(**change), **options))


@pytest.mark.slow
def test_the_command(cli, values):
    values.to_csv("cells.csv", sep=";", index=False)
    types = ["--type", "A=A+[size={ml}]", "--type", "B=B+[size={ml}]"]
    found = cli.json("fit-signal", "rescorla-wagner", "cells.csv", "--trial-type", "cue", *types)
    assert [row["alpha"] for row in found["subjects"]] == pytest.approx([0.3, 0.3], abs=0.02)


@pytest.mark.slow
def test_both_modes_of_a_mouse_of_jeong_2022_are_found(reference):
    """The values are those of BFGS from 18 unscreened starts."""
    trials = pd.read_csv(reference / "data/jeong2022_photometry/science_delay_sim_data.csv").query("id == 'HJ-FP-M6'")
    recording = cd.read_signal(
        trials.sort_values(["session", "trial"]), signal="photometry", rate=15.625, start=-1, trial_type="cue",
        types={0: "A+[delay=3]", 1: "A+[delay=9]"}, pretraining="600A+[delay=3]", step=0.5, before=0, after=0.5, iti=60,
    )  # fmt: skip
    fit = cd.fit_signal("td-serial-compound(lambda=0.9,sensor_rise=1)", recording, "ml", starts=18)
    assert fit.subjects[["log_likelihood", "mode_gap"]].iloc[0].tolist() == pytest.approx([428.6407, 11.876], abs=1e-3)


def test_the_neurons_of_eshel_2015_report_an_error_and_not_the_reward(reference):
    trials = pd.read_csv(reference / "data/eshel_variable_reward/trials.csv").query("kind != 'type15' and cell < 8")
    trials["signal"] = np.where(trials["kind"] == "cued", trials["n_1700_2100"], trials["n_200_600"])
    types = {"cued": "A+[size={reward_ul}]", "uncued": "+[size={reward_ul}]"}
    recording = cd.read_signal(trials, trial_type="kind", types=types, subject="cell", pretraining=1)
    error, reward = (cd.fit_signal("rescorla-wagner", recording, params=params) for params in ({}, {"alpha": 0}))
    assert (error.subjects["gain"] > 0).all()
    assert error.subjects["log_evidence"].sum() > reward.subjects["log_evidence"].sum() + 5


@pytest.mark.parametrize(
    "command", [("fit-signal", "rescorla-wagner", "x.csv"), ("condition", "rescorla-wagner", "A+")]
)
def test_a_misspelt_setting_of_the_design_names_the_nearest(cli, command):
    assert "did you mean 'step'?" in cli.refuses(*command, "--design-set", "stepp=1")
    assert "unknown setting of a design 'source'" in cli.refuses(*command, "--design-set", "source=1")


@pytest.mark.slow
def test_the_shifted_test_does_not_depend_on_the_signal_s_units(values):
    faint = read_values(values.assign(signal=100 + 1e-6 * values["signal"]))
    assert cd.fit_signal("rescorla-wagner", faint, "ml", starts=2).p_shifted == 1 / 2000
