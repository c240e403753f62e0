"""A shell script that makes `collect`'s calls with the AWS CLI, for where nothing is installed."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from shlex import quote

from thermodynamo.collect import calls
from thermodynamo.collect.calls import AwsCall
from thermodynamo.collect.window import CollectionWindow
from thermodynamo.quantities.durations import format_time

_RULE = "$rule"  # The script's variable, which is the one value that the shell is to expand.


def script(
    table: str, indexes: Sequence[str], window: CollectionWindow, options: Mapping[str, str | None]
) -> Iterator[str]:
    """Its lines. `options` are the CLI's own, such as `--profile`."""
    shared = "".join(f" {name} {quote(value)}" for name, value in options.items() if value)
    folder = f"./{table}-{format_time(window.until_us).replace(':', '')}"
    yield f"# Saves what AWS shows of {table}, with read-only calls. Then run:"
    yield f"#   thermodynamo diagnose {folder}"
    yield "("
    yield "umask 077  # The files may hold hot keys."
    yield f"mkdir {folder} && cd {folder} || exit"
    yield "n=0"
    yield 'save() { n=$((n + 1)); "$@" --output json > "$n-$3.json" || rm "$n-$3.json"; }'
    for call in (calls.describe_table(table), *calls.settings_and_metrics(table, indexes, window)):
        yield f"save {_command(call)}{shared}"
    yield "for rule in $("
    for index in (None, *indexes):
        listing = "--query 'ContributorInsightsRuleList || `[]`' --output text"
        yield f"  {_command(calls.describe_insights(table, index))}{shared} {listing}"
    yield "); do"
    for span in window.key_spans():
        # A report names neither its rule nor its period.
        named = f"\"merge(@, {{RuleName: '{_RULE}', Period: to_number('{span.period_s}')}})\""
        yield f"  save {_command(calls.key_report(_RULE, span))}{shared} --query {named}"
    yield "  :"
    yield "done"
    yield ")"


def _command(call: AwsCall) -> str:
    words = ["aws", call.service, _hyphenated(call.operation)]
    for name, value in call.parameters.items():
        words += [f"--{_hyphenated(name)}", _argument(value)]
    return " ".join(words)


def _argument(value: object) -> str:
    if not isinstance(value, list):
        return f'"{_RULE}"' if value == _RULE else quote(str(value))
    if isinstance(value[0], str):
        return " ".join(map(quote, value))
    lines = (json.dumps(each, separators=(",", ":")) for each in value)
    return quote("[\n  " + ",\n  ".join(lines) + "]")


def _hyphenated(name: str) -> str:
    return re.sub("(?<=.)(?=[A-Z])", "-", name).lower()
