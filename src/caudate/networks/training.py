"""The one training loop: its budget, learning-rate decay, evaluations, checkpoints, resuming and Ctrl-C."""

import abc
import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from caudate.core.compile.decorators import compile_seconds
from caudate.core.errors import InputError
from caudate.core.export import jsonable
from caudate.core.files import remove_drafts
from caudate.core.interrupts import interrupts_held
from caudate.networks.files import Contents, load_contents, save_network
from caudate.parallel.progress import progress

_MAX_CHECKPOINT_SECONDS = 20.0
_TRAINING_PER_WRITE = 20  # Training lasts at least this many times as long as the last checkpoint took to write.


class Budget:
    """A `total` of "steps", "games" or "seconds" to train for. `count` returns the steps or games so far."""

    def __init__(self, unit: str, total: float, count: Callable[[], int]) -> None:
        self.unit, self.total, self._count = unit, total, count
        self.max_count = 2**62 if unit == "seconds" else int(total)
        """The most steps or games that the budget allows."""
        self.seconds = 0.0
        """Training time up to the start of the current `timed` block."""
        self._started: float | None = None

    @property
    def spent(self) -> float:
        """How much is used, in the budget's unit."""
        if self.unit != "seconds":
            return self._count()
        return self.seconds + (0.0 if self._started is None else time.perf_counter() - self._started)

    def decay(self, hold: float, floor: float = 0.0) -> float:
        """Returns the learning rate's factor: 1 for the share `hold` of the budget, then falling linearly to 0.

        The fall stops once only the share `floor` of the budget is left.
        """
        return min(1.0, max(1 - self.spent / self.total, floor) / max(1 - hold, 1e-9))

    @contextlib.contextmanager
    def timed(self) -> Iterator[None]:
        """Add the block's duration to `seconds`, apart from compiling, which can happen at any point of a run."""
        self._started = started = time.perf_counter()
        with compile_seconds() as compiling:
            yield
        self.seconds += time.perf_counter() - started - sum(compiling)
        self._started = None


class _Timestamped(Protocol):
    @property
    def seconds(self) -> float: ...


EvaluationT = TypeVar("EvaluationT", bound=_Timestamped)


class Trainer(abc.ABC, Generic[EvaluationT]):
    """Trains until the budget is spent. A subclass supplies `advance`, `evaluate`, `state` and `restore`."""

    fixed_settings: tuple[str, ...]
    """The settings that must match a checkpoint's for the run to resume from it."""
    advances_briefly: bool
    """Whether `advance` returns within a moment. If so, Ctrl-C waits for it and then writes a checkpoint. If not,
    Ctrl-C acts at once, and a checkpoint is written after every advance for which that takes little extra time."""

    def __init__(self, settings: Mapping[str, Any], budget: Budget, interval: int | Fraction, out: Path | None) -> None:
        """`interval` is the gap between evaluations, in the budget's unit. The checkpoint is kept beside `out`."""
        self.settings, self.budget, self._interval = settings, budget, interval
        self.evaluations: list[EvaluationT] = []
        self._checkpoint = out and checkpoint_of(out)
        self._saved_at, self._write_seconds = -math.inf, 0.0

    @abc.abstractmethod
    def advance(self, until: float) -> None:
        """Train, and stop where the run could be resumed: soon after `budget.spent` reaches `until`, or sooner."""

    @abc.abstractmethod
    def evaluate(self) -> EvaluationT:
        """Test the network as it is now. The result's `seconds` is `budget.seconds`."""

    @abc.abstractmethod
    def state(self) -> Contents:
        """Returns what a checkpoint holds, `evaluations` included. Its notes have the keys "settings" and "run"."""

    @abc.abstractmethod
    def restore(self, contents: Contents) -> None:
        """The reverse of `state`, which also sets `budget.seconds`. Raises `InputError` if the contents do not fit."""

    def reached_target(self) -> bool:
        """Whether to stop before the budget is spent."""
        return False

    def resume(self, overwrite: bool) -> bool:
        """Returns whether a checkpoint was restored. Another run's is refused or, with `overwrite`, ignored."""
        if self._checkpoint:
            remove_drafts(self._checkpoint)
        if not (self._checkpoint and self._checkpoint.exists()):
            return False
        try:
            self._load(self._checkpoint)
        except InputError as error:
            if overwrite:
                return False
            raise InputError(f"{error}; pass overwrite=True to start afresh") from None
        return True

    def run(self, watch: Callable[[EvaluationT], object] | None = None) -> None:
        """Evaluate at the start, at every interval and at the end, and call `watch` with each evaluation."""
        budget, spent = self.budget, self.budget.spent
        ctrl_c = interrupts_held() if self.advances_briefly else contextlib.nullcontext(threading.Event())
        with progress("Training", budget.total) as advance_bar, ctrl_c as interrupted:
            advance_bar(spent)
            if not self.evaluations or self.evaluations[-1].seconds != budget.seconds:
                self._record(watch, evaluate=True, save=not self.advances_briefly)
                self._saved_at = -math.inf  # The first advance is always saved.
            while spent < budget.total and not self.reached_target():
                due = min((spent // self._interval + 1) * self._interval, budget.total)
                with budget.timed():
                    self.advance(float(due))
                advance_bar(budget.spent - spent)
                spent, stopping = budget.spent, interrupted.is_set()
                with budget.timed():
                    self._record(watch, evaluate=spent >= due, save=stopping or self._checkpoint_due())
                if stopping:
                    raise KeyboardInterrupt

    def remove_checkpoint(self) -> None:
        if self._checkpoint:
            self._checkpoint.unlink(missing_ok=True)

    def _record(self, watch: Callable[[EvaluationT], object] | None, *, evaluate: bool, save: bool) -> None:
        """`watch` comes last, so that nothing is lost if it raises."""
        if evaluate:
            self.evaluations.append(self.evaluate())
        if save and self._checkpoint:
            started = time.perf_counter()
            save_network(self._checkpoint, *self.state())
            self._saved_at, self._write_seconds = self.budget.seconds, time.perf_counter() - started
        if evaluate and watch:
            watch(self.evaluations[-1])

    def _checkpoint_due(self) -> bool:
        seconds = self.budget.seconds
        if self.advances_briefly:  # A killed process loses at most a quarter of its time, or one second.
            return seconds - self._saved_at >= min(max(seconds / 4, 1.0), _MAX_CHECKPOINT_SECONDS)
        return seconds - self._saved_at >= _TRAINING_PER_WRITE * self._write_seconds

    def _load(self, checkpoint: Path) -> None:
        contents = _, notes, _ = load_contents(checkpoint)
        if "run" not in notes:
            raise InputError(f"{checkpoint} is not a checkpoint")
        try:
            check_same(notes["settings"], jsonable(self.settings), self.fixed_settings)
            self.restore(contents)
        except InputError as error:
            raise InputError(f"{checkpoint} holds an unfinished run with {error}") from None


def checkpoint_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.checkpoint")


def check_same(saved: Mapping[str, Any], current: Mapping[str, Any], names: Iterable[str]) -> None:
    for name in names:
        before, now = saved.get(name), current.get(name)
        if isinstance(before, dict) and isinstance(now, dict):
            check_same(before, now, before | now)
        elif before != now:
            raise InputError(f"{name} {before}")
