"""Running the replay kernel over sessions, on threads."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from caudate.core.compile.diagnostics import readable_compile_errors
from caudate.core.compile.dual import padded_partials
from caudate.core.compile.spec import ClassSpec
from caudate.core.errors import InputError
from caudate.data.transitions import TransitionArrays
from caudate.experiment.divergence import diverged_runs, divergence_error
from caudate.experiment.needs import draws_random_numbers, reads_elapsed
from caudate.experiment.replay.kernel import ReplayOutput, replay_kernel
from caudate.experiment.replay.starts import starts_by_state
from caudate.learners.observations.attach import attached
from caudate.learners.protocol import Transition
from caudate.parallel.threads import parallel_map, split, worker_count

_ROWS_IN_A_SLICE = 500_000


class Replayed(NamedTuple):
    spec: ClassSpec
    totals: np.ndarray
    """(sessions, 1 + n_partials): each session's log-likelihood, then its partials."""
    output: ReplayOutput | None


def replay_transitions(
    cls: Any,
    transitions: TransitionArrays,
    n_states: int,
    n_actions: int,
    values: Mapping[str, Any],
    *,
    differentiate: Sequence[str] = (),
    choice_alone: bool = False,
    seed: int = 0,
    workers: int | None = None,
    spec: ClassSpec | None = None,
) -> Replayed:
    """Replay with checked `values`, each a number or an array that the rows' `setting` indexes.

    With names to differentiate by, the totals have partials and there is no output. `choice_alone` asks for that field
    of the output. A caller that replays many times saves work by passing the class's `spec`.
    """
    options = {name: value for name, value in values.items() if isinstance(value, str)}
    spec = spec or ClassSpec(cls, n_actions, options, padded_partials(len(differentiate)) if differentiate else 0)
    check_elapsed(spec, transitions)
    if differentiate and draws_random_numbers(spec):
        raise InputError(
            f"{cls.name} draws random numbers that the data do not record, so its likelihood has no gradient that can "
            "be computed; replay gives the likelihood under one seed"
        )
    parameters = spec.parameter_rows(values, differentiate=differentiate)
    n_rows, n_sessions = len(transitions.rows), len(transitions.bounds) - 1
    n_weights = n_states if transitions.features is None else transitions.features.shape[1]
    arrays = spec.allocate(parameters, n_sessions, {"state": n_weights, "successor": n_successors(transitions)}, seed)
    totals, output = np.zeros((n_sessions, 1 + spec.n_partials)), None
    if not differentiate:
        shapes = (n_rows, n_rows, (n_rows, n_actions), (n_rows, len(spec.signals)), (n_rows, len(attached(cls))))
        output = ReplayOutput(*(np.full(shape, np.nan) for shape in (*shapes, n_rows * choice_alone)))
    replay_sessions = replay_kernel(spec, starts_by_state(spec, varying(values), transitions))

    def replay_part(part: range) -> None:
        replay_sessions(arrays, transitions, part.start, part.stop, totals, output)
        for session in diverged_runs(spec, arrays, part):
            raise divergence_error(spec, f"in session {session}")

    with readable_compile_errors(cls, records=[Transition]):
        parts = split(n_sessions, max(worker_count(workers), n_rows // _ROWS_IN_A_SLICE))
        parallel_map(replay_part, parts, workers=workers, label=f"Replaying {cls.name}")
    if output is not None and attached(cls):
        output.log_likelihood[(output.log_likelihood == 0) & (transitions.rows["action"] < 0)] = np.nan  # Not scored.
        output.log_likelihood[:] += np.nansum(output.parts, axis=1)
    return Replayed(spec, totals, output)


def varying(values: Mapping[str, Any]) -> list[str]:
    """The parameters that differ between settings."""
    return [name for name, value in values.items() if np.ndim(value)]


def check_elapsed(spec: ClassSpec, transitions: TransitionArrays) -> None:
    """A column of times may have gaps, as long as the learner does not read it."""
    if reads_elapsed(spec) and np.isnan(transitions.rows["elapsed"]).any():
        raise InputError(
            f"{spec.cls.name} reads t.elapsed, but not every trial with a choice has a number in the column 'elapsed'; "
            "fill it in, or read the trials with elapsed='none'"
        )


def n_successors(transitions: TransitionArrays) -> int:
    """An upper limit on the successors of a state and action: the distinct next states, and an ending."""
    return int(np.count_nonzero(np.bincount(transitions.rows["next_state"]))) + 1
