"""Forgetting events and erasing memories, with all that was drawn from them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from onceward.core.errors import Conflict, InvalidInput
from onceward.core.filters import Filter
from onceward.core.results import Note
from onceward.core.times import to_micros
from onceward.core.values import check_name, digest, quoted
from onceward.ledger import lineage
from onceward.ledger.appender import tombstones
from onceward.ledger.ledger import Ledger
from onceward.ledger.projection import Projection
from onceward.ledger.segments import rewrite_segments
from onceward.ledger.selection import Selection
from onceward.ledger.sources import drop_empty_sources
from onceward.ledger.transaction import Transaction
from onceward.storage.migrate import memory_tables

_CITING = "SELECT 1 FROM ow_sources WHERE memory = ? AND source IN (...)"


@dataclass(frozen=True, slots=True)
class Removal:
    """A receipt: how many events went, what else that reached, and whether the files hold no byte of it."""

    memory: str
    events: int
    reached: Mapping[str, int] = field(default_factory=dict)
    scrubbed: bool = False
    notes: tuple[Note, ...] = ()

    def __str__(self) -> str:
        reached = "".join(f", {name}: {count:,}" for name, count in self.reached.items())
        return f"removed from {quoted(self.memory)}: events: {self.events:,}{reached}"


def forget(
    ledger: Ledger,
    projections: Sequence[Projection],
    ids: Iterable[str] | None,
    where: Filter,
    *,
    scrub: bool,
    in_data: bool = False,
) -> Removal:
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable | None):
        raise InvalidInput("ids must be a list of ids")
    named = [check_name(event_id, "id") for event_id in ids or ()]
    if where.after_seq == 0:
        where = replace(where, after_seq=None)  # it selects everything, as an empty filter does
    if bool(named) == bool(where) or (ids is not None and where):
        raise InvalidInput(
            "forget takes either ids or a filter, not empty; to forget everything, erase the memory"
        )
    with ledger.read() as tx:
        if not tx.memory:
            return Removal(ledger.name, 0, notes=(_no_memory(ledger),))
    selection = Selection(ledger, where, in_data=in_data) if where else None
    with ledger.write() as tx:
        if selection and not selection.is_current(tx):
            selection = Selection(ledger, where, in_data=in_data)  # nothing can change during this write
        notes = list(selection.notes) if selection else []
        stored, gone = tx.entries_by_id(named), tombstones(tx, named)
        if unknown := sorted(set(named) - set(stored) - set(gone)):
            listed = ", ".join(map(quoted, unknown))
            notes.append(
                Note("unknown-id", f"no event has the id {listed}; only records that cite it were sought")
            )
        chosen = selection.checked(tx) if selection else [entry.seq for entry in stored.values()]
        # An id can be a fact's evidence without being a stored event, as after it has expired.
        doomed = with_related(tx, projections, [*chosen, *_drawn_from(tx, projections, named)])
        cited = tx.look_up(_CITING, tx.memory, among=named)
        write_tombstones(
            tx,
            [(stone.id, stone.seq) for stone in gone.values() if stone.reason != "forgotten"],
            "forgotten",
        )
        reached, marks = _remove(tx, projections, doomed, named)
        if was_there := bool(doomed or reached or gone or cited):
            for projection in projections:
                reached[projection.name] += projection.forget_unsourced(tx)
            finish_removal(tx, projections, doomed, marks)
        if related := len(doomed) - len(chosen):
            notes.append(Note("related", f"{related:,} of these were corrected by, or drawn from, the rest"))
        if staying := len(selection.holding.difference(doomed)) if selection else 0:
            held = f"{staying:,} other events hold this in their data or fact, and stay"
            notes.append(Note("left-in-data", f"{held}; in_data=True (--in-data) forgets them too"))
    removal = Removal(ledger.name, len(doomed), dict(+reached), False, (*notes, *tx.notes))
    # A filter that selects nothing may repeat a call whose scrub was cut short.
    return scrubbed(ledger, removal, scrub and (was_there or bool(where)))


def with_related(tx: Transaction, projections: Sequence[Projection], seqs: Sequence[int]) -> list[int]:
    """Adds to these positions the events that they corrected, and those drawn from them."""
    found: set[int] = set()
    while seqs:
        found.update(seqs)
        related: set[int] = set()
        for entries in tx.batches(seqs):
            earlier = tx.entries_at(entry.replaces_seq for entry in entries if entry.replaces_seq)
            related.update(entry.seq for entry in earlier)
            related.update(_drawn_from(tx, projections, [entry.id for entry in entries]))
        seqs = sorted(related - found)
    return sorted(found)


def _drawn_from(tx: Transaction, projections: Sequence[Projection], ids: list[str]) -> list[int]:
    drawn = [event_id for projection in projections for event_id in projection.events_drawn_from(tx, ids)]
    return [entry.seq for entry in tx.entries_by_id(drawn).values()]


def _remove(
    tx: Transaction, projections: Sequence[Projection], seqs: list[int], named: list[str]
) -> tuple[Counter[str], set[int]]:
    """Returns how many records of each projection it reached, and the marks that the events followed."""
    reached: Counter[str] = Counter()
    sources = set(named)
    marks = {tx.mark}  # a projection may take the next seq, and leave no row to say what that follows
    for entries in tx.batches(seqs):
        for projection in projections:
            reached[projection.name] += projection.remove(tx, entries)
        write_tombstones(tx, [(entry.id, entry.seq) for entry in entries], "forgotten")
        marks |= lineage.delete_events(tx, [entry.seq for entry in entries])
        sources.update(entry.id for entry in entries)
    for projection in projections:
        reached[projection.name] += projection.forget_sources(tx, sources)
    tx.execute_in("DELETE FROM ow_sources WHERE memory = ? AND source IN (...)", tx.memory, among=sources)
    return +reached, marks


def write_tombstones(tx: Transaction, events: Iterable[tuple[str, int]], reason: str) -> None:
    """Leaves tombstones, so that these ids, each given with its seq, are not stored again."""
    tx.execute_many(
        "INSERT INTO ow_tombstones VALUES (?, ?, ?, ?, ?) "
        "ON CONFLICT (memory, id_hash) DO UPDATE SET reason = excluded.reason",
        [(tx.memory, digest(event_id), seq, reason, to_micros(tx.now)) for event_id, seq in events],
    )


def finish_removal(
    tx: Transaction,
    projections: Sequence[Projection],
    deleted: list[int],
    marks: set[int],
    changed: Sequence[int] = (),
) -> None:
    """Has the indexes, both those stored and each process's, follow rows that were deleted or `changed`."""
    if deleted or changed:
        drop_empty_sources(tx)
        rewrite_segments(tx, projections, deleted, changed)
    lineage.record_removal(tx, deleted, marks)
    if changed:
        tx.new_epoch()
    tx.database.note_removal(tx)


def erase(ledger: Ledger, projections: Sequence[Projection], *, force: bool, scrub: bool) -> Removal:
    with ledger.read() as tx:
        if not tx.memory:
            return Removal(ledger.name, 0, notes=(_no_memory(ledger),))
    with ledger.write() as tx:
        unfinished = [item for projection in projections for item in projection.unfinished(tx)]
        if unfinished and not force:
            raise Conflict(
                f"memory {ledger.name!r} has unfinished work: {'; '.join(unfinished)}. "
                "Settle it first, or erase with force"
            )
        rows = Counter(
            {
                table.removeprefix("ow_"): tx.change(f"DELETE FROM {table} WHERE memory = ?", tx.memory)
                for table in memory_tables()
            }
        )
        tx.execute("DELETE FROM ow_memories WHERE name = ?", ledger.name)
        tx.new_epoch()
        tx.database.note_removal(tx)
    del rows["jobs"], rows["waiting"], rows["removals"]  # bookkeeping, which holds nothing of the memory
    notes = tuple(Note("unfinished", f"erased while unfinished: {item}") for item in unfinished)
    return scrubbed(ledger, Removal(ledger.name, rows.pop("events"), dict(+rows), False, notes), scrub)


def scrubbed(ledger: Ledger, removal: Removal, scrub: bool) -> Removal:
    """Wipes the deleted bytes from the files if asked to, and says in the receipt how that went."""
    database, is_open = ledger.transactions.database, ledger.transactions.any_open
    if not is_open and database.is_scrubbed():
        needed = None
    elif scrub and not is_open:
        needed = database.scrub()
    else:
        needed = "deleted bytes may stay in the database's files until the store is scrubbed"
    if needed is None:
        return replace(removal, scrubbed=True)
    return replace(removal, notes=(*removal.notes, Note("not-scrubbed", needed)))


def _no_memory(ledger: Ledger) -> Note:
    return Note("unknown-memory", f"there is no memory named {quoted(ledger.name)}")
