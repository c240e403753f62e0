"""Plays scenarios that are given as dictionaries, and makes up small ones from a seed."""

import tempfile
from pathlib import Path
from random import Random

import yaml

from thermodynamo.files.scenarios import read_scenario
from thermodynamo.simulate.result import simulate


def read(document):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "scenario.yaml"
        path.write_text(yaml.safe_dump(document, sort_keys=False))
        return read_scenario(path)


def play(document, **options):
    return simulate(read(document), **options)


def series_at(result, path, seconds):
    return result.series[path][result.seconds.index(seconds)]


def event_times(result, kind):
    return [each.seconds for each in result.events if each.kind == kind]


def lagging_scenario(seed):
    """Ten minutes in which an index is written faster than it can take, for a while."""
    random = Random(seed)
    pick = random.choice
    index = {
        "key": ["ipk"],
        "read": 1,
        "write": pick([2, 4, 50, {"min": 2, "max": 50}]),
        "partitions": pick([1, 1, 3]),
    }
    high = f"{random.randint(12, 16)}/s"
    writes = {
        "table": "things",
        "operation": "put",
        "values": {"pk": "unique", "ipk": "constant" if index["write"] == 50 else "unique"},
        "retries": pick(["none", "boto3", "js-v3"]),
        "rate": pick([{"0s": "1/s", "1m": high, "4m": "1/s"}, {"ramp": {"0s": high, "6m": "0/s"}}]),
    }
    table = {"key": ["pk"], "read": 1, "write": 50, "partitions": 8, "indexes": {"by_other": index}}
    return {
        "duration": "10m",
        "model": {
            "limits.scale": 0.01,
            "burst.seconds": pick([0, 60]),
            "index.buffer_units": pick([200, 1000]),
        },
        "tables": {"things": table},
        "traffic": {"load": writes},
    }


def random_scenario(seed):
    """Ten minutes of a few thousand requests, on partitions that take 10 writes a second."""
    random = Random(seed)
    pick = random.choice
    on_demand = random.random() < 0.35

    def capacity():
        if on_demand:
            return {}
        scaled = {"min": pick([1, 3]), "max": 50}
        return {"read": pick([2, 10, 50]), "write": pick([2, 5, 10, 50, scaled])}

    def key_values():
        pools = [{"uniform": 1000}, {"uniform": 3}, {"zipf": 100}, {"weights": {"a": 8, "b": 2}}]
        return pick(["unique", "unique", "constant", *pools])

    def sort_values():
        return pick(["unique", "increasing", {"uniform": 50}])

    table = {"key": pick([["pk"], ["pk", "sk"]]), **capacity()}
    index_key = pick([None, ["ipk"], ["ipk", "isk"]])
    if index_key:
        index = {"key": index_key, "projection": pick(["all", "keys"]), **capacity()}
        table["indexes"] = {"by_other": index}

    def source(operation):
        names = table["key"][:1] if operation == "query" else table["key"]
        if operation in ("put", "update", "batch-write", "transact-write"):
            names = [*names, *(index_key or [])]
        values = {name: key_values() if name.endswith("pk") else sort_values() for name in names}
        return {
            "table": "things",
            "item_size": pick(["300B", "1KB", "2500B"]),
            "values": values,
            "retries": pick(["none", "none", "boto3", "js-v2", "boto3-legacy", "java-legacy"]),
        }

    def traffic():
        writes = ["put", "put", "put", "update", "delete", "batch-write", "transact-write"]
        operation = pick([*writes, "get", "query"])
        low, high = (f"{random.randint(*between)}/s" for between in ((1, 5), (4, 16)))
        rate = pick([high, {"0s": low, "4m": high}, {"ramp": {"0s": low, "8m": high}}])
        return {**source(operation), "operation": operation, "rate": rate}

    document = {
        "duration": "10m",
        "model": {
            "limits.scale": 0.01,
            "burst.seconds": pick([0, 60, 300]),
            "split.after": "2m",
            "index.buffer_units": pick([100, 1000]),
        },
        "tables": {"things": table},
        "traffic": {f"load{n}": traffic() for n in range(pick([1, 1, 2]))},
    }
    if random.random() < 0.2:
        document["functions"] = {
            "job": {
                **source("put"),
                "items": 1000,
                "items_per_invocation": 100,
                "timeout": pick(["30s", "60s"]),
                "invoke_next": pick(["before-writes", "after-writes"]),
                "concurrency": pick([1, 3]),
            }
        }
    return document
