"""The fast paths give what the plain ones give."""

import numpy as np
import pytest

import onceward
from onceward.views.recall import kernels, vector_index
from tests.support.embedders import ids


@pytest.mark.parametrize("dimensions", [1, 100, 384, 3072])
def test_numpy_gives_the_same_numbers_as_simsimd(monkeypatch, dimensions):
    chance = np.random.default_rng(dimensions)
    vectors = chance.integers(-127, 128, (50, dimensions), np.int8)
    assert kernels.simsimd
    fast = kernels.dots(vectors, vectors[0])

    monkeypatch.setattr(kernels, "simsimd", None)

    assert np.array_equal(kernels.dots(vectors, vectors[0]), fast)


@pytest.mark.parametrize("size", [5, 1000, 50_000])
@pytest.mark.parametrize("levels", [1, 7, 10**6])
def test_highest_agrees_with_a_sort(size, levels):
    scores = np.random.default_rng(size).integers(0, levels, size).astype(np.float32)

    assert kernels.highest(scores, 64).tolist() == sorted(scores.argsort(kind="stable")[-64:])


class Topics:
    """The text "n" is a point near one of 50 topics."""

    name, dimensions = "topics", 384

    def __init__(self):
        chance = np.random.default_rng(0)
        self._points = np.tile(chance.standard_normal((50, 384)), (61, 1)) + chance.standard_normal(
            (3050, 384)
        )

    def embed(self, texts, *, purpose):
        return self._points[[int(text) for text in texts]]


@pytest.mark.parametrize("where", [{}, {"kind": "odd"}, {"after_seq": 2900}], ids=["all", "half", "few"])
def test_the_shortlist_by_signs_keeps_the_hits_of_a_full_scan(sqlite_url, monkeypatch, where):
    with onceward.open(sqlite_url, embedder=Topics()) as store:
        memory = store.memory("m")
        memory.extend({"text": str(n), "kind": "odd" if n // 50 % 2 else "even"} for n in range(3000))
        memory.index()
        full = [ids(memory.recall(str(query), **where)) for query in range(3000, 3020)]

        monkeypatch.setattr(vector_index, "FULL_SCAN_ROWS", 100)
        monkeypatch.setattr(vector_index, "_SHORTLIST_ROWS", 100)

        assert all(full)
        assert [ids(memory.recall(str(query), **where)) for query in range(3000, 3020)] == full
