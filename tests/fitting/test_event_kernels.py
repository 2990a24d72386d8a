"""Regression on event kernels."""

import re

import numpy as np
import pandas as pd
import pytest
from legibility import check_figures

import caudate as cd
from caudate.fitting.event_kernels.design import N_FOLDS, DesignMatrix, Regressor, spline_basis
from caudate.fitting.event_kernels.ridge import cross_validate


def as_trace(values, events, rate):
    return cd.read_trace(pd.DataFrame({"signal": values}), events, rate=rate, correct=False)


@pytest.mark.slow
def test_overlapping_kernels_are_recovered_exactly():
    times, errors = np.array([3, 8, 12, 20, 24, 31]), np.array([1, -0.5, 0.25, 0, -1, 0.5])
    own, modulated = np.array([[1, 2, 1, 0.5, 0, 0], [0, 1, 0.5, 0.25, 0, 0]])
    values = np.full(40, 0.3)
    for time, error in zip(times, errors, strict=True):
        values[time : time + 6] += own + error * modulated
    assert values[[3, 4, 9, 13, 25]] == pytest.approx([1.3, 3.3, 1.8, 2.55, 1.3])
    trace = as_trace(values, pd.DataFrame({"time": times, "event": "water", "delta": errors}), 1)
    result = cd.fit_kernels(trace, modulators={"water": "delta"}, before=0, after=5, ridge=0)
    expected = np.concatenate([own + errors.mean() * modulated, modulated])
    assert result.kernels["kernel"].to_numpy() == pytest.approx(expected, abs=1e-7)


def test_the_normal_equations_and_held_out_errors_are_those_of_the_full_design_matrix():
    rng, n = np.random.default_rng(0), 900
    regressors = [Regressor(np.sort(rng.integers(-30, n + 5, size)), rng.normal(size=size)) for size in (25, 120)]
    bounds = np.concatenate([[0], np.sort(rng.choice(np.arange(1, n), 32, replace=False)), [n]])
    design, values = DesignMatrix(regressors, spline_basis(40, 6), bounds), rng.normal(size=n)
    at_lag = np.arange(n)[:, None, None] - np.arange(40)[:, None]
    columns = [(at_lag == starts) @ weights @ design.basis for starts, weights in regressors]
    columns += [np.interp(np.arange(n), design.knots, knot) for knot in np.eye(len(design.knots))]
    matrix, fold = np.column_stack([*columns, values]), np.repeat(np.arange(33), np.diff(bounds)) % N_FOLDS
    products = design.normal_equations(values)
    assert products == pytest.approx(np.array([matrix[fold == k].T @ matrix[fold == k] for k in range(N_FOLDS)]))
    fit = cross_validate(products, design.columns, 0.0)
    assert fit.by_fold[2] == pytest.approx(np.linalg.lstsq(matrix[fold != 2, :-1], values[fold != 2])[0], abs=1e-6)
    assert fit.errors == pytest.approx(np.bincount(fold, (values - design.predict(fit.by_fold)) ** 2))


def session(weight):
    """A response to reward that is 1 − `weight` × the delta rule's expectation, on a slow wave."""
    rng, rate = np.random.default_rng(0), 20
    tones, rewarded = np.cumsum(rng.integers(8, 13, 120)), rng.random(120) < 0.6
    impulses, value = np.zeros((tones[-1] + 10) * rate), 0.0
    for time, reward in zip(tones, rewarded, strict=True):
        impulses[time * rate] += 0.5 + weight * value
        impulses[(time + 2) * rate] += reward - weight * value
        value += 0.4 * (reward - value)
    values = np.convolve(impulses, np.exp(-(((np.arange(40) / rate - 0.5) / 0.2) ** 2)))[: len(impulses)]
    values += np.sin(np.arange(len(values)) / 9000) + rng.normal(0, 0.1, len(values))
    return as_trace(values, {"tone": tones, "water": tones[rewarded] + 2}, rate)


@pytest.mark.slow
@pytest.mark.parametrize("weight", [0, 1])
def test_a_model_s_regressors_help_on_held_out_trials_only_if_the_signal_has_them(weight):
    options = {"cues": "tone", "rewards": "water"}
    terms = cd.fit_kernels(session(weight), "rescorla-wagner", {"alpha": 0.4}, **options).terms.set_index("term")
    modulated = terms.loc[["tone × prediction", "water × prediction_error", "omission × prediction_error"]]
    assert (modulated["held_out"] > 2 * modulated["held_out_error"]).tolist() == [bool(weight)] * 3
    if weight:
        assert modulated[["peak", "peak_lag"]].to_numpy() == pytest.approx(np.tile([1, 0.5], (3, 1)), abs=0.1)


def test_events_at_a_fixed_interval_are_said_to_be_inseparable():
    tones = np.arange(5, 95, 9)
    trace = as_trace(np.random.default_rng(0).normal(size=1000), {"tone": tones, "water": tones + 1}, 10)
    assert "tone and water are always 1 s apart" in cd.fit_kernels(trace, resolution=0.5).warnings[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"only": "tonne"}, "did you mean 'tone'"),
        ({"model": "rescorla-wagner"}, "which events are cues= and rewards="),
        ({"modulators": {"tone": "size"}}, "'tone' at 5 s has no number in the column 'size'"),
        ({"modulators": {"water": "size"}}, "'size' is the same at every 'water'"),
        ({"only": "water"}, "has 2 trials, and holding some out needs at least 5"),
    ],
)
def test_refusals(options, message):
    events = pd.DataFrame({"time": [6, 16, *range(5, 95, 10)], "event": ["water"] * 2 + ["tone"] * 9})
    events["size"] = np.where(events["event"] == "water", 2, np.nan)
    with pytest.raises(cd.InputError, match=message):
        cd.fit_kernels(as_trace(np.arange(1000.0) % 7, events, 10), **options)


@pytest.mark.slow
def test_the_command_saves_a_report_and_trials_that_fit_signal_reads(cli):
    trace = session(1)
    pd.DataFrame({"t": trace.times, "dLight": trace.values}).to_csv("trace.csv", index=False)
    trace.events.to_csv("events.csv", index=False)
    reading = ["trace.csv", "events.csv", "--signal", "dlight", "--time", "t", "--no-correct"]
    assert "tone × prediction" in cli.succeeds(
        "fit-kernels", *reading, "--model", "rescorla-wagner", "--cues", "tone", "--rewards", "water", "--out", "out"
    )
    assert cd.read_signal("out/trials.csv", rate=10, start=-1, onset="onset").values.shape == (120, 50)
    assert "give --no-correct" in cli.refuses("fit-kernels", *reading[:-1])


@pytest.mark.slow
def test_the_figures_are_legible_and_show_every_event():
    figures = check_figures(cd.fit_kernels(session(1), "rescorla-wagner", cues="tone", rewards="water"))
    assert {"tone", "water"} <= set(figures["kernels"])


def test_akam_s_raw_file_gives_the_published_response(reference, cli):
    """The mean response in this recording begins about 0.3 s after the cue, and peaks at 0.9 s."""
    folder = reference / "data/akam_photometry"
    found = cli.json("fit-kernels", *folder.glob("*.ppd"), *folder.glob("*.npy"), "--control", "analog_2")
    (term,), (peaks,) = found["terms"], found["peaks"]
    assert (term["events"], term["latency"], term["peak_lag"]) == pytest.approx((137, 0.3, 0.9), abs=0.05)
    assert [term["peak"], peaks["predicted"]] == pytest.approx([peaks["observed"]] * 2, rel=0.1)


def test_events_on_a_clock_that_runs_slow_or_late_are_pointed_out():
    rng, times = np.random.default_rng(0), np.arange(12_000) / 20
    tones = np.cumsum(rng.uniform(8, 16, 45))
    signal = np.exp(-(((times[:, None] - tones - 1) / 0.4) ** 2)).sum(axis=1) + rng.normal(0, 0.1, len(times))

    def warnings(logged):
        trace = cd.read_trace(pd.DataFrame({"signal": signal}), {"tone": logged}, rate=20, correct=False)
        return " ".join(cd.fit_kernels(trace).facts()["warnings"])

    assert not warnings(tones)
    slip = re.match(r"Responses come (\S+) s later in the last quarter", warnings(0.998 * tones))
    assert float(slip[1]) == pytest.approx(0.002 * (tones[tones > 450].mean() - tones[tones < 150].mean()), abs=0.2)
    assert "next to nothing" in warnings(tones + 30)


def test_the_summary_has_the_peaks_as_a_table():
    """The session's tones peak at 0.5."""
    lines = cd.fit_kernels(session(0), before=0.5, after=1.5).summary().lines
    header, tone, _ = [line.cells for line in lines if hasattr(line, "cells")][-3:]
    assert (header, tone[0]) == (["event", "observed", "predicted"], "tone")
    assert list(map(float, tone[1:])) == pytest.approx([0.5, 0.5], abs=0.05)
