"""A process's index of the days that events tell of, as "yesterday" does. Only a dated query loads it."""

import struct
import zlib
from collections.abc import Mapping, Sequence
from datetime import date, tzinfo

import numpy as np
from numpy.typing import ArrayLike, NDArray

from onceward.core.events import Entry
from onceward.core.mentioned_dates import told_dates
from onceward.core.times import from_micros
from onceward.ledger.arrays import Growing, Mask, Positions
from onceward.ledger.snapshot import Snapshot
from onceward.ledger.transaction import Transaction
from onceward.views.recall.blocks import BLOCK_EVENTS
from onceward.views.recall.kernels import Scores

FAMILY = "told"
# Raise it whenever `told_dates` reads a text in another way.
_VERSION = 1
_CHECKSUM = struct.Struct("<I")


class MentionedDateIndex:
    """The dates that events mention.

    Each row is an event's position, and the first and last day of a date in it, as ordinals.
    """

    def __init__(self) -> None:
        self._events = 0
        self._rows = Growing(np.int32, 3)

    @classmethod
    def of(cls, snapshot: Snapshot) -> "MentionedDateIndex":
        index = snapshot.index(f"recall told:{snapshot.timezone}", cls)
        if index._events < snapshot.seq:
            with snapshot.updating():
                index._catch_up(snapshot)
        return index

    @property
    def nbytes(self) -> int:
        return self._rows.nbytes

    def within(self, days: Sequence[tuple[date, date]]) -> tuple[Positions, Scores]:
        """The events that tell of these ranges of days, ascending, and the share of the told days inside.

        For 7 September that is 1 for a "yesterday" said on the 8th, and 1/7 for a "last week".
        """
        events, firsts, lasts = self._rows.array.T
        shares = np.zeros(len(events), np.float32)
        for first, last in days:
            shared = np.minimum(lasts, last.toordinal()) - np.maximum(firsts, first.toordinal()) + 1
            np.maximum(shares, shared / (lasts - firsts + 1), out=shares)
        events, shares = events[shares > 0].astype(np.intp), shares[shares > 0]
        starts = np.flatnonzero(np.diff(events, prepend=-1))
        return events[starts], np.maximum.reduceat(shares, starts)

    def remove(self, snapshot: Snapshot, positions: Positions) -> None:
        self._rows.keep(~np.isin(self._rows.array[:, 0], positions))

    def equals(self, other: "MentionedDateIndex") -> bool:
        return np.array_equal(self._rows.array, other._rows.array)

    def _catch_up(self, snapshot: Snapshot) -> None:
        name = segment_name(snapshot)
        whole_block_behind = snapshot.seq - self._events >= BLOCK_EVENTS
        stored = snapshot.segments(FAMILY, name, self._events, snapshot.seq) if whole_block_behind else {}
        while (first := self._events + 1) <= snapshot.seq:
            last = min(snapshot.seq, (self._events // BLOCK_EVENTS + 1) * BLOCK_EVENTS)
            if (body := stored.get(first)) is None:
                body = segment_of(snapshot.entries_between(first, last), snapshot.zone)
                if last - first + 1 == BLOCK_EVENTS:
                    snapshot.save_segments(FAMILY, first, last, {name: body})
            self._rows.extend(_decoded(body))
            self._events = last


def segment_name(tx: Transaction) -> str:
    """Which day was "yesterday" depends on the memory's zone, which can be changed."""
    return f"{_VERSION}-{tx.timezone}"


def segment_of(entries: Sequence[Entry], zone: tzinfo) -> bytes:
    return _encoded([(entry.seq - 1, *days) for entry in entries for days in _days_told(entry, zone)])


def without(stored: Mapping[str, bytes], first_seq: int, gone: Mask) -> dict[str, bytes]:
    """A block's segments, one for each time zone, without these events."""
    rows = {name: _decoded(body) for name, body in stored.items() if name.startswith(f"{_VERSION}-")}
    return {name: _encoded(each[~gone[each[:, 0] - (first_seq - 1)]]) for name, each in rows.items()}


def _encoded(rows: ArrayLike) -> bytes:
    body = np.array(rows, "<i4").tobytes()
    return _CHECKSUM.pack(zlib.crc32(body)) + body


def _days_told(entry: Entry, zone: tzinfo) -> list[tuple[int, int]]:
    # A date in a record with fields, such as a parsed log line, is most often only its own time.
    absolute = bool(entry.role or not entry.data)
    found = told_dates(entry.text, from_micros(entry.at).astimezone(zone), absolute=absolute)
    return sorted({(told.first.toordinal(), told.last.toordinal()) for told in found})


def _decoded(stored: bytes) -> NDArray[np.int32]:
    body = stored[_CHECKSUM.size :]
    if (zlib.crc32(body),) != _CHECKSUM.unpack_from(stored):
        raise ValueError("the checksum of a block of told dates is wrong")
    return np.frombuffer(body, "<i4").reshape(-1, 3)
