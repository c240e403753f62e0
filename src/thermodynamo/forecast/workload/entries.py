"""Which indexes a source's items are in, and how large their entries are."""

from thermodynamo.capacity.description import TableDescription
from thermodynamo.forecast.workload.key_values import TEXT_BYTES
from thermodynamo.forecast.workload.scenario import Source
from thermodynamo.items.definitions import IndexDefinition


def indexes_of(source: Source, table: TableDescription) -> list[IndexDefinition]:
    indexes = table.definition.indexes
    return [each for each in indexes if source.values.keys() >= set(table.key_names(each.name))]


def projected_bytes(table: TableDescription, index: IndexDefinition) -> int:
    """The most that an entry holds. With no size given, an attribute counts as much as a key."""
    names = {*table.key_names(), *table.key_names(index.name), *index.included}
    return table.entry_bytes.get(index.name, sum(len(each.encode()) + TEXT_BYTES for each in names))


def entry_bytes(source: Source, table: TableDescription, index: IndexDefinition) -> int:
    if index.projection == "ALL":
        return source.item_bytes
    return min(source.item_bytes, projected_bytes(table, index))
