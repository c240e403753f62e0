"""`serve --trigger`: posts a table's stream records to a URL, beside the server's other work."""

import asyncio
import logging
import threading
from collections import Counter
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import Future
from copy import copy
from functools import partial
from typing import Any
from urllib.parse import SplitResult

from msgspec import DecodeError, json
from xxhash import xxh3_128_digest

from thermodynamo.engine.engine import Engine
from thermodynamo.engine.jobs.outside import call_into
from thermodynamo.engine.tables.records import TRIGGERS_SPACE
from thermodynamo.errors import StoreError, ThermodynamoError
from thermodynamo.files.declared import DeclaredTable, triggers_of
from thermodynamo.findings.finding import Finding
from thermodynamo.quantities.numbers import counted
from thermodynamo.store.protocol import T
from thermodynamo.triggers.dispatcher import Dispatcher, Turn
from thermodynamo.triggers.options import choose_options
from thermodynamo.triggers.trigger import Invocation, Trigger, no_stream
from thermodynamo.triggers.urls import POST_ERRORS, parse_url, post
from thermodynamo.wire.job_turns import Work
from thermodynamo.wire.service import Service

_POLL_S = 0.05
_PAUSES_S = (0.01, 1.0)

_log = logging.getLogger("thermodynamo")


class Poster:
    """Posts each trigger's stream records to its URL, and saves its position in the store."""

    def __init__(
        self,
        assignments: Iterable[str],
        options: Iterable[str],
        declared: Iterable[DeclaredTable],
        report_batch_item_failures: bool,
    ) -> None:
        """`assignments` and `options` are the values of `--trigger` and `--trigger-option`."""
        self._urls: dict[Trigger, SplitResult] = {}
        self._keys: dict[Trigger, bytes] = {}  # Of the rows that hold their positions.
        targets = [_parse_trigger(each) for each in dict.fromkeys(assignments)]
        given = _parse_options(options, {target for target, _ in targets})
        if report_batch_item_failures:
            given[""] = {"report_batch_item_failures": True} | given[""]
        for target, url in targets:
            chosen = choose_options(target, given[""] | given[target], triggers_of(declared))
            name = f"{url.scheme}://{url.netloc}{url.path}"  # A query may hold a secret.
            trigger = Trigger(target.partition("/")[0], name, chosen)
            self._urls[trigger] = url
            self._keys[trigger] = xxh3_128_digest(f"{target}={url.geturl()}".encode())
        self._warned: set[str] = set()
        self._logged_expired: Counter[Trigger] = Counter()

    def attach(self, db: Engine, now_us: int) -> None:
        """Loads the saved positions. Call it before the first catch-up, which trims the streams."""
        self._dispatcher = Dispatcher(db, partial(self._note_expiry, db))
        for trigger in self._urls:
            positions = self._saved_positions(db, trigger)
            self._dispatcher.add(trigger, db.timeline.now_us or now_us, positions)

    def fingerprint(self) -> str:
        """Stands for its triggers and their options. A URL may hold a secret, so it is a digest."""
        described = sorted(f"{key.hex()} {each.options}" for each, key in self._keys.items())
        return xxh3_128_digest(json.encode(described)).hex()

    def by_table(self) -> dict[str, Callable[[Service], Coroutine[None, None, None]]]:
        """For a fleet: what posts each table's triggers, from their saved positions."""
        return {each.table: partial(self._run_anew, each.table) for each in self._urls}

    async def _run_anew(self, table: str, service: Service) -> None:
        poster = copy(self)
        poster._urls, poster._keys = {}, {}
        for each in self._urls:
            if each.table == table:
                trigger = Trigger(table, each.name, each.options)
                poster._urls[trigger], poster._keys[trigger] = self._urls[each], self._keys[each]
        poster.attach(service.db, service.clock.now_us())
        await poster.run(service)

    async def run(self, service: Service) -> None:
        is_saved = False
        while True:
            try:
                for trigger in () if is_saved else self._urls:
                    self._save_positions(service.db, trigger)  # Or LATEST would move at a restart.
                is_saved = True
                await self._step(service, self._dispatcher)
            except StoreError as error:
                service.recover(error)
                await asyncio.sleep(_POLL_S)

    async def _step(self, service: Service, dispatcher: Dispatcher) -> None:
        db, loop = service.db, asyncio.get_running_loop()

        def begin() -> Turn | None:
            return None if service.may_lose_writes else dispatcher.begin(db.timeline.now_us)

        # A record is sent only once it is safe.
        turn = await _run_by(lambda work: service.commit_then(lambda _: work()), begin)
        if turn is None:
            self._warn_of_missing_streams(service)
            await asyncio.sleep(_POLL_S)
            return
        trigger, began_s = turn.trigger, loop.time()
        calls = (
            _post_aside(self._urls[trigger], each.batch.payload()) for each in turn.invocations
        )
        outcomes = await asyncio.gather(*calls)

        def settle() -> None:
            now_us = db.catch_up(service.clock.now_us())
            for invocation, (result, error) in zip(turn.invocations, outcomes, strict=True):
                self._settle(trigger, invocation, result, error, now_us)

        def end() -> None:
            if finding := dispatcher.end(turn, db.timeline.now_us):
                _log.error("%s: %s", finding.code, finding.message)
            self._save_positions(db, trigger)

        await _run_by(service.when_free, settle)
        for record in trigger.take_discards():
            await self._deliver_discard(trigger, record)
        await _run_by(service.when_free, end)
        pause_s = 0.0
        if turn.invocations and dispatcher.written_since(turn.began):
            # We cannot see who wrote. If it was not the function, they will also write in a pause.
            least_s, most_s = _PAUSES_S
            pause_s = min(max(least_s, loop.time() - began_s), most_s)
        await asyncio.sleep(pause_s)

    def _settle(
        self,
        trigger: Trigger,
        invocation: Invocation,
        result: object,
        error: Exception | None,
        now_us: int,
    ) -> None:
        failures = trigger.failures
        self._dispatcher.settle(trigger, invocation, result, error, now_us)
        reports = isinstance(result, dict) and result.get("batchItemFailures")
        if reports and not trigger.options.report_batch_item_failures:
            self._warn_once(
                f"{trigger.name} returned batchItemFailures. As on Lambda, they count as successes "
                "unless you ask for them: serve with --report-batch-item-failures."
            )
        if trigger.failures > failures and invocation.batcher.attempts == 1:
            problem = str(trigger.last_error)
            _log.warning("%s failed, and will be retried: %r", trigger.name, problem)

    async def _deliver_discard(self, trigger: Trigger, record: dict[str, Any]) -> None:
        records = counted(record["DDBStreamBatchInfo"]["batchSize"], "record")
        condition = record["requestContext"]["condition"]
        _log.warning("%s discarded %s: %s.", trigger.name, records, condition)
        if url := parse_url(trigger.options.on_failure):
            _, error = await _post_aside(url, json.encode(record))
            if error:
                trigger.destination_failures += 1
                _log.error("The on_failure URL of %s failed: %r", trigger.name, str(error))
        elif trigger.options.on_failure:
            self._warn_once(
                f"The failure destination of {trigger.name} is on AWS, so nothing is sent to it. "
                "Give --trigger-option on_failure=URL."
            )

    def _note_expiry(self, db: Engine, trigger: Trigger, finding: Finding) -> None:
        self._save_positions(db, trigger)  # Or a restart would count the same records.
        if trigger.expired >= 2 * self._logged_expired[trigger]:  # It may rise with every retry.
            self._logged_expired[trigger] = trigger.expired
            _log.error("%s: %s", finding.code, finding.message)

    def _save_positions(self, db: Engine, trigger: Trigger) -> None:
        positions = trigger.positions()
        if positions != self._saved_positions(db, trigger):
            db.store.run(lambda txn: txn.put(TRIGGERS_SPACE, self._keys[trigger], positions, 0))

    def _saved_positions(self, db: Engine, trigger: Trigger) -> bytes | None:
        row = db.store.run(lambda txn: txn.get(TRIGGERS_SPACE, self._keys[trigger]))
        return row[1] if row else None

    def _warn_of_missing_streams(self, service: Service) -> None:
        for trigger in self._urls:
            table = service.db.catalog.named(trigger.table)
            if table and table.stream is None:
                self._warn_once(no_stream(table.name))

    def _warn_once(self, warning: str) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            _log.warning("%s", warning)


def _parse_trigger(assignment: str) -> tuple[str, SplitResult]:
    target, _, address = assignment.partition("=")
    if target and (url := parse_url(address)):
        return target, url
    raise ThermodynamoError(
        f"--trigger takes TABLE=URL, such as orders=http://127.0.0.1:9000/, not {assignment!r}."
    )


def _parse_options(texts: Iterable[str], targets: set[str]) -> dict[str, dict[str, Any]]:
    """The options given for each of the triggers' targets, and under "" those for them all."""
    options: dict[str, dict[str, Any]] = {target: {} for target in ("", *targets)}
    for text in texts:
        address, equals, value = text.partition("=")
        target, _, name = address.rpartition(":")
        if not equals:
            raise ThermodynamoError(
                f"--trigger-option takes [TABLE:]NAME=VALUE, such as batch_size=10, not {text!r}."
            )
        if target not in options:
            raise ThermodynamoError(f"--trigger-option names {target!r}, but no --trigger does.")
        if name == "on_failure" and not parse_url(value):
            raise ThermodynamoError("on_failure takes an http or https URL, with no password.")
        try:
            options[target][name] = json.decode(value)
        except (DecodeError, RecursionError, UnicodeError):
            options[target][name] = value
    return options


async def _run_by(runner: Callable[[Work], None], work: Callable[[], T]) -> T:
    """The result of `work`, which `runner` calls now or later."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()
    runner(partial(call_into, work, result))
    return result.result() if result.done() else await asyncio.wrap_future(result)


async def _post_aside(url: SplitResult, payload: bytes) -> tuple[object, Exception | None]:
    """Posts from another thread. Returns the answer, or the error."""
    outcome: Future[tuple[object, Exception | None]] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result((post(url, payload), None))
        except POST_ERRORS as error:
            outcome.set_result((None, error))

    # Unlike a pool's thread, a daemon lets the server stop while a function hangs.
    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)
