"""The life of a server's process."""

import gc
import logging
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from onceward.core.errors import InvalidInput
from onceward.server.logs import log
from onceward.server.settings import Settings

_BACKLOG = 2_048
# Longer than most proxies keep an idle connection, so that they are the ones to close it.
_KEEP_ALIVE_SECONDS = 75
# A thread gives up the interpreter for each statement, and beside one that computes waits this long to have
# it back. At Python's own 5 ms, one slow request makes every quick one take tens of times as long.
_SWITCH_SECONDS = 0.0002


def listen(settings: Settings) -> socket.socket:
    """Takes the port. Connections wait there until `run` answers them."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            settings.host, settings.port, type=socket.SOCK_STREAM
        )[0]
        bound = socket.create_server(address[:2], family=family, backlog=_BACKLOG)
    except (OSError, UnicodeError) as error:
        why = getattr(error, "strerror", None) or error
        raise InvalidInput(f"cannot listen on {settings.host}, port {settings.port}: {why}") from None
    # asyncio turns off Nagle's algorithm, which delays each reply by 40 ms, only if the protocol is named.
    return socket.socket(family, kind, protocol, bound.detach())


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def server_for(app: ASGIApp, settings: Settings) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        lifespan="on",
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=settings.shutdown_seconds,
    )
    return uvicorn.Server(config)


def run(app: ASGIApp, listener: socket.socket, settings: Settings) -> None:
    """Serves until SIGINT or SIGTERM, finishes the requests that are under way, and returns."""
    server = server_for(app, settings)
    gc.freeze()  # or every full collection walks all that was imported, while requests wait
    sys.setswitchinterval(_SWITCH_SECONDS)
    log("started", url=url_of(listener))
    with _signals_only_stop(server):
        server.run([listener])
    log("stopped", logging.INFO)


@contextmanager
def _signals_only_stop(server: uvicorn.Server) -> Iterator[None]:
    # Once it has stopped, uvicorn raises the signal again, which would end the process with the store open.
    def stop(number: int, frame: object) -> None:
        server.should_exit = True

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
