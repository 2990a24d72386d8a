"""Grid mazes: a drawing and a legend, turned into an MDP."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from caudate.core.checks import check_memory
from caudate.core.errors import InputError
from caudate.core.fields import Count, Parameter
from caudate.tasks.arrays import read_only
from caudate.tasks.builder import TaskBuilder
from caudate.tasks.layout import ARROWS, CellNames, Layout
from caudate.tasks.mdp import MDP, Outcomes

EFFECTS = ("end", "continue", "restart")


class SpecialCell(NamedTuple):
    """A cell that pays its own reward in place of the step's, and then has one of the `EFFECTS` on the episode."""

    reward: float
    effect: str = "end"


DEFAULT_LEGEND = {"G": SpecialCell(1), "P": SpecialCell(-1), "C": SpecialCell(-100, "restart")} | {
    str(digit): SpecialCell(digit) for digit in range(1, 10)
}


class Maze(TaskBuilder):
    """A subclass gives the `rows` of its drawing, and in `legend` the symbols that it adds or changes."""

    name = "maze"
    rows: list[str]
    legend: Mapping[str, SpecialCell] = {}
    step_reward = Parameter(0.0, meaning="reward for a step that lands on no special cell; negative for a cost")
    slip = Parameter(0.0, 0, 1, "probability of moving at a right angle to the chosen direction, half to each side")

    def build(self) -> MDP:
        drawing = np.array(self.rows).view("U1").reshape(len(self.rows), -1)
        check_memory(f"a maze of {drawing.size:,} cells", (600 if self.slip else 300) * drawing.size)
        legend = DEFAULT_LEGEND | dict(self.legend)
        hazards = [key for key, cell in legend.items() if cell.reward < self.step_reward or cell.effect == "restart"]
        layout = Layout.drawn(drawing, list(ARROWS), hazards)
        symbols = drawing[~layout.walls]

        def with_effect(*effects: str) -> np.ndarray:
            return np.isin(symbols, [key for key, cell in legend.items() if cell.effect in effects])

        cell_rewards = np.full(len(symbols), self.step_reward)
        for symbol, cell in legend.items():
            cell_rewards[symbols == symbol] = cell.reward
        starts, restarts, standable = symbols == "S", with_effect("restart"), ~with_effect("end", "restart")
        if not standable.any():
            raise InputError("the maze has no cell to stand on")
        if restarts.any() and starts.sum() != 1:
            raise InputError(
                f"{str(symbols[restarts][0])!r} sends the learner back to the start, so draw exactly one S"
            )

        destinations, probabilities = moves(layout, self.slip)
        targets = np.where(restarts[destinations], np.int32(starts.argmax()), destinations).ravel()
        row_start = np.arange(0, targets.size + 1, len(probabilities), dtype=np.int32)
        shape = (len(symbols) * len(ARROWS), len(symbols))
        task = _GridMDP.from_arrays(
            csr_array((np.tile(probabilities, shape[0]), targets, row_start), shape),
            cell_rewards[destinations] @ probabilities,
            terminal=~standable,
            start=starts / starts.sum() if starts.any() else None,
            state_names=CellNames(layout),
            action_names=list(ARROWS),
            name=self.name,
            layout=layout,
        )
        task.destinations, task.cell_rewards = destinations, cell_rewards
        return task


class _GridMDP(MDP):
    """Solvers need only each move's mean reward, so the reward of each outcome is computed only on demand."""

    destinations: np.ndarray
    cell_rewards: np.ndarray

    @cached_property
    def outcomes(self) -> Outcomes:
        outcomes = super().outcomes
        moving = np.repeat(~self.terminal, np.diff(outcomes.row_start[:: self.n_actions]))
        reward = np.zeros(len(moving))
        reward[moving] = self.cell_rewards[self.destinations[~self.terminal]].ravel()
        return outcomes._replace(reward=read_only(reward))


def moves(layout: Layout, slip: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the cell reached for each state, action and slip, and each slip's probability. Walls block a move."""
    states = np.arange(len(layout.cells), dtype=np.int32)
    numbers = np.pad(layout.grid(states, fill=-1).astype(np.int32), 1, constant_values=-1)
    rows, columns = layout.cells.T + 1
    neighbours = np.stack([numbers[rows + down, columns + across] for down, across in layout.arrows], axis=1)
    neighbours = np.where(neighbours < 0, states[:, None], neighbours)
    turns = {
        turn: probability for turn, probability in ((0, 1 - slip), (-1, slip / 2), (1, slip / 2)) if probability > 0
    }
    return neighbours.take(np.add.outer(range(4), list(turns)) % 4, axis=1), np.array(list(turns.values()))


class FullTMaze(Maze):
    """A T-maze with its stem: a reward of 1 ends the left arm and a reward of 2 the right."""

    name = "full-t-maze"
    rows = [
        "1...2",
        "##.##",
        "##.##",
        "##S##",
    ]


class CliffWalking(Maze):
    """The shortest way to the goal runs along a cliff that costs 100 (Sutton and Barto 2018, example 6.6)."""

    name = "cliff-walking"
    step_reward = Parameter(-1.0, meaning="reward for every step but a fall")
    rows = [
        "............",
        "............",
        "............",
        "SCCCCCCCCCCG",
    ]

    def build(self) -> MDP:
        self.legend = {"G": SpecialCell(self.step_reward)}
        return super().build()


class DynaMaze(Maze):
    """A 6 by 9 maze with one reward, 14 steps from the start (Sutton and Barto 2018, example 8.1)."""

    name = "dyna-maze"
    rows = [
        ".......#G",
        "..#....#.",
        "S.#....#.",
        "..#......",
        ".....#...",
        ".........",
    ]
    scale = Count(1, 1, 1000, "each cell becomes a square of this many a side, as in example 8.4")

    def build(self) -> MDP:
        cells = np.array([list(row) for row in type(self).rows]).repeat(self.scale, 0).repeat(self.scale, 1)
        cells.flat[np.flatnonzero(cells == "S")[1:]] = "."
        self.rows = list(map("".join, cells))
        return super().build()


class SmallGridworld(Maze):
    """A 4 by 4 grid with an exit in two corners, where each step costs 1 (Sutton and Barto 2018, example 4.1)."""

    name = "small-gridworld"
    step_reward = Parameter(-1.0, meaning="reward for every step")
    rows = [
        "G...",
        "....",
        "....",
        "...G",
    ]

    def build(self) -> MDP:
        self.legend = {"G": SpecialCell(self.step_reward)}
        return super().build()


class SlipperyGrid(Maze):
    """A 3 by 4 grid with a goal beside a pit, where one move in five slips (Russell and Norvig 2021, figure 17.1)."""

    name = "slippery-grid"
    step_reward = Parameter(-0.04, meaning=Maze.step_reward.meaning)
    slip = Parameter(0.2, 0, 1, Maze.slip.meaning)
    rows = [
        "...G",
        ".#.P",
        "S...",
    ]
