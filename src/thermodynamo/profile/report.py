"""All that `profile` says of a recording, as JSON."""

from collections.abc import Iterator, Sequence

from msgspec import to_builtins
from msgspec.structs import replace

from thermodynamo.capacity.access import READ, WRITE
from thermodynamo.capacity.prices import Prices, price_notes
from thermodynamo.check.ignoring import Ignored
from thermodynamo.findings.finding import Finding, ranked
from thermodynamo.json_types import Json
from thermodynamo.profile.assumptions import CONSTANT
from thermodynamo.profile.baseline import PatternChange, changes_since, dearer_finding
from thermodynamo.profile.bottlenecks import bottlenecks
from thermodynamo.profile.load import PatternLoad, RecordedLoad
from thermodynamo.profile.waste import waste_findings
from thermodynamo.quantities.numbers import counted
from thermodynamo.simulate.report.summary import RunSummary

_MOST_LIMITS = 10
_MOST_VALUES = 10


def report(
    load: RecordedLoad,
    ignored: Sequence[Ignored] = (),
    baseline: RecordedLoad | None = None,
    scaled: RunSummary | None = None,
) -> Json:
    """`scaled` is the forecast of `--scale`."""
    traffic = load.traffic
    changes = changes_since(baseline, load) if baseline else []
    findings = ranked([*_findings(load, changes), *(scaled.result.findings if scaled else ())])
    accepted = [each for each in findings if any(rule.matches(each) for rule in ignored)]
    result = {
        "recording": {
            "calls": traffic.calls,
            "fixture_calls": traffic.fixture_calls,
            "rejected_calls": traffic.rejected_calls,
            "seconds": round(load.seconds, 6),
            "calls_per_second": _rounded(load.calls_per_s),
            "cut_off": traffic.warning is not None,
        },
        "patterns": [_pattern(each) for each in load.patterns],
        "keys": _keys(load),
        "ceiling": _ceiling(load),
        "findings": to_builtins([each for each in findings if each not in accepted]),
        "accepted": to_builtins(accepted),
        "unmatched_ignores": [e.text for e in ignored if not any(map(e.matches, findings))],
        "warnings": [traffic.warning] if traffic.warning else [],
        "notes": list(_notes(load)),
    }
    if baseline:
        result["baseline"] = {"changes": [_change(each) for each in changes]}
    if scaled:
        result["verdict"] = to_builtins(scaled.verdict)
        sure = scaled.result.certainty
        result["verdict"]["certainty"] = sure and sure.as_json() | {"summary": scaled.certainty}
        result["outcome"], result["remedy"] = scaled.result.totals, scaled.result.remedy
    return result


def _findings(load: RecordedLoad, changes: list[PatternChange]) -> Iterator[Finding]:
    new = {each.latest.name for each in changes if each.kind == "new"}
    for each in waste_findings(load):
        if each.code == "scan" and each.pattern in new:
            each = replace(each, severity="error", message=f"A new scan. {each.message}")
        yield each
    for kind, before, after in changes:
        if kind == "dearer" and before and after:
            yield dearer_finding(before, after)


def _pattern(it: PatternLoad) -> Json:
    pattern = it.pattern
    return {
        "name": it.name,
        "title": it.title,
        "operation": pattern.id.operation,
        "kind": pattern.id.kind,
        "table": pattern.id.table,
        "index": pattern.id.index,
        "key": it.key,
        "filter": pattern.id.filter,
        "calls": pattern.calls,
        "calls_per_second": _rounded(it.calls_per_s),
        "read_units": pattern.all_units * (pattern.access == READ),
        "write_units": pattern.all_units * (pattern.access == WRITE),
        "index_write_units": pattern.index_units,
        "items_read": pattern.items_read,
        "items_returned": pattern.items_returned,
        **_cost(it),
        "call_sites": pattern.sites(),
    }


def _cost(it: PatternLoad) -> Json:
    return {
        "units_per_call": _rounded(it.pattern.units_per_call),
        "usd_per_million_calls": _rounded(it.pattern.usd_per_million),
    }


def _keys(load: RecordedLoad) -> list[Json]:
    """Each assumption once, with the patterns that it was made for. Those that can be hot first.

    Sort keys that are only labels, such as `PROFILE`, come last: there is nothing to correct.
    """
    keys: dict[tuple[object, ...], Json] = {}
    partition_keys = {
        (name, table.key_names(index)[0])
        for name, table in load.traffic.tables.items()
        for index in (None, *table.indexes)
    }
    for it in load.patterns:
        for each in (each for assumed in it.keys.values() for each in assumed):
            table = it.pattern.id.table
            entry = keys.setdefault(
                (table, each.attribute, each.template, each.growth),
                {
                    "table": table,
                    "attribute": each.attribute,
                    "template": each.template,
                    "key": f"{each.attribute} = {each.spelled()}",
                    "assumed": each.growth,
                    "reason": each.reason,
                    "count": each.count,
                    "shares": {},
                    "patterns": [],
                },
            )
            entry["patterns"].append(it.name)
            for text, share in each.shares.items():
                if len(entry["shares"]) < _MOST_VALUES:
                    entry["shares"].setdefault(text, _rounded(share))

    def rank(key: Json) -> tuple[bool, ...]:
        is_sort_key = (key["table"], key["attribute"]) not in partition_keys
        return (
            is_sort_key and key["reason"] == CONSTANT,
            not key["shares"],
            key["assumed"] == "many",
        )

    return sorted(keys.values(), key=rank)


def _ceiling(load: RecordedLoad) -> Json:
    limits = [
        to_builtins(each) | {"calls_per_second": _rounded(each.times * load.calls_per_s)}
        for each in bottlenecks(load)
    ]
    if not limits:
        return {"times": None, "calls_per_second": None, "limited_by": {}, "next": []}
    first, *others = limits
    # The first hot key is always there, since tests' tables seldom have production's capacity.
    hot = [each for each in others if each["key"]][:1]
    return {
        "times": first["times"],
        "calls_per_second": first["calls_per_second"],
        "limited_by": first,
        "next": others[:_MOST_LIMITS] + [e for e in hot if e not in others[:_MOST_LIMITS]],
    }


def _change(change: PatternChange) -> Json:
    it = change.latest
    return {
        "change": change.kind,
        "pattern": it.name,
        "title": it.title,
        "filter": it.pattern.id.filter,
        "before": change.before and _cost(change.before),
        "after": change.after and _cost(change.after),
        "call_sites": it.pattern.sites(),
    }


def _notes(load: RecordedLoad) -> Iterator[str]:
    traffic = load.traffic
    if traffic.has_tests and not load.has_rates:
        yield "The pace and the mix are the tests'. Give real ones with --rate PATTERN=500/s."
    if traffic.fixture_calls:
        yield f"Left out: {counted(traffic.fixture_calls, 'call')} by fixtures."
    if traffic.rejected_calls:
        yield f"Left out: {counted(traffic.rejected_calls, 'call')} that met a throttle or a fault."
    if misfits := [each.name for each in load.patterns if not load.fits(each.pattern)]:
        yield (
            "Left out of the ceiling, since most calls found other keys or indexes in a table of "
            f"that name: {', '.join(misfits)}."
        )
    if any(each.pattern.id.kind == "scan" for each, _ in load.running()):
        yield "A scan is taken to cost what it did here, though it grows with its table."
    if traffic.tables:
        yield " ".join(["Costs are on demand.", *price_notes(traffic.tables.values(), Prices())])


def _rounded(value: float) -> float:
    return float(f"{value:.6g}")
