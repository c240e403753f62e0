"""What the tests of the in-process database share."""

import os
import socket
import subprocess
import sys


def isolate(monkeypatch):
    """No keys or region, and no socket but to loopback. Returns the addresses that were refused."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, os.devnull)
    refused = []

    def guard(original, host_of):
        def guarded(*args, **kwargs):
            if host_of(args) != "127.0.0.1":
                refused.append(host_of(args))
                raise AssertionError(f"A socket to {host_of(args)}")
            return original(*args, **kwargs)

        return guarded

    monkeypatch.setattr(socket, "getaddrinfo", guard(socket.getaddrinfo, lambda args: args[0]))
    for name in ("connect", "connect_ex"):
        original = getattr(socket.socket, name)
        monkeypatch.setattr(socket.socket, name, guard(original, lambda args: args[1][0]))
    return refused


def run_guarded(code):
    """Runs a program in a new process, which is stopped before it opens any socket."""
    guard = (
        "import os, sys\n"
        "sys.addaudithook(lambda e, _: e in ('socket.connect', 'socket.getaddrinfo') and os._exit(9))\n"
    )
    subprocess.run([sys.executable, "-c", guard + code], check=True, timeout=60)


def orders(name="orders", *, write=None, index=False, stream=False):
    """A CreateTable request."""
    units = {"ProvisionedThroughput": {"ReadCapacityUnits": 100, "WriteCapacityUnits": write}}
    by_status = {
        "IndexName": "by_status",
        "KeySchema": [{"AttributeName": "status", "KeyType": "HASH"}],
        "Projection": {"ProjectionType": "ALL"},
        **(units if write else {}),
    }
    view = {"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"}
    return {
        "TableName": name,
        "KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}],
        "AttributeDefinitions": [
            {"AttributeName": each, "AttributeType": "S"} for each in ["id", "status"][: 1 + index]
        ],
        **(units if write else {"BillingMode": "PAY_PER_REQUEST"}),
        **({"GlobalSecondaryIndexes": [by_status]} if index else {}),
        **({"StreamSpecification": view} if stream else {}),
    }


def put(client, key, table="orders", **attributes):
    typed = {k: {"S": v} if isinstance(v, str) else {"N": str(v)} for k, v in attributes.items()}
    return client.put_item(TableName=table, Item={"id": {"S": str(key)}, **typed})


def keys(event):
    return [record["dynamodb"]["Keys"]["id"]["S"] for record in event["Records"]]
