"""Keeps the state tables in step with the ledger."""

from collections.abc import Collection, Iterable, Sequence

from onceward.core.events import Entry
from onceward.core.times import to_micros
from onceward.core.values import dump_json
from onceward.ledger.forgetting import write_tombstones
from onceward.ledger.lineage import advance_mark
from onceward.ledger.projection import Projection
from onceward.ledger.records import linked, unlink
from onceward.ledger.snapshot import Snapshot
from onceward.ledger.transaction import Transaction
from onceward.views.state import replay
from onceward.views.state.checks import Checks
from onceward.views.state.extracted import AUTHORITIES, HAS_EXTRACTED
from onceward.views.state.native_export import gap_id
from onceward.views.state.reducer import FactChange, Reducer, StoredReducer
from onceward.views.state.rows import LINKS, PROPOSALS, FactHead, Version
from onceward.views.state.sets import run_of

_DROP_NAMES = """
    UPDATE ow_facts SET subject = NULL, field = NULL, folded_subject = NULL WHERE memory = ?
    AND NOT EXISTS (SELECT 1 FROM ow_fact_versions v
                    WHERE v.memory = ow_facts.memory AND v.key = ow_facts.key AND v.forgotten = 0)
    AND NOT EXISTS (SELECT 1 FROM ow_fact_proposals p
                    WHERE p.memory = ow_facts.memory AND p.key = ow_facts.key)
    AND key IN (...)"""
_DROP_UNUSED = "DELETE FROM ow_facts WHERE memory = ? AND versions = 0 AND subject IS NULL AND key IN (...)"


class StateProjection(Projection):
    name = "facts"

    def apply(self, tx: Transaction, added: Sequence[Entry], replaced: Sequence[Entry]) -> None:
        changes = {entry.seq: FactChange.of(entry) for entry in added if entry.fact}
        corrected = {entry.seq: FactChange.of(entry) for entry in replaced if entry.fact}
        if not changes and not corrected:
            return
        keys = {change.key for change in (*changes.values(), *corrected.values())}
        reducer = StoredReducer(tx, keys, list(corrected))
        checks = Checks(reducer, list(changes.values()))
        for entry in added:
            # The check comes first, so that a correction's `expect` is the version that it corrects.
            if change := changes.get(entry.seq):
                checks.check(change)
            if old := corrected.get(entry.replaces_seq or 0):
                checks.check_replacement(old, entry)
                reducer.void(old.entry.seq, entry.seq, entry.recorded_at)
            if change:
                reducer.record(change)
        reducer.save({seq: change.fact.get("value") for seq, change in changes.items()})
        tx.kept[self.name] = reducer
        if any(change.fact.get("by") in AUTHORITIES for change in changes.values()):
            tx.set_setting(HAS_EXTRACTED, True)
        replay.link_sources(tx, replay.links_of(changes.values()))

    def events_drawn_from(self, tx: Transaction, ids: Collection[str]) -> Iterable[str]:
        return linked(tx, LINKS, ids)

    def remove(self, tx: Transaction, entries: Sequence[Entry]) -> int:
        changes = [FactChange.of(entry) for entry in entries if entry.fact]
        if not changes:
            return 0
        keys, seqs = {change.key for change in changes}, [change.entry.seq for change in changes]
        PROPOSALS.delete(tx, seqs)
        reducer = StoredReducer(tx, keys, seqs)
        sets = _prepare_sets(reducer, changes)
        for seq in seqs:
            reducer.void(seq, tx.seq + 1, to_micros(tx.now), forgotten=True)
        for head in sets:
            _take_new_version(reducer, head)
        reducer.save({})
        tx.execute_in(_DROP_NAMES, tx.memory, among=keys)
        tx.execute_in(_DROP_UNUSED, tx.memory, among=keys)
        unlink(tx, LINKS, [change.entry.id for change in changes])
        return len(changes)

    def verify(self, snapshot: Snapshot) -> Iterable[str]:
        return replay.differences(snapshot)

    def rebuild(self, tx: Transaction) -> None:
        replay.rebuild(tx)


def _prepare_sets(reducer: Reducer, changes: Sequence[FactChange]) -> list[FactHead]:
    """The sets whose value changes when these are forgotten. A removal among them notes what it ended."""
    rows = [(row, change.fact) for change in changes if (row := reducer.versions.get(change.entry.seq))]
    for row, fact in rows:
        if fact.get("change") == "remove":
            ended = reducer.members(row.key, row.place).added_by(fact["value"])
            row.ended = dump_json(ended, "ended") if ended else None
    seqs = {row.seq for row, _ in rows}
    heads = (reducer.head(key) for key in sorted({row.key for row, _ in rows}))
    return [h for h in heads if h.member and any(row.seq in seqs for row in run_of(reducer.placed(h.key)))]


def _take_new_version(reducer: Reducer, head: FactHead) -> None:
    """What rested on the set with the forgotten member must not pass for current. No event is needed."""
    if head.status == "in-force":
        tx, now = reducer.tx, to_micros(reducer.tx.now)
        tx.seq += 1
        advance_mark(tx)
        row = Version(tx.seq, head.key, head.versions + 1, head.valid_from, None, now, member=1)
        row.void_seq, row.void_at, row.forgotten = tx.seq, now, 1
        reducer.add(row)
        write_tombstones(tx, [(gap_id(row), row.seq)], "forgotten")
