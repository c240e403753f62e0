"""The output of `terraform show -json`, and Terraform's JSON syntax."""

import json

import pytest

from tests.support.designs import scaling_of
from thermodynamo.capacity.description import Scaling
from thermodynamo.errors import ThermodynamoError

MODULE = 'module.db["eu"]'
TABLE = 'aws_dynamodb_table.all["stock"]'
WRITES = {"scalable_dimension": "dynamodb:table:WriteCapacityUnits"}
VALUES = {
    "name": "stock",
    "hash_key": "id",
    "range_key": None,
    "attribute": [{"name": "id", "type": "S"}],
    "billing_mode": "PROVISIONED",
    "read_capacity": 5,
    "write_capacity": 7,
    "global_secondary_index": [],
    "import_table": [],
    "restore_source_name": None,
}
LEFT_TO_PROVIDER = ("arn", "id", "stream_view_type", "ttl", "point_in_time_recovery", "tags_all")


def instance(address, values):
    kind = address.partition(".")[0]
    return {"address": f"{MODULE}.{address}", "mode": "managed", "type": kind, "values": values}


def plan(*later):
    """A first plan. The table's members in `later` are set, but known only after apply."""
    known = {name: value for name, value in VALUES.items() if name not in later}
    tracking = {"target_tracking_scaling_policy_configuration": [{"target_value": 60}]}
    resources = [
        ("aws_appautoscaling_policy.w", WRITES | tracking, ["resource_id"], "aws_appautoscaling_target.w"),
        ("aws_appautoscaling_target.w", WRITES | {"min_capacity": 1, "max_capacity": 9}, ["resource_id"], TABLE),
        (TABLE, known, [*LEFT_TO_PROVIDER, *later], None),
    ]  # fmt: skip
    written = [
        {
            "address": address.partition("[")[0],
            "expressions": {"resource_id": {"references": [f"{to}.id", to]}} if to else dict.fromkeys(VALUES, {}),  # noqa: RUF024
        }
        for address, _, _, to in resources
    ]  # fmt: skip
    child = {"address": MODULE, "resources": [instance(*each[:2]) for each in resources]}
    return json.dumps({
        "format_version": "1.2",
        "planned_values": {"root_module": {"child_modules": [child]}},
        "resource_changes": [
            {"address": f"{MODULE}.{address}", "change": {"after_unknown": dict.fromkeys(unknown, True)}}
            for address, _, unknown, _ in resources
        ],
        "configuration": {
            "provider_config": {"aws": {"name": "aws", "expressions": {"region": {"constant_value": "eu-west-1"}}}},
            "root_module": {"module_calls": {"db": {"module": {"resources": written}}}},
        },
    })  # fmt: skip


def test_a_plan_with_modules(read):
    (table,) = read({"plan.json": plan()})
    assert (table.name, table.description.region, table.notes) == ("stock", "eu-west-1", [])
    assert table.request["ProvisionedThroughput"]["WriteCapacityUnits"] == 7
    assert scaling_of(table) == {(None, "write"): Scaling(1, 9, 60)}


def test_a_value_that_is_known_only_after_apply_is_named_and_can_be_given(read):
    address, files = (
        f"{MODULE}.{TABLE}.write_capacity",
        {"plan.json": plan("write_capacity", "name")},
    )
    with pytest.raises(ThermodynamoError) as refusal:
        read(files)
    assert f"is known only after apply (give --var '{address}=VALUE')" in str(refusal.value)
    (table,) = read(files, {address: "8"})
    assert (table.name, table.request["ProvisionedThroughput"]["WriteCapacityUnits"]) == (
        "db-eu-all-stock",
        8,
    )
    assert scaling_of(table) == {(None, "write"): Scaling(1, 9, 60)}


def test_a_mask_that_is_no_mapping_is_a_mistake(read):
    document = json.loads(plan())
    document["resource_changes"][0]["change"]["after_unknown"] = True
    with pytest.raises(ThermodynamoError, match="after_unknown must be a mapping"):
        read({"plan.json": json.dumps(document)})


def test_a_state_writes_out_every_default(read):
    values = VALUES | {
        "arn": "arn:aws:dynamodb:eu-north-1:111122223333:table/stock",
        "billing_mode": "PAY_PER_REQUEST",
        "read_capacity": 0,
        "write_capacity": 0,
        "range_key": "",
        "stream_enabled": False,
        "stream_view_type": "",
        "ttl": [{"attribute_name": "", "enabled": False}],
        "point_in_time_recovery": [{"enabled": True, "recovery_period_in_days": 0}],
        "warm_throughput": [{"read_units_per_second": 12000, "write_units_per_second": 9000}],
    }
    looked_up = instance("aws_dynamodb_table.other", {"name": "other"}) | {"mode": "data"}
    state = {
        "format_version": "1.0",
        "values": {"root_module": {"resources": [instance(TABLE, values), looked_up]}},
    }
    (table,) = read({"state.json": json.dumps(state)})
    assert (table.description.region, table.description.recovery_days, table.notes) == (
        "eu-north-1",
        35,
        [],
    )
    assert table.request["WarmThroughput"] == {"WriteUnitsPerSecond": 9000}


@pytest.mark.parametrize("files", [
    {"main.tf": 'resource "aws_dynamodb_table" "all" {\nfor_each = jsondecode(file("a"))\nhash_key = each.value.key\n}'},
    {"main.tf": 'module "dynamodb" { source = "far/away/aws" }'},
    {"main.tf": "", "override.tf": 'resource "aws_dynamodb_table" "a" {}'},
    {"tfplan": b"PK\x03\x04\xff"},
    {"terraform.tfstate": '{"terraform_version": "1.9.0", "resources": []}'},
])  # fmt: skip
def test_a_refusal_says_how_to_get_the_json(read, files):
    with pytest.raises(ThermodynamoError, match="terraform show -json"):
        read(files)


def test_the_json_syntax(read):
    table = VALUES | {
        "//": "A comment.",
        "name": '${lower(format("%s-a", var.name))}',
        "attribute": None,
        "dynamic": {"attribute": {"for_each": "${local.types}", "content": {"name": "${attribute.key}", "type": "${attribute.value}"}}},
        "ttl": {"enabled": True, "attribute_name": 'say "when"'},
    }  # fmt: skip
    del table["attribute"]
    document = {
        "variable": {"name": {"type": "string", "default": "STOCK"}},
        "locals": [{"types": {"id": "S"}}],
        "provider": {"aws": [{"region": "eu-west-1"}]},
        "resource": {"aws_dynamodb_table": {"t": table}, "aws_s3_bucket": {"b": {"bucket": "${"}}},
    }
    (found,) = read({"cdk.tf.json": json.dumps(document, indent=1)})
    assert (found.name, found.description.ttl_attribute, found.description.region, found.notes) == (
        "stock-a",
        'say "when"',
        "eu-west-1",
        [],
    )
