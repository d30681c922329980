"""What every request passes first and last: checks on Host, Origin and size; errors; the log and metrics."""

import asyncio
import logging
import os
import time
from typing import Any

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from onceward.core.errors import Error, StorageError
from onceward.server.errors import Internal, TooLarge, TooSlow, WrongHost, WrongOrigin, status_of
from onceward.server.logs import described, log
from onceward.server.metrics import Metrics
from onceward.server.problems import problem_for
from onceward.server.settings import Settings

# A route may add to the log's line about its request: scope[LOGGED]["endpoint"] = "ask".
LOGGED = "onceward.logged"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_ALWAYS = ((b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff"))
_CLIENT_LEFT = 499


class RequestChecks:
    """The middleware that every request passes.

    Routes are matched on the path as it was sent, so that %2F stays inside a name. See `path_text`.
    """

    def __init__(self, app: ASGIApp, settings: Settings, metrics: Metrics) -> None:
        self._app = app
        self._settings = settings
        self._metrics = metrics
        self._hosts = {*_LOOPBACK, settings.host.lower(), *map(_host_name, settings.allowed_hosts)}
        self._hosts -= {"0.0.0.0", "::"}
        self._origins = {origin.lower().rstrip("/") for origin in settings.allowed_origins}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, request_id = time.perf_counter(), os.urandom(8).hex()
        logged = scope[LOGGED] = {"request": request_id, "endpoint": "other"}

        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                logged["status"] = message["status"]
                message["headers"] = [*message["headers"], *_ALWAYS, (b"x-request-id", request_id.encode())]
            await send(message)

        try:
            self._check(scope)
            scope["path"] = scope["raw_path"].partition(b"?")[0].decode("latin-1")
            await self._app(scope, self._bounded(receive), sending)
        except ClientDisconnect:
            pass
        except Exception as error:  # noqa: BLE001 (the caller is told, and the log says where it came from)
            refusal = refusal_for(error, logged)
            if "status" not in logged:
                await problem_for(refusal)(scope, receive, sending)
        self._record(logged, time.perf_counter() - started)
        return None

    def _check(self, scope: Scope) -> None:
        headers = dict(scope["headers"])
        host = headers.get(b"host", b"").decode("latin-1").lower()
        name, (own_address, _) = _host_name(host), scope.get("server") or (None, None)
        # A page that has pointed its own name at this address arrives under that name.
        if name not in self._hosts and name != own_address:
            raise WrongHost(f"this server does not answer to {name[:100]!r}; see `--allow-host`")
        if b"origin" in headers:
            origin = headers[b"origin"].decode("latin-1").lower()
            if origin not in self._origins and origin not in (f"http://{host}", f"https://{host}"):
                raise WrongOrigin(
                    f"pages from {origin[:100]!r} may not call this server; see `--allow-origin`"
                )
        self._check_size(int(headers.get(b"content-length", 0)))

    def _check_size(self, size: int) -> None:
        if size > self._settings.body_bytes:
            raise TooLarge(f"a request's body may have {self._settings.body_bytes:,} bytes; send it in parts")

    def _bounded(self, receive: Receive) -> Receive:
        """Holds a body to its size, even if it declares none, and to the time in which it must arrive."""
        size, whole = 0, False
        deadline = asyncio.get_running_loop().time() + self._settings.body_seconds

        async def receiving() -> Message:
            nonlocal size, whole
            try:
                async with asyncio.timeout_at(None if whole else deadline):
                    message = await receive()
            except TimeoutError:
                raise TooSlow(f"the body did not arrive in {self._settings.body_seconds:g} seconds") from None
            size, whole = size + len(message.get("body", b"")), not message.get("more_body")
            self._check_size(size)
            return message

        return receiving

    def _record(self, logged: dict[str, Any], seconds: float) -> None:
        status = logged.setdefault("status", _CLIENT_LEFT)
        self._metrics.requests(logged["endpoint"], status).observe(seconds)
        log("request", logging.ERROR if status >= 500 else logging.INFO, **logged, ms=round(seconds * 1e3, 2))


def refusal_for(error: Exception, logged: dict[str, Any]) -> Error:
    """What the caller is told of an error. The rest goes into the log's line."""
    refusal = error if isinstance(error, Error) else Internal(f"see request {logged['request']} in the log")
    logged["code"] = refusal.code
    if isinstance(refusal, StorageError):
        # It names the database's file or host, which is the operator's business and not the caller's.
        logged["detail"] = str(refusal)
        return type(refusal)(
            f"the database failed or is out of reach; see request {logged['request']} in the log"
        )
    if status_of(refusal) == 500:
        logged |= described(error)
    return refusal


def _host_name(host: str) -> str:
    """The name or address without its port."""
    if host.startswith("["):
        return host[1:].partition("]")[0].lower()
    return (host.partition(":")[0] if host.count(":") == 1 else host).lower()
