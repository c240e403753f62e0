"""`thermodynamo collect`."""

import json
import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING

import click

from thermodynamo.cli.options import json_option
from thermodynamo.cli.terminal.progress import progress_bar
from thermodynamo.cli.terminal.text import printable
from thermodynamo.errors import ThermodynamoError
from thermodynamo.quantities.durations import SECOND_US, format_time
from thermodynamo.quantities.numbers import counted

if TYPE_CHECKING:
    from thermodynamo.collect.gathering import Gathering

_NAME = "[a-zA-Z0-9_.-]{3,255}"
_TABLE = re.compile(rf"(?:arn:[a-z-]+:dynamodb:([a-z0-9-]+):[0-9]{{12}}:table/)?({_NAME})")


@click.command()
@click.argument("table")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="The file to write. Only you can read it.",
)
@click.option(
    "--since",
    default="14d",
    show_default=True,
    metavar="DURATION|TIME",
    help="How long before --until to start, or a time such as 2026-11-09T08:00:00Z.",
)
@click.option(
    "--until", metavar="TIME|DURATION", help="When to end, or how long ago. Default: now."
)
@click.option("--profile", metavar="NAME", help="An AWS profile. Default: the AWS CLI's.")
@click.option("--region", metavar="NAME", help="The table's region. Default: the profile's.")
@click.option("--endpoint", metavar="URL", help="Call this address instead of AWS.")
@click.option("--mask-keys", is_flag=True, help="Save hot keys as key-1, key-2 and so on.")
@click.option("--policy", is_flag=True, help="Only print the IAM policy that it needs.")
@click.option("--commands", is_flag=True, help="Only print the same calls as `aws` commands.")
@click.option(
    "--index",
    "indexes",
    multiple=True,
    metavar="NAME",
    help="With --commands: a global index of the table; repeat for more.",
)
@json_option
def collect(
    table: str,
    output: Path | None,
    since: str,
    until: str | None,
    profile: str | None,
    region: str | None,
    endpoint: str | None,
    mask_keys: bool,
    policy: bool,
    commands: bool,
    indexes: tuple[str, ...],
    as_json: bool,
) -> None:
    """Save what AWS shows of a real table, for `diagnose` and `plan`.

    It saves the table's description, TTL, backups, auto scaling, metrics and Contributor Insights.
    Its calls are read-only, and it reads no item. --policy and --commands make no call.
    """
    from thermodynamo.clock import real_time_s
    from thermodynamo.collect import calls, window
    from thermodynamo.collect.commands import script

    if not (named := _TABLE.fullmatch(table)):
        raise ThermodynamoError(f"{table!r} is neither a table's name nor its ARN.")
    table, region = named[2], named[1] or region
    if wrong := [index for index in indexes if not re.fullmatch(_NAME, index)]:
        raise ThermodynamoError(f"{wrong[0]!r} is not an index's name.")
    if policy + commands + (output is not None) != 1:
        raise ThermodynamoError("Give one of --output FILE, --policy and --commands.")
    if indexes and not commands:
        raise ThermodynamoError("--index is only for --commands. Every index is collected.")
    if commands and mask_keys:
        raise ThermodynamoError("The AWS CLI can't mask keys. Leave out --mask-keys or --commands.")
    window.check_times(since, until)
    if policy:
        click.echo(json.dumps(calls.iam_policy(table, region), indent=2))
    elif output is None:
        options = {"--profile": profile, "--region": region, "--endpoint-url": endpoint}
        # No call is made, so the clock of a server at --endpoint is known only from --until.
        now_us = int(real_time_s() * SECOND_US)
        times = window.read_window(since, until, now_us, trust_until=endpoint is not None)
        click.echo("\n".join(script(table, list(dict.fromkeys(indexes)), times, options)))
    else:
        from thermodynamo.collect.account import Account
        from thermodynamo.collect.gathering import Gathering
        from thermodynamo.files.whole_file import whole_file

        with (
            closing(Account(profile, region, endpoint)) as account,
            whole_file(output, private=True) as file,
            progress_bar(f"Collecting {table}") as show,
        ):
            run = Gathering(account, table, mask_keys=mask_keys)
            run.run(since, until, show)
            file.writelines(run.lines())
        if as_json:
            click.echo(json.dumps(_summary(run, output, mask_keys)))
        else:
            click.echo("\n".join(map(printable, _lines(run, output, mask_keys))))


def _summary(run: "Gathering", output: Path, masked: bool) -> dict[str, object]:
    return {
        "file": str(output),
        "table": run.table,
        "indexes": run.indexes,
        "since": format_time(run.window.since_us),
        "until": format_time(run.window.until_us),
        "has_keys": run.has_keys,
        "keys_masked": masked,
        "gaps": [{"call": gap.call, "cause": gap.cause} for gap in run.gaps.values()],
    }


def _lines(run: "Gathering", output: Path, masked: bool) -> Iterator[str]:
    indexes = counted(len(run.indexes), "global index", "global indexes")
    since, until = format_time(run.window.since_us), format_time(run.window.until_us)
    saved = f"{run.table} and its {indexes}" if run.indexes else run.table
    yield f"Saved {saved} to {output}, from {since} to {until}."
    yield from (f"  Missing {gap.call}. {gap.cause}" for gap in run.gaps.values())
    if any("AccessDenied" in gap.cause for gap in run.gaps.values()):
        yield f"For the IAM policy that it needs: thermodynamo collect {run.table} --policy"
    if run.has_keys and not masked:
        yield "It holds the values of hot keys. To share it, collect again with --mask-keys."
    yield f"Next: thermodynamo diagnose {quote(str(output))}"
