"""The right to read one memory's messages, which one process has at a time.

A thread renews it for as long as the model takes, so that it can be short: after a kill the next process
waits only seconds. It is timed by the system's clock, since it is about processes and not about the memory.
If it is lost all the same, the position that is stored with each batch still lets only one be stored.
"""

import logging
import secrets
import threading
import time
from collections.abc import Callable

from onceward.core.errors import NotFound, StorageError
from onceward.extraction import progress
from onceward.ledger import jobs
from onceward.ledger.ledger import Ledger
from onceward.ledger.transaction import Transaction

LEASE_SECONDS = 12.0
_log = logging.getLogger("onceward")


def in_seconds(seconds: float) -> int:
    return int((time.time() + seconds) * 1e6)


class Lease:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._holder = secrets.token_hex(8)
        self._memory = 0
        self._released = threading.Event()

    def take(self) -> bool:
        """Takes the lease, or returns False while another holds it.

        Raises `NotFound` if the memory is gone.
        """
        with self._ledger.read() as tx:
            self._memory = tx.memory
            if jobs.holder_of(tx, jobs.EXTRACTION, in_seconds(0)):
                return False
        with self._ledger.write() as tx:
            self._check_exists(tx)
            if jobs.holder_of(tx, jobs.EXTRACTION, in_seconds(0)):
                return False
            self._extend(tx)
        threading.Thread(target=self._renew, name="onceward-lease", daemon=True).start()
        return True

    def release(self, after_seconds: float = 0) -> None:
        """Takes the job off the queue if nothing is left to read, or else has it due again after a time."""

        def give_up(tx: Transaction) -> None:
            if progress.unread(tx, with_tables=False, limit=1):
                jobs.schedule(tx, jobs.EXTRACTION, in_seconds(after_seconds))
            else:
                jobs.finish(tx, jobs.EXTRACTION)

        if not self._released.is_set():
            self._released.set()
            self._if_held(give_up)

    def _renew(self) -> None:
        while not self._released.wait(LEASE_SECONDS / 3):
            self._if_held(self._extend)

    def _extend(self, tx: Transaction) -> None:
        jobs.schedule(tx, jobs.EXTRACTION, in_seconds(LEASE_SECONDS), self._holder)

    def _check_exists(self, tx: Transaction) -> None:
        if tx.memory != self._memory:  # raising also undoes the write that would make it anew
            raise NotFound(f"there is no memory named {tx.name!r}")

    def _if_held(self, change: Callable[[Transaction], None]) -> None:
        try:
            with self._ledger.write() as tx:
                self._check_exists(tx)
                if jobs.holder_of(tx, jobs.EXTRACTION, -1) == self._holder:
                    change(tx)
        except NotFound:
            self._released.set()  # the memory was erased, and its lease with it
        except StorageError as error:
            _log.warning("a lease on extraction could not be changed, and will run out: %s", error)
