"""Mazes whose barrier moves, so that a planner's model becomes wrong."""

import math

import numpy as np

from caudate.core.fields import Count, Memory
from caudate.tasks.builtin.mazes import moves
from caudate.tasks.layout import ARROWS, CellNames, Layout
from caudate.tasks.protocol import Task

_SHAPE, _BARRIER_ROW = (6, 9), 3
_START, _GOAL = 5 * 9 + 3, 8


class _ChangingMaze(Task):
    """Every cell is a state. The goal pays 1, and `layout` shows the maze after the change."""

    n_states, n_actions = math.prod(_SHAPE), len(ARROWS)
    action_names = list(ARROWS)
    barriers: tuple[str, str]
    change: Count
    steps = Memory(integer=True, meaning="steps so far, in all episodes")

    def __init__(self, **params: object) -> None:
        super().__init__(**params)
        drawing = np.full(_SHAPE, ".")
        drawing.flat[[_START, _GOAL]] = "S", "G"
        self.layout = Layout.drawn(drawing, self.action_names)
        self.state_names = CellNames(self.layout)
        neighbours, tables = moves(self.layout, slip=0)[0][:, :, 0], []
        for barrier in self.barriers:
            self.layout.walls[_BARRIER_ROW] = np.array(list(barrier)) == "#"
            tables.append(np.where(self.layout.walls.flat[neighbours], np.arange(self.n_states)[:, None], neighbours))
        self.destinations = np.array(tables)

    @property
    def n_successors(self) -> int:
        return len(self.barriers)

    @property
    def terminal_mask(self) -> np.ndarray:
        return np.arange(self.n_states) == _GOAL

    def reset(self) -> int:
        return _START

    def step(self, state: int, action: int) -> tuple[int, float, bool]:
        self.steps += 1
        next_state = self.destinations[int(self.steps > self.change), state, action]
        return next_state, 1.0 if next_state == _GOAL else 0.0, next_state == _GOAL


class BlockingMaze(_ChangingMaze):
    """The short way to the goal closes, and a long one opens (Sutton and Barto 2018, example 8.2)."""

    name = "blocking-maze"
    barriers = "########.", ".########"
    change = Count(1000, 0, math.inf, "steps before the barrier moves")


class ShortcutMaze(_ChangingMaze):
    """A shorter way to the goal opens, and the long one stays open (Sutton and Barto 2018, example 8.3)."""

    name = "shortcut-maze"
    barriers = ".########", ".#######."
    change = Count(3000, 0, math.inf, "steps before the shortcut opens")
