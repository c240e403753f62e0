"""A table gives back the description that it was made from."""

from contextlib import closing

from msgspec.structs import replace

from tests.support.engine import Engine
from tests.support.requests import index, item, table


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
