"""The text that a printed `Simulation` shows."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from caudate.core.fields import Part, declarations, settable
from caudate.core.words import aligned, counted, joined
from caudate.experiment.needs import used_without_choices
from caudate.experiment.simulation.curves import RunValues, final_measures
from caudate.experiment.simulation.setup import takes_policy
from caudate.learners.composition import CHOICE_RULES
from caudate.learners.dopamine import DopamineParameter

if TYPE_CHECKING:
    from caudate.experiment.simulation.result import Simulation

_SHOWN_SETTINGS = 20
_LEFT_OUT = ("prediction_error", "squared_error")


def summarise(simulation: Simulation) -> str:
    return _summary(simulation.learner.cls.name, {"": simulation})


def summarise_several(by_learner: Mapping[str, Simulation]) -> str:
    return _summary(", ".join(by_learner), by_learner)


def _summary(title: str, by_learner: Mapping[str, Simulation]) -> str:
    """A single learner has the label ""."""
    simulations = list(by_learner.values())
    first, is_swept = simulations[0], any(each.swept for each in simulations)
    length = counted(first.settings[first.clock + "s"], first.clock)
    runs = counted(first.state.runs_each, "run")
    lines = [
        f"{title} on {first.task.name}",
        f"{runs} of {length}{' for each setting' * is_swept}, seed {first.settings['seed']}",
        *(f"{label}: " * bool(label) + _fixed_settings(each) for label, each in by_learner.items()),
        "",
        "Over the last tenth" + (" (mean ± 95% margin):" if first.state.runs_each > 1 else ":"),
        *_table_lines(by_learner, lambda each: final_measures(each.state)),
    ]
    if first.scores:
        lines += ["", "The probability of a right choice in the test:"]
        lines += _table_lines(by_learner, lambda each: {name: RunValues(score) for name, score in each.scores.items()})
    if targets := list(dict.fromkeys(each.reference.target for each in simulations if each.exact)):
        lines.append(f"The error is the final distance (RMS) from the exact values of {' or '.join(targets)}.")
    n_cuts, n_episodes = (sum(each.state.points[name].sum() for each in simulations) for name in ("cuts", "episodes"))
    if n_cuts:
        lines.append(f"{n_cuts:,} of {n_episodes:,} episodes were truncated by a time limit.")
    return joined(lines)


def _fixed_settings(simulation: Simulation) -> str:
    settings, declared = simulation.settings, declarations(simulation.learner.cls, Part | DopamineParameter)
    healthy = {name: each.default for name, each in declared.items()}
    shown = {name: value for name, value in settings["params"].items() if value != healthy.get(name)}
    left_out = simulation.swept.keys() | _unused_in_choosing(simulation)
    fixed = (f"{name} {_formatted(value)}" for name, value in shown.items() if name not in left_out)
    return ", ".join([f"{settings['choice']} choice" if settings["policy"] is None else "a given policy", *fixed])


def _unused_in_choosing(simulation: Simulation) -> set[str]:
    """The choice rule's parameters, where a given policy replaces it and neither learning nor a test reads them."""
    learner = simulation.learner
    if simulation.settings["policy"] is None or simulation.scores:
        return set()
    if takes_policy(learner.cls) and learner.cls.off_policy:  # It follows the policy in place of exploring.
        return {"epsilon"}
    return settable(CHOICE_RULES[learner.cls.choice]).keys() - used_without_choices(learner)


def _table_lines(
    by_learner: Mapping[str, Simulation], measure: Callable[[Simulation], Mapping[str, RunValues]]
) -> list[str]:
    """A row for each setting of each learner."""
    names: dict[str, list[str]] = {"settings": ["learner"] * ("" not in by_learner), "measures": []}
    rows, hidden = [], 0
    for label, simulation in by_learner.items():
        runs_each, n_settings = simulation.state.runs_each, len(simulation.state.solution_of)
        columns = {name: list(map(_formatted, values[::runs_each])) for name, values in simulation.swept.items()}
        names["settings"] += columns
        for name, each in measure(simulation).items():
            if name not in _LEFT_OUT and not np.isnan(each.values).all():
                columns[name] = list(map(_with_margin, *each.by_setting(runs_each)))
                names["measures"].append(name)
        shown = n_settings if list(simulation.swept) == ["treatment"] else min(n_settings, _SHOWN_SETTINGS)
        rows += [{"learner": label} | {name: cells[row] for name, cells in columns.items()} for row in range(shown)]
        hidden += n_settings - shown
    header = list(dict.fromkeys([*names["settings"], *names["measures"]]))
    table = aligned([header, *([row.get(name, "") for name in header] for row in rows)], gap=3)
    return table + [f"... and {hidden:,} more settings"] * (hidden > 0)


def _with_margin(mean: float, margin: float) -> str:
    return f"{mean:.4g}" + ("" if np.isnan(margin) else f" ± {margin:.2g}")


def _formatted(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
