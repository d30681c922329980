import pytest

import onceward
from tests.support.server import ThreadedServer


@pytest.fixture
def server(store):
    """A server on each database."""
    with ThreadedServer(store) as running:
        yield running


@pytest.fixture
def api(server):
    """A client with every right, whose paths start at the `memory` fixture."""
    return server.client()


@pytest.fixture
def sqlite_store(sqlite_url, clock):
    with onceward.open(sqlite_url, embedder=None, clock=clock) as opened:
        yield opened


@pytest.fixture
def sqlite_server(sqlite_store):
    """For behaviour that no database has a say in."""
    with ThreadedServer(sqlite_store) as running:
        yield running


@pytest.fixture
def sqlite_api(sqlite_server):
    return sqlite_server.client()
