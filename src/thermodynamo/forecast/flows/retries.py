"""Traffic's items that are waiting to be tried again, by which attempt will be their next."""

from collections import deque
from itertools import accumulate, takewhile

from thermodynamo.forecast.flows.solving import greatest_chance
from thermodynamo.forecast.flows.spread import Span
from thermodynamo.forecast.workload.sdks import Backoff

_NONE_LEFT = 1e-6


def waits_within(backoff: Backoff, latency_us: int, timeout_us: int | None) -> list[int]:
    """From each attempt to the next, on average, for as many as fit before the time-out."""
    waits = [backoff.wait_us(retry) + latency_us for retry in range(backoff.attempts - 1)]
    fitting = takewhile(lambda total: timeout_us is None or total < timeout_us, accumulate(waits))
    return waits[: len(list(fitting))]


class Retries:
    def __init__(self, backoff: Backoff, latency_us: int, timeout_us: int | None) -> None:
        self._waits_us = waits_within(backoff, latency_us, timeout_us)
        self.patience_us = sum(self._waits_us)
        self.times_out = len(self._waits_us) < backoff.attempts - 1
        # For each retry: items, spread evenly between two times.
        self._waiting: list[deque[tuple[int, int, float]]] = [deque() for _ in self._waits_us]
        self._due: list[float] = []
        self._again: list[float] = []

    def are_waiting(self) -> bool:
        return any(self._waiting)

    def begin(self, span: Span) -> float:
        """Takes out the items that are due in a step, and says how many."""
        self._due = [_take(waiting, span[1]) if waiting else 0.0 for waiting in self._waiting]
        # The share of each attempt's throttled items that come back within the same step.
        self._again = [max(0.0, 1 - wait_us / (span[1] - span[0])) for wait_us in self._waits_us]
        return sum(self._due)

    def attempts_each(self, fresh: float) -> float:
        """The attempts that an item would make in the step if none passed."""
        return sum(self._attempts(fresh, 1.0)) / (fresh + sum(self._due))

    def end(self, span: Span, fresh: float, held: float) -> tuple[float, float]:
        """Takes the number of items, fresh or due, that were `held`: no attempt passed.

        Returns the attempts that were throttled, and the items that have no attempt left.
        """
        if not self._waits_us:
            return held, held
        accepted = max(0.0, fresh + sum(self._due) - held)
        chance = greatest_chance(lambda c: c * sum(self._attempts(fresh, 1 - c)), accepted)
        attempts = self._attempts(fresh, 1 - chance)
        waiting = [tried * (1 - again) for tried, again in zip(attempts, self._again, strict=False)]
        # Scaled so that no item is lost to the solver's tolerance.
        scale = held / (sum(waiting) + attempts[-1])
        for line, items, wait_us in zip(self._waiting, waiting, self._waits_us, strict=True):
            if items * scale > _NONE_LEFT:
                line.append((max(span[1], span[0] + wait_us), span[1] + wait_us, items * scale))
        return sum(attempts) * scale, attempts[-1] * scale

    def _attempts(self, fresh: float, throttled_share: float) -> list[float]:
        attempts = [fresh]
        for due, again in zip(self._due, self._again, strict=True):
            attempts.append(due + attempts[-1] * throttled_share * again)
        return attempts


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
