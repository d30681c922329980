"""Waiting for another thread to get somewhere, and holding a memory's lock meanwhile."""

import threading
import time
from contextlib import contextmanager, nullcontext

from onceward.internal import ledger_of


def until(condition):
    for _ in range(6_000):
        if condition():
            return
        time.sleep(0.005)
    raise AssertionError("it never came to that")


@contextmanager
def held(memory, lock):
    """Keeps a memory's one `write`, or both of the snapshots that it can have at a time, from all others."""
    with inside(memory, lock), inside(memory, lock) if lock == "snapshot" else nullcontext():
        yield


@contextmanager
def inside(memory, lock):
    """Another thread stays inside a `write` or a `snapshot` of the memory."""
    holding, release = threading.Event(), threading.Event()

    def hold():
        with getattr(ledger_of(memory), lock)():
            holding.set()
            release.wait(120)

    holder = threading.Thread(target=hold)
    holder.start()
    try:
        assert holding.wait(60)
        yield
    finally:
        release.set()
        holder.join()
