"""The connection to the guarded server, which is made again when the server has died."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import anyio
from mcp.shared.message import SessionMessage
from mcp_types import SERVER_INFO_META_KEY

from onceward.core.errors import Error
from onceward.core.messages import one_line
from onceward.guard import jsonrpc
from onceward.guard.jsonrpc import Id, Ids, Message, part
from onceward.guard.transports import Lost, Transport

Reply = Message | Lost
_log = logging.getLogger("onceward")
_HANDSHAKE_SECONDS = 60
_MOST_PAGES = 1_000
_SERVER_NAME_CHARACTERS = 200


class ServerUnavailable(Error):
    """The guarded server could not be started or did not answer."""


@dataclass
class _Pending:
    message: Message
    on_reply: Callable[[Reply], object]
    is_written: bool = False
    was_put_back: bool = False


class Upstream:
    """The connection to the guarded server.

    `on_message` gets the server's requests and notifications, and `on_end` is called when it is gone.
    """

    def __init__(
        self, transport: Transport, on_message: Callable[[Message], object], on_end: Callable[[], object]
    ) -> None:
        self.ids = Ids()
        self.name = ""  # as the server gives it
        self.tools: dict[str, Mapping[str, Any]] = {}  # those listed since the list last changed
        self._transport = transport
        self._on_message = on_message
        self._on_end = on_end
        self._outbox: deque[Message] = deque()
        self._has_mail = asyncio.Event()
        self._pending: dict[Id, _Pending] = {}
        # What set up the session, which a server that starts anew must be told again.
        self._setup: dict[tuple[str, str], Message] = {}
        self._version: str | None = None
        self._has_spoken = False
        self._scope = anyio.CancelScope()

    def request(self, message: Message, on_reply: Callable[[Reply], object]) -> None:
        self._pending[message["id"]] = _Pending(message, on_reply)
        self.send(message)

    def send(self, message: Message) -> None:
        self._outbox.append(message)
        self._has_mail.set()

    async def ask(self, method: str, params: Mapping[str, Any]) -> Reply:
        """Makes a request of the guard's own."""
        id, reply = self.ids.new(), asyncio.Future[Reply]()
        self.request(jsonrpc.request(id, method, params), reply.set_result)
        try:
            return await asyncio.shield(reply)
        finally:
            self.drop(id)

    def withdraw(self, id: Id) -> bool:
        """Takes back a request that has not left. False if it has."""
        pending = self._pending.get(id)
        if pending is None or pending.is_written:
            return False
        self._outbox.remove(self._pending.pop(id).message)
        return True

    def drop(self, id: Id) -> None:
        """Stops waiting for a reply."""
        if not self.withdraw(id):
            self._pending.pop(id, None)

    @property
    def is_idle(self) -> bool:
        """Whether no reply is awaited, other than the end of a subscription."""
        return all(each.message["method"] == "subscriptions/listen" for each in self._pending.values())

    async def list_tools(self, like: Message) -> Reply:
        """Reads every page of the tool list into `tools`, and returns the last reply, or its loss."""
        page: Mapping[str, Any] = {}
        for _ in range(_MOST_PAGES):
            reply = await self.ask("tools/list", jsonrpc.like(like, page))
            if not (cursor := part(reply, "result").get("nextCursor")):
                break
            page = {"cursor": cursor}
        return reply

    async def close(self, running: asyncio.Task[None]) -> None:
        """Stops the server, and raises what ended `run`, if anything did."""
        self._scope.cancel()
        await running

    async def run(self) -> None:
        """Serves until it is closed. A server that has died is started again for the next request."""
        # The SDK stops its child process cleanly under anyio's cancellation, and not under asyncio's.
        with self._scope:
            await self._run()

    async def _run(self) -> None:
        while True:
            was_set_up = False
            try:
                async with self._transport.connect() as (read, write):
                    was_set_up = await self._serve(read, write)
                why = "the server ended"
            except OSError as error:
                why = f"the server could not be started ({error})"
            if not self._has_spoken:
                raise ServerUnavailable(f"{why}, and had not answered")
            _log.warning("%s; it is started again for the next request", why)
            self._end_connection(why, keep_unwritten=was_set_up)
            while not self._outbox or "id" not in self._outbox[0] or "method" not in self._outbox[0]:
                if self._outbox:
                    self._outbox.popleft()  # it was meant for the server that has gone
                else:
                    await self._mail()

    def _end_connection(self, why: str, *, keep_unwritten: bool) -> None:
        self.tools.clear()
        self._on_end()
        for id, pending in list(self._pending.items()):
            if pending.is_written or not keep_unwritten:
                self.drop(id)
                pending.on_reply(Lost(f"{why} before it answered", pending.is_written))

    async def _mail(self) -> None:
        self._has_mail.clear()
        await self._has_mail.wait()

    async def _serve(self, read: Any, write: Any) -> bool:
        """Relays until the connection ends. False if it ended before its session was set up."""
        was_set_up = False

        async def writing() -> None:
            nonlocal was_set_up
            with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                was_set_up = await self._set_up_again(write)
                while was_set_up:
                    while not self._outbox:
                        await self._mail()
                    await self._write(write, self._outbox.popleft())
            tasks.cancel_scope.cancel()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(writing)
            async for received in read:
                # The SDK has logged a line that is no message.
                if isinstance(received, SessionMessage) and not self._receive(received):
                    break
            tasks.cancel_scope.cancel()
        return was_set_up

    async def _set_up_again(self, write: Any) -> bool:
        for message in list(self._setup.values()):
            id, reply = self.ids.new(), asyncio.Future[Reply]()
            self._pending[id] = _Pending({**message, "id": id}, reply.set_result, was_put_back=True)
            await self._write(write, self._pending[id].message)
            await asyncio.wait([reply], timeout=_HANDSHAKE_SECONDS)
            if not reply.done() or isinstance(reply.result(), Lost) or "error" in reply.result():
                _log.warning("the server did not accept %s again", message["method"])
                if message["method"] == "initialize":
                    return False
            elif message["method"] == "initialize":
                await self._write(write, {"jsonrpc": "2.0", "method": "notifications/initialized"})
        return True

    async def _write(self, write: Any, message: Message) -> None:
        if "method" in message and (pending := self._pending.get(message.get("id", ""))):
            pending.is_written = True
        name = part(message, "params").get("name") if message.get("method") == "tools/call" else None
        metadata = self._transport.metadata(message, self._version, self.tools.get(name or "", {}))
        await write.send(SessionMessage(jsonrpc.as_model(message), metadata))

    def _receive(self, received: SessionMessage) -> bool:
        """Hands a message on. False if it shows that the connection must be made anew."""
        self._has_spoken = True
        message = jsonrpc.as_dict(received.message)
        if "method" in message or message["id"] is None:
            if message.get("method") == "notifications/tools/list_changed":
                self.tools.clear()
            self._on_message(message)
            return True
        lost = self._transport.loss(message, received.metadata)
        if (pending := self._pending.get(message["id"])) is None:
            return True
        if lost and lost.session_ended and not pending.was_put_back:
            pending.is_written, pending.was_put_back = False, True
            self._outbox.appendleft(pending.message)
            return False
        del self._pending[message["id"]]
        if "result" in message:
            self._learn(pending.message, message["result"])
        pending.on_reply(lost or message)
        return True

    def _learn(self, request: Message, result: Mapping[str, Any]) -> None:
        method, uri = request["method"], str(part(request, "params").get("uri"))
        info = (
            part(result, "serverInfo")
            if method == "initialize"
            else part(result, "_meta", SERVER_INFO_META_KEY)
        )
        # The first name stands, since it is part of each call's identity.
        self.name = self.name or one_line(str(info.get("name", "")))[:_SERVER_NAME_CHARACTERS]
        if method == "initialize":
            self._version = result.get("protocolVersion")
        if method in ("initialize", "logging/setLevel", "resources/subscribe"):
            self._setup[method, uri] = request
        elif method == "resources/unsubscribe":
            self._setup.pop(("resources/subscribe", uri), None)
        elif method == "tools/list" and isinstance(listed := result.get("tools"), list):
            self.tools |= {tool["name"]: tool for tool in listed if isinstance(part(tool).get("name"), str)}
