"""Rules on what indexes store: projections that cost, and item collections that fill."""

from collections.abc import Iterator

from thermodynamo.capacity.access import WRITE
from thermodynamo.check.assessment import Assessment
from thermodynamo.check.findings.problems import (
    CostlyProjection,
    DesignProblem,
    LargeCollection,
    WholeCollections,
)
from thermodynamo.findings.finding import Severity
from thermodynamo.items.keys import decode_part
from thermodynamo.quantities.durations import DAY_US, SECOND_US

_NEARLY_FULL = 0.5
_SOON_S = 365 * DAY_US / SECOND_US
_MULTIPLIED = 2


def projection_problems(it: Assessment) -> Iterator[DesignProblem]:
    sample, whole = it.sample, it.sample.all_units_per_write()
    profiles = [each.crowds.profile for each in it.reads[1:]]
    savings = [(e.total.write_units - e.keys_only_units) / (sample.items or 1) for e in profiles]
    severity: Severity = "warning" if whole >= _MULTIPLIED * (whole - sum(savings)) else "note"
    for limit, profile, saved in zip(it.reads[1:], profiles, savings, strict=True):
        if saved and profile.total.write_units >= _MULTIPLIED * profile.keys_only_units:
            units = sample.units_each(limit.index, WRITE)
            yield CostlyProjection("projection-cost", severity, limit, units, saved)


def collection_problems(it: Assessment) -> Iterator[DesignProblem]:
    sample, most = it.sample, it.sample.settings.partition_max_bytes
    if not it.table.local_indexes:
        return
    if not sample.items:
        yield WholeCollections("lsi-blocks-split", "note", None)
        return
    collections = sample.profiles[None].collections.ranked()
    collection, tally = max(collections, key=lambda each: each[1].size_bytes)
    key, size = decode_part(it.table.key().partition, collection)[0], tally.size_bytes
    severity: Severity | None = "warning" if size >= _NEARLY_FULL * most else None
    bytes_per_s, full_in_s = it.stated.get(WRITE, 0) * size / sample.items, None
    is_crowded = any(crowd.key == key for crowd in it.own(WRITE).crowds.keys)
    if size > most:
        severity = "error"
    elif is_crowded and most - size < bytes_per_s * _SOON_S:
        full_in_s = (most - size) / bytes_per_s
        severity = severity or ("note" if it.table.ttl_attribute else "warning")
    if severity:
        yield LargeCollection("lsi-size", severity, None, key, size, full_in_s)
