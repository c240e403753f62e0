"""moto's CloudFormation needs many packages, so only `make test-async` installs it."""

import json

import boto3
import pytest
from botocore.exceptions import ClientError

from tests.support.in_process import orders

pytest.importorskip("openapi_spec_validator", reason="Run `make test-async`.")


def test_a_stacks_tables_are_ours(dynamo):
    table = orders({"Fn::Sub": "${AWS::StackName}-orders"}, write="5", stream=True)
    table["TimeToLiveSpecification"] = {"Enabled": True, "AttributeName": "expires"}
    function = {
        "Code": {"ZipFile": "def handler(event, context): pass"},
        "Handler": "index.handler",
        "Runtime": "python3.11",
        "Role": {"Fn::GetAtt": ["Role", "Arn"]},
    }
    stream = {"Fn::GetAtt": ["Orders", "StreamArn"]}
    resources = {
        "Orders": ("DynamoDB::Table", table),
        "Role": ("IAM::Role", {"AssumeRolePolicyDocument": {}}),
        "Function": ("Lambda::Function", function),
        "Mapping": (
            "Lambda::EventSourceMapping",
            {"EventSourceArn": stream, "FunctionName": {"Ref": "Function"}},
        ),
    }
    template = {
        "Resources": {
            name: {"Type": f"AWS::{kind}", "Properties": properties}
            for name, (kind, properties) in resources.items()
        },
        "Outputs": {"Name": {"Value": {"Ref": "Orders"}}, "Stream": {"Value": stream}},
    }
    stacks, client = boto3.client("cloudformation"), dynamo.client()
    stacks.create_stack(StackName="shop", TemplateBody=json.dumps(template))
    outputs = stacks.describe_stacks(StackName="shop")["Stacks"][0]["Outputs"]
    name, arn = (output["OutputValue"] for output in outputs)
    assert client.describe_table(TableName=name)["Table"]["LatestStreamArn"] == arn
    ttl = client.describe_time_to_live(TableName="shop-orders")["TimeToLiveDescription"]
    assert ttl["AttributeName"] == "expires"
    [mapping] = boto3.client("lambda").list_event_source_mappings()["EventSourceMappings"]
    assert mapping["EventSourceArn"] == arn
    table["TableName"] = name
    with pytest.raises(ClientError, match="already exists"):
        stacks.create_stack(StackName="twin", TemplateBody=json.dumps(template))
    stacks.delete_stack(StackName="shop")
    assert client.list_tables()["TableNames"] == []
