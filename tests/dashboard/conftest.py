from contextlib import closing

import pytest

from tests.support.browser import browser, errors, page  # noqa: F401
from tests.support.dashboard import OPTIONS
from tests.support.requests import index, table
from tests.support.server import Server

SETTINGS = ("index.buffer_units=20", "burst.seconds=0", "quota.table_units=10000000")


@pytest.fixture(scope="module")
def _running():
    with closing(Server(*OPTIONS, *(f"--set={each}" for each in SETTINGS))) as server:
        yield server


@pytest.fixture
def server(_running):
    _running.control("POST", "reset")
    return _running


@pytest.fixture
def orders(server):
    server.call("CreateTable", **table(units=(5, 500), gsi=[index("by_status", "status", (5, 1))]))
    return server
