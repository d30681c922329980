"""The SDK's two ways to reach a server, and what each can tell about a request that failed."""

import os
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, NamedTuple, Protocol

import httpx2
import orjson
from mcp import StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from mcp.shared import inbound
from mcp.shared.message import ClientMessageMetadata
from mcp_types import CONNECTION_CLOSED, PARSE_ERROR, PROTOCOL_VERSION_META_KEY, REQUEST_TIMEOUT

from onceward.core.values import quoted
from onceward.guard.jsonrpc import Id, Message, envelope, part

Streams = tuple[Any, Any]
# With these a server or a gateway turns a request away before any tool runs.
_TURNED_AWAY = (401, 403, 404, 405, 413, 429)
_CONNECT_SECONDS = 30
_CLOSED = re.compile("connection closed|stream failed", re.IGNORECASE)
_QUOTED_CHARACTERS = 300


class Lost(NamedTuple):
    """A request got no reply from the server. `error` is what the transport gave instead, if anything."""

    why: str
    may_have_arrived: bool
    error: Message | None = None
    session_ended: bool = False
    cause: str = "connection"


class Transport(Protocol):
    def connect(self) -> AbstractAsyncContextManager[Streams]: ...

    def metadata(
        self, message: Message, version: str | None, listing: Mapping[str, Any]
    ) -> ClientMessageMetadata | None:
        """What goes with a message. `version` is the handshake's, and `listing` that of the tool called."""

    def loss(self, reply: Message, metadata: object) -> Lost | None:
        """Tells how a request was lost, or returns None if the reply is the server's own answer."""


def _loss_by_code(reply: Message, metadata: object) -> Lost | None:
    """Errors that the SDK, or a proxy on the way, gives in place of a result that it did not get."""
    error = part(reply, "error")
    code, text = error.get("code"), str(error.get("message"))
    # Servers use the code of a closed connection for errors of their own too.
    is_closed = code == CONNECTION_CLOSED and bool(metadata or _CLOSED.search(text))
    if is_closed or code in (REQUEST_TIMEOUT, PARSE_ERROR):
        return Lost(f"in place of a result came the error {quoted(text[:_QUOTED_CHARACTERS])}", True, reply)
    return None


class Command:
    """A server that the guard starts, with its own environment and working folder."""

    def __init__(self, command: Sequence[str]) -> None:
        self._server = StdioServerParameters(command=command[0], args=list(command[1:]), env=dict(os.environ))

    def connect(self) -> AbstractAsyncContextManager[Streams]:
        return stdio_client(self._server)

    def metadata(self, message: Message, version: str | None, listing: Mapping[str, Any]) -> None:
        return None

    def loss(self, reply: Message, metadata: object) -> Lost | None:
        return _loss_by_code(reply, metadata)


class Http:
    """A server that speaks streamable HTTP."""

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        self._url = url
        self._headers = headers
        # The SDK turns a failed HTTP exchange into an error like the server's own, so its status is kept.
        self._failed: dict[Id, httpx2.Response] = {}

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Streams]:
        async with (
            httpx2.AsyncClient(
                headers=self._headers,
                timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
                event_hooks={"response": [self._keep_failure]},
            ) as http,
            streamable_http_client(
                self._url, http_client=http, max_sse_event_size=None, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams

    async def _keep_failure(self, response: httpx2.Response) -> None:
        is_reply = response.headers.get("content-type", "").startswith(
            ("application/json", "text/event-stream")
        )
        if response.request.method != "POST" or response.has_redirect_location:
            return
        if response.status_code != 200 or not is_reply:
            sent = orjson.loads(await response.request.aread())
            if "id" in sent and "method" in sent:
                self._failed[sent["id"]] = response

    def metadata(
        self, message: Message, version: str | None, listing: Mapping[str, Any]
    ) -> ClientMessageMetadata | None:
        if not (meta := envelope(message)):
            return ClientMessageMetadata(
                headers={inbound.MCP_PROTOCOL_VERSION_HEADER: version} if version else None
            )
        method, params = message["method"], part(message, "params")
        headers = {
            inbound.MCP_PROTOCOL_VERSION_HEADER: inbound.encode_header_value(
                str(meta[PROTOCOL_VERSION_META_KEY])
            ),
            inbound.MCP_METHOD_HEADER: inbound.encode_header_value(method),
        }
        if isinstance(name := params.get(inbound.NAME_BEARING_METHODS.get(method, "")), str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
        if (schema := part(listing, "inputSchema")) and not inbound.find_invalid_x_mcp_header(schema):
            headers |= inbound.mcp_param_headers(inbound.x_mcp_header_map(schema), part(params, "arguments"))
        return ClientMessageMetadata(headers=headers)

    def loss(self, reply: Message, metadata: object) -> Lost | None:
        cause = getattr(metadata, "cause", None)
        # A GET only takes up the stream of a request that has arrived.
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout) and cause.request.method == "POST":
            return Lost("the server could not be reached", False, reply)
        response = self._failed.pop(reply["id"], None)
        if response is None:
            return _loss_by_code(reply, metadata)
        status = response.status_code
        why = f"the server's address answered with HTTP status {status}"
        # MCP says 404 for a session that is gone, and many servers say 400.
        if status in (400, 404) and MCP_SESSION_ID in response.request.headers:
            return Lost(why, False, reply, session_ended=True)
        return (
            _loss_by_code(reply, metadata) if status == 400 else Lost(why, status not in _TURNED_AWAY, reply)
        )
