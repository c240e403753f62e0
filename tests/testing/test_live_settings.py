"""Settings that change while the database runs."""

import pytest

from thermodynamo import Database
from thermodynamo.capacity.settings import Settings, describe_settings
from thermodynamo.errors import ThermodynamoError

KEY = {"pk": {"S": "a"}}


@pytest.fixture
def db():
    with Database() as db:
        units = {"ReadCapacityUnits": 10, "WriteCapacityUnits": 10}
        db.client().create_table(
            TableName="orders",
            KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}],
            AttributeDefinitions=[{"AttributeName": "pk", "AttributeType": "S"}],
            ProvisionedThroughput=units,
            GlobalSecondaryIndexes=[
                {
                    "IndexName": "copy",
                    "KeySchema": [{"AttributeName": "pk", "KeyType": "HASH"}],
                    "Projection": {"ProjectionType": "ALL"},
                    "ProvisionedThroughput": units,
                }
            ],
        )
        yield db


@pytest.mark.parametrize("change", [{"burst.seconds": 0}, {"limits.scale": 0.01}])
def test_an_existing_table_is_throttled_by_new_limits(db, change):
    client = db.client()

    def throttles():
        with db.usage() as usage:
            for _ in range(3):
                client.put_item(TableName="orders", Item=KEY | {"pad": {"S": "x" * 9000}})
        return usage.throttled

    assert not throttles()
    db.change_settings(change)
    assert throttles()


def test_delays_begin_and_end_on_an_existing_table(db):
    client = db.client()

    def counts():
        return [
            client.scan(TableName="orders", **on)["Count"] for on in ({}, {"IndexName": "copy"})
        ]

    db.change_settings({"index.delay": "1h", "reads.stale_for": "1h"})
    client.put_item(TableName="orders", Item=KEY)
    db.clock.advance("1m")
    assert counts() == [0, 0]
    db.change_settings({"index.delay": 0, "reads.stale_for": 0})
    assert counts() == [1, 1]


def test_a_round_of_ttl_deletes_that_is_planned_is_moved(db):
    client = db.client()
    ttl = {"Enabled": True, "AttributeName": "ends"}
    client.update_time_to_live(TableName="orders", TimeToLiveSpecification=ttl)
    client.put_item(TableName="orders", Item=KEY | {"ends": {"N": str(int(db.clock.time()))}})
    db.change_settings({"ttl.sweep_every": "1h"})
    db.clock.advance("59m")
    assert client.scan(TableName="orders")["Count"] == 1
    db.clock.advance("2m")
    assert client.scan(TableName="orders")["Count"] == 0


@pytest.mark.parametrize(
    "change",
    [{"adaptive.enabled": False}, {"index.reads_base_table": True}, {"quota.table_units": 50}],
)
def test_a_change_and_its_undoing_leave_the_limits_as_they_were(db, change):
    def limits():
        resources = db._service.db.catalog.require("orders").model.resources()
        lanes = [lane for each in resources for p in each.partitions for lane in p.lanes.values()]
        return [[(bucket.rate, bucket.depth) for bucket in lane.limits] for lane in lanes]

    before = limits()
    with db._restoring_settings():
        db.change_settings(change)
        db.client().put_item(TableName="orders", Item=KEY)
    assert limits() == before


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"capacity": "off"}, "capacity can't change while the database runs"),
        ({"index.dlay": 1}, "Did you mean index.delay"),
        ({"index.delay": "soon"}, "index.delay must be"),
    ],
)
def test_a_wrong_change_changes_nothing(db, wrong, cause):
    with pytest.raises(ThermodynamoError, match=cause):
        db.change_settings({"burst.seconds": 0} | wrong)
    assert db._service.control("GET", "settings")["settings"] == describe_settings(Settings())


def test_a_reset_brings_back_the_first_settings():
    with Database(settings={"index.delay": 2}) as db:
        first = db._service.control("GET", "settings")
        db.change_settings({"index.delay": 5})
        db.reset()
        assert db._service.control("GET", "settings") == first
