"""Users' files on the command line: `--var`, `--types`, and `serve --tables`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from thermodynamo.cli.terminal.text import printable
from thermodynamo.errors import ThermodynamoError

if TYPE_CHECKING:
    from thermodynamo.engine.database import Database
    from thermodynamo.files.declared import DeclaredTable


def _variables(
    context: click.Context, option: click.Parameter, given: Sequence[str]
) -> dict[str, str]:
    variables = {}
    for text in given:
        name, equals, value = text.partition("=")
        if not (equals and name.strip()):
            raise ThermodynamoError(f"--var takes NAME=VALUE, such as stage=prod, not {text!r}.")
        variables[name.strip()] = value
    return variables


var_option = click.option(
    "--var",
    "variables",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_variables,
    help="A value for a template's parameter or variable; repeat for more.",
)
types_option = click.option(
    "--types",
    metavar="strings|infer|NAME=TYPE,...",
    help="The types of a CSV file's columns. Needed if one holds only numbers, or only booleans.",
)


def read_templates(paths: Sequence[Path], variables: Mapping[str, str]) -> "list[DeclaredTable]":
    if not paths:
        if variables:
            raise ThermodynamoError("--var is for a template. Give one with --tables.")
        return []
    from thermodynamo.files import templates

    return templates.read_templates(paths, variables)


def create_missing(db: "Database", tables: "Sequence[DeclaredTable]", now_us: int) -> list[str]:
    """Returns lines that say what was done, to be shown once the caller has committed."""
    if not tables:
        return []
    from thermodynamo.files.creation import create_if_missing

    lines = []
    for table in tables:
        created = create_if_missing(db, table, now_us)
        lines.append(f"Created {table.name}." if created else f"{table.name} is left as it is.")
        lines += [f"  {printable(note)}" for note in table.notes]
    return lines
