"""A service on loopback that loses, delays and duplicates requests when told to."""

import json
import threading
from collections import deque
from contextlib import closing
from dataclasses import dataclass, field
from datetime import timedelta
from http.client import HTTPConnection
from typing import Any, NamedTuple, Self
from urllib.parse import quote

from onceward.actions import KeyMismatch, NotSent, Refused, RevisionConflict, Undecided
from onceward.core.errors import InvalidInput
from onceward.core.times import Clock, system_clock
from onceward.testing.service_state import Answer, Effect, Profile, Saved, ServiceState, problem
from onceward.testing.wire import Delivery, Server, Silence

_WAIT_SECONDS = 30.0


class _Fault(NamedTuple):
    name: str
    status: int = 0
    hang_up: bool = False


@dataclass(frozen=True, slots=True)
class Received:
    """One POST that the service was sent, whatever became of it."""

    path: str
    key: str | None
    body: bytes = field(repr=False)
    fault: str | None


class FaultyService:
    """A service on loopback, at `url`, that loses, delays and duplicates requests when told to.

    A POST to any path saves one record, `GET /records/KEY` finds it, and `GET /state` gives the state and its
    ETag. Each fault befalls one coming POST, in the order in which they were asked for. What is lost keeps
    the client waiting, unless `hang_up` is set.

    Args:
        profile: How it treats an `Idempotency-Key`: "ietf", "stripe", or None to save every request.
        retention: How long it keeps a key.
        clock: Returns the time as an aware `datetime`.
        state: Its first state.
        effect: `effect(state, payload)` returns the state after a record.

    Examples:
        >>> with FaultyService() as service:
        ...     service.lose_reply(hang_up=True)
        ...     pay = onceward.action(name="pay")(lambda op: service.send(op.key, {}))
        ...     memory.request("m-1").act(pay).status, len(service.records)
        ('unknown', 1)
    """

    def __init__(
        self,
        profile: Profile | None = "ietf",
        *,
        retention: timedelta = timedelta(hours=24),
        clock: Clock = system_clock,
        state: Any = None,
        effect: Effect | None = None,
    ) -> None:
        if profile not in ("ietf", "stripe", None):
            raise InvalidInput(f"profile must be 'ietf', 'stripe' or None, not {profile!r}")
        self._books = ServiceState(profile, retention, clock, state, effect)
        self._changed = threading.Condition()
        self._faults: deque[_Fault] = deque()
        self._received: list[Received] = []
        self._held: list[tuple[Delivery, _Fault]] = []
        self._server = Server(profile, self._post, self._find, self._read_state)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    @property
    def records(self) -> tuple[Saved, ...]:
        """What it has saved."""
        with self._changed:
            return tuple(self._books.records)

    @property
    def received(self) -> tuple[Received, ...]:
        """Every POST that it was sent."""
        with self._changed:
            return tuple(self._received)

    def lose_request(self, *, hang_up: bool = False) -> None:
        """Loses a request, so that nothing is saved."""
        self._faults.append(_Fault("lose-request", hang_up=hang_up))

    def lose_reply(self, *, hang_up: bool = False) -> None:
        """Saves a request's record, and loses the reply."""
        self._faults.append(_Fault("lose-reply", hang_up=hang_up))

    def delay(self, *, hang_up: bool = False) -> None:
        """Keeps a request in the network until `release`. The client gets no reply."""
        self._faults.append(_Fault("delay", hang_up=hang_up))

    def stall(self, *, hang_up: bool = False) -> None:
        """Works on a request until `release`, and answers 409 to the same key meanwhile."""
        self._faults.append(_Fault("stall", hang_up=hang_up))

    def duplicate(self) -> None:
        """Has a request arrive twice."""
        self._faults.append(_Fault("duplicate"))

    def fail(self, status: int, *, saved: bool = False) -> None:
        """Answers a request with this `status`, having `saved` its record or not."""
        self._faults.append(_Fault("fail-after" if saved else "fail", status))

    def forget_keys(self) -> None:
        """Forgets every key now. The records stay, and a repeated key saves another."""
        with self._changed:
            self._books.forget_keys()

    def set_state(self, state: Any) -> None:
        """The revision moves only if the state differs."""
        with self._changed:
            self._books.set_state(state)

    def release(self) -> list[Any]:
        """Lets what was delayed or stalled through, and returns the bodies of the late replies."""
        with self._changed:
            held, self._held = self._held, []
            return [self._books.receive(*delivery.request).body for delivery, _ in held]

    def wait_for(self, posts: int) -> None:
        """Returns once the service has been sent this many POSTs in all."""
        with self._changed:
            if not self._changed.wait_for(lambda: len(self._received) >= posts, _WAIT_SECONDS):
                raise TimeoutError(f"the service was sent {len(self._received)} requests, not {posts}")

    def _post(self, delivery: Delivery) -> Answer | Silence:
        with self._changed:
            fault = self._faults.popleft() if self._faults else None
            self._received.append(Received(delivery.path, delivery.key, delivery.body, fault and fault.name))
            self._changed.notify_all()
            return self._suffer(delivery, fault) if fault else self._receive(delivery)

    def _suffer(self, delivery: Delivery, fault: _Fault) -> Answer | Silence:
        match fault.name:
            case "fail":
                return problem(fault.status, "api_error")
            case "fail-after":
                return self._books.receive(*delivery.request, then_fail=fault.status)
            case "duplicate":
                first = self._receive(delivery)
                self._receive(delivery)
                return first
            case "lose-reply":
                self._receive(delivery)
            case "delay" | "stall":
                self._held.append((delivery, fault))
        return Silence(fault.hang_up)

    def _receive(self, delivery: Delivery) -> Answer:
        at_work = {held.key for held, fault in self._held if fault.name == "stall"}
        if self._books.profile and delivery.key is not None and delivery.key in at_work:
            return problem(409, "idempotency_key_in_use")
        return self._books.receive(*delivery.request)

    def _find(self, key: str) -> Answer:
        with self._changed:
            saved = self._books.find(key)
        return Answer(200, saved.receipt) if saved else problem(404, "not_found")

    def _read_state(self) -> tuple[Any, int]:
        with self._changed:
            return self._books.state, self._books.revision

    def send(
        self, key: str, payload: Any, *, if_match: str | None = None, timeout_seconds: float = _WAIT_SECONDS
    ) -> Any:
        """Posts a `payload` under a `key`, and returns the receipt. Use it as an action's send.

        `if_match` is the ETag that the state must have, and `timeout_seconds` how long to wait.
        """
        headers = {"Idempotency-Key": f'"{key}"' if self._books.profile == "ietf" else key}
        if if_match is not None:
            headers["If-Match"] = if_match
        status, body, _ = self._call("POST", "/records", json.dumps(payload), headers, timeout_seconds)
        if status == 201:
            return body
        if body["error"]["type"] == "idempotency_error":
            raise KeyMismatch(f"HTTP {status}")
        if status in (401, 429):
            raise NotSent(f"HTTP {status}")
        if status in (408, 409) or status >= 500:
            raise Undecided(f"HTTP {status}")
        raise (RevisionConflict if status == 412 else Refused)(f"HTTP {status}")

    def look_up(self, key: str) -> Any:
        """Returns the record saved under this `key`, or None. Use it as an action's lookup."""
        status, body, _ = self._call("GET", f"/records/{quote(key, safe='')}")
        return body if status == 200 else None

    def observe(self) -> tuple[Any, str | None]:
        """Returns the state and its ETag. Use it as an `Observe`'s `read`."""
        return self._call("GET", "/state")[1:]

    def _call(
        self,
        method: str,
        path: str,
        body: str | None = None,
        headers: dict[str, str] | None = None,
        timeout_seconds: float = _WAIT_SECONDS,
    ) -> tuple[int, Any, str | None]:
        with closing(HTTPConnection("127.0.0.1", self._server.server_port, _WAIT_SECONDS)) as connection:
            connection.request(method, path, body and body.encode(), headers or {})
            connection.sock.settimeout(timeout_seconds)
            reply = connection.getresponse()
            return reply.status, json.loads(reply.read()), reply.getheader("ETag")

    def close(self) -> None:
        """Stops listening."""
        self._server.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
