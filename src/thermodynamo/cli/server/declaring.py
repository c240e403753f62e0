"""`serve --tables`: creates the tables that templates declare."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from thermodynamo.cli.terminal.text import printable
from thermodynamo.errors import ThermodynamoError

if TYPE_CHECKING:
    from thermodynamo.engine.engine import Engine
    from thermodynamo.files.declared import DeclaredTable


def read_templates(paths: Sequence[Path], variables: Mapping[str, str]) -> "list[DeclaredTable]":
    if not paths:
        if variables:
            raise ThermodynamoError("--var is for a template. Give one with --tables.")
        return []
    from thermodynamo.files import templates

    return templates.read_templates(paths, variables)


def create_missing(db: "Engine", tables: "Sequence[DeclaredTable]", now_us: int) -> list[str]:
    """Creates the tables that are missing. Returns lines to print once the caller has committed."""
    if not tables:
        return []
    from thermodynamo.files.creation import create_if_missing

    lines = []
    for table in tables:
        created = create_if_missing(db, table, now_us)
        lines.append(f"Created {table.name}." if created else f"{table.name} is left as it is.")
        lines += [f"  {printable(note)}" for note in table.notes]
    return lines
