"""Turns OTLP traces in protobuf into JSON lines: one request, or the Collector's file of many."""

import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO

from onceward.core.errors import InvalidInput, needs_extra
from onceward.formats import limits
from onceward.formats.parsers.sources import Source, file_source

# The Collector puts its length before each request. A request opens with a resource, which names its service.
_START = re.compile(rb"([\x00-\x09].{3})?\n[\x80-\xff]{0,4}[\x00-\x7f]\n.*?\x0cservice\.name\x12", re.DOTALL)
SUFFIXES = (".pb", ".binpb")


def is_protobuf(source: Source) -> bool:
    with source.open() as stream:
        return bool(_START.match(stream.read(2**13)))


def as_json(source: Source, cleanup: ExitStack) -> Source:
    """A temporary file under the same name, with a line for each request."""
    with needs_extra("otel", f"Reading {source.name}, which is OTLP in protobuf,"):
        from google.protobuf.json_format import MessageToDict
        from google.protobuf.message import DecodeError
        from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    path = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="onceward-")), "traces")
    with source.open() as stream, path.open("w", encoding="utf-8") as lines:
        for number, request in enumerate(_requests(source.name, stream), 1):
            problem = f"{source.name}: request {number:,} is damaged, or holds logs or metrics and no traces"
            try:
                traces = TracesData.FromString(request)
            except DecodeError:
                raise InvalidInput(problem) from None
            scopes = (scope for resource in traces.resource_spans for scope in resource.scope_spans)
            if any(len(span.span_id) != 8 for scope in scopes for span in scope.spans):
                raise InvalidInput(problem)
            print(json.dumps(MessageToDict(traces)), file=lines)
    return replace(file_source(path, cleanup), name=source.name)


def _requests(name: str, stream: IO[bytes]) -> Iterator[bytes]:
    too_long = InvalidInput(f"{name}: a request is longer than the limit of {limits.PROTOBUF_BYTES:,} bytes")
    length = stream.read(4)
    if length.startswith(b"\n"):
        request = length + stream.read(limits.PROTOBUF_BYTES)
        if len(request) > limits.PROTOBUF_BYTES:
            raise too_long
        yield request
        return
    while length:
        if (size := int.from_bytes(length)) > limits.PROTOBUF_BYTES:
            raise too_long
        if len(length) < 4 or len(request := stream.read(size)) < size:
            raise InvalidInput(f"{name} is cut off in its last request")
        yield request
        length = stream.read(4)
