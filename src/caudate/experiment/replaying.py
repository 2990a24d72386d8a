"""The compiled loop that takes a learner through recorded transitions, on floats or on dual numbers."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from caudate.core.blueprint import Bank, Blueprint
from caudate.core.compile import kernel, rule
from caudate.core.types.constants import EVERY_ACTION, NOTHING_SHOWN, row_or
from caudate.core.types.dual import plain
from caudate.core.types.instance import bind, report_signals
from caudate.core.types.table import write_number
from caudate.experiment.learning import as_index, learn, looks_ahead, observe, start_afresh
from caudate.learners.protocol import Transition

MISSED = -1
_LARGE = 1e200
ROW = np.dtype(
    [
        ("reward", "f8"), ("elapsed", "f8"), ("state", "u4"), ("next_state", "u4"), ("action", "i4"),
        ("next_action", "i4"), ("setting", "u4"), ("ended", "?"), ("cut", "?"), ("new_block", "?"),
    ],
    align=True,
)  # fmt: skip
"""One transition. A MISSED action or a NaN reward teaches nothing. `setting` counts parameter rows from the first."""


class Recording(NamedTuple):
    """Sessions of transitions, end to end. Nothing here is checked once it reaches a kernel."""

    rows: np.ndarray
    bounds: np.ndarray
    """Session i is rows bounds[i] to bounds[i + 1]."""
    offers: np.ndarray | None = None
    """(rows, 2, actions): the actions on offer in the state, and in the next state."""
    forgone: np.ndarray | None = None
    features: np.ndarray | None = None


class Readout(NamedTuple):
    """What each row gave. Rows that were missed are left as they are, but for their preferences."""

    log_likelihood: np.ndarray
    prediction_error: np.ndarray
    preferences: np.ndarray
    """(rows, actions), before the choice."""
    signals: np.ndarray


@cache
def session_rule(plan: Blueprint) -> Callable[..., Any]:
    """A rule that replays one session and gives its log-likelihood, for kernels to build on."""
    early = looks_ahead(plan)

    @rule
    def replay_session(
        bank: Bank, recording: Recording, session: int, first_setting: int, memory_row: int, readout: Readout | None
    ) -> Any:
        total, product, foreseen, is_foreseen = 0.0, 1.0, (0.0, 1.0), False
        first = recording.bounds[session]
        for i in range(first, recording.bounds[session + 1]):
            row = recording.rows[np.uint64(i)]
            learner = bind(plan, bank, first_setting + row.setting, memory_row)
            new_block = row.new_block or i == first
            if new_block:
                start_afresh(learner, i == first)
                is_foreseen = False
            state, offered = observe(recording.features, row.state), row_or(recording.offers, (i, 0), EVERY_ACTION)
            if readout is not None:
                for each in range(learner.n_actions):
                    readout.preferences[i, each] = plain(learner.choose(state, each)) if offered[each] else math.nan
            action, next_action = as_index(row.action), as_index(row.next_action)
            if action < 0:
                is_foreseen = False
                continue

            excess, factor = foreseen if early and is_foreseen else learner.choice_cost(state, offered, action)
            if excess == 0.0 and plain(product) * plain(factor) < _LARGE:
                product *= factor
            else:
                total, product = total - excess - math.log(product) - math.log(factor), 1.0
            learner.note_action(action)
            t = Transition(
                state, action, row.reward, observe(recording.features, row.next_state), max(next_action, 0), row.ended,
                row.cut, new_block, offered, row_or(recording.offers, (i, 1), EVERY_ACTION),
                row_or(recording.forgone, i, NOTHING_SHOWN), row.elapsed,
            )  # fmt: skip
            # Such a learner made its next choice before it learned from this step.
            is_foreseen = early and not (row.ended or row.cut) and next_action >= 0
            if is_foreseen:
                foreseen = learner.choice_cost(t.next_state, t.next_offered, next_action)
            has_target = (not early or row.ended or next_action >= 0) and not math.isnan(row.reward)
            delta = learn(learner, t) if has_target else math.nan
            if readout is not None:
                readout.log_likelihood[i] = -plain(excess) - math.log(plain(factor))
                readout.prediction_error[i] = plain(delta)
                report_signals(learner, readout.signals[i])
        return total - math.log(product)

    return replay_session


@cache
def replaying_kernel(plan: Blueprint) -> Callable[..., None]:
    replay_session = session_rule(plan)

    @kernel
    def replay_sessions(
        bank: Bank, recording: Recording, first: int, stop: int, totals: np.ndarray, readout: Readout | None
    ) -> None:
        """Write each session's log-likelihood, and then its partials, into its row of `totals`."""
        for session in range(first, stop):
            write_number(totals[session], replay_session(bank, recording, session, 0, session, readout))

    return replay_sessions
