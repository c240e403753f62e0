"""Describes a declared table as DynamoDB would create it."""

from msgspec.structs import replace

from thermodynamo.capacity.description import TableDescription
from thermodynamo.capacity.settings import Settings
from thermodynamo.engine.engine import Engine
from thermodynamo.files.creation import create_if_missing
from thermodynamo.files.declared import DeclaredTable
from thermodynamo.store.memory import MemoryStore


def describe(declared: DeclaredTable, settings: Settings) -> TableDescription:
    """Raises, with the template's file and line, if DynamoDB would refuse the table."""
    db = Engine(MemoryStore(), replace(settings, real_delays=False))
    create_if_missing(db, declared, 0)
    return db.catalog.require(declared.name).description()
