"""A collected table and its traffic, as a scenario that a forecast can play or a file can hold."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from msgspec.structs import replace

from thermodynamo.capacity.access import READ, WRITE, Access
from thermodynamo.capacity.settings import Settings
from thermodynamo.diagnose.episodes import ThrottlingEpisode, find_episodes, partition_cap
from thermodynamo.diagnose.history import TableHistory, item_bytes, with_own_quotas
from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.scenarios.tables import ITEM_BYTES
from thermodynamo.forecast.workload import limits
from thermodynamo.forecast.workload.rates import Rate
from thermodynamo.forecast.workload.scenario import Scenario, Traffic, ValueSpec, Weights, Zipf
from thermodynamo.quantities.durations import MINUTE_US

_FEWEST_KEYS = 1_000_000
_NOTICEABLE = 0.2  # Of an index's peak: writes beyond its usual share get a stream of their own.
_NEXT_TO_NOTHING = 0.001  # A write in a scenario must cost its table something.

_Units = dict[str | None, float]


class _Stream(NamedTuple):
    name: str
    read_index: str | None
    access: Access
    rates: Sequence[float]  # Requests a second, by minute.
    units: _Units
    hot: dict[str, ValueSpec]


def collected_scenario(
    history: TableHistory,
    settings: Settings,
    *,
    minutes: range | None = None,
    most_points: int = limits.RATE_ROWS,
    throttled_share: float = 1,
) -> Scenario:
    """The table as it is described now, under the traffic that it had in some minutes, or in all.

    Demand is what was consumed, and `throttled_share` of what was throttled. At 1 it is a bound,
    since CloudWatch counts each retry. Keys are spread evenly, except while a hot key throttled.
    Minutes are averaged if a rate would have more than `most_points`.
    """
    minutes = minutes or range(history.minutes)
    if not minutes:
        raise ThermodynamoError(
            f"There are no metrics of {history.table.name}, so its traffic is not known. Save "
            "them with `thermodynamo collect`."
        )
    settings = with_own_quotas(history, settings)
    streams = _Streams(history, settings, throttled_share)
    stride = -(-len(minutes) // most_points)
    traffic = [
        _traffic(history, each, rates, stride)
        for each in streams.all()
        if any(rates := each.rates[minutes.start : minutes.stop])
    ]
    return Scenario(
        name=history.table.name,
        duration_us=len(minutes) * MINUTE_US,
        start_us=history.time_us(minutes.start),
        dated=True,
        settings=settings,
        tables={history.table.name: history.table},
        traffic={each.name: each for each in traffic[: limits.SOURCES_OF_A_TABLE]},
    )


def most_demand(settings: Settings) -> float:
    """More units a second than this would change nothing but a count of errors."""
    return 2 * settings.quota_table_units * settings.limits_scale


def index_share(history: TableHistory, index: str, minutes: Sequence[int]) -> float:
    """An index's write units for each of the table's, in those minutes or else in all."""
    table, own = (history.lanes[each, WRITE].consumed for each in (None, index))
    if written := sum(table[each] for each in minutes):
        return sum(own[each] for each in minutes) / written
    return sum(own) / sum(table) if any(table) else 1


class _Streams:
    def __init__(self, history: TableHistory, settings: Settings, throttled_share: float) -> None:
        self._history, self._settings, self._throttled_share = history, settings, throttled_share
        self._hot = [each for each in find_episodes(history, settings) if each.limit == "hot-key"]

    def all(self) -> Iterator[_Stream]:
        history = self._history
        each = history.lanes[None, WRITE].units_each
        shares = {index: self._entries(index) for index in history.indexes}
        units: _Units = {None: each} | {
            n: each * share for n, (share, _) in shares.items() if share
        }
        yield from self._by_key("writes", None, WRITE, units)
        for index, (_, more) in shares.items():
            entry = history.lanes[index, WRITE].units_each
            units = {None: _NEXT_TO_NOTHING, index: entry}
            yield _Stream(f"entries-{index}", None, WRITE, [n / entry for n in more], units, {})
        for name in history.table.resources:
            units = {name: history.lanes[name, READ].units_each}
            yield from self._by_key(f"reads-{name}" if name else "reads", name, READ, units)

    def _entries(self, index: str) -> tuple[float, list[float]]:
        """An index's usual units for each of the table's, and by minute what it took beyond."""
        table, own = (self._history.lanes[each, WRITE].consumed for each in (None, index))
        share, pairs = index_share(self._history, index, ()), list(zip(table, own, strict=True))
        allowed = _NOTICEABLE * max(own)
        if all(abs(units - share * written) <= allowed for written, units in pairs):
            return share, []
        ratios = sorted(units / written for written, units in pairs if written) or [0]
        share = ratios[len(ratios) // 10]
        return share, [max(0, units - share * written) for written, units in pairs]

    def _by_key(
        self, name: str, index: str | None, access: Access, units: _Units
    ) -> Iterator[_Stream]:
        """A stream for each hot key, and one for all the others."""
        history, settings = self._history, self._settings
        consumed = history.lanes[index, access].consumed
        most = most_demand(settings)
        rest = [
            min(max(most, had), had + (asked - had) * self._throttled_share) / units[index]
            for had, asked in zip(consumed, history.asked(index, access), strict=True)
        ]
        by_lane: dict[str | None, list[ThrottlingEpisode]] = {}
        for each in self._hot:
            if each.lane.access == access and each.lane.index in units:
                by_lane.setdefault(each.lane.index, []).append(each)
        streams, cap = [], partition_cap(access, settings)
        for owner, episodes in by_lane.items():
            hot = [0.0] * len(rest)
            for minute in (minute for each in episodes for minute in each.minutes):
                others = max(0, consumed[minute] / units[index] - cap / units[owner])
                hot[minute] = max(0, rest[minute] - others)
                rest[minute] -= hot[minute]
            key: ValueSpec = Weights(((episodes[-1].key or "unknown", 1.0),))
            values = {history.table.key_names(owner)[0]: key}
            label = f"{name}-hot" if owner == index else f"{name}-hot-{owner}"
            streams.append(_Stream(label, index, access, hot, units, values))
        yield _Stream(name, index, access, rest, units, {})
        yield from streams


def _traffic(
    history: TableHistory, stream: _Stream, rates: Sequence[float], stride: int
) -> Traffic:
    table = history.table
    # Keys repeat, so that the table does not grow by an item with every write.
    many = Zipf(min(max(_FEWEST_KEYS, table.resources[None].items), limits.DISTINCT_VALUES))
    keys = [table.key_names(each) for each in stream.units]
    values: dict[str, ValueSpec] = {name: Zipf(1) for key in keys for name in key[1:]}
    values |= {key[0]: many for key in keys} | stream.hot
    points = [
        (first * MINUTE_US, float(f"{fmean(rates[first : first + stride]):.4g}"))
        for first in range(0, len(rates), stride)
    ]
    changes = [now for n, now in enumerate(points) if not n or now[1] != points[n - 1][1]]
    traffic = Traffic(
        name=stream.name,
        table=table.name,
        operation="put",
        item_bytes=min(item_bytes(table, stream.read_index), ITEM_BYTES),
        values=values,
        rate=Rate.steps(changes),
        units=stream.units,
    )
    if stream.access == WRITE:
        return traffic
    if stream.read_index:
        return replace(traffic, operation="query", index=stream.read_index)
    return replace(traffic, operation="get", consistent=True)
