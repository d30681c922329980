"""How each event with a fact changes the rows. Appending, `verify` and repair all go through here."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from onceward.core.events import Entry
from onceward.core.facts import fact_key
from onceward.core.values import dump_json, load_json
from onceward.ledger.transaction import Transaction
from onceward.views.state.rows import (
    AFTER_ALL_TIME,
    HEADS,
    PROPOSALS,
    VERSIONS,
    FactHead,
    ProposalRow,
    Version,
    folded,
    micros_of,
    value_hash,
)
from onceward.views.state.sets import Members, as_one_version, run_of


class FactChange(NamedTuple):
    """An entry that has a fact, with that fact parsed. `restored` is what an export added to it."""

    entry: Entry
    fact: dict[str, Any]
    key: str
    restored: dict[str, Any] | None

    @classmethod
    def of(cls, entry: Entry) -> "FactChange":
        fact = load_json(entry.fact or "")
        restored = fact.get("restored")
        key = (restored and restored.get("key")) or fact_key(entry.subject or "", fact["field"])
        return cls(entry, fact, key, restored)

    @property
    def is_gap(self) -> bool:
        """Whether it stands, in an export, for a version that was forgotten."""
        return self.restored is not None and "key" in self.restored

    @property
    def sources(self) -> list[str]:
        """The events that it was drawn from."""
        evidence: list[str] = self.fact.get("evidence", [])
        return [*evidence, self.fact["proposal"]] if "proposal" in self.fact else evidence

    def effective(self, head: FactHead) -> int:
        """When it takes effect. If undated, never before the latest commit, whatever the clock says."""
        if self.restored and (effective := micros_of(self.restored.get("effective"))) is not None:
            return effective
        return self.entry.at if self.entry.dated else max(self.entry.at, head.valid_from)


class Reducer:
    """Rows in memory, starting from none."""

    def __init__(self, tx: Transaction) -> None:
        self.tx = tx
        self.heads: dict[str, FactHead] = {}
        self.versions: dict[int, Version] = {}
        self.offers: dict[int, ProposalRow] = {}
        self._timelines: dict[str, list[Version]] = defaultdict(list)

    def head(self, key: str) -> FactHead:
        return self.heads.get(key) or self.heads.setdefault(key, FactHead(key))

    def timeline(self, key: str) -> list[Version]:
        """Every version of a fact, in no order."""
        return self._timelines[key]

    def placed(self, key: str, up_to: tuple[int, int] = (AFTER_ALL_TIME, 0)) -> list[Version]:
        """The versions of a fact that have a period, in order, from before that place in time."""
        rows = (row for row in self.timeline(key) if not row.moved and row.place < up_to)
        return sorted(rows, key=lambda row: row.place)

    def members(self, key: str, up_to: tuple[int, int] = (AFTER_ALL_TIME, 0)) -> Members:
        """What a fact holds just before that place in time, taken as a set."""
        return Members.after(self.tx, run_of(self.placed(key, up_to)))

    def offer_named(self, event_id: str) -> ProposalRow | None:
        entry = self.tx.entries_by_id([event_id]).get(event_id)
        return self.offers.get(entry.seq) if entry else None

    def record(self, change: FactChange) -> None:
        entry, fact, head = change.entry, change.fact, self.head(change.key)
        if change.is_gap:
            self._gap(change, head)
            return
        if head.subject is None and entry.subject:
            head.subject, head.field, head.folded_subject = (
                entry.subject,
                fact["field"],
                folded(entry.subject),
            )
        if fact["committed"]:
            self._commit(change, head)
        if "proposal" in fact:
            self._decide(change)
        elif not fact["committed"]:
            self._propose(change, head)

    def _commit(self, change: FactChange, head: FactHead) -> None:
        entry, fact = change.entry, change.fact
        row = Version(
            entry.seq,
            change.key,
            head.versions + 1,
            change.effective(head),
            micros_of(fact.get("valid_until")),
            entry.recorded_at,
            int("retracted" in fact),
            member=int("change" in fact),
        )
        self.add(row)
        corrected = self.versions.get(entry.replaces_seq or 0)
        if corrected and corrected.key == row.key and row.valid_from < corrected.valid_from:
            self.move(corrected)

    def _gap(self, change: FactChange, head: FactHead) -> None:
        entry, restored = change.entry, change.restored or {}
        gap = (restored["version"], entry.at)
        if gap[0] <= head.versions and any((v.version, v.valid_from) == gap for v in self.timeline(head.key)):
            return  # the export has come back to a memory that has this version
        row = Version(entry.seq, head.key, head.versions + 1, entry.at, None, entry.recorded_at)
        row.void_seq, row.void_at, row.forgotten = entry.seq, entry.recorded_at, 1
        row.moved = int(restored.get("moved", False))
        row.member = int("ended" in restored)
        row.ended = dump_json(restored["ended"], "ended") if restored.get("ended") else None
        self.add(row)

    def _propose(self, change: FactChange, head: FactHead) -> None:
        entry, restored = change.entry, change.restored or {}
        against = restored.get("against", change.fact.get("expect", head.in_force(entry.recorded_at)))
        status = restored.get("status", "standing" if "change" in change.fact else "open")
        self.offers[entry.seq] = ProposalRow(entry.seq, change.key, change.effective(head), against, status)

    def _decide(self, change: FactChange) -> None:
        offer = self.offer_named(change.fact["proposal"])
        if offer and offer.status != "replaced":
            offer.status = "accepted" if change.fact["committed"] else "rejected"
            offer.decided_seq = change.entry.seq

    def add(self, row: Version) -> None:
        head = self.head(row.key)
        head.versions = max(head.versions, row.version)
        self.versions[row.seq] = row
        self._timelines[row.key].append(row)
        if row.moved:
            return
        if row.valid_from >= head.valid_from and not (row.member and row.void_seq is not None):
            head.point_at(row)
        elif row.member or head.member:
            self._point_at_last(head)

    def _point_at_last(self, head: FactHead) -> None:
        head.point_at(as_one_version(self.placed(head.key)))

    def void(self, seq: int, void_seq: int, void_at: int, *, forgotten: bool = False) -> None:
        """Takes the commit or proposal at `seq` out of the state."""
        if offer := self.offers.get(seq):
            offer.status, offer.decided_seq = "replaced", None
        if row := self.versions.get(seq):
            if row.void_seq is None:
                row.void_seq, row.void_at = void_seq, void_at
            row.forgotten |= int(forgotten)
            if (head := self.head(row.key)).member:
                self._point_at_last(head)
            elif head.seq == seq:
                head.point_at(row)

    def move(self, row: Version) -> None:
        """Gives up a version's period, which would otherwise hide the correction that is dated before it."""
        row.moved = 1
        if (head := self.head(row.key)).seq == row.seq or head.member:
            head.point_at(as_one_version(self.placed(row.key) or [row]))

    def hash_values(self, known: dict[int, Any]) -> None:
        """Gives each head that lacks it the hash of its value. `known` has values by seq, to spare a read."""
        lacking = [h for h in self.heads.values() if h.status == "in-force" and h.value_hash is None]
        unread = self.tx.entries_at(head.seq for head in lacking if head.seq not in known and not head.member)
        values = known | {entry.seq: load_json(entry.fact or "")["value"] for entry in unread}
        for head in lacking:
            head.value_hash = value_hash(self.members(head.key).values if head.member else values[head.seq])


class StoredReducer(Reducer):
    """The stored rows of some facts, read as they are needed, and written back by `save`."""

    _BESIDE_NAMES = HEADS.columns[HEADS.columns.index("versions") :]

    def __init__(self, tx: Transaction, keys: Iterable[str], seqs: list[int]) -> None:
        super().__init__(tx)
        self.heads = HEADS.among(tx, keys)
        self.versions = VERSIONS.among(tx, seqs)
        self.offers = PROPOSALS.among(tx, seqs)
        self._stored_subjects = {key: head.subject for key, head in self.heads.items()}
        self._stored_seqs = {*self.versions, *self.offers}
        self._whole: set[str] = set()

    def timeline(self, key: str) -> list[Version]:
        if key not in self._whole:
            self._whole.add(key)
            stored = VERSIONS.where(self.tx, "key = ?", key)
            self._timelines[key] += [self.versions.get(row.seq, row) for row in stored]
        return self._timelines[key]

    def offer_named(self, event_id: str) -> ProposalRow | None:
        entry = self.tx.entries_by_id([event_id]).get(event_id)
        if entry and entry.seq not in self.offers:
            stored = PROPOSALS.among(self.tx, [entry.seq])
            self.offers |= stored
            self._stored_seqs.update(stored)
        return self.offers.get(entry.seq) if entry else None

    def save(self, values: dict[int, Any]) -> None:
        tx, seqs, subjects = self.tx, self._stored_seqs, self._stored_subjects
        self.hash_values(values)
        VERSIONS.insert(tx, [row for seq, row in self.versions.items() if seq not in seqs])
        VERSIONS.update(tx, [row for seq, row in self.versions.items() if seq in seqs])
        PROPOSALS.insert(tx, [row for seq, row in self.offers.items() if seq not in seqs])
        PROPOSALS.update(tx, [row for seq, row in self.offers.items() if seq in seqs])
        HEADS.insert(tx, [head for key, head in self.heads.items() if key not in subjects])
        stored = [self.heads[key] for key in subjects]
        # Leaving the names alone spares their two indexes.
        HEADS.update(tx, [head for head in stored if subjects[head.key]], self._BESIDE_NAMES)
        HEADS.update(tx, [head for head in stored if not subjects[head.key]])
