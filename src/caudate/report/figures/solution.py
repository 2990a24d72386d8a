"""The figures of an exact solution: values with the policy, and action values."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from caudate.planning.solution import Solution
from caudate.report.drawing.labels import MOST_NAMED
from caudate.report.drawing.maps import draw_map, has_arrows, has_map, map_size
from caudate.report.drawing.plot import Plot
from caudate.report.drawing.states import ARMS_SIZE, draw_arms, draw_by_state, draw_table, table_size
from caudate.report.drawing.style import BLUE
from caudate.report.drawing.variables import draw_variables, has_variables, variables_size
from caudate.tasks.routes import routes


def plots(solution: Solution) -> Iterator[Plot]:
    task, at = (
        solution.task,
        f"at γ = {solution.gamma:g}" if solution.gain is None else "relative to the average reward",
    )
    caption, is_fixed = f"The exact value of each state {at}.", solution.policy.ndim == 1
    if has_map(task):
        taken = routes(task, solution.policy[None]) if is_fixed and solution.schedule is None else []
        caption += " Arrows show the policy." * has_arrows(task.layout) + " The orange line is its route." * bool(taken)
        draw = partial(draw_map, task=task, values=solution.values, policy=_arrow_weights(solution), taken=taken)
        yield Plot("values", caption, draw, map_size(task.layout))
    elif has_variables(task):
        is_fixed |= bool((solution.policy[~task.terminal].max(axis=-1) == 1).all())
        policy = solution.policy if solution.policy.ndim == 1 else solution.policy.argmax(axis=1) if is_fixed else None
        draw = partial(draw_variables, task=task, values=solution.values, policy=policy)
        yield Plot("values", caption + " Beside it is the policy." * is_fixed, draw, variables_size(task))
    elif task.n_states - task.terminal.sum() == 1:
        draw = partial(draw_arms, task=task, q=solution.q[task.terminal.argmin()])
        yield Plot("values", f"The exact value of each action {at}.", draw, ARMS_SIZE)
        return
    else:
        yield Plot("values", caption, partial(_draw_values, solution=solution))
    if task.n_states <= MOST_NAMED:
        caption = f"The value of taking each action once and following the policy from then on, {at}."
        yield Plot("action-values", caption, partial(draw_table, task=task, q=solution.q), table_size(task))


def _arrow_weights(solution: Solution) -> np.ndarray:
    """The (S, A) weights of the arrows: the policy's probabilities, or 1 for its action and any that is as good."""
    if solution.policy.ndim == 2:
        return solution.policy
    task = solution.task
    # Where a delay costs nothing, walking in circles is worth as much as walking to the goal.
    has_free_steps = solution.gamma == 1 and task.rewards[~task.terminal].max(initial=-1) >= 0
    if has_free_steps or "policy" in solution.settings:
        return (np.arange(task.n_actions) == solution.policy[:, None]).astype(float)
    taken = np.take_along_axis(solution.q, solution.policy[:, None], axis=1)
    is_tied = np.isclose(solution.q, taken, rtol=1e-12, atol=0)
    is_tied &= (np.arange(task.n_actions) == solution.policy[:, None]) | ~is_tied.all(axis=1, keepdims=True)
    return is_tied.astype(float)


def _draw_values(figure: Figure, solution: Solution) -> None:
    axes = figure.subplots()
    draw_by_state(axes, solution.task.state_names, solution.values, color=BLUE)
    axes.set_ylabel("Value")
    axes.grid(axis="y")
