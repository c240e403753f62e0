"""Rates from what the AWS CLI prints for `get-metric-data` and `get-metric-statistics`.

Documented: neither reply gives its period, and only the second gives its statistic. A long reply
to the first comes in pages, where a series is `PartialData` until its last part.
"""

import json
from collections.abc import Iterator
from math import gcd
from typing import Any

import msgspec
from msgspec import Struct

from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.cli_output import json_values, printed_time_us
from thermodynamo.files.data_files import named_path
from thermodynamo.files.mistakes import mistake, quoted, unknown
from thermodynamo.files.rates.series import (
    SAY_WHAT_VALUES_ARE,
    MeasuredRates,
    RowTimes,
    are_sums,
    other_statistic,
)
from thermodynamo.files.text_file import open_text
from thermodynamo.files.yaml_fields import Fields, YamlNode
from thermodynamo.forecast.workload import limits
from thermodynamo.quantities.durations import SECOND_US, exact_duration, format_time
from thermodynamo.quantities.sizes import format_size

_STATISTICS = ("Average", "Minimum", "Maximum", "SampleCount", "ExtendedStatistics")
_NOT_METRICS = "This is not what `aws cloudwatch get-metric-data` or `get-metric-statistics` prints"


class _Result(Struct, rename="pascal"):
    id: str
    timestamps: list[str | float]
    values: list[float]
    label: str = ""
    status_code: str | None = None


class _Page(Struct, rename="pascal"):
    metric_data_results: list[_Result] | None = None
    next_token: str | None = None
    label: str = ""
    datapoints: list[dict[str, Any]] | None = None


class _Series(Struct):
    """The parts of one series, from every page."""

    names: list[str]  # Its Id and its Label, where it has them.
    position: int  # In the file's text.
    points: list[tuple[Any, Any]] = []  # Each time with its value.
    known_sums: bool = False
    flaw: str | None = None  # Why it can't be used.


class MetricsJson:
    """A file of CloudWatch's replies, parsed once however many of its series are used."""

    def __init__(self, node: YamlNode) -> None:
        self._path = named_path(node)
        self._text = self._read()
        self._series: dict[tuple[str, str], _Series] = {}
        for position, page in self._pages():
            if page.metric_data_results is not None:
                for result in page.metric_data_results:
                    position = self._add_result(result, page, position)
            elif page.datapoints is not None:
                self._add_datapoints(page.label, page.datapoints, position)
            else:
                raise self._mistake(
                    position, f"{_NOT_METRICS}: it has no MetricDataResults or Datapoints."
                )
        if not self._series:
            raise self._mistake(0, "There is no series of metrics in this file.")

    def rates(self, options: Fields) -> MeasuredRates:
        series = self._chosen(options)
        if series.flaw:
            raise self._mistake(series.position, series.flaw)
        values = self._values_by_time(series)
        first_us = min(values)
        offsets_us = [time_us - first_us for time_us in values]
        period_us = self._period_us(options, series, gcd(*offsets_us))
        divisor = period_us / SECOND_US if self._are_sums(options, series) else 1
        per_s = [value / divisor for value in values.values()]
        return MeasuredRates(RowTimes(offsets_us, first_us), period_us, per_s)

    def _mistake(self, position: int, cause: str) -> ThermodynamoError:
        return mistake(self._path, self._text.count("\n", 0, position) + 1, cause)

    def _find(self, value: object, after: int) -> int:
        """Where a value is first spelled in the text after a position, or else that position."""
        return max(after, self._text.find(json.dumps(value, ensure_ascii=False), after))

    def _read(self) -> str:
        lines, size = [], 0
        with open_text(self._path) as file:
            for line in file.lines():
                lines.append(line)
                if (size := size + len(line)) > limits.DATA_FILE_BYTES:  # It may be gzipped.
                    most = format_size(limits.DATA_FILE_BYTES)
                    raise file.mistake(len(lines), f"This is over the limit of {most}.")
        return "".join(lines).rstrip()

    def _pages(self) -> Iterator[tuple[int, _Page]]:
        """Each reply and its position. They may follow one another, or be in a list."""
        for position, replies in json_values(self._path, self._text):
            try:
                pages = msgspec.convert(replies, list[_Page])
            except (ValueError, RecursionError) as error:
                cause = str(error).replace("$[0].", "")
                raise self._mistake(position, f"{_NOT_METRICS}: {cause}.") from None
            yield from ((position, page) for page in pages)

    def _part_of(self, id_: str, label: str, position: int) -> _Series:
        names = [name for name in (id_, label) if name]
        return self._series.setdefault((id_, label), _Series(names, position))

    def _add_result(self, result: _Result, page: _Page, after: int) -> int:
        position = self._find(result.id, after)
        series = self._part_of(result.id, result.label, position)
        times, values, name = result.timestamps, result.values, quoted(result.id)
        if len(times) != len(values):
            cause = f"{name} has {len(times):,} Timestamps but {len(values):,} Values."
            raise self._mistake(position, cause)
        series.points += zip(times, values, strict=True)
        status = result.status_code or ("PartialData" if page.next_token else "Complete")
        if status not in ("Complete", "PartialData"):
            raise self._mistake(position, f"CloudWatch answered {quoted(status)} for {name}.")
        series.flaw = None
        if status == "PartialData":
            series.flaw = (
                f"{name} is cut off: its last page is PartialData. Add the remaining pages, or "
                "fetch it without --max-items and --no-paginate."
            )
        return position

    def _add_datapoints(self, label: str, points: list[dict[str, Any]], position: int) -> None:
        series = self._part_of("", label, position)
        series.known_sums = True
        series.points += [(point.get("Timestamp"), point.get("Sum")) for point in points]
        if (point := next((each for each in points if "Sum" not in each), None)) is not None:
            given = [name for name in _STATISTICS if name in point]
            series.position = self._find(given[0], position) if given else position
            series.flaw = _wrong_statistic(" and ".join(given) or "missing")

    def _chosen(self, options: Fields) -> _Series:
        chosen = list(self._series.values())
        if "series" in options:
            wanted, names = options["series"].text(), [n for each in chosen for n in each.names]
            chosen = [each for each in chosen if wanted.casefold() in map(str.casefold, each.names)]
            if not chosen:
                raise options["series"].mistake(unknown("series", wanted, dict.fromkeys(names)))
        if len(chosen) > 1:
            choices = "; ".join(" or ".join(map(quoted, each.names)) for each in chosen[:10])
            raise options["metrics"].mistake(
                f"{len(chosen)} series could be the rate. Choose one with `series:` {choices}."
            )
        return chosen[0]

    def _values_by_time(self, series: _Series) -> dict[int, float]:
        values: dict[int, float] = {}
        for time, value in series.points:
            if (time_us := printed_time_us(time)) is None:
                cause = f"{quoted(str(time))} is not a time such as 2026-03-01T10:00:00+00:00."
            elif type(value) not in (int, float) or not 0 <= value < 1e30:
                cause = f"The value at {format_time(time_us)} must be a number, and at least 0."
            elif values.setdefault(time_us, value) != value:
                cause = f"There are two values for {format_time(time_us)}. Keep one."
            elif len(values) > limits.RATE_ROWS:
                cause = f"A series may have at most {limits.RATE_ROWS:,} data points."
            else:
                continue
            raise self._mistake(self._find(time, series.position), cause)
        if not values:
            cause = "This series has no data points. Check its dimensions and its times."
            raise self._mistake(series.position, cause)
        return values

    def _period_us(self, options: Fields, series: _Series, spacing_us: int) -> int:
        if spacing_us % SECOND_US:
            raise self._mistake(series.position, "Data points must be whole seconds apart.")
        if "period" not in options:
            if not spacing_us:
                cause = "One data point doesn't show the period. Add it, like `period: 1m`."
                raise self._mistake(series.position, cause)
            return spacing_us
        period_us = options["period"].duration_us(SECOND_US)
        if spacing_us % period_us:
            spacing = exact_duration(spacing_us)
            raise options["period"].must_be(f"the data points' spacing, {spacing}, or divide it")
        return period_us

    def _are_sums(self, options: Fields, series: _Series) -> bool:
        if series.known_sums and "values" not in options:
            return True
        if (sums := are_sums(options, series.names, from_cloudwatch=True)) is not None:
            return sums
        if statistic := other_statistic(series.names):
            raise self._mistake(series.position, _wrong_statistic(f"labelled {quoted(statistic)}"))
        raise options["metrics"].mistake(
            f"This series may be metric math, or already a rate. {SAY_WHAT_VALUES_ARE}"
        )


def _wrong_statistic(given: str) -> str:
    return f"The statistic is {given}, which doesn't give a rate. Fetch the Sum."
