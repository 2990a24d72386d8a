"""Fit the dopamine models to real recordings, show where they miss, and time the fits of traces."""

import sys
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import timing
from scipy.signal import lfilter

import caudate as cd
from caudate.fitting.random_effects import random_effects_selection

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from dopamine_cells import optimism, reversal_point


def neurons():
    """Eshel and others (2015): spikes a second above baseline, in the 400 ms of the response to the reward."""
    trials = pd.read_csv(timing.reference() / "data/eshel_variable_reward/trials.csv")
    trials = trials[trials["kind"].isin(["cued", "uncued"])]
    spikes = np.where(trials["kind"] == "cued", trials["n_1700_2100"], trials["n_200_600"])
    return trials.assign(rate=spikes / 0.4 - trials["n_m1000_0"])


def compared(recording, models, **options):
    fits = {}
    for name, (model, params) in models.items():
        start = time.process_time()
        fits[name] = cd.fit_signal(model, recording, params=params, workers=1, **options)
        print(str(fits[name]), f"{time.process_time() - start:.1f} CPU s\n", sep="\n", flush=True)
    print(
        "Log marginal likelihoods:", {name: round(fit.subjects["log_evidence"].sum(), 1) for name, fit in fits.items()}
    )
    return fits


def spikes():
    types = {"cued": "A+[size={reward_ul}]", "uncued": "+[size={reward_ul}]"}
    recording = cd.read_signal(neurons(), signal="rate", trial_type="kind", types=types, subject="cell", pretraining=1)
    models = {"error": ("rescorla-wagner", {}), "reward alone": ("rescorla-wagner", {"alpha": 0})}
    fits = compared(recording, models)
    selection = random_effects_selection(np.column_stack([fit.subjects["log_evidence"] for fit in fits.values()]))
    print("The probability that the error is the commoner among cells:", selection.protected_exceedance[0].round(3))
    print(fits["error"].trials.groupby(["kind", "reward_ul"])[["observed", "fitted"]].mean().round(2))


def optimists():
    """Dabney and others (2020): optimism on half of a cell's trials, against its reversal point on the other half."""
    cells = [rows for _, rows in neurons().query("kind == 'uncued'").groupby("cell")]
    random, correlations = np.random.default_rng(0), []
    for _ in range(200):
        found = []
        for rows in cells:
            half = random.permutation(len(rows)) % 2 == 0
            one, other = ((rows["reward_ul"][part], rows["rate"][part]) for part in (half, ~half))
            found.append((optimism(*one, reversal_point(*one)), reversal_point(*other)))
        correlations.append(pd.DataFrame(found).corr("spearman").iloc[0, 1])
    print(
        "Rank correlation over 200 splits: median and 90% range", np.quantile(correlations, [0.5, 0.05, 0.95]).round(2)
    )


def photometry():
    """Jeong and others (2022): the session before, and the session after, the delay grows from 3 s to 9 s.

    The table has no times. It holds only the rewarded cue's trials, which are taken to be about a minute apart.
    """
    trials = pd.read_csv(timing.reference() / "data/jeong2022_photometry/science_delay_sim_data.csv")
    recording = cd.read_signal(
        trials.sort_values(["id", "session", "trial"]), signal="photometry", rate=15.625, start=-1, subject="id",
        trial_type="cue", types={0: "A+[delay=3]", 1: "A+[delay=9]"}, pretraining="600A+[delay=3]",
        step=0.5, before=0, after=0.5, iti=60,
    )  # fmt: skip
    models = {"td-serial-compound": ("td-serial-compound", {"lambda": 0.9, "sensor_rise": 1})}
    models["anccr"] = "anccr", {"k": 0.01, "sensor_rise": 1}
    for name, fit in compared(recording, models, method="ml", starts=18).items():
        rows = fit.trials
        windows = pd.cut(rows["time"], [-1, 0, 1, 2, 3, 4, 5.1])
        print(name, rows.groupby(["trial_type", windows], observed=True)[["observed", "fitted"]].mean().round(2))


def simulated_traces(n_trials, rate):
    """One mouse whose dopamine is TD's, with rewards at random, so that no trial repeats the last."""
    settings, rng = {"step": 0.5, "before": 0.5, "after": 1.5}, np.random.default_rng(0)
    design = cd.load_design(f"{n_trials}A+[p=0.7,delay=2]", **settings)
    result = cd.condition("td-serial-compound", design, {"alpha": 0.2, "gamma": 0.9, "lambda": 0.9})
    lags = np.maximum(np.arange(4 * rate) / rate - 0.5 - result.times[:, None], 0)
    signal = 3 * result.traces() @ ((1 - np.exp(-lags / 0.1)) * np.exp(-lags / 0.5))
    table = pd.DataFrame(signal + lfilter([1], [1, -0.8], rng.normal(0, 0.3, signal.shape))).add_prefix("signal.")
    table["trial_type"] = np.where(result.trials["reward"] > 0, "A+[delay=2]", "A-[delay=2]")
    return cd.read_signal(table, rate=rate, start=-0.5, **settings)


def growth():
    def fit(recording):
        return str(cd.fit_signal("td-serial-compound", recording, "ml", params={"lambda": 0.9}, workers=1))

    fit(simulated_traces(20, 10))
    for n_trials, rate in ((200, 20), (2000, 20), (200, 200)):
        job = partial(fit, simulated_traces(n_trials, rate))
        seconds = timing.timed(job).cpu
        tracemalloc.start()
        job()
        print(f"{n_trials} trials at {rate} Hz: {seconds:.2f} CPU s, {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
        tracemalloc.stop()


if __name__ == "__main__":
    timing.main({"spikes": spikes, "optimists": optimists, "photometry": photometry, "growth": growth}, __doc__)
