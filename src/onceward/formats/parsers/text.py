"""A file as text, in whichever encoding it was saved, and the records read from it."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, NamedTuple, TextIO

from onceward.core.errors import InvalidInput
from onceward.core.results import Note
from onceward.formats import limits
from onceward.formats.parsers.sources import Source

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_BINARY_STARTS = {
    b"PK\x03\x04": "a zip or a spreadsheet; unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel file, or another office file; save it as CSV or xlsx",
    b"SQLite format 3": "a SQLite database; a store is opened with --db",
    b"%PDF": "a PDF",
    b"PAR1": "a Parquet file; save it as CSV or JSON Lines",
}
_CONTROL_BYTES = re.compile(rb"[\x00-\x08\x0e-\x19]")
_HEAD_CHARACTERS = 2**18


class Unrecognised(InvalidInput):
    """The file is in none of the formats that are read."""


class Record(NamedTuple):
    """A table's row or a JSON value, and the line on which it starts."""

    file: str
    line: int
    value: Any

    def error(self, message: object) -> InvalidInput:
        return error_at(self.file, self.line, message)


def error_at(file: str, line: int, message: object) -> InvalidInput:
    return InvalidInput(f"{file}, line {line}: {message}")


class TextFile:
    """A file that is read as text. `notes` says when the encoding was a guess."""

    def __init__(self, source: Source, encoding: str | None = None) -> None:
        self.source = source
        self.name = source.name
        self.notes: tuple[Note, ...] = ()
        self.encoding = _known(encoding) if encoding else self._find_encoding()

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """Every kind of line end reads as a newline."""
        with self.source.open() as stream:
            encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
            try:
                yield io.TextIOWrapper(stream, encoding)
            except UnicodeError as error:
                raise self._undecodable() from error

    def lines(self) -> Iterator[str]:
        with self.open() as text:
            yield from lines_of(text, self.name)

    @cached_property
    def head(self) -> str:
        """Its start, to tell the format by. Where the file is longer, this ends with a whole line."""
        with self.open() as text:
            head = text.read(_HEAD_CHARACTERS)
            return head[: head.rfind("\n") + 1] or head if text.read(1) else head

    def _find_encoding(self) -> str:
        with self.source.open() as stream:
            start = stream.read(4_096)
        if encoding := _wide_encoding(start):
            return encoding
        for mark, what in _BINARY_STARTS.items():
            if start.startswith(mark):
                raise Unrecognised(f"{self.name} is {what}")
        if len(_CONTROL_BYTES.findall(start)) > max(4, len(start) // 20):
            raise Unrecognised(f"{self.name} is not a text file")
        sample = self._first_block_not_in_utf8()
        # Text in an older encoding is seldom valid UTF-8 for long, so such a file is UTF-8 with a fault.
        if sample is None or _mostly_utf8(start + sample):
            return "utf-8"
        encoding = _legacy_encoding(sample)
        message = f"{self.name} is not UTF-8 and was read as {encoding}; if that is wrong, give --encoding"
        self.notes = (Note("encoding-guessed", message),)
        return encoding

    def _first_block_not_in_utf8(self) -> bytes | None:
        decoder = codecs.getincrementaldecoder("utf-8")()
        with self.source.open() as stream:
            while True:
                block = stream.read(2**18)
                try:
                    decoder.decode(block, final=not block)
                except UnicodeDecodeError as error:
                    return error.object + stream.readline(2**12)
                if not block:
                    return None

    def _undecodable(self) -> InvalidInput:
        line = 1
        decoder = codecs.getincrementaldecoder(self.encoding)("replace")
        with self.source.open() as stream:
            while block := stream.read(2**16):
                try:
                    good, fault, _ = decoder.decode(block).partition("\ufffd")
                except UnicodeError:
                    break  # UTF-16 without its byte order mark
                line += good.count("\n")
                if fault:
                    break
        return error_at(self.name, line, f"this is not {self.encoding} text; mend it, or give --encoding")


def lines_of(text: TextIO, file: str, first_line: int = 1) -> Iterator[str]:
    for number, line in enumerate(iter(partial(text.readline, limits.RECORD_CHARACTERS + 1), ""), first_line):
        if len(line) > limits.RECORD_CHARACTERS:
            raise too_long(file, number)
        # Files that were joined have a byte order mark at each seam.
        yield line.removeprefix("\ufeff")


def too_long(file: str, line: int) -> InvalidInput:
    return error_at(
        file, line, f"a record is longer than the limit of {limits.RECORD_CHARACTERS:,} characters"
    )


def json_parts(text: str) -> int:
    """Returns an upper bound on the values in some JSON, far quicker than parsing it."""
    return sum(map(text.count, "{[,"))


def check_record(file: str, line: int, characters: int, parts: int) -> None:
    if characters > limits.RECORD_CHARACTERS:
        raise too_long(file, line)
    if parts > limits.RECORD_PARTS:
        raise error_at(file, line, f"a record has more parts than the limit of {limits.RECORD_PARTS:,}")


def _known(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise InvalidInput(f"unknown encoding {encoding!r}; use a name such as utf-8 or cp1252") from None
    return codecs.lookup(encoding).name


def _wide_encoding(start: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 and min(even, odd) < len(start) / 40:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _mostly_utf8(sample: bytes) -> bool:
    text = sample.decode("utf-8", "replace")
    faults = text.count("\ufffd")
    return len(text) - len(text.encode("ascii", "ignore")) - faults >= faults


def _legacy_encoding(sample: bytes) -> str:
    # Western text has its accents one or two at a time. On so little, a detector does worse than this guess.
    runs = re.findall(rb"[\x80-\xff]+", sample)
    if sum(len(run) > 2 for run in runs) <= len(runs) / 10:
        # Old Macs keep their accented letters where Windows has rare signs or nothing.
        mac = re.search(rb"[\x81\x8d\x8f\x90\x9d]|[a-z][\x86-\x89\x8e\x9f]", sample)
        return "mac-roman" if mac else "cp1252"
    from charset_normalizer import from_bytes

    best = from_bytes(b"\n".join(line for line in sample.splitlines() if not line.isascii())).best()
    return codecs.lookup(best.encoding).name if best else "cp1252"
