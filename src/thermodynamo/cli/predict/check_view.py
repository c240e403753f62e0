"""What `check` prints for a person, and for GitHub. It is plain text, so no key is ever markup."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from thermodynamo.check.forecasts import spelled_wait
from thermodynamo.check.limits import CEILINGS
from thermodynamo.cli.control.explain import COLOURS, wrapped
from thermodynamo.cli.terminal.text import printable
from thermodynamo.findings.wording import spelled_key
from thermodynamo.quantities.numbers import counted, figure
from thermodynamo.quantities.sizes import rough_size

Json = dict[str, Any]

_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}
_SHOWN_KEYS = 3


def text_lines(result: Json) -> Iterator[str]:
    for name, table in result["tables"].items():
        mode = "on demand" if table["billing_mode"] == "PAY_PER_REQUEST" else "provisioned"
        yield click.style(name, bold=True) + _inert(f"  {mode}, {table['file']}:{table['line']}")
        yield from _figures(name, table, "  ")
        for index_name, index in table["indexes"].items():
            yield f"\n  {'local ' * index['local']}index {click.style(index_name, bold=True)}"
            yield from _figures(name, index, "    ")
        yield ""
        yield from (_paragraph(note, "  ") for note in table["notes"])
        yield ""
    for finding in result["findings"]:
        heading = f"{finding['severity']}: {finding['code']}"
        place = _inert(f"  {finding['file']}:{finding['line']}")
        yield click.style(heading, COLOURS[finding["severity"]], bold=True) + place
        yield _paragraph(finding["message"], "  ")
        for number, text in enumerate(_fixes(finding), 1):
            yield _paragraph(text, f"  {number}. ")
        yield ""
    for finding in result["accepted"]:
        yield _inert(f"accepted: {_title(finding)}  {finding['file']}:{finding['line']}")
    yield from map(_inert, _unmatched(result))
    yield _summary(result)


def _figures(table: str, part: Json, indent: str) -> Iterator[str]:
    is_table, rows = "indexes" in part, {}
    for access, cause in (("write", part["limited_by"]), ("read", part["reads_limited_by"])):
        if (most := part[f"max_{access}s_per_second"]) is not None:
            rows[f"{access}s"] = (
                f"up to {figure(most)}/s, limited by {_cause(table, cause)}{_wait(part, access)}"
            )
    if part["items"]:
        keys = counted(part["partition_keys"], "partition key")
        rows["sample"] = (
            f"{counted(part['items'], 'item')} of {rough_size(part['mean_item_bytes'])}, {keys}"
        )
    if hottest := part["hot_keys"][:_SHOWN_KEYS]:
        rows["hot keys"] = ", ".join(f"{spelled_key(e['key'])} {e['share']:.1%}" for e in hottest)
    included = ", indexes included" if is_table and part["indexes"] else ""
    rows["a write"] = _units(part["write_units_per_item"]) + included
    if cost := part["monthly_cost_usd"]:
        both = f"${cost['on_demand']:,.2f} on demand, ${cost['provisioned']:,.2f} provisioned"
        rows["a month"] = both + included
    for label, text in rows.items():
        yield _paragraph(text, f"{indent}{label:<10}")


def _cause(table: str, cause: Json) -> str:
    owner = cause["index"] or table
    if cause["key"]:
        return f"{spelled_key(cause['key'])} in {owner}"
    return f"the {CEILINGS[cause['cause']]} of {owner} ({_units(cause['units_per_second'])})"


def _units(count: float) -> str:
    return f"{figure(count)} unit{'s' * (count != 1)}"


def _wait(part: Json, access: str) -> str:
    waits = [
        f"{spelled_wait(seconds)} of {what}"
        for what, member in (("auto scaling", "seconds_to_scale"), ("splits", "seconds_to_split"))
        if (seconds := part[member][access])
    ]
    return f", after {' and '.join(waits)}" if waits else ""


def _fixes(finding: Json) -> list[str]:
    return [f"{'. '.join(fix['changes'])}: {fix['effect']}." for fix in finding["fixes"]]


def _title(finding: Json) -> str:
    return f"{finding['code']} in {'/'.join(filter(None, (finding['table'], finding['index'])))}"


def _unmatched(result: Json) -> list[str]:
    return [f"--ignore {each} matches no finding." for each in result["unmatched_ignores"]]


def _summary(result: Json) -> str:
    severities = [finding["severity"] for finding in result["findings"]]
    counts = [counted(severities.count(each), each) for each in _LEVELS if each in severities]
    counts += [f"{len(result['accepted']):,} accepted"] if result["accepted"] else []
    return (
        f"Checked {counted(len(result['tables']), 'table')}: {', '.join(counts) or 'no findings'}."
    )


def _paragraph(text: str, first: str) -> str:
    return "\n".join(map(_inert, wrapped(text, first).split("\n")))


def _inert(line: str) -> str:
    """A workflow's runner obeys `::` at the start of a line, and `##[` anywhere in one."""
    line = printable(line).replace("##[", r"#\x23[")
    return line.replace("::", r"\x3a:", 1) if line.lstrip().startswith("::") else line


def annotations(result: Json) -> Iterator[str]:
    for finding in result["findings"]:
        paragraphs = [finding["message"], *_fixes(finding)]
        yield _annotation(_LEVELS[finding["severity"]], finding, _title(finding), paragraphs)
    for finding in result["accepted"]:
        yield _annotation("notice", finding, f"Accepted: {_title(finding)}", [finding["message"]])
    yield from (f"::warning::{_escaped(each)}" for each in _unmatched(result))
    for name, table in result["tables"].items():
        yield _annotation("notice", table, f"How {name} was checked", table["notes"])
    yield _summary(result)


def _annotation(level: str, place: Json, title: str, paragraphs: list[str]) -> str:
    properties = {"file": _in_repository(place["file"]), "line": str(place["line"]), "title": title}
    spelled = ",".join(
        f"{name}={_escaped(value).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
    )
    return f"::{level} {spelled}::{'%0A'.join(map(_escaped, paragraphs))}"


def _in_repository(file: str) -> str:
    """GitHub knows a file only by its plain path from the checkout, wherever a step runs."""
    root, path = Path(os.environ.get("GITHUB_WORKSPACE", "")).resolve(), Path(file).resolve()
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else file


def _escaped(text: str) -> str:
    return _inert(text).replace("%", "%25")
