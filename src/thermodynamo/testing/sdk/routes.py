"""Decides where each of an SDK client's calls goes: to a database, to moto, or to the network."""

from enum import Enum, auto
from typing import Any

from thermodynamo.errors import ThermodynamoError
from thermodynamo.testing import routing
from thermodynamo.testing.local_service import LocalService
from thermodynamo.testing.other_services import moto_bridge, rules

# A name that can never resolve (RFC 6761), and that moto does not take for one of AWS's.
HOST = "thermodynamo.invalid"
URL = f"http://{HOST}"

_TABLE_SERVICES = ("dynamodb", "dynamodbstreams")
_NAMESPACES = ("AWS/DynamoDB", "Thermodynamo")
_METRIC_READS = {"GetMetricData", "GetMetricStatistics", "ListMetrics"}


class Elsewhere(Enum):
    """Where a call goes that no database answers."""

    MOTO = auto()
    OUT = auto()
    NOWHERE = auto()  # It is for AWS, from what a finished test left. A stub may yet answer it.


def route_call(client: Any, operation: str, params: dict[str, Any]) -> LocalService | Elsewhere:
    """Where a call goes, decided before signing. It notes on the endpoint what retries need."""
    endpoint = client._endpoint
    if "made_in_test" not in vars(endpoint):
        endpoint.aimed_elsewhere = rules.aimed_elsewhere(client)
        endpoint.made_in_test = "test_session" in vars(client)
        endpoint.service_name = client.meta.service_model.service_name
    return _route(endpoint, endpoint.host, _is_about_tables(endpoint, operation, params))


def route_request(endpoint: Any, url: str) -> LocalService | Elsewhere:
    """Where one attempt at a request goes. It raises if the client has outlived its test."""
    vars(endpoint).setdefault("service_name", endpoint._endpoint_prefix)
    addressed_to_us = url.partition("://")[2].startswith(HOST)
    place = _route(endpoint, url, addressed_to_us or endpoint.service_name in _TABLE_SERVICES)
    # A call that was addressed to us and is now to go out has outlasted its test too.
    if place is Elsewhere.NOWHERE or (place is Elsewhere.OUT and addressed_to_us):
        raise ThermodynamoError(
            "This client, its session or its thread belongs to a test that is over, so its call "
            "was not sent to AWS. Use it under the dynamo fixture or thermodynamo.intercept(), or "
            "make a new one."
        )
    return place


def _route(endpoint: Any, url: str, about_tables: bool) -> LocalService | Elsewhere:
    place: LocalService | Elsewhere | None = routing.bound_to(endpoint)
    if place is None:
        place = routing.current()
        outlived_test = place is None and (
            vars(endpoint).get("made_in_test") or routing.in_tests_thread()
        )
        if outlived_test and not _stays_off_aws(endpoint, url):
            place = Elsewhere.NOWHERE
        elif place is None or rules.passes_through(endpoint.service_name, url):
            place = Elsewhere.OUT
        elif not about_tables:
            place = Elsewhere.OUT if _stays_off_aws(endpoint, url) else Elsewhere.MOTO
    routing.answer_with(None if isinstance(place, Elsewhere) else place)
    return place


def _stays_off_aws(endpoint: Any, url: str) -> bool:
    # The request's own address counts too: a redirect or an event handler may have changed it.
    return vars(endpoint).get("aimed_elsewhere", True) and not rules.is_aws(url)


def _is_about_tables(endpoint: Any, operation: str, params: dict[str, Any]) -> bool:
    if endpoint.service_name == "cloudwatch" and operation == "DescribeInsightRules":
        return not moto_bridge.is_running()  # Then there are no rules but the tables'.
    if endpoint.service_name == "cloudwatch" and operation == "GetInsightRuleReport":
        return str(params.get("RuleName")).startswith("DynamoDBContributorInsights-")
    if endpoint.service_name == "cloudwatch":
        return operation in _METRIC_READS and (
            not moto_bridge.is_running()  # Then it has no metrics.
            or any(repr(namespace) in repr(params) for namespace in _NAMESPACES)
        )
    if endpoint.service_name == "application-autoscaling":
        return bool(params.get("ServiceNamespace", "dynamodb") == "dynamodb")
    return endpoint.service_name in _TABLE_SERVICES
