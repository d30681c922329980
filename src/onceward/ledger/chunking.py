"""Cuts a long value where its content says, so that a value which has grown or changed shares most chunks."""

import hashlib
from collections.abc import Iterator

import numpy as np

_WINDOW = 32
_SHORTEST, _LONGEST = 1_024, 16_384
_ONE_IN = 2_048
_NOISE = np.frombuffer(hashlib.shake_128(b"chunks").digest(512), "<u2")


def chunks_of(body: bytes) -> Iterator[bytes]:
    """A chunk ends where a hash of the last few bytes is round, and never within a character."""
    octets = np.frombuffer(body, np.uint8)
    sums = np.cumsum(_NOISE[octets], dtype=np.uint16)
    is_round = (sums[_WINDOW:] - sums[:-_WINDOW]) % _ONE_IN == 0
    ends = np.flatnonzero(is_round) + _WINDOW
    start = 0
    while start < len(body):
        place = int(np.searchsorted(ends, start + _SHORTEST))
        end = min(int(ends[place]) if place < len(ends) else len(body), start + _LONGEST)
        limit = min(end + 3, len(body))
        while end < limit and body[end] & 0xC0 == 0x80:
            end += 1
        yield body[start:end]
        start = end
