"""Where a task's states lie on a grid, for drawing it."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

ARROWS = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}
KINGS_MOVES = ARROWS | {"up-right": (-1, 1), "down-right": (1, 1), "down-left": (1, -1), "up-left": (-1, -1)}
# Floor, wall, hazard, start, goal and current state.
_COLOURS = np.array([(245, 245, 245), (60, 60, 60), (213, 94, 0), (200, 210, 220), (0, 158, 115), (0, 114, 178)], "u1")


@dataclass(frozen=True, eq=False)
class Layout:
    """Rows count downwards and columns to the right, both from 0."""

    walls: np.ndarray
    """(rows, columns) flags."""
    cells: np.ndarray
    """(S, 2): the row and column of each state."""
    arrows: np.ndarray
    """(A, 2): the rows and columns that each action moves by, unless it slips."""
    marks: np.ndarray
    """(rows, columns) letters: "S" for a start, a special cell's own symbol, and otherwise ""."""
    hazards: np.ndarray
    """(rows, columns) flags for the marked cells that are to be avoided: pits, holes and cliffs."""

    @classmethod
    def drawn(cls, drawing: np.ndarray, actions: Sequence[str], hazards: Sequence[str] = ()) -> "Layout":
        """From an array of symbols with "#" for a wall and "." for floor. States are numbered in reading order."""
        walls = drawing == "#"
        marks = np.where(walls | (drawing == "."), "", drawing)
        arrows = np.array([KINGS_MOVES[action] for action in actions])
        return cls(walls, np.argwhere(~walls), arrows, marks, np.isin(drawing, list(hazards)))

    def grid(self, per_state: np.ndarray, fill: float = np.nan) -> np.ndarray:
        """A number for each state, set out on the grid, with `fill` in the walls."""
        grid = np.full(self.walls.shape, fill)
        grid[self.cells[:, 0], self.cells[:, 1]] = per_state
        return grid

    def text(self, state: int) -> str:
        """The drawing, with "@" at `state`."""
        drawing = np.where(self.walls, "#", np.where(self.marks == "", ".", self.marks))
        drawing[tuple(self.cells[state])] = "@"
        return "".join("".join(row) + "\n" for row in drawing)

    def image(self, state: int) -> np.ndarray:
        """The drawing as RGB pixels, with `state` highlighted."""
        kinds = np.select([self.walls, self.hazards, self.marks == "S", self.marks != ""], [1, 2, 3, 4])
        kinds[tuple(self.cells[state])] = 5
        side = max(1, 480 // max(kinds.shape))
        return _COLOURS[kinds].repeat(side, axis=0).repeat(side, axis=1)


@dataclass(frozen=True, eq=False)
class StateVariables:
    """The layout of a task whose first states are all the combinations of up to three variables, the last fastest."""

    levels: Mapping[str, Sequence[Any]]
    """The values that each variable takes."""
    action: str = "Action"
    """What an action is, where the actions are numbers in order."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.levels.values()))

    def combinations(self) -> list[tuple[Any, ...]]:
        return list(itertools.product(*self.levels.values()))

    def grid(self, per_state: np.ndarray) -> np.ndarray:
        """An array with a row for each state, with an axis for each variable in their place."""
        return per_state[: np.prod(self.shape)].reshape(*self.shape, *per_state.shape[1:])


class CellNames(Sequence[str]):
    """Names such as "r2c5" for the state in row 2 and column 5, each made when it is asked for."""

    def __init__(self, layout: Layout) -> None:
        self._cells = layout.cells

    def __len__(self) -> int:
        return len(self._cells)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [f"r{row}c{column}" for row, column in self._cells[index].tolist()]
        return "r{}c{}".format(*self._cells[index])

    def __iter__(self) -> Any:
        return iter(self[:])
