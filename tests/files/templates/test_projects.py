"""Folders, nested stacks, programs, and the advice that a refusal gives."""

import json
import re
import shlex

import pytest

from thermodynamo.capacity.settings import Settings
from thermodynamo.check.inputs import assess, read_designs
from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.templates import read_templates

DIGEST = "ab" * 32


def stack(resources, **more):
    return json.dumps({**more, "Resources": resources})


def simple(name=None):
    return {"Type": "AWS::Serverless::SimpleTable", "Properties": {"TableName": name}}


def nested(url, metadata=None, **parameters):
    properties = {"TemplateURL": url, "Parameters": parameters}
    return {"Type": "AWS::CloudFormation::Stack", "Properties": properties, "Metadata": metadata}


CHILD = stack(
    {"T": simple({"Fn::Sub": "users-${Stage}"})}, Parameters={"Stage": {"Default": "dev"}}
)


@pytest.fixture
def folder(tmp_path):
    def folder(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return tmp_path

    return folder


def names(tables):
    return sorted(each.name for each in tables)


def test_cdk_s_output_with_nested_stacks_and_stages(folder):
    url = {"Fn::Join": ["", ["https://s3.", {"Ref": "AWS::URLSuffix"}, f"/{DIGEST}.json"]]}
    parent = {
        "A": nested(url, Stage="aaa"),
        "B": nested("s3://b", {"aws:asset:path": "Child.nested.template.json"}, Stage="bbb"),
    }
    project = folder({
        "cdk.json": "{}",
        "cdk.out/manifest.json": "{}",
        "cdk.out/tree.json": "AWS::DynamoDB::Table",
        "cdk.out/Shop.template.json": stack(parent | {"Stock": simple()}),
        "cdk.out/Shop.assets.json": json.dumps({"files": {DIGEST: {"source": {"path": "Child.nested.template.json"}}}}),
        "cdk.out/Child.nested.template.json": CHILD,
        "cdk.out/Web.template.json": stack({}),
        "cdk.out/assembly-Prod/manifest.json": "{}",
        "cdk.out/assembly-Prod/Prod.template.json": stack({"Stock": simple()}),
    })  # fmt: skip
    for path in (project, project / "cdk.out"):
        tables = read_templates([path])
        assert names(tables) == ["Prod-Stock", "Shop-Stock", "users-aaa", "users-bbb"]
        assert [note for each in tables for note in each.notes] == []


def test_a_folder_s_templates_are_read_once_and_its_other_files_not_at_all(folder):
    path = folder({
        "serverless.yml": "service: shop\nresources: ${file(tables.json)}",
        "tables.json": stack({"T": simple("${self:service}-orders")}),
        "parent.json": stack({"Users": nested("child.json", Stage="prod"), "Off": nested("off.json") | {"Condition": "No"}}, Conditions={"No": False}),
        "off.json": CHILD,
        "child.json": CHILD,
        "copy.template": stack({"T": simple("users-prod")}),
        "broken.yaml": "a: b\n c: d",
        "notes.json": '{"about": "KeySchema"}',
    })  # fmt: skip
    assert names(read_templates([path])) == ["shop-orders", "users-prod"]
    assert names(read_templates([path / "child.json", path / "parent.json"])) == ["users-prod"]
    (path / "copy.template").write_text(
        stack(
            {"T": simple("users-prod")},
            Globals={"SimpleTable": {"SSESpecification": {"SSEEnabled": True}}},
        )
    )
    with pytest.raises(ThermodynamoError, match=r"also declared at .*copy\.template:1, with other"):
        read_templates([path])


def test_a_stack_that_nests_itself_or_a_far_file(read):
    with pytest.raises(ThermodynamoError, match="nest at most 16 deep"):
        read({"a.json": stack({"Again": nested("a.json")})})
    with pytest.raises(ThermodynamoError, match="'Far' is not read"):
        read({"app/a.json": stack({"Far": nested("../b.json")}), "b.json": CHILD})


def test_amplify_gen_2(read):
    key = [{"attributeName": "id", "keyType": "HASH"}]
    properties = {
        "ServiceToken": {"Ref": "Provider"},
        "tableName": "stock",
        "billingMode": "PAY_PER_REQUEST",
        "keySchema": key,
        "attributeDefinitions": [{"attributeName": "id", "attributeType": "S"}],
        "globalSecondaryIndexes": [{"indexName": "again", "keySchema": key, "projection": {"projectionType": "ALL"}}],
        "timeToLiveSpecification": {"attributeName": "_ttl", "enabled": True},
        "sseSpecification": {"sseEnabled": True},
        "replaceTableUponGsiUpdate": False,
    }  # fmt: skip
    (table,) = read(
        {"t.json": stack({"T": {"Type": "Custom::AmplifyDynamoDBTable", "Properties": properties}})}
    )
    assert (table.name, table.description.ttl_attribute, list(table.lines), table.notes) == (
        "stock",
        "_ttl",
        [None, "again"],
        [],
    )
    assert table.request["SSESpecification"] == {"Enabled": True}


@pytest.mark.parametrize(("name", "text", "advice", "marks_folder"), [
    ("serverless.ts", "const a = {b: 1, c};", "serverless print", True),
    ("Pulumi.yaml", "name: shop\nresources: {}", "describe-table", True),
    ("cdk.json", "{}", "cdk synth", True),
    ("index.ts", 'import * as aws from "@pulumi/aws";', "describe-table", False),
    ("app.py", "from aws_cdk import Stack", "cdk synth", False),
    ("Stack.java", "import software.amazon.awscdk.Stack;", "cdk synth", False),
    ("main.go", "package main", "the template that it writes", False),
])  # fmt: skip
def test_a_program_is_not_run(folder, name, text, advice, marks_folder):
    path = folder({name: text})
    for given in [path / name, *[path] * marks_folder]:
        with pytest.raises(ThermodynamoError, match=f"{name}:1: .*runs no code.*{advice}"):
            read_templates([given])


def service(key, settings="${file(./settings.js):all}"):
    table = f"{{Type: AWS::Serverless::SimpleTable, Properties: {{PrimaryKey: {{Name: {json.dumps(key)}}}}}}}"
    return {
        "serverless.yml": f"service: shop\ncustom:\n  settings: {settings}\nresources:\n  Resources: {{Users: {table}}}"
    }


def module(key, more=""):
    return {
        "main.tf": f'{more}\nresource "aws_dynamodb_table" "t" {{\nbilling_mode = "PAY_PER_REQUEST"\nhash_key = {key}\nattribute {{\nname = {key}\ntype = "S"\n}}\n}}'
    }


@pytest.mark.parametrize("files", [
    service("${self:custom.settings.key}"),
    service("${self:custom.settings}"),
    service("${self:custom.settings.a.b}", "${ssm:/all}"),
    service("${self:custom.settings.key}", "${file(./absent.yml)}"),
    service("${file('./settings.js'):all.key}"),
    service("${ssm:/" + "long/" * 30 + "key}"),
    module("local.all.key", 'locals { all = jsondecode(file("a.json")) }'),
    module("local.all.key", "locals { all = data.a.b.c }"),
    module("var.all.key", 'variable "all" {}'),
    module("local.key", 'locals { key = data.a.b.all["key"] }'),
    module("local.key", "locals { key = data.a.b.keys[0] }"),
    module("local.all[terraform.workspace].key", 'locals { all = { given = { key = "given" } } }'),
    module("module.far.key", 'module "far" { source = "a/b/c" }'),
    {"t.json": stack({"Users": nested("c.json", Key={"Fn::GetAtt": "A.B"})}),
     "c.json": stack({"T": {**simple(), "Properties": {"PrimaryKey": {"Name": {"Ref": "Key"}}}}}, Parameters={"Key": {}})},
])  # fmt: skip
def test_a_suggested_var_works(read, files):
    with pytest.raises(ThermodynamoError) as refusal:
        read(files)
    (advice,) = shlex.split(re.search(r"give --var ('.*?=VALUE')\)", str(refusal.value))[1])
    (table,) = read(files, {advice.removesuffix("=VALUE"): "given"})
    assert table.request["KeySchema"][0]["AttributeName"] == "given"


def test_a_var_that_stands_for_a_mapping_is_json(read):
    files = {"serverless.yml": "service: shop\nresources: ${file(all.js)}"}
    with pytest.raises(
        ThermodynamoError, match=r"--var 'file\(all.js\)=VALUE'.*is JSON.*serverless print"
    ):
        read(files)
    assert names(read(files, {"file(all.js)": stack({"T": simple("given")})})) == ["given"]


def test_check_takes_a_model_s_own_items_unless_it_is_given_others(folder):
    key = {"PartitionKey": {"AttributeName": "id", "AttributeType": "S"}}
    model = [
        {"TableName": name, "KeyAttributes": key, "TableData": [{"id": {"S": str(n)}} for n in range(count)]}
        for name, count in (("two", 2), ("three", 3), ("none", 0))
    ]  # fmt: skip
    path = folder(
        {"model.json": json.dumps({"ModelName": "m", "DataModel": model}), "one.csv": "id\na"}
    )
    for items, counts in (([], [2, 3, 0]), ([f"three={path / 'one.csv'}"], [2, 1, 0])):
        designs = read_designs([path / "model.json"], {}, (), Settings())
        assert [
            each.sample.items for each in assess(designs, items, {}, lambda share: None)
        ] == counts
