"""PostgreSQL across a network: few round trips, no stale guess, and a pooler in between."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from types import SimpleNamespace

import psycopg
import pytest

import onceward
from onceward import InvalidInput, StorageError
from onceward.internal import ledger_of
from onceward.storage import pipeline
from onceward.storage.pipeline import Pipeline
from tests.support.postgres import PgBouncer, find_pgbouncer


@onceward.action(identity=("order",))
def refund(op, order):
    return {"refunded": order}


@pytest.fixture
def store(postgres_url):
    with onceward.open(postgres_url, embedder=None) as opened:
        yield opened


def many(memory, n):
    memory.state.commit_all({"subject": f"pump-{each}", "field": "load", "value": n} for each in range(100))


@pytest.mark.parametrize(
    ("call", "most"),
    [
        (lambda memory, n: memory.append("It leaks", id=f"m-{n}"), 3),
        (lambda memory, n: memory.state.commit(f"pump-{n}", "load", n), 4),
        (lambda memory, n: memory.request(f"m-{n}").act(refund, {"order": n}), 6),
        (lambda memory, n: memory.ask(f"How many alerts were there in the last {n} days?"), 4),
        (many, 4),
    ],
    ids=["append", "commit", "act", "ask", "commit_all"],
)
def test_a_call_waits_for_the_server_only_a_few_times(store, monkeypatch, call, most):
    memories, waits, exchange = [store.memory(name) for name in "abc"], [], Pipeline._exchange
    monkeypatch.setattr(Pipeline, "_exchange", lambda *given: waits.append(exchange(*given)))
    for memory in memories:
        memory.append("Pressure high", kind="alert")
    for n in range(2, 11):
        waits.clear()
        call(memories[n % 3], n)
    assert 0 < len(waits) <= most


def test_a_read_that_was_fetched_early_still_sees_what_its_transaction_writes(store):
    ledger, numbers = ledger_of(store.memory("a")), count()
    for _ in range(5):
        with ledger.write() as tx:
            tx.setting("first")
            tx.set_setting("second", kept := next(numbers))
            assert tx.setting("second") == kept
            with pytest.raises(ZeroDivisionError), ledger.write():
                tx.set_setting("second", "undone")
                assert tx.setting("second") == "undone"
                raise ZeroDivisionError
            assert tx.setting("second") == kept


def test_a_write_reads_afresh_what_its_lock_does_not_cover(store):
    ledger = ledger_of(store.memory("a"))
    other = ledger_of(store.memory("b"))

    def change(value):
        with other.write() as tx:
            tx.set_setting("shared", value)

    with ThreadPoolExecutor(1) as elsewhere:
        for n in range(5):
            with ledger.write() as tx:
                tx.setting("first")
                elsewhere.submit(change, n).result()
                assert tx.value("SELECT value FROM ow_settings WHERE name = ?", "shared") == str(n)


def test_a_write_that_fails_on_its_way_with_the_commit_stores_nothing(store):
    memory = store.memory("a")
    for n in range(4):  # the statements around it come to be prepared
        with pytest.raises(StorageError, match="duplicate key"), ledger_of(memory).write() as tx:
            memory.append("lost")
            for _ in "12":
                tx.execute("INSERT INTO ow_settings VALUES (?, ?, ?)", tx.memory, "twice", "1")
        memory.append("kept")
        assert [event.text for event in memory.events()] == ["kept"] * (n + 1)


def test_a_plan_made_for_a_small_table_does_not_outlast_its_growth(store, monkeypatch):
    now = 0.0
    monkeypatch.setattr(pipeline, "time", SimpleNamespace(monotonic=lambda: now))
    memory = store.memory("a")

    def scans_to_find_an_id():
        query = "SELECT pg_stat_get_xact_numscans((?::text)::regclass)"
        with ledger_of(memory).write() as tx:
            before = tx.value(query, "ow_events")
            tx.entries_by_id([str(uuid.uuid4())])
            return tx.value(query, "ow_events") - before

    memory.append("one")
    with ledger_of(memory).write() as tx:
        tx.execute("ALTER TABLE ow_events SET (autovacuum_enabled = false)")
        tx.execute("ANALYZE ow_events")
    for _ in range(12):
        scans_to_find_an_id()
    memory.extend({"text": "more"} for _ in range(2_000))
    assert scans_to_find_an_id() == 1  # the plan is kept
    now += 1
    assert scans_to_find_an_id() == 0


def test_a_read_leaves_no_transaction_open(store, postgres):
    store.memory("a").count()
    busy = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'onceward' AND state <> 'idle'"
    with psycopg.connect(postgres.url, autocommit=True) as watcher:
        assert any(watcher.execute(busy).fetchone() == (0,) for _ in range(10_000))


def test_a_schema_that_appears_earlier_on_the_search_path_does_not_hide_the_store(postgres):
    first, second = (f"test_{uuid.uuid4().hex}" for _ in "12")
    url = f"{postgres.url}?options=-csearch_path%3D{first},{second}"
    with psycopg.connect(postgres.url, autocommit=True) as admin:
        keys = []
        for schema in (second, first):
            admin.execute(f"CREATE SCHEMA {schema}")
            with onceward.open(url, embedder=None) as store:
                keys.append(store.memory("a").request("m-1").act(refund, {"order": 1}).key)
        assert keys[0] == keys[1]
        assert not admin.execute("SELECT 1 FROM pg_tables WHERE schemaname = %s", [first]).fetchall()


def test_an_unknown_option_is_named_and_the_password_is_not():
    with pytest.raises(InvalidInput, match="'connection_limit'") as raised:
        onceward.open("postgresql://me:s3cret@127.0.0.1/db?pgbouncer=true&connection_limit=1")
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize("flag", ["", "?pgbouncer=true"])
def test_it_works_behind_pgbouncer_in_transaction_mode(postgres, missing, flag):
    program, database = find_pgbouncer() or missing("PgBouncer is not installed"), f"test_{uuid.uuid4().hex}"
    with psycopg.connect(postgres.url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {database}")

    def work(n):
        memory = store.memory(f"m{n % 2}")
        memory.extend({"text": f"Valve {n} leaks", "kind": "alert"} for _ in range(250 if n == 0 else 1))
        memory.state.commit(f"pump-{n}", "load", n)
        assert memory.request(f"m-{n}").act(refund, {"order": n}).status == "completed"
        assert memory.ask("How many alerts?").exact and memory.recall("valve").hits

    with PgBouncer(program, postgres, database) as pooler:
        with onceward.open(pooler.url + flag, embedder=None) as store, ThreadPoolExecutor(6) as threads:
            list(threads.map(work, range(24)))
            assert [store.memory(name).count().value for name in ("m0", "m1")] == [261, 12]
            assert store.memory("m0").verify().ok
        with psycopg.connect(pooler.url, autocommit=True) as stranger:
            assert {stranger.execute("SHOW lock_timeout").fetchone() for _ in "123"} == {("0",)}
