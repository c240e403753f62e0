"""Which calls a table takes while it is being created, updated, restored or deleted."""

import pytest

from tests.support.engine import Engine
from tests.support.requests import item, table, throughput
from tests.support.server import Refused

ORDERS = {"TableName": "orders"}
ARN = {"ResourceArn": "arn:aws:dynamodb:us-east-1:123456789012:table/orders"}
TAG = ARN | {"Tags": [{"Key": "a", "Value": "b"}]}
STREAM = {"StreamSpecification": {"StreamEnabled": True, "StreamViewType": "KEYS_ONLY"}}
RECOVERY = {"PointInTimeRecoverySpecification": {"PointInTimeRecoveryEnabled": True}}
TTL = {"TimeToLiveSpecification": {"Enabled": True, "AttributeName": "ends"}}


def engine_while(state):
    """An engine with real delays, whose table `orders` is in that state."""
    engine = Engine({"control.delays": "real"})
    name = "source" if state == "restoring" else "orders"
    engine.call("CreateTable", **table("id", (1, 1), name=name))
    if state != "creating":
        engine.advance(10)
    if state == "updating":
        engine.call("UpdateTable", **ORDERS, ProvisionedThroughput=throughput(2, 2))
    elif state == "deleting":
        engine.call("DeleteTable", **ORDERS)
    elif state == "restoring":
        backup = engine.call("CreateBackup", TableName=name, BackupName="all")["BackupDetails"]
        engine.call(
            "RestoreTableFromBackup", TargetTableName="orders", BackupArn=backup["BackupArn"]
        )
    return engine


@pytest.mark.parametrize(
    ("state", "operation", "members", "error"),
    [
        ("creating", "CreateTable", table(), "ResourceInUse.*Table is being created"),
        ("creating", "CreateBackup", ORDERS | {"BackupName": "all"}, "TableNotFoundException"),
        ("creating", "TagResource", TAG, "ResourceNotFoundException"),
        ("creating", "UpdateTimeToLive", ORDERS | TTL, "ResourceNotFound.*Table: orders not found"),
        ("creating", "UpdateContinuousBackups", ORDERS | RECOVERY, "TableNotFoundException"),
        ("creating", "DescribeTimeToLive", ORDERS, "Validation.*table is in CREATING state"),
        ("updating", "UpdateTable", ORDERS | {"BillingMode": "PAY_PER_REQUEST"}, "ResourceInUse.*Table IOPS are currently"),
        ("updating", "UpdateTable", ORDERS | STREAM, "ResourceInUse.*Can't enable or disable stream"),
        ("deleting", "DescribeTimeToLive", ORDERS, "Validation.*table is in DELETING state"),
        ("deleting", "TagResource", TAG, "ResourceInUse.*Table is being deleted"),
        ("deleting", "DeleteResourcePolicy", ARN, "ResourceInUse.*Table is being deleted"),
        ("restoring", "CreateTable", table(), "ResourceInUse.*Table is being used"),
        ("restoring", "UpdateTable", ORDERS | STREAM, "ResourceNotFoundException"),
        ("restoring", "UpdateTimeToLive", ORDERS | TTL, "ResourceNotFoundException"),
        ("restoring", "ListTagsOfResource", ARN, "ResourceNotFoundException"),
        ("restoring", "GetResourcePolicy", ARN, "ResourceNotFoundException"),
        ("restoring", "DescribeContinuousBackups", ORDERS, "TableNotFoundException"),
    ],
)  # fmt: skip
def test_what_is_refused(state, operation, members, error):
    with pytest.raises(Refused, match=error):
        engine_while(state).call(operation, **members)


def test_protection_and_warm_throughput_change_beside_the_capacity():
    engine = engine_while("updating")
    engine.call("UpdateTable", **ORDERS, DeletionProtectionEnabled=True)
    engine.call("UpdateTable", **ORDERS, WarmThroughput={"ReadUnitsPerSecond": 50})
    engine.advance(600)
    described = engine.call("DescribeTable", **ORDERS)["Table"]
    assert described["DeletionProtectionEnabled"]
    assert described["ProvisionedThroughput"]["ReadCapacityUnits"] == 2
    assert described["WarmThroughput"]["ReadUnitsPerSecond"] == 50


def test_items_are_served_until_the_table_is_gone():
    engine = engine_while("deleting")
    engine.call("PutItem", **ORDERS, Item=item(id="a"))
    assert engine.call("Scan", **ORDERS)["Items"] == [item(id="a")]
    assert engine.call("ListTagsOfResource", **ARN) == {"Tags": []}
    engine.advance(5)
    with pytest.raises(Refused, match="ResourceNotFoundException"):
        engine.call("Scan", **ORDERS)


def test_a_restore_holds_its_backup_and_its_target_until_it_ends():
    engine = engine_while("restoring")
    summary = engine.call("DescribeTable", **ORDERS)["Table"]["RestoreSummary"]
    backup = {"BackupArn": summary["SourceBackupArn"]}
    for operation, members, error in (
        ("DeleteBackup", {}, "BackupInUseException"),
        ("RestoreTableFromBackup", {"TargetTableName": "other"}, "BackupInUseException"),
        ("RestoreTableFromBackup", {"TargetTableName": "orders"}, "TableInUseException"),
    ):
        with pytest.raises(Refused, match=error):
            engine.call(operation, **backup, **members)
    engine.advance(1800)
    assert "RestoreSummary" not in engine.call("DescribeTable", **ORDERS)["Table"]
    engine.call("DeleteBackup", **backup)
