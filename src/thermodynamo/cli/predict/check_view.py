"""What `check` prints for a person, and for GitHub. It is plain text, so no key is ever markup."""

from collections.abc import Iterator

import click

from thermodynamo.check.forecasts import spelled_wait
from thermodynamo.check.limits import CEILINGS
from thermodynamo.cli.control.explain import COLOURS
from thermodynamo.cli.predict.finding_text import (
    finding_counts,
    finding_title,
    fix_sentence,
    how_sure,
    unmatched,
)
from thermodynamo.cli.predict.workflows import LEVELS, annotation, escaped, inert, paragraph
from thermodynamo.findings.wording import spelled_key
from thermodynamo.json_types import Json
from thermodynamo.quantities.numbers import counted, figure
from thermodynamo.quantities.sizes import rough_size

_SHOWN_KEYS = 3


def text_lines(result: Json) -> Iterator[str]:
    for name, table in result["tables"].items():
        mode = "on demand" if table["billing_mode"] == "PAY_PER_REQUEST" else "provisioned"
        yield click.style(name, bold=True) + inert(f"  {mode}, {table['file']}:{table['line']}")
        yield from _figures(name, table, "  ")
        for index_name, index in table["indexes"].items():
            yield f"\n  {'local ' * index['local']}index {click.style(index_name, bold=True)}"
            yield from _figures(name, index, "    ")
        yield ""
        yield from (paragraph(note, "  ") for note in table["notes"])
        yield ""
    for finding in result["findings"]:
        heading = f"{finding['severity']}: {finding['code']}"
        place = inert(f"  {finding['file']}:{finding['line']}")
        yield click.style(heading, COLOURS[finding["severity"]], bold=True) + place
        yield paragraph(finding["message"], "  ")
        for number, text in enumerate(_fixes(finding), 1):
            yield paragraph(text, f"  {number}. ")
        yield ""
    yield from (paragraph(each, "") for each in how_sure(result))
    for finding in result["accepted"]:
        yield inert(f"accepted: {finding_title(finding)}  {finding['file']}:{finding['line']}")
    yield from map(inert, unmatched(result))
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
        yield paragraph(text, f"{indent}{label:<10}")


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
    return [fix_sentence(each) for each in finding["fixes"]]


def _summary(result: Json) -> str:
    return f"Checked {counted(len(result['tables']), 'table')}: {finding_counts(result)}."


def annotations(result: Json) -> Iterator[str]:
    for finding in result["findings"]:
        paragraphs = [finding["message"], *_fixes(finding)]
        yield annotation(LEVELS[finding["severity"]], finding, finding_title(finding), paragraphs)
    for finding in result["accepted"]:
        yield annotation(
            "notice", finding, f"Accepted: {finding_title(finding)}", [finding["message"]]
        )
    yield from (f"::warning::{escaped(each)}" for each in unmatched(result))
    for name, table in result["tables"].items():
        yield annotation("notice", table, f"How {name} was checked", table["notes"])
    if (said := how_sure(result)) and not result["certainty"]["firm"]:
        yield annotation("notice", {}, "This hangs on a guess", said)
    yield _summary(result)
