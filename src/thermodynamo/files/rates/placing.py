"""Finds a scenario's date, and places each file of rates in the run.

A file with dates stands at those dates. One without, or whose traffic has a `from`, starts there.
"""

from bisect import bisect_right
from collections.abc import Iterable, Mapping
from math import inf

from thermodynamo.files.data_files import named_path
from thermodynamo.files.mistakes import quoted
from thermodynamo.files.rates.csv_file import RatesCsv
from thermodynamo.files.rates.json_file import MetricsJson
from thermodynamo.files.rates.series import MeasuredRates
from thermodynamo.files.yaml_fields import Fields, YamlNode
from thermodynamo.forecast.workload import limits
from thermodynamo.forecast.workload.rates import Rate, RateFile
from thermodynamo.forecast.workload.scenario import Scenario
from thermodynamo.quantities.durations import format_time

_OPTIONS = {"csv": ("column", "values"), "metrics": ("series", "values", "period")}
FILE_KINDS = tuple(_OPTIONS)


def file_kind(rate: YamlNode) -> str | None:
    """`csv` or `metrics`, if a rate names a file."""
    entries = rate.entries() if rate.is_mapping else {}
    return next((kind for kind in FILE_KINDS if kind in entries), None)


def start_date_us(start: YamlNode | None, traffic: Iterable[YamlNode]) -> int | None:
    """The date of time 0: `start`, or else the earliest row of all files. None if there is none."""
    streams = [
        (_measured(fields["rate"], kind), fields)
        for fields in (each.entries() for each in traffic)
        if "rate" in fields and (kind := file_kind(fields["rate"]))
    ]
    # A date that can be read in two ways does no harm while nothing must line up with it.
    if start or len({id(measured.times) for measured, _ in streams}) > 1:
        for measured, fields in streams:
            if measured.times.doubt and "from" not in fields:
                raise measured.times.doubt
    if start:
        return start.date_us()
    dates_us = [measured.times.date_us for measured, _ in streams]
    return min((each for each in dates_us if each is not None), default=None)


def read_file_rate(traffic: Mapping[str, YamlNode], kind: str, scenario: Scenario) -> Rate:
    options = _options(traffic["rate"], kind)
    (offsets_us, date_us, _), period_us, per_s = _measured(traffic["rate"], kind)
    shifted, name = "from" in traffic, options[kind].text()
    first_us = traffic["from"].duration_us() if shifted else 0
    if date_us is not None and not shifted:
        first_us = date_us - scenario.start_us
        length_us = max(offsets_us) + period_us
        if not -length_us < first_us < scenario.duration_us:
            raise options[kind].mistake(
                f"{quoted(name)} covers {_span(date_us, length_us)}, which is outside the run, "
                f"{_span(scenario.start_us, scenario.duration_us)}. Change `start` or `duration`, "
                "or give this traffic a `from` to move its first row there."
            )
    factor = options.read("times", lambda each: each.number(0, limits.RATE_TIMES), 1.0)
    if max(per_s) * factor > limits.ITEMS_PER_S:
        raise options.get("times", options[kind]).mistake(
            f"That makes {max(per_s) * factor:,.0f}/s, and the limit is {limits.ITEMS_PER_S:,}/s."
        )
    starts_us = [first_us + each for each in offsets_us]
    gaps_us = {each + period_us for each in starts_us}.difference(starts_us)
    rates = [each * factor for each in per_s]
    steps = sorted([*zip(starts_us, rates, strict=True), *((each, 0.0) for each in gaps_us)])
    if first_us < 0:  # The row that is under way at time 0 starts there.
        begun = bisect_right(steps, (0, inf))
        steps[:begun] = [(0, steps[begun - 1][1])]
    rate = Rate.steps(steps)
    rate.file = RateFile(_spelling(options), factor, shifted)
    return rate


def _span(start_us: int, length_us: int) -> str:
    return f"{format_time(start_us)} to {format_time(start_us + length_us)}"


def _options(rate: YamlNode, kind: str) -> Fields:
    return rate.fields(kind, *_OPTIONS[kind], "times")


def _spelling(options: Fields) -> tuple[tuple[str, str], ...]:
    return tuple((name, node.text()) for name, node in options.items() if name != "times")


def _measured(rate: YamlNode, kind: str) -> MeasuredRates:
    options, once = _options(rate, kind), rate.origin.once
    node = options[kind]
    file = once(
        (kind, named_path(node)), lambda: RatesCsv(node) if kind == "csv" else MetricsJson(node)
    )
    return once(_spelling(options), lambda: file.rates(options))
