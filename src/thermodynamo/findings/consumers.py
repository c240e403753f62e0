"""The finding on a stream's consumer that falls behind, or loses records."""

from typing import ClassVar

from msgspec import Struct

from thermodynamo.findings.finding import Finding, Severity
from thermodynamo.forecast.consumers.reader import Reader
from thermodynamo.forecast.outcome.outcome import Outcome
from thermodynamo.forecast.workload.scenario import Consumer
from thermodynamo.quantities.durations import SECOND_US, rough_duration
from thermodynamo.quantities.numbers import counted, figure


class ConsumerLag(Struct, frozen=True, kw_only=True):
    """A simulated stream consumer that fell further behind than its batching explains."""

    code: ClassVar[str] = "consumer-lag"
    consumer: Consumer
    peak_age_s: float
    lost: int
    first_loss_s: int | None  # From the scenario's start, and perhaps after its end.
    speed: float  # The records a second that its invocations process, one after another.


def find_consumer_lag(reader: Reader) -> ConsumerLag | None:
    if reader.peak_age_us <= reader.behind_us:
        return None
    return ConsumerLag(
        consumer=reader.consumer,
        peak_age_s=round(reader.peak_age_us / SECOND_US),
        lost=round(reader.lost),
        first_loss_s=reader.first_loss_s(),
        speed=reader.speed,
    )


def consumer_lags(outcome: Outcome) -> list[ConsumerLag]:
    return [lag for each in outcome.readers.values() if (lag := find_consumer_lag(each))]


def consumer_finding(lag: ConsumerLag) -> Finding:
    consumer = lag.consumer
    message = (
        f"{consumer.name} falls up to {rough_duration(lag.peak_age_s)} behind the stream of "
        f"{consumer.table}. It processes at most {figure(lag.speed * consumer.parallelization)} "
        "records a second from a shard"
    )
    message += f", and {figure(lag.speed)} of one item." if consumer.parallelization > 1 else "."
    if consumer.start_us:
        message += f" It starts {rough_duration(consumer.start_us / SECOND_US)} into the run."
    if lag.first_loss_s is not None:
        loses = f"it loses {counted(lag.lost, 'record')}" if lag.lost else "it will lose records"
        message += (
            f" A stream keeps a record for 24 hours, so {loses}, the first "
            f"{rough_duration(lag.first_loss_s)} after the run starts."
        )
    severity: Severity = "warning" if lag.first_loss_s is None else "error"
    return Finding(
        code=lag.code, severity=severity, table=consumer.table, message=message, fixes=[]
    )
