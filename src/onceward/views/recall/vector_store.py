"""Vectors as they are stored: a byte a dimension, in chunks of many events."""

import secrets
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from onceward.core.errors import StorageError
from onceward.ledger.arrays import Mask
from onceward.ledger.transaction import Transaction
from onceward.models.embedding import Vectors

# The setting that names the embedder which made a memory's vectors.
EMBEDDER = "embedder"
_HEADER = struct.Struct("<IIII")
_PASSAGES_A_CHUNK = 1_024
_CHUNKS_A_READ = 8


class Chunk(NamedTuple):
    """Event `seqs[i]` owns the next `passages[i]` rows. A row times its scale is a unit vector."""

    seqs: NDArray[np.int64]
    passages: NDArray[np.int32]
    scales: NDArray[np.float32]
    vectors: NDArray[np.int8]

    def encode(self) -> bytes:
        arrays = (
            self.seqs.astype("<i8"),
            self.passages.astype("<i4"),
            self.scales.astype("<f4"),
            self.vectors,
        )
        body = b"".join(array.tobytes() for array in arrays)
        return _HEADER.pack(zlib.crc32(body), len(self.seqs), *self.vectors.shape) + body

    @classmethod
    def decode(cls, stored: bytes, *, checked: bool = False) -> "Chunk":
        checksum, events, rows, dimensions = _HEADER.unpack_from(stored)
        start = _HEADER.size
        if checked and zlib.crc32(stored[start:]) != checksum:
            raise ValueError("the checksum of a chunk of vectors is wrong")
        return cls(
            np.frombuffer(stored, "<i8", events, start),
            np.frombuffer(stored, "<i4", events, start + 8 * events),
            np.frombuffer(stored, "<f4", rows, start + 12 * events),
            np.frombuffer(stored, np.int8, offset=start + 12 * events + 4 * rows).reshape(rows, dimensions),
        )

    def only(self, keep: Mask) -> "Chunk":
        rows = keep.repeat(self.passages)
        return Chunk(self.seqs[keep], self.passages[keep], self.scales[rows], self.vectors[rows])


def quantized(vectors: Vectors) -> tuple[NDArray[np.float32], NDArray[np.int8]]:
    """Each unit vector as a scale and bytes."""
    peaks = np.maximum(np.abs(vectors).max(axis=1), 1e-12)
    return (peaks / 127).astype(np.float32), np.rint(vectors * (127 / peaks)[:, None]).astype(np.int8)


def last_serial(tx: Transaction) -> int:
    return int(tx.value("SELECT max(serial) FROM ow_vectors WHERE memory = ?", tx.memory) or 0)


def stored_after(tx: Transaction, serial: int) -> Iterator[tuple[int, bytes]]:
    query = "SELECT serial, body FROM ow_vectors WHERE memory = ? AND serial > ? ORDER BY serial LIMIT ?"
    while rows := tx.rows(query, tx.memory, serial, _CHUNKS_A_READ):
        yield from rows
        serial = rows[-1][0]


def stored_from(tx: Transaction, serial: int) -> Iterator[tuple[int, bytes | None]]:
    """The last chunk up to this serial, if any, without its body; and then those after it."""
    rows = tx.rows(
        "SELECT serial, CASE WHEN serial > ? THEN body END FROM ow_vectors WHERE memory = ? AND serial >= "
        "(SELECT coalesce(max(serial), 0) FROM ow_vectors WHERE memory = ? AND serial <= ?) "
        "ORDER BY serial LIMIT ?",
        serial,
        tx.memory,
        tx.memory,
        serial,
        _CHUNKS_A_READ,
    )
    yield from rows
    if len(rows) == _CHUNKS_A_READ:
        yield from stored_after(tx, rows[-1][0])


def add(tx: Transaction, chunk: Chunk) -> None:
    """Stores a chunk, joined with the latest ones while they are as small, so that chunks stay few."""
    query = "SELECT serial, passages FROM ow_vectors WHERE memory = ? ORDER BY serial DESC LIMIT 12"
    latest = tx.rows(query, tx.memory)
    for serial, passages in latest:
        if not passages <= len(chunk.scales) <= _PASSAGES_A_CHUNK - passages:
            break
        earlier = _read(tx, serial)
        delete(tx, serial)
        earlier = earlier.only(~np.isin(earlier.seqs, chunk.seqs))
        chunk = Chunk._make(np.concatenate([earlier[part], chunk[part]]) for part in range(len(chunk)))
    # A random step, so that no serial comes up again after a restore or a removal.
    _insert(tx, (latest[0][0] if latest else 0) + 1 + secrets.randbits(30), chunk)


def copy(tx: Transaction, origins: Mapping[int, int]) -> None:
    """Gives new events the vectors of older ones with the same text. `origins` has the older seq of each."""
    if not origins:
        return
    new, old = (np.array(list(seqs), np.int64) for seqs in (origins, origins.values()))
    query = "SELECT serial FROM ow_vectors WHERE memory = ? AND first_seq <= ? AND last_seq >= ?"
    serials = tx.rows(query, tx.memory, int(old.max()), int(old.min()))
    copies = []
    for (serial,) in serials:
        chunk = _read(tx, serial)
        if (found := np.isin(old, chunk.seqs)).any():
            places = {seq: place for place, seq in enumerate(chunk.seqs.tolist())}
            own = [places[seq] for seq in old[found].tolist()]
            ends = chunk.passages.cumsum()
            rows = np.concatenate([np.arange(ends[at] - chunk.passages[at], ends[at]) for at in own])
            copies.append(Chunk(new[found], chunk.passages[own], chunk.scales[rows], chunk.vectors[rows]))
            new, old = new[~found], old[~found]
    # Not before all are read, since adding joins the latest chunks.
    for chunk in copies:
        add(tx, chunk)


def remove(tx: Transaction, seqs: Sequence[int]) -> int:
    """Deletes the vectors of these events. Returns how many there were."""
    removed = 0
    ascending = np.sort(seqs)
    query = "SELECT serial, first_seq, last_seq FROM ow_vectors WHERE memory = ?"
    query += " AND first_seq <= ? AND last_seq >= ?"
    for serial, first, last in tx.rows(query, tx.memory, max(seqs), min(seqs)):
        if not len(within := ascending[slice(*ascending.searchsorted([first, last + 1]))]):
            continue
        chunk = _read(tx, serial)
        doomed = np.isin(chunk.seqs, within)
        if doomed.any():
            removed += int(chunk.passages[doomed].sum())
            delete(tx, serial)
            if not doomed.all():
                _insert(tx, serial, chunk.only(~doomed))
    return removed


def delete(tx: Transaction, serial: int) -> None:
    tx.execute("DELETE FROM ow_vectors WHERE memory = ? AND serial = ?", tx.memory, serial)


def clear(tx: Transaction) -> None:
    tx.execute("DELETE FROM ow_vectors WHERE memory = ?", tx.memory)
    tx.set_setting(EMBEDDER, None)
    tx.new_epoch()


def _read(tx: Transaction, serial: int) -> Chunk:
    body = tx.value("SELECT body FROM ow_vectors WHERE memory = ? AND serial = ?", tx.memory, serial)
    try:
        return Chunk.decode(body, checked=True)
    except (ValueError, struct.error) as error:
        message = f"stored vectors of memory {tx.name!r} are damaged; `onceward verify --repair` drops them"
        raise StorageError(message) from error


def _insert(tx: Transaction, serial: int, chunk: Chunk) -> None:
    extent = (int(chunk.seqs.min()), int(chunk.seqs.max()), len(chunk.scales))
    tx.execute("INSERT INTO ow_vectors VALUES (?, ?, ?, ?, ?, ?)", tx.memory, serial, *extent, chunk.encode())
