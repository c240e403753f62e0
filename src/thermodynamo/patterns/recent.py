"""The access patterns of the requests in a server's log, with what each costs."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct, field

from thermodynamo.capacity.access import READ, WRITE
from thermodynamo.capacity.prices import Prices
from thermodynamo.engine.requests.logged import ItemAction, LoggedRequest
from thermodynamo.items.definitions import ScalarType
from thermodynamo.patterns.identity import (
    Attribute,
    KeyPart,
    KeyTemplates,
    PatternId,
    TooManyTemplates,
    identify,
)
from thermodynamo.patterns.templates import described, spelled

MOST_SHOWN = 200
_MOST_VALUES = 32  # Of one key attribute, kept to describe its template.


class _Totals(Struct):
    calls: int = 0  # Those that were served, at least in part.
    throttled: int = 0
    read_units: float = 0
    write_units: float = 0
    items_read: int = 0
    items_returned: int = 0
    values: dict[KeyPart, tuple[ScalarType, set[str]]] = field(default_factory=dict)

    def add_call(self, actions: Sequence[ItemAction]) -> None:
        self.calls += any(each.charged for each in actions)
        self.throttled += any(each.throttle for each in actions)
        for each in actions:
            self.read_units += each.read_units
            self.write_units += each.write_units
            self.items_read += each.items_read
            self.items_returned += each.items_returned


def recent_patterns(
    requests: Sequence[LoggedRequest], table: str | None, prices: Mapping[str, Prices]
) -> dict[str, Any]:
    """The dearest first. A table that is not in `prices` has the default ones."""
    coarseness: Counter[Attribute] = Counter()
    patterns = None
    while patterns is None:
        with suppress(TooManyTemplates):
            patterns = _group(requests, table, KeyTemplates(coarseness))
    rows = [_row(it, each, prices.get(it.table) or Prices()) for it, each in patterns.items()]
    rows.sort(key=lambda row: -row["calls"] * (row["usd_per_million"] or 0))
    return {"requests": len(requests), "total": len(rows), "patterns": rows[:MOST_SHOWN]}


def _group(
    requests: Sequence[LoggedRequest], table: str | None, templates: KeyTemplates
) -> dict[PatternId, _Totals]:
    patterns: dict[PatternId, _Totals] = defaultdict(_Totals)
    for request in requests:
        reached = defaultdict(list)
        for action in request.actions:
            if table not in (None, action.shape.table):
                continue
            it, values = identify(request.operation, action.shape.table, action, templates)
            reached[it].append(action)
            for part, (_, kind, text, _) in zip(it.key, values, strict=True):
                texts = patterns[it].values.setdefault(part, (kind, set()))[1]
                if len(texts) < _MOST_VALUES:
                    texts.add(text)
        for it, actions in reached.items():
            patterns[it].add_call(actions)
    return patterns


def _row(it: PatternId, totals: _Totals, prices: Prices) -> dict[str, Any]:
    def condition(part: KeyPart) -> str:
        kind, texts = totals.values[part]
        return part.condition(spelled(kind, described(part.template, sorted(texts))))

    reads, writes, calls = totals.read_units, totals.write_units, totals.calls
    usd = prices.on_demand_usd(READ, reads) + prices.on_demand_usd(WRITE, writes)
    return {
        "operation": it.operation,
        "kind": it.kind,
        "table": it.table,
        "index": it.index,
        "key": " AND ".join(map(condition, it.key)) or None,
        "filter": it.filter,
        **{name: getattr(totals, name) for name in totals.__struct_fields__ if name != "values"},
        "usd_per_million": round(1e6 * usd / calls, 6) if calls else None,
    }
