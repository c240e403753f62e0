"""A diagnosis in plain text. A command stands unwrapped on its own line, so it can be pasted."""

from collections.abc import Iterator

import click

from thermodynamo.cli.control.explain import COLOURS, spelled_action, wrapped
from thermodynamo.cli.predict.finding_text import how_sure
from thermodynamo.cli.terminal.text import printable
from thermodynamo.diagnose.wording import many, spelled_range
from thermodynamo.json_types import Json

_ESTIMATES = {
    "partitions": "partitions",
    "write_burst_units": "write units of burst",
    "read_burst_units": "read units of burst",
    "backlog_units": "write units of backlog",
}


def text_lines(answer: Json, verbose: bool) -> Iterator[str]:
    findings = answer["findings"]
    is_urgent = any(each["severity"] == "error" for each in findings)
    in_full = [each for each in findings if verbose or not is_urgent or each["severity"] == "error"]
    yield click.style(wrapped(answer["summary"]), bold=True)
    for finding in in_full:
        yield from _finding(finding, verbose)
    if others := findings[len(in_full) :]:
        yield "\nAlso, with more under --verbose:"
        for each in others:
            yield wrapped(f"{each['code']}: {each['message']}", "  - ")
    if said := how_sure(answer):
        yield "\n" + wrapped(" ".join(said))
    if verbose:
        yield from _details(answer)
    if answer["gaps"]:
        yield "\nNot seen:"
        for gap in answer["gaps"]:
            yield wrapped(f"{gap['call']}: {gap['cause']}", "  - ")
    for note in answer["notes"]:
        yield wrapped(note, "Note: ")


def _finding(finding: Json, verbose: bool) -> Iterator[str]:
    heading = f"{finding['severity']}: {finding['code']}"
    yield "\n" + click.style(heading, COLOURS[finding["severity"]], bold=True)
    yield wrapped(finding["message"], "  ")
    for number, fix in enumerate(finding["fixes"], 1):
        yield wrapped(f"{spelled_action(finding, fix)}: {fix['effect']}.", f"  {number}. ")
        if "command" in fix:
            yield "       " + printable(fix["command"]).replace(" && aws ", " &&\n       aws ")
    if finding["evidence"]:
        yield "  Evidence:"
    for each in finding["evidence"]:
        yield wrapped(each, "  - ")
    if other := finding["alternative"]:
        yield wrapped(f"Or {other['code']}: {other['message']}", "  ")
    if command := finding["insights_command"]:
        yield "  To turn on Contributor Insights, which AWS charges for:"
        yield "       " + printable(command)
    for each in finding["episodes"] if verbose and finding["episodes"][1:] else ():
        count = each.get("throttled", each.get("conflicts"))
        yield f"    {each['since']} to {each['until']}: {count:,}"


def _details(answer: Json) -> Iterator[str]:
    yield "\nWhat AWS does not show:"
    for each in answer["estimates"]:
        known = (
            f"{spelled_range(each[n], many)} {noun}" for n, noun in _ESTIMATES.items() if n in each
        )
        yield wrapped(f"{each['index'] or answer['table']}: {', '.join(known)}", "  - ")
    if fitted := answer["fitted_settings"]:
        settings = ", ".join(f"{name}={str(value).lower()}" for name, value in fitted.items())
        yield wrapped(f"The evidence overrode these settings: {settings}")
