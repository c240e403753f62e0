"""What a table is: its keys and its indexes. Its capacity is the model's."""

from functools import cached_property
from typing import Literal

from msgspec import Struct

ScalarType = Literal["S", "N", "B"]
ProjectionType = Literal["ALL", "KEYS_ONLY", "INCLUDE"]
DistanceFunction = Literal["COSINE", "DOT_PRODUCT", "EUCLIDEAN"]


class KeyAttribute(Struct, frozen=True):
    name: str
    type: ScalarType


class KeySchema(Struct, frozen=True, dict=True):
    """A table's key has one attribute for each part at most; a global index's may have four."""

    partition: tuple[KeyAttribute, ...]
    sort: tuple[KeyAttribute, ...] = ()

    @cached_property
    def attributes(self) -> tuple[KeyAttribute, ...]:
        return self.partition + self.sort


class IndexDefinition(Struct, frozen=True, kw_only=True):
    name: str
    key: KeySchema
    local: bool = False
    projection: ProjectionType = "ALL"
    included: tuple[str, ...] = ()


class SearchAttribute(KeyAttribute, frozen=True):
    """An element of a vector index's `SearchSchema`."""

    role: Literal["HASH", "INLINE_FILTER"]


class VectorIndexDefinition(Struct, frozen=True, kw_only=True):
    name: str
    attribute: str
    dimensions: int
    distance: DistanceFunction
    schema: tuple[SearchAttribute, ...] = ()
    projection: ProjectionType = "ALL"
    included: tuple[str, ...] = ()

    @property
    def partition(self) -> tuple[KeyAttribute, ...]:
        """Its partition key's one attribute, or none."""
        return tuple(each for each in self.schema if each.role == "HASH")

    @property
    def filters(self) -> tuple[KeyAttribute, ...]:
        return tuple(each for each in self.schema if each.role == "INLINE_FILTER")


class TableDefinition(Struct, frozen=True, kw_only=True):
    name: str
    key: KeySchema
    indexes: tuple[IndexDefinition, ...] = ()
    vector_indexes: tuple[VectorIndexDefinition, ...] = ()

    def keys_in(self, index: IndexDefinition) -> frozenset[str]:
        """The key attributes that each of an index's entries holds: its own and the table's."""
        return frozenset(each.name for each in index.key.attributes + self.key.attributes)

    def projected_in(self, index: IndexDefinition) -> frozenset[str] | None:
        """The attributes that an index's entries hold, or None for all."""
        return None if index.projection == "ALL" else self.keys_in(index).union(index.included)

    def attribute_types(self) -> dict[str, ScalarType]:
        """The type of every attribute that is in some key, or in a vector index's search schema."""
        keys = (self.key, *(index.key for index in self.indexes))
        searched = {each.name: each.type for index in self.vector_indexes for each in index.schema}
        return searched | {each.name: each.type for key in keys for each in key.attributes}
