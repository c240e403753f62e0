"""A table that exists: what its file says, what a scenario overrides, and what it all costs."""

import json

import pytest

from tests.support.scenarios import play, read
from thermodynamo.capacity.throughput import Throughput
from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.scenarios.writing import scenario_document
from thermodynamo.forecast.run import forecast

GB = 1024**3
MONTH_H = 730


def key(*names):
    return [
        {"AttributeName": n, "KeyType": t} for n, t in zip(names, ("HASH", "RANGE"), strict=False)
    ]


def index(name, *names, **members):
    return {
        "IndexName": name,
        "KeySchema": key(*names),
        "Projection": {"ProjectionType": "ALL"},
        **members,
    }


UNITS = {"ProvisionedThroughput": {"ReadCapacityUnits": 100, "WriteCapacityUnits": 3000}}
ORDERS = {
    "TableName": "orders",
    "TableArn": "arn:aws:dynamodb:eu-west-1:123456789012:table/orders",
    "TableStatus": "ACTIVE",
    "KeySchema": key("pk", "sk"),
    "AttributeDefinitions": [
        {"AttributeName": n, "AttributeType": "S"} for n in ("pk", "sk", "day")
    ],
    "ItemCount": 10**8,
    "TableSizeBytes": 100 * GB,
    "GlobalSecondaryIndexes": [index("by_day", "day", ItemCount=10**6, IndexSizeBytes=GB, **UNITS)],
    "LocalSecondaryIndexes": [index("in_order", "pk", "day", ItemCount=10**6, IndexSizeBytes=GB)],
    "Replicas": [{"RegionName": "us-east-1"}],
    **UNITS,
}


@pytest.fixture
def orders(tmp_path):
    path = tmp_path / "describe.json"
    path.write_text(json.dumps({"Table": ORDERS}))
    return lambda **keys: read(
        {"duration": "1h", "tables": {"orders": {"from": str(path), **keys}}}
    )


def hour_of(table, **more):
    return {"duration": "1h", "tables": {"things": {"key": ["pk"], **table}}, **more}


def puts(rate):
    return {
        "load": {"table": "things", "operation": "put", "values": {"pk": "unique"}, "rate": rate}
    }


@pytest.mark.parametrize("exact", [False, True])
def test_it_starts_with_its_items_and_the_partitions_for_them(orders, exact):
    table, by_day = forecast(orders(write=5), exact=exact).models["orders"].resources()
    assert (table.items, table.size_bytes, len(table.partitions)) == (10**8, 100 * GB, 12)
    assert (by_day.items, by_day.size_bytes, len(by_day.partitions)) == (10**6, GB, 3)


def test_two_terabytes_take_a_load_that_a_new_table_would_throttle():
    table = {"size": "2TB", "items": 2 * 10**9}
    outcome = forecast(read(hour_of(table, traffic=puts("10000/s"))))
    assert (len(outcome.models["things"].base.partitions), outcome.failed) == (256, 0)
    assert outcome.cost_usd["total"] == pytest.approx(22.5 + 0.763, abs=0.005)


@pytest.mark.parametrize("exact", [False, True])
def test_a_split_shares_out_the_starting_items(exact):
    table = {"size": "3990KB", "items": 3990}
    document = hour_of(table, traffic=puts("2/s"), model={"partition.max_bytes": "1000KB"})
    base = forecast(read(document | {"duration": "5m"}), exact=exact).models["things"].base
    assert [each.items for each in base.partitions] == pytest.approx([4590 / 8] * 8, rel=0.1)


def test_keys_beside_from_override_the_table_and_its_indexes(orders):
    scaled = {"min": 10, "max": 2000}
    indexes = {
        "by_day": {"write": scaled},
        "in_order": False,
        "new": {"key": [["a", "b"]], "read": 1, "write": 1},
    }
    table = orders(read=7, size="1TB", replicas=[], indexes=indexes).tables["orders"]
    assert (table.contents(), table.replicas) == ((10**8, 1024 * GB), ())
    assert [each.cold() for each in table.throughputs().values()] == [
        Throughput.provisioned(*units) for units in ((7, 3000), (100, 2000), (1, 1))
    ]
    assert (list(table.indexes), table.key_names("new")) == (["by_day", "new"], ("a+b",))
    assert (table.contents("by_day"), table.contents("new")) == ((10**6, GB), table.contents())
    on_demand = orders(billing="on-demand", write={"max_on_demand": 9}).tables["orders"]
    assert [each.on_demand for each in on_demand.throughputs().values()] == [True, True]
    assert on_demand.throughputs()[None].write.maximum == 9


def test_it_is_written_as_it_was_read(orders):
    more = {"class": "infrequent-access", "prewarm": {"write": 9000}, "stream": "keys-only"}
    first = orders(write=5, ttl="90d", pitr="7d", backups=2, stream_readers=1, **more)
    written = scenario_document(first)
    assert scenario_document(read(written)) == written
    assert forecast(read(written)).costs == forecast(first).costs


def test_the_bill_has_every_part_at_the_regions_prices(orders):
    scenario = orders(pitr=True, backups=3, stream=True, stream_readers=2, prewarm={"write": 4000})
    costs, ireland = forecast(scenario).costs, 0.283 / 0.25
    table_gb, index_gb = 101 + 101e6 * 100 / GB, 1 + 1e6 * 100 / GB
    gb_hour = 0.283 / MONTH_H * (1 - 25 / (table_gb + index_gb))
    units = 3000 * 0.000735 + 100 * 0.000147
    own, by_day = costs.by_resource.values()
    expected = {
        "provisioned": units,
        "storage": table_gb * gb_hour,
        "replicas": units + table_gb * gb_hour,
        "pitr": 101 * 0.20 * ireland / MONTH_H,
        "backups": 3 * 101 * 0.10 * ireland / MONTH_H,
        "stream_reads": 2 * 16 * 3600 * 0.20e-6 * ireland,
        "prewarming": 2 * 1000 * 0.000735,
    }
    assert own.parts_usd == pytest.approx(expected, abs=1e-6)
    assert own.month_usd == pytest.approx(
        (own.run_usd - expected["prewarming"]) * MONTH_H, abs=0.01
    )
    assert by_day.run_usd == pytest.approx(2 * (units + index_gb * gb_hour))
    assert costs.notes == ["Prices are eu-west-1's, in every replica too."]


def test_infrequent_access_has_dearer_requests_and_no_free_storage():
    table = {"class": "infrequent-access", "size": "10GB", "items": 10**6}
    parts = forecast(read(hour_of(table, traffic=puts("1/s")))).cost_parts_usd["dynamodb"]
    assert parts["on_demand"] == pytest.approx(3600 * 0.78e-6)
    assert parts["storage"] == pytest.approx(10.095 * 0.10 / MONTH_H, abs=1e-6)


def test_it_says_whose_prices_it_used_and_a_given_price_holds_everywhere():
    costs = play(hour_of({"region": "af-south-1"})).as_json()["costs"]
    assert costs["price_regions"] == {"things": "us-east-1"}
    assert "us-east-1's, since those of af-south-1 are not known" in costs["notes"][0]
    prices = {"on_demand_million_writes": 0.625}
    document = hour_of({"region": "eu-west-2"}, traffic=puts("1000/s"), prices=prices)
    assert forecast(read(document)).cost_usd["total"] == pytest.approx(3.6 * 0.625)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"size": "1TB", "items": 5}, "5 items can't take 1 TB"),
        ({"size": "900TB"}, "at most 10,000 partitions"),
        ({"class": "cold"}, "class 'cold'"),
        ({"region": "eu-west-1", "replicas": ["eu-west-1"]}, "in eu-west-1 already"),
        ({"replicas": ["Ireland"]}, "a region such as"),
        ({"stream_readers": 1}, "has no stream"),
        ({"billing": "provisioned"}, "needs both `read` and `write`"),
        ({"billing": "on-demand", "write": 5}, "takes no `write` units"),
    ],
)
def test_a_mistake_names_its_line_and_cause(keys, cause):
    with pytest.raises(ThermodynamoError, match=rf"scenario.yaml:\d+: .*{cause}"):
        read(hour_of(keys))
