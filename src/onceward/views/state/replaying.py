"""Builds the state afresh from the ledger, to check the stored rows or to replace them.

Like tombstones, two things cannot be built again and are taken as stored: the number and period of a
forgotten version, and the outcome of a proposal whose decision was forgotten.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from heapq import merge
from operator import itemgetter
from typing import Any

from onceward.core.events import Entry
from onceward.ledger.transaction import SELECT_ENTRIES, Transaction
from onceward.views.state.book import Book, Change
from onceward.views.state.rows import HEADS, LINKS, OFFERS, VERSIONS, Version

Link = tuple[str, str]
# A position in the ledger, an order within it, and what happened there.
Step = tuple[int, int, Entry | Version]
_POSITIONS_A_READ = 10_000
_DIFFERENCES_SHOWN = 20
_NO_EVENT = "NOT EXISTS (SELECT 1 FROM ow_events e WHERE e.memory = {0}.memory AND e.seq = {0}.{1})"
_FORGOTTEN = f"forgotten = 1 AND {_NO_EVENT.format(VERSIONS.name, 'seq')}"
_DECISION_FORGOTTEN = f"decided_seq IS NOT NULL AND {_NO_EVENT.format(OFFERS.name, 'decided_seq')}"


def links_of(changes: Iterable[Change]) -> set[Link]:
    return {(source, change.entry.id) for change in changes for source in change.sources}


def link_sources(tx: Transaction, links: set[Link]) -> None:
    if links:
        rows = [(tx.memory, LINKS, *link) for link in links]
        tx.insert("ow_sources", ("memory", "family", "source", "key"), rows)


def differences(tx: Transaction) -> Iterator[str]:
    book, links = _replay(tx)
    yield from _compared("fact", {row.key: row for row in HEADS.where(tx)}, book.heads)
    yield from _compared("the commit at seq", {row.seq: row for row in VERSIONS.where(tx)}, book.versions)
    yield from _compared("the proposal at seq", {row.seq: row for row in OFFERS.where(tx)}, book.offers)
    query = "SELECT source, key FROM ow_sources WHERE memory = ? AND family = ?"
    if wrong := links ^ set(tx.rows(query, tx.memory, LINKS)):
        yield f"{len(wrong):,} links between facts and their evidence differ from the ledger's"


def rebuild(tx: Transaction) -> None:
    book, links = _replay(tx)
    for table in (HEADS, VERSIONS, OFFERS):
        tx.execute(f"DELETE FROM {table.name} WHERE memory = ?", tx.memory)
    tx.execute("DELETE FROM ow_sources WHERE memory = ? AND family = ?", tx.memory, LINKS)
    HEADS.insert(tx, book.heads.values())
    VERSIONS.insert(tx, book.versions.values())
    OFFERS.insert(tx, book.offers.values())
    link_sources(tx, links)


def _compared(noun: str, stored: Mapping[Any, Any], built: Mapping[Any, Any]) -> Iterator[str]:
    wrong = sorted(key for key in stored.keys() | built.keys() if stored.get(key) != built.get(key))
    for key in wrong[:_DIFFERENCES_SHOWN]:
        row = built.get(key) or stored[key]
        name = f"{row.field!r} of {row.subject!r}" if getattr(row, "subject", None) else key
        fault = "is missing" if key not in stored else "differs from the ledger's"
        yield f"{noun} {name} {fault if key in built else 'is not in the ledger'}"
    if len(wrong) > _DIFFERENCES_SHOWN:
        yield f"and {len(wrong) - _DIFFERENCES_SHOWN:,} more like that"


def _replay(tx: Transaction) -> tuple[Book, set[Link]]:
    book, links = Book(tx), set[Link]()
    for seq, _, step in merge(_entries(tx), _forgotten(tx), key=itemgetter(0, 1)):
        if isinstance(step, Version):
            _replay_forgotten(book, seq, step)
            continue
        if step.replaces_seq:
            book.void(step.replaces_seq, seq, step.recorded_at)
        if step.fact:
            book.record(change := Change.of(step))
            links |= links_of([change])
    for stored in OFFERS.where(tx, _DECISION_FORGOTTEN):
        if offer := book.offers.get(stored.seq):
            offer.status, offer.decided_seq = stored.status, stored.decided_seq
    book.hash_values({})
    return book, links


def _entries(tx: Transaction) -> Iterator[Step]:
    query = f"{SELECT_ENTRIES} AND seq > ? AND seq <= ? AND (fact IS NOT NULL OR replaces_seq IS NOT NULL)"
    for start in range(0, tx.seq, _POSITIONS_A_READ):
        for row in tx.rows(f"{query} ORDER BY seq", tx.memory, start, start + _POSITIONS_A_READ):
            yield row[0], 1, Entry._make(row)


def _forgotten(tx: Transaction) -> list[Step]:
    """Each forgotten version where it was committed, and again just before it was first void."""
    rows = VERSIONS.where(tx, _FORGOTTEN)
    steps: list[Step] = [(row.seq, 1, row) for row in rows]
    steps += [(row.void_seq, 0, row) for row in rows if row.void_seq and row.void_seq > row.seq]
    return sorted(steps, key=itemgetter(0, 1))


def _replay_forgotten(book: Book, seq: int, stored: Version) -> None:
    if seq == stored.seq:
        came_as_gap = stored.void_seq == seq
        book.add(
            stored if came_as_gap else replace(stored, void_seq=None, void_at=None, forgotten=0, moved=0)
        )
        return
    book.void(stored.seq, seq, stored.void_at or 0, forgotten=True)
    if stored.moved:
        book.move(book.versions[stored.seq])
