"""Gathers what the request under way does, since most metrics have one sample for a request."""

from thermodynamo.capacity.access import Access
from thermodynamo.capacity.reasons import Cause
from thermodynamo.engine.metrics import names
from thermodynamo.engine.metrics.history import History
from thermodynamo.engine.metrics.names import Key
from thermodynamo.items.errors import ApiError, ConditionalCheckFailedException, Throttled


class Meter:
    def __init__(self) -> None:
        self.history = History()
        self.operation = ""
        self.delay_us = 0  # What faults have added to the latest request.
        self._units: dict[Key, float] = {}
        self._throttled: set[str] = set()

    def consume(self, table: str, index: str, access: Access, units: float) -> None:
        key = (names.CONSUMED[access], table, index, "")
        self._units[key] = self._units.get(key, 0) + units

    def throttle(self, table: str, index: str, access: Access, cause: Cause, now_us: int) -> None:
        self._throttled.add(table)
        for by_access in (names.THROTTLE_EVENTS, names.EVENTS_BY_CAUSE[cause]):
            self.history.add((by_access[access], table, index, ""), 1, now_us)

    def count(self, name: str, table: str, value: float, now_us: int) -> None:
        self.history.add((name, table, "", ""), value, now_us)

    def count_for_operation(self, name: str, table: str, value: float, now_us: int) -> None:
        self.history.add((name, table, "", self.operation), value, now_us)

    def count_error(self, error: ApiError, now_us: int) -> None:
        """Documented: a throttle or a failed condition is not one of `UserErrors`."""
        excused = self._throttled or isinstance(error, Throttled | ConditionalCheckFailedException)
        if error.status == 400 and not excused:
            self.count(names.USER_ERRORS, "", 1, now_us)

    def finish(self, succeeded: bool, now_us: int) -> None:
        add, units = self.history.add, self._units
        if self._throttled:
            if not (succeeded and units):  # Documented: a batch counts only if none of it passed.
                for table in self._throttled:
                    self.count_for_operation(names.THROTTLED_REQUESTS, table, 1, now_us)
            self._throttled.clear()
        tables = []
        for key, amount in units.items():
            add(key, amount, now_us)
            if succeeded and key[1] not in tables:
                tables.append(key[1])
                add((names.LATENCY, key[1], "", self.operation), self.delay_us / 1000, now_us)
        units.clear()
