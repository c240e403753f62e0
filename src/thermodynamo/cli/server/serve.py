"""`thermodynamo serve`."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from thermodynamo import __version__
from thermodynamo.cli.options import set_option, types_option, var_option
from thermodynamo.errors import ThermodynamoError

if TYPE_CHECKING:
    from thermodynamo.engine.engine import Engine

_DEFAULT_FOLDER = Path(".thermodynamo")


@click.command(
    context_settings={"show_default": True, "help_option_names": ["-h", "-help", "--help"]}
)
@click.option("--host", default="127.0.0.1", help="Address to listen on.")
@click.option(
    "--port", "-port", default=8000, type=click.IntRange(0, 65535), help="0 takes any free port."
)
@click.option(
    "--data",
    "-dbPath",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help=f"Folder for the data.  [default: {_DEFAULT_FOLDER}]",
)
@click.option("--in-memory", "-inMemory", is_flag=True, help="Keep nothing on disk.")
@click.option("--store", metavar="URL", help="A postgresql:// database, which routers may share.")
@click.option("--isolate", is_flag=True, help="Give each access key a database, in memory.")
@click.option(
    "--max-databases",
    type=click.IntRange(1),
    metavar="N",
    help="The most databases under --isolate.  [default: 256]",
)
@click.option(
    "--max-memory", metavar="SIZE", help="The most that they and snapshots hold.  [default: 1GB]"
)
@click.option(
    "--sync",
    type=click.Choice(["on", "off"]),
    default="on",
    help="off answers before the disk has synced: safe against a kill, not a power cut.",
)
@click.option(
    "--capacity",
    type=click.Choice(["real", "off"]),
    default="real",
    help="off never throttles and never queues, but still counts.",
)
@click.option(
    "--clock",
    default="real",
    metavar="[real|manual|60x]",
    help="manual moves only when told. Every clock can be advanced.",
)
@click.option(
    "--regions",
    type=click.Choice(["shared", "separate"]),
    default="shared",
    help="shared shows every region the same tables, but for replicas.",
)
@set_option
@click.option("--harsh", is_flag=True, help="Do all that AWS is allowed to do to a caller.")
@click.option("--seed", type=int, help="Repeat a run of --harsh.  [default: a new one]")
@click.option(
    "--tables",
    "templates",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Create, if missing, the tables that a template declares; repeat for more.",
)
@var_option
@click.option(
    "--seed-items",
    "seeds",
    multiple=True,
    metavar="TABLE=FILE",
    help="Load an item file into a table that --tables has just created; repeat for more.",
)
@types_option
@click.option(
    "--trigger",
    "triggers",
    multiple=True,
    metavar="TABLE=URL",
    help="Post the table's stream records there, as Lambda events; repeat for more.",
)
@click.option(
    "--trigger-option",
    "trigger_options",
    multiple=True,
    metavar="[TABLE:]NAME=VALUE",
    help="An option of each --trigger, such as batch_size=10 or filters=JSON; repeat for more.",
)
@click.option(
    "--report-batch-item-failures",
    is_flag=True,
    help="Retry from the first of the batchItemFailures that a --trigger returns.",
)
@click.option("--kinesis", metavar="URL", help="The Kinesis that streaming destinations write to.")
@click.option(
    "--s3",
    metavar="URL|DIR",
    help="An S3 endpoint, or a folder of buckets, for exports, imports and bulk puts.",
)
@click.option(
    "--record",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Record each request's shape, keys and cost there, for `profile`.",
)
@click.option(
    "--credentials",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Serve only those who have a key in this AWS credentials file.",
)
@click.option("--no-auth", is_flag=True, help="Allow any --host, with no --credentials.")
@click.option(
    "--allow-host", multiple=True, metavar="NAME", help="Another name that clients call us by."
)
@click.option(
    "--cors",
    "-cors",
    multiple=True,
    metavar="ORIGINS",
    help="Origins whose web pages may call the server, with commas between, or *.",
)
@click.option("--stop-on-eof", is_flag=True, help="Stop when standard input ends.")
@click.option("-delayTransientStatuses", "delay_statuses", is_flag=True, hidden=True)
@click.version_option(__version__, "-version", prog_name="thermodynamo", hidden=True)
# Keys share one database unless --isolate is given. It needs no optimizing, and has no telemetry.
@click.option("-optimizeDbBeforeStartup", is_flag=True, hidden=True, expose_value=False)
@click.option("-sharedDb", is_flag=True, hidden=True, expose_value=False)
@click.option("-disableTelemetry", is_flag=True, hidden=True, expose_value=False)
def serve(
    host: str,
    port: int,
    data: Path | None,
    in_memory: bool,
    store: str | None,
    isolate: bool,
    max_databases: int | None,
    max_memory: str | None,
    sync: str,
    capacity: str,
    clock: str,
    regions: str,
    assignments: dict[str, str],
    harsh: bool,
    seed: int | None,
    templates: tuple[Path, ...],
    variables: dict[str, str],
    seeds: tuple[str, ...],
    types: str | None,
    triggers: tuple[str, ...],
    trigger_options: tuple[str, ...],
    report_batch_item_failures: bool,
    s3: str | None,
    kinesis: str | None,
    record: Path | None,
    credentials: Path | None,
    no_auth: bool,
    allow_host: tuple[str, ...],
    cors: tuple[str, ...],
    stop_on_eof: bool,
    delay_statuses: bool,
) -> None:
    """Run the database."""
    # Imported here so that the other commands start quickly.
    import logging

    from thermodynamo.capacity.settings import read_settings
    from thermodynamo.cli.server import stores
    from thermodynamo.cli.server.access import choose_policy
    from thermodynamo.cli.server.harsh import choose_dice
    from thermodynamo.clock import mode_of, parse_speed
    from thermodynamo.wire.transport import server

    if in_memory + (data is not None) + (store is not None) > 1:
        raise ThermodynamoError("Give only one of --in-memory, --data and --store.")
    if isolate and (data is not None or store is not None):
        raise ThermodynamoError(
            "--isolate keeps its databases in memory: give no --data or --store."
        )
    if isolate and triggers:
        raise ThermodynamoError(
            "--trigger is not for --isolate: a function could not tell whose records it was given."
        )
    if not isolate and (max_databases is not None or max_memory is not None):
        raise ThermodynamoError("--max-databases and --max-memory are for --isolate.")
    folder = None if in_memory or isolate else data or _DEFAULT_FOLDER
    if delay_statuses:
        assignments = {"control.delays": "real", **assignments}
    settings = read_settings(assignments, enforced=capacity == "real")
    speed = parse_speed(clock)
    dice = choose_dice(harsh, seed, store)
    if types is not None and not seeds:
        raise ThermodynamoError("--types is for a CSV file. Give one with --seed-items.")
    declared = []
    if templates:
        from thermodynamo.files.templates import read_templates

        declared = read_templates(templates, variables)
    elif variables:
        raise ThermodynamoError("--var is for a template. Give one with --tables.")
    poster = None
    if triggers:
        from thermodynamo.triggers.posting import Poster

        poster = Poster(triggers, trigger_options, declared, report_batch_item_failures)
    elif trigger_options:
        raise ThermodynamoError("--trigger-option is for a trigger. Give one with --trigger.")
    if record is not None and store is not None:
        raise ThermodynamoError("--record is for a single server, so not with --store.")
    connect = _connector(s3, kinesis)
    policy = choose_policy(credentials, no_auth, allow_host, cors)
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    is_prepared = not (declared or seeds)

    def prepare(db: "Engine", now_us: int) -> None:
        nonlocal is_prepared
        connect(db)
        if regions == "separate":
            db.separate_regions()
        if dice:
            from thermodynamo.api.control.harsh import turn_on

            turn_on(db, deepcopy(dice))  # Under --isolate, each database draws for itself.
        if poster and store is None:
            poster.attach(db, now_us)
        if not is_prepared:
            from thermodynamo.cli.server.seeding import create_and_seed, keep_for_reset

            now_us = db.catch_up(now_us)
            create_and_seed(db, declared, seeds, now_us, types)
            if in_memory and not isolate:
                keep_for_reset(db, declared)
            is_prepared = True

    if stop_on_eof:
        from thermodynamo.cli.server.lifetime import watch_standard_input

        watch_standard_input()
    with server.listen(host, port, loopback_only=not (no_auth or credentials)) as listener:
        where = "PostgreSQL" if store is not None else folder or "memory"
        where = f"{where} for each access key" if isolate else where
        greeting = (
            f"Thermodynamo {__version__} is serving {server.url_of(listener)} "
            f"(data in {where}, capacity {capacity}, clock {mode_of(speed)}"
            + (f", harsh with --seed {dice.seed})" if dice else ")")
        )
        greet, how = partial(click.echo, greeting), (sync == "on", settings, speed, prepare)
        if isolate:
            from thermodynamo.cli.server.isolation import key_databases
            from thermodynamo.wire.isolation.isolated_service import IsolatedService

            databases = key_databases(
                settings, speed, prepare, max_databases, max_memory, shares=not credentials
            )
            with _recording(record) as databases.on_open:
                backend = IsolatedService(databases, only_own=bool(credentials))
                server.serve(listener, backend, policy, greet)
        elif store is None:
            with stores.one_server(folder, *how) as service, _recording(record) as follow:
                follow(service.db)
                server.serve(
                    listener,
                    service,
                    policy,
                    greet,
                    partial(poster.run, service) if poster else None,
                )
        else:
            with stores.one_router(store, sync == "on", settings, speed) as router:
                shared = regions, poster and poster.fingerprint()
                first = None if is_prepared else prepare
                router.start(first, connect, regions == "separate", shared)
                if not is_prepared:
                    click.echo("Other routers are running, so no table is created.", err=True)
                duties = poster.by_table() if poster else {}
                server.serve(listener, router, policy, greet, partial(router.run, duties))


def _connector(s3: str | None, kinesis: str | None) -> Callable[["Engine"], None]:
    """Gives these to a database. A process may hold several: one for each key, or a router's."""
    object_store = client_in = None
    if s3 is not None:
        from thermodynamo.s3.choice import open_s3

        object_store = open_s3(s3)
    if kinesis is not None:
        from thermodynamo.endpoints import endpoint_client
        from thermodynamo.engine.arns import REGION

        client_in = cache(partial(endpoint_client, "kinesis", kinesis))
        client_in(REGION)  # Refuses a bad URL now, and not at the first call.

    def connect(db: "Engine") -> None:
        db.s3, db.kinesis = object_store, client_in

    return connect


def _recording(path: Path | None) -> AbstractContextManager[Callable[["Engine"], None]]:
    if path is None:
        return nullcontext(lambda db: None)
    from thermodynamo.recording.recorder import recording_to

    return recording_to(path)
