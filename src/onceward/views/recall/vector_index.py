"""A process's index of one memory's vectors, a row for each row of its `TextIndex`."""

from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onceward.ledger.arrays import Growing, Mask, Positions
from onceward.ledger.snapshot import Snapshot
from onceward.models.embedding import Vectors
from onceward.views.recall import vector_store
from onceward.views.recall.binary_vectors import BinaryVectors, Planes, most_voted
from onceward.views.recall.kernels import Scores, dots
from onceward.views.recall.text_index import TextIndex
from onceward.views.recall.vector_store import Chunk, quantized

# Up to this many rows every vector is compared. Beyond it, their signs choose a shortlist to compare.
FULL_SCAN_ROWS = 20_000
_SHORTLIST_ROWS = 2_000
_SHORTLIST_SHARE = 0.01
# Fewer signs than this say too little about a vector.
_LEAST_DIMENSIONS_FOR_SIGNS = 256
_SAMPLE_ROWS = 256
_ROWS_A_STEP = 1_024  # what the processor's cache holds


class EmbedderIdentity(NamedTuple):
    """The embedder that made a memory's vectors."""

    name: str
    dimensions: int


class Probe(NamedTuple):
    """A query's vector, in the form of the stored ones."""

    scale: np.float32
    vector: NDArray[np.int8]

    @classmethod
    def of(cls, unit_vector: Vectors) -> "Probe":
        scales, vectors = quantized(unit_vector[None])
        return cls(scales[0], vectors[0])


class VectorIndex:
    def __init__(self, text: TextIndex) -> None:
        self.text = text
        self.maker: EmbedderIdentity | None = None
        # The events of each chunk that it has read, by serial.
        self._chunks: dict[int, NDArray[np.int32]] = {}
        self._stored = Growing(np.bool_)
        self._held = Growing(np.bool_)
        self._start(0)

    def _start(self, dimensions: int) -> None:
        self._scales = Growing(np.float32)  # 0 in a row that has no vector
        self._vectors = Growing(np.int8, dimensions)
        self._signs = BinaryVectors(dimensions)
        self._held.array[:] = False
        self._mean: Vectors | None = None

    @classmethod
    def of(cls, snapshot: Snapshot, text: TextIndex) -> "VectorIndex":
        index = snapshot.index("recall vectors", lambda: cls(text))
        with snapshot.updating():
            index._catch_up(snapshot, text)
        return index

    @property
    def nbytes(self) -> int:
        return sum(a.nbytes for a in (self._stored, self._held, self._scales, self._vectors, self._signs))

    @property
    def stored(self) -> Mask:
        """The events whose vectors are in the database."""
        return self._stored.array

    @property
    def held(self) -> Mask:
        """Those, and the events whose vectors this process made while the database was busy."""
        return self._held.array

    def lacking(self, snapshot: Snapshot) -> Mask:
        """The visible events that are not held."""
        return snapshot.catalog.visible > self.held

    def _catch_up(self, snapshot: Snapshot, text: TextIndex) -> None:
        self._grow(text)
        chunks = vector_store.stored_from(snapshot, next(reversed(self._chunks), 0))
        first = next(chunks, None)
        last_known = first[0] if first and first[1] is None else 0
        if last_known and last_known not in self._chunks:  # they were stored again after a restore
            last_known, first, chunks = 0, None, vector_store.stored_from(snapshot, 0)
        # Those that are no longer there were joined into a later one, or lost in a restore.
        while next(reversed(self._chunks), 0) > last_known:
            self._stored.array[self._chunks.popitem()[1]] = False
        for serial, body in chain([first], chunks) if first else chunks:
            if body is None:
                continue
            if not self._chunks:
                self.use(EmbedderIdentity(**snapshot.setting(vector_store.EMBEDDER)), text)
            chunk = Chunk.decode(body)
            self.hold(chunk, text)
            self._chunks[serial] = positions = (chunk.seqs - 1).astype(np.int32)
            self._stored.array[positions] = True

    def use(self, maker: EmbedderIdentity, text: TextIndex) -> None:
        if maker != self.maker:
            self.maker = maker
            self._start(maker.dimensions)
            self._grow(text)

    def _grow(self, text: TextIndex) -> None:
        if text.events > len(self._held):
            self._held.pad(text.events)
            self._stored.pad(text.events)
        if text.rows > len(self._scales):
            self._mean = None
            self._scales.pad(text.rows)
            self._vectors.pad(text.rows)

    def hold(self, chunk: Chunk, text: TextIndex) -> None:
        rows: Any = text.rows_of(chunk.seqs - 1)
        self._signs.stale_from(int(rows.min()))
        if (np.diff(rows) == 1).all():
            rows = slice(rows[0], rows[-1] + 1)
        self._vectors.array[rows] = chunk.vectors
        self._scales.array[rows] = chunk.scales
        self._held.array[chunk.seqs - 1] = True
        self._mean = None

    def remove(self, snapshot: Snapshot, positions: Positions) -> None:
        if len(positions := positions[positions < len(self._held)]):
            rows = self.text.rows_of(positions)
            self._vectors.array[rows] = self._scales.array[rows] = 0
            self.held[positions] = self.stored[positions] = False
            self._signs, self._mean = BinaryVectors(self._vectors.array.shape[1]), None

    def differs_from_stored(self, snapshot: Snapshot) -> bool:
        differing = self.stored.copy()
        for _, body in vector_store.stored_after(snapshot, 0):
            chunk = Chunk.decode(body)
            rows, firsts = self.text.passages_of(chunk.seqs - 1)
            unlike = (self._vectors.array[rows] != chunk.vectors).any(axis=1)
            differing[chunk.seqs - 1] = np.logical_or.reduceat(unlike, firsts)  # a later chunk overrides
        return bool(differing.any())

    def has_vector(self, rows: Positions) -> Mask:
        return np.asarray(self._scales.array[rows] > 0)

    def cosines(self, probe: Probe, rows: Positions) -> Scores:
        found = dots(self._vectors.array.take(rows, axis=0), probe.vector)
        return np.asarray(found * self._scales.array.take(rows) * probe.scale)

    def usual_cosine(self, probe: Probe) -> float:
        """The mean over an even sample of the memory: what a passage scores by chance."""
        if self._mean is None:
            rows = self.text.held_rows
            sample = self.text.gaps.rows(np.arange(0, rows, rows // _SAMPLE_ROWS | 1))
            scales = self._scales.array[sample]
            total = np.einsum("i,ij->j", scales, self._vectors.array[sample])
            self._mean = total / (1 + np.count_nonzero(scales))
        return float(self._mean @ probe.vector * probe.scale)

    def every_cosine(self, probe: Probe) -> Scores:
        return np.asarray(dots(self._vectors.array, probe.vector) * self._scales.array * probe.scale)

    def votes(self, probe: Probe) -> Planes:
        self._signs.catch_up(self._vectors.array, self.text.gaps)
        return self._signs.votes(probe.vector)


class Scan:
    """One probe's pass over a memory. It is made at most once, however many parts of it are searched."""

    def __init__(self, vectors: VectorIndex, probe: Probe) -> None:
        self._vectors = vectors
        self._probe = probe
        self._every_cosine: Scores | None = None

    @cached_property
    def _votes(self) -> Planes:
        return self._vectors.votes(self._probe)

    def cosines(self, rows: Positions) -> Scores:
        """0 for a row that has no vector."""
        if self._every_cosine is None:
            return self._vectors.cosines(self._probe, rows)
        return self._every_cosine[rows]

    def shortlist(self, among: Mask, count: int) -> tuple[Positions, Scores]:
        """Ascending rows among which are the `count` most like the probe, and their cosines."""
        size, eligible = self._vectors.text.held_rows, int(np.count_nonzero(among))
        wanted = max(_SHORTLIST_ROWS, int(_SHORTLIST_SHARE * eligible), 4 * count)
        by_signs = size > FULL_SCAN_ROWS and len(self._probe.vector) >= _LEAST_DIMENSIONS_FOR_SIGNS
        if by_signs and eligible > 2 * wanted:
            rows = most_voted(self._votes, among, wanted)
        elif by_signs or eligible < size // 4:
            rows = among.nonzero()[0]
        else:
            if self._every_cosine is None:
                self._every_cosine = self._vectors.every_cosine(self._probe)
            rows = among.nonzero()[0]
            return rows, self._every_cosine if eligible == len(among) else self._every_cosine[rows]
        steps = (rows[start : start + _ROWS_A_STEP] for start in range(0, len(rows) or 1, _ROWS_A_STEP))
        return rows, np.concatenate([self.cosines(step) for step in steps])
