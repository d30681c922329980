"""A read from which indexes are built: the ledger's rows by position, and the stored segments."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from onceward.core.events import Event
from onceward.core.times import Clock
from onceward.ledger.arrays import Mask, Positions
from onceward.ledger.transaction import Head, Transaction
from onceward.storage.database import Sql

# A row of `ow_segments`: memory, family, name, first and last seq, and body.
Segment = tuple[int, str, str, int, int, bytes]
_TEXTS_A_READ = 8_192


class IndexRead(Transaction):
    """A read-only transaction with what an index needs to catch up. `Snapshot` adds the indexes."""

    def __init__(self, sql: Sql, name: str, head: Head, clock: Clock) -> None:
        super().__init__(sql, name, head, clock, writable=False)
        self.unsaved: list[Segment] = []

    def stored_values(self, column: str, positions: Positions) -> dict[int, Any]:
        """Reads one column of the table `ow_events` at these ascending positions, by position."""
        found: dict[int, Any] = {}
        for start in range(0, len(positions), _TEXTS_A_READ):
            seqs = (positions[start : start + _TEXTS_A_READ] + 1).tolist()
            rows = dict(self._read(column, seqs))
            found.update((seq - 1, rows[seq]) for seq in seqs)
        return found

    def texts(self, mask: Mask) -> Iterator[tuple[int, str]]:
        """The seq and text of each event in `mask`, and perhaps of others near them."""
        for start in range(0, len(mask), _TEXTS_A_READ):
            if seqs := (np.flatnonzero(mask[start : start + _TEXTS_A_READ]) + start + 1).tolist():
                yield from self._read("text", seqs)

    def _read(self, column: str, seqs: list[int]) -> Iterable[tuple[Any, ...]]:
        query = f"SELECT seq, {column} FROM ow_events WHERE memory = ? AND seq "
        if 3 * len(seqs) > seqs[-1] - seqs[0]:
            return self.rows(query + "BETWEEN ? AND ?", self.memory, seqs[0], seqs[-1])
        return self.look_up(query + "IN (...)", self.memory, among=seqs)

    def events_at(self, positions: Iterable[int]) -> list[Event]:
        return [entry.event() for entry in self.entries_at(position + 1 for position in positions)]

    def segments(
        self, family: str, name: str, after_seq: int = 0, up_to_seq: int = 2**62
    ) -> dict[int, bytes]:
        """The stored segments of that name that start in that range, by their first seq."""
        query = "SELECT first_seq, body FROM ow_segments WHERE memory = ? AND family = ? AND name = ?"
        within = "first_seq > ? AND first_seq <= ?"
        return dict(self.rows(f"{query} AND {within}", self.memory, family, name, after_seq, up_to_seq))

    def save_segments(self, family: str, first_seq: int, last_seq: int, bodies: Mapping[str, bytes]) -> None:
        """Offers prebuilt parts of an index for later processes, stored together once the read has ended.

        They are skipped if a writer is busy, and rewritten when an event in their range is removed.
        """
        self.unsaved += [
            (self.memory, family, name, first_seq, last_seq, body) for name, body in bodies.items()
        ]
