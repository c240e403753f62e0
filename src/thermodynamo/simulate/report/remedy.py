"""A remedy or a fix for a person: its outcome before and after, and its change as YAML."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import yaml

from thermodynamo.files.scenarios.patches import NAMING, merged
from thermodynamo.findings.finding import Fix
from thermodynamo.json_types import Json
from thermodynamo.quantities.numbers import dollars
from thermodynamo.simulate.result import Result

_HOW_TO_PASTE = "# Each entry, or list, replaces yours of that name."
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


def advice(result: Result, document: Json) -> Advice | None:
    """The remedy, or where none changes anything, the first fix of the chief finding."""
    fixes = (fix for each in result.findings if each.severity != "note" for fix in each.fixes)
    remedy = result.remedy
    chosen = remedy if remedy and remedy["patch"] else next(fixes, remedy)
    if chosen is None:
        return None
    return Advice(
        "Remedy" if chosen is remedy else "Fix",
        [f"{each}." for each in chosen["changes"]],
        f"{chosen['effect']}.",
        _compared(result.totals, chosen["outcome"]) if chosen["patch"] else [],
        patch_lines(chosen["patch"], document),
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


def patch_lines(patch: Json, document: Json) -> list[str]:
    """A merge patch as YAML to paste into the file that `document` is of.

    Each table, stream, function or setting that changes is given whole, as are the actions, so
    that it can replace the file's own.
    """
    mended, lines = merged(document, patch), [_HOW_TO_PASTE] if patch else []
    for key, changes in patch.items():
        value = mended.get(key)
        if isinstance(changes, dict):
            value = {name: value.get(name) for name in changes}
        lines += _lines({key: value}, "", named=False)
    return lines


def _lines(members: Json, indent: str, named: bool) -> Iterator[str]:
    for key, value in members.items():
        head = f"{indent}{_flow(key)}:"
        if value and isinstance(value, dict) and (named or key in NAMING or not indent):
            yield head
            yield from _lines(value, indent + "  ", named=not named and key in NAMING)
        elif value and isinstance(value, list) and isinstance(value[0], dict):
            yield head
            yield from (f"{indent}  - {_flow(each)}" for each in value)
        else:
            yield f"{head} {_flow(value)}"


def _flow(value: object) -> str:
    """On one line, in ASCII."""
    return yaml.dump(
        [value], Dumper=_OneLine, default_flow_style=True, sort_keys=False, width=1 << 30
    ).strip()[1:-1]


class _OneLine(yaml.SafeDumper):
    def choose_scalar_style(self) -> str:
        style: str = super().choose_scalar_style()
        return style and '"'  # A line break within single quotes would be written as one.
