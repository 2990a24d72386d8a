"""The prediction error as an instrument would record it."""

import numpy as np

from caudate.core.errors import InputError, check_number

BASELINE, GAIN = 5.0, 30.0
"""Spikes a second at rest, and for an error of 1. With these, the deepest dip is a sixth of the burst."""
RISE, DECAY = 0.05, 0.5
"""A dopamine sensor's time constants, in seconds."""


def firing_rate(errors: np.ndarray, baseline: float = BASELINE, gain: float = GAIN) -> np.ndarray:
    """Spikes a second: baseline + gain δ, which cannot fall below zero."""
    return np.maximum(check_number("baseline", baseline, 0) + check_number("gain", gain, 0) * errors, 0.0)


def spike_times(rates: np.ndarray, times: np.ndarray, step: float, seed: int = 0) -> list[np.ndarray]:
    """Poisson spikes for each row of `rates`."""
    random = np.random.default_rng(seed)
    starts = [np.repeat(times, counts) for counts in random.poisson(rates * step)]
    return [np.sort(each + step * random.random(len(each))) for each in starts]


def sensor_response(lags: np.ndarray, rise: float = RISE, decay: float = DECAY) -> np.ndarray:
    """exp(−t / decay) − exp(−t / rise), scaled to a peak of 1, at each time since an error of 1."""
    rise, decay = check_number("rise", rise, 1e-6), check_number("decay", decay, 1e-6)
    if rise >= decay:
        raise InputError(f"a sensor's rise ({rise:g} s) must be shorter than its decay ({decay:g} s)")
    peak = np.log(decay / rise) * rise * decay / (decay - rise)
    since = np.maximum(lags, 0.0)
    return (np.exp(-since / decay) - np.exp(-since / rise)) / (np.exp(-peak / decay) - np.exp(-peak / rise))


def photometry(errors: np.ndarray, step: float, rise: float = RISE, decay: float = DECAY) -> np.ndarray:
    """Each row of errors through the sensor."""
    n_steps = errors.shape[-1]
    sensor = np.fft.rfft(sensor_response(step * np.arange(n_steps), rise, decay), 2 * n_steps)
    return np.fft.irfft(np.fft.rfft(errors, 2 * n_steps) * sensor)[..., :n_steps]
