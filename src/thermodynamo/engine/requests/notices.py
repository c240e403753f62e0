"""Logs a warning the first time that a table throttles, or that an index falls behind.

Many templates ask for 1 or 5 units and have never been held to it, so each line says how to turn
the model off. Names of tables and indexes are plain by DynamoDB's rules; no key is ever logged.
"""

import logging

from thermodynamo.capacity.access import WRITE
from thermodynamo.capacity.bucket import Bucket
from thermodynamo.capacity.reasons import Cause
from thermodynamo.capacity.resource import BORROWED
from thermodynamo.capacity.table import Throttle
from thermodynamo.engine.requests.record import RequestRecord
from thermodynamo.engine.tables.table import GlobalIndex, Table

_log = logging.getLogger("thermodynamo")

# How each line ends. A process that runs tests has no server, and sets its own.
advice = "See `thermodynamo status {table}`, or serve with `--capacity off` to turn this off."


def log_notices(record: RequestRecord) -> None:
    for read in record.reads:
        if read.throttles:
            _throttled(read.table, read.throttles[0])
    for change in record.writes:
        if change.throttles:
            _throttled(change.table, change.throttles[0])
        for entry in change.entries:
            if entry.queued and entry.partition and isinstance(index := entry.index, GlobalIndex):
                backlog = index.backlog
                # Otherwise the entry only waits out `index.delay`.
                if backlog.entries and backlog.is_short(entry.partition, record.time_us):
                    _fell_behind(change.table, index)


def _throttled(table: Table, throttle: Throttle) -> None:
    if _first_time(table, ""):
        index_name = throttle.resource.index_name
        why = _limit(throttle)
        if index_name is not None:
            full = " is too far behind, and" if throttle.access == WRITE else ":"
            if throttle.access == WRITE and table.model.backlogs[index_name].paused:
                why = "it is paused"
            why = f"index {index_name}{full} {why}"
        _tell(table, f"Table {table.id} is throttling {throttle.access}s: {why}")


def _fell_behind(table: Table, index: GlobalIndex) -> None:
    if _first_time(table, index.name):
        partition, cause = index.backlog.bottleneck()
        why = _limit(Throttle(index.resource, partition, WRITE, cause))
        why = "it is paused" if index.backlog.paused else why
        _tell(table, f"Index {index.name} of table {table.id} is falling behind: {why}")


def _first_time(table: Table, subject: str) -> bool:
    first = subject not in table.logged
    table.logged.add(subject)
    return first


def _tell(table: Table, sentence: str) -> None:
    _log.warning("%s. %s", sentence, advice.format(table=table.id))


def _limit(throttle: Throttle) -> str:
    resource, partition, access, cause = throttle
    if cause is Cause.KEY_RANGE:
        cap = resource.partition_cap(access)
        return f"its partition {partition.name} is at the cap of {cap:,g} {access} units a second"
    if cause is not Cause.PROVISIONED:
        (bucket,) = (b for b in resource.lanes[access].buckets.values() if b.cause is cause)
        limit = "quota" if cause is Cause.ACCOUNT else "maximum"
        return f"it is at its on-demand {limit} of {bucket.units_per_s:,g} {access} units a second"
    borrowed = resource.lanes[access].buckets.get(BORROWED)
    if borrowed is max(partition.lanes[access].limits, key=Bucket.ready_us):
        return "it has spent the read capacity that the table's readers leave"
    capacity = f"its {access} capacity of {resource.throughput.of(access).provisioned:,} a second"
    if resource.settings.adaptive_enabled:
        return f"it has spent {capacity} and its burst"
    return f"its partition {partition.name} has spent its even share of {capacity}"
