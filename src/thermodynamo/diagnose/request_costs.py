"""What a request cost in each minute, from the units consumed and the calls that consumed them."""

from array import array
from collections.abc import Callable, Sequence

from thermodynamo.capacity.access import READ, WRITE, Access
from thermodynamo.engine.metrics import names
from thermodynamo.files.collected.labels import OPERATIONS
from thermodynamo.files.collected.series import MetricSeries
from thermodynamo.files.collected.table import CollectedTable, MetricName

# One throttle event is one whole call of these. Of a batch or a transaction, it is one item.
_SINGLE = {READ: ("GetItem", "Query", "Scan"), WRITE: ("PutItem", "UpdateItem", "DeleteItem")}
_PARTIQL = ("ExecuteStatement", "BatchExecuteStatement", "ExecuteTransaction")
_OTHERS = {
    READ: ("BatchGetItem", "TransactGetItems", *_PARTIQL),
    WRITE: ("BatchWriteItem", "TransactWriteItems", *_PARTIQL),
}
_LEAST_UNITS = {READ: 0.5, WRITE: 1}


def request_costs(
    collected: CollectedTable,
    index: str | None,
    access: Access,
    by_size: float,
    rates: Callable[[MetricSeries], Sequence[float]],
) -> Sequence[float]:
    """The mean units of a request by minute, or `by_size` where the calls do not tell.

    A minute in which nothing passed has the cost of the one before. `rates` lays out a metric.
    """
    table = collected.description
    own = rates(collected.metric(names.CONSUMED[access], index))
    costs = array("d", [by_size]) * len(own)
    if any(MetricName(names.LATENCY, None, each) not in collected.metrics for each in OPERATIONS):
        return costs
    # Calls are not counted for an index's writes, nor for those that come from another region.
    if not any(own) or (access == WRITE and (index or table.replicas)):
        return costs

    def summed(series: Sequence[MetricSeries]) -> list[float]:
        each = (rates(one) for one in series if one)
        return list(map(sum, zip([0.0] * len(own), *each, strict=True)))

    single, others = (
        [collected.metric(names.LATENCY, None, operation) for operation in each[access]]
        for each in (_SINGLE, _OTHERS)
    )
    if access == WRITE:  # A write whose condition fails is charged, but is not a success.
        single.append(collected.metric(names.CONDITION_FAILED))
    # CloudWatch does not say which index a call read, so they all share one mean.
    sharing = table.resources if access == READ else [None]
    consumed = summed([collected.metric(names.CONSUMED[access], each) for each in sharing])
    cost = by_size
    for minute, (units, calls, other_calls) in enumerate(
        zip(consumed, summed(single), summed(others), strict=True)
    ):
        if own[minute] and (other_calls or not calls):
            cost = by_size
        elif own[minute]:
            cost = max(units / calls, by_size if own[minute] < units else _LEAST_UNITS[access])
        costs[minute] = cost
    return costs
