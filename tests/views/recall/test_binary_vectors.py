"""Counting in planes of bits gives what counting row by row gives."""

import numpy as np
import pytest

from onceward.ledger.arrays import Gaps
from onceward.views.recall import binary_vectors
from onceward.views.recall.binary_vectors import BinaryVectors, most_voted


def planes_of(bits):
    padded = np.pad(bits, ((0, 0), (0, -bits.shape[1] % 64)))
    return np.packbits(padded, axis=1, bitorder="little").view(np.uint64)


def numbers_of(planes):
    return 2 ** np.arange(len(planes)) @ np.unpackbits(planes.view(np.uint8), axis=1, bitorder="little")


def votes_of(vectors, probe):
    made = BinaryVectors(vectors.shape[1])
    made.catch_up(vectors, Gaps())
    return made.votes(probe)


@pytest.mark.parametrize("words_a_stack", [1, 4, 8, 16_384])
@pytest.mark.parametrize(("dimensions", "twos", "ones"), [(256, 24, 64), (384, 32, 96), (3072, 256, 768)])
def test_planes_add_up(monkeypatch, words_a_stack, dimensions, twos, ones):
    monkeypatch.setattr(binary_vectors, "_WORDS_A_STACK", words_a_stack)
    chance = np.random.default_rng(dimensions)
    probe = chance.integers(-127, 128, dimensions).astype(np.int8)
    agrees = chance.random((dimensions, 128)) < np.linspace(0, 1, 128)
    made = BinaryVectors(dimensions)
    made._planes, made._fresh = planes_of(agrees ^ (probe < 0)[:, None]), 128

    total = numbers_of(made.votes(probe))

    by_weight = agrees[np.argsort(-np.abs(probe), kind="stable")]
    assert (
        total.tolist()
        == (2 * by_weight[:twos].sum(axis=0) + by_weight[twos : twos + ones].sum(axis=0)).tolist()
    )


@pytest.mark.parametrize("levels", [1, 3, 200])
def test_the_most_voted_rows_have_no_better_row_left_out(levels):
    chance = np.random.default_rng(levels)
    votes, among = chance.integers(0, levels, 5003), chance.random(5003) < 0.7

    rows = most_voted(planes_of(votes >> np.arange(8)[:, None] & 1), among, 100)

    assert rows.tolist() == sorted(set(rows.tolist()))
    assert among[rows].all()
    assert 100 <= len(rows) < 2 * 100 + 64
    among[rows] = False
    assert votes[rows].min() >= votes[among].max()


@pytest.mark.parametrize("dimensions", [260, 384])
def test_signs_do_not_depend_on_the_order_of_arrival(dimensions):
    vectors = np.random.default_rng(0).integers(-90, 128, (2501, dimensions), np.int8)
    arrived, grown = np.zeros_like(vectors), BinaryVectors(dimensions)

    for start, end, size in [
        (0, 0, 70),
        (500, 900, 900),
        (900, 2101, 2101),
        (0, 500, 2101),
        (2101, 2501, 2501),
    ]:
        arrived[start:end] = vectors[start:end]
        grown.stale_from(start)
        grown.catch_up(arrived[:size], Gaps())

    assert np.array_equal(grown.votes(vectors[9]), votes_of(vectors, vectors[9]))
    assert numbers_of(grown.votes(vectors[2500])).argmax() == 2500


def test_vectors_that_all_point_much_the_same_way_are_told_apart():
    chance = np.random.default_rng(0)
    vectors = (chance.choice([-60, 60], 384) + chance.normal(0, 12, (4000, 384))).astype(np.int8)
    vectors[:, :192] //= 2

    for row in range(0, 4000, 400):
        assert row in most_voted(votes_of(vectors, vectors[row]), np.ones(4000, bool), 200)
