"""Which charts a result gets, and what is on each. One with nothing to show is left out."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from thermodynamo.forecast.outcome.events import ScenarioEvent
from thermodynamo.quantities.numbers import compact, dollars, in_full
from thermodynamo.simulate.report import plot
from thermodynamo.simulate.report.heat_map import heat_shapes
from thermodynamo.simulate.report.time_axis import Tick, TimeAxis
from thermodynamo.simulate.report.verdict import spans
from thermodynamo.simulate.report.wording import clock, subject_name
from thermodynamo.simulate.result import Result

_MOST_RESOURCES = 24
_MOST_BANDS = 50
_MARK_PIXELS = 8
_ACCESSES = ("write", "read")
_GLYPHS = {"scaling": "▲", "split": "◆"}

_Values = Sequence[float]
_Series = tuple[str, str, _Values]  # Its label, its style on the page, and its values.


class Line(NamedTuple):
    label: str
    style: str
    peak: str
    path: str


class Mark(NamedTuple):
    x: float
    glyph: str
    text: str


class Chart(Struct, kw_only=True):
    title: str
    unit: str
    ticks: list[Tick] = []
    lines: list[Line] = []
    heat: dict[int, str] = {}
    marks: list[Mark] = []
    bands: list[tuple[float, float]] = []  # Where it was failing: from and until, in pixels.


class Panel(NamedTuple):
    """A table or an index."""

    kind: str
    name: str
    reported: list[Chart]  # By CloudWatch.
    hidden: list[Chart]


def _length(seconds: float) -> str:
    return clock(seconds, seconds)


class Charts:
    def __init__(self, result: Result, axis: TimeAxis) -> None:
        self._x = axis.x
        self._xs = [axis.x(each) for each in result.seconds]
        self._result = result
        self._series = result.series
        self._events: dict[str, list[ScenarioEvent]] = defaultdict(list)
        for event in result.events:
            self._events[event.subject].append(event)

    def of_sources(self) -> list[Chart]:
        """Those in trouble come first."""
        result = self._result
        paths = [f"functions/{name}" for name in result.functions]
        paths += [f"traffic/{name}" for name in result.traffic]
        paths.sort(key=lambda path: not self._series[f"{path}/throttled"][-1])
        return [chart for path in paths for chart in self._of_source(path)]

    def of_resources(self) -> tuple[list[Panel], list[str]]:
        """A panel for each of the most troubled, and the names of others that were in use."""
        used = [path for path in self._result.heat if any(self._strain(path))]
        chosen = set(sorted(used, key=self._strain, reverse=True)[:_MOST_RESOURCES])
        panels = [self._panel(path) for path in used if path in chosen]
        return panels, [subject_name(path) for path in used if path not in chosen]

    def of_cost(self) -> list[Chart]:
        total, dynamodb, functions = (
            self._series[f"cost_usd/{each}"] for each in ("total", "dynamodb", "lambda")
        )
        lines: list[_Series] = [("total", "good", total)]
        if any(functions):
            lines += ("DynamoDB", "limit", dynamodb), ("Lambda", "warn", functions)

        def scale(peak: float) -> plot.Scale:
            return plot.linear_scale(
                peak, lambda usd: dollars(usd) if peak < 4 else f"${compact(usd)}"
            )

        return list(self._chart("Cost so far", "US dollars", lines, scale, dollars))

    def _of_source(self, path: str) -> Iterator[Chart]:
        name, is_function = subject_name(path), path.startswith("functions/")
        styles = {"offered": "wide", "accepted": "good", "throttled": "warn"}
        styles |= {} if is_function else {"failed": "bad"}
        lines = [(each, style, self._rates(f"{path}/{each}")) for each, style in styles.items()]
        charts = list(self._chart(name, "items a second", lines))
        if is_function:
            running, waiting = (self._series[f"{path}/{n}"] for n in ("concurrency", "waiting"))
            lines = [
                ("running", "good", running),
                ("events waiting", "warn", waiting),
                ("begun a second", "limit", self._rates(f"{path}/invocations")),
            ]
            charts += self._chart(f"{name}: concurrency", "invocations", lines)
        failing = spans(self._result, name, "failing")
        for chart in charts:
            chart.marks = self._marks(self._events[path])
            if len(failing) <= _MOST_BANDS:
                chart.bands = [(self._x(since), self._x(until)) for since, until in failing]
            yield chart

    def _strain(self, path: str) -> tuple[float, float, float]:
        throttled, consumed = (
            sum(max(self._series[f"{path}/{access}/{each}"]) for access in _ACCESSES)
            for each in ("throttled", "consumed")
        )
        return max(self._series.get(f"{path}/backlog/entries", [0])), throttled, consumed

    def _panel(self, path: str) -> Panel:
        kind = "Index" if path.count("/") > 1 else "Table"
        reported = [chart for access in _ACCESSES for chart in self._capacity(path, access)]
        # CloudWatch counts what an index throttles against the index, and not against its table.
        lines = [
            (f"{access.title()}ThrottleEvents", style, self._throttles(path, kind + access.title()))
            for access, style in zip(_ACCESSES, ("bad", "warn"), strict=True)
        ]
        reported += self._chart("Throttle events", "a second", lines)
        hidden = [*self._backlog(path), *self._heat(path), *self._burst(path)]
        if kind == "Table":
            lines = [("throttled by an index", "bad", self._throttles(path, "IndexWrite"))]
            hidden += self._chart("Back-pressure", "writes a second", lines)
        return Panel(kind, subject_name(path), reported, hidden)

    def _is_provisioned(self, path: str) -> bool:
        return not self._result.scenario.tables[path.split("/")[1]].on_demand

    def _capacity(self, path: str, access: str) -> Iterator[Chart]:
        lines: list[_Series] = [("consumed", "good", self._rates(f"{path}/{access}/consumed"))]
        if not any(lines[0][2]):
            return
        if self._is_provisioned(path):
            lines.append(("provisioned", "limit", self._series[f"{path}/{access}/capacity"]))
        for chart in self._chart(f"{access.title()} capacity", "units a second", lines):
            scalings = (each for each in self._events[path] if each.kind == "scaling")
            chart.marks = self._marks(e for e in scalings if f"{access} capacity" in e.cause)
            yield chart

    def _throttles(self, path: str, reason: str) -> list[float]:
        prefix = f"{path}/throttles/{reason}"
        totals = [values for name, values in self._series.items() if name.startswith(prefix)]
        summed = [sum(each) for each in zip(*totals, strict=True)]
        return plot.rates(self._result.seconds, summed) if totals else []

    def _backlog(self, path: str) -> Iterator[Chart]:
        entries, lag = (
            self._series.get(f"{path}/backlog/{each}", []) for each in ("entries", "lag_seconds")
        )
        lines = [("queued", "area", entries)]
        for chart in self._chart("Backlog", "entries", lines, plot.count_scale):
            chart.marks = self._marks(e for e in self._events[path] if e.kind not in _GLYPHS)
            yield chart
        lines = [("oldest entry", "good", lag)]
        yield from self._chart("Lag", "behind the table", lines, plot.duration_scale, _length)

    def _heat(self, path: str) -> Iterator[Chart]:
        if shapes := heat_shapes(self._xs, self._result.heat[path]):
            counts = self._series[f"{path}/partitions"]
            first, most = in_full(counts[0]), in_full(max(counts))
            count = first if first == most else f"{first} at first and {most} at most"
            marks = self._marks(e for e in self._events[path] if e.kind.startswith("split"))
            yield Chart(title="Partitions", unit=f"{count}, in key order", heat=shapes, marks=marks)

    def _burst(self, path: str) -> Iterator[Chart]:
        if not self._is_provisioned(path):
            return
        lines: list[_Series] = []
        for access, style in zip(_ACCESSES, ("good", "limit"), strict=True):
            burst, capacity = (self._series[f"{path}/{access}/{n}"] for n in ("burst", "capacity"))
            held = [
                units / rate if rate else 0 for units, rate in zip(burst, capacity, strict=True)
            ]
            if any(self._series[f"{path}/{access}/consumed"]) and min(held) < 0.95 * max(held):
                lines.append((f"{access}s", style, held))
        unit = "as time at full capacity"
        yield from self._chart("Burst capacity left", unit, lines, plot.duration_scale, _length)

    def _chart(
        self,
        title: str,
        unit: str,
        lines: Sequence[_Series],
        scale_to: Callable[[float], plot.Scale] | None = None,
        label: Callable[[float], str] = compact,
    ) -> Iterator[Chart]:
        """One chart, or none if every line is zero."""
        shown = [each for each in lines if any(each[2])]
        if not shown:
            return
        columns = [values for _, _, values in shown]
        scale = scale_to(max(map(max, columns))) if scale_to else plot.rate_scale(columns)
        yield Chart(
            title=title,
            unit=unit + ", log scale" * scale.logarithmic,
            ticks=scale.ticks,
            lines=[
                Line(name, style, label(max(values)), plot.trace(self._xs, values, scale))
                for name, style, values in shown
            ],
        )

    def _marks(self, events: Iterable[ScenarioEvent]) -> list[Mark]:
        """Events too close to tell apart share a mark. Actions have lines of their own."""
        groups: list[list[ScenarioEvent]] = []
        for event in (each for each in events if each.kind != "action"):
            if (
                not groups
                or self._x(event.seconds) >= self._x(groups[-1][0].seconds) + _MARK_PIXELS
            ):
                groups.append([])
            groups[-1].append(event)
        return [
            Mark(
                self._x(first.seconds),
                "○" if first.kind.endswith("-off") else _GLYPHS.get(first.kind, "●"),
                f"{clock(first.seconds, self._result.seconds[-1])}: {first.cause}"
                + f" ({len(rest)} more soon after.)" * bool(rest),
            )
            for first, *rest in groups
        ]

    def _rates(self, path: str) -> list[float]:
        return plot.rates(self._result.seconds, self._series[path])
