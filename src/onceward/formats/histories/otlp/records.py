"""Streams the spans, log records and resources of OTLP's JSON, and decodes their values."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from onceward.core.errors import InvalidInput
from onceward.formats.items import Remarks
from onceward.formats.parsers.json_stream import Scanner
from onceward.formats.parsers.text import Record, TextFile
from onceward.formats.products.fields import Fields

SPAN, LOG, RESOURCE = "spans", "logrecords", "resource"
# Grafana Tempo calls the list `batches`, and early versions called a scope an instrumentation library.
_STARTS_AS_OTLP = re.compile(
    r'\s*(\[\s*)?\{\s*"(resource_?(spans|logs|metrics)"\s*:\s*\[|batches"\s*:\s*\[\s*\{\s*"resource")', re.I
)
_RESOURCES = ("resourcespans", "resourcelogs", "batches")
_SCOPES = ("scopespans", "scopelogs", "instrumentationlibraryspans")
_HEX = re.compile(r"(?:[0-9a-fA-F]{16}){1,2}")


def is_otlp(file: TextFile) -> bool:
    return bool(_STARTS_AS_OTLP.match(file.head))


@lru_cache(maxsize=256)
def _folded(key: str) -> str:
    """The standard spells `traceId`, and some writers `trace_id`."""
    return key.replace("_", "").lower()


def fields(record: Record, value: Any, what: str) -> Fields:
    """An object whose keys are in lower case and have no underscores."""
    raw = Fields(record, {} if value is None else value, what).raw
    return Fields(record, {_folded(key): item for key, item in raw.items()}, what)


def records_in(file: TextFile, remarks: Remarks) -> Iterator[tuple[str, Fields]]:
    """Spans and log records, each run of them followed by the resource that it came from."""
    with file.open() as text:
        scanner = Scanner(file.name, text)
        while opening := scanner.peek():
            start = scanner.line
            try:
                for _ in scanner.members("[", "]") if opening == "[" else [None]:
                    yield from _request(scanner, remarks)
            except InvalidInput:
                if start == 1 or start != _unfinished_line(file):
                    raise
                remarks.skip("unfinished", start)
                return


def _unfinished_line(file: TextFile) -> int:
    """The number of the line after the last line end. A collector may be writing it now."""
    with file.open() as text:
        return 1 + sum(block.count("\n") for block in iter(partial(text.read, 2**20), ""))


def _request(scanner: Scanner, remarks: Remarks) -> Iterator[tuple[str, Fields]]:
    for key in map(_folded, scanner.names()):
        if key in _RESOURCES:
            for _ in _list(scanner):
                yield from _of_resource(scanner)
        elif key == "resourcemetrics":
            for _ in _list(scanner):
                remarks.skip("metrics", scanner.value().line)
        elif (other := scanner.value()).value:
            remarks.skip("other-key", other.line)


def _list(scanner: Scanner) -> Iterator[None]:
    if scanner.peek() == "n":
        scanner.value()  # null
    else:
        yield from scanner.members("[", "]")


def _of_resource(scanner: Scanner) -> Iterator[tuple[str, Fields]]:
    resource = Record(scanner.file, scanner.line, {})
    for key in map(_folded, scanner.names()):
        if key in _SCOPES:
            for _ in _list(scanner):
                yield from _of_scope(scanner)
        elif key == RESOURCE:
            resource = scanner.value()
        else:
            scanner.value()
    yield RESOURCE, fields(resource, resource.value, "a resource")


def _of_scope(scanner: Scanner) -> Iterator[tuple[str, Fields]]:
    for key in map(_folded, scanner.names()):
        if key in (SPAN, LOG):
            for _ in _list(scanner):
                record = scanner.value()
                yield key, fields(record, record.value, "a span" if key == SPAN else "a log record")
        else:
            scanner.value()


def attributes_of(holder: Fields) -> dict[str, Any]:
    values: dict[str, Any] = value_of(holder, {"kvlistValue": {"values": holder.items("attributes")}})
    return values


def value_of(holder: Fields, value: Any) -> Any:
    """OTLP wraps each value in an object that names its type."""
    try:
        return _unwrapped(value)
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
        raise holder.record.error(
            'a value is not in OTLP\'s form, such as {"key": "a", "value": {"intValue": "1"}}'
        ) from None


def _unwrapped(value: Any) -> Any:
    for key, inner in (value or {}).items():
        match _folded(key):
            case "arrayvalue":
                return [_unwrapped(item) for item in inner.get("values") or ()]
            case "kvlistvalue":
                return {str(pair["key"]): _unwrapped(pair.get("value")) for pair in inner.get("values") or ()}
            case "intvalue":
                return int(inner)
            case "doublevalue":
                return float(inner)
            case "stringvalue" | "boolvalue" | "bytesvalue":
                return inner
    return None


def id_of(holder: Fields, key: str) -> str:
    """Returns an id in hexadecimal, as the standard has it. Protobuf's own JSON has base64."""
    written = holder.text(key)
    if not _HEX.fullmatch(written):
        with suppress(ValueError):
            if len(decoded := base64.b64decode(written, validate=True)) in (8, 16):
                written = decoded.hex()
    return written.lower() if written.strip("0") else ""


def nanoseconds(holder: Fields, key: str) -> int:
    """Returns a time in nanoseconds since 1970, or 0 if there is none."""
    written = holder.raw.get(key) or 0
    with suppress(TypeError, ValueError, OverflowError):
        if 0 <= int(written) < 2**63 - 1:
            return int(written)
    raise holder.record.error(f"the time {str(written)[:40]!r} is not in nanoseconds since 1970")
