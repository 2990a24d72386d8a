"""Parallel maps on threads. Kernels release the GIL, so threads use every core without copying anything."""

import contextlib
import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

from caudate.core.checks import check_count
from caudate.core.compile.interpreter import is_interpreting
from caudate.parallel.progress import progress

Item = TypeVar("Item")
Output = TypeVar("Output")

current_execution: ContextVar[Any] = ContextVar("execution", default=None)
is_cancelled: ContextVar[Callable[[], bool]] = ContextVar("is_cancelled", default=lambda: False)
_advance: ContextVar[Callable[[float], None]] = ContextVar("advance", default=lambda amount: None)


def worker_count(workers: int | None) -> int:
    """`workers`, checked; None means every core that this process may use, or one thread in plain Python."""
    if workers is not None:
        return check_count("workers", workers)
    if is_interpreting():  # More would gain nothing, and would mix up what is printed or debugged.
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def split(count: int, parts: int) -> list[range]:
    """`range(count)` in at most `parts` nearly equal pieces."""
    parts = max(1, min(count, parts))
    return [range(start, stop) for start, stop in pairwise(count * part // parts for part in range(parts + 1))]


def heartbeat(done: float = 0.0) -> None:
    """Called by a long job about every tenth of a second, with the fraction of its item done since the last call.

    It moves the bar, and stops the job once Ctrl-C or another job's error has ended the map.
    """
    if is_cancelled.get()():
        raise KeyboardInterrupt
    _advance.get()(done)


def as_completed(futures: Sequence[Future[Output]]) -> Iterator[Future[Output]]:
    """The futures as they finish. It waits with a short timeout, since on Windows Ctrl-C does not end a wait."""
    finished: queue.SimpleQueue[Future[Output]] = queue.SimpleQueue()
    for future in futures:
        future.add_done_callback(finished.put)
    for _ in futures:
        done = None
        while done is None:
            with contextlib.suppress(queue.Empty):
                done = finished.get(timeout=0.1)
        yield done


def parallel_map(
    job: Callable[[Item], Output],
    items: Sequence[Item],
    *,
    workers: int | None = None,
    label: str = "Working",
    portable: bool = False,
    finished: dict[int, Output] | None = None,
) -> list[Output]:
    """`[job(item) for item in items]` on `workers` threads, with a progress bar and a prompt Ctrl-C.

    A `portable` job changes nothing and returns a named tuple of arrays. Inside a `study`, it may therefore be run on
    another machine, or not at all if its result is stored. `finished` gets each result under its item's index, and so
    has those that came before an error.
    """
    execution, results = current_execution.get() if portable else None, {} if finished is None else finished
    indices, threads = range(len(items)), worker_count(workers)
    with progress(label, len(items)) as advance:
        if execution is None:
            thread_map(lambda index: results.update({index: job(items[index])}), indices, threads, advance)
        else:
            execution.run(job, items, results, threads, advance)
    return [results[index] for index in indices]


def thread_map(
    job: Callable[[Item], Output], items: Sequence[Item], threads: int, advance: Callable[[float], None]
) -> list[Output]:
    """Map on new threads. The first error, or Ctrl-C, cancels the other jobs at their next `heartbeat`."""
    failed, outer = threading.Event(), is_cancelled.get()

    def run_item(item: Item) -> Output:
        shown = 0.0

        def show(amount: float) -> None:
            nonlocal shown
            shown += amount
            advance(amount)

        is_cancelled.set(lambda: failed.is_set() or outer())
        _advance.set(show)
        heartbeat()
        result = job(item)
        advance(1.0 - shown)
        return result

    if min(threads, len(items)) <= 1:
        return [copy_context().run(run_item, item) for item in items]
    with ThreadPoolExecutor(min(threads, len(items))) as pool:
        try:
            futures = [pool.submit(run_item, item) for item in items]
            for future in as_completed(futures):
                future.result()
        except BaseException:
            failed.set()
            raise
    return [future.result() for future in futures]


def pooled_map(job: Callable[[Item], Output], items: Sequence[Item], workers: int) -> list[Output]:
    """`[job(item) for item in items]` on this thread and up to `workers` - 1 from a persistent pool.

    For work of about a millisecond, where starting threads as `parallel_map` does would cost too much.
    """
    if min(workers, len(items)) <= 1:
        return [job(item) for item in items]
    pending, results = deque(enumerate(items)), {}

    def work() -> None:
        while True:
            try:
                index, item = pending.popleft()
            except IndexError:
                return
            results[index] = job(item)

    # On a busy machine a helper may start late. This thread then takes its items, and does not wait for it.
    helpers = [_pool(os.getpid()).submit(work) for _ in range(min(workers, len(items)) - 1)]
    try:
        work()
    finally:
        pending.clear()
        errors = [helper.exception() for helper in helpers if not helper.cancel()]
    for error in filter(None, errors):
        raise error
    return [results[index] for index in range(len(items))]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since a fork inherits no threads. Its threads start when they are first needed."""
    return ThreadPoolExecutor(max(1, (os.cpu_count() or 1) - 1), thread_name_prefix="caudate")
