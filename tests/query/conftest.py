import uuid

import pytest

import onceward
from tests.conftest import Clock


@pytest.fixture(scope="session")
def shared_store():
    """A worker takes a third of a second to start, so tests that no database has a say in share one."""
    with onceward.open(":memory:", embedder=None, clock=Clock()) as store:
        yield store


@pytest.fixture
def holding(shared_store):
    """Makes a memory with an event for each mapping of data."""

    def make(*rows, timezone=None):
        memory = shared_store.memory(uuid.uuid4().hex, timezone=timezone)
        memory.extend({"text": "row", "data": row} for row in rows)
        return memory

    return make


@pytest.fixture
def imported(shared_store, tmp_path):
    """Makes a memory of a CSV file, or adds the file to one."""

    def make(text, name=None, **options):
        from onceward.formats import import_files

        path, name = tmp_path / f"{uuid.uuid4().int}.csv", name or uuid.uuid4().hex
        path.write_text(text, encoding="utf-8")
        import_files(shared_store, name, path, **options)
        return shared_store.memory(name)

    return make
