"""The array work that recall's speed rests on. simsimd and numpy give the same numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from onceward.ledger.arrays import Positions

try:
    import simsimd
except ImportError:
    simsimd = None  # type: ignore[assignment]

Scores = NDArray[np.float32]
_SAMPLE = 2_048


def dots(matrix: NDArray[np.int8], vector: NDArray[np.int8]) -> Scores:
    """Each row's dot product with the vector."""
    if simsimd and len(matrix):
        return np.asarray(simsimd.cdist(matrix, vector[None], "dot", out_dtype="float32")).ravel()
    return np.asarray(np.einsum("ij,j->i", matrix, vector, dtype=np.int32), np.float32)


def highest(scores: NDArray[Any], count: int) -> Positions:
    """Returns the positions of the `count` highest scores, ascending. Among equals the last are taken."""
    if len(scores) <= count:
        return np.arange(len(scores))
    if len(scores) > 4 * _SAMPLE and len(scores) > 16 * count:
        # A sample gives a bar that a few more than `count` pass, which is far cheaper than partitioning all.
        step = len(scores) // _SAMPLE | 1
        passing = (scores >= _nth_highest(scores[::step], 2 * count // step + 8)).nonzero()[0]
        if len(passing) >= count:
            return np.asarray(passing[_highest(scores[passing], count)])
    return _highest(scores, count)


def _highest(scores: NDArray[Any], count: int) -> Positions:
    bar = _nth_highest(scores, count)
    chosen: Positions = (scores >= bar).nonzero()[0]
    if extra := len(chosen) - count:
        chosen[(scores[chosen] == bar).nonzero()[0][:extra]] = -1
        return chosen[chosen >= 0]
    return chosen


def _nth_highest(scores: NDArray[Any], rank: int) -> Any:
    ordered = scores.copy()
    ordered.partition(-rank)
    return ordered[-rank]


def among(values: NDArray[Any], ascending: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether each value is in an ascending array."""
    if not len(ascending):
        return np.zeros(len(values), bool)
    return np.asarray(ascending.take(ascending.searchsorted(values), mode="clip") == values)


def share_of_best(scores: Scores, best: float) -> Scores:
    """Scores between 0 and 1, where `best` is 1."""
    shares = np.maximum(scores, 0)
    shares *= 1 / max(float(best), 1e-6)
    return np.minimum(shares, 1, out=shares)
