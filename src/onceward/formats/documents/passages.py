"""Cuts a document into passages: at every heading, and within a long section where its own words say.

A cut that depended on the length of all that came before would move with every edit, and each passage after
it would be embedded again. So of the best places in reach, the one whose next words have the lowest hash is
taken. Two versions of a text soon agree on such a place, and from there on their passages are the same.
"""

import re
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from onceward.formats.documents.document import PARAGRAPH, Block

# Recall gives a text of up to this length one vector, and returns it whole.
LONGEST_CHARACTERS = 640
_SHORTEST_CHARACTERS = 200
_SHORTEST_TAIL_CHARACTERS = 80
_LONGEST_ROW_CHARACTERS = 4_000
_LONGEST_HEADER_CHARACTERS = 1_000
_HASHED_CHARACTERS = 48
_HEADINGS_CITED = 6
# From the best place to cut to the worst.
_BOUNDARIES = tuple(
    map(
        re.compile,
        (
            r"\n\n",
            r"(?<=[.!?:|])\n|\n(?=[-*+•] |\d+[.)] )",
            r"(?<![. ])[.!?][\"”)]?\s|[。！？।]",
            r"\n",
            r"[;,] |[，、]",
            " ",
        ),
    )
)
_ROW_END = re.compile(r"\n|\Z")


class Passage(NamedTuple):
    """A piece of a document.

    `heading` joins those that it stands under. It has a `last_page` if it runs on to another page.
    """

    text: str
    heading: str
    page: int | None
    last_page: int | None


def passages_in(blocks: Sequence[Block]) -> Iterator[Passage]:
    """A heading opens its section's first passage. One with only subheadings is in their `heading`."""
    starts = [place for place, block in enumerate(blocks) if block.level or not place]
    above: list[Block] = []
    for start, end in pairwise([*starts, len(blocks)]):
        if (first := blocks[start]).level:
            above = [*(heading for heading in above if heading.level < first.level), first]
            only_leads_on = end == start + 1 < len(blocks) and blocks[end].level > first.level
            if only_leads_on and len(above) < _HEADINGS_CITED:
                continue
        heading = " > ".join(block.text for block in above[:-1][: _HEADINGS_CITED - 1] + above[-1:])
        yield from _Section(blocks[start:end]).passages(heading)


class _Section:
    def __init__(self, blocks: Sequence[Block]) -> None:
        parts = [block.joint + block.text if place else block.text for place, block in enumerate(blocks)]
        self._blocks = blocks
        self._text = "".join(parts)
        self._ends = list(accumulate(map(len, parts)))
        # A passage runs on to another page only within a paragraph, or after its heading.
        self._page_breaks = [
            end
            for end, (block, following) in zip(self._ends, pairwise(blocks), strict=False)
            if block.page != following.page and following.joint == PARAGRAPH and not block.level
        ]

    def passages(self, heading: str) -> Iterator[Passage]:
        for start, end in pairwise(sorted({0, *self._cuts(), *self._page_breaks})):
            piece = self._text[start:end]
            if text := piece.strip():
                first = end - len(piece.lstrip())
                page, last_page = self._block_at(first).page, self._block_at(first + len(text) - 1).page
                header = self._header_above(first)
                text = f"{header}\n{text}" if header else text
                yield Passage(text, heading, page, None if last_page == page else last_page)

    def _block_at(self, position: int) -> Block:
        return self._blocks[bisect_right(self._ends, position)]

    def _header_above(self, position: int) -> str:
        """The header of the table in whose later rows this position lies."""
        place = bisect_right(self._ends, position)
        block = self._blocks[place]
        is_below = position >= self._ends[place] - len(block.text) + len(block.header)
        return block.header if is_below and len(block.header) <= _LONGEST_HEADER_CHARACTERS else ""

    def _cuts(self) -> Iterator[int]:
        start = 0
        while start < len(self._text):
            yield (start := self._cut_after(start))

    def _cut_after(self, start: int) -> int:
        text, header = self._text, self._header_above(start)
        room = max(LONGEST_CHARACTERS - len(header) - bool(header), 2 * _SHORTEST_CHARACTERS)
        if len(text) - start <= room:
            return len(text)
        earliest = start + _SHORTEST_CHARACTERS
        latest = min(start + room, len(text) - _SHORTEST_TAIL_CHARACTERS)
        in_table = bool(self._blocks[bisect_left(self._ends, latest)].header)
        for boundary in (_BOUNDARIES[0], _BOUNDARIES[3]) if in_table else _BOUNDARIES:
            if places := [found.end() for found in boundary.finditer(text, earliest, latest)]:
                return min(reversed(places), key=self._hash_at)
        if in_table and (row_end := _ROW_END.search(text, latest, latest + _LONGEST_ROW_CHARACTERS)):
            return row_end.end()
        return latest

    def _hash_at(self, position: int) -> int:
        return zlib.crc32(" ".join(self._text[position : position + _HASHED_CHARACTERS].split()).encode())
