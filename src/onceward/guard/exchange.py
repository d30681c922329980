"""The client's side of one tool call: its reply, its cancellation, and questions on the way."""

import asyncio
import secrets
import time
from collections.abc import Mapping
from typing import Any

from onceward.actions.record import Record
from onceward.guard import jsonrpc
from onceward.guard.client import Client
from onceward.guard.jsonrpc import Id, Message, part

_PERSON_SECONDS = 3_600
_REPLIES_REMEMBERED = 256
_QUESTION = "onceward-guard"


class Exchanges:
    """The tool calls that are open, by what the client's next message about one will name."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self.by_request: dict[Id, Exchange] = {}
        self.by_state: dict[str, Exchange] = {}
        # A cancellation can cross its reply, which the model then never sees.
        self.replied: dict[Id, Record] = {}

    def resume(self, request: Message) -> bool:
        """Hands a request to the call that asked for it. False if it continues none."""
        exchange = self.by_state.pop(str(request["params"].get("requestState")), None)
        if exchange:
            exchange.take(request)
        return exchange is not None

    def abandon(self, operation: str) -> None:
        """Ends a call that asked the client for input, where the client has started over instead."""
        for exchange in self.by_state.values():
            if exchange.operation == operation:
                exchange.cancel({})

    def note_progress(self, token: object) -> None:
        for exchange in self.by_request.values():
            if token is not None and token == exchange.progress_token:
                exchange.active_at = time.monotonic()

    def note_request(self, id: Id) -> None:
        """The server asks the client something. MCP does not say for which call, so each may wait for it."""
        for exchange in self.by_request.values():
            exchange.server_requests.add(id)

    def note_answer(self, id: Id) -> None:
        for exchange in self.by_request.values():
            if id in exchange.server_requests:
                exchange.server_requests.remove(id)
                exchange.active_at = time.monotonic()


class Exchange:
    """The client's side of one tool call.

    From revision 2026-07-28 on, a question ends the request, and the client's next one has the answer.

    So one call can span several requests, and `request` is the latest.
    """

    def __init__(self, exchanges: Exchanges, request: Message) -> None:
        self.cancelled = asyncio.Future[Mapping[str, Any]]()  # with the notification's parameters
        self.active_at = 0.0  # when the server last gave a sign of work on it
        self.server_requests: set[Id] = set()  # those that it may be waiting for
        self.operation: str | None = None  # the key under which it is being sent
        self.first_params: Mapping[str, Any] = request["params"]
        self._all = exchanges
        self._resumed = asyncio.Future[None]()
        self.take(request)

    @property
    def progress_token(self) -> Id | None:
        return jsonrpc.id_in(part(self.request, "params", "_meta"), "progressToken")

    @property
    def is_open(self) -> bool:
        """Whether the client waits for a reply."""
        return self._all.by_request.get(self.request["id"]) is self and not self.cancelled.done()

    def take(self, request: Message) -> None:
        self.request = request
        self._all.by_request[request["id"]] = self
        self._resumed.set_result(None)

    def cancel(self, params: Mapping[str, Any]) -> None:
        if not self.cancelled.done():
            self.cancelled.set_result(params)

    def reply(self, message: Message, about: Record | None = None) -> None:
        """Ends the request, if the client still waits. `about` is the operation whose outcome this tells."""
        id, replied = self.request["id"], self._all.replied
        if self.is_open:
            self._all.client.send({**message, "id": id})
            if about:
                replied[id] = about
                if len(replied) > _REPLIES_REMEMBERED:
                    del replied[next(iter(replied))]
        self.close()

    def close(self) -> None:
        if self._all.by_request.get(self.request["id"]) is self:
            del self._all.by_request[self.request["id"]]

    async def wait(self, future: asyncio.Future[Any], seconds: float) -> bool:
        """Whether `future` is done in time, and before the call is cancelled."""
        await asyncio.wait([future, self.cancelled], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        return future.done()

    async def wait_for_server(self, reply: asyncio.Future[Any], seconds: float) -> bool:
        """As `wait`, but the time starts again after progress, and a person is given time to answer."""
        self.active_at = time.monotonic()
        self.server_requests.clear()
        while not self.cancelled.done():
            allowed = max(seconds, _PERSON_SECONDS) if self.server_requests else seconds
            left = self.active_at + allowed - time.monotonic()
            if left <= 0 or await self.wait(reply, min(left, seconds)):
                break
        return reply.done()

    async def ask_for_input(self, result: Mapping[str, Any]) -> Mapping[str, Any] | None:
        """Replies that input is required, and returns the parameters of the request that brings it."""
        state, self._resumed = f"onceward-{secrets.token_urlsafe()}", asyncio.Future[None]()
        self._all.by_state[state] = self
        self.reply(jsonrpc.response(self.request["id"], {**result, "requestState": state}))
        try:
            return self.request["params"] if await self.wait(self._resumed, _PERSON_SECONDS) else None
        finally:
            self._all.by_state.pop(state, None)

    async def elicit(self, form: Mapping[str, Any]) -> Mapping[str, Any]:
        """What a person filled in. It is empty if the client has no forms, or the person gave no answer."""
        client, question = self._all.client, {"method": "elicitation/create", "params": form}
        if not self.is_open or not client.can_elicit(self.request):
            return {}
        if jsonrpc.envelope(self.request):
            asking = {"resultType": "input_required", "inputRequests": {_QUESTION: question}}
            answer = part(await self.ask_for_input(asking), "inputResponses", _QUESTION)
        else:
            reply = asyncio.Future[Message]()
            id = client.request({"jsonrpc": "2.0", **question}, reply.set_result)
            answer = part(reply.result(), "result") if await self.wait(reply, _PERSON_SECONDS) else {}
            client.cancel(id, {})
        return part(answer, "content") if answer.get("action") == "accept" else {}
