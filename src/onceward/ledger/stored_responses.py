"""The replies that a server keeps for retries. They are here so that forgetting reaches them without one."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from onceward.core.events import Entry
from onceward.core.times import to_micros
from onceward.ledger.projection import Projection
from onceward.ledger.transaction import Transaction
from onceward.storage.database import Database

KEPT_FOR = timedelta(hours=24)
# The `seq` of a reply that may quote anything in the memory, and so goes whenever anything is forgotten.
ANY_EVENT = 0
_EMPTY = "UPDATE ow_replies SET body = NULL WHERE memory = ? AND body IS NOT NULL AND seq IN (...)"


class ResponseRecord(NamedTuple):
    request_hash: str
    body: str | None  # None once it is forgotten


def find(tx: Transaction, key_hash: str) -> ResponseRecord | None:
    query = "SELECT request_hash, body FROM ow_replies WHERE memory = ? AND key_hash = ?"
    row = tx.row(query, tx.memory, key_hash)
    return ResponseRecord(*row) if row else None


def keep(tx: Transaction, key_hash: str, reply: ResponseRecord, seq: int) -> None:
    tx.execute(
        "INSERT INTO ow_replies VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
        tx.memory,
        key_hash,
        reply.request_hash,
        to_micros(tx.now),
        seq,
        reply.body,
    )


def memories_with_old(database: Database, before: int, most: int) -> set[int]:
    """The keys of the memories that hold the oldest replies from before this time."""
    with database.transaction(write=False) as sql:
        query = "SELECT memory FROM ow_replies WHERE at < ? ORDER BY at LIMIT ?"
        return {memory for (memory,) in sql.rows(query, before, most)}


def drop_old(database: Database, before: int, memory: int) -> int:
    with database.transaction(write=True) as sql:
        return sql.change("DELETE FROM ow_replies WHERE memory = ? AND at < ?", memory, before)


class ResponseProjection(Projection):
    name = "replies"

    def remove(self, tx: Transaction, entries: Sequence[Entry]) -> int:
        return tx.change_in(_EMPTY, tx.memory, among=[entry.seq for entry in entries])

    def forget_unsourced(self, tx: Transaction) -> int:
        return tx.change_in(_EMPTY, tx.memory, among=[ANY_EVENT])

    def expire(self, tx: Transaction, entries: Sequence[Entry]) -> None:
        self.remove(tx, entries)
