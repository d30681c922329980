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
from onceward.views.state.reducer import FactChange, Reducer
from onceward.views.state.rows import HEADS, LINKS, PROPOSALS, VERSIONS, Version

Link = tuple[str, str]
# A position in the ledger, an order within it, and what happened there.
Step = tuple[int, int, Entry | Version]
_POSITIONS_A_READ = 10_000
_DIFFERENCES_SHOWN = 20
_NO_EVENT = "NOT EXISTS (SELECT 1 FROM ow_events e WHERE e.memory = {0}.memory AND e.seq = {0}.{1})"
_FORGOTTEN = f"forgotten = 1 AND {_NO_EVENT.format(VERSIONS.name, 'seq')}"
_DECISION_FORGOTTEN = f"decided_seq IS NOT NULL AND {_NO_EVENT.format(PROPOSALS.name, 'decided_seq')}"


def links_of(changes: Iterable[FactChange]) -> set[Link]:
    return {(source, change.entry.id) for change in changes for source in change.sources}


def link_sources(tx: Transaction, links: set[Link]) -> None:
    if links:
        rows = [(tx.memory, LINKS, *link) for link in links]
        tx.insert("ow_sources", ("memory", "family", "source", "key"), rows)


def differences(tx: Transaction) -> Iterator[str]:
    reducer, links = _replay(tx)
    yield from _compared("fact", {row.key: row for row in HEADS.where(tx)}, reducer.heads)
    yield from _compared("the commit at seq", {row.seq: row for row in VERSIONS.where(tx)}, reducer.versions)
    yield from _compared("the proposal at seq", {row.seq: row for row in PROPOSALS.where(tx)}, reducer.offers)
    query = "SELECT source, key FROM ow_sources WHERE memory = ? AND family = ?"
    if wrong := links ^ set(tx.rows(query, tx.memory, LINKS)):
        yield f"{len(wrong):,} links between facts and their evidence differ from the ledger's"


def rebuild(tx: Transaction) -> None:
    reducer, links = _replay(tx)
    for table in (HEADS, VERSIONS, PROPOSALS):
        tx.execute(f"DELETE FROM {table.name} WHERE memory = ?", tx.memory)
    tx.execute("DELETE FROM ow_sources WHERE memory = ? AND family = ?", tx.memory, LINKS)
    HEADS.insert(tx, reducer.heads.values())
    VERSIONS.insert(tx, reducer.versions.values())
    PROPOSALS.insert(tx, reducer.offers.values())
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


def _replay(tx: Transaction) -> tuple[Reducer, set[Link]]:
    reducer, links = Reducer(tx), set[Link]()
    for seq, _, step in merge(_entries(tx), _forgotten(tx), key=itemgetter(0, 1)):
        if isinstance(step, Version):
            _replay_forgotten(reducer, seq, step)
            continue
        if step.replaces_seq:
            reducer.void(step.replaces_seq, seq, step.recorded_at)
        if step.fact:
            reducer.record(change := FactChange.of(step))
            links |= links_of([change])
    for stored in PROPOSALS.where(tx, _DECISION_FORGOTTEN):
        if offer := reducer.offers.get(stored.seq):
            offer.status, offer.decided_seq = stored.status, stored.decided_seq
    reducer.hash_values({})
    return reducer, links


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


def _replay_forgotten(reducer: Reducer, seq: int, stored: Version) -> None:
    if seq == stored.seq:
        came_as_gap = stored.void_seq == seq
        reducer.add(
            stored if came_as_gap else replace(stored, void_seq=None, void_at=None, forgotten=0, moved=0)
        )
        return
    reducer.void(stored.seq, seq, stored.void_at or 0, forgotten=True)
    if stored.moved:
        reducer.move(reducer.versions[stored.seq])
