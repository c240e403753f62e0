"""`thermodynamo recover`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from thermodynamo.cli.terminal.progress import progress_bar
from thermodynamo.cli.terminal.text import printable
from thermodynamo.quantities.numbers import counted

if TYPE_CHECKING:
    from thermodynamo.items.values import Item
    from thermodynamo.recover.report import Report

_KEYS_SHOWN = 10
_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("source", metavar="DIR", type=_FOLDER)
@click.option("--to", required=True, type=_FOLDER, metavar="NEW_DIR", help="A new or empty folder.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every lost key.")
def recover(source: Path, to: Path, as_json: bool) -> None:
    """Copy every sound row of a damaged store to a new one, and say what was lost.

    DIR is a --data folder whose server has stopped. It is not changed.
    """
    import msgspec

    from thermodynamo.clock import real_time_s
    from thermodynamo.quantities.durations import SECOND_US
    from thermodynamo.recover import folder

    with progress_bar(f"Recovering {source}") as show:
        report = folder.recover(source, to, int(real_time_s() * SECOND_US), show)
    if as_json:
        click.echo(json.dumps(msgspec.to_builtins(report)))
    else:
        click.echo("\n".join(map(printable, _lines(report))))


def _lines(report: "Report") -> Iterator[str]:
    items = counted(sum(table.items for table in report.tables), "item")
    verdict = "Nothing was lost." if report.complete else "Some data was lost."
    yield f"Recovered {items} in {counted(len(report.tables), 'table')} to {report.to}. {verdict}"
    for table in report.tables:
        lost = f", {table.lost_items:,} lost" if table.lost_items else ""
        yield f"  {table.name}: {counted(table.items, 'item')}{lost}"
        yield from _keys("lost", table.lost_keys)
        yield from _keys("may be an earlier version", table.older_keys)
    yield from report.losses
    yield f"Serve it with: thermodynamo serve --data {report.to}"


def _keys(label: str, keys: list["Item"]) -> Iterator[str]:
    for key in keys[:_KEYS_SHOWN]:
        yield f"    {label}: {json.dumps(key, ensure_ascii=False)}"
    if len(keys) > _KEYS_SHOWN:
        yield f"    and {len(keys) - _KEYS_SHOWN:,} more, which --json lists"
