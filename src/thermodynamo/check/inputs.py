"""Reads the files and options that `check` is given, and matches them to tables."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from thermodynamo.capacity.access import WRITE, Access
from thermodynamo.capacity.settings import Settings
from thermodynamo.check.assessment import Assessment
from thermodynamo.check.forecasts import Forecasts
from thermodynamo.check.sampling.sample import Sample
from thermodynamo.clock import real_time_s
from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.items.reader import read_items
from thermodynamo.files.mistakes import unknown
from thermodynamo.files.scenarios.sources import UNIT_SECONDS
from thermodynamo.files.templates import read_templates
from thermodynamo.files.yaml_fields import parse_number
from thermodynamo.forecast.workload import limits


def read_designs(
    files: Sequence[Path], overrides: dict[str, str], chosen: Sequence[str], settings: Settings
) -> dict[str, Sample]:
    """Each table that the files declare, as a sample with no items yet."""
    tables = {table.name: table for table in read_templates(files, overrides)}
    if chosen:
        shown: set[str] = set()
        for name in dict.fromkeys(chosen):  # A file's notes go under the first of its tables.
            table = tables[_known(name, tables)]
            table.notes = [note for note in table.all_notes() if note not in shown]
            shown.update(table.template_notes)
    now_s = real_time_s()
    return {_known(n, tables): Sample(tables[n], settings, now_s) for n in chosen or tables}


def assess(
    designs: dict[str, Sample],
    items: Sequence[str],
    rates: dict[Access, Sequence[str]],
    on_progress: Callable[[float], None],
) -> list[Assessment]:
    stated: dict[str, dict[Access, float]] = {name: {} for name in designs}
    index_reads: dict[str, dict[str, float]] = {name: {} for name in designs}
    for access, given in rates.items():
        for text in sorted(given, key=lambda each: "=" in each):  # A table's own rate wins.
            place, equals, rate = text.rpartition("=")
            name, slash, index = place.partition("/")
            per_s = read_rate(f"--{access}s", rate)
            if slash and access == WRITE:
                raise ThermodynamoError(
                    f"An index is written through its table, so give --writes {name}=RATE."
                )
            if slash:
                indexes = designs[_known(name, designs)].table.indexes
                index_reads[name][_known(index, indexes, "index")] = per_s
            else:
                for table in [_known(name, designs)] if equals else designs:
                    stated[table][access] = per_s
    files = [_item_file(text, designs) for text in items]
    given_items = {name for name, _ in files}
    for name, design in designs.items():
        if design.declared.has_sample and name not in given_items:
            files.append((name, design.declared.path))
    for name, path in files:
        key_types = designs[name].table.definition.attribute_types()
        designs[name].read(path, read_items(path, key_types, on_progress, name))
    forecasts = Forecasts()
    return [
        Assessment(designs[name], stated[name], forecasts, index_reads[name]) for name in designs
    ]


def _known(name: str, names: Collection[str], kind: str = "table") -> str:
    if name not in names:
        raise ThermodynamoError(unknown(kind, name, names))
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


def read_rate(option: str, text: str) -> float:
    amount, slash, unit = text.partition("/")
    count = parse_number(amount.strip())
    seconds = UNIT_SECONDS.get(unit.strip().lower()) if slash else 1
    if count is None or seconds is None or not 0 <= count <= limits.ITEMS_PER_S * seconds:
        raise ThermodynamoError(
            f"{option} takes a rate such as 500/s or 2000/min, up to {limits.ITEMS_PER_S:,}/s, "
            f"not {text!r}."
        )
    return float(count) / seconds
