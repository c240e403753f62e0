"""Every metric's history by the minute, in memory, within limits of age and size."""

from collections.abc import Callable, Hashable

from thermodynamo.engine.metrics import names
from thermodynamo.engine.metrics.names import MetricKey
from thermodynamo.engine.metrics.series import CountSeries, LevelSeries, Summary
from thermodynamo.engine.metrics.top_keys import KeyValues, TopKeys
from thermodynamo.quantities.durations import DAY_US, MINUTE_US, SECOND_US

RETENTION_US = 15 * DAY_US  # Documented: AWS keeps one-minute data this long.
MAX_POINTS = 1_000_000  # Of at most 40 bytes each.
DELETED_KEPT = 200  # Test suites make tables by the thousand, each with a new name.
_TRIM_MINUTES = 60
_IDLE = Summary(1, 0, 0, 0)
_MAX_LIKENESSES = 256

Sample = tuple[MetricKey, float]


class _Repeats:
    """How many more requests had the same samples as one that was added."""

    __slots__ = ("count", "samples")

    def __init__(self, samples: list[Sample]) -> None:
        self.count, self.samples = 0, samples


class MetricHistory:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._counts: dict[MetricKey, CountSeries] = {}
        self._repeats: dict[Hashable, _Repeats] = {}  # All of one minute, and not yet in `_counts`.
        self._repeats_end_us = 0
        self.levels: dict[MetricKey, LevelSeries] = {}
        self.top_keys = TopKeys()
        self._deleted: dict[tuple[str, str], None] = {}  # Tables and indexes, oldest first.
        self._first_minute = 0
        self._trimmed_minute = 0

    @property
    def counts(self) -> dict[MetricKey, CountSeries]:
        self._add_repeats()
        return self._counts

    def add(self, key: MetricKey, value: float, now_us: int) -> None:
        try:
            self._counts[key].add(now_us, value)
        except KeyError:
            self._counts[key] = CountSeries(now_us, value)

    def expect_repeats(self, likeness: Hashable, samples: list[Sample], now_us: int) -> None:
        """Notes the samples of a request that was just added, for `repeat`."""
        if now_us >= self._repeats_end_us or len(self._repeats) >= _MAX_LIKENESSES:
            self._add_repeats()
            self._repeats_end_us = (now_us // MINUTE_US + 1) * MINUTE_US
        self._repeats[likeness] = _Repeats(samples)

    def repeat(self, likeness: Hashable, now_us: int) -> bool:
        """Adds again the samples of a like request, if there was one this minute."""
        if now_us < self._repeats_end_us and (repeats := self._repeats.get(likeness)):
            repeats.count += 1
            return True
        return False

    def _add_repeats(self) -> None:
        every, self._repeats = self._repeats, {}
        minute = self._repeats_end_us // MINUTE_US - 1
        for each in every.values():
            for key, value in each.samples if each.count else ():
                self.merge(key, minute, Summary(each.count, each.count * value, value, value))

    def merge(self, key: MetricKey, minute: int, summary: Summary) -> None:
        """Takes in a minute's samples that were summed up elsewhere."""
        if key in self._counts:
            self._counts[key].merge(minute, summary)
        else:
            self._counts[key] = CountSeries.of(minute, summary)

    def add_key(self, rule: str, key: KeyValues, value: float, now_us: int) -> None:
        """Counts a key for one of Contributor Insights' rules."""
        self.top_keys.add(rule, key, value, now_us)

    def set_levels(self, table: str, index: str, values: dict[str, float], now_us: int) -> None:
        """Samples the gauges of a table or an index. Any that `values` leaves out has ended."""
        self._deleted.pop((table, index), None)
        for name in names.LEVELS:
            key = (name, table, index, "")
            if key not in self.levels and name in values:
                self.levels[key] = LevelSeries()
            if key in self.levels:
                self.levels[key].set(now_us // MINUTE_US, values.get(name))

    def end(self, table: str, index: str, now_us: int) -> None:
        """Ends the gauges of a deleted table or index. As on AWS, its history stays."""
        self.set_levels(table, index, {}, now_us + MINUTE_US)
        self._deleted[table, index] = None
        if len(self._deleted) >= 2 * DELETED_KEPT:  # In lots, as it looks at every series.
            owners = list(self._deleted)
            forgotten = set(owners[:-DELETED_KEPT])
            self._deleted = dict.fromkeys(owners[-DELETED_KEPT:])
            self._keep(lambda key, _: key[1:3] not in forgotten)

    def trim(self, now_us: int) -> None:
        minute = now_us // MINUTE_US
        if minute < self._trimmed_minute + _TRIM_MINUTES:
            return
        self._trimmed_minute = minute
        self._forget_before(self._start(now_us))
        while self.points() > MAX_POINTS and self._first_minute < minute:
            self._forget_before(self._first_minute + (minute - self._first_minute) // 8 + 1)

    def points(self) -> int:
        return sum(map(len, self._all()))

    def _all(self) -> list[CountSeries | LevelSeries]:
        return [*self.counts.values(), *self.levels.values()]

    def _start(self, now_us: int) -> int:
        return max(self._first_minute, (now_us - RETENTION_US) // MINUTE_US)

    def _forget_before(self, minute: int) -> None:
        self._first_minute = minute
        self._keep(lambda _, series: series.reaches(minute))
        for series in self._all():
            series.forget_before(minute)

    def _keep(self, test: Callable[[MetricKey, CountSeries | LevelSeries], bool]) -> None:
        self._counts = {key: each for key, each in self.counts.items() if test(key, each)}
        self.levels = {key: each for key, each in self.levels.items() if test(key, each)}

    def active_since(self, since_us: int) -> set[MetricKey]:
        minute = max(self._first_minute, since_us // MINUTE_US)
        keys = {key for key, series in self.counts.items() if series.reaches(minute)}
        for key, series in self.levels.items():
            if series.reaches(minute):
                keys.add(key)
                if key[0] == names.PARTITIONS:
                    keys.update((name, *key[1:]) for name in names.CONSUMED.values())
        return keys

    def read(self, key: MetricKey, start: int, stop: int, now_us: int) -> dict[int, Summary]:
        """A metric's summary for each minute, in no order. The current minute is partial."""
        name = key[0]
        start, stop = max(start, self._start(now_us)), min(stop, now_us // MINUTE_US + 1)
        if key in self.levels:
            step = 5 if name in names.EVERY_FIVE_MINUTES else 1
            levels = {m: value for m, value in self.levels[key].read(start, stop) if m % step == 0}
            if name == names.LAG:
                levels = {m: _lag_s(m, oldest_us, now_us) for m, oldest_us in levels.items()}
            return {minute: Summary(1, value, value, value) for minute, value in levels.items()}
        found = {}
        lifetime = self.levels.get((names.PARTITIONS, *key[1:]))
        if lifetime is not None and name in names.CONSUMED.values():
            # Documented: a time with no requests has samples of zero.
            found = {minute: _IDLE for minute, _ in lifetime.read(start, stop)}
        if key in self.counts:
            found.update(self.counts[key].read(start, stop))
        return found


def _lag_s(minute: int, oldest_us: float, now_us: int) -> float:
    """Lag is kept as the time of the oldest entry, which stands still while a queue does."""
    return oldest_us and (min((minute + 1) * MINUTE_US, now_us) - oldest_us) / SECOND_US
