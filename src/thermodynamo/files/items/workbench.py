"""The sample items in a NoSQL Workbench model."""

from collections.abc import Collection
from typing import Any

from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.mistakes import unknown


def is_model(record: Any) -> bool:
    if type(record) is not dict or type(record.get("DataModel")) is not list:
        return False
    return len(record) == 1 or "ModelName" in record or "ModelMetadata" in record


def sample_items(model: dict[str, Any], table: str | None, keys: Collection[str]) -> list[Any]:
    """The items of the model's only table, or else of `table`, or of the one that has `keys`."""
    tables = {str(each.get("TableName")): _items(each) for each in _listed(model, "DataModel")}
    if table is None and len(tables) > 1:
        tables = {
            name: items
            for name, items in tables.items()
            if any(each.keys() >= set(keys) for each in items)
        } or tables
    if len(tables) == 1:
        return tables.popitem()[1]
    if table is None:
        raise ThermodynamoError(f"This model has {len(tables)} tables. Give a model with one.")
    if table not in tables:
        raise ThermodynamoError(f"In this model: {unknown('table', table, tables)}")
    return tables[table]


def _items(table: dict[str, Any]) -> list[Any]:
    """A table's sample items, including those in its facets."""
    owners = (table, *_listed(table, "TableFacets"))
    return [item for owner in owners for item in _listed(owner, "TableData")]


def _listed(owner: dict[str, Any], member: str) -> list[dict[str, Any]]:
    values = owner.get(member) or []
    if type(values) is not list or any(type(each) is not dict for each in values):
        raise ThermodynamoError(f"{member} must be a list of objects.")
    return values
