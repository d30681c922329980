"""Takes removed events out of the stored segments, so that no process has to build those blocks again."""

import logging
import struct
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from onceward.ledger import blocks
from onceward.ledger.arrays import Mask
from onceward.ledger.projection import Projection, Rewriter
from onceward.ledger.transaction import Transaction

_log = logging.getLogger("onceward")
_BLOCK = "memory = ? AND family = ? AND first_seq = ?"


def rewrite_segments(
    tx: Transaction, projections: Sequence[Projection], deleted: Sequence[int], changed: Sequence[int] = ()
) -> None:
    """Takes the `deleted` events out of the stored segments.

    Both lists are ascending seqs. Blocks that hold a `changed` event are deleted, to be built again.
    """
    rewriters = {blocks.FAMILY: blocks.without} | {
        family: rewrite for projection in projections for family, rewrite in projection.rewriters.items()
    }
    names: dict[tuple[str, int, int], list[str]] = defaultdict(list)
    query = "SELECT family, first_seq, last_seq, name FROM ow_segments WHERE memory = ?"
    for family, first, last, name in tx.rows(query, tx.memory):
        names[family, first, last].append(name)
    gone = np.zeros(tx.seq + 1, bool)
    gone[deleted] = True
    altered = np.zeros_like(gone)
    altered[list(changed)] = True
    for (family, first, last), held in names.items():
        block = slice(first, last + 1)
        if altered[block].any():
            _delete(tx, family, first, held)
        elif gone[block].any():
            query = f"SELECT name, body FROM ow_segments WHERE {_BLOCK} AND name IN (...)"
            old: dict[str, bytes] = dict(tx.look_up(query, tx.memory, family, first, among=held))
            new = _rewritten(rewriters.get(family), old, first, gone[block])
            _delete(tx, family, first, [name for name in old if name not in new])
            tx.execute_many(
                f"UPDATE ow_segments SET body = ? WHERE {_BLOCK} AND name = ?",
                [(body, tx.memory, family, first, name) for name, body in new.items() if body != old[name]],
            )


def _rewritten(
    rewrite: Rewriter | None, old: Mapping[str, bytes], first: int, gone: Mask
) -> Mapping[str, bytes]:
    try:
        return rewrite(old, first, gone) if rewrite else {}
    except (ValueError, LookupError, struct.error) as error:
        _log.warning("a stored index is damaged, and is deleted to be built again: %s", type(error).__name__)
        return {}


def _delete(tx: Transaction, family: str, first: int, names: list[str]) -> None:
    query = f"DELETE FROM ow_segments WHERE {_BLOCK} AND name IN (...)"
    tx.execute_in(query, tx.memory, family, first, among=names)
