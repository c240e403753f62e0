"""Gives long jobs their turns on a server's one thread, between requests."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import Any

from thermodynamo.clock import stopwatch_s
from thermodynamo.engine.background import running
from thermodynamo.engine.engine import Engine
from thermodynamo.engine.jobs.outside import call_into

Work = Callable[[], None]
Later = Callable[[float, Work], object]  # Runs a function after some seconds.
AfterCommit = Callable[[bool], None]  # It is told whether the commit was made.

ROWS_AT_ONCE = 500  # Work on so few is done before the next request.
_TURN_S = 0.005
_TURN_SLICES = 3  # Even a quick slice may change a page for each row, which the commit must write.
_POLL_S = 0.005  # While jobs only wait for outside I/O.
_RETRY_S = 1.0  # After the store has failed.


class JobTurns:
    """Jobs have all of the thread while no request comes, and otherwise about half."""

    def __init__(self, db: Engine, later: Later, commit: Callable[[AfterCommit, Work], None]):
        """`commit` is `Service.commit_then`."""
        db.work_in_slices(ROWS_AT_ONCE)
        db.call_outside = self._call_after_commit
        self._calls: list[tuple[Callable[[], Any], Future[Any]]] = []
        self._db = db
        self._later = later
        self._commit = commit
        self._is_planned = False
        self._began_s = 0.0  # Of the last turn.
        self._is_idle = False  # Whether the last turn ran out of slices to run.
        self._had_request = False  # Since the last turn.

    def plan(self, after_request: bool) -> None:
        """Has a turn come, if some job needs one."""
        self._had_request |= after_request
        self._plan(0)

    def _plan(self, pause_s: float) -> None:
        if not self._is_planned and running.unfinished(self._db, self._db.timeline.now_us):
            self._is_planned = True
            self._later(pause_s, lambda: self._commit(self._end_turn, self._run_slices))

    def _end_turn(self, is_committed: bool) -> None:
        took_s = stopwatch_s() - self._began_s
        pause_s = _POLL_S if self._is_idle else took_s if self._had_request else 0
        self._is_planned = self._had_request = False
        self._plan(pause_s if is_committed else _RETRY_S)

    def _run_slices(self) -> None:
        self._began_s = stopwatch_s()
        until_s, self._is_idle = self._began_s + _TURN_S, False
        for _ in range(_TURN_SLICES):
            self._is_idle = not running.run_next(self._db, self._db.timeline.now_us)
            if self._is_idle or stopwatch_s() > until_s:
                break

    def _call_after_commit(self, work: Callable[[], Any]) -> Future[Any]:
        self._calls.append((work, Future()))
        return self._calls[-1][1]

    def settle_calls(self, committed: bool) -> None:
        """Starts the outside calls that waited for a commit, or forgets them if it failed."""
        calls, self._calls = self._calls, []
        for call in calls if committed else ():
            Thread(target=call_into, args=call, daemon=True).start()  # It must not delay a stop.
