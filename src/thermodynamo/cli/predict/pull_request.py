"""What `profile` says on a pull request: a comment in Markdown, and GitHub's annotations."""

import re
from collections.abc import Iterator

from thermodynamo.cli.predict.finding_text import finding_title, fix_sentence, unmatched
from thermodynamo.cli.predict.profile_view import summary, verdict, with_filter
from thermodynamo.cli.predict.workflows import LEVELS, annotation, escaped
from thermodynamo.cli.terminal.text import printable
from thermodynamo.json_types import Json
from thermodynamo.quantities.numbers import dollars, figure

_MOST_ROWS = 50  # A comment holds at most 65,536 characters.
_MOST_SITES = 3


def annotations(result: Json) -> Iterator[str]:
    yield from (f"::warning::{escaped(each)}" for each in result["warnings"] + unmatched(result))
    for finding in result["findings"]:
        said = [finding["message"], *map(fix_sentence, finding["fixes"])]
        for place in _places(finding):
            yield annotation(LEVELS[finding["severity"]], place, finding_title(finding), said)
    for finding in result["accepted"]:
        title = f"Accepted: {finding_title(finding)}"
        yield annotation("notice", _places(finding)[0], title, [finding["message"]])
    yield annotation("notice", {}, "The ceiling", verdict(result))
    yield summary(result)


def _places(finding: Json) -> list[Json]:
    sites = (each.rpartition(":") for each in finding.get("call_sites", [])[:_MOST_SITES])
    return [{"file": file, "line": line} for file, _, line in sites] or [{}]


def markdown(result: Json) -> Iterator[str]:
    yield f"### DynamoDB\n\n{summary(result)}\n"
    yield from (f"**Warning:** {_text(each)}\n" for each in result["warnings"])
    yield _text(" ".join(verdict(result))) + "\n"
    if "baseline" in result:
        yield from _changes(result["baseline"]["changes"])
    elif result["patterns"]:
        rows = [
            [_code(with_filter(e)), f"{e['calls']:,}", *_costs([e]), _where(e)]
            for e in result["patterns"]
        ]
        yield from _table(["Pattern", "Calls", "Units a call", "A million calls", "Where"], rows)
    for each in result["findings"][:_MOST_ROWS]:
        said = " ".join([each["message"], *map(fix_sentence, each["fixes"][:1])])
        yield f"- **{each['severity']}: {each['code']}.** {_text(said)} {_where(each)}".rstrip()
    if more := result["findings"][_MOST_ROWS:]:
        yield f"- And {len(more):,} more."
    yield from (f"- Accepted: {_text(finding_title(each))}." for each in result["accepted"])
    yield from (f"- {_text(each)}" for each in unmatched(result))


def _changes(changes: list[Json]) -> Iterator[str]:
    if not changes:
        yield "No pattern is new, or costs more or less than in the baseline.\n"
        return
    rows = []
    for each in changes:
        costs, change = [it for it in (each["before"], each["after"]) if it], each["change"]
        if len(costs) > 1:
            change += f" ({costs[1]['units_per_call'] / costs[0]['units_per_call'] - 1:+.0%})"
        rows.append([change, _code(with_filter(each)), *_costs(costs), _where(each)])
    yield from _table(["Change", "Pattern", "Units a call", "A million calls", "Where"], rows)


def _costs(costs: list[Json]) -> list[str]:
    return [
        " → ".join(figure(each["units_per_call"]) for each in costs),
        " → ".join(_text(dollars(each["usd_per_million_calls"])) for each in costs),
    ]


def _where(entry: Json) -> str:
    return ", ".join(map(_code, entry.get("call_sites", [])[:_MOST_SITES]))


def _table(headings: list[str], rows: list[list[str]]) -> Iterator[str]:
    for cells in (headings, ["---"] * len(headings), *rows[:_MOST_ROWS]):
        yield f"| {' | '.join(cells)} |"
    yield f"\nAnd {len(rows) - _MOST_ROWS:,} more.\n" if len(rows) > _MOST_ROWS else ""


def _code(text: str) -> str:
    """GitHub makes no link, mention or emoji of what is in `<code>`."""
    return f"<code>{_entities(text)}</code>"


def _text(text: str) -> str:
    """Prose, in which each word that GitHub might act on, such as `@name` or a URL, is code."""
    words = printable(text).split(" ")
    active = re.compile(r"[@#]|:\S|www\.", re.IGNORECASE)
    return " ".join(_code(each) if active.search(each) else _entities(each) for each in words)


def _entities(text: str) -> str:
    """Character references are never read as Markdown, as HTML or as a workflow's command."""
    return re.sub(
        r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|:(?=[:/])|(?<=www)\.",
        _reference,
        printable(text),
    )


def _reference(found: re.Match[str]) -> str:
    return f"&#{ord(found[0])};"
