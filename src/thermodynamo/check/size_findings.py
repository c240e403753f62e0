"""Findings on what indexes store: projections that cost, and item collections that fill."""

from collections.abc import Iterator

from thermodynamo.capacity.access import WRITE
from thermodynamo.check.assessment import Assessment, monthly_cost
from thermodynamo.findings.finding import Finding, Severity, fix
from thermodynamo.findings.wording import spelled_key
from thermodynamo.items.keys import decode_part
from thermodynamo.quantities.durations import DAY_US, SECOND_US, rough_duration
from thermodynamo.quantities.numbers import figure
from thermodynamo.quantities.sizes import format_size

_NEARLY_FULL = 0.5
_SOON_S = 365 * DAY_US / SECOND_US
_MULTIPLIED = 2


def projection_findings(it: Assessment) -> Iterator[Finding]:
    sample = it.sample
    profiles = [sample.profiles[part.name] for part in it.design.indexes]
    savings = [(each.total.write_units - each.keys_only_units) for each in profiles]
    if not any(savings):
        return
    whole = sample.all_units_per_write()
    multiplied = whole >= _MULTIPLIED * (whole - sum(savings) / sample.items)
    severity: Severity = "warning" if multiplied else "note"
    for profile, saving, limit in zip(profiles, savings, it.reads[1:], strict=True):
        if not saving or profile.total.write_units < _MULTIPLIED * profile.keys_only_units:
            continue
        units, saved = profile.total.write_units / sample.items, saving / sample.items
        message = (
            f"What {profile.part.name} projects makes it take {figure(units)} of the "
            f"{figure(whole)} write units that an item costs. Its keys alone would take "
            f"{figure(units - saved)}."
        )
        effect = f"an item costs {figure(whole - saved)} write units"
        if WRITE in it.stated:
            cost = monthly_cost(WRITE, saved * it.stated[WRITE])
            on_demand = it.design.base.resource.throughput.on_demand
            effect += f", ${cost.on_demand if on_demand else cost.provisioned:,.2f} less a month"
        effect += "; other attributes must then be read from the table"
        narrowed = fix("narrow-projection", effect, write_units=round(whole - saved, 3))
        finding = it.finding("projection-cost", severity, message, [narrowed], limit)
        finding.access = WRITE
        yield finding


def collection_findings(it: Assessment) -> Iterator[Finding]:
    design, profile = it.design, it.sample.profiles[None]
    if not design.local_indexes:
        return
    most, own = design.settings.partition_max_bytes, it.own(WRITE)
    names = " and ".join(each.name for each in design.local_indexes)
    rule = f"Because of {names}, one partition key's items stay in one partition"
    fixes = [fix("use-global-index", f"lifts the limit of {format_size(most)} a key")]
    if not it.sample.items:
        message = (
            f"{rule}: at most {format_size(most)}, and {figure(own.rate_with(1))} writes a second. "
            "A sample would show whether any key comes near."
        )
        yield it.finding("lsi-blocks-split", "note", message, fixes)
        return
    tallies = profile.collections.tallies
    collection, tally = max(tallies.items(), key=lambda each: each[1].size_bytes)
    key = decode_part(design.base.key.partition, collection)[0]
    message = (
        f"{rule}, and writes are refused at {format_size(most)}. In the sample, "
        f"{spelled_key(key)} has {tally.size_bytes:,} bytes, {tally.size_bytes / most:.0%} of that."
    )
    severity: Severity | None = "warning" if tally.size_bytes >= _NEARLY_FULL * most else None
    if tally.size_bytes > most:
        severity = "error"
    elif it.stated.get(WRITE) and any(crowd.key == key for crowd in own.crowds.keys):
        bytes_per_s = it.stated[WRITE] * tally.size_bytes / it.sample.items
        if (seconds := (most - tally.size_bytes) / bytes_per_s) < _SOON_S:
            expires = design.declared.ttl_attribute is not None
            severity = severity or ("note" if expires else "warning")
            message += (
                f" At {it.targets[WRITE]} it is full in {rough_duration(seconds)}, unless items "
                f"{'expire sooner' if expires else 'are deleted'}."
            )
    if severity:
        yield it.finding("lsi-size", severity, message, fixes, key=key)
