"""`thermodynamo profile`. It imports the profiler late, so that other commands start quickly."""

import json
from math import isnan
from pathlib import Path

import click

from thermodynamo.cli.options import ANY_PATH, ignore_option, json_option, set_option
from thermodynamo.cli.predict.options import no_fixes_option
from thermodynamo.errors import ThermodynamoError

_HAS_ERROR = 1


@click.command()
@click.argument("file", type=ANY_PATH)
@click.option(
    "--rate",
    "rates",
    multiple=True,
    metavar="PATTERN=500/s",
    help="How often a pattern really runs. Give its name, or words from its line.",
)
@click.option(
    "--keys",
    multiple=True,
    metavar="KEY=many|fixed|rising|N",
    help="What an attribute or a key template is in production.",
)
@click.option(
    "--scale",
    type=click.FloatRange(1e-6, 1e9),
    metavar="TIMES",
    help="Forecast this multiple of the traffic, and try fixes.",
)
@no_fixes_option
@click.option("--baseline", type=ANY_PATH, metavar="OLD", help="Compare with an earlier recording.")
@ignore_option
@click.option(
    "--emit-scenario", type=ANY_PATH, metavar="OUT", help="Also write a scenario for `simulate`."
)
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", "json", "markdown", "github"]),
    help="markdown is for a pull request, and github prints annotations.  [default: text]",
)
@click.option("--verbose", is_flag=True, help="List every pattern, key and limit.")
@json_option
@set_option
def profile(
    file: Path,
    rates: tuple[str, ...],
    keys: tuple[str, ...],
    scale: float | None,
    no_fixes: bool,
    baseline: Path | None,
    ignore: tuple[str, ...],
    emit_scenario: Path | None,
    style: str | None,
    verbose: bool,
    as_json: bool,
    assignments: dict[str, str],
) -> int:
    """Show a recording's access patterns, their cost, and what breaks first.

    FILE is from `serve --record` or `pytest --dynamo-record`. The exit status is 1 if a finding is
    an error: a new scan or a dearer pattern since --baseline, or a failure at --scale.
    """
    from thermodynamo.capacity.settings import read_settings
    from thermodynamo.check.emitting import check_replaceable
    from thermodynamo.check.ignoring import read_ignored
    from thermodynamo.cli.predict import profile_view
    from thermodynamo.cli.predict.pull_request import annotations, markdown
    from thermodynamo.cli.terminal.progress import progress_bar
    from thermodynamo.profile.firmness import ceiling_certainty
    from thermodynamo.profile.load import RecordedLoad
    from thermodynamo.profile.report import report
    from thermodynamo.profile.scenario import STAMP, scenario_file
    from thermodynamo.simulate.remedies import with_fixes
    from thermodynamo.simulate.report.destination import check_destination, save
    from thermodynamo.simulate.report.summary import RunSummary
    from thermodynamo.simulate.result import simulate

    if as_json and style not in (None, "json"):
        raise ThermodynamoError(f"Choose one of --json and --format {style}.")
    if scale is not None and isnan(scale):
        raise ThermodynamoError("--scale takes a number, such as 100.")
    settings = read_settings({"control.delays": "real", **assignments})  # As in `simulate`.
    ignored = read_ignored(ignore)
    if emit_scenario is not None:
        check_destination(emit_scenario, [], "scenario")
        check_replaceable(emit_scenario, STAMP, "profile")
    load = RecordedLoad(file, settings, rates, keys)
    old = None if baseline is None else RecordedLoad(baseline, settings)
    if old and old.traffic.warning:
        raise ThermodynamoError(
            f"{baseline} is cut off, or is still being written, so what it lacks would count as "
            "new. Give a whole recording as --baseline."
        )
    scaled = None
    if scale or emit_scenario is not None:
        source, scenario = scenario_file(load, scale or 1)
        if emit_scenario is not None:
            save(emit_scenario, source.data.decode(), "scenario")
        if scale:
            with progress_bar("Simulating") as on_progress:
                played = simulate(scenario, on_progress=on_progress)
            if not no_fixes:
                with progress_bar("Trying fixes") as on_progress:
                    played = with_fixes(
                        played,
                        source,
                        across_guesses=True,
                        given=assignments,
                        on_progress=on_progress,
                    )
            scaled = RunSummary(played, source.document)
    result = report(load, ignored, old, scaled)
    sure = None if no_fixes else ceiling_certainty(load, assignments)
    result["certainty"] = sure and sure.as_json("This ceiling")
    if scale:
        result["scale"] = scale
    if as_json or style == "json":
        click.echo(json.dumps(result))
    elif style in ("markdown", "github"):
        click.echo("\n".join((markdown if style == "markdown" else annotations)(result)))
    else:
        click.echo("\n".join(profile_view.text_lines(result, verbose)))
    return _HAS_ERROR if any(each["severity"] == "error" for each in result["findings"]) else 0
