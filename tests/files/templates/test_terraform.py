"""Terraform's expressions, variables and modules."""

import re

import pytest

from thermodynamo.errors import ThermodynamoError


def table(name, more=""):
    return f"""resource "aws_dynamodb_table" "users" {{
  name = {name}
  billing_mode = "PAY_PER_REQUEST"
  hash_key = "id"
  attribute {{
    name = "id"
    type = "S"
  }}
  {more}
}}
"""


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("1 + 2 * 3 - 8 / 4", "5"),
        ("(2 > 1\n && !false\n ? -1 : 0)", "-1"),
        ("false && data.a.b.c", "false"),
        ('1 == "1"', "false"),
        ("{a = data.a.b.c} != null", "true"),
        ('format("%s_%03d", upper("a"), 7)', "A_007"),
        ('join(".", [for k, v in {b = 2, a = 1, c = 3} : "${k}${v}" if v < 3])', "a1.b2"),
        ('join("", {for v in ["x", "y"] : "k" => v...}["k"])', "xy"),
        ('join("", [{a = 1}, {a = 2}][*].a)', "12"),
        ('join("", toset(["b", "a", "b"]))', "ab"),
        ('try({a = 1}.b, [1][3], "last")', "last"),
        ('can(tonumber("x"))', "false"),
        ('coalesce(null, "", "z")', "z"),
        ("max([1, 9]...)", "9"),
        ('replace(substr("a b c", 2, -1), " ", "\\u002d")', "b-c"),
        ('{("a") = 1, "b" : 2}.a', "1"),
        ("length(flatten([[1], [2, [3]]]))", "3"),
    ],
)
def test_an_expression(read, expression, text):
    (found,) = read({"main.tf": table(f'"is-${{{expression}}}"')})
    assert found.name == f"is-{text}"


@pytest.mark.parametrize(
    ("expression", "note"),
    [
        ("terraform.workspace", "--var 'terraform.workspace=VALUE'"),
        ('try(data.a.b.c, "other")', "--var 'data.a.b.c=VALUE'"),
        ('file("private.txt")', "the function 'file' is not evaluated"),
        ("var.secret", "is sensitive"),
        ("local.loop", "depends on itself"),
    ],
)
def test_what_only_terraform_knows_is_named(read, expression, note):
    files = {
        "main.tf": table(expression),
        "more.tf": 'variable "secret" { sensitive = true }\nlocals { loop = local.loop }',
        "terraform.tfvars": 'secret = "hidden"',
        "private.txt": "hidden",
        "unrelated.tf": "not HCL at all {",
    }
    (found,) = read(files)
    assert found.name == "users"
    assert note in found.notes[0]


def test_the_extension_may_be_in_capitals(read):
    assert read({"MAIN.TF": table('"people"')})[0].name == "people"


def test_variables_come_in_terraforms_order(read):
    files = {"main.tf": 'variable "n" { default = "default" }\n' + table("var.n")}
    assert read(files)[0].name == "default"
    assert read({**files, "terraform.tfvars": 'n = "plain"'})[0].name == "plain"
    assert read({**files, "a.auto.tfvars.json": '{"n": "auto"}'})[0].name == "auto"
    assert read({"prod.tfvars": 'n = "named"'})[0].name == "named"
    assert read({"prod.tfvars": 'n = "named"'}, {"n": "given"})[0].name == "given"


def test_modules_local_and_fetched(read):
    module = 'variable "n" {}\noutput "name" { value = aws_dynamodb_table.users.id }\n' + table(
        "var.n"
    )
    files = {
        "main.tf": """
variable "names" { type = set(string) }
module "near" {
  source   = "./table"
  for_each = var.names
  n        = each.key
}
module "far" {
  source = "someone/dynamodb-table/aws"
  n      = "${module.near["aaa"].name}-copy"
}
""",
        "table/main.tf": module,
    }
    overrides = {"names": '["bbb", "aaa"]'}
    found = read(files, overrides)
    assert [each.name for each in found] == ["aaa", "bbb"]
    assert "run `terraform init`" in found[0].notes[0]
    files[".terraform/modules/modules.json"] = (
        '{"Modules": [{"Key": "far", "Dir": ".terraform/modules/far"}]}'
    )
    files[".terraform/modules/far/main.tf"] = module
    assert [each.name for each in read(files, overrides)] == ["aaa", "bbb", "aaa-copy"]


def test_an_index_that_is_its_own_resource(read):
    index = """resource "aws_dynamodb_global_secondary_index" "i" {
  table_name = aws_dynamodb_table.users[0].name
  index_name = "by_age"
  projection { projection_type = "ALL" }
  key_schema {
    attribute_name = "age"
    attribute_type = "N"
    key_type       = "HASH"
  }
}"""
    (found,) = read({"main.tf": table('"people"', "count = 1") + index})
    assert found.request["GlobalSecondaryIndexes"][0]["KeySchema"] == [
        {"AttributeName": "age", "KeyType": "HASH"}
    ]
    assert found.request["AttributeDefinitions"][1] == {
        "AttributeName": "age",
        "AttributeType": "N",
    }


DOUBLING = (
    "locals {\n a0 = [1]\n"
    + "".join(f"a{n + 1} = [local.a{n}, local.a{n}]\n" for n in range(30))
    + "}"
)
MISTAKES = [
    (
        table('"abc"').replace('hash_key = "id"', "hash_key = var.key"),
        4,
        "hash_key can't be resolved: the variable 'key' has no default",
    ),
    (table('"abc"').replace('"S"', '"String"'), 7, "type must be S, N or B"),
    (table("= 3"), 2, "not valid HCL"),
    (table('"abc"')[:-3], 9, "ends too soon"),
    (table('"abc"', "count = 0"), 1, "no DynamoDB table"),
    (table('"abc"', "count = 1e12"), 1, "at most 1,000,000 values"),
    (table("local.a30") + DOUBLING, 1, "at most 1,000,000 values"),
    (table("[" * 600 + "]" * 600), 1, "nest too deeply"),
    ('module "again" { source = "./" }', 1, "at most 16 deep"),
]


@pytest.mark.parametrize(("text", "line", "cause"), MISTAKES, ids=[each[2] for each in MISTAKES])
def test_a_mistake_gets_its_line_and_cause(read, text, line, cause):
    with pytest.raises(ThermodynamoError, match=f"main.tf:{line}: .*{re.escape(cause)}"):
        read({"main.tf": text})
