"""CSV and its kin as people save them: any separator, a title above the header, empty rows and columns."""

import csv
from collections.abc import Callable, Iterator

from onceward.formats import limits
from onceward.formats.reading.layouts import BadQuotes, Row, find_layout, split_rows
from onceward.formats.reading.text import Record, TextFile, error_at


class Table:
    """`columns` are the header's names, made unique. Cells are text without the space around it."""

    def __init__(self, file: TextFile, separator: str | None = None) -> None:
        # The module's limit is process-wide, so it is only ever raised.
        csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_CHARACTERS))
        self.file = file
        layout = find_layout(file, separator)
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

    def _cells(self) -> Iterator[Row]:
        return split_rows(
            self.file.name,
            self.file.lines(),
            self.separator,
            quoted=self._quoted,
            strict=True,
        )


def _quotes_pair_up(file: TextFile) -> bool:
    try:
        for _ in split_rows(file.name, file.lines(), "\t", quoted=True, strict=True):
            pass
    except BadQuotes:
        return False
    return True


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
