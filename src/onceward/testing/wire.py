"""The HTTP side of the faulty service."""

import json
import selectors
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote

from onceward.testing.service_state import Answer, Profile, problem

_POLL_SECONDS = 0.02


class Delivery(NamedTuple):
    path: str
    body: bytes
    key: str | None
    payload: Any
    if_match: str | None

    @property
    def request(self) -> tuple[str | None, Any, str | None]:
        return self.key, self.payload, self.if_match


class Silence(NamedTuple):
    hang_up: bool


class Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(
        self,
        profile: Profile | None,
        post: Callable[[Delivery], Answer | Silence],
        find: Callable[[str], Answer],
        read_state: Callable[[], tuple[Any, int]],
    ) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.server_port: int = self.socket.getsockname()[1]
        self.profile, self.post, self.find, self.read_state = profile, post, find, read_state
        self.stopped = threading.Event()
        threading.Thread(target=self.serve_forever, args=(_POLL_SECONDS,), daemon=True).start()

    def stop(self) -> None:
        self.stopped.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Server

    def do_POST(self) -> None:
        try:
            delivery = self._read()
        except ValueError as error:
            self._answer(Answer(400, {"error": {"type": "invalid_request", "message": str(error)}}))
            return
        result = self.server.post(delivery)
        if isinstance(result, Answer):
            self._answer(result)
        elif not result.hang_up:
            self._wait_until_the_client_leaves()

    def do_GET(self) -> None:
        if self.path == "/state":
            state, revision = self.server.read_state()
            self._answer(Answer(200, state), etag=f'"{revision}"')
        elif self.path.startswith("/records/"):
            self._answer(self.server.find(unquote(self.path.removeprefix("/records/"))))
        else:
            self._answer(problem(404, "not_found"))

    def _read(self) -> Delivery:
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            raise ValueError("the body is cut off")
        if self.headers.get_content_type() == "application/x-www-form-urlencoded":
            payload = dict(parse_qsl(body.decode(), keep_blank_values=True))
        else:
            payload = json.loads(body or "null")
        key, if_match = self.headers.get("Idempotency-Key"), self.headers.get("If-Match")
        if key is not None and self.server.profile == "ietf" and not (key[:1] == key[1:][-1:] == '"'):
            raise ValueError("the Idempotency-Key must be in double quotes")
        if key is not None and self.server.profile != "stripe":
            key = key.strip('"')
        return Delivery(self.path, body, key, payload, if_match and if_match.strip('"'))

    def _answer(self, answer: Answer, etag: str | None = None) -> None:
        body = json.dumps(answer.body).encode()
        self.send_response(answer.status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if answer.replayed:
            self.send_header("Idempotent-Replayed", "true")
        if etag:
            self.send_header("ETag", etag)
        with suppress(ConnectionError):  # a client that was killed is one of the faults under test
            self.end_headers()
            self.wfile.write(body)

    def _wait_until_the_client_leaves(self) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self.connection, selectors.EVENT_READ)
            while not selector.select(_POLL_SECONDS) and not self.server.stopped.is_set():
                pass

    def log_message(self, format: str, *arguments: Any) -> None:
        """Tests read `received` instead."""
