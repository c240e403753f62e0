"""Every call that `collect` makes. The IAM policy and the `aws` commands come from these too."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from thermodynamo.collect.window import CollectionWindow, MetricSpan
from thermodynamo.engine.metrics import names
from thermodynamo.files.collected.labels import USABLE_STATISTICS, label_of, wanted_metrics
from thermodynamo.files.collected.table import MetricName
from thermodynamo.quantities.durations import format_time

_SCALING = "application-autoscaling"
# Each operation's service, by the name that boto3, the AWS CLI and IAM all give it.
SERVICES = {
    "DescribeTable": "dynamodb",
    "DescribeTimeToLive": "dynamodb",
    "DescribeContinuousBackups": "dynamodb",
    "DescribeContributorInsights": "dynamodb",
    "DescribeScalableTargets": _SCALING,
    "DescribeScalingPolicies": _SCALING,
    "DescribeScheduledActions": _SCALING,
    "DescribeScalingActivities": _SCALING,
    "GetMetricData": "cloudwatch",
    "GetInsightRuleReport": "cloudwatch",
}
_KEYS_REPORTED = 10


class AwsCall(NamedTuple):
    operation: str
    parameters: dict[str, Any]

    @property
    def service(self) -> str:
        return SERVICES[self.operation]


def describe_table(table: str) -> AwsCall:
    return AwsCall("DescribeTable", {"TableName": table})


def settings_and_metrics(
    table: str, indexes: Sequence[str], window: CollectionWindow
) -> Iterator[AwsCall]:
    """The calls for TTL, backups, auto scaling and metrics, given the global indexes' names."""
    yield AwsCall("DescribeTimeToLive", {"TableName": table})
    yield AwsCall("DescribeContinuousBackups", {"TableName": table})
    resources = [f"table/{table}", *(f"table/{table}/index/{index}" for index in indexes)]
    namespace = {"ServiceNamespace": "dynamodb"}
    yield AwsCall("DescribeScalableTargets", {**namespace, "ResourceIds": resources})
    for what in ("ScalingPolicies", "ScheduledActions", "ScalingActivities"):
        for resource in resources:
            yield AwsCall(f"Describe{what}", {**namespace, "ResourceId": resource})
    metrics = list(wanted_metrics(indexes))
    for span in window.metric_spans():
        for index in (None, *indexes):
            own = [metric for metric in metrics if metric.index == index]
            queries = [_query(f"m{at}", table, each, span.period_s) for at, each in enumerate(own)]
            yield AwsCall("GetMetricData", {**_times(span), "MetricDataQueries": queries})


def describe_insights(table: str, index: str | None) -> AwsCall:
    owner = {"TableName": table} | ({"IndexName": index} if index else {})
    return AwsCall("DescribeContributorInsights", owner)


def key_report(rule: str, span: MetricSpan) -> AwsCall:
    options = {"Period": span.period_s, "MaxContributorCount": _KEYS_REPORTED}
    return AwsCall("GetInsightRuleReport", {"RuleName": rule, **_times(span), **options})


def _times(span: MetricSpan) -> dict[str, str]:
    return {"StartTime": format_time(span.start_us), "EndTime": format_time(span.end_us)}


def _query(id_: str, table: str, metric: MetricName, period_s: int) -> dict[str, Any]:
    given = zip(names.DIMENSIONS, (table, metric.index, metric.operation), strict=True)
    dimensions = [{"Name": name, "Value": value} for name, value in given if value]
    return {
        "Id": id_,
        "Label": label_of(table, metric, period_s),
        "MetricStat": {
            "Metric": {"Namespace": names.AWS, "MetricName": metric.name, "Dimensions": dimensions},
            "Period": period_s,
            "Stat": USABLE_STATISTICS[metric.name][0],
        },
    }


def iam_policy(table: str, region: str | None) -> dict[str, Any]:
    """The least that allows these calls. IAM can't narrow metrics or auto scaling to one table."""
    partitions = {"cn-": "aws-cn", "us-gov-": "aws-us-gov"}
    partition = next((p for at, p in partitions.items() if (region or "").startswith(at)), "aws")

    def arn(service: str, resource: str) -> str:
        return f"arn:{partition}:{service}:{region or '*'}:*:{resource}"

    actions: dict[tuple[str, ...], list[str]] = {}
    for operation, service in SERVICES.items():
        resources: tuple[str, ...] = ("*",)
        if service == "dynamodb":
            resources = (arn(service, f"table/{table}"), arn(service, f"table/{table}/index/*"))
        elif operation == "GetInsightRuleReport":
            resources = (arn(service, f"insight-rule/DynamoDBContributorInsights-???-{table}-*"),)
        actions.setdefault(resources, []).append(f"{service}:{operation}")
    statements = [
        {"Effect": "Allow", "Action": allowed, "Resource": list(resources)}
        for resources, allowed in actions.items()
    ]
    return {"Version": "2012-10-17", "Statement": statements}
