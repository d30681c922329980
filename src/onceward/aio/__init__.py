"""Onceward for asyncio: the same names and arguments, awaited. Each call runs whole on a thread.

A call that is cancelled still runs to its end, so a write is never left half done.
"""

from onceward.aio.facades import Memory, Store, open

__all__ = ["Memory", "Store", "open"]
