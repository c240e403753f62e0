"""The time and memory that `profile` takes for a long recording of nearly all new keys."""

import resource
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from random import Random
from uuid import UUID

from msgspec.structs import replace

from thermodynamo import Database
from thermodynamo.engine.requests.logged import LoggedRequest
from thermodynamo.items.keys import encode_key
from thermodynamo.items.values import Item
from thermodynamo.recording.blocks import RecordedTable
from thermodynamo.recording.reader import Recording
from thermodynamo.recording.recorder import Recorder, create_recording, recording_to

_PROFILE = """
import sys
from thermodynamo.cli.main import main
main(["profile", sys.argv[1]])
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""


def _order(random: Random, time_us: int) -> Item:
    texts = {
        "pk": f"USER#{random.randrange(10**7)}",
        "sk": f"ORDER#{UUID(int=random.getrandbits(128), version=4)}",
        "status": random.choice(["paid", "sent"]),
        "created": datetime.fromtimestamp(time_us / 1e6, UTC).isoformat(),
    }
    return {name: {"S": text} for name, text in texts.items()}


def _record_examples(path: Path) -> None:
    """A put that reaches an index, a get and a query."""
    order = _order(Random(0), 0)
    pk, sk, status, created = (
        {"AttributeName": name, "KeyType": "RANGE" if n % 2 else "HASH"}
        for n, name in enumerate(order)
    )
    index = {"KeySchema": [status, created], "Projection": {"ProjectionType": "ALL"}}
    with Database() as database, recording_to(path, database._service.db):
        client = database.client()
        client.create_table(
            TableName="orders",
            BillingMode="PAY_PER_REQUEST",
            AttributeDefinitions=[{"AttributeName": n, "AttributeType": "S"} for n in order],
            KeySchema=[pk, sk],
            GlobalSecondaryIndexes=[{"IndexName": "by_status", **index}],
        )
        client.put_item(TableName="orders", Item=order)
        client.get_item(TableName="orders", Key={name: order[name] for name in ("pk", "sk")})
        client.query(
            TableName="orders",
            KeyConditionExpression="pk = :pk",
            ExpressionAttributeValues={":pk": order["pk"]},
        )


def _with_keys(request: LoggedRequest, order: Item, time_us: int) -> LoggedRequest:
    (action,) = request.actions
    row = encode_key(action.shape.schema, order).row
    entries = (replace(e, row=encode_key(e.schema, order, row).row) for e in action.index_writes)
    actions = [replace(action, row=row, index_writes=tuple(entries))]
    return replace(request, time_us=time_us, actions=actions)


def run(requests: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        _record_examples(path := Path(folder, "bench.recording"))
        tables = [each for each in Recording(path).blocks() if isinstance(each, RecordedTable)]
        examples = [pair for pair in Recording(path).requests() if pair[1].actions]
        create_recording(path)
        recorder, random = Recorder(path), Random(1)
        recorder.add_table(tables[0])
        for n in range(requests):
            origin, request = examples[n % len(examples)]
            time_us = request.time_us + 1001 * n
            recorder.add(origin, _with_keys(request, _order(random, time_us), time_us))
        recorder.close(end=True)
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        printed = subprocess.check_output([sys.executable, "-c", _PROFILE, path], text=True)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    *_, summary, peak_kb = printed.splitlines()
    print(
        f"\n{summary} It took {seconds:.1f} s of processor time and {int(peak_kb) / 1024:.0f} MB."
    )
