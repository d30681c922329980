"""Pages of events in time order. An event's key, and so a cursor, is its time and its `seq`."""

from itertools import chain

from onceward.core.events import Entry
from onceward.core.pages import Page, cursor_at, key_in
from onceward.ledger.arrays import Mask
from onceward.ledger.snapshot import Snapshot

# A page ends with the event that takes its text and data past this.
_CHARACTERS_A_PAGE = 16 * 2**20
_EVENTS_A_READ = 50


def page_of_events(
    snapshot: Snapshot, matching: Mask, limit: int, cursor: str | None, *, newest_first: bool = False
) -> tuple[Page[Entry], int]:
    """A page of the matching events, and how many come before it. A page of long events ends early."""
    positions = rest = snapshot.catalog.ordered(matching)
    if cursor is not None:
        at, seq = key_in(cursor, int, int)
        first, last = snapshot.catalog.at[positions].searchsorted([at, at + 1])
        split = first + positions[first:last].searchsorted(seq - 1, "left" if newest_first else "right")
        rest = positions[:split] if newest_first else positions[split:]
    if newest_first:
        rest = rest[::-1]
    seqs = rest[:limit] + 1
    parts = (seqs[start : start + _EVENTS_A_READ] for start in range(0, len(seqs), _EVENTS_A_READ))
    entries, size = list[Entry](), 0
    for entry in chain.from_iterable(map(snapshot.entries_at, parts)):
        entries.append(entry)
        size += len(entry.text) + len(entry.data or "")
        if size > _CHARACTERS_A_PAGE:
            break
    following = cursor_after(entries[-1]) if len(entries) < len(rest) else None
    return Page(tuple(entries), len(positions), following), len(positions) - len(rest)


def cursor_after(entry: Entry) -> str:
    return cursor_at(entry.at, entry.seq)
