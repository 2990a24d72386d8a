"""Gaussian noise on a recording. Within a trace it is autoregressive, or each sample would count as fresh evidence."""

import math

import numpy as np


class Noise:
    """For (trials, samples) of observations. After a missing sample the noise starts afresh."""

    def __init__(self, observed: np.ndarray) -> None:
        self.present = ~np.isnan(observed)
        self.observed, self.count = np.where(self.present, observed, 0.0), int(self.present.sum())
        self.follows = self.present[:, 1:] & self.present[:, :-1]
        self.begins = self.present.copy()
        self.begins[:, 1:] &= ~self.follows
        self.n_following = int(self.follows.sum())

    def score(self, fitted: np.ndarray, sd: float, rho: float) -> tuple[float, np.ndarray, dict[str, float]]:
        """The log-likelihood, its slope by each fitted number, and its slopes by `sd` and `rho`."""
        residuals, fresh = self.observed - fitted, 1.0 - rho * rho
        pull = residuals * self.begins
        news = (residuals[:, 1:] - rho * residuals[:, :-1]) * self.follows / fresh
        squares = np.vdot(pull, pull) + fresh * (summed := np.vdot(news, news))
        pull[:, 1:] += news
        pull[:, :-1] -= rho * news
        height = -0.5 * (
            squares / sd**2 + self.count * math.log(2 * math.pi * sd**2) + self.n_following * math.log(fresh)
        )
        by_rho = (np.vdot(news, residuals[:, :-1]) - rho * summed) / sd**2 + self.n_following * rho / fresh
        return height, pull / sd**2, {"noise": squares / sd**3 - self.count / sd, "autocorrelation": by_rho}


def chance_level(noise: Noise) -> float:
    """The log-likelihood of a constant signal, with the recording's own mean, spread and autocorrelation."""
    seen = noise.observed[noise.present]
    if len(seen) < 2 or seen.std() == 0:
        return 0.0
    centred = noise.observed - seen.mean()
    changes = np.diff(centred)[noise.follows]
    rho = np.clip(1 - 0.5 * np.mean(changes**2) / seen.var(), 0, 0.999) if len(changes) else 0.0
    return noise.score(np.full(centred.shape, seen.mean()), seen.std(), rho)[0]
