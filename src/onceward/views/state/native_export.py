"""Turns the ledger into native lines that give the same state wherever, and whenever, they are imported.

Most lines go out as they came in. One whose effect depended on the clock, or on an event that is gone,
says in `fact.restored` what that effect was. A forgotten version leaves a line that holds its number and
its period, under a hash of its subject and field.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from onceward.core.events import FACT_KIND, Entry
from onceward.core.times import from_micros, iso
from onceward.core.values import load_json
from onceward.ledger.ledger import Ledger
from onceward.ledger.transaction import Transaction
from onceward.views.state.reducer import FactChange
from onceward.views.state.rows import PROPOSALS, VERSIONS, Version

Line = dict[str, Any]
_ENTRIES_A_READ = 500
_NO_NAME = "(forgotten)"
_UNSTEADY = (
    "SELECT DISTINCT key FROM ow_fact_versions WHERE memory = ? "
    "AND (valid_until IS NOT NULL OR void_seq IS NOT NULL)"
)


def export(ledger: Ledger, entries: Iterable[Entry]) -> Iterator[Line]:
    with ledger.read() as tx:
        # The facts whose version in force has changed, or may change, without a commit.
        unsteady = {key for (key,) in tx.rows(_UNSTEADY, tx.memory)}
    entries, done, left_out = iter(entries), 0, set[int]()
    while batch := list(islice(entries, _ENTRIES_A_READ)):
        with ledger.read() as tx:
            lines = _Batch(tx, batch, done, unsteady).lines(left_out)
        yield from lines
        done = batch[-1].seq
    with ledger.read() as tx:
        gaps = VERSIONS.where(tx, "seq > ? AND forgotten = 1 ORDER BY seq", done)
    yield from map(_gap, gaps)


def gap_id(row: Version) -> str:
    return f"forgotten-{row.key}-{row.version}"


def _gap(row: Version) -> Line:
    restored = {"key": row.key, "version": row.version} | ({"moved": True} if row.moved else {})
    if row.member:
        restored["ended"] = load_json(row.ended or "[]")
    return {
        "id": gap_id(row),
        "at": iso(from_micros(row.valid_from)),
        "kind": FACT_KIND,
        "subject": _NO_NAME,
        "fact": {"field": _NO_NAME, "committed": True, "restored": restored},
        "seq": row.seq,
        "recorded_at": iso(from_micros(row.recorded_at)),
    }


def _is_emptied(entry: Entry) -> bool:
    return entry.kind == FACT_KIND and not entry.fact


class _Batch:
    def __init__(self, tx: Transaction, entries: list[Entry], after_seq: int, unsteady: set[str]) -> None:
        span = ("seq > ? AND seq <= ?", after_seq, entries[-1].seq)
        self._entries = entries
        self._unsteady = unsteady
        self._changes = {entry.seq: FactChange.of(entry) for entry in entries if entry.fact}
        self._versions = {row.seq: row for row in VERSIONS.where(tx, *span)}
        self._offers = {row.seq: row for row in PROPOSALS.where(tx, *span)}
        related = {entry.replaces_seq for entry in entries if entry.replaces_seq}
        related |= {offer.decided_seq for offer in self._offers.values() if offer.decided_seq}
        self._stored = {entry.seq for entry in tx.entries_at(related)}
        self._sources = tx.entries_by_id({name for c in self._changes.values() for name in c.sources})

    def lines(self, left_out: set[int]) -> list[Line]:
        """Returns the batch as lines to export.

        `left_out` gathers the corrections that retention emptied and that have nothing left to correct.
        """
        lines = {seq: _gap(row) for seq, row in self._versions.items() if row.forgotten}
        for entry in self._entries:
            corrects = entry.replaces_seq in self._stored and entry.replaces_seq not in left_out
            if _is_emptied(entry) and not corrects:
                left_out.add(entry.seq)
            else:
                lines[entry.seq] = self._line(entry if corrects else entry._replace(replaces=None))
        return [lines[seq] for seq in sorted(lines)]

    def _line(self, entry: Entry) -> Line:
        line = entry.event().native()
        change = self._changes.get(entry.seq)
        if change and not change.is_gap and (restored := self._restored(change)) is not None:
            line["fact"] = {**change.fact, "restored": restored}
        return line

    def _restored(self, change: FactChange) -> dict[str, Any] | None:
        """Returns what a line needs under `restored`, or None if it imports rightly as it is."""
        entry, fact = change.entry, change.fact
        row, offer = self._versions.get(entry.seq), self._offers.get(entry.seq)
        unsteady = change.key in self._unsteady
        restored: dict[str, Any] = {}
        effective = row.valid_from if row else offer.at if offer else entry.at
        if effective != entry.at:
            restored["effective"] = iso(from_micros(effective))
        if offer and (unsteady or change.restored is not None):
            restored["against"] = offer.against
        if offer and offer.status != "open" and (unsteady or offer.decided_seq not in self._stored):
            restored["status"] = offer.status
        sources = [self._sources.get(name) for name in change.sources]
        cannot_be_checked_again = (
            change.restored is not None
            or "basis" in fact
            or "proposal" in fact
            or (unsteady and "change" in fact)
            or (unsteady and "expect" in fact)
            or any(source is None or _is_emptied(source) for source in sources)
        )
        return restored if restored or cannot_be_checked_again else None
