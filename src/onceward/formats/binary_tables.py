"""Finds the workbooks and Parquet files of an import, and reads what they were converted to."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import groupby

from onceward.core.errors import InvalidInput
from onceward.formats.ids import ContentIds
from onceward.formats.items import Item, ItemBlock, Options, Reading
from onceward.formats.logs.rows import read_typed_rows
from onceward.formats.logs.table_rows import read_table
from onceward.formats.parsers.converted import PARQUET, XLSX, Converted
from onceward.formats.parsers.json_stream import json_values
from onceward.formats.parsers.parquet import is_parquet, parquet_rows
from onceward.formats.parsers.sources import Source, is_workbook
from onceward.formats.parsers.workbooks import Sheet, sheets_of
from onceward.formats.report import SkippedFile

BINARY_FORMATS = (XLSX, PARQUET)
BINARY_SUFFIXES = {".xlsx": XLSX, ".xlsm": XLSX, ".parquet": PARQUET}


def binary_tables_among(found: Sequence[Source], options: Options) -> tuple[list[Source], list[SkippedFile]]:
    """Sorts the workbooks and Parquet files of a folder into those to read and those to leave out."""
    saved_as_text = {file.path.with_suffix("") for file in found if file.path.suffix in (".csv", ".tsv")}
    wanted, left_out = [], []
    for file in (file for file in found if file.path.suffix in BINARY_SUFFIXES):
        if options.format not in (None, BINARY_SUFFIXES[file.path.suffix]):
            left_out.append(SkippedFile(file.name, f"not in the format {options.format}"))
        elif file.path.name.startswith("~$"):
            left_out.append(SkippedFile(file.name, "the lock of a workbook that is open"))
        elif not options.format and file.path.with_suffix("") in saved_as_text:
            left_out.append(SkippedFile(file.name, "a CSV file of the same name is read in its place"))
        else:
            wanted.append(file)
    return wanted, left_out


def decoded(source: Source, options: Options, cleanup: ExitStack, skipped: list[SkippedFile]) -> list[Source]:
    """A workbook's sheets or a Parquet file's rows. Any other file stays as it is."""
    format = XLSX if is_workbook(source) else PARQUET if is_parquet(source) else None
    if options.format not in (None, format) and (format or options.format in BINARY_FORMATS):
        raise InvalidInput(f"{source.name} is not in the format {options.format}")
    if format == XLSX:
        sheets, others = sheets_of(source, options.sheet, cleanup)
        skipped += [SkippedFile(*other) for other in others.items()]
        return [*sheets]
    return [parquet_rows(source, cleanup) if format else source]


def with_ids(files: Iterable[Source]) -> Generator[tuple[Source, ContentIds], None, None]:
    """Each file, with what numbers its equal rows.

    Two files may overlap, so a row that is in both is one event. The sheets of a workbook and the parts of a
    dataset do not, and are counted through.
    """
    for _, parts in groupby(files, lambda file: file.whole if isinstance(file, Converted) else id(file)):
        with closing(ContentIds()) as ids:
            yield from ((part, ids) for part in parts)


def read_converted(reading: Reading, source: Converted) -> Iterator[Item | ItemBlock]:
    reading.notes += source.notes
    if not source.size:
        return iter(())
    if source.format == PARQUET:
        return read_typed_rows(reading, lambda: json_values(reading.file, flatten=False))
    try:
        return read_table(reading, Sheet(reading.file, source, reading.options.header))
    except InvalidInput as error:
        if reading.options.sheet is not None:
            raise
        raise InvalidInput(f"{error}. --sheet NAME reads one sheet alone") from None
