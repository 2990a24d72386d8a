"""What the solvers return."""

from dataclasses import dataclass

import numpy as np

from caudate.tasks.mdp import MDP


@dataclass(frozen=True, eq=False)
class Solution:
    """A task's values under the best policy, or under a given one."""

    task: MDP
    gamma: float
    method: str
    values: np.ndarray
    q: np.ndarray
    policy: np.ndarray
    error_bound: float
