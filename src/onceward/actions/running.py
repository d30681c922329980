"""Carries out what the driver yields: calls, sync or async, and pauses."""

import inspect
import random
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from onceward.actions.driver import Call, Pause, Steps
from onceward.actions.engine import Engine
from onceward.actions.leases import RENEWALS

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

T = TypeVar("T")
_RENEWALS_A_LEASE = 3
_callers_loop: ContextVar["AbstractEventLoop | None"] = ContextVar("callers_loop", default=None)
_jitter = random.SystemRandom()


@contextmanager
def on_loop(loop: "AbstractEventLoop") -> Iterator[None]:
    """Runs async sends and lookups on this loop while the engine runs on another thread.

    Enter it on that thread, or before `asyncio.to_thread`, which carries it along.
    """
    token = _callers_loop.set(loop)
    try:
        yield
    finally:
        _callers_loop.reset(token)


def run(steps: Steps[T], engine: Engine) -> T:
    resume: Callable[[], Call | Pause] = partial(next, steps)
    while True:
        try:
            wanted = resume()
        except StopIteration as done:
            result: T = done.value
            return result
        try:
            resume = partial(steps.send, _carry_out(wanted, engine))
        except BaseException as error:  # noqa: BLE001 - the driver records it or lets it through
            resume = partial(steps.throw, error)


def _carry_out(wanted: Call | Pause, engine: Engine) -> Any:
    if isinstance(wanted, Pause):
        return engine.sleep(_jitter.uniform(wanted.least.total_seconds(), wanted.most.total_seconds()))
    if wanted.claimed is None:
        return call(wanted.function)
    record = wanted.claimed.record
    renew = partial(engine.renew, record.key, record.standing.attempts)
    every_seconds = record.terms.lease / 1e6 / _RENEWALS_A_LEASE
    return RENEWALS.during(partial(call, wanted.function), renew, every_seconds=every_seconds)


def call(function: Callable[[], Any]) -> Any:
    result = function()
    return _wait_for(result) if inspect.isawaitable(result) else result


def _wait_for(awaitable: Awaitable[T]) -> T:
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    async def awaited() -> T:
        return await awaitable

    try:
        here = asyncio.get_running_loop()
    except RuntimeError:
        here = None
    loop = _callers_loop.get()
    if loop is not None and loop is not here:
        return asyncio.run_coroutine_threadsafe(awaited(), loop).result()
    if here is None:
        return asyncio.run(awaited())
    # This thread's loop is blocked by the synchronous call that led here, so it cannot run the send.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(copy_context().run, asyncio.run, awaited()).result()
