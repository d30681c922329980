"""The queue of background jobs: which memories may have work, found from an index whatever their number.

A job's row is written in the transaction that makes the work, and deleted in one that sees none left, so
a kill loses nothing. Times are in microseconds.
"""

from onceward.ledger.transaction import Transaction
from onceward.storage.database import Sql

EXTRACTION = "extraction"
VECTORS = "vectors"
RETENTION = "retention"
# Queued by a migration, for what only the library can fill in.
UPGRADE = "upgrade"
_AFTER_APPEND = (EXTRACTION, VECTORS)
_ROW = "memory = ? AND job = ?"


def queue_after_append(tx: Transaction) -> None:
    """Queues the jobs that follow new events. One that is queued, held or put off stays as it is."""
    if not tx.queued:
        rows = ", ".join("(?, ?, ?, 0, NULL)" for _ in _AFTER_APPEND)
        values = (value for job in _AFTER_APPEND for value in (tx.memory, job, tx.name))
        tx.execute(f"INSERT INTO ow_jobs VALUES {rows} ON CONFLICT DO NOTHING", *values)
        # Only a memory with rules has this row. A new event may be the next to expire.
        tx.execute(f"UPDATE ow_jobs SET due_at = 0 WHERE {_ROW}", tx.memory, RETENTION)
        tx.queued = 1


def schedule(tx: Transaction, job: str, due_at: int, holder: str | None = None) -> None:
    """Sets when the job is next due. With a `holder`, that is the end of its lease."""
    tx.execute(
        "INSERT INTO ow_jobs VALUES (?, ?, ?, ?, ?) "
        "ON CONFLICT (memory, job) DO UPDATE SET due_at = excluded.due_at, holder = excluded.holder",
        tx.memory,
        job,
        tx.name,
        due_at,
        holder,
    )


def finish(tx: Transaction, job: str) -> None:
    """Takes the job off the queue. The caller has seen, in this write, that it has no work left."""
    tx.execute(f"DELETE FROM ow_jobs WHERE {_ROW}", tx.memory, job)
    if job in _AFTER_APPEND:
        tx.queued = 0


def is_queued(tx: Transaction, job: str) -> bool:
    return bool(tx.value(f"SELECT 1 FROM ow_jobs WHERE {_ROW}", tx.memory, job))


def holder_of(tx: Transaction, job: str, now: int) -> str | None:
    """Who has a lease on the job that has not run out."""
    query = f"SELECT holder FROM ow_jobs WHERE {_ROW} AND due_at > ?"
    holder: str | None = tx.value(query, tx.memory, job, now)
    return holder


def due(sql: Sql, job: str, now: int, limit: int, *, only: str | None = None) -> list[str]:
    """The names of the memories in which the job is due, the longest waiting first; or of `only` one."""
    query = "SELECT name FROM ow_jobs WHERE job = ? AND due_at <= ?"
    if only is None:
        rows = sql.rows(f"{query} ORDER BY due_at LIMIT ?", job, now, limit)
    else:
        rows = sql.rows(
            f"{query} AND memory = (SELECT memory FROM ow_memories WHERE name = ?)", job, now, only
        )
    return [name for (name,) in rows]


def due_after(sql: Sql, job: str, moment: int) -> list[str]:
    return [
        name for (name,) in sql.rows("SELECT name FROM ow_jobs WHERE job = ? AND due_at > ?", job, moment)
    ]
