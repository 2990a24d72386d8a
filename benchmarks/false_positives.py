"""How often a prediction error is found in simulated recordings that have none, and that have one.

The figures are in docs/validation.md. The signals are made here in plain NumPy, and fitted with the default settings.
"""

import numpy as np
import pandas as pd
import timing
from scipy.signal import lfilter

import caudate as cd

TRIAL = np.arange(200)
DRIFTS = {
    "none": lambda rng, response: 0,
    "bleaching": lambda rng, response: np.exp(-TRIAL / 70),
    "fast bleaching": lambda rng, response: 2 * np.exp(-TRIAL / 15),
    "straight line": lambda rng, response: -1.5 * TRIAL / 200,
    "wave": lambda rng, response: 0.5 * np.sin(2 * np.pi * (TRIAL / rng.uniform(40, 150) + rng.random())),
    "step": lambda rng, response: -1.0 * (rng.integers(20, 180) < TRIAL),
    "random walk": lambda rng, response: rng.normal(0, 0.07, 200).cumsum(),
    "correlated noise": lambda rng, response: lfilter([1], [1, -0.8], rng.normal(0, 0.25, 200)),
    "fading response": lambda rng, response: 0.5 * response * (np.exp(-TRIAL / 70) - 1),
}
MODELS = {"error": "rescorla-wagner", "reward": "rescorla-wagner(alpha=0)"}


def simulate(drift, alpha, n_subjects, rng, traces=False):
    """2 × (reward − expectation) + drift + noise of SD 0.5, with rewards on 70% of trials. At alpha 0, no error."""
    parts = []
    for subject in range(n_subjects):
        rewards = (rng.random(200) < 0.7).astype(int)
        response = 2 * (rewards - lfilter([0, alpha], [1, alpha - 1], 1.0 * rewards))
        if traces:
            signal = pd.DataFrame(trace(response, DRIFTS[drift](rng, 2) + np.zeros(200), rng)).add_prefix("signal.")
        else:
            signal = pd.DataFrame({"signal": response + DRIFTS[drift](rng, response) + rng.normal(0, 0.5, 200)})
        parts.append(signal.assign(subject=subject, reward=rewards))
    samples = {"rate": 10, "start": 0.5, "step": 0.5, "before": 0, "after": 0.5} if traces else {}
    return cd.read_signal(pd.concat(parts), trial_type="reward", types={1: "A+", 0: "A-"}, **samples)


def trace(response, drift, rng):
    """2 s at 10 Hz around each outcome. The drift is in the baseline and in the gain, which also varies at random.

    The noise is correlated from sample to sample, and leaves a trial's response about as uncertain as a single value.
    """
    lag = np.maximum(np.arange(20) / 10 - 0.5, 0)
    sensor = (1 - np.exp(-lag / 0.1)) * np.exp(-lag / 0.5)
    sizes = response * (1 + drift / 2 + rng.normal(0, 0.15, 200))
    noise = lfilter([1], [1, -0.7], rng.normal(0, 0.4, (200, 40)))[:, 20:]
    return drift[:, None] + np.outer(sizes, sensor / sensor.max()) + noise


def verdicts(recording):
    """For each subject alone: whether the error has the higher marginal likelihood, and whether p_shifted ≤ 0.05."""
    error, reward = (cd.fit_signal(model, recording, "map", workers=1).subjects for model in MODELS.values())
    found = pd.DataFrame({"evidence": error["log_evidence"] > reward["log_evidence"], "p": error["p_shifted"] <= 0.05})
    return found.assign(both=found.all(axis=1))


def rates(alpha, n_each, traces=False):
    rng = np.random.default_rng([0, round(100 * alpha)])
    found = pd.concat({drift: verdicts(simulate(drift, alpha, n_each, rng, traces)) for drift in DRIFTS})
    print(f"\n{'Traces' if traces else 'Values'} in which an error is found, of {n_each} a drift, at alpha = {alpha}")
    print(found.groupby(level=0, sort=False).sum().to_string(), f"\nOver all {len(found)}:", found.mean().to_dict())


def group():
    """Eight subjects with bleaching and no error, fitted together by empirical Bayes."""
    recording = simulate("bleaching", 0, 8, np.random.default_rng(0))
    error, reward = (cd.fit_signal(model, recording, workers=1) for model in MODELS.values())
    difference = error.subjects["log_evidence"].sum() - reward.subjects["log_evidence"].sum()
    print(f"\nEight subjects: log evidence for an error {difference:.1f}, p_shifted {error.p_shifted:.2f}")


if __name__ == "__main__":
    workloads = {
        "null": lambda: rates(0, 60),
        "power": lambda: rates(0.3, 20),
        "slow-learning": lambda: rates(0.1, 30),
        "null-traces": lambda: rates(0, 30, traces=True),
        "power-traces": lambda: rates(0.3, 10, traces=True),
        "slow-learning-traces": lambda: rates(0.1, 10, traces=True),
    }
    timing.main(workloads | {"group": group}, __doc__)
