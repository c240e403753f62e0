"""Turns a request's record into samples of CloudWatch's metrics."""

from collections.abc import Hashable

from thermodynamo.capacity.access import READ, WRITE, Access
from thermodynamo.capacity.reasons import Cause
from thermodynamo.engine.metrics import names
from thermodynamo.engine.metrics.history import MetricHistory, Sample
from thermodynamo.engine.metrics.names import MetricKey
from thermodynamo.engine.requests.contributors import add_contributors
from thermodynamo.engine.requests.record import RequestRecord
from thermodynamo.items.errors import ConditionalCheckFailedException, Throttled

_READ_UNITS, _WRITE_UNITS = names.CONSUMED[READ], names.CONSUMED[WRITE]


def add_samples(history: MetricHistory, record: RequestRecord) -> bool:
    """Most metrics have one sample for a whole request, however many items it has.

    Returns whether the request met trouble: an error, a fault, a throttle or an index's queue.
    """
    now_us, likeness = record.time_us, _likeness(record)
    if likeness and history.repeat(likeness, now_us):
        return False
    succeeded = record.error is None
    units: dict[MetricKey, float] = {}
    troubled = not succeeded or record.fault_ids != () or record.injected != ()
    has_insights = False
    for read in record.reads:
        if read.table.record.insights:
            has_insights = True
        if read.charged:
            key = (_READ_UNITS, read.table.id, read.resource.index_name or "", "")
            units[key] = units.get(key, 0) + read.units if units else read.units
        else:
            troubled = True
    for change in record.writes:
        if change.table.record.insights:
            has_insights = True
        if change.throttles:
            troubled = True
            continue
        table = change.table.id
        own = (_WRITE_UNITS, table, "", "")
        units[own] = units.get(own, 0) + change.units if units else change.units
        for entry in change.entries:
            key = (
                own if entry.index.definition.local else (_WRITE_UNITS, table, entry.index.name, "")
            )
            units[key] = units.get(key, 0) + entry.units
            troubled = troubled or entry.queued
        if not change.condition_held and "Transact" not in record.operation:
            history.add((names.CONDITION_FAILED, table, "", ""), 1, now_us)
    if has_insights:
        add_contributors(history, record)

    samples: list[Sample] = list(units.items())
    passed = dict.fromkeys(key[1] for key in units) if succeeded else {}
    for table in passed:
        samples.append(((names.LATENCY, table, "", record.operation), record.delay_us / 1000))
        if record.returned is not None:
            samples.append(((names.RETURNED_ITEMS, table, "", record.operation), record.returned))
    for key, amount in samples:
        history.add(key, amount, now_us)
    if likeness:
        history.expect_repeats(likeness, samples, now_us)
    if troubled:
        _add_failures(history, record, any_passed=bool(passed))
    return troubled


def _likeness(record: RequestRecord) -> tuple[Hashable, ...] | None:
    """All that decides the samples of a request that read or wrote one place, with no trouble."""
    reads, writes = record.reads, record.writes
    if len(reads) + len(writes) != 1 or record.error or record.fault_ids or record.injected:
        return None
    if reads:
        read = reads[0]
        if read.table.record.insights or not read.charged:
            return None
        return record.operation, record.delay_us, read.resource, read.units, record.returned
    change = writes[0]
    if change.table.record.insights or change.throttles or not change.condition_held:
        return None
    likeness: tuple[Hashable, ...] = record.operation, record.delay_us, change.table, change.units
    for entry in change.entries:
        if entry.queued:
            return None
        likeness += entry.index, entry.units
    return likeness


def _add_failures(history: MetricHistory, record: RequestRecord, any_passed: bool) -> None:
    add, now_us, error = history.add, record.time_us, record.error
    throttles: list[tuple[str, str | None, Access, Cause]] = [
        (action.table.id, each.resource.index_name, each.access, each.cause)
        for actions in (record.reads, record.writes)
        for action in actions
        for each in action.throttles
    ]
    throttles += [(each.table_name, *each.throttle) for each in record.injected if each.throttle]
    for table, index, access, cause in throttles:
        for by_access in (names.THROTTLE_EVENTS, names.EVENTS_BY_CAUSE[cause]):
            add((by_access[access], table, index or "", ""), 1, now_us)
    if not any_passed:  # Documented: a batch counts only if none of it passed.
        for table in dict.fromkeys(each[0] for each in throttles):
            add((names.THROTTLED_REQUESTS, table, "", record.operation), 1, now_us)

    others = [each.table_name for each in record.injected if not each.throttle]
    for table in dict.fromkeys(others):
        if error is not None and error.status == 500:
            add((names.SYSTEM_ERRORS, table, "", record.operation), 1, now_us)
        else:
            add((names.CONFLICT, table, "", ""), others.count(table), now_us)

    # Documented: a throttle or a failed condition is not one of `UserErrors`.
    excused = throttles or isinstance(error, Throttled | ConditionalCheckFailedException)
    if error and error.status == 400 and not excused and record.target.startswith("DynamoDB"):
        add((names.USER_ERRORS, "", "", ""), 1, now_us)
