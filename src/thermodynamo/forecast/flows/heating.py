"""Shows the model where a step's demand fell, as single requests do in the engine.

Demand by the second and by key is noted only near the end, from `recent_us`, since
only the final state shows it.
"""

from random import Random

from thermodynamo.capacity.access import WRITE, Access
from thermodynamo.capacity.indexes.backlog import Backlog
from thermodynamo.capacity.indexes.outflow import Outflow
from thermodynamo.capacity.partitions.heat import PEAK_WINDOW_S, DemandMeter, HotKeys
from thermodynamo.capacity.partitions.partition_map import Partition
from thermodynamo.capacity.partitions.traffic_sample import FIRST_STRIDE
from thermodynamo.capacity.resource import Resource
from thermodynamo.forecast.flows.admission import StepDemand, summed
from thermodynamo.forecast.flows.senders import Placement, Sender
from thermodynamo.forecast.flows.spread import LATER, Span
from thermodynamo.quantities.durations import MINUTE_US, SECOND_US

_HITS_FOR_A_SPLIT = 128
_FADED_US = 30 * MINUTE_US  # By then, demand on a key is forgotten.
_MOST_HITS = 32  # For one source, partition and step.


def heat_table(
    resource: Resource,
    access: Access,
    pairs: list[tuple[Sender, StepDemand]],
    served: dict[Partition, float],
    span: Span,
    random: Random,
    recent_us: int,
) -> None:
    placed = []
    for sender, demand in pairs:
        if sender.source.operation != "scan":
            placed.append((sender.placement, demand.units * sum(demand.wanted.values())))
            continue
        weight = (
            demand.units / resource.partition_cap(access) * _hits_per_s(resource) * FIRST_STRIDE
        )
        for partition in demand.wanted:
            partition.sample.scanned += demand.accepted_in(partition) * weight
    _heat(resource, access, placed, served, span, random, recent_us)


def heat_index(
    backlog: Backlog,
    placed: list[tuple[Placement, float]],
    accepted: dict[Partition, float],
    span: Span,
    random: Random,
    recent_us: int,
) -> None:
    most = Outflow(backlog.index, (), *span).shared
    served = {p: min(most, units + backlog.units_in.get(p, 0)) for p, units in accepted.items()}
    _heat(backlog.index, WRITE, placed, served, span, random, recent_us)


def _heat(
    resource: Resource,
    access: Access,
    placed: list[tuple[Placement, float]],
    served: dict[Partition, float],
    span: Span,
    random: Random,
    recent_us: int,
) -> None:
    seconds, cap = (span[1] - span[0]) / SECOND_US, resource.partition_cap(access)
    shares = [(each.now.shares(resource.partitions), units) for each, units in placed]
    if span[1] > recent_us - _FADED_US:
        _note_keys(resource.lanes[access].hot_keys, placed, span)
    for partition, load in summed(shares).items() if span[1] > recent_us else ():
        _meter(partition.lanes[access].demand, load / seconds, max(span[0], recent_us), span[1])

    # Only a partition that may be found hot needs to know its keys.
    warm_units = resource.settings.split_threshold * cap * seconds * 0.9
    for partition in [each for each, units in served.items() if units >= warm_units]:
        if not (load := sum(units * each.get(partition, 0.0) for each, units in shares)):
            continue
        hits = []
        for placement, units in placed:
            share = placement.now.shares(resource.partitions).get(partition, 0.0)
            if share:
                # The sample's size depends on the weight, so that is kept within what can pass.
                due = units * share / max(cap, load / seconds) * _hits_per_s(resource)
                count = max(1, min(_MOST_HITS, round(due)))
                offset = random.random()
                fractions = ((n + offset) / count for n in range(count))
                stop = resource.partitions.stop(partition)
                keys = placement.now.keys(partition.start, stop, fractions, LATER, span)
                hits += [
                    (collection, sort, FIRST_STRIDE * due / count) for collection, sort, _ in keys
                ]
        random.shuffle(hits)
        for collection, sort, weight in hits:
            spot = collection if resource.grain == "item-collection" else collection + sort
            partition.sample.add(spot, collection, weight)


def _note_keys(hot_keys: HotKeys, placed: list[tuple[Placement, float]], span: Span) -> None:
    part = min(1, PEAK_WINDOW_S * SECOND_US / (span[1] - span[0]))  # Earlier demand has faded.
    for placement, units in placed:
        for collection, share in placement.hottest:
            hot_keys.add(collection, units * part * share, span[1] - 1)
        named = sum(share for _, share in placement.hottest)
        hot_keys.add_unnamed(units * part * (1 - named), span[1] - 1)


def _hits_per_s(resource: Resource) -> float:
    """From a partition that is at its cap."""
    return _HITS_FOR_A_SPLIT * SECOND_US / resource.settings.split_after_us


def _meter(meter: DemandMeter, units_per_s: float, from_us: int, to_us: int) -> None:
    while from_us < to_us:
        next_us = min(to_us, (from_us // SECOND_US + 1) * SECOND_US)
        meter.add(units_per_s * (next_us - from_us) / SECOND_US, from_us)
        from_us = next_us
