import json
import signal
import socket
import time

import pytest

import onceward
from tests.support.server import ServerProcess, client_for, ok, path_of, refused


def test_from_the_first_token_to_a_clean_stop(sqlite_url, cli):
    with ServerProcess(sqlite_url) as server, client_for(server.url, server.first_token) as owner:
        assert server.url.startswith("http://127.0.0.1:")
        assert [ok(owner.get(path))["status"] for path in ("/healthz", "/readyz")] == ["alive", "ready"]
        private = path_of("private-name")
        ok(owner.post(f"{private}/events", json={"id": "private-id", "text": "private text"}))
        refused(owner.post(f"{private}/events", json={"id": "private-id", "text": "private again"}))
        refused(owner.get(f"{private}/private-route", params={"contains": "private"}))
        metrics = owner.get("/metrics").text
        assert 'onceward_request_seconds_count{endpoint="append",status="409"} 1.0' in metrics
        assert "cannot listen" in cli("serve", "--port", server.port, status=2).stderr

        body = b'{"text": "sent while it was stopping"}'
        with socket.create_connection(("127.0.0.1", server.port), timeout=30) as slow:
            head = f"POST {private}/events HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
            head += f"Authorization: Bearer {server.first_token}\r\nContent-Type: application/json\r\n"
            slow.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode())
            assert b" 100 " in slow.recv(4_096)
            server.process.send_signal(signal.SIGTERM)
            with pytest.raises(ConnectionError):  # soon it takes no new connection
                for _ in range(600):
                    socket.create_connection(("127.0.0.1", server.port), timeout=30).close()
                    time.sleep(0.05)
            slow.sendall(body)
            assert b" 200 " in slow.recv(4_096)
        assert server.process.wait(60) == 0
        log = server.log()

    lines = [json.loads(line) for line in log.splitlines() if line.startswith("{")]
    assert (lines[0]["event"], lines[-1]["event"]) == ("started", "stopped")
    assert [line["status"] for line in lines if line.get("endpoint") == "append"] == [200, 409, 200]
    assert "private" not in log + metrics
    assert server.first_token not in log
    with onceward.open(sqlite_url, embedder=None) as store:
        assert store.memory("private-name").count().value == 2
