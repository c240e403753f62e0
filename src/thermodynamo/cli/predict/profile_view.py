"""What `profile` prints for a person. It is plain text, so no key is ever markup."""

from collections.abc import Iterator
from typing import Any

import click

from thermodynamo.capacity.partitions.split_points import OBSTACLES
from thermodynamo.check.limits import CEILINGS
from thermodynamo.cli.control.explain import COLOURS
from thermodynamo.cli.predict.finding_text import (
    finding_counts,
    finding_title,
    fix_sentence,
    how_sure,
    unmatched,
)
from thermodynamo.cli.predict.workflows import inert, paragraph
from thermodynamo.json_types import Json
from thermodynamo.quantities.numbers import counted, dollars, figure

_SHOWN_ROWS = 12
_SHOWN_SITES = 3
_WHY_ONE_PARTITION: dict[Any, str] = {
    **OBSTACLES,
    "date-key": "each new date starts again in one partition",
    "same-query": "every query reads the same items",
    "splits-off": "splits are turned off",
}
_GROWTH = {
    "fixed": "these values only",
    "many": "many values",
    "dated": "one date at a time",
    "rising": "always rising",
}


def text_lines(result: Json, verbose: bool) -> Iterator[str]:
    most = None if verbose else _SHOWN_ROWS
    yield from (paragraph(each, "warning: ") for each in result["warnings"])
    headline, *causes = verdict(result, verbose)
    yield click.style(paragraph(headline, ""), bold=True)
    yield from (paragraph(each, "") for each in causes)
    if result["patterns"]:
        yield _heading(f"{'Calls':>9} {'A second':>9} {'Units':>7} {'A million':>10}  Pattern")
        for each in result["patterns"][:most]:
            yield from _pattern(each, verbose)
        yield from _more(result["patterns"], most)
    if keys := result["keys"]:
        yield _heading(
            "Keys in production, as assumed. Correct one with --keys KEY=many|fixed|rising|N"
        )
        yield from (paragraph(_assumption(each), "  ") for each in keys[:most])
        yield from _more(keys, most)
    if changes := result.get("baseline", {}).get("changes"):
        yield _heading("Since the baseline, in units a call")
        for each in changes:
            costs = [figure(it["units_per_call"]) for it in (each["before"], each["after"]) if it]
            yield inert(f"  {each['change']:<8}{' -> '.join(costs):>12}  {with_filter(each)}")
    for finding in result["findings"]:
        heading = f"{finding['severity']}: {finding['code']}"
        sites = _sites(finding.get("call_sites", []), verbose)
        yield "\n" + click.style(heading, COLOURS[finding["severity"]], bold=True) + inert(sites)
        yield paragraph(finding["message"], "  ")
        for number, fix in enumerate(finding["fixes"][: None if verbose else 2], 1):
            yield paragraph(fix_sentence(fix), f"  {number}. ")
    if remedy := result.get("remedy"):
        yield _heading("The remedy")
        yield paragraph(fix_sentence(remedy), "  ")
    yield ""
    yield from (inert(f"accepted: {finding_title(each)}") for each in result["accepted"])
    yield from (paragraph(each, "") for each in [*result["notes"], *unmatched(result)])
    yield summary(result)


def verdict(result: Json, verbose: bool = False) -> list[str]:
    """The ceiling and its cause, and then any forecast's verdict."""
    ceiling = result["ceiling"]
    if ceiling["times"] is None:
        none = "No pattern has a rate" if result["patterns"] else "It has no calls on items"
        return [f"{none}, so there is no ceiling."]
    first, later = ceiling["limited_by"], ceiling["next"]
    said = [f"The ceiling is {_reach(first)}.", f"It is set by {_cause(first)}."]
    hot = [each for each in later if each["key"] and not first["key"]]
    for each in later if verbose else hot[:1] or later[:1]:
        is_later = _reach(each) != _reach(first)
        when = f"Later, at {_reach(each)}," if is_later else "At the same load"
        said.append(f"{when} comes {_cause(each)}.")
    at_scale = how_sure(result.get("verdict", {}))
    if not (at_scale and result["certainty"]["firm"]):  # The forecast's line is enough.
        said += how_sure(result)
    if "scale" in result:
        said.append(f"With --scale {figure(result['scale'])}: {result['verdict']['headline']}")
    return said + at_scale


def with_filter(pattern: Json) -> str:
    """A pattern's title and its filter, which may be all that tells it from another."""
    return ", with ".join(filter(None, (pattern["title"], pattern["filter"])))


def _reach(limit: Json) -> str:
    calls = counted(limit["calls_per_second"], "call")
    return f"{calls} a second, {figure(limit['times'])} times this traffic"


def _cause(limit: Json) -> str:
    place = "/".join(filter(None, (limit["table"], limit["index"])))
    units = f"{counted(limit['units_per_second'], limit['access'] + ' unit')} a second"
    if limit["key"] is None:
        return f"the {CEILINGS[limit['cause']]} of {place}, {units}"
    why = _WHY_ONE_PARTITION[limit["cause"]]
    return f"{limit['key']} in {place}, whose partition takes {units}: {why}"


def _pattern(pattern: Json, verbose: bool) -> Iterator[str]:
    units = figure(pattern["units_per_call"]) + (" R" if pattern["read_units"] else " W")
    figures = (
        f"{pattern['calls']:>9,} {figure(pattern['calls_per_second']):>9} {units:>7} "
        f"{dollars(pattern['usd_per_million_calls']):>10}  "
    )
    yield inert(figures + pattern["title"])
    if pattern["filter"]:
        yield inert(" " * len(figures) + pattern["filter"])
    named = " " * len(figures) + pattern["name"] + _sites(pattern["call_sites"], verbose)
    yield click.style(inert(named), dim=True)


def _assumption(key: Json) -> str:
    what, shares = _GROWTH[key["assumed"]], key["shares"]
    if key["count"]:
        what = counted(key["count"], "value")
    elif key["assumed"] == "fixed" and list(shares) == [key["template"]]:
        what = "one value"
    elif shares and key["assumed"] != "dated":
        top = list(shares.items())[:_SHOWN_SITES]
        listed = [f"{text} {share:.0%}" for text, share in top] + ["…"] * (len(shares) > len(top))
        what += f" ({', '.join(listed)})"
    return f"{key['table']}: {key['key']} is {what}, since {key['reason']}."


def _sites(sites: list[str], verbose: bool) -> str:
    shown = sites if verbose else sites[:_SHOWN_SITES]
    more = f" and {len(sites) - len(shown)} more" * (len(sites) > len(shown))
    return f"  {', '.join(shown)}{more}" if sites else ""


def _heading(text: str) -> str:
    return "\n" + click.style(text, bold=True)


def _more(rows: list[Json], most: int | None) -> Iterator[str]:
    if most and len(rows) > most:
        yield f"  and {len(rows) - most:,} more, which --verbose lists"


def summary(result: Json) -> str:
    calls, patterns = counted(result["recording"]["calls"], "call"), len(result["patterns"])
    return f"Profiled {calls} in {counted(patterns, 'pattern')}: {finding_counts(result)}."
