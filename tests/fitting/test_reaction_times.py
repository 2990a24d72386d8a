"""Fits of choices with their times: published likelihoods, defaults, reports and comparisons."""

import numpy as np
import pandas as pd
import pytest
from legibility import check_figures

import caudate as cd
from caudate.core.compile.interpreter import interpreting
from caudate.fitting.observed_summaries import quantiles_by_choice, quantiles_over_learning
from caudate.fitting.parameters.formula import parameter_options, parse_formula
from caudate.fitting.parameters.space import build_space

FONTANESI = {
    "choice": "accuracy", "offered": "cor_option,inc_option", "positions": "1,0", "forgone": "f_cor,f_inc",
    "block": "block_label",
}  # fmt: skip
NAMES = {
    "a": "boundary", "t0": "non_decision", "m": "drift", "w": "start", "p": "power", "vmax": "drift_range",
    "a0": "boundary", "a1": "value_weight", "b": "threshold", "v0": "urgency", "wd": "drift", "ws": "sum_weight",
}  # fmt: skip


def hddm(reference):
    return cd.read_trials(reference / "data/hddm_pst_learning.csv", state="cond")


def likelihood(model, trials, **params):
    return parse_formula(model, parameter_options(params)).likelihood(cd.read_trials(trials))


def timed_rows(times, n_missed=0):
    rng, times = np.random.default_rng(0), np.append(times, [np.nan] * n_missed)
    choices = np.where(np.isnan(times), np.nan, rng.integers(2, size=len(times)))
    return pd.DataFrame({"subject": 1, "choice": choices, "reward": rng.integers(2, size=len(times)), "rt": times})


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("rlddm", "delta+ddm"),
        ("rlddm-outliers", "gain-loss+ddm"),
        ("rlddm-outliers-skipping-first", "gain-loss+ddm"),
        ("rlddm-power-boundary", "gain-loss+ddm-pedersen"),
        ("rlddm-fontanesi", "gain-loss-carryover+ddm-fontanesi"),
        ("advantage-race", "gain-loss-carryover+race"),
    ],
)
def test_each_subjects_likelihood_is_that_of_hbayesdm_hddm_or_rlssm(reference, name, model):
    rows = pd.read_csv(reference / "reference/rt_loglik.csv").query("model == @name")
    given = dict(each.split("=") for each in rows["parameters"].iloc[0].split())
    params = {"outliers": 0} | {NAMES.get(key, key): float(value) for key, value in given.items()}
    params.pop("outlier_density", None)  # It is the default's.
    if "carryover" in model:
        trials = cd.read_trials(reference / "data/fontanesi2019_rt/data_experiment.csv", **FONTANESI)
        params |= dict.fromkeys(["alpha_gain", "alpha_loss"], params.pop("alpha")) if "alpha" in params else {}
    else:
        trials = hddm(reference)
    trials, expected = trials.select([0, 1, 2]), rows.set_index(rows["subject"].astype(str))["log_likelihood"]
    with interpreting("race" not in model):
        table = cd.replay(model, trials, params | {"initial": 27.5 if "carryover" in model else 0.5})
    scored = table.groupby(["subj_idx", "cond"]).cumcount() > 0 if "skipping" in name else 1
    totals = np.bincount(trials.subject, table["log_likelihood"] * scored)
    np.testing.assert_allclose(totals, expected[trials.subjects], rtol=0, atol=1e-7)


def test_the_gradient_on_hddms_data(reference):
    trials, expected = hddm(reference), pd.read_csv(reference / "reference/rlddm_gradient.csv", index_col="subject")
    formula = parse_formula("delta+ddm(initial=0.5,outliers=0)", parameter_options())
    model = formula.likelihood(trials)
    space = build_space(model, formula.options, flat_priors=True)[0]
    assert space.names == ["alpha", "non_decision", "drift", "boundary"]
    found = model.function(space.fixed, space.free_parameters)(np.arange(28), np.tile([0.1, 0.15, 2.5, 1.8], (28, 1)))
    columns = ["log_likelihood", "d_alpha", "d_t0", "d_m", "d_a"]
    np.testing.assert_allclose(found, expected.loc[list(map(int, trials.subjects)), columns], rtol=1e-8, atol=1e-7)


def test_fontanesis_file_is_fitted_by_one_command(reference, cli):
    options = [word for name, value in FONTANESI.items() for word in (f"--{name}", value)]
    file, model = reference / "data/fontanesi2019_rt/data_experiment.csv", "gain-loss-carryover+ddm-fontanesi"
    found = cli.json("fit", model, file, *options, "--set", "initial=27.5", "--where", "participant<9", "--workers", 1)
    means = {row["parameter"]: row["estimate"] for row in found["group"] if row["statistic"] == "mean"}
    assert len(means) == 7
    assert 0.6 < means["non_decision"] < 1  # Nobody's median time is under a second, and few times are under 0.75.
    assert sum(found["parts"].values()) == pytest.approx(found["log_likelihood"])
    assert not any(row["at_chance"] for row in found["subjects"])


@pytest.mark.slow
def test_parameters_are_recovered_in_spite_of_anticipations_and_a_deadline(tmp_path):
    true = {"alpha": 0.3, "drift": 2.0, "boundary": 1.8, "non_decision": 0.4}
    rng, times = np.random.default_rng(1), np.full(3000, 0.5)
    design = timed_rows(times).assign(subject=np.arange(3000) // 250, first=rng.random(3000) < 0.7)
    design = design.assign(second=rng.random(3000) < 0.3).astype({"first": int, "second": int})
    design["reward"] = np.where(design["choice"] == 0, design["first"], design["second"])
    design = cd.read_trials(design, payoffs="first,second")
    trials = cd.simulate_trials("delta+ddm", design, true | {"deadline": 1.5, "window": 2})
    assert trials.rows["rt"].min() < 0.1
    assert 0.1 < trials.rows["choice"].isna().mean() < 0.3

    fit = cd.fit("delta+ddm", trials, workers=1)
    assert "Scored as slower than the deadline of 1.5 s" in fit.summary()
    assert fit.subjects[list(true)].median().to_dict() == pytest.approx(true, rel=0.12)
    assert sum(fit.parts.values()) == pytest.approx(fit.log_likelihood)
    ignoring = cd.fit("delta+ddm(deadline=0)", trials, workers=1)
    assert "Left out: " in ignoring.summary()
    assert ignoring.subjects["boundary"].median() < 0.85 * true["boundary"]
    with pytest.raises(cd.InputError, match=r"choices and rt and misses.*cannot be ranked"):
        cd.compare([fit, ignoring])

    fit.save(tmp_path / "fit")
    assert (tmp_path / "fit/report.html").read_text(encoding="utf-8").count("quantiles of reaction times") >= 2
    check_figures(fit)


@pytest.mark.slow
def test_a_recovery_on_a_design_that_recorded_no_times():
    design = cd.read_trials(cd.simulate("delta", "reversal-bandit", episodes=200, runs=20, record=True))
    found = cd.recover("delta+ddm", design, subjects=20, workers=1).parameters.set_index("parameter")
    assert (found["correlation"][["non_decision", "drift", "boundary"]] > 0.8).all()
    with pytest.raises(cd.InputError, match="cannot be ranked"):
        cd.recover(["delta", "delta+ddm"], design)


def test_a_deadline_is_inferred_only_where_misses_go_with_times_that_are_cut_off():
    times = 0.3 + np.random.default_rng(0).gamma(2, 0.4, 1000)
    in_time = times[times < 1.5]
    assert likelihood("delta+ddm", timed_rows(in_time, 200)).defaults["deadline"] == pytest.approx(1.5, abs=0.01)
    assert "deadline" not in likelihood("delta+ddm", timed_rows(times, 200)).defaults
    assert "deadline" not in likelihood("delta+ddm", timed_rows(in_time)).defaults


def test_ranges_follow_the_scale_of_times_and_ratings():
    times = 0.3 + np.random.default_rng(0).gamma(2, 0.4, 200)
    slow = likelihood("delta+ddm+rating", timed_rows(16 * times).assign(rating=100 * times))
    assert slow.parameters["boundary"].usual == (0, 20)
    assert likelihood("delta+ddm", timed_rows(times / 4)).parameters["boundary"].usual == (0, 5)
    assert 16 * np.quantile(times, 0.1) < slow.parameters["non_decision"].usual[1] < 16 * np.median(times)
    assert slow.defaults["window"] > 16 * times.max()
    assert slow.parameters["noise"].usual[0] < 100 * times.std() < slow.parameters["noise"].usual[1]


def test_joint_likelihoods_are_never_ranked_against_those_of_choices():
    rows = timed_rows(np.linspace(0.4, 1, 30))
    with pytest.raises(cd.InputError, match=r"delta explains choices, and delta\+ddm choices and rt, so"):
        cd.compare(["delta", "delta+ddm"], rows)
    with pytest.raises(cd.InputError, match="deadline describes the experiment"):
        cd.fit("delta+ddm+deadline", rows)


TIMES = 0.3 + np.random.default_rng(0).gamma(2, 0.2, 100)


def replayed(rows, **reading):
    with interpreting():
        return cd.replay("delta+ddm", cd.read_trials(rows, **reading))["log_likelihood"].tolist()


@pytest.mark.parametrize(("code", "reading"), [(0, {}), (999, {"missed": 999})])
def test_a_code_for_a_time_counts_as_an_empty_cell(code, reading):
    rows = timed_rows(TIMES[:12])
    coded, empty = (rows.assign(rt=rows["rt"].mask(rows.index == 3, each)) for each in (code, np.nan))
    assert replayed(coded, **reading) == replayed(empty) != replayed(rows)


@pytest.mark.parametrize(
    ("model", "times", "reading", "message"),
    [
        ("delta+ddm", TIMES * np.repeat([1, 1000], [70, 30]), {}, "row 72, column 'rt'.*all times in one unit"),
        ("delta+ddm", TIMES * np.repeat([1, 1000], [30, 70]), {"rt_unit": "ms"}, "row 0, .*all times in one unit"),
        ("delta+ddm", np.append(TIMES, [999] * 6), {}, "row 100, column 'rt': '999.*name it in missed="),
        ("delta+ddm", np.append(TIMES * 1000, 9999), {"rt_unit": "ms"}, "'9999.*name it in missed="),
        ("delta+ddm", np.ones(100), {}, "the column 'rt' is 1 on every trial"),
        ("delta+ddm(deadline=2000)", TIMES, {}, "deadline is in seconds, and is 2000"),
        ("delta+ddm(non_decision=300)", TIMES, {}, "non_decision is in seconds, and is 300"),
        ("delta+ddm+boundary~rt", TIMES, {}, "chooses by 'rt', so each choice would be predicted from itself"),
    ],
)
def test_times_that_would_mislead_a_fit_are_refused(model, times, reading, message):
    with pytest.raises(cd.InputError, match=message):
        likelihood(model, cd.read_trials(timed_rows(times), **reading))


def test_times_that_a_model_explains_cannot_also_be_given_to_it():
    rows = timed_rows(np.tile([0.4, 0.6, 0.8], 10))
    with pytest.raises(cd.InputError, match="predicted from its own outcome"):
        cd.fit("delta+ddm", rows, split={"boundary": "rt"})
    assert "reads 'rt', which would change" in likelihood("delta+ddm+alpha~rt", rows).doubt
    assert likelihood("delta+alpha~rt", rows).doubt is None


@pytest.mark.slow
def test_a_time_that_the_model_rules_out_is_named():
    rows = timed_rows(np.append(TIMES, 0.05))
    with pytest.raises(cd.InputError, match="the rt in the DataFrame, row 100 cannot occur"):
        cd.fit("delta+ddm(outliers=0,non_decision=0.2)", rows, workers=1)


def test_the_reports_quantiles():
    rows = timed_rows(np.arange(1, 101) / 100).assign(choice=np.arange(100) % 2, reward=np.arange(100) % 2)
    trials = cd.read_trials(rows)
    medians = quantiles_by_choice(trials, "rt", trials).query("quantile == 0.5").set_index("kind")["mean"]
    assert medians.to_dict() == pytest.approx({"best-paying option": 0.51, "other options": 0.5})
    over_learning = quantiles_over_learning(trials, "rt").query("quantile == 0.5")
    np.testing.assert_allclose(over_learning["mean"], over_learning["trial"] / 100)
