"""Writes what was checked as a scenario, to go on with in `simulate`."""

from math import ceil, floor
from pathlib import Path
from typing import Any

import yaml

from thermodynamo.capacity.access import ACCESSES, READ, WRITE, Access
from thermodynamo.capacity.partitions.partition_map import partitions_for
from thermodynamo.capacity.units import READ_UNIT_BYTES, WRITE_UNIT_BYTES, read_units
from thermodynamo.check.assessment import Assessment
from thermodynamo.check.design import Part
from thermodynamo.check.sample import ASSUMED_ITEM_BYTES
from thermodynamo.check.scenario_values import Values, key_names
from thermodynamo.check.sketches import Tally
from thermodynamo.errors import ThermodynamoError
from thermodynamo.forecast.workload import limits

_STAMP = "# From `thermodynamo check`."
_HEADING = f"""\
{_STAMP} Keys and sizes follow the sample, and the commonest keys keep their
# names. Under a date, the sort key is made to rise, since no split outlasts the date.
"""
_LEAST_HOURS = 2
_MOST_SHAPES = 4


def save_scenario(path: Path, assessments: list[Assessment], settings: dict[str, str]) -> None:
    """It replaces only a scenario that it wrote, never a template or a sample."""
    text = scenario_text(assessments, settings)
    try:
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as existing:
                if existing.read(len(_STAMP)) != _STAMP.encode():
                    raise ThermodynamoError(
                        f"{path} exists, and is not a scenario that check wrote. Name another file."
                    )
        path.write_text(text, "utf-8")
    except OSError as error:
        raise ThermodynamoError(f"Cannot write the scenario to {path}: {error.strerror}.") from None


def scenario_text(assessments: list[Assessment], settings: dict[str, str]) -> str:
    if len(assessments) > limits.TABLES:
        raise ThermodynamoError(
            f"A scenario has at most {limits.TABLES} tables, and these files have "
            f"{len(assessments)}. Choose some with --table."
        )
    room = limits.SOURCES // len(assessments)
    settling_s = max(sum(it.seconds_to(a, _rate(it, a))) for it in assessments for a in ACCESSES)
    document = {
        "duration": f"{max(_LEAST_HOURS, ceil(2 * settling_s / 3600))}h",
        **({"model": settings} if settings else {}),
        "tables": {it.design.name: _table(it) for it in assessments},
        "traffic": {name: each for it in assessments for name, each in _traffic(it, room).items()},
    }
    left_out = "".join(
        f"# A scenario has no on-demand maximum, so that of {part.name} is left out.\n"
        for it in assessments
        for part in it.design.parts
        if not part.local and any(part.resource.throughput.of(a).maximum for a in ACCESSES)
    )
    body = yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=100)
    return _HEADING + left_out + body


def _rate(it: Assessment, access: Access) -> float:
    return it.targets[access].rate if access == WRITE or access in it.stated else 0


def _table(it: Assessment) -> dict[str, Any]:
    indexes = {part.name: _part(part) | _projection(it, part) for part in it.design.indexes}
    return _part(it.design.base) | ({"indexes": indexes} if indexes else {})


def _part(part: Part) -> dict[str, Any]:
    described: dict[str, Any] = {"key": key_names(part.key)}
    if part.local:
        return described | {"local": True}
    least = dict.fromkeys(ACCESSES, 0)
    for access in ACCESSES:
        if scaling := part.scaled(access):
            target, least[access] = f"{scaling.target_percent:g}%", scaling.minimum
            described[access] = {"min": scaling.minimum, "max": scaling.maximum, "target": target}
        elif units := part.starting_units(access):
            described[access] = least[access] = units
    if (partitions := len(part.resource.partitions)) > partitions_for(least[READ], least[WRITE]):
        described["partitions"] = partitions
    return described


def _projection(it: Assessment, part: Part) -> dict[str, str]:
    assert part.index is not None
    total = it.sample.profiles[part.name].total
    if part.index.projected is None:
        return {}
    if part.index.definition.projection == "KEYS_ONLY" or not total.items:
        return {"projection": "keys"}
    units = max(1, round(total.write_units / total.items))
    return {"projection": _size(total, units, WRITE_UNIT_BYTES)}


def _size(tally: Tally, units: int, unit_bytes: int) -> str:
    """The size nearest to the mean that costs so many units."""
    mean = round(tally.size_bytes / tally.items)
    return f"{max((units - 1) * unit_bytes + 1, min(units * unit_bytes, mean))}B"


def _sizes(tally: Tally, units: float, unit_bytes: int, most: int) -> list[tuple[str, float]]:
    """One or two sizes, with their shares, which on average cost `units`."""
    if most < 2:
        return [(_size(tally, round(units), unit_bytes), 1)]
    pairs = [(floor(units), 1 - units % 1), (ceil(units), units % 1)]
    return [(_size(tally, each, unit_bytes), share) for each, share in pairs if share]


def _traffic(it: Assessment, room: int) -> dict[str, dict[str, Any]]:
    design, sample, values = it.design, it.sample, Values(it)
    assumed = Tally(1, 1, read_units(ASSUMED_ITEM_BYTES, consistent=False), ASSUMED_ITEM_BYTES)
    shapes = sample.shapes or {tuple(part.name for part in design.indexes): assumed}
    room //= 1 + bool(_rate(it, READ))
    commonest = sorted(shapes.items(), key=lambda each: -each[1].items)
    commonest = commonest[: max(1, min(_MOST_SHAPES, room // 2))]
    items = sum(tally.items for _, tally in commonest)
    streams: list[tuple[Access, str, float, dict[str, object]]] = []
    for indexes, tally in commonest:
        parts = [design.base, *(part for part in design.indexes if part.name in indexes)]
        for size, share in _sizes(tally, tally.write_units / tally.items, WRITE_UNIT_BYTES, room):
            streams.append((WRITE, size, share * tally.items / items, values.written(parts)))
    total = sample.profiles[None].total if sample.items else assumed
    units = total.read_units / total.items / read_units(READ_UNIT_BYTES, consistent=False)
    for size, share in _sizes(total, units, READ_UNIT_BYTES, room):
        streams.append((READ, size, share, values.read()))
    return {
        f"{design.name[:200]}-{access}s-{number}": {
            "table": design.name,
            "operation": "put" if access == WRITE else "get",
            "item_size": size,
            "values": given,
            "rate": f"{share * _rate(it, access):.6f}".rstrip("0").rstrip(".") + "/s",
        }
        for number, (access, size, share, given) in enumerate(streams, 1)
        if _rate(it, access)
    }
