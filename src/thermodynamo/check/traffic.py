"""Turns a sample into a scenario's traffic."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import ceil, floor, isclose

from msgspec.structs import replace

from thermodynamo.capacity.access import WRITE
from thermodynamo.capacity.description import TableDescription
from thermodynamo.capacity.units import READ_UNIT_BYTES, WRITE_UNIT_BYTES, read_units, write_units
from thermodynamo.check.key_values import crowded_values
from thermodynamo.check.limits import DesignLimit
from thermodynamo.check.sampling.sample import Sample
from thermodynamo.check.sampling.sketches import Tally
from thermodynamo.forecast.workload.population import Population
from thermodynamo.forecast.workload.rates import Rate
from thermodynamo.forecast.workload.scenario import Traffic, Unique

_FREE_UNITS = 1e-6  # A write must go through the table, even where only an index is in question.
_MOST_SHAPES = 4
_SAME_UNITS = 0.005
_STEADY_S = 3600  # By then, keys that repeat have mostly been written once.


def measured_traffic(limits: Sequence[DesignLimit], rate: float) -> Traffic:
    """One steady stream that takes the measured units from each of these limits, and no other."""
    units = {each.owner: each.units_each for each in limits if each.units_each}
    if limits[0].access == WRITE:
        units = {None: _FREE_UNITS} | units
    return replace(_stream(limits, [each.index for each in limits], rate), units=units)


def sample_traffic(
    sample: Sample, limits: Sequence[DesignLimit], rate: float, most: int
) -> list[Traffic]:
    """The same load as `measured_traffic`, in at most `most` streams.

    Where item sizes can give those units it uses sizes, which `simulate --exact` can play.
    """
    measured, total = measured_traffic(limits, rate), limits[0].crowds.profile.total
    usual = sample.assumed_bytes(None if limits[0].access == WRITE else limits[0].index)
    assumed = Tally(1, write_units(usual), read_units(usual, consistent=False), usual)
    if limits[0].access == WRITE:
        shapes = sample.shapes or {tuple(sample.table.indexes): assumed}
        commonest = sorted(shapes.items(), key=lambda each: -each[1].items)[:_MOST_SHAPES]
        items = sum(tally.items for _, tally in commonest)
        sized = [
            replace(_stream(limits, indexes, rate * share * tally.items / items), item_bytes=size)
            for indexes, tally in commonest
            for size, share in _sizes(tally, tally.write_units / tally.items, WRITE_UNIT_BYTES)
        ]
    else:
        units = limits[0].units_each / read_units(READ_UNIT_BYTES, consistent=False)
        sized = [
            replace(_stream(limits, [limits[0].index], rate * share), item_bytes=size)
            for size, share in _sizes(total if total.items else assumed, units, READ_UNIT_BYTES)
        ]
    table = with_entry_sizes(sample)
    given, wanted = _units_per_s(sized, table), _units_per_s([measured], table)
    if len(sized) <= most and all(
        isclose(given[n], wanted[n], rel_tol=_SAME_UNITS) for n in wanted
    ):
        return sized
    return [replace(measured, item_bytes=total.mean_bytes or usual)]


def with_entry_sizes(sample: Sample) -> TableDescription:
    """The table, with the mean size of an entry for each index that projects some attributes."""
    sizes = {
        name: sample.profiles[name].total.mean_bytes or sample.assumed_bytes(name)
        for name, index in sample.table.indexes.items()
        if index.projection == "INCLUDE"
    }
    return replace(sample.table, entry_bytes=sizes)


def _stream(limits: Sequence[DesignLimit], indexes: Iterable[str | None], rate: float) -> Traffic:
    """Its items have values for the table's key, and for those of `indexes`."""
    first, crowded = limits[0], crowded_values(limits, rate)
    names = (name for each in (None, *indexes) for name in first.table.key_names(each))
    writes = first.access == WRITE
    return Traffic(
        name=first.table.name,
        table=first.table.name,
        operation="put" if writes else "query" if first.index else "get",
        index=None if writes else first.index,
        item_bytes=1,
        values={name: crowded.get(name, Unique()) for name in names},
        rate=Rate.steps([(0, rate)]),
    )


def _sizes(tally: Tally, units: float, unit_bytes: int) -> list[tuple[int, float]]:
    """One or two sizes near the mean, with their shares, which on average cost `units`."""
    return [
        (max((each - 1) * unit_bytes + 1, min(each * unit_bytes, tally.mean_bytes)), share)
        for each, share in [(floor(units), 1 - units % 1), (ceil(units), units % 1)]
        if share
    ]


def _units_per_s(streams: list[Traffic], table: TableDescription) -> dict[str | None, float]:
    """What a forecast charges the table and each global index for some streams."""
    units: dict[str | None, float] = defaultdict(float)
    for stream in streams:
        population, rate = Population(table, [stream]), stream.rate.constant_at(0) or 0
        population.record({stream.name: rate * _STEADY_S}, 0)
        population.expect({stream.name: 1}, 0)
        cost = population.cost(stream.name)
        for index, each in cost.units_by_index().items():
            units[index] += rate * each
    return units
