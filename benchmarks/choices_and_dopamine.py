"""What a signal adds to choices, and how often one without a prediction error passes for one.

The figures are in docs/validation.md. Subjects are simulated here in plain NumPy, but for the real mice.
"""

import numpy as np
import pandas as pd
import timing
from false_positives import DRIFTS

import caudate as cd

SIGNALS = {"dopamine": "prediction_error"}


def subject(alpha, beta, rng):
    """200 trials of a delta learner. The options pay on 80% and 20% of trials, and swap every 40."""
    values, rows = np.zeros(2), []
    for trial in range(200):
        choice = int(rng.random() < 1 / (1 + np.exp(-beta * (values[1] - values[0]))))
        reward = int(rng.random() < (0.8 if choice == trial // 40 % 2 else 0.2))
        rows.append((choice, reward, reward - values[choice]))
        values[choice] += alpha * rows[-1][2]
    return pd.DataFrame(rows, columns=["choice", "reward", "error"])


def cohort(alphas, rng):
    subjects = [subject(alpha, rng.uniform(2, 8), rng).assign(subject=k) for k, alpha in enumerate(alphas)]
    return pd.concat(subjects, ignore_index=True)


def recorded(rows, follows, noise, drifts, rng):
    """2 × the column that it `follows`, with each subject's drift, and noise of that SD."""
    responses = 2.0 * rows[follows].to_numpy().reshape(-1, 200)
    signals = [each + DRIFTS[drift](rng, each) for each, drift in zip(responses, drifts, strict=True)]
    return rows.assign(dopamine=np.ravel(signals) + rng.normal(0, noise, len(rows)))


def recovery(n_subjects=90):
    rng = np.random.default_rng(0)
    alphas, drifts = rng.uniform(0.1, 0.7, n_subjects), np.resize(list(DRIFTS), n_subjects)
    rows = cohort(alphas, rng)
    fits = {"choices alone": cd.fit("delta", rows, "map", workers=1)}
    for noise in (2, 1, 0.5):
        signal = recorded(rows, "error", noise, drifts, rng)
        fits[f"noise of SD {noise}"] = cd.fit("delta", signal, "map", signals=SIGNALS, workers=1)
    for name, fit in fits.items():
        table = fit.subjects
        error, covered = table["alpha"] - alphas, (table["alpha_low"] <= alphas) & (alphas <= table["alpha_high"])
        correlation, rmse = np.corrcoef(table["alpha"], alphas)[0, 1], (error**2).mean() ** 0.5
        print(f"{name}: r {correlation:.2f}, RMSE {rmse:.3f}, bias {error.mean():.3f}, coverage {covered.mean():.0%}")


def errors_found(follows, n_for_each_drift):
    """For each subject alone: whether the error has the higher marginal likelihood, and whether p_shifted ≤ 0.05."""
    rng, drifts = np.random.default_rng(1), np.repeat(list(DRIFTS), n_for_each_drift)
    rows = recorded(cohort(rng.uniform(0.1, 0.7, len(drifts)), rng), follows, 0.5, drifts, rng)
    error, reward = (
        cd.fit(model, rows, "map", signals=SIGNALS, workers=1).subjects
        for model in ("delta", "delta(dopamine_expectation_gain=0)")
    )
    found = pd.DataFrame({"evidence": error.log_evidence > reward.log_evidence, "p": error.p_shifted_dopamine <= 0.05})
    found["both"] = found.all(axis=1)
    print(f"An error is found in a signal that follows the {follows}, of {n_for_each_drift} for each drift")
    print(found.groupby(drifts, sort=False).sum().to_string(), f"\nOver all {len(found)}:", found.mean().to_dict())


def mice():
    """The outcome responses of Lak and others (2020), with a learning rate that is shared, their own, or none."""

    trials = cd.read_trials(timing.reference() / "data/lak2020_dopamine/Lak20_dopamine_data.csv")
    models = {
        "shared": "delta+outcomeresponse_expectation_gain",
        "own": "delta+outcomeresponse_expectation_gain+outcomeresponse_alpha",
        "reward alone": "delta(outcomeresponse_expectation_gain=0)",
    }
    signals = {"outcomeresponse": "prediction_error"}
    comparison = cd.compare(models, trials, signals=signals, method="map", held_out=0, workers=1)
    print(comparison.summary(), comparison.subjects.round(1).to_string(), sep="\n")
    for name, fit in comparison.fits.items():
        print(name, fit.subjects.filter(regex="alpha|_gain$|p_shifted").round(4).T.to_string(), sep="\n")


if __name__ == "__main__":
    workloads = {"null": lambda: errors_found("reward", 30), "power": lambda: errors_found("error", 10)}
    timing.main({"recovery": recovery} | workloads | {"mice": mice}, __doc__)
