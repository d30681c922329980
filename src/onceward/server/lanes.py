"""Where requests wait for a thread: by the kind of work, and within that by memory."""

import asyncio
from collections import Counter
from collections.abc import Callable, Hashable
from typing import TypeVar

from onceward.aio.fair_pool import FairPool
from onceward.query.sql.workers import MOST_WORKERS
from onceward.server.endpoint import Effect
from onceward.server.errors import Overloaded
from onceward.storage.database import WAIT_SECONDS

Result = TypeVar("Result")


class Lane:
    """A pool with a bound on how many requests wait for it, and for how long. Only the event loop uses it."""

    def __init__(self, name: str, threads: int, shared: int, most_waiting: int) -> None:
        self.pool = FairPool(name, threads, shared)
        self.waiting: Counter[Hashable] = Counter()
        self._most_waiting = most_waiting

    async def run(self, key: Hashable, work: Callable[[], Result]) -> Result:
        if self._is_full_for(key):
            raise Overloaded("too many requests are waiting; nothing was done, so try again")
        future = self.pool.submit(key, work)

        def give_up() -> None:
            late = Overloaded("the request waited too long for its turn; nothing was done, so try again")
            self.pool.refuse_if_waiting(key, future, late)

        timer = asyncio.get_running_loop().call_later(WAIT_SECONDS, give_up)
        self.waiting[key] += 1
        try:
            return await asyncio.wrap_future(future)
        finally:
            timer.cancel()
            self.waiting[key] -= 1
            if not self.waiting[key]:
                del self.waiting[key]

    def _is_full_for(self, key: Hashable) -> bool:
        """Tells whether to turn a request away.

        A full lane still takes a memory with less than an equal share.
        """
        share = self._most_waiting // (len(self.waiting) + (key not in self.waiting))
        return self.waiting[key] >= share and self.waiting.total() >= self._most_waiting


def lanes_by_effect(most_waiting: int, *, has_one_writer: bool, reads_call_out: bool) -> dict[Effect, Lane]:
    """Apart, so that writers who queue hold up no reader, and slow reads hold up no lookup."""
    # A memory's second write could only wait for its first. On SQLite so could any other memory's, at a
    # lock that keeps no order, so they wait here and take turns.
    write = Lane("write", 1 if has_one_writer else 8, 1, most_waiting)
    upkeep = Lane("upkeep", 4, 2, most_waiting)
    return {
        Effect.LOOKUP: Lane("lookup", 4, 3, most_waiting),
        # Unless reads wait for a hosted embedder, more threads bring a memory nothing, and slow the others.
        Effect.READ: Lane("read", 8, 6 if reads_call_out else 2, most_waiting),
        # Callers' statements leave one of the store's workers free, so that `ask` never queues behind them.
        Effect.SQL: Lane("sql", MOST_WORKERS - 1, MOST_WORKERS - 2, most_waiting),
        Effect.WRITE: write,
        Effect.UNKEYED: write,
        Effect.STEPS: upkeep,
        Effect.LONG: upkeep,
        Effect.MODEL: Lane("model", 4, 1, most_waiting),
    }
