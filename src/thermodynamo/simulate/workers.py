"""Runs independent jobs, in a process for each core where they are long enough to pay for that."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import Generic, Self, TypeVar

from thermodynamo.errors import ThermodynamoError

Job = TypeVar("Job")
Done = TypeVar("Done")


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class ProcessPool(Generic[Job, Done]):
    """Leaving its `with` block ends the processes, also on Ctrl-C."""

    def __init__(self, work: Callable[[Job], Done], processes: int) -> None:
        """With more than one process, `work`, its jobs and its results must pickle."""
        self._work, self._processes = work, processes
        self._pool: ProcessPoolExecutor | None = None
        self._others = set(multiprocessing.active_children())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool is not None:
            for process in set(multiprocessing.active_children()) - self._others:
                process.terminate()
            self._pool.shutdown()

    def results(self, jobs: Sequence[Job]) -> Iterator[Done]:
        """Each job's result, in order. Raises ThermodynamoError if a process is killed."""
        if self._processes < 2 or len(jobs) < 2:
            yield from map(self._work, jobs)
            return
        if self._pool is None:
            # Not forked, since the progress bar has a thread.
            context = multiprocessing.get_context("spawn")
            self._pool = ProcessPoolExecutor(self._processes, context, _prepare)
        try:
            for future in [self._pool.submit(self._work, job) for job in jobs]:
                yield future.result()
        except BrokenProcessPool:
            raise ThermodynamoError(
                "A worker process was killed, perhaps for lack of memory."
            ) from None


def _prepare() -> None:
    import logging

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent ends them.
    logging.disable()  # The parent has already read the same files, and logged their notes.
