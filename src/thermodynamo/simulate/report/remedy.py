"""A remedy or a fix for a person: its outcome before and after, and its change as YAML."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import yaml

from thermodynamo.findings.finding import Fix
from thermodynamo.quantities.numbers import dollars
from thermodynamo.simulate.result import Result

# Under these keys, each name has lines of its own.
_NAMED = ("tables", "indexes", "traffic", "functions", "consumers")
_BY_LINE = ("values", "model")


class Comparison(NamedTuple):
    label: str
    before: str
    after: str


class Advice(NamedTuple):
    """The one change that a report puts first."""

    title: str
    effect: str
    comparisons: list[Comparison]
    patch: list[str]


def advice(result: Result) -> Advice | None:
    """The remedy, or where there is none, the first fix of the chief finding."""
    fixes = [fix for each in result.findings if each.severity != "note" for fix in each.fixes]
    if not fixes:
        return None
    return Advice("Fix", fix_sentence(fixes[0]), _compared(result, fixes[0]), fix_lines(fixes[0]))


def _compared(result: Result, change: Mapping[str, Any]) -> list[Comparison]:
    if not (after := change.get("outcome")):
        return []
    return [
        Comparison("Failed", f"{result.failed:,}", f"{after['failed']:,}"),
        Comparison("Throttled", f"{result.throttled:,}", f"{after['throttled']:,}"),
        Comparison("Cost", dollars(result.cost_usd["total"]), dollars(after["cost_usd"])),
    ]


def fix_sentence(fix: Fix) -> str:
    return f"{fix['action']}: {fix['effect']}"


def fix_lines(fix: Fix) -> list[str]:
    return patch_lines(fix.get("patch") or {})


def patch_lines(patch: Mapping[str, Any]) -> list[str]:
    """A merge patch as lines of a scenario file. Each takes the place of the line with its key."""
    return list(_lines(patch, "", named=False))


def _lines(patch: Mapping[str, Any], indent: str, named: bool) -> Iterator[str]:
    for key, value in patch.items():
        head = f"{indent}{_flow(key)}:"
        if value is None:
            yield f"{indent}# Remove {_flow(key)}."
        elif value and isinstance(value, dict) and (named or key in _NAMED + _BY_LINE):
            yield head
            yield from _lines(value, indent + "  ", named=not named and key in _NAMED)
        elif value and isinstance(value, list) and isinstance(value[0], dict):
            yield head
            yield from (f"{indent}  - {_flow(each)}" for each in value)
        else:
            yield f"{head} {_flow(_without_nulls(value))}"


def _without_nulls(value: object) -> object:
    if not isinstance(value, dict):
        return value
    return {key: _without_nulls(each) for key, each in value.items() if each is not None}


def _flow(value: object) -> str:
    """On one line, in ASCII."""
    return yaml.dump(
        [value], Dumper=_OneLine, default_flow_style=True, sort_keys=False, width=1 << 30
    ).strip()[1:-1]


class _OneLine(yaml.SafeDumper):
    def choose_scalar_style(self) -> str:
        style: str = super().choose_scalar_style()
        return style and '"'  # A line break within single quotes would be written as one.
