"""Which charts a result gets, and what is on each. One with nothing to show is left out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from msgspec import Struct

from thermodynamo.capacity.access import READ, WRITE
from thermodynamo.forecast.outcome.events import ScenarioEvent
from thermodynamo.forecast.outcome.trace import Trace
from thermodynamo.quantities.numbers import dollars, figure, in_full
from thermodynamo.simulate.report.heat_map import heat_shapes
from thermodynamo.simulate.report.summary import RunSummary
from thermodynamo.simulate.report.usage import ResourceUsage
from thermodynamo.simulate.report.verdict import spans
from thermodynamo.simulate.report.wording import subject_name

MOST_CHARTED = 24  # Of the sources, and of the tables and indexes.
_MOST_MARKS = 200
_LOG_RATIO = 40  # Past this, the usual level would be lost against the axis on a linear scale.
_GLYPHS = {"scaling": "▲", "split": "◆"}

Scale = Literal["linear", "log", "duration", "share", "dollars"]
_Values = Sequence[float]
_Series = tuple[str, str, _Values]  # Its label, its style on the page, and its values.


class Line(Struct):
    label: str
    style: str
    peak: str  # Its greatest value and when, or its least for what is left of something.
    values: list[float]


class Chart(Struct, kw_only=True):
    title: str
    unit: str
    seconds: list[float]  # The time of each value. Two at one time make a jump.
    scale: Scale = "linear"
    lines: list[Line] = []
    heat: dict[int, str] = {}
    marks: list[tuple[float, str, str]] = []  # Each event's time, glyph and cause.
    bands: list[tuple[float, float]] = []  # When it was failing.


class Panel(NamedTuple):
    """The charts of a table or an index."""

    usage: ResourceUsage
    reported: list[Chart]  # By CloudWatch.
    hidden: list[Chart]


class Charts:
    def __init__(self, summary: RunSummary) -> None:
        self._result = result = summary.result
        self._times, self._usages = summary.times, summary.usages
        self._series, self._traces = result.series, result.peaks.traces
        self._events: dict[str, list[ScenarioEvent]] = defaultdict(list)
        for event in result.events:
            self._events[event.subject].append(event)

    def of_sources(self) -> list[Chart]:
        """Those in trouble come first, and then those whose tables have the least headroom."""
        result = self._result
        paths = [f"functions/{name}" for name in result.scenario.functions]
        paths += [f"traffic/{name}" for name in result.scenario.traffic]
        ranks = {each.table: n for n, each in reversed(list(enumerate(self._usages)))}
        sources = result.scenario.sources
        paths.sort(key=lambda path: ranks[sources[subject_name(path)].table])
        tallies = {path: result.tallies[subject_name(path)] for path in paths}
        paths.sort(key=lambda path: (-round(tallies[path].failed), -round(tallies[path].throttled)))
        charts = [chart for path in paths[:MOST_CHARTED] for chart in self._of_source(path)]
        readers = sorted(result.readers, key=lambda name: -result.readers[name].peak_age_us)
        return charts + [c for name in readers[:MOST_CHARTED] for c in self._of_consumer(name)]

    def of_resources(self) -> list[Panel]:
        return [self._panel(each) for each in self._usages[:MOST_CHARTED] if each.uses]

    def of_cost(self) -> list[Chart]:
        total, dynamodb, functions = (
            self._series[f"cost_usd/{each}"] for each in ("total", "dynamodb", "lambda")
        )
        lines: list[_Series] = [("total", "good", total)]
        if any(functions):
            lines += ("DynamoDB", "limit", dynamodb), ("Lambda", "warn", functions)
        return self._chart("Cost so far", "US dollars", self._result.seconds, lines, "dollars")

    def _of_source(self, path: str) -> Iterator[Chart]:
        name, is_function = subject_name(path), path.startswith("functions/")
        styles = {"offered": "wide", "accepted": "good", "throttled": "warn"}
        styles |= {} if is_function else {"failed": "bad"}
        trace = self._traces[path]
        lines = [(each, style, trace.values(each)) for each, style in styles.items()]
        charts = self._chart(name, "items a second", trace.seconds, lines)
        if is_function:
            running, waiting = (self._series[f"{path}/{n}"] for n in ("concurrency", "waiting"))
            sampled: list[_Series] = [("running", "good", running), ("waiting", "warn", waiting)]
            seconds = self._result.seconds
            charts += self._chart(f"{name}: concurrency", "invocations", seconds, sampled)
        if remaining := self._series.get(f"{path}/remaining"):
            left = [("left", "area", remaining)]
            charts += self._chart(
                f"{name}: progress", "items", self._result.seconds, left, "linear", True
            )
        for chart in charts:
            chart.marks = _marks(self._events[path])
            chart.bands = spans(self._result, name, "failing")
            yield chart

    def _of_consumer(self, name: str) -> Iterator[Chart]:
        path, seconds = f"consumers/{name}", self._result.seconds
        lines = [("iterator age", "area", self._series[f"{path}/iterator_age_seconds"])]
        for chart in self._chart(name, "behind the stream", seconds, lines, "duration"):
            chart.marks = _marks(self._events[path])
            yield chart

    def _panel(self, usage: ResourceUsage) -> Panel:
        path, reported, hidden = usage.path, [], [*self._backlog(usage.path)]
        for access in (WRITE, READ):
            if trace := self._traces.get(f"{path}/{access}"):
                reported += self._capacity(usage, access, trace)
                hidden += self._reserves(access, trace)
        return Panel(usage, reported, [*hidden, *self._heat(path)])

    def _capacity(self, usage: ResourceUsage, access: str, trace: Trace) -> list[Chart]:
        lines: list[_Series] = [("consumed", "good", trace.values("consumed"))]
        if "provisioned" in self._result.costs.by_resource[usage.path].parts_usd:
            lines.append(("capacity", "limit", trace.values("capacity")))
        charts = self._chart(f"{access.title()} capacity", "units a second", trace.seconds, lines)
        scalings = (each for each in self._events[usage.path] if each.kind == "scaling")
        for chart in charts:
            chart.marks = _marks(each for each in scalings if f"{access} capacity" in each.cause)
        # CloudWatch counts what an index throttles against the index, and not against its table.
        lines = [(f"{access.title()}ThrottleEvents", "bad", trace.values("throttled"))]
        return charts + self._chart(f"Throttled {access}s", "a second", trace.seconds, lines)

    def _reserves(self, access: str, trace: Trace) -> Iterator[Chart]:
        """Back-pressure, burst capacity and the busiest partition, where they mattered."""
        lines = [("throttled by an index", "bad", trace.values("back_pressure"))]
        yield from self._chart("Back-pressure", "writes a second", trace.seconds, lines)
        if trace.peak("burst_spent")[0] > 0.02:
            left = [1 - each for each in trace.values("burst_spent")]
            title, lines = f"Burst capacity for {access}s", [("left", "area", left)]
            (chart,) = self._chart(title, "share of full", trace.seconds, lines, "share", True)
            yield chart
        if trace.peak("busiest_partition")[0] > 0.5:
            title = f"Busiest partition's {access}s"
            lines = [("consumed", "good", trace.values("busiest_partition"))]
            yield from self._chart(title, "share of its cap", trace.seconds, lines, "share")

    def _backlog(self, path: str) -> Iterator[Chart]:
        if trace := self._traces.get(f"{path}/backlog"):
            lines = [("queued", "area", trace.values("entries"))]
            for chart in self._chart("Backlog", "entries", trace.seconds, lines, "linear"):
                chart.marks = _marks(e for e in self._events[path] if e.kind not in _GLYPHS)
                yield chart
            lines = [("oldest entry", "good", trace.values("lag_seconds"))]
            yield from self._chart("Lag", "behind the table", trace.seconds, lines, "duration")

    def _heat(self, path: str) -> Iterator[Chart]:
        seconds = self._result.seconds
        if shapes := heat_shapes(seconds, self._result.heat[path]):
            counts = self._series[f"{path}/partitions"]
            first, most = in_full(counts[0]), in_full(max(counts))
            count = first if first == most else f"{first} at first and {most} at most"
            yield Chart(
                title="Partitions",
                unit=f"{count}, in key order",
                seconds=[0, seconds[-1]],
                heat=shapes,
                marks=_marks(e for e in self._events[path] if e.kind.startswith("split")),
            )

    def _chart(
        self,
        title: str,
        unit: str,
        seconds: _Values,
        lines: Sequence[_Series],
        scale: Scale | None = None,
        falls: bool = False,
    ) -> list[Chart]:
        """One chart, or none if every line is zero. With `falls`, its lowest point is named."""
        shown = [each for each in lines if falls or any(each[2])]
        if not shown:
            return []
        columns = [[float(f"{n:.5g}") for n in values] for _, _, values in shown]
        scale = scale or _scale_for(seconds, columns)
        kept = _corners(columns)
        chart = Chart(
            title=title,
            unit=unit + ", log scale" * (scale == "log"),
            seconds=[round(seconds[n], 3) for n in kept],
            scale=scale,
        )
        for (label, style, values), column in zip(shown, columns, strict=True):
            n = values.index(min(values) if falls else max(values))
            peak = f"{'lowest' if falls else 'peak'} {self._spelled(values[n], scale)}"
            peak += f" at {self._times.at(seconds[n])}" * (min(column) < max(column))
            chart.lines.append(Line(label, style, peak, [column[n] for n in kept]))
        return [chart]

    def _spelled(self, value: float, scale: Scale) -> str:
        if scale == "share":
            return f"{value:.0%}"
        return {"duration": self._times.length, "dollars": dollars}.get(scale, figure)(value)


def _scale_for(seconds: _Values, columns: Sequence[_Values]) -> Scale:
    """Logarithmic if a peak dwarfs the median of a line, over the time when it is not zero."""
    lengths = [until - since for since, until in pairwise(seconds)]
    usual = []
    for column in columns:
        levels = sorted((n, length) for n, length in zip(column, lengths, strict=False) if n)
        left = sum(length for _, length in levels) / 2
        usual += [next((n for n, length in levels if (left := left - length) < 0), max(column))]
    return "log" if max(map(max, columns)) >= _LOG_RATIO * min(usual) else "linear"


def _corners(columns: Sequence[_Values]) -> list[int]:
    """The positions of the points that are not in the middle of a level stretch of every line."""
    points = list(zip(*columns, strict=True))
    last = len(points) - 1
    return [
        n
        for n, point in enumerate(points)
        if not (0 < n < last and points[n - 1] == point == points[n + 1])
    ]


def _marks(events: Iterable[ScenarioEvent]) -> list[tuple[float, str, str]]:
    """Actions are left out, as they have lines of their own."""
    marks = [
        (e.seconds, "○" if e.kind.endswith("-off") else _GLYPHS.get(e.kind, "●"), e.cause)
        for e in events
        if e.kind != "action"
    ]
    return marks[:: len(marks) // _MOST_MARKS + 1]
