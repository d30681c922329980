"""Turns the records of a JSON or text log into events: one pass to learn its times, and one to read it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from onceward.formats import limits
from onceward.formats.items import Item, Reading, repaired
from onceward.formats.logs.cells import QuotedNumbers
from onceward.formats.logs.columns import Columns, cell, columns_in, joined, tags_in, time_text
from onceward.formats.logs.lines import ENTRY_COLUMNS, LogEntry, TextLog
from onceward.formats.logs.mapping import caveats_for, choose_mapping, sample_of
from onceward.formats.logs.time_choice import lack_of_date, may_be_attribute, time_rank
from onceward.formats.logs.times import TimeColumn
from onceward.formats.parsers import as_object
from onceward.formats.parsers.text import Record

# Called once for each pass.
Rows = Callable[[], Iterator[Record]]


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
    """Returns the key of the one list of dated objects, if a file is one object with no time of its own."""
    whole = first[0].value if first else None
    # CloudWatch delivers many such objects in one file.
    if not isinstance(whole, dict) or (first[1:] and "logEvents" not in whole) or 2 in map(time_rank, whole):
        return None
    lists = {key: value[0] for key, value in whole.items() if value and isinstance(value, list)}
    keys = [key for key, row in lists.items() if isinstance(row, dict) and any(map(time_rank, row))]
    return keys[0] if len(keys) == 1 else None


def read_text_log(reading: Reading) -> Iterator[Item]:
    log = TextLog(reading.file, reading.options)
    reading.options = replace(reading.options, mapping={**ENTRY_COLUMNS, **reading.options.mapping})
    return _Log(reading, lambda: log.records(reading.remarks)).items()


def read_typed_rows(reading: Reading, rows: Rows) -> Iterator[Item]:
    """Reads rows whose columns have types of their own, so that text stays text. A null is an empty cell."""
    return _Log(reading, rows, are_typed=True).items()


class _Log:
    def __init__(self, reading: Reading, rows: Rows, *, are_typed: bool = False) -> None:
        self._reading = reading
        self._rows = rows
        self._are_typed = are_typed
        options, sample = reading.options, sample_of(rows())
        columns = _json_columns(sample)
        self._mapping = choose_mapping(sample, columns, options) if sample else {}
        if are_typed and may_be_attribute(sample, at := self._mapping.get("at", ()), options):
            cells = ((record.line, time_text(record.value, at)) for record in rows())
            if note := lack_of_date(reading.file.name, at[0], cells):
                reading.notes.append(note)
                del self._mapping["at"]
        self._mapped = {column for used in self._mapping.values() for column in used}
        self._at: Columns = self._mapping.get("at", ())
        self._times = TimeColumn("+".join(self._at), options)
        self._quoted = QuotedNumbers()
        if sample:
            reading.notes += caveats_for(self._mapping, columns, reading)

    def items(self) -> Iterator[Item]:
        self._learn()
        self._reading.start_last_pass()
        for record in self._rows():
            row, event = record.value, self._event(record)
            if len(event) > ("at" in event):
                content = (
                    row.identity if isinstance(row, LogEntry) else {c: v for c, v in row.items() if v != ""}
                )
                event.setdefault("id", self._reading.ids.of(content))
                yield Item(
                    record.line, repaired(event, record.line, self._reading.remarks), "id" in self._mapping
                )
            else:
                self._reading.remarks.skip("empty", record.line)

    def _learn(self) -> None:
        reading = self._reading
        for record in self._rows():
            if self._at:
                self._times.observe(record, time_text(record.value, self._at))
            if not self._are_typed:
                self._quoted.observe(record.value)
        reading.mapping = {key: "+".join(columns) for key, columns in self._mapping.items()}
        reading.times = self._times.settle()
        reading.numbers = tuple(name for name in self._quoted.names() if name not in self._mapped)

    def _event(self, record: Record) -> dict[str, Any]:
        row = record.value
        event: dict[str, Any] = {}
        for key, columns in self._mapping.items():
            if key == "at":
                event[key] = self._times.read(record, time_text(row, columns), self._reading.remarks)
            elif value := tags_in(cell(row, c) for c in columns) if key == "tags" else joined(row, columns):
                event[key] = value
        if not self._at:
            self._reading.remarks.note("undated", record.line)
        data = {name: self._quoted.read(name, row[name]) for name in row if name not in self._mapped}
        if self._are_typed:
            data = {name: value for name, value in data.items() if value is not None}
        if data:
            event["data"] = data
        return event


def _json_columns(sample: list[Record]) -> Columns:
    """Lists the columns that a mapping may choose from. Any beyond the limit still go in `data`."""
    found = {column: None for record in sample for column in columns_in(record.value)}
    return tuple(sorted(found, key=lambda column: column.count("."))[: limits.COLUMNS])
