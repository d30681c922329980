"""A span or a log record as an event, and the turns that it holds."""

import re
from datetime import datetime
from typing import Any, NamedTuple

from onceward.core.messages.turns import Json, as_text, present
from onceward.core.times import from_micros, iso
from onceward.formats import limits
from onceward.formats.histories.otlp import genai
from onceward.formats.histories.otlp.genai import GenAiMessage
from onceward.formats.histories.otlp.records import attributes_of, fields, id_of, nanoseconds, value_of
from onceward.formats.ids import content_hash
from onceward.formats.items import Reading
from onceward.formats.products.fields import Fields

_SPAN_KINDS = {"1": "internal", "2": "server", "3": "client", "4": "producer", "5": "consumer"}
_STATUSES = {"1": "ok", "2": "error"}
_LEVELS = ("TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL")
_CONVERSATION_KEYS = ("gen_ai.conversation.id", "session.id")
_NOT_IN_NAMES = re.compile(r"\W")
WHOLE, PIECE, TOOL = "whole", "piece", "tool"


class Talk(NamedTuple):
    """The turns of a `WHOLE` call to a model, of a `TOOL`'s run, or the `PIECE` that one event holds."""

    extent: str
    at: int
    sent: list[GenAiMessage]
    returned: list[GenAiMessage]


class Signal(NamedTuple):
    """A span or a log record. One that is only a message has no `event`."""

    trace: str
    span: str
    conversation: str
    agent: str
    start: int
    end: int
    event: Json | None
    talks: list[Talk]


def moment(nanoseconds: int) -> datetime:
    return from_micros(nanoseconds // 1_000)


def span_signal(span: Fields, reading: Reading) -> Signal:
    trace, id, attributes = id_of(span, "traceid"), id_of(span, "spanid"), attributes_of(span)
    start, end = nanoseconds(span, "starttimeunixnano"), nanoseconds(span, "endtimeunixnano")
    if not start:
        raise span.record.error("a span has no startTimeUnixNano")
    talks, happenings = [Talk(WHOLE, start, *genai.take_messages(attributes))], []
    if attributes.get("gen_ai.operation.name") == "execute_tool":
        talks = _tool_talk(attributes, id, start)
    for event in (fields(span.record, item, "a span's event") for item in span.items("events")):
        name, at, details = (
            event.text("name"),
            nanoseconds(event, "timeunixnano") or start,
            attributes_of(event),
        )
        if genai.MESSAGE_EVENT.fullmatch(name):
            talks.append(_piece(name, details.get("gen_ai.event.content", details), at))
        else:
            talks.append(Talk(WHOLE, at, *genai.take_messages(details)))
            happenings.append(_data({"name": name, "at": iso(moment(at))}, details, span, reading))
    status, links = (
        span.object("status"),
        (fields(span.record, item, "a link") for item in span.items("links")),
    )
    own = present(
        name=span.text("name"),
        trace_id=trace or None,
        span_id=id or None,
        parent_span_id=id_of(span, "parentspanid") or None,
        span_kind=_named(span.name("kind"), _SPAN_KINDS),
        status=_named(status.name("code"), _STATUSES) or "unset",
        duration_ms=(end - start) / 1e6 if end >= start else None,
        events=happenings or None,
        links=[f"{id_of(link, 'traceid')}/{id_of(link, 'spanid')}" for link in links] or None,
    )
    stored = {
        "id": content_hash(["otlp", trace, id, start]) if id else reading.ids.of(span.raw),
        "kind": "span",
        "text": ": ".join(filter(None, (span.text("name"), status.text("message")))),
        "data": _data(own, attributes, span, reading),
    }
    return Signal(trace, id, *_names(attributes), start, max(start, end), stored, talks)


def _tool_talk(attributes: Json, span: str, at: int) -> list[Talk]:
    arguments, result = (attributes.get(f"gen_ai.tool.call.{key}") for key in ("arguments", "result"))
    if arguments is None and result is None:
        return []
    call = genai.call(
        attributes.get("gen_ai.tool.call.id") or span, attributes.get("gen_ai.tool.name"), arguments
    )
    returned = [] if result is None else [genai.result(call.id, result)]
    return [Talk(TOOL, at, [GenAiMessage("assistant", calls=(call,))], returned)]


def _piece(name: str, body: Any, at: int) -> Talk:
    turns = genai.turns_of_event(name, body)
    return Talk(PIECE, at, [], turns) if name == genai.CHOICE else Talk(PIECE, at, turns, [])


def log_signal(log: Fields, reading: Reading) -> Signal:
    trace, span, attributes = id_of(log, "traceid"), id_of(log, "spanid"), attributes_of(log)
    if not (at := nanoseconds(log, "timeunixnano") or nanoseconds(log, "observedtimeunixnano")):
        raise log.record.error("a log record has neither timeUnixNano nor observedTimeUnixNano")
    name, body = (
        log.text("eventname") or str(attributes.get("event.name") or ""),
        value_of(log, log.raw.get("body")),
    )
    if genai.MESSAGE_EVENT.fullmatch(name):
        return Signal(trace, span, *_names(attributes), at, at, None, [_piece(name, body, at)])
    talk = Talk(WHOLE, at, *genai.take_messages(attributes))
    severity = log.raw.get("severitynumber")
    level = _LEVELS[(severity - 1) // 4] if type(severity) is int and 1 <= severity <= 24 else None
    own = present(
        name=name or None,
        trace_id=trace or None,
        span_id=span or None,
        level=level or log.text("severitytext") or None,
    )
    stored = {
        "id": reading.ids.of(log.raw),
        "kind": "log",
        "text": name if body is None else as_text(body),
        "data": _data(own, attributes, log, reading),
    }
    return Signal(trace, span, *_names(attributes), at, at, stored, [talk])


def resource_data(resource: Fields, reading: Reading) -> Json:
    attributes = attributes_of(resource)
    service = attributes.pop("service.name", None)
    return present(service=service, resource=_data({}, attributes, resource, reading) or None)


def _names(attributes: Json) -> tuple[str, str]:
    """Returns the names of the conversation and of the agent."""
    conversation = next((attributes[key] for key in _CONVERSATION_KEYS if attributes.get(key)), "")
    return str(conversation), str(attributes.get("gen_ai.agent.name") or "")


def _named(code: str, names: dict[str, str]) -> str | None:
    """Returns an enumeration's name, from a number or from protobuf's spelling such as STATUS_CODE_ERROR."""
    name = code.rpartition("_")[2].lower()
    return name if name in names.values() else names.get(code)


def _data(own: Json, attributes: Json, holder: Fields, reading: Reading) -> Json:
    """Makes an event's data of attributes.

    `http.route` becomes `http_route`, which SQL can name without quotes.
    """
    data, half = dict(own), limits.TOOL_CHARACTERS // 2
    for key, value in attributes.items():
        name = _NOT_IN_NAMES.sub("_", key)
        while name in data or name in ("service", "resource"):
            name = f"attribute_{name}" if not name.startswith("attribute_") else f"{name}_{len(data)}"
        data[name] = value
        if isinstance(value, str) and len(value) > 2 * half:
            reading.remarks.note("shortened", holder.record.line)
            data[name] = f"{value[:half]}\n[cut from {len(value):,} characters]\n{value[-half:]}"
    return data
