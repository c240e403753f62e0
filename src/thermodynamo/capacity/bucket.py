"""The token bucket behind every limit."""

from collections.abc import Iterable

from thermodynamo.capacity.reasons import Cause
from thermodynamo.quantities.durations import SECOND_US

NANO = 1_000_000_000


class Bucket:
    """Admits while its balance is positive, and may then be overdrawn.

    So a 400 KB write can pass a 1 WCU table, and the writes after it wait. The bucket stores no
    balance and needs no refilling: `spent` is how much of all that it would have earned since
    time 0 is gone, used or overflowed. Amounts are in billionths of a unit.
    """

    __slots__ = ("cause", "depth", "rate", "spent", "used")

    def __init__(self, cause: Cause, units_per_s: float, depth_us: int = SECOND_US) -> None:
        """Makes a full bucket."""
        self.cause = cause
        self.rate = max(1, round(units_per_s * NANO / SECOND_US))  # In a microsecond.
        self.depth = self.rate * max(depth_us, SECOND_US)
        self.spent = -self.depth
        self.used = 0  # What was taken from it since its watcher last cleared this.

    @property
    def units_per_s(self) -> float:
        return self.rate * SECOND_US / NANO

    def balance(self, now_us: int) -> int:
        balance = now_us * self.rate - self.spent
        return balance if balance < self.depth else self.depth

    def set_balance(self, balance: int, now_us: int) -> None:
        self.spent = now_us * self.rate - min(self.depth, balance)

    def ready_us(self) -> int:
        """The first moment at which the balance is positive."""
        return self.spent // self.rate + 1

    def spend(self, amount: int, now_us: int) -> None:
        overflowed = now_us * self.rate - self.depth
        self.spent = (self.spent if self.spent > overflowed else overflowed) + amount
        self.used += amount

    def available(self, from_us: int, to_us: int) -> int:
        """What a steady flow could take over a span: the balance, and all earned meanwhile."""
        return self.balance(from_us) + (to_us - from_us) * self.rate

    def units_between(self, from_us: int, to_us: int) -> float:
        """`available`, in units, and 0 if the bucket stays overdrawn."""
        return max(0, self.available(from_us, to_us)) / NANO


def all_ready_us(buckets: list[Bucket], earliest_us: int) -> int:
    for bucket in buckets:
        ready_us = bucket.spent // bucket.rate + 1
        if ready_us > earliest_us:
            earliest_us = ready_us
    return earliest_us


def first_empty(buckets: tuple[Bucket, ...], now_us: int) -> Bucket | None:
    for bucket in buckets:
        if now_us * bucket.rate <= bucket.spent:
            return bucket
    return None


def overdrawn(buckets: Iterable[Bucket], now_us: int) -> set[Bucket]:
    """Those whose balance is not positive."""
    return {bucket for bucket in buckets if now_us * bucket.rate <= bucket.spent}


def units_in_hand(buckets: Iterable[Bucket], now_us: int) -> float:
    """The sum of the balances that are positive."""
    total = 0
    for bucket in buckets:
        balance = now_us * bucket.rate - bucket.spent
        if balance > 0:
            total += balance if balance < bucket.depth else bucket.depth
    return total / NANO
