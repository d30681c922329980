"""A process's index of one memory's vectors, a row for each row of its `TextIndex`."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onceward.ledger.arrays import Growing, Mask, Positions
from onceward.ledger.snapshot import Snapshot
from onceward.models.embedding import Vectors
from onceward.views.recall import vector_store
from onceward.views.recall.kernels import Scores, differing_bits, dots, highest
from onceward.views.recall.text_index import TextIndex
from onceward.views.recall.vector_store import Chunk, quantized

# Up to this many rows every vector is compared. Beyond it, their signs choose a shortlist to compare.
FULL_SCAN_ROWS = 20_000
_SHORTLIST_ROWS = 2_000
_SHORTLIST_SHARE = 0.01
# Fewer signs than this say too little about a vector.
_LEAST_DIMENSIONS_FOR_SIGNS = 256
_SAMPLE_ROWS = 256
_SIGN_SAMPLE_ROWS = 8_192
_ROWS_A_STEP = 1_024  # what the processor's cache holds


class Maker(NamedTuple):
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
    def __init__(self) -> None:
        self.maker: Maker | None = None
        self._serial = 0
        self._stored = Growing(np.bool_)
        self._held = Growing(np.bool_)
        self._start(0)

    def _start(self, dimensions: int) -> None:
        self._scales = Growing(np.float32)  # 0 in a row that has no vector
        self._vectors = Growing(np.int8, dimensions)
        self._signs = Growing(np.uint8, -(-dimensions // 64) * 8)
        self._held.array[:] = False
        self._mean: Vectors | None = None

    @classmethod
    def of(cls, snapshot: Snapshot, text: TextIndex) -> "VectorIndex":
        index = snapshot.index("recall vectors", cls)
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

    def _catch_up(self, snapshot: Snapshot, text: TextIndex) -> None:
        self._grow(text)
        for serial, body in vector_store.stored_after(snapshot, self._serial):
            if not self._serial:
                self.use(Maker(**snapshot.setting(vector_store.EMBEDDER)), text)
            chunk = Chunk.decode(body)
            self.hold(chunk, text)
            self._stored.array[chunk.seqs - 1] = True
            self._serial = serial

    def use(self, maker: Maker, text: TextIndex) -> None:
        if maker != self.maker:
            self.maker = maker
            self._start(maker.dimensions)
            self._grow(text)

    def _grow(self, text: TextIndex) -> None:
        if added := text.events - len(self._held):
            self._held.extend(np.zeros(added, bool))
            self._stored.extend(np.zeros(added, bool))
        if added := text.rows - len(self._scales):
            self._mean = None
            self._scales.extend(np.zeros(added, np.float32))
            for rows in (self._vectors, self._signs):
                rows.extend(np.broadcast_to(rows.array.dtype.type(0), (added, rows.array.shape[1])))

    def hold(self, chunk: Chunk, text: TextIndex) -> None:
        rows: Any = text.rows_of(chunk.seqs - 1)
        if (np.diff(rows) == 1).all():
            rows = slice(rows[0], rows[-1] + 1)
        signs = np.packbits(chunk.vectors > 0, axis=1)
        self._vectors.array[rows] = chunk.vectors
        self._signs.array[rows, : signs.shape[1]] = signs
        self._scales.array[rows] = chunk.scales
        self._held.array[chunk.seqs - 1] = True
        self._mean = None

    def has_vector(self, rows: Positions) -> Mask:
        return np.asarray(self._scales.array[rows] > 0)

    def cosines(self, probe: Probe, rows: Positions) -> Scores:
        """0 for a row that has no vector."""
        found = dots(self._vectors.array.take(rows, axis=0), probe.vector)
        return np.asarray(found * self._scales.array[rows] * probe.scale)

    def usual_cosine(self, probe: Probe) -> float:
        """The mean over an even sample of the memory: what a passage scores by chance."""
        if self._mean is None:
            sample = slice(None, None, len(self._scales) // _SAMPLE_ROWS | 1)
            scales = self._scales.array[sample]
            total = np.einsum("i,ij->j", scales, self._vectors.array[sample])
            self._mean = total / (1 + np.count_nonzero(scales))
        return float(self._mean @ probe.vector * probe.scale)

    def shortlist(self, probe: Probe, among: Mask, count: int) -> tuple[Positions, Scores]:
        """Ascending rows among which are the `count` most like the probe, and their cosines."""
        size, eligible = len(among), int(np.count_nonzero(among))
        wanted = max(_SHORTLIST_ROWS, int(_SHORTLIST_SHARE * eligible), 4 * count)
        by_signs = size > FULL_SCAN_ROWS and len(probe.vector) >= _LEAST_DIMENSIONS_FOR_SIGNS
        if by_signs and eligible > 2 * wanted:
            rows = self._alike_in_sign(probe, among, eligible, wanted)
        elif by_signs or eligible < size // 4:
            rows = among.nonzero()[0]
        else:
            cosines = dots(self._vectors.array, probe.vector) * self._scales.array * probe.scale
            rows = among.nonzero()[0]
            return rows, cosines if eligible == size else cosines[rows]
        steps = (rows[start : start + _ROWS_A_STEP] for start in range(0, len(rows) or 1, _ROWS_A_STEP))
        return rows, np.concatenate([self.cosines(probe, step) for step in steps])

    def _alike_in_sign(self, probe: Probe, among: Mask, eligible: int, count: int) -> Positions:
        signs = np.zeros(self._signs.array.shape[1], np.uint8)
        signs[: -(-len(probe.vector) // 8)] = np.packbits(probe.vector > 0)
        distances = differing_bits(self._signs.array, signs)
        # A sample gives the distance within which about `count` rows lie.
        step = eligible // _SIGN_SAMPLE_ROWS | 1
        sample = distances[::step][among[::step]]
        if len(sample) <= count // step:
            return among.nonzero()[0]
        bar = np.partition(sample, count // step)[count // step]
        rows = ((distances <= bar) & among).nonzero()[0]
        # Where thousands of lines are alike, as in a log, they all tie at the bar.
        return rows if len(rows) <= 2 * count else rows[highest(-distances[rows], 2 * count)]
