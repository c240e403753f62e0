"""A server with a throttled table, and a way in to it that can deny, throttle and page calls."""

import json
import re
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import cbor2
import pytest

from tests.support.server import Server

UNITS = {"ReadCapacityUnits": 5, "WriteCapacityUnits": 5}
WRITES = {
    "ServiceNamespace": "dynamodb",
    "ResourceId": "table/orders/index/by_status",
    "ScalableDimension": "dynamodb:index:WriteCapacityUnits",
}


@pytest.fixture(scope="package")
def incident():
    """Three minutes of too many writes to one key, 100 days ahead of this machine's clock."""
    with closing(Server("--in-memory", "--clock", "manual")) as server:
        server.advance(100 * 86400)
        server.call(
            "CreateTable",
            TableName="orders",
            KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
            AttributeDefinitions=[
                {"AttributeName": n, "AttributeType": "S"} for n in ("id", "status")
            ],
            ProvisionedThroughput=UNITS,
            GlobalSecondaryIndexes=[
                {
                    "IndexName": "by_status",
                    "KeySchema": [{"AttributeName": "status", "KeyType": "HASH"}],
                    "Projection": {"ProjectionType": "KEYS_ONLY"},
                    "ProvisionedThroughput": UNITS,
                }
            ],
        )
        table = {"TableName": "orders"}
        ttl = {"Enabled": True, "AttributeName": "expires"}
        server.call("UpdateTimeToLive", **table, TimeToLiveSpecification=ttl)
        recovery = {"PointInTimeRecoveryEnabled": True, "RecoveryPeriodInDays": 7}
        server.call("UpdateContinuousBackups", **table, PointInTimeRecoverySpecification=recovery)
        server.call("UpdateContributorInsights", **table, ContributorInsightsAction="ENABLE")
        server.call("RegisterScalableTarget", **WRITES, MinCapacity=8, MaxCapacity=90)
        metric = {"PredefinedMetricType": "DynamoDBWriteCapacityUtilization"}
        server.call(
            "PutScalingPolicy",
            **WRITES,
            PolicyName="tracking",
            PolicyType="TargetTrackingScaling",
            TargetTrackingScalingPolicyConfiguration={
                "TargetValue": 60,
                "PredefinedMetricSpecification": metric,
            },
        )
        server.call(
            "PutScheduledAction",
            **WRITES,
            ScheduledActionName="sale",
            Schedule="cron(0 8 1 1 ? *)",
            StartTime=4_000_000_000,
            ScalableTargetAction={"MinCapacity": 50},
        )
        server.advance(600)
        item = {"id": {"S": "ann@example.com"}, "status": {"S": "new"}, "pad": {"S": "x" * 102_000}}
        body = json.dumps({**table, "Item": item})
        statuses = []
        for _ in range(3):
            for _ in range(25):
                target = {"X-Amz-Target": "DynamoDB_20120810.PutItem"}
                statuses.append(server.http("POST", "/", body, target)[0].status)
            server.advance(60)
        server.written, server.throttled = statuses.count(200), statuses.count(400)
        yield server


class Gate(BaseHTTPRequestHandler):
    def do_POST(self):
        gate, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        operation = re.split("[./]", self.headers["X-Amz-Target"] or self.path)[-1]
        gate.calls.append(operation)
        codec = json if self.headers["X-Amz-Target"] else cbor2

        def encoded(value):
            return json.dumps(value).encode() if codec is json else cbor2.dumps(value)

        status, headers = 400, [("smithy-protocol", "rpc-v2-cbor")]
        if errors := gate.errors.get(operation):
            answer = encoded({"__type": errors.pop(), "message": "Not now."})
        else:
            if operation == "GetMetricData" and gate.page_points:
                body = encoded(codec.loads(body) | {"MaxDatapoints": gate.page_points})
            sent = {k: v for k, v in self.headers.items() if k != "Content-Length"}
            response, answer = gate.behind.http("POST", self.path, body, sent)
            status = response.status
            headers = [each for each in response.getheaders() if each[0] != "Content-Length"]
        self.send_response_only(status)
        for name, value in (*headers, ("Content-Length", len(answer))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer)


@pytest.fixture
def gate(incident):
    """Passes calls on to the server and lists them. `errors` are given first, by operation."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Gate) as gate:
        gate.behind, gate.calls, gate.errors, gate.page_points = incident, [], {}, None
        gate.url = f"http://127.0.0.1:{gate.server_port}"
        Thread(target=gate.serve_forever, args=(0.01,)).start()
        yield gate
        gate.shutdown()
