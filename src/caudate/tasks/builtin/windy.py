"""The windy gridworld."""

import numpy as np

from caudate.core.fields import Flag
from caudate.tasks.builder import TaskBuilder
from caudate.tasks.layout import ARROWS, KINGS_MOVES, CellNames, Layout
from caudate.tasks.mdp import MDP

_WIND = np.array([0, 0, 0, 1, 1, 1, 2, 2, 1, 0])  # Cells that it blows upwards, in each column.
_SHAPE, _START, _GOAL = (7, 10), (3, 0), (3, 7)


class WindyGridworld(TaskBuilder):
    """Each step costs 1, and a crosswind makes the way to the goal 15 steps (Sutton and Barto 2018, example 6.5)."""

    name = "windy-gridworld"
    diagonals = Flag(False, "allow a king's eight moves")
    gusts = Flag(False, "where there is wind, it is one cell stronger or weaker, each a third of the time")

    def build(self) -> MDP:
        drawing, actions = np.full(_SHAPE, "."), list(KINGS_MOVES if self.diagonals else ARROWS)
        drawing[_START], drawing[_GOAL] = "S", "G"
        layout, gusts = Layout.drawn(drawing, actions), np.array([-1, 0, 1] if self.gusts else [0])
        state, action, gust = np.indices((drawing.size, len(actions), len(gusts))).reshape(3, -1)
        wind = _WIND[layout.cells[state, 1]]
        row, column = (layout.cells[state] + layout.arrows[action]).T
        return MDP.from_outcomes(
            state,
            action,
            np.ravel_multi_index((row - wind - gusts[gust] * (wind > 0), column), _SHAPE, mode="clip"),
            np.full(len(state), 1 / len(gusts)),
            np.full(len(state), -1.0),
            n_states=drawing.size,
            n_actions=len(actions),
            terminal=drawing.ravel() == "G",
            start=np.ravel_multi_index(_START, _SHAPE),
            state_names=CellNames(layout),
            action_names=actions,
            name=self.name,
            layout=layout,
        )
