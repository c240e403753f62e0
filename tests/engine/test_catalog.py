"""A table gives back its description and its counts, also after a restart."""

from contextlib import closing
from random import Random

import pytest
from msgspec import json
from msgspec.structs import replace

from tests.support.engine import Engine
from tests.support.requests import index, item, read_all, table
from tests.support.server import target
from thermodynamo.api.operations import execute
from thermodynamo.capacity import snapshots


def test_a_description_survives_creation_and_a_restart(tmp_path):
    with closing(Engine(folder=tmp_path)) as engine:
        engine.call(
            "CreateTable",
            **table("id", (5, 7), gsi=[index("by_shop", "shop", (2, 3))]),
            TableClass="STANDARD_INFREQUENT_ACCESS",
            StreamSpecification={"StreamEnabled": True, "StreamViewType": "KEYS_ONLY"},
        )
        first = engine.db.catalog.require("orders").description()
        assert (first.table_class, first.stream_view) == ("STANDARD_INFREQUENT_ACCESS", "KEYS_ONLY")
        wanted = replace(
            first,
            definition=replace(first.definition, name="copy"),
            ttl_attribute="until",
            recovery_days=7,
            region="eu-west-1",
            replicas=("us-east-2", None),
        )
        engine.db.catalog.create(wanted, engine.now_us)
        engine.advance(0)
        engine.restart()
        assert engine.db.catalog.require("copy").description() == wanted

        until = engine.now_us // 1_000_000 + 10
        engine.call("PutItem", TableName="copy", Item=item(id="a", until=until))
        assert engine.db.catalog.require("copy").description().resources[None].items == 1
        engine.advance(120)
        assert engine.call("Scan", TableName="copy")["Items"] == []


@pytest.mark.parametrize("partitions", [4, 64])
def test_each_partitions_counts_outlast_kill_after_kill(tmp_path, partitions):
    draw, engine = Random(partitions), Engine({"quota.table_units": 10**6}, tmp_path)
    warm = {"WriteUnitsPerSecond": partitions * 1000}
    engine.call("CreateTable", **table(gsi=[index("by_shop", "shop")], WarmThroughput=warm))

    def counts():
        resources = engine.db.catalog.tables["orders"].model.resources()
        return [snapshots.save_briefs(each.partitions, engine.now_us) for each in resources]

    for _ in range(12):
        for _ in range(draw.choice([1, 2, 80])):
            stored = item(id=str(draw.randrange(200)), shop="s" * draw.randrange(1, 9))
            engine.call("PutItem", TableName="orders", Item=stored)
        if draw.random() < 0.3:
            engine.advance(1)
        before = counts()
        engine.restart()
        assert counts() == before
    assert sum(items for _, items, *_ in before[0]) == len(read_all(engine))
    engine.close()


def test_reads_that_share_a_commit_with_a_write_outlast_a_kill(tmp_path):
    with closing(Engine(folder=tmp_path)) as engine:
        engine.call("CreateTable", **table())
        engine.call("PutItem", TableName="orders", Item=item(id="a"))
        read = json.encode({"TableName": "orders", "Key": item(id="a")})
        execute(engine.db, target("GetItem"), read, engine.now_us)
        engine.call("PutItem", TableName="orders", Item=item(id="b"))
        engine.restart()
        assert sum(each["read"]["consumed"] for each in engine.state()["partitions"]) == 0.5
