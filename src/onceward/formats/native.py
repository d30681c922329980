"""Onceward's own format: an event a line, as JSON or as a row of the CSV that `export` writes."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from decimal import Decimal
from functools import cache, lru_cache
from typing import IO, Any

import orjson

from onceward.core.errors import InvalidInput
from onceward.core.events import EVENT_KEYS
from onceward.core.times import parse_time
from onceward.core.values import dump_json, load_json, nearest
from onceward.formats.items import Item, Reading
from onceward.formats.logs.times import TimeColumn
from onceward.formats.parsers import as_object
from onceward.formats.parsers.tables import Table
from onceward.formats.parsers.text import Record

KEYS = (*EVENT_KEYS, "seq", "recorded_at")
_KEY_SET = frozenset(KEYS)
_JSON_KEYS = ("tags", "data", "fact")
# What a spreadsheet would run as a formula, and the apostrophe that prevents it, so that it can be undone.
_NEEDS_GUARD = re.compile(r"\s*[=+\-@＝＋－＠']|[\t\r\n]")


def is_native(value: Any) -> bool:
    if not isinstance(value, dict) or not value:
        return False
    # A misspelt key is to be reported, not taken for a column of a log.
    others = set(map(str.lower, value)) - _KEY_SET
    return not others or ("at" in value and all(nearest(key, _KEY_SET - value.keys(), 0.8) for key in others))


def is_native_table(table: Table) -> bool:
    """Tells whether a table is our own export, even after a few columns were moved, added or dropped."""
    keys = set(map(_key_of, table.columns))
    return "at" in keys and len(_KEY_SET - keys) <= 4


@lru_cache(maxsize=256)
def _key_of(column: str) -> str:
    return re.sub("[ -]", "_", column.lower())


def read_native(reading: Reading) -> Iterator[Item]:
    def records() -> Iterator[Record]:
        return map(_with_plain_keys, map(as_object, reading.json_values()))

    return _items(reading, records, exact=True)


def read_native_table(reading: Reading, table: Table) -> Iterator[Item]:
    # A table does not keep the space around text, so a stored event that differs is no fault.
    return _items(reading, lambda: map(_from_cells, table.rows()), exact=False)


def _items(reading: Reading, records: Callable[[], Iterator[Record]], *, exact: bool) -> Iterator[Item]:
    @cache
    def other_times() -> TimeColumn:
        times = TimeColumn("at", reading.options)
        for record in records():
            if (at := record.value.get("at")) is not None and not _iso_time(at, reading):
                times.observe(record, str(at))
        reading.times = times.settle()
        return times

    for record in records():
        event = record.value
        own_id = event.get("id") is not None
        if not own_id:
            event["id"] = reading.ids.of(
                {key: event[key] for key in EVENT_KEYS if event.get(key) is not None}
            )
        elif type(event["id"]) is int:
            event["id"] = str(event["id"])
        if (at := event.get("at")) is None:
            reading.remarks.note("undated", record.line)
        else:
            event["at"] = _iso_time(at, reading) or other_times().read(record, str(at), reading.remarks)
        yield Item(record.line, event, own_id and exact)


def _iso_time(value: object, reading: Reading) -> datetime | None:
    if not isinstance(value, str) or value[4:5] != "-":
        return None
    try:
        return parse_time(value, reading.options.zone, "at")
    except InvalidInput:
        return None


def _with_plain_keys(record: Record) -> Record:
    if _KEY_SET.issuperset(record.value):
        return record
    lowered = {key.lower(): value for key, value in record.value.items()}
    return record._replace(value=lowered) if len(lowered) == len(record.value) else record


def _from_cells(record: Record) -> Record:
    cells = {column: cell.removeprefix("'") for column, cell in record.value.items() if cell}
    event: dict[str, Any] = {
        key: cell for column, cell in cells.items() if (key := _key_of(column)) in _KEY_SET
    }
    for key in event.keys() & _JSON_KEYS:
        try:
            event[key] = load_json(event[key])
        except ValueError as error:
            raise record.error(f"{key} is not valid JSON: {error}") from None
    added = {column: cell for column, cell in cells.items() if _key_of(column) not in _KEY_SET}
    if added and isinstance(data := event.get("data", {}), dict):
        event["data"] = data | added
    return record._replace(value=event)


def write_json_lines(events: Iterable[Mapping[str, Any]], out: IO[bytes]) -> int:
    count = 0
    for event in events:
        out.write(json_line(event))
        count += 1
    return count


def json_line(value: Any) -> bytes:
    """Escapes what JSON allows but could steer a terminal, or be taken for the end of a line."""
    line = orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE)
    if line.isascii():
        return line
    unsafe = "[\x80-\x9f\u2028-\u202e\u2066-\u2069]"
    return re.sub(unsafe, lambda found: f"\\u{ord(found[0]):04x}", line.decode()).encode()


def write_csv(events: Iterable[Mapping[str, Any]], out: IO[bytes]) -> int:
    return write_table(KEYS, ([_as_stored(key, event.get(key)) for key in KEYS] for event in events), out)


def _as_stored(key: str, value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else dump_json(value, key)


def write_table(columns: Iterable[str], rows: Iterable[Iterable[Any]], out: IO[bytes]) -> int:
    """Writes JSON values as CSV in which a spreadsheet finds no formula, and returns how many rows."""
    # Excel needs the byte order mark to read UTF-8, and the quotes where its separator is a semicolon.
    out.write("\ufeff".encode() + _csv_line(map(_cell, columns)))
    count = 0
    for row in rows:
        out.write(_csv_line(map(_cell, row)))
        count += 1
    return count


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return f"'{value}" if _NEEDS_GUARD.match(value) else value
    # No other type can start a formula, and a negative number must stay a number.
    if isinstance(value, Decimal):
        return f"{value:f}"
    return "" if value is None else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _csv_line(cells: Iterable[str]) -> bytes:
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(cells)
    return line.getvalue().encode()
