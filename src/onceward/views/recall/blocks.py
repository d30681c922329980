"""A run of consecutive events as recall indexes it, and its stored form."""

import re
import struct
import zlib
from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from onceward.core.events import Entry
from onceward.ledger.arrays import Mask
from onceward.views.recall import english
from onceward.views.recall.own_tools import is_own_tool_use
from onceward.views.recall.passages import passages_of
from onceward.views.recall.searchable_text import labels_of
from onceward.views.recall.terms import (
    VERSION,
    bare,
    compounds_in,
    folded,
    hidden_words_in,
    term_of,
    words_in,
)

BLOCK_EVENTS = 1_024
FAMILY = "terms"
_HEADER = struct.Struct("<IIIII")
_NAME = re.compile(r"(?<=[a-z] )[A-Z][a-z]")


class Trait(IntEnum):
    """What is counted in each passage. Its value is its column in `Block.traits`."""

    WORDS = 0  # without stop words
    FIRST_PERSON = 1
    SECOND_PERSON = 2
    TIME_WORDS = 3
    NUMBERS = 4
    NAMES = 5
    QUESTIONS = 6
    OWN_TOOL_USE = 7  # 1 in the passages of such an event, which have no terms


class Block(NamedTuple):
    """The inverted index of a run of events.

    Passages are rows, numbered from 0. The rows that hold `terms[i]` are the next `sizes[i]` of `rows`.
    """

    terms: NDArray[np.int64]
    sizes: NDArray[np.int32]
    passages: NDArray[np.int32]  # of each event; an event that is gone has one, and it is empty
    rows: NDArray[np.int32]
    counts: NDArray[np.uint8]  # how often the term stands in that row
    traits: NDArray[np.uint8]

    def encode(self) -> bytes:
        narrow = len(self.traits) <= 2**16
        arrays = (
            self.terms.astype("<i8"),
            self.sizes.astype("<i4"),
            self.passages.astype("<i4"),
            self.rows.astype("<u2" if narrow else "<i4"),
            self.counts,
            self.traits,
        )
        body = b"".join(array.tobytes() for array in arrays)
        sizes = (len(self.terms), len(self.passages), len(self.rows), len(self.traits))
        return _HEADER.pack(zlib.crc32(body), *sizes) + body

    @classmethod
    def decode(cls, stored: bytes) -> "Block":
        checksum, terms, events, postings, rows = _HEADER.unpack_from(stored)
        if zlib.crc32(memoryview(stored)[_HEADER.size :]) != checksum:
            raise ValueError("the checksum of a block of terms is wrong")
        layout = (
            ("<i8", terms),
            ("<i4", terms),
            ("<i4", events),
            ("<u2" if rows <= 2**16 else "<i4", postings),
            ("u1", postings),
            ("u1", rows * len(Trait)),
        )
        arrays, offset = [], _HEADER.size
        for dtype, count in layout:
            arrays.append(np.frombuffer(stored, dtype, count, offset))
            offset += arrays[-1].nbytes
        return cls._make([*arrays[:-1], arrays[-1].reshape(rows, len(Trait))])


def without(stored: Mapping[str, bytes], first_seq: int, gone: Mask) -> dict[str, bytes]:
    """A block's segment without these events. One of another version is left out."""
    if VERSION not in stored:
        return {}
    old = Block.decode(stored[VERSION])
    is_gone = gone.repeat(old.passages)
    stays = ~is_gone
    stays[(old.passages.cumsum() - 1)[gone]] = True
    keep = ~is_gone.take(old.rows)
    sizes = np.diff(keep.cumsum()[old.sizes.cumsum() - 1], prepend=0)
    block = Block(
        old.terms[sizes > 0],
        sizes[sizes > 0],
        np.where(gone, 1, old.passages),
        (stays.cumsum() - 1).take(old.rows[keep]),
        old.counts[keep],
        (old.traits * ~is_gone[:, None])[stays],
    )
    return {VERSION: block.encode()}


def build_block(entries: Sequence[Entry], first_seq: int, last_seq: int) -> Block:
    by_seq = {entry.seq: entry for entry in entries}
    passages: list[int] = []
    words: list[str] = []
    # For each passage, how many it has of: words of its own, more words to be found by, names, questions.
    # The last says whether it is a use of the memory's own tools.
    tallies: list[tuple[int, int, int, int, int]] = []
    for seq in range(first_seq, last_seq + 1):
        entry = by_seq.get(seq)
        texts = passages_of(entry.text) if entry else [""]
        passages.append(len(texts))
        if entry and is_own_tool_use(entry):
            tallies += [(0, 0, 0, 0, 1)] * len(texts)
            continue
        labels = folded(labels_of(entry)) if entry else ""
        for text in texts:
            plain = folded(text)
            own, more = words_in(plain), compounds_in(plain) + hidden_words_in(text)
            if labels:
                more += words_in(labels) + compounds_in(labels)
                labels = ""
            words += own
            words += more
            tallies.append((len(own), len(more), len(_NAME.findall(text)), plain.count("?"), 0))
    return _invert(words, np.array(tallies), np.array(passages, np.int32))


def _invert(words: list[str], tallies: NDArray[np.int64], passages: NDArray[np.int32]) -> Block:
    code_of = {word: code for code, word in enumerate(dict.fromkeys(words))}
    vocabulary = [bare(word) for word in code_of]
    codes = np.fromiter(map(code_of.__getitem__, words), np.intp, len(words))
    row_count = len(tallies)
    rows = np.arange(row_count).repeat(tallies[:, 0] + tallies[:, 1])
    terms, term_codes = np.unique(np.array(list(map(term_of, vocabulary)), np.int64), return_inverse=True)
    cells, counts = np.unique(term_codes[codes] * row_count + rows, return_counts=True)
    own = np.tile([True, False], row_count).repeat(tallies[:, :2].ravel())
    traits = np.column_stack([_word_traits(vocabulary, codes[own], rows[own], row_count), tallies[:, 2:]])
    return Block(
        terms,
        np.bincount(cells // row_count, minlength=len(terms)).astype(np.int32),
        passages,
        (cells % row_count).astype(np.int32),
        counts.clip(max=255).astype(np.uint8),
        traits.clip(max=255).astype(np.uint8),
    )


def _word_traits(
    vocabulary: list[str], codes: NDArray[np.intp], rows: NDArray[np.intp], row_count: int
) -> NDArray[np.intp]:
    tests = (
        lambda word: word not in english.STOP_WORDS,
        english.FIRST_PERSON.__contains__,
        english.SECOND_PERSON.__contains__,
        english.TIME_WORDS.__contains__,
        lambda word: word[0].isdigit(),
    )
    passing = (np.fromiter(map(test, vocabulary), bool, len(vocabulary)) for test in tests)
    return np.column_stack([np.bincount(rows[mask[codes]], minlength=row_count) for mask in passing])
