"""The keys that say who sends some traffic: SDK clients, or the workers of a load."""

from math import ceil

from msgspec.structs import replace

from thermodynamo.capacity.settings import Settings
from thermodynamo.files.yaml_fields import Fields
from thermodynamo.forecast.workload import limits
from thermodynamo.forecast.workload.rates import Rate
from thermodynamo.forecast.workload.scenario import Operation, Traffic

CALLER_KEYS = ("clients", "items", "workers")


def read_resends(fields: Fields, operation: Operation) -> bool:
    """Whether unprocessed items are resent. By default they are where a total must be reached."""
    if "unprocessed" not in fields:
        return "items" in fields
    if not operation.startswith("batch"):
        raise fields["unprocessed"].mistake("Only a batch leaves `unprocessed` items.")
    return fields["unprocessed"].choice("unprocessed", ("resend", "drop")) == "resend"


def with_callers(traffic: Traffic, fields: Fields, settings: Settings) -> Traffic:
    """A load with no `rate` is given the most that its workers can do."""
    if "items" not in fields:
        if "workers" in fields:
            raise fields["workers"].mistake("Only a load has `workers`: say how many `items`.")
        clients = fields.read("clients", lambda n: n.whole(1, limits.CLIENTS), 1)
        return replace(traffic, clients=clients)
    for key in ("clients", "timeout"):
        if key in fields:
            raise fields[key].mistake(
                f"A load of `items` takes no `{key}`: its workers go on until they are done."
            )
    fastest = max((rate for _, rate in traffic.rate.points), default=0)
    enough = min(max(1, ceil(fastest / traffic.top_speed(settings))), limits.WORKERS)
    load = replace(
        traffic,
        total_items=fields["items"].whole(1, limits.DISTINCT_VALUES),
        workers=fields.read("workers", lambda n: n.whole(1, limits.WORKERS), enough),
    )
    return load if "rate" in fields else replace(load, rate=unpaced_rate(load, settings))


def unpaced_rate(load: Traffic, settings: Settings) -> Rate:
    return Rate.steps([(0, load.top_speed(settings))])


def callers_document(traffic: Traffic) -> dict[str, int]:
    """What `with_callers` reads back."""
    if traffic.total_items:
        return {"items": traffic.total_items, "workers": traffic.workers}
    return {"clients": traffic.clients} if traffic.clients > 1 else {}
