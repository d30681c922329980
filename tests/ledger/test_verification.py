import pytest

import onceward
from onceward import StorageError
from onceward.internal import ledger_of


@pytest.fixture
def filled(memory):
    memory.stats.declare("reds", tags=["red"])
    memory.extend({"text": "x", "tags": ["red"], "data": {"n": n}} for n in range(4200))
    assert memory.count(tags=["red"]).value == 4200
    return memory


def tamper(memory, statement, *parameters):
    with ledger_of(memory).write() as tx:
        assert tx.change(statement, *parameters)


def views(result):
    return {difference.view for difference in result.differences}


def test_a_view_that_differs_is_reported_and_repaired(filled):
    assert filled.verify().ok
    tamper(filled, "UPDATE ow_tallies SET events = 1")
    tamper(filled, "UPDATE ow_events SET data = ? WHERE seq = 5", '{"n":-1}')

    assert views(filled.verify()) == {"statistics", "catalog"}
    repaired = filled.verify(repair=True)
    assert repaired.ok
    assert {note.cause for note in repaired.notes} == {"repaired"}
    assert (filled.stats.declared("reds").value, filled.stats.min("n").value) == (4200, -1)


def test_a_lost_event_is_reported_and_no_repair_hides_it(filled):
    tamper(filled, "DELETE FROM ow_events WHERE seq = 7")
    assert "from seq 7" in str(filled.verify(repair=True))


def test_a_damaged_segment_is_an_error_that_says_what_to_do(filled, url):
    tamper(filled, "UPDATE ow_segments SET body = ? WHERE family = 'catalog'", b"junk")
    with onceward.open(url, embedder=None) as store:
        memory = store.memory(filled.name)
        with pytest.raises(StorageError, match="verify --repair"):
            memory.count()
        assert memory.verify(repair=True).ok
        assert memory.count().value == 4200


def test_a_filter_over_a_damaged_column_is_an_error_too(filled, url):
    tamper(filled, "UPDATE ow_segments SET body = ? WHERE family = 'catalog' AND name <> 'outline'", b"junk")
    with onceward.open(url, embedder=None) as store, pytest.raises(StorageError, match="verify --repair"):
        store.memory(filled.name).count(kind="message")
