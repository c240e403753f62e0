"""Plays a scenario as flows, and saves only what AWS would have shown of it."""

import json
from typing import NamedTuple

from msgspec.structs import replace

from thermodynamo.capacity.access import ACCESSES
from thermodynamo.capacity.state import burst_units
from thermodynamo.engine.metrics import names
from thermodynamo.files.collected.labels import label_of
from thermodynamo.files.collected.table import MetricName
from thermodynamo.forecast.run import forecast
from thermodynamo.quantities.durations import MINUTE_US, format_time


class Truth(NamedTuple):
    """What AWS hides, at the end, by global index or by (index, access)."""

    backlog_units: dict
    partitions: dict
    burst_units: dict


class Watcher:
    """A probe that reads the table's totals at the end of each minute."""

    def __init__(self, scenario, counts_age_minutes):
        (self.table,) = scenario.tables.values()
        self.start_us, self.minutes = scenario.start_us, scenario.duration_us // MINUTE_US
        self.times_us = [minute * MINUTE_US for minute in range(self.minutes + 1)]
        self.counted_minute = max(0, self.minutes - counts_age_minutes)
        self.points, self.totals = {}, {}

    def look(self, elapsed_us, world):
        minute, rest_us = divmod(elapsed_us, MINUTE_US)
        if rest_us:
            return False
        self.model = world.model(self.table.name)
        if minute == self.counted_minute:
            self.counts = {r.index_name: (r.items, r.size_bytes) for r in self.model.resources()}
        conflicts = sum(each.conflicts for each in world.tallies.values())
        self.count(names.CONFLICT, None, minute, round(conflicts))
        for resource in self.model.resources():
            for access in ACCESSES:
                self.read(resource, access, minute)
        return False

    def read(self, resource, access, minute):
        index, allowance = resource.index_name, resource.throughput.of(access)
        self.count(names.CONSUMED[access], index, minute, resource.lanes[access].consumed, True)
        own = {r.cause: n for r, n in resource.throttles.items() if r.access == access}
        self.count(names.THROTTLE_EVENTS[access], index, minute, sum(own.values()))
        for cause, by_access in names.EVENTS_BY_CAUSE.items():
            self.count(by_access[access], index, minute, own.get(cause, 0))
        units = allowance.provisioned or allowance.maximum
        if units and minute % 5 == 1:
            name = (names.PROVISIONED if allowance.provisioned else names.MAXIMUM)[access]
            self.points.setdefault(MetricName(name, index), {})[minute - 1] = units

    def count(self, name, index, minute, total, even_zero=False):
        metric = MetricName(name, index)
        added = round(total - self.totals.get(metric, 0))
        self.totals[metric] = total
        points = self.points.setdefault(metric, {})
        if minute and (added or even_zero):
            points[minute - 1] = added


def observe(scenario, *, counts_age_minutes=0, reasons=True, until_us=None):
    """The AWS CLI's output for a scenario's one table, as JSON lines, and the truth."""
    if until_us:
        actions = tuple(each for each in scenario.actions if each.at_us < until_us)
        scenario = replace(scenario, duration_us=until_us, actions=actions)
    scenario = replace(scenario, expectations=())
    watcher = Watcher(scenario, counts_age_minutes)
    forecast(scenario, probe=watcher)
    table, model, end_us = watcher.table, watcher.model, scenario.start_us + scenario.duration_us
    by_reason = {name for each in names.EVENTS_BY_CAUSE.values() for name in each.values()}
    results = [
        metric_result(table.name, f"m{number}", metric, points, scenario.start_us)
        for number, (metric, points) in enumerate(watcher.points.items())
        if reasons or metric.name not in by_reason
    ]
    replies = [
        {"Table": described(table, model, watcher.counts)},
        *settings_of(table, model),
        {"MetricDataResults": results},
    ]
    truth = Truth(
        {name: each.units for name, each in model.backlogs.items()},
        {each.index_name: len(each.partitions) for each in model.resources()},
        {(r.index_name, a): burst_units(r, a, end_us) for r in model.resources() for a in ACCESSES},
    )
    return "".join(json.dumps(each, separators=(",", ":")) + "\n" for each in replies), truth


def metric_result(table, query_id, metric, points, start_us):
    """One series of GetMetricData's reply, from its values by minute."""
    newest_first = sorted(points, reverse=True)
    return {
        "Id": query_id,
        "Label": label_of(table, metric, 300 if metric.name in names.LEVELS else 60),
        "Timestamps": [format_time(start_us + each * MINUTE_US) for each in newest_first],
        "Values": [points[each] for each in newest_first],
        "StatusCode": "Complete",
    }


def described(table, model, counts):
    def resource(index):
        throughput = model.governors[index].resource.throughput
        read, write = throughput.read, throughput.write
        kinds = zip(table.key_names(index), ("HASH", "RANGE"), strict=False)
        members = {
            "KeySchema": [{"AttributeName": name, "KeyType": kind} for name, kind in kinds],
            "ProvisionedThroughput": {
                "ReadCapacityUnits": read.provisioned or 0,
                "WriteCapacityUnits": write.provisioned or 0,
            },
            "WarmThroughput": {"ReadUnitsPerSecond": read.warm, "WriteUnitsPerSecond": write.warm},
            "ItemCount": counts[index][0],
            "IndexSizeBytes" if index else "TableSizeBytes": counts[index][1],
        }
        if read.maximum or write.maximum:
            members["OnDemandThroughput"] = {
                "MaxReadRequestUnits": read.maximum or -1,
                "MaxWriteRequestUnits": write.maximum or -1,
            }
        return members

    on_demand = model.base.throughput.on_demand
    attributes = sorted({name for index in table.resources for name in table.key_names(index)})
    indexes = [
        {"IndexName": name, "Projection": {"ProjectionType": each.projection}, **resource(name)}
        for name, each in table.indexes.items()
    ]
    return {
        "TableName": table.name,
        "TableArn": f"arn:aws:dynamodb:us-east-1:111122223333:table/{table.name}",
        "AttributeDefinitions": [{"AttributeName": n, "AttributeType": "S"} for n in attributes],
        **resource(None),
        "BillingModeSummary": {"BillingMode": "PAY_PER_REQUEST" if on_demand else "PROVISIONED"},
        **({"GlobalSecondaryIndexes": indexes} if indexes else {}),
    }


def settings_of(table, model):
    """The replies that give auto scaling, and point-in-time recovery if it is on."""
    targets, policies = [], []
    for index, resource in model.describe().items():
        for access, scaling in resource.scaling.items():
            kind, units = "index" if index else "table", f"{access.title()}Capacity"
            scaled = {
                "ServiceNamespace": "dynamodb",
                "ResourceId": f"table/{table.name}" + (f"/index/{index}" if index else ""),
                "ScalableDimension": f"dynamodb:{kind}:{units}Units",
            }
            targets.append(
                scaled | {"MinCapacity": scaling.minimum, "MaxCapacity": scaling.maximum}
            )
            tracking = {
                "TargetValue": scaling.target_percent,
                "PredefinedMetricSpecification": {
                    "PredefinedMetricType": f"DynamoDB{units}Utilization"
                },
            }
            policy = {"PolicyName": access, "PolicyType": "TargetTrackingScaling"}
            policies.append(
                scaled | policy | {"TargetTrackingScalingPolicyConfiguration": tracking}
            )
    yield {"ScalableTargets": targets}
    yield {"ScalingPolicies": policies}
    if table.recovery_days:
        recovery = {"PointInTimeRecoveryDescription": {"PointInTimeRecoveryStatus": "ENABLED"}}
        yield {"ContinuousBackupsDescription": recovery}
