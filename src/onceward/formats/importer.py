"""An import: finds the files, reads each by its format, and stores all of their events or none."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from onceward.core.errors import InvalidInput
from onceward.core.results import Note
from onceward.core.times import zone_named
from onceward.core.values import check_keys, check_name, check_whole
from onceward.formats.archive import restore_archive
from onceward.formats.batch_writer import Tally, batches, replacing_former, store_batch
from onceward.formats.binary_tables import (
    BINARY_FORMATS,
    BINARY_SUFFIXES,
    binary_tables_among,
    decoded,
    with_ids,
)
from onceward.formats.bundles import exports_in, lone_file
from onceward.formats.detection import ARCHIVE, FORMATS, SUFFIXES, open_items
from onceward.formats.documents import (
    DOCUMENT_FORMATS,
    DocumentImport,
    document_events,
    document_format,
    documents_among,
)
from onceward.formats.growth import Growth
from onceward.formats.held_events import HeldEvents
from onceward.formats.items import Item, ItemBlock, Options, Reading, each_item
from onceward.formats.logs.amounts import COMMA, POINT
from onceward.formats.logs.times import check_time_format
from onceward.formats.parsers.sources import PathLike, Source, contents, file_source
from onceward.formats.parsers.text import TextFile
from onceward.formats.report import Imported, ImportedFile, SkippedFile
from onceward.formats.word_indexing import index_words
from onceward.internal import ledger_of
from onceward.ledger import sources
from onceward.ledger.ledger import Ledger
from onceward.store import Store

Progress = Callable[[int, int], None]
DEFAULT_MEMORY = "default"
_MAPPABLE_KEYS = ("at", "text", "id", "kind", "role", "actor", "thread", "subject", "call_id", "tags")
_LOG_FORMATS = ("csv", "tsv", "jsonl", "text", *BINARY_FORMATS)
_GROWING_FORMATS = ("csv", "tsv", "text")
_NO_NOUNS = frozenset(("all", "data", "events", "export", "final", "list", "log", "logs", "stdin", "table"))
_NO_NOUNS |= {"book", "feuil", "hoja", "parquet", "part", "sheet", "snappy", "tabelle", "xlsm", "xlsx"}
_LOG_NAME = re.compile(r"(.*\.log|syslog|messages)([.-][\d.-]+)?")


def import_files(
    store: Store,
    memory_name: str | None,
    paths: PathLike | Iterable[PathLike],
    *,
    format: str | None = None,
    mapping: Mapping[str, str] | None = None,
    time_format: str | None = None,
    timezone: str | None = None,
    year: int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    rows: str | None = None,
    records: str | None = None,
    header: int | None = None,
    sheet: str | None = None,
    index: bool | None = None,
    progress: Progress | None = None,
) -> Imported:
    """Stores the events of files, folders and zips: all or none, and none twice.

    It embeds nothing; `memory.index()` does that.

    Args:
        store: Where they go.
        memory_name: With None, events go to "default", and a Mem0 user's to a memory of that name.
        paths: One path or several. "-" is standard input.
        format: Overrides the format that is found from the content.
        mapping: Names a log's columns, as in `{"at": "Date+Time"}`. `a.b` reaches into JSON.
        time_format: A `strptime` pattern, "ymd", "dmy", "mdy", "epoch", or "excel" for a count of days.
        timezone: That of times with no offset. A memory that this import creates takes it as its own.
        year: The year of the first row, where dates have none.
        decimal: "point" or "comma", for a column in which 1,234 could be either.
        encoding: For a file that is not in UTF-8, 16 or 32.
        rows: What a log's rows are called, such as "trips". By default the file's name.
        records: The path of a JSON file's nested records, such as "chats.messages".
        header: The line of a table's header, or 0 if it has none.
        sheet: The one sheet of a workbook to read.
        index: Whether to index the words afterwards, which otherwise falls to the first recall. By default it
            does, unless all the files are tables.
        progress: Is called with the number of bytes read, and their total.

    Raises:
        InvalidInput: A file cannot be read. The message names the file, the line and any option that helps.
        Conflict: An id is stored with other content.

    Examples:
        >>> import_files(store, "plant", "examples/plant.jsonl").added
        332
    """
    memory = store.memory(DEFAULT_MEMORY if memory_name is None else memory_name)
    zone = zone_named(memory.timezone if timezone is None else timezone)
    options = Options(
        format=format,
        mapping=dict(mapping or {}),
        time_format=time_format,
        zone=zone,
        year=year,
        decimal=decimal,
        encoding=encoding,
        rows=rows,
        records=records,
        header=header,
        sheet=sheet,
    )
    _check(options)
    with ExitStack() as cleanup:
        run = _Import(store, memory_name, timezone, cleanup.enter_context(closing(HeldEvents())))
        given = _listed(paths)
        files = [file for path in given for file in _files_at(path, cleanup, options, run.skipped)]
        run.read(given, files, options, progress or (lambda done, total: None))
    imported = run.report()
    index_words(store, imported, index)
    return imported


def _check(options: Options) -> None:
    check_keys(options.mapping, _MAPPABLE_KEYS, "a mapping")
    if not all(isinstance(columns, str) for columns in options.mapping.values()):
        raise InvalidInput("a mapping names its columns in text, such as {'at': 'Date+Time'}")
    if options.format not in (None, *FORMATS):
        raise InvalidInput(f"unknown format {options.format!r}; the formats are {', '.join(FORMATS)}")
    if options.mapping and options.format not in (None, *_LOG_FORMATS):
        raise InvalidInput(f"a mapping is for logs; the format {options.format} has no columns to choose")
    if options.records is not None and options.format not in (None, "jsonl"):
        raise InvalidInput(f"records is for JSON in no known format, not for the format {options.format}")
    if options.records is not None:
        check_name(options.records, "records")
    if options.time_format is not None:
        check_time_format(options.time_format)
    if options.year is not None and options.year not in range(1000, 3000):
        raise InvalidInput(f"year must have four digits, not be {options.year!r}")
    if options.rows is not None:
        check_name(options.rows, "rows")
    if options.header is not None:
        check_whole(options.header, "header")
    if options.decimal not in (None, POINT, COMMA):
        raise InvalidInput(f"decimal must be {POINT} or {COMMA}, not {options.decimal!r}")


def _listed(paths: PathLike | Iterable[PathLike]) -> list[PathLike]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def _files_at(
    path: PathLike, cleanup: ExitStack, options: Options, skipped: list[SkippedFile]
) -> list[Source]:
    found = contents(path, cleanup)
    if isinstance(found, Source):
        return decoded(lone_file(found, options, cleanup), options, cleanup, skipped)
    exported, found = exports_in(found, options, cleanup, skipped)
    binary, passed_over = binary_tables_among(found, options)
    skipped += passed_over
    exported += [table for file in binary for table in decoded(file, options, cleanup, skipped)]
    found = [file for file in found if file.path.suffix not in BINARY_SUFFIXES]
    suffixes = (*SUFFIXES, ".txt") if options.format else SUFFIXES
    wanted = [f for f in found if f.path.suffix in suffixes or _LOG_NAME.fullmatch(f.path.name)]
    wanted = [] if options.format in DOCUMENT_FORMATS else wanted
    wanted += documents_among(found, wanted + exported, options)
    reason = f"not read as a document, and the name does not end in {', '.join(suffixes)}"
    if not wanted and not exported:
        raise InvalidInput(
            f"{os.fspath(path)} holds no file to import: none is a document, or ends in {', '.join(SUFFIXES)}"
        )
    names = {file.name for file in wanted}
    skipped += [SkippedFile(file.name, reason) for file in found if file.name not in names]
    return exported + wanted


class _Import:
    def __init__(self, store: Store, memory_name: str | None, timezone: str | None, held: HeldEvents) -> None:
        self.skipped: list[SkippedFile] = []
        self._store = store
        self._given_name = memory_name
        self._name = memory_name or DEFAULT_MEMORY
        self._timezone = timezone
        self._held = held
        self._files: list[tuple[ImportedFile, Tally]] = []
        self._memories: dict[str, None] = {}
        self._notes: list[Note] = []

    def read(self, given: list[PathLike], files: list[Source], options: Options, progress: Progress) -> None:
        total, done = sum(file.size for file in files), 0
        with ExitStack() as writes:
            ledger = ledger_of(self._store.memory(self._name))
            documents = DocumentImport(given, options, ledger, lambda: self._ledger(self._name, writes))
            for source, ids in writes.enter_context(closing(with_ids(files))):
                if format := documents.format_of(source):
                    self._files += documents.add(source, format)
                    progress(done + source.size, total)
                else:
                    reading = Reading(TextFile(source, options.encoding), options, ids)
                    for _ in self._read_file(reading, writes, alone=len(files) == 1):
                        progress(done + source.position, total)
                done += source.size
            self._notes += documents.finish([*files, *self.skipped], read_any=bool(self._files))
            self.skipped += documents.refused
        self._store_users()
        progress(total, total)

    def _read_file(self, reading: Reading, writes: ExitStack, *, alone: bool) -> Iterator[None]:
        """Stops after each batch."""
        file, tally = reading.file, Tally(reading.file.name, reading.remarks)
        format, items = open_items(reading)
        if format == ARCHIVE:
            if not alone:
                raise InvalidInput(f"{file.name} is an archive of a whole memory; import it alone")
            tally.counts["added"] = self._restore(file)
        ledger = None
        growth = Growth(reading.remarks, is_text=format == "text") if format in _GROWING_FORMATS else None
        for batch in batches(self._without_users(items, tally)):
            ledger = self._ledger(self._name, writes)
            joined = growth.completed(ledger, batch) if growth else replacing_former(ledger, batch)
            store_batch(ledger, joined, tally)
            yield
        if ledger and format in _LOG_FORMATS:
            _record_source(ledger, reading, format, tally.counts["added"])
        self._notes += reading.notes
        found = ImportedFile(file.name, format, 0, 0, reading.mapping, reading.times, reading.numbers)
        self._files.append((found, tally))

    def _without_users(self, items: Iterable[Item | ItemBlock], tally: Tally) -> Iterator[Item | ItemBlock]:
        for item in items:
            if isinstance(item, ItemBlock) or item.user is None:
                yield item
            else:
                self._held.hold(item, tally)

    def _ledger(self, name: str, writes: ExitStack) -> Ledger:
        """Its write opens with the first batch, so that an import of nothing makes no memory."""
        memory = self._store.memory(name)
        ledger = ledger_of(memory)
        if not ledger.transactions.any_open:
            is_new = not memory.exists
            tx = writes.enter_context(ledger.write())
            if is_new and self._timezone:
                tx.timezone = self._timezone
        self._memories[name] = None
        return ledger

    def _store_users(self) -> None:
        users = self._held.users()
        shared = bool(users[1:] or self._memories)
        for user in users:
            name = user if self._given_name is None else f"{self._name}/{user}" if shared else self._name
            with ExitStack() as writes:
                for tally, items in self._held.of(user):
                    for batch in batches(items):
                        store_batch(self._ledger(name, writes), batch, tally)

    def _restore(self, file: TextFile) -> int:
        memory = self._store.memory(self._name)
        count, notes = restore_archive(memory, file)
        self._notes += notes
        self._memories[self._name] = None
        self._notes += [
            Note("archive-differs", f"{difference}; `verify --repair` builds it again from the ledger")
            for difference in memory.verify().differences
        ]
        return count

    def report(self) -> Imported:
        files, notes = [], list(self._notes)
        for file, tally in self._files:
            counts, skipped = tally.counts, file.skipped + tally.remarks.skipped()
            files.append(replace(file, added=counts["added"], repeated=counts["repeated"], skipped=skipped))
            notes += [*tally.remarks.notes(file.name), *tally.notes]
            if not counts.total() and file.format != ARCHIVE:
                notes.append(Note("no-events", f"{file.name} holds no events"))
        forgotten = sum(tally.counts["forgotten"] for _, tally in self._files)
        if forgotten:
            notes.append(Note("forgotten", f"{forgotten:,} were not stored: they are forgotten or expired"))
        added, repeated = sum(file.added for file in files), sum(file.repeated for file in files)
        return Imported(
            added, repeated, forgotten, tuple(self._memories), tuple(files), tuple(self.skipped), tuple(notes)
        )


def _record_source(ledger: Ledger, reading: Reading, format: str, added: int) -> None:
    # A text log has no headers, and a time that is joined from several columns has no one name.
    at, text = (None if format == "text" else reading.mapping.get(key) for key in ("at", "text"))
    at, text = (None if name in (None, "at", "text", "ts") or "+" in name else name for name in (at, text))
    rows = reading.options.rows or _noun_in(reading.file.name)
    with ledger.write() as tx:
        if added:
            source = sources.Source(tx.seq - added + 1, tx.seq, rows, "at" in reading.mapping, at, text)
            sources.record_source(tx, source)
        elif reading.options.rows:
            sources.rename_rows(tx, reading.options.rows, at, text)


def _noun_in(file: str) -> str | None:
    """The last word of a file's name, as "trips" is of `taxi-trips-2024.csv`."""
    stem = re.sub(r"(\.(csv|tsv|jsonl?|ndjson|log|txt|gz|\d+))+$", "", PurePath(file).name.lower())
    words = [word for word in re.findall(r"[^\W\d_]{3,}", stem) if word not in _NO_NOUNS]
    return words[-1] if words else None


def read_events(path: PathLike) -> Iterator[dict[str, Any]]:
    """Yields the events of the file at `path` as `extend` takes them, with no store.

    Times with no offset are in UTC. A file that cannot be read raises `InvalidInput`.

    Examples:
        >>> sum(1 for event in read_events("examples/plant.jsonl"))
        332
    """
    with ExitStack() as cleanup:
        file = lone_file(file_source(path, cleanup), Options(), cleanup)
        if format := document_format(file, Options()):
            yield from document_events(file, format)
            return
        for source, ids in cleanup.enter_context(closing(with_ids(decoded(file, Options(), cleanup, [])))):
            reading = Reading(TextFile(source), Options(), ids)
            format, items = open_items(reading)
            if format == ARCHIVE:
                raise InvalidInput(f"{reading.file.name} is an archive of a whole memory; import it")
            yield from (item.event for item in each_item(items))
