"""CloudFormation, serverless.yml, the API's JSON and Workbench's, and what all formats share."""

import json
import random
import re
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.designs import scaling_of
from thermodynamo.capacity.description import Scaling
from thermodynamo.errors import ThermodynamoError

SAMPLES = {
    each.name: each.read_text("utf-8") for each in (Path(__file__).parent / "samples").iterdir()
}
STACK = SAMPLES["template.yaml"]
ID = [{"AttributeName": "id", "KeyType": "HASH"}]
REQUEST = {
    "TableName": "orders-dev",
    "KeySchema": ID,
    "AttributeDefinitions": [
        {"AttributeName": "id", "AttributeType": "S"},
        {"AttributeName": "état", "AttributeType": "N"},
    ],
    "BillingMode": "PROVISIONED",
    "ProvisionedThroughput": {"ReadCapacityUnits": 5, "WriteCapacityUnits": 5},
    "GlobalSecondaryIndexes": [
        {
            "IndexName": "by_state",
            "KeySchema": [{"AttributeName": "état", "KeyType": "HASH"}],
            "Projection": {"ProjectionType": "KEYS_ONLY"},
            "ProvisionedThroughput": {"ReadCapacityUnits": 2, "WriteCapacityUnits": 5},
        }
    ],
}


def simple(name, more=""):
    return f"{{Type: AWS::Serverless::SimpleTable, {more} Properties: {{TableName: {name}}}}}"


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize(("mark", "ending"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_a_table_is_the_same_in_each_format_however_it_was_saved(read, name, mark, ending):
    (table,) = read({name: mark + SAMPLES[name].replace("\n", ending)})
    assert table.request == REQUEST
    assert scaling_of(table) == {("by_state", "write"): Scaling(5, 900, 60)}
    assert (table.description.ttl_attribute, table.description.recovery_days, table.notes) == (
        "expires",
        35,
        [],
    )
    assert (
        table.lines
        == {"template.yaml": {None: 12, "by_state": 25}, "main.tf": {None: 15, "by_state": 33}}[
            name
        ]
    )


@pytest.mark.parametrize("name", SAMPLES)
def test_an_override_wins_and_a_stray_one_is_named(read, name):
    (table,) = read({name: SAMPLES[name]}, {"Stage": "prod", "Stge": "x"})
    assert (table.name, table.request["ProvisionedThroughput"]["WriteCapacityUnits"]) == (
        "orders-prod",
        500,
    )
    assert table.notes == [f"--var 'Stge' matches nothing that {name} uses for its tables."]


def test_json_keeps_its_lines_with_tabs_and_surrogate_pairs(read):
    resource = {"Type": "AWS::DynamoDB::Table", "Properties": REQUEST}
    text = json.dumps({"Description": '🔥 "{', "Resources": {"T": resource}}, indent="\t")
    (table,) = read({"stack.template": text})
    assert table.request == REQUEST
    assert table.lines[None] == 4
    assert "by_state" in text.splitlines()[table.lines["by_state"]]


def test_a_description_reads_as_the_request_that_made_it(read, client):
    on_demand = {
        "TableName": "users",
        "KeySchema": ID,
        "AttributeDefinitions": REQUEST["AttributeDefinitions"][:1],
        "BillingMode": "PAY_PER_REQUEST",
    }
    for request in (REQUEST, on_demand):
        client.create_table(**request)
        for document in (request, [request], client.describe_table(TableName=request["TableName"])):
            (table,) = read({"t.json": json.dumps(document, default=str)})
            assert (table.request, table.notes) == (request, [])


def test_a_description_may_define_an_attribute_that_no_key_has(read):
    described = {**REQUEST, "GlobalSecondaryIndexes": [], "TableStatus": "UPDATING"}
    (table,) = read({"t.json": json.dumps({"TableDescription": described})})
    assert table.request["AttributeDefinitions"] == REQUEST["AttributeDefinitions"][:1]


def test_a_workbench_model(read):
    key = {"PartitionKey": {"AttributeName": "id", "AttributeType": "S"}}
    index = {"IndexName": "again", "KeyAttributes": key, "Projection": {"ProjectionType": "ALL"}}
    capacity = {
        "ProvisionedThroughput": REQUEST["ProvisionedThroughput"],
        "AutoScalingRead": {
            "ScalableTargetRequest": {"MinCapacity": 1, "MaxCapacity": 10},
            "ScalingPolicyConfiguration": {"TargetValue": 70},
        },
    }
    model = [
        {"TableName": "old", "KeyAttributes": key},
        {
            "TableName": "new",
            "KeyAttributes": key,
            "GlobalSecondaryIndexes": [index],
            "ProvisionedCapacitySettings": capacity,
        },
    ]
    old, new = read({"m.json": json.dumps({"DataModel": model})})
    assert (old.request["BillingMode"], old.request["KeySchema"]) == ("PAY_PER_REQUEST", ID)
    assert scaling_of(new) == {
        (None, "read"): Scaling(1, 10, 70),
        ("again", "read"): Scaling(1, 10, 70),
    }


def test_a_global_table_is_read_as_one_region_sees_it(read):
    text = """
Resources:
  Shared:
    Type: AWS::DynamoDB::GlobalTable
    Properties:
      KeySchema: [{AttributeName: id, KeyType: HASH}]
      AttributeDefinitions: [{AttributeName: id, AttributeType: S}]
      WriteProvisionedThroughputSettings:
        WriteCapacityAutoScalingSettings:
          {MinCapacity: 3, MaxCapacity: 30, TargetTrackingScalingPolicyConfiguration: {TargetValue: 50}}
      Replicas:
        - {Region: us-east-1, ReadProvisionedThroughputSettings: {ReadCapacityUnits: 7}}
        - {Region: eu-west-1, ReadProvisionedThroughputSettings: {ReadCapacityUnits: 9}}
"""
    for overrides, units in (({}, 7), ({"AWS::Region": "eu-west-1"}, 9)):
        (table,) = read({"t.yaml": text}, overrides)
        assert table.request["ProvisionedThroughput"] == {
            "ReadCapacityUnits": units,
            "WriteCapacityUnits": 3,
        }
        assert scaling_of(table) == {(None, "write"): Scaling(3, 30, 50)}


@pytest.mark.parametrize(
    ("written", "name", "note"),
    [
        ("007", "007", ""),
        ("off", "off", ""),
        ("!Select [1, !Split [',', 'aaa,bbb']]", "bbb", ""),
        ("!Sub ['${a}-x', {a: !Select [0, !Ref Names]}]", "one-x", ""),
        ("!FindInMap [M, a, b, {DefaultValue: other}]", "other", ""),
        ("!Sub '${AWS::StackName}-x'", "Users", "--var 'AWS::StackName=VALUE'"),
        ("!Ref Stored", "Users", "comes from Parameter Store"),
        ("!ImportValue shared", "Users", "comes from another stack"),
        ("'{{resolve:secretsmanager:name}}'", "Users", "is looked up only on AWS"),
        ("!Ref Users", "Users", ""),
        ("!Join 3", "Users", "'Fn::Join' can't be worked out"),
        ("aaa, TableName: bbb", "bbb", "The last counts"),
    ],
)
def test_a_name_is_resolved_or_falls_back(read, written, name, note):
    parameters = "{Names: {Type: CommaDelimitedList, Default: 'one, two'}, Stored: {Type: 'AWS::SSM::Parameter::Value<String>', Default: path}}"
    (table,) = read({"t.yml": f"Parameters: {parameters}\nResources:\n  Users: {simple(written)}"})
    assert (table.name, table.request["KeySchema"], bool(table.notes)) == (name, ID, bool(note))
    assert note in "".join(table.notes)


def test_conditions_and_loops_decide_which_tables_there_are(read):
    tables = read(
        {
            "t.yml": f"""
Conditions: {{Never: !Equals [a, b], Perhaps: !Equals [!Ref AWS::Region, b]}}
Resources:
  Gone: {simple("gone", "Condition: Never,")}
  Kept: {simple("kept", "Condition: Perhaps,")}
  Fn::ForEach::Each: [Name, [aaa, bbb], {{"T${{Name}}": {simple("!Ref Name")}}}]
"""
        }
    )
    assert [each.name for each in tables] == ["kept", "aaa", "bbb"]
    assert "AWS::Region" in tables[0].notes[0]


@pytest.mark.parametrize(
    ("written", "overrides", "name", "note"),
    [
        ("${self:service}-${sls:stage}", {}, "shop-dev", ""),
        ("${self:service}-${opt:stage, self:provider.stage}", {"stage": "prod"}, "shop-prod", ""),
        ("${self:custom.names.${sls:stage}}", {}, "nested", ""),
        ("${self:custom.settings.name}-${aws:region}", {}, "filed-us-east-1", ""),
        ("${param:size}", {}, "small", ""),
        ("${param:size}", {"stage": "prod"}, "large", ""),
        ("${env:SECRET, 'usual'}", {}, "usual", ""),
        ("${env:SECRET}", {"SECRET": "given"}, "given", ""),
        ("!Sub ${AWS::StackName}-${self:service}", {}, "shop-dev-shop", ""),
        ("${env:SECRET}", {}, "Users", "the environment is not read"),
        ("${ssm:/name, 'usual'}", {}, "Users", "--var 'ssm:/name=VALUE'"),
        ("${file(names.js):name}", {}, "Users", "no code is run"),
        ("${file(../private.json):name}", {}, "Users", "outside the template's folder"),
        ("${self:custom.loop}", {}, "Users", "depends on itself"),
    ],
)
def test_the_serverless_frameworks_variables(read, monkeypatch, written, overrides, name, note):
    monkeypatch.setenv("SECRET", "hidden")
    files = {
        "app/serverless.yml": """
service: shop
params: {default: {size: small}, prod: {size: large}}
custom:
  names: {dev: nested}
  settings: ${file(./settings.json)}
  loop: ${self:custom.loop}
resources:
  - ${file(parts/tables.yml)}
""",
        "app/settings.json": '{"name": "filed"}',
        "app/parts/tables.yml": f"Resources:\n  Users:\n    Type: AWS::Serverless::SimpleTable\n    Properties:\n      TableName: {written}",
        "private.json": '{"name": "hidden"}',
    }
    (table,) = read(files, overrides)
    assert (table.name, table.path.name, table.lines, bool(table.notes)) == (
        name,
        "tables.yml",
        {None: 2},
        bool(note),
    )
    assert note in "".join(table.notes)
    assert "hidden" not in repr(table)


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))
MISTAKES = [
    (
        "t.yaml",
        STACK.replace(", Default: dev", ""),
        23,
        "WriteCapacityUnits can't be resolved: the parameter 'Stage' has no default (give --var 'Stage=VALUE')",
    ),
    (
        "t.yaml",
        STACK.replace("Type: N", "Type: BOOL"),
        18,
        "AttributeType must be S, N or B, not 'BOOL'",
    ),
    (
        "t.yaml",
        STACK.replace('"5"', "1,000"),
        22,
        "ReadCapacityUnits must be a number, not '1,000'",
    ),
    ("t.yaml", STACK.replace("Indexes:", "Index:"), 24, "Did you mean GlobalSecondaryIndexes?"),
    (
        "t.yaml",
        STACK.replace("id, KeyType", "di, KeyType"),
        12,
        "DynamoDB would refuse 'orders-dev'",
    ),
    ("t.yaml", STACK.replace("index, by_state", "index, other"), 37, "no global index 'other'"),
    ("t.yaml", STACK.replace("900", "2"), 40, "MaxCapacity must be at least the minimum, 5"),
    ("t.yaml", STACK.encode("latin-1"), 18, "Save it as UTF-8"),
    (
        "t.yaml",
        f"Resources:\n  A: {simple('same')}\n  B: {simple('same')}",
        3,
        "is also called same",
    ),
    (
        "t.yaml",
        "Resources:\n  A: {Type: AWS::CloudFormation::Stack}",
        1,
        "no DynamoDB table. The nested stack 'A'",
    ),
    ("t.yaml", "a: b\n c: d", 2, "not valid YAML"),
    (
        "t.yaml",
        STACK.replace("AWS::ApplicationAutoScaling::ScalingPolicy", ""),
        43,
        "Type is missing",
    ),
    ("t.yaml", "", 1, "The file is empty"),
    ("t.yaml", "!!python/object/apply:print [x]", 1, "not a template"),
    ("t.yaml", ALIASES, 18, "at most 1,000,000 values"),
    ("t.json", '{\n"a": 1\n"b": 2}', 3, "not valid JSON"),
    ("t.json", "// A comment\n{}", 1, "not valid JSON: Expecting value"),
    ("t.json", "[" * 100_000, 1, "at most 64 deep"),
    ("t.json", " " * (8 * 1024**2 + 1), 1, "at most 8"),
]


@pytest.mark.parametrize(
    ("name", "text", "line", "cause"), MISTAKES, ids=[each[3] for each in MISTAKES]
)
def test_a_mistake_gets_its_line_and_cause(read, name, text, line, cause):
    with pytest.raises(ThermodynamoError, match=f"{name}:{line}: .*{re.escape(cause)}"):
        read({name: text})


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_template_gives_tables_or_a_message(read, name):
    draw, words, accepted = random.Random(1), re.split(r"([\w.]+)", SAMPLES[name]), 0
    for _ in range(150):
        damaged = list(words)
        spare = ["[]", "{}", "null", "-1", "1e999", "[[1]]", "", *draw.sample(words, 5)]
        damaged[draw.randrange(1, len(words), 2)] = draw.choice(spare)
        with suppress(ThermodynamoError):
            accepted += len(read({name: "".join(damaged)}))
    assert 0 < accepted < 150


@pytest.mark.parametrize(
    ("written", "overrides", "name", "note"),
    [
        ("${self:custom.tableName}", {}, "Users", "--var 'self:custom.tableName=VALUE'"),
        ("${self:custom.tableName}", {"self:custom.tableName": "given"}, "given", ""),
        ("${self:custom.tableName, 'usual'}", {}, "Users", "needs the serverless.yml"),
        ("users-${sls:stage}", {}, "Users", "needs the serverless.yml"),
        ("${file(names.yml):users}", {}, "Users", "needs the serverless.yml"),
        ("users-${opt:stage, 'dev'}", {"stage": "prod"}, "users-prod", ""),
    ],
)
def test_resources_without_their_serverless_yml(read, written, overrides, name, note):
    text = f"Resources:\n  Users:\n    Type: AWS::Serverless::SimpleTable\n    Properties:\n      TableName: {written}"
    (table,) = read({"tables.yml": text}, overrides)
    assert table.name == name
    assert note in " ".join(table.notes)
