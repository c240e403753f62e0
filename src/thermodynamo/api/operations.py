"""Every operation, by the `X-Amz-Target` that asks for it."""

from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from typing import Any, get_type_hints

from thermodynamo.api.shapes import Response, Shape, decode
from thermodynamo.engine.database import Database
from thermodynamo.engine.faults.injection import strike_other
from thermodynamo.engine.faults.rules import ON_ITEMS
from thermodynamo.items.errors import ApiError, BadValue, UnknownOperationException

_Handler = Callable[[Database, Any, int], Response]

# The operations of each module. One is a function of the same name, in snake case, whose `request`
# argument's type is its shape. A module is imported when first needed, to keep start-up short.
_DYNAMODB = {
    "dynamodb.backups.backups": "CreateBackup DeleteBackup DescribeBackup ListBackups",
    "dynamodb.backups.continuous_backups": "DescribeContinuousBackups UpdateContinuousBackups",
    "dynamodb.backups.restore": "RestoreTableFromBackup RestoreTableToPointInTime",
    "dynamodb.items.batch": "BatchGetItem BatchWriteItem",
    "dynamodb.items.get_item": "GetItem",
    "dynamodb.items.query_scan": "Query Scan",
    "dynamodb.items.transact": "TransactGetItems TransactWriteItems",
    "dynamodb.items.write_item": "DeleteItem PutItem UpdateItem",
    "dynamodb.partiql.batch": "BatchExecuteStatement",
    "dynamodb.partiql.statement": "ExecuteStatement",
    "dynamodb.partiql.transaction": "ExecuteTransaction",
    "dynamodb.tables.create_table": "CreateTable",
    "dynamodb.tables.policies": "DeleteResourcePolicy GetResourcePolicy PutResourcePolicy",
    "dynamodb.tables.tables": "DeleteTable DescribeLimits DescribeTable ListTables",
    "dynamodb.tables.tags": "ListTagsOfResource TagResource UntagResource",
    "dynamodb.tables.time_to_live": "DescribeTimeToLive UpdateTimeToLive",
    "dynamodb.tables.update_table": "UpdateTable",
}
_STREAMS = {"streams": "DescribeStream GetRecords GetShardIterator ListStreams"}
_AUTO_SCALING = {
    "auto_scaling": "DeleteScalingPolicy DeregisterScalableTarget DescribeScalableTargets "
    "DescribeScalingActivities DescribeScalingPolicies PutScalingPolicy RegisterScalableTarget"
}
_CLOUDWATCH = {
    "cloudwatch.statistics": "GetMetricStatistics ListMetrics",
    "cloudwatch.metric_data": "GetMetricData",
}
CLOUDWATCH_SERVICE = "GraniteServiceVersion20100801"
MODULES = {
    f"{service}.{operation}": module
    for service, modules in (
        ("DynamoDB_20120810", _DYNAMODB),
        ("DynamoDBStreams_20120810", _STREAMS),
        ("AnyScaleFrontendService", _AUTO_SCALING),
        (CLOUDWATCH_SERVICE, _CLOUDWATCH),
    )
    for module, operations in modules.items()
    for operation in operations.split()
}
DYNAMODB_OPERATIONS = [each.partition(".")[2] for each in MODULES if each.startswith("DynamoDB")]
# Observed: these keep their older sentences for a bad number or set, in most regions.
_IN_OLDER_WORDS = frozenset({"BatchWriteItem", "TransactWriteItems", "TransactGetItems"})


def execute(db: Database, target: str, body: bytes, now_us: int) -> Response:
    """Runs one request. The caller has caught the database up to `now_us`, and commits after.

    Whether it returns or raises, the caller then owes its client a wait of `db.meter.delay_us`.
    """
    meter, succeeded = db.meter, False
    meter.delay_us = 0
    try:
        handler, shape, meter.operation = _find(target)
        response = handler(db, decode(shape, body), now_us)
        succeeded = True
    except ApiError as error:
        if target.startswith("DynamoDB"):
            meter.count_error(error, now_us)
        if isinstance(error, BadValue) and meter.operation in _IN_OLDER_WORDS:
            raise BadValue(error.older) from None
        raise
    finally:
        meter.finish(succeeded, now_us)
    return response


@cache
def _find(target: str) -> tuple[_Handler, type[Shape], str]:
    operation = target.rpartition(".")[2]
    if target not in MODULES:
        raise UnknownOperationException(
            f"The operation {operation[:100]!r} is not supported by Thermodynamo"
        )
    function = "".join(f"_{c.lower()}" if c.isupper() else c for c in operation).lstrip("_")
    handler = getattr(import_module(f"{__package__}.{MODULES[target]}"), function)
    shape = get_type_hints(handler)["request"]
    if operation in DYNAMODB_OPERATIONS and operation not in ON_ITEMS:
        handler = partial(_meeting_faults, handler)
    return handler, shape, operation


def _meeting_faults(handler: _Handler, db: Database, request: Shape, now_us: int) -> Response:
    """An operation on items does this itself, once it knows their keys."""
    if db.faults.active:
        strike_other(db, request, now_us)
    return handler(db, request, now_us)
