"""Ids drawn from content, so that importing again adds nothing and equal rows stay apart."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, compress, repeat
from json.encoder import encode_basestring_ascii
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from onceward.formats.scratch import scratch_errors

_COUNTS_IN_MEMORY = 50_000
_FILTER_BITS = 2**26
# These bytes decide the ids that users have stored, so they must never change.
_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def content_hash(content: Any) -> str:
    return hashlib.sha256(_encode(content).encode()).hexdigest()[:16]


def row_hashes(columns: Mapping[str, Sequence[str]]) -> list[str]:
    """The `content_hash` of each row's cells that are not empty, without making the rows. Each has one."""
    parts: list[Iterable[str]] = []
    for name in sorted(columns):
        cells, key = columns[name], f",{encode_basestring_ascii(name)}:"
        if not all(cells):
            parts.append([cell and key + encode_basestring_ascii(cell) for cell in cells])
        elif _needs_no_escape("".join(cells)):
            parts += [repeat(f'{key}"'), cells, repeat('"')]
        else:
            parts += [repeat(key), map(encode_basestring_ascii, cells)]
    # Each row is now its pairs with a comma before each, and JSON leaves no newline within one.
    rows = "".join(chain.from_iterable(zip(repeat("\n"), *parts, repeat("}"))))
    written = rows.replace("\n,", "\n{").encode().split(b"\n")[1:]
    digests = b"".join([digest.digest() for digest in map(hashlib.sha256, written)])
    return np.frombuffer(digests, np.uint64)[::4].tobytes().hex(" ", 8).split()


def _needs_no_escape(text: str) -> bool:
    if not text.isascii() or '"' in text or "\\" in text or "\x7f" in text:
        return False
    return bool(np.frombuffer(text.encode(), np.uint8).min() >= ord(" "))


class ContentIds:
    """Counts each content's occurrences in one file. Past a bound, the counts move to a temporary file."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = {}
        self._spilt: _SpiltCounts | None = None

    def of(self, content: Any) -> str:
        """The content's hash, and from its second occurrence on, the number of that."""
        key = content_hash(content)
        if self._spilt and key not in self._counts:
            self._counts[key] = self._spilt.count(key)
        found = self._numbered(key)
        self._spill_if_full()
        return found

    def of_rows(self, columns: Mapping[str, Sequence[str]]) -> list[str]:
        """As `of` for each row's cells that are not empty."""
        keys = row_hashes(columns)
        if self._spilt:
            for key in self._spilt.possible(keys):
                if key not in self._counts and (count := self._spilt.count(key)):
                    self._counts[key] = count
        firsts = dict.fromkeys(keys, 1)
        if len(firsts) == len(keys) and self._counts.keys().isdisjoint(firsts):
            self._counts |= firsts
        else:
            keys = list(map(self._numbered, keys))
        self._spill_if_full()
        return keys

    def _numbered(self, key: str) -> str:
        count = self._counts[key] = self._counts.get(key, 0) + 1
        return key if count == 1 else f"{key}-{count}"

    def _spill_if_full(self) -> None:
        if len(self._counts) >= _COUNTS_IN_MEMORY:
            self._spilt = self._spilt or _SpiltCounts()
            self._spilt.store(self._counts)
            self._counts.clear()

    def close(self) -> None:
        if self._spilt:
            self._spilt.close()


class _SpiltCounts:
    """Counts on disk, behind a filter of fixed size that knows most new keys for new."""

    def __init__(self) -> None:
        self._filter = np.zeros(_FILTER_BITS // 8, np.uint8)
        with scratch_errors():
            self._file = sqlite3.connect("")
            self._file.execute("CREATE TABLE seen (key INTEGER PRIMARY KEY, count INTEGER)")

    def store(self, counts: Mapping[str, int]) -> None:
        keys = _as_numbers(counts)
        np.bitwise_or.at(self._filter, *_bits_of(keys))
        are_repeated = np.fromiter(counts.values(), np.int64) > 1
        repeated = zip(keys[are_repeated].tolist(), compress(counts.values(), are_repeated), strict=True)
        with scratch_errors():
            # Most occur once, and one statement for all of those is several times as fast.
            once = orjson.dumps(np.sort(keys[~are_repeated]), option=orjson.OPT_SERIALIZE_NUMPY).decode()
            self._file.execute("INSERT OR REPLACE INTO seen SELECT value, 1 FROM json_each(?)", (once,))
            self._file.executemany("INSERT OR REPLACE INTO seen VALUES (?, ?)", sorted(repeated))

    def possible(self, keys: Sequence[str]) -> Iterable[str]:
        places, bits = _bits_of(_as_numbers(keys))
        return compress(keys, (self._filter[places] & bits).tolist())

    def count(self, key: str) -> int:
        number = int.from_bytes(bytes.fromhex(key), signed=True)
        if not self._filter[number % _FILTER_BITS // 8] & 1 << number % 8:
            return 0
        with scratch_errors():
            row = self._file.execute("SELECT count FROM seen WHERE key = ?", (number,)).fetchone()
        return int(row[0]) if row else 0

    def close(self) -> None:
        self._file.close()


def _as_numbers(keys: Iterable[str]) -> NDArray[np.int64]:
    return np.frombuffer(bytes.fromhex("".join(keys)), ">i8").astype(np.int64)


def _bits_of(keys: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    return keys % _FILTER_BITS // 8, (1 << keys % 8).astype(np.uint8)
