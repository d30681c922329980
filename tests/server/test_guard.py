import socket
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest

from onceward.internal import ledger_of
from onceward.server.errors import RateLimited
from onceward.server.rates import RateLimiter
from tests.support.server import ThreadedServer, ok, refused


def first_line(server, headers, body=b"", token=None):
    """Sends the start of a request, and reads the answer that comes without the rest."""
    head = f"POST /v1/memories/test/events HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n"
    head += f"Authorization: Bearer {token or server.token()}\r\nContent-Type: application/json\r\n\r\n"
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(head.encode() + body)
        return connection.recv(4_096).split(b"\r\n")[0].decode()


def test_only_its_own_names_are_answered(sqlite_store):
    with ThreadedServer(sqlite_store, allowed_hosts=("Memory.example",)) as server:
        client = server.client(memory=None)
        for host in (f"localhost:{server.port}", "[::1]:1", "memory.EXAMPLE:443"):
            ok(client.get("/v1/memories", headers={"Host": host}))
        for host in ("other.example", "localhost.other.example", "127.0.0.1.example:80", "0.0.0.0"):
            assert refused(client.get("/healthz", headers={"Host": host})) == (403, "wrong-host")


def test_only_its_own_pages_and_allowed_sites_may_call(sqlite_store):
    with ThreadedServer(sqlite_store, allowed_origins=("https://app.example/",)) as server:
        client = server.client()
        for origin in ("https://other.example", "null", "http://127.0.0.1:1", f"{server.url}.example"):
            response = client.post("/events", json={"text": "x"}, headers={"Origin": origin})
            assert refused(response) == (403, "wrong-origin")
        assert sqlite_store.memories() == []
        ok(client.get("/events", headers={"Origin": server.url}))
        allowed = client.get("/events", headers={"Origin": "https://app.example"})
        assert (allowed.status_code, allowed.headers["access-control-allow-origin"]) == (
            200,
            "https://app.example",
        )


def test_a_body_is_refused_as_soon_as_it_is_too_large_too_slow_or_unwanted(sqlite_store):
    with ThreadedServer(sqlite_store, body_bytes=1_000, body_seconds=0.5) as server:
        assert " 413 " in first_line(server, "Content-Length: 1000000000")
        assert " 413 " in first_line(
            server, "Transfer-Encoding: chunked", b"3e9\r\n" + b" " * 1_001 + b"\r\n"
        )
        assert " 408 " in first_line(server, "Content-Length: 900", b"{")
        assert " 401 " in first_line(server, "Content-Length: 900", token="none")
        assert " 403 " in first_line(server, "Content-Length: 900", token=server.token("read"))
        ok(server.client().post("/events", json={"text": "x" * 980}))


def test_unknown_routes_methods_and_media_types_are_problems_too(sqlite_api):
    assert refused(sqlite_api.get("/nothing")) == (404, "not-found")
    wrong = sqlite_api.patch("/facts/a/b")
    assert refused(wrong) == (405, "method-not-allowed")
    assert set(wrong.headers["allow"].split(", ")) == {"GET", "HEAD", "PUT", "DELETE"}
    assert refused(sqlite_api.post("/events", data={"text": "x"})) == (415, "unsupported-media-type")


def test_one_tokens_rate_does_not_slow_another(sqlite_store):
    with ThreadedServer(sqlite_store, requests_a_second=0.001) as server:
        busy, calm = server.client(), server.client()
        ok(busy.get("/events"))
        limited = busy.get("/events")
        assert (refused(limited), limited.headers["retry-after"]) == ((429, "rate-limited"), "1")
        ok(calm.get("/events"))


def test_a_token_may_burst_and_then_keeps_to_its_rate():
    now = [0.0]
    limiter = RateLimiter(10, lambda: now[0])

    def admitted_after(seconds):
        now[0] += seconds
        for count in range(100):
            try:
                limiter.admit("t")
            except RateLimited:
                return count
        return pytest.fail("it never refused")

    assert [admitted_after(0), admitted_after(0.5), admitted_after(3_600)] == [20, 5, 20]


def test_writers_that_queue_are_bounded_and_hold_up_no_reader(store):
    holding, release = threading.Event(), threading.Event()

    def hold():
        with ledger_of(store.memory("test")).write():
            holding.set()
            release.wait(60)

    with ThreadedServer(store, requests_waiting=8) as server, ThreadPoolExecutor(10) as pool:
        client = server.client()
        pool.submit(hold)
        holding.wait()
        writes = [pool.submit(client.post, "/events", json={"text": "x"}) for _ in range(9)]
        try:
            assert refused(next(as_completed(writes)).result()) == (503, "overloaded")
            assert ok(client.post("/count"))["value"] == 0
        finally:
            release.set()
        assert sorted(write.result().status_code for write in writes) == [200] * 8 + [503]
