"""Tasks that several test files share, so that they also share compiled kernels."""

import numpy as np

import caudate as cd


def awkward_mdp():
    """Six states with random outcomes and rewards, missing actions, loops, endings and a short time limit."""
    rng = np.random.default_rng(7)
    state, action = np.repeat(np.argwhere(np.ones((6, 3))), 3, axis=0).T
    kept = (state + action) % 4 != 3
    outcomes = {
        "state": state,
        "action": action,
        "next_state": rng.integers(6, size=len(state)),
        "probability": rng.dirichlet(np.full(3, 4), 18).ravel(),
        "reward": rng.choice([0, 0, 1, 0.3, -0.6], len(state)),
        "ends": rng.random(len(state)) < 0.15,
    }
    columns = {name: column[kept] for name, column in outcomes.items()}
    return cd.MDP.from_outcomes(**columns, n_states=6, n_actions=3, time_limit=7)
