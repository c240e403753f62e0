"""Gathers the evidence for findings from a live table's model, and changes nothing in it."""

from collections import Counter

from msgspec.structs import replace

from thermodynamo.api.control.control import name_key
from thermodynamo.capacity.access import ACCESSES, READ, WRITE, Access
from thermodynamo.capacity.indexes.backlog import Backlog
from thermodynamo.capacity.partitions.heat import AVERAGE_WINDOW_S, PEAK_WINDOW_S
from thermodynamo.capacity.partitions.partition_map import Partition
from thermodynamo.capacity.partitions.split_points import Obstacle, alone, judge
from thermodynamo.capacity.state import burst_units, may_be_on_burst
from thermodynamo.engine.backups import point_in_time
from thermodynamo.engine.tables.table import Table
from thermodynamo.explain.demand import Demand, Rates
from thermodynamo.findings import what_if
from thermodynamo.forecast.outcome.evidence import (
    Arrears,
    Crowding,
    Evidence,
    KeyLoad,
    Load,
    indivisible,
)
from thermodynamo.items.key_bytes import after_prefix
from thermodynamo.quantities.durations import NEVER_US, SECOND_US, format_time

_KEYS_TRIED = 5
_LASTING_S = 5  # Shorter demand above capacity is what burst is for.
_HITS_TO_JUDGE = 60  # With fewer, random sort keys too often look ordered.


class Watch:
    """One table or global index, now."""

    def __init__(self, table: Table, index: str | None, now_us: int) -> None:
        self.index = index
        self.now_us = now_us
        self._table = table
        self._governor = table.model.governors[index]
        self.resource = self._governor.resource
        self._settings = self.resource.settings
        key = table.key if index is None else table.indexes[index].definition.key
        self._indivisible = indivisible(self.resource.grain, bool(key.sort))
        self._streaks = {
            reason: streak
            for reason, streak in self.resource.streaks.items()
            if now_us - streak.last_us < PEAK_WINDOW_S * SECOND_US
        }
        self.demands = {each: Demand(self.resource, each, now_us) for each in ACCESSES}

    def evidence(self) -> Evidence:
        seen = Evidence(
            self.index,
            self.resource.throughput.on_demand,
            len(self.resource.partitions),
            live=True,
            indivisible=self._indivisible,
            loads={access: self._load(access) for access in ACCESSES},
            throttles=Counter({reason: each.count for reason, each in self._streaks.items()}),
            lately=frozenset(
                reason for reason, each in self._streaks.items() if self._is_recent(each.last_us)
            ),
        )
        backlog = self._governor.backlog
        if self.index is not None and backlog is not None:
            seen.keys_only = self._table.indexes[self.index].definition.projection == "KEYS_ONLY"
            if backlog.entries or backlog.paused:
                self._note_backlog(seen, backlog)
        return seen

    def _is_recent(self, time_us: int) -> bool:
        return self.now_us - time_us < AVERAGE_WINDOW_S * SECOND_US

    def _note_backlog(self, seen: Evidence, backlog: Backlog) -> None:
        now_us, record = self.now_us, self._table.record.recovery
        asked, _ = self.demands[WRITE].steady()
        arrears = Arrears.of(backlog, len(self._table.model.backlogs), now_us, asked)
        seen.arrears = replace(arrears, blocking=backlog.is_blocking(now_us))
        if not backlog.entries:
            return
        seen.lag_seconds = backlog.lag_us(now_us) / SECOND_US
        since_us = min(backlog.began_us, now_us - backlog.lag_us(now_us))
        seen.behind_since = format_time(since_us)
        before_us = (since_us // SECOND_US - 1) * SECOND_US  # A restore keeps all of its second.
        if record is not None and before_us >= point_in_time.earliest_us(record, now_us):
            seen.restore_to = format_time(before_us)

    def cap(self, access: Access, rates: Rates) -> tuple[float, bool]:
        """A partition's cap, and whether it is that of consistent reads, as at the busiest."""
        consistent = True
        if access == READ and rates:
            buckets = max(rates, key=rates.__getitem__).lanes[READ].buckets
            consistent = buckets["leader"].ready_us() >= buckets["cap"].ready_us()
        return what_if.key_cap(access, consistent, self._settings), consistent

    def _load(self, access: Access) -> Load:
        resource, demand, now_us = self.resource, self.demands[access], self.now_us
        streaks = [each for reason, each in self._streaks.items() if reason.access == access]
        load = Load(capacity=resource.capacity(access), allowance=resource.throughput.of(access))
        load.failed = self._is_recent(self._table.model.throttled_us(resource, access))
        load.since = format_time(min(each.first_us for each in streaks)) if streaks else None
        load.current = bool(demand.recent)
        rates, load.units_each = demand.steady()
        cap, load.consistent = self.cap(access, rates)
        if not self._settings.adaptive_enabled and load.allowance.provisioned:
            cap = min(cap, load.capacity / len(resource.partitions))
        steadily = sum(rates.values()) > load.capacity or max(rates.values(), default=0) > cap
        pushed_back = self.index is not None and access != READ
        if streaks and not steadily and not (pushed_back and rates):
            # It was a spike, or it is over.
            rates, load.units_each = Demand(resource, access, now_us, PEAK_WINDOW_S).peak()
            load.current = load.failed
        cap, load.consistent = self.cap(access, rates)
        load.units_per_s = round(sum(rates.values()), 6)
        load.shortfall = load.units_per_s / load.capacity
        load.over_caps_units_per_s = sum(max(0, units - cap) for units in rates.values())
        if not self._settings.adaptive_enabled:
            load.evenly_units_per_s = max(rates.values(), default=0) * len(resource.partitions)
        if streaks and not pushed_back:
            limits = (b for p in resource.partitions for b in p.lanes[access].consistent_limits)
            load.overdrawn_s = max([0, *(b.ready_us() - now_us for b in limits)]) / SECOND_US
        scaler = self._governor.agenda.scalers.get(access)
        load.scaling_maximum = scaler.maximum if scaler and scaler.policy else None
        lasting = len(demand.recent) >= _LASTING_S and may_be_on_burst(resource, access, now_us)
        if lasting and (maximum := load.allowance.maximum):
            passing = load.units_per_s - load.over_caps_units_per_s
            excess = min(passing, what_if.on_demand_quota(self._settings)) - maximum
            if excess > 0:
                load.burst_lasts_s = burst_units(resource, access, now_us) / excess
        if load.shortfall > 1 and load.allowance.provisioned:
            burst, units = burst_units(resource, access, now_us), load.allowance.provisioned
            if lasting:
                load.burst_lasts_s = burst / (load.units_per_s - units)
            if scaler and scaler.policy and load.units_per_s <= scaler.maximum:
                load.scaled_in_s = what_if.scaling_seconds(
                    scaler, units, load.units_per_s, burst, self._settings, now_us
                )
        if load.over_caps_units_per_s:
            self._note_heat(load, access, rates, cap)
        return load

    def _note_heat(self, load: Load, access: Access, rates: Rates, cap: float) -> None:
        partition, obstacle = max(rates, key=rates.__getitem__), None
        for key, share in self.resource.lanes[access].hot_keys.latest(_KEYS_TRIED):
            holders = self.resource.partitions.between(key, after_prefix(key))
            busiest = max(holders, key=lambda each: rates.get(each, 0))
            units = min(share * load.units_per_s, sum(rates.get(each, 0) for each in holders))
            if rates.get(busiest, 0) > cap and units > min(cap, rates[busiest] / 2):
                named, partition = name_key(self._table, self.index, key), busiest
                used = sum(each in rates for each in holders)
                load.hottest = KeyLoad(named, units, units / load.units_per_s, used)
                obstacle = self._indivisible if units > cap else None
                break
        obstacle = obstacle or self._obstacle(partition, rates[partition], cap)
        # A partition is hot by what it serves, which too little capacity keeps down.
        heats = load.capacity >= self._settings.split_threshold * cap
        relieved_in_s = None
        if obstacle is None and heats and self._settings.split_enabled:
            later = what_if.doublings(rates[partition], cap) - 1
            each_s = what_if.doubling_seconds(self._settings)
            relieved_in_s = self._next_split_s(partition) + later * each_s
        load.crowding = Crowding(partition.name, rates[partition], obstacle, relieved_in_s)

    def _obstacle(self, partition: Partition, units_per_s: float, cap: float) -> Obstacle | None:
        """What the splitter has found, or will find when it has watched for long enough."""
        heat, sample = self._governor.splitter.hot.get(partition), partition.sample
        if heat is not None and heat.obstacle:
            return heat.obstacle
        if sample.scanned > sample.keyed:
            return "scan"
        grain = self.resource.grain
        if sample.hits and not sample.varied:
            return alone(grain)
        if len(sample.hits) < _HITS_TO_JUDGE:
            return None
        ((_, most),) = Counter(sample.hits).most_common(1)
        if units_per_s * most / len(sample.hits) > cap:
            return alone(grain)
        return judge(sample.hits, grain, True).obstacle

    def _next_split_s(self, partition: Partition) -> float:
        heat = self._governor.splitter.hot.get(partition)
        if heat is not None and heat.split_us < NEVER_US:
            return (heat.split_us - self.now_us) / SECOND_US
        hot_s = (self.now_us - heat.since_us) / SECOND_US if heat else 0
        watched_s = min(hot_s, self._settings.split_after_us / SECOND_US)
        return what_if.doubling_seconds(self._settings) - watched_s
