"""One column of the catalog: its distinct values, and which events hold each."""

import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import orjson
from numpy.typing import NDArray

from onceward.core.conditions import RANGES, Condition
from onceward.core.values import Scalar, composed, folded, is_number
from onceward.ledger.arrays import Growing, Mask

if TYPE_CHECKING:
    from onceward.ledger.decimals import Decimals

Codes = NDArray[np.int32]
_HEADER = struct.Struct("<II")
# Roughly what Python spends on a distinct value, in `values` and the two dictionaries over it.
_BYTES_A_VALUE = 190


def _key(value: Scalar) -> Any:
    if type(value) is str:
        return value if value.isascii() else composed(value)
    # True equals 1 in Python, and they must stay apart.
    return (value,) if type(value) is bool else value


def encode_chunk(offsets: Sequence[int], values: Sequence[Scalar]) -> bytes:
    """Encodes a column's part of one block: its distinct values, then an offset and a code for each cell."""
    keys = [(v,) if type(v) is bool else v for v in values] if bool in set(map(type, values)) else values
    codes = {key: code for code, key in enumerate(dict.fromkeys(keys))}
    distinct = orjson.dumps(list(codes))
    cells = struct.pack(f"<{2 * len(offsets)}i", *offsets, *map(codes.__getitem__, keys))
    return _HEADER.pack(len(distinct), len(offsets)) + distinct + cells


def decode_chunk(chunk: bytes) -> tuple[list[Scalar], Codes, Codes]:
    size, count = _HEADER.unpack_from(chunk)
    end = _HEADER.size + size
    stored = chunk[_HEADER.size : end]
    values = orjson.loads(stored)
    if b"[true]" in stored or b"[false]" in stored:
        values = [value[0] if type(value) is list else value for value in values]
    offsets, codes = np.frombuffer(chunk, "<i4", offset=end).reshape(2, count)
    return values, offsets, codes


def chunk_without(chunk: bytes, gone: Mask) -> bytes:
    """The chunk that the block's other events give. It is empty if they have no cell."""
    size, count = _HEADER.unpack_from(chunk)
    offsets, codes = np.frombuffer(chunk, "<i4", offset=_HEADER.size + size).reshape(2, count)
    keep = ~gone.take(offsets)
    if keep.all() or not keep.any():
        return chunk if keep.any() else b""
    values = orjson.loads(chunk[_HEADER.size : _HEADER.size + size])
    codes, used = renumbered(codes[keep], len(values))
    distinct = orjson.dumps([values[code] for code in used])
    cells = np.concatenate([offsets[keep], codes]).astype("<i4")
    return _HEADER.pack(len(distinct), len(codes)) + distinct + cells.tobytes()


def renumbered(codes: Codes, count: int) -> tuple[Codes, list[int]]:
    """Codes from 0 in the order in which they first occur, and the old code of each."""
    firsts = np.full(count, len(codes))
    np.minimum.at(firsts, codes, np.arange(len(codes)))
    used = codes[np.sort(firsts[firsts < len(codes)])]
    new = np.empty(count, np.int32)
    new[used] = np.arange(len(used))
    return new.take(codes), used.tolist()


class Column:
    """A dictionary-coded column.

    Cell `i` says that the event at position `rows[i]` holds `values[codes[i]]`. Rows ascend.
    """

    def __init__(self) -> None:
        self.values: list[Scalar] = []
        self.single_valued = True
        self._code_of: dict[Any, int] = {}
        self._rows = Growing(np.int32)
        self._codes = Growing(np.int32)
        self._dense = Growing(np.int32)
        self._numbers = Growing(np.float64)
        self._decimals: Decimals | None = None
        self._times = Growing(np.int64)
        self._cells_counted = 0
        self._folded: dict[str, Scalar | list[Scalar]] = {}
        self._folded_count = 0
        self._value_bytes = 0

    @property
    def rows(self) -> Codes:
        return self._rows.array

    @property
    def codes(self) -> Codes:
        return self._codes.array

    @property
    def nbytes(self) -> int:
        # Twice, for the dense and numeric forms that are made on demand.
        return 2 * (self._rows.nbytes + self._codes.nbytes) + self._value_bytes

    def absorb(self, first_position: int, chunk: bytes) -> None:
        values, offsets, codes = decode_chunk(chunk)
        known, code_of = len(self.values), self._code_of
        recoded = []
        for value in values:
            code = code_of.setdefault(_key(value), len(code_of))
            if code == len(self.values):
                self.values.append(value)
            recoded.append(code)
        mean_size = (len(chunk) - 8 * len(codes)) // len(values)
        self._value_bytes += (len(self.values) - known) * (_BYTES_A_VALUE + mean_size)
        if len(codes) == 1:
            # A read after one append is the common case, and each step of numpy costs more than all of this.
            self._rows.append(int(offsets[0]) + first_position)
            self._codes.append(recoded[0])
            return
        self.single_valued &= bool((offsets[1:] != offsets[:-1]).all())
        self._rows.extend(offsets + first_position)
        self._codes.extend(np.array(recoded, np.int32)[codes])

    def without(self, gone: Mask) -> "Column":
        """The column that the other events give: no value that only these held, and no gap in the codes."""
        keep = ~gone.take(self.rows)
        if keep.all():
            return self
        codes, used = renumbered(self.codes[keep], len(self.values))
        column, keys, rows = Column(), list(self._code_of), self.rows[keep]
        column.values = list(map(self.values.__getitem__, used))
        column._code_of = dict(zip(map(keys.__getitem__, used), range(len(used)), strict=True))
        column.single_valued = bool((rows[1:] != rows[:-1]).all())
        column._rows.extend(rows)
        column._codes.extend(codes)
        column._value_bytes = self._value_bytes * len(used) // len(self.values)
        return column

    def equals(self, other: "Column") -> bool:
        return (
            self._code_of == other._code_of
            and np.array_equal(self.rows, other.rows)
            and np.array_equal(self.codes, other.codes)
        )

    def code(self, value: Scalar) -> int | None:
        return self._code_of.get(_key(value))

    def spelt_like(self, text: str) -> list[Scalar]:
        """The values that read as `text` when letter case and JSON type are set aside."""
        return _as_list(self.spellings().get(folded(text), []))

    def spellings(self) -> Mapping[Any, Any]:
        """Has a key for each value's text in lower case."""
        known = self._folded
        for value in self.values[self._folded_count :]:
            spelling = folded(str(value))
            if spelling not in known:
                known[value if spelling == value else spelling] = value  # share the string where it can
            else:
                known[spelling] = [*_as_list(known[spelling]), value]
        self._folded_count = len(self.values)
        return known

    def dense(self, size: int) -> Codes:
        """A code for each position, -1 where there is none. For a column that is `single_valued`."""
        if len(self.rows) == size:
            return self.codes
        start = len(self._dense)
        if start < size:
            added = np.full(size - start, -1, np.int32)
            first = np.searchsorted(self.rows, np.int32(start))
            added[self.rows[first:] - start] = self.codes[first:]
            self._dense.extend(added)
        return self._dense.array

    def numbers(self) -> NDArray[np.float64]:
        """Each value as a float, NaN where it is no number."""
        if added := self.values[len(self._numbers) :]:
            self._numbers.extend([value if is_number(value) else np.nan for value in added])
        return self._numbers.array

    def decimals(self) -> "Decimals":
        """Call it inside `Snapshot.updating`."""
        if self._decimals is None:
            from onceward.ledger.decimals import Decimals

            self._decimals = Decimals()
        self._decimals.catch_up(self.values)
        return self._decimals

    def times_held(self, mask: Mask) -> NDArray[np.int64]:
        """How often each value occurs among these events. Call it inside `Snapshot.updating`."""
        chosen = mask if self.single_valued and len(self.rows) == len(mask) else mask.take(self.rows)
        count = np.count_nonzero(chosen)
        if 2 * count < len(chosen):
            return np.bincount(self.codes.take(np.flatnonzero(chosen)), minlength=len(self.values))
        # Where most cells are chosen, it is quicker to take the others away from a running count.
        if self._cells_counted < len(chosen):
            self._times.pad(len(self.values))
            self._times.array += np.bincount(self.codes[self._cells_counted :], minlength=len(self.values))
            self._cells_counted = len(chosen)
        if count == len(chosen):
            return self._times.array
        others = self.codes.take(np.flatnonzero(~chosen))
        return self._times.array - np.bincount(others, minlength=len(self.values))

    def holding(self, codes: Iterable[int], size: int) -> Mask:
        """The events that hold any of these values."""
        codes = list(codes)
        if len(codes) == 1:
            return self._spread(self.codes == codes[0], size)
        passing = np.zeros(len(self.values), bool)
        passing[codes] = True
        return self._spread(passing.take(self.codes), size)

    def passing(self, condition: Condition, size: int) -> Mask:
        """The rows that hold a value which `Condition.passes`, as a new array."""
        if condition.op == "exists":
            return self._spread(np.ones(len(self.codes), bool), size)
        if condition.op in RANGES:
            return self._spread(self._in_range(condition).take(self.codes), size)
        return self.holding((code for code in map(self.code, condition.named) if code is not None), size)

    def _in_range(self, condition: Condition) -> Mask:
        # Past 2**53 a float no longer tells whole numbers apart.
        if is_number(condition.value) and abs(condition.value) < 2**53:
            return np.asarray(RANGES[condition.op](self.numbers(), condition.value))
        return np.fromiter(map(condition.passes, self.values), bool, len(self.values))

    def _spread(self, cells: Mask, size: int) -> Mask:
        if self.single_valued and len(cells) == size:
            return cells
        mask = np.zeros(size, bool)
        mask[self.rows[np.flatnonzero(cells)]] = True
        return mask


def rows_where(condition: Condition, columns: Iterable[Column], size: int) -> Mask:
    """The rows for which the condition holds, given the columns that it reads."""
    masks = (column.passing(condition, size) for column in columns)
    mask = next(masks, None)
    if mask is None:
        return np.full(size, condition.is_negated)
    for other in masks:
        mask |= other
    return ~mask if condition.is_negated else mask


def _as_list(found: Scalar | list[Scalar]) -> list[Scalar]:
    return found if isinstance(found, list) else [found]
