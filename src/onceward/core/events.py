"""An event: as callers give it, as it is stored, and as it is returned."""

import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from typing import Any, NamedTuple

import orjson

from onceward.core import limits
from onceward.core.errors import InvalidInput
from onceward.core.facts import parse_fact
from onceward.core.results import Note
from onceward.core.times import all_to_micros, from_micros, iso, parse_time, to_micros
from onceward.core.values import check_keys, check_name, check_text, dump_json, load_json

DEFAULT_KIND = "message"
FACT_KIND = "fact"
# What someone said or wrote down, as against what a system recorded.
SAID_KINDS = (DEFAULT_KIND, "note")

# The keys that a caller gives, in the order of the native format.
EVENT_KEYS = (
    "id",
    "at",
    "kind",
    "role",
    "actor",
    "thread",
    "subject",
    "call_id",
    "text",
    "tags",
    "data",
    "fact",
    "replaces",
)
# An export carries these two. They are accepted and given anew.
_ACCEPTED_KEYS = frozenset((*EVENT_KEYS, "seq", "recorded_at"))


@dataclass(frozen=True, slots=True, repr=False)
class Event:
    """One thing that happened. `notes` say when it is a tombstone or has been replaced."""

    id: str
    seq: int
    at: datetime
    recorded_at: datetime
    kind: str = DEFAULT_KIND
    text: str = ""
    role: str | None = None
    actor: str | None = None
    thread: str | None = None
    subject: str | None = None
    call_id: str | None = None
    tags: tuple[str, ...] = ()
    data: Mapping[str, Any] = field(default_factory=dict, hash=False)
    fact: Mapping[str, Any] | None = field(default=None, hash=False)
    replaces: str | None = None
    notes: tuple[Note, ...] = field(default=(), compare=False)

    def native(self) -> dict[str, Any]:
        """The event as one line of the native format, without its empty keys."""
        line = {key: value for key in EVENT_KEYS if (value := getattr(self, key))}
        if self.tags:
            line["tags"] = list(self.tags)
        return line | {"at": iso(self.at), "seq": self.seq, "recorded_at": iso(self.recorded_at)}

    def __repr__(self) -> str:
        shown = {key: value for key, value in self.native().items() if key != "recorded_at"}
        return f"Event({', '.join(f'{key}={value!r}' for key, value in shown.items())})"


class Draft(NamedTuple):
    """A checked event that is not stored yet. None marks a key that the caller left out."""

    id: str | None
    at: int | None
    kind: str | None
    role: str | None
    actor: str | None
    thread: str | None
    subject: str | None
    call_id: str | None
    text: str | None
    tags: str | None
    data: str | None
    fact: str | None
    replaces: str | None


class Entry(NamedTuple):
    """An event as one row of the ledger: times in microseconds; tags, data and fact as JSON text."""

    seq: int
    id: str
    at: int
    kind: str
    role: str | None
    actor: str | None
    thread: str | None
    subject: str | None
    call_id: str | None
    text: str
    tags: str | None
    data: str | None
    fact: str | None
    replaces: str | None
    recorded_at: int
    dated: int  # 1 if the caller gave `at`
    replaces_seq: int | None
    replaced_by: int | None

    def event(self, notes: tuple[Note, ...] = ()) -> Event:
        return Event(
            self.id,
            self.seq,
            from_micros(self.at),
            from_micros(self.recorded_at),
            self.kind,
            self.text,
            self.role,
            self.actor,
            self.thread,
            self.subject,
            self.call_id,
            tuple(load_json(self.tags)) if self.tags else (),
            load_json(self.data) if self.data else {},
            load_json(self.fact) if self.fact else None,
            self.replaces,
            notes,
        )


def parse_event(given: Mapping[str, Any] | Event, zone: tzinfo) -> Draft:
    """Checks an event. A key whose value is None counts as left out."""
    if type(given) is not dict:
        if isinstance(given, Event):
            given = given.native()
        elif not isinstance(given, Mapping):
            raise InvalidInput(f"an event must be a mapping, not {type(given).__name__}")
    if not _ACCEPTED_KEYS.issuperset(given):
        check_keys((key for key in given if key not in _ACCEPTED_KEYS), (*EVENT_KEYS,), "an event")
    # Spelt out key by key because this is the inner loop of every import.
    get = given.get
    draft = Draft(
        None if (value := get("id")) is None else check_name(value, "id"),
        None if (value := get("at")) is None else to_micros(parse_time(value, zone, "at")),
        None if (value := get("kind")) is None else check_name(value, "kind"),
        None if (value := get("role")) is None else check_name(value, "role"),
        None if (value := get("actor")) is None else check_name(value, "actor"),
        None if (value := get("thread")) is None else check_name(value, "thread"),
        None if (value := get("subject")) is None else check_name(value, "subject"),
        None if (value := get("call_id")) is None else check_name(value, "call_id"),
        None if (value := get("text")) is None else check_text(value, "text"),
        None if (value := get("tags")) is None else _dump_tags(value),
        None if (value := get("data")) is None else _dump_data(value),
        None if (value := get("fact")) is None else dump_json(parse_fact(value, zone), "fact"),
        None if (value := get("replaces")) is None else check_name(value, "replaces"),
    )
    if draft.fact and not draft.subject:
        raise InvalidInput("an event with a fact needs a subject")
    if not draft.text and not _has_content(draft):
        raise InvalidInput("an event needs some content: text, data, tags, a subject, a kind or a fact")
    return draft


def parse_columns(given: Mapping[str, Sequence[Any]]) -> dict[str, Sequence[Any]]:
    """Checks events that come key by key, several times as fast as one by one, and gives a draft's values.

    Each has an id and some content, and none a fact or `replaces`. Times have a zone, and `data` holds only
    JSON's own types. None counts as left out, but a time is given for all or for none.
    """
    columns: dict[str, Sequence[Any]] = {}
    for key, values in given.items():
        if key == "at":
            micros = columns[key] = all_to_micros(values)
            for extreme in (min(micros), max(micros)):
                parse_time(values[micros.index(extreme)], UTC, "at")
        elif key == "data":
            columns[key] = _dump_all_data(values)
        elif key == "tags":
            columns[key] = [_dump_tags(tags) if tags else None for tags in values]
        else:
            _check_all_text(list(filter(None, values)), key)
            if key == "kind" and FACT_KIND in values:
                raise InvalidInput(f"the kind {FACT_KIND!r} needs a fact")
            columns[key] = values
    return columns


def _check_all_text(texts: list[str], what: str) -> None:
    limit = limits.TEXT_BYTES if what == "text" else limits.NAME_BYTES
    check_text("".join(texts), what, sys.maxsize)
    if 4 * max(map(len, texts), default=0) > limit:
        for text in texts:
            check_text(text, what, limit)


def _dump_all_data(values: Sequence[Any]) -> Sequence[str | None]:
    with suppress(orjson.JSONEncodeError):
        texts = list(map(bytes.decode, map(orjson.dumps, values)))
        whole = "".join(texts)
        is_flat = whole.count("{") == len(texts) and ("[" not in whole or not re.search(r"[\[,]\[", whole))
        # orjson writes NaN as null.
        is_plain = ("null" not in whole or not re.search(r"[:,\[]null", whole)) and "\\u0000" not in whole
        if is_flat and is_plain and 4 * len(whole) <= limits.JSON_BYTES:
            return [None if text == "{}" else text for text in texts] if "{}" in whole else texts
    return [_dump_data(data) if data else None for data in values]


def _has_content(draft: Draft) -> bool:
    # A tool may answer with nothing, and its call still needs that answer.
    return bool(
        draft.data not in (None, "{}")
        or draft.tags not in (None, "[]")
        or draft.kind not in (None, DEFAULT_KIND)
        or draft.subject
        or draft.call_id
    )


def _dump_tags(tags: object) -> str:
    if isinstance(tags, set | frozenset):
        tags = sorted(tags, key=str)
    elif not isinstance(tags, list | tuple):
        raise InvalidInput(f"tags must be a list of names, not {type(tags).__name__}")
    if len(tags) > limits.TAGS:
        raise InvalidInput(f"an event has {len(tags):,} tags; the limit is {limits.TAGS}")
    return dump_json(list(dict.fromkeys([check_name(tag, "a tag") for tag in tags])), "tags")


def _dump_data(data: object) -> str:
    if type(data) is not dict and not isinstance(data, Mapping):
        raise InvalidInput(f"data must be a JSON object, not {type(data).__name__}")
    return dump_json(data, "data")
