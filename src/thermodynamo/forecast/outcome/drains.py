"""Records how an index's longest backlog drained, and which limits slowed it."""

from collections import Counter

from msgspec import Struct, field

from thermodynamo.capacity.access import WRITE
from thermodynamo.capacity.indexes.backlog import Backlog
from thermodynamo.forecast.outcome.trace import Trace
from thermodynamo.quantities.durations import SECOND_US

# Each limit's bucket (`provisioned`, `borrowed`, `maximum` or `quota`) or `partitions`, with its
# units a second.
Limits = tuple[tuple[str, float], ...]

_AS_TIGHT = 1.25  # Raising one limit gains little while another is within this factor of it.


class Drain(Struct):
    """An index's longest backlog. Times are seconds from the scenario's start."""

    entries: int = 0
    at_s: float = 0  # When it was that long.
    capacity: float = 0  # The index's write capacity then.
    held_s: Counter[Limits] = field(default_factory=Counter)  # How long each held it back, after.
    until_s: float = 0  # When it emptied or was discarded, or the run ended.
    entries_left: int = 0  # At that time.


class BacklogWatch:
    """Follows one index's backlog from step to step."""

    NAMES = ("entries", "lag_seconds")

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.drain = Drain()
        self._backlog: Backlog | None = None
        self._entries, self._lag_s = 0, 0.0
        self._limits: Limits = ()
        self._draining = False

    def begin_step(self, backlog: Backlog | None, now_us: int) -> None:
        """Notes the backlog and its limits before a step. `backlog` is None once the index is
        deleted, and a new one after a restore.
        """
        if backlog is not self._backlog:
            self._backlog, self._draining = backlog, False
            self._entries, self._lag_s = self._read(now_us)
        self._limits = _tightest(backlog) if backlog and self._entries else ()

    def end_step(self, since_s: float, until_s: float, now_us: int) -> None:
        entries, lag_s = self._read(now_us)
        self.trace.add((since_s, until_s, self._entries, entries, self._lag_s, lag_s))
        self._entries, self._lag_s = entries, lag_s
        if self._backlog and entries > self.drain.entries:
            capacity = self._backlog.index.capacity(WRITE)
            self.drain = Drain(entries, until_s, capacity, Counter(), until_s, entries)
            self._draining = True
        elif self._draining:
            self.drain.held_s[self._limits] += round(until_s - since_s)
            self.drain.until_s, self.drain.entries_left = until_s, entries
            self._draining = entries > 0

    def _read(self, now_us: int) -> tuple[int, float]:
        if self._backlog is None or not self._backlog.entries:
            return 0, 0.0
        return self._backlog.entries, self._backlog.lag_us(now_us) / SECOND_US


def _tightest(backlog: Backlog) -> Limits:
    rate, buckets = backlog.drain_units_per_s(), backlog.index.lanes[WRITE].buckets
    shared = {name: each.units_per_s for name, each in buckets.items()}
    limits = tuple((name, units) for name, units in shared.items() if units <= rate * _AS_TIGHT)
    return limits if rate in shared.values() else (("partitions", rate), *limits)
