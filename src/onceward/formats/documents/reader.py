"""Reads a document by its format, and gives its passages as events."""

import codecs
import re
from contextlib import suppress
from datetime import UTC
from typing import Any

from onceward.core.documents import PASSAGE_KIND, PLACE_KEYS
from onceward.core.errors import InvalidInput, needs_extra
from onceward.core.limits import NAME_BYTES, TAGS
from onceward.core.time_spellings import NO_YEAR
from onceward.core.times import iso, parse_time
from onceward.formats import limits
from onceward.formats.documents.document import Document, bytes_of, text_of
from onceward.formats.documents.passages import passages_in
from onceward.formats.documents.pdf import read_pdf
from onceward.formats.documents.prose import read_prose
from onceward.formats.items import Options
from onceward.formats.logs.times import readings_of
from onceward.formats.parsers.sources import Source
from onceward.formats.parsers.text import TextFile

_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_CHARSET = re.compile(rb"<meta[^<>]{0,200}charset=[\"']?([\w-]{1,40})", re.IGNORECASE)
_DATE_KEYS = ("date", "created")


def read_document(source: Source, format: str, encoding: str | None) -> Document:
    """Raises `InvalidInput` for one that cannot be read, and `MissingExtra` for want of its library."""
    document = Document(source.name)
    with needs_extra("documents", f"reading {source.name}"):
        if format == "pdf":
            read_pdf(bytes_of(source), document)
        elif format == "docx":
            content = _word_file(source)
            from onceward.formats.documents.word import read_word

            read_word(content, document)
        elif format == "html":
            from onceward.formats.documents.html import read_html

            read_html(_text(_html_file(source, encoding), document), document)
        elif format == "markdown":
            from onceward.formats.documents.markdown import read_markdown

            read_markdown(_text(TextFile(source, encoding), document), document)
        else:
            read_prose(_text(TextFile(source, encoding), document), document)
    if not document.blocks and document.skipped and format in ("docx", "html"):
        held = "; ".join(skipped.what for skipped in document.skipped)
        raise InvalidInput(f"{source.name} has no text that can be read. It holds only {held}")
    return document


def _text(file: TextFile, document: Document) -> str:
    document.notes += file.notes
    return text_of(file)


def _word_file(source: Source) -> bytes:
    content = bytes_of(source)
    if content.startswith(_OLD_OFFICE) and "EncryptedPackage".encode("utf-16-le") in content:
        raise InvalidInput(f"{source.name} is encrypted; save a copy without its password, and import that")
    if content.startswith((_OLD_OFFICE, b"{\\rtf")):
        raise InvalidInput(f"{source.name} is in an older format of Word; save it as .docx")
    return content


def _html_file(source: Source, encoding: str | None) -> TextFile:
    """A page that is not in Unicode is read as it declares itself, where it does."""
    file = TextFile(source, encoding)
    with source.open() as stream:
        declared = _CHARSET.search(stream.read(4_096))
    with suppress(LookupError, InvalidInput):  # the guess stands, with its note
        if file.notes and declared and "utf" not in (name := codecs.lookup(declared[1].decode()).name):
            return TextFile(source, "cp1252" if name in ("iso8859-1", "ascii") else name)  # as browsers do
    return file


def events_of(document: Document, options: Options) -> list[dict[str, Any]]:
    """Its passages as events, which still lack an id, and the `file` and `path` of their data."""
    shared = {"kind": PASSAGE_KIND, "tags": _tags(document), "at": _date(document, options)}
    properties = {
        f"own_{key}" if key in PLACE_KEYS else key: value
        for key, value in document.properties.items()
        if key != "tags" or not shared["tags"]
    }
    events: list[dict[str, Any]] = []
    for text, heading, page, last_page in passages_in(document.blocks):
        if len(events) == limits.DOCUMENT_PARTS:
            raise InvalidInput(
                f"{document.name} has more passages than the limit of {limits.DOCUMENT_PARTS:,}"
            )
        place = {"heading": heading, "page": page, "last_page": last_page}
        events.append({**shared, "text": text, "data": {k: v for k, v in place.items() if v} | properties})
    if properties and not events:  # a note that is all front matter
        events.append({**shared, "text": "", "data": properties})
    return events


def _tags(document: Document) -> list[str]:
    """What cannot be a list of tags stays in the data."""
    given = document.properties.get("tags") or []
    if isinstance(given, str):
        given = given.split("," if "," in given else None)
    if not isinstance(given, list) or given[TAGS:] or any(isinstance(tag, dict | list) for tag in given):
        return []
    tags = [name for tag in given if tag is not None and (name := str(tag).strip().removeprefix("#"))]
    return list(dict.fromkeys(tags)) if all(len(tag.encode()) <= NAME_BYTES for tag in tags) else []


def _date(document: Document, options: Options) -> str | None:
    """The date in its front matter, spelt in any way that a log's may be. It also stays in the data."""
    keys = {key.lower(): key for key in document.properties}
    key = next((keys[name] for name in _DATE_KEYS if name in keys), None)
    if key is None or not (written := str(document.properties[key]).strip()):
        return None
    # A --time-format may be meant for a log in the same import, so it need not fit.
    readings = readings_of(written, options) or readings_of(written, Options(zone=options.zone))
    moments = {readings[options.time_format]} if options.time_format in readings else {*readings.values()}
    problem = "is ambiguous; give --time-format dmy, mdy or ymd" if len(moments) > 1 else "is no full date"
    with suppress(InvalidInput):  # a year out of range
        if len(moments) == 1 and (moment := moments.pop()).year != NO_YEAR:
            return iso(parse_time(moment, options.zone, key).astimezone(UTC))
    document.note("undated", f"its {key} is not taken as its time, since {written[:80]!r} {problem}")
    return None
