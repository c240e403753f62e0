import json

import pytest

from tests.support.requests import table
from tests.support.server import Refused

ARN = "arn:aws:dynamodb:us-east-1:123456789012:table/orders"
ROOT = "arn:aws:iam::123456789012:root"


def policy(*changes):
    """With a statement for each change to a good one."""
    good = {
        "Effect": "Deny",
        "Principal": {"AWS": ROOT},
        "Action": "dynamodb:Scan",
        "Resource": ARN,
    }
    statements = [good | change for change in changes or [{}]]
    return json.dumps({"Version": "2012-10-17", "Statement": statements}, indent=2)


def refusal(server, operation, **request):
    with pytest.raises(Refused) as refused:
        server.call(operation, **{"ResourceArn": ARN} | request)
    return str(refused.value)


def test_a_policy_is_stored_by_revision_and_not_enforced(client):
    client.create_table(**table(ResourcePolicy=policy()))
    assert client.scan(TableName="orders")["Count"] == 0
    first = client.get_resource_policy(ResourceArn=ARN)["RevisionId"]
    assert client.put_resource_policy(ResourceArn=ARN, Policy=policy())["RevisionId"] == first
    changed = policy({"Sid": "a b", "Effect": "Allow"}, {"Sid": "c"}, {}, {})
    second = client.put_resource_policy(
        ResourceArn=ARN,
        Policy=changed,
        ExpectedRevisionId=first,
        ConfirmRemoveSelfResourceAccess=True,
    )["RevisionId"]
    assert json.loads(client.get_resource_policy(ResourceArn=ARN)["Policy"]) == json.loads(changed)
    assert client.delete_resource_policy(ResourceArn=ARN)["RevisionId"] == second != first
    with pytest.raises(client.exceptions.PolicyNotFoundException):
        client.get_resource_policy(ResourceArn=ARN)


def test_a_policy_comes_back_in_awss_form_and_an_equal_one_keeps_its_revision(client):
    statement = {
        "Resource": [ARN, "*"],
        "Action": ["dynamodb:Scan"],
        "Principal": {"AWS": ["123456789012", ROOT]},
        "Effect": "allow",
        "Sid": "a",
    }
    client.create_table(**table(ResourcePolicy=json.dumps({"Statement": statement})))
    assert client.get_resource_policy(ResourceArn=ARN)["Policy"] == (
        '{"Version":"2008-10-17","Statement":[{"Sid":"a","Effect":"Allow",'
        f'"Principal":{{"AWS":"{ROOT}"}},"Action":"dynamodb:Scan","Resource":["{ARN}","*"]}}]}}'
    )
    equal = (policy(), policy({"Action": ["dynamodb:Scan"], "Principal": {"AWS": "123456789012"}}))
    replies = [client.put_resource_policy(ResourceArn=ARN, Policy=each) for each in equal]
    assert replies[0]["RevisionId"] == replies[1]["RevisionId"]


@pytest.mark.parametrize("operation", ["PutResourcePolicy", "DeleteResourcePolicy"])
def test_a_missing_table_and_wrong_revisions(server, operation):
    def expecting(revision):
        return refusal(server, operation, Policy=policy(), ExpectedRevisionId=revision)

    assert (
        expecting("1")
        == refusal(server, "GetResourcePolicy")
        == ("ResourceNotFoundException: Requested resource not found: Table: orders not found")
    )
    server.call("CreateTable", **table())
    start = (
        "PolicyNotFoundException: Resource-based policy not found for the provided ResourceArn: "
        "Requested"
    )
    wrong = f"{start} update for policy with revision id 1, but"
    assert expecting("1") == f"{wrong} table orders has no associated policy."
    current = server.call("PutResourcePolicy", ResourceArn=ARN, Policy=policy())["RevisionId"]
    assert expecting("1") == (
        f"{wrong} the policy associated to target table orders has revision id {current}."
    )
    assert expecting("NO_POLICY") == (
        f"{start} policy update expecting none to be present for table orders, but a policy "
        f"exists with revision id {current}."
    )


@pytest.mark.parametrize(
    ("document", "ending"),
    [
        ("{", "This policy contains invalid Json"),
        ("[]", "This policy contains invalid Json"),
        ("{}", "Syntax error at position (1,3)"),
        ("null", "This text appears not to be a policy"),
        ('{"Statement": []}', "Statement is empty!"),
        ('{"Statement": [{}]}', "Missing required field Effect"),
        (policy({"Effect": "Maybe"}), "Invalid effect: Maybe"),
        (policy({"Effect": []}), "Invalid effect: []"),
        (policy({"Sid": "a"}, {"Sid": "a"}), "The Statement Ids in the policy are not unique"),
        (policy({"Effect": "Allow", "Principal": "*"}), "ensure least-privilege form of access"),
        (policy({"Principal": "123456789012"}), 'an object, such as {"AWS": "123456789012"}'),
        (" " * 20_481, "Maximum policy size of 20480 bytes exceeded"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_documents(server, document, ending):
    assert refusal(server, "CreateTable", **table(ResourcePolicy=document)).endswith(ending)
    server.call("CreateTable", **table())
    assert refusal(server, "PutResourcePolicy", Policy=document).endswith(ending)
    assert refusal(server, "GetResourcePolicy").startswith("PolicyNotFoundException")


def test_the_confirmation_is_a_boolean(server):
    server.call("CreateTable", **table())
    found = refusal(
        server, "PutResourcePolicy", Policy=policy(), ConfirmRemoveSelfResourceAccess=[]
    )
    assert found.startswith("SerializationException")
