"""The report: one HTML file, with its script and data inside it and nothing to fetch."""

from base64 import b64encode
from collections.abc import Callable
from hashlib import sha256
from importlib.resources import files

from jinja2 import ChoiceLoader, Environment, FileSystemLoader, PackageLoader, StrictUndefined
from msgspec import to_builtins
from msgspec.structs import replace

from thermodynamo import __version__
from thermodynamo.capacity.settings import describe_settings
from thermodynamo.dashboard.assets import UPLOT
from thermodynamo.quantities.durations import SECOND_US
from thermodynamo.quantities.numbers import dollars, figure
from thermodynamo.simulate.report import heat_map, remedy, wording
from thermodynamo.simulate.report.charts import MOST_CHARTED, Charts
from thermodynamo.simulate.report.event_rows import action_letters, event_rows
from thermodynamo.simulate.report.summary import RunSummary

_MOST_EVENTS = 300
_MOST_DETAILS = 8
_LEAST_ZOOM_S = 60


def render_page(summary: RunSummary, printable: Callable[[str], str]) -> str:
    """`printable` spells out the characters that a browser would hide."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(__package__, "templates"), FileSystemLoader(UPLOT)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # What a macro gives is markup already, and of a subclass.
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    result, times, charts = summary.result, summary.times, Charts(summary)
    sources, panels, cost = charts.of_sources(), charts.of_resources(), charts.of_cost()
    drawn = [*sources, *(chart for p in panels for chart in p.reported + p.hidden), *cost]
    numbers = {id(chart): n for n, chart in enumerate(drawn)}
    told, untold = event_rows(result, _MOST_EVENTS)
    script, used = _script(), sum(bool(each.uses) for each in summary.usages)
    return environment.get_template("page.html").render(
        result=result,
        summary=summary,
        verdict=summary.verdict,
        times=times,
        version=__version__,
        wording=wording,
        remedy=remedy,
        dollars=dollars,
        number=figure,
        sources=sources,
        panels=panels,
        cost=cost,
        number_of=lambda chart: numbers[id(chart)],
        charted={each.usage.path for each in panels},
        uncharted=max(used, len(result.tallies)) > MOST_CHARTED,
        most_charted=MOST_CHARTED,
        most_rows=max(
            MOST_CHARTED, sum(u.condition not in ("fine", "idle") for u in summary.usages)
        ),
        most_details=_MOST_DETAILS,
        zooms=_zooms(summary),
        events=told,
        untold=untold,
        settings=[
            each
            for each in describe_settings(result.scenario.settings)
            if each["value"] != each["default"]
        ],
        levels=heat_map.LEVELS.values(),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        data={
            "start": times.start_s,
            "duration": times.duration_s,
            "in_hours": times.in_hours,
            "heat_rows": heat_map.ROWS,
            "actions": list(action_letters(result).items()),
            "charts": [to_builtins(replace(chart, heat={})) for chart in drawn],
        },
    )


def _script() -> str:
    """uPlot with its licence, and then the report's own code."""
    own = files(__package__) / "templates" / "charts.js"
    paths = (UPLOT / "LICENSE", UPLOT / "uPlot.iife.min.js", own)
    licence, *code = (path.read_text("utf-8") for path in paths)
    return "\n".join([f"/* uPlot\n{licence}*/", *code])


def _zooms(summary: RunSummary) -> list[tuple[str, list[float]]]:
    """Spans of time that are worth a closer look, which a phone has no other way to choose."""
    result, duration_s = summary.result, summary.times.duration_s
    troubles = [
        (each.start_us / SECOND_US, (each.end_us or result.played_us) / SECOND_US)
        for each in result.episodes
        if each.kind in ("throttling", "failing", "behind")
    ]
    spans = {}
    if troubles:
        spans["First trouble"] = troubles[0]
        spans["Longest trouble"] = max(troubles, key=lambda span: span[1] - span[0])
    if uses := [use for each in summary.usages[:1] for use in each.uses]:
        at_s = uses[0].headroom_at_seconds
        spans["Least headroom"] = at_s, max(at_s, uses[0].lowest_burst_at_seconds or 0)
    zooms: dict[tuple[int, int], str] = {}
    for label, (since_s, until_s) in spans.items():
        room_s = max(_LEAST_ZOOM_S, (until_s - since_s) / 4)
        if until_s - since_s + 2 * room_s < duration_s * 0.6:
            zooms.setdefault((round(since_s - room_s), round(until_s + room_s)), label)
    return [(label, list(span)) for span, label in zooms.items()]
