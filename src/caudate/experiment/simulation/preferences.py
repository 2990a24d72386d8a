"""Reading a learner's preferences from the memory that its runs left."""

from collections.abc import Callable

import numpy as np

from caudate.core.checks import check_memory
from caudate.core.compile import driver, kernel
from caudate.core.compile.instance import bind
from caudate.core.compile.intrinsics import observe
from caudate.core.compile.spec import ClassSpec, RunArrays
from caudate.tasks.protocol import Task
from caudate.tasks.routes import routes


def read_preferences(spec: ClassSpec, arrays: RunArrays, n_states: int, features: np.ndarray | None) -> np.ndarray:
    """What `choose` returns, as (runs, states, actions)."""
    shape = (len(arrays.memory), n_states, spec.n_actions)
    check_memory("a table of every run's preferences", 8 * np.prod(shape, dtype=float))
    preferences = np.empty(shape)
    _preference_kernel(spec)(arrays, features, preferences)
    return preferences


def common_policy(task: Task, shares: np.ndarray, policies: np.ndarray) -> np.ndarray:
    """The action that most runs prefer in each state, given their (S, A) shares and their (runs, S) policies.

    Where runs take different ways to a goal, that can lead in a circle. It then follows the most typical of their ways.
    """
    policy = shares.argmax(axis=1)
    if not any(map(_is_circle, routes(task, policy[None]))):
        return policy
    found = zip(routes(task, policies), policies, strict=False)
    ways = [(states := list(route[:-1]), own[states]) for route, own in found if not _is_circle(route)]
    if 2 * len(ways) > len(policies):
        states, actions = max(ways, key=lambda way: shares[way].mean())
        policy[states] = actions
    return policy


def _is_circle(route: tuple[int, ...]) -> bool:
    return route[-1] in route[:-1]


@driver
def _preference_kernel(spec: ClassSpec) -> Callable[..., None]:
    @kernel
    def fill_preferences(arrays: RunArrays, features: np.ndarray | None, preferences: np.ndarray) -> None:
        for run in range(preferences.shape[0]):
            learner = bind(spec, arrays, run, run)
            for state in range(preferences.shape[1]):
                for action in range(preferences.shape[2]):
                    preferences[run, state, action] = learner.choose(observe(features, state), action)

    return fill_preferences
