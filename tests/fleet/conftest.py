import pytest


@pytest.fixture
def database(postgres):
    return postgres.empty_database()


@pytest.fixture
def start_router(start_server, database):
    return lambda *options: start_server("--store", database, *options)


@pytest.fixture
def routers(start_router):
    """Two on a manual clock. The first is the leader."""
    return [start_router("--clock", "manual") for _ in range(2)]
