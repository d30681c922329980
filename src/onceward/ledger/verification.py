"""Checks the ledger, and each view, stored or in this process, against what the ledger gives afresh."""

import math
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from onceward.core.errors import StorageError
from onceward.core.results import Note
from onceward.ledger import blocks
from onceward.ledger.catalog import Catalog
from onceward.ledger.columns import decode_chunk
from onceward.ledger.ledger import Ledger
from onceward.ledger.projection import Projection
from onceward.ledger.snapshot import Snapshot


@dataclass(frozen=True, slots=True)
class Difference:
    """One way in which a `view` differs from what the ledger gives."""

    view: str
    message: str

    def __str__(self) -> str:
        return f"{self.view}: {self.message}"


@dataclass(frozen=True, slots=True)
class Verification:
    """What `verify` found. It is `ok` if no view differs from what the ledger gives."""

    ok: bool
    events: int
    checked: tuple[str, ...]
    differences: tuple[Difference, ...]
    notes: tuple[Note, ...] = ()

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        verdict = "no differences" if self.ok else f"differences: {len(self.differences):,}"
        summary = f"{verdict}; checked {self.events:,} events in {', '.join(self.checked)}"
        return "\n".join([*map(str, self.differences), summary])


def verify(ledger: Ledger, projections: Sequence[Projection], *, repair: bool) -> Verification:
    found = _check(ledger, projections)
    if found.ok or not repair:
        return found
    with ledger.write() as tx:
        tx.execute("DELETE FROM ow_segments WHERE memory = ?", tx.memory)
        tx.new_epoch()
        for projection in projections:
            projection.rebuild(tx)
    after = _check(ledger, projections)
    mended = [Note("repaired", str(item)) for item in found.differences if item not in after.differences]
    return Verification(after.ok, after.events, after.checked, after.differences, tuple(mended))


def _check(ledger: Ledger, projections: Sequence[Projection]) -> Verification:
    with ledger.snapshot(math.inf) as snapshot:  # it checks the lasting indexes, and never a spare set
        checks: dict[str, Iterable[str]] = {
            "database": snapshot.database.damage(snapshot),
            "ledger": _ledger_faults(snapshot),
            "catalog": _catalog_faults(snapshot),
        }
        for projection in filter(_verifies, projections):
            checks[projection.name] = chain(checks.get(projection.name, ()), projection.verify(snapshot))
        differences = tuple(Difference(view, fault) for view, faults in checks.items() for fault in faults)
        events = snapshot.value("SELECT count(*) FROM ow_events WHERE memory = ?", snapshot.memory)
    return Verification(not differences, events, tuple(checks), differences)


def _verifies(projection: Projection) -> bool:
    return type(projection).verify is not Projection.verify


def _ledger_faults(snapshot: Snapshot) -> Iterator[str]:
    held = np.zeros(snapshot.seq + 1, bool)
    for table in ("ow_events", "ow_tombstones"):
        seqs = np.array(snapshot.rows(f"SELECT seq FROM {table} WHERE memory = ?", snapshot.memory), int)
        if (seqs > snapshot.seq).any():
            yield f"seq {seqs.max()} lies past the head, {snapshot.seq}"
        held[seqs[seqs <= snapshot.seq]] = True
    if len(missing := np.flatnonzero(~held[1:]) + 1):
        yield f"{len(missing):,} positions have neither an event nor a tombstone, from seq {missing[0]}"
    links = [
        set(
            snapshot.rows(
                f"SELECT {pair} FROM ow_events WHERE memory = ? AND {column} IS NOT NULL", snapshot.memory
            )
        )
        for pair, column in (("replaces_seq, seq", "replaces_seq"), ("seq, replaced_by", "replaced_by"))
    ]
    for old, new in sorted(links[0] ^ links[1]):
        if snapshot.entries_at([old]):
            yield f"seq {old} and seq {new} disagree on whether one replaces the other"


def _catalog_faults(snapshot: Snapshot) -> Iterator[str]:
    where = "FROM ow_segments WHERE memory = ? AND family = ?"
    scope = (snapshot.memory, blocks.FAMILY)
    for first, last in snapshot.rows(f"SELECT DISTINCT first_seq, last_seq {where} ORDER BY 1", *scope):
        stored: dict[str, bytes] = dict(
            snapshot.rows(f"SELECT name, body {where} AND first_seq = ?", *scope, first)
        )
        outline, chunks = blocks.build_block(snapshot.entries_between(first, last), first, last)
        if stored.get(blocks.OUTLINE) not in (None, outline.encode()):
            yield f"the stored times of seq {first} to {last} differ from the ledger's"
        for name, chunk in chunks.items():
            if not _same_chunk(stored.get(blocks.segment_name(name), b""), chunk):
                yield f"the stored column {name!r} of seq {first} to {last} differs from the ledger's"
        if stored.keys() - blocks.segments_of(outline, chunks).keys():
            yield f"seq {first} to {last} have a stored column that is not in the ledger"
    yield from process_faults(_unlike_fresh(snapshot))


def _unlike_fresh(snapshot: Snapshot) -> Iterator[str]:
    if snapshot.held_indexes(Catalog):
        held, fresh = snapshot.catalog, snapshot.afresh()
        with snapshot.updating():
            differences = list(held.differences(fresh, fresh.catalog))
        yield from differences


def process_faults(differing: Iterator[str]) -> Iterator[str]:
    """Describes the parts in which this process's indexes differ from those that a new one would load."""
    try:
        yield from (f"this process's index of the {part} differs from the ledger's" for part in differing)
    except StorageError as error:
        yield str(error)


def _same_chunk(stored: bytes, built: bytes) -> bool:
    # A number can be spelt differently by another version of the JSON library, or by an event now removed.
    try:
        return stored == built or _plain(stored) == _plain(built)
    except (ValueError, struct.error):
        return False


def _plain(chunk: bytes) -> object:
    values, offsets, codes = decode_chunk(chunk)
    return [(value, type(value) is bool) for value in values], offsets.tolist(), codes.tolist()
