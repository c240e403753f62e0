"""The commands to paste are what the AWS CLI takes, and hold nothing that a shell would act on."""

import shlex

from msgspec.structs import replace

from tests.support import scenarios
from thermodynamo.diagnose.commands import aws_commands
from thermodynamo.fixes.capacity_changes import SetCapacity, SetOnDemandMaximum, SetWarmThroughput
from thermodynamo.fixes.index_changes import RemoveIndex


def table(name="orders", **members):
    document = {"duration": "1m", "tables": {name: {"key": ["id"], **members}}}
    return scenarios.read(document).tables[name]


def test_a_table_and_its_index_change_in_one_call_and_auto_scaling_by_its_range():
    index = {"key": ["status"], "read": 7, "write": 5}
    orders = table(read={"min": 5, "max": 50}, write=9, indexes={"by_status": index})
    changes = [
        SetCapacity("orders", None, "read", 80),
        SetCapacity("orders", None, "write", 90),
        SetCapacity("orders", "by_status", "write", 100),
    ]
    assert aws_commands(orders, changes, "write") == [
        "aws dynamodb update-table --table-name orders "
        "--provisioned-throughput ReadCapacityUnits=5,WriteCapacityUnits=90 "
        """--global-secondary-index-updates '[{"Update":{"IndexName":"by_status","""
        """"ProvisionedThroughput":{"ReadCapacityUnits":7,"WriteCapacityUnits":100}}}]'""",
        "aws application-autoscaling register-scalable-target --service-namespace dynamodb "
        "--resource-id table/orders --scalable-dimension dynamodb:table:ReadCapacityUnits "
        "--min-capacity 80 --max-capacity 80",
    ]


def test_on_demand_changes():
    changes = [
        SetOnDemandMaximum("orders", None, "read", 9),
        SetWarmThroughput("orders", None, "write", 8000),
    ]
    assert [each.split()[-2:] for each in aws_commands(table(), changes, "read")] == [
        ["--on-demand-throughput", "MaxReadRequestUnits=9"],
        ["--warm-throughput", "WriteUnitsPerSecond=8000"],
    ]


def test_names_stay_text():
    odd = replace(table("-rf"), region="x'; echo $HOME")
    (command,) = aws_commands(odd, [RemoveIndex("-rf", "a")], "write")
    words = shlex.split(command)
    assert (words[3], words[-1]) == ("--table-name=-rf", "x'; echo $HOME")
