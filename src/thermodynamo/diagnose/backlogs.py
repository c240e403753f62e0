"""Estimates a global index's backlog, which AWS does not show, from three kinds of evidence: what
it accepted against its capacity, when it pushed back, and the item counts."""

from dataclasses import dataclass, field
from math import inf
from operator import truediv
from typing import Literal

from thermodynamo.capacity.access import READ, WRITE
from thermodynamo.capacity.settings import Settings
from thermodynamo.diagnose.episodes import ThrottlingEpisode, partition_cap
from thermodynamo.diagnose.history import TableHistory
from thermodynamo.diagnose.replay import replay
from thermodynamo.files.collected.table import COUNTS_AGE_US
from thermodynamo.quantities.durations import MINUTE_US, SECOND_US, format_time
from thermodynamo.quantities.numbers import figure

_MARGIN = 0.1  # Each way, for what a minute's sums hide.
_NOTICEABLE_S = 5  # A backlog that an index applies sooner than this is none.
_USUAL_MINUTES = 180
_DENSE = 0.9  # An index with an entry for this share of the items, or of the writes, is not sparse.
_LEAST_BUFFER = 0.2  # A full buffer is taken to hold at least this share of its assumed size.
_LEAST_GAP = 1000
_USUAL_BUFFER = Settings().index_buffer_units or 0


@dataclass
class BacklogEstimate:
    """The write units that a global index has yet to apply, at the end of a history."""

    index: str
    units_each: float
    low: float = 0
    high: float = 0
    longest: float = 0  # The most that it can have been, since it began.
    began: int = 0  # The minute in which it began, at the earliest.
    blocking: bool = False
    stalled_since: int | None = None  # The minute since which it has let no write in.
    # What holds it back: `one-key` is a partition's cap, and `table-reads` is slower still.
    pace: Literal["capacity", "one-key", "table-reads"] = "capacity"
    basis: Literal["metrics", "counts", "buffer"] = "metrics"  # `buffer` is the assumed size.
    evidence: list[str] = field(default_factory=list)


def estimate_backlog(
    history: TableHistory, index: str, episodes: list[ThrottlingEpisode], settings: Settings
) -> BacklogEstimate | None:
    """None if nothing suggests that the index is behind."""
    lane = history.lanes[index, WRITE]
    own = [each for each in episodes if each.lane is lane]
    return _Estimator(history, index, own, settings).estimate()


class _Estimator:
    def __init__(
        self,
        history: TableHistory,
        index: str,
        episodes: list[ThrottlingEpisode],
        settings: Settings,
    ) -> None:
        self._history, self._episodes, self._settings = history, episodes, settings
        self._lane = history.lanes[index, WRITE]
        self._cap = partition_cap(WRITE, settings)
        self._found = BacklogEstimate(index, self._lane.units_each)
        self._items, self._entries = (history.table.contents(each)[0] for each in (None, index))
        self._stalls = [each for each in episodes if each.limit == "backlog"]

    def estimate(self) -> BacklogEstimate | None:
        found, lane = self._found, self._lane
        if self._history.minutes and lane.is_measured:
            self._by_metrics()
        now = next((each for each in self._episodes if each.under_way), None)
        found.blocking = now is not None
        if now and now.limit == "backlog":
            found.stalled_since = now.minutes[0]
        if self._stalls and found.pace != "capacity":
            self._by_counts_after_stall()
        if now:
            self._by_buffer(now)
            return found
        pace = min(self._cap, lane.least[-1]) if self._history.minutes else 0
        return found if found.low > _NOTICEABLE_S * pace else self._by_counts_alone()

    def _by_metrics(self) -> None:
        history, lane, found, settings = self._history, self._lane, self._found, self._settings
        stalled = {minute for each in self._stalls for minute in each.minutes}
        pushing = {minute for each in self._episodes for minute in each.minutes} - stalled
        # While it still has burst, the queue's length shows only when that runs out.
        steady = {m for m in pushing if lane.consumed[m] <= (1 + _MARGIN / 5) * lane.most[m]}
        full = {m for m in steady if m - 1 in pushing and m + 1 in pushing}
        last = history.minutes - 1
        least = replay(history, lane, settings, worse=False, full=full).queued
        if (
            last in steady
            and last - 1 in pushing
            and lane.consumed[last] >= lane.consumed[last - 1]
        ):
            full.add(last)
        most = replay(history, lane, settings, worse=True, full=full).queued
        # Capacity does not explain a hot key, or pushing back with nothing queued.
        unexplained = [
            each
            for each in self._episodes
            if each.limit == "hot-key" or (each in self._stalls and not most[each.minutes[-1] - 1])
        ]
        if unexplained:
            slowed = self._slowed(unexplained)
            slower = replay(history, lane, settings, worse=True, full=full, slowed=slowed).queued
            if slower[-1] > most[-1] or any(each.under_way for each in unexplained):
                found.pace, most = "one-key", slower
        found.low, found.high = least[-1] * (1 - _MARGIN), most[-1] * (1 + _MARGIN)
        if found.high:  # A bucket's last second, and the moment when an overload began, are unseen.
            found.high += 2 * min(self._cap, lane.least[-1])
        found.began = self._beginning(most)
        found.longest = max(most[found.began :])
        accepted = history.total(lane.consumed, range(found.began, history.minutes))
        if found.high and accepted:
            self._size_entries(accepted)
            since = format_time(history.time_us(found.began))
            limit = "its capacity" if found.pace == "capacity" else "its capacity, on one key,"
            found.evidence.append(
                f"Since {since} it has accepted {figure(accepted)} write units, of which {limit} "
                f"can have applied {figure(max(0, accepted - most[-1]))}."
            )

    def _size_entries(self, accepted: float) -> None:
        """An index that copies every write whole has entries that cost what those writes did."""
        history, found = self._history, self._found
        table, minutes = history.lanes[None, WRITE], range(found.began, history.minutes)
        is_whole = history.table.indexes[found.index].projection == "ALL"
        is_counted = any(table.costs[each] != table.units_each for each in minutes)
        written = history.total(table.consumed, minutes)
        if is_whole and is_counted and _DENSE * written <= accepted <= written / _DENSE:
            writes = list(map(truediv, table.consumed, table.costs))
            found.units_each = accepted / history.total(writes, minutes)

    def _beginning(self, queued: list[float]) -> int:
        """The first minute of the queue that there is at the end, or of the latest stall."""
        first = len(queued) - 1
        if self._stalls and self._found.pace != "capacity":
            first = self._rise(self._stalls[-1].minutes[0], 2 * self._usual(self._stalls[-1]) + 1)
        while first and queued[first - 1]:
            first -= 1
        return first

    def _usual(self, episode: ThrottlingEpisode) -> float:
        """The units a second that the index took in quiet minutes before an episode."""
        first = episode.minutes[0]
        before = sorted(self._lane.consumed[max(0, first - _USUAL_MINUTES) : first])
        return before[len(before) // 20] if before else 0

    def _rise(self, minute: int, usual: float) -> int:
        """The minute in which the index's writes rose above `usual`, on their way to this one."""
        consumed = self._lane.consumed
        while minute and consumed[minute - 1] > usual:
            minute -= 1
        return minute

    def _slowed(self, episodes: list[ThrottlingEpisode]) -> dict[int, float]:
        """By minute, the least that it applied if all its unusual writes were for one key."""
        consumed, cap = self._lane.consumed, self._cap
        after = range(episodes[0].minutes[0], self._history.minutes)
        # The usual writes are taken to leave half of the hot partition's cap.
        slowed = {minute: max(cap, consumed[minute] + cap / 2) for minute in after}
        for each in episodes:
            pace = max(cap, self._usual(each) + cap / 2)
            first = self._rise(each.minutes[0], pace)
            slowed |= dict.fromkeys(range(max(0, first - 1), each.minutes[-1] + 1), pace)
        return slowed

    def _accepted_entries(self, index: str | None, first: int) -> float:
        lane, history = self._history.lanes[index, WRITE], self._history
        return history.total(lane.consumed, range(first, history.minutes)) / lane.units_each

    @property
    def _counted(self) -> int:
        """The earliest minute that the item counts can be from."""
        history = self._history
        taken_us = history.collected.taken_us or history.end_us
        return max(0, (taken_us - COUNTS_AGE_US - history.start_us) // MINUTE_US)

    def _by_counts_after_stall(self) -> None:
        """An index that lets no write in is far behind, and then the counts say how far."""
        history, found, lane = self._history, self._found, self._lane
        gap = self._items - self._entries
        accepted, written = (self._accepted_entries(n, found.began) for n in (found.index, None))
        if gap <= 0 or not (found.blocking or found.high):
            return
        most = gap + self._accepted_entries(found.index, self._counted)
        if self._stalls[-1].minutes[0] > 0:  # The history has all the writes that are waiting.
            most = min(most, accepted)
        slowest, found.basis, found.units_each = found.high, "counts", lane.units_each
        found.high = max(found.high, most * lane.units_each)
        found.longest = max(found.longest, found.high)
        found.evidence.append(self._counts())
        if accepted < _DENSE * written or gap * _DENSE > accepted:
            return  # It may be sparse.
        since = range(self._counted, history.minutes)
        applied = history.total([min(self._cap, each) for each in lane.most], since)
        found.low = max(found.low, min(gap, accepted) * lane.units_each - applied)
        found.evidence.append("It accepted an entry for each of those writes, so it is not sparse.")
        if found.low > slowest and history.lanes[None, READ].most[-1] < self._cap:
            found.pace = "table-reads"

    def _by_buffer(self, now: ThrottlingEpisode) -> None:
        """An index that pushes back has a full buffer, even where the metrics show no queue."""
        found, lane = self._found, self._lane
        assumed = self._settings.index_buffer_units or _USUAL_BUFFER
        is_full = lane.throttled[-1] > 0
        unseen = not now.minutes[0] and found.basis == "metrics"
        if unseen or (is_full and found.high <= min(self._cap, lane.least[-1])):
            found.basis, found.high = "buffer", max(found.high, 1.5 * assumed)
            found.longest = max(found.longest, assumed)
            found.evidence.append(
                f"The metrics do not show its queue filling, so this is the buffer of {assumed:,} "
                "units that index.buffer_units assumes. It may be far larger."
            )
        if is_full and lane.consumed[-1] >= _DENSE * max(lane.consumed[-2:]):
            spare = 0 if found.pace != "capacity" else lane.most[-1] - lane.consumed[-1]
            drained = max(0, spare) * MINUTE_US / SECOND_US if spare < inf else 0
            found.low = max(found.low, _LEAST_BUFFER * min(assumed, found.high) - drained)
        found.low = min(found.low, found.high)

    def _by_counts_alone(self) -> BacklogEstimate | None:
        """A gap in the counts, unless the metrics show that the index is sparse or kept up."""
        history, lane, index = self._history, self._lane, self._found.index
        gap = self._items - self._entries
        if history.collected.statuses[index].status != "ACTIVE":
            return None
        if gap < max(_LEAST_GAP, (1 - _DENSE) * self._items):
            return None
        found = BacklogEstimate(index, lane.units_each, basis="counts", evidence=[self._counts()])
        if history.minutes and lane.is_measured:
            accepted = self._accepted_entries(index, 0)
            late = self._accepted_entries(None, self._counted)  # The counts may differ in age.
            is_dense = accepted >= _DENSE * self._accepted_entries(None, 0)
            if not (is_dense and late < gap <= accepted / _DENSE):
                return None
            if max(lane.consumed) <= self._cap:
                return None
            found.pace = "one-key"
            found.evidence.append("It was written faster than one partition key can be.")
        found.high = found.longest = gap * lane.units_each
        return found

    def _counts(self) -> str:
        return (
            f"It has {self._entries:,} entries for the table's {self._items:,} items, by counts "
            "that are up to six hours old."
        )
