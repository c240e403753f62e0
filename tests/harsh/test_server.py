"""`serve --harsh`."""

import pytest

from tests.harsh import programs
from tests.support.in_process import orders, put
from tests.support.server import run_command


def test_a_stream_stays_whole_as_its_store_is_served_with_and_without_harsh(start_server, tmp_path):
    listings = []
    for n, harsh in enumerate([(), ("--harsh", "--seed", 3), ()]):
        server = start_server("--data", tmp_path, "--clock", "manual", *harsh)
        client, streams = server.client(), server.client("dynamodbstreams")
        if n == 0:
            client.create_table(**orders(stream=True))
        for name in "abcdefgh":
            put(client, name, n=n)
        arn = programs.stream_of(client)
        found = programs.versions(programs.follow_lineage(streams, arn))
        assert found == {name: [*range(n + 1)] for name in "abcdefgh"}
        listings.append([shard["ShardId"] for shard in programs.list_shards(streams, arn)])
        said = server.control("GET", "harsh")
        assert (said["seed"], "shards" in said["met"]) == ((3, True) if harsh else (None, False))
        server.stop(kill=True)
    before, during, after = listings
    assert before == during[:1]
    assert during == after
    assert len(after) >= 5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--harsh", "--store", "postgresql:///unused"], "--harsh is for a single server"),
        (["--in-memory", "--seed", "1"], "--seed is for --harsh"),
    ],
)
def test_a_wrong_combination_is_refused(options, cause):
    done = run_command("serve", "--port", "0", *options)
    assert done.returncode == 2
    assert cause in done.stderr
