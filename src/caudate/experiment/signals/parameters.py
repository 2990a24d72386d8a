"""The parameters that lie between a learner's quantity and a recorded signal."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from caudate.core.fields import Parameter
from caudate.experiment.conditioning.readouts import Instrument

BY_TRIAL = ("gain", "offset", "expectation_gain", "dip_gain")
SENSOR = ("sensor_rise", "sensor_decay", "sensor_latency")
PRIORS = ("drift", "gain_drift", "session_offset", "session_gain")
READOUT = (*BY_TRIAL, *SENSOR, "noise", "autocorrelation", *PRIORS)
"""The parameters that are not the learner's."""
INSTRUMENT = tuple(name for name in READOUT if name not in ("expectation_gain", "dip_gain"))
"""Those that describe the recording, and not the animal. A recovery keeps each subject's own."""


def readout_parameters(signals: Sequence[np.ndarray], largest: float, *, sessions: bool) -> dict[str, Parameter]:
    """Their ranges scale with the subjects' signals and with the `largest` reward, so that any unit works."""
    low, high = min(map(np.nanmin, signals)).item(), max(map(np.nanmax, signals)).item()
    sd, max_gain, traces = max(map(np.nanstd, signals)).item(), 3 * (high - low) / largest, signals[0].shape[1] > 1
    parameters = {
        "gain": Parameter(1.0, meaning="the signal for an error of 1", usual=(-max_gain, max_gain)),
        "offset": Parameter(0.0, meaning="the signal with no error", usual=(low - sd, high)),
        "expectation_gain": Parameter(1.0, meaning="factor on the gain for the expectation", free=False, usual=(-2, 4)),
        "dip_gain": Parameter(1.0, 0, meaning="factor on the gain for negative errors", free=False, usual=(0, 3)),
    }
    sensor = {
        "sensor_rise": Parameter(Instrument().rise, 1e-3, meaning="the sensor's rise, in seconds", usual=(0.01, 2)),
        "sensor_decay": Parameter(Instrument().decay, 1e-3, meaning="the sensor's decay, in seconds", usual=(0.02, 4)),
        "sensor_latency": Parameter(0.0, 0, meaning="the sensor's delay, in seconds", free=False, usual=(0, 1)),
    }
    return parameters | (sensor if traces else {}) | noise_parameters(sd, traces=traces, sessions=sessions)


def noise_parameters(sd: float, *, traces: bool, sessions: bool) -> dict[str, Parameter]:
    """`sd` is the signal's. `sessions` says whether any subject has more than one."""
    parameters = {
        "noise": Parameter(sd, 1e-6 * sd, meaning="standard deviation of the noise", usual=(1e-3 * sd, 2 * sd)),
        "autocorrelation": Parameter(0.0, 0, 0.999, "of the noise, from one sample to the next")
        if traces
        else Parameter(0.0, -0.9, 0.99, "of the noise, from one trial to the next"),
        "drift": Parameter(1.0, 0, meaning="SD of each slow term, in SDs of the signal", free=False, usual=(0, 3)),
        # With one value a trial, a drifting gain adds noise but imitates nothing that drift does not.
        "gain_drift": Parameter(0.2 * traces, 0, meaning="likewise, in the response", free=False, usual=(0, 1)),
    }
    return parameters if not sessions else parameters | {
        "session_offset": Parameter(1.0, 0, meaning="SD of offsets, in SDs of the signal", free=False, usual=(0, 3)),
        "session_gain": Parameter(0.5, 0, meaning="SD of gains, as a share of the gain", free=False, usual=(0, 2)),
    }  # fmt: skip


def free_session_priors(parameters: Mapping[str, Parameter], split: Mapping[str, str]) -> None:
    """Fit the SD between sessions of a gain or an offset that is split, since conditions may differ by session."""
    for name in split.keys() & {"gain", "offset"}:
        if f"session_{name}" in parameters:
            parameters[f"session_{name}"].free = True


def weighed_errors(errors: np.ndarray, rewards: np.ndarray, expectation_gain: Any, dip_gain: Any) -> np.ndarray:
    """What `gain` multiplies."""
    weighed = rewards + expectation_gain * (errors - rewards)
    return np.where(weighed < 0, dip_gain, 1.0) * weighed
