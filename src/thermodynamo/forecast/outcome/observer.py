"""Gathers the evidence for findings as a run goes, the same way however it is played."""

from collections import Counter, defaultdict
from copy import copy

from thermodynamo.capacity.access import WRITE, Access
from thermodynamo.capacity.indexes.backlog import Backlog
from thermodynamo.forecast.outcome.evidence import Arrears, Evidence, indivisible
from thermodynamo.forecast.outcome.loads import Demand, Supply, note_load
from thermodynamo.forecast.workload.footprint import Footprint
from thermodynamo.forecast.workload.scenario import Function, Scenario, Source, Stop, Traffic
from thermodynamo.forecast.world import Tally, World
from thermodynamo.quantities.durations import SECOND_US, format_duration

_Lane = tuple[str, str | None, Access]  # Table, index and access.
_MOST_CORNERS = 2000


class Observer:
    def __init__(self, scenario: Scenario, world: World) -> None:
        self._scenario = scenario
        self._world = world
        self._sources: dict[str, Source] = {**scenario.traffic, **scenario.functions}
        self._footprints = {
            n: Footprint(s, scenario.tables[s.table]) for n, s in self._sources.items()
        }
        self._before = {name: Tally() for name in self._sources}
        self._planned = {name: each.items for name, each in scenario.functions.items()} | {
            name: each.items_between(0, scenario.duration_us)
            for name, each in scenario.traffic.items()
        }
        stops = (each for each in reversed(scenario.actions) if isinstance(each, Stop))
        self._stops_us = {each.source: each.at_us for each in stops}
        self._supplies: dict[_Lane, Supply] = {}  # At the last look.
        self._seen_us = self._start_us = scenario.start_us
        self._current_us: dict[tuple[str, str], int] = {}  # When each index was last up to date.
        self.evidence = {
            table: {
                name: Evidence(
                    name,
                    each.resource.throughput.on_demand,
                    len(each.resource.partitions),
                    indivisible=indivisible(each.resource.grain, bool(spec.key(name).sort)),
                )
                for name, each in world.model(table).governors.items()
            }
            for table, spec in scenario.tables.items()
        }

    def times_us(self) -> set[int]:
        """When to look besides at samples, which would average a short rush away."""
        corners = {
            time_us
            for each in self._scenario.traffic.values()
            for time_us in (each.start_us, each.end_us, *(at_us for at_us, _ in each.rate.points))
            if 0 < time_us < self._scenario.duration_us
        }
        return corners if len(corners) <= _MOST_CORNERS else set()

    def look(self, now_us: int) -> None:
        since_us, self._seen_us = self._seen_us, now_us
        seconds = (now_us - since_us) / SECOND_US
        demands: dict[_Lane, list[Demand]] = defaultdict(list)
        for name, source in self._sources.items():
            tally, footprint = self._world.tallies[name], self._footprints[name]
            items = self._wanted(source, since_us - self._start_us, now_us - self._start_us)
            self._before[name] = copy(tally)
            if not (items and seconds):
                continue
            new, many = footprint.new_share(tally.accepted, 1), self._planned[name]
            lane = (source.table, footprint.index_name, footprint.access)
            demands[lane].append(
                Demand(source, footprint.key[0], items / seconds, footprint.units(new), many)
            )
            for each in footprint.entries:
                units = each.units * each.writes(new)
                if units and not each.index.local:
                    lane = (source.table, each.index.name, WRITE)
                    demands[lane].append(
                        Demand(
                            source,
                            self._scenario.tables[source.table].key_names(each.index.name)[0],
                            items / seconds,
                            units,
                            many,
                        )
                    )
        for table, by_name in self.evidence.items():
            model = self._world.model(table)
            for index, governor in model.governors.items():
                seen = by_name[index]
                for access, load in seen.loads.items():
                    lane, supply = (table, index, access), Supply.of(governor, access)
                    had, self._supplies[lane] = self._supplies.get(lane, supply), supply
                    note_load(load, governor.resource, access, had, demands.get(lane, []))
                seen.throttles = Counter(governor.resource.throttles)
                obstacles = (heat.obstacle for heat in governor.splitter.hot.values())
                seen.obstacle = next(filter(None, obstacles), seen.obstacle)
                if governor.backlog is not None and index is not None:
                    self._note_backlog(table, index, governor.backlog, now_us)

    def _wanted(self, source: Source, from_us: int, to_us: int) -> float:
        if isinstance(source, Traffic):  # By its rate, since batches come in lumps.
            return source.items_between(from_us, min(to_us, self._stops_us.get(source.name, to_us)))
        assert isinstance(source, Function)
        # An invocation is given its whole share at once, but asks only as fast as it can write.
        now, before = self._world.tallies[source.name], self._before[source.name]
        offered = now.offered - before.offered
        in_hand = max(offered, before.concurrency * source.items_per_invocation)
        speed = source.top_speed(self._scenario.settings)
        return min(in_hand, (now.busy_seconds - before.busy_seconds) * speed)

    def _note_backlog(self, table: str, name: str, backlog: Backlog, now_us: int) -> None:
        seen = self.evidence[table][name]
        seen.lag_seconds = max(seen.lag_seconds, backlog.lag_us(now_us) / SECOND_US)
        if not backlog.entries:
            self._current_us[table, name] = now_us
        elif backlog.units and (seen.arrears is None or backlog.entries >= seen.arrears.entries):
            model = self._world.model(table)
            seen.arrears = Arrears.of(backlog, len(model.backlogs), now_us)
            since_us = self._current_us.get((table, name), self._start_us)
            seen.restore_to = format_duration((since_us - self._start_us) // SECOND_US)

    def finish(self) -> dict[str, list[Evidence]]:
        for table, by_name in self.evidence.items():
            for name, source in self._sources.items():
                tally, footprint = self._world.tallies[name], self._footprints[name]
                if source.table == table and round(tally.failed + tally.errors):
                    # Any index's back-pressure may be what a write failed on.
                    names = by_name if footprint.access == WRITE else [footprint.index_name]
                    for each in names:
                        by_name[each].loads[footprint.access].failed = True
        return {table: list(by_name.values()) for table, by_name in self.evidence.items()}
