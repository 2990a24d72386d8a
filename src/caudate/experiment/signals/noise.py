"""All of a recorded signal that a model of learning does not explain: drift, sessions, nuisance columns and noise.

    signal = offset + baseline + (1 + change of gain) × response + AR(1) noise

The baseline and the change of gain are sums of slow terms in each session. Their coefficients have Gaussian priors and
are integrated out, so the likelihood is a true density, and held-out trials do not help to fit their own drift.
Sessions' offsets and gains are centred, so the model's own are their means.
Nothing here depends on where the response comes from.
"""

import copy
import itertools
import math
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from caudate.data.transitions import early_lengths
from caudate.experiment.signals.parameters import PRIORS, READOUT

ONE, RESPONSE, RESIDUAL = 0, 1, 2
"""What a regressor's term is multiplied by."""
_TRIALS_PER_COSINE, _MAX_COSINES = 40, 10
_DECAYS = (6, 24, 96)
"""In trials. Bleaching and habituation are fastest at a session's start, as learning is, and cosines are flat there."""


class NoiseData(NamedTuple):
    """One subject's recording."""

    observed: np.ndarray
    """(trials, samples)"""
    runs: np.ndarray
    """A row for each unbroken run of samples, in order: its trial, its first sample and its stop. Then a row of −1."""
    bounds: np.ndarray
    """Session s has the trials from bounds[s] to bounds[s + 1]."""
    follows: np.ndarray
    """(trials + 1): 1 where a single value is linked to that of the trial before."""
    terms: np.ndarray
    """(regressors, trials + 2), with a 0 at either end."""
    factors: np.ndarray
    """Each regressor's factor, in ascending order."""
    priors: np.ndarray
    """For each regressor, the place in `READOUT` of its prior's SD, or −1 where that is 1."""
    units: np.ndarray
    """The units of those SDs."""
    centred: np.ndarray
    """The two regressors whose coefficients sum to 0 over the sessions; or none."""
    n_samples: int
    n_links: int


def slow_terms(n_trials: int) -> np.ndarray:
    """(terms, trials): the cosines and decaying exponentials that make up one session's drift, each with mean 0."""
    trial, n_cosines = np.arange(n_trials), min(math.ceil(n_trials / _TRIALS_PER_COSINE), _MAX_COSINES)
    cosines = [np.cos(np.pi * k * (trial + 0.5) / n_trials) for k in range(1, n_cosines + 1)]
    terms = np.array(cosines + [2 * np.exp(-trial / decay) for decay in _DECAYS if 2 * decay < n_trials])
    return terms - terms.mean(axis=1, keepdims=True)


def filled(signal: np.ndarray) -> np.ndarray:
    """(trials, samples), where a missing sample takes the mean of that moment's over the trials."""
    present = ~np.isnan(signal)
    return np.where(present, signal, np.nansum(signal, axis=0) / np.maximum(present.sum(axis=0), 1))


class SignalNoise:
    """One subject's signal, as a distribution around a model's response.

    `observed` is (trials, samples), with NaN where one is missing. Session s has the trials from `bounds[s]` to
    `bounds[s + 1]`, and `columns` is (trials, nuisance columns), standardised. The noise of single values is correlated
    from trial to trial, and that of traces from sample to sample. It restarts after a missing one. The parameters named
    in `without` are fixed at 0, so their terms are left out.
    """

    def __init__(
        self, observed: np.ndarray, bounds: np.ndarray, columns: np.ndarray, without: Collection[str] = ()
    ) -> None:
        self.bounds, self.columns, self.sd = bounds, columns, np.nanstd(observed).item()
        per_session = [slow_terms(n_trials) for n_trials in np.diff(bounds)]
        slow = np.zeros((max(map(len, per_session)), len(observed)))
        for first, terms in zip(bounds, per_session, strict=False):
            slow[: len(terms), first : first + terms.shape[1]] = terms
        constant = np.ones((int(len(bounds) > 2), len(observed)))
        blocks = [
            ("drift", ONE, slow), ("session_offset", ONE, constant), ("columns", ONE, columns.T),
            ("gain_drift", RESPONSE, slow), ("session_gain", RESPONSE, constant),
            ("residual", RESIDUAL, np.ones((1, len(observed)))),
        ]  # fmt: skip
        blocks = [block for block in blocks if block[0] not in without]
        names = np.array([name for name, _, terms in blocks for _ in terms])
        self._regression: dict[str, Any] = {
            "terms": np.ascontiguousarray(np.pad(np.vstack([terms for *_, terms in blocks]), ((0, 0), (1, 1)))),
            "factors": np.array([factor for _, factor, terms in blocks for _ in terms]),
            "priors": np.array([READOUT.index(name) if name in PRIORS else -1 for name in names]),
            "units": np.where(np.isin(names, ["session_gain", "residual"]), 1.0, self.sd),
            "centred": np.flatnonzero(np.isin(names, ["session_offset", "session_gain"])),
        }
        self._observe(observed)

    def early(self, fraction: float) -> "SignalNoise":
        """The same model, with only the first `fraction` of the trials observed."""
        n_trials = len(self.observed)
        part, late = copy.copy(self), np.arange(n_trials) >= early_lengths(np.array([0, n_trials]), fraction)
        part._observe(np.where(late[:, None], np.nan, self.observed))
        return part

    def sessions(self) -> list[slice]:
        return [slice(*pair) for pair in itertools.pairwise(self.bounds)]

    def baseline_and_gain(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each trial's baseline, and its factor on the response, from (sessions, regressors) coefficients."""
        parts = np.repeat(coefficients, np.diff(self.bounds), axis=0) * self.data.terms[:, 1:-1].T
        return parts @ (self.data.factors == ONE), 1 + parts @ (self.data.factors == RESPONSE)

    def draw(self, sd: float, rho: float, rng: np.random.Generator) -> np.ndarray:
        """New AR(1) noise, (trials, samples), with NaN where the recording has it."""
        noise = sd * rng.normal(size=self.observed.shape)
        for rows in [noise.T] if noise.shape[1] > 1 else [noise[session] for session in self.sessions()]:
            for k in range(1, len(rows)):
                rows[k] = rho * rows[k - 1] + math.sqrt(1 - rho * rho) * rows[k]
        return np.where(np.isnan(self.observed), np.nan, noise)

    def _observe(self, observed: np.ndarray) -> None:
        present = ~np.isnan(observed)
        trials, edges = np.nonzero(np.diff(present, axis=1, prepend=False, append=False))
        runs = np.vstack([np.column_stack([trials[::2], edges[::2], edges[1::2]]), [-1, -1, -1]])
        follows = np.pad(present[1:, 0] & present[:-1, 0] & (present.shape[1] == 1), 1)
        follows[self.bounds] = False
        self.observed, self.n_samples = np.ascontiguousarray(observed), int(present.sum())
        counts: dict[str, Any] = {
            "n_samples": self.n_samples,
            "n_links": self.n_samples - len(trials) // 2 + int(follows.sum()),
        }
        self.data = NoiseData(self.observed, runs, self.bounds, 1.0 * follows, **self._regression, **counts)
