"""A store's extraction: in the background after each append, and in the foreground when it is asked for."""

import atexit
import logging
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from onceward.core.errors import Error, InvalidInput, NotFound
from onceward.extraction.lease import Lease, in_seconds
from onceward.ledger import jobs
from onceward.ledger.ledger import Ledger
from onceward.ledger.transactions import Transactions
from onceward.models.tokens import TokenCounter

if TYPE_CHECKING:
    from onceward.extraction.results import Extraction
    from onceward.extraction.run import Options
    from onceward.models.chat import ChatModel

_MEMORIES_AT_ONCE = 4
_MESSAGES_A_TURN = 50
# Writes that come close together are read together.
_GATHER_SECONDS = 0.1
# How soon what another process appended is noticed.
_POLL_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 60.0
_log = logging.getLogger("onceward")


class Extractor:
    """Idle until it is given a model. `counts` has the messages read and set aside, and the failures."""

    def __init__(
        self, transactions: Transactions, ledger_of: Callable[[str], Ledger], count_tokens: TokenCounter
    ) -> None:
        self.model: ChatModel | None = None
        self.counts: Counter[str] = Counter()
        self._transactions = transactions
        self._ledger_of = ledger_of
        self._count_tokens = count_tokens
        self._only: str | None = None
        self._stopped = False
        self._pause_seconds = self._paused_until = 0.0
        self._enter_process()

    def _enter_process(self) -> None:
        self._pid = os.getpid()
        self._woken = threading.Event()
        self._leases: set[Lease] = set()
        self._busy: set[str] = set()

    def start(self, model: "ChatModel", *, only: str | None = None) -> None:
        """Reads what is unread and whatever is appended from now on: in every memory, or in `only` one."""
        self.model, self._only = model, only
        self._transactions.after_append.append(self._wake)
        atexit.register(self.stop)
        self._start_dispatching()

    def abandon(self) -> None:
        """Has the threads end by themselves. It touches no database, so a finalizer may call it."""
        self._stopped = True

    def stop(self) -> None:
        """Waits for no model. What is being read is left for the next process, which can begin at once."""
        self.abandon()
        self._woken.set()
        atexit.unregister(self.stop)
        if self._pid == os.getpid():
            for lease in self._leases.copy():
                lease.release()

    def extract(self, ledger: Ledger, model: "ChatModel | None", options: "Options") -> "Extraction":
        """Reads in the caller's thread. Under the default policy it first waits for any other reader."""
        from onceward.extraction.run import ExtractionRun

        if (model := model or self.model) is None:
            raise InvalidInput(
                "there is no model to extract with; give one here, or to onceward.open(model=...)"
            )
        if self.model and (options.fields or not options.commit):
            raise InvalidInput(
                "this store reads every message by the default policy, so fields, accept and commit=False "
                "would apply only to those that it has not come to; open it without a model to use them"
            )
        run = ExtractionRun(ledger, model, self._count_tokens, options)
        with ledger.read() as tx:
            needs_lease = options.commit and tx.memory
        if not needs_lease:
            return run.read()
        lease = Lease(ledger)
        while not lease.take():
            time.sleep(_GATHER_SECONDS)
        with self._holding(lease):
            return self._counted(run.read(), run.set_aside)

    @contextmanager
    def _holding(self, lease: Lease) -> Iterator[None]:
        self._leases.add(lease)
        try:
            yield
        finally:
            lease.release(self._pause_seconds)
            self._leases.discard(lease)

    def _counted(self, result: "Extraction", set_aside: int) -> "Extraction":
        self.counts.update(read=result.read - set_aside, set_aside=set_aside)
        if set_aside:
            _log.warning("%d messages were set aside, since the model could not read them", set_aside)
        if result.failure:
            self._failed(result.failure.cause)
        elif result.calls:
            self._pause_seconds = self._paused_until = 0.0
        return result

    def _failed(self, cause: str) -> None:
        """Pauses for longer each time, so that a model that is down is not called once for every memory."""
        self.counts["failures"] += 1
        self._pause_seconds = min(2 * self._pause_seconds or _POLL_SECONDS, _LONGEST_PAUSE_SECONDS)
        self._paused_until = time.monotonic() + self._pause_seconds
        _log.warning("extraction failed (%s), and is tried again in %g s", cause, self._pause_seconds)

    def _wake(self, memory: str) -> None:
        if self._pid != os.getpid():  # no thread outlives a fork
            self._enter_process()
            self._start_dispatching()
        self._woken.set()

    def _start_dispatching(self) -> None:
        threading.Thread(target=self._dispatch, name="onceward-extraction", daemon=True).start()

    def _dispatch(self) -> None:
        while not self._stopped:
            self._woken.clear()
            if time.monotonic() >= self._paused_until:
                with self._reporting():
                    self._start_turns()
            if self._woken.wait(_POLL_SECONDS):
                time.sleep(_GATHER_SECONDS)
        self.stop()

    def _start_turns(self) -> None:
        with self._transactions.database.transaction(write=False) as sql:
            due = jobs.due(sql, jobs.EXTRACTION, in_seconds(0), 2 * _MEMORIES_AT_ONCE, only=self._only)
        for name in due:
            if name not in self._busy and len(self._busy) < _MEMORIES_AT_ONCE:
                self._busy.add(name)
                threading.Thread(
                    target=self._take_turn, args=[name], name="onceward-extraction", daemon=True
                ).start()

    def _take_turn(self, name: str) -> None:
        """Reads a few of a memory's messages. If more are left, it goes to the back of the queue."""
        from onceward.extraction.run import ExtractionRun, Options

        assert self.model
        with self._reporting():
            ledger = self._ledger_of(name)
            if (lease := Lease(ledger)).take():
                with self._holding(lease):
                    options = Options(limit=_MESSAGES_A_TURN, progress=self._check_running)
                    run = ExtractionRun(ledger, self.model, self._count_tokens, options)
                    self._check_running()
                    self._counted(run.read(), run.set_aside)
        self._busy.discard(name)
        self._woken.set()

    def _check_running(self, *progress: int) -> None:
        if self._stopped:
            raise NotFound("the store is closing")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except NotFound:
            return  # the memory was erased meanwhile, or the store is closing
        except Exception as error:  # noqa: BLE001 (it is counted and logged, and the work is tried again)
            if not self._stopped:
                self._failed(error.code if isinstance(error, Error) else type(error).__name__)
