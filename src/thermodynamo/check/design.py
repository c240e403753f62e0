"""A declared table as DynamoDB would create it."""

from msgspec import Struct, json

from thermodynamo.api.operations import execute
from thermodynamo.capacity.access import Access
from thermodynamo.capacity.description import Scaling
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.settings import Settings
from thermodynamo.engine.engine import Engine
from thermodynamo.engine.tables.table import GlobalIndex, Index
from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.declared import DeclaredTable
from thermodynamo.items.definitions import KeySchema
from thermodynamo.items.errors import ApiError
from thermodynamo.store.memory import MemoryStore


class Part(Struct, frozen=True):
    """The table itself, or one of its indexes."""

    name: str
    key: KeySchema
    index: Index | None
    resource: Resource  # A local index has its table's.
    scaling: dict[Access, Scaling]

    @property
    def index_name(self) -> str | None:
        return self.index.name if self.index else None

    @property
    def local(self) -> bool:
        return self.index is not None and self.index.definition.local

    def starting_units(self, access: Access) -> int | None:
        """None on demand."""
        units, scaling = self.resource.throughput.of(access).provisioned, self.scaling.get(access)
        if units is None or scaling is None:
            return units
        return max(scaling.minimum, min(scaling.maximum, units))

    def scaled(self, access: Access) -> Scaling | None:
        """A range with no policy never moves."""
        scaling = self.scaling.get(access)
        moves = scaling and scaling.target_percent and not self.resource.throughput.on_demand
        return scaling if moves else None


class Design:
    def __init__(self, declared: DeclaredTable, settings: Settings) -> None:
        self.declared = declared
        self.settings = settings
        db = Engine(MemoryStore(), settings)
        try:
            execute(db, "DynamoDB_20120810.CreateTable", json.encode(declared.request), 0).result()
        except ApiError as error:
            raise ThermodynamoError(
                f"{declared.path}:{self.line_of(None)}: DynamoDB would refuse {declared.name}: "
                f"{error.message}"
            ) from None
        (table,) = db.catalog.tables.values()
        self.name = table.name
        self.definition = table.definition
        self.base = Part(table.name, table.key, None, table.resource, self._scaling(None))
        self.indexes = [
            Part(
                name,
                index.definition.key,
                index,
                index.resource if isinstance(index, GlobalIndex) else table.resource,
                self._scaling(name if isinstance(index, GlobalIndex) else None),
            )
            for name, index in table.indexes.items()
        ]
        self.parts = [self.base, *self.indexes]
        self.local_indexes = [each for each in self.indexes if each.local]
        self.global_indexes = [each for each in self.indexes if not each.local]

    def _scaling(self, index: str | None) -> dict[Access, Scaling]:
        given = self.declared.scaling.items()
        return {access: scaling for (name, access), scaling in given if name == index}

    def line_of(self, index: str | None) -> int:
        return self.declared.lines.get(index) or self.declared.lines.get(None, 1)
