"""The rows of one LangGraph thread."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from onceward.core.errors import Conflict
from onceward.core.values import dump_json, load_json
from onceward.ledger import blobs
from onceward.ledger.transaction import Transaction

OWNER = "graph:"
_WHERE = "WHERE memory = ? AND owner = ?"
_DELTAS = "counters_since_delta_snapshot"


class Saved(NamedTuple):
    """One stored checkpoint.

    In `body`, `values` and `labels` hold the keys of blobs; `checkpoint` and `metadata` are the rest.
    """

    namespace: str
    id: str
    parent: str | None
    run: str | None
    body: dict[str, Any]

    @property
    def keys(self) -> list[str]:
        return [*self.body["values"].values(), *self.body["labels"]]


class Write(NamedTuple):
    path: str
    task: str
    position: int
    channel: str
    piece: str  # the key of a blob; the name is the column's


class Thread:
    def __init__(self, tx: Transaction, id: str) -> None:
        self._tx = tx
        self.owner = OWNER + id
        self._scope = (tx.memory, self.owner)

    def get(self, namespace: str, id: str | None) -> Saved | None:
        """The checkpoint of this id, or the latest."""
        query = f"SELECT namespace, id, parent, run, body FROM ow_checkpoints {_WHERE} AND namespace = ?"
        if id:
            row = self._tx.row(f"{query} AND id = ?", *self._scope, namespace, id)
        else:
            row = self._tx.row(f"{query} ORDER BY id DESC LIMIT 1", *self._scope, namespace)
        return _saved(row) if row else None

    def places(self) -> list[tuple[str, str]]:
        """The id and namespace of every checkpoint."""
        return self._tx.rows(f"SELECT id, namespace FROM ow_checkpoints {_WHERE}", *self._scope)

    def put(self, saved: Saved) -> None:
        self._tx.execute(
            "INSERT INTO ow_checkpoints VALUES (?, ?, ?, ?, ?, ?, ?) "
            "ON CONFLICT (memory, owner, namespace, id) "
            "DO UPDATE SET parent = excluded.parent, run = excluded.run, body = excluded.body",
            *self._scope,
            *saved[:-1],
            dump_json(saved.body, "a checkpoint"),
        )

    def writes(self, saved: Saved) -> list[Write]:
        query = f"SELECT {', '.join(Write._fields)} FROM ow_checkpoint_writes {_WHERE} AND namespace = ?"
        rows = self._tx.rows(f"{query} AND checkpoint = ?", *self._scope, saved.namespace, saved.id)
        return sorted(map(Write._make, rows))

    def put_writes(self, namespace: str, checkpoint: str, writes: Iterable[Write]) -> None:
        """A task's first result stands. Its errors and interrupts, at negative positions, are overwritten."""
        self._tx.execute_many(
            "INSERT INTO ow_checkpoint_writes "
            f"(memory, owner, namespace, checkpoint, {', '.join(Write._fields)}) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) "
            "ON CONFLICT (memory, owner, namespace, checkpoint, task, position) "
            "DO UPDATE SET piece = excluded.piece WHERE excluded.position < 0",
            [(*self._scope, namespace, checkpoint, *write) for write in writes],
        )

    def delete(self) -> None:
        blobs.drop(self._tx, self.owner)

    def copy_to(self, target: "Thread") -> None:
        if target.places():
            raise Conflict(f"thread {target.owner.removeprefix(OWNER)!r} has checkpoints; delete it first")
        target.delete()
        for table, columns in zip(
            blobs.TABLES,
            (
                blobs.COLUMNS,
                "namespace, id, parent, run, body",
                "namespace, checkpoint, task, position, path, channel, piece",
            ),
            strict=True,
        ):
            query = f"INSERT INTO {table} SELECT memory, CAST(? AS TEXT), {columns} FROM {table} {_WHERE}"
            self._tx.execute(query, target.owner, *self._scope)

    def keep_latest(self) -> None:
        every = self._all()
        by_place = {(saved.namespace, saved.id): saved for saved in every}
        for latest in {saved.namespace: saved for saved in every}.values():
            # A delta channel is rebuilt from its ancestors' writes, back to its last snapshot.
            kept: Saved | None = by_place.pop((latest.namespace, latest.id))
            while kept and kept.parent and kept.body["metadata"].get(_DELTAS):
                kept = by_place.pop((kept.namespace, kept.parent), None)
        self._remove(list(by_place.values()))

    def delete_runs(self, runs: Sequence[str]) -> None:
        self._remove([saved for saved in self._all() if saved.run in runs])

    def _all(self) -> list[Saved]:
        query = f"SELECT namespace, id, parent, run, body FROM ow_checkpoints {_WHERE} ORDER BY id"
        return list(map(_saved, self._tx.rows(query, *self._scope)))

    def _remove(self, doomed: Sequence[Saved]) -> None:
        tx, places = self._tx, [(*self._scope, saved.namespace, saved.id) for saved in doomed]
        tx.execute_many(f"DELETE FROM ow_checkpoints {_WHERE} AND namespace = ? AND id = ?", places)
        tx.execute_many(
            f"DELETE FROM ow_checkpoint_writes {_WHERE} AND namespace = ? AND checkpoint = ?", places
        )
        written = tx.rows(f"SELECT piece FROM ow_checkpoint_writes {_WHERE}", *self._scope)
        roots = [*(key for saved in self._all() for key in saved.keys), *(key for (key,) in written)]
        used = {blob.key for blob in blobs.reachable(tx, self.owner, roots)}
        every = tx.rows(f"SELECT key FROM ow_pieces {_WHERE}", *self._scope)
        blobs.delete(tx, self.owner, (key for (key,) in every if key not in used))


def thread_ids(tx: Transaction, runs: Sequence[str] | None = None) -> set[str]:
    """Every thread, or those with a checkpoint of one of these runs."""
    query = "SELECT DISTINCT owner FROM ow_checkpoints WHERE memory = ?"
    if runs is None:
        rows = tx.rows(query, tx.memory)
    else:
        rows = tx.rows_in(f"{query} AND run IN (...)", tx.memory, among=runs)
    return {owner.removeprefix(OWNER) for (owner,) in rows}


def _saved(row: tuple[Any, ...]) -> Saved:
    return Saved._make((*row[:-1], load_json(row[-1])))
