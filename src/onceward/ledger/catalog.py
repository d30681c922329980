"""The catalog: every event's time, names, tags and data as numpy columns, without the text.

Filters are evaluated here and not in SQL, so both databases give the same answer at the same speed.
An event's position in every array is its `seq` less one.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from onceward.core.conditions import Condition, paths_above
from onceward.core.filters import Filter
from onceward.core.times import to_micros
from onceward.ledger import blocks
from onceward.ledger.arrays import Growing, Mask, Positions
from onceward.ledger.blocks import BLOCK_EVENTS, SHAPE, Outline
from onceward.ledger.columns import Column, chunk_without, rows_where
from onceward.ledger.index_read import IndexRead

_BEFORE_ALL_TIME = -(2**62)
_BYTES_AN_EVENT = 14
_BYTES_A_CHUNK = 150
# A chunk that is not absorbed yet: its first seq, its number of events, and its bytes unless they are stored.
_Waiting = tuple[int, int, bytes | None]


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
        self._latest = _BEFORE_ALL_TIME
        self._extent: tuple[int, int, int] | None = (0, 0, 0)
        self._names: dict[str, None] = {}
        self._columns: dict[str, Column] = {}
        self._beneath: dict[str, list[str]] = defaultdict(list)
        self._waiting: dict[str, list[_Waiting]] = defaultdict(list)

    @property
    def at(self) -> NDArray[np.int64]:
        return self._at.array

    @property
    def stored(self) -> Mask:
        """The events that are not gone. Do not change it."""
        return self._stored.array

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
        return list(self._names)

    @property
    def column_count(self) -> int:
        return len(self._names)

    def has_column(self, name: str) -> bool:
        return name in self._names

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

    def catch_up(self, read: IndexRead) -> None:
        whole_block_behind = read.seq - self.size >= BLOCK_EVENTS
        outlines = read.segments(blocks.FAMILY, blocks.OUTLINE, self.size) if whole_block_behind else {}
        while self.size < read.seq:
            first = self.size + 1
            if first in outlines:
                self._absorb(Outline.decode(outlines[first]), {})
                continue
            last = min(read.seq, (self.size // BLOCK_EVENTS + 1) * BLOCK_EVENTS)
            self._absorb(*_built(read, first, last))

    def _absorb(self, outline: Outline, chunks: dict[str, bytes]) -> None:
        stored, visible = outline.status != blocks.GONE, outline.status == blocks.ORDINARY
        at = outline.at
        if len(at) == 1 and stored[0]:  # a read after one append, where each step of numpy counts
            self._in_time_order &= int(at[0]) >= self._latest
            self._latest = max(self._latest, int(at[0]))
        else:
            at = self._follow_times(at, stored)
        self._at.extend(at)
        self._stored.extend(stored)
        self._live.extend(stored)
        self._visible.extend(visible)
        if outline.corrections:
            replaced = np.array(outline.corrections)[:, 1] - 1
            self._live.array[replaced] = self._visible.array[replaced] = False
            self._extent = None
            self.replaced += len(replaced)
        elif self._extent is not None and len(shown := at[visible]):
            (count, first, last), added = self._extent, _extent_of(shown)
            self._extent = (count + added[0], min(first, added[1]), max(last, added[2])) if count else added
        for path, bits in outline.containers.items():
            self.containers[path] = self.containers.get(path, 0) | bits
        self._add_names(outline.columns)
        if outline.columns:
            for name in (*outline.columns, SHAPE):
                self._waiting[name].append((self.size + 1, len(at), chunks.get(name)))
        self.size += len(at)
        self.nbytes += _BYTES_AN_EVENT * len(at) + _BYTES_A_CHUNK * (len(outline.columns) + 1)
        self.nbytes += sum(map(len, chunks.values()))

    def _follow_times(self, at: NDArray[np.int64], stored: Mask) -> NDArray[np.int64]:
        """An event that is gone takes the time of the one before, so that times in order stay sorted."""
        latest = np.maximum.accumulate(np.where(stored, at, self._latest))
        at = np.where(stored, at, latest)
        self._in_time_order &= bool(at[0] >= self._latest and (at == latest).all())
        self._latest = int(latest[-1])
        return at

    def _add_names(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._names:
                self._names[name] = None
                for path in paths_above(name):
                    self._beneath[path].append(name)

    def remove(self, read: IndexRead, positions: Positions) -> None:
        """Leaves it as it would be built now, with no name, value or time that only these events had."""
        if not len(positions := positions[positions < self.size]):
            return
        self.stored[positions] = self.live[positions] = self.visible[positions] = False
        self._in_time_order, self._latest, self._extent = True, _BEFORE_ALL_TIME, None
        self.at[:] = self._follow_times(self.at, self.stored)
        gone = ~self.stored
        self._columns = {name: column.without(gone) for name, column in self._columns.items()}
        for name, waiting in self._waiting.items():
            self._waiting[name] = _without(waiting, positions, gone)
        names, self.containers = blocks.layout(self._loaded(read, SHAPE).values)
        for name in self._names.keys() - names:
            del self._waiting[name]
            self._columns.pop(name, None)
        self._names.clear()
        self._beneath.clear()
        self._add_names(names)
        self.nbytes = _BYTES_AN_EVENT * self.size + sum(map(_bytes_of, self._waiting.values()))
        self.nbytes += sum(column.nbytes for column in self._columns.values())

    def ready_column(self, name: str) -> Column | None:
        """The column, if it has nothing left to absorb."""
        return self._columns.get(name) if name in self._names and not self._waiting[name] else None

    def load_column(self, read: IndexRead, name: str) -> Column:
        """Loads a column. Call it inside `Snapshot.updating`, which drops the catalog if it is cut short."""
        return self._loaded(read, name) if name in self._names else Column()

    def _loaded(self, read: IndexRead, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = Column()
        column = self._columns[name]
        if waiting := self._waiting.pop(name, None):
            self.nbytes -= column.nbytes + _bytes_of(waiting)
            wanted = [first for first, _, chunk in waiting if chunk is None]
            stored = read.segments(blocks.FAMILY, blocks.segment_name(name), wanted[0] - 1) if wanted else {}
            for first, _, chunk in waiting:
                if found := chunk or stored.get(first) or self._missing_chunk(read, name, first):
                    column.absorb(first - 1, found)
            self.nbytes += column.nbytes
        return column

    def _missing_chunk(self, read: IndexRead, name: str, first: int) -> bytes | None:
        """Finds a chunk that is not stored. A removal has emptied it, or else its block is built again."""
        if outline := read.segments(blocks.FAMILY, blocks.OUTLINE, first - 1, first).get(first):
            columns = Outline.decode(outline).columns
            if name in columns or (name == SHAPE and columns):
                raise LookupError("a stored block lacks one of its chunks")
            return None
        _, chunks = _built(read, first, first + BLOCK_EVENTS - 1)
        for other, chunk in chunks.items():
            waiting = self._waiting.get(other, [])
            place = bisect_left(waiting, (first,))
            if waiting[place : place + 1] == [(first, BLOCK_EVENTS, None)]:
                waiting[place] = first, BLOCK_EVENTS, chunk
                self.nbytes += len(chunk)
        return chunks.get(name)

    def differences(self, read: IndexRead, other: "Catalog") -> Iterator[str]:
        """The parts in which it differs from a catalog of the same instant that was loaded afresh."""
        if not all(
            map(np.array_equal, (self.at, self.live, self.visible), (other.at, other.live, other.visible))
        ):
            yield "times"
        if self.containers != other.containers:
            yield "lists and objects"
        for name in self._names | other._names:
            is_same = self.load_column(read, name).equals(other.load_column(read, name))
            if not is_same or self.has_column(name) != other.has_column(name):
                yield f"column {name!r}"

    def select(self, where: Filter, column: Callable[[str], Column], *, hidden_too: bool = False) -> Mask:
        """The events that pass everything in `where` but its `contains`, as a new array."""
        start = self._stored if hidden_too else self._live if where.asks_for_facts else self._visible
        mask: Mask = start.array.copy()
        for condition in where.conditions:
            mask &= self.where(condition, column)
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

    def where(self, condition: Condition, column: Callable[[str], Column]) -> Mask:
        """The events for which one condition holds, hidden ones too."""
        inside = self.columns_beneath(condition.column) if condition.op == "exists" else ()
        return rows_where(condition, map(column, (condition.column, *inside)), self.size)


def _built(read: IndexRead, first: int, last: int) -> tuple[Outline, dict[str, bytes]]:
    outline, chunks = blocks.build_block(read.entries_between(first, last), first, last)
    if len(outline.at) == BLOCK_EVENTS:
        read.save_segments(blocks.FAMILY, first, last, blocks.segments_of(outline, chunks))
    return outline, chunks


def _without(waiting: list[_Waiting], positions: Positions, gone: Mask) -> list[_Waiting]:
    firsts = np.array([first for first, _, _ in waiting])
    for place in set((firsts.searchsorted(positions + 1, "right") - 1).tolist()) - {-1}:
        first, events, chunk = waiting[place]
        # The removal has rewritten a stored block already.
        rest = chunk_without(chunk, gone[first - 1 :]) if chunk and events < BLOCK_EVENTS else None
        waiting[place] = first, events, rest
    return [each for each in waiting if each[2] != b""]


def _bytes_of(waiting: list[_Waiting]) -> int:
    return sum(_BYTES_A_CHUNK + len(chunk or b"") for _, _, chunk in waiting)


def _extent_of(times: NDArray[np.int64]) -> tuple[int, int, int]:
    if len(times) == 1:
        return 1, int(times[0]), int(times[0])
    return (len(times), int(times.min()), int(times.max())) if len(times) else (0, 0, 0)
