"""Reads Contributor Insights' reports of a table's busiest and most throttled keys."""

import re
from collections.abc import Sequence
from math import gcd
from typing import Annotated

from msgspec import Meta, Struct

from thermodynamo.capacity.description import TableDescription
from thermodynamo.files.collected.metrics import Amount, index_named_in
from thermodynamo.files.collected.replies import SavedReply
from thermodynamo.files.collected.series import MetricSeries
from thermodynamo.files.collected.table import KeyRule, ReportedKey
from thermodynamo.files.mistakes import quoted
from thermodynamo.quantities.durations import MINUTE_US, SECOND_US

_RULE = re.compile(r"DynamoDBContributorInsights-([PS])K([CT])-(.+)-[0-9]+")


class _Point(Struct, rename="pascal"):
    timestamp: str | float
    approximate_value: Amount


class _Contributor(Struct, rename="pascal"):
    keys: list[str]
    datapoints: list[_Point] = []


class _Report(Struct, rename="pascal"):
    contributors: list[_Contributor]
    key_labels: list[str] = []
    # AWS's reply has neither of these. `collect`, and the commands that it prints, add them.
    rule_name: str | None = None
    period: Annotated[int, Meta(ge=1, le=10**7)] | None = None


def read_keys(
    replies: Sequence[SavedReply], table: TableDescription, notes: list[str]
) -> dict[KeyRule, tuple[ReportedKey, ...]]:
    found: dict[KeyRule, dict[tuple[str, ...], dict[int, dict[int, float]]]] = {}
    times: dict[str | float, int] = {}  # Every key has much the same ones.
    for reply in replies:
        if reply.call != "GetInsightRuleReport":
            continue
        report = reply.read(_Report)
        by_key = found.setdefault(_rule(reply, report, table, notes), {})
        printed = {point.timestamp for each in report.contributors for point in each.datapoints}
        times |= {time: reply.time_us(time) for time in printed.difference(times)}
        given = {
            tuple(each.keys): {
                times[point.timestamp]: point.approximate_value for point in each.datapoints
            }
            for each in report.contributors
        }
        times_us = [times[time] for time in printed]
        spacing_us = gcd(*(time_us - times_us[0] for time_us in times_us))
        period_us = (report.period or 0) * SECOND_US or spacing_us or MINUTE_US
        for key, points in given.items():
            by_key.setdefault(key, {}).setdefault(period_us, {}).update(points)
    return {rule: _hottest_first(by_key) for rule, by_key in found.items()}


def _hottest_first(
    by_key: dict[tuple[str, ...], dict[int, dict[int, float]]],
) -> tuple[ReportedKey, ...]:
    series = {key: MetricSeries.of(points) for key, points in by_key.items()}
    keys = [ReportedKey(key, each.total(), each) for key, each in series.items()]
    return tuple(sorted(keys, key=lambda each: (-each.total, each.values)))


def _rule(reply: SavedReply, report: _Report, table: TableDescription, notes: list[str]) -> KeyRule:
    file = reply.place.path
    if named := _RULE.search(report.rule_name or file.stem):
        for index in table.resources:
            if named[3] == (table.name if index is None else f"{table.name}-{index}"):
                return KeyRule(index, named[2] == "T", named[1] == "S")
        raise reply.mistake(
            f"{quoted(named[0])} is a rule of another table, or of an index that {table.name} "
            "does not have. Give the files of one table."
        )
    index = index_named_in(file.stem, table)
    throttled = bool(re.search(r"throttl|\b[ps]kt\b", file.stem.lower().replace("_", " ")))
    notes.append(
        f"{file.name} does not name its rule, and is taken to be the most "
        f"{'throttled' if throttled else 'accessed'} keys of {index or 'the table'}."
    )
    return KeyRule(index, throttled, len(report.key_labels) > 1)
