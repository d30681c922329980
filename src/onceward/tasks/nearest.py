"""Finding the earlier tasks nearest to one, by the cosine of their inputs' vectors."""

from collections.abc import Sequence, Set
from os import PathLike
from pathlib import Path

import numpy as np

from onceward.core.errors import InvalidInput
from onceward.core.values import digest, load_json
from onceward.formats.parsers import Record, read_records
from onceward.ledger.arrays import Growing
from onceward.models.embedding import Embedder, Vectors, normalized, unit_vectors
from onceward.playbook.text_checks import fingerprint
from onceward.tasks.journal import Row
from onceward.tasks.task import Task


class Neighbours:
    """Finds the earlier tasks nearest to one.

    `origin` says where the vectors come from: an embedder, or an `input,tokens,embedding` file.
    """

    def __init__(self, embedder: Embedder | None, file: str | PathLike[str] | None = None) -> None:
        self._embedder = None if file else embedder
        self._vectors = _read_vectors(file) if file else {}
        self._among: Sequence[Row] = ()
        self._matrix: Growing | None = None
        if file:
            content = digest({key: vector.tolist() for key, vector in self._vectors.items()})
            self.origin = f"file {Path(file).name}, sha256:{content[:12]}"
        elif embedder:
            self.origin = f"model {embedder.name}"
        else:
            raise InvalidInput("retrieval needs an embedder or a file of embeddings, and has neither")

    def check_covers(self, tasks: Sequence[Task]) -> None:
        lacking = [] if self._embedder else [task for task in tasks if task.fingerprint not in self._vectors]
        if lacking:
            raise InvalidInput(
                f"the embeddings file lacks {len(lacking):,} of the tasks, first {lacking[0].input[:60]!r}"
            )

    def nearest(self, task: Task, among: Sequence[Row], withheld: Set[int], k: int) -> list[int]:
        """Places in `among`, the nearest first. If it is the last call's list, it must only have grown."""
        if len(among) == len(withheld):
            return []
        if among is not self._among:
            self._among, self._matrix = among, None
        added = [row.task for row in among[len(self._matrix or ()) :]]
        new = {x.fingerprint: x.input for x in (*added, task) if x.fingerprint not in self._vectors}
        if new and self._embedder:
            self._vectors.update(
                zip(new, unit_vectors(self._embedder, list(new.values()), "document"), strict=True)
            )
        vector = self._vectors[task.fingerprint]
        self._matrix = self._matrix or Growing(np.float32, len(vector))
        for each in added:
            self._matrix.append(self._vectors[each.fingerprint])
        order = np.argsort(-np.vecdot(self._matrix.array, vector), kind="stable")[: k + len(withheld)]
        return [place for place in order.tolist() if place not in withheld][:k]


def _read_vectors(file: str | PathLike[str]) -> dict[str, Vectors]:
    vectors: dict[str, Vectors] = {}
    for record in read_records(file):
        fields = {key.casefold(): value for key, value in record.value.items()}
        if "input" not in fields or "embedding" not in fields:
            raise record.error("a file of embeddings needs the columns input and embedding")
        vector = _vector(record, fields["embedding"])
        if (size := len(next(iter(vectors.values()), vector))) != len(vector):
            raise record.error(f"this embedding has {len(vector)} numbers, and the first has {size}")
        vectors[fingerprint(str(fields["input"]))] = vector
    return vectors


def _vector(record: Record, cell: object) -> Vectors:
    problem = record.error("an embedding must be a list of numbers, such as [0.1, -0.2]")
    try:
        vector = np.asarray(load_json(cell) if isinstance(cell, str) else cell, np.float32)
    except (ValueError, TypeError):
        raise problem from None
    if vector.ndim != 1 or not vector.size or not np.isfinite(vector).all():
        raise problem
    unit: Vectors = normalized(vector[None])[0]
    return unit
