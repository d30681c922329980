"""Bookkeeping that is no event, and the links by which forgetting finds what was drawn from events."""

from collections.abc import Collection, Iterable
from typing import Any

from onceward.core.values import check_name, dump_json, load_json
from onceward.ledger.projection import Projection
from onceward.ledger.transaction import Transaction

# A family of records: the events that a model stored with a tool, whatever role it gave them.
MODEL_WRITTEN = "model-written"
_LAST_CHARACTER = "\U0010ffff"


def link(tx: Transaction, family: str, key: str, sources: Iterable[str]) -> None:
    """Records that `key` of `family` was drawn from these ids."""
    rows = [(tx.memory, family, source, key) for source in dict.fromkeys(sources)]
    if rows:
        tx.execute_many("INSERT INTO ow_sources VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", rows)


def linked(tx: Transaction, family: str, sources: Iterable[str]) -> set[str]:
    """The keys of `family` that were drawn from any of these ids."""
    query = "SELECT key FROM ow_sources WHERE memory = ? AND family = ? AND source IN (...)"
    return {key for (key,) in tx.look_up(query, tx.memory, family, among=sources)}


def sources_of(tx: Transaction, family: str, key: str) -> list[str]:
    query = "SELECT source FROM ow_sources WHERE memory = ? AND family = ? AND key = ?"
    return [source for (source,) in tx.rows(query, tx.memory, family, key)]


def unlink(tx: Transaction, family: str, keys: Iterable[str]) -> None:
    query = "DELETE FROM ow_sources WHERE memory = ? AND family = ? AND key IN (...)"
    tx.execute_in(query, tx.memory, family, among=keys)


class Records:
    """JSON values by key, in one family of one memory. Forgetting any of a record's sources deletes it."""

    def __init__(self, tx: Transaction, family: str) -> None:
        self._tx = tx
        self._family = family
        self._scope = (tx.memory, family)

    def get(self, key: str) -> Any:
        query = "SELECT body FROM ow_records WHERE memory = ? AND family = ? AND key = ?"
        body = self._tx.value(query, *self._scope, key)
        return None if body is None else load_json(body)

    def has(self, key: str) -> bool:
        query = "SELECT 1 FROM ow_records WHERE memory = ? AND family = ? AND key = ?"
        return self._tx.row(query, *self._scope, key) is not None

    def put(self, key: str, body: Any, sources: Iterable[str] = ()) -> None:
        """Stores or overwrites a record. Its earlier sources stay linked."""
        self._tx.execute(
            "INSERT INTO ow_records VALUES (?, ?, ?, ?) "
            "ON CONFLICT (memory, family, key) DO UPDATE SET body = excluded.body",
            *self._scope,
            check_name(key, "a record's key"),
            dump_json(body, self._family),
        )
        link(self._tx, self._family, key, sources)

    def page(
        self, prefix: str = "", *, after: str | None = None, limit: int = 2**62, backwards: bool = False
    ) -> list[tuple[str, Any]]:
        """The records whose key starts with `prefix`, in the order of their keys, from beyond `after`."""
        query = "SELECT key, body FROM ow_records WHERE memory = ? AND family = ? AND key >= ? AND key < ?"
        bounds = [prefix, prefix + _LAST_CHARACTER]
        if after is not None:
            query += f" AND key {'<' if backwards else '>'} ?"
            bounds.append(after)
        query += f" ORDER BY key {'DESC' if backwards else 'ASC'} LIMIT ?"
        return [(key, load_json(body)) for key, body in self._tx.rows(query, *self._scope, *bounds, limit)]

    def delete(self, keys: Collection[str]) -> int:
        unlink(self._tx, self._family, keys)
        query = "DELETE FROM ow_records WHERE memory = ? AND family = ? AND key IN (...)"
        return self._tx.change_in(query, *self._scope, among=keys)


class RecordProjection(Projection):
    name = "records"

    def forget_sources(self, tx: Transaction, ids: Collection[str]) -> int:
        query = "SELECT family, key FROM ow_sources WHERE memory = ? AND source IN (...)"
        drawn = set(tx.look_up(query, tx.memory, among=ids))
        # Other families link their own tables' rows here too, and keep those links themselves.
        stored = [(family, key) for family, key in drawn if Records(tx, family).has(key)]
        return sum(Records(tx, family).delete([key]) for family, key in stored)
