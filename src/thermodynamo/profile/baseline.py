"""Compares a recording's access patterns with those of an earlier one."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec.structs import replace

from thermodynamo.profile.load import PatternLoad, RecordedLoad
from thermodynamo.profile.pattern import Pattern
from thermodynamo.profile.waste import PatternFinding, finding_on
from thermodynamo.quantities.numbers import dollars, figure

_SAME = 0.02  # A pattern's mean moves this much when its tests' data is drawn at random.


class PatternChange(NamedTuple):
    kind: Literal["dearer", "new", "cheaper", "gone"]
    before: PatternLoad | None
    after: PatternLoad | None

    @property
    def latest(self) -> PatternLoad:
        latest = self.after or self.before
        assert latest is not None
        return latest


def changes_since(old: RecordedLoad, new: RecordedLoad) -> list[PatternChange]:
    """What got dearer comes first. A pattern whose filter alone has changed is the same one."""
    unmatched = {each.pattern.id: each for each in old.patterns}
    pairs = {each: unmatched.pop(each.pattern.id, None) for each in new.patterns}
    for after in [each for each, before in pairs.items() if before is None]:
        alike = (
            n for n in unmatched if replace(n, filter=after.pattern.id.filter) == after.pattern.id
        )
        if found := next(alike, None):
            pairs[after] = unmatched.pop(found)
    changes = [change for after, before in pairs.items() for change in _compared(before, after)]
    changes += [PatternChange("gone", each, None) for each in unmatched.values()]
    return sorted(changes, key=lambda each: ("dearer", "new", "cheaper", "gone").index(each.kind))


def _compared(before: PatternLoad | None, after: PatternLoad) -> Iterator[PatternChange]:
    if before is None or (after.pattern.id.kind == "scan" and _has_spread(before, after)):
        yield PatternChange("new", None, after)
        return
    ratio = after.pattern.units_per_call / before.pattern.units_per_call
    if abs(ratio - 1) > _SAME:
        yield PatternChange("dearer" if ratio > 1 else "cheaper", before, after)


def _has_spread(before: PatternLoad, after: PatternLoad) -> bool:
    """Whether more places call it. They are only counted, since their lines move."""
    return 0 < len(before.pattern.call_sites) < len(after.pattern.call_sites)


def dearer_finding(before: PatternLoad, after: PatternLoad) -> PatternFinding:
    old, new = before.pattern, after.pattern
    said = [
        f"{after.title} costs {new.units_per_call / old.units_per_call - 1:.0%} more: "
        f"{figure(new.units_per_call)} {new.access} units a call, up from "
        f"{figure(old.units_per_call)}. A million calls cost {dollars(new.usd_per_million)}, up "
        f"from {dollars(old.usd_per_million)}."
    ]
    was = _parts(old)
    said += [
        f"{what} went from {figure(was.get(what, 0))} to {figure(now)}."
        for what, now in _parts(new).items()
        if now > was.get(what, 0) * (1 + _SAME)
    ]
    return finding_on(after, "dearer", " ".join(said), "error")


def _parts(pattern: Pattern) -> dict[str, float]:
    """What may explain a rise, for each call."""
    totals = {
        "Items read": pattern.items_read,
        "Units of strongly consistent reads": pattern.consistent_units,
        "Bytes written": pattern.written_bytes,
        **{f"Units in the index {name}": units for name, units in pattern.index_units.items()},
    }
    return {what: total / pattern.calls for what, total in totals.items()}
