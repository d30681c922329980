"""A busy memory delays no other: in the server, in asyncio and among a program's own threads."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import onceward
from onceward import aio
from onceward.aio.fair_pool import FairPool
from onceward.internal import transactions_of
from onceward.ledger.admission import Admission
from onceward.server.endpoint import Effect
from tests.support.server import ThreadedServer, ok, refused
from tests.support.waiting import held, until

MCP = {"Accept": "application/json, text/event-stream"}


def tool(client, name, **arguments):
    call = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": name, "arguments": arguments},
    }
    return client.post("/mcp", json=call, headers=MCP)


def test_keys_take_turns_and_each_keeps_its_order():
    pool, go_on, done = FairPool("test", 1, 1), threading.Event(), []
    pool.submit("a", go_on.wait)
    names = ["a1", "a2", "a3", "b1", "b2", "b3", "c1"]
    futures = {name: pool.submit(name[0], partial(done.append, name)) for name in names}
    assert futures["b2"].cancel()
    failing = pool.submit("c", partial(int, "x"))
    go_on.set()
    pool.shutdown()
    assert done == ["b1", "c1", "a1", "a2", "b3", "a3"]
    assert isinstance(failing.exception(), ValueError)


def test_threads_are_kept_for_keys_that_have_none():
    pool, go_on, begun = FairPool("test", 4, 2), threading.Event(), []

    def slowly(key):
        begun.append(key)
        go_on.wait(60)

    futures = [pool.submit(key, partial(slowly, key)) for key in "aaaaabbb"]
    assert pool.submit("c", lambda: "served").result(60) == "served"
    until(lambda: len(begun) == 3)
    assert sorted(begun) == ["a", "a", "b"]
    go_on.set()
    pool.shutdown()
    assert all(future.done() for future in futures) and len(begun) == 8


def test_slow_reads_of_one_memory_hold_up_no_other_by_any_way_in(store):
    store.memory("b").append("a valve leaks")
    with ThreadedServer(store) as server, ThreadPoolExecutor(24) as callers:
        token = server.token()
        a, b = server.client_with(token, "a"), server.client_with(token, "b")
        browser = server.client_with(None)
        browser.post("/inspector/sign-in", data={"token": token}, headers={"Origin": server.url})
        store.memory("a").append("a pump rattles")
        slow = [
            partial(a.post, "/count"),
            partial(tool, a, "count"),
            partial(browser.get, "/inspector/timeline?memory=a"),
        ]
        with held(store.memory("a"), "snapshot"):
            waiting = [callers.submit(request) for request in slow * 8]
            until(lambda: server.service.lanes[Effect.READ].waiting["a"] == 24)
            assert ok(b.post("/count"))["value"] == 1
            assert ok(tool(b, "count"))["result"]["structuredContent"]["value"] == 1
            assert "a valve leaks" in browser.get("/inspector/timeline?memory=b").text
            assert not any(request.done() for request in waiting)
        assert {request.result().status_code for request in waiting} == {200}


def test_a_write_passes_those_that_wait_for_another_memory(store, url):
    with ThreadedServer(store, requests_waiting=10) as server, ThreadPoolExecutor(11) as callers:
        a, b, lane = server.client(memory="a"), server.client(memory="b"), server.service.lanes[Effect.WRITE]
        order = []
        transactions_of(store).after_append.append(order.append)
        with held(store.memory("a"), "write"):
            waiting = [callers.submit(a.post, "/events", json={"text": "x"}) for _ in range(10)]
            until(lambda: lane.waiting["a"] == 10)
            assert refused(a.post("/events", json={"text": "x"})) == (503, "overloaded")
            other = callers.submit(b.post, "/events", json={"text": "x"})
            until(other.done if url.startswith("postgresql") else lambda: lane.waiting["b"])
        assert {request.result().status_code for request in (*waiting, other)} == {200}
    # SQLite has one writer, so there it waits for the one write that has begun.
    assert order.index("b") == (0 if url.startswith("postgresql") else 1)


def test_long_upkeep_holds_up_no_write(sqlite_url):
    with onceward.open(sqlite_url, embedder=None) as store, ThreadedServer(store) as server:
        api = server.client()
        with ThreadPoolExecutor(6) as callers, held(store.memory("test"), "snapshot"):
            for _ in range(6):
                callers.submit(api.post, "/index")
            until(lambda: server.service.lanes[Effect.LONG].waiting["test"] == 6)
            assert ok(api.post("/events", json={"text": "x"}))["seq"] == 1


def test_a_request_is_refused_as_soon_as_it_has_waited_too_long_and_is_not_done(sqlite_url, monkeypatch):
    monkeypatch.setattr("onceward.server.lanes.WAIT_SECONDS", 0.05)
    with onceward.open(sqlite_url, embedder=None) as store, ThreadedServer(store) as server:
        append = partial(server.client().post, "/events", timeout=10)
        with ThreadPoolExecutor(1) as callers, held(store.memory("test"), "write"):
            begun = callers.submit(append, json={"text": "begun"})
            until(lambda: server.service.lanes[Effect.WRITE].waiting["test"])
            assert refused(append(json={"text": "late"})) == (503, "overloaded")
        ok(begun.result())
        ok(append(json={"text": "next"}))
        assert [event.text for event in store.memory("test").events()] == ["begun", "next"]


def test_a_new_owner_waits_for_no_slow_read_and_so_holds_up_no_write(sqlite_url):
    with onceward.open(sqlite_url, embedder=None) as store, ThreadedServer(store) as server:
        memory = store.memory("test")
        memory.state.commit("ann", "city", "Oslo", by="dana")
        assert "Oslo" not in str(memory.profile())
        with held(memory, "snapshot"):
            assert server.client().put("/owner", json={"owner": "ann"}, timeout=10).status_code == 204
        assert "Oslo" in str(memory.profile())


@pytest.mark.parametrize("lock", ["snapshot", "write"])
def test_threads_that_wait_for_one_memory_leave_connections_for_others(postgres_url, lock):
    with onceward.open(postgres_url, embedder=None) as store, ThreadPoolExecutor(20) as threads:
        a, b, transactions = store.memory("a"), store.memory("b"), transactions_of(store)
        call, admission = (a.count, transactions.readers)
        if lock == "write":
            call, admission = partial(a.append, "x"), transactions.writers
        with held(a, lock):
            waiting = [threads.submit(call) for _ in range(20)]
            until(lambda: len(admission.waiting.get("a", ())) >= 17)
            assert b.append("x").seq == b.count().value == 1
        assert [each.exception() for each in waiting] == [None] * 20


def test_a_thread_that_gives_up_waiting_keeps_no_place(monkeypatch):
    monkeypatch.setattr("onceward.ledger.admission.WAIT_SECONDS", 0)
    admission = Admission(1)
    for _ in range(2):
        admission.enter("a")
        with pytest.raises(onceward.StorageError, match="stayed busy"):
            admission.enter("a")
        admission.leave("a")
    assert not admission.waiting


def test_in_asyncio_neither_slow_reads_nor_waiting_writers_fill_the_pool(sqlite_url):
    async def scenario():
        async with aio.open(sqlite_url, embedder=None) as store:
            a, b = store.memory("a"), store.memory("b")
            await b.append("x")
            blocking = await a.run(lambda memory: memory)
            with held(blocking, "snapshot"), held(blocking, "write"):
                writes = [store.memory(f"user-{n}").append("x") for n in range(20)]
                waiting = asyncio.gather(*writes, *(a.count() for _ in range(50)))
                await asyncio.sleep(0)
                assert (await asyncio.wait_for(b.count(), 60)).value == 1
                assert not waiting.done()
            await waiting

    asyncio.run(scenario())


@pytest.mark.parametrize(("heavy_seconds", "threads"), [(0, 1), (60, 2)])
def test_a_backlog_of_heavy_work_keeps_to_one_thread(monkeypatch, heavy_seconds, threads):
    monkeypatch.setattr("onceward.aio.fair_pool._HEAVY_SECONDS", heavy_seconds)
    pool, first, rest, begun = FairPool("test", 4, 2), threading.Event(), threading.Event(), []
    early = [pool.submit("a", first.wait) for _ in range(2)]
    for _ in range(8):
        pool.submit("a", lambda: begun.append(1) or rest.wait(60))
    first.set()
    until(lambda: all(future.done() for future in early) and pool._running["a"] == len(begun) == threads)
    pool.submit("a", rest.wait)
    assert pool._running["a"] == threads
    rest.set()
    pool.shutdown()
    assert len(begun) == 8
