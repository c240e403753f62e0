"""CloudWatch's GetMetricData."""

import re
from heapq import nsmallest
from math import isfinite
from typing import Annotated, Literal

from msgspec import Meta, json
from xxhash import xxh3_64_hexdigest

from thermodynamo.api.cloudwatch.math_expressions import Formulas
from thermodynamo.api.cloudwatch.math_values import MetricWindow, TimeSeries
from thermodynamo.api.cloudwatch.shapes import (
    STATISTICS,
    InvalidNextToken,
    Metric,
    Period,
    Text,
    is_valid_period,
    read_token,
    summaries,
    window_of,
    write_token,
)
from thermodynamo.api.shapes import Response, Shape
from thermodynamo.api.times import Timestamp
from thermodynamo.engine.arns import ACCOUNT
from thermodynamo.engine.engine import Engine
from thermodynamo.items.errors import ValidationException, not_supported

_MAX_QUERIES = 500
_MAX_DATAPOINTS = 100_800
_ID = "^[a-z][a-zA-Z0-9_]*$"


class MetricStat(Shape, kw_only=True):
    metric: Metric
    period: Period
    stat: Text
    unit: Text | None = None


class MetricDataQuery(Shape, kw_only=True):
    id: Text
    metric_stat: MetricStat | None = None
    expression: Annotated[str, Meta(min_length=1, max_length=2048)] | None = None
    label: Annotated[str, Meta(max_length=4096)] | None = None
    return_data: bool | None = None
    period: Period | None = None
    account_id: Text | None = None


class GetMetricData(Shape, kw_only=True):
    metric_data_queries: list[MetricDataQuery]
    start_time: Timestamp
    end_time: Timestamp
    next_token: str | None = None
    scan_by: Literal["TimestampDescending", "TimestampAscending"] | None = None
    max_datapoints: Annotated[int, Meta(ge=1)] | None = None


def get_metric_data(db: Engine, request: GetMetricData, now_us: int) -> Response:
    _check(request)
    queries = request.metric_data_queries
    window = window_of(request.start_time, request.end_time, now_us)
    formulas = Formulas(
        window,
        {q.id: _read(db, q, q.metric_stat, window, now_us) for q in queries if q.metric_stat},
        {q.id: (q.expression, q.period) for q in queries if q.expression},
    )
    results: list[tuple[str, TimeSeries]] = []
    for query in queries:
        if query.return_data is False:
            formulas.value(query.id)  # Its errors are reported all the same.
            continue
        for line in _labelled(query, formulas.lines(query.id)):
            window.spend(len(line.points) + 200)  # Even an empty result takes room.
            results.append((query.id, line))
    return _page(request, results)


def _check(request: GetMetricData) -> None:
    queries = request.metric_data_queries
    if not queries:
        raise ValidationException("The parameter MetricDataQueries is required.")
    if len(queries) > _MAX_QUERIES:
        raise ValidationException(
            f"The collection MetricDataQueries must not have a size greater than {_MAX_QUERIES}."
        )
    if request.start_time >= request.end_time:
        raise ValidationException("The parameter EndTime must be greater than StartTime.")
    for position, query in enumerate(queries, 1):
        _check_query(query, f"MetricDataQueries.member.{position}")
    if len({query.id for query in queries}) < len(queries):
        raise ValidationException(
            "The values for parameter id in MetricDataQueries are not unique."
        )


def _check_query(query: MetricDataQuery, path: str) -> None:
    stat = query.metric_stat
    if not re.fullmatch(_ID, query.id):
        raise ValidationException(
            f"The value {query.id} for parameter {path}.Id is not matching the expected pattern "
            f"{_ID}."
        )
    if (stat is None) == (query.expression is None):
        raise ValidationException(
            f"The parameters {path}.Expression and {path}.MetricStat are mutually exclusive and "
            f"you have specified {'neither' if stat is None else 'both'}."
        )
    if not is_valid_period(stat.period if stat else query.period or 60):
        member = "MetricStat.Period" if stat else "Period"
        raise ValidationException(f"The parameter {path}.{member} must be a multiple of 60.")
    if query.account_id not in (None, ACCOUNT):
        raise not_supported(f"An account other than {ACCOUNT}")
    if stat is None:
        return
    metric = stat.metric
    for member, given in (("Namespace", metric.namespace), ("MetricName", metric.metric_name)):
        if given is None:
            raise ValidationException(
                f"The parameter {path}.MetricStat.Metric.{member} is required."
            )
    if stat.stat not in STATISTICS:
        raise ValidationException(
            f"The value {stat.stat} for parameter {path}.MetricStat.Stat is not supported by "
            f"Thermodynamo, which has {', '.join(STATISTICS)}."
        )


def _read(
    db: Engine, query: MetricDataQuery, stat: MetricStat, window: MetricWindow, now_us: int
) -> TimeSeries:
    found = summaries(db, stat.metric, stat.unit, stat.period, window, now_us)
    points = {time_s: float(STATISTICS[stat.stat](each)) for time_s, each in found.items()}
    return TimeSeries(points, stat.period, query.label or stat.metric.metric_name or "")


def _labelled(query: MetricDataQuery, value: TimeSeries | list[TimeSeries]) -> list[TimeSeries]:
    label = query.id if query.label is None else query.label
    if isinstance(value, list):
        return [line._replace(label=f"{label} {line.label}".strip()[:4096]) for line in value]
    return [value._replace(label=label) if query.expression else value]


def _page(request: GetMetricData, results: list[tuple[str, TimeSeries]]) -> Response:
    """Pages go by time, so that points which arrive between two of them shift nothing."""
    sign = 1 if request.scan_by == "TimestampAscending" else -1
    digest = xxh3_64_hexdigest(json.encode((request.metric_data_queries, sign)))
    places = [
        (sign * time_s, position)
        for position, (_, line) in enumerate(results)
        for time_s, value in line.points.items()
        if isfinite(value)
    ]
    if request.next_token:
        token = read_token(request.next_token, tuple[str, tuple[int, int]])
        if token is None or token[0] != digest:
            raise InvalidNextToken("The value of the parameter NextToken is not valid.")
        places = [place for place in places if place > token[1]]
    page = nsmallest(min(request.max_datapoints or _MAX_DATAPOINTS, _MAX_DATAPOINTS), places)
    unfinished = {place[1] for place in places if place > page[-1]}
    times: list[list[int]] = [[] for _ in results]
    for signed_s, position in page:
        times[position].append(sign * signed_s)
    described = [
        {
            "Id": query_id,
            "Label": line.label,
            "Timestamps": times[position],
            "Values": [float(line.points[time_s]) for time_s in times[position]],
            "StatusCode": "PartialData" if position in unfinished else "Complete",
        }
        for position, (query_id, line) in enumerate(results)
    ]
    response: Response = {"MetricDataResults": described, "Messages": []}
    if unfinished:
        response["NextToken"] = write_token((digest, page[-1]))
    return response
