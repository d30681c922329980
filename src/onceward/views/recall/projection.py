"""How forgetting, retention and `verify` reach recall's stored terms and vectors.

Terms and told dates are kept in the ledger's segments, which it passes through the `rewriters`.
"""

import struct
from collections.abc import Iterator, Sequence
from types import MappingProxyType

import numpy as np

from onceward.core.events import Entry
from onceward.ledger.projection import Projection
from onceward.ledger.snapshot import Snapshot
from onceward.ledger.transaction import Transaction
from onceward.ledger.verification import process_faults
from onceward.views.recall import blocks, mentioned_date_index, terms, vector_store
from onceward.views.recall.mentioned_date_index import MentionedDateIndex
from onceward.views.recall.passages import spans_of
from onceward.views.recall.text_index import TextIndex
from onceward.views.recall.vector_index import VectorIndex
from onceward.views.recall.vector_store import Chunk


class RecallProjection(Projection):
    name = "vectors"
    rewriters = MappingProxyType(
        {blocks.FAMILY: blocks.without, mentioned_date_index.FAMILY: mentioned_date_index.without}
    )

    def remove(self, tx: Transaction, entries: Sequence[Entry]) -> int:
        return vector_store.remove(tx, [entry.seq for entry in entries])

    def expire(self, tx: Transaction, entries: Sequence[Entry]) -> None:
        self.remove(tx, entries)

    def verify(self, snapshot: Snapshot) -> Iterator[str]:
        """Describes each fault in the indexes.

        Terms are built afresh. Vectors need the model, so only their checksums and owners are checked.
        """
        for first, stored in sorted(snapshot.segments(blocks.FAMILY, terms.VERSION).items()):
            last = first + blocks.BLOCK_EVENTS - 1
            if stored != blocks.build_block(snapshot.entries_between(first, last), first, last).encode():
                yield f"the stored terms of seq {first} to {last} differ from the ledger's"
        for first, stored in sorted(
            snapshot.segments(
                mentioned_date_index.FAMILY, mentioned_date_index.segment_name(snapshot)
            ).items()
        ):
            last = first + blocks.BLOCK_EVENTS - 1
            if stored != mentioned_date_index.segment_of(
                snapshot.entries_between(first, last), snapshot.zone
            ):
                yield f"the stored told dates of seq {first} to {last} differ from the ledger's"
        faults = [fault for _, fault in _faulty_chunks(snapshot)]
        yield from faults
        yield from process_faults(_unlike_fresh(snapshot, vectors_too=not faults))

    def rebuild(self, tx: Transaction) -> None:
        """Drops faulty vectors; the next `index` or recall makes them again."""
        for serial, _ in list(_faulty_chunks(tx)):
            vector_store.delete(tx, serial)


def _unlike_fresh(snapshot: Snapshot, *, vectors_too: bool) -> Iterator[str]:
    fresh = snapshot.afresh()
    if snapshot.held_indexes(TextIndex) and not TextIndex.of(snapshot).equals(TextIndex.of(fresh)):
        yield "terms"
    if snapshot.held_indexes(MentionedDateIndex) and not MentionedDateIndex.of(snapshot).equals(
        MentionedDateIndex.of(fresh)
    ):
        yield "told dates"
    if vectors_too and snapshot.held_indexes(VectorIndex):
        vectors = VectorIndex.of(snapshot, TextIndex.of(snapshot))
        if vectors.differs_from_stored(snapshot):
            yield "vectors"


def _faulty_chunks(tx: Transaction) -> Iterator[tuple[int, str]]:
    dimensions = (tx.setting(vector_store.EMBEDDER) or {}).get("dimensions")
    for serial, body in vector_store.stored_after(tx, 0):
        try:
            chunk = Chunk.decode(body, checked=True)
        except (ValueError, struct.error):
            yield serial, f"chunk {serial} of the vectors is damaged"
            continue
        passages = {entry.seq: len(spans_of(entry.text)) for entry in tx.entries_at(chunk.seqs)}
        wrong = chunk.seqs[np.array([passages.get(seq, 0) for seq in chunk.seqs.tolist()]) != chunk.passages]
        if len(wrong):
            yield serial, f"the vectors of seq {wrong[0]} do not belong to the event there"
        elif chunk.vectors.shape[1] != dimensions:
            yield serial, f"chunk {serial} of the vectors is not from the recorded embedder"
