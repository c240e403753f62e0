"""Resource policies, on a table or a stream. One is checked and stored, but never enforced."""

import re
from typing import Annotated, Any

from msgspec import DecodeError, Meta, json

from thermodynamo.api.dynamodb.tables.resources import OnResource, Taggable, find_taggable
from thermodynamo.api.dynamodb.tables.table_shapes import first_repeated
from thermodynamo.api.shapes import Response
from thermodynamo.engine.arns import table_name_in
from thermodynamo.engine.catalog.catalog import no_such_table
from thermodynamo.engine.engine import Engine
from thermodynamo.engine.tables.records import TagsAndPolicy
from thermodynamo.items.errors import (
    PolicyNotFoundException,
    ValidationException,
    invalid_parameter,
)
from thermodynamo.items.values import text_bytes

_MAX_POLICY_BYTES = 20_480
# The order in which AWS returns a policy's members, and a statement's.
_ORDER = (
    *("Version", "Id", "Statement", "Sid", "Effect", "Principal", "NotPrincipal"),
    *("Action", "NotAction", "Resource", "NotResource", "Condition"),
)
_ACCOUNT_ID = re.compile("[0-9]{12}")


class DeleteResourcePolicy(OnResource, kw_only=True):
    expected_revision_id: Annotated[str, Meta(min_length=1, max_length=255)] | None = None


class PutResourcePolicy(DeleteResourcePolicy, kw_only=True):
    policy: str
    confirm_remove_self_resource_access: bool | None = None


def put_resource_policy(db: Engine, request: PutResourcePolicy, now_us: int) -> Response:
    attached, save = _find(db, request.resource_arn, now_us, to_change=True)
    _check_revision(attached, request)
    attach_policy(attached, request.policy, now_us)
    save()
    return {"RevisionId": str(attached.policy_revision)}


def get_resource_policy(db: Engine, request: OnResource, now_us: int) -> Response:
    attached, _ = _find(db, request.resource_arn, now_us)
    if attached.policy is None:
        raise _no_policy(request.resource_arn)
    return {"Policy": attached.policy, "RevisionId": str(attached.policy_revision)}


def delete_resource_policy(db: Engine, request: DeleteResourcePolicy, now_us: int) -> Response:
    attached, save = _find(db, request.resource_arn, now_us, to_change=True)
    _check_revision(attached, request)
    if attached.policy is None:
        return {}
    attached.policy = None
    save()
    return {"RevisionId": str(attached.policy_revision)}


def attach_policy(attached: TagsAndPolicy, policy: str, now_us: int) -> None:
    """Observed: a revision is the time in milliseconds, and the same policy again keeps it."""
    if text_bytes(policy) > _MAX_POLICY_BYTES:
        raise invalid_parameter(f"Maximum policy size of {_MAX_POLICY_BYTES} bytes exceeded")
    try:
        canonical = json.encode(_canonical_policy(policy)).decode()
    except (DecodeError, RecursionError):
        raise _invalid("This policy contains invalid Json") from None
    if canonical != attached.policy:
        attached.policy_revision = max(attached.policy_revision + 1, now_us // 1000)
    attached.policy = canonical


def _canonical_policy(policy: str) -> dict[str, Any]:
    """Observed: AWS keeps a policy in a form of its own, and returns that."""
    document = json.decode(policy, type=dict[str, Any] | None)
    if document is None:
        raise _invalid("This text appears not to be a policy")
    if not document:
        raise _invalid("Syntax error at position (1,3)")
    given = document.get("Statement")
    if not given:
        raise _invalid("Could not parse the policy: Statement is empty!")
    statements = [_canonical_statement(each) for each in _as_list(given)]
    if first_repeated(str(each["Sid"]) for each in statements if each.get("Sid")):
        raise _invalid("The Statement Ids in the policy are not unique")
    return _in_order({"Version": "2008-10-17", **document, "Statement": statements})


def _canonical_statement(given: object) -> dict[str, Any]:
    if not isinstance(given, dict) or "Effect" not in given:
        raise _invalid("Missing required field Effect")
    statement = given | {"Effect": str(given["Effect"]).capitalize()}
    if statement["Effect"] not in ("Allow", "Deny"):
        raise _invalid(f"Invalid effect: {str(given['Effect'])[:1000]}")
    for name in ("Principal", "Action", "Resource"):
        members = statement.keys() & {name, f"Not{name}"}
        if not members:
            raise _invalid(f"Missing required field {name}")
        canonical = _canonical_principal if name == "Principal" else _unwrapped
        statement |= {member: canonical(statement[member]) for member in members}
    is_open = statement.get("Principal") in ("*", {"AWS": "*"}) and "Condition" not in statement
    if is_open and statement["Effect"] == "Allow":
        raise ValidationException(
            "Resource-based policy grants unbounded access in one or more elements. Please revise "
            "the policy to ensure least-privilege form of access"
        )
    return _in_order(statement)


def _canonical_principal(principal: object) -> object:
    """An account's id becomes the ARN of its root, and no principal is named twice."""
    if principal == "*":
        return principal
    if not isinstance(principal, dict):
        raise _invalid('A principal is "*" or an object, such as {"AWS": "123456789012"}')
    canonical = {}
    for kind, given in principal.items():
        names = map(str, _as_list(given))
        arns = (f"arn:aws:iam::{n}:root" if _ACCOUNT_ID.fullmatch(n) else n for n in names)
        canonical[kind] = _unwrapped(list(dict.fromkeys(arns)))
    return canonical


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _unwrapped(value: object) -> object:
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _in_order(members: dict[str, Any]) -> dict[str, Any]:
    return {name: members[name] for name in _ORDER if name in members} | members


def _invalid(problem: str) -> ValidationException:
    return invalid_parameter(f"Invalid policy document: {problem}")


def _check_revision(attached: TagsAndPolicy, request: DeleteResourcePolicy) -> None:
    expected = request.expected_revision_id
    current = "NO_POLICY" if attached.policy is None else str(attached.policy_revision)
    if expected in (None, current):
        return
    name = _table_name(request.resource_arn)
    if expected == "NO_POLICY":
        raise _no_policy(
            f"Requested policy update expecting none to be present for table {name}, but a policy "
            f"exists with revision id {current}."
        )
    found = (
        f"table {name} has no associated policy"
        if attached.policy is None
        else f"the policy associated to target table {name} has revision id {current}"
    )
    raise _no_policy(f"Requested update for policy with revision id {expected}, but {found}.")


def _no_policy(detail: str) -> PolicyNotFoundException:
    return PolicyNotFoundException(
        f"Resource-based policy not found for the provided ResourceArn: {detail}"
    )


def _find(db: Engine, arn: str, now_us: int, to_change: bool = False) -> Taggable:
    found = find_taggable(db, arn, now_us, to_change)
    if found is None:
        raise no_such_table(_table_name(arn))
    return found


def _table_name(arn: str) -> str:
    return table_name_in(arn).partition("/")[0]
