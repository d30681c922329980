import pytest

import onceward
from onceward.internal import ledger_of, transactions_of
from onceward.ledger.columns import Column


def test_the_cache_stays_within_its_bound_and_answers_stay_right(sqlite_url):
    with onceward.open(sqlite_url, embedder=None, cache_bytes=200_000) as store:
        for n in range(60):
            store.memory(str(n)).extend({"text": "x", "tags": ["t"]} for _ in range(n + 1))
        cache = transactions_of(store.memory("0")).cache

        for n in [*range(60), 0]:
            assert store.memory(str(n)).count(tags=["t"]).value == n + 1
            assert 0 < cache.nbytes <= 200_000


def test_a_new_process_reads_stored_segments_and_the_tail_after_them(url, store):
    memory = store.memory("m")
    memory.extend({"id": str(n), "text": "x", "data": {"n": n % 7, "ok": n % 2 == 0}} for n in range(9000))
    expected = memory.count(by="n", data={"ok": True}).value
    memory.append("y", replaces="0")
    expected[0] -= 1
    with ledger_of(memory).read() as tx:
        assert tx.value("SELECT count(DISTINCT first_seq) FROM ow_segments WHERE family = 'catalog'") == 2

    with onceward.open(url, embedder=None) as fresh:
        assert fresh.memory("m").count(by="n", data={"ok": True}).value == expected


def test_a_column_whose_loading_was_interrupted_is_loaded_afresh(sqlite_memory, monkeypatch):
    sqlite_memory.extend({"data": {"n": 1}} for _ in range(3))
    absorb = Column.absorb

    def interrupted(*arguments):
        absorb(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Column, "absorb", interrupted)
        sqlite_memory.count(data={"n": 1})

    assert sqlite_memory.stats.sum("n").value == 3
