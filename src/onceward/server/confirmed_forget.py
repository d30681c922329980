"""Forgetting just the events that a person was shown.

A preview comes with a code that names its events, and the removal takes that code. The server keeps nothing
between the two, so any server of a fleet can answer.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from onceward.core.errors import Conflict
from onceward.core.events import Entry
from onceward.core.filters import Filter
from onceward.core.pages import cursor_at
from onceward.core.values import digest
from onceward.ledger import forgetting
from onceward.ledger.forgetting import Removal
from onceward.ledger.projection import Projection
from onceward.ledger.transaction import Transaction
from onceward.server.endpoint import Call
from onceward.server.endpoints.authority import guarded_projections

_LOOK_AGAIN = "see again what would go"


def code_for(tx: Transaction, entries: Sequence[Entry]) -> str:
    """The events' positions and a checksum. That covers the memory's random key, so no model can make it."""
    entries = sorted(entries, key=lambda entry: entry.seq)
    checksum = digest([tx.memory, [entry.id for entry in entries]])[:12]
    return f"{cursor_at(*(entry.seq for entry in entries))}:{checksum}"


def remove(call: Call, code: str, *, scrub: bool, advice: str = _LOOK_AGAIN) -> Removal:
    """Forgets the code's events. Raises `Conflict`, ending with `advice`, if others would go now."""
    seqs = code.partition(":")[0].split("_")
    with call.ledger.read() as tx:
        entries = tx.entries_at(int(seq) for seq in seqs if seq.isdecimal() and len(seq) < 19)
        if not entries or code != code_for(tx, entries):
            raise Conflict(f"this code is not for events that are stored now; {advice}")
    ids = [entry.id for entry in entries]
    projections = [_OnlyThese(ids, advice), *guarded_projections(call)]
    return forgetting.forget(call.ledger, projections, ids, Filter(), scrub=scrub)


class _OnlyThese(Projection):
    """Refuses a removal that has grown since it was shown, inside the transaction that finds out."""

    name = "shown"

    def __init__(self, ids: Sequence[str], advice: str) -> None:
        self._ids = set(ids)
        self._advice = advice

    def remove(self, tx: Transaction, entries: Sequence[Entry]) -> int:
        if any(entry.id not in self._ids for entry in entries):
            raise Conflict(f"more would go now than was shown, so nothing went; {self._advice}")
        return 0


class _Rehearsed(Exception):
    """Rolls a rehearsal back."""


@contextmanager
def rehearsal(call: Call, code: str) -> Iterator[Removal]:
    """The block sees the memory without these events. A removal that the caller may not make is refused."""
    with suppress(_Rehearsed), call.ledger.write():
        yield remove(call, code, scrub=False)
        raise _Rehearsed
