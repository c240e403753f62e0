"""The report: one HTML file, with no script and nothing to fetch."""

from collections.abc import Callable

from jinja2 import Environment, PackageLoader, StrictUndefined

from thermodynamo import __version__
from thermodynamo.capacity.settings import describe_settings
from thermodynamo.quantities.durations import format_duration
from thermodynamo.quantities.numbers import dollars
from thermodynamo.simulate.report import heat_map, plot, wording
from thermodynamo.simulate.report.charts import Charts
from thermodynamo.simulate.report.event_rows import action_letters, event_rows
from thermodynamo.simulate.report.time_axis import WIDTH, Tick, TimeAxis
from thermodynamo.simulate.report.verdict import verdict
from thermodynamo.simulate.result import Result

_MOST_EPISODES = 300
_MOST_TROUBLES = 12
_LABEL_PIXELS = 30


def render_page(result: Result, printable: Callable[[str], str]) -> str:
    """`printable` spells out the characters that a browser would hide."""
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # What a macro gives is markup already, and of a subclass.
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    axis = TimeAxis(result.seconds[-1], [each.seconds for each in result.events])
    charts = Charts(result, axis)
    panels, uncharted = charts.of_resources()
    told, untold = event_rows(result, _MOST_EPISODES)
    return environment.get_template("page.html").render(
        result=result,
        version=__version__,
        wording=wording,
        dollars=dollars,
        verdict=verdict(result, _MOST_TROUBLES),
        sources=charts.of_sources(),
        panels=panels,
        uncharted=uncharted,
        cost=charts.of_cost(),
        episodes=told,
        untold=untold,
        interval=format_duration(result.seconds[1]),
        settings=[
            each
            for each in describe_settings(result.scenario.settings)
            if each["value"] != each["default"]
        ],
        width=WIDTH,
        height=plot.HEIGHT,
        axis=axis,
        actions=_action_ticks(result, axis),
        levels=heat_map.LEVELS.values(),
    )


def _action_ticks(result: Result, axis: TimeAxis) -> list[Tick]:
    """A line for each action. Those too close for a letter each share a label, such as B-D."""
    groups: list[list[Tick]] = []
    for seconds, letter in action_letters(result).items():
        if not groups or axis.x(seconds) >= groups[-1][0].position + _LABEL_PIXELS:
            groups.append([])
        groups[-1].append(Tick(axis.x(seconds), letter))
    ticks = []
    for first, *rest in groups:
        ticks.append(first._replace(label=f"{first.label}-{rest[-1].label}") if rest else first)
        ticks += (each._replace(label="") for each in rest)
    return ticks
