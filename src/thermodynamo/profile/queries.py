"""How far splits can share out the Queries of one partition key."""

from thermodynamo.capacity.units import read_units
from thermodynamo.profile.load import PatternLoad, RecordedLoad


def unsplit_share(it: PatternLoad, load: RecordedLoad) -> float:
    """The share of a Query's units that stays in one partition, whatever splits do.

    They can part the items that it reads again and again, down to one in each partition. They
    cannot part the newest of items that keep arriving in order.
    """
    pattern, asked = it.pattern, it.pattern.id
    picks = [part for part in asked.key[1:] if part.operator in ("=", "begins_with")]
    if picks and it.keys[picks[0].attribute][0].growth == "many":
        return 0
    if _keeps_growing(it, load):
        return 1
    item_bytes = round(pattern.read_bytes / max(1, pattern.items_read))
    return min(1, read_units(item_bytes, pattern.is_consistent) * pattern.actions / pattern.units)


def _keeps_growing(it: PatternLoad, load: RecordedLoad) -> bool:
    """Whether some pattern writes rising sort keys under the partition key that it reads."""
    asked = it.pattern.id
    partition, *sort = load.traffic.tables[asked.table].key_names(asked.index)
    return any(
        assumed.growth == "rising"
        for writer in load.patterns
        if writer.pattern.id.table == asked.table
        and asked.key[0].template in writer.pattern.keys.get(partition, ())
        for name in sort
        for assumed in writer.keys.get(name, ())
    )
