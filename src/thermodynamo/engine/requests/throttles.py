"""Refusals as AWS sends them."""

from thermodynamo.capacity.access import Access
from thermodynamo.capacity.partitions.partition_map import Partition
from thermodynamo.capacity.reasons import Cause, Reason
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.table import Throttle
from thermodynamo.engine.arns import index_arn, table_arn
from thermodynamo.engine.requests import notices
from thermodynamo.engine.tables.table import Table
from thermodynamo.items.errors import (
    ProvisionedThroughputExceededException,
    RequestLimitExceeded,
    Throttled,
    ThrottlingException,
)

_PROVISIONED_TABLE = (
    "The level of configured provisioned throughput for the table was exceeded. Consider "
    "increasing your provisioning level with the UpdateTable API."
)
_PROVISIONED_INDEX = (
    "The level of configured provisioned throughput for one or more global secondary indexes of "
    "the table was exceeded. Consider increasing your provisioning level for the "
    "under-provisioned global secondary indexes with the UpdateTable API."
)
_ON_DEMAND_TABLE = (
    "Throughput exceeds the current capacity of your table or index. DynamoDB is automatically "
    "scaling your table or index so please try again shortly. If exceptions persist, check if you "
    "have a hot key: https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/"
    "bp-partition-key-design.html"
)
_ON_DEMAND_INDEX = (
    "Throughput exceeds the current capacity for one or more global secondary indexes. DynamoDB "
    "is automatically scaling your index so please try again shortly."
)
_ON_DEMAND_MAXIMUM = (
    "Throughput exceeds the maximum OnDemandThroughput configured on table or index"
)
_ACCOUNT = (
    "Throughput exceeds the current throughput limit for your account. To request a limit "
    "increase, contact AWS Support at https://aws.amazon.com/support"
)


def refuse(
    table: Table, resource: Resource, partition: Partition, refusals: list[Throttle], now_us: int
) -> Throttled:
    """Counts a refused request to one of a table's partitions, and gives its error."""
    table.model.count_throttled(resource, partition, refusals, now_us)
    notices.throttled(table, refusals[0])
    limits = [(each.resource.index_name, each.cause) for each in refusals]
    first = refusals[0]
    return report(table, limits, first.access, first.resource.throughput.on_demand, now_us)


def report(
    table: Table,
    limits: list[tuple[str | None, Cause]],
    access: Access,
    on_demand: bool,
    now_us: int,
) -> Throttled:
    """Puts a throttle in the metrics, and gives its error. A limit has its index's name."""
    reasons = []
    for index_name, cause in limits:
        table.meter.throttle(table.name, index_name or "", access, cause, now_us)
        arn = table_arn(table.name) if index_name is None else index_arn(table.name, index_name)
        reasons.append(
            {"reason": str(Reason(index_name is not None, access, cause)), "resource": arn}
        )
    index_name, cause = limits[0]
    of_table = index_name is None
    if cause is Cause.ACCOUNT:
        return RequestLimitExceeded(_ACCOUNT, ThrottlingReasons=reasons)
    if cause is Cause.MAX_ON_DEMAND:
        return ThrottlingException(_ON_DEMAND_MAXIMUM, throttlingReasons=reasons)
    if on_demand:
        message = _ON_DEMAND_TABLE if of_table else _ON_DEMAND_INDEX
        return ThrottlingException(message, throttlingReasons=reasons)
    message = _PROVISIONED_TABLE if of_table else _PROVISIONED_INDEX
    return ProvisionedThroughputExceededException(message, ThrottlingReasons=reasons)
