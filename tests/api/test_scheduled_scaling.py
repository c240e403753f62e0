"""Scheduled actions, and tags on scalable targets."""

from datetime import UTC, datetime, timedelta

import pytest
from botocore.exceptions import ClientError
from msgspec import json

from tests.support.engine import Engine
from tests.support.requests import table
from tests.support.scaling import scale, target
from tests.support.server import Refused
from thermodynamo.capacity.scaling.target_tracking import Scaler
from thermodynamo.quantities.durations import NEVER_US

DYNAMODB = {"ServiceNamespace": "dynamodb"}
HOUR = 3600


def action(name, schedule, **limits):
    return target() | {
        "ScheduledActionName": name,
        "Schedule": schedule,
        "ScalableTargetAction": limits,
    }


@pytest.fixture
def scaling(server):
    server.call("CreateTable", **table("id", (5, 5)))
    return server.client("application-autoscaling")


@pytest.fixture
def scaled(tmp_path):
    """An engine at midnight, whose table's writes scale from 5 to 100."""
    engine = Engine(folder=tmp_path)
    engine.call("CreateTable", **table("id", (5, 5)))
    engine.advance(24 * HOUR - engine.now_us / 1e6 % (24 * HOUR))
    scale(engine, 5, 100)
    yield engine
    engine.close()


def capacity_after(engine, seconds):
    engine.advance(seconds)
    return engine.state()["write"]["capacity"]


def activities(engine):
    return engine.call("DescribeScalingActivities", **DYNAMODB)["ScalingActivities"]


def test_the_three_calls(server, scaling):
    scaling.register_scalable_target(**target(), MinCapacity=5, MaxCapacity=50)
    start = datetime.now(UTC).replace(microsecond=0) + timedelta(days=1)
    given = action("sale", "rate(1 day)", MinCapacity=30) | {"StartTime": start, "Timezone": "UTC"}
    scaling.put_scheduled_action(**given)
    scaling.put_scheduled_action(**action("other", "at(2199-01-01T00:00:00)", MaxCapacity=9))
    sale, other = scaling.describe_scheduled_actions(**DYNAMODB)["ScheduledActions"]
    assert sale == sale | given
    assert sale["ScheduledActionARN"].endswith("/table/orders:scheduledActionName/sale")
    assert not {"Timezone", "StartTime", "EndTime"} & set(other)

    server.advance(25 * HOUR)
    assert server.state()["write"]["capacity"] == 30
    found = scaling.describe_scaling_activities(**DYNAMODB)["ScalingActivities"]
    assert [(each["Description"], each["Cause"]) for each in found] == [
        ("Setting write capacity units to 30.", "minimum capacity was set to 30"),
        (
            "Setting min capacity to 30 and max capacity to 50",
            "scheduled action name sale was triggered",
        ),
    ]

    scaling.put_scheduled_action(**target(), ScheduledActionName="sale", Schedule="rate(2 days)")
    listed = scaling.describe_scheduled_actions(**DYNAMODB, ScheduledActionNames=["sale"])
    del sale["StartTime"]
    assert listed["ScheduledActions"] == [sale | {"Schedule": "rate(2 days)"}]
    scaling.delete_scheduled_action(**target(), ScheduledActionName="sale")
    assert scaling.describe_scheduled_actions(**DYNAMODB)["ScheduledActions"] == [other]
    scaling.deregister_scalable_target(**target())
    assert not scaling.describe_scheduled_actions(**DYNAMODB)["ScheduledActions"]


def test_tags(scaling):
    register = scaling.register_scalable_target
    answer = register(**target(), MinCapacity=5, MaxCapacity=9, Tags={"a": "1", "b": "2"})
    arn = {"ResourceARN": answer["ScalableTargetARN"]}
    scaling.tag_resource(**arn, Tags={"b": "3", "c": ""})
    scaling.untag_resource(**arn, TagKeys=["a", "absent"])
    register(**target(), MaxCapacity=20)
    for call, request, message in [
        (scaling.tag_resource, arn | {"Tags": {f"k{n}": "" for n in range(49)}}, "TooManyTags"),
        (scaling.tag_resource, arn | {"Tags": {"aws:x": ""}}, "reserved"),
        (register, target() | {"Tags": {"d": ""}}, "already exists"),
        (scaling.list_tags_for_resource, {"ResourceARN": "arn:none"}, "ResourceNotFound"),
    ]:
        with pytest.raises(ClientError, match=message):
            call(**request)
    assert scaling.list_tags_for_resource(**arn)["Tags"] == {"b": "3", "c": ""}


def test_an_idle_table_follows_its_schedule_through_restarts_and_a_month(scaled):
    scaled.call("PutScheduledAction", **action("up", "cron(0 8 * * ? *)", MinCapacity=80))
    scaled.call("PutScheduledAction", **action("down", "cron(0 20 * * ? *)", MinCapacity=5))
    scaled.restart()
    assert capacity_after(scaled, 8 * HOUR + 29) == 5
    scaled.restart()
    assert capacity_after(scaled, 1) == 80
    assert capacity_after(scaled, 13 * HOUR) == 5
    assert capacity_after(scaled, (29 * 24 + 12) * HOUR) == 80
    assert {each["StatusCode"] for each in activities(scaled)} == {"Successful"}
    governor = scaled.db.catalog.tables["orders"].model.governors[None]
    assert governor.due_us - scaled.now_us == (11 * HOUR - 30) * 1_000_000  # Asleep until 20:00.


def test_suspension_skips_runs_and_a_crossed_range_fails(scaled):
    def suspend(state):
        states = {"ScheduledScalingSuspended": state}
        scaled.call("RegisterScalableTarget", **target(), SuspendedState=states)

    scaled.call("PutScheduledAction", **action("up", "cron(0 8 * * ? *)", MinCapacity=80))
    scaled.call("PutScheduledAction", **action("high", "cron(0 9 * * ? *)", MinCapacity=101))
    suspend(True)
    scaled.advance(12 * HOUR)
    suspend(False)
    assert (capacity_after(scaled, HOUR), activities(scaled)) == (5, [])
    assert capacity_after(scaled, 24 * HOUR) == 80
    assert [each["StatusCode"] for each in activities(scaled)] == ["Failed", *["Successful"] * 2]


@pytest.mark.parametrize(("members", "message"), [
    (target("Read"), "No scalable target"),
    ({"Schedule": None}, "must be like"),
    ({"Timezone": "Mars/Olympus"}, "no time zone"),
    ({"ScheduledActionName": "a/b"}, "name has"),
    ({"ScalableTargetAction": {}}, "needs a minimum"),
    ({"ScalableTargetAction": {"MinCapacity": 0}}, "less than 1"),
    ({"ScalableTargetAction": {"MinCapacity": 10**6}}, "quota"),
    ({"ScalableTargetAction": {"MinCapacity": 2, "MaxCapacity": 1}}, "less than minimum"),
    ({"StartTime": 2e9, "EndTime": 1e9}, "after its start"),
])  # fmt: skip
def test_errors(scaled, members, message):
    with pytest.raises(Refused, match=message):
        scaled.call("PutScheduledAction", **action("a", "rate(1 day)", MinCapacity=9) | members)


def test_a_target_stored_before_there_were_schedules_reads():
    scaler = json.decode(b'{"minimum": 1, "maximum": 9, "activities": []}', type=Scaler)
    assert (scaler.schedules, scaler.scheduled_us, scaler.tags) == ((), NEVER_US, {})
