"""Tells whether a memory has only gone on since an earlier read, or was rewound, as by a restore.

Counters cannot tell, since a restored ledger can grow to the same `seq` again. So each append draws a random
*mark*, and its first event records the mark that it follows. A mark is recorded only by a write that started
from it, so to find it proves that the events up to there are the same. Epochs rise by random steps, so equal
ones have had the same removals.
"""

import secrets
from collections.abc import Sequence

import numpy as np

from onceward.core.errors import Conflict
from onceward.ledger.arrays import Positions, distinct
from onceward.ledger.transaction import NO_MEMORY, Head, Transaction
from onceward.storage.database import Sql

# A process that is further behind than this loads its indexes again.
_REMOVALS_KEPT = 256
_COLUMNS = ", ".join(Head._fields)
_SELECT_HEAD = f"SELECT {_COLUMNS} FROM ow_memories WHERE name = ?"
_SELECT_HEAD_SINCE = (
    f"SELECT {_COLUMNS}, (SELECT follows FROM ow_events e WHERE e.memory = m.memory AND e.seq = ?) "
    "FROM ow_memories m WHERE name = ?"
)
_SINCE = "FROM ow_removals WHERE memory = ? AND epoch >= ?"


def new_mark() -> int:
    return secrets.randbits(62) + 1


def advance_mark(tx: Transaction) -> int:
    """Draws the mark of an append. Returns the one before, which its first event must record."""
    follows, tx.mark = tx.mark, new_mark()
    return follows


def head_of(sql: Sql, name: str, lock: str = "") -> Head:
    row = sql.row(_SELECT_HEAD + lock, name)
    return Head._make(row) if row else NO_MEMORY


def head_since(sql: Sql, name: str, earlier: Head, lock: str = "") -> tuple[Head, bool]:
    """The head, and whether each seq up to the earlier head's still means the same event."""
    row = sql.row(_SELECT_HEAD_SINCE + lock, earlier.seq + 1, name)
    head, follows = (Head._make(row[:-1]), row[-1]) if row else (NO_MEMORY, None)
    if head.memory != earlier.memory or head.seq < earlier.seq:
        return head, False
    if head.seq == earlier.seq:
        return head, head.mark == earlier.mark
    if follows is None:
        removed = sql.rows(f"SELECT marks {_SINCE}", head.memory, earlier.epoch)
        return head, not earlier.seq or any(earlier.mark in _numbers(marks) for (marks,) in removed)
    return head, not earlier.seq or follows == earlier.mark


def continues(tx: Transaction, earlier: Head) -> bool:
    """Whether the positions that were read at the earlier head still mean the same events."""
    return (tx.memory, tx.seq, tx.mark) == (earlier.memory, earlier.seq, earlier.mark) or head_since(
        tx, tx.name, earlier
    )[1]


def rewound(name: str) -> Conflict:
    return Conflict(f"memory {name!r} went back to an earlier state during this call, as by a restore")


def delete_events(tx: Transaction, seqs: Sequence[int]) -> set[int]:
    """Deletes these rows. Returns the marks that they followed, which `record_removal` must be given."""
    where = "FROM ow_events WHERE memory = ? AND seq IN (...)"
    marks = {mark for (mark,) in tx.look_up(f"SELECT follows {where}", tx.memory, among=seqs)}
    tx.execute_in(f"DELETE {where}", tx.memory, among=seqs)
    return marks


def record_removal(tx: Transaction, seqs: Sequence[int], marks: set[int]) -> None:
    """Starts an epoch in which processes take just these events out of their indexes."""
    epoch = tx.epoch
    tx.new_epoch()
    removal = (tx.memory, epoch, tx.epoch, _packed(seqs), _packed(sorted(marks)))
    tx.execute("INSERT INTO ow_removals VALUES (?, ?, ?, ?, ?)", *removal)
    tx.execute(
        "DELETE FROM ow_removals WHERE memory = ? AND epoch <= "
        "(SELECT epoch FROM ow_removals WHERE memory = ? ORDER BY epoch DESC LIMIT 1 OFFSET ?)",
        tx.memory,
        tx.memory,
        _REMOVALS_KEPT,
    )


def removed_since(tx: Transaction, epoch: int) -> Positions | None:
    """The positions of the events deleted since that epoch; None if anything else may have changed too."""
    removed = []
    for start, end, seqs in tx.rows(f"SELECT epoch, next_epoch, seqs {_SINCE} ORDER BY 1", tx.memory, epoch):
        if start != epoch:
            return None
        epoch = end
        removed.append(_numbers(seqs))
    return distinct(*removed) - 1 if removed and epoch == tx.epoch else None


def _packed(numbers: Sequence[int]) -> bytes:
    return np.array(numbers, "<i8").tobytes()


def _numbers(packed: bytes) -> Positions:
    return np.frombuffer(packed, "<i8")
