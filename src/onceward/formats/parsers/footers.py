"""Finds the notes below a table's last row, such as its source or a closing balance."""

import re
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import pairwise, starmap

from onceward.formats.parsers.layouts import SAMPLE_ROWS, Row

_MOST_NOTES = 20
_LABEL = re.compile(r"[*†(©`]|[^\W\d][\w ]{0,40}:(\s|$)")
_WORDS_OF_A_SENTENCE = 4


def could_be_note(cells: Sequence[str], width: int) -> bool:
    """Whether it fills only a cell or two, and starts with words."""
    filled = list(filter(None, cells))
    return 0 < len(filled) < min(3, width) and not filled[0][0].isdigit()


def footer_line(rows: Iterable[Row], width: int) -> int | None:
    """The line on which the notes start, given the rows below the header.

    A last row with few cells may be data, so the first note must also read as one, and be unlike the rows.
    """
    body, ending = list(deque(rows, SAMPLE_ROWS)), deque[Row]()
    while body and could_be_note(body[-1][1], width):
        ending.appendleft(body.pop())
    if not body or len(ending) > _MOST_NOTES:
        return None
    has_sparse_rows = any(could_be_note(cells, width) for _, cells in body)
    has_gaps = any(starmap(_is_set_apart, pairwise(body)))
    start = 0
    for above, (line, cells) in pairwise([body[-1], *ending]):
        place, text = next((place, cell) for place, cell in enumerate(cells) if cell)
        column = [row[place] for _, row in body if row[place:]]
        is_label = _LABEL.match(text) and not any(map(_LABEL.match, column))
        is_sentence = _words(text) >= max(_WORDS_OF_A_SENTENCE, 2 * max(map(_words, column), default=0))
        is_apart = _is_set_apart(above, (line, cells))
        if len(cells) < width:
            if is_label or is_sentence or is_apart:
                return line
        elif not has_sparse_rows:
            # Words that start further right carry on those of the row above.
            start = start if start and place and not is_apart else line
            if is_label or is_sentence or (is_apart and not has_gaps):
                return start
    return None


def _is_set_apart(above: Row, row: Row) -> bool:
    """Whether an empty row lies between them."""
    return row[0] > above[0] + "".join(above[1]).count("\n") + 1


def _words(text: str) -> int:
    return len(text.split())
