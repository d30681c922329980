"""Keeps the store's list of waiting proposals in step with the state tables."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial
from typing import Any

from onceward.core.events import Entry
from onceward.ledger import outbox
from onceward.ledger.projection import Projection
from onceward.ledger.snapshot import Snapshot
from onceward.ledger.transaction import Transaction
from onceward.views.state.reducer import FactChange

_IS_PENDING = """(p.status = 'standing' OR p.status = 'open' AND (p.at, p.seq) > (
    SELECT f.valid_from, f.seq FROM ow_facts f WHERE f.memory = p.memory AND f.key = p.key))"""
_PENDING = f"""SELECT p.seq,
    (SELECT e.recorded_at FROM ow_events e WHERE e.memory = p.memory AND e.seq = p.seq), p.key
    FROM ow_fact_proposals p WHERE p.memory = ? AND {_IS_PENDING}"""
_DROP_DECIDED = f"""DELETE FROM ow_waiting WHERE memory = ? AND NOT EXISTS (SELECT 1 FROM ow_fact_proposals p
    WHERE p.memory = ow_waiting.memory AND p.seq = ow_waiting.item AND {_IS_PENDING}) AND fact IN (...)"""


class WaitingProposalsProjection(Projection):
    """Must come after `StateProjection`, whose tables it reads."""

    name = "facts"

    def apply(self, tx: Transaction, added: Sequence[Entry], replaced: Sequence[Entry]) -> None:
        changes = [FactChange.of(entry) for entry in added if entry.fact]
        corrected = {FactChange.of(entry).key for entry in replaced if entry.fact}
        if changes or corrected:
            proposed = {change.entry.seq for change in changes if _proposes(change)}
            decided = {change.key for change in changes if change.entry.seq not in proposed}
            # At the end, so that nobody is called to a proposal that the same write goes on to decide.
            tx.before_commit.append(partial(_follow, tx, proposed, decided, corrected))

    def remove(self, tx: Transaction, entries: Sequence[Entry]) -> int:
        outbox.forget(tx, "proposal", [entry.seq for entry in entries if entry.fact])
        return 0

    def verify(self, snapshot: Snapshot) -> Iterable[str]:
        return outbox.differences(snapshot, "proposal", _by_seq(snapshot.rows(_PENDING, snapshot.memory)))

    def reindex(self, tx: Transaction) -> None:
        outbox.relist(tx, "proposal", _by_seq(tx.rows(_PENDING, tx.memory)))

    rebuild = reindex


def _proposes(change: FactChange) -> bool:
    return not change.fact.get("committed") and "proposal" not in change.fact


def _follow(tx: Transaction, proposed: Collection[int], decided: set[str], corrected: set[str]) -> None:
    tx.execute_in(_DROP_DECIDED, tx.memory, among=decided | corrected)
    rows = tx.rows_in(f"{_PENDING} AND p.seq IN (...)", tx.memory, among=proposed)
    # A correction can date a commit before a proposal that it had superseded.
    rows += tx.rows_in(f"{_PENDING} AND p.key IN (...)", tx.memory, among=corrected)
    outbox.start_waiting(tx, "proposal", _by_seq(rows))


def _by_seq(rows: Iterable[tuple[Any, ...]]) -> dict[int, outbox.Pending]:
    return {seq: outbox.Pending(since, key) for seq, since, key in rows}
