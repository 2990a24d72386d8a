"""Simulation-based calibration of `eb` (Talts et al. 2018): how often its 90% intervals hold the truth.

Each replicate draws a population from the default priors, draws subjects from that population, simulates them on a
task, and fits them with default settings. An exact posterior would cover 90% of the time. The script fails if any
coverage is outside 85 to 95%.
"""

import argparse
import sys
import time

import numpy as np
from scipy.special import ndtr

import caudate as cd

RATE, BETA = (0, 1), (0, 20)
GO_NO_GO = {"alpha": RATE, "rho": (0, 30), "go_bias": (-5, 5), "pavlovian": (-2, 2), "lapse": RATE}
# Each model's task, trials and ranges: the defaults for rewards that span 1, held the same in every replicate.
MODELS = {
    "delta": ("reversal-bandit", 100, {"alpha": RATE, "beta": BETA}),
    "gain-loss": ("reversal-bandit", 100, {"alpha_gain": RATE, "alpha_loss": RATE, "beta": BETA}),
    "go-no-go": ("go-no-go", 120, GO_NO_GO),
}
SIZES = (6, 20, 100)
CORRELATED_FROM = 30
LIMITS = (0.85, 0.95)


def lkj(size, shape, rng):
    """A correlation matrix from the LKJ distribution, as that of a Wishart matrix with size + 2 shape - 1 degrees."""
    vectors = rng.normal(size=(size, size + 2 * shape - 1))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors @ vectors.T


def replicate(model, n_subjects, seed):
    """Each parameter's share of subjects covered, which means and correlations are, and whether eb converged."""
    (task, n_trials, ranges), rng = MODELS[model], np.random.default_rng([n_subjects, seed])
    low, high = np.array(list(ranges.values()), float).T
    # A uniform prior on the median is a standard normal on the latent scale.
    mean, sd = rng.normal(size=len(low)), np.abs(rng.normal(size=len(low)))
    correlations = lkj(len(low), 2, rng) if n_subjects >= CORRELATED_FROM else np.eye(len(low))
    true = low + (high - low) * ndtr(rng.multivariate_normal(mean, correlations * np.outer(sd, sd), n_subjects))
    true_mean = low + (high - low) * ndtr(mean / np.sqrt(1 + sd**2))
    params = dict(zip(ranges, true.T.tolist(), strict=True))
    runs = cd.simulate(model, task, params, episodes=n_trials, cohort=True, record=True, exact=False, seed=seed)
    fit = cd.fit(model, runs, "eb", bounds=ranges, seed=seed, workers=1)
    lows, highs = (fit.subjects[[name + end for name in ranges]].to_numpy() for end in ("_low", "_high"))
    group = fit.group.query("statistic == 'mean'").set_index("parameter").loc[list(ranges)]
    group_covered = (group["low"] <= true_mean) & (true_mean <= group["high"])
    pairs, index = fit.correlations, list(ranges).index
    true_pairs = correlations[list(map(index, pairs["first"])), list(map(index, pairs["second"]))]
    pairs_covered = (pairs["low"] <= true_pairs) & (true_pairs <= pairs["high"])
    subjects_covered = ((lows <= true) & (true <= highs)).mean(axis=0)
    return subjects_covered, group_covered.to_numpy(), pairs_covered.to_numpy(), fit.estimates.converged


def coverage(covered):
    """Over replicates and parameters: the mean, and a cell with its standard error and the parameters' range."""
    if not np.size(covered):
        return None, ""
    by_replicate, by_parameter = 100 * np.mean(covered, axis=1), 100 * np.mean(covered, axis=0)
    error = by_replicate.std(ddof=1) / np.sqrt(len(covered))
    cell = f"{by_replicate.mean():.1f} ± {error:.1f} ({by_parameter.min():.0f} to {by_parameter.max():.0f})"
    return by_replicate.mean() / 100, cell


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES)
    parser.add_argument("--intervals", type=int, default=600, help="the number of group means to check in each row")
    options, passed = parser.parse_args(), True
    print("| Model | Subjects | Replicates | Subjects, % | Group means, % | Correlations, % | Not converged | CPU s |")
    print("|---|---|---|---|---|---|---|---|")
    for model in options.models:
        for size in options.sizes:
            start, count = time.process_time(), -(-options.intervals // len(MODELS[model][2]))
            *covered, converged = zip(*(replicate(model, size, seed) for seed in range(count)), strict=True)
            means, cells = zip(*map(coverage, covered), strict=True)
            passed &= all(LIMITS[0] <= mean <= LIMITS[1] for mean in means if mean is not None)
            row = (f"`{model}`", size, count, *cells, count - sum(converged), round(time.process_time() - start))
            print("|", " | ".join(map(str, row)), "|", flush=True)
    sys.exit(0 if passed else "a coverage is outside 85 to 95%")


if __name__ == "__main__":
    main()
