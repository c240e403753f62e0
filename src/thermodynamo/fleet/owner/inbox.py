"""Reads all routers' reports into one router's metrics, log of requests and capacity models."""

from collections import deque
from collections.abc import Hashable, Iterator
from time import monotonic

from thermodynamo.engine.metrics.history import MetricHistory
from thermodynamo.engine.metrics.names import MetricKey
from thermodynamo.engine.requests.log import RequestLog
from thermodynamo.fleet.items.reporter import Reporter
from thermodynamo.fleet.shared import reports
from thermodynamo.fleet.shared.reports import KEPT_S, Gauges, RouterReport, TableSum
from thermodynamo.quantities.durations import MINUTE_US
from thermodynamo.store.postgres.link import Link

Reported = tuple[int, int, TableSum]  # With the router and the number of its report.


class FleetHistory(MetricHistory):
    """The whole fleet's metrics. What its own engine adds goes to every router, in a report."""

    def __init__(self, reporter: Reporter) -> None:
        super().__init__()
        self._reporter = reporter
        self.shares_gauges = True  # Not while a call samples tables that may be another router's.

    def add(self, key: MetricKey, value: float, now_us: int) -> None:
        self._reporter.add(key, value, now_us)

    def repeat(self, likeness: Hashable, now_us: int) -> bool:
        return False  # Each sample must go to the reporter.

    def set_levels(self, table: str, index: str, values: dict[str, float], now_us: int) -> None:
        super().set_levels(table, index, values, now_us)
        if values and self.shares_gauges:
            levels = {name: float(value) for name, value in values.items()}
            self._reporter.report.gauges.append(Gauges(table, index, levels, now_us))

    def end(self, table: str, index: str, now_us: int) -> None:
        super().end(table, index, now_us)
        self._reporter.report.gauges.append(Gauges(table, index, None, now_us))

    def take_in(self, report: RouterReport, is_own: bool) -> None:
        for key, minute, summary in report.metrics:
            self.merge(key, minute, summary)
        for rule, minute, counts in report.contributors:
            for key_values, value in counts:
                self.add_key(rule, key_values, value, minute * MINUTE_US)
        for each in () if is_own else report.gauges:
            if each.levels is None:
                super().end(each.table_id, each.index, each.time_us)
            else:
                super().set_levels(each.table_id, each.index, each.levels, each.time_us)


class Inbox:
    def __init__(self, router: int, history: FleetHistory, log: RequestLog) -> None:
        self._router = router
        self._history = history
        self._log = log
        self._read: dict[int, int] = {}  # By router, the number of its last report.
        self._read_s: dict[int, float] = {}
        self._recent: deque[tuple[float, Reported]] = deque()

    def read(self, link: Link) -> list[Reported]:
        """Takes in the new reports, and returns what they say of tables."""
        found: list[Reported] = []
        now_s = monotonic()
        for router, number, report in reports.after(link, self._read):
            self._read[router], self._read_s[router] = number, now_s
            self._history.take_in(report, router == self._router)
            for logged, size_bytes in report.requests:
                self._log.keep(logged, size_bytes)
            found += [(router, number, sums) for sums in report.tables]
        for router in [r for r, read_s in self._read_s.items() if now_s - read_s > 2 * KEPT_S]:
            del self._read[router], self._read_s[router]
        while self._recent and now_s - self._recent[0][0] > KEPT_S:
            self._recent.popleft()
        self._recent += [(now_s, each) for each in found]
        return found

    def recent(self) -> Iterator[Reported]:
        """What was read lately, which a table's last owner may not have charged for."""
        return (each for _, each in self._recent)
