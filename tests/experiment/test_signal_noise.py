"""The noise of a recorded signal."""

import numpy as np

from caudate.experiment.signals.noise import SignalNoise


def test_holding_out_seventy_of_a_hundred_trials_leaves_thirty():
    """In floating point, 100 × (1 − 0.7) is a little over 30."""
    noise = SignalNoise(np.arange(100.0)[:, None], np.array([0, 100]), np.zeros((100, 0)))
    assert noise.early(1 - 0.7).n_samples == 30
