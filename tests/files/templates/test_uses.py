"""Declared tables in a database, and in a scenario."""

from pathlib import Path

import pytest
from msgspec.structs import astuple

from tests.support.descriptions import plain_table
from tests.support.engine import Engine
from thermodynamo.capacity.throughput import Throughput
from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.creation import create_if_missing
from thermodynamo.files.scenarios import read_scenario

TEMPLATE = Path(__file__).parent / "samples" / "template.yaml"
STACK = TEMPLATE.read_text("utf-8")


def test_serve_creates_a_table_once_with_all_its_settings(start_server, tmp_path):
    options = (
        "--data",
        tmp_path,
        "--tables",
        TEMPLATE,
        "--var",
        "Stage=prod",
        "--set",
        "control.delays=real",
    )
    server, name = start_server(*options), {"TableName": "orders-prod"}
    client = server.client()
    client.put_item(**name, Item={"id": {"S": "007"}})
    assert (
        client.describe_time_to_live(**name)["TimeToLiveDescription"]["AttributeName"] == "expires"
    )
    backups = client.describe_continuous_backups(**name)["ContinuousBackupsDescription"]
    assert backups["PointInTimeRecoveryDescription"]["PointInTimeRecoveryStatus"] == "ENABLED"
    (policy,) = server.client("application-autoscaling").describe_scaling_policies(
        ServiceNamespace="dynamodb"
    )["ScalingPolicies"]
    assert policy["ResourceId"] == "table/orders-prod/index/by_state"
    assert policy["TargetTrackingScalingPolicyConfiguration"]["TargetValue"] == 60
    assert "Created orders-prod." in server.log()
    server.stop(kill=True)
    again = start_server(*options)
    assert again.client().scan(**name)["Items"] == [{"id": {"S": "007"}}]
    assert "orders-prod is left as it is." in again.log()


def test_a_table_that_fails_halfway_is_not_left_behind(read):
    engine = Engine({"quota.table_units": "100"})
    (table,) = read({"t.yaml": STACK.replace("MinCapacity: 5", "MinCapacity: 200")})
    with pytest.raises(ThermodynamoError, match=r"t.yaml:12: orders-dev can't be created: .*quota"):
        create_if_missing(engine.db, table, engine.now_us)
    assert engine.call("ListTables")["TableNames"] == []


@pytest.fixture
def spec(tmp_path):
    def spec(more="", template=STACK):
        (tmp_path / "t.yaml").write_text(template, "utf-8")
        (tmp_path / "s.yaml").write_text(
            f"duration: 1h\ntables:\n  users: {{from: t.yaml, {more}}}"
        )
        return read_scenario(tmp_path / "s.yaml").tables["users"]

    return spec


def test_a_scenario_takes_a_table_from_a_template(spec):
    table = spec("vars: {Stage: prod}, partitions: 3")
    own, index = table.resources.values()
    assert (table.name, table.key_names(), table.key_names("by_state")) == (
        "users",
        ("id",),
        ("état",),
    )
    assert (own.throughput.cold(), own.throughput.partitions()) == (
        Throughput.provisioned(5, 500),
        3,
    )
    assert index.throughput.cold() == Throughput.provisioned(2, 500)
    assert astuple(index.scaling["write"])[:3] == (5, 900, 60)
    assert table.indexes["by_state"].projection == "KEYS_ONLY"


def test_a_scenario_chooses_among_several_tables(spec):
    two = STACK + "  Other: {Type: AWS::Serverless::SimpleTable}"
    assert spec("table: Other", two) == plain_table("users", "id", Throughput())
    with pytest.raises(ThermodynamoError, match=r"s.yaml:3: It declares orders-dev, Other. Choose"):
        spec("", two)


def test_a_scenario_never_runs_without_capacity_that_is_declared(spec):
    unresolved = STACK.replace("900", "!ImportValue most")
    with pytest.raises(ThermodynamoError, match=r"s.yaml:3: MaxCapacity can't be resolved"):
        spec("", unresolved)
    assert spec("vars: {most: 70}", unresolved).resources["by_state"].scaling["write"].maximum == 70
