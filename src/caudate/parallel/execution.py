"""Where the parts of a study (a sweep, fit, recovery or duel) run, and where they are stored for resuming."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from caudate.core.errors import InputError
from caudate.core.extras import import_extra
from caudate.core.saving import check_folder
from caudate.parallel.threads import current_execution, thread_map

if TYPE_CHECKING:
    from caudate.parallel.resume import PartialResults

Folder = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Execution:
    """An executor, or None for local threads, and the store of finished parts, if there is one."""

    executor: Any
    parts: "PartialResults | None"

    def run(
        self, job: Callable[[Any], Any], items: Sequence[Any], results: dict[int, Any], threads: int, advance: Any
    ) -> None:
        """Put each item's result, stored or new, in `results` under its index."""
        parts = self.parts
        keys = parts.keys(job, items) if parts else [None] * len(items)
        results |= {index: part for index, key in enumerate(keys) if parts and key and (part := parts.load(key))}
        missing = [index for index in range(len(items)) if index not in results]
        advance(len(items) - len(missing))

        def store(index: int, result: Any) -> None:
            results[index] = result
            if parts:
                parts.save(keys[index], result)

        if self.executor is None or not missing:
            thread_map(lambda index: store(index, job(items[index])), missing, threads, advance)
            return
        from caudate.parallel.cluster import remote_map

        with contextlib.closing(remote_map(self.executor, job, [items[index] for index in missing])) as finished:
            for number, result in finished:
                store(missing[number], result)
                advance(1)


@contextlib.contextmanager
def study(executor: Any, resume: Any) -> Iterator[None]:
    """Inside this block, portable maps run on `executor` and keep their finished parts in the folder `resume`.

    With neither, any enclosing study's settings apply.
    """
    if executor is None and resume is None:
        yield
        return
    parts = _partial_results(resume)
    with _connection(executor) as connected:
        token = current_execution.set(Execution(connected, parts))
        try:
            yield
        finally:
            current_execution.reset(token)


def _connection(executor: Any) -> contextlib.AbstractContextManager[Any]:
    if executor is None:
        return contextlib.nullcontext()
    import_extra("cloudpickle", "cluster")
    from caudate.parallel.cluster import connection

    return connection(executor)


def _partial_results(resume: Any) -> "PartialResults | None":
    from caudate.parallel.resume import PartialResults

    if resume is None or isinstance(resume, PartialResults):
        return resume
    if not isinstance(resume, str | os.PathLike) or not str(resume):
        raise InputError(f"resume must name a folder for the finished parts, not {resume!r}")
    return PartialResults(check_folder(resume, overwrite=True))
