"""Runs independent jobs, in a process for each core where they are long enough to pay for that."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.pool import Pool
from typing import Generic, Self, TypeVar

Job = TypeVar("Job")
Done = TypeVar("Done")


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers(Generic[Job, Done]):
    """Leaving its `with` block ends the processes, also on Ctrl-C."""

    def __init__(self, work: Callable[[Job], Done], processes: int) -> None:
        """With more than one process, `work`, its jobs and its results must pickle."""
        self._work, self._processes = work, processes
        self._pool: Pool | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool is not None:
            self._pool.terminate()
            self._pool.join()

    def results(self, jobs: Sequence[Job]) -> Iterator[Done]:
        """In the order of the jobs."""
        if self._processes < 2 or len(jobs) < 2:
            return map(self._work, jobs)
        if self._pool is None:
            # Not forked, since the progress bar has a thread.
            context = multiprocessing.get_context("spawn")
            self._pool = context.Pool(min(self._processes, len(jobs)), _prepare)
        return self._pool.imap(self._work, jobs)


def _prepare() -> None:
    import logging

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent ends them.
    logging.disable()  # The parent has already read the same files, and logged their notes.
