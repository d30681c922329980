"""CSV and its kin as people save them: any separator, a title above the header, empty rows and columns."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from onceward.formats import limits
from onceward.formats.reading.text import Record, TextFile, Unrecognised, error_at

_SEPARATORS = ",\t;|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*\n', re.IGNORECASE)
# A number, or text with a date or a time of day in it: no name of a column.
_VALUE = re.compile(r"[-+]?[\d.,]+$|.*?(\d:\d\d|\d[-/.]\d\d?[-/.]\d)")
_SAMPLE_ROWS = 200
_TITLE_ROWS = 30

_Row = tuple[int, list[str]]


class _Layout(NamedTuple):
    """The fields are in the order in which layouts are preferred."""

    regular: float
    width: int
    separator: str
    header_line: int
    header: list[str]


class Table:
    """`columns` are the header's names, made unique. Cells are text without the space around it."""

    def __init__(self, file: TextFile, separator: str | None = None) -> None:
        # The module's limit is process-wide, so it is only ever raised.
        csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_CHARACTERS))
        self.file = file
        declared = _SEPARATOR_LINE.match(file.head)
        layout = _best_layout(file, declared[1] if declared else separator or _SEPARATORS, bool(declared))
        self.separator, self._header_line, self._header = layout[2:]
        if len(self._header) > limits.COLUMNS:
            message = f"there are more than {limits.COLUMNS:,} columns, which is the limit"
            raise error_at(file.name, self._header_line, message)
        self.columns = _unique(self._header)
        # Many programs that write tabs never quote, so there a quote can be just a character.
        self._quoted = self.separator != "\t" or _quotes_pair_up(file)

    def rows(self, on_skipped: Callable[[str, int], None] = lambda cause, line: None) -> Iterator[Record]:
        """Each row as a dict of every column. `on_skipped` hears of other lines that are not empty."""
        width, named = len(self.columns), len(_trimmed(self._header))
        for line, cells in self._cells():
            if line < self._header_line:
                on_skipped("title", line)
            elif cells == self._header:
                if line > self._header_line:
                    on_skipped("repeated-header", line)
            elif len(cells) == width:
                yield Record(self.file.name, line, dict(zip(self.columns, cells, strict=True)))
            elif len(cells) >= named and not any(cells[width:]):
                yield Record(
                    self.file.name, line, dict(zip(self.columns, cells + [""] * width, strict=False))
                )
            elif cells[0].startswith("#"):
                on_skipped("comment", line)
            else:
                hint = f"; a cell that holds {self.separator!r} needs quotes" if len(cells) > width else ""
                message = f"the header has {named} columns, but this row has {len(cells)}{hint}"
                raise error_at(self.file.name, line, message)

    def _cells(self) -> Iterator[_Row]:
        return _split(self.file.name, self.file.lines(), self.separator, quoted=self._quoted, strict=True)


def _split(name: str, lines: Iterable[str], separator: str, *, quoted: bool, strict: bool) -> Iterator[_Row]:
    reader = csv.reader(
        lines,
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=strict,
    )
    line = 1
    try:
        for row in reader:
            cells = list(map(str.strip, row))
            if any(cells) and cells != ["\x1a"]:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        message = f"a quoted cell is not closed where it should be, or a quote in it is not doubled ({error})"
        raise error_at(name, line, message) from None


def _quotes_pair_up(file: TextFile) -> bool:
    try:
        for _ in csv.reader(file.lines(), delimiter="\t", strict=True):
            pass
    except csv.Error:
        return False
    return True


def _best_layout(file: TextFile, separators: str, declared: bool) -> _Layout:
    samples = {}
    for separator in separators:
        split = _split(file.name, io.StringIO(file.head), separator, quoted=True, strict=False)
        samples[separator] = list(islice(split, declared, _SAMPLE_ROWS))
    if not all(samples.values()):
        raise Unrecognised(f"{file.name} has no header and no rows")
    layouts = [layout for separator, rows in samples.items() if (layout := _layout(separator, rows))]
    if layouts:
        return max(layouts, key=lambda layout: layout[:2])
    # One column, unless some separator splits most rows: then it is the header that is missing.
    separator, rows = next(iter(samples.items()))
    line, first = rows[0]
    is_split = any(sum(len(row) > 1 for _, row in rows) > len(rows) / 2 for rows in samples.values())
    if len(first) == 1 and not is_split and not _VALUE.match(first[0]):
        return _Layout(1, 1, separator, line, first)
    raise Unrecognised(f"{file.name} has no header: a table needs a row that names each of its columns")


def _layout(separator: str, rows: list[_Row]) -> _Layout | None:
    """The header is the first row that names about as many columns as the rows below it fill."""
    for index, (line, cells) in enumerate(rows[:_TITLE_ROWS]):
        names = list(filter(None, cells))
        below = [row for _, row in rows[index + 1 :]]
        if len(names) < 2 or len(names) < _usual_fill(below) - (not cells[0]):
            continue
        fitting = sum(len(_trimmed(cells)) <= len(row) and not any(row[len(cells) :]) for row in below)
        if _holds_values(cells):
            if fitting > len(below) / 2 and not any(_names_only(row, len(names)) for row in below[:5]):
                return None
        elif fitting >= len(below) / 2 or not _next_is_header(below, len(names)):
            return _Layout(round((fitting + 1) / (len(below) + 1), 1), len(names), separator, line, cells)
    return None


def _holds_values(cells: list[str]) -> bool:
    # Years and other numbers can name columns, but not the first, and not most of them beside a date.
    values = [bool(_VALUE.match(cell[:200])) for cell in cells if cell]
    return values[0] or any(values[:3]) or sum(values) > len(values) / 2


def _names_only(cells: list[str], at_least: int) -> bool:
    return sum(map(bool, cells)) >= max(2, at_least) and not any(_VALUE.match(cell[:200]) for cell in cells)


def _next_is_header(below: list[list[str]], at_least: int) -> bool:
    return any(_names_only(row, at_least) for row in below[:5])


def _usual_fill(rows: list[list[str]]) -> int:
    """How many cells most rows fill, where a header among them shows that a row above it is a title."""
    fills = Counter(sum(map(bool, row)) for row in rows)
    usual = max(fills, key=lambda fill: (fills[fill], fill), default=0)
    return usual if _next_is_header(rows, usual - 1) else 0


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max(index for index, cell in enumerate(cells) if cell) + 1]


def _unique(header: list[str]) -> tuple[str, ...]:
    names: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        name = " ".join(cell.split()) or f"column_{number}"
        while name in names:
            name = f"{name}_{number}"
        names[name] = None
    return tuple(names)
