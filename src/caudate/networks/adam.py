"""Adam (Kingma & Ba, 2015), for compiled callers."""

import math

import numpy as np

from caudate.core.compile import rule

MOMENTUM, MEMORY, FLOOR = 0.9, 0.999, 1e-8
LONGEST_GRADIENT = 10.0
# A silent unit's averages would fade into subnormal numbers, which many processors take a hundred times longer over.
_TINY = np.float32(1e-30)


@rule(reorder=True, inline=False)
def adam_step(weights: np.ndarray, descent: np.ndarray, moments: np.ndarray, steps: int, rate: float) -> None:
    """Step along `descent`, shortened if it is too long, and clear it. `moments` has its mean and mean square."""
    length = np.float32(0)
    for i in range(len(descent)):
        length += descent[i] * descent[i]
    shortening = np.float32(min(1.0, LONGEST_GRADIENT / (math.sqrt(length) + 1e-6)))
    unbiasing = math.sqrt(1 - MEMORY**steps)
    size, floor = np.float32(rate * unbiasing / (1 - MOMENTUM**steps)), np.float32(FLOOR * unbiasing)
    mean, square = moments[0], moments[1]
    for i in range(len(descent)):
        slope = descent[i] * shortening
        mean[i] += np.float32(1 - MOMENTUM) * (slope - mean[i]) + _TINY
        square[i] += np.float32(1 - MEMORY) * (slope * slope - square[i]) + _TINY
        weights[i] += size * mean[i] / (np.sqrt(square[i]) + floor)
        descent[i] = 0
