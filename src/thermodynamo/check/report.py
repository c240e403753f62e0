"""All that `check` has to say, as it prints it under `--json`."""

from collections.abc import Iterator
from math import ceil, inf
from typing import Any

from msgspec import to_builtins

from thermodynamo.capacity.access import READ, WRITE, Access
from thermodynamo.check.assessment import Assessment, Cost
from thermodynamo.check.capacity_findings import capacity_findings
from thermodynamo.check.design import Part
from thermodynamo.check.key_findings import key_findings
from thermodynamo.check.limits import Limit
from thermodynamo.check.ordering import is_grouped
from thermodynamo.check.sample import ASSUMED_ITEM_BYTES
from thermodynamo.check.size_findings import collection_findings, projection_findings
from thermodynamo.findings.finding import Finding, ranked
from thermodynamo.items.keys import decode_part
from thermodynamo.quantities.sizes import format_size

Json = dict[str, Any]

_HOT_KEYS = 5
_SMALL_SAMPLE = 1000


def report(assessments: list[Assessment]) -> Json:
    designs = {it.design.name: it.design for it in assessments}
    findings = ranked(finding for it in assessments for finding in _findings(it))
    return {
        "tables": {it.design.name: _table(it) for it in assessments},
        "findings": [
            to_builtins(each)
            | {
                "file": str(designs[each.table].declared.path),
                "line": designs[each.table].line_of(each.index),
            }
            for each in findings
        ],
    }


def _findings(it: Assessment) -> Iterator[Finding]:
    for find in (key_findings, capacity_findings, collection_findings, projection_findings):
        yield from find(it)
    if gaps := it.design.declared.gaps:
        message = f"{it.design.name} could not be read whole, so its figures may be wrong."
        yield it.finding("unresolved", "warning", " ".join([message, *gaps]))


def _table(it: Assessment) -> Json:
    design, sample = it.design, it.sample
    on_demand = design.base.resource.throughput.on_demand
    return {
        "file": str(design.declared.path),
        "line": design.line_of(None),
        "billing_mode": "PAY_PER_REQUEST" if on_demand else "PROVISIONED",
        **_part(it, design.base, it.tightest[WRITE], it.own(READ)),
        "seconds_to_split": {a: ceil(it.seconds_to(a, it.tightest[a].rate)[0]) for a in it.targets},
        "seconds_to_scale": {a: ceil(it.seconds_to(a, it.tightest[a].rate)[1]) for a in it.targets},
        "write_units_per_item": round(sample.all_units_per_write(), 3),
        "stated_per_second": it.stated,
        "monthly_cost_usd": _cost(it.cost()),
        "indexes": {each.part.name: _index(it, each) for each in it.reads[1:]},
        "notes": [
            *(n for n in design.declared.notes if n not in design.declared.gaps),
            *_notes(it),
        ],
    }


def _index(it: Assessment, reads: Limit) -> Json:
    part = reads.part
    writes = next((each for each in it.writes if each.part is part), it.own(WRITE))
    limits: dict[Access, Limit] = {READ: reads, WRITE: writes}
    return {
        "local": part.local,
        **_part(it, part, writes, reads),
        "seconds_to_split": {a: ceil(e.splitting_seconds(e.rate)) for a, e in limits.items()},
        "seconds_to_scale": {a: ceil(e.scaling_seconds(e.rate)) for a, e in limits.items()},
        "write_units_per_item": round(it.sample.units_per_write(part), 3),
        "monthly_cost_usd": None if part.local else _cost(it.cost([writes])),
    }


def _part(it: Assessment, part: Part, writes: Limit, reads: Limit) -> Json:
    profile = it.sample.profiles[part.index_name]
    total, hottest = profile.total, profile.collections.ranked()[:_HOT_KEYS]
    return {
        "max_writes_per_second": _rate(writes.rate),
        "max_reads_per_second": _rate(reads.rate),
        "limited_by": _cause(writes),
        "reads_limited_by": _cause(reads),
        "items": total.items,
        "mean_item_bytes": round(total.size_bytes / total.items) if total.items else None,
        "partition_keys": min(profile.distinct.count, total.items),
        "hot_keys": [
            {
                "key": decode_part(part.key.partition, collection)[0],
                "share": round(tally.write_units / total.write_units, 6),
                "items": tally.items,
            }
            for collection, tally in hottest
            if tally.items > 1 and total.write_units
        ],
    }


def _rate(value: float) -> float | None:
    """None for an index that no item is in."""
    if value == inf:
        return None
    return round(value) if value >= 100 else round(value, 2)


def _cause(limit: Limit) -> Json:
    crowd = limit.worst if limit.cause == "key" else None
    return {
        "cause": limit.cause,
        # A local index has no capacity but its table's.
        "index": None if limit.part.local and not crowd else limit.part.index_name,
        "units_per_second": limit.cap if crowd else limit.ceiling.units_per_s,
        "key": crowd.key if crowd else None,
        "share": round(crowd.share, 6) if crowd else None,
        "obstacle": crowd.obstacle if crowd else None,
    }


def _cost(cost: Cost | None) -> Json | None:
    return cost and {name: round(usd, 2) for name, usd in cost._asdict().items()}


def _notes(it: Assessment) -> Iterator[str]:
    sample, own = it.sample, it.sample.profiles[None]
    if not sample.items:
        yield (
            f"With no items, this assumes evenly spread keys, and items of "
            f"{format_size(ASSUMED_ITEM_BYTES)} that are in every index. A sample (--items) would "
            "add hot keys, dates and rising sort keys, sparse indexes and real sizes."
        )
        return
    yield "The sample's shares stand in for the traffic's: each item counts as one write or read."
    if sample.items < _SMALL_SAMPLE:
        yield f"With under {_SMALL_SAMPLE:,} items, only a key with a large share can be found."
    if is_grouped(own) and 1 < own.distinct.count < min(_SMALL_SAMPLE, sample.items / 2):
        yield (
            f"Its items come in {own.distinct.count:,} groups by partition key. If that is the "
            "start of a Scan rather than the whole table, those keys look hotter than they are."
        )
    for part in it.design.indexes:
        if not sample.profiles[part.name].total.items:
            names = " and ".join(each.name for each in part.key.attributes)
            yield f"No item has {names}, so the sample says nothing of {part.name}."
