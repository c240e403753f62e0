"""Traffic's items that are waiting to be tried again, by which attempt will be their next.

An SDK retries a call of which nothing passed, while it has attempts left and its client has retry
quota. What is left of a batch that partly passed is the caller's, to resend or to drop.
"""

from collections import deque
from functools import partial
from itertools import accumulate, takewhile
from math import exp
from typing import NamedTuple

from thermodynamo.forecast.flows.solving import greatest_chance, in_batch
from thermodynamo.forecast.flows.spread import Span
from thermodynamo.forecast.workload.scenario import Traffic
from thermodynamo.forecast.workload.sdks import (
    FIRST_TRY_TOKENS,
    QUOTA_TOKENS,
    Backoff,
    backoff_of,
)

_NONE_LEFT = 1e-6
_QUOTA_ROUNDS = 5  # The quota and the chance of passing depend on each other, but only weakly.


def waits_within(backoff: Backoff, latency_us: int, timeout_us: int | None) -> list[int]:
    """From each attempt to the next, on average, for as many as fit before the time-out."""
    waits = [backoff.wait_us(retry) + latency_us for retry in range(backoff.attempts - 1)]
    fitting = takewhile(lambda total: timeout_us is None or total < timeout_us, accumulate(waits))
    return waits[: len(list(fitting))]


class Setbacks(NamedTuple):
    """What throttling did to some traffic in one step."""

    throttled: float = 0  # Attempts, item by item.
    failed: float = 0
    timed_out: float = 0  # Of those that failed.


class Retries:
    def __init__(self, traffic: Traffic, latency_us: int) -> None:
        backoff = backoff_of(traffic)
        self._waits_us = waits_within(backoff, latency_us, traffic.timeout_us)
        self.patience_us = sum(self._waits_us)
        self._times_out = len(self._waits_us) < backoff.attempts - 1
        # A transaction passes or fails whole, like one item.
        self._batch = 1 if traffic.holds_items else traffic.batch_items
        self._resends = traffic.resends and self._batch > 1
        # A call that resends has, on average, half of its batch left.
        self._call_items = (self._batch + 1) / 2 if self._resends else self._batch
        self._retry_tokens = backoff.retry_tokens
        self._tokens = self._most_tokens = float(QUOTA_TOKENS * traffic.clients)
        self._allowed = 1.0  # The share of the retries for which there was quota, lately.
        # For each retry: items, spread evenly between two times.
        self._waiting: list[deque[tuple[int, int, float]]] = [deque() for _ in self._waits_us]
        # Of the step under way:
        self._length_us, self._new = 1, 0.0
        self._attempts_each = 0.0  # Until `_foresee` is first needed.
        self._due: list[float] = []
        self._again: list[float] = []
        self._fresh = 0.0  # New items for the partitions that throttle.
        self._clear = 0.0  # The share of the new items that are for other partitions.

    def are_waiting(self) -> bool:
        return any(self._waiting)

    def begin(self, span: Span, fresh: float) -> float:
        """Takes out the items that are due in a step, and says how many. `fresh` are its new."""
        self._due = [_take(waiting, span[1]) if waiting else 0.0 for waiting in self._waiting]
        self._length_us, self._new, self._attempts_each = span[1] - span[0], fresh, 0.0
        return sum(self._due)

    def _foresee(self) -> float:
        """The attempts that an item would make in the step if none passed."""
        if not self._attempts_each:
            # The share of each attempt's throttled items that come back within the same step.
            self._again = [max(0.0, 1 - wait_us / self._length_us) for wait_us in self._waits_us]
            attempts = self._by_attempt(self._new, self._due, self._allowed)
            self._attempts_each = sum(attempts) / (self._new + sum(self._due))
        return self._attempts_each

    def passing(self, chance: float) -> float:
        """The share of the step's items that pass, given a lone item's chance."""
        if chance == 1:
            return 1.0
        attempts = self._foresee()
        called: float = 1 - (1 - chance) ** attempts  # That a call gets its first item through.
        following = chance + (1 - chance) * called * self._resends  # That the next item follows.
        return called * in_batch(following, self._batch) / following if following else 0.0

    def end_unthrottled(self, fresh: float) -> None:
        earned = (fresh * FIRST_TRY_TOKENS + sum(self._due) * self._retry_tokens) / self._batch
        self._tokens, self._allowed = min(self._most_tokens, self._tokens + earned), 1.0

    def end(self, span: Span, fresh: float, clear: float, held: float) -> Setbacks:
        """Takes the number of items, fresh or due, that were `held`: no attempt passed.

        `fresh` are the new items for the partitions that held some, and `clear` all the other new.
        """
        if not self._waits_us and not self._resends:
            return Setbacks(held, held, held * self._times_out)
        self._foresee()
        self._fresh, self._clear = fresh, clear / (fresh + clear or 1)
        accepted = max(0.0, fresh + sum(self._due) - held)
        tokens = self._tokens + clear / self._batch * FIRST_TRY_TOKENS
        for _ in range(_QUOTA_ROUNDS):
            chance = greatest_chance(lambda c: c * sum(self._attempts(c, self._allowed)), accepted)
            before = self._allowed
            if self._retry_tokens:
                self._allowed = greatest_chance(partial(self._tokens_spent, chance), tokens)
            if abs(self._allowed - before) <= 0.02 * before:
                break
        allowed, rejected = self._allowed, self._rejected(chance)
        self._tokens = max(0, min(self._most_tokens, tokens - self._tokens_spent(chance, allowed)))
        *earlier, last = attempts = self._attempts(chance, allowed)
        pairs = zip(earlier, self._again, strict=True)
        waiting = [tried * rejected * allowed * (1 - again) for tried, again in pairs]
        dropped = 0 if self._resends else sum(attempts) * (1 - chance - rejected)
        failed = dropped + rejected * (last + sum(earlier) * (1 - allowed))
        if not sum(waiting) + failed:
            return Setbacks(held, held)
        scale = held / (sum(waiting) + failed)  # So that no item is lost to the solver's tolerance.
        for line, items, wait_us in zip(self._waiting, waiting, self._waits_us, strict=True):
            if items * scale > _NONE_LEFT:
                line.append((max(span[1], span[0] + wait_us), span[1] + wait_us, items * scale))
        throttled = sum(attempts) * (1 - chance) * min(scale, 2)
        timed_out = last * rejected * scale * self._times_out
        return Setbacks(max(held, throttled), failed * scale, timed_out)

    def _rejected(self, chance: float) -> float:
        """The share of the calls of which nothing passes, given each item's chance."""
        if self._batch == 1:
            return 1 - chance
        passing = chance if self._resends else chance + (1 - chance) * self._clear
        return min(1 - chance, exp(-self._call_items * passing))

    def _attempts(self, chance: float, allowed: float) -> list[float]:
        """The items that are sent in the step, by the SDK's count of attempts."""
        rejected = self._rejected(chance)
        attempts = self._by_attempt(self._fresh, self._due, rejected * allowed)
        if not self._resends:
            return attempts
        # What is resent is a new call, and may itself be resent.
        resent = 1 - chance - rejected
        each = sum(self._by_attempt(1.0, [0.0] * len(self._due), rejected * allowed))
        more = resent * sum(attempts) / max(1e-12, 1 - resent * each)
        return self._by_attempt(self._fresh + more, self._due, rejected * allowed)

    def _by_attempt(self, first: float, due: list[float], retried: float) -> list[float]:
        attempts = [first]
        for items, again in zip(due, self._again, strict=True):
            attempts.append(items + attempts[-1] * retried * again)
        return attempts

    def _tokens_spent(self, chance: float, allowed: float) -> float:
        """What the step's retries take from the quota, less what its successes give back."""
        attempts, rejected = self._attempts(chance, allowed), self._rejected(chance)
        taken = sum(attempts[:-1]) * rejected * allowed * self._retry_tokens
        given = attempts[0] * FIRST_TRY_TOKENS + sum(attempts[1:]) * self._retry_tokens
        return (taken - given * (1 - rejected)) / self._call_items


def _take(waiting: deque[tuple[int, int, float]], until_us: int) -> float:
    taken = 0.0
    while waiting and waiting[0][0] < until_us:
        start_us, end_us, items = waiting.popleft()
        if end_us > until_us:
            left = items * (end_us - until_us) / (end_us - start_us)
            waiting.appendleft((until_us, end_us, left))
            return taken + items - left
        taken += items
    return taken
