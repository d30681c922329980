"""Reads untidy files as text and records, and knows nothing of events.

Everything is streamed, so memory follows the longest record and not the file. Each of the `sources` can be
read more than once, since readers learn from a first pass. Every fault is an `InvalidInput` that names the
file and the line.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from onceward.core.errors import InvalidInput
from onceward.formats import limits
from onceward.formats.parsers.json_stream import is_json, json_values
from onceward.formats.parsers.sources import PathLike, file_source
from onceward.formats.parsers.tables import Table
from onceward.formats.parsers.text import Record, TextFile

__all__ = ["Record", "read_json_lines", "read_records", "read_text"]


@contextmanager
def _text_file(path: PathLike) -> Iterator[TextFile]:
    with ExitStack() as cleanup:
        yield TextFile(file_source(path, cleanup))


def read_text(path: PathLike) -> str:
    """A whole file, without its byte order mark and with plain newlines."""
    with _text_file(path) as file:
        with file.open() as stream:
            text = stream.read(limits.DOCUMENT_CHARACTERS + 1)
        if len(text) > limits.DOCUMENT_CHARACTERS:
            raise InvalidInput(
                f"{file.name} is longer than the limit of {limits.DOCUMENT_CHARACTERS:,} characters"
            )
        return text.removeprefix("\ufeff")


def read_json_lines(path: PathLike) -> Iterator[Record]:
    """Each JSON value in a file, as it stands."""
    with _text_file(path) as file:
        yield from json_values(file, flatten=False)


def read_records(path: PathLike) -> Iterator[Record]:
    """The rows of a table, or the objects in JSON Lines or a JSON list. Each record's value is a dict."""
    with _text_file(path) as file:
        if is_json(file) or file.source.path.suffix in (".json", ".jsonl", ".ndjson"):
            yield from map(as_object, json_values(file))
        elif file.head.strip():
            yield from Table(file).rows()


def as_object(record: Record) -> Record:
    if not isinstance(record.value, dict):
        raise record.error(f"expected a JSON object, not {str(record.value)[:40]!r}")
    return record
