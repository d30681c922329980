"""Reads a transcript's lines, for an import and for the hook. Its assistant may still be writing it."""

import json
from collections.abc import Iterator
from contextlib import suppress

from onceward.formats.items import Item, Reading, Remarks
from onceward.formats.parsers.text import Record, check_record, json_parts
from onceward.formats.transcripts.claude_code import ClaudeCode
from onceward.formats.transcripts.codex import Codex
from onceward.formats.transcripts.reader import Reader, Session, fields_of


def read_claude_code(reading: Reading) -> Iterator[Item]:
    return _read(reading, ClaudeCode(Session(), reading.remarks))


def read_codex(reading: Reading) -> Iterator[Item]:
    return _read(reading, Codex(Session(), reading.remarks))


def _read(reading: Reading, reader: Reader) -> Iterator[Item]:
    for record in _records(reading):
        yield from reader.read(fields_of(record))


def _records(reading: Reading) -> Iterator[Record]:
    file = reading.file
    if _object_in(file.head.lstrip().partition("\n")[0]) is None:
        yield from reading.json_values()  # it has been indented, or made into a list
        return
    for number, text in enumerate(file.lines(), 1):
        if record := record_in(text, file.name, number, reading.remarks):
            yield record


def record_in(text: str, file: str, number: int, remarks: Remarks) -> Record | None:
    """Parses a line, or returns None if it is blank, or incomplete after a crash or during a write."""
    check_record(file, number, len(text), json_parts(text))
    if (value := _object_in(text)) is not None:
        return Record(file, number, value)
    if text.strip():
        remarks.skip("damaged" if text.endswith("\n") else "unfinished", number)
    return None


def _object_in(text: str) -> dict[str, object] | None:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), dict):
            return value
    return None
