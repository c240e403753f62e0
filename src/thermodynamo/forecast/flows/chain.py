"""A Lambda function that invokes itself, as counts of events and of running invocations.

An invocation writes its share in batches, one after another. The running ones share evenly what
the table gives them. Nothing here knows of a blow-up: it follows from retries that invoke again.
"""

from collections import deque
from heapq import heappop, heappush
from math import expm1

from msgspec import Struct

from thermodynamo.forecast.flows.serial_calls import SerialCalls
from thermodynamo.forecast.flows.spread import Span
from thermodynamo.forecast.workload import lambda_rules as rules
from thermodynamo.forecast.workload.scenario import BATCH_ITEMS, Function, Scenario
from thermodynamo.forecast.world import SourceTally
from thermodynamo.quantities.durations import NEVER_US, SECOND_US

# Events or invocations, by their link of the chain times `_ATTEMPTS`, plus their attempt.
EventCounts = dict[int, float]

_ATTEMPTS = 3
_NONE_LEFT = 1e-6
# With this many events waiting for concurrency, one is always due, so their waits don't matter.
_CROWD = 100
_SHORTEST_STEP_US = SECOND_US // 10


class _Cohort(Struct):
    """Invocations that began at about the same time."""

    counts: EventCounts
    total: float
    share: int
    opened_us: int
    started_us: float
    done: float = 0  # The items that each has written or dropped.
    errors: float = 0  # How many each is expected to have met. At 1, they fail.


class _Group(Struct):
    """Events that are due at the same time."""

    counts: EventCounts
    total: float
    queued_us: int


def _add(counts: EventCounts, more: EventCounts) -> None:
    for key, count in more.items():
        counts[key] = counts.get(key, 0.0) + count


def _scaled(counts: EventCounts, factor: float) -> EventCounts:
    return {key: count * factor for key, count in counts.items() if count > _NONE_LEFT}


class _Crowd:
    """Events that all wait for concurrency. Any is as likely as another to get it."""

    def __init__(self) -> None:
        self.counts: EventCounts = {}
        self.total = 0.0
        self._joined: deque[tuple[int, float]] = deque()  # When, and how many before `_kept`.
        self._kept = 1.0

    def add(self, group: _Group) -> None:
        _add(self.counts, group.counts)
        self.total += group.total
        self._joined.append((group.queued_us, group.total / self._kept))

    def take(self, count: float) -> EventCounts:
        part = min(1.0, count / self.total)
        taken = _scaled(self.counts, part)
        self._keep(1 - part)
        self._kept *= 1 - part
        if self._kept < 1e-100:
            self._joined = deque((at, n * self._kept) for at, n in self._joined if n * self._kept)
            self._kept = 1.0
        return taken

    def expire(self, before_us: int) -> float:
        expired = 0.0
        while self._joined and self._joined[0][0] < before_us:
            expired += self._joined.popleft()[1] * self._kept
        if expired and self.total:
            self._keep(max(0.0, 1 - expired / self.total))
        return expired

    def _keep(self, part: float) -> None:
        self.counts = _scaled(self.counts, part) if self.total * part > _NONE_LEFT else {}
        self.total = self.total * part if self.counts else 0.0


class Chain:
    def __init__(self, function: Function, scenario: Scenario, tally: SourceTally) -> None:
        self._function = function
        self._settings = settings = scenario.settings
        self._tally = tally
        self._running: list[_Cohort] = []
        self._groups: dict[tuple[int, int], _Group] = {}  # By due time and deferrals.
        self._due: list[tuple[int, int]] = []
        self._crowd = _Crowd()
        self._stopped = False
        self._busy_since_us = self._last_busy_us = 0
        batch = min(BATCH_ITEMS, function.items_per_invocation)
        self._calls = SerialCalls(function, settings, batch, function.timeout_us)
        self.passing = self._calls.passing
        start_us = scenario.start_us + function.start_us
        self._queue({0: 1.0}, start_us, start_us)

    @property
    def running(self) -> float:
        return sum(cohort.total for cohort in self._running)

    def stop(self) -> None:
        self._tally.dropped += self._tally.waiting
        self._tally.waiting, self._stopped = 0, True
        self._groups, self._due, self._crowd = {}, [], _Crowd()

    def rate_at(self, now_us: int) -> tuple[float, float] | None:
        """None while it runs, since it then has no steady rate."""
        return None if self._running else (0, 0)

    def wanted(self, span: Span) -> float:
        """The items that the running invocations could write in a step."""
        return self.running * self._calls.top_speed * (span[1] - span[0]) / SECOND_US

    def step_end_us(self, now_us: int) -> int:
        """Starts what is due. Steps are short when it has just woken, and lengthen as it runs."""
        was_idle = not self._running
        self._start_due(now_us)
        if not self._running:
            return self._due[0][0] if self._due else NEVER_US
        if was_idle and now_us - self._last_busy_us > SECOND_US:
            self._busy_since_us = now_us
        return now_us + max(_SHORTEST_STEP_US, (now_us - self._busy_since_us) // 4)

    def play(self, span: Span, budget: float) -> float:
        """Runs through a step in which the table takes so many items. Returns those written."""
        now_us, end_us = span
        rate, written = budget * SECOND_US / (end_us - now_us), 0.0
        while now_us < end_us:
            self._start_due(now_us)
            running = self.running
            speed = min(self._calls.top_speed, rate / running) if running else 0.0
            throttled, dropped, errors = self._calls.slowdown(speed, running)
            progress = speed + dropped
            ends_us = [self._end_us(each, progress, errors, now_us) for each in self._running]
            due_us = self._due[0][0] if self._due and not self._crowd.total else NEVER_US
            next_us = max(now_us + 1, min(end_us, due_us, *ends_us))
            seconds = (next_us - now_us) / SECOND_US
            for cohort in self._running:
                items = min(progress * seconds, cohort.share - cohort.done)
                cohort.done += items
                cohort.errors += errors * seconds
                lost = items * dropped / progress if dropped else 0.0
                written += (items - lost) * cohort.total
                self._tally.failed += lost * cohort.total
            self._tally.busy_seconds += running * seconds
            self._tally.throttled += running * throttled * seconds
            now_us = next_us
            self._last_busy_us = now_us if running else self._last_busy_us
            ended = [c for c, at_us in zip(self._running, ends_us, strict=True) if at_us <= now_us]
            for cohort in ended:
                self._finish(cohort, now_us)
        self._tally.accepted += written
        return written

    def _end_us(self, cohort: _Cohort, progress: float, errors: float, now_us: int) -> int:
        """Given the items that each invocation does, and the errors that it meets, a second."""
        ends_us = [cohort.started_us + self._function.timeout_us]
        if progress:
            ends_us.append(now_us + (cohort.share - cohort.done) / progress * SECOND_US + 0.5)
        if errors:
            ends_us.append(now_us + (1 - cohort.errors) / errors * SECOND_US)
        return round(min(ends_us))

    def _finish(self, cohort: _Cohort, now_us: int) -> None:
        self._running = [each for each in self._running if each is not cohort]
        self._tally.concurrency = self.running
        failed = cohort.counts
        if cohort.done >= cohort.share - 1e-3:
            # Some will have met an error on the way, if that comes to half an invocation or more.
            unlucky = -expm1(-cohort.errors)
            unlucky *= unlucky * cohort.total >= 0.5
            if not self._function.invokes_first:
                self._invoke_next(_scaled(cohort.counts, 1 - unlucky), now_us)
            failed = _scaled(cohort.counts, unlucky)
        self._tally.errors += sum(failed.values())
        for attempt, wait_us in enumerate(rules.ERROR_WAITS_US):
            if rules.is_retried(self._function, attempt):
                again = {k + 1: n for k, n in failed.items() if k % _ATTEMPTS == attempt}
                self._queue(again, now_us + wait_us, now_us)

    def _invoke_next(self, counts: EventCounts, now_us: int) -> None:
        following: EventCounts = {}
        for key, count in counts.items():
            key += _ATTEMPTS - key % _ATTEMPTS
            following[key] = following.get(key, 0.0) + count
        following.pop(self._function.links * _ATTEMPTS, None)
        if following and rules.is_loop(last := max(following) // _ATTEMPTS, self._settings):
            self._tally.dropped += following.pop(last * _ATTEMPTS)
        self._queue(following, now_us + rules.DELIVERY_US, now_us)

    def _queue(self, counts: EventCounts, due_us: int, queued_us: int, deferrals: int = 0) -> None:
        total, function = sum(counts.values()), self._function
        if total < _NONE_LEFT:
            return
        # Observed: with no concurrency at all, an event is dropped at once.
        if (
            self._stopped
            or not function.concurrency
            or due_us - queued_us > function.max_event_age_us
        ):
            self._tally.dropped += total
            return
        self._tally.waiting += total
        group = self._groups.get((due_us, deferrals))
        if group is None:
            self._groups[due_us, deferrals] = _Group(counts, total, queued_us)
            heappush(self._due, (due_us, deferrals))
        else:
            _add(group.counts, counts)
            group.total += total

    def _start_due(self, now_us: int) -> None:
        function, crowd, tally = self._function, self._crowd, self._tally
        while self._due and self._due[0][0] <= now_us:
            deferrals = self._due[0][1]
            group = self._groups.pop(heappop(self._due))
            free = max(0.0, function.concurrency - self.running)
            if crowd.total or (group.total > free and tally.waiting >= _CROWD):
                crowd.add(group)
                tally.deferred += group.total
                continue
            part = min(1.0, free / group.total)
            self._start(_scaled(group.counts, part), now_us)
            if part < 1:
                tally.waiting -= (left := group.total * (1 - part))
                tally.deferred += left
                due_us = now_us + rules.deferral_us(deferrals)
                self._queue(_scaled(group.counts, 1 - part), due_us, group.queued_us, deferrals + 1)
        if crowd.total:
            expired = crowd.expire(now_us - function.max_event_age_us)
            tally.waiting, tally.dropped = tally.waiting - expired, tally.dropped + expired
        if crowd.total and (free := function.concurrency - self.running) > _NONE_LEFT:
            self._start(crowd.take(free), now_us)

    def _start(self, counts: EventCounts, now_us: int) -> None:
        function, tally, total = self._function, self._tally, sum(counts.values())
        if total < _NONE_LEFT:
            return
        tally.waiting -= total
        tally.invocations += total
        tally.retries += sum(count for key, count in counts.items() if key % _ATTEMPTS)
        if function.invokes_first:
            self._invoke_next(counts, now_us)
        last = function.links - 1
        if function.share_of(last) != function.share_of(0):
            keys = [key for key in range(last * _ATTEMPTS, (last + 1) * _ATTEMPTS) if key in counts]
            self._join({key: counts.pop(key) for key in keys}, function.share_of(last), now_us)
        self._join(counts, function.share_of(0), now_us)
        tally.concurrency = self.running
        tally.peak_concurrency = max(tally.peak_concurrency, tally.concurrency)

    def _join(self, counts: EventCounts, share: int, now_us: int) -> None:
        """Invocations that begin close together are taken to have begun at their mean time."""
        total, timeout_us = sum(counts.values()), self._function.timeout_us
        if not total:
            return
        self._tally.offered += total * share
        window_us = timeout_us * 0.6 if self._crowd.total else min(timeout_us / 20, SECOND_US)
        for cohort in self._running:
            if cohort.share == share and now_us - cohort.opened_us < window_us:
                kept = cohort.total / (cohort.total + total)
                cohort.started_us = now_us - (now_us - cohort.started_us) * kept
                cohort.done *= kept
                cohort.errors *= kept
                cohort.total += total
                _add(cohort.counts, counts)
                return
        self._running.append(_Cohort(counts, total, share, now_us, now_us))
