"""Every metric that is kept. A series is known by its metric, table, index and operation."""

from thermodynamo.capacity.access import ACCESSES, Access
from thermodynamo.capacity.reasons import Cause

MetricKey = tuple[str, str, str, str]  # A dimension that it lacks is empty.
DIMENSIONS = ("TableName", "GlobalSecondaryIndexName", "Operation")

AWS = "AWS/DynamoDB"
OURS = "Thermodynamo"


def _by_access(template: str) -> dict[Access, str]:
    return {access: template.format(access.title()) for access in ACCESSES}


CONSUMED = _by_access("Consumed{}CapacityUnits")
PROVISIONED = _by_access("Provisioned{}CapacityUnits")
MAXIMUM = _by_access("OnDemandMax{}RequestUnits")
THROTTLE_EVENTS = _by_access("{}ThrottleEvents")
EVENTS_BY_CAUSE = {
    cause: _by_access("{}" + cause.removesuffix("Exceeded") + "ThrottleEvents") for cause in Cause
}
THROTTLED_REQUESTS = "ThrottledRequests"
LATENCY = "SuccessfulRequestLatency"
RETURNED_ITEMS = "ReturnedItemCount"
CONDITION_FAILED = "ConditionalCheckFailedRequests"
CONFLICT = "TransactionConflict"
SYSTEM_ERRORS = "SystemErrors"
USER_ERRORS = "UserErrors"
EXPIRED_ITEMS = "TimeToLiveDeletedItemCount"
BACKFILL_PROGRESS = "OnlineIndexPercentageProgress"

BURST = _by_access("{}BurstBalance")
PARTITIONS = "PartitionCount"
SPLITS = "PartitionSplits"
BACKLOG_ENTRIES = "IndexBacklogEntries"
BACKLOG_UNITS = "IndexBacklogUnits"
LAG = "IndexLag"
BLOCKING = "IndexBlockingWrites"

_BACKLOG = (BACKLOG_ENTRIES, BACKLOG_UNITS, LAG, BLOCKING)
_OUR_NAMES = frozenset({*BURST.values(), PARTITIONS, SPLITS, *_BACKLOG})
EVERY_FIVE_MINUTES = frozenset({*PROVISIONED.values(), *MAXIMUM.values()})
# These are states, which hold until they change. The rest count what happens.
LEVELS = (*sorted(EVERY_FIVE_MINUTES), BACKFILL_PROGRESS, *BURST.values(), PARTITIONS, *_BACKLOG)


def namespace_of(name: str) -> str:
    return OURS if name in _OUR_NAMES else AWS


def unit_of(name: str) -> str:
    return {LATENCY: "Milliseconds", LAG: "Seconds"}.get(name, "Count")
