"""CloudWatch and Prometheus, as their own clients read them."""

import json
import subprocess
from contextlib import closing
from datetime import datetime, timedelta

import botocore.session
import pytest
from botocore.exceptions import ClientError
from prometheus_client.parser import text_string_to_metric_families

from tests.support.programs import require
from tests.support.requests import index, item, table
from tests.support.server import Server
from thermodynamo.wire.metrics.prometheus import MAX_SHOWN

ORDERS = [{"Name": "TableName", "Value": "orders"}]
BY_STATUS = [*ORDERS, {"Name": "GlobalSecondaryIndexName", "Value": "by_status"}]
WRITES = {"Namespace": "AWS/DynamoDB", "MetricName": "ConsumedWriteCapacityUnits"}
MINUTE = timedelta(minutes=1)


@pytest.fixture(scope="module")
def written():
    """A server, the time of three minutes of writes, and the units that the writer was told of."""
    with closing(Server("--in-memory", "--clock", "manual")) as server:
        server.advance(60 - datetime.fromisoformat(server.advance(0)["now"]).second)
        start = datetime.fromisoformat(server.advance(0)["now"])
        server.call("CreateTable", **table(gsi=[index("by_status", "status", None, "KEYS_ONLY")]))
        told = []
        for count in (3, 0, 5):
            used = [
                server.client().put_item(
                    TableName="orders",
                    Item=item(id=f"{count}-{n}", status="NEW", pad="x" * 1500 * n),
                    ReturnConsumedCapacity="INDEXES",
                )["ConsumedCapacity"]
                for n in range(count)
            ]
            of_table = sum(each["Table"]["CapacityUnits"] for each in used)
            told.append((of_table, sum(each["CapacityUnits"] for each in used) - of_table))
            server.advance(60)
        yield server, {"StartTime": start, "EndTime": start + 3 * MINUTE}, told


@pytest.fixture(scope="module", params=["json", "query", "smithy-rpc-v2-cbor"])
def cloudwatch(request, written):
    session = botocore.session.Session()
    model = session.get_component("data_loader").load_service_model("cloudwatch", "service-2")
    model["metadata"].update(protocol=request.param, protocols=[request.param])
    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
    with closing(session.create_client("cloudwatch", endpoint_url=written[0].url, **keys)) as made:
        assert made.meta.service_model.resolved_protocol == request.param
        yield made


def sums(query_id, dimensions=ORDERS, **members):
    stat = {"Metric": {**WRITES, "Dimensions": dimensions}, "Period": 60, "Stat": "Sum"}
    return {"Id": query_id, "MetricStat": stat, **members}


def test_sums_equal_what_the_writer_was_told(cloudwatch, written):
    _, span, told = written
    for column, dimensions in enumerate((ORDERS, BY_STATUS)):
        points = cloudwatch.get_metric_statistics(
            **WRITES, **span, Dimensions=dimensions, Period=60, Statistics=["Sum", "SampleCount"]
        )["Datapoints"]
        assert [each["Sum"] for each in points] == [each[column] for each in told]
        assert [each["SampleCount"] for each in points] == [3, 1, 5]
        assert points[2]["Timestamp"] == span["StartTime"] + 2 * MINUTE


def test_math_comes_in_pages(cloudwatch, written):
    _, span, told = written
    label = '<b>"a" & é\n</b>'
    queries = [
        sums("m1", ReturnData=False),
        sums("m2", BY_STATUS, ReturnData=False),
        {"Id": "e", "Expression": "SUM(METRICS()) / PERIOD(m1)", "Label": label},
    ]
    pages = cloudwatch.get_paginator("get_metric_data").paginate(
        **span, MetricDataQueries=queries, PaginationConfig={"PageSize": 2}
    )
    first, second = (result for page in pages for result in page["MetricDataResults"])
    assert first["Values"] + second["Values"] == [sum(each) / 60 for each in reversed(told)]
    assert (first["StatusCode"], second["StatusCode"]) == ("PartialData", "Complete")
    assert (second["Label"], second["Timestamps"]) == (label, [span["StartTime"]])


def test_metrics_are_listed(cloudwatch):
    listed = cloudwatch.list_metrics(**WRITES, Dimensions=[])["Metrics"]
    assert [each["Dimensions"] for each in listed] == [ORDERS, BY_STATUS]
    ours = cloudwatch.list_metrics(Namespace="Thermodynamo", Dimensions=BY_STATUS)["Metrics"]
    assert {"IndexLag", "PartitionCount"} <= {each["MetricName"] for each in ours}


def test_errors_have_their_aws_codes(cloudwatch, written):
    span, errors = written[1], cloudwatch.exceptions
    asked = {**WRITES, **span, "Period": 60, "Statistics": ["Sum"]}
    with pytest.raises(errors.InvalidParameterValueException, match="multiple of 60"):
        cloudwatch.get_metric_statistics(**asked | {"Period": 61})
    with pytest.raises(errors.InvalidParameterCombinationException, match="1,440"):
        cloudwatch.get_metric_statistics(**asked | {"EndTime": span["EndTime"] + 1440 * MINUTE})
    with pytest.raises(errors.InvalidNextToken):
        cloudwatch.get_metric_data(**span, MetricDataQueries=[sums("m")], NextToken="é")
    with pytest.raises(ClientError, match=r"\(ValidationError\).*SEARCH is not supported"):
        cloudwatch.get_metric_data(
            **span, MetricDataQueries=[{"Id": "e", "Expression": "SEARCH()"}]
        )
    with pytest.raises(ClientError, match=r"\(InvalidAction\)"):
        cloudwatch.describe_alarms()


def test_the_aws_cli_reads_the_same_sum(written):
    server, span, told = written
    asked = {**WRITES, **span, "Dimensions": ORDERS, "Period": 180, "Statistics": ["Sum"]}
    command = [require("aws", "sudo apt-get install awscli"), "--endpoint-url", server.url]
    command += ["cloudwatch", "get-metric-statistics", "--output", "json", "--cli-input-json"]
    printed = subprocess.check_output([*command, json.dumps(asked, default=datetime.isoformat)])
    assert json.loads(printed)["Datapoints"][0]["Sum"] == sum(each[0] for each in told)


def scrape(server):
    page = server.http("GET", "/metrics")[1].decode()
    assert page.replace("\n", "").isprintable()
    return [each for family in text_string_to_metric_families(page) for each in family.samples]


def test_prometheus_keeps_keys_as_text_and_its_series_bounded(start_server):
    server = start_server("--in-memory", "--clock", "manual")
    key = '"} 1\n\\n\x1b[2J<b>[red]\x7f\u202e'
    server.call("CreateTable", **table(gsi=[index("by_blob", "blob:B")]))
    server.client().put_item(TableName="orders", Item=item(id=key, blob=b"\x00\xff"))
    for n in range(MAX_SHOWN):
        server.call("CreateTable", **table(name=f"idle{n}"))
    samples = scrape(server)
    keys = [json.loads(each.labels["key"]) for each in samples if "key" in each.labels]
    assert keys == [{"id": key}, {"blob": "AP8="}]
    assert (
        len(
            {
                (each.labels.get("table"), each.labels.get("index"))
                for each in samples
                if "index" in each.labels
            }
        )
        == MAX_SHOWN
    )
    assert sum(each.value for each in samples if "consumed_units" in each.name) == 2
    pages = (
        server.client("cloudwatch").get_paginator("list_metrics").paginate(Namespace="AWS/DynamoDB")
    )
    listed = [json.dumps(each) for page in pages for each in page["Metrics"]]
    assert len(set(listed)) == len(listed) == 2 * (MAX_SHOWN + 2) + 1


CBOR = "/service/GraniteServiceVersion20100801/operation/GetMetricData"
FORM = "Version=2010-08-01&Action=GetMetricData&"


@pytest.mark.parametrize(
    ("path", "body"),
    [
        *(
            (CBOR, each)
            for each in (
                b"\xff",
                b"\xa1",
                b"\x81" * 999,
                b"\xd8\x1c\x81\xd8\x1d\x00",
                b"\xa1\x01\xf7",
                b"\xc1\xfb" + b"\x7f" * 8,
            )
        ),
        *(
            ("/", FORM + each)
            for each in (
                "StartTime=soon",
                "a=1&a.b=2",
                "a=%ff",
                "a." * 9999,
                "member.1=x",
                "ScanBy=%00",
                "StartTime=0001-01-01T00:00%2B10:00",
            )
        ),
    ],
    ids=lambda each: repr(each[-20:]),
)
def test_a_malformed_request_is_the_senders_fault(written, path, body):
    assert written[0].http("POST", path, body)[0].status == 400
