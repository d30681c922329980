"""A whole memory as JSON Lines: every row of every table, between a header and a checksum."""

import base64
import hashlib
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from typing import IO, Any, NamedTuple

from onceward.core.errors import Conflict, InvalidInput, NotFound
from onceward.core.events import EVENT_KEYS, Entry, parse_event
from onceward.core.results import Note
from onceward.core.times import zone_named
from onceward.core.values import check_text, check_whole, load_json
from onceward.formats.native import json_line
from onceward.formats.parsers.text import Record, TextFile
from onceward.internal import ledger_of, projections_of
from onceward.ledger.ledger import Ledger
from onceward.ledger.lineage import new_mark
from onceward.ledger.retention import reindex
from onceward.ledger.transaction import Transaction
from onceward.memory import Memory
from onceward.storage.connect import open_database
from onceward.storage.database import Row
from onceward.storage.migrate import memory_tables

_MARK = "onceward_archive"
# Indexes that are built again on first use, what restoring queues and lists again, and the store's feed.
_LEFT_OUT = ("ow_segments", "ow_removals", "ow_jobs", "ow_waiting", "ow_notifications")
# The marks by which running processes notice a restore mean nothing in another memory.
_COLUMN_LEFT_OUT = ("ow_events", "follows")
_ROWS_A_BATCH = 100
_CHARACTERS_A_BATCH = 2**22


class _Column(NamedTuple):
    name: str
    type: str
    required: bool
    has_default: bool
    key_position: int


class _Table(NamedTuple):
    name: str
    columns: tuple[_Column, ...]


@cache
def _schema() -> dict[str, tuple[_Column, ...]]:
    """Each table's columns after `memory`, as the migrations make them."""
    with (
        closing(open_database(":memory:", create=True)) as database,
        database.transaction(write=False) as sql,
    ):
        return {
            table: tuple(
                _Column(name, type.upper(), bool(required), default is not None, key)
                for _, name, type, required, default, key in sql.rows(f"PRAGMA table_info({table})")[1:]
                if (table, name) != _COLUMN_LEFT_OUT
            )
            for table in memory_tables()
            if table not in _LEFT_OUT
        }


def _format(tx: Transaction) -> int:
    return int(tx.value("SELECT max(version) FROM ow_migrations"))


def is_archive(value: Any) -> bool:
    return isinstance(value, dict) and _MARK in value


def write_archive(ledger: Ledger, out: IO[bytes]) -> int:
    """Writes one unchanging state of the memory, and returns how many events that holds."""
    checksum = hashlib.sha256()
    with ledger.read() as tx:
        if not tx.memory:
            raise NotFound(f"there is no memory named {tx.name!r}")
        for value in _lines(tx):
            line = json_line(value)
            checksum.update(line.rstrip())
            out.write(line)
        out.write(json_line({"sha256": checksum.hexdigest()}))
        return _count(tx, "ow_events")


def _lines(tx: Transaction) -> Iterator[Any]:
    yield {_MARK: _format(tx), "memory": tx.name, "seq": tx.seq, "timezone": tx.timezone}
    for table, columns in _schema().items():
        yield {"table": table, "columns": [column.name for column in columns]}
        for row in _rows(tx, table, columns):
            yield [
                base64.b64encode(cell).decode() if isinstance(cell, bytes | memoryview) else cell
                for cell in row
            ]


def _rows(tx: Transaction, table: str, columns: tuple[_Column, ...]) -> Iterator[Row]:
    select = f"SELECT {', '.join(column.name for column in columns)} FROM {table} WHERE memory = ?"
    key = sorted(
        (column for column in columns if column.key_position), key=lambda column: column.key_position
    )
    if not key:
        yield from tx.rows(select, tx.memory)
        return
    names = ", ".join(column.name for column in key)
    order = f"ORDER BY {names} LIMIT {_ROWS_A_BATCH}"
    beyond = f"{select} AND ({names}) > ({', '.join('?' * len(key))}) {order}"
    rows = tx.rows(f"{select} {order}", tx.memory)
    while rows:
        yield from rows
        rows = tx.rows(beyond, tx.memory, *(rows[-1][columns.index(column)] for column in key))


def _count(tx: Transaction, table: str) -> int:
    return int(tx.value(f"SELECT count(*) FROM {table} WHERE memory = ?", tx.memory))


def restore_archive(memory: Memory, file: TextFile) -> tuple[int, list[Note]]:
    """Fills an empty memory, whole or not at all, and returns its number of events with any notes.

    No name from the file reaches a query.
    """
    # The checksum comes first, so that damage is reported as such, not as whatever it leads to.
    _check_sum(file)
    records = _records(file)
    header = next(records)
    with ledger_of(memory).write() as tx:
        if tx.seq or any(_count(tx, table) for table in _schema()):
            raise Conflict(
                f"{file.name} is an archive, which is restored only into an empty memory, "
                f"and {tx.name!r} is not; name another with --memory"
            )
        _restore_head(tx, header)
        _restore_rows(tx, records)
        if tx.seq > _count(tx, "ow_events") + _count(tx, "ow_tombstones"):
            raise header.error(f"seq is {tx.seq:,}, but the archive does not hold so many events")
        try:
            reindex(tx, projections_of(memory))
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise InvalidInput(
                f"{file.name} holds a malformed operation, lesson or setting: {error!r}"
            ) from None
        for projection in projections_of(memory):
            projection.restored(tx)
        return _count(tx, "ow_events"), tx.notes


def _records(file: TextFile) -> Iterator[Record]:
    for number, line in enumerate(file.lines(), 1):
        try:
            if line.strip():
                yield Record(file.name, number, load_json(line))
        except ValueError as error:
            raise Record(file.name, number, None).error(f"this is not valid JSON: {error}") from None


def _check_sum(file: TextFile) -> None:
    checksum, last = hashlib.sha256(), b""
    for line in filter(None, (line.encode(errors="replace").strip() for line in file.lines())):
        checksum.update(last)
        last = line
    if last != json_line({"sha256": checksum.hexdigest()}).rstrip():
        raise InvalidInput(f"{file.name} is cut off or was changed: it does not end with its own checksum")


def _restore_head(tx: Transaction, header: Record) -> None:
    if not is_archive(header.value):
        raise header.error("this is not the start of an archive")
    if header.value[_MARK] not in range(1, _format(tx) + 1):
        raise header.error(
            f"the archive has format {header.value[_MARK]!r}; this Onceward reads up to {_format(tx)}"
        )
    try:
        tx.seq = check_whole(header.value.get("seq"), "seq")
        tx.timezone = check_text(header.value.get("timezone"), "timezone")
        zone_named(tx.timezone)
    except InvalidInput as error:
        raise header.error(error) from None
    # Other processes may have cached this memory as empty.
    tx.new_epoch()
    tx.mark = new_mark()


def _restore_rows(tx: Transaction, records: Iterator[Record]) -> None:
    table: _Table | None = None
    size = 0
    batch: list[Row] = []
    for record in records:
        is_row = isinstance(record.value, list)
        if table and batch and (not is_row or len(batch) >= _ROWS_A_BATCH or size >= _CHARACTERS_A_BATCH):
            _insert(tx, table, batch, record)
            batch, size = [], 0
        if is_row and table:
            batch.append((tx.memory, *_checked_row(tx, record, table)))
            size += sum(len(cell) for cell in record.value if isinstance(cell, str))
        elif not (isinstance(record.value, dict) and record.value.keys() == {"sha256"}):
            table = _checked_table(record)


def _insert(tx: Transaction, table: _Table, rows: list[Row], next_record: Record) -> None:
    try:
        tx.insert(table.name, ["memory", *(column.name for column in table.columns)], rows)
        tx.database.flush(tx)
    except tx.database.integrity_error:
        raise next_record.error(f"two rows of {table.name} above this line have the same key") from None


def _checked_table(record: Record) -> _Table:
    """An older format lacks the columns that later ones added at the end, which then take their defaults."""
    for table, columns in _schema().items():
        for count in range(len(columns), 0, -1):
            if record.value == {"table": table, "columns": [column.name for column in columns[:count]]}:
                return _Table(table, columns[:count])
            if columns[count - 1].required and not columns[count - 1].has_default:
                break
    raise record.error(f"this store has no such table and columns: {str(record.value)[:200]}")


def _checked_row(tx: Transaction, record: Record, given: _Table) -> list[Any]:
    table, columns = given
    if len(record.value) != len(columns):
        raise record.error(f"a row of {table} has {len(columns)} values, not {len(record.value)}")
    try:
        row = [_checked_cell(cell, column) for cell, column in zip(record.value, columns, strict=True)]
        if table == "ow_events":
            _check_event(tx, Entry._make(row))
    except (ValueError, TypeError, OverflowError) as error:
        raise record.error(f"a row of {table} is malformed: {error}") from None
    return row


def _checked_cell(cell: Any, column: _Column) -> Any:
    if cell is None and not column.required:
        return None
    if column.type == "TEXT":
        return check_text(cell, column.name, limit=2**30)
    if column.type == "BYTEA":
        return base64.b64decode(cell, validate=True)
    bits = 15 if column.type == "SMALLINT" else 63
    if type(cell) is int and -(2**bits) <= cell < 2**bits:
        return cell
    if type(cell) is float and "INT" not in column.type:
        return cell
    raise InvalidInput(f"{column.name} must be a {column.type}, not {str(cell)[:40]!r}")


def _check_event(tx: Transaction, entry: Entry) -> None:
    check_whole(entry.seq - 1, "seq")
    if entry.seq > tx.seq:
        raise InvalidInput(f"seq {entry.seq} lies past the head")
    event = entry.event()
    parse_event({key: getattr(event, key) for key in EVENT_KEYS}, tx.zone)
