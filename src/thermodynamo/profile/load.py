"""The load that a recording stands for: each pattern with its name, its rate and its keys."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from thermodynamo.capacity.description import TableDescription
from thermodynamo.capacity.settings import Settings
from thermodynamo.check.inputs import read_rate
from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.mistakes import quoted, unknown
from thermodynamo.forecast.workload import limits
from thermodynamo.profile.assumptions import KeyAssumption, assume, named_items
from thermodynamo.profile.grouping import RecordedTraffic, read_traffic
from thermodynamo.profile.pattern import Pattern

_NAME_CHARACTERS = 60


class PatternLoad(Struct, eq=False):
    """An access pattern as it is taken to run in production."""

    pattern: Pattern
    keys: dict[str, list[KeyAssumption]]  # By attribute.
    per_s: float  # What the pattern's totals are multiplied by to give them for a second.
    name: str = ""

    @property
    def calls_per_s(self) -> float:
        return self.pattern.calls * self.per_s

    @property
    def key(self) -> str | None:
        """Such as `pk = "USER#<id>" AND begins_with(sk, "ORDER#")`. A scan has none."""
        parts = self.pattern.id.key
        return " AND ".join(p.condition(self.keys[p.attribute][0].spelled()) for p in parts) or None

    @property
    def title(self) -> str:
        it = self.pattern.id
        place = f"{it.table}/{it.index}" if it.index else it.table
        kind = "" if it.operation.lower().startswith(it.kind) else f"({it.kind})"
        return " ".join(filter(None, (it.operation, kind, place, self.key)))


class RecordedLoad:
    def __init__(
        self, path: Path, settings: Settings, rates: Sequence[str] = (), keys: Sequence[str] = ()
    ) -> None:
        """`rates` and `keys` are the texts of `--rate` and `--keys`."""
        self.settings, self.has_rates = settings, bool(rates)
        wanted = [(_selector("--rate", "PATTERN=500/s", each), _rate(each)) for each in rates]
        told = [(_selector("--keys", "KEY=many", each), _growth(each)) for each in keys]
        self.traffic = traffic = read_traffic(path)
        self.seconds = traffic.seconds(max(1, settings.client_latency_us))
        dearest_first = sorted(
            traffic.patterns.values(), key=lambda p: (-p.usd_per_million * p.calls, repr(p.id))
        )
        self.patterns = [
            PatternLoad(each, _assumed(each, traffic), 1 / self.seconds) for each in dearest_first
        ]
        _fix_named_items(self.patterns)
        _give_names(self.patterns)
        for selector, growth in told:
            self._correct(selector, growth)
        for selector, rate in wanted:
            self._set_rate(selector, rate)

    @property
    def calls_per_s(self) -> float:
        return sum(each.pattern.whole_calls * each.per_s for each in self.patterns)

    def running(self) -> Iterator[tuple[PatternLoad, TableDescription]]:
        """The patterns that have a rate, and that fit their table as most calls found it."""
        for each in self.patterns:
            if each.per_s and self.fits(each.pattern):
                yield each, self.traffic.tables[each.pattern.id.table]

    def fits(self, pattern: Pattern) -> bool:
        """Tests may give one name to tables with different keys or indexes."""
        table, index = self.traffic.tables[pattern.id.table], pattern.id.index
        if index and index not in table.indexes:
            return False
        asked = tuple(each.attribute for each in pattern.id.key)
        names = table.key_names(index)
        return asked == (names[: len(asked)] if pattern.id.kind in ("query", "scan") else names)

    def _set_rate(self, selector: str, rate: float) -> None:
        """Patterns that match together share the rate, in their recorded proportions."""
        chosen = [each for each in self.patterns if each.name == selector] or [
            each
            for each in self.patterns
            if _matches(selector, " ".join([each.title, *each.pattern.call_sites]))
        ]
        if not chosen:
            names = [each.name for each in self.patterns]
            raise ThermodynamoError(f"--rate: {unknown('pattern', selector, names)}")
        most = max(each.pattern.calls for each in chosen)
        calls = max(most, sum(each.pattern.whole_calls for each in chosen))
        for each in chosen:
            each.per_s = rate / calls

    def _correct(self, selector: str, growth: str | int) -> None:
        places = [
            (each.pattern.id.table, assumed, position)
            for each in self.patterns
            for assumed in each.keys.values()
            for position in range(len(assumed))
        ]
        exact = [(t, a, n) for t, a, n in places if selector in (a[n].attribute, a[n].template)]
        chosen = exact or [
            (table, a, n)
            for table, a, n in places
            if _matches(selector, f"{table} {a[n].attribute} = {a[n].spelled()}")
        ]
        if not chosen:
            templates = dict.fromkeys(a[n].template for _, a, n in places)
            raise ThermodynamoError(f"--keys: {unknown('key', selector, templates)}")
        for _, assumed, position in chosen:
            assumed[position] = assumed[position].corrected(growth)


def _assumed(pattern: Pattern, traffic: RecordedTraffic) -> dict[str, list[KeyAssumption]]:
    return {
        name: [
            assume(pattern, name, each, traffic.templates.only_values[pattern.id.table, name][each])
            for each in tallies
        ]
        for name, tallies in pattern.keys.items()
    }


def _fix_named_items(patterns: list[PatternLoad]) -> None:
    """Judges each sort key again, by all that was asked of its partition key."""
    groups: dict[tuple[object, ...], list[PatternLoad]] = defaultdict(list)
    for each in patterns:
        it = each.pattern.id
        if len(it.key) > 1 and it.key[1].operator == "=":
            partition = each.keys[it.key[0].attribute][0].template
            groups[it.table, it.index, partition, it.key[1]].append(each)
    for group in groups.values():
        keys = [[each.keys[part.attribute] for part in each.pattern.id.key] for each in group]
        values = {text for _, sort in keys for text in sort[0].recorded}
        for partitions, sort in keys:
            sort[0] = named_items(partitions[0], sort[0], values)


def _give_names(patterns: list[PatternLoad]) -> None:
    """Such as `update-orders-stats`. They don't depend on how often each pattern was called."""
    taken: Counter[str] = Counter()
    for each in sorted(patterns, key=lambda each: repr(each.pattern.id)):
        it = each.pattern.id
        group = re.match("Batch|Transact|", it.operation)
        keys = (re.sub("<[a-z]+>", "", each.keys[part.attribute][0].template) for part in it.key)
        text = " ".join([group[0] if group else "", it.kind, it.table, it.index or "", *keys])
        name = "-".join(dict.fromkeys(re.findall("[a-z0-9_]+", text.lower())))[:_NAME_CHARACTERS]
        taken[name] += 1
        each.name = name if taken[name] == 1 else f"{name}.{taken[name]}"


def _matches(selector: str, text: str) -> bool:
    """By whole words: `GetItem` is not `BatchGetItem`, and `shop.py:1` is not `shop.py:14`."""
    edge = r"(?:(?<![^\W_])|(?![^\W_]))"  # Anywhere but between two letters or digits.
    return selector == "*" or all(
        re.search(edge + re.escape(word) + edge, text, re.IGNORECASE) for word in selector.split()
    )


def _selector(option: str, example: str, text: str) -> str:
    if not (selector := text.rpartition("=")[0].strip()):
        raise ThermodynamoError(f"{option} takes {example}, not {quoted(text)}.")
    return selector


def _rate(text: str) -> float:
    return read_rate("--rate", text.rpartition("=")[2])


def _growth(text: str) -> str | int:
    given = text.rpartition("=")[2].strip().lower()
    if given in ("many", "fixed", "rising"):
        return given
    if re.fullmatch("[0-9]{1,13}", given) and 1 <= int(given) <= limits.DISTINCT_VALUES:
        return int(given)
    raise ThermodynamoError(
        f"--keys takes many, fixed, rising or a number of values after `=`, not {quoted(given)}."
    )
