"""Snapshots in which recall's indexes are ready. They are too costly to build twice side by side."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from onceward.ledger.cache import PATIENCE_SECONDS
from onceward.ledger.ledger import Ledger
from onceward.ledger.snapshot import Snapshot
from onceward.views.recall.text_index import TextIndex
from onceward.views.recall.vector_index import VectorIndex

# Fewer events than this are indexed in passing.
_MANY_EVENTS = 8_192
# A recall waits for a busy set of indexes about as long as it would take to load a second.
_LOADING_SECONDS_AN_EVENT = 2e-6


@contextmanager
def recall_snapshot(ledger: Ledger, *, with_vectors: bool) -> Iterator[Snapshot]:
    """While one thread builds the indexes, others that need them wait outside any snapshot."""
    is_nested = ledger.transactions.any_open
    with ledger.snapshot() as snapshot:
        if snapshot.seq < _MANY_EVENTS or is_nested or _is_loaded(snapshot, with_vectors):
            yield snapshot
            return
        _ = snapshot.catalog  # stored when this snapshot ends, for those who read during the build
    patience = PATIENCE_SECONDS + snapshot.seq * _LOADING_SECONDS_AN_EVENT
    with ExitStack() as stack:
        with ledger.transactions.cache.of(ledger.name).building:
            snapshot = stack.enter_context(ledger.snapshot(patience))
            text = TextIndex.of(snapshot)
            if with_vectors:
                VectorIndex.of(snapshot, text)
            snapshot.start_turn_again()
        yield snapshot


def _is_loaded(snapshot: Snapshot, with_vectors: bool) -> bool:
    is_near = any(snapshot.seq - text.events < _MANY_EVENTS for text in snapshot.held_indexes(TextIndex))
    return is_near and (not with_vectors or bool(snapshot.held_indexes(VectorIndex)))
