"""Turns a log's rows into events: one pass to learn what its columns hold, and one to read them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from onceward.formats import limits
from onceward.formats.items import Item, Reading, repaired
from onceward.formats.logs.cells import CellColumn, QuotedNumbers, settle_columns
from onceward.formats.logs.columns import Columns, cell, columns_in, joined, time_text
from onceward.formats.logs.lines import ENTRY_COLUMNS, line_records
from onceward.formats.logs.mapping import choose_mapping, doubts_about
from onceward.formats.logs.time_choice import time_rank
from onceward.formats.logs.times import TimeColumn
from onceward.formats.reading import as_object
from onceward.formats.reading.tables import Table
from onceward.formats.reading.text import Record

_SAMPLE_ROWS = 100
_TOTAL = re.compile(r"(grand |sub-?)?totals?\b|sum\b", re.IGNORECASE)

# Called once for each pass.
Rows = Callable[[], Iterator[Record]]


def read_table(reading: Reading, table: Table) -> Iterator[Item]:
    return _Log(reading, lambda: table.rows(reading.remarks.skip), table).items()


def read_json_log(reading: Reading) -> Iterator[Item]:
    key = _key_of_rows(list(islice(reading.json_values(), 2)))

    def rows() -> Iterator[Record]:
        for record in map(as_object, reading.json_values()):
            if key is None or not isinstance(inner := record.value.get(key), list):
                yield record
            else:
                reading.remarks.skip("other-key", record.line, len(record.value) - 1)
                yield from (as_object(record._replace(value=row)) for row in inner)

    return _Log(reading, rows).items()


def _key_of_rows(first: list[Record]) -> str | None:
    """Where a file is one object with no time of its own, the key of its one list of dated objects."""
    whole = first[0].value if first else None
    # CloudWatch delivers many such objects in one file.
    if not isinstance(whole, dict) or (first[1:] and "logEvents" not in whole) or 2 in map(time_rank, whole):
        return None
    lists = {key: value[0] for key, value in whole.items() if value and isinstance(value, list)}
    keys = [key for key, row in lists.items() if isinstance(row, dict) and any(map(time_rank, row))]
    return keys[0] if len(keys) == 1 else None


def read_text_log(reading: Reading) -> Iterator[Item]:
    reading.options = replace(reading.options, mapping={**ENTRY_COLUMNS, **reading.options.mapping})
    log = _Log(reading, lambda: line_records(reading.file, reading.remarks.skip))
    return log.items(known_by=tuple(ENTRY_COLUMNS.values()))


class _Log:
    def __init__(self, reading: Reading, rows: Rows, table: Table | None = None) -> None:
        self._reading = reading
        self._all_rows = rows
        self._table = table
        sample = list(islice(_small(rows()), _SAMPLE_ROWS))
        columns = table.columns if table else _json_columns(sample)
        self._mapping = choose_mapping(sample, columns, reading.options) if sample else {}
        self._mapped = {column for used in self._mapping.values() for column in used}
        self._at: Columns = self._mapping.get("at", ())
        self._times = TimeColumn("+".join(self._at), reading.options)
        self._quoted = QuotedNumbers()
        if sample:
            reading.notes += doubts_about(self._mapping, columns, reading)
        self._cells = {name: CellColumn(name) for name in columns if table and name not in self._mapped}

    def items(self, known_by: Columns = ()) -> Iterator[Item]:
        """A row's id is drawn from the columns that it is `known_by`, or else from all."""
        self._learn()
        self._reading.start_last_pass()
        for record in self._rows():
            row, event = record.value, self._event(record)
            if len(event) > ("at" in event):
                content = {column: value for column in known_by or row if (value := row[column]) != ""}
                event.setdefault("id", self._reading.ids.of(content))
                yield Item(
                    record.line, repaired(event, record.line, self._reading.remarks), "id" in self._mapping
                )
            else:
                self._reading.remarks.skip("empty", record.line)

    def _rows(self) -> Iterator[Record]:
        rows = self._all_rows()
        return self._without_totals(rows) if self._table and self._at else rows

    def _without_totals(self, rows: Iterator[Record]) -> Iterator[Record]:
        for record in rows:
            if self._is_total(record.value):
                self._reading.remarks.skip("total", record.line)
            else:
                yield record

    def _is_total(self, row: dict[str, str]) -> bool:
        """A spreadsheet's row of sums starts with the word, and has no time."""
        if not _TOTAL.match(next(filter(None, row.values()))):
            return False
        return not re.search(r"\d", time_text(row, self._at))

    def _learn(self) -> None:
        reading = self._reading
        for record in self._rows():
            row = record.value
            if self._at:
                self._times.observe(record, time_text(row, self._at))
            if not self._table:
                self._quoted.observe(row)
            for name, column in self._cells.items():
                if row[name]:
                    column.observe(record, row[name])
        reading.mapping = {key: "+".join(columns) for key, columns in self._mapping.items()}
        reading.times = self._times.settle()
        if self._table:
            settle_columns(self._cells.values(), self._table.separator, reading.options.decimal)
        numbers = [name for name, column in self._cells.items() if column.mark] + self._quoted.names()
        reading.numbers = tuple(name for name in numbers if name not in self._mapped)
        reading.notes += [note for column in self._cells.values() for note in column.notes(reading.file.name)]

    def _event(self, record: Record) -> dict[str, Any]:
        row = record.value
        event: dict[str, Any] = {}
        for key, columns in self._mapping.items():
            if key == "at":
                event[key] = self._times.read(record, time_text(row, columns), self._reading.remarks)
            elif value := _tags(row, columns) if key == "tags" else joined(row, columns):
                event[key] = value
        if not self._at:
            self._reading.remarks.note("undated", record.line)
        if self._table:
            data = {
                name: value
                for name, column in self._cells.items()
                if row[name] and (value := column.read(row[name])) is not None
            }
        else:
            data = {name: self._quoted.read(name, row[name]) for name in row if name not in self._mapped}
        if data:
            event["data"] = data
        return event


def _json_columns(sample: list[Record]) -> Columns:
    """Those that a mapping may choose from. Any beyond the limit still go in `data`."""
    found = {column: None for record in sample for column in columns_in(record.value)}
    return tuple(sorted(found, key=lambda column: column.count("."))[: limits.COLUMNS])


def _small(rows: Iterator[Record]) -> Iterator[Record]:
    """Rows until a few megabytes have passed, so that a sample of long ones stays small."""
    size = 0
    for record in rows:
        yield record
        if (size := size + len(str(record.value))) > 2**22:
            return


def _tags(row: dict[str, Any], columns: Columns) -> list[str]:
    """From lists, or from text such as `red; hot` or `["red", "hot"]`."""
    tags: list[Any] = []
    for value in (cell(row, column) for column in columns):
        if isinstance(value, str):
            value = [tag.strip(" '\"") for tag in re.split("[,;|]", value.strip("[]"))]
        tags += value if isinstance(value, list) else [value]
    return [str(tag) for tag in tags if tag not in (None, "")]
