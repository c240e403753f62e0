"""Throttling that CloudWatch counted and a replay of its minutes would miss.

Every configuration is charged with those requests, unless it lifts the limit that they met.
"""

from collections import defaultdict
from collections.abc import Iterator
from math import ceil, inf
from typing import NamedTuple

from thermodynamo.capacity.access import Access
from thermodynamo.capacity.description import TableDescription
from thermodynamo.capacity.reasons import Cause
from thermodynamo.capacity.settings import Settings
from thermodynamo.diagnose.episodes import (
    ThrottlingEpisode,
    find_episodes,
    grown_to,
    partition_cap,
)
from thermodynamo.diagnose.history import TableHistory
from thermodynamo.diagnose.wording import EpisodeWords, hot_key
from thermodynamo.findings.finding import Finding


class Spike(NamedTuple):
    """The episodes in which one limit of a table or a global index throttled."""

    table: str
    lane: tuple[str | None, Access]
    cause: Cause | None  # None for one key, which no configuration helps.
    limit: float  # The units a second that were not enough.
    units: float  # The units a second that were asked for in the spike.
    throttled: int
    is_hidden: bool  # Whether every minute's mean was within the limit.
    finding: Finding

    def supply(self, table: TableDescription, settings: Settings) -> float:
        """That limit in a configuration, at its lowest: auto scaling is too slow for a spike."""
        index, access = self.lane
        resource = table.resources[index]
        allowance, scaling = resource.throughput.of(access), resource.scaling.get(access)
        match self.cause:
            case None:
                return 0
            case Cause.ACCOUNT:
                return settings.quota_table_units * settings.limits_scale
            case Cause.KEY_RANGE:
                partitions = resource.partitions(settings.partition_max_bytes)
                return partitions * partition_cap(access, settings)
        return scaling.minimum if scaling else allowance.provisioned or allowance.maximum or inf

    def needs(self, times: float) -> int:
        """The units a second that bear it, at a multiple of the traffic."""
        return ceil(self.units * times)


def find_spikes(history: TableHistory, settings: Settings) -> Iterator[Spike]:
    """One for each limit's hidden episodes, and one for its others, which a replay may show."""
    groups: dict[object, list[tuple[Spike, ThrottlingEpisode]]] = defaultdict(list)
    for episode in find_episodes(history, settings):
        each = _spike(history, [episode], episode, settings)
        groups[each.lane, each.cause, each.is_hidden, episode.key].append((each, episode))
    for group in groups.values():
        highest = max(group, key=lambda each: each[0].units)[1]
        yield _spike(history, [episode for _, episode in group], highest, settings)


def _limit(
    history: TableHistory, episode: ThrottlingEpisode, settings: Settings
) -> tuple[Cause | None, float]:
    lane, minute = episode.lane, episode.worst_minute
    if episode.limit == "hot-key":
        return None, partition_cap(lane.access, settings)
    if episode.limit == "on-demand-growth":
        return Cause.KEY_RANGE, grown_to(history, lane, minute, settings)
    if episode.limit == "quota":  # As it was then, whatever it has been set to since.
        default = Settings().quota_table_units * settings.limits_scale
        return Cause.ACCOUNT, max(default, lane.consumed[minute])
    known = (each for each in (lane.most[minute], lane.least[minute]) if each < inf)
    return Cause.PROVISIONED, next(known, lane.consumed[minute])


def _spike(
    history: TableHistory,
    episodes: list[ThrottlingEpisode],
    highest: ThrottlingEpisode,
    settings: Settings,
) -> Spike:
    lane, minute = highest.lane, highest.worst_minute
    cause, limit = _limit(history, highest, settings)
    asked = {m: lane.consumed[m] + lane.throttled[m] * lane.cost(m) for m in highest.minutes}
    # Assumed: the minute's traffic came in one spike, of which the limit let its share through.
    served = min(limit, lane.consumed[minute])
    units = max(limit + 1, limit * asked[minute] / served if served else asked[minute])
    words = EpisodeWords(history, episodes, settings)
    finding = Finding(
        code=highest.code,
        severity="error",
        table=history.table.name,
        index=lane.index,
        access=lane.access,
        key=hot_key(history, highest),
        message=f"{words.verdict()} {words.cause()} It came in spikes that a minute's sum hides.",
        fixes=[],
    )
    throttled, is_hidden = max(1, sum(map(words.throttled, episodes))), max(asked.values()) < limit
    where = (lane.index, lane.access)
    return Spike(history.table.name, where, cause, limit, units, throttled, is_hidden, finding)
