"""What passes between the reader of a format and the import that it serves."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from typing import Any, NamedTuple

import orjson

from onceward.core.causes import Cause, passed_on
from onceward.core.errors import InvalidInput
from onceward.core.results import Note
from onceward.formats.ids import ContentIds
from onceward.formats.parsers.json_stream import json_values
from onceward.formats.parsers.nested import records_at
from onceward.formats.parsers.text import Record, TextFile

_SKIPPED = {
    "title": "lines above the header or first entry",
    "repeated-header": "repeats of the header",
    "comment": "comment lines",
    "total": "rows of totals",
    "footer": "notes below the last row",
    "units": "rows of units below the header",
    "empty": "records with no content",
    "other-key": "keys beside the list of records",
    "empty-conversation": "conversations with no message",
    "abandoned-branch": "messages on branches that were edited or regenerated away",
    "hidden": "messages that the chat did not show",
    "custom-instructions": "custom instructions",
    "reasoning": "blocks of a model's reasoning",
    "tool-use": "tool calls and results",
    "media": "images, sounds and files whose content is not in the export's text",
    "fed-back": "messages that held only context made by a memory",
    "own-tools": "calls to the memory's own tools, and their results",
    "inserted": "instructions and context that the assistant's program or a hook put in",
    "summary": "summaries of earlier turns",
    "displayed": "lines for the display, which repeat the turns",
    "bookkeeping": "lines that hold no turn",
    "unknown-type": "messages on lines of an unknown type",
    "damaged": "lines that are not a JSON object",
    "citation": "markers of citations and widgets within the text",
    "edit-log": "records of edits and deletions",
    "account": "parts of the export that hold no chat, such as contacts and sessions",
    "unsupported": "messages that the program could not export",
    "history": "messages that a later call to the model repeats",
    "unreadable": "messages or lists of them that are cut off, or in no known form",
    "not-recorded": "messages whose content the trace did not record",
    "metrics": "batches of metrics",
    "off-path": "records with nothing at the path that --records gives",
    "unfinished": "a last line that is still being written",
}
_NOTED: dict[Cause, str] = {
    "undated": "records with no time, dated at their import",
    "time-inherited": "messages with no time, given that of the message before or of the conversation",
    "time-adjusted": "messages dated just before the one that they follow, moved up to it to keep the order",
    "branch-guessed": "conversations that do not say which branch was kept, read along the newest",
    "clock-change": "times in an hour that the clocks repeated or skipped, read by the earlier offset",
    "time-borrowed": "lines with no time, given that of the entry before",
    "lines-joined": "lines with a time in another form or place than the others', which began no entry",
    "time-left-over": "entries whose text starts with what may be part of their time, such as pm or a zone",
    "too-many-fields": "fields that stay in the text alone, since the file has too many names of them",
    "completed": "records that were cut off at an earlier import, and replace what it stored",
    "new-year": "dates at which the year was taken to turn",
    "characters-replaced": "records in which a NUL or half a character was replaced by U+FFFD",
    "already-stored": "records that are stored already in another form, which stays as it is",
    "media-named": "messages with pictures, sounds or files, which are named in data.media but not imported",
    "speaker-unknown": "messages whose speaker the export does not name, stored under the speaker's id",
    "time-quoted": "lines that start with a time in another form, kept as part of the message above",
    "expiring": "memories with an expiration_date, which is kept in data and removes nothing here",
    "masked": "texts in which what looks like a secret was masked",
    "shortened": "long texts of which the start and the end are kept",
}
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Options:
    format: str | None = None
    mapping: Mapping[str, str] = field(default_factory=dict)
    time_format: str | None = None
    zone: tzinfo = UTC
    year: int | None = None
    decimal: str | None = None
    encoding: str | None = None
    rows: str | None = None
    header: int | None = None
    sheet: str | None = None
    records: str | None = None


class Item(NamedTuple):
    """An event, and the line that it came from.

    With `own_id`, the file's author chose the id, so one that is stored with other content is a fault.
    `user` names whose memory it belongs in. A `revised` time, also given as `data.updated_at`, makes
    it replace an earlier version. It also replaces a `former_id`, which a shorter file would have given it.
    """

    line: int
    event: dict[str, Any]
    own_id: bool = False
    user: str | None = None
    revised: datetime | None = None
    former_id: str | None = None


class ItemBlock(NamedTuple):
    """Many events key by key, as `parse_columns` takes them, and the lines that they came from."""

    lines: Sequence[int]
    columns: dict[str, list[Any]]
    own_id: bool

    def items(self) -> Iterator[Item]:
        for line, values in zip(self.lines, zip(*self.columns.values(), strict=True), strict=True):
            event = {key: value for key, value in zip(self.columns, values, strict=True) if value}
            yield Item(line, event, self.own_id)


def each_item(items: Iterable[Item | ItemBlock]) -> Iterator[Item]:
    for item in items:
        yield from item.items() if isinstance(item, ItemBlock) else (item,)


@dataclass(frozen=True, slots=True)
class Skipped:
    """Records of one sort that were left out. `first_line` is 0 in a file that has no lines."""

    cause: str
    what: str
    count: int
    first_line: int

    def __str__(self) -> str:
        return f"{self.what}: {self.count:,}" + (f", from line {self.first_line}" if self.first_line else "")


class Remarks:
    """Counts what was left out of one file, or read with a doubt."""

    def __init__(self) -> None:
        self._counts: dict[str, list[int]] = {}

    def skip(self, cause: str, line: int, count: int = 1) -> None:
        if count:
            self._counts.setdefault(cause, [0, line])[0] += count

    note = skip

    def tally(self, cause: str) -> tuple[int, int]:
        """How often it came up, and on which line first."""
        count, line = self._counts.get(cause, (0, 0))
        return count, line

    def clear(self) -> None:
        self._counts.clear()

    def skipped(self) -> tuple[Skipped, ...]:
        return tuple(self._of(_SKIPPED))

    def notes(self, file: str) -> list[Note]:
        return [Note(passed_on(remark.cause), f"{file}: {remark}") for remark in self._of(_NOTED)]

    def _of(self, wordings: Mapping[Any, str]) -> list[Skipped]:
        found = self._counts.items()
        return [Skipped(cause, wordings[cause], *counted) for cause, counted in found if cause in wordings]


class Reading:
    """One file being read, and what its reader has found out about it."""

    def __init__(self, file: TextFile, options: Options, ids: ContentIds | None = None) -> None:
        self.file = file
        self.options = options
        self.ids = ids or ContentIds()
        self.remarks = Remarks()
        self.notes = list(file.notes)
        self.mapping: dict[str, str] = {}
        self.times = ""
        self.numbers: tuple[str, ...] = ()
        self.beside_records: dict[str, Any] = {}

    def json_values(self) -> Iterator[Record]:
        records = json_values(self.file, on_ignored_key=self._set_aside)
        return self._within(records, self.options.records) if self.options.records else records

    def _set_aside(self, key: Record) -> None:
        self.beside_records |= key.value
        self.remarks.skip("other-key", key.line)

    def _within(self, records: Iterator[Record], path: str) -> Iterator[Record]:
        total = 0
        for record in records:
            inner = list(records_at(record, path))
            total += len(inner)
            self.remarks.skip("off-path", record.line, not inner)
            yield from inner
        if not total:
            raise InvalidInput(f"{self.file.name} has no records at {path!r}; check --records")

    def start_last_pass(self) -> None:
        """What earlier passes remarked on will come up again."""
        self.remarks.clear()


def repaired(event: dict[str, Any], line: int, remarks: Remarks) -> dict[str, Any]:
    """An event without what cannot be stored, which the user of another program has no way to avoid."""
    with suppress(orjson.JSONEncodeError):  # it refuses half a character, and writes NaN as null
        if b"\\u0000" not in (written := orjson.dumps(event)) and b"null" not in written:
            return event
    mended: dict[str, Any] = _storable(event, lambda: remarks.note("characters-replaced", line))
    return mended


def is_storable(text: str) -> bool:
    return "\0" not in text and (text.isascii() or not _UNSTORABLE.search(text))


def _storable(value: Any, on_replaced: Callable[[], None]) -> Any:
    if isinstance(value, str):
        if is_storable(value):
            return value
        on_replaced()
        return _UNSTORABLE.sub("\ufffd", value)
    if isinstance(value, dict):
        return {_storable(k, on_replaced): _storable(v, on_replaced) for k, v in value.items()}
    if isinstance(value, list):
        return [_storable(item, on_replaced) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
