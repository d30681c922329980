"""Onceward for asyncio: the same names and arguments, awaited.

There is one synchronous engine, and each call runs whole on a thread. A call that is cancelled still runs to
its end, so a write is never left half done. Calls queue by memory, so that a busy one delays no other.
"""

from onceward.aio.facades import Memory, Store, open

__all__ = ["Memory", "Store", "open"]
