"""Finds the table that a scenario takes from a template."""

import logging
import os

from thermodynamo.files.data_files import no_such_file
from thermodynamo.files.declared import DeclaredTable
from thermodynamo.files.yaml_fields import Fields


def read_declared(fields: Fields) -> DeclaredTable:
    """The table that a scenario's `from`, `table` and `vars` stand for."""
    from thermodynamo.files.templates import read_templates  # It loads the engine.

    node = fields["from"]
    path = node.path.parent / node.text("a template's name")
    if not os.path.exists(path):
        raise no_such_file(node)
    overrides = {name: each.text() for name, each in fields.optional("vars").entries().items()}
    tables = {each.name: each for each in read_templates([path], overrides, node.origin.on_input)}
    if "table" in fields:
        table = tables[fields["table"].choice("table", tables)]
    elif fields.owner.name in tables or len(tables) == 1:
        table = tables.get(fields.owner.name) or tables.popitem()[1]
    else:
        raise node.mistake(f"It declares {', '.join(tables)}. Choose one with `table: NAME`.")
    if table.gaps:
        raise node.mistake(f"{table.gaps[0]} Give the value under `vars`.")
    for note in table.all_notes():
        logging.getLogger("thermodynamo").warning("%s: %s", table.name, note)
    return table
