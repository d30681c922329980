"""What a server does unasked, on one thread: it makes vectors, applies retention and drops old replies."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial

from onceward.core.errors import Error
from onceward.core.times import to_micros
from onceward.memory import parts_of
from onceward.server.idempotency import KEPT_FOR
from onceward.server.logs import described, log
from onceward.server.metrics import Metrics
from onceward.store import Store, shared_of

# Writes that come close together are embedded together.
_GATHER_SECONDS = 0.5
_STOP_SECONDS = 5
# Scrubbing rewrites a SQLite file while writers wait, which is too much for every sweep.
_SCRUB_SECONDS = 24 * 3_600


class _Abandoned(Exception):
    """The server is stopping, or the memory is gone."""


class Upkeep:
    """Every job is safe to run on many servers at once, and to break off."""

    def __init__(self, store: Store, sweep_seconds: float, metrics: Metrics, only: str | None) -> None:
        self._only = only
        self._store = store
        self._shared = shared_of(store)
        self._database = self._shared.transactions.database
        self._sweep_seconds = sweep_seconds
        self._metrics = metrics
        self._written: set[str] = set()
        self._embedder_works = True
        self._unscrubbed = False
        self._next_scrub = 0.0
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._work, name="upkeep", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(_STOP_SECONDS)

    def written(self, memory: str) -> None:
        if self._shared.embedder and self._embedder_works:
            self._written.add(memory)

    def _work(self) -> None:
        next_sweep = 0.0
        while not self._stopping.is_set():
            if time.monotonic() >= next_sweep:
                self.sweep()
                next_sweep = time.monotonic() + self._sweep_seconds
            self._embed_written()
            self._stopping.wait(min(_GATHER_SECONDS, self._sweep_seconds))

    def sweep(self) -> None:
        """Goes over the whole store, and so also finds what other processes have written."""
        self._embedder_works = True
        self._attempt("retention", self._apply_retention)
        self._attempt("replies", self._drop_old_replies)
        self._attempt("backlog", self._find_backlog)

    def _attempt(self, job: str, work: Callable[[], object]) -> None:
        try:
            self._check_running()
            work()
        except _Abandoned:
            return
        except Exception as error:  # noqa: BLE001 (it is logged, and the next sweep tries again)
            self._failed(job, **({"code": error.code} if isinstance(error, Error) else described(error)))

    def _failed(self, job: str, **why: object) -> None:
        self._metrics.upkeep_failures.inc()
        log("upkeep-failed", logging.WARNING, job=job, **why)

    def _check_running(self, *progress: int) -> None:
        if self._stopping.is_set():
            raise _Abandoned

    def _names(self, query: str, *parameters: object) -> list[str]:
        with self._database.transaction(write=False) as sql:
            rows = sql.rows(f"SELECT m.name FROM ow_memories m {query}", *parameters)
        return [name for (name,) in rows if self._only in (None, name)]

    def _apply_retention(self) -> None:
        for name in self._names("JOIN ow_settings s ON s.memory = m.memory AND s.name = 'retention'"):
            self._attempt("retention", partial(self._expire, name))
        if self._unscrubbed and time.monotonic() >= self._next_scrub:
            self._unscrubbed, self._next_scrub = False, time.monotonic() + _SCRUB_SECONDS
            log("scrubbed", complete=not self._store.scrub())

    def _expire(self, name: str) -> None:
        if expired := self._store.memory(name).retention.apply(scrub=False).events:
            self._unscrubbed = True
            self._metrics.expired.inc(expired)
            log("expired", events=expired)

    def _drop_old_replies(self) -> None:
        oldest = to_micros(self._shared.transactions.clock() - KEPT_FOR)
        with self._database.transaction(write=False) as sql:
            query = "SELECT memory FROM ow_memories m WHERE EXISTS (SELECT 1 FROM ow_replies r WHERE "
            memories = sql.rows(f"{query} r.memory = m.memory AND r.at < ?)", oldest)
        for (memory,) in memories:
            self._check_running()
            with self._database.transaction(write=True) as sql:
                sql.execute("DELETE FROM ow_replies WHERE memory = ? AND at < ?", memory, oldest)

    @property
    def _mark(self) -> str:
        """The setting that says how far a memory is embedded, so that a sweep need not load it to see."""
        assert self._shared.embedder
        return f"embedded by {self._shared.embedder.name}"

    def _find_backlog(self) -> None:
        if self._shared.embedder:
            marks = "LEFT JOIN ow_settings s ON s.memory = m.memory AND s.name = ?"
            behind = "WHERE m.seq > CAST(COALESCE(s.value, '0') AS BIGINT)"
            self._written.update(self._names(f"{marks} {behind}", self._mark))

    def _embed_written(self) -> None:
        for name in self._written.copy():
            self._written.discard(name)
            if self._embedder_works:
                self._attempt("vectors", partial(self._embed, name))

    def _embed(self, name: str) -> None:
        memory = self._store.memory(name)
        ledger = parts_of(memory).ledger
        with ledger.read() as tx:
            key, seq = tx.memory, tx.seq
        if not key:
            return
        indexed = memory.index(progress=self._check_running)
        self._metrics.embedded.inc(indexed.embedded)
        if indexed.missing:
            causes = [note.cause for note in indexed.notes]
            self._embedder_works = "embedder-unavailable" not in causes
            self._failed("vectors", missing=indexed.missing, causes=causes)
            return
        with ledger.write() as tx:
            if tx.memory != key:
                raise _Abandoned  # it was erased meanwhile, and this write would make it anew
            tx.set_setting(self._mark, seq)
