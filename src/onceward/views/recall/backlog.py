"""Gives events their vectors, after the write and outside any transaction."""

from collections.abc import Callable

import numpy as np

from onceward.core.errors import Conflict, ModelUnavailable, NotFound
from onceward.core.events import FACT_KIND, Entry
from onceward.core.results import Note
from onceward.core.values import quoted
from onceward.ledger import lineage
from onceward.ledger.arrays import Positions
from onceward.ledger.ledger import Ledger
from onceward.ledger.snapshot import Snapshot
from onceward.ledger.transaction import Head, Transaction
from onceward.models.embedding import Embedder
from onceward.storage.database import Sql
from onceward.views.recall import vector_store
from onceward.views.recall.embedding_run import EmbeddingRun
from onceward.views.recall.index_loading import recall_snapshot
from onceward.views.recall.mentioned_date_index import MentionedDateIndex
from onceward.views.recall.results import Indexed
from onceward.views.recall.text_index import TextIndex
from onceward.views.recall.vector_index import EmbedderIdentity, VectorIndex
from onceward.views.recall.vector_store import Chunk

# A recall embeds a backlog of up to this many passages; of a larger one, only the newest few.
SMALL_BACKLOG_PASSAGES = 256
_NEWEST_PASSAGES = 32
_EVENTS_A_STEP = 512
_IDS_NAMED = 5


def drain(
    ledger: Ledger,
    embedder: Embedder | None,
    *,
    reembed: bool = False,
    progress: Callable[[int, int], None] | None,
    gives_way: Callable[[], bool] = bool,
) -> Indexed:
    """Builds the stored indexes of words and told dates, and embeds every event that has no vector yet.

    It ends early if `gives_way` says so, which is asked between steps once something has been stored.
    """
    with recall_snapshot(ledger, with_vectors=False) as snapshot:
        _ = TextIndex.of(snapshot), MentionedDateIndex.of(snapshot), snapshot.catalog
    if embedder is None:
        return Indexed(0, 0, None, (Note("no-embedder", "the store was opened without an embedder"),))
    embedding = EmbeddingRun(embedder)
    if reembed:
        _discard_vectors(ledger, embedding)
    with recall_snapshot(ledger, with_vectors=True) as snapshot:
        vectors = VectorIndex.of(snapshot, TextIndex.of(snapshot))
        head, stored_by = snapshot.head, vectors.maker
        seqs = np.flatnonzero(snapshot.catalog.visible & ~vectors.stored) + 1
    if stored_by and (problem := mismatch(stored_by, embedder)):
        raise Conflict(problem)
    embedded = 0
    failed: list[int] = []
    for start in range(0, len(seqs), _EVENTS_A_STEP):
        step = seqs[start : start + _EVENTS_A_STEP].tolist()
        stored, left = (0, step) if embedding.gave_up else _embed_step(ledger, head, step, embedding)
        embedded += stored
        failed += left
        if progress:
            progress(start + len(step), len(seqs))
        if embedded and start + len(step) < len(seqs) and not embedding.gave_up and gives_way():
            break
    notes = [Note("embedder-unavailable", str(embedding.failure))] if embedding.gave_up else []
    if failed:
        with ledger.read() as tx:
            notes.append(missing_note(tx, np.array(failed) - 1, embedding.failure))
    return Indexed(embedded, len(failed), embedder.name, tuple(notes))


def _embed_step(
    ledger: Ledger, since: Head, seqs: list[int], embedding: EmbeddingRun
) -> tuple[int, list[int]]:
    """How many of these events were given their vectors, and which could not be."""
    with ledger.transactions.read(ledger.name, since) as read:
        entries = read.entries_at(seqs) if read.memory == since.memory else []
    if (chunk := embedding.chunk_for(entries)) is None:
        return 0, [entry.seq for entry in entries]
    with ledger.write() as tx:
        if tx.memory != since.memory:  # raising also undoes the write that would make it anew
            raise NotFound(f"memory {ledger.name!r} was erased while it was being indexed")
        if not lineage.continues(tx, read.head):
            raise lineage.rewound(ledger.name)
        stored = _store(tx, chunk, embedding.embedder)
    return stored, sorted({entry.seq for entry in entries} - set(chunk.seqs.tolist()))


def _discard_vectors(ledger: Ledger, embedding: EmbeddingRun) -> None:
    with ledger.read() as tx:
        if not tx.setting(vector_store.EMBEDDER):
            return
    if not embedding.works():
        raise ModelUnavailable(f"{embedding.failure}; the vectors that were there are kept")
    with ledger.write() as tx:
        vector_store.clear(tx)


def _store(tx: Transaction, chunk: Chunk, embedder: Embedder) -> int:
    if not (stored_by := tx.setting(vector_store.EMBEDDER)) or not vector_store.last_serial(tx):
        tx.set_setting(
            vector_store.EMBEDDER, EmbedderIdentity(embedder.name, chunk.vectors.shape[1])._asdict()
        )
    elif problem := mismatch(EmbedderIdentity(**stored_by), embedder):
        raise Conflict(problem)
    # An event that was forgotten or expired while the model ran must not come back as a vector.
    query = "SELECT seq FROM ow_events WHERE memory = ? AND kind <> ? AND seq IN (...)"
    still_there = [seq for (seq,) in tx.look_up(query, tx.memory, FACT_KIND, among=chunk.seqs.tolist())]
    if still_there:
        vector_store.add(tx, chunk.only(np.isin(chunk.seqs, still_there)))
    return len(still_there)


def small_backlog(snapshot: Snapshot, text: TextIndex, vectors: VectorIndex) -> list[Entry]:
    """The events that a recall should embed before it searches."""
    waiting = vectors.lacking(snapshot)
    if not waiting.any():
        return []
    newest = np.flatnonzero(waiting)[::-1][: SMALL_BACKLOG_PASSAGES + 1]
    passages = text.passage_counts(newest)
    if passages.sum() > SMALL_BACKLOG_PASSAGES:
        newest, passages = newest[passages <= _NEWEST_PASSAGES], passages[passages <= _NEWEST_PASSAGES]
        newest = newest[passages.cumsum() <= _NEWEST_PASSAGES]
    return snapshot.entries_at(newest[::-1] + 1)


def offer(ledger: Ledger, read: Transaction, chunk: Chunk, embedder: Embedder) -> bool:
    """Stores what a recall embedded, unless that means waiting for a writer: a read must not."""

    def save(sql: Sql) -> None:
        _store(Transaction(sql, read.name, read.head, ledger.clock, writable=True), chunk, embedder)

    try:
        return ledger.transactions.save_if_free(read, save)
    except Conflict:
        return False  # another embedder's vectors came first, which this recall goes on to report


def mismatch(stored_by: EmbedderIdentity, embedder: Embedder) -> str | None:
    """What stands against using this embedder with the stored vectors."""
    if stored_by.name != embedder.name:
        given = quoted(embedder.name)
    elif stored_by.dimensions != embedder.dimensions:
        given = f"one of that name with {embedder.dimensions}"
    else:
        return None
    return (
        f"the stored vectors are from {quoted(stored_by.name)} with {stored_by.dimensions} dimensions, and "
        f"this store's embedder is {given}; index(reembed=True) or `onceward index --reembed` replaces them"
    )


def missing_note(tx: Transaction, positions: Positions, failure: Exception | None) -> Note:
    ids = ", ".join(quoted(entry.id) for entry in tx.entries_at(positions[:_IDS_NAMED] + 1))
    count = "1 event has" if len(positions) == 1 else f"{len(positions):,} events have"
    remedy = str(failure) if failure else "index() or `onceward index` makes them"
    more = ", ..." if len(positions) > _IDS_NAMED else ""
    return Note(
        "vectors-missing", f"{count} no vector and can be found by words only ({ids}{more}); {remedy}"
    )
