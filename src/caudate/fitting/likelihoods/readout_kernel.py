"""The compiled likelihood of a signal around any quantity of a model. On dual numbers it gives its own gradient.

It is a regression with AR(1) noise, whose coefficients have Gaussian priors and are integrated out. Each regressor is a
term, which has a value for each trial, times one of three factors, which have a value for each sample: 1, the model's
response, or (for the last regressor alone) the residual. A trace's samples therefore enter only through each trial's
3 × 3 inner products of the factors, and the rest costs the same as for one value a trial.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from caudate.core.compile import driver, kernel, rule
from caudate.core.compile.declared import Declared
from caudate.core.compile.dual import chain, plain
from caudate.core.compile.instance import bind
from caudate.core.compile.memory import write_number
from caudate.core.compile.spec import ClassSpec, RunArrays
from caudate.core.fields import Memory
from caudate.experiment.conditioning.readouts import sensor_response
from caudate.experiment.signals.noise import ONE, RESIDUAL, RESPONSE, NoiseData

_GAIN, _OFFSET, _EXPECTATION_GAIN, _DIP_GAIN, _RISE, _DECAY, _LATENCY, _NOISE, _RHO, _, _GAIN_DRIFT = range(11)
"""Places in `READOUT`."""


class ReadoutInput(NamedTuple):
    """What the signal is read out from, at several points."""

    numbers: np.ndarray
    """(points, numbers): the free parameters, and then the fixed ones."""
    slots: np.ndarray
    """(`READOUT`, trials): which of those numbers each parameter is on each trial."""
    errors: np.ndarray
    """(points or 1, trials, steps, 1 + partials)"""
    partials: np.ndarray
    """The number that each of those partials is taken in."""
    rewards: np.ndarray
    """(trials, steps)"""
    lags: np.ndarray
    """(steps, samples): the seconds from one to the other. It has no rows for one value a trial."""


class ReadoutOutput(NamedTuple):
    values: np.ndarray
    """(points, 1 + partials): the log-likelihoods."""
    coefficients: np.ndarray
    """(sessions, regressors): their posterior means at the last point."""
    response: np.ndarray
    """(trials, samples), at the last point; or no rows, if it is not wanted."""


class ReadoutWorkspace(Declared):
    """Floats or dual numbers. Each of `numbers` keeps its partials from point to point."""

    numbers = Memory("number")
    sensor = Memory("step", "sample")
    starts = Memory("step", integer=True, meaning="the first sample after each step")
    response = Memory("sample")
    edges = Memory(3, "trial", meaning="the factors at the first sample of a trial's last run")
    within = Memory(3, 3, "trial", meaning="inner products of the factors in one trial")
    between = Memory(3, 3, "trial", meaning="those of one factor in the trial before with another in this trial")
    rows = Memory(3, "trial")
    scales = Memory("regressor", meaning="the SD of each prior, and last a 1, over that of the noise")
    swept = Memory("session", "regressor", "regressor")


@driver
def readout_kernel(spec: ClassSpec) -> Callable[..., None]:
    @kernel(reorder=True)
    def log_likelihoods(arrays: RunArrays, data: NoiseData, given: ReadoutInput, out: ReadoutOutput) -> None:
        work, slots = bind(spec, arrays, 0, 0), given.slots
        for point in range(len(given.numbers)):
            for k in range(given.numbers.shape[1]):
                work.numbers[k] = chain(given.numbers[point, k], work.numbers[k], 1.0)
            sd, rho = work.numbers[slots[_NOISE, 0]], work.numbers[slots[_RHO, 0]]
            _fill_sensor(work, given)
            squares, run = 0.0, 0
            for i in range(len(data.observed)):
                squares += _respond(work, given, min(point, len(given.errors) - 1), i)
                run = _trial_products(work, data, i, run, work.numbers[slots[_OFFSET, i]], rho)
                for t in range(data.observed.shape[1] if len(out.response) else 0):
                    out.response[i, t] = plain(work.response[t])
            _link_trials(work, data, rho)
            _fill_scales(work, data, slots, sd, squares)
            value = -0.5 * (data.n_samples * math.log(2 * math.pi * sd * sd) + data.n_links * math.log1p(-rho * rho))
            for session in range(len(data.bounds) - 1):
                _gram_matrix(work, data, session)
                value -= 0.5 * _sweep(work.swept, session)
            if len(data.centred):
                value += _centre(work, data.centred[0], data.centred[1])
            write_number(out.values[point], value)
        last = len(data.terms) - 1
        for session in range(len(data.bounds) - 1):
            for k in range(last):
                scale = plain(work.scales[k]) / plain(work.scales[last])
                out.coefficients[session, k] = plain(work.swept[session, k, last]) * scale

    return log_likelihoods


@rule
def _fill_sensor(work: Any, given: ReadoutInput) -> None:
    numbers, slots, lags = work.numbers, given.slots, given.lags
    rise, decay, latency = numbers[slots[_RISE, 0]], numbers[slots[_DECAY, 0]], numbers[slots[_LATENCY, 0]]
    work.sensor[0, 0] = 1.0
    for step in range(len(lags)):
        work.starts[step] = 0
        for t in range(lags.shape[1]):
            if lags[step, t] > latency:
                work.sensor[step, t] = sensor_response(lags[step, t], rise, decay, latency)
            else:
                work.starts[step] = t + 1


@rule
def _respond(work: Any, given: ReadoutInput, row: int, i: int) -> Any:
    """Fill in the response on trial i, and return its sum of squares."""
    numbers, slots, response, squares = work.numbers, given.slots, work.response, 0.0
    for t in range(response.size):
        response[t] = 0.0
    for step in range(given.rewards.shape[1]):
        if work.starts[step] == response.size:  # The recording has ended.
            break
        reward = given.rewards[i, step]
        expected = given.errors[row, i, step, 0] - reward
        for k in range(len(given.partials)):
            expected += chain(0.0, numbers[given.partials[k]], given.errors[row, i, step, 1 + k])
        error = reward + numbers[slots[_EXPECTATION_GAIN, i]] * expected
        released = numbers[slots[_GAIN, i]] * (error * numbers[slots[_DIP_GAIN, i]] if error < 0 else error)
        for t in range(work.starts[step], response.size):
            response[t] += work.sensor[step, t] * released
    for t in range(response.size):
        squares += response[t] * response[t]
    return squares


@rule
def _trial_products(work: Any, data: NoiseData, i: int, run: int, offset: Any, rho: Any) -> int:
    """The inner products of trial i's whitened factors. Returns the next trial's first run.

    After a run's first sample, a factor u is whitened as (u[t] − ρ u[t − 1]) / √(1 − ρ²).
    """
    response, edges, within, one, weight = work.response, work.edges, work.within, 1 - rho, 1 / (1 - rho * rho)
    for c in range(3):
        edges[c, i] = 0.0
        for d in range(3):
            within[c, d, i] = 0.0
    while data.runs[run, 0] == i:
        first, stop, level = data.runs[run, 1], data.runs[run, 2], offset * one
        edges[ONE, i], edges[RESPONSE, i] = 1.0, response[first]
        edges[RESIDUAL, i] = data.observed[i, first] - offset - response[first]
        for c in range(3):
            for d in range(c + 1):
                within[c, d, i] += edges[c, i] * edges[d, i]
        r = e = rr = er = ee = 0.0
        for t in range(np.uint64(first), np.uint64(stop - 1)):  # Unsigned indices need no test for wrapping.
            after = t + np.uint64(1)
            own = response[after] - rho * response[t]
            left = data.observed[i, after] - rho * data.observed[i, t] - level - own
            r, e, rr, er, ee = r + own, e + left, rr + own * own, er + left * own, ee + left * left
        within[ONE, ONE, i] += weight * one * one * (stop - first - 1)
        within[RESPONSE, ONE, i] += weight * one * r
        within[RESIDUAL, ONE, i] += weight * one * e
        within[RESPONSE, RESPONSE, i] += weight * rr
        within[RESIDUAL, RESPONSE, i] += weight * er
        within[RESIDUAL, RESIDUAL, i] += weight * ee
        run += 1
    return run


@rule
def _link_trials(work: Any, data: NoiseData, rho: Any) -> None:
    """For single values, the noise's precision is −b between linked trials, and 1 + ρ b × links within each."""
    edges, follows, b = work.edges, data.follows, rho / (1 - rho * rho)
    for c in range(3):
        for d in range(3):
            for i in range(len(follows) - 1):
                work.within[c, d, i] *= 1 + rho * b * (follows[i] + follows[i + 1])
            for i in range(len(follows) - 2):
                work.between[c, d, i + 1] = -b * follows[i + 1] * edges[c, i] * edges[d, i + 1]


@rule
def _fill_scales(work: Any, data: NoiseData, slots: np.ndarray, sd: Any, squares: Any) -> None:
    """The gain's drift is in units of the signal. As a share of the gain, it would bias the gain towards 0."""
    for k in range(len(data.terms)):
        work.scales[k] = data.units[k] / sd
        if data.priors[k] >= 0:
            work.scales[k] *= work.numbers[slots[data.priors[k], 0]]
        if data.priors[k] == _GAIN_DRIFT:
            work.scales[k] *= math.sqrt(data.observed.size / squares) if squares > 0 else 0.0


@rule
def _gram_matrix(work: Any, data: NoiseData, session: int) -> None:
    """Fill `swept[session]` with the inner products of the regressors times their scales."""
    terms, one, two = data.terms, np.uint64(1), np.uint64(2)
    first, stop = np.uint64(data.bounds[session]), np.uint64(data.bounds[session + 1])
    for k in range(len(terms)):
        c = data.factors[k]
        for d in range(c + 1):
            for i in range(first, stop):
                neighbours = work.between[c, d, i] * terms[k, i] + work.between[d, c, i + one] * terms[k, i + two]
                work.rows[d, i] = work.within[c, d, i] * terms[k, i + one] + neighbours
        for m in range(k + 1):
            d, total = data.factors[m], 0.0
            for i in range(first, stop):
                total += work.rows[d, i] * terms[m, i + one]
            work.swept[session, k, m] = work.swept[session, m, k] = total * work.scales[k] * work.scales[m]


@rule
def _sweep(swept: Any, s: int) -> Any:
    """Returns the log determinant of session s's posterior precision, plus its residual sum of squares.

    The sweep operator turns the Gram matrix into minus the posterior's covariance, with its mean in the last column.
    """
    size, total = swept.shape[1], 0.0
    for k in range(size - 1):
        pivot = swept[s, k, k] + 1  # The 1 is the prior's precision.
        total, inverse = total + math.log(pivot), 1 / pivot
        for m in range(size):
            if m != k:
                ratio = swept[s, m, k] * inverse
                for j in range(size):
                    swept[s, m, j] -= ratio * swept[s, k, j]
                swept[s, m, k] = ratio
        for j in range(size):
            swept[s, k, j] *= inverse
        swept[s, k, k] = -inverse
    return total + swept[s, size - 1, size - 1]


@rule
def _centre(work: Any, a: int, b: int) -> Any:
    """Condition the posterior on two sums being 0. Returns the change in the log-likelihood."""
    swept, n_sessions, last = work.swept, work.swept.shape[0], work.swept.shape[1] - 1
    mean_a = mean_b = aa = ab = bb = 0.0
    for s in range(n_sessions):
        mean_a, mean_b = mean_a + swept[s, a, last], mean_b + swept[s, b, last]
        aa, ab, bb = aa - swept[s, a, a], ab - swept[s, a, b], bb - swept[s, b, b]
    determinant = aa * bb - ab * ab
    on_a, on_b = (bb * mean_a - ab * mean_b) / determinant, (aa * mean_b - ab * mean_a) / determinant
    for s in range(n_sessions):
        for k in range(last):
            swept[s, k, last] += on_a * swept[s, a, k] + on_b * swept[s, b, k]
    return math.log(n_sessions) - 0.5 * (on_a * mean_a + on_b * mean_b + math.log(determinant))
