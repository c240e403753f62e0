"""Rules on what indexes store: projections that cost, and item collections that fill."""

from collections.abc import Iterator
from math import ceil

from thermodynamo.capacity.access import WRITE
from thermodynamo.check.assessment import Assessment
from thermodynamo.check.flaws import Flaw
from thermodynamo.findings.finding import Finding, Severity
from thermodynamo.findings.wording import spelled_key
from thermodynamo.fixes.capacity_changes import SetCapacity
from thermodynamo.fixes.change import ScenarioChange
from thermodynamo.fixes.index_changes import MakeIndexesGlobal, NarrowProjection
from thermodynamo.fixes.search.repairs import with_headroom
from thermodynamo.items.keys import decode_part
from thermodynamo.quantities.durations import DAY_US, SECOND_US, rough_duration
from thermodynamo.quantities.numbers import figure
from thermodynamo.quantities.sizes import format_size

_NEARLY_FULL = 0.5
_SOON_S = 365 * DAY_US / SECOND_US
_MULTIPLIED = 2


def projection_flaws(it: Assessment) -> Iterator[Flaw]:
    sample, table, whole = it.sample, it.table.name, it.sample.all_units_per_write()
    profiles = [each.crowds.profile for each in it.reads[1:]]
    savings = [(e.total.write_units - e.keys_only_units) / (sample.items or 1) for e in profiles]
    severity: Severity = "warning" if whole >= _MULTIPLIED * (whole - sum(savings)) else "note"
    for index, profile, saved in zip(it.reads[1:], profiles, savings, strict=True):
        if not saved or profile.total.write_units < _MULTIPLIED * profile.keys_only_units:
            continue
        units = sample.units_each(index.index, WRITE)
        message = (
            f"What {index.name} projects makes it take {figure(units)} of the {figure(whole)} "
            f"write units that an item costs. Its keys alone would take {figure(units - saved)}."
        )
        changes: list[ScenarioChange] = [
            NarrowProjection(table, index.index, units / (units - saved))
        ]
        # Provisioned units cost the same until they are given up.
        writes = next(each for each in it.writes if each.index == index.owner)
        needed = with_headroom(ceil(it.target(writes).rate * (writes.units_each - saved)))
        if needed < (writes.allowance.provisioned or 0):
            changes.append(SetCapacity(table, index.owner, WRITE, needed))
        finding = Finding(
            code="projection-cost",
            severity=severity,
            table=table,
            index=index.index,
            access=WRITE,
            message=message,
            fixes=[],
        )
        members = {"write_units": round(whole - saved, 3)}
        yield Flaw(finding, writes, saving=("narrow-projection", tuple(changes)), members=members)


def collection_flaws(it: Assessment) -> Iterator[Flaw]:
    sample, most, own = it.sample, it.sample.settings.partition_max_bytes, it.own(WRITE)
    if not it.table.local_indexes:
        return
    table, names = it.table.name, " and ".join(it.table.local_indexes)
    said = f"Because of {names}, one partition key's items stay in one partition"
    if not sample.items:
        said += (
            f": at most {format_size(most)}, and {figure(own.rate_with(1))} writes a second. "
            "A sample would show whether any key comes near."
        )
        code = "lsi-blocks-split"
        yield Flaw(Finding(code=code, severity="note", table=table, message=said, fixes=[]), own)
        return
    collections = sample.profiles[None].collections.ranked()
    collection, tally = max(collections, key=lambda each: each[1].size_bytes)
    key, size = decode_part(it.table.key().partition, collection)[0], tally.size_bytes
    said += (
        f", and writes are refused at {format_size(most)}. In the sample, {spelled_key(key)} has "
        f"{size:,} bytes, {size / most:.0%} of that."
    )
    severity: Severity | None = "warning" if size >= _NEARLY_FULL * most else None
    bytes_per_s = it.stated.get(WRITE, 0) * size / sample.items
    if size > most:
        severity = "error"
    elif any(each.key == key for each in own.crowds.keys) and most - size < bytes_per_s * _SOON_S:
        severity = severity or ("note" if it.table.ttl_attribute else "warning")
        said += (
            f" At {it.target(own).spelled(WRITE)} it is full in "
            f"{rough_duration((most - size) / bytes_per_s)}, unless items "
            f"{'expire sooner' if it.table.ttl_attribute else 'are deleted'}."
        )
    if severity:
        finding = Finding(
            code="lsi-size", severity=severity, table=table, key=key, message=said, fixes=[]
        )
        yield Flaw(finding, own, saving=("use-global-index", (MakeIndexesGlobal(table, None),)))
