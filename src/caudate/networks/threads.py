"""Sharing out a step of training, which lasts milliseconds: too short to start threads for, as `parallel_map` does."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def side_by_side(job: Callable[[Item], Outcome], items: Sequence[Item], workers: int) -> list[Outcome]:
    """`[job(item) for item in items]`, the first on this thread and the rest on threads that are kept."""
    if workers <= 1:
        return [job(item) for item in items]
    others = _pool(workers - 1, os.getpid()).map(job, items[1:])
    return [job(items[0]), *others]


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """One for each process, since a fork inherits no threads."""
    return ThreadPoolExecutor(threads)
