"""An xlsx workbook, decoded by openpyxl. Each sheet is a table of its cells as text."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime, time, timedelta
from itertools import islice, repeat
from pathlib import Path
from typing import Any

import orjson

from onceward.core.errors import Error, InvalidInput
from onceward.core.results import Note
from onceward.formats import limits
from onceward.formats.parsers.converted import XLSX, Converted, check_decoded_size, converted
from onceward.formats.parsers.layouts import SAMPLE_ROWS, Row, choose_layout
from onceward.formats.parsers.sources import Source, check_expansion, seekable_copy
from onceward.formats.parsers.tables import Block, Grid, OnSkipped
from onceward.formats.parsers.text import TextFile, error_at

_CELLS_A_BLOCK = 2**13
_CHARACTERS_A_BLOCK = 2**20
_MAY_PART_THOUSANDS = re.compile(r"\d[.,]\d{3}(?!\d)")
_FORMULA = re.compile(rb"<(\w+:)?f[ >]")
_TO_BE_CALCULATED = re.compile(rb'fullCalcOnLoad="(1|true)"')


class Sheet(Grid):
    """A workbook's sheet as a table. Its lines are the sheet's row numbers."""

    def __init__(self, file: TextFile, source: Converted, header_line: int | None) -> None:
        self._file, self._width = file, source.width
        sample = list(islice(self._rows(), SAMPLE_ROWS + (header_line or 0)))
        super().__init__(file.name, choose_layout(file.name, {"": sample}, header_line))
        self.with_decimal_point = {
            column for place, column in enumerate(self.columns) if place not in source.numbers_as_text
        }

    def _rows(self) -> Iterator[Row]:
        for cells, number in map(orjson.loads, self._file.lines()):
            yield number, cells + [""] * (self._width - len(cells))

    def _blocks(self, on_skipped: OnSkipped) -> Iterator[Block]:
        rows, characters = [], 0
        for row in self._rows():
            rows.append(row)
            characters += sum(map(len, row[1]))
            if len(rows) * self._width >= _CELLS_A_BLOCK or characters >= _CHARACTERS_A_BLOCK:
                yield self._block(rows, on_skipped)
                rows, characters = [], 0
        yield self._block(rows, on_skipped)


def sheets_of(
    source: Source, wanted: str | None, cleanup: ExitStack
) -> tuple[list[Converted], dict[str, str]]:
    """The sheets to import, and for each of the others the reason why not."""
    tables: list[tuple[Converted, int]] = []
    others = {}
    with ExitStack() as reading, _explained(source):
        path = seekable_copy(source, reading)
        book = _opened(path, source, reading, data_only=True)
        formulas = _opened(path, source, reading, data_only=False) if _was_never_calculated(path) else None
        titles = [sheet.title for sheet in book.worksheets]
        if wanted is not None and wanted not in titles:
            raise InvalidInput(f"{source.name} has no sheet {wanted!r}; its sheets are {', '.join(titles)}")
        for sheet in book.worksheets:
            name = f"{source.name}[{sheet.title}]"
            if wanted not in (None, sheet.title):
                others[name] = "not the sheet that --sheet names"
            elif wanted is None and sheet.sheet_state != "visible":
                others[name] = "a hidden sheet; --sheet NAME reads it"
            else:
                cells = _Cells(name, sheet, formulas and formulas[sheet.title])
                table = converted(source, name, XLSX, cells.lines(), cleanup)
                table.width, table.notes = cells.width, cells.notes()
                table.numbers_as_text = frozenset(cells.numbers_as_text)
                check_decoded_size(source, cells.width * cells.rows)
                tables.append((table, min(cells.most_filled, 2)))
    fullest = max((filled for _, filled in tables), default=0)
    reasons = ("an empty sheet", "a sheet of notes, with one cell a row; --sheet NAME reads it")
    others |= {table.name: reasons[filled] for table, filled in tables if filled < fullest}
    return [table for table, filled in tables if filled == fullest], others


@contextmanager
def _explained(source: Source) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            # They are of what it would drop on saving, such as styles and rules for validation.
            warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
            yield
    except Error:
        raise
    except Exception as error:  # openpyxl has no errors of its own: damage raises whatever it runs into
        reason = str(error.__cause__ or error)[:200] or type(error).__name__
        raise InvalidInput(
            f"{source.name} is damaged, or is no xlsx workbook ({reason}); try to save it as CSV"
        ) from error


def _opened(path: Path, source: Source, cleanup: ExitStack, *, data_only: bool) -> Any:
    from openpyxl import load_workbook

    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    check_expansion(source.name, source.size, sum(member.file_size for member in members))
    for member in members:
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InvalidInput(f"{source.name} is packed by another method than deflate; save it again")
        if (
            "worksheets/" not in member.filename
            and member.filename.endswith(".xml")
            and member.file_size > limits.WORKBOOK_PART_BYTES
        ):
            raise InvalidInput(
                f"{source.name}: {member.filename} is longer than the limit of "
                f"{limits.WORKBOOK_PART_BYTES:,} bytes; save the sheets as CSV"
            )
    file = cleanup.enter_context(path.open("rb"))
    return cleanup.enter_context(
        closing(load_workbook(file, read_only=True, data_only=data_only, keep_links=False))
    )


def _was_never_calculated(path: Path) -> bool:
    """Programs that write formulas store no result, or a 0, and ask for all to be calculated on opening."""
    with zipfile.ZipFile(path) as archive:
        if not _TO_BE_CALCULATED.search(archive.read("xl/workbook.xml")):
            return False
        for name in (name for name in archive.namelist() if "worksheets/" in name):
            with archive.open(name) as part:
                tail = b""
                while block := part.read(2**18):
                    if _FORMULA.search(tail + block):
                        return True
                    tail = block[-20:]
    return False


class _Cells:
    """Goes through one sheet, and measures it on the way."""

    def __init__(self, name: str, sheet: Any, formulas: Any) -> None:
        self._name, self._sheet, self._formulas = name, sheet, formulas
        self.width = self.rows = self.most_filled = 0
        self.numbers_as_text: set[int] = set()
        self._uncalculated = self._first_uncalculated = 0

    def lines(self) -> Iterator[bytes]:
        written = _values_of(self._formulas) if self._formulas else repeat(None)
        for number, (values, formulas) in enumerate(zip(_values_of(self._sheet), written, strict=False), 1):
            if number > limits.SHEET_ROWS:
                raise error_at(self._name, number, f"a sheet has at most {limits.SHEET_ROWS:,} rows")
            cells = list(map(_as_text, self._calculated(number, values, formulas) if formulas else values))
            for place, value in enumerate(values):
                if isinstance(value, str) and _MAY_PART_THOUSANDS.search(value):
                    self.numbers_as_text.add(place)
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                self.rows += 1
                self.width = max(self.width, len(cells))
                self.most_filled = max(self.most_filled, len(cells) - cells.count(""))
                yield orjson.dumps([cells, number])

    def _calculated(self, number: int, values: Any, formulas: Any) -> Iterator[Any]:
        for value, formula in zip(values, formulas, strict=True):
            if value in (None, 0) and formula != value:
                self._uncalculated += 1
                self._first_uncalculated = self._first_uncalculated or number
                value = None
            yield value

    def notes(self) -> tuple[Note, ...]:
        message = (
            f"{self._name}: {self._uncalculated:,} formulas, from row {self._first_uncalculated}, were never "
            "calculated and count as empty; open the workbook and save it to get their results"
        )
        return (Note("not-calculated", message),) if self._uncalculated else ()


def _values_of(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # some programs write a wrong size, and rows beyond it would be lost
    rows: Iterator[Any] = sheet.iter_rows(values_only=True)
    return rows


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value.strip().replace("_x000D_", "")  # a carriage return, before the newline of a cell
    if isinstance(value, float):
        return f"{value:.15g}"  # as many digits as a spreadsheet shows, so 0.1 + 0.2 is 0.3
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
        return f"-{clock}" if value < timedelta() else clock
    return "" if value is None else str(value)
