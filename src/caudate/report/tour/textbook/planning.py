"""Chapter 8: Dyna, wrong models, and prioritised sweeping."""

import numpy as np
import pandas as pd

from caudate.experiment.simulation.result import Simulation
from caudate.planning.solvers import solve
from caudate.report.tour.narration import Tour

_DYNA = "--set gamma=0.95 --set alpha=1"
_SCALES, _PLANNING = (1, 2, 4, 8), 5


def section(tour: Tour) -> None:
    tour.heading("Chapter 8: planning and learning")
    tour.say("Dyna-Q replays remembered steps between its real ones, and so needs far fewer of those (figure 8.2).")
    runs = tour.run(
        "caudate run dyna-q dyna-maze --set gamma=0.95 --set planning=0,5,50 --episodes 50 --runs 30", out="dyna"
    )
    tour.show(runs, "curve")
    tour.say("""
        A model can be out of date. After 1,000 steps the short way to the goal is blocked, and a long one opens.
        Dyna-Q+ plans with a bonus for what it has not tried for a while (figure 8.4). Here and below, the settings and
        the numbers of runs are our own.""")
    blocked = tour.run(
        f"caudate run dyna-q,dyna-q-plus blocking-maze {_DYNA} --set planning=50 --steps 3000 --runs 20", out="blocking"
    )
    tour.show(blocked, "total")
    tour.say("When a shortcut opens after 3,000 steps, nothing goes wrong to make Dyna-Q look for it (figure 8.5).")
    shortcut = tour.run(
        f"caudate run dyna-q,dyna-q-plus shortcut-maze {_DYNA} --set planning=50 --steps 6000 --runs 20", out="shortcut"
    )
    tour.show(shortcut, "total")
    _prioritised_sweeping(tour)


def _prioritised_sweeping(tour: Tour) -> None:
    tour.say("""
        Prioritised sweeping replays the steps whose values are most in error, working backwards from a surprise.
        Example 8.4 counts the updates that it needs in finer and finer versions of the first maze.""")
    rows = []
    for scale in _SCALES:
        runs = tour.run(
            f"""caudate run prioritised-sweeping,dyna-q dyna-maze --task-set scale={scale} {_DYNA}
            --set planning={_PLANNING} --episodes 300 --runs 10""",
            out=f"sweeping-{scale}",
        )
        counts = {name: round(_updates_to_a_short_way(each)) for name, each in runs.by_learner.items()}
        rows.append({"states": runs["dyna-q"].task.n_states, **counts})
    tour.show(runs, "curve")
    caption = "The median number of updates until an episode is at most 1.5 times as long as the shortest way."
    tour.table(pd.DataFrame(rows), caption)
    tour.say("Many of Dyna-Q's updates change nothing, as it makes them even before it has met the reward.")


def _updates_to_a_short_way(runs: Simulation) -> float:
    """Dyna-Q makes one update from each real step, and `planning` more."""
    shortest = 1 + np.log(solve(runs.task, 0.99).start_value) / np.log(0.99)
    steps = runs.state.points["steps"]
    updates = runs.state.activity[..., 0] if runs.learner.signals else steps * (1 + _PLANNING)
    is_early = np.cumsum(steps <= 1.5 * shortest, axis=1) == 0
    return float(np.median((updates * is_early).sum(axis=1)))
