"""The metrics that tell a table's story, and the Labels by which their replies are known.

A reply to GetMetricData has no dimensions, statistic or period, so the Label carries them:

    orders/by_status ConsumedWriteCapacityUnits Sum 60
    orders PutItem ThrottledRequests Sum 300
"""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from thermodynamo.api.cloudwatch.shapes import STATISTICS
from thermodynamo.engine.metrics import names
from thermodynamo.files.collected.table import MetricName

OPERATIONS = (
    *("GetItem", "BatchGetItem", "Query", "Scan", "TransactGetItems"),
    *("PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem", "TransactWriteItems"),
    *("ExecuteStatement", "BatchExecuteStatement", "ExecuteTransaction"),
)
_COUNTS = (
    *names.CONSUMED.values(),
    *names.THROTTLE_EVENTS.values(),
    *(name for by_access in names.EVENTS_BY_CAUSE.values() for name in by_access.values()),
)
_CAPACITIES = (*names.PROVISIONED.values(), *names.MAXIMUM.values())
_OF_TABLE = (names.CONDITION_FAILED, names.CONFLICT, names.EXPIRED_ITEMS)
BY_OPERATION = {
    names.THROTTLED_REQUESTS: OPERATIONS,
    names.LATENCY: OPERATIONS,
    names.RETURNED_ITEMS: ("Query", "Scan"),
}
NOT_OF_INDEXES = (*_OF_TABLE, *BY_OPERATION)
# The statistics that mean something for each metric. The first is the one to fetch.
USABLE_STATISTICS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys((*_COUNTS, *NOT_OF_INDEXES), ("Sum",)),
    **dict.fromkeys(_CAPACITIES, ("Average", "Maximum", "Minimum")),
    names.BACKFILL_PROGRESS: ("Maximum", "Average", "Minimum"),
    names.LATENCY: ("SampleCount",),  # Which is the number of calls that succeeded.
}
_PERCENTILE = re.compile(r"p[0-9]{1,2}(\.[0-9]+)?")


def wanted_metrics(indexes: Collection[str]) -> Iterator[MetricName]:
    """The metrics to fetch for a table that has these global indexes."""
    for index in (None, *indexes):
        own = _OF_TABLE if index is None else (names.BACKFILL_PROGRESS,)
        yield from (MetricName(name, index) for name in (*_COUNTS, *_CAPACITIES, *own))
    for name, operations in BY_OPERATION.items():
        yield from (MetricName(name, None, operation) for operation in operations)


def label_of(table: str, metric: MetricName, period_s: int) -> str:
    owner = table if metric.index is None else f"{table}/{metric.index}"
    words = (owner, metric.operation, metric.name, USABLE_STATISTICS[metric.name][0], period_s)
    return " ".join(str(word) for word in words if word)


class Label(NamedTuple):
    """What a Label says. CloudWatch's own has the metric's name, and perhaps its dimensions."""

    name: str
    owners: list[str]  # The words that should be the names of a table and an index.
    operation: str | None
    statistic: str | None
    period_s: int | None


def read_label(text: str) -> Label | None:
    """None if it names no metric that is of use."""
    words = [word for word in re.split(r"[\s/]+", text) if word not in ("", "AWS", "DynamoDB")]
    at = max((at for at, word in enumerate(words) if word in USABLE_STATISTICS), default=None)
    if at is None:
        return None
    owners, operation, statistic, period_s = words[:at], None, None, None
    for word in words[at + 1 :]:
        if word in STATISTICS or _PERCENTILE.fullmatch(word):
            statistic = word
        elif re.fullmatch("[1-9][0-9]{0,6}", word):
            period_s = int(word)
        else:
            owners.append(word)
    if words[at] in BY_OPERATION and owners and owners[-1] in OPERATIONS:
        operation = owners.pop()
    elif words[at] in BY_OPERATION and owners and owners[0] in OPERATIONS:
        operation = owners.pop(0)
    return Label(words[at], owners, operation, statistic, period_s)
