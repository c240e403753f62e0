"""Simulates the callers for `--exact`: SDK clients, loads and Lambda functions."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from random import Random
from typing import Protocol

from thermodynamo.capacity.settings import Settings
from thermodynamo.forecast.exact.requests import Requests
from thermodynamo.forecast.workload import lambda_rules as rules
from thermodynamo.forecast.workload.scenario import BATCH_ITEMS, Function, Source, Traffic
from thermodynamo.forecast.workload.sdks import (
    FIRST_TRY_TOKENS,
    QUOTA_TOKENS,
    WORKER_PAUSE_US,
    backoff_of,
)
from thermodynamo.forecast.world import SourceTally
from thermodynamo.items.values import Item
from thermodynamo.quantities.durations import SECOND_US


class Stage(Protocol):
    """What a simulated caller needs: the time, random numbers, and a way to send requests."""

    start_us: int
    now_us: int
    random: Random
    settings: Settings

    def at(self, time_us: int, action: Callable[[], None]) -> None: ...

    def send(self, source: Source, requests: Requests, items: list[Item]) -> list[Item]: ...


class _Quota:
    """One SDK client's retry quota."""

    def __init__(self) -> None:
        self._tokens = QUOTA_TOKENS

    def take(self, tokens: int) -> bool:
        enough = tokens <= self._tokens
        self._tokens -= tokens * enough
        return enough

    def give(self, tokens: int) -> None:
        self._tokens = min(QUOTA_TOKENS, self._tokens + tokens)


class Caller:
    def __init__(self, stage: Stage, source: Source, requests: Requests) -> None:
        self.tally = SourceTally()
        self._stage = stage
        self._source = source
        self.requests = requests
        self._backoff = backoff_of(source)
        self._stopped = False

    def stop(self) -> None:
        self._stopped = True

    def _make(self, count: int) -> list[Item]:
        return [self.requests.make(self._stage.now_us) for _ in range(count)]

    def _try(
        self,
        items: list[Item],
        deadline_us: float,
        done: Callable[[list[Item], bool], None],
        quota: _Quota | None = None,
        retry: int = 0,
    ) -> None:
        """Sends some items, and retries them as the SDK and its caller would.

        At the end it calls `done` with the items that were given up on, and whether time ran out.
        """
        stage, cost = self._stage, self._backoff.retry_tokens
        left = stage.send(self._source, self.requests, items)
        self.tally.accepted += len(items) - len(left)
        self.tally.throttled += len(left)
        next_us = stage.now_us + stage.settings.client_latency_us
        if len(left) < len(items):  # To the SDK that is a success, whatever is unprocessed.
            if quota:
                quota.give(cost if retry else FIRST_TRY_TOKENS)
            if not left or not self._source.resends:
                self.tally.failed += len(left)
                return done([], False)
            retry = 0
        elif retry + 1 < self._backoff.attempts and (quota is None or quota.take(cost)):
            next_us += self._backoff.wait_us(retry, stage.random)
            retry += 1
        else:
            return done(left, False)
        if next_us >= deadline_us:
            return done(left, True)
        return stage.at(next_us, partial(self._try, left, deadline_us, done, quota, retry))


class Client(Caller):
    """Sends a scenario's traffic at evenly spaced moments, without waiting for earlier requests."""

    def __init__(self, stage: Stage, traffic: Traffic, requests: Requests) -> None:
        super().__init__(stage, traffic, requests)
        self._traffic = traffic
        self._batch = traffic.batch_items
        self._before = traffic.rate.total(traffic.start_us)
        self._quotas: dict[int, _Quota] = defaultdict(_Quota)
        self._phase = stage.random.random()
        self._plan_next()

    def _plan_next(self) -> None:
        traffic = self._traffic
        due_us = traffic.rate.time_of(self._before + self.tally.offered + self._batch * self._phase)
        if due_us < traffic.end_us:
            self._stage.at(self._stage.start_us + max(due_us, traffic.start_us), self._offer)

    def _offer(self) -> None:
        if not self._stopped:
            self.tally.offered += self._batch
            # Not quite evenly, or two streams would keep meeting a bucket in the same order.
            self._phase = self._stage.random.random()
            self._plan_next()
            deadline_us = self._stage.now_us + (self._traffic.timeout_us or float("inf"))
            quota = self._quotas[int(self.tally.offered) // self._batch % self._traffic.clients]
            self._try(self._make(self._batch), deadline_us, self._count_lost, quota)

    def _count_lost(self, lost: list[Item], timed_out: bool) -> None:
        self.tally.failed += len(lost)
        self.tally.timed_out += len(lost) * timed_out


class Loader(Caller):
    """Runs a load of a fixed number of items. Each worker sends its next batch once its last is
    done.
    """

    def __init__(self, stage: Stage, load: Traffic, requests: Requests) -> None:
        super().__init__(stage, load, requests)
        self._load = load
        self._untaken = load.total_items or 0
        self._allowed = load.rate.total(load.start_us)  # How much of its rate has been used up.
        for _ in range(load.workers):
            stage.at(stage.start_us + load.start_us, self._take)

    def _take(self) -> None:
        load, stage = self._load, self._stage
        if count := min(self._untaken, load.batch_items):
            self._untaken -= count
            unused = load.rate.total(stage.now_us - stage.start_us) + 1e-6  # It is not saved up.
            self._allowed = max(self._allowed + count, unused)
            due_us = stage.start_us + load.rate.time_of(self._allowed)
            stage.at(due_us, lambda: self._send(self._make(count)))

    def _send(self, items: list[Item]) -> None:
        if not self._stopped and self._stage.now_us - self._stage.start_us < self._load.end_us:
            self._try(items, float("inf"), self._go_on)

    def _go_on(self, left: list[Item], _timed_out: bool) -> None:
        stage, tally = self._stage, self.tally
        answered_us = stage.now_us + stage.settings.client_latency_us
        tally.offered = tally.accepted + tally.failed
        if tally.offered == self._load.total_items:
            tally.finished_us = answered_us - stage.start_us
        elif left:
            stage.at(answered_us + WORKER_PAUSE_US, partial(self._send, left))
        else:
            stage.at(answered_us, self._take)


class Lambda(Caller):
    def __init__(self, stage: Stage, function: Function, requests: Requests) -> None:
        super().__init__(stage, function, requests)
        self._function = function
        self._counted_us = stage.start_us
        start_us = stage.start_us + function.start_us
        self._queue(0, 0, start_us, start_us)

    def stop(self) -> None:
        super().stop()
        self.tally.dropped += self.tally.waiting
        self.tally.waiting = 0

    def count_time(self, change: int = 0) -> None:
        tally, now_us = self.tally, self._stage.now_us
        tally.busy_seconds += tally.concurrency * (now_us - self._counted_us) / SECOND_US
        self._counted_us = now_us
        tally.concurrency += change
        tally.peak_concurrency = max(tally.peak_concurrency, tally.concurrency)

    def _queue(
        self, link: int, attempt: int, due_us: int, queued_us: int, deferrals: int = 0
    ) -> None:
        function = self._function
        if (
            self._stopped
            or not function.concurrency
            or due_us - queued_us > function.max_event_age_us
        ):
            self.tally.dropped += 1
        else:
            self.tally.waiting += 1
            self._stage.at(due_us, partial(self._deliver, link, attempt, queued_us, deferrals))

    def _deliver(self, link: int, attempt: int, queued_us: int, deferrals: int) -> None:
        function, stage, tally = self._function, self._stage, self.tally
        if self._stopped:
            return
        tally.waiting -= 1
        if tally.concurrency >= function.concurrency:
            tally.deferred += 1
            due_us = stage.now_us + rules.deferral_us(deferrals)
            self._queue(link, attempt, due_us, queued_us, deferrals + 1)
            return
        self.count_time(+1)
        tally.invocations += 1
        tally.retries += attempt > 0
        tally.offered += function.share_of(link)
        if function.invokes_first:
            self._invoke(link + 1)
        finish = partial(self._finish, link, attempt, queued_us)
        self._write(function.share_of(link), stage.now_us + function.timeout_us, finish)

    def _write(self, left: int, deadline_us: int, finish: Callable[[bool], None]) -> None:
        stage, batch = self._stage, min(left, BATCH_ITEMS)

        def done(lost: list[Item], timed_out: bool) -> None:
            answered_us = stage.now_us + stage.settings.client_latency_us
            if (
                timed_out
                or answered_us > deadline_us
                or (answered_us == deadline_us and left > batch)
            ):
                stage.at(deadline_us, partial(finish, False))
            elif lost or left == batch:
                stage.at(answered_us, partial(finish, not lost))
            else:
                stage.at(answered_us, partial(self._write, left - batch, deadline_us, finish))

        self._try(self._make(batch), deadline_us, done)

    def _finish(self, link: int, attempt: int, queued_us: int, succeeded: bool) -> None:
        self.count_time(-1)
        if succeeded and not self._function.invokes_first:
            self._invoke(link + 1)
        self.tally.errors += not succeeded
        if not succeeded and rules.is_retried(self._function, attempt):
            due_us = self._stage.now_us + rules.ERROR_WAITS_US[attempt]
            self._queue(link, attempt + 1, due_us, queued_us)

    def _invoke(self, link: int) -> None:
        now_us = self._stage.now_us
        if link < self._function.links and rules.is_loop(link, self._stage.settings):
            self.tally.dropped += 1
        elif link < self._function.links:
            self._queue(link, 0, now_us + rules.DELIVERY_US, now_us)
