"""Regression on event kernels: its speed beside scikit-learn's ridge, and its growth."""

import tracemalloc

import numpy as np
import pandas as pd
import timing
from scipy import sparse
from threadpoolctl import threadpool_limits

import caudate as cd

RATE = 130


def session(hours):
    """A cue every 10 s or so, a reward of varying size after 70% of them, and a lick a second."""
    rng, seconds = np.random.default_rng(0), 3600 * hours
    cues = np.arange(5, seconds - 15, 10) + rng.uniform(0, 4, seconds // 10 - 2)
    rewards = (cues + rng.uniform(1, 3, len(cues)))[rng.random(len(cues)) < 0.7]
    times = {"cue": cues, "reward": rewards, "lick": rng.uniform(2, seconds - 5, seconds)}
    events = pd.concat([pd.DataFrame({"time": each, "event": name}) for name, each in times.items()])
    events["size"] = rng.uniform(0.5, 1.5, len(events)) * np.where(events["event"] == "lick", 0.2, 1)
    impulses = np.bincount(np.rint(events["time"] * RATE).astype(int), events["size"], seconds * RATE)
    values = np.convolve(impulses, np.hanning(RATE))[: len(impulses)] + rng.normal(0, 0.5, len(impulses))
    return cd.read_trace(pd.DataFrame({"signal": values}), events, rate=RATE, correct=False)


def fit(trace, **options):
    return cd.fit_kernels(trace, modulators={"cue": "size", "reward": "size"}, **options)


def design_matrix(design):
    n, blocks = design.bounds[-1], []
    for starts, weights in design.regressors:
        rows, lags = np.broadcast_arrays(starts[:, None] + np.arange(design.n_lags), np.arange(design.n_lags))
        entries = weights.repeat(design.n_lags), (rows.ravel(), lags.ravel())
        blocks.append(sparse.csr_array(entries, (n, design.n_lags)) @ sparse.csr_array(design.basis))
    drift = [sparse.csr_array(np.interp(np.arange(n), design.knots, row)[:, None]) for row in np.eye(len(design.knots))]
    return sparse.hstack(blocks + drift, format="csr")


def speed():
    """scikit-learn gets the finished matrix and one penalty. caudate builds its own, and also cross-validates."""
    from sklearn.linear_model import Ridge

    trace = session(1)
    result = fit(trace, ridge=0)
    matrix = design_matrix(result.design)
    dense, ridge = matrix.toarray(), Ridge(1e-6, fit_intercept=False, copy_X=False)
    jobs = {
        "caudate, with nested cross-validation": lambda: fit(trace),
        "scikit-learn, one fit, dense": lambda: ridge.fit(dense, trace.values),
        "scikit-learn, one fit, sparse": lambda: ridge.fit(matrix, trace.values),
    }
    with threadpool_limits(1):
        timing.report(f"An hour at {RATE} Hz: a design of {matrix.shape}", timing.race(jobs, 2, warm_up=False))
    difference = np.abs(ridge.fit(dense, trace.values).coef_ - result.fit.coefficients).max()
    print(f"  Without a penalty, the coefficients differ by at most {difference:.1g}")


def growth():
    fit(session(1))
    for hours in (1, 10):
        trace = session(hours)
        with threadpool_limits(1):
            seconds = timing.timed(lambda trace=trace: fit(trace)).cpu
        tracemalloc.start()
        fit(trace)
        print(f"{hours} hours: {seconds:.2f} CPU s, {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB at the peak")
        tracemalloc.stop()


def akam():
    """Ninety minutes of dLight in the nucleus accumbens, from Akam's photometry_preprocessing."""
    folder = timing.reference() / "data/akam_photometry"
    files = *folder.glob("*.ppd"), *folder.glob("*.npy")
    print(cd.fit_kernels(cd.read_trace(*files, control="analog_2")))
    timing.report("The whole command", {"fit-kernels": timing.command("fit-kernels", *files, "--control", "analog_2")})


if __name__ == "__main__":
    timing.main({"speed": speed, "growth": growth, "akam": akam}, __doc__)
