"""Reads what was saved of a table on AWS: `collect`'s file, or the AWS CLI's output in any mix."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from thermodynamo.engine.metrics import names
from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.collected import descriptions
from thermodynamo.files.collected.keys import read_keys
from thermodynamo.files.collected.metrics import MetricReplies
from thermodynamo.files.collected.replies import (
    FORMAT,
    HEADER,
    Collection,
    SavedReply,
    read_replies,
)
from thermodynamo.files.collected.series import MetricSeries
from thermodynamo.files.collected.table import CollectedTable, Gap, MetricName
from thermodynamo.quantities.durations import MINUTE_US

_PUBLISHED_WITHIN_US = 5 * MINUTE_US  # Observed: metrics are a few minutes late.
_METRIC_CALLS = ("GetMetricData", "GetMetricStatistics")
_SCALING_CALLS = ("DescribeScalableTargets", "DescribeScalingPolicies")


class _Header(Struct):
    Collected: Collection


def read_collected(paths: Sequence[Path]) -> CollectedTable:
    """The one table that these files, or the JSON files in these folders, tell of."""
    metrics = MetricReplies()
    replies = [reply for path in _files(paths) for reply in _read_file(path, metrics)]
    described, table = descriptions.table_block(replies)
    declared = descriptions.declared_table(table, replies)
    created_us = descriptions.time_in(table, "CreationDateTime", described)
    series = metrics.of_table(declared.description, created_us)
    notes = metrics.notes
    keys = read_keys(replies, declared.description, notes)

    runs = [(each, each.read(_Header).Collected) for each in replies if each.call == HEADER]
    starts_us = [each.start_us for each in series.values() if each]
    latest_us = _latest_end_us(series) if starts_us else None
    if runs and series:
        starts_us = [reply.time_us(run.since) for reply, run in runs]
        latest_us = _end_us(series, latest_us, max(r.time_us(run.until) for r, run in runs))

    gaps = [gap for _, run in runs for gap in run.gaps] + metrics.gaps
    answered = {each.call for each in replies} | {gap.call for gap in gaps}
    needed = [] if declared.description.on_demand else list(_SCALING_CALLS)
    gaps += [Gap(call, "Its output was not given.") for call in needed if call not in answered]
    if not series and all(gap.call not in _METRIC_CALLS for gap in gaps):
        gaps.append(Gap("GetMetricData", "No metrics were given."))
    if series:
        measured = {metric.index for metric in series}
        gaps += [
            Gap("GetMetricData", f"There are no metrics of {name or 'the table itself'}.")
            for name in declared.description.resources
            if name not in measured
        ]
    return CollectedTable(
        declared=declared,
        statuses=descriptions.statuses(table, described),
        created_us=created_us,
        taken_us=max((reply.time_us(run.time) for reply, run in runs), default=latest_us),
        start_us=min(*starts_us, latest_us - MINUTE_US) if latest_us else None,
        end_us=latest_us,
        metrics=series,
        activities=descriptions.activities(table, replies),
        keys=keys,
        keys_masked=any(run.keys_masked for _, run in runs),
        recovery_is_off=descriptions.recovery_is_off(replies),
        gaps=tuple(dict.fromkeys(gaps)),
        notes=tuple(dict.fromkeys(notes)),
    )


def _latest_end_us(metrics: dict[MetricName, MetricSeries]) -> int:
    """When the metrics end. A level's last period may run on past that, so only its start tells."""
    return max(
        each.starts_us[-1] + MINUTE_US if metric.name in names.LEVELS else each.end_us
        for metric, each in metrics.items()
        if each
    )


def _end_us(metrics: dict[MetricName, MetricSeries], latest_us: int | None, until_us: int) -> int:
    """When collected metrics end. A minute that was under way would pass for a fall in traffic, so
    it counts only if throttling began in it. So would those that CloudWatch had yet to publish.
    """
    end_us = until_us // MINUTE_US * MINUTE_US
    events = [each for m, each in metrics.items() if m.name in names.THROTTLE_EVENTS.values()]
    if any(each.total(end_us) and not each.total(end_us - MINUTE_US, end_us) for each in events):
        return end_us + MINUTE_US
    if latest_us is not None and end_us - _PUBLISHED_WITHIN_US <= latest_us < end_us:
        return latest_us
    return end_us


def _files(paths: Sequence[Path]) -> list[Path]:
    files = []
    for path in paths:
        if not (found := sorted(path.glob("*.json")) if path.is_dir() else [path]):
            raise ThermodynamoError(f"{path}: There is no .json file in this folder.")
        files += found
    return list(dict.fromkeys(files))


def _read_file(path: Path, metrics: MetricReplies) -> list[SavedReply]:
    """A file's replies. Those with metrics go to `metrics`, and come back without their bodies."""
    replies = []
    for reply in read_replies(path):
        if reply.call in _METRIC_CALLS:
            metrics.add(reply)
            reply = reply._replace(body={})
        replies.append(reply)
    if not replies:
        raise ThermodynamoError(f"{path}: There is no reply from AWS in this file.")
    for at, reply in enumerate(replies):
        if reply.call == HEADER:
            run = reply.read(_Header).Collected
            if run.format > FORMAT:
                raise reply.mistake("A later Thermodynamo wrote this file. Upgrade to read it.")
            if (count := len(replies) - at - 1) < run.replies:
                raise replies[-1].mistake(
                    f"The file is cut off: it has {count:,} of its {run.replies:,} replies."
                )
    return replies
