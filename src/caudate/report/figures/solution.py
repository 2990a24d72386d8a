"""The figures of an exact solution: values with the policy, and action values."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from caudate.planning.solution import Solution
from caudate.report.plot import Plot
from caudate.report.states import MOST_NAMED, draw_by_state, draw_map, draw_table, has_map, map_size, name_ticks
from caudate.report.style import BLUE, GREY


def plots(solution: Solution) -> Iterator[Plot]:
    task, at = solution.task, f"at γ = {solution.gamma:g}"
    if has_map(task):
        caption = f"The exact value of each state {at}. Arrows show the policy, and any action that is just as good."
        draw = partial(draw_map, task=task, values=solution.values, policy=_shares(solution))
        yield Plot("values", caption, draw, map_size(task.layout))
    elif task.n_states - task.terminal.sum() == 1:
        yield Plot(
            "values", f"The exact value of each action {at}.", partial(_draw_arms, solution=solution), (4.8, 2.8)
        )
        return
    else:
        yield Plot("values", f"The exact value of each state {at}.", partial(_draw_values, solution=solution))
    if task.n_states <= MOST_NAMED:
        caption = f"The value of taking each action once and following the policy from then on, {at}."
        height = min(3.6, 1.0 + 0.35 * task.n_actions)
        yield Plot("action-values", caption, partial(draw_table, task=task, q=solution.q), (6.4, height))


def _shares(solution: Solution) -> np.ndarray:
    if solution.policy.ndim == 2:
        return solution.policy
    taken = np.take_along_axis(solution.q, solution.policy[:, None], axis=1)
    return np.isclose(solution.q, taken, rtol=1e-12, atol=0).astype(float)


def _draw_values(figure: Figure, solution: Solution) -> None:
    axes = figure.subplots()
    draw_by_state(axes, solution.task.state_names, solution.values, color=BLUE)
    axes.set_ylabel("Value")
    axes.grid(axis="y")


def _draw_arms(figure: Figure, solution: Solution) -> None:
    axes, state = figure.subplots(), solution.task.terminal.argmin()
    arms = np.flatnonzero(solution.task.available[state])
    axes.bar(arms, solution.q[state, arms], 0.6, color=np.where(_shares(solution)[state, arms] > 0, BLUE, GREY))
    name_ticks(axes.xaxis, solution.task.action_names, "Action")
    axes.set_ylabel("Value")
