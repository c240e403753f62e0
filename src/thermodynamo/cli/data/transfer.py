"""`thermodynamo export` and `thermodynamo import`."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from thermodynamo.cli.control.client import ControlClient
from thermodynamo.cli.control.steer import server_options
from thermodynamo.cli.options import ANY_PATH, types_option
from thermodynamo.cli.terminal.progress import progress_bar
from thermodynamo.cli.terminal.text import printable
from thermodynamo.errors import ThermodynamoError
from thermodynamo.quantities.numbers import counted

if TYPE_CHECKING:
    from thermodynamo.files.items.reader import Found
    from thermodynamo.files.items.staging import Staged
    from thermodynamo.items.definitions import TableDefinition
    from thermodynamo.items.values import Item

_NOTHING = "Nothing was written."


@click.command()
@click.argument("table")
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    metavar="FILE",
    help="Where to write; a name that ends in .gz gets gzip.  [default: standard output]",
)
@server_options
def export(table: str, output: Path | None, server: ControlClient, as_json: bool) -> None:
    """Write a table's items in DynamoDB's export format, free of charge."""
    from thermodynamo.files.export_file import print_pages, save_pages

    if output is None or str(output) == "-":
        with progress_bar(f"Exporting {table}", hidden=sys.stdout.isatty()) as show:
            print_pages(_pages(server, table, show))
        return
    with progress_bar(f"Exporting {table}") as show:
        count = save_pages(_pages(server, table, show), output)
    if as_json:
        click.echo(json.dumps({"table": table, "items": count, "file": str(output)}))
    else:
        click.echo(printable(f"Exported {counted(count, 'item')} from {table} to {output}."))


def _pages(
    server: ControlClient, table: str, show: Callable[[float], None]
) -> Iterator[list["Item"]]:
    done = 0
    cursor: list[str] = []
    while True:
        page = server.get("tables", table, "items", *cursor)
        yield page["items"]
        if page["next"] is None:
            return
        done, cursor = done + len(page["items"]), [page["next"]]
        show(done / max(done, page["total"]))


@click.command("import")
@click.argument("table")
@click.argument("file", type=ANY_PATH)
@types_option
@server_options
def import_(
    table: str, file: Path, types: str | None, server: ControlClient, as_json: bool
) -> None:
    """Put a file's items into a table, free of charge.

    FILE is a DynamoDB export or its folder, a Scan's output, JSON, JSON Lines, CSV or a NoSQL
    Workbench model. All of it is checked before anything is written.
    """
    from functools import partial

    import msgspec

    from thermodynamo.files.items.column_types import ColumnTypes
    from thermodynamo.files.items.staging import stage
    from thermodynamo.items.definitions import TableDefinition

    column_types = ColumnTypes.parse(types)
    described = server.get("tables", table, "items", "definition")
    definition = msgspec.convert(described, TableDefinition)
    check = partial(_check_with_local_indexes, server, definition)
    with ExitStack() as stack:
        try:
            with progress_bar(f"Checking {file}") as show:
                staged = stack.enter_context(stage(file, definition, show, check, column_types))
            column_types.check_names()
        except ThermodynamoError as error:
            raise ThermodynamoError(f"{error} {_NOTHING}") from None
        with progress_bar(f"Importing into {table}") as show:
            replaced = _send(server, table, staged, show)
    for note in column_types.notes:
        click.echo(printable(note), err=True)
    if as_json:
        counts = {"items": staged.items, "replaced": replaced, "repeats": staged.repeats}
        click.echo(json.dumps({"table": table, **counts}))
        return
    said = f"Imported {counted(staged.items, 'item')} into {table}."
    if replaced:
        said += f" {replaced:,} replaced an item with the same key."
    if staged.repeats:
        said += f" Passed over {counted(staged.repeats, 'exact repeat')}."
    click.echo(printable(said))


def _check_with_local_indexes(
    server: ControlClient, table: "TableDefinition", found: "Found"
) -> None:
    """Has the server check a large item, as its local index entries count towards the 400 KB."""
    from thermodynamo.items.values import MAX_ITEM_BYTES

    if found.size_bytes * (1 + sum(index.local for index in table.indexes)) > MAX_ITEM_BYTES:
        try:
            server.post("tables", table.name, "items", "check", body={"items": [found.item]})
        except ThermodynamoError as error:
            cause = str(error).removeprefix("Item 1 of the call: ").rstrip(".")
            raise found.mistake(f"{cause}.") from None


def _send(
    server: ControlClient, table: str, staged: "Staged", show: Callable[[float], None]
) -> int:
    """Writes the items, a whole batch or none at a time. Returns how many replaced another."""
    written = replaced = 0
    for place, items in staged.batches():
        try:
            replaced += server.post("tables", table, "items", body={"items": items})["replaced"]
        except (ThermodynamoError, KeyboardInterrupt) as error:
            cause = str(error).rstrip(".") or "Interrupted"
            outcome = _outcome(written, staged.items, place, len(items) * _is_in_doubt(error))
            raise ThermodynamoError(f"{cause}. {outcome}") from None
        written += len(items)
        show(written / staged.items)
    return replaced


def _is_in_doubt(error: BaseException) -> bool:
    """Whether the server may have written the batch, though its reply never arrived."""
    if isinstance(error, KeyboardInterrupt):
        return True
    behind = error.__context__  # The client's own failure. An error reply has none.
    return behind is not None and not isinstance(behind, ConnectionRefusedError)


def _outcome(written: int, total: int, place: str, in_doubt: int) -> str:
    if not written and not in_doubt:
        return _NOTHING
    said = f"Of {counted(total, 'item')}, the {written:,} before {place} were written"
    if in_doubt:
        return f"{said}, the next {in_doubt:,} all or none, and no others. It is safe to run again."
    return f"{said}, and no others."
