"""Tells a file's format by what it holds."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from onceward.core.errors import InvalidInput
from onceward.formats import archive, native
from onceward.formats.binary_tables import BINARY_FORMATS, BINARY_SUFFIXES, read_converted
from onceward.formats.documents import DOCUMENT_FORMATS
from onceward.formats.histories.otlp.reader import read_otlp
from onceward.formats.histories.otlp.records import is_otlp
from onceward.formats.histories.slack import Channel, is_slack, read_slack
from onceward.formats.histories.telegram import is_telegram, read_telegram
from onceward.formats.histories.whatsapp import is_whatsapp, read_whatsapp
from onceward.formats.items import Item, ItemBlock, Options, Reading
from onceward.formats.logs.lines import is_text_log, starts_as_text_log
from onceward.formats.logs.rows import read_json_log, read_text_log
from onceward.formats.logs.table_rows import read_table
from onceward.formats.parsers.converted import Converted
from onceward.formats.parsers.json_stream import is_json, json_values
from onceward.formats.parsers.tables import Table
from onceward.formats.parsers.text import TextFile, Unrecognised
from onceward.formats.products.chatgpt import is_chatgpt, read_chatgpt
from onceward.formats.products.claude import is_claude, read_claude
from onceward.formats.products.mcp import is_mcp, read_mcp
from onceward.formats.products.mem0 import is_mem0, read_mem0
from onceward.formats.products.openai import is_openai, read_openai
from onceward.formats.products.unknown import unless_nested
from onceward.formats.transcripts.claude_code import is_claude_code
from onceward.formats.transcripts.codex import is_codex
from onceward.formats.transcripts.folders import format_by_name
from onceward.formats.transcripts.lines import read_claude_code, read_codex

ARCHIVE = "archive"
_JSON_READERS: dict[str, Callable[[Reading], Iterator[Item]]] = {
    "native": native.read_native,
    "jsonl": read_json_log,
    "chatgpt": read_chatgpt,
    "claude": read_claude,
    "openai": read_openai,
    "mem0": read_mem0,
    "mcp": read_mcp,
    "claude-code": read_claude_code,
    "codex": read_codex,
    "slack": read_slack,
}
# These are not read a JSON value at a time.
_HISTORY_READERS = {
    "slack": read_slack,
    "whatsapp": read_whatsapp,
    "telegram": read_telegram,
    "otlp": read_otlp,
}
HISTORY_FORMATS = ("claude-code", "codex", *_HISTORY_READERS)
_OTHER_FORMATS = (*(_JSON_READERS | _HISTORY_READERS), *DOCUMENT_FORMATS, ARCHIVE)
FORMATS = ("csv", "tsv", *BINARY_FORMATS, "text", *_OTHER_FORMATS)
# One record is enough to know these by.
_MARKS: dict[str, Callable[[Any], bool]] = {
    ARCHIVE: archive.is_archive,
    "chatgpt": is_chatgpt,
    "claude": is_claude,
    "mem0": is_mem0,
    "mcp": is_mcp,
    "claude-code": is_claude_code,
    "codex": is_codex,
    "slack": is_slack,
}
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TABLE_SUFFIXES = (".csv", ".tsv")
SUFFIXES = (*_JSON_SUFFIXES, *_TABLE_SUFFIXES, *BINARY_SUFFIXES, ".log")
_SAMPLE_VALUES = 20
_REGULAR = 0.5


def open_items(reading: Reading) -> tuple[str, Iterator[Item | ItemBlock]]:
    """The file's format and its events. An archive holds more than events, and gives none here."""
    format, items = _open(reading)
    return format, _if_fitting(reading, format, items) if format in HISTORY_FORMATS else items


def _if_fitting(
    reading: Reading, format: str, items: Iterator[Item | ItemBlock]
) -> Iterator[Item | ItemBlock]:
    """Passes the items on, but refuses a file that gave none because it is in another format."""
    file, is_guess = reading.file, reading.options.format is None
    try:
        first = list(islice(items, 1))
    except InvalidInput as error:
        if not is_guess or " --" in str(error):
            raise
        raise InvalidInput(f"{error}. It was read as {format}; if that is wrong, give --format") from None
    if not (first or is_guess or _history_in(file) == format or _json_format(file, mapped=False) == format):
        raise InvalidInput(
            f"{file.name} holds nothing in the format {format}; leave out --format, or change it"
        )
    yield from first
    yield from items


def _open(reading: Reading) -> tuple[str, Iterator[Item | ItemBlock]]:
    file, format = reading.file, reading.options.format
    if isinstance(file.source, Converted):
        return file.source.format, read_converted(reading, file.source)
    if history := _history(reading):
        return history, _HISTORY_READERS[history](reading)
    if not file.head.strip() and len(file.head) < 2**16:
        return "empty", iter(())
    if format is None and (is_json(file) or file.source.path.suffix in _JSON_SUFFIXES):
        format = _json_format(file, mapped=bool(reading.options.mapping or reading.options.records))
        if format == "jsonl" and not (reading.options.mapping or reading.options.records):
            return format, unless_nested(reading, read_json_log(reading))
    if format == ARCHIVE:
        return format, iter(())
    if format in _JSON_READERS:
        return format, _JSON_READERS[format](reading)
    if format == "text" or not (table := _table(file, reading.options)):
        return "text", read_text_log(reading)
    if native.is_native_table(table) and not reading.options.mapping:
        return "native", native.read_native_table(reading, table)
    return "tsv" if table.separator == "\t" else "csv", read_table(reading, table)


def _history(reading: Reading) -> str | None:
    file, options = reading.file, reading.options
    if isinstance(file.source, Channel):
        return "slack"
    if options.format or options.mapping or options.records:
        return options.format if options.format in _HISTORY_READERS else None
    return _history_in(file)


def _history_in(file: TextFile) -> str | None:
    if not is_json(file):
        return "whatsapp" if is_whatsapp(file) else None
    return "otlp" if is_otlp(file) else "telegram" if is_telegram(file) else None


def _json_format(file: TextFile, *, mapped: bool) -> str:
    if mapped:
        return "jsonl"
    natives = messages = count = 0
    for record in islice(json_values(file), _SAMPLE_VALUES):
        for format, has_mark in _MARKS.items():
            if has_mark(record.value):
                return format
        count += 1
        messages += is_openai(record.value)
        natives += native.is_native(record.value)
    # A few faulty lines must be reported as such, not turn the whole file into a log.
    if 2 * max(natives, messages) < count:
        return format_by_name(file.source) or "jsonl"
    return "openai" if messages > natives else "native"


def _table(file: TextFile, options: Options) -> Table | None:
    """Returns the file as a table, or None for a plain text log."""
    if options.format or options.header is not None or file.source.path.suffix in _TABLE_SUFFIXES:
        return Table(file, "\t" if options.format == "tsv" else None, options.header)
    if starts_as_text_log(file):
        return None
    try:
        table = Table(file)
    except Unrecognised:
        table = None
    is_log = is_text_log(file, options.time_format)
    # A line of a log may happen to split like a header, but then few of the others fit it.
    if table and table.columns[1:] and (table.regular >= _REGULAR or not is_log):
        return table
    if is_log:
        return None
    raise Unrecognised(
        f"{file.name} is in no known format: "
        "it is not JSON, a table with a header, or lines that start with a time. "
        "--time-format takes the pattern of a log's times, --format text --map at= stores each line "
        "without one, --header 0 reads a table with no header, and --format prose reads a document"
    )
