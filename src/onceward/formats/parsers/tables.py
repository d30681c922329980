"""Tables as people save them: any separator, a title above the header, empty rows and columns."""

import csv
import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress, groupby
from typing import NamedTuple, TextIO

from onceward.formats import limits
from onceward.formats.parsers.footers import could_be_note, footer_line
from onceward.formats.parsers.layouts import BadQuotes, Layout, Row, find_layout, split_rows
from onceward.formats.parsers.text import Record, TextFile, error_at, lines_of

OnSkipped = Callable[[str, int], None]
_BLOCK_CHARACTERS = 2**17
_SPARE_SEPARATOR = "\x1f"


class Block(NamedTuple):
    """Some rows of a table, column by column, and the line on which each starts."""

    file: str
    lines: Sequence[int]
    cells: dict[str, list[str]]

    def record(self, index: int) -> Record:
        return Record(
            self.file, self.lines[index], {name: cells[index] for name, cells in self.cells.items()}
        )

    def only(self, kept: Sequence[bool]) -> "Block":
        cells = {name: list(compress(cells, kept)) for name, cells in self.cells.items()}
        return Block(self.file, list(compress(self.lines, kept)), cells)


class Grid(ABC):
    """Rows of cells under a header.

    `columns` are the header's names, made unique. Cells are text without the space around it.
    """

    def __init__(self, name: str, layout: Layout) -> None:
        self.name = name
        self.regular, _, self.separator, self.header_line, self.header, self.above = layout
        if len(self.header) > limits.COLUMNS:
            message = f"there are more than {limits.COLUMNS:,} columns, which is the limit"
            raise error_at(name, self.header_line, message)
        self.columns = _unique(self.header)
        # The columns whose numbers the file holds as numbers, so that their mark is in no doubt.
        self.with_decimal_point: set[str] = set()
        self._named = max((n for n, cell in enumerate(self.header, 1) if cell), default=len(self.columns))

    @abstractmethod
    def _rows(self) -> Iterator[Row]: ...

    @abstractmethod
    def _blocks(self, on_skipped: OnSkipped) -> Iterator[Block]: ...

    def blocks(self, on_skipped: OnSkipped = lambda cause, line: None) -> Iterator[Block]:
        """Yields the rows in blocks.

        `on_skipped` hears of every line that is neither a row, the header nor empty.
        """
        return (block for block in self._blocks(on_skipped) if block.lines)

    def rows(self, on_skipped: OnSkipped = lambda cause, line: None) -> Iterator[Record]:
        """Each row as a dict of every column."""
        for block in self.blocks(on_skipped):
            yield from map(block.record, range(len(block.lines)))

    def runs(self) -> list[tuple[str, ...]]:
        """The columns that stand side by side under one name."""
        pairs = zip(self.header, self.columns, strict=True)
        runs = [tuple(column for _, column in run) for name, run in groupby(pairs, lambda p: p[0]) if name]
        return [run for run in runs if run[1:]]

    def _is_footer(self, line: int, cells: Sequence[str]) -> bool:
        return could_be_note(cells, self._named) and line >= (self._footer_line or line + 1)

    @cached_property
    def _footer_line(self) -> int | None:
        """The line at which the notes below the table start.

        It takes a pass of its own, so it is read late.
        """
        return footer_line((row for row in self._rows() if row[0] > self.header_line), self._named)

    def _block(self, rows: Iterable[Row], on_skipped: OnSkipped) -> Block:
        width = len(self.columns)
        lines, kept = [], []
        for line, cells in rows:
            if line < self.header_line:
                on_skipped("title", line)
            elif cells == self.header:
                if line > self.header_line:
                    on_skipped("repeated-header", line)
            elif self._is_footer(line, cells):
                on_skipped("footer", line)
            elif len(cells) >= self._named and not any(cells[width:]):
                lines.append(line)
                kept.append(cells if len(cells) == width else (cells + [""] * width)[:width])
            elif cells[0].startswith("#"):
                on_skipped("comment", line)
            else:
                hint = f"; a cell that holds {self.separator!r} needs quotes" if len(cells) > width else ""
                raise error_at(
                    self.name,
                    line,
                    f"the header has {self._named} columns, but this row has {len(cells)}{hint}. "
                    f"If line {self.header_line} is not the header, give --header LINE",
                )
        columns = map(list, zip(*kept, strict=True))
        return Block(self.name, lines, dict(zip(self.columns, columns, strict=bool(kept))))


class Table(Grid):
    """CSV and its kin. `header_line` is found unless it is given; 0 says that there is no header."""

    def __init__(self, file: TextFile, separator: str | None = None, header_line: int | None = None) -> None:
        # The module's limit is process-wide, so it is only ever raised.
        csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_CHARACTERS))
        super().__init__(file.name, find_layout(file, separator, header_line))
        self.file = file
        # Many programs that write tabs never quote, so there a quote can be just a character.
        self._quoted = self.separator != "\t" or _quotes_pair_up(file)

    def _rows(self) -> Iterator[Row]:
        return split_rows(self.name, self.file.lines(), self.separator, quoted=self._quoted, strict=True)

    def _blocks(self, on_skipped: OnSkipped) -> Iterator[Block]:
        with self.file.open() as stream:
            line = 1
            while text := self._next_lines(stream, line):
                if block := self._regular_block(text, line):
                    line += len(block.lines)
                else:
                    rows, line = self._rows_from(text, stream, line)
                    block = self._block(rows, on_skipped)
                yield block

    def _next_lines(self, stream: TextIO, line: int) -> str:
        start = stream.read(_BLOCK_CHARACTERS) if line > self.header_line else ""
        return start + stream.readline(limits.RECORD_CHARACTERS + 1)

    def _regular_block(self, text: str, line: int) -> Block | None:
        """Splits the lines all at once, if each is a whole row. That is several times as fast."""
        too_long = len(text) > min(limits.RECORD_CHARACTERS, limits.RECORD_PARTS)
        if line <= self.header_line or too_long or "\ufeff" in text or "\x1a" in text:
            return None
        if not (columns := self._columns_in(text.removesuffix("\n"))):
            return None
        may_repeat_header = all(name in column for name, column in zip(self.header, columns, strict=True))
        if may_repeat_header or not any(map(all, columns)):
            rows_at = list(zip(*columns, strict=True))
            if tuple(self.header) in rows_at or not all(map(any, rows_at)):
                return None
        lines = range(line, line + len(columns[0]))
        if self._is_footer(lines[-1], [column[-1] for column in columns]):
            return None
        return Block(self.name, lines, dict(zip(self.columns, columns, strict=True)))

    def _columns_in(self, text: str) -> list[list[str]] | None:
        """Splits plain lines into columns, or returns None unless each has as many cells as the header."""
        width, separator = len(self.columns), self.separator
        if self._quoted and '"' in text:
            if not (unquoted := _without_quotes(text, separator)):
                return self._parsed_columns(text.split("\n"))
            text, separator = unquoted, _SPARE_SEPARATOR
        # Each line's end becomes a cell of its own, so one split gives the cells and shows that they line up.
        marked = text.replace("\n", f"{separator}\n{separator}")
        cells, ends = marked.split(separator), (len(marked) - len(text)) // 2
        if len(cells) != ends * (width + 1) + width or cells[width :: width + 1].count("\n") != ends:
            return None
        return [list(map(str.strip, cells[index :: width + 1])) for index in range(width)]

    def _parsed_columns(self, lines: list[str]) -> list[list[str]] | None:
        try:
            rows = list(csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True))
        except csv.Error:
            return None
        if len(rows) < len(lines) or set(map(len, rows)) != {len(self.columns)}:
            return None
        return [list(map(str.strip, column)) for column in zip(*rows, strict=True)]

    def _rows_from(self, text: str, rest: TextIO, first_line: int) -> tuple[list[Row], int]:
        """The rows that start in `text`, though the last may run on in `rest`, and the line after them."""
        line, end = first_line, first_line + text.removesuffix("\n").count("\n")

        def counted() -> Iterator[str]:
            nonlocal line
            for part in (io.StringIO(text), rest):
                for one in lines_of(part, self.name, line):
                    line += 1
                    yield one

        rows = []
        for row in split_rows(
            self.name, counted(), self.separator, quoted=self._quoted, strict=True, first_line=first_line
        ):
            rows.append(row)
            if line > end:
                break
        return rows, line


def _without_quotes(text: str, separator: str) -> str | None:
    """The same cells parted by the spare separator, if all quotes stand around whole cells of one line."""
    parts = text.split('"')
    if len(parts) % 2 == 0 or "\0" in text or _SPARE_SEPARATOR in text or "\n" in "".join(parts[1::2]):
        return None
    outside = "\0".join(parts[::2])
    bounded = f"\n{outside}\n".replace("\n", separator)
    if not bounded.count(f"{separator}\0") == bounded.count(f"\0{separator}") == len(parts) // 2:
        return None
    parts[::2] = outside.replace(separator, _SPARE_SEPARATOR).split("\0")
    return "".join(parts)


def _quotes_pair_up(file: TextFile) -> bool:
    with file.open() as stream:
        if not any('"' in text for text in iter(lambda: stream.read(_BLOCK_CHARACTERS), "")):
            return True
    try:
        for _ in split_rows(file.name, file.lines(), "\t", quoted=True, strict=True):
            pass
    except BadQuotes:
        return False
    return True


def _unique(header: list[str]) -> tuple[str, ...]:
    names: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        name = " ".join(cell.split()) or f"column_{number}"
        while name in names:
            name = f"{name}_{number}"
        names[name] = None
    return tuple(names)
