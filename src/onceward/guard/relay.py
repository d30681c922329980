"""Routes each message between client and server, and starts a `GuardedCall` for each guarded tool call."""

import asyncio
import logging
import signal
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from mcp_types import CONNECTION_CLOSED, INTERNAL_ERROR, INVALID_PARAMS

from onceward.core.errors import Error, InvalidInput
from onceward.core.values import check_name
from onceward.guard import jsonrpc
from onceward.guard.call import GuardedCall
from onceward.guard.client import Client
from onceward.guard.exchange import Exchange, Exchanges
from onceward.guard.gate import Gate
from onceward.guard.jsonrpc import CANCELLED, Message, part
from onceward.guard.policy import LEASE
from onceward.guard.session import Options, Session
from onceward.guard.transports import Lost, Transport
from onceward.guard.upstream import Reply, Upstream
from onceward.memory import Memory

_log = logging.getLogger("onceward")
_DRAIN_SECONDS = 5
_POLL_SECONDS = 0.01
_RENEWALS_A_LEASE = 4


def serve(memory: Memory, transport: Transport, options: Options) -> None:
    """Guards a server for the client on this process's standard input and output."""

    async def relaying() -> None:
        await _Relay(memory, transport, options).run()

    asyncio.run(relaying())


class _Relay:
    def __init__(self, memory: Memory, transport: Transport, options: Options) -> None:
        self._client = Client()
        self._upstream = Upstream(transport, self._from_server, self._server_gone)
        self._exchanges = Exchanges(self._client)
        self._gate = Gate(memory, options.policy)
        self._session = Session(options, self._gate, self._upstream, self._exchanges)
        self._tasks: set[asyncio.Task[None]] = set()
        # The server's requests that the client has yet to answer: the server's id, and the one it was given.
        self._server_requests: dict[jsonrpc.Id, jsonrpc.Id] = {}
        self._stop = asyncio.Event()
        self._has_checked_names = False

    async def run(self) -> None:
        """Serves until the client closes its end, or the process is told to stop."""
        loop = asyncio.get_running_loop()
        with suppress(NotImplementedError):  # Windows has no such handlers
            for each in (signal.SIGTERM, signal.SIGINT):
                loop.add_signal_handler(each, self._stop.set)
        self._client.listen(self._from_client, lambda: self._start(self._drain()))
        serving, stopping = asyncio.create_task(self._upstream.run()), asyncio.create_task(self._stop.wait())
        renewing = asyncio.create_task(self._keep_leases())
        await asyncio.wait([serving, stopping], return_when=asyncio.FIRST_COMPLETED)
        for task in (*self._tasks, stopping, renewing):
            task.cancel()
        try:
            self._gate.interrupt()
        finally:
            await self._upstream.close(serving)

    async def _keep_leases(self) -> None:
        while True:
            await asyncio.sleep(LEASE.total_seconds() / _RENEWALS_A_LEASE)
            try:
                self._gate.renew()
            except Error as error:
                # If none succeeds the lease runs out, and the reply still settles the operation.
                _log.warning("a lease was not renewed: %s", error)

    async def _drain(self) -> None:
        """A reply that is about to come spares a person an unknown operation."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                while len(self._tasks) > 1 or not self._upstream.is_idle:
                    await asyncio.sleep(_POLL_SECONDS)
        self._stop.set()

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _from_client(self, message: Message) -> None:
        if self._stop.is_set():
            return
        method, params = message["method"], part(message, "params")
        if method == "tools/call":
            self._tool_call(message)
        elif method == CANCELLED:
            self._cancel(message)
        elif "id" in message:
            if method == "initialize":
                self._client.capabilities = part(params, "capabilities")
            self._forward(message)
        else:
            self._upstream.send(message)

    def _forward(self, request: Message) -> None:
        def on_reply(reply: Reply) -> None:
            if isinstance(reply, Lost):
                reply = reply.error or jsonrpc.error(request["id"], CONNECTION_CLOSED, reply.why)
            elif request["method"] == "tools/list" and not part(reply, "result").get("nextCursor"):
                self._check_names()
            self._client.send(reply)

        self._upstream.request(request, on_reply)

    def _check_names(self) -> None:
        """Warns of tools that the policy names and the server lacks. It may add them later."""
        if not self._has_checked_names and self._upstream.tools:
            self._has_checked_names = True
            for name in self._session.options.policy.tools.keys() - self._upstream.tools.keys():
                _log.warning("the policy names the tool %r, which the server does not list", name)

    def _tool_call(self, request: Message) -> None:
        if "id" not in request:
            _log.warning("a tools/call with no valid id was dropped")
            return
        params, tools = part(request, "params"), self._upstream.tools
        try:
            name = check_name(params.get("name"), "the tool's name")
            if not isinstance(params.get("arguments"), dict | None):
                raise InvalidInput("a tool's arguments must be an object")
        except InvalidInput as error:
            self._client.send(jsonrpc.error(request["id"], INVALID_PARAMS, str(error)))
            return
        if self._exchanges.resume(request):
            return
        if name in tools and self._session.options.policy.passes_through(name, tools[name]):
            self._forward(request)
        else:
            self._start(self._guard(Exchange(self._exchanges, request)))

    async def _guard(self, exchange: Exchange) -> None:
        request, name = exchange.request, exchange.request["params"]["name"]
        try:
            if name not in self._upstream.tools and (why := await self._list_tools(exchange)):
                text = self._session.options.notices.not_sent(
                    f"the server's tools could not be listed: {why}"
                )
                exchange.reply(jsonrpc.error(request["id"], CONNECTION_CLOSED, text))
            elif tool := self._session.options.policy.guarded(name, self._upstream.tools.get(name, {})):
                await GuardedCall(self._session, exchange, tool).run()
            elif exchange.is_open:
                exchange.close()
                self._forward(request)
        except Exception as error:  # noqa: BLE001 - logged, and the other calls go on
            _log.exception("a call of %r failed in the guard", name)
            text = f"the guard failed ({type(error).__name__}); it is unknown whether the call had its effect"
            exchange.reply(jsonrpc.error(request["id"], INTERNAL_ERROR, text))
        finally:
            exchange.close()

    async def _list_tools(self, exchange: Exchange) -> str | None:
        """Why the server is not ready for a call, if it is not. One that will not list takes calls."""
        listing = asyncio.create_task(self._upstream.list_tools(exchange.request))
        try:
            if not await exchange.wait(listing, self._session.options.timeout.total_seconds()):
                return "no reply came in time"
        finally:
            listing.cancel()
        reply = listing.result()
        if error := part(reply, "error"):
            _log.warning("the server did not list its tools, so each is guarded: %s", error["message"])
        self._check_names()
        return reply.why if isinstance(reply, Lost) else None

    def _cancel(self, notification: Message) -> None:
        params = part(notification, "params")
        if (id := jsonrpc.id_in(params, "requestId")) is None:
            return
        if exchange := self._exchanges.by_request.get(id):
            exchange.cancel(params)
        elif record := self._exchanges.replied.pop(id, None):
            try:
                self._gate.mark_unanswered(record)
            except Error as error:
                _log.warning("a cancellation was not recorded: %s", error)
        elif not self._upstream.withdraw(id):
            self._upstream.drop(id)
            self._upstream.send(notification)

    def _from_server(self, message: Message) -> None:
        params, open_requests = part(message, "params"), self._server_requests
        if "method" in message and "id" in message:
            # Under a new id, since a server that starts anew uses its ids again.
            open_requests[message["id"]] = self._client.request(message, partial(self._answer, message["id"]))
            if message["method"] != "ping":
                self._exchanges.note_request(message["id"])
        elif (
            message.get("method") == CANCELLED and (id := jsonrpc.id_in(params, "requestId")) in open_requests
        ):
            self._exchanges.note_answer(id)
            self._client.cancel(open_requests.pop(id), params)
        else:
            if message.get("method") == "notifications/progress":
                self._exchanges.note_progress(params.get("progressToken"))
            self._client.send(message)

    def _answer(self, id: jsonrpc.Id, reply: Message) -> None:
        self._server_requests.pop(id, None)
        self._exchanges.note_answer(id)
        self._upstream.send({**reply, "id": id})

    def _server_gone(self) -> None:
        while self._server_requests:
            self._client.cancel(self._server_requests.popitem()[1], {"reason": "the server has ended"})
