"""Answers requests from one database, and holds each answer until its work is committed."""

import logging
from collections.abc import Callable
from contextlib import suppress

from msgspec import json

from thermodynamo.api.operations import CLOUDWATCH_SERVICE, MODULES, execute
from thermodynamo.clock import Clock
from thermodynamo.engine.engine import Engine
from thermodynamo.errors import StoreError, SyncError
from thermodynamo.items.errors import ApiError, InternalServerError
from thermodynamo.wire.job_turns import AfterCommit, JobTurns, Later, Work
from thermodynamo.wire.messages import (
    CONTROL_PREFIX,
    KMS_TARGET,
    MAX_BODY_BYTES,
    TIME_HEADER,
    PendingReply,
    Reply,
    Request,
    SendReply,
    api_error,
    is_for_sts,
    region_of,
)
from thermodynamo.wire.read_only import only_reads

_DESCRIBE_ENDPOINTS = b"DynamoDB_20120810.DescribeEndpoints"
_SEARCH_VECTORS = b"DynamoDB_20120810.SearchVectors"
_OTHER_SERVICES = (CLOUDWATCH_SERVICE.encode(), KMS_TARGET)
_TARGETS: dict[bytes | None, str] = {
    each.encode(): each for each in MODULES if not each.startswith(CLOUDWATCH_SERVICE)
}

_log = logging.getLogger("thermodynamo")
_encode = json.Encoder().encode


class Service:
    """Routes each request to its API, and shares one commit among those that arrive together."""

    def __init__(
        self,
        db: Engine,
        clock: Clock,
        soon: Callable[[Work], object],
        later: Later | None = None,
    ) -> None:
        """`soon` runs a function once the requests that have already arrived are handled.

        With `later`, long jobs run between requests. Without, each ends before the next request.
        """
        self.db = db
        self.clock = clock
        self.may_lose_writes = False  # Once a sync has failed, for the store still shows them.
        self._soon = soon
        self._later = later
        self._held: list[tuple[SendReply, Request, Reply]] = []
        self._held_bytes = 0
        self._pending: list[tuple[SendReply, Request, PendingReply]] = []
        self._turns = JobTurns(db, later, self.commit_then) if later else None
        self._logged_failure = ""

    def handle(self, request: Request, send: SendReply, is_loaded: bool = False) -> None:
        """`is_loaded` says that the vectors which it searches, if any, have been read."""
        if request.headers.get(b"x-amz-target") == _SEARCH_VECTORS and not is_loaded:
            self._search_vectors(request, send)
            return
        try:
            reply = self._attempt(request, self.db.catch_up)
        except StoreError as error:
            self._held.append((send, request, _failure(error)))
            self.recover(error)
            return
        if type(reply) is PendingReply:
            self._pending.append((send, request, reply))
        elif self._held or self.db.store.uncommitted:
            self._hold(request, reply, send)
        else:
            send(request, reply)
        if self.db.catalog.jobs.by_key and self._turns:
            self._turns.plan(after_request=True)

    def _search_vectors(self, request: Request, send: SendReply) -> None:
        if self._later is None:
            Service.handle(self, request, send, is_loaded=True)
            return
        from thermodynamo.wire.vector_loading import when_loaded  # It would slow the start.

        when_loaded(self.db, request, self._later, lambda: self.handle(request, send, True))

    def answer(self, request: Request) -> Reply:
        """Answers a request at once, without waiting for a commit. It raises only StoreError."""
        return self._attempt(request, self.db.catch_up)

    def _attempt(self, request: Request, catch_up: Callable[[int], int]) -> Reply:
        try:
            now_us = catch_up(self.clock.now_us())
            target = _TARGETS.get(request.headers.get(b"x-amz-target"))
            if target is None or request.path != b"/" or request.method != b"POST":
                return self._answer_other(request, now_us)
            return self._execute(target, request, now_us)
        except ApiError as error:
            return api_error(error)
        except StoreError:
            raise
        except Exception:
            _log.exception("A request failed because of a bug in Thermodynamo. Please report it.")
            return api_error(InternalServerError("Internal server error"))

    def _hold(self, request: Request, reply: Reply, send: SendReply) -> None:
        """Holds a reply until pending writes are committed, since even a read may show them."""
        if not self._held:
            self._soon(self.commit)
        self._held.append((send, request, reply))
        self._held_bytes += len(reply.body)
        if self._held_bytes > MAX_BODY_BYTES:  # Only once sent do answers count as unread.
            self.commit()

    def when_free(self, work: Work) -> None:
        """Runs work that writes to the store, at once unless a commit is under way."""
        work()

    def commit(self) -> None:
        """Catches up, commits, and sends the answers that were waiting for that."""
        self.commit_then(self._plan_jobs)

    def _plan_jobs(self, is_committed: bool) -> None:
        if is_committed and self._turns and self.db.catalog.jobs.by_key:
            self._turns.plan(after_request=False)

    def commit_then(self, then: AfterCommit, work: Work | None = None) -> None:
        """Commits, with some work done first. Calls `then` before anything more is written."""

        def commit() -> None:
            self._prepare_commit(work)
            self.db.commit()

        self._end_commit(failure_of(commit, then), then)

    def _prepare_commit(self, work: Work | None) -> None:
        try:
            self.db.catch_up(self.clock.now_us())
            if work:
                work()
                self.db.catch_up(self.db.timeline.now_us)  # The work may have led to more.
        except StoreError:
            raise
        except Exception:
            _log.exception("A job failed because of a bug in Thermodynamo. Please report it.")
        for waiting in [each for each in self._pending if each[2].is_ready()]:
            self._pending.remove(waiting)
            self._held.append((*waiting[:2], waiting[2].finish()))

    def _end_commit(self, failure: StoreError | None, then: AfterCommit) -> None:
        try:
            if failure:
                self.recover(failure)
                return
            if self._turns:
                self._turns.settle_calls(committed=True)
            if self._held:
                self._logged_failure = ""
            held, self._held, self._held_bytes = self._held, [], 0
            for send, request, reply in held:
                send(request, reply)
        finally:
            then(failure is None)

    def _answer_other(self, request: Request, now_us: int) -> Reply:
        if request.method != b"POST" or request.path.startswith(CONTROL_PREFIX):
            if request.method != b"POST" and request.path.partition(b"?")[0] == b"/metrics":
                from thermodynamo.wire.metrics import prometheus  # It would slow the start.

                return prometheus.answer(self.db, now_us)
            from thermodynamo.wire.control import control_api  # It would slow the start.

            reply = control_api.answer(self.db, self.clock, request, now_us)
            if request.method == b"POST":
                self.db.checkpoint()  # An advance of the clock must last, even with no other work.
            return reply
        target = request.headers.get(b"x-amz-target")
        if target is None or target.startswith(_OTHER_SERVICES):
            return self._answer_for_other_service(request, now_us)
        if target == _DESCRIBE_ENDPOINTS:  # Only the way in knows what the client calls us.
            address = request.headers.get(b"host", b"").decode("latin-1")
            endpoint = {"Address": address, "CachePeriodInMinutes": 1440}
            return Reply(200, _encode({"Endpoints": [endpoint]}))
        return self._execute(target.decode("latin-1"), request, now_us)

    def _execute(self, target: str, request: Request, now_us: int) -> Reply:
        record = execute(self.db, target, request.body, now_us, region_of(request))
        reply = api_error(record.error) if record.error else Reply(200, _encode(record.response))
        if record.delay_us:
            reply.delay_us = record.delay_us
        if record.operation == "DescribeTable":
            reply.headers = b"%b: %d\r\n" % (TIME_HEADER, now_us)
        return reply

    def _answer_for_other_service(self, request: Request, now_us: int) -> Reply:
        # Their encoders would slow the start.
        from thermodynamo.wire import identity
        from thermodynamo.wire.metrics import cloudwatch

        if is_for_sts(request):
            return identity.answer_sts(request)
        if request.headers.get(b"x-amz-target", b"").startswith(KMS_TARGET):
            return identity.answer_kms(request)
        return cloudwatch.answer(self.db, request, now_us)

    def recover(self, error: StoreError) -> None:
        """Reloads after the store has failed, and answers again the requests that were waiting.

        Writes fail. Reads are made again without the background work, which would write.
        """
        self.may_lose_writes |= isinstance(error, SyncError)
        if str(error) != self._logged_failure:
            self._logged_failure = str(error)
            _log.error("%s", error)
        held, self._held, self._held_bytes = [*self._held, *self._pending], [], 0
        self._pending = []
        if self._turns:
            self._turns.settle_calls(committed=False)
        replies = [_failure(error)] * len(held)
        try:
            self.db.reload()
            reads = [n for n, (_, asked, _) in enumerate(held) if only_reads(asked)]
            for n in reads:
                with suppress(StoreError):
                    replies[n] = self._attempt(held[n][1], self.db.move_time)
            if reads:
                self.db.reload()  # They took the model ahead of its background work.
        finally:
            for (send, request, _), reply in zip(held, replies, strict=True):
                send(request, reply)


def failure_of(step: Work, then: AfterCommit) -> StoreError | None:
    """Takes a step of a commit. Whoever waits for that is told of any error but the store's."""
    try:
        step()
    except StoreError as error:
        return error
    except BaseException:
        then(False)
        raise
    return None


def _failure(error: StoreError) -> Reply:
    outcome = "The write may be lost" if isinstance(error, SyncError) else "Nothing was written"
    return api_error(InternalServerError(f"{outcome}. {error}"))
