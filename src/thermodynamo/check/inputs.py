"""Reads the files and options that `check` is given, and matches them to tables."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from thermodynamo.capacity.access import Access
from thermodynamo.capacity.settings import Settings
from thermodynamo.check.assessment import Assessment
from thermodynamo.check.design import Design
from thermodynamo.check.sample import Sample
from thermodynamo.errors import NotFoundError, ThermodynamoError
from thermodynamo.files.declared import DeclaredTable
from thermodynamo.files.items.reader import read_items
from thermodynamo.files.mistakes import unknown
from thermodynamo.files.scenarios.nodes import parse_number
from thermodynamo.files.scenarios.sources import UNIT_SECONDS
from thermodynamo.files.templates import read_tables
from thermodynamo.forecast.workload import limits


def read_designs(
    files: Sequence[Path], overrides: dict[str, str], chosen: Sequence[str], settings: Settings
) -> dict[str, Design]:
    tables: dict[str, DeclaredTable] = {}
    without: list[NotFoundError] = []  # A pattern such as *.yaml may match other stacks too.
    for path in dict.fromkeys(files):
        try:
            found = read_tables(path, overrides)
        except NotFoundError as error:
            without.append(error)
            continue
        for table in found:
            # Each of a folder's Terraform files gives all the folder's tables.
            first = tables.setdefault(table.name, table)
            if _place(first) != _place(table):
                raise ThermodynamoError(
                    f"{_place(table)}: {table.name} is also declared at {_place(first)}. "
                    "Check them one at a time."
                )
    if not tables:
        raise without[0]
    tables[_known(chosen[0], tables) if chosen else next(iter(tables))].notes += map(str, without)
    return {_known(name, tables): Design(tables[name], settings) for name in chosen or tables}


def _place(table: DeclaredTable) -> str:
    return f"{table.path}:{table.lines.get(None, 1)}"


def assess(
    designs: dict[str, Design],
    items: Sequence[str],
    rates: dict[Access, Sequence[str]],
    on_progress: Callable[[float], None],
) -> list[Assessment]:
    stated: dict[str, dict[Access, float]] = {name: {} for name in designs}
    for access, given in rates.items():
        for text in sorted(given, key=lambda each: "=" in each):  # A table's own rate wins.
            name, equals, rate = text.rpartition("=")
            for table in [_known(name, designs)] if equals else designs:
                stated[table][access] = _per_second(f"--{access}s", rate)
    samples = {name: Sample(design) for name, design in designs.items()}
    for name, path in [_item_file(text, designs) for text in items]:
        key_types = designs[name].definition.attribute_types()
        samples[name].read(path, read_items(path, key_types, on_progress))
    return [Assessment(samples[name], stated[name]) for name in designs]


def _known(name: str, tables: Collection[str]) -> str:
    if name not in tables:
        raise ThermodynamoError(unknown("table", name, tables))
    return name


def _item_file(text: str, tables: Collection[str]) -> tuple[str, Path]:
    name, equals, path = text.partition("=")
    if equals and (name in tables or not Path(text).exists()):
        return _known(name, tables), Path(path)
    if len(tables) > 1:
        raise ThermodynamoError(
            f"Say whose items {text} holds, as --items TABLE={text}. "
            f"The tables are {', '.join(tables)}."
        )
    return next(iter(tables)), Path(text)


def _per_second(option: str, text: str) -> float:
    amount, slash, unit = text.partition("/")
    count = parse_number(amount.strip())
    seconds = UNIT_SECONDS.get(unit.strip().lower()) if slash else 1
    if count is None or seconds is None or not 0 <= count <= limits.ITEMS_PER_S * seconds:
        raise ThermodynamoError(
            f"{option} takes a rate such as 500/s or 2000/min, up to {limits.ITEMS_PER_S:,}/s, "
            f"not {text!r}."
        )
    return float(count) / seconds
