"""Writes to a table of 1,000 write units, whose index has 5, until writes are refused."""

import os
import urllib.request

import boto3
from botocore.config import Config

endpoint = os.environ.get("THERMODYNAMO_ENDPOINT", "http://127.0.0.1:8000")
dynamodb = boto3.Session("any", "any", region_name="us-east-1").client(
    "dynamodb", endpoint_url=endpoint, config=Config(retries={"total_max_attempts": 1})
)
dynamodb.create_table(
    TableName="orders",
    AttributeDefinitions=[{"AttributeName": n, "AttributeType": "S"} for n in ("id", "status")],
    KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
    ProvisionedThroughput={"ReadCapacityUnits": 100, "WriteCapacityUnits": 1000},
    GlobalSecondaryIndexes=[
        {
            "IndexName": "by_status",
            "KeySchema": [{"AttributeName": "status", "KeyType": "HASH"}],
            "Projection": {"ProjectionType": "ALL"},
            "ProvisionedThroughput": {"ReadCapacityUnits": 5, "WriteCapacityUnits": 5},
        }
    ],
)

try:
    for n in range(5000):  # 10 units each, 50 a second: half of what the table can take.
        order = {"id": {"S": f"order-{n}"}, "status": {"S": "NEW"}, "note": {"S": "x" * 10_000}}
        dynamodb.put_item(TableName="orders", Item=order)
        if n % 50 == 49:  # Move the server's clock, rather than wait.
            urllib.request.urlopen(f"{endpoint}/_thermo/clock/advance", b'{"seconds": 1}').close()
except dynamodb.exceptions.ProvisionedThroughputExceededException as error:
    print(f"Write {n} was throttled:", error.response["ThrottlingReasons"][0]["reason"])

first = dynamodb.get_item(TableName="orders", Key={"id": {"S": "order-0"}})
print("Reads still work:", first["Item"]["id"]["S"])
