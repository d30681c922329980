"""Reads proposals."""

from datetime import datetime
from typing import Any

from onceward.core.facts import Basis
from onceward.core.times import from_micros, to_micros
from onceward.ledger.transaction import Transaction
from onceward.views.state.book import Change, authority
from onceward.views.state.reading import Page, equalities
from onceward.views.state.results import Proposal
from onceward.views.state.rows import HEADS, OFFERS, Head, Offer

_FROM = (
    "FROM ow_facts f CROSS JOIN ow_fact_proposals p "
    "WHERE f.memory = ? AND p.memory = f.memory AND p.key = f.key"
)
STATUSES = {
    "pending": "p.status = 'open' AND (p.at, p.seq) > (f.valid_from, f.seq)",
    "superseded": "p.status = 'open' AND (p.at, p.seq) < (f.valid_from, f.seq)",
    "accepted": "p.status = 'accepted'",
    "rejected": "p.status = 'rejected'",
    "all": "p.status <> 'replaced'",
}


def listed(tx: Transaction, tests: dict[str, Any], status: str, page: Page) -> tuple[list[Proposal], int]:
    """A page of proposals, oldest first, and how many there are."""
    where, parameters = equalities(tests)
    source = f"{_FROM} AND {where} AND {STATUSES[status]}"
    query = f"SELECT {OFFERS.columns_of('p')} {source} ORDER BY p.at, p.seq LIMIT ? OFFSET ?"
    offers = [Offer(*row) for row in tx.rows(query, tx.memory, *parameters, *page.bounds)]
    total = len(offers) if page == Page() else tx.value(f"SELECT count(*) {source}", tx.memory, *parameters)
    return _proposals(tx, offers), total


def named(tx: Transaction, event_id: str) -> Proposal | None:
    offers = OFFERS.among(tx, [entry.seq for entry in tx.entries_by_id([event_id]).values()])
    return next(iter(_proposals(tx, list(offers.values()))), None)


def _proposals(tx: Transaction, offers: list[Offer]) -> list[Proposal]:
    heads = HEADS.among(tx, {offer.key for offer in offers})
    seqs = [seq for offer in offers for seq in (offer.seq, offer.decided_seq) if seq]
    changes = {entry.seq: Change.of(entry) for entry in tx.entries_at(seqs)}
    now = to_micros(tx.now)
    return [
        _proposal(offer, heads[offer.key], changes[offer.seq], changes.get(offer.decided_seq or 0), now)
        for offer in offers
    ]


def _proposal(offer: Offer, head: Head, change: Change, decision: Change | None, now: int) -> Proposal:
    entry, fact, status = change.entry, change.fact, offer.status_beside(head)
    return Proposal(
        subject=entry.subject or "",
        field=fact["field"],
        value=fact["value"],
        status=status,
        against=offer.against,
        outdated=status == "superseded" or (status == "pending" and offer.against != head.in_force(now)),
        at=from_micros(offer.at),
        valid_until=datetime.fromisoformat(fact["valid_until"]) if "valid_until" in fact else None,
        by=authority(entry, fact),
        evidence=tuple(fact.get("evidence", ())),
        basis=tuple(Basis(**basis) for basis in fact.get("basis", ())),
        reason=fact.get("reason"),
        id=entry.id,
        seq=entry.seq,
        decided_by=authority(decision.entry, decision.fact) if decision else None,
        decision_reason=decision.fact.get("reason") if decision else None,
    )
