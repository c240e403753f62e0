"""Reads the replies of GetMetricData and GetMetricStatistics into a table's metrics."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import gcd
from typing import Annotated, Any

from msgspec import Meta, Struct

from thermodynamo.api.cloudwatch.shapes import STATISTICS
from thermodynamo.capacity.description import TableDescription
from thermodynamo.engine.metrics import names
from thermodynamo.files.collected.labels import (
    BY_OPERATION,
    NOT_OF_INDEXES,
    USABLE_STATISTICS,
    Label,
    read_label,
)
from thermodynamo.files.collected.replies import SavedReply
from thermodynamo.files.collected.series import MetricSeries
from thermodynamo.files.collected.table import Gap, MetricName
from thermodynamo.files.mistakes import quoted
from thermodynamo.quantities.durations import DAY_US, MINUTE_US, SECOND_US, format_time

Amount = Annotated[float, Meta(ge=0, le=1e30)]
_POINTS_THAT_SHOW_A_PERIOD = 8
_ADVICE = "`thermodynamo collect TABLE --commands` prints commands that label each series."


class _Result(Struct, rename="pascal"):
    id: str
    timestamps: list[str | float]
    values: list[Amount]
    label: str = ""
    status_code: str = "Complete"


class _Data(Struct, rename="pascal"):
    metric_data_results: list[_Result]


class _Statistics(Struct, rename="pascal"):
    label: str
    datapoints: list[dict[str, Any]]


@dataclass
class _Part:
    """The points that came under one Label and Id, from all the pages."""

    reply: SavedReply
    text: str
    id: str
    label: Label
    times_us: list[int] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    is_complete: bool = False


class MetricReplies:
    """Gathers CloudWatch's replies, and then matches them to a table and its indexes."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.gaps: list[Gap] = []
        self._parts: dict[object, _Part] = {}
        self._times_us: dict[Any, int] = {}  # Every series has much the same times.

    def add(self, reply: SavedReply) -> None:
        results: Iterator[_Result] | list[_Result]
        if reply.call == "GetMetricData":
            results = reply.read(_Data).metric_data_results
        else:
            results = _as_results(reply)
        reply = reply._replace(body={})  # So that its points can be freed.
        for result in results:
            if (label := read_label(result.label)) is None:
                self.notes.append(f"The series {quoted(result.label or result.id)} is not used.")
            elif result.status_code not in ("Complete", "PartialData"):
                cause = f"CloudWatch answered {result.status_code} for {result.label}."
                self.gaps.append(Gap(reply.call, cause))
            else:
                self._add_result(reply, result, label)

    def _add_result(self, reply: SavedReply, result: _Result, label: Label) -> None:
        times, values = result.timestamps, result.values
        if len(times) != len(values):
            raise reply.mistake(
                f"{quoted(result.label)} has {len(times):,} Timestamps but {len(values):,} Values."
            )
        if label.statistic not in (None, *USABLE_STATISTICS[label.name]):
            raise reply.mistake(_wrong_statistic(label.name, str(label.statistic)))
        # A file's name may be all that tells apart series that have CloudWatch's own label.
        key = result.label, result.id, None if label.owners else reply.place.path
        part = self._parts.setdefault(key, _Part(reply, result.label, result.id, label))
        for time in set(times).difference(self._times_us):
            self._times_us[time] = reply.time_us(time)
        part.times_us += map(self._times_us.__getitem__, times)
        part.values += values
        part.is_complete |= result.status_code == "Complete"

    def of_table(
        self, table: TableDescription, created_us: int | None
    ) -> dict[MetricName, MetricSeries]:
        by_metric: dict[MetricName, list[_Part]] = {}
        finished = {(part.text, part.id) for part in self._parts.values() if part.is_complete}
        for part in self._parts.values():
            if (part.text, part.id) not in finished:
                raise part.reply.mistake(
                    f"{quoted(part.text)} is cut off: its last page is PartialData. Add the "
                    "remaining pages, or fetch it without --max-items and --no-paginate."
                )
            _check_since_creation(part, table.name, created_us)
            metric = MetricName(part.label.name, self._index(part, table), _operation(part))
            by_metric.setdefault(metric, []).append(part)
        usual_us = self._usual_period_us()
        return {metric: _joined(parts, usual_us) for metric, parts in by_metric.items()}

    def _index(self, part: _Part, table: TableDescription) -> str | None:
        """The global index that a series is of, or None if it is the table's."""
        indexes = [name for name in table.resources if name]
        owners = list(part.label.owners)
        if table.name in owners:
            owners.remove(table.name)
        if len(owners) == 1 and owners[0] in indexes:
            return owners[0]
        if owners:
            raise part.reply.mistake(
                f"{quoted(part.text)} is a metric of another table, or of an index that "
                f"{table.name} does not have, or its label has other words. {_ADVICE}"
            )
        if part.label.owners or not indexes or part.label.name in NOT_OF_INDEXES:
            return None
        index = index_named_in(f"{part.id} {part.reply.place.path.stem}", table)
        self.notes.append(
            f"{part.text} in {part.reply.place.path.name} does not say whose it is, and is taken "
            f"to be {'the table' if index is None else index}'s."
        )
        return index

    def _usual_period_us(self) -> int:
        """The period of a series that is not labelled with one, and too short to show it."""
        shown = [
            _spacing_us(part.times_us)
            for part in self._parts.values()
            if not part.label.period_s
            and len(part.times_us) > 1
            and part.label.name in names.CONSUMED.values()
        ]
        return gcd(*shown) or MINUTE_US


def index_named_in(text: str, table: TableDescription) -> str | None:
    """The global index whose name stands in a file's name or a query's Id, if there is one."""

    def words(name: str) -> str:
        return f" {re.sub('[^a-z0-9]+', ' ', name.lower())} "

    named = [name for name in table.resources if name and words(name) in words(text)]
    named = [name for name in named if words(text).count(words(name)) > (name in table.name)]
    return max(named, key=len, default=None)


def _operation(part: _Part) -> str | None:
    """The operation that a series' label, or else its Id or its file's name, has in it."""
    text = re.sub("[^a-z]", "", f"{part.id}{part.reply.place.path.stem}".lower())
    named = [name for name in BY_OPERATION.get(part.label.name, ()) if name.lower() in text]
    return part.label.operation or max(named, key=len, default=None)


def _check_since_creation(part: _Part, table: str, created_us: int | None) -> None:
    """Raises for a series that ended before the table was made. A period may be a day long."""
    if created_us and part.times_us and max(part.times_us) + DAY_US < created_us:
        raise part.reply.mistake(
            f"{quoted(part.text)} is a metric of another table: it ends before {table} was "
            f"created, at {format_time(created_us)}."
        )


def _as_results(reply: SavedReply) -> Iterator[_Result]:
    """A reply to GetMetricStatistics, as GetMetricData would have given it."""
    given = reply.read(_Statistics)
    label, points = read_label(given.label), given.datapoints
    usable = USABLE_STATISTICS[label.name] if label else ()
    statistic = next((name for name in usable if all(name in each for each in points)), None)
    if label and statistic is None:
        others = [name for name in (*STATISTICS, "ExtendedStatistics") if name in points[0]]
        others = [name for name in others if name not in usable]
        raise reply.mistake(_wrong_statistic(label.name, " and ".join(others) or "missing"))
    result = {
        "Id": "",
        "Label": given.label,
        "Timestamps": [each.get("Timestamp") for each in points],
        "Values": [each[statistic] if statistic else 0 for each in points],
    }
    yield reply._replace(body=result).read(_Result)


def _wrong_statistic(name: str, given: str) -> str:
    return f"The statistic of {name} is {given}. Fetch its {USABLE_STATISTICS[name][0]}."


def _spacing_us(times_us: list[int]) -> int:
    return gcd(*(time_us - times_us[0] for time_us in times_us))


def _joined(parts: list[_Part], usual_us: int) -> MetricSeries:
    by_period: dict[int, dict[int, float]] = {}
    for part in parts:
        period_us = (part.label.period_s or 0) * SECOND_US or _spacing_us(part.times_us)
        if not part.label.period_s and len(part.times_us) < _POINTS_THAT_SHOW_A_PERIOD:
            period_us = gcd(period_us, usual_us)
        points = by_period.setdefault(period_us or usual_us, {})
        if not part.label.owners:
            _check_one_owner(part, points)
        points.update(zip(part.times_us, part.values, strict=True))
    return MetricSeries.of(by_period)


def _check_one_owner(part: _Part, earlier: dict[int, float]) -> None:
    """Raises if series that don't say whose they are disagree, as a table's and an index's do."""
    seen = dict(earlier)
    for time_us, value in zip(part.times_us, part.values, strict=True):
        if seen.setdefault(time_us, value) != value:
            raise part.reply.mistake(
                f"{part.text} has two values for {format_time(time_us)}, so one may be an "
                f"index's or another table's. Put an index's or operation's name in its file's "
                f"name. {_ADVICE}"
            )
