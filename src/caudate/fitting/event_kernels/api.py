"""`fit_kernels`: checking its arguments, and putting the regression together."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from caudate.core.checks import check_mapping, check_number
from caudate.core.errors import InputError
from caudate.data.traces.trace import Trace
from caudate.data.traces.trials import cut_trials, find_trials
from caudate.fitting.event_kernels.design import N_FOLDS, DesignMatrix, Regressor, spline_basis
from caudate.fitting.event_kernels.result import EventKernels
from caudate.fitting.event_kernels.ridge import cross_validate
from caudate.fitting.event_kernels.terms import build_terms, inseparable, windows, with_model, with_omissions
from caudate.learners.catalogue import learner_name, load_learner
from caudate.tables.names import as_names

Names = str | Sequence[str]
_MAX_LAGS, _MAX_TERMS = 4000, 40


def fit_kernels(
    trace: Trace,
    model: Any = None,
    params: Mapping[str, Any] | None = None,
    *,
    cues: Names = (),
    rewards: Names = (),
    max_delay: float | None = None,
    only: Names = (),
    modulators: Mapping[str, Names] | None = None,
    before: float = 1.0,
    after: float = 4.0,
    resolution: float = 0.1,
    ridge: float | None = None,
) -> EventKernels:
    """Explain a continuous trace as slow drift plus a response to each event, and test that on held-out trials.

    Args:
        trace: What `read_trace` returns.
        model: A conditioning model. Its prediction then modulates each cue, and its error each reward and omission.
        params: The model's parameters, as for `condition`.
        cues, rewards, max_delay: What makes a trial, as for `cut_trials`. A model needs them. They also bring a kernel
            for omissions, and end a cue's kernels at its outcome if the delay is fixed. Without them, a trial starts at
            each of the rarest event.
        only: The events that get kernels, beside the cues and rewards; by default all.
        modulators: For an event, columns of its table that scale a further kernel each.
        before: Seconds before its event at which a kernel starts.
        after: Seconds after it at which the kernel ends.
        resolution: Seconds between the knots of a kernel's splines. Below two samples, each lag is free.
        ridge: The penalty, relative to each term's mean sum of squares; by default, chosen by cross-validation.

    Returns:
        `EventKernels`, with the tables `terms`, `kernels` and `responses`, and the `held_out` share of variance.

    Example:
        >>> import pandas as pd
        >>> light = np.random.default_rng(0).normal(0, 0.01, 3000)
        >>> tones = np.arange(10, 290, 14)
        >>> light[10 * tones + 3] += 2
        >>> trace = cd.read_trace(pd.DataFrame({"signal": light}), {"tone": tones}, rate=10, correct=False)
        >>> cd.fit_kernels(trace).terms[["peak", "peak_lag"]].round(1).to_numpy().tolist()
        [[2.0, 0.3]]
    """
    if not isinstance(trace, Trace):
        raise InputError("fit_kernels takes what read_trace returns, as in fit_kernels(read_trace(file, events))")
    if not len(trace.events):
        raise InputError(f"{trace.name} has no events; give a table of them, or name its digital channels with pulses=")
    longest = _MAX_LAGS / trace.rate
    before, after = check_number("before", before, 0, longest), check_number("after", after, 0, longest - before)
    resolution, ridge = check_number("resolution", resolution, 0), ridge and check_number("ridge", ridge, 0)
    cues, rewards, only, params = as_names(cues), as_names(rewards), as_names(only), check_mapping("params", params)
    asked = {
        trace.event(event): as_names(columns) for event, columns in check_mapping("modulators", modulators).items()
    }
    if (model is not None and not rewards) or (params and model is None):
        raise InputError("params= needs a model, and a model needs to know which events are cues= and rewards=")
    if only:
        kept = trace.events["event"].isin([*map(trace.event, [*only, *cues, *rewards]), *asked])
        trace = replace(trace, events=trace.events[kept].reset_index(drop=True))

    events, trials, trials_rate = trace.events, None, min(1 / max(resolution, 1e-9), trace.rate)
    if cues or rewards:
        trials = cut_trials(trace, cues, rewards, before=before, after=after, rate=trials_rate, max_delay=max_delay)
    lags = np.arange(-round(before * trace.rate), round(after * trace.rate) + 1)
    bounds = _segments(trace, _rarest(events) if trials is None else trials["onset"], lags[0])
    confined: dict[str, tuple[float, float]] = {}
    if trials is not None:
        events, trial_of_event = with_omissions(trace, *find_trials(trace, cues, rewards, max_delay))
        events = events if model is None else with_model(events, trials, trial_of_event, model, params)
        confined = windows(trials, list(map(trace.event, rewards)), before + after)
    terms = list(build_terms(events, asked, model is not None))
    if len(terms) > _MAX_TERMS:
        raise InputError(f"there would be {len(terms):,} kernels, and {_MAX_TERMS} is the most; choose some with only=")
    regressors = [Regressor(trace.samples(term.times) + lags[0], term.values) for term in terms]
    design = DesignMatrix(regressors, spline_basis(len(lags), resolution * trace.rate), bounds)
    mean = trace.values.mean()  # Taken out, so that a large offset costs the sums of squares no digits.
    products = design.normal_equations(trace.values - mean)
    centres = lags @ design.basis / design.basis.sum(axis=0) / trace.rate
    for term, columns in zip(terms, design.columns, strict=True):
        first, stop = confined.get(term.event, (-np.inf, np.inf))
        unused = columns.start + np.flatnonzero((centres < first - resolution / 2) | (centres >= stop - resolution / 2))
        products[:, unused] = products[:, :, unused] = 0.0
    fit = cross_validate(products, design.columns, ridge, [k for k, term in enumerate(terms) if term.modulator])
    for coefficients in (fit.coefficients, fit.by_fold):
        coefficients[..., design.n_kernel_columns :] += mean

    name = model if model is None or isinstance(model, str) else learner_name(load_learner(model))
    settings: dict[str, Any] = {
        "data": trace.settings,
        "model": name,
        "params": params,
        "cues": cues,
        "rewards": rewards,
    }
    settings |= {"max_delay": max_delay, "only": only, "modulators": asked, "before": before, "after": after}
    settings |= {"resolution": resolution, "ridge": ridge, "trials_rate": trials_rate}
    warnings = list(
        inseparable(
            [term for term in terms if term.event not in confined], before + after, max(resolution, 1 / trace.rate)
        )
    )
    return EventKernels(settings, trace, events, terms, lags / trace.rate, design, fit, warnings, trials)


def _rarest(events: pd.DataFrame) -> pd.Series:
    """The times of the rarest event that is frequent enough to give every fold a few trials, or else the commonest."""
    counts = events["event"].value_counts()
    enough = counts[counts >= min(4 * N_FOLDS, counts.max())]
    return events["time"][events["event"] == enough.idxmin()]


def _segments(trace: Trace, onsets: pd.Series, first_lag: int) -> np.ndarray:
    """The bounds of the trials' samples. Each trial lasts until the next one's window opens."""
    bounds = np.unique([0, *(trace.samples(onsets)[1:] + first_lag).clip(0, len(trace.values)), len(trace.values)])
    if len(bounds) <= N_FOLDS:
        raise InputError(f"{trace.name} has {len(bounds) - 1} trials, and holding some out needs at least {N_FOLDS}")
    return bounds
