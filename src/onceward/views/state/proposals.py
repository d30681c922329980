"""Reads proposals."""

from collections.abc import Sequence
from datetime import datetime
from operator import attrgetter

from onceward.core.facts import Basis, change_of
from onceward.core.times import from_micros, to_micros
from onceward.ledger.transaction import Transaction
from onceward.views.state.fact_reader import Bounds, named_facts
from onceward.views.state.reducer import FactChange
from onceward.views.state.results import Proposal
from onceward.views.state.rows import HEADS, PROPOSALS, FactHead, ProposalRow, authority

# Each status as a condition, given the place in time of the fact's last commit.
STATUSES = {
    "pending": "(status = 'standing' OR status = 'open' AND (at, seq) > {last})",
    "superseded": "status = 'open' AND (at, seq) < {last}",
    "accepted": "status = 'accepted'",
    "rejected": "status = 'rejected'",
    "all": "status <> 'replaced'",
}
_OF_ITS_FACT = (
    "(SELECT {} FROM ow_facts f WHERE f.memory = ow_fact_proposals.memory AND f.key = ow_fact_proposals.key)"
)


def listed(
    tx: Transaction, subject: str | None, field: str | None, status: str, page: Bounds
) -> tuple[list[Proposal], int]:
    """A page of proposals, oldest first, and how many there are."""
    if subject is not None:
        named, names = named_facts(subject, field)
        offers = [offer for head in HEADS.where(tx, named, *names) for offer in _offers(tx, head, status)]
        place = attrgetter("at", "seq")
        return _proposals(tx, page.of(sorted(offers, key=place), place)), len(offers)
    where, names = STATUSES[status].format(last=_OF_ITS_FACT.format("f.valid_from, f.seq")), []
    if field is not None:
        where, names = f"{where} AND {_OF_ITS_FACT.format('f.field')} = ?", [field]
    offers, total = page.read(tx, PROPOSALS, "at, seq", where, *names)
    return _proposals(tx, offers), total


def newest_pending(tx: Transaction, subjects: Sequence[str], limit: int) -> list[Proposal]:
    """The last pending proposals about these subjects, the newest first."""
    if not subjects:
        return []
    pending = STATUSES["pending"].format(last=_OF_ITS_FACT.format("f.valid_from, f.seq"))
    about = f"{_OF_ITS_FACT.format('f.subject')} IN ({', '.join('?' * len(subjects))})"
    return _proposals(
        tx, PROPOSALS.where(tx, f"{pending} AND {about} ORDER BY seq DESC LIMIT ?", *subjects, limit)
    )


def _offers(tx: Transaction, head: FactHead, status: str) -> list[ProposalRow]:
    place = (head.valid_from, head.seq) if "{last}" in STATUSES[status] else ()
    return PROPOSALS.where(tx, f"key = ? AND {STATUSES[status].format(last='(?, ?)')}", head.key, *place)


def named(tx: Transaction, event_id: str) -> Proposal | None:
    offers = PROPOSALS.among(tx, [entry.seq for entry in tx.entries_by_id([event_id]).values()])
    return next(iter(_proposals(tx, list(offers.values()))), None)


def _proposals(tx: Transaction, offers: list[ProposalRow]) -> list[Proposal]:
    heads = HEADS.among(tx, {offer.key for offer in offers})
    seqs = [seq for offer in offers for seq in (offer.seq, offer.decided_seq) if seq]
    changes = {entry.seq: FactChange.of(entry) for entry in tx.entries_at(seqs)}
    now = to_micros(tx.now)
    return [
        _proposal(offer, heads[offer.key], changes[offer.seq], changes.get(offer.decided_seq or 0), now)
        for offer in offers
    ]


def _proposal(
    offer: ProposalRow, head: FactHead, change: FactChange, decision: FactChange | None, now: int
) -> Proposal:
    entry, fact, status = change.entry, change.fact, offer.status_beside(head)
    return Proposal(
        subject=entry.subject or "",
        field=fact["field"],
        value=fact.get("value"),
        status=status,
        against=offer.against,
        outdated=status == "superseded" or (status == "pending" and offer.is_outdated_by(head.in_force(now))),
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
        change=change_of(fact),
    )
