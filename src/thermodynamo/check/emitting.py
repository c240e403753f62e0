"""Writes what was checked as a scenario file, to go on with in `simulate`."""

import os
from collections import Counter
from math import ceil
from pathlib import Path

import yaml
from msgspec.structs import replace

from thermodynamo.capacity.access import WRITE
from thermodynamo.check.assessment import Assessment
from thermodynamo.check.traffic import sample_traffic, with_entry_sizes
from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.mistakes import read_at_most
from thermodynamo.files.scenarios.writing import scenario_document
from thermodynamo.forecast.workload import limits
from thermodynamo.forecast.workload.scenario import Scenario, Traffic
from thermodynamo.quantities.durations import SECOND_US

_STAMP = "# From `thermodynamo check`."
_HEADING = f"""\
{_STAMP} Keys and sizes follow the sample, and the commonest keys keep their
# names. Under a date, the sort key is made to rise, since no split outlasts the date.
"""
_LEAST_HOURS = 2


def save_scenario(path: Path, assessments: list[Assessment]) -> None:
    """It replaces only a scenario that it wrote, never a template or a sample."""
    if len(assessments) > limits.TABLES:
        raise ThermodynamoError(
            f"A scenario has at most {limits.TABLES} tables, and these files have "
            f"{len(assessments)}. Choose some with --table."
        )
    document = scenario_document(scenario_of(assessments))
    text = _HEADING + yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=100)
    check_replaceable(path, _STAMP, "check")
    try:
        path.write_text(text, "utf-8")
    except OSError as error:
        raise ThermodynamoError(f"Cannot write the scenario to {path}: {error.strerror}.") from None


def check_replaceable(path: Path, stamp: str, command: str) -> None:
    """Refuses a file with content, unless it begins as the scenarios that `command` writes do."""
    if os.path.isfile(path) and read_at_most(path, len(stamp)) not in (b"", stamp.encode()):
        raise ThermodynamoError(
            f"{path} exists, and is not a scenario that {command} wrote. Name another file."
        )


def scenario_of(assessments: list[Assessment]) -> Scenario:
    """Each table at the rates that it was checked against, for twice its time to settle."""
    loads = [
        (it, it.met_with(each), it.target(each).rate)
        for it in assessments
        for each in (it.own(WRITE), *it.reads)
        if (each.access == WRITE or it.stated_rate(each)) and it.target(each).rate
    ]
    traffic: dict[str, Traffic] = {}
    numbers: Counter[str] = Counter()
    hours = _LEAST_HOURS
    for it, met, rate in loads:
        of_table = sum(each is it for each, _, _ in loads)
        most = min(limits.SOURCES // len(loads), limits.SOURCES_OF_A_TABLE // of_table)
        for stream in sample_traffic(it.sample, met, rate, most):
            numbers[prefix := stream.table[:200]] += 1
            name = f"{prefix}-{met[0].access}s-{numbers[prefix]}"
            traffic[name] = replace(stream, name=name)
        if climb := it.forecasts.climb(met, min(rate, *(each.rate for each in met))):
            hours = max(hours, ceil(2 * climb.seconds / 3600))
    return Scenario(
        name="check",
        duration_us=hours * 3600 * SECOND_US,
        settings=assessments[0].sample.settings,
        tables={it.table.name: with_entry_sizes(it.sample) for it in assessments},
        traffic=traffic,
    )
