"""The catalog: every event's time, names, tags and data as numpy columns, without the text.

Filters are evaluated here and not in SQL, so both databases give the same answer at the same speed.
An event's position in every array is its `seq` less one.
"""

from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from onceward.core.filters import Condition, Filter, paths_above
from onceward.core.times import to_micros
from onceward.ledger import blocks
from onceward.ledger.arrays import Growing, Mask, Positions
from onceward.ledger.blocks import BLOCK_EVENTS, Outline
from onceward.ledger.columns import Column

if TYPE_CHECKING:
    from onceward.ledger.snapshot import Snapshot

_BYTES_A_STRIP = 150


class Catalog:
    def __init__(self) -> None:
        self.size = 0
        self.nbytes = 0
        self.replaced = 0  # events that a later one has taken out of view
        # For each path of the data that has held a list or an object, the bits of `blocks` that say which.
        self.containers: dict[str, int] = {}
        self._at = Growing(np.int64)
        self._stored = Growing(np.bool_)
        self._live = Growing(np.bool_)
        self._visible = Growing(np.bool_)
        self._in_time_order = True
        self._latest = -(2**62)
        self._extent: tuple[int, int, int] | None = (0, 0, 0)
        self._columns: dict[str, Column] = {}
        self._beneath: dict[str, list[str]] = defaultdict(list)
        # For each column, the strips not absorbed yet: their first seq, and their bytes if not stored.
        self._waiting: dict[str, list[tuple[int, bytes | None]]] = defaultdict(list)

    @property
    def at(self) -> NDArray[np.int64]:
        return self._at.array

    @property
    def visible(self) -> Mask:
        """The events that views show: not gone, not replaced and not of kind `fact`. Do not change it."""
        return self._visible.array

    @property
    def live(self) -> Mask:
        """The visible events, and those of kind `fact`. Do not change it."""
        return self._live.array

    @property
    def column_names(self) -> list[str]:
        return list(self._waiting)

    @property
    def column_count(self) -> int:
        return len(self._waiting)

    def has_column(self, name: str) -> bool:
        return name in self._waiting

    def columns_beneath(self, path: str) -> list[str]:
        """The columns whose names go on from this path."""
        return self._beneath.get(path, [])

    def extent(self) -> tuple[int, int, int]:
        """How many events are visible, and the times of the first and the last."""
        if self._extent is None:
            self._extent = _extent_of(self.at[self.visible])
        return self._extent

    def ordered(self, mask: Mask) -> Positions:
        """The positions in `mask`, by time and then by seq."""
        positions = np.flatnonzero(mask)
        if self._in_time_order:
            return positions
        return positions[np.argsort(self.at[positions], kind="stable")]

    def catch_up(self, snapshot: "Snapshot") -> None:
        whole_block_behind = snapshot.seq - self.size >= BLOCK_EVENTS
        outlines = snapshot.segments(blocks.FAMILY, blocks.OUTLINE, self.size) if whole_block_behind else {}
        while self.size < snapshot.seq:
            first = self.size + 1
            if first in outlines:
                self._absorb(Outline.decode(outlines[first]), {})
                continue
            last = min(snapshot.seq, (self.size // BLOCK_EVENTS + 1) * BLOCK_EVENTS)
            outline, strips = blocks.build_block(snapshot.entries_between(first, last), first, last)
            self._absorb(outline, strips)
            if len(outline.at) == BLOCK_EVENTS:
                bodies = {blocks.segment_name(name): strip for name, strip in strips.items()}
                snapshot.save_segments(
                    blocks.FAMILY, first, last, {blocks.OUTLINE: outline.encode(), **bodies}
                )

    def _absorb(self, outline: Outline, strips: dict[str, bytes]) -> None:
        stored, visible = outline.status != blocks.GONE, outline.status == blocks.ORDINARY
        at = outline.at
        if len(at) == 1 and stored[0]:  # a read after one append, where each step of numpy counts
            self._in_time_order &= int(at[0]) >= self._latest
            self._latest = max(self._latest, int(at[0]))
        else:
            # An event that is gone takes the time of the one before, so that times in order stay sorted.
            latest = np.maximum.accumulate(np.where(stored, at, self._latest))
            at = np.where(stored, at, latest)
            self._in_time_order &= bool(at[0] >= self._latest and (at == latest).all())
            self._latest = int(latest[-1])
        self._at.extend(at)
        self._stored.extend(stored)
        self._live.extend(stored)
        self._visible.extend(visible)
        if outline.replaced_seqs:
            replaced = np.array(outline.replaced_seqs) - 1
            self._live.array[replaced] = self._visible.array[replaced] = False
            self._extent = None
            self.replaced += len(replaced)
        elif self._extent is not None and len(shown := at[visible]):
            (count, first, last), added = self._extent, _extent_of(shown)
            self._extent = (count + added[0], min(first, added[1]), max(last, added[2])) if count else added
        for path, bits in outline.containers.items():
            self.containers[path] = self.containers.get(path, 0) | bits
        for name in outline.columns:
            if name not in self._waiting:
                for path in paths_above(name):
                    self._beneath[path].append(name)
            self._waiting[name].append((self.size + 1, strips.get(name)))
        self.size += len(outline.at)
        self.nbytes += (
            14 * len(outline.at) + _BYTES_A_STRIP * len(outline.columns) + sum(map(len, strips.values()))
        )

    def ready_column(self, name: str) -> Column | None:
        """The column, if it has nothing left to absorb."""
        return None if self._waiting.get(name) else self._columns.get(name)

    def load_column(self, snapshot: "Snapshot", name: str) -> Column:
        """Only for `Snapshot.column`, which drops the catalog if this is cut short."""
        if name not in self._waiting:
            return Column()
        if name not in self._columns:
            self._columns[name] = Column()
        column = self._columns[name]
        if waiting := self._waiting[name]:
            any_stored = any(strip is None for _, strip in waiting)
            after_seq = waiting[0][0] - 1
            stored = (
                snapshot.segments(blocks.FAMILY, blocks.segment_name(name), after_seq) if any_stored else {}
            )
            self.nbytes -= column.nbytes + sum(_BYTES_A_STRIP + len(strip or b"") for _, strip in waiting)
            for first_seq, strip in waiting:
                column.absorb(first_seq - 1, strip or stored[first_seq])
            waiting.clear()
            self.nbytes += column.nbytes
        return column

    def select(self, snapshot: "Snapshot", where: Filter, *, hidden_too: bool = False) -> Mask:
        """The events that pass everything in `where` but its `contains`, as a new array."""
        start = self._stored if hidden_too else self._live if where.asks_for_facts else self._visible
        mask: Mask = start.array.copy()
        for condition in where.conditions:
            mask &= self._passing(snapshot, condition)
        if where.since or where.until:
            self._keep_within(mask, where)
        if where.after_seq:
            mask[: where.after_seq] = False
        return mask

    def _keep_within(self, mask: Mask, where: Filter) -> None:
        if where.since and self._in_time_order:
            mask[: self.at.searchsorted(to_micros(where.since))] = False
        elif where.since:
            mask &= self.at >= to_micros(where.since)
        if where.until and self._in_time_order:
            mask[self.at.searchsorted(to_micros(where.until)) :] = False
        elif where.until:
            mask &= self.at < to_micros(where.until)

    def _passing(self, snapshot: "Snapshot", condition: Condition) -> Mask:
        if condition.op != "exists":
            return snapshot.column(condition.column).select(condition, self.size)
        present = self.present(snapshot, condition.column)
        return present if condition.value else ~present

    def present(self, snapshot: "Snapshot", path: str) -> Mask:
        """The events that have a value at this path or beneath it."""
        present = np.zeros(self.size, bool)
        for name in (path, *self.columns_beneath(path)):
            present[snapshot.column(name).rows] = True
        return present


def _extent_of(times: NDArray[np.int64]) -> tuple[int, int, int]:
    if len(times) == 1:
        return 1, int(times[0]), int(times[0])
    return (len(times), int(times.min()), int(times.max())) if len(times) else (0, 0, 0)
