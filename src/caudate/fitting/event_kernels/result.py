"""`EventKernels`: the kernels, how much of held-out trials they explain, and recorded beside predicted responses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.fft import irfft, next_fast_len, rfft

from caudate.core.result import Result
from caudate.core.words import aligned_frame, counted, joined
from caudate.data.traces.trace import Trace
from caudate.fitting.event_kernels.design import N_FOLDS, DesignMatrix, window_sum
from caudate.fitting.event_kernels.ridge import RidgeFit
from caudate.fitting.event_kernels.terms import EventTerm

_ONSET = 0.2
"""A response begins where it last rises through this share of its peak."""
_LITTLE, _CLEAR, _SLIP = 0.01, 0.3, 0.2


@dataclass(frozen=True, eq=False)
class EventKernels(Result):
    """What `fit_kernels` returns. Its tables are `terms`, `kernels`, `responses` and `events`."""

    kind = "event_kernels"

    settings: Mapping[str, Any]
    trace: Trace
    events: pd.DataFrame
    """Those of the trace, with any that the model added, and its regressors."""
    regressors: Sequence[EventTerm]
    lags: np.ndarray
    design: DesignMatrix
    fit: RidgeFit
    warnings: Sequence[str]
    trials: pd.DataFrame | None = None
    """With cues or rewards, what `cut_trials` gives for the same window at `settings["trials_rate"]`."""

    @property
    def held_out(self) -> float:
        """The share of held-out samples' variance around the drift that the kernels explain."""
        return float(1 - self.fit.errors.sum() / self.fit.errors_without[-1].sum())

    @cached_property
    def predicted(self) -> np.ndarray:
        """The whole trace, each trial from a fit that left it out."""
        return self.design.predict(self.fit.by_fold)

    @cached_property
    def clock_warnings(self) -> list[str]:
        """Without shared pulses, events on another clock show only in how ill they fit, or in a response that slips."""
        advice = "check that the events are on the trace's clock, or align them with sync="
        if self.held_out < _LITTLE:
            return [f"The events explain next to nothing; {advice}"]
        drift = self.design.predict(
            self.fit.by_fold * (np.arange(self.fit.by_fold.shape[1]) >= self.design.n_kernel_columns)
        )
        recorded, predicted = (np.array_split(each - drift, 4) for each in (self.trace.values, self.predicted))
        early, late = (_best_lag(recorded[k], predicted[k], len(self.lags)) / self.trace.rate for k in (0, -1))
        if early * late < 0 and abs(late - early) > _SLIP:
            way = "later" if late > early else "earlier"
            return [f"Responses come {abs(late - early):.2g} s {way} in the last quarter than in the first; {advice}"]
        return []

    @cached_property
    def kernels(self) -> pd.DataFrame:
        """A row for each term and lag: the kernel, and its standard error by the jackknife over the folds."""
        parts, basis = [], self.design.basis
        for term, columns in zip(self.regressors, self.design.columns, strict=True):
            error = (self.fit.by_fold[:, columns] @ basis.T).std(axis=0) * np.sqrt(N_FOLDS - 1)
            kernel = basis @ self.fit.coefficients[columns]
            parts.append(pd.DataFrame({"term": term.name, "lag": self.lags, "kernel": kernel, "error": error}))
        return pd.concat(parts, ignore_index=True)

    @cached_property
    def terms(self) -> pd.DataFrame:
        """A row for each kernel: its peak, and by how much `held_out` falls without it, with a standard error."""
        rows = []
        for term, without in zip(self.regressors, self.fit.errors_without, strict=False):
            kernel = self.kernels["kernel"][self.kernels["term"] == term.name].to_numpy()
            (gain, error), peak = self._gain(without), self._peak(kernel)
            quiet = np.flatnonzero(kernel[:peak] * np.sign(kernel[peak]) < _ONSET * abs(kernel[peak]))
            rows.append({
                "term": term.name, "events": len(term.times), "modulator_mean": term.mean, "peak": kernel[peak],
                "peak_lag": self.lags[peak], "latency": self.lags[quiet[-1] + 1] if len(quiet) else np.nan,
                "held_out": gain, "held_out_error": error,
            })  # fmt: skip
        return pd.DataFrame(rows)

    @cached_property
    def responses(self) -> pd.DataFrame:
        """A row for each event and lag: the mean of the trace, and of `predicted`, less that before the event."""
        parts, n_lags = [], len(self.lags)
        traces = [np.pad(each, n_lags) for each in (self.trace.values, self.predicted, np.ones(len(self.predicted)))]
        for term, (starts, weights) in zip(self.regressors, self.design.regressors, strict=True):
            if term.modulator is None:
                *sums, counts = (window_sum(each, starts + n_lags, weights, n_lags) for each in traces)
                means = pd.DataFrame(
                    np.transpose(sums / np.where(counts, counts, np.nan)), None, ["observed", "predicted"]
                )
                means -= means[self.lags < 0].mean().fillna(0.0)
                parts.append(means.assign(event=term.event, lag=self.lags)[["event", "lag", *means]])
        return pd.concat(parts, ignore_index=True)

    @cached_property
    def peaks(self) -> pd.DataFrame:
        """A row for each event: the peak of its observed response, and the predicted one's in the same direction."""
        rows = []
        for event, own in self.responses.groupby("event", sort=False):
            observed = own["observed"].iloc[self._peak(own["observed"].fillna(0.0).to_numpy())]
            predicted = np.sign(observed) * (np.sign(observed) * own["predicted"][own["lag"] >= 0]).max()
            rows.append({"event": event, "observed": observed, "predicted": predicted})
        return pd.DataFrame(rows)

    def summary(self) -> str:
        trace, n_trials = self.trace, len(self.design.bounds) - 1
        shown = self.terms.drop(columns="modulator_mean")
        lines = [
            f"Event kernels of {trace.name}",
            f"{len(trace.values) / trace.rate / 60:.1f} minutes at {trace.rate:.5g} Hz, in {trace.unit}"
            + f", corrected by {list(trace.raw)[-1]}" * (len(trace.raw) > 1)
            + f"; {counted(n_trials, 'trial')}",
            f"The kernels explain {self.held_out:z.1%} of the variance in held-out trials.",
            "",
            *aligned_frame(shown, ".3g"),
            "",
            "held_out is the share of that variance which is lost without the term. Lags are in seconds.",
            "",
            "The peak of each event's mean response:",
            *aligned_frame(self.peaks, ".3g"),
            "",
        ]
        if any(term.modulator for term in self.regressors):
            gain, error = self._gain(self.fit.errors_without[-2])
            lines.insert(3, f"The modulators together add {gain:z.2%} of it, with a standard error of {error:.2%}.")
        return joined([*lines, *self.warnings, *self.clock_warnings])

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"terms": self.terms, "kernels": self.kernels, "responses": self.responses, "events": self.events}
        return tables | ({} if self.trials is None else {"trials": self.trials})

    def facts(self) -> Mapping[str, Any]:
        facts = {
            "held_out": self.held_out,
            "ridge": self.fit.penalty,
            "warnings": [*self.warnings, *self.clock_warnings],
        }
        return {**facts, "terms": self.terms, "peaks": self.peaks, "kernels": self.kernels}

    def _gain(self, errors_without: np.ndarray) -> tuple[float, float]:
        gains = (errors_without - self.fit.errors) / self.fit.errors_without[-1].sum()
        return gains.sum(), gains.std(ddof=1) * np.sqrt(N_FOLDS)

    def _peak(self, values: np.ndarray) -> int:
        return int(np.where(self.lags >= 0, np.abs(values), -1).argmax())


def _best_lag(recorded: np.ndarray, predicted: np.ndarray, longest: int) -> int:
    """By how many samples the recording is later than its prediction; 0 unless they then clearly agree."""
    size = next_fast_len(len(recorded) + longest)
    products = irfft(rfft(recorded, size) * rfft(predicted, size).conj(), size)
    lags = np.arange(1 - longest, longest)
    best = int(lags[products[lags].argmax()])
    return best if products[best] > _CLEAR * np.linalg.norm(recorded) * np.linalg.norm(predicted) else 0
