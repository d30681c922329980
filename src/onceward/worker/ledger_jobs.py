"""The jobs that look after the ledger: vectors, retention and old replies."""

import secrets
import time
from functools import partial

from onceward.core.results import Note
from onceward.core.times import to_micros
from onceward.internal import embedder_of, ledger_of
from onceward.ledger import jobs, retention, stored_responses
from onceward.models.chat import ChatModel, ModelError
from onceward.views.recall import backlog
from onceward.worker.job import JobContext, Stopped

_SECOND = 1_000_000
_LEASE = 60 * _SECOND
# Scrubbing rewrites a SQLite file while writers wait, which is too much for every sweep.
_SCRUB_SECONDS = 24 * 3_600


class Embedding:
    """Makes the vectors of new events. A memory is leased, so that two workers do not embed the same.

    One with a long backlog gives way whenever another is due, and goes on in the next round.
    """

    def __init__(self) -> None:
        self._holder = secrets.token_hex(8)
        self._rests_until = 0.0
        self._gave_way: set[str] = set()

    def __call__(self, context: JobContext) -> None:
        while time.monotonic() >= self._rests_until:
            self._gave_way.clear()
            context.in_due_memories(jobs.VECTORS, partial(self._embed, context))
            if not self._gave_way:
                return

    def _embed(self, context: JobContext, name: str) -> int:
        if time.monotonic() < self._rests_until:
            raise Stopped
        with context.writing(name, jobs.VECTORS) as tx:
            if jobs.holder_of(tx, jobs.VECTORS, context.now()):
                return 0
            jobs.schedule(tx, jobs.VECTORS, context.now() + _LEASE, self._holder)
            head, renew_at = (tx.memory, tx.seq), context.now() + _LEASE // 3

        def keep_lease(done: int, total: int) -> None:
            nonlocal renew_at
            if context.stopping.is_set() or context.now() >= renew_at:
                self._hold(context, name, _LEASE * (not context.stopping.is_set()))
                renew_at = context.now() + _LEASE // 3
            context.check_running()

        def gives_way() -> bool:
            if context.due_memories(jobs.VECTORS, context.now(), 1):
                self._gave_way.add(name)
            return name in self._gave_way

        ledger = ledger_of(context.store.memory(name))
        indexed = backlog.drain(ledger, embedder_of(context.store), progress=keep_lease, gives_way=gives_way)
        if name in self._gave_way:
            self._hold(context, name, 0)
            return indexed.embedded
        causes = [note.cause for note in indexed.notes]
        with context.writing(name, jobs.VECTORS) as tx:
            if indexed.missing:
                jobs.schedule(tx, jobs.VECTORS, context.now() + int(context.sweep_seconds * _SECOND))
            elif (tx.memory, tx.seq) == head:
                jobs.finish(tx, jobs.VECTORS)
            else:
                jobs.schedule(tx, jobs.VECTORS, context.now())
        if indexed.missing:
            context.observer.failed(jobs.VECTORS, ", ".join(causes))
        if "embedder-unavailable" in causes:
            self._rests_until = time.monotonic() + context.sweep_seconds
        return indexed.embedded

    def _hold(self, context: JobContext, name: str, period: int) -> None:
        with context.writing(name, jobs.VECTORS) as tx:
            jobs.schedule(tx, jobs.VECTORS, context.now() + period, self._holder)


class Expiry:
    """Applies retention in the memories where an event is past its age, or may be."""

    def __init__(self) -> None:
        self._unscrubbed = False
        self._next_scrub = 0.0

    def __call__(self, context: JobContext) -> None:
        context.in_due_memories(jobs.RETENTION, partial(self._expire, context))
        if self._unscrubbed and time.monotonic() >= self._next_scrub:
            self._unscrubbed, self._next_scrub = False, time.monotonic() + _SCRUB_SECONDS
            context.observer.done("scrub", not context.store.scrub())

    def _expire(self, context: JobContext, name: str) -> int:
        removal = context.store.memory(name).retention.apply(scrub=False)
        self._unscrubbed |= bool(removal.events)
        for note in removal.notes:
            if note.cause in ("clock-ahead", "long-overdue"):
                context.observer.failed(jobs.RETENTION, note.cause)
        with context.writing(name, jobs.RETENTION) as tx:
            retention.schedule_next(tx)
        return removal.events


def drop_old_replies(context: JobContext) -> None:
    database = context.transactions.database
    oldest = to_micros(context.cautious_now("replies") - stored_responses.KEPT_FOR)
    find = partial(stored_responses.memories_with_old, database, oldest)
    context.drain("replies", find, partial(stored_responses.drop_old, database, oldest))


def extract(model: ChatModel, context: JobContext) -> None:
    """Reads every unread message. A worker that keeps running leaves this to its store's own threads."""
    failures: list[Note] = []

    def read(name: str) -> int:
        if failures:
            return 0  # a model that is down is not called once for every memory
        done = context.store.memory(name).extract(model, commit=True)
        failures.extend(filter(None, [done.failure]))
        return done.read

    context.in_due_memories(jobs.EXTRACTION, read)
    if failures:
        raise ModelError(failures[0].cause)
