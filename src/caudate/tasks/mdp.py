"""The finite Markov decision process: the kind of task that can be solved as well as simulated."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from caudate.core.checks import check_count, check_memory
from caudate.core.errors import InputError
from caudate.tasks import arrays
from caudate.tasks.arrays import read_only
from caudate.tasks.dense import checked_matrix, is_dense
from caudate.tasks.protocol import row_name
from caudate.tasks.rows import MOST_ENTRIES, Rows, checked_rows
from caudate.tasks.sampling import SampledTask


class Outcomes(NamedTuple):
    """What action a can lead to in state s: the entries from `row_start[s*A + a]` to `row_start[s*A + a + 1]`."""

    row_start: np.ndarray
    next_state: np.ndarray
    probability: np.ndarray
    reward: np.ndarray
    ends: np.ndarray


class MDP(SampledTask):
    """A checked MDP with its own read-only copy of every array, built by `from_arrays` or `from_outcomes`.

    Entering a terminal state ends the episode. As in a textbook, all its actions are available, stay put and pay 0,
    and any state that behaves so is terminal. `rewards` holds the expected reward of each state and action.
    """

    matrix: np.ndarray | None = None
    """(S*A, S) probabilities, kept where they were given as a dense array with few zeros."""

    def __init__(
        self,
        n_states: int,
        n_actions: int,
        terminal: Any,
        available: ArrayLike | None,
        state_names: Iterable[object] | None,
        action_names: Iterable[object] | None,
        name: str,
        time_limit: int | None,
        layout: Any,
    ) -> None:
        if n_states * n_actions > MOST_ENTRIES:
            raise InputError(f"states times actions must be at most {MOST_ENTRIES:,}, not {n_states * n_actions:,}")
        check_memory(f"an MDP with {n_states:,} states and {n_actions:,} actions", 32 * n_states * n_actions)
        self.n_states, self.n_actions = n_states, n_actions
        self.name = str(name)
        self.layout = layout
        self.state_names = arrays.names("state", state_names, n_states)
        self.action_names = arrays.names("action", action_names, n_actions)
        self.terminal = arrays.terminal_flags(terminal, self.state_names)
        self.time_limit = None if time_limit is None else check_count("time_limit", time_limit)
        shape = (n_states, n_actions)
        self.available = np.ones(shape, bool) if available is None else arrays.flags("available", available, shape)

    @classmethod
    def from_arrays(
        cls,
        transitions: Any,
        rewards: Any,
        *,
        terminal: Any = None,
        start: Any = None,
        available: ArrayLike | None = None,
        state_names: Iterable[object] | None = None,
        action_names: Iterable[object] | None = None,
        name: str = "mdp",
        time_limit: int | None = None,
        layout: Any = None,
    ) -> Self:
        """Build an MDP with S states and A actions from arrays of probabilities and rewards.

        Args:
            transitions: P(s' | s, a), as a dense (S, A, S) array, a SciPy sparse (S*A, S) matrix, or a list with a
                sparse (S, S) matrix for each action.
            rewards: An (S, A) array, or one shaped like `transitions` where rewards depend on the next state.
            terminal: A flag for each state, or the numbers or names of the terminal ones.
            start: A probability for each state, or one state's number or name. By default, any non-terminal state.
            available: (S, A) flags for the actions that each state has. By default, all.
            state_names: A name for each state.
            action_names: A name for each action.
            name: The task's name in results.
            time_limit: Steps after which a simulated episode is truncated. Solvers ignore it.
            layout: The states' positions on a grid, for figures.

        Returns:
            The checked MDP.

        Example:
            >>> cd.MDP.from_arrays([[[0, 1]], [[0, 1]]], [[5], [0]]).terminal.tolist()
            [False, True]
        """
        details = terminal, available, state_names, action_names, name, time_limit, layout
        if is_dense(transitions) and isinstance(rewards, np.ndarray) and rewards.shape == transitions.shape[:2]:
            mdp = cls(rewards.shape[0], rewards.shape[1], *details)
            mdp._complete_dense(transitions, arrays.numbers("rewards", rewards).astype(float, order="C"), start)
            return mdp
        by_action = arrays.is_sparse_list(transitions)
        matrix = arrays.stacked_by_state("transitions", transitions) if by_action else transitions
        given, n_states, n_actions = arrays.matrix_rows(matrix)
        if by_action or arrays.is_sparse_list(rewards):
            rewards = arrays.rewards_by_action(rewards, n_states, n_actions)
        if hasattr(rewards, "tocsr") and rewards.shape == (n_states, n_actions):
            rewards = rewards.toarray()
        mdp = cls(n_states, n_actions, *details)
        flat = (n_states * n_actions, n_states)
        if hasattr(rewards, "tocsr") and rewards.shape == flat:
            table = rewards.tocsr()
        else:
            table = arrays.numbers("rewards", rewards, (n_states, n_actions), (n_states, n_actions, n_states))
        if isinstance(table, np.ndarray) and table.ndim == 2:
            mdp._complete(given, table.astype(float, order="C"), table != 0, start)
            return mdp
        rows = mdp._checked_rows(given)
        row = np.repeat(np.arange(flat[0]), np.diff(rows.start))
        reward = arrays.numbers("rewards", table.reshape(flat)[row, rows.target]).ravel()
        mdp._complete_outcomes(row, rows.target, rows.probability, reward, np.zeros(len(row), bool), start)
        return mdp

    @classmethod
    def from_outcomes(
        cls,
        state: ArrayLike,
        action: ArrayLike,
        next_state: ArrayLike,
        probability: ArrayLike,
        reward: ArrayLike,
        ends: ArrayLike | None = None,
        *,
        n_states: int,
        n_actions: int,
        terminal: Any = None,
        start: Any = None,
        available: ArrayLike | None = None,
        state_names: Iterable[object] | None = None,
        action_names: Iterable[object] | None = None,
        name: str = "mdp",
        time_limit: int | None = None,
        layout: Any = None,
    ) -> Self:
        """Build an MDP from equally long arrays with an entry for each outcome of each action, in any order.

        An action with no outcomes is missing, and a state with none is terminal. The keywords from `terminal` on are
        those of `from_arrays`.

        Args:
            state: The state that the action is taken in.
            action: The action.
            next_state: The state that follows. It may be listed twice with different rewards.
            probability: The outcome's probability, given the state and action.
            reward: The outcome's reward.
            ends: Whether the outcome ends the episode, whatever the next state is.
            n_states: The number of states.
            n_actions: The number of actions.

        Returns:
            The checked MDP.

        Example:
            >>> gamble = cd.MDP.from_outcomes([0, 0], [0, 0], [1, 1], [0.75, 0.25], [0, 8], n_states=2, n_actions=1)
            >>> gamble.rewards.tolist()
            [[2.0], [0.0]]
        """
        n_states, n_actions = check_count("n_states", n_states), check_count("n_actions", n_actions)
        mdp = cls(n_states, n_actions, terminal, available, state_names, action_names, name, time_limit, layout)
        row = arrays.indices("state", state, mdp.n_states) * mdp.n_actions
        row += arrays.indices("action", action, mdp.n_actions, row.shape)
        if not row.size:
            raise InputError("an MDP needs at least one outcome")
        columns = [
            row,
            arrays.indices("next_state", next_state, mdp.n_states, row.shape),
            arrays.numbers("probability", probability, row.shape),
            arrays.numbers("reward", reward, row.shape),
            np.zeros(row.shape, bool) if ends is None else arrays.flags("ends", ends, row.shape),
        ]
        if (row[1:] < row[:-1]).any():
            order = np.argsort(row, kind="stable")
            columns = [column[order] for column in columns]
        mdp._complete_outcomes(columns[0], columns[1], columns[2], columns[3], columns[4], start)
        return mdp

    def place(self, row: int) -> str:
        """Row s*A + a in words, for a message."""
        return row_name(self, row)

    @cached_property
    def rows(self) -> Rows:
        """The solvers' view. An outcome that ends the episode leads to a terminal state or to the extra state S."""
        assert self.matrix is not None  # Otherwise they were set when the task was built.
        return self._checked_rows(arrays.matrix_rows(self.matrix.reshape(self.n_states, self.n_actions, -1))[0])

    @cached_property
    def outcomes(self) -> Outcomes:
        """Every outcome that can happen. A missing action has none."""
        start, target, probability = self.rows
        counts = np.diff(start)
        next_state, reward = self._outcome_details or (target, np.repeat(self.rewards.ravel(), counts))
        ends = np.append(self.terminal, True)[target]
        terminal_rows = np.flatnonzero(np.repeat(self.terminal, self.n_actions))
        counts[terminal_rows] = 1
        columns = (next_state.view(np.int32), probability, reward, ends)
        gaps = start[terminal_rows].astype(int)
        self_loop: tuple[ArrayLike, ...] = (terminal_rows // self.n_actions, 1.0, 0.0, True)
        filled = (np.insert(column, gaps, fill) for column, fill in zip(columns, self_loop, strict=True))
        return Outcomes(*map(read_only, (np.append(0, np.cumsum(counts, dtype=np.int64)), *filled)))

    def __repr__(self) -> str:
        return f"MDP({self.name!r}, {self.n_states:,} states, {self.n_actions:,} actions)"

    def _checked_rows(self, given: Rows) -> Rows:
        """Without looking for absorbing states."""
        flags = self.available.copy(), self.terminal.copy(), np.ones(self.available.shape, bool)
        return Rows(*map(read_only, checked_rows(given, *flags, self.place)))

    def _complete_dense(self, transitions: np.ndarray, rewards: np.ndarray, start: Any) -> None:
        states = np.arange(self.n_states)
        matrix = checked_matrix(transitions, self.available & ~self.terminal[:, None])
        if matrix is None:
            self._checked_rows(arrays.matrix_rows(transitions)[0])  # This names the fault.
            raise InputError("the probabilities of a state and action do not sum to 1")
        by_state = matrix.reshape(transitions.shape)
        is_idle = ((by_state[states, :, states] > 0.5) & (rewards == 0) | ~self.available).all(axis=1)
        for state in np.flatnonzero(is_idle & ~self.terminal):
            if np.count_nonzero(by_state[state]) == self.available[state].sum():
                self.terminal[state], by_state[state] = True, 0
        self.matrix = read_only(matrix)
        self._complete_rewards(rewards, start)

    def _complete(self, given: Rows, rewards: np.ndarray, has_reward: np.ndarray, start: Any) -> None:
        rows = checked_rows(given, self.available, self.terminal, np.ascontiguousarray(has_reward), self.place)
        self.rows = Rows(*map(read_only, rows))
        self._complete_rewards(rewards, start)

    def _complete_rewards(self, rewards: np.ndarray, start: Any) -> None:
        terminal_states = np.flatnonzero(self.terminal)
        rewards[~self.available] = rewards[terminal_states] = 0
        self.available[terminal_states] = True
        if not np.isfinite(rewards).all():
            row = int(np.isfinite(rewards).argmin())
            advice = "; mark a missing action with available=" if rewards.flat[row] == -np.inf else ""
            raise InputError(f"{self.place(row)}: a reward must be a finite number, not {rewards.flat[row]}{advice}")
        self.can_end = bool(terminal_states.size)
        self._outcome_details: tuple[np.ndarray, np.ndarray] | None = None
        self.start = read_only(arrays.start_probabilities(start, self.state_names, self.terminal))
        self.rewards, self.available, self.terminal = map(read_only, (rewards, self.available, self.terminal))

    def _complete_outcomes(
        self,
        row: np.ndarray,
        next_state: np.ndarray,
        probability: np.ndarray,
        reward: np.ndarray,
        ends: np.ndarray,
        start: Any,
    ) -> None:
        def by_row(weights: np.ndarray | None) -> np.ndarray:
            return np.bincount(row, weights, self.available.size).reshape(self.available.shape)

        counts, probability = by_row(None), np.ascontiguousarray(probability, float)
        self.available &= counts > 0
        given = Rows(*map(read_only, (np.append(0, counts.cumsum()), next_state.astype(np.int64), probability)))
        with np.errstate(all="ignore"):
            weighted_reward = probability * reward
            self._complete(
                given, by_row(weighted_reward) / by_row(probability), by_row(weighted_reward != 0) > 0, start
            )
        kept = (np.diff(self.rows.start) > 0)[row] & (probability > 0)
        self._outcome_details = (self.rows.target, reward[kept].astype(float))
        self.can_end |= bool(ends[kept].any())
        self.rows = self.rows._replace(target=read_only(np.where(ends[kept], self.n_states, self.rows.target)))
