"""`export` and `import`."""

import gzip
import json

import pytest

from tests.support.requests import index, read_all, table
from tests.support.server import run_command
from thermodynamo.cli.control.client import ControlClient
from thermodynamo.cli.main import main

EVERY_TYPE = {
    "id": {"S": "007"},
    "n": {"N": "-12345678901234567890123456789012345.678"},
    "b": {"B": "AP8="},
    "ss": {"SS": ["", "é\n\u2028"]},
    "ns": {"NS": ["1", "2.5"]},
    "bs": {"BS": ["AA==", "AQ=="]},
    "l": {"L": [{"NULL": True}, {"BOOL": False}]},
    "m": {"M": {"k": {"M": {}}}},
}


@pytest.fixture
def run(server, capsys):
    def run(*arguments):
        status = main([*map(str, arguments), "--endpoint", server.url])
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def rows(tmp_path):
    def rows(count, last="", status="NEW"):
        path = tmp_path / "rows.csv"
        path.write_text("id,status\n" + "".join(f"{n},{status}\n" for n in range(count)) + last)
        return path

    return rows


@pytest.fixture
def before_call(monkeypatch):
    """Does something ahead of the command's nth call of a kind."""

    def before_call(method, nth, action):
        real, calls = getattr(ControlClient, method), []

        def call(*steps, **options):
            calls.append(steps)
            if len(calls) == nth:
                action()
            return real(*steps, **options)

        monkeypatch.setattr(ControlClient, method, call)

    return before_call


def test_every_type_makes_the_round_trip(server, client, run, tmp_path):
    for name in ("orders", "copy"):
        client.create_table(**table(name=name))
    server.call("PutItem", TableName="orders", Item=EVERY_TYPE)
    path = tmp_path / "orders.json.gz"
    status, said = run("export", "orders", "--output", path, "--json")
    assert (status, json.loads(said)["items"]) == (0, 1)
    text = gzip.decompress(path.read_bytes()).decode()
    assert json.loads(text) == {"Item": EVERY_TYPE}
    assert run("import", "copy", path) == (0, "Imported 1 item into copy.\n")
    assert server.call("Scan", TableName="copy")["Items"] == [EVERY_TYPE]
    assert run("export", "copy") == (0, text)
    piped = run_command("import", "copy", "/dev/stdin", "--endpoint", server.url, input=text * 2)
    assert "1 replaced an item with the same key. Passed over 1 exact repeat." in piped.stdout


def test_it_is_free_and_keeps_indexes_streams_and_counts(server, client, run, rows):
    stream = {"StreamEnabled": True, "StreamViewType": "KEYS_ONLY"}
    by_status = index("by_status", "status", (1, 1))
    made = client.create_table(**table("id", (1, 1), gsi=[by_status], StreamSpecification=stream))
    assert run("import", "orders", rows(1500))[0] == 0
    status, said = run("import", "orders", rows(2, status="DONE"), "--json")
    assert (status, json.loads(said)["replaced"]) == (0, 2)
    exported = run("export", "orders")[1].splitlines()
    assert len(exported) == len(set(exported)) == 1500

    state = server.state()
    for each in (state, state["indexes"]["by_status"]):
        assert (each["items"], each["bytes"], each["hot_keys"]) == (1500, state["bytes"], [])
        assert each["write"]["consumed"] == each["read"]["consumed"] == 0
    statuses = [each["status"]["S"] for each in read_all(server, IndexName="by_status")]
    assert sorted(statuses) == ["DONE"] * 2 + ["NEW"] * 1498
    arn = made["TableDescription"]["LatestStreamArn"]
    (shard,) = server.call("DescribeStream", StreamArn=arn)["StreamDescription"]["Shards"]
    at = server.call(
        "GetShardIterator",
        StreamArn=arn,
        ShardId=shard["ShardId"],
        ShardIteratorType="TRIM_HORIZON",
    )["ShardIterator"]
    at = server.call("GetRecords", ShardIterator=at)["NextShardIterator"]
    events = [each["eventName"] for each in server.call("GetRecords", ShardIterator=at)["Records"]]
    assert events == ["INSERT"] * 500 + ["MODIFY"] * 2


def test_a_queued_index_entry_does_not_undo_an_import(server, client, run, rows):
    client.create_table(**table(gsi=[index("by_status", "status")]))
    server.control("POST", "tables/orders/indexes/by_status/pause")
    client.put_item(TableName="orders", Item={"id": {"S": "0"}, "status": {"S": "OLD"}})
    assert run("import", "orders", rows(1))[0] == 0
    server.control("POST", "tables/orders/indexes/by_status/resume")
    server.advance(5)
    assert read_all(server, IndexName="by_status") == [{"id": {"S": "0"}, "status": {"S": "NEW"}}]


def test_more_than_one_request_can_hold(client, run, tmp_path):
    client.create_table(**table())
    lines = [{"Item": {"id": {"S": str(n)}, "x": {"S": "\x01" * 400_000}}} for n in range(8)]
    (tmp_path / "big").write_text("\n".join(map(json.dumps, lines)))
    assert run("import", "orders", tmp_path / "big")[0] == 0
    exported = map(json.loads, run("export", "orders")[1].splitlines())
    assert sorted(exported, key=lambda each: each["Item"]["id"]["S"]) == lines


@pytest.mark.parametrize(("last", "message"), [
    (",NEW", "Missing the key id"),
    ("7,DONE", "rows.csv:9 has the same key"),
    ("x," + "y" * 3000, "Size limit exceeded for Index Key"),
    ('x,"', "not valid CSV"),
], ids=lambda text: text[:12])  # fmt: skip
def test_a_bad_last_line_means_that_nothing_is_written(server, client, run, rows, last, message):
    client.create_table(**table(gsi=[index("by_status", "status")]))
    status, said = run("import", "orders", rows(1200, last))
    assert (status, server.state()["items"]) == (2, 0)
    assert "rows.csv:1202: " in said
    assert message in said
    assert said.endswith("Nothing was written.\n")


def test_an_item_too_large_with_its_local_entry_is_found_first(server, client, run, tmp_path):
    client.create_table(**table("id at", lsi=[index("by_n", "id n")]))
    (tmp_path / "big").write_text("id,at,n,x\na,1,1,\na,2,1," + "x" * 250_000)
    status, said = run("import", "orders", tmp_path / "big")
    assert (status, server.state()["items"]) == (2, 0)
    assert "big:3: Item size has exceeded" in said


def test_an_import_that_stops_says_what_was_written(server, client, run, rows, before_call):
    client.create_table(**table())
    before_call("post", 2, lambda: client.delete_table(TableName="orders"))
    status, said = run("import", "orders", path := rows(1200))
    assert status == 2
    assert f"Of 1,200 items, the 1,000 before {path}:1002 were written, and no others." in said


def test_an_interrupted_import_owns_up_to_its_doubt(server, client, run, rows, before_call):
    def interrupt():
        raise KeyboardInterrupt

    client.create_table(**table())
    before_call("post", 2, interrupt)
    assert "were written, the next 200 all or none" in run("import", "orders", rows(1200))[1]
    assert server.state()["items"] == 1000


def test_a_failed_export_leaves_the_old_file(client, run, rows, before_call, tmp_path):
    def make_again():
        client.delete_table(TableName="orders")
        client.create_table(**table())

    client.create_table(**table())
    run("import", "orders", path := rows(1200))
    good = path.read_bytes()
    before_call("get", 2, make_again)
    status, said = run("export", "orders", "--output", path)
    assert (status, path.read_bytes(), list(tmp_path.iterdir())) == (2, good, [path])
    assert "deleted and made again" in said
    assert "Cannot write" in run("export", "orders", "--output", tmp_path / "absent/x")[1]
