"""Carries out what the driver yields: calls, sync or async, and pauses."""

import inspect
import logging
import os
import random
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from onceward.actions.driver import Invoke, Pause, Steps
from onceward.actions.engine import Engine
from onceward.core.errors import Error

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
    resume: Callable[[], Invoke | Pause] = partial(next, steps)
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


def _carry_out(wanted: Invoke | Pause, engine: Engine) -> Any:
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


_log = logging.getLogger("onceward")


@dataclass(eq=False, slots=True)
class _Lease:
    renew: Callable[[], object]
    every_seconds: float
    due: float


class Renewals:
    """One timer thread for the process, alive only while there is use for it. Sends share it."""

    def __init__(self) -> None:
        self._start_afresh()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._start_afresh)

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._duties: set[_Lease] = set()
        self._wakes_at: float | None = None

    def during(self, work: Callable[[], T], renew: Callable[[], object], *, every_seconds: float) -> T:
        duty = _Lease(renew, every_seconds, time.monotonic() + every_seconds)
        with self._lock:
            if self._wakes_at is None:
                threading.Thread(target=self._keep_time, name="onceward-leases", daemon=True).start()
            if self._wakes_at is None or duty.due < self._wakes_at:
                self._wakes_at = duty.due
                self._changed.notify()
            self._duties.add(duty)
        try:
            return work()
        finally:
            with self._lock:
                self._duties.discard(duty)

    def _keep_time(self) -> None:
        with self._lock:
            while self._wakes_at is not None:
                now = time.monotonic()
                if now < self._wakes_at:
                    self._changed.wait(self._wakes_at - now)
                    continue
                for duty in self._duties:
                    if duty.due <= now:
                        duty.due = now + duty.every_seconds
                        # On a thread of its own, so that one busy store delays no other's leases.
                        threading.Thread(target=_renew, args=(duty,), daemon=True).start()
                self._wakes_at = min((duty.due for duty in self._duties), default=None)


def _renew(duty: _Lease) -> None:
    try:
        duty.renew()
    except Error as error:
        # If none succeeds the lease runs out, and the operation says so.
        _log.warning("a lease was not renewed: %s", error)


RENEWALS = Renewals()
