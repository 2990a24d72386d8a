"""Where a policy leads."""

from typing import Any

import numpy as np

from caudate.tasks.mdp import MDP


def routes(task: Any, policies: np.ndarray) -> list[tuple[int, ...]]:
    """The states through which each policy goes from the start, until it ends or comes round again, if it never slips.

    An action of -1 stops it. There are none where the start varies, or a move fails more often than not.
    """
    if not isinstance(task, MDP) or task.start.max() < 1:
        return []
    outcomes, found = task.outcomes, []
    for policy in policies:
        visited, state, ended = dict[int, None](), int(task.start.argmax()), False
        while not ended and state not in visited and policy[state] >= 0:
            visited[state], row = None, state * task.n_actions + policy[state]
            first, stop = outcomes.row_start[row : row + 2]
            likeliest = first + outcomes.probability[first:stop].argmax()
            if outcomes.probability[likeliest] <= 0.5:
                return []
            state, ended = int(outcomes.next_state[likeliest]), outcomes.ends[likeliest]
        found.append((*visited, state))
    return found
