"""Stores the indexes of a bulk write ahead of its first reader, holding only a few blocks at a time."""

from collections.abc import Callable, Iterator

from onceward.ledger import blocks as catalog_blocks
from onceward.ledger.index_read import Segment
from onceward.ledger.ledger import Ledger
from onceward.ledger.transaction import Transaction
from onceward.views.recall import blocks, mentioned_date_index, terms

_EVENTS_A_STEP = catalog_blocks.BLOCK_EVENTS  # a multiple of recall's


def prebuild(ledger: Ledger, newest: int, progress: Callable[[int, int], None] | None = None) -> None:
    """Stores the catalog, terms and told dates of the whole blocks that hold the `newest` events.

    `progress` gets the steps done and their total. What a forget overtakes is left to the first reader.
    """
    if newest < blocks.BLOCK_EVENTS:
        return
    with ledger.read() as tx:
        steps = range(max(tx.seq - newest, 0) // _EVENTS_A_STEP * _EVENTS_A_STEP + 1, tx.seq, _EVENTS_A_STEP)
    for done, first in enumerate(steps, 1):
        with ledger.read() as tx:
            segments = list(_segments(tx, first, min(first + _EVENTS_A_STEP - 1, tx.seq)))
        ledger.transactions.save_segments(tx, segments, wait=True)
        if progress:
            progress(done, len(steps))


def _segments(tx: Transaction, start: int, end: int) -> Iterator[Segment]:
    if end - start + 1 == _EVENTS_A_STEP:
        built = catalog_blocks.build_block(tx.entries_between(start, end), start, end)
        for name, body in catalog_blocks.segments_of(*built).items():
            yield tx.memory, catalog_blocks.FAMILY, name, start, end, body
    for last in range(start + blocks.BLOCK_EVENTS - 1, end + 1, blocks.BLOCK_EVENTS):
        first = last - blocks.BLOCK_EVENTS + 1
        entries = tx.entries_between(first, last)
        words = blocks.build_block(entries, first, last).encode()
        yield tx.memory, blocks.FAMILY, terms.VERSION, first, last, words
        yield (
            tx.memory,
            mentioned_date_index.FAMILY,
            mentioned_date_index.segment_name(tx),
            first,
            last,
            mentioned_date_index.segment_of(entries, tx.zone),
        )
