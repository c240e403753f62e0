"""Draws a simulation's result for a person, the verdict first.

Everything is a `Text`, never a string that rich would read as markup.
"""

import re
from collections.abc import Iterable, Iterator

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from thermodynamo.cli.terminal.text import printable
from thermodynamo.quantities.numbers import dollars
from thermodynamo.simulate.report import wording
from thermodynamo.simulate.report.event_rows import event_rows
from thermodynamo.simulate.report.verdict import verdict
from thermodynamo.simulate.result import Result

_MOST_EPISODES = 40
_MOST_TROUBLES = 8
_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan", "fine": "green"}
_PADDING = re.compile(r"(?<! ) +(?=(\x1b\[[\d;]*m| )*$)", re.MULTILINE)  # At a line's end.

_Rows = Iterator[tuple[Text, Text]]


def print_result(result: Result) -> None:
    console = Console(highlight=False)
    with console.capture() as capture:
        console.print(render_result(result))
    console.file.write(_PADDING.sub("", capture.get()))


def render_result(result: Result) -> RenderableType:
    judged = verdict(result, _MOST_TROUBLES)
    parts: list[RenderableType] = [_text(judged.headline, f"bold {_COLOURS[judged.severity]}")]
    if judged.troubles:
        parts.append(_grid((Text("-"), _text(each)) for each in judged.troubles))
    sections = (
        (f"Expectations: {wording.score(result)}", _expectations(result)),
        ("Findings", _findings(result)),
        ("Events", _events(result)),
        (f"Cost: {dollars(result.cost_usd['total'])}", _cost(result)),
    )
    for title, lines in sections:
        if rows := list(lines):
            parts += Text(), _text(title, "bold"), _grid(rows)
    about = f"{result.scenario.name}: {wording.manner(result)}"
    return Group(*parts, Text(), _text(about, "dim"))


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _grid(rows: Iterable[tuple[Text, Text]]) -> Padding:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*row)
    return Padding(grid, (0, 0, 0, 2), expand=False)


def _expectations(result: Result) -> _Rows:
    for each in wording.checks(result):
        mark = Text("ok", "green") if each.holds else Text("FAILED", "bold red")
        yield mark, _text(f"{each.path} {each.when}: {each.actual} (expected {each.bounds})")


def _findings(result: Result) -> _Rows:
    for finding in result.findings:
        severity = _text(finding.severity, _COLOURS[finding.severity])
        yield severity, Text.assemble(_text(finding.code, "bold"), _text(f": {finding.message}"))
        for fix in finding.fixes:
            effect = _text(f": {fix['effect']}")
            yield Text("  fix", "dim"), Text.assemble(_text(wording.remedy(fix), "cyan"), effect)


def _events(result: Result) -> _Rows:
    shown, left_out = event_rows(result, _MOST_EPISODES)
    for each in shown:
        subject = _text(each.subject, "bold")
        yield _text(each.time, "dim"), Text.assemble(subject, _text(f": {each.cause}"))
        if each.sequel:
            yield Text(), _text(each.sequel, "dim")
    if left_out:
        yield Text(), Text(f"{left_out:,} more are left out. --json lists them.", "dim")


def _cost(result: Result) -> _Rows:
    for name, amount in wording.costs(result):
        yield _text(amount), _text(name)
