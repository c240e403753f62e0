"""A remedy or a fix for a person: its outcome before and after, and its change as YAML."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import yaml

from thermodynamo.files.scenarios.patches import NAMING, SECTIONS
from thermodynamo.findings.finding import Fix
from thermodynamo.quantities.numbers import dollars
from thermodynamo.simulate.result import Result

_COMPARED = {"failed": "Failed", "unwritten": "Unwritten", "throttled": "Throttled"}


class Comparison(NamedTuple):
    label: str
    before: str
    after: str


class Advice(NamedTuple):
    """The one change that a report puts first."""

    title: str
    changes: list[str]  # What to do, in sentences.
    effect: str
    comparisons: list[Comparison]
    patch: list[str]


def advice(result: Result) -> Advice | None:
    """The remedy, or where nothing was lost, the first fix of the chief finding."""
    fixes = (fix for each in result.findings if each.severity != "note" for fix in each.fixes)
    if (chosen := result.remedy or next(fixes, None)) is None:
        return None
    return Advice(
        "Remedy" if result.remedy else "Fix",
        [f"{each}." for each in chosen["changes"]],
        f"{chosen['effect']}.",
        _compared(result.totals, chosen["outcome"]) if chosen["patch"] else [],
        patch_lines(chosen["patch"]),
    )


def _compared(before: Mapping[str, float], after: Mapping[str, float]) -> list[Comparison]:
    counts = [
        Comparison(label, f"{before[name]:,}", f"{after[name]:,}")
        for name, label in _COMPARED.items()
        if before.get(name) or after.get(name)
    ]
    return [*counts, Comparison("Cost", dollars(before["cost_usd"]), dollars(after["cost_usd"]))]


def fix_sentence(fix: Fix) -> str:
    return f"{fix['action']}: " + " ".join(f"{each}." for each in (*fix["changes"], fix["effect"]))


def patch_lines(patch: Mapping[str, Any]) -> list[str]:
    """A merge patch as lines of a scenario file. Each takes the place of the line with its key."""
    return list(_lines(patch, "", named=False))


def _lines(patch: Mapping[str, Any], indent: str, named: bool) -> Iterator[str]:
    for key, value in patch.items():
        head = f"{indent}{_flow(key)}:"
        if value is None:
            yield f"{indent}# Remove {_flow(key)}."
        elif value and isinstance(value, dict) and (named or key in SECTIONS):
            yield head
            yield from _lines(value, indent + "  ", named=not named and key in NAMING)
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
