"""A long scan or an index build holds up none of that memory's other readers."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from onceward.internal import transactions_of
from onceward.ledger import cache
from onceward.ledger.catalog import Catalog
from onceward.ledger.snapshot import Snapshot
from onceward.views.recall import index_loading
from onceward.views.recall.text_index import TextIndex
from tests.support.waiting import inside, until


@pytest.fixture
def notes(memory, monkeypatch):
    monkeypatch.setattr(index_loading, "_MANY_EVENTS", 10)
    memory.extend({"id": f"n{n}", "kind": "note", "text": f"valve {n} leaks"} for n in range(20))
    return memory


@contextmanager
def stalled(monkeypatch, owner, method, call):
    """Runs `call` on a thread that stops in this method. Gives its future, and the method's calls."""
    go_on, calls, real = threading.Event(), [], getattr(owner, method)

    def stalling(*arguments):
        calls.append(arguments)
        if len(calls) == 1:
            assert go_on.wait(60)
        return real(*arguments)

    monkeypatch.setattr(owner, method, stalling)
    with ThreadPoolExecutor(1) as thread:
        future = thread.submit(call)
        try:
            until(lambda: calls)
            yield future, calls
        finally:
            go_on.set()


def test_during_a_scan_others_read_what_is_new_and_the_scan_keeps_its_instant(notes, monkeypatch):
    with stalled(monkeypatch, Snapshot, "texts", lambda: notes.count(contains="leaks")) as (scan, _):
        notes.append("the pump leaks", kind="note", id="pump")

        assert notes.count(kind="note").value == notes.count(contains="leaks").value == 21
        assert notes.recall("pump").hits[0].event.id == "pump"
        assert not scan.done()
    assert (scan.result().value, notes.count(contains="leaks").value) == (20, 21)
    assert notes.verify().ok


def test_during_a_build_counts_go_on_and_a_second_recall_builds_nothing(store, notes, monkeypatch):
    with ThreadPoolExecutor(1) as thread:
        with stalled(monkeypatch, TextIndex, "_catch_up", lambda: notes.recall("valve")) as (first, builds):
            second = thread.submit(notes.recall, "valve")
            until(lambda: transactions_of(store).cache.of("test").spare)

            assert notes.count(kind="note").value == 20
            assert not (first.done() or second.done())
        assert first.result() == second.result()
    assert len(builds) == 1


def test_the_catalog_which_every_read_needs_is_built_once(notes, monkeypatch):
    with ThreadPoolExecutor(1) as thread:
        with stalled(monkeypatch, Catalog, "catch_up", notes.count) as (first, builds):
            second = thread.submit(notes.count)
            with pytest.raises(TimeoutError):
                second.result(0.3)
        assert (first.result().value, second.result().value, len(builds)) == (20, 20, 1)


@pytest.mark.parametrize("reason", ["forgetting", "disuse"])
def test_a_spare_set_counts_toward_the_cache_until_it_is_dropped(store, notes, monkeypatch, reason):
    held = transactions_of(store).cache
    notes.count()
    alone = held.nbytes
    with inside(notes, "snapshot"):
        notes.count()
    assert held.nbytes == 2 * alone

    if reason == "forgetting":
        notes.forget(ids=["n1"], scrub=False)
    else:
        monkeypatch.setattr(cache, "_SPARE_IDLE_SECONDS", 0)
        notes.count()

    assert held.of("test").spare is None and held.nbytes < 2 * alone
