"""Words an episode or a backlog: what is throttled, why, and what else would fit the evidence."""

from collections.abc import Callable, Iterator, Sequence
from math import inf

from thermodynamo.capacity.access import WRITE
from thermodynamo.capacity.settings import Settings
from thermodynamo.diagnose.backlogs import BacklogEstimate
from thermodynamo.diagnose.episodes import ThrottlingEpisode, grown_to, partition_cap
from thermodynamo.diagnose.history import LaneHistory, TableHistory
from thermodynamo.engine.metrics import names
from thermodynamo.findings.problems import Outlook
from thermodynamo.findings.wording import spelled_key
from thermodynamo.items.values import Item
from thermodynamo.quantities.durations import format_time, rough_duration
from thermodynamo.quantities.numbers import counted, figure

_NEAR_GROWTH = 0.7  # Of what its partitions give: a table that takes this much may have too few.
_INSIGHTS = "Contributor Insights would tell: one key far ahead of the rest is a hot key."


def spelled_range(ends: Sequence[float], spell: Callable[[float], str] = figure) -> str:
    low, high = map(spell, ends)
    if low.endswith(" million") and high.endswith(" million") and low != high:
        low = low.removesuffix(" million")
    return high if low == high else f"{low} to {high}" if ends[0] else f"up to {high}"


def many(count: float) -> str:
    """`52 million`, or a smaller number in full."""
    return f"{figure(count / 1e6)} million" if count >= 1e6 else figure(count)


def long_time(seconds: float) -> str:
    days = seconds / 86_400
    return f"{days:.0f} days" if days >= 3 else rough_duration(seconds)


def hot_key(history: TableHistory, episode: ThrottlingEpisode) -> Item | None:
    """Insights gives a key's value as text, whatever its type."""
    if episode.key is None:
        return None
    attribute, *more = history.table.key(episode.lane.index).partition
    kind = "S" if more else attribute.type
    return {history.table.key_names(episode.lane.index)[0]: {kind: episode.key}}


class EpisodeWords:
    """What is said of the episodes of one limit, by the one that is under way or was the worst."""

    def __init__(
        self, history: TableHistory, episodes: list[ThrottlingEpisode], settings: Settings
    ) -> None:
        self._history, self._episodes, self._settings = history, episodes, settings
        self.worst = worst = max(episodes, key=self.throttled)
        self._lane, self._minute = worst.lane, worst.worst_minute
        self._name = worst.lane.index or history.table.name
        self._cap = partition_cap(worst.lane.access, settings)
        self._has, self._is = ("has", "is") if worst.under_way else ("had", "was")

    def throttled(self, episode: ThrottlingEpisode) -> int:
        return round(self._history.total(episode.lane.throttled, episode.minutes))

    def times(self, episode: ThrottlingEpisode) -> tuple[str, str | None]:
        ends = (episode.minutes[0], episode.minutes[-1] + 1)
        since, until = (format_time(self._history.time_us(each)) for each in ends)
        return since, None if episode.under_way else until

    def verdict(self) -> str:
        lane, count = self._lane, sum(map(self.throttled, self._episodes))
        requests = counted(count, lane.access)
        if lane.index and lane.access == WRITE:
            requests = f"{count:,} of the table's writes"
        since, until = self.times(self._episodes[-1])
        if until is None:
            return f"{self._name} has throttled {requests} since {since}."
        times = f" in {len(self._episodes)} episodes, the last" if self._episodes[1:] else ""
        return f"{self._name} throttled {requests}{times} from {since} to {until}."

    def cause(self) -> str:
        lane, has, is_ = self._lane, self._has, self._is
        units = counted(min(lane.least[self._minute], 1e12), f"{lane.access} unit")
        match self.worst.limit:
            case "hot-key":
                key = hot_key(self._history, self.worst)
                which = spelled_key(key) if key else "A key whose name is unknown"
                return (
                    f"{which} {is_} asked for more than the {figure(self._cap)} units a second "
                    "that one partition gives, whatever the capacity."
                )
            case "on-demand-growth":
                grown = figure(grown_to(self._history, lane, self._minute, self._settings))
                return (
                    f"Its traffic rose faster than on demand grows: it {has} the partitions for "
                    f"about {grown} units a second."
                )
            case "on-demand-maximum":
                known = f" of {units}" if lane.least[self._minute] < inf else ""
                return f"It {is_} at its on-demand maximum{known}."
            case "quota":
                return f"It {is_} at the account's quota for one table or index."
            case "backlog":
                return f"It {is_} so far behind its table that it let no write in."
            case "scaling-lag":
                return (
                    f"It {is_} asked for more than its {units}. Auto scaling waits minutes, and "
                    "sees only what was consumed, so it climbs in steps."
                )
        if lane.least[self._minute] == inf:
            return f"It {is_} asked for more than the capacity that it {has}."
        at_most = lane.scaling and round(lane.least[self._minute]) >= lane.scaling.maximum
        most = ", which is auto scaling's maximum" if at_most else ""
        return f"It {is_} asked for more than its {units}{most}."

    def evidence(self) -> Iterator[str]:
        history, lane, minutes = self._history, self._lane, self.worst.minutes
        counts = {c: history.total(rates, minutes) for c, rates in lane.by_cause.items()}
        named = [
            f"{names.EVENTS_BY_CAUSE[cause][lane.access]} {count:,.0f}"
            for cause, count in counts.items()
            if round(count)
        ]
        general = f"{names.THROTTLE_EVENTS[lane.access]} {self.throttled(self.worst):,}"
        yield (
            f"CloudWatch counts {' and '.join(named or [general])} on {self._name}, in "
            f"{counted(len(minutes), 'minute')}{'' if named else ', and gives no reason'}."
        )
        if lane.is_measured:
            least, most = lane.least[self._minute], lane.most[self._minute]
            had = f" of its {spelled_range((least, most))}" if most < inf else ""
            yield (
                f"At {format_time(history.time_us(self._minute))} it consumed "
                f"{figure(lane.consumed[self._minute])}{had} units a second, and throttled "
                f"{counted(lane.throttled[self._minute], 'request')} a second, retries included."
            )
        if self.worst.key is not None:
            yield "Contributor Insights ranks that key first in those minutes."
        elif self.worst.limit == "hot-key" and not self._history.has_insights(lane.index):
            yield "To learn the key's name, turn on Contributor Insights and collect again."

    def alternative(self) -> dict[str, str] | None:
        """Another cause that fits the evidence, and what would tell the two apart."""
        lane, minute, limit = self._lane, self._minute, self.worst.limit
        consumed, prefix = lane.consumed[minute], "index-" if lane.index else ""
        reasons = {cause.name for cause, rates in lane.by_cause.items() if rates[minute]}
        capacity = f"{prefix or 'table-'}capacity"
        if self.worst.key is not None or limit in ("backlog", "quota"):
            return None
        if limit == "hot-key":
            return self._other_than_one_key(bool(reasons), capacity)
        if limit == "on-demand-growth" and not self._history.has_insights(lane.index):
            earlier = lane.peaks[max(0, self.worst.minutes[0] - 2)]
            if consumed - earlier <= 2 * self._cap:
                return _also(f"{prefix}hot-key", f"One hot key would look the same. {_INSIGHTS}")
        if limit in ("capacity", "scaling-lag"):
            if reasons == {"KEY_RANGE"}:
                said = "A partition's cap was met, as a hot key or a small capacity makes it."
                return _also(f"{prefix}hot-key", f"{said} {_INSIGHTS}")
            asked = self._history.asked(lane.index, lane.access)[minute]
            if limit == "scaling-lag" and lane.scaling and asked > lane.scaling.maximum:
                return _also(
                    capacity,
                    f"Unless the throttled requests are mostly retries, auto scaling's maximum of "
                    f"{lane.scaling.maximum:,} is too low as well. The application's own count of "
                    "requests would tell.",
                )
        return None

    def _other_than_one_key(self, has_reasons: bool, capacity: str) -> dict[str, str] | None:
        history, lane = self._history, self._lane
        if not has_reasons and not history.table.on_demand:
            return _also(
                capacity,
                "Spikes within a minute can spend all the capacity while the minute's sum stays "
                "low. CloudWatch's throttle events by reason would tell.",
            )
        grown = grown_to(history, lane, self._minute, self._settings)
        if history.table.on_demand and lane.consumed[self._minute] >= _NEAR_GROWTH * grown:
            return _also("on-demand-ramp", f"It may just have too few partitions. {_INSIGHTS}")
        if self._history.has_insights(lane.index):
            return _also(
                "sorted-input",
                "No one key stands out in Contributor Insights, so the hot key may keep changing, "
                "or several may share a partition. Its graph by the minute would tell.",
            )
        return None


def _also(code: str, message: str) -> dict[str, str]:
    return {"code": code, "message": message}


def backlog_message(
    history: TableHistory, estimate: BacklogEstimate, estimates: dict[str, list[float]]
) -> str:
    index, entries = estimate.index, spelled_range(estimates["backlog_entries"], many)
    units = history.table.resources[index].throughput.write.provisioned
    is_limit = units and (estimate.pace == "capacity" or units < partition_cap(WRITE, Settings()))
    takes = f"at its {counted(units, 'write unit')} " if units and is_limit else ""
    clears = spelled_range(estimates.get("seconds_to_clear", (0, 0)), long_time)
    clears = f" With no more writes, that takes {clears} {takes}to clear."
    if "seconds_to_clear" not in estimates:
        clears = ""
    if estimate.basis == "counts" and not (estimate.blocking or estimate.low):
        items, has = (many(history.table.contents(each)[0]) for each in (None, index))
        whole = history.table.indexes[index].projection == "ALL"
        return (
            f"{index}{', which projects everything,' if whole else ''} has {has} of the table's "
            f"{items} items. Unless it is sparse, it is {entries} entries behind.{clears}"
        )
    if not estimate.blocking:
        return f"{index} is {entries} entries behind its table, so its queries are stale.{clears}"
    blocks = "blocks all" if estimate.stalled_since is not None else "holds back"
    return (
        f"{index} {blocks} the table's writes, while reads go on. It has {entries} entries "
        f"waiting.{clears}"
    )


def catching_up(outlook: Outlook) -> str:
    if outlook.catches_up_in_s is None:
        return " Under the present traffic it never catches up."
    return f" Under the present traffic it catches up within {long_time(outlook.catches_up_in_s)}."


def overload_message(history: TableHistory, lane: LaneHistory, throttles_in_s: float | None) -> str:
    said = (
        f"{lane.index or history.table.name} is asked for "
        f"{counted(lane.consumed[-1], f'{lane.access} unit')} a second, and has "
        f"{figure(lane.most[-1])}."
    )
    if throttles_in_s is None:
        return said
    return f"{said} It may throttle {lane.access}s as soon as {long_time(throttles_in_s)} from now."


def backlog_alternative(estimate: BacklogEstimate) -> dict[str, str] | None:
    if estimate.basis == "counts" and not estimate.low:
        return _also(
            "sparse",
            "Items that lack the index's key are never in it. Query it for an item that was "
            "written lately and has that key: if it is there, the index is not behind.",
        )
    if estimate.pace == "table-reads":
        return _also(
            "index-hot-key",
            "It applied less than even one hot key would, as if the table's read capacity held it "
            "back, which one incident report blames and AWS does not document. The fixes allow "
            "for both. Contributor Insights on the index would show a hot key.",
        )
    if estimate.pace == "one-key" and estimate.stalled_since is not None:
        return _also("index-hot-key", f"Its capacity does not explain so slow a pace. {_INSIGHTS}")
    return None
