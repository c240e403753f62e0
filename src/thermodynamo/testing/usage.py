"""Counts the units and throttles of a block of code, by table and index."""

from collections import Counter
from dataclasses import dataclass, field

from thermodynamo.capacity.access import READ, WRITE
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.table import TableModel
from thermodynamo.engine.database import Database
from thermodynamo.errors import NotFoundError, ThermodynamoError

_Place = tuple[str, str | None]  # A table, and one of its global indexes or None.


@dataclass(frozen=True)
class Units:
    read: float = 0
    write: float = 0
    throttles: Counter[str] = field(default_factory=Counter)  # By DynamoDB's reason.

    @property
    def throttled(self) -> int:
        return self.throttles.total()

    def __add__(self, other: "Units") -> "Units":
        throttles = self.throttles + other.throttles
        return Units(self.read + other.read, self.write + other.write, throttles)

    def __sub__(self, other: "Units") -> "Units":
        throttles = self.throttles - other.throttles
        return Units(self.read - other.read, self.write - other.write, throttles)


Reading = dict[_Place, Units]


class Meter:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._places: dict[Resource, tuple[str, TableModel]] = {}

    def note_resources(self) -> None:
        """Call it before a table or index may be deleted, so that what it used still counts."""
        for table in self._db.catalog.tables.values():
            for resource in table.model.resources():
                self._places[resource] = table.name, table.model

    def read(self) -> Reading:
        self.note_resources()
        reading: Reading = {}
        for resource, (name, model) in self._places.items():
            place = name, resource.index_name
            read, write = resource.lanes[READ].consumed, resource.lanes[WRITE].consumed
            throttles = Counter({str(reason): n for reason, n in resource.throttles.items()})
            reading[place] = reading.get(place, Units()) + Units(read, write, throttles)
            if resource not in model.resources():
                # The table has taken over this deleted index's throttles. They count once, here.
                reading[name, None] -= Units(throttles=throttles)
        return reading


class Usage:
    """What a block used: in all, as `usage["orders"]`, and as `usage["orders", "by_status"]`."""

    def __init__(self) -> None:
        self._places: Reading | None = None

    def settle(self, before: Reading, after: Reading) -> None:
        self._places = {place: after[place] - before.get(place, Units()) for place in after}

    @property
    def _reading(self) -> Reading:
        if self._places is None:
            raise ThermodynamoError("Usage is known only after its `with` block has ended.")
        return self._places

    def __getitem__(self, name: str | tuple[str, str]) -> Units:
        place = (name, None) if isinstance(name, str) else name
        if place not in self._reading:
            known = ", ".join(map(_named, self._reading)) or "none"
            raise NotFoundError(
                f"There is no table or global index {_named(place)}. There are: {known}."
            )
        return self._reading[place]

    @property
    def read(self) -> float:
        return sum(units.read for units in self._reading.values())

    @property
    def write(self) -> float:
        return sum(units.write for units in self._reading.values())

    @property
    def throttled(self) -> int:
        return sum(units.throttled for units in self._reading.values())

    def __repr__(self) -> str:
        parts = (
            f"{_named(place)}: read {units.read:g}, write {units.write:g}, "
            f"throttled {units.throttled}"
            for place, units in (self._places or {}).items()
        )
        return f"<Usage {'; '.join(parts)}>"


def throttling(reading: Reading) -> list[str]:
    return [
        f"{_named(place)} throttled: "
        + ", ".join(f"{count:,} {reason}" for reason, count in units.throttles.most_common())
        for place, units in reading.items()
        if units.throttled
    ]


def _named(place: _Place) -> str:
    return "/".join(filter(None, place))
