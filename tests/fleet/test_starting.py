"""What a router needs of its database, and what it refuses."""

import json
from contextlib import closing

import pytest

from tests.fleet.routers import contents, put
from tests.support.postgres import PASSWORD, Postgres, sql
from tests.support.requests import index, item, table
from tests.support.server import run_command
from thermodynamo.capacity.settings import Settings
from thermodynamo.fleet.router import Router
from thermodynamo.fleet.shared.tasks import new_link
from thermodynamo.store.postgres import locks
from thermodynamo.store.postgres.address import Address
from thermodynamo.store.postgres.schema import CHANGE_ALL


def refusal_of(*options):
    done = run_command("serve", "--port", "0", "--store", *options)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert "s3cret" not in done.stderr
    return done.stderr


def test_other_settings_and_a_newer_or_damaged_store_are_refused(start_router, database):
    router = start_router()
    assert "different --set" in refusal_of(database, "--set", "burst.seconds=1")
    router.stop()
    router = start_router("--set", "burst.seconds=1")
    assert router.call("ListTables") == {"TableNames": []}
    router.stop()
    sql(database, "UPDATE thermodynamo.format SET version = 99")
    assert "has format 99" in refusal_of(database)
    sql(database, "UPDATE thermodynamo.format SET version = 2; DROP TABLE thermodynamo.counts")
    assert "lacks the table counts" in refusal_of(database)


def test_a_router_starts_though_a_table_is_deleted_as_it_loads(database, monkeypatch):
    def meet_a_delete(*arguments):
        monkeypatch.undo()
        sql(database, f"UPDATE thermodynamo.fleet SET {CHANGE_ALL}")
        raise KeyError("the deleted table's model")

    monkeypatch.setattr("thermodynamo.fleet.owner.engine.OwnerCatalog", meet_a_delete)
    with closing(Router(Address(database, sync=False), Settings(), speed=1)) as router:
        router.start(None, lambda db: None, separate_regions=False, options=None)
        assert sql(database, "SELECT count(*) FROM thermodynamo.routers") == [(1,)]


def test_other_routers_wait_to_start_while_the_first_prepares_the_database(database):
    may_start = []

    def prepare(db, now_us):
        may_start.extend(sql(database, f"SELECT pg_try_advisory_lock({locks.SETUP})"))

    with closing(Router(Address(database, sync=False), Settings(), speed=1)) as router:
        router.start(prepare, lambda db: None, separate_regions=False, options=None)
    assert may_start == [(False,)]


def test_tables_and_items_are_seeded_whole_or_not_at_all(start_router, database, tmp_path):
    template, items = tmp_path / "orders.json", tmp_path / "orders.jsonl"
    template.write_text(json.dumps(table(gsi=[index("by_n", "n:N")])))
    lines = [json.dumps({"id": f"{n}", "n": n}) for n in range(1200)]
    options = ("--tables", str(template), "--seed-items", f"orders={items}")
    items.write_text("\n".join([*lines, '{"n": 1}']))
    assert "id" in refusal_of(database, *options)
    items.write_text("\n".join(lines))
    router = start_router(*options)
    router.call("CreateTable", **table(name="later"))
    assert len(contents(router, IndexName="by_n")) == router.state()["items"] == 1200
    assert contents(router, "later") == []


@pytest.fixture(scope="module")
def own_postgres():
    with closing(Postgres()) as postgres:
        yield postgres


@pytest.mark.parametrize(
    ("password", "cause"),
    [
        ("s3cret-wrong", "authentication failed"),
        ("a@s3cret", "percent-encoded"),
        ("s3cret/x", "percent-encoded"),
        ("s3cret%zz", "percent-encoded"),
    ],
)
def test_a_bad_url_is_named_without_its_password(own_postgres, password, cause):
    assert cause in refusal_of(own_postgres.url("postgres").replace(PASSWORD, password))


def test_a_router_needs_no_privilege_but_to_create(own_postgres, start_server):
    """RDS and Aurora give nobody a superuser's."""
    url = own_postgres.empty_database()
    sql(url, f"CREATE USER plain PASSWORD '{PASSWORD}'; GRANT CREATE ON DATABASE postgres TO plain")
    routers = [start_server("--store", url.replace("thermo:", "plain:")) for _ in range(2)]
    routers[0].call("CreateTable", **table())
    put(routers[1], id="a")
    for router in routers:
        router.control("POST", "tables/orders/items", items=[item(id="a", n=1)])
    routers[1].advance(60)
    assert (contents(routers[0]), routers[0].log() + routers[1].log()) == (
        [{"id": "a", "n": 1}],
        "",
    )


@pytest.mark.parametrize(
    ("given", "sync", "used"),
    [
        ("remote_apply", True, "remote_apply"),
        ("remote_write", True, "remote_write"),
        ("off", True, "on"),
        ("on", False, "off"),
    ],
)
def test_only_sync_off_weakens_synchronous_commit(own_postgres, given, sync, used):
    url = f"{own_postgres.url('postgres')}?options=-csynchronous_commit%3D{given}"
    with closing(new_link(Address(url, sync=sync))) as link:
        assert link.value("SELECT current_setting('synchronous_commit')") == used
