"""A store and its memories, for asyncio."""

import functools
from collections.abc import Awaitable, Callable, Generator, Sequence
from dataclasses import replace
from typing import Any, Self, Unpack, cast

from onceward.aio.parts import (
    Actions,
    Notifications,
    Playbook,
    Request,
    Retention,
    State,
    Statistics,
    StoreActions,
    Traces,
)
from onceward.aio.threads import Arguments, Facade, Pools, Result, Stream, awaited, on_thread, streamed
from onceward.core.errors import InvalidInput
from onceward.core.events import Event
from onceward.core.keywords import FilterKeys
from onceward.core.results import Note
from onceward.core.values import check_name
from onceward.ledger import ledger
from onceward.memory import Memory as _Memory
from onceward.store import Store as _Store
from onceward.store import open as _open


class Events(Stream[Event]):
    """The matching events in time order. `total` and `notes` are known once it is awaited or begun."""

    @property
    def total(self) -> int:
        return self._begun().total

    @property
    def notes(self) -> tuple[Note, ...]:
        return self._begun().notes

    def _begun(self) -> ledger.Events:
        if not self._source._made:
            raise InvalidInput("nothing is read yet; write `events = await memory.events(...)` first")
        return cast(ledger.Events, self._source._made[0])


class Memory(Facade[_Memory]):
    """Made by `Store.memory`."""

    name: str
    append = awaited(_Memory.append, writes=True)
    extend = awaited(_Memory.extend, writes=True)
    append_messages = awaited(_Memory.append_messages, writes=True)
    get = awaited(_Memory.get)
    index = awaited(_Memory.index, calls_out=True)
    window = awaited(_Memory.window)
    recall = awaited(_Memory.recall)
    count = awaited(_Memory.count)
    query = awaited(_Memory.query)
    sql = awaited(_Memory.sql, calls_out=True)
    schema = awaited(_Memory.schema)
    ask = awaited(_Memory.ask, calls_out=True)
    profile = awaited(_Memory.profile)
    extract = awaited(_Memory.extract, calls_out=True)
    forget = awaited(_Memory.forget, writes=True)
    protect = awaited(_Memory.protect, writes=True)
    verify = awaited(_Memory.verify)
    export = streamed(_Memory.export)

    @property
    def protected(self) -> Awaitable[tuple[str, ...]]:
        return self._call(lambda part: part.protected)

    @property
    def exists(self) -> Awaitable[bool]:
        return self._call(lambda part: part.exists)

    @property
    def timezone(self) -> Awaitable[str]:
        return self._call(lambda part: part.timezone)

    @property
    def stats(self) -> Statistics:
        return Statistics(self._pool, lambda: self._part().stats)

    @property
    def state(self) -> State:
        return State(self._pool, lambda: self._part().state)

    @property
    def actions(self) -> Actions:
        return Actions(self._pool, lambda: self._part().actions)

    @property
    def playbook(self) -> Playbook:
        return Playbook(self._pool, lambda: self._part().playbook)

    @property
    def traces(self) -> Traces:
        return Traces(self._pool, lambda: self._part().traces)

    @property
    def retention(self) -> Retention:
        return Retention(self._pool, lambda: self._part().retention)

    def events(self, **where: Unpack[FilterKeys]) -> Events:
        """Every matching event in time order, for `async for`."""
        return Events(self._pool, lambda: self._part().events(**where))

    def request(self, id: str) -> Request:
        """A person's request, under which to act. Its id comes from the host application, never a model."""
        return self.actions.request(id)

    async def run(self, work: Callable[[_Memory], Result]) -> Result:
        """Runs a function of the blocking `onceward.Memory` on a thread, such as an agent's turn."""
        return await on_thread(None, lambda: work(self._part()))

    def __await__(self) -> Generator[Any, None, Self]:
        return self._ready().__await__()

    def __repr__(self) -> str:
        return f"<aio.Memory {self.name!r}>"


class Store(Facade[_Store]):
    """Made by `onceward.aio.open`, and opened by `async with` or `await`."""

    memories = awaited(_Store.memories)
    erase = awaited(_Store.erase, writes=True)
    scrub = awaited(_Store.scrub, writes=True)
    backup = awaited(_Store.backup)
    waiting = awaited(_Store.waiting)
    sql = awaited(_Store.sql, calls_out=True)

    @property
    def actions(self) -> StoreActions:
        return StoreActions(self._pool, lambda: self._part().actions)

    @property
    def notifications(self) -> Notifications:
        return Notifications(self._pool, lambda: self._part().notifications)

    def memory(
        self,
        name: str,
        *,
        timezone: str | None = None,
        owner: str | None = None,
        pinned: Sequence[str] | None = None,
    ) -> Memory:
        """One user's, agent's or tenant's memory. The options are stored once it is awaited or first used."""
        pool = replace(self._pool, memory=check_name(name, "a memory's name"))
        memory = Memory(
            pool, lambda: self._part().memory(name, timezone=timezone, owner=owner, pinned=pinned)
        )
        memory.name = name
        return memory

    async def close(self) -> None:
        """Waits for the reads and writes that are under way, cancelled ones too, and closes the store."""
        await on_thread(None, self._close)

    def _close(self) -> None:
        self._pool.shutdown()
        if self._made:
            self._made[0].close()

    def __await__(self) -> Generator[Any, None, Self]:
        return self._ready().__await__()

    async def __aenter__(self) -> Self:
        return await self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return f"<aio.{repr(self._made[0])[1:]}" if self._made else "<aio.Store, not yet open>"


def _opening(open_blocking: Callable[Arguments, _Store]) -> Callable[Arguments, Store]:
    @functools.wraps(open_blocking)
    def open(*given: Arguments.args, **named: Arguments.kwargs) -> Store:
        return Store(Pools(), lambda: open_blocking(*given, **named))

    return open


open = _opening(_open)
