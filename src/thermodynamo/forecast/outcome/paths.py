"""The name of every number that a run follows over time, and that `expect` can ask about."""

from thermodynamo.capacity.reasons import REASONS
from thermodynamo.forecast.workload.scenario import Scenario

TRAFFIC = ("offered", "accepted", "throttled", "failed", "timed_out", "conflicts")
LOAD = ("remaining", "finish_seconds")
FUNCTION = (
    "invocations",
    "retries",
    "offered",
    "accepted",
    "throttled",
    "failed",
    "errors",
    "deferred",
    "dropped",
    "waiting",
    "concurrency",
    "peak_concurrency",
)
CONSUMER = (
    "records",
    "processed",
    "waiting",
    "lost",
    "invocations",
    "shards",
    "iterator_age_seconds",
    "peak_iterator_age_seconds",
)
LANE = ("capacity", "burst", "consumed", "throttled")
BACKLOG = ("entries", "units", "lag_seconds", "drain_per_second", "eta_seconds", "blocking_writes")
COST = ("total", "dynamodb", "lambda")


def resource_path(table: str, index: str | None = None) -> str:
    return f"tables/{table}" + (f"/indexes/{index}" if index else "")


def series_paths(scenario: Scenario) -> list[str]:
    paths = [f"traffic/{name}/{each}" for name in scenario.traffic for each in TRAFFIC]
    loads = (name for name, each in scenario.traffic.items() if each.total_items)
    paths += [f"traffic/{name}/{each}" for name in loads for each in LOAD]
    paths += [f"functions/{name}/{each}" for name in scenario.functions for each in FUNCTION]
    paths += [f"consumers/{name}/{each}" for name in scenario.consumers for each in CONSUMER]
    lanes = [f"{access}/{each}" for access in ("read", "write") for each in LANE]
    common = ["items", "bytes", "partitions", *lanes]
    for name, table in scenario.tables.items():
        throttles = [f"throttles/{each}" for each in REASONS]
        paths += [f"tables/{name}/{each}" for each in common + throttles]
        of_index = common + [f"throttles/{each}" for each in REASONS if each.of_index]
        of_index += ["backfilling", *(f"backlog/{each}" for each in BACKLOG)]
        for index in table.indexes.values():
            if not index.local:
                paths += [f"tables/{name}/indexes/{index.name}/{each}" for each in of_index]
    return paths + [f"cost_usd/{each}" for each in COST]
