"""How often each token may call."""

import time
from collections.abc import Callable

from onceward.server.errors import RateLimited

_BURST_SECONDS = 2


class RateLimiter:
    """A bucket for each token, which fills at the allowed rate. Used from the event loop only."""

    def __init__(self, per_second: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._per_second = per_second
        self._capacity = max(1.0, _BURST_SECONDS * per_second)
        self._clock = clock
        self._buckets: dict[str, tuple[float, float]] = {}

    def admit(self, token_id: str) -> None:
        if not self._per_second:
            return
        now = self._clock()
        level, then = self._buckets.get(token_id, (self._capacity, now))
        level = min(self._capacity, level + (now - then) * self._per_second)
        if level < 1:
            raise RateLimited(f"a token may make {self._per_second:g} requests a second; nothing was done")
        self._buckets[token_id] = (level - 1, now)
