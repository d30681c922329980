"""Carries out endpoints for callers. Every way in goes through here."""

import asyncio
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from onceward.core.errors import NotFound
from onceward.core.pages import Page
from onceward.core.results import Note
from onceward.core.values import quoted
from onceward.internal import embedder_of, transactions_of
from onceward.models.onnx import OnnxEmbedder
from onceward.server.access import Access
from onceward.server.encoding import encode
from onceward.server.endpoint import Call, Effect, Endpoint
from onceward.server.errors import Unauthenticated
from onceward.server.idempotency import KeyedWrite, StoredResponse
from onceward.server.lanes import lanes_by_effect
from onceward.server.metrics import Metrics
from onceward.server.rates import RateLimiter
from onceward.server.redaction import discreetly
from onceward.server.settings import Settings
from onceward.server.tokens import Tokens
from onceward.storage.sqlite import Sqlite
from onceward.store import Store
from onceward.worker import Worker, WorkerOptions

Result = TypeVar("Result")
_LISTS_OF_WHAT_WAITS = ("list_operations", "list_proposals", "list_lessons")


class Service:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        *,
        only: str | None = None,
        duties: WorkerOptions | None = None,
    ) -> None:
        """Sets up the queues and the background work, which with `only` leaves every other memory alone."""
        self.store = store
        self.settings = settings
        self.tokens = Tokens(store)
        self.metrics = Metrics(store)
        self.upkeep = Worker(store, duties or WorkerOptions(), self.metrics, settings.sweep_seconds, only)
        self._limiter = RateLimiter(settings.requests_a_second)
        self._just_read: dict[str, Access] = {}
        is_sqlite = isinstance(transactions_of(store).database, Sqlite)
        is_hosted = not isinstance(embedder_of(store), OnnxEmbedder | None)
        self.lanes = lanes_by_effect(
            settings.requests_waiting, has_one_writer=is_sqlite, reads_call_out=is_hosted
        )
        # No writer blocks a SQLite lookup, and it takes less time than handing it to a thread would.
        self._lookups_are_local = is_sqlite

    async def authenticate(self, secret: str | None) -> Access:
        """Finds whose token this is, and counts the request against its rate."""
        if not secret:
            raise Unauthenticated("send a token, as the header `Authorization: Bearer TOKEN`")
        if (access := self._just_read.get(secret)) is None:
            access = await self.off_loop(Effect.LOOKUP, secret, lambda: self.tokens.authenticate(secret))
            if self._lookups_are_local:
                # Requests that had arrived already may share this reading. The loop runs in order, so it
                # is dropped before any later one starts, and a revocation still holds at once.
                self._just_read[secret] = access
                asyncio.get_running_loop().call_soon(self._just_read.clear)
        self._limiter.admit(access.id)
        return access

    async def off_loop(self, effect: Effect, queue: Hashable, work: Callable[[], Result]) -> Result:
        """Runs what touches the store. It waits only behind work of its kind in the same `queue`."""
        if effect is Effect.LOOKUP and self._lookups_are_local:
            return work()
        return await self.lanes[effect].run(queue, work)

    async def perform(
        self, endpoint: Endpoint, access: Access, memory: str | None, arguments: Mapping[str, Any]
    ) -> Any:
        """The endpoint's result, as a Python value."""
        access.require(endpoint.right, memory)  # before it takes a place in that memory's queue
        call = Call(self.store, access, memory)
        effect = endpoint.effect_of(arguments)
        return await self.off_loop(effect, call.queue, lambda: _bound(endpoint, call, arguments)())

    async def perform_once(
        self, endpoint: Endpoint, access: Access, memory: str, arguments: Mapping[str, Any], key: str
    ) -> StoredResponse:
        """A write's reply as JSON. The same key again gets that reply, and nothing more is done."""
        access.require(endpoint.right, memory)
        call = Call(self.store, access, memory)
        return await self.off_loop(endpoint.effect, call.queue, lambda: reply(endpoint, call, arguments, key))

    def close(self) -> None:
        self.upkeep.stop()
        for lane in self.lanes.values():
            lane.pool.shutdown(cancel_waiting=True)


def reply(endpoint: Endpoint, call: Call, arguments: Mapping[str, Any], key: str | None) -> StoredResponse:
    """The endpoint's result as JSON. With a key, a write that was done before is not done again."""
    run = _bound(endpoint, call, arguments)
    if key is not None:
        return KeyedWrite(call, endpoint, arguments, key).run(run)
    return StoredResponse(encode(_not_falsely_empty(endpoint, call, run())), call.etag)


def _not_falsely_empty(endpoint: Endpoint, call: Call, result: Any) -> Any:
    """A memory reads as empty until its first write, but a mistyped name must not read as "nothing waits"."""
    if not isinstance(result, Page) or result.total or call.memory_name is None or call.memory.exists:
        return result
    message = f"there is no memory named {quoted(call.memory_name)}"
    if endpoint.name in _LISTS_OF_WHAT_WAITS:
        raise NotFound(f"{message}; /v1/operations and /v1/waiting list across memories")
    return replace(result, notes=(*result.notes, Note("unknown-memory", message)))


def _bound(endpoint: Endpoint, call: Call, arguments: Mapping[str, Any]) -> Callable[[], Any]:
    """The call, ready to be made, once the caller's right and its arguments have been checked."""
    call.access.require(endpoint.right, call.memory_name)
    return partial(
        discreetly, endpoint, call, partial(endpoint.function, call, **endpoint.checked(arguments))
    )
