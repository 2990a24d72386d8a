"""One plain sweep, for the best action or for a policy."""

import numpy as np

from caudate.core.compile import kernel
from caudate.planning.bellman import BellmanSystem
from caudate.planning.sweeps import expected


@kernel
def sweep(system: BellmanSystem, policy: np.ndarray, values: np.ndarray, new_values: np.ndarray, q: np.ndarray) -> None:
    """q(s, a) = r + γ Σ p v(s'), and v(s) = Σ π(a | s) q(s, a), or max q(s, ·) if `policy` has no rows."""
    for state in range(q.shape[0]):
        highest, mean = -np.inf, 0.0
        for action in range(q.shape[1]):
            row = state * q.shape[1] + action
            q[state, action] = value = system.rewards[state, action] + system.gamma * expected(system, row, values)
            highest = value if value > highest else highest
            if len(policy) and policy[state, action] > 0.0:
                mean += policy[state, action] * value
        new_values[state] = mean if len(policy) else highest
