"""The pytest plugin. Every run of pytest loads it, so it imports nothing of ours until used."""

import os
import sys
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from thermodynamo.testing.database import Database

_ENDPOINT_VARIABLES = ("DYNAMODB", "DYNAMODB_STREAMS", "CLOUDWATCH", "APPLICATION_AUTO_SCALING")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "dynamo(settings, capacity, tables, variables, passthrough, config): "
        "run on a Thermodynamo database",
    )


@pytest.fixture(autouse=True)
def _thermodynamo_first(request: pytest.FixtureRequest) -> None:
    """Starts the database before all other fixtures, which might otherwise call AWS."""
    if "_thermodynamo" in request.fixturenames or request.node.get_closest_marker("dynamo"):
        request.getfixturevalue("_thermodynamo")


@pytest.fixture
def _thermodynamo(request: pytest.FixtureRequest) -> Iterator["Database"]:
    """The test's database, under a private name, since a project may define its own `dynamo`."""
    from thermodynamo.errors import ThermodynamoError
    from thermodynamo.testing.interception import for_fixture

    options: dict[str, Any] = {"settings": {}, "variables": {}, "tables": []}
    for marker in reversed(list(request.node.iter_markers("dynamo"))):
        if marker.args:
            raise ThermodynamoError("The dynamo marker takes keywords, such as settings={...}.")
        given = dict(marker.kwargs)
        for name in ("settings", "variables"):
            options[name].update(given.pop(name, None) or {})
        tables = given.pop("tables", ())
        listed = [tables] if isinstance(tables, str | os.PathLike) else tables
        # The first template to name a table makes it, so the nearest marker's go first.
        options["tables"][:0] = [request.config.rootpath / path for path in listed]
        options |= given
    with for_fixture(options) as db:
        yield db


@pytest.fixture
def dynamo(_thermodynamo: "Database") -> "Database":
    """A fresh DynamoDB on a virtual clock, which every boto3 client reaches with no socket."""
    return _thermodynamo


@pytest.fixture
def dynamo_endpoint(_thermodynamo: "Database") -> Iterator[str]:
    """The URL of the test's database. The environment points other processes' SDKs at it."""
    from thermodynamo.engine.arns import REGION
    from thermodynamo.testing.other_services import keys, rules

    url = _thermodynamo.serve()
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or REGION
    # Not the `monkeypatch` fixture, which may outlast the interception and put its fake keys back.
    monkeypatch = pytest.MonkeyPatch()
    for name, value in {
        **{f"AWS_ENDPOINT_URL_{service}": url for service in _ENDPOINT_VARIABLES},
        "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "false",
        "AWS_ACCESS_KEY_ID": keys.KEY,
        "AWS_SECRET_ACCESS_KEY": keys.KEY,
        "AWS_REGION": region,
        "AWS_DEFAULT_REGION": region,
    }.items():
        monkeypatch.setenv(name, value)
    if "AWS_ENDPOINT_URL" not in os.environ and not any(
        each.services or each.urls for each in rules.in_force
    ):
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)  # Other services are refused there.
    monkeypatch.delenv("AWS_SESSION_TOKEN", raising=False)
    yield url
    monkeypatch.undo()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
    report = (yield).get_result()
    interception = sys.modules.get("thermodynamo.testing.interception")
    if interception is None or not report.failed:
        return
    notes = getattr(call.excinfo and call.excinfo.value, "__notes__", ())
    if any(str(note).startswith(interception.REPORT_NOTE) for note in notes):
        return
    if text := interception.current_report():
        if hasattr(report.longrepr, "addsection"):  # Unlike the report's, --show-capture keeps it.
            report.longrepr.addsection("Thermodynamo", text)
        else:
            report.sections.append(("Thermodynamo", text))
