"""A quick trial of one table's or index's provisioned capacity, a minute at a time.

It steps the model's own auto scaling, burst bucket and budget of decreases, and leaves out keys,
partitions' caps and retries. That makes it some hundred times quicker than a forecast. It only
chooses what to forecast: none of its figures is shown.
"""

from collections.abc import Iterator, Mapping
from math import inf
from typing import NamedTuple

from thermodynamo.capacity.access import Access
from thermodynamo.capacity.bucket import NANO, Bucket
from thermodynamo.capacity.description import ResourceDescription
from thermodynamo.capacity.reasons import Cause
from thermodynamo.capacity.scaling.target_tracking import MINUTES_LOW, Activity, Scaler
from thermodynamo.capacity.settings import Settings
from thermodynamo.capacity.throughput import ThroughputHistory
from thermodynamo.quantities.durations import MINUTE_US, NEVER_US, SECOND_US


class Task(NamedTuple):
    """What the reads, or the writes, of a table or an index must bear."""

    units: list[float]  # In each minute.
    times: float = 1  # Capacity must bear this multiple of them, which auto scaling does not see.
    may_lose: float = 0  # Units.
    lasting: int = 1  # The least capacity to end with, so that it is not left living on burst.


def screen(
    resource: ResourceDescription, tasks: Mapping[Access, Task], settings: Settings, start_us: int
) -> dict[Access, float] | None:
    """The mean units provisioned for each task, or None if one is not borne."""
    trial = _Trial(resource, settings, start_us)
    runs = {access: trial.run(access, task) for access, task in tasks.items()}
    # Reads and writes share a budget of decreases, so their changes are made in order of time.
    due_us = dict.fromkeys(runs, start_us)
    while due_us:
        access = min(due_us, key=due_us.__getitem__)
        due_us[access] = next(runs[access], NEVER_US)
        if due_us[access] == NEVER_US:
            if access not in trial.means:
                return None
            del due_us[access]
    return trial.means


class _Trial:
    def __init__(self, resource: ResourceDescription, settings: Settings, start_us: int) -> None:
        self._scaling, self._settings, self._start_us = resource.scaling, settings, start_us
        self._throughput = resource.throughput.warmed()
        self._partitions = resource.partitions(settings.partition_max_bytes)
        self._history = ThroughputHistory()
        self.means: dict[Access, float] = {}  # Of the tasks that were borne to their end.

    def run(self, access: Access, task: Task) -> Iterator[int]:
        """Yields the time of each change of capacity, before it is made."""
        units, start_us, settings = task.units, self._start_us, self._settings
        capacity = self._throughput.of(access).provisioned or 1
        scaling = self._scaling.get(access)
        scaler = Scaler.of(scaling, start_us) if scaling else Scaler(capacity, capacity)
        bucket = Bucket(Cause.PROVISIONED, capacity, settings.burst_us)
        if not settings.burst_starts_full:
            bucket.set_balance(bucket.rate * SECOND_US, start_us)
        nano, may_lose = task.times * NANO, task.may_lose * NANO
        end_us = start_us + len(units) * MINUTE_US
        unit_us, minute, stale, low, high = capacity * (end_us - start_us), 0, True, 0.0, inf
        while minute < len(units):
            now_us = start_us + minute * MINUTE_US
            if scaler.scheduled_us <= now_us:
                self._run_schedules(access, scaler, capacity, now_us)
                stale = True
            if stale:
                low, high = scaler.quiet_range(capacity)
                high, stale = min(high, capacity * 60 / task.times), False
            if low <= units[minute] <= high and scaler.pending is None:
                # Minutes that neither use burst nor move auto scaling are taken together.
                first, last = minute, -((start_us - min(end_us, scaler.scheduled_us)) // MINUTE_US)
                while minute < last and low <= units[minute] <= high:
                    minute += 1
                quiet = units[first:minute]
                bucket.spend(int(sum(quiet) * nano), now_us)
                scaler.minutes = (scaler.minutes + quiet[-MINUTES_LOW:])[-MINUTES_LOW:]
                continue
            next_us, served = now_us + MINUTE_US, 0.0
            while now_us < next_us:
                pending = scaler.pending
                until_us = min(next_us, pending.end_us) if pending else next_us
                asked = int(units[minute] * nano * (until_us - now_us) / MINUTE_US)
                if (short := asked - bucket.available(now_us, until_us)) > 0:
                    asked, may_lose = asked - short, may_lose - short
                    if may_lose < 0:
                        return
                bucket.spend(asked, now_us)
                now_us, served = until_us, served + asked / nano
                if pending and pending.end_us == now_us:
                    yield now_us
                    if self._apply(access, scaler, pending):
                        unit_us += (pending.units - capacity) * (end_us - now_us)
                        capacity, balance, stale = pending.units, bucket.balance(now_us), True
                        bucket = Bucket(Cause.PROVISIONED, capacity, settings.burst_us)
                        bucket.set_balance(balance, now_us)
            minute += 1
            scaler.add_minute(served)
            if decision := scaler.decide(capacity, now_us):
                due_us = now_us + settings.scaling_alarm_us + settings.scaling_apply_us
                if decision[1] > capacity or due_us >= scaler.blocked_us:
                    due_us += self._splitting_us(access, decision[1])
                    scaler.pending = Activity(None, None, decision[1], "", now_us, due_us)
        if capacity >= task.lasting:
            self.means[access] = unit_us / (end_us - start_us)

    def _run_schedules(self, access: Access, scaler: Scaler, capacity: int, now_us: int) -> None:
        scaler.run_schedules(now_us)
        if scaler.pending and scaler.clamp(scaler.pending.units) != scaler.pending.units:
            scaler.pending = None
        if (units := scaler.clamp(capacity)) != capacity:
            due_us = now_us + self._settings.scaling_apply_us + self._splitting_us(access, units)
            scaler.pending = scaler.into_range(capacity, now_us, due_us)

    def _splitting_us(self, access: Access, units: int) -> int:
        if units <= self._throughput.of(access).warm:
            return 0
        splits = self._throughput.changed(access, warm=units).partitions() > self._partitions
        return self._settings.control_split_us * (splits and self._settings.real_delays)

    def _apply(self, access: Access, scaler: Scaler, activity: Activity) -> bool:
        """Makes a change that is due. Returns False if it is a decrease, and none is left."""
        before, now_us, scaler.pending = self._throughput, activity.end_us, None
        after = before.changed(access, provisioned=activity.units)
        if activity.units < (before.of(access).provisioned or 0):
            if (allowed_us := self._history.next_decrease_us(now_us)) > now_us:
                scaler.blocked_us = allowed_us
                return False
            self._history.note(before, after, now_us)
        elif activity.units > before.of(access).warm:
            after = after.warmed()
            while self._partitions < after.partitions():
                self._partitions *= 2
        self._throughput, scaler.minutes = after, []
        return True
