"""Ids drawn from content, so that importing again adds nothing and equal rows stay apart."""

import hashlib
import json
import sqlite3
from typing import Any

from onceward.core.errors import StorageError

_COUNTS_IN_MEMORY = 200_000
# These bytes decide the ids that users have stored, so they must never change.
_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def content_hash(content: Any) -> str:
    return hashlib.sha256(_encode(content).encode()).hexdigest()[:16]


class ContentIds:
    """Counts each content's occurrences in one file. Past a bound, the counts move to a temporary file."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = {}
        self._spilt: sqlite3.Connection | None = None

    def of(self, content: Any) -> str:
        """The content's hash, and from its second occurrence on, the number of that."""
        key = content_hash(content)
        try:
            count = self._counts[key] = (self._counts.get(key) or self._spilt_count(key)) + 1
            if len(self._counts) >= _COUNTS_IN_MEMORY:
                self._spill()
        except sqlite3.Error as error:
            raise StorageError(f"a temporary file could not be written: {error}") from error
        return key if count == 1 else f"{key}-{count}"

    def _spilt_count(self, key: str) -> int:
        row = self._spilt and self._spilt.execute("SELECT count FROM seen WHERE key = ?", (key,)).fetchone()
        return int(row[0]) if row else 0

    def _spill(self) -> None:
        if self._spilt is None:
            self._spilt = sqlite3.connect("")
            self._spilt.execute("CREATE TABLE seen (key TEXT PRIMARY KEY, count INTEGER) WITHOUT ROWID")
        self._spilt.executemany("INSERT OR REPLACE INTO seen VALUES (?, ?)", sorted(self._counts.items()))
        self._counts.clear()

    def close(self) -> None:
        if self._spilt:
            self._spilt.close()
