"""Ways to ask less of a live table, whose traffic is known by its measured units and keys."""

from collections import defaultdict

from msgspec.structs import replace

from thermodynamo.capacity.access import WRITE, Access
from thermodynamo.fixes.change import ScenarioChange
from thermodynamo.forecast.workload.scenario import READS, ObservedKeys, Scenario, Traffic


class _DemandChange(ScenarioChange, frozen=True):
    access: Access

    def _edit(self, traffic: Traffic, units: dict[str | None, float]) -> Traffic:
        raise NotImplementedError

    def apply(self, scenario: Scenario) -> Scenario:
        edited = {
            name: self._edit(each, each.units)
            for name, each in scenario.traffic.items()
            if each.units and self.index in each.units and self.index in each.observed
            if (each.operation not in READS) == (self.access == WRITE)
        }
        return replace(scenario, traffic=scenario.traffic | edited)


class RelieveHottestKey(_DemandChange, frozen=True):
    """Leaves the busiest partition key only this share of its units, as a cache does, or an index
    that skips its items."""

    kept: float

    def _edit(self, traffic: Traffic, units: dict[str | None, float]) -> Traffic:
        ranges, shares = (
            traffic.observed[self.index].ranges,
            defaultdict[bytes | None, float](float),
        )
        for each in ranges:
            shares[each.collection] += each.share if each.collection else 0
        hottest = max(shares, key=shares.__getitem__)
        left = 1 - shares[hottest] * (1 - self.kept)
        if hottest is None or left < 1e-6:
            return traffic
        kept = [(each, self.kept if each.collection == hottest else 1) for each in ranges]
        keys = ObservedKeys(tuple(replace(e, share=e.share * k / left) for e, k in kept if k))
        return replace(
            traffic,
            units=units | {self.index: units[self.index] * left},
            observed=traffic.observed | {self.index: keys},
        )


class LimitItemUnits(_DemandChange, frozen=True):
    """Makes items small enough that none costs the table, or an index, more than this."""

    units_each: float

    def _edit(self, traffic: Traffic, units: dict[str | None, float]) -> Traffic:
        return replace(traffic, units={n: min(each, self.units_each) for n, each in units.items()})

    def members(self) -> dict[str, object]:
        return {"units_each": self.units_each}
