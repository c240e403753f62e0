"""When TTL deletes items: a fixed time after their last write."""

from bisect import bisect_right
from collections.abc import Mapping
from copy import copy
from math import expm1, log
from typing import NamedTuple, Self

WriteCounts = Mapping[str, float]  # Items written, by source. What is missing is 0.

_CERTAIN = 1e6  # So many deletes that an item is sure to get one.


class Ageing(NamedTuple):
    """The write counts that decide which items TTL deletes in one step.

    `reaching` is the writes that become as old as the TTL in the step. The next two are the writes
    that are younger than the TTL, at the step's start and at its end.
    """

    reaching: WriteCounts
    younger_before: WriteCounts
    younger_after: WriteCounts
    # Of the items that the table started with, those not yet due: before the step, and after.
    starting_left: tuple[float, float]


class WriteHistory:
    """How much each source has written by each moment. Times are from the scenario's start."""

    def __init__(self, life_us: int) -> None:
        self.life_us = life_us
        self._times_us = [0]
        self._totals: list[WriteCounts] = [{}]

    def fork(self) -> Self:
        forked = copy(self)
        forked._times_us, forked._totals = list(self._times_us), list(self._totals)
        return forked

    def add(self, counts: WriteCounts, until_us: int) -> None:
        self._times_us.append(until_us)
        self._totals.append(_sum(self._totals[-1], counts, 1))

    def ageing(self, counts: WriteCounts, until_us: int) -> Ageing:
        """Works out which writes would reach the TTL in a next step with these writes, without
        recording it.
        """
        from_us = self._times_us[-1]
        self.add(counts, until_us)
        old_before, old_after = (self._at(each - self.life_us) for each in (from_us, until_us))
        self._times_us.pop()
        total = self._totals.pop()
        return Ageing(
            _sum(old_after, old_before, -1),
            _sum(self._totals[-1], old_before, -1),
            _sum(total, old_after, -1),
            (max(0.0, 1 - from_us / self.life_us), max(0.0, 1 - until_us / self.life_us)),
        )

    def _at(self, time_us: int) -> WriteCounts:
        after = bisect_right(self._times_us, time_us)
        if not after:
            return {}
        low_us, high_us = self._times_us[after - 1 : after + 1]
        low, high = self._totals[after - 1 : after + 1]
        return _sum(low, _sum(high, low, -1), (time_us - low_us) / (high_us - low_us))


def _sum(first: WriteCounts, second: WriteCounts, factor: float) -> WriteCounts:
    return {name: first.get(name, 0) + factor * second.get(name, 0) for name in {**first, **second}}


def as_deletes(reaching: float, younger_before: float, younger_after: float) -> float:
    """Turns one key's TTL expiry in a step into the mean number of random deletes with the same
    effect.

    The arguments are that key's mean writes, as in `Ageing`. A write that reaches the TTL expires
    the item only if no younger write followed it.
    """
    if reaching <= 0:
        return 0.0
    if younger_after <= 1e-9 * reaching:
        return _CERTAIN
    if younger_after > 0.999 * younger_before:
        return reaching / expm1(min(younger_after, 700))
    fall = log(expm1(-younger_before) / expm1(-younger_after))
    return reaching * fall / (younger_before - younger_after)


def deletes_to_leave(share: float) -> float:
    """The mean number of random deletes for each item that leaves this share of the items."""
    return -log(share) if share > 1e-9 else _CERTAIN
