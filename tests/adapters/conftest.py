import pytest

from onceward.internal import ledger_of
from onceward.storage.migrate import memory_tables
from onceward.testing import FaultyService
from tests.support.frameworks import Billing


@pytest.fixture
def service():
    with FaultyService() as running:
        yield running


@pytest.fixture
def billing(service):
    return Billing(service.url)


@pytest.fixture
def copies():
    """How many times some text stands in the rows of a memory."""

    def count(memory, text):
        with ledger_of(memory).read() as tx:
            tables = (table for table in memory_tables() if table != "ow_segments")
            return sum(str(tx.rows(f"SELECT * FROM {table}")).count(text) for table in tables)

    return count
