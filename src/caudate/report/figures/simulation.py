"""The figures of a simulation: how learning went, and what was learned."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
from matplotlib.figure import Figure

from caudate.experiment.simulation.curves import measure
from caudate.experiment.simulation.result import Simulation
from caudate.report.drawing import circuits, learning
from caudate.report.drawing.labels import MOST_NAMED, legend
from caudate.report.drawing.learning import Learners, RunGroup, curve_plots, has_measure
from caudate.report.drawing.maps import draw_map, has_arrows, has_map, map_size
from caudate.report.drawing.plot import Plot, numbered_apart
from caudate.report.drawing.states import ARMS_SIZE, draw_arms, draw_by_state, draw_table, table_size
from caudate.report.drawing.style import BLUE, COLOURS, GREY, RED, WIDTH, line_look
from caudate.report.drawing.variables import draw_variables, has_variables, variables_size
from caudate.tasks.routes import routes

_MOST_STEPS_SHOWN = 200
_MOST_SCATTERED = 5000
_MOST_ROUTES = 200
_SHARE_FOR_AN_ARROW = 0.25
_WIDE = (WIDTH, 2.6)


def plots(runs: Simulation) -> Iterator[Plot]:
    return learners_plots({"": runs})


def learners_plots(learners: Learners) -> Iterator[Plot]:
    errors = curve_plots(learners, "prediction-errors", "Prediction errors", ["prediction_error", "surprise"])
    circuit_plots = (circuits.simulation_plots(label, runs) for label, runs in learners.items())
    return numbered_apart(chain(_curve_plots(learners), *circuit_plots, errors, _learned_plots(learners)))


def _curve_plots(learners: Learners) -> Iterator[Plot]:
    first, with_error = next(iter(learners.values())), has_measure(learners, "error")
    if len(learning.settings_of(learners)) > 2 and any(runs.swept for runs in learners.values()):
        yield from learning.sweep_plots(learners)
    only_errors = len(with_error) == len(learners) and all(map(learning.only_predicts, learners.values()))
    if not only_errors:
        yield from curve_plots(learners, "curve", "Learning curves", learning.performance_measures(first))
        if has_measure(learners, "optimal"):
            yield from curve_plots(learners, "optimal", "How often the optimal action was chosen", ["optimal"])
    if with_error:
        target = " or ".join(dict.fromkeys(runs.reference.target for runs in with_error.values()))
        shown = ["squared_error" if has_measure(learners, "squared_error") == with_error else "error"]
        yield from curve_plots(with_error, "error", f"The distance from the exact values of {target}", shown)
    if first.clock == "step" and not only_errors:
        points = first.state.points
        is_steady = np.ptp(measure(points, "reward").values) == 0 and points["episodes"].any()
        yield from curve_plots(learners, "total", "Totals", ["total_episodes" if is_steady else "total_reward"])


def _learned_plots(learners: Learners) -> Iterator[Plot]:
    """For each learner and group; in a sweep, of the setting that ended best."""
    groups: dict[tuple[str, str], list[RunGroup]] = {}
    for each in learning.settings_of(learners):
        groups.setdefault((each.learner, each.swept.get("treatment", "")), []).append(each)
    for settings in groups.values():
        best = learning.best_setting(settings)
        which = f" This is the setting that ended best: {best.label()}." if len(settings) > 1 else ""
        lead = f"{best.label()}: " if best.label() and not which else ""
        for plot in chain(_value_plots(best), _step_plots(best)):
            caption = f"{lead}{plot.caption[0].lower()}{plot.caption[1:]}" if lead else plot.caption
            yield replace(plot, caption=caption + which)


def _value_plots(setting: RunGroup) -> Iterator[Plot]:
    runs, task, n_runs = setting.runs, setting.runs.task, setting.runs.state.runs_each
    averaged = f", averaged over {n_runs:,} runs" * (n_runs > 1)
    if not task.has_numbered_states:  # Its states have no numbers, so there is no table to show.
        return
    if task.n_states == 1 and runs.has_q:
        draw = partial(draw_arms, task=task, q=runs.q[setting.rows, 0].mean(axis=0))
        yield Plot("action-values", f"The learned value of each action{averaged}.", draw, ARMS_SIZE)
        return
    if has_map(task) or has_variables(task):
        yield _map_plot(setting, averaged)
    if runs.has_q and max(task.n_states, task.n_actions) <= MOST_NAMED:
        draw = partial(draw_table, task=task, q=runs.q[setting.rows].mean(axis=0))
        yield Plot("action-values", f"The learned action values{averaged}.", draw, table_size(task))
    if runs.exact:
        caption = f"The learned values{averaged}, beside the exact ones."
        yield Plot("exact", caption, partial(_draw_against_exact, setting=setting), (4.8, 3.0))


def _map_plot(setting: RunGroup, averaged: str) -> Plot:
    runs, task = setting.runs, setting.runs.task
    values = (runs.values if runs.has_values else runs.preferences.max(axis=2))[setting.rows].mean(axis=0)
    label = "Value" if runs.has_values else "Preference"
    caption, chooses = f"The learned {label.lower()}s{averaged}.", runs.has_q or not learning.only_predicts(runs)
    shares = runs.preferred_shares[setting.number] if chooses else None
    if has_variables(task):
        draw = partial(draw_variables, task=task, values=values, policy=None if shares is None else shares.argmax(1))
        caption += " Beside them is the action that most runs prefer." * chooses
        return Plot("values", caption, draw, variables_size(task))
    taken = []
    if shares is not None:
        preferences = runs.preferences[setting.rows][:_MOST_ROUTES]
        taken = routes(task, np.where(_are_alike(preferences, task.action_mask), -1, preferences.argmax(axis=2)))
        is_shown = (shares >= _SHARE_FOR_AN_ARROW) & (shares > 1 / task.n_actions)
        is_shown[np.arange(task.n_states), runs.common_policy[setting.number]] = True
        shares = np.where(is_shown & ~_are_alike(shares, task.action_mask)[:, None], shares, 0)
        caption += " Arrows show the actions that many runs prefer." * has_arrows(task.layout)
        caption += " Orange lines are the runs' routes when they do not explore." * any(route[1:] for route in taken)
    draw = partial(draw_map, task=task, values=values, policy=shares, label=label, taken=taken)
    return Plot("values", caption, draw, map_size(task.layout))


def _are_alike(preferences: np.ndarray, offered: np.ndarray) -> np.ndarray:
    """Whether a state has several actions, and none is preferred."""
    is_best = preferences == preferences.max(axis=-1, keepdims=True)
    return (is_best | ~offered).all(axis=-1) & (offered.sum(axis=-1) > 1)


def _step_plots(setting: RunGroup) -> Iterator[Plot]:
    task = setting.runs.task
    if setting.runs.log is None:
        return
    caption = "The prediction error of single steps in one run, as a dopamine neuron would report it."
    yield Plot("steps", caption, partial(_draw_steps, setting=setting), _WIDE)
    if task.n_states == 1 and task.n_actions <= len(COLOURS):
        caption = "How often each action was chosen, over all runs."
        yield Plot("choices", caption, partial(_draw_choices, setting=setting), _WIDE)


def _draw_against_exact(figure: Figure, setting: RunGroup) -> None:
    axes, runs, states = figure.subplots(), setting.runs, setting.runs.reference.states
    exact = runs.reference.solutions[runs.reference.solution_of[setting.number]].values[states]
    learned = runs.values[setting.rows].mean(axis=0)[states]
    if len(states) <= MOST_NAMED:
        axes.plot(exact, "_", color=GREY, markersize=14, markeredgewidth=1.5, label="Exact")
        draw_by_state(axes, [runs.task.state_names[state] for state in states], learned, color=BLUE, label="Learned")
        axes.set(ylabel="Value", xmargin=0.08)
        legend(figure)
        return
    shown = slice(None, None, 1 + len(states) // _MOST_SCATTERED)
    axes.axline((exact[0], exact[0]), slope=1, color=GREY, linewidth=0.8)
    axes.scatter(exact[shown], learned[shown], s=9, color=BLUE, alpha=0.6, linewidths=0, rasterized=len(states) > 1000)
    axes.set(xlabel="Exact value of a state", ylabel="Learned value")


def _draw_steps(figure: Figure, setting: RunGroup) -> None:
    steps = setting.runs.steps[setting.runs.steps["run"] == setting.rows.start]
    parts = {"": steps}
    if len(steps) > 2 * _MOST_STEPS_SHOWN:
        parts = {"The first steps": steps.head(_MOST_STEPS_SHOWN), "The last steps": steps.tail(_MOST_STEPS_SHOWN)}
    panels = figure.subplots(1, len(parts), sharey=True, squeeze=False)[0]
    for axes, (title, part) in zip(panels, parts.items(), strict=True):
        delta = part["prediction_error"]
        axes.axhline(0, color=GREY, linewidth=0.5)
        axes.vlines(part["step"], 0, delta, colors=np.where(delta > 0, RED, BLUE), linewidth=0.7)
        axes.set(title=title, xlabel="Step")
        axes.locator_params(axis="x", nbins=3, integer=True)
    panels[0].set_ylabel("Prediction error δ")


def _draw_choices(figure: Figure, setting: RunGroup) -> None:
    axes, runs = figure.subplots(), setting.runs
    steps = runs.steps[runs.steps["run"] // runs.state.runs_each == setting.number]
    # Each point pools enough trials to rest on about 20 choices, and there are at most 400 points.
    width = max(-(-20 // runs.state.runs_each), 1 + steps["step"].max() // 400)
    bins = steps["step"] // width
    trial = (steps["step"] + 1).groupby(bins).mean()
    for action in range(runs.task.n_actions):
        share = (steps["action"] == action).groupby(bins).mean()
        axes.plot(trial, share, **line_look(action), marker="o" * (len(trial) < 10))
    axes.set(xlabel="Trial", ylabel="Share of choices", ylim=(-0.02, 1.02))
    legend(figure, axes.lines, [f"Action {name}" for name in runs.task.action_names])
