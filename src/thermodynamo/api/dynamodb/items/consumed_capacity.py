"""The capacity that a request used on one table, as `ReturnConsumedCapacity` reports it."""

from typing import Any

from thermodynamo.engine.items.writes import Change
from thermodynamo.engine.tables.table import Index


class Usage:
    def __init__(self, table_units: float = 0) -> None:
        self.table_units = table_units
        self.index_units: dict[Index, float] = {}
        self.failed_units = 0  # Of a PartiQL batch's failed writes. Observed: only in the total.

    def add_index(self, index: Index, units: float) -> None:
        self.index_units[index] = self.index_units.get(index, 0) + units

    def add_change(self, change: Change) -> "Usage":
        self.table_units += change.units
        for entry in change.entries:
            self.add_index(entry.index, entry.units)
        return self

    def report(self, table_name: str, detail: str | None, access: str = "") -> dict[str, Any]:
        """`table_name` is as the request gave it, which may be an ARN.

        Observed: only a transaction says whether its units were of `Read` or `Write` access.
        """

        def capacity(units: float) -> dict[str, Any]:
            return dict.fromkeys(("CapacityUnits", f"{access}CapacityUnits"), float(units))

        total = self.table_units + self.failed_units + sum(self.index_units.values())
        report = {"TableName": table_name, **capacity(total)}
        if detail == "INDEXES":
            report["Table"] = capacity(self.table_units)
            for index, units in self.index_units.items():
                kind = "Local" if index.definition.local else "Global"
                by_name = report.setdefault(f"{kind}SecondaryIndexes", {})
                by_name[index.name] = capacity(units)
        return report


def wanted(detail: str | None) -> bool:
    return detail is not None and detail != "NONE"


def report_all(used: dict[str, Usage], detail: str | None, access: str = "") -> dict[str, Any]:
    """The `ConsumedCapacity` member of a response that covers several tables, if it is wanted."""
    if not wanted(detail):
        return {}
    return {"ConsumedCapacity": [each.report(name, detail, access) for name, each in used.items()]}
