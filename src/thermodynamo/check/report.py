"""All that `check` has to say, as it prints it under `--json`."""

from collections.abc import Iterator, Sequence
from math import ceil, inf

from msgspec import to_builtins

from thermodynamo.capacity.access import ACCESSES, READ, WRITE, Access
from thermodynamo.capacity.prices import Prices, price_notes, priced_region
from thermodynamo.check.assessment import Assessment, monthly_storage_usd
from thermodynamo.check.flaws import Flaw, rate_flaws
from thermodynamo.check.forecasts import Climb
from thermodynamo.check.ignoring import Ignored
from thermodynamo.check.limits import DesignLimit
from thermodynamo.check.sampling.history import KEPT_KEYS
from thermodynamo.check.sampling.ordering import is_grouped
from thermodynamo.check.scheduled import schedule_notes
from thermodynamo.check.sizes import collection_flaws, projection_flaws
from thermodynamo.files.declared import DeclaredTable
from thermodynamo.findings.finding import Finding, rank
from thermodynamo.fixes.pricing import MonthlyCost
from thermodynamo.items.keys import decode_part
from thermodynamo.json_types import Json
from thermodynamo.quantities.numbers import counted
from thermodynamo.quantities.sizes import format_size, rough_size

_HOT_KEYS = 5
_SMALL_SAMPLE = 1000


def report(
    assessments: list[Assessment], ignored: Sequence[Ignored] = (), *, fixes: bool = True
) -> Json:
    flaws = sorted((f for it in assessments for f in _flaws(it)), key=lambda f: rank(f.finding))
    accepted = [f.finding for f in flaws if any(each.matches(f.finding) for each in ignored)]
    unaccepted = [each for each in flaws if each.finding not in accepted]
    if fixes and (fixable := [each for each in unaccepted if each.problem or each.saving]):
        from thermodynamo.check.advice import Adviser  # A sound design need not wait for it.

        adviser = Adviser(assessments)
        for flaw in fixable:
            adviser.advise(flaw)
    declared = {it.table.name: it.sample.declared for it in assessments}

    def placed(finding: Finding) -> Json:
        return {**to_builtins(finding), **_place(declared[finding.table], finding.index)}

    return {
        "tables": {it.table.name: _table(it) for it in assessments},
        "findings": [placed(each.finding) for each in unaccepted],
        "accepted": list(map(placed, accepted)),
        "unmatched_ignores": [e.text for e in ignored if not any(map(e.matches, accepted))],
    }


def _flaws(it: Assessment) -> Iterator[Flaw]:
    for find in (rate_flaws, collection_flaws, projection_flaws):
        yield from find(it)
    if gaps := it.sample.declared.gaps:
        name = it.table.name
        said = " ".join([f"{name} could not be read whole, so its figures may be wrong.", *gaps])
        finding = Finding(code="unresolved", severity="warning", table=name, message=said, fixes=[])
        yield Flaw(finding, it.own(WRITE))


def _place(table: DeclaredTable, index: str | None) -> Json:
    return {"file": str(table.path), "line": table.lines.get(index) or table.lines.get(None, 1)}


def _table(it: Assessment) -> Json:
    declared = it.sample.declared
    return {
        **_place(declared, None),
        "billing_mode": "PAY_PER_REQUEST" if it.table.on_demand else "PROVISIONED",
        **_figures(it.tightest[WRITE], it.own(READ)),
        **_waits({a: it.forecasts.climb(it.limits(a), it.tightest[a].rate) for a in ACCESSES}),
        "write_units_per_item": round(it.sample.all_units_per_write(), 3),
        "stated_per_second": it.stated,
        "monthly_cost_usd": _cost(it.cost(it.held)),
        "monthly_storage_usd": round(monthly_storage_usd(it.table), 2),
        "price_region": priced_region(it.table),
        "indexes": {each.name: _index(it, each) for each in it.reads[1:]},
        "notes": [*(n for n in declared.notes if n not in declared.gaps), *_notes(it)],
    }


def _index(it: Assessment, reads: DesignLimit) -> Json:
    writes, local = next(e for e in it.writes if e.index == reads.owner), reads.owner is None
    return {
        "local": local,
        **_figures(writes, reads),
        **_waits({each.access: it.forecasts.climb([each], each.rate) for each in (reads, writes)}),
        "write_units_per_item": round(it.sample.units_each(reads.index, WRITE), 3),
        "stated_per_second": {READ: it.index_reads[reads.name]} if reads in it.held else {},
        "monthly_cost_usd": None if local else _cost(it.cost([writes, reads])),
    }


def _waits(climbs: dict[Access, Climb | None]) -> Json:
    return {
        "seconds_to_split": {a: ceil(c.split_s) if c else None for a, c in climbs.items()},
        "seconds_to_scale": {a: ceil(c.scale_s) if c else None for a, c in climbs.items()},
    }


def _figures(writes: DesignLimit, reads: DesignLimit) -> Json:
    profile = reads.crowds.profile
    total, hottest = profile.total, profile.collections.ranked()[:_HOT_KEYS]
    return {
        "max_writes_per_second": _rate(writes.rate),
        "max_reads_per_second": _rate(reads.rate),
        "limited_by": _cause(writes),
        "reads_limited_by": _cause(reads),
        "items": total.items,
        "mean_item_bytes": total.mean_bytes or None,
        "partition_keys": min(profile.distinct.count, total.items),
        "hot_keys": [
            {
                "key": decode_part(profile.key.partition, collection)[0],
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


def _cause(limit: DesignLimit) -> Json:
    crowd = limit.worst if limit.key_rate < limit.capacity_rate else None
    return {
        "cause": "key" if crowd else limit.ceiling.kind,
        # A local index has no capacity but its table's.
        "index": limit.index if crowd else limit.owner,
        "units_per_second": limit.cap if crowd else limit.ceiling.units_per_s,
        "key": crowd.key if crowd else None,
        "share": round(crowd.share, 6) if crowd else None,
        "obstacle": crowd.obstacle if crowd else None,
    }


def _cost(cost: MonthlyCost | None) -> Json | None:
    return cost and {name: round(usd, 2) for name, usd in cost._asdict().items()}


def _notes(it: Assessment) -> Iterator[str]:
    sample, own = it.sample, it.sample.profiles[None]
    items, size_bytes = it.table.contents()
    if items:
        partitions = it.table.resources[None].partitions(sample.settings.partition_max_bytes)
        yield (
            f"It holds {items:,} items, of {rough_size(size_bytes)}, which take "
            f"{counted(partitions, 'partition')}. Storage, indexes and "
            f"replicas included, costs ${monthly_storage_usd(it.table):,.2f} a month."
        )
    if items or it.stated:
        yield from price_notes([it.table], Prices())
    yield from schedule_notes(it.table, it.highest)
    if not sample.items:
        size = format_size(sample.assumed_bytes()) + ", the table's mean," * bool(
            items and size_bytes
        )
        yield (
            f"With no items, this assumes evenly spread keys, and items of "
            f"{size} that are in every index. A sample (--items) would "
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
    if not sample.history.is_exact:
        yield f"Past {KEPT_KEYS:,} keys, what overwrites cost is estimated, to about 2%."
    for name, index in it.table.indexes.items():
        if not sample.profiles[name].total.items:
            names = " and ".join(each.name for each in index.key.attributes)
            yield f"No item has {names}, so the sample says nothing of {name}."
