"""Turns the library's methods into coroutines, keeping their signatures for editors and type checkers."""

import asyncio
import functools
import threading
from collections import deque
from collections.abc import Callable, Coroutine, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

from onceward.actions.executor import on_loop
from onceward.aio.fair_pool import FairPool

Part = TypeVar("Part")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")
_ITEMS_A_STEP = 500


@dataclass(frozen=True)
class Pools:
    """A store's threads, as one memory uses them. Writers have their own, since they may wait for a lock."""

    reads: FairPool = field(default_factory=lambda: FairPool("onceward", 16, 8))
    writes: FairPool = field(default_factory=lambda: FairPool("onceward-write", 8, 4))
    memory: str | None = None

    def shutdown(self) -> None:
        self.reads.shutdown()
        self.writes.shutdown()


async def on_thread(pools: Pools | None, work: Callable[[], Result], *, writes: bool = False) -> Result:
    """Runs blocking work on a thread, and awaits it.

    Without pools, the work has a thread to itself. Async sends and lookups run on the caller's loop.
    """
    loop = asyncio.get_running_loop()
    with on_loop(loop):
        in_context = functools.partial(copy_context().run, work)
    try:
        if pools is None:
            own = ThreadPoolExecutor(1, "onceward")
            running = own.submit(in_context)
            own.shutdown(wait=False)
        else:
            running = (pools.writes if writes else pools.reads).submit(pools.memory, in_context)
    except RuntimeError:
        # The pools went with their store, whose own error says so better.
        return await asyncio.to_thread(work)
    return await asyncio.wrap_future(running)


class Facade(Generic[Part]):
    """Stands for one of the library's objects, which is made on a thread when it is first needed."""

    def __init__(self, pool: Pools, make: Callable[[], Part]) -> None:
        self._pool = pool
        self._make = make
        self._made: list[Part] = []
        self._making = threading.Lock()

    def _part(self) -> Part:
        with self._making:
            if not self._made:
                self._made.append(self._make())
            return self._made[0]

    async def _call(self, work: Callable[[Part], Result]) -> Result:
        return await on_thread(self._pool, lambda: work(self._part()))

    async def _ready(self) -> Self:
        await on_thread(self._pool, self._part)
        return self


def awaited(
    method: Callable[Concatenate[Part, Arguments], Result], *, writes: bool = False, calls_out: bool = False
) -> Callable[Concatenate[Facade[Part], Arguments], Coroutine[Any, Any, Result]]:
    """One that `calls_out` to a model or a service stays out of the pool, which its sends may need."""

    @functools.wraps(method)
    async def call(self: Facade[Part], /, *given: Arguments.args, **named: Arguments.kwargs) -> Result:
        pool = None if calls_out else self._pool

        def work() -> Result:
            if isinstance(also := named.get("also"), list | tuple):
                named["also"] = [each._part() if isinstance(each, Facade) else each for each in also]
            return method(self._part(), *given, **named)

        return await on_thread(pool, work, writes=writes)

    return call


class Stream(Generic[Result]):
    """A lazy iterator for `async for`. Awaiting it starts it without taking an item."""

    def __init__(self, pool: Pools, start: Callable[[], Iterator[Result]]) -> None:
        self._source = Facade(pool, start)
        self._fetched: deque[Result] = deque()
        self._fetching = threading.Lock()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Result:
        if not self._fetched:
            await self._source._call(self._fetch)
        if not self._fetched:
            raise StopAsyncIteration
        return self._fetched.popleft()

    def _fetch(self, items: Iterator[Result]) -> None:
        # Kept here on the thread, so that no item is lost if the wait for it is cancelled.
        with self._fetching:
            self._fetched.extend(islice(items, _ITEMS_A_STEP))

    def __await__(self) -> Generator[Any, None, Self]:
        yield from self._source._ready().__await__()
        return self


def streamed(
    method: Callable[Concatenate[Part, Arguments], Iterator[Result]],
) -> Callable[Concatenate[Facade[Part], Arguments], Stream[Result]]:
    @functools.wraps(method)
    def call(self: Facade[Part], /, *given: Arguments.args, **named: Arguments.kwargs) -> Stream[Result]:
        return Stream(self._pool, lambda: method(self._part(), *given, **named))

    return call
