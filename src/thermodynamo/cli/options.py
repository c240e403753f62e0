"""The options that several commands take."""

from collections.abc import Sequence
from pathlib import Path

import click

from thermodynamo.errors import ThermodynamoError


def _assignments(_: click.Context, option: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    values = {}
    for text in given:
        name, equals, value = text.partition("=")
        if not (equals and name.strip()):
            raise ThermodynamoError(f"{option.opts[0]} takes NAME=VALUE, not {text!r}.")
        values[name.strip()] = value
    return values


# Click does not check that it can be read, so that our own readers name the cause.
ANY_PATH = click.Path(path_type=Path, readable=False)

ignore_option = click.option(
    "--ignore", multiple=True, metavar="CODE[:TABLE[/INDEX]]", help="Accept a finding."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
set_option = click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_assignments,
    help="A model setting; repeat for more. `thermodynamo settings` lists them.",
)
var_option = click.option(
    "--var",
    "variables",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_assignments,
    help="A value for a template's parameter or variable; repeat for more.",
)
types_option = click.option(
    "--types",
    metavar="strings|infer|NAME=TYPE,...",
    help="The types of a CSV file's columns. Needed if one holds only numbers, or only booleans.",
)
