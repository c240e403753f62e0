"""The CloudWatch rules that a table or a global index has while Contributor Insights is on."""

from typing import NamedTuple

from thermodynamo.engine.tables.table import Table
from thermodynamo.items.definitions import KeySchema


class InsightRule(NamedTuple):
    name: str
    throttled: bool  # Whether it counts throttles, or else consumed capacity.
    with_sort_key: bool


def key_schema(table: Table, index_name: str | None) -> KeySchema:
    return table.indexes[index_name].definition.key if index_name else table.key


def rules_of(table: Table, index_name: str | None) -> list[InsightRule]:
    """Documented: their names, and that only a key with a sort key has the two SK rules."""
    if (record := table.record.insights.get(index_name or "")) is None:
        return []
    owner = f"{table.name}-{index_name}" if index_name else table.name
    parts = ("PK", "SK") if key_schema(table, index_name).sort else ("PK",)
    return [
        InsightRule(
            f"DynamoDBContributorInsights-{part}{kind}-{owner}-{since_us // 1000}",
            kind == "T",
            part == "SK",
        )
        for kind, since_us in (("C", record.accessed_us), ("T", record.throttled_us))
        if since_us is not None
        for part in parts
    ]
